// What two sequences have in common.

/** Past this many comparisons, all between the common start and end counts as changed. */
const MOST_CELLS = 4e6;

/** Pairs of positions along a longest common subsequence. An item without a partner has -1. */
function align(left, right) {
  let [start, leftEnd, rightEnd] = [0, left.length, right.length];
  while (start < leftEnd && start < rightEnd && left[start] === right[start]) start++;
  while (start < leftEnd && start < rightEnd && left[leftEnd - 1] === right[rightEnd - 1]) {
    leftEnd--;
    rightEnd--;
  }
  const width = rightEnd - start + 1;
  const cells = (leftEnd - start + 1) * width;
  const common = new Uint16Array(cells <= MOST_CELLS ? cells : 0);
  const cell = (l, r) => (l - start) * width + r - start;
  for (let l = leftEnd - 1; l >= start && common.length; l--) {
    for (let r = rightEnd - 1; r >= start; r--) {
      const at = cell(l, r);
      common[at] =
        left[l] === right[r]
          ? common[at + width + 1] + 1
          : Math.max(common[at + width], common[at + 1]);
    }
  }
  const pairs = [];
  for (let l = 0, r = 0; l < left.length || r < right.length;) {
    const inside = l < leftEnd && r < rightEnd;
    if (l < start || (l >= leftEnd && r >= rightEnd) || (inside && left[l] === right[r]))
      pairs.push([l++, r++]);
    else if (r >= rightEnd || (inside && !(common[cell(l + 1, r)] < common[cell(l, r + 1)])))
      pairs.push([l++, -1]);
    else pairs.push([-1, r++]);
  }
  return pairs;
}

/** Both texts as nodes, with the words that only one has marked. */
function diffWords(before, after) {
  const words = [before, after].map(
    (text) =>
      text.match(
        /\s*(?:[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]|[\p{L}\p{M}\p{N}_]+|\S)|\s+/gu,
      ) ?? [],
  );
  const pairs = align(...words);
  return ["del", "ins"].map((tag, side) => {
    const runs = [];
    for (const pair of pairs.filter((pair) => pair[side] >= 0)) {
      const changed = pair[1 - side] < 0;
      if (runs.at(-1)?.changed !== changed) runs.push({ changed, text: "" });
      runs.at(-1).text += words[side][pair[side]];
    }
    // A short word that two different passages happen to share is marked too, to keep them whole.
    const isChance = ({ text }, index) =>
      index > 0 && index < runs.length - 1 && /^[a-z\s,.]{1,5}$/.test(text);
    return runs.map((run, index) => {
      if (!run.changed && !isChance(run, index)) return run.text;
      const follows =
        index > 0 && (runs[index - 1].changed || isChance(runs[index - 1], index - 1));
      const space = follows ? 0 : Math.max(0, run.text.search(/\S/));
      return [run.text.slice(0, space), h(tag, run.text.slice(space))];
    });
  });
}

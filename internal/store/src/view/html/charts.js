// Charts, drawn with boxes so that they follow the page's width and theme.

const BINS = 20;
const MOST_TAGS = 200;
const along = (share) => `${(share * 100).toFixed(2)}%`;
const dot = (tone, at) => h(`.dot.${tone}`, { style: `left:${along(at)}` });
const span = (tone, from, to) =>
  h(`.span.${tone}`, {
    style: `left:${along(Math.min(from, to))};width:${along(Math.abs(to - from))}`,
  });

/** The score difference and its interval, around zero. */
function differenceChart({ against, estimate, low, high }) {
  const reach = Math.max(Math.ceil(Math.max(-low, high) * 20) / 20, 0.05);
  const at = (gain) => 0.5 + gain / reach / 2;
  const tone = low > 0 ? "good" : high < 0 ? "bad" : "plain";
  const edge = Math.round(reach * 100);
  return h(
    "#difference",
    h(
      "p",
      h(`b.${tone}`, points(estimate)),
      h("span.muted", ` points against the ${against === "snapshot" ? against : "baseline"}`),
    ),
    h("p.muted.small", `95% interval: ${points(low)} to ${points(high)}`),
    h(
      ".track",
      h(".rail"),
      h(".zero", { style: "left:50%" }),
      span(tone, at(low), at(high)),
      dot(tone, at(estimate)),
    ),
    h(".axis", h("span", `−${edge}`), h("span", "0"), h("span", `+${edge}`)),
  );
}

function chartCard(id, title, sides, ...body) {
  const key = (side) =>
    h(`span.key.small.muted.${side}`, side === "baseline" ? baselineName : side);
  return h(`section.card#${id}`, h(".row", h("h2", title), h(".push.row", sides.map(key))), body);
}

/** Both scores of each tag, the largest drop first. */
function tagChart() {
  const gainOf = ({ baseline, candidate }) =>
    baseline?.score == null || candidate.score == null ? null : candidate.score - baseline.score;
  const tags = Object.entries(report.tags).sort(([, a], [, b]) => gainOf(a) - gainOf(b));
  const groups = tags
    .slice(0, MOST_TAGS)
    .map(([tag, group]) => [h("button.link", { onclick: () => showTag(tag) }, tag), group]);
  if (report.held_out) groups.push([h("i", "held out"), report.held_out]);
  if (!groups.length) return null;
  const rows = groups.map(([name, group]) => {
    const [before, after, gain] = [group.baseline?.score, group.candidate.score, gainOf(group)];
    const track = h(
      ".track",
      {
        role: "img",
        "aria-label": `${percent(before)} to ${percent(after)}`,
        title: `${percent(before)} → ${percent(after)}`,
      },
      h(".rail"),
      gain != null && span(toneOf(gain), before, after),
      before != null && dot("baseline", before),
      after != null && dot("candidate", after),
    );
    const size = h("span.muted.small", ` ${whole(group.candidate.cases)}`);
    const change = h(`td.toned.${toneOf(gain)}`, points(gain));
    return h("tr", h("td", name, size), h("td", track), h("td", percent(after)), change);
  });
  const sides = report.baseline.cases ? SIDES : ["candidate"];
  const more =
    tags.length > MOST_TAGS && h("p.muted.small", `and ${whole(tags.length - MOST_TAGS)} more`);
  return chartCard("tags", "Score by tag", sides, h(".scroll", h("table", rows), more));
}

/** How a figure is spread over the cases. A wide range gets a logarithmic scale. */
function histogram(id, title, field, format) {
  const series = SIDES.map((side, index) => {
    const values = report.cases.map((it) => it[field]?.[index]).filter((value) => value != null);
    return { side, values: Float64Array.from(values).sort(), bins: new Array(BINS).fill(0) };
  }).filter(({ values }) => values.length);
  if (!series.length) return null;
  const most = Math.max(...series.map(({ values }) => values.at(-1)));
  const least = Math.min(...series.map(({ values }) => values.find((value) => value > 0) ?? most));
  const isWide = most > least * 20;
  const edge = (share) => (isWide ? least * (most / least) ** share : most * share);
  const shareOf = (value) =>
    isWide ? Math.log(value / least) / Math.log(most / least) : value / most;
  for (const { values, bins } of series) {
    for (const value of values)
      bins[Math.max(0, Math.min(BINS - 1, Math.floor(shareOf(value) * BINS) || 0))]++;
  }
  const tallest = Math.max(...series.flatMap(({ bins }) => bins));
  const bins = Array.from({ length: BINS }, (_, bin) => {
    const range = `${format(edge(bin / BINS))} to ${format(edge((bin + 1) / BINS))}`;
    const counts = series.map(({ side, bins }) => `${side}: ${counted(bins[bin], "case")}`);
    const bar = ({ side, bins }) =>
      h(`.${side}`, {
        style: `height:${bins[bin] ? `max(2px,${along(bins[bin] / tallest)})` : 0}`,
      });
    return h(".bin", { title: [range, ...counts].join("\n") }, series.map(bar));
  });
  const medians = series.map(({ values }) => format(values[values.length >> 1])).join(" → ");
  const caption = dotted(`median ${medians}`, isWide && "logarithmic scale");
  return chartCard(
    id,
    title,
    series.map(({ side }) => side),
    h("p.muted.small", caption),
    h(".bins", { role: "img", "aria-label": caption }, bins),
    h(
      ".axis",
      [0, 0.5, 1].map((share) => h("span", format(edge(share)))),
    ),
  );
}

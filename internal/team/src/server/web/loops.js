// Improve loops, and each iteration with its edit and what was decided.

const FATES = { committed: "good", reverted: "warn", discarded: "plain", refused: "bad" };

function loopTable(loops, withSuite = true) {
  const gain = (field) => (loop) => change(loop.start_scores?.[field], loop.scores?.[field]);
  return grid(
    [
      ["Started", (loop) => link(to(`loops/${loop.key}`), moment(loop.started))],
      ["Suite", withSuite ? suiteCell(loops) : () => "", "name"],
      ["Branch", (loop) => h("code", loop.branch), "wide", "minor"],
      ["Committed", (loop) => `${loop.commits} of ${loop.iterations}`, "figure"],
      ["Score", (loop) => percent(loop.scores?.visible), "figure", "minor"],
      ["Gain", gain("visible"), "figure"],
      ["Held-out gain", gain("held_out"), "figure", "minor"],
      ["Spent", (loop) => spending(loop.spent), "figure", "minor"],
    ],
    loops,
  );
}

function loopsPage(parameters) {
  const advice = "A loop has a model edit the spec, and commits what the gate promotes.";
  const draw = ({ items, next }) =>
    items.length
      ? panel(null, loopTable(items), pager("loops", parameters, next))
      : empty("No improve loops yet", advice, "forge-harness improve");
  return [
    heading("Improve loops", narrowed("loops", parameters)),
    region(() => get("loops", parameters), draw),
  ];
}

function loopPage(parameters, key) {
  const path = `loops/${key}`;
  const load = () => Promise.all([get(path), get(`${path}/iterations`, parameters)]);
  const draw = ([loop, { items, next }]) => {
    const score = (label, field) => {
      const [before, after] = [loop.start_scores?.[field], loop.scores?.[field]];
      return figure(label, percent(after), change(before, after));
    };
    return [
      heading(
        "Improve loop",
        h("span.muted", "of ", suiteLink(loop.suite), ` · ${moment(loop.started)}`),
        h("code.push", loop.branch),
      ),
      h(
        "section.card.figures",
        score("Visible cases", "visible"),
        score("Held-out cases", "held_out"),
        figure("Committed", `${loop.commits} of ${loop.iterations}`),
        figure("Spent", spending(loop.spent)),
      ),
      items.map((iteration) => iterationCard(loop, iteration, true)),
      !items.length && empty("No iteration yet", "Each appears here once it is decided."),
      pager(path, parameters, next),
    ];
  };
  return region(load, draw);
}

function iterationPage(_, key, number) {
  const path = `loops/${key}/iterations/${number}`;
  // A running loop's totals change, and that redraw must not clear a half-written review.
  const load = async () => {
    const [{ suite, branch, held }, iteration] = await Promise.all([
      get(`loops/${key}`),
      get(path),
    ]);
    return [{ key, suite, branch, held: Math.min(held, iteration.number) }, iteration];
  };
  return region(load, ([loop, iteration]) => [
    heading(`Iteration ${iteration.number}`, h("span.muted", "of ", suiteLink(loop.suite))),
    h(".row", link(to(`loops/${key}`), "← The whole loop"), h("code.muted", loop.branch)),
    iterationCard(loop, iteration, false),
    isOnBranch(loop, iteration) && reviewPanel(path),
  ]);
}

const isOnBranch = (loop, { fate, number }) => fate.kind === "committed" && number <= loop.held;

/** What was decided, in a sentence. */
function fateWords(loop, iteration) {
  const { kind, commit, scores, reason } = iteration.fate;
  if (kind === "reverted") return `${short(commit)} was taken back: the held-out cases got worse.`;
  if (kind !== "committed") return `${sentence(reason)}.`;
  const heldOut = scores.held_out == null ? "" : `, ${percent(scores.held_out)} held out`;
  const waits = isOnBranch(loop, iteration) ? "" : " It waits for the held-out check.";
  return `Promoted as ${short(commit)}, with ${percent(scores.visible)} visible${heldOut}.${waits}`;
}

function iterationCard(loop, iteration, isListed) {
  const { number, fate, aims, diff, spent } = iteration;
  const own = to(`loops/${loop.key}/iterations/${number}`);
  const aim = (id) => link(caseAddress(loop.suite.key, id), h("code", id));
  return h(
    `section.card.panel.notice.iteration.${FATES[fate.kind]}`,
    h(
      ".row",
      isListed && h("h2", link(own, `Iteration ${number}`)),
      badge(FATES[fate.kind], fate.kind),
      fate.needs_review && badge("warn", "flagged"),
      h("span", fateWords(loop, iteration)),
      h("span.muted.small.push", spending(spent)),
      isListed && isOnBranch(loop, iteration) && link(own, "Review →"),
    ),
    aims.length && h("p.row.small", h("span.muted", "Aimed at"), aims.map(aim)),
    diff && diffView(diff),
  );
}

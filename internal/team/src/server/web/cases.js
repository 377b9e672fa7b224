// Finding a case, and its history.

const flakiness = ({ odd, trials }) => (trials ? percent(odd / trials) : "");

function caseFinder(suite, branch) {
  const field = h("input#find-case", {
    type: "search",
    placeholder: "Part of a case's id",
    "aria-label": "Find a case",
  });
  const found = region(
    () => get(`suites/${suite}/cases`, { q: field.value, limit: 50 }),
    ({ items, next }) =>
      h(
        "ul.stack.scroll.ids",
        items.map((id) => h("li", link(caseAddress(suite, id, branch), h("code", id)))),
        next && h("li.muted.small", "Type to narrow these down."),
        !items.length && h("li.muted", "No case fits."),
      ),
  );
  field.oninput = regions.get(found);
  return card("cases", "A case's history", field, found);
}

function flakyCases(suite, branch) {
  const columns = [
    ["Case", ({ id }) => link(caseAddress(suite, id, branch), h("code", id)), "wide"],
    ["Odd trials", ({ odd, trials }) => `${whole(odd)} of ${whole(trials)}`, "figure"],
  ];
  const draw = ({ items }) =>
    items.length
      ? grid(columns, items)
      : h("p.muted", "No trials of the same code have disagreed.");
  const load = () => get(`suites/${suite}/flaky`, { branch, limit: 6 });
  return card("flaky", "Flakiest cases", region(load, draw));
}

function casePage(parameters, key) {
  const { id, branch } = parameters;
  const load = () => Promise.all([get(`suites/${key}`), get(`suites/${key}/case`, { id, branch })]);
  const inRun = (point) => to(`runs/${point.run}`, { case: id });
  const toneAt = ({ passed, trials }) => (passed === trials ? "good" : passed ? "warn" : "bad");
  const draw = ([suite, { held_out, points: all, broke, flakiness: flaky }]) => {
    const shown = all.slice(-100);
    const series = shown.map((point) => ({
      ...point,
      value: point.score,
      time: point.committed ?? point.started,
      tone: point.passed === point.trials ? "candidate" : toneAt(point),
      href: inRun(point),
    }));
    const result = (point) => [
      badge(toneAt(point), `${point.passed}/${point.trials}`),
      point.regressed && [" ", badge("bad", "regressed")],
    ];
    const columns = [
      ["Run", (point) => link(inRun(point), moment(point.started))],
      ["Passed", result],
      ["Commit", revision, "name"],
      ["Subject", (point) => point.subject, "wide", "minor", "muted"],
      ["Score", (point) => percent(point.score), "figure", "minor"],
    ];
    const latest = all.length > shown.length ? `The last ${shown.length} of ` : "";
    return [
      heading(
        id,
        held_out && badge("plain", "held out"),
        h("span.muted", "in ", suiteLink(suite)),
        h(".push", branchChoice(`suites/${key}/case`, parameters, suite.branches)),
      ),
      all.length
        ? [
            h(
              ".cards",
              breakCard(broke, all.at(-1), flaky, inRun),
              trendChart("trend-case", "Score", series, percent, () => [0, 1]),
            ),
            panel(latest + counted(all.length, "commit"), grid(columns, shown.toReversed())),
          ]
        : empty("No trials", "No run here has measured this case."),
    ];
  };
  return region(load, draw);
}

function breakCard(broke, last, flaky, inRun) {
  const at = (label, point) =>
    h(
      "p",
      h("span.muted", `${label} `),
      link(inRun(point), point.commit ? h("code", short(point.commit)) : moment(point.started)),
      " ",
      point.subject,
    );
  const passes = last.passed * 2 > last.trials;
  const [tone, state] = passes ? ["good", "Passing"] : ["bad", broke ? "Broken" : "Never passed"];
  return h(
    "section.card#state",
    h(`p.state.toned.${tone}`, state),
    broke && [at("Last passed at", broke.last_good), at("Broke at", broke.first_bad)],
    broke?.fixed && at("Passed again at", broke.fixed),
    passes && !broke && h("p.muted", "It has never broken."),
    h(
      "p",
      h("span.muted", "Flakiness "),
      flaky.trials
        ? `${flakiness(flaky)}: ${whole(flaky.odd)} of ${counted(flaky.trials, "trial")} went against the others of the same code.`
        : "is unknown, since no code was tried twice.",
    ),
  );
}

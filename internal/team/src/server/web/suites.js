// The overview of all suites, and one suite's page.

const NO_RUNS = [
  "No finished runs yet",
  "In a repository, a suite's runs appear here by themselves. From CI, send them with forge-harness push.",
  "cargo test",
];

function overviewPage(parameters) {
  const draw = ({ items, next }) => {
    if (!items.length) return empty(...NO_RUNS);
    const repos = [...Map.groupBy(items, (suite) => suite.repo)];
    const section = ([repo, suites]) => [h("h2.repo", repo), h(".tiles", suites.map(suiteTile))];
    return [repos.map(section), pager("", parameters, next)];
  };
  return [
    heading("Suites"),
    progressView(),
    region(() => get("suites", parameters), draw),
    latest("Latest runs", "runs", runTable, {}),
  ];
}

/** The start of a list, with a link to all of it. */
function latest(title, list, table, filter) {
  const all = h("p", link(to(list, filter), `All ${list} →`));
  return region(
    () => get(list, { ...filter, limit: 8 }),
    ({ items, next }) => items.length && panel(title, table(items, !filter.suite), next && all),
  );
}

function suiteTile({ key, name, package: crate, last, scores }) {
  return h(
    "a.card.tile",
    { href: to(`suites/${key}`) },
    h(".row", h("h3", name), h("span.muted.small", crate), h(".push", last && verdictBadges(last))),
    scores.length
      ? h(
          ".tile-score",
          h("p", h("b", percent(scores.at(-1))), " ", change(scores.at(-2), scores.at(-1))),
          scores.length > 1 && sparkline(scores),
        )
      : h("p.muted.tile-score", "No whole run has given it a score yet."),
    h(
      "p.muted.small.caption",
      last ? dotted(moment(last.started), last.reason) : "Only improve loops",
    ),
  );
}

function suitePage(parameters, key) {
  const [path, { branch }] = [`suites/${key}`, parameters];
  return region(
    () => get(path),
    (suite) => {
      const filter = { repo: suite.repo, package: suite.package, suite: suite.name, branch };
      return [
        heading(
          suite.name,
          h("span.muted", dotted(suite.repo, suite.package)),
          h(".push", branchChoice(path, parameters, suite.branches)),
        ),
        region(() => get(`${path}/trend`, { branch, limit: 100 }), trendCards),
        latest("Latest runs", "runs", runTable, filter),
        h(".cards", caseFinder(key, branch), flakyCases(key, branch), spendCard(filter)),
        latest("Improve loops", "loops", loopTable, filter),
      ];
    },
  );
}

function trendCards({ items }) {
  if (!items.length) {
    return empty("No trend yet", "Only a run of every case gives a commit its score.");
  }
  const series = (field) =>
    items.map(({ last, [field]: value }) => ({
      ...last,
      value,
      time: last.committed ?? last.started,
      tone: { reject: "bad", promote: "good" }[last.verdict] ?? "candidate",
      href: to(`runs/${last.key}`),
    }));
  const chart = (field, title, ...rest) =>
    trendChart(`trend-${field}`, title, series(field), ...rest);
  return [
    h(
      ".cards",
      chart("score", "Score", percent, scoreRange),
      chart("p95_latency", "Latency, 95th percentile", seconds, fromZero, "No run was timed."),
      chart("cost", "Cost a case", dollars, fromZero, "No run has reported a cost."),
    ),
    h(
      "p.row.muted.small",
      `${counted(items.length, "commit")}, each the mean of its runs, in the colour of its last verdict:`,
      h("span.key.good", "promote"),
      h("span.key.candidate", "hold"),
      h("span.key.bad", "reject"),
    ),
  ];
}

function spendCard(filter) {
  const DAY = 86_400_000;
  const DAYS = 30;
  return h(
    "section.card#spend",
    h("h2", `Spend, last ${DAYS} days`),
    region(
      () => get("spend", filter),
      ({ items }) => {
        const today = Math.floor(Date.now() / DAY) * DAY;
        const days = Array.from({ length: DAYS }, (_, index) => {
          const day = today - (DAYS - 1 - index) * DAY;
          const { runs, loops } = items.find((item) => item.day === day) ?? {};
          const both = (field) => (runs ? runs[field] + loops[field] : 0);
          return { day, calls: both("calls"), dollars: both("dollars") };
        });
        const sum = (field) => days.reduce((total, day) => total + day[field], 0);
        if (!sum("calls")) return h("p.muted", "No model was called.");
        const field = sum("dollars") ? "dollars" : "calls";
        const most = Math.max(...days.map((day) => day[field]));
        const date = ({ day }) => moment(day, { timeZone: "UTC" });
        const bin = (day) =>
          h(
            ".bin",
            { title: dotted(date(day), spending(day)) },
            h(".candidate", { style: `height:${along(day[field] / most)}` }),
          );
        const total = spending({ calls: sum("calls"), dollars: sum("dollars") });
        return [
          h("p.muted.small", total),
          h(".bins", { role: "img", "aria-label": total }, days.map(bin)),
          h(".axis", h("span", date(days[0])), h("span", "today")),
        ];
      },
    ),
  );
}

// Runs: those that are going on, the list, and one run with its report.

const PURPOSES = {
  replay: "replaying",
  screen: "screening",
  confirm: "confirming",
  extend: "extending",
  record: "recording",
};

/** The runs in progress, from the server's latest event. */
let going = [];

const progressView = () => h(".stack#progress", going.map(progressCard));

function showProgress(runs) {
  going = runs;
  const view = document.getElementById("progress");
  if (view) fill(view, going.map(progressCard));
}

function progressCard(run) {
  const trials = ({ pass, fail, error }) => pass + fail + error;
  const most = Math.max(trials(run.baseline), trials(run.candidate));
  const side = (name) => {
    const { pass, fail, error } = run[name];
    const share = (tone, count) => count && h(`.${tone}`, { style: `flex:${count}` });
    const counts = dotted(
      `${whole(pass)} passed`,
      `${whole(fail)} failed`,
      error && counted(error, "error"),
    );
    const rest = share("rest", most - trials(run[name]));
    const bar = h(".shares", share("good", pass), share("bad", fail), share("warn", error), rest);
    return trials(run[name]) && [h(`span.key.${name}`, name), bar, h("span.muted", counts)];
  };
  return h(
    "section.card.panel.notice.candidate",
    h(
      ".row",
      h("b", run.suite),
      h("span.badge.candidate.pulse", `running: ${PURPOSES[run.purpose]}`),
      h("span.muted", dotted(`${counted(run.cases, "case")} so far`, spending(run))),
      h("span.muted.small.push", `since ${moment(run.started)}`),
    ),
    h(".tallies.small", side("baseline"), side("candidate")),
    run.failing.length &&
      h("p.muted.small.caption", "Last failed: ", h("code", run.failing.join(", "))),
  );
}

function runTable(runs, withSuite = true) {
  return grid(
    [
      ["Started", (run) => link(to(`runs/${run.key}`), moment(run.started))],
      ["Suite", withSuite ? suiteCell(runs) : () => "", "name"],
      ["Verdict", verdictBadges],
      ["Why", (run) => h("span", { title: run.reason }, run.reason), "wide", "minor", "muted"],
      ["Commit", revision, "minor", "name"],
      ["Score", (run) => percent(run.score), "figure"],
      ["vs baseline", (run) => change(run.baseline_score, run.score), "figure", "minor"],
      ["p95", (run) => seconds(run.p95_latency), "figure", "minor"],
      ["Spent", (run) => money(run.spent.dollars), "figure", "minor"],
    ],
    runs,
  );
}

/** Shows a list's filter, with a link that clears it. */
function narrowed(path, { repo, suite, branch }) {
  const filter = dotted(repo, suite, branch);
  return filter && [h("span.muted", filter), link(to(path), "Show all")];
}

function runsPage(parameters) {
  const draw = ({ items, next }) =>
    items.length
      ? panel(null, runTable(items), pager("runs", parameters, next))
      : empty(...NO_RUNS);
  return [
    heading("Runs", narrowed("runs", parameters)),
    progressView(),
    region(() => get("runs", parameters), draw),
  ];
}

function runPage(parameters, key) {
  const draw = (run) => {
    const history = h("a.push#case-history");
    const chose = (id) => {
      history.href = caseAddress(run.suite.key, id);
      fill(history, "History of ", h("code", id), " →");
    };
    if (parameters.case) chose(parameters.case);
    return [
      heading(
        run.suite.name,
        verdictBadges(run),
        h("span.muted", moment(run.started)),
        h("span", revision(run)),
        h("span.muted", run.subject),
      ),
      h(".row", link(to(`suites/${run.suite.key}`), "← Trends"), h("code.muted", run.id), history),
      run.verdict === "promote" && reviewPanel(`runs/${key}`),
      reportFrame(key, parameters.case, chose),
    ];
  };
  return region(() => get(`runs/${key}`), draw);
}

/** The run's own page, in a sandbox from which nothing reaches the dashboard but a case's id. */
function reportFrame(key, firstCase, chose) {
  const frame = h("iframe#report", { sandbox: "allow-scripts", title: "The run's report" });
  const joint = document.getElementById("framed").textContent;
  request(`runs/${key}/report.html`)
    .then((response) => response.text())
    .then((page) => {
      frame.onload = () => tellReport({ ...document.documentElement.dataset, case: firstCase });
      frame.srcdoc = `${page}<script>${joint}<\/script>`;
    })
    .catch((error) => frame.replaceWith(failure(error)));
  onmessage = ({ source, data }) => {
    if (source !== frame.contentWindow || typeof data?.case !== "string") return;
    history.replaceState(null, "", to(`runs/${key}`, { case: data.case }));
    chose(data.case);
  };
  return frame;
}

const tellReport = (message) =>
  document.getElementById("report")?.contentWindow.postMessage(message, "*");

// The parts of the page that are about the run as a whole.

const report = JSON.parse(document.getElementById("report").textContent);
const SIDES = ["baseline", "candidate"];
const baselineName = report.baseline.name || report.compared ? "baseline" : "snapshot";
if (report.compared) [FINDINGS.suspected[0], FINDINGS.improved[0]] = ["lower", "higher"];

const MOST_LISTED = 200;
const VERDICTS = {
  promote: ["good", "The candidate is shown to be better."],
  hold: ["good", "The candidate is not shown to be worse, nor better."],
  reject: ["bad", "The candidate fails the check."],
  invalid: ["warn", "The run does not count, so the check fails."],
  compared: ["candidate", "A comparison of two runs, which decides nothing."],
  shard: ["candidate", "One slice of the suite. Merging all of them gives the verdict."],
};
const awaitsMerge = report.shard && report.verdict === "hold";
const verdict = report.compared ? "compared" : awaitsMerge ? "shard" : report.verdict;

const caseLink = (id) => h("button.link", { onclick: () => showCase(id) }, h("code", id));

/** The first items of a list, and a count of the others. */
function listed(items, render) {
  const more = items.length - MOST_LISTED;
  const shown = items.slice(0, MOST_LISTED).map((item) => h("li", render(item)));
  return h(
    "ul.stack.scroll",
    shown,
    more > 0 && h("li.muted", `and ${whole(more)} more in report.json`),
  );
}

function sensitivity({ detectable_drop: drop, halved_case_caught: halved }) {
  const times = Math.round(halved * 10);
  const often = times ? `${times} times in 10` : "rarely (that takes a base or a live baseline)";
  const caught = [
    drop > 0 && drop < 1 && `a drop of ${(drop * 100).toFixed(1)} points spread over the suite 8 times in 10`,
    halved !== undefined && `a case that starts failing half the time ${often}`,
  ].filter(Boolean);
  return caught.length > 0 && `such a run catches ${caught.join(", and ")}`;
}

function verdictCard() {
  const [tone, meaning] = VERDICTS[verdict];
  const difference = verdict !== "invalid" && report.difference;
  const red = report.cases.filter((item) => item.red);
  const notes = [difference && sensitivity(difference), ...report.notes].filter(Boolean);
  return h(
    `section.card.${tone}#verdict`,
    h(
      ".stack",
      h(
        ".row",
        h("h1", verdict.toUpperCase()),
        h("span.muted", meaning),
        report.partial && h("span.badge.warn", "partial"),
      ),
      h(
        "ul#reasons",
        report.reasons.map((reason) => h("li", reason)),
      ),
      red.length &&
        h(
          ".row#culprits",
          red.slice(0, 4).map(({ id }) => caseLink(id)),
          red.length > 4 && h("span.muted.small", `and ${whole(red.length - 4)} more`),
        ),
      notes.length &&
        h(
          "ul.muted.small#notes",
          notes.map((note) => h("li", `Note: ${note}`)),
        ),
    ),
    difference && differenceChart(difference),
  );
}

function agentsCard() {
  const agents = [
    [".baseline", baselineName, report.baseline],
    ["", "snapshot", report.snapshot],
    [".candidate", "candidate", report.candidate],
    ...report.variants.map((variant) => ["", "variant", variant]),
  ].filter(([, , agent]) => agent?.cases);
  if (!agents.length) return null;
  const rows = agents.map(([tone, role, agent]) => {
    const gains = agent.scores?.map((score, index) => {
      const own = report.cases[index]?.candidate.score;
      return score == null || own == null ? "plain" : toneOf(score - own);
    });
    const count = (tone) => gains.filter((gain) => gain === tone).length;
    const { k, pass_at_k, pass_all_k } = (report.candidate.repeats && agent.repeats) ?? {};
    return [
      [h(`span.key${tone}`, role), " ", h("code.muted", agent.name)],
      h("b", percent(agent.score)),
      `${whole(agent.passed)}/${whole(agent.cases)}`,
      whole(agent.trials),
      k && `${percent(pass_at_k)} (k=${k})`,
      percent(pass_all_k),
      seconds(agent.p95_latency),
      dollars(agent.cost),
      gains && `${count("good")} up, ${count("bad")} down`,
    ];
  });
  const header = [
    "agent",
    "score",
    "passed",
    "trials",
    "pass@k",
    "pass^k",
    "p95 latency",
    "cost a case",
    "vs candidate",
  ];
  const base = report.base && h("p.muted.small#base", baseLine(report.base));
  const spent = report.spend && h("p.muted.small#spend", spending(report.spend));
  return h("section.card#agents", h(".scroll", table(header, rows)), base, spent);
}

function baseLine({ revision, status }) {
  if (status.failed !== undefined) return `The base, ${revision}, can't be used: ${status.failed}`;
  return `The base, ${revision}, was ${status === "ran" ? "run" : "not run"}.`;
}

function spending({ calls, cached_calls, tokens, dollars: cost, unpriced_calls }) {
  const price = !unpriced_calls
    ? dollars(cost)
    : cost
      ? `at least ${dollars(cost)}`
      : "cost unknown";
  const cached = cached_calls && `${whole(cached_calls)} more from the cache`;
  return `Spent: ${dotted(counted(calls, "model call"), cached, tokens && counted(tokens, "token"), price)}`;
}

const DIVERGENCES = {
  more_requests: "there are more requests",
  fewer_requests: "there are fewer requests",
  result: "the same requests and replies give another result",
};

/** Where a replay first differs from the recorded trial, with the two texts if a request does. */
function divergenceBlock({ kind, call, part, before, after }) {
  const texts = kind === "request" ? diffWords(before, after) : [];
  return h(
    ".stack.divergence",
    h("p.muted.small", `First change: ${DIVERGENCES[kind] ?? `request ${call} differs in ${part}`}`),
    texts.map((text, side) => h(".message", h("h3", SIDES[side]), h("p", text))),
  );
}

function replayCard() {
  const { replay, drifted = [] } = report;
  const same = report.cases.filter((item) => item.not_reached).length;
  const replayed = replay?.recording
    ? `${whole(same)} of ${counted(report.cases.length, "case")} replay ${replay.recording}, and so cost no call.`
    : "There is no recording of the base that is whole and recent, so every case ran live.";
  return [
    replay &&
      card(
        "replay",
        "What the change reaches",
        h("p", replayed),
        replay.divergence && divergenceBlock(replay.divergence),
      ),
    drifted.length && card("drift", "Drifted with the model", listed(drifted, caseLink)),
  ];
}

function changesCard() {
  const { added, removed, edited, renamed = [] } = report.changes;
  const changes = [
    ...removed.map((id) => ["removed", "bad", id]),
    ...edited.map(([id, edit]) => ["edited", "warn", id, edit]),
    ...added.map((id) => ["added", "plain", id, "must pass until it is recorded"]),
    ...renamed.map(([former, id]) => ["renamed", "plain", id, `was ${former}`]),
  ];
  const line = ([what, tone, id, more]) =>
    h(
      ".row",
      h(`span.badge.${tone}`, what),
      what === "removed" ? h("code", id) : caseLink(id),
      h("span.muted.small", more),
    );
  return changes.length && card("changes", "Changed since the snapshot", listed(changes, line));
}

function acceptsCard() {
  const line = ({ entry, status }) => [
    h(
      ".row",
      h(`span.badge.${status === "used" ? "warn" : "plain"}`, status),
      entry.case ? caseLink(entry.case) : h("span", "the suite's score"),
      h("span.muted.small", dotted(`may fall to ${percent(entry.down_to)}`, entry.checks)),
    ),
    h("p", entry.reason),
  ];
  return (
    report.accepts.length && card("accepts", "Accepted trade-offs", listed(report.accepts, line))
  );
}

function failuresCard() {
  const line = ({ category, hint, cases }) => [
    h("button.link", { onclick: () => showCategory(category) }, h("b", spaced(category))),
    h("span.muted.small", ` ${counted(cases.length, "case")}`),
    h("p.muted.small", hint),
  ];
  return (
    report.failures.length &&
    card("failures", "The candidate's failures", listed(report.failures, line))
  );
}

function pairwiseCard() {
  if (!report.pairwise) return null;
  const { judge, candidate, baseline, ties, unjudged, flip_rate, error } = report.pairwise;
  const figures = [judge, ...[candidate, baseline, ties, unjudged].map(whole), percent(flip_rate)];
  return card(
    "pairwise",
    "Which agent a judge preferred",
    table(["judge", "candidate", "baseline", "ties", "not judged", "flip rate"], [figures]),
    h("p.muted.small", dotted("No part of the verdict", error)),
  );
}

function nextCard() {
  // JSON's strings, numbers and arrays are valid TOML too.
  const toml = (entry) =>
    [
      "[[accept]]",
      ...Object.entries(entry).map(([key, value]) => `${key} = ${JSON.stringify(value)}`),
    ].join("\n");
  const steps = report.next.filter(({ label }) => label !== "report");
  const entries = report.to_accept.slice(0, MOST_LISTED).map(toml).join("\n\n");
  if (!steps.length && !entries) return null;
  return card(
    "next",
    "What next",
    steps.map(({ label, text }) => h("", h("p.muted.small", label), h("pre", text))),
    entries &&
      h(
        "",
        h("p.muted.small", "if this is a deliberate trade-off, add to forge.toml"),
        h("pre.scroll", entries),
      ),
  );
}

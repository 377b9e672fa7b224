// Components that several pages use.

const VERDICT_TONES = { promote: "good", hold: "plain", reject: "bad", invalid: "warn" };

const to = (path, parameters) => `#/${address(path, parameters)}`;
const link = (href, ...text) => h("a", { href }, text);
const badge = (tone, text) => h(`span.badge.${tone}`, text);
const short = known((commit) => commit.slice(0, 7));
const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const caseAddress = (suite, id, branch) => to(`suites/${suite}/case`, { id, branch });
const suiteLink = (suite) =>
  h("a", { href: to(`suites/${suite.key}`), title: dotted(suite.repo, suite.package) }, suite.name);
/** How a list names its items' suites: with their repositories, where it has several. */
function suiteCell(items) {
  const isMixed = new Set(items.map(({ suite }) => suite.repo)).size > 1;
  const repo = (suite) => h("span.muted", ` ${suite.repo.split("/").at(-1)}`);
  return ({ suite }) => [suiteLink(suite), isMixed && repo(suite)];
}
const money = (paid) => (paid >= 0.1 ? `$${paid.toFixed(2)}` : paid > 0 && dollars(paid));
const spending = ({ calls, dollars: paid }) =>
  calls ? dotted(counted(calls, "call"), money(paid)) : "";

/** In the reader's time zone, with the year where that is not this one. */
function moment(time, clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" }) {
  const date = new Date(time);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return date.toLocaleString("en", { year, month: "short", day: "numeric", ...clock });
}

/** A difference of scores, in points and in its colour. */
function change(before, after) {
  if (before == null || after == null) return "";
  return h(`span.toned.${toneOf(after - before)}`, points(after - before));
}

/** Sets the page's heading and the tab's title. */
function heading(title, ...beside) {
  document.title = visible(`${title} · Forge Harness`);
  return h(".row.heading", h("h1", title), beside);
}

const panel = (title, ...body) => h("section.card.panel", title && h("h2", title), body);

/** The placeholder for an empty list: why it is empty, and how to fill it. */
const empty = (title, advice, line) =>
  h("section.card.empty", h("h2", title), h("p.muted", advice), line && command(line));

const failure = (error) =>
  h("section.card.panel.notice.bad", { role: "alert" }, sentence(error.message));

/** A command to copy. Without TLS a browser has no clipboard to offer, so it is selected too. */
function command(line) {
  const text = h("pre", line);
  async function copy({ target }) {
    getSelection().selectAllChildren(text);
    await navigator.clipboard?.writeText(line).then(
      () => fill(target, "Copied"),
      () => {},
    );
  }
  return h(".command", text, h("button", { type: "button", onclick: copy }, "Copy"));
}

/**
 * A table whose columns are `[title, cell, ...classes]`. A `figure` goes to the right, a `wide`
 * one takes the room that is left, and a narrow window drops the `minor` ones.
 */
function grid(columns, items) {
  const cells = items.map((item) => columns.map(([, cell]) => cell(item)));
  const isUsed = columns.map((_, at) => cells.some((row) => [row[at]].flat().some(Boolean)));
  const line = (tag, row) =>
    h(
      "tr",
      row.map((cell, at) => isUsed[at] && h([tag, ...columns[at].slice(2)].join("."), cell)),
    );
  const titles = columns.map(([title]) => title);
  const rows = cells.map((row) => line("td", row));
  return h(".across", h("table.ruled.grid", h("thead", line("th", titles)), h("tbody", rows)));
}

/** The links to a list's first page and to its next. */
function pager(path, parameters, next) {
  if (!next && !parameters.after) return null;
  return h(
    "nav.row",
    { "aria-label": "Pages" },
    parameters.after && link(to(path, { ...parameters, after: null }), "← First page"),
    next &&
      h("a.push#next-page", { href: to(path, { ...parameters, after: next }) }, "Next page →"),
  );
}

/** The id of the dropdown that was just used, so that the next page can focus it again. */
let chosenFrom = null;

/** A dropdown that navigates to the address of the chosen option. */
function choice(id, label, options, chosen, addressOf) {
  const option = ([value, text]) =>
    h("option", value === (chosen ?? "") ? { value, selected: "" } : { value }, text);
  const onchange = ({ target }) => ([chosenFrom, location.hash] = [id, addressOf(target.value)]);
  const list = h(`select#${id}`, { "aria-label": label, onchange }, options.map(option));
  if (chosenFrom === id) setTimeout(() => list.focus());
  chosenFrom = null;
  return list;
}

function branchChoice(path, parameters, branches) {
  const names = new Set([...branches, parameters.branch].filter(Boolean));
  const options = [["", "All branches"], ...[...names].map((branch) => [branch, branch])];
  const addressOf = (branch) => to(path, { ...parameters, branch, after: null });
  return (
    (names.size > 1 || parameters.branch) &&
    choice("branch", "Branch", options, parameters.branch, addressOf)
  );
}

/** The code that something ran on. */
function revision({ commit, dirty, branch, pull_request }) {
  return [
    commit &&
      h(
        "code",
        { title: dotted(commit, dirty && "with uncommitted changes") },
        short(commit),
        dirty && "+",
      ),
    (branch || pull_request) &&
      h("span.muted.minor", " ", dotted(branch, pull_request && `#${pull_request}`)),
  ];
}

/** A shard or a killed run has no verdict of its own. */
function verdictBadges({ verdict, kind, needs_review }) {
  const hasVerdict = kind !== "unfinished" && !(kind === "shard" && verdict === "hold");
  return h(
    "span.badges",
    hasVerdict && badge(VERDICT_TONES[verdict], verdict),
    kind !== "whole" && badge("plain", kind),
    needs_review && badge("warn", "flagged"),
  );
}

const figure = (label, value, ...more) =>
  h(".figure-box", h("span.muted.small", label), h("p", h("b", value || "–"), " ", more));

/** A unified diff, with one element per line. */
function diffView(diff) {
  const kinds = { "+": ".added", "-": ".removed", "@": ".muted" };
  const lines = diff.replace(/\n$/, "").split("\n");
  return h(
    "pre.diff",
    { tabindex: 0 },
    lines.map((line) => h(`span${kinds[line[0]] ?? ""}`, line || " ")),
  );
}

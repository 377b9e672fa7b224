// The list of cases, with its filters. Only the rows in sight are in the document.

const ROW_PIXELS = 52;
const KINDS = Object.keys(FINDINGS);
const gravity = (item) => KINDS.indexOf(item.finding.kind) - (item.red ? KINDS.length : 0);
const gainOf = (item) =>
  (item.candidate.score ?? 0) - (item.baseline?.score ?? item.candidate.score ?? 0);
const ORDERS = {
  "gravest first": gravity,
  "largest drop": gainOf,
  slowest: (item) => -item.latency_us[1],
  costliest: (item) => -(item.cost?.[1] ?? 0),
  "suite's order": (item) => item.position,
};
report.cases.forEach((item, position) => (item.position = position));

const view = {
  kind: null,
  category: null,
  /** The cases that pass the filters, in order. */
  shown: [],
  selected: -1,
  marksChanges: true,
  redraw() {},
  toggleDiff() {
    const hadFocus = document.activeElement.id === "diff";
    this.marksChanges = !this.marksChanges;
    this.redraw();
    if (hadFocus) document.getElementById("diff").focus();
  },
};

const search = h("input#search", {
  type: "search",
  placeholder: "Search ids and transcripts",
  "aria-label": "Search",
  oninput: () => filter(),
});
const tagSelect = h(
  "select#tag",
  { "aria-label": "Tag", onchange: () => filter() },
  h("option", "all tags"),
  Object.keys(report.tags).map((tag) => h("option", tag)),
);
const orderSelect = h(
  "select#order",
  { "aria-label": "Order", onchange: () => filter() },
  Object.keys(ORDERS).map((name) => h("option", name)),
);
const filters = h(".row#filters", { role: "group", "aria-label": "Findings" });
const rows = h("");
const list = h(
  "#list",
  { role: "listbox", tabindex: 0, "aria-label": "Cases", onscroll: drawRows },
  rows,
);
const detail = h("#detail", { role: "region", tabindex: 0, "aria-label": "The selected case" });
const shownCount = h("span#count", { role: "status" });

/** The text of a case that a search looks through, in lower case. */
function searchText(item) {
  if (item.text === undefined) {
    const trials =
      trialLines.get(item.position)?.map((line) => JSON.parse(line)) ?? fromEvidence(item.evidence);
    const texts = trials.flatMap(({ transcript, checks, stop, problems = [] }) => [
      ...transcriptBlocks(transcript).map(({ kind, label, text }) =>
        kind === "call" ? `${label} ${text}` : text,
      ),
      ...checks.flatMap(([, { label, why }]) => [label, why]),
      ...problems,
      stop && (stop.failed ?? stop.error).why,
    ]);
    item.text = [item.id, ...(item.tags ?? []), ...(item.marks ?? []), ...new Set(texts)]
      .join("\n")
      .toLowerCase();
  }
  return item.text;
}

/** Applies the filters, and selects `wanted` if it passes them. */
function filter(wanted = view.shown[view.selected]) {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const tag = Object.keys(report.tags)[tagSelect.selectedIndex - 1];
  const failing =
    view.category &&
    new Set(report.failures.find(({ category }) => category === view.category).cases);
  const found = report.cases.filter(
    (item) =>
      (tag === undefined || item.tags?.includes(tag)) &&
      (!failing || failing.has(item.id)) &&
      words.every((word) => searchText(item).includes(word)),
  );
  const byKind = Map.groupBy(found, (item) => item.finding.kind);
  const order = ORDERS[orderSelect.value];
  view.shown = (view.kind ? (byKind.get(view.kind) ?? []) : found).toSorted(
    (a, b) => order(a) - order(b),
  );
  drawFilters(byKind, found.length);
  fill(shownCount, `${whole(view.shown.length)} of ${counted(report.cases.length, "case")}`);
  rows.style.height = `${view.shown.length * ROW_PIXELS}px`;
  select(view.shown.indexOf(wanted));
}

function drawFilters(byKind, all) {
  const focused = filters.contains(document.activeElement) && document.activeElement.id;
  const chip = (kind, [label, tone], count) => {
    const onclick = () => {
      view.kind = view.kind === kind ? null : kind;
      filter(null);
    };
    return h(
      `button.${tone}#kind-${kind ?? "all"}`,
      { onclick, "aria-pressed": view.kind === kind },
      label,
      h("span", whole(count)),
    );
  };
  const kinds = KINDS.filter((kind) => byKind.has(kind) || kind === view.kind);
  fill(
    filters,
    chip(null, ["all", "plain"], all),
    kinds.map((kind) => chip(kind, FINDINGS[kind], byKind.get(kind)?.length ?? 0)),
    view.category &&
      h(
        "button",
        { onclick: () => showCategory(null), "aria-pressed": true },
        `${spaced(view.category)} ✕`,
      ),
  );
  if (focused) document.getElementById(focused)?.focus();
}

function drawRows() {
  const first = Math.max(0, Math.floor(list.scrollTop / ROW_PIXELS) - 5);
  const inSight = view.shown.slice(first, first + Math.ceil(list.clientHeight / ROW_PIXELS) + 10);
  const row = (item, offset) => {
    const [index, [label, tone]] = [first + offset, FINDINGS[item.finding.kind]];
    const name = item.id.lastIndexOf("::") + 1;
    const attributes = {
      role: "option",
      "aria-selected": index === view.selected,
      "aria-posinset": index + 1,
      "aria-setsize": view.shown.length,
      style: `top:${index * ROW_PIXELS}px`,
      title: item.id,
      onclick: () => select(index, true),
    };
    const counts = [item.baseline, item.candidate].filter(Boolean).map(tally).join(" → ");
    const [task, own] = name
      ? [item.id.slice(0, name - 1), item.id.slice(name + 1)]
      : ["", item.id];
    return h(
      `.case#case-${index}`,
      attributes,
      h("", own, h("span.muted.small", task && ` in ${task}`)),
      h(".row", h(`span.toned.${tone}`, label), h("span.muted.push", counts)),
    );
  };
  fill(rows, inSight.map(row));
}

/** A case that the reader chose goes into the address, so that it can be linked to. */
function select(index, chosen = false) {
  view.selected = Math.max(0, Math.min(index, view.shown.length - 1));
  const [item, top] = [view.shown[view.selected], view.selected * ROW_PIXELS];
  list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + ROW_PIXELS - list.clientHeight));
  list.setAttribute("aria-activedescendant", item ? `case-${view.selected}` : "");
  drawRows();
  view.redraw = item ? drawCase(detail, item, view) : () => {};
  if (!item) fill(detail, h("p.muted", "No case fits these filters."));
  else if (chosen) history.replaceState(null, "", `#case=${encodeURIComponent(item.id)}`);
  detail.scrollTop = 0;
}

/** Drops all filters but the ones given, and brings the list into sight. */
function showOnly({ tag, category = null, item = null }) {
  Object.assign(view, { kind: null, category });
  search.value = "";
  tagSelect.selectedIndex = Object.keys(report.tags).indexOf(tag) + 1;
  filter(item);
  document.getElementById("cases").scrollIntoView();
  list.focus({ preventScroll: true });
}

const showTag = (tag) => showOnly({ tag });
const showCategory = (category) => showOnly({ category });
function showCase(id) {
  const item = report.cases.find((item) => item.id === id);
  if (item) showOnly({ item });
}

function casesCard() {
  const keys = [
    ["j k", "next, previous"],
    ["/", "search"],
    ["d", "diff"],
    ["t", "theme"],
  ];
  const hints = keys.map(([keys, what]) =>
    h(
      "span",
      keys.split(" ").map((key) => [h("kbd", key), " "]),
      what,
    ),
  );
  return h(
    "section.card#cases",
    { "aria-label": "Cases" },
    h(
      ".row#toolbar",
      filters,
      h(".row.push", search, tagSelect.length > 1 && tagSelect, orderSelect),
    ),
    h(report.cases.length > 10 ? "#panes" : ".few#panes", list, detail),
    h(".row.muted.small#keys", shownCount, h(".row.push", hints)),
  );
}

// Puts the page together, and listens to the keyboard.

function step(by) {
  select(view.selected + by, true);
  list.focus();
}

function onKey(event) {
  if (
    event.ctrlKey ||
    event.metaKey ||
    event.altKey ||
    event.isComposing ||
    event.target.tagName === "SELECT"
  )
    return;
  const page = Math.floor(list.clientHeight / ROW_PIXELS);
  const clear = () => {
    search.value = "";
    filter();
    list.focus();
  };
  const inSearch = { Escape: clear, Enter: () => list.focus(), ArrowDown: () => list.focus() };
  const steps = {
    ArrowDown: 1,
    ArrowUp: -1,
    PageDown: page,
    PageUp: -page,
    End: Infinity,
    Home: -Infinity,
  };
  const anywhere = {
    j: () => step(1),
    k: () => step(-1),
    "/": () => search.select(),
    d: () => view.toggleDiff(),
    t: toggleTheme,
  };
  let act = (event.target === search ? inSearch : anywhere)[event.key];
  if (event.target === list && event.key in steps) act = () => step(steps[event.key]);
  if (event.target === list && event.key === "Enter") act = () => detail.focus();
  if (!act) return;
  event.preventDefault();
  act();
  if (event.key === "/") search.focus();
}

function followLink() {
  const id = new URLSearchParams(location.hash.slice(1)).get("case");
  if (id !== null) showCase(id);
}

/** A run's id starts with its time. */
function started(run) {
  const [, year, month, day, hour, minute] =
    /^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)/.exec(run ?? "") ?? [];
  return year && `${year}-${month}-${day} ${hour}:${minute} UTC`;
}

document.title = visible(`${verdict.toUpperCase()} ${report.suite} · Forge Harness`);
document.body.append(
  h(
    "header.row",
    h("b", report.suite),
    h("span.muted", dotted("Forge Harness", started(report.run))),
    h("code.muted.push", report.compared?.join(" → ") ?? report.run),
    h("button#theme", { onclick: toggleTheme }, "Theme"),
  ),
  h(
    "main",
    verdictCard(),
    h(".cards", replayCard(), changesCard(), acceptsCard()),
    h(".cards", agentsCard()),
    h(
      ".cards",
      tagChart(),
      histogram("latency", "Latency a case", "latency_us", micros),
      histogram("cost", "Cost a case", "cost", dollars),
    ),
    report.cases.length && casesCard(),
    h(".cards", failuresCard(), pairwiseCard(), nextCard()),
  ),
);
if (report.cases.length) filter();
followLink();
addEventListener("hashchange", followLink);
addEventListener("resize", drawRows);
addEventListener("keydown", onKey);

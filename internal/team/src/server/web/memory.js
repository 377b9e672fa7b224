// Searching past failures, conversations and proposals by meaning.

const MEMORY_TONES = { failure: "bad", conversation: "good", proposal: "candidate" };
const SPEAKERS = {
  input: ["user", "asked"],
  output: ["assistant", "answered"],
  call: ["call", "called"],
};

function memoryPage(parameters) {
  const { q = "", kind } = parameters;
  const field = h("input#query", { type: "search", required: "", maxlength: 4000, value: q });
  const kinds = [
    ["", "Everything"],
    ...Object.keys(MEMORY_TONES).map((it) => [it, `${sentence(it)}s`]),
  ];
  const addressOf = (kind) => to("memory", { ...parameters, q: field.value.trim(), kind });
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = addressOf(kind);
  };
  field.selectionStart = q.length;
  queueMicrotask(() => field.focus());
  const advice =
    "Describe a failure in your own words. The memory finds what is nearest in meaning, and what fixed it. The first search loads the embedding model, and downloads it if need be.";
  return [
    heading("Memory"),
    h(
      "form.fields",
      { role: "search", onsubmit },
      h("label.grow", "What happened?", field),
      choice("kind", "Kind", kinds, kind, addressOf),
      h("button", "Search"),
    ),
    q
      ? region(() => get("memory", parameters), hitList)
      : empty("Have we seen this before?", advice),
  ];
}

function hitList({ items, pending }) {
  const waiting = `Still embedding: ${whole(pending)} of the runs and loops are yet to be searched.`;
  return [
    pending && h("p.muted", { role: "status" }, waiting),
    items.map(hitCard),
    !items.length &&
      !pending &&
      empty("Nothing is remembered", "Runs and improve loops fill the memory."),
  ];
}

function hitCard(hit) {
  const { kind, suite, iteration, count, source } = hit;
  const said = (part) => {
    const [[who, text]] = Object.entries(part);
    return h(`.message.${SPEAKERS[who][0]}`, h("h3", SPEAKERS[who][1]), h("p", text));
  };
  const last = iteration ? to(`loops/${source}`) : to(`runs/${source}`, { case: hit.case });
  return h(
    `section.card.panel.notice.hit.${MEMORY_TONES[kind]}`,
    h(
      ".row",
      badge(MEMORY_TONES[kind], kind),
      iteration
        ? badge(FATES[iteration.fate.kind], iteration.fate.kind)
        : link(caseAddress(suite.key, hit.case), h("code", hit.case)),
      h("span.muted", "in ", suiteLink(suite)),
      h(
        "span.muted.small.push",
        `similarity ${hit.similarity.toFixed(2)} · seen ${count > 1 ? `${whole(count)} times, last ` : ""}`,
        link(last, moment(hit.last_seen)),
      ),
    ),
    h(".stack.plain", (hit.failure?.conversation ?? hit.conversation)?.map(said)),
    hit.reasons?.map((reason) => h("p.small.toned", reason)),
    iteration?.fate.reason && h("p", `${sentence(iteration.fate.reason)}.`),
    iteration?.diff && diffView(iteration.diff),
    kind === "failure" && fixView(hit.fix),
  );
}

function fixView(fix) {
  if (!fix) return h("p.muted", "Nothing has fixed it yet.");
  const { passed, iteration, came_back } = fix;
  const isBeside = passed && iteration && !iteration.confirmed;
  const diff = isBeside ? passed.diff : (iteration?.diff ?? passed?.diff);
  const edit = iteration && to(`loops/${iteration.loop_key}/iterations/${iteration.number}`);
  return [
    h(
      "p.row.fix",
      passed ? badge("good", "fixed") : badge("plain", "aimed at, but no run has confirmed it"),
      iteration && !isBeside && link(edit, `by iteration ${iteration.number}`),
      passed && [
        link(to(`runs/${passed.run}`), moment(passed.started)),
        h("span", revision(passed)),
      ],
      passed?.subject && h("span", passed.subject),
      isBeside && link(edit, `iteration ${iteration.number} aimed at it`),
      came_back && badge("warn", "came back"),
    ),
    diff && diffView(diff),
  ];
}

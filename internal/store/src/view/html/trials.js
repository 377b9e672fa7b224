// One case: its trials, and two transcripts side by side.

const OUTCOMES = { pass: ["✓", "good"], fail: ["✕", "bad"], error: ["!", "warn"] };

/** Each case's trials as JSON, by its position. They are parsed when they are wanted. */
const trialLines = new Map();
for (const line of document.getElementById("trials").textContent.split("\n").filter(Boolean)) {
  const space = line.indexOf(" ");
  const position = Number(line.slice(0, space));
  if (!trialLines.has(position)) trialLines.set(position, []);
  trialLines.get(position).push(line.slice(space + 1));
}

/** A call's arguments, one on each line. Only a long one takes several lines. */
function argumentsText(json) {
  if (json?.constructor !== Object) return JSON.stringify(json);
  const text = (value) => JSON.stringify(value, null, JSON.stringify(value).length > 60 ? 2 : 0);
  return Object.entries(json)
    .map(([name, value]) => `${name}: ${text(value)}`)
    .join("\n");
}

/** A message as blocks of `{kind, label, text}`. `tools` has the name of each call so far. */
function messageBlocks(message, tools) {
  const { role, text, reasoning, tool_calls = [], attachments = [], failed } = message;
  if (role === "tool") {
    const label = `${tools.get(message.call_id) ?? "tool"} ${failed ? "failed" : "returned"}`;
    return [{ kind: failed ? "tool.bad" : "tool", label, text }];
  }
  for (const call of tool_calls) tools.set(call.id, call.name);
  return [
    reasoning && { kind: "reasoning", label: "reasoning", text: reasoning },
    (text || !tool_calls.length) && {
      kind: role,
      label: role === "assistant" ? "agent" : role,
      text,
    },
    ...attachments.map((file) => ({
      kind: "user",
      label: "attached",
      text: `${file.name} (${file.media_type})`,
    })),
    ...tool_calls.map((call) => ({
      kind: "call",
      label: `calls ${call.name}`,
      text: call.malformed_arguments ?? argumentsText(call.arguments),
    })),
  ].filter(Boolean);
}

function reviewBlock({ message, objections = [], opinions = [] }) {
  const withheld = objections.length ? messageBlocks(message, new Map()) : [];
  const lines = [
    ...withheld.map(({ label, text }) => `${label}: ${text}`),
    ...objections.map(({ rule, why }) => `${spaced(rule)}: ${why}`),
    ...opinions.map(
      ({ verifier, mode, finding: { Ok, Err } }) =>
        `${verifier} (${mode}): ${Ok ? `${spaced(Ok.label)}, ${percent(Ok.confidence)}` : Err}`,
    ),
  ];
  return {
    kind: "guard",
    label: withheld.length ? "withheld by the guard" : "let through by the guard",
    text: lines.join("\n"),
  };
}

function transcriptBlocks({ messages, reviews = [] }) {
  const [blocks, tools, waiting] = [[], new Map(), [...reviews]];
  let said = 0;
  for (const message of messages) {
    if (message.role === "assistant") {
      while (waiting[0]?.after <= said) blocks.push(reviewBlock(waiting.shift()));
      said++;
    }
    blocks.push(...messageBlocks(message, tools));
  }
  return [...blocks, ...waiting.map(reviewBlock)];
}

const block = ({ kind, label, text }, body = text) =>
  h(`.message.${kind}`, h("h3", label), text ? h("p", body) : h("p.muted", "(empty)"));

/** The cells of a grid with a column for each transcript. Matching messages share a row. */
function transcriptCells(transcripts, marksChanges) {
  const [left, right] = transcripts.map(transcriptBlocks);
  if (!right) return left.map((it) => block(it));
  return align(...[left, right].map((blocks) => blocks.map(({ label }) => label))).map(([l, r]) => {
    const pair = [left[l], right[r]];
    if (l < 0 || r < 0) return pair.map((it) => (it ? block(it) : h("")));
    if (left[l].text === right[r].text && ["user", "system"].includes(left[l].kind))
      return h(".both", block(left[l]));
    const bodies = marksChanges ? diffWords(left[l].text, right[r].text) : [];
    return pair.map((it, side) => block(it, bodies[side]));
  });
}

function checkLine(outcome, label, why, ...more) {
  const [sign, tone] = OUTCOMES[outcome];
  const mark = h(`b.toned.${tone}`, { role: "img", "aria-label": outcome }, sign);
  return h("li.check", mark, h("", h("code", label), more, h("p.muted", why)));
}

function checkList({ checks, stop, conversations = [], problems = [] }) {
  const line = ([, { passed, label, why, score, critical }]) =>
    checkLine(
      passed ? "pass" : "fail",
      label,
      why,
      " ",
      score > 0 && score < 1 && h("span.badge.plain", score.toFixed(2)),
      critical && h("span.badge.plain", "critical"),
    );
  const stopped = stop?.failed ?? stop?.error;
  return h(
    "ul.stack",
    checks.map(line),
    problems.map((problem) => checkLine("fail", "", problem)),
    stopped &&
      (stopped.category
        ? checkLine("fail", spaced(stopped.category), stopped.why)
        : checkLine("error", "not measured", stopped.why)),
    conversations.map(({ reason, turns, why }) =>
      h("li.muted.small", dotted(spaced(reason), counted(turns, "turn"), why)),
    ),
  );
}

function trialFacts({ number, outcome, purpose, score, cached, retries, folder, transcript }) {
  const calls = transcript.calls ?? [];
  const total = (of) =>
    calls.length && calls.every((call) => of(call) != null)
      ? calls.reduce((sum, call) => sum + of(call), 0)
      : null;
  const tokens = total(({ usage }) => usage && usage.input + usage.output);
  return dotted(
    number != null && `trial ${number + 1} (${purpose})`,
    outcome,
    score > 0 && score < 1 && `score ${score.toFixed(2)}`,
    micros(transcript.latency_us),
    tokens && counted(tokens, "token"),
    dollars(total(({ cost }) => cost)),
    cached && "cached",
    retries && `attempt ${retries + 1}`,
    folder,
    [...new Set(calls.flatMap((call) => call.warnings ?? []))],
  );
}

/** The report's excerpt of a trial, with the fields of a whole trial. */
function fromEvidence(evidence) {
  return SIDES.filter((side) => evidence?.[side]).map((side) => {
    const messages = [
      { role: "user", text: evidence[side].question ?? evidence.candidate?.question },
      { role: "assistant", text: evidence[side].answer },
    ].filter(({ text }) => text != null);
    return { ...evidence[side], side, checks: [], transcript: { messages } };
  });
}

/** The candidate's trials and those to compare them with. Each side opens on its most relevant. */
function columnsOf({ position, evidence }) {
  const own = trialLines.get(position)?.map(parseExactly) ?? [];
  // A replay that was stopped where it differed is no trial of the case.
  const trials = own.filter((trial) => trial.purpose !== "replay" || trial.outcome !== "error");
  const hasSide = ({ side }) => trials.some((trial) => trial.side === side);
  trials.push(...fromEvidence(evidence).filter((trial) => !hasSide(trial)));
  trials.sort((a, b) => (a.variant ?? "").localeCompare(b.variant ?? "") || a.number - b.number);
  const isCandidate = (trial) => trial.side === "candidate" && !trial.variant;
  const merit = (trial) =>
    trial.outcome === "error" ? -1 : (trial.score ?? 0) + (trial.outcome === "pass");
  const interest = [(trial) => merit(trial) - 4 * Boolean(trial.variant), (trial) => -merit(trial)];
  return [trials.filter((trial) => !isCandidate(trial)), trials.filter(isCandidate)]
    .map((trials, side) => {
      const best = (best, trial) => (interest[side](trial) > interest[side](best) ? trial : best);
      return { side: SIDES[side], trials, shown: trials.reduce(best, trials[0]) };
    })
    .filter(({ shown }) => shown);
}

function columnHead(column, redraw) {
  const agents = Map.groupBy(column.trials, (trial) => trial.variant);
  const chip = (trial) => {
    const [sign, tone] = OUTCOMES[trial.outcome];
    const id = `trial-${column.side}-${column.trials.indexOf(trial)}`;
    const onclick = () => {
      column.shown = trial;
      redraw();
      document.getElementById(id).focus();
    };
    const title = `trial ${(trial.number ?? 0) + 1}: ${trial.outcome}`;
    return h(
      `button.trial.${tone}#${id}`,
      { onclick, title, "aria-label": title, "aria-pressed": trial === column.shown },
      sign,
    );
  };
  const agent = ([variant, trials]) =>
    h(
      ".row",
      h("b", variant ? "variant" : column.side),
      h("code.muted", variant ?? report[column.side].name),
      h(".row.trials.push", trials.map(chip)),
    );
  return h(
    `.side.stack.${column.side}`,
    [...agents].map(agent),
    h("p.muted.small", trialFacts(column.shown)),
  );
}

/** What the page lacks of a case, and the command that prints it. */
function omission(item, columns) {
  const trials = trialLines.has(item.position) ? columns.flatMap((column) => column.trials) : [];
  const own = trials.filter((trial) => trial.side === "candidate" && !trial.variant);
  const all = item.candidate.trials + item.candidate.errors;
  let lack;
  if (own.length < all)
    lack = own.length
      ? "The page has only the first trials."
      : "The page has no transcripts of this case.";
  else if (trials.some((trial) => trial.clipped)) lack = "Long texts are clipped.";
  else return null;
  const quoted = (word) => (/^[\w:./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  const commands = (report.compared ?? [report.run ?? "last"]).map(
    (run) => `forge-harness show ${quoted(item.id)} --run ${quoted(run)}`,
  );
  return h(
    "#omission",
    h("p.muted.small", `${lack} The run's journal has all:`),
    h("pre", commands.join("\n")),
  );
}

/** Fills `pane` with a case, and gives the function that draws it again. */
function drawCase(pane, item, view) {
  const columns = columnsOf(item);
  const [label, tone] = FINDINGS[item.finding.kind];
  const judged = report.pairwise?.cases.find(({ id }) => id === item.id);
  const counts = [
    [baselineName, item.baseline],
    ["snapshot", item.snapshot],
    ["candidate", item.candidate],
  ];
  const redraw = () => {
    const shown = columns.map((column) => column.shown);
    const toggle = { onclick: () => view.toggleDiff(), "aria-pressed": view.marksChanges };
    fill(
      pane,
      h(
        ".stack",
        h(
          ".row",
          h("h2", item.id),
          h(`span.badge.${tone}`, label),
          shown.length > 1 && h("button.push#diff", toggle, "Diff"),
        ),
        h(
          "p.muted.small",
          dotted(
            counts.map(([name, counts]) => counts && `${name} passed ${tally(counts)}`),
            item.not_reached && "replayed: the change does not reach it",
            item.finding.checks?.length && `in ${item.finding.checks.join(", ")}`,
            tone === "bad" && !item.red && "allowed by policy",
          ),
        ),
        h(
          ".row",
          h("code.muted", item.place),
          [...(item.marks ?? []).map(spaced), ...(item.tags ?? [])].map((word) =>
            h("span.badge.plain", word),
          ),
        ),
        judged &&
          h("p.muted.small", dotted(`the judge's preference: ${judged.preference}`, judged.why)),
      ),
      shown.length &&
        h(
          shown.length > 1 ? ".sides" : ".sides.single",
          columns.map((column) => columnHead(column, redraw)),
          shown.map(checkList),
          transcriptCells(
            shown.map((trial) => trial.transcript),
            view.marksChanges,
          ),
        ),
      item.evidence?.divergence && divergenceBlock(item.evidence.divergence),
      item.evidence?.sent &&
        h("details#sent", h("summary", "The candidate's first request"), h("pre", item.evidence.sent)),
      baselineName === "snapshot" &&
        item.baseline &&
        shown.length < 2 &&
        h("p.muted.small", "A snapshot keeps scores, so the baseline has no transcript."),
      omission(item, columns),
    );
  };
  redraw();
  return redraw;
}

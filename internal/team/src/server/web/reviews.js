// The review queue, the record of decisions, and the form that makes one.

const DECISIONS = { approve: ["good", "approved"], refuse: ["bad", "refused"] };

const subjectAddress = ({ kind, key, number }) =>
  to(kind === "run" ? `runs/${key}` : `loops/${key}/iterations/${number}`);
const subjectLink = ({ subject }) =>
  link(subjectAddress(subject), subject.kind === "run" ? "Run" : `Iteration ${subject.number}`);
const decisionBadge = ({ decision }) => badge(...DECISIONS[decision]);

const reviewTabs = () =>
  h(
    "nav.tabs",
    { "aria-label": "Reviews" },
    link(to("reviews"), "Waiting"),
    link(to("reviews/decided"), "Decided"),
  );

function queuePage(parameters) {
  const columns = (items) => [
    ["What", subjectLink],
    ["Suite", suiteCell(items), "name"],
    ["Why", (item) => (item.flagged ? badge("warn", "flagged") : badge("good", "promote"))],
    ["", (item) => item.reason, "wide", "minor", "muted"],
    ["Commit", (item) => revision(item.revision), "minor", "name"],
    ["Score", (item) => percent(item.score), "figure", "minor"],
    ["Started", (item) => moment(item.started), "figure"],
  ];
  const advice =
    "Promotions wait here for a person, from runs and from improve loops. Those with regressions are flagged, and come first.";
  const draw = ({ items, next }) =>
    items.length
      ? panel(null, grid(columns(items), items), pager("reviews", parameters, next))
      : empty("Nothing to review", advice);
  return [heading("Reviews", reviewTabs()), region(() => get("queue", parameters), draw)];
}

function decidedPage(parameters) {
  const entry = (review) =>
    h(
      `section.card.panel.notice.${DECISIONS[review.decision][0]}`,
      h(".row", h("b", subjectLink(review)), suiteLink(review.suite), h("code.muted", review.id)),
      decisionView(review),
    );
  const draw = ({ items, next }) =>
    items.length
      ? [items.map(entry), pager("reviews/decided", parameters, next)]
      : empty("No decisions yet", "Each is kept for good, with its name and its reason.");
  return [heading("Reviews", reviewTabs()), region(() => get("reviews", parameters), draw)];
}

function decisionView(review) {
  return [
    h(
      ".row",
      decisionBadge(review),
      h("span", "by ", h("b", h("bdi", review.name))),
      h("span.muted.small", moment(review.decided)),
    ),
    h("blockquote", review.reason),
    h("p.muted.small", review.note),
    review.command && command(review.command),
  ];
}

/** The decision on the promotion at `path`, or the form that asks for one. */
function reviewPanel(path) {
  // Kept outside the redrawn region, so a reviewer who lost a race sees why, and keeps their text.
  const problem = h("p.toned.bad#review-problem", { role: "alert" });
  const draw = ({ flagged, version, review }) => {
    if (!review) return reviewForm(path, flagged, version, problem);
    const [tone] = DECISIONS[review.decision];
    return h(
      `section.card.panel.notice.${tone}#review`,
      { tabindex: -1 },
      decisionView(review),
      problem,
    );
  };
  return region(() => get(`${path}/review`), draw);
}

function reviewForm(path, flagged, version, problem) {
  const name = h("input#reviewer", { required: "", maxlength: 100, autocomplete: "name" });
  const reason = h("textarea#reason", { required: "", maxlength: 4000, rows: 1 });
  const token = tokenField();
  const tokenLabel = h("label", "The server's token", token);
  name.value = localStorage.reviewer ?? "";
  tokenLabel.hidden = Boolean(localStorage.token);
  const decide = (decision) => async () => {
    if (!form.reportValidity()) return;
    try {
      if (!tokenLabel.hidden) await signIn({ token: token.value.trim() });
      localStorage.reviewer = name.value;
      await post(`${path}/review`, { decision, name: name.value, reason: reason.value, version });
      fill(problem);
    } catch (error) {
      if (error.status === 401) tokenLabel.hidden = false;
      const lost = error.status === 409 && ` Yours was not recorded: “${reason.value}”`;
      fill(problem, `${sentence(error.message)}.`, lost);
    }
    showSession();
    refreshAll();
  };
  // Neither button submits, so that Enter in a field decides nothing.
  const button = (decision, text) =>
    h(
      `button.decide.${DECISIONS[decision][0]}#${decision}`,
      { type: "button", onclick: decide(decision) },
      text,
    );
  const form = h(
    `form.card.panel.notice.${flagged ? "warn" : "candidate"}#review`,
    { onsubmit: (event) => event.preventDefault() },
    h(
      ".row",
      h("h2", flagged ? "This promotion has regressions" : "This promotion waits for a review"),
      h(
        "span.muted.small",
        "A decision is kept for good. It changes no file, and shows the command that does.",
      ),
    ),
    h(
      ".fields",
      h("label", "Your name", name),
      h("label.grow", "Reason", reason),
      tokenLabel,
      h(".row", button("approve", "Approve"), button("refuse", "Refuse")),
    ),
    problem,
  );
  return form;
}

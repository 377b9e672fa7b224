// How data becomes text. Nothing here or elsewhere parses a string as HTML.

/** Spells out the characters that are invisible, or would reorder the text around them. */
function visible(text) {
  const hidden = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
  return String(text).replace(hidden, (c) => `\\u{${c.charCodeAt(0).toString(16)}}`);
}

/** An element from `tag.class#id`, optional attributes, and children. Strings become text. */
function h(selector, ...rest) {
  const [name, id] = selector.split("#");
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag || "div");
  if (id) element.id = id;
  element.classList.add(...classes.filter(Boolean));
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element[key] = value;
    else element.setAttribute(key, visible(value));
  }
  return fill(element, rest);
}

/** Replaces an element's children, leaving out what is absent. */
function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child) element.append(child instanceof Node ? child : visible(child));
  }
  return element;
}

/** Keeps the digits of integers that a double would round, where the browser can. */
function parseExactly(json) {
  return JSON.parse(json, (_, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) && context
      ? JSON.rawJSON(context.source)
      : value,
  );
}

const known = (format) => (value) => (value == null ? "" : format(value));
const whole = known((count) => count.toLocaleString("en"));
const percent = known((score) => `${(score * 100).toFixed(1)}%`);
const points = known(
  (gain) => `${gain <= -5e-4 ? "−" : gain >= 5e-4 ? "+" : ""}${Math.abs(gain * 100).toFixed(1)}`,
);
const dollars = known((cost) => `$${cost.toFixed(cost > 0 && cost < 1e-3 ? 6 : 4)}`);
const seconds = known((time) => {
  if (time < 1e-3) return `${Math.round(time * 1e6)} µs`;
  return time < 1 ? `${(time * 1e3).toFixed(time < 0.01 ? 1 : 0)} ms` : `${time.toFixed(1)} s`;
});
const micros = known((time) => seconds(time / 1e6));
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const spaced = (name) => name.replaceAll("_", " ");
const dotted = (...parts) => parts.flat().filter(Boolean).join(" · ");
const toneOf = (gain) => (gain > 1e-4 ? "good" : gain < -1e-4 ? "bad" : "plain");

/** The label and tone of each finding, the gravest first. */
const FINDINGS = {
  critical_failure: ["critical failure", "bad"],
  regressed: ["regressed", "bad"],
  must_pass_broken: ["must pass", "bad"],
  unmeasured: ["unmeasured", "warn"],
  suspected: ["suspected", "warn"],
  accepted: ["accepted", "warn"],
  flaky: ["flaky", "warn"],
  fixed: ["fixed", "good"],
  improved: ["improved", "good"],
  known_failure: ["known failure", "plain"],
  passed: ["passed", "plain"],
};

/** `3/4`, with the score where passes alone don't give it, and any errors. */
const tally = known(({ passed, trials, errors, score }) => {
  const graded = score != null && Math.abs(score - passed / trials) > 1e-3;
  const erred = errors ? `, ${counted(errors, "error")}` : "";
  return `${passed}/${trials}${graded ? ` (${score.toFixed(2)})` : ""}${erred}`;
});

/** A table without the columns that have nothing in them. */
function table(header, rows) {
  const used = header.map((_, column) => rows.some((row) => row[column]));
  const line = (tag, row) =>
    h(
      "tr",
      row.map((cell, column) => used[column] && h(tag, cell)),
    );
  return h(
    "table.ruled",
    line("th", header),
    rows.map((row) => line("td", row)),
  );
}

const card = (id, title, ...body) => h(`section.card#${id}`, h("h2", title), body);

function toggleTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme
    ? dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
}

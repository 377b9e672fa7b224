// A figure over commits. The line is SVG and the rest is boxes, so it follows the page's width.

/** With more points than this, dots are drawn small unless their colour marks a verdict. */
const ROOMY = 24;

/** The position of each value, with x and y from 0 to 1, and the range of the axis. */
function scale(values, range) {
  const present = values.filter((value) => value != null);
  const [least, most] = [Math.min(...present), Math.max(...present)];
  const [low, high] = range(least, most);
  const x = (index) => (values.length > 1 ? index / (values.length - 1) : 0.5);
  const place = (value, index) => value != null && [x(index), (value - low) / (high - low)];
  return { low, high, places: values.map(place) };
}

/** Whole tenths around the scores, so that a point or two of noise does not fill the chart. */
function scoreRange(least, most) {
  const low = Math.min(Math.max(Math.floor(least * 10 - 0.1), 0), 9);
  return [low / 10, Math.max(Math.min(Math.ceil(most * 10 + 0.1), 10), low + 1) / 10];
}

/** An axis from zero to a round number whose half is round too. */
function fromZero(_, most) {
  const unit = 10 ** Math.floor(Math.log10(most || 1));
  return [0, unit * [2, 4, 6, 8, 10, 20].find((times) => unit * times > most)];
}

function polyline(places) {
  const create = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const [svg, line] = [create("svg"), create("polyline")];
  svg.setAttribute("viewBox", "0 0 1 1");
  svg.setAttribute("preserveAspectRatio", "none");
  const corners = places.filter(Boolean).map(([x, y]) => `${x},${1 - y}`);
  line.setAttribute("points", corners.join(" "));
  svg.append(line);
  return svg;
}

const placed = ([x, y]) => `left:${along(x)};bottom:${along(y)}`;

function sparkline(scores) {
  const { places } = scale(scores, scoreRange);
  const label = `from ${percent(scores[0])} to ${percent(scores.at(-1))}`;
  const last = h(".mark.candidate", { style: placed(places.at(-1)) });
  return h(".plot.spark", { role: "img", "aria-label": label }, polyline(places), last);
}

/**
 * A card with one figure of `items`, which are `{value, tone, href, time, commit, subject}`, oldest
 * first. Each is a link; the chart is one stop for Tab, and the arrows move within it.
 */
function trendChart(id, title, items, format, range, absent) {
  const values = items.map(({ value }) => value);
  if (values.every((value) => value == null)) {
    return h(`section.card.trend#${id}`, h("h2", title), h("p.muted.absent", absent));
  }
  const { low, high, places } = scale(values, range);
  const [reading, caption] = [h("b.push"), h("p.muted.small.caption")];
  const words = (item) => dotted(short(item.commit), moment(item.time), item.subject);
  const marks = [];
  const choose = (mark, item) => () => {
    for (const other of marks) other.tabIndex = other === mark ? 0 : -1;
    fill(reading, format(item.value));
    fill(caption, words(item));
  };
  for (const [index, item] of items.entries()) {
    if (!places[index]) continue;
    const isSmall = items.length > ROOMY && item.tone === "candidate";
    const mark = h(`a.mark.${item.tone}${isSmall ? ".slight" : ""}#${id}-${index}`, {
      href: item.href,
      style: placed(places[index]),
      "aria-label": `${format(item.value)} at ${words(item)}`,
    });
    mark.onfocus = mark.onmouseenter = choose(mark, item);
    marks.push(mark);
  }
  marks.at(-1).onfocus();
  function onkeydown(event) {
    const at = marks.indexOf(event.target);
    const goal = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: marks.length - 1 }[
      event.key
    ];
    if (goal === undefined) return;
    event.preventDefault();
    marks[goal]?.focus();
  }
  const ends = items.length > 1 ? [items[0], items.at(-1)] : [];
  return h(
    `section.card.trend#${id}`,
    h(".row", h("h2", title), reading),
    caption,
    h(
      ".chart",
      h(
        ".axis.upright",
        [high, (high + low) / 2, low].map((value) => h("span", value ? format(value) : "0")),
      ),
      h(".plot", { onkeydown }, polyline(places), marks),
      h("span"),
      h(
        ".axis",
        ends.map(({ time }) => h("span", moment(time, {}))),
      ),
    ),
  );
}

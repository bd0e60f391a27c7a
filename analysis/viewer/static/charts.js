// Curves, and what the maps share with them.
"use strict";

const HUES = 12;
const hue = (n) => `hue-${n % HUES}`;
const brief = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 }).format;

function ticks(values) {
  const least = values.reduce((a, b) => Math.min(a, b)), most = values.reduce((a, b) => Math.max(a, b));
  // A scale spans at least a hundredth of its values, or its rounded labels would all read the same.
  const margin = Math.max((Math.max(most, -least) / 100 || 1) - (most - least), 0) / 2, low = least - margin, high = most + margin;
  const rough = (high - low) / 5, power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((times) => times * power >= rough) * power;
  // A point may lie a little outside the outer rules, which saves a nearly empty band.
  const first = Math.floor(low / step + 0.08), last = Math.max(Math.ceil(high / step - 0.08), first + 1);
  return Array.from({ length: last - first + 1 }, (_, n) => (first + n) * step);
}

// A chart is one stop for Tab. Arrow keys move along a line and between lines.
function walk(event) {
  const point = event.target, line = point.parentNode;
  const across = (other) => other?.matches("g:has(a)") && (other.children[[...line.children].indexOf(point)] ?? other.lastChild);
  const next = {
    ArrowRight: point.nextSibling, ArrowLeft: point.previousSibling,
    ArrowDown: across(line.nextSibling), ArrowUp: across(line.previousSibling),
  }[event.key];
  if (next && next.matches("a")) {
    event.preventDefault();
    next.focus();
  }
}

const ruler = document.createElement("canvas").getContext("2d");
ruler.font = "12px system-ui, sans-serif";

// Long labels often differ only at their end, so it is the middle that goes.
function fitted(name, widthPx) {
  const letters = [...name];
  let text = name;
  for (let half = Math.min(letters.length >> 1, 20); half && ruler.measureText(text).width > widthPx; half--) {
    text = `${letters.slice(0, half - 1).join("")}…${letters.slice(-half).join("")}`;
  }
  return text;
}

const sharedCount = (lists) => [...lists[0], null].findIndex((item, n) => lists.some((list) => list[n] !== item));

// Each name's text for a narrow place. Names that would then read the same keep only the words in which they differ.
function shortNames(names, widthPx) {
  return new Map(grouped(names, (name) => fitted(name, widthPx)).flatMap(([text, alike]) => {
    const words = alike.map((name) => name.match(/[a-z\d]+|./gisu) ?? []);
    const start = sharedCount(words), end = sharedCount(words.map((own) => own.slice(start).reverse()));
    if (alike.length < 2 || !(start || end)) return alike.map((name) => [name, text]);
    const middles = words.map((own) => own.slice(start, own.length - end).join("")), [before, after] = [start, end].map((count) => (count ? "…" : ""));
    const short = shortNames(middles, widthPx - ruler.measureText(before + after).width);
    return alike.map((name, n) => [name, before + short.get(middles[n]) + after]);
  }));
}

// Across, positions are percentages, so text keeps its size at any width.
// `shared` gives the address for points that cover each other, where a click could mean any of them.
function curves(lines, { first = 1, last, marks, caption = "Round", shared }) {
  const x = (round) => `${last > first ? 3 + ((round - first) / (last - first)) * 94 : 50}%`;
  const y = (value) => 215 - ((value - marks[0]) / (marks.at(-1) - marks[0])) * 200;
  const numbers = Array.from({ length: last - first + 1 }, (_, n) => first + n).filter((_, n, all) => n % Math.ceil(all.length / 10) === 0);
  const byRound = new Map(grouped(lines.flatMap(({ points }) => points.map((p, n) => Object.assign(p, { next: points[n + 1] }))), (p) => p.round));
  const isNear = (p, other, px) => p && other && p.round === other.round && Math.abs(y(p.value) - y(other.value)) < px;
  // Lines that run together take turns, dash by dash.
  const segment = (p) => {
    const together = byRound.get(p.round).filter((other) => isNear(p, other, 2) && isNear(p.next, other.next, 2)), under = together.indexOf(p);
    return svg("line", { x1: x(p.round), y1: y(p.value), x2: x(p.next.round), y2: y(p.next.value),
      "stroke-dasharray": under > 0 && `${7 * (together.length - under)} ${7 * under}` });
  };
  const point = (p, isFirst) => {
    const near = byRound.get(p.round).filter((other) => isNear(p, other, 8)), over = near.slice(near.indexOf(p) + 1).filter((other) => isNear(p, other, 2));
    const click = (event) => {
      if (!(shared && event.detail && near.length > 1)) return;
      event.preventDefault();
      location.assign(shared(near));
    };
    return svg("a", { href: p.href, "aria-label": p.title, tabindex: isFirst ? 0 : -1, click }, svg("title", {}, near.map((other) => other.title).join("\n")),
      svg("circle", { cx: x(p.round), cy: y(p.value), r: 3.5 + 2 * Math.min(over.length, 2) }));
  };
  return h("div", { class: "plot" }, svg("svg", { class: "chart", keydown: walk },
    marks.map((mark) => [svg("line", { x2: "100%", y1: y(mark), y2: y(mark), class: "rule" }),
      svg("text", { x: -6, y: y(mark) + 4, "text-anchor": "end" }, brief(mark))]),
    numbers.map((n) => svg("text", { x: x(n), y: 235, "text-anchor": "middle" }, n)),
    svg("text", { x: "50%", y: 254, "text-anchor": "middle" }, caption),
    lines.map(({ colour, points }) => svg("g", { class: `line ${colour}` }, points.filter((p) => p.next).map(segment))),
    lines.map(({ colour, points }, row) => svg("g", { class: colour }, points.map((p, n) => point(p, !row && !n))))));
}

const legend = (names, colourOf) => h("p", { class: "legend" }, names.map((name) => h("span", {}, h("i", { class: colourOf(name) }), name)));

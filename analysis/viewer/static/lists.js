// Lists of any length. Their filters, order and page are in the address.
"use strict";

const MOST_ROWS = 100, MOST_OPTIONS = 40;

const control = (view, at, key) => ({
  name: key,
  change: (event) => location.assign(address(view, { ...at, from: null, [key]: event.target.value.trim() || null })),
});
const field = (heading, ...body) => h("label", {}, h("small", {}, heading), body);

function chooser(view, at, key, heading, values, none = "all") {
  const options = distinct([...values, at[key] ?? []].flat()).sort(byName);
  if (options.length > MOST_OPTIONS) {
    return field(heading, h("input", { ...control(view, at, key), list: `${key}-options`, value: at[key], size: Math.max(at[key]?.length ?? 0, 10), placeholder: none }),
      h("datalist", { id: `${key}-options` }, options.map((value) => h("option", { value }))));
  }
  return field(heading, h("select", control(view, at, key),
    h("option", { value: "" }, none), options.map((value) => h("option", { value, selected: value === at[key] }, value))));
}

// Each filter is a key of the address, a heading, and a function that gives a row's value or values.
function filtered(view, at, rows, filters, ...more) {
  let left = rows;
  const controls = filters.map(([key, heading, valuesOf]) => {
    const texts = (row) => [valuesOf(row) ?? []].flat().map(String), values = new Set(rows.flatMap(texts));
    if (at[key]) left = left.filter((row) => texts(row).includes(at[key]));
    return (at[key] || values.size > 1) && chooser(view, at, key, heading, values);
  });
  return [h("div", { class: "filters" }, controls, more), left];
}

function paged(view, at, rows, size = MOST_ROWS) {
  const from = clamped(at.from, rows.length - 1), to = Math.min(from + size, rows.length);
  const pager = (from > 0 || to < rows.length) && links(h("span", {}, `${figure(from + 1)} to ${figure(to)} of ${figure(rows.length)}`),
    from > 0 && link("Previous", view, { ...at, from: Math.max(from - size, 0) }), to < rows.length && link("Next", view, { ...at, from: to }));
  return [rows.slice(from, to), pager];
}

// Short of room, a table wraps its long cells. If that is not enough, each row becomes a paragraph, so no column is hidden.
function fitTable(box) {
  const heads = [...box.querySelectorAll("th")].map((head) => head.textContent);
  for (const cell of box.querySelectorAll("td")) cell.dataset.heading = heads[cell.cellIndex] ?? "";
  for (const fit of ["roomy", "wrapped", "narrow", "stacked"]) {
    box.dataset.fit = fit;
    if (box.scrollWidth <= box.clientWidth) return;
  }
}

const roomyTable = (heads, rows) => table(heads, rows.map((row) => row.map((value) => (value && typeof value !== "number" ? h("div", { class: "cell" }, value) : value))));

const nothingHere = () => card("", note("There is nothing here. A filter may be hiding it."));

// Each column is a heading, a function that gives a row's value, and perhaps one that draws it.
function sortedTable(view, at, rows, columns) {
  if (!rows.length) return nothingHere();
  const sign = at.sort?.startsWith("-") ? -1 : 1, by = columns.find(([heading]) => heading === at.sort?.replace(/^-/, ""));
  const order = ([a], [b]) => (a == null || b == null ? (a == null) - (b == null) : sign * (typeof a === "number" ? a - b : byName(a, b)));
  const [shown, pager] = paged(view, at, by ? rows.map((row) => [by[1](row), row]).sort(order).map(([, row]) => row) : rows);
  const heads = columns.map(([heading, valueOf]) => {
    const isSorted = heading === by?.[0], isFalling = isSorted ? sign > 0 : typeof valueOf(rows[0]) === "number";
    return link(`${heading}${isSorted ? (sign > 0 ? " ↑" : " ↓") : ""}`, view, { ...at, from: null, sort: `${isFalling ? "-" : ""}${heading}` }, { name: `sort ${heading}` });
  });
  return card("", roomyTable(heads, shown.map((row) => columns.map(([, valueOf, draw = valueOf]) => draw(row)))), pager);
}

const trialFilters = (plan, trialOf) => [
  ["arena", "Arena", (row) => trialOf(row).arena],
  ["condition", "Condition", (row) => trialOf(row).condition],
  ["channel", "Channel", (row) => (row.round ? channelAt(trialOf(row), row.round) : trialOf(row).channels.map(([channel]) => channel))],
  ...plan.factors.map((factor) => [`at.${factor}`, factor, (row) => (row.cells ?? trialOf(row).cells).map((cell) => cell[factor])]),
];

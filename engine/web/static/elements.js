// Builds elements. Text only ever becomes a text node or an attribute's value, never markup.
"use strict";

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}
const h = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const figure = (value) => value.toLocaleString("en", { maximumFractionDigits: Math.abs(value) < 100 ? 2 : 0 });
const note = (...text) => h("p", { class: "note" }, text);
const pre = (text) => h("pre", {}, text);
const card = (title, ...body) => h("section", { class: "card" }, title && h("h2", {}, title), body);
const folded = (title, ...body) => h("details", {}, h("summary", {}, title), body);

function table(heads, rows) {
  const kind = (column) => ({ class: rows.some((row) => typeof row[column] === "number") && "number" });
  const kinds = heads.map((_, column) => kind(column));
  const cell = (value, n) => h("td", kinds[n], typeof value === "number" ? figure(value) : value);
  return h("div", { class: "wide" }, h("table", {},
    h("thead", {}, h("tr", {}, heads.map((head, n) => h("th", kinds[n], head)))),
    h("tbody", {}, rows.map((row) => h("tr", {}, row.map(cell))))));
}

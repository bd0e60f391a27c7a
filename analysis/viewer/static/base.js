// Links and data.
"use strict";

const isCopy = Boolean(document.getElementById("copy"));
const views = {};

const address = (view, at) =>
  `#/${view}?${new URLSearchParams(Object.entries(at ?? {}).filter(([, value]) => value != null))}`;
const link = (text, view, at, more) => h("a", { href: address(view, at), ...more }, text);
const placeOf = (at) => [at.trial, Number(at.round), at.stream];
const located = (run, [trial, round, stream]) => ({ run, trial, round, stream });
const distinct = (items) => [...new Set(items)];
const purposeOf = (stream) => stream.split("|").pop().split("/")[0];

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(keyOf(item))) groups.set(keyOf(item), []);
    groups.get(keyOf(item)).push(item);
  }
  return [...groups];
}

function tree(value) {
  if (value === null || typeof value !== "object") return pre(String(value));
  if (!Object.keys(value).length) return note("Empty");
  if (Array.isArray(value)) return h("ol", {}, value.map((item) => h("li", {}, tree(item))));
  return h("dl", {}, Object.entries(value).map(([key, item]) => [h("dt", {}, key), h("dd", {}, tree(item))]));
}

const copied = new Map();
const awaited = new Map();
function received(name, text) {
  awaited.get(name)(JSON.parse(text));
}
function copiedFile(name) {
  if (!copied.has(name)) {
    copied.set(name, new Promise((resolve, reject) => {
      awaited.set(String(name), resolve);
      const error = () => reject(new Error("a file of this copy is missing."));
      document.head.append(h("script", { src: `data/${name}.js`, error }));
    }));
  }
  return copied.get(name);
}

async function load(page, run = "", ...given) {
  const question = JSON.stringify([page, run, given]);
  if (!isCopy) {
    const response = await fetch(`data?${new URLSearchParams({ q: question })}`);
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  }
  const index = await copiedFile("index");
  if (page === "runs") return index.listing;
  if (page === "search") return searched(await load("words", run), given[0]);
  if (page === "request") {
    let text = "";
    for (const [id, shared, rest] of await load("requests", run, given[0])) {
      text = text.slice(0, shared) + rest;
      if (id === given[1]) return text;
    }
  }
  if (!(question in index.files)) throw new Error("this copy has no such page.");
  return copiedFile(index.files[question]);
}

function searched(streams, words) {
  const phrase = new RegExp(words.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
  const hits = [];
  for (const [place, events] of streams) {
    for (const [id, kind, text] of events) {
      const at = text.search(phrase), end = at + words.length;
      if (at < 0) continue;
      if (hits.length === 100) return { hits, more: true };
      const parts = [text.slice(Math.max(at - 90, 0), at), text.slice(at, end), text.slice(end, end + 90)];
      hits.push({ id, place, kind, text: parts });
    }
  }
  return { hits, more: false };
}

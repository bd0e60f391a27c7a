// Links and data.
"use strict";

const isCopy = Boolean(document.getElementById("copy"));
const views = {};
const MOST_KEPT = 60, MARGIN_CHARS = 90;
const SERVER_GONE = "The viewer's server does not answer. Start it again with kibitz view, and open the address that it prints.";

const address = (view, at) =>
  `#/${view}?${new URLSearchParams(Object.entries(at ?? {}).filter(([, value]) => value != null))}`;
const link = (text, view, at, more) => h("a", { href: address(view, at), ...more }, text);
const placeOf = (at) => [at.trial, Number(at.round), at.stream];
const located = (run, [trial, round, stream]) => ({ run, trial, round, stream });
const distinct = (items) => [...new Set(items)];
const clamped = (step, last) => Math.max(0, Math.min(Math.trunc(Number(step)) || 0, last));
const beside = (other) => ({ run2: other.run, trial2: other.trial, round2: other.round, stream2: other.stream });
const byName = new Intl.Collator("en", { numeric: true }).compare;
const byPlace = (a, b) => (a.trial === b.trial ? a.round - b.round || byName(a.stream, b.stream) : byName(a.trial, b.trial));
const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
const notice = (tone, ...body) => h("div", { class: `notice ${tone}` }, body);
const links = (...items) => h("p", { class: "links" }, items);
const tiles = (pairs) => h("div", { class: "tiles" }, pairs.filter(([, value]) => value != null)
  .map(([name, value]) => h("div", {}, h("small", {}, name), h("b", {}, value))));

// The plan of a run, once it is known to hold the trial.
async function planOf({ run, trial }) {
  const plan = await load("overview", run);
  if (trial != null && !Object.hasOwn(plan.trials, trial)) throw new Error(`${run} has no trial ${trial}. Choose one under Trials.`);
  return { ...plan, agents: plan.agents.toSorted(byName) };
}

async function parentOf(run) {
  const [{ parent }, { runs }] = await Promise.all([load("overview", run), load("names", run)]);
  return parent !== run && runs.includes(parent) && parent;
}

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

async function fetched(page, run = "", ...given) {
  const response = await fetch(`data?${new URLSearchParams({ q: JSON.stringify([page, run, given]) })}`).catch(() => {
    throw new Error(SERVER_GONE);
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// Answers are kept until their run changes, apart from those that the server is still working on.
const kept = new Map();
let isPending = false;

async function load(page, run = "", ...given) {
  if (isCopy) return fromCopy(page, run, given);
  const question = JSON.stringify([page, run, given]);
  const answer = kept.get(question) ?? fetched(page, run, ...given);
  kept.delete(question);
  if (run) kept.set(question, answer);
  if (kept.size > MOST_KEPT) kept.delete(kept.keys().next().value);
  const { pending } = await answer.catch(() => ({ pending: null }));
  if (pending || pending === null) kept.delete(question);
  isPending ||= pending;
  return answer;
}

async function fromCopy(page, run, given) {
  const index = await copiedFile("index"), question = JSON.stringify([page, run, given]);
  if (page === "runs" || page === "names") return index[page];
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

const reasoningNote = async () => isCopy && !(await copiedFile("index")).reasoning && note("Private reasoning is left out of this copy.");

const pattern = (words) => new RegExp(words.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "giu");

function searched(streams, words) {
  const phrase = pattern(words);
  const hits = [];
  for (const [place, events] of streams) {
    for (const [id, kind, text] of events) {
      const at = text.search(phrase), end = at + words.length;
      if (at < 0) continue;
      if (hits.length === 100) return { hits, more: true };
      const parts = [text.slice(Math.max(at - MARGIN_CHARS, 0), at), text.slice(at, end), text.slice(end, end + MARGIN_CHARS)];
      hits.push({ id, place, kind, text: parts });
    }
  }
  return { hits, more: false };
}

// The records of earlier rounds, as a list to open and read.
import { forPeople } from "./wording.js";

const KINDS = { trace: "Game", advice: "Advice", leaderboard: "Leaderboard", summary: "Summary" };
const MOST_ROWS = 20;
const root = document.getElementById("history");
const opened = new Set();
const searchBox = h("input", { id: "search", type: "search", required: true, "aria-label": "Search the records", placeholder: "Search the records" });
const nameBox = h("input", { id: "named", type: "search", "aria-label": "Filter by player", placeholder: "Filter by player (free)" });
let stream = null;

function title({ id, kind, label }) {
  const who = label.replaceAll(" | ", ", ");
  if (!kind) return who || id;
  return [KINDS[kind] ?? kind, who && `${kind === "advice" ? "from" : "of"} ${who}`].filter(Boolean).join(" ");
}

export function showRecords(screen, send) {
  root.hidden = !screen.history;
  if (!screen.history) return;
  if (screen.stream !== stream) {
    stream = screen.stream;
    opened.clear();
    searchBox.value = nameBox.value = "";
  }
  const { calls_left: left, known, matches, message } = screen.history;
  const call = (tool, given) => send(`${tool} ${JSON.stringify(given)}`);
  const lookup = (text, click, more) => h("button", { type: "button", disabled: !left, click, ...more }, text);

  function row(record, key, excerpt) {
    const read = () => call("read_history", { id: record.id, offset: record.read_to });
    const isOpen = opened.has(key) && record.read_to > 0;
    async function toggle() {
      if (isOpen) opened.delete(key);
      else opened.add(key);
      if (record.read_to) showRecords(screen, send);
      else await read();
      document.getElementById(key)?.focus({ preventScroll: true });
    }
    const hint = isOpen ? "Close" : record.read_to ? "Open again" : "Open";
    return h("div", { class: "record" },
      lookup([title(record), h("small", {}, hint)], toggle, { id: key, disabled: !left && !record.read_to, "aria-expanded": String(isOpen) }),
      isOpen
        ? h("div", { id: `${key}-text`, class: "long scrolls", tabindex: 0 }, pre(record.text), record.read_to < (record.size ?? Infinity) && lookup("Read on", read))
        : excerpt && pre(excerpt));
  }

  // The notes lie below, so a large group's list starts short.
  function round([number, all]) {
    const records = all.filter(({ label }) => label.toLowerCase().includes(nameBox.value.trim().toLowerCase()));
    const shown = opened.has(number) ? records : records.slice(0, MOST_ROWS);
    function click() {
      opened.add(number);
      showRecords(screen, send);
    }
    return [h("h3", {}, `Round ${number}`), shown.map((record) => row(record, `record-${record.id}`)),
      shown.length < records.length && h("button", { click }, `Show all ${records.length}`)];
  }

  function search(event) {
    event.preventDefault();
    call("search_history", { text: searchBox.value });
  }

  const listed = known.filter((record) => record.kind);
  const rounds = [...Map.groupBy(listed, (record) => record.round)].sort(([a], [b]) => b - a);
  const lists = h("div", {}, rounds.map(round));
  nameBox.oninput = () => lists.replaceChildren(...rounds.map(round).flat(2).filter(Boolean));
  const oldest = rounds.at(-1)?.[0];
  const scrolled = [...root.querySelectorAll(".long")].map((box) => [box.id, box.scrollTop]);
  root.replaceChildren(...h("div", {},
    h("h2", {}, "Records of earlier rounds"),
    note(left ? `Lookups left: ${left}. Each record that you open, and each search, takes one.` : "You have no lookups left."),
    h("form", { submit: search }, searchBox, h("button", { disabled: !left }, "Search")),
    forPeople(message) && h("pre", { class: "notice" }, forPeople(message)),
    matches.length > 0 && h("h3", {}, "Found"),
    matches.map((match, n) => row(known.find(({ id }) => id === match.id), `match-${n}-${match.id}`, match.excerpt)),
    rounds.some(([, records]) => records.length > MOST_ROWS) && h("div", { class: "row" }, nameBox),
    lists,
    !rounds.length && lookup("List the records", () => call("list_history", {})),
    oldest > 1 && lookup(`Look for records of round ${oldest - 1}`, () => call("list_history", { round: oldest - 1 })),
  ).childNodes);
  for (const [id, top] of scrolled) document.getElementById(id)?.scrollTo(0, top);
}

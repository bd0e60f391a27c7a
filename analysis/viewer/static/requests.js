// Messages in any protocol, and the request behind a reply.
"use strict";

const reasoning = (text) => h("div", { class: "reasoning" }, h("small", {}, "Private reasoning"), pre(text));

// As words, whatever a server has escaped.
function callText({ name, arguments: given, input }) {
  try {
    const pairs = Object.entries(typeof given === "string" ? JSON.parse(given) : input ?? given);
    return [name, ...pairs.map(([key, value]) => `${key}: ${typeof value === "string" ? value : JSON.stringify(value)}`)].join("  ");
  } catch {
    return `${name} ${given}`;
  }
}

function message(item, draw = pre) {
  if (item == null) return null;
  if (typeof item !== "object") return item !== "" && draw(String(item));
  if (Array.isArray(item)) return item.map((part) => message(part, draw));
  const call = item.function ?? (item.name && (item.arguments ?? item.input) ? item : null);
  if (call) return h("pre", { class: "call" }, callText(call));
  if (/image/.test(item.type)) return note("An image");
  const thought = item.reasoning_content ?? item.thinking ?? (item.type === "reasoning" && [item.summary, item.content].flat().map((part) => part?.text ?? "").join(""));
  const said = item.type === "reasoning" ? [] : [item.text, item.content, item.refusal, item.output, item.tool_calls, item.choices?.[0]?.message];
  return [thought && reasoning(thought), message(said, draw)];
}

// A record is quoted line by line, under a line that names it. Quoted text cannot forge such a line.
function withRecords(text, sources, at) {
  const ids = Object.keys(sources).sort((a, b) => b.length - a.length);
  return text.split(/^((?!>).*(?:\n>.*)+)$/m).filter(Boolean).map((part) => {
    const id = part.includes("\n>") && ids.find((known) => part.split("\n")[0].includes(known));
    const name = id && (sources[id] ? placeName(located(at.run, sources[id])) : id);
    return !id ? pre(part) : h("div", { class: "record", "aria-current": id === at.record && "true" },
      h("small", {}, "Read from history: ", sourceLink(id, sources, at, name)), pre(part));
  });
}

views.request = async (at) => {
  const [text, { events, sources }, plan] = await Promise.all([load("request", at.run, placeOf(at), Number(at.call)), load("stream", at.run, placeOf(at)), load("overview", at.run)]);
  const { messages, input, system, instructions, ...settings } = JSON.parse(text);
  const turns = [{ role: "system", content: system ?? instructions }, ...[messages ?? input ?? []].flat()].filter((turn) => turn.content !== undefined || turn.role !== "system");
  const omission = await reasoningNote();
  const drawOf = (turn) => (turn.role === "assistant" ? pre : (said) => withRecords(said, sources, at));
  return [title(at, plan, events.find((event) => event.labels)?.labels), h("p", {}, link("Back to the transcript", "stream", { ...located(at.run, placeOf(at)), event: at.call })),
    h("div", { class: "pair" },
      card("Request", omission,
        folded(omission ? "As JSON" : "Exact text, as sent", h("pre", { id: "exact" }, text)), folded("Tools and settings", pre(JSON.stringify(settings, null, 2))),
        turns.map((turn) => h("div", {}, h("h3", {}, turn.role ?? turn.type ?? "user"), message(turn, drawOf(turn))))),
      h("div", {}, h("div", { class: "card pinned" }, reply(events.find((event) => event.id === Number(at.call))))))];
};

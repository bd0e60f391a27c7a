// Episodes, calls, reading stages and lessons.
"use strict";

const isMove = (event) => event.kind === "acted" || event.kind === "missed";
const spoken = (action) => `${action.tool} ${Object.values(action.arguments ?? {}).map((v) => (typeof v === "string" ? v : JSON.stringify(v))).join(" ")}`;
const moveText = (move) => (move.action ? spoken(move.action) : `No action (${move.cause})`);
const title = (at) => [h("h1", {}, `${at.stream}, round ${at.round}`),
  note(link(at.trial, "trial", { run: at.run, trial: at.trial }), ` in ${at.run}`)];

const reasoning = (text) => h("div", { class: "reasoning" }, h("small", {}, "Private reasoning"), pre(text));

function message(item) {
  if (item == null) return null;
  if (typeof item !== "object") return item !== "" && pre(String(item));
  if (Array.isArray(item)) return item.map(message);
  const call = item.function ?? (item.name && (item.arguments ?? item.input) ? item : null);
  if (call) return h("pre", { class: "call" }, `${call.name} ${typeof call.arguments === "string" ? call.arguments : JSON.stringify(call.input ?? call.arguments)}`);
  if (/image/.test(item.type)) return note("An image");
  const thought = item.reasoning_content ?? item.thinking ?? (item.type === "reasoning" && [item.summary, item.content].flat().map((part) => part?.text ?? "").join(""));
  const said = item.type === "reasoning" ? [] : [item.text, item.content, item.refusal, item.output, item.tool_calls, item.choices?.[0]?.message];
  return [thought && reasoning(thought), said.map(message)];
}

function reply(event, at) {
  const usage = event.usage ? `, ${figure(event.usage.input)} tokens in, ${figure(event.usage.output)} out` : "";
  return h("div", { class: "reply" }, h("h3", {}, event.agent?.startsWith("judge/") ? `Reply of ${event.agent}` : "Reply"), note(event.model, usage, `, finish: ${event.finish}`),
    event.reasoning_text && reasoning(event.reasoning_text),
    message(event.body), at && h("p", {}, link("Exact request", "request", { ...at, call: event.id })));
}

function entry(event, at) {
  const part = (name, ...body) => h("div", {}, h("h3", {}, name), body);
  switch (event.kind) {
    case "replied": return reply(event, at);
    case "observed": return folded("What the player saw", pre(event.view));
    case "acted": case "missed":
      return part(event.refused ? `Refused: ${event.refused}` : "Move", h("pre", { class: "call" }, moveText(event)),
        event.action?.repairs && note(`Repaired: ${event.action.repairs.join(", ").replaceAll("_", " ")}.`),
        event.action?.remark && pre(`Said: ${event.action.remark}`), pre(event.result));
    case "offered": return part("Offered", h("p", {}, `${event.documents} documents, ${figure(event.chars)} characters.`),
      event.newest.length > 0 && note(`Newest: ${event.newest.join(", ")}`));
    case "read": return part("Read", h("pre", { class: "call" }, spoken(event.action)),
      note(`Shown: ${event.documents?.join(", ") ?? "no document"} (${figure(event.chars ?? 0)} characters)`));
    case "noted": return part("Notes", event.notes ? pre(event.notes) : note("None"));
    case "learnt": return part("Memory", tree(event.memory ?? {}));
    case "shared": return folded("As published", pre(event.text));
    case "started": return event.scene && folded("Opening scene", pre(event.scene));
    case "compared": return part(`Move ${event.step}`, tree({ recorded: event.recorded, chosen: event.chosen }));
    case "failed": return note(`A call failed: ${event.fault ?? event.cause}.`);
    case "abandoned": return note("This was given up, and has no score.");
    case "trimmed": return note(`The conversation was shortened (${event.cause}).`);
    default: return null;
  }
}

// Step 0 is the opening, step N ends with move N, and the last step also holds what followed.
function stepsOf(events) {
  const steps = [[], []];
  for (const event of events) {
    steps.at(event.kind === "started" ? 0 : -1).push(event);
    if (isMove(event)) steps.push([]);
  }
  const rest = steps.pop();
  steps.at(-1).push(...rest);
  return steps;
}

function pane(at, steps, step, drawing) {
  const all = steps.flat(), now = Math.min(step, steps.length - 1);
  const labels = all.find((event) => event.labels)?.labels ?? [], end = all.find((event) => event.kind === "finished");
  const next = labels.length === 1 ? steps[now + 1]?.filter((event) => event.kind === "observed").slice(0, 1) ?? [] : [];
  const sofar = [...steps.slice(0, now + 1).flat(), ...next];
  const drawn = drawings.get(drawing)?.(sofar, all);
  const seen = sofar.findLast((event) => event.view ?? event.result ?? event.scene);
  const mover = labels.length > 1 && now > 0 ? `: ${labels[steps[now].find(isMove).seat ?? 0]}` : "";
  return {
    labels,
    scores: end ? tiles([...end.seats.map((seat) => [`Final score, ${seat.label}`, figure(seat.outcome.score)]), ["Ending", end.ending]]) : note(all.some((event) => event.kind === "abandoned") ? "Given up." : "Not finished yet."),
    state: drawn || card("Logged text", pre(seen?.view ?? seen?.result ?? seen?.scene ?? "Nothing yet.")),
    move: card(now ? `Move ${now}${mover}` : "Start", !now && note("Step with the arrow keys."), steps[now].map((event) => entry(event, located(at.run, placeOf(at))))),
  };
}

function stepper(view, at, step, last) {
  const to = (n) => address(view, { ...at, event: null, step: Math.max(0, Math.min(n, last)) });
  const button = (text, n, key) => h("a", { href: to(n), class: "button", "data-key": key, "aria-keyshortcuts": key }, text);
  const change = (event) => location.replace(to(Number(event.target.value)));
  return h("nav", { class: "stepper", "aria-label": "Steps" },
    button("First", 0), button("← Back", step - 1, "ArrowLeft"), button("Next →", step + 1, "ArrowRight"), button("Last", last),
    h("input", { type: "range", min: 0, max: last, value: step, "aria-label": "Move", change }), h("span", {}, `Move ${step} of ${last}`));
}

const clamped = (step, last) => Math.max(0, Math.min(Math.trunc(Number(step)) || 0, last));
const beside = (other) => ({ run2: other.run, trial2: other.trial, round2: other.round, stream2: other.stream });

views.stream = async (at) => {
  const events = await load("stream", at.run, placeOf(at));
  const here = located(at.run, placeOf(at));
  if (!events.some((event) => event.kind === "started")) {
    const asShown = (read) => {
      const next = events.find((event) => event.kind === "replied" && event.id > read.id);
      return next && link("The text as shown, in the next request", "request", { ...here, call: next.id });
    };
    return [title(at), card("", events.map((event) => h("div", { "aria-current": event.id === Number(at.event) && "true" },
      entry(event, here), event.kind === "read" && asShown(event))))];
  }
  const steps = stepsOf(events), last = steps.length - 1;
  const step = clamped(at.event ? steps.findIndex((held) => held.some((event) => event.id === Number(at.event))) : at.step, last);
  const [{ streams, drawing }, parent] = await Promise.all([load("trial", at.run, at.trial), parentOf(at.run)]);
  const { labels, scores, state, move } = pane(at, steps, step, drawing);
  const before = streams.filter(([round, name]) => round === Number(at.round) && labels.some((label) => name === `read/${label}` || name === `learn/${label}`));
  const moves = steps.slice(1).map((held, n) => {
    const made = held.find(isMove), who = labels.length > 1 ? `${labels[made.seat ?? 0]}: ` : "";
    return link(`${n + 1}. ${who}${moveText(made).slice(0, 80)}`, "stream", { ...here, step: n + 1 },
      { "aria-current": n + 1 === step && "step", tabindex: -1, class: (made.refused || made.cause) && "fault" });
  });
  return [title(at), scores,
    h("p", { class: "links" }, before.map(([, stream]) => link(`Before play: ${stream}`, "stream", { ...here, stream })),
      link("Compare with another episode", "episodes", { run: at.run, round: at.round, ...beside(here) }),
      parent && link("Compare with the parent", "compare", { ...here, ...beside({ ...here, run: parent }) })),
    stepper("stream", here, step, last), h("div", { class: "episode" }, h("nav", { class: "card moves", "aria-label": "Moves" }, moves), state, move)];
};

views.compare = async (at) => {
  const sides = [at, located(at.run2, [at.trial2, at.round2, at.stream2])];
  const steps = await Promise.all(sides.map(async (side) => stepsOf(await load("stream", side.run, placeOf(side)))));
  const trials = await Promise.all(sides.map((side) => load("trial", side.run, side.trial)));
  const last = Math.max(...steps.map((held) => held.length)) - 1, step = clamped(at.step, last);
  const made = (held) => held?.filter(isMove).map((move) => moveText(move) + move.result).join();
  const parting = Array.from({ length: last + 1 }).findIndex((_, n) => made(steps[0][n]) !== made(steps[1][n]));
  return [h("h1", {}, "Side by side"),
    h("p", {}, parting < 0 ? "Every move and result is the same." : link(`They first differ at move ${parting}`, "compare", { ...at, step: parting })),
    stepper("compare", at, step, last),
    h("div", { class: "pair" }, sides.map((side, n) => {
      const { scores, state, move } = pane(side, steps[n], step, trials[n].drawing);
      return h("div", {}, h("h2", {}, link(`${side.run}: ${side.stream}, round ${side.round}`, "stream", { ...located(side.run, placeOf(side)), step })),
        note(side.trial), scores, state, move);
    }))];
};

views.request = async (at) => {
  const [text, events] = await Promise.all([load("request", at.run, placeOf(at), Number(at.call)), load("stream", at.run, placeOf(at))]);
  const { messages, input, system, instructions, ...settings } = JSON.parse(text);
  const turns = [{ role: "system", content: system ?? instructions }, ...[messages ?? input ?? []].flat()].filter((turn) => turn.content !== undefined || turn.role !== "system");
  const isWhole = !isCopy || (await copiedFile("index")).reasoning;
  return [title(at), h("p", {}, link("Back to the transcript", "stream", { ...located(at.run, placeOf(at)), event: at.call })),
    h("div", { class: "pair" },
      card("Request", !isWhole && note("Private reasoning is left out of this copy."),
        folded(isWhole ? "Exact text, as sent" : "As JSON", h("pre", { id: "exact" }, text)), folded("Tools and settings", pre(JSON.stringify(settings, null, 2))),
        turns.map((turn) => h("div", {}, h("h3", {}, turn.role ?? turn.type ?? "user"), message(turn)))),
      h("div", {}, h("div", { class: "card pinned" }, reply(events.find((event) => event.id === Number(at.call))))))];
};

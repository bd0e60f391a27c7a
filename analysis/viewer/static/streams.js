// Episodes, calls, reading stages and lessons.
"use strict";

const isMove = (event) => event.kind === "acted" || event.kind === "missed";
const spoken = (action) => `${action.tool} ${Object.values(action.arguments ?? {}).map((v) => (typeof v === "string" ? v : JSON.stringify(v))).join(" ")}`;
const attempted = (move) => (move.action ? spoken(move.action) : `No action (${move.cause})`);
const moveText = (move) => (move.fallback ? `(fallback) ${spoken(move.fallback)}` : `${move.refused ? "(refused) " : ""}${attempted(move)}`);

function title(at, plan, labels) {
  const trial = plan.trials[at.trial];
  return [h("h1", {}, placeName(at, labels)),
    note(trial ? link(trialName(trial, Number(at.round)), "trial", { run: at.run, trial: at.trial }) : `${at.trial}, which the plan no longer has`, ` in ${at.run}`)];
}

function sourceLink(id, sources, at, text = id) {
  if (Object.hasOwn(sources, id) && sources[id]) return link(text, "stream", located(at.run, sources[id]));
  const round = /^r(\d+)\/leaderboard$/.exec(id)?.[1];
  return round ? link(text, "episodes", { run: at.run, trial: at.trial, round, sort: "-Score" }) : text;
}

function reply(event, at) {
  const usage = event.usage ? `, ${figure(event.usage.input)} tokens in, ${figure(event.usage.output)} out` : "";
  return h("div", { class: "reply" }, h("h3", {}, event.agent?.startsWith("judge/") ? `Reply of ${event.agent}` : "Reply"), note(event.model, usage, `, finish: ${event.finish}`),
    event.reasoning_text && reasoning(event.reasoning_text),
    message(event.body), at && h("p", {}, link("Exact request", "request", { ...at, call: event.id })));
}

function entry(event, at, sources) {
  const part = (name, ...body) => h("div", {}, h("h3", {}, name), body);
  switch (event.kind) {
    case "replied": return reply(event, at);
    case "observed": return folded("What the player saw", pre(event.view));
    case "acted": case "missed":
      return [part(event.refused ? `Refused: ${event.refused}` : "Move", h("pre", { class: "call" }, attempted(event)),
        event.action?.repairs && note(`Repaired: ${event.action.repairs.join(", ").replaceAll("_", " ")}.`),
        event.action?.remark && pre(`Said: ${event.action.remark}`)),
      event.fallback && part("Played instead, as a fallback", h("pre", { class: "call" }, spoken(event.fallback))), pre(event.result)];
    case "offered": return part("Offered", h("p", {}, `${event.documents} documents, ${figure(event.chars)} characters.`),
      event.newest.length > 0 && note(`Newest: ${event.newest.join(", ")}`));
    case "read": return part("Read", h("pre", { class: "call" }, spoken(event.action)),
      event.documents && note("Shown: ", event.documents.map((id, n) => [n > 0 && ", ", sourceLink(id, sources, at)]), ` (${figure(event.chars ?? 0)} characters)`));
    case "noted": return part("Notes", event.notes ? pre(event.notes) : note("None"));
    case "learnt": return part("Memory", tree(event.memory ?? {}));
    case "shared": return h("details", { open: purposeOf(at.stream) !== "play" }, h("summary", {}, "As published"), pre(event.text));
    case "started": return event.scene && folded("Opening scene", pre(event.scene));
    case "compared": return part(`Move ${event.step}`, tree({ recorded: event.recorded, chosen: event.chosen }));
    case "failed": return note(`A call failed: ${event.fault ?? event.cause}.`);
    case "suspended": return note("The work was suspended here.");
    case "abandoned": return note("This was given up, and has no score.");
    case "rejudged": return notice("", "Judged again. The final score comes from the judges below this line, whom no agent read.");
    case "trimmed": return note(`The conversation was shortened (${event.cause}).`);
    default: return null;
  }
}

// Events in order. The one that the address names is marked, and a read leads to the request that shows its text.
function entries(events, at, page) {
  const here = located(at.run, placeOf(at));
  const asShown = (read) => {
    const next = page.events.find((event) => event.kind === "replied" && event.id > read.id && event.seat === read.seat);
    return next && link("The text as shown, in the next request", "request", { ...here, call: next.id, record: read.documents[0] });
  };
  return events.map((event) => h("div", { "aria-current": event.id === Number(at.event) && "true" },
    entry(event, here, page.sources), event.kind === "read" && event.documents && asShown(event)));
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

function pane(at, page, step, plan) {
  const all = page.events, steps = stepsOf(all), now = Math.min(step, steps.length - 1);
  const labels = all.find((event) => event.labels)?.labels ?? [], end = all.find((event) => event.kind === "finished");
  const next = labels.length === 1 ? steps[now + 1]?.filter((event) => event.kind === "observed").slice(0, 1) ?? [] : [];
  const sofar = [...steps.slice(0, now + 1).flat(), ...next];
  const drawn = drawings.get(plan.trials[at.trial]?.drawing)?.(sofar, all);
  const seen = sofar.findLast((event) => event.view ?? event.result ?? event.scene);
  const mover = labels.length > 1 && now > 0 ? `: ${labels[steps[now].find(isMove).seat ?? 0]}` : "";
  return {
    labels,
    swaps: Object.entries(page.swaps).map(([label, model]) => notice("", `Here ${label} is played by ${model}, in place of its own model.`)),
    finals: end?.seats.map((seat) => seat.outcome.score).join(),
    scores: end ? tiles([...end.seats.map((seat) => [`Final score, ${seat.label}`, figure(seat.outcome.score)]), ["Ending", end.ending]]) : note(all.some((event) => event.kind === "abandoned") ? "Given up." : "Not finished yet."),
    state: drawn || card("Logged text", pre(seen?.view ?? seen?.result ?? seen?.scene ?? "Nothing yet.")),
    move: card(now ? `Move ${now}${mover}` : "Start", !now && note("Step with Next, or with the arrow keys."), entries(steps[now], at, page)),
  };
}

function stepper(view, at, step, last) {
  const to = (n) => address(view, { ...at, event: null, mark: null, step: Math.max(0, Math.min(n, last)) });
  const button = (text, n, key) => h("a", { href: to(n), class: "button", "data-key": key, "aria-keyshortcuts": key }, text);
  const change = (event) => location.replace(to(Number(event.target.value)));
  return h("nav", { class: "stepper", "aria-label": "Steps" },
    button("First", 0), button("← Back", step - 1, "ArrowLeft"), button("Next →", step + 1, "ArrowRight"), button("Last", last),
    h("input", { type: "range", min: 0, max: last, value: step, "aria-label": "Move", change }), h("span", {}, `Move ${step} of ${last}`));
}

async function annotationsOf(at, labels) {
  const own = (await load("labels", at.run)).flatMap(({ answers, ...asked }) => answers
    .filter(([trial, round, stream]) => trial === at.trial && round === Number(at.round) && stream === at.stream)
    .map(([, , , seat, answer, move, reason]) => h("div", {},
      h("p", {}, h("b", {}, `${asked.name}${labels.length > 1 ? `, ${labels[seat]}` : ""}: ${answerText(answer)}`), ". ", reason, " ",
        move && asked.of === "episodes" && link(`See move ${move}`, "stream", { ...located(at.run, placeOf(at)), step: move })),
      note(`${asked.model} was asked: ${asked.question}`))));
  return own.length > 0 && card("Annotations (model-labelled)", own);
}

// Tables are seated anew in each round, so a player of one is followed to the list of its games.
const roundLinks = (at, { nearby }, labels) => nearby.flatMap((round) => {
  const which = round < Number(at.round) ? "Previous round" : "Next round";
  return labels.length > 1 ? labels.map((player) => link(`${which} of ${player}`, "episodes", { run: at.run, trial: at.trial, round, player }))
    : link(which, "stream", located(at.run, [at.trial, round, at.stream]));
});

views.stream = async (at) => {
  const [page, plan, parent] = await Promise.all([load("stream", at.run, placeOf(at)), load("overview", at.run), parentOf(at.run)]);
  const here = located(at.run, placeOf(at));
  if (!page.events.some((event) => event.kind === "started")) {
    return [title(at, plan), await annotationsOf(at, []), card("", entries(page.events, at, page))];
  }
  const steps = stepsOf(page.events), last = steps.length - 1;
  const step = clamped(at.event ? steps.findIndex((held) => held.some((event) => event.id === Number(at.event))) : at.step, last);
  const { labels, swaps, scores, state, move } = pane(at, page, step, plan);
  // A parent has no arms of a shadow test, only the game that they play again.
  const original = { ...here, run: parent, stream: isHeldOut(at.stream) ? at.stream : at.stream.split("|").pop() };
  const short = shortNames(labels, 80);
  const moves = steps.slice(1).map((held, n) => {
    const made = held.find(isMove), who = labels.length > 1 ? `${short.get(labels[made.seat ?? 0])}: ` : "";
    return link(`${n + 1}. ${who}${moveText(made).slice(0, 80)}`, "stream", { ...here, step: n + 1 },
      { "aria-current": n + 1 === step && "step", tabindex: -1, class: (made.refused || made.cause) && "fault" });
  });
  return [title(at, plan, labels), swaps, scores, await annotationsOf(at, labels),
    links(page.before.map((place) => link(streamName(place[2]), "stream", located(at.run, place))), roundLinks(at, page, labels),
      link("Compare with another episode", "episodes", { run: at.run, round: at.round, ...beside(here) }),
      page.paired && link("Compare with the paired arm", "compare", { ...here, ...beside(located(at.run, page.paired)) }),
      parent && link("Compare with the parent", "compare", { ...here, ...beside(original) })),
    stepper("stream", here, step, last), h("div", { class: "episode" }, h("nav", { class: "card moves", "aria-label": "Moves" }, moves), state, move), await reasoningNote()];
};

views.compare = async (at) => {
  const sides = [at, located(at.run2, [at.trial2, at.round2, at.stream2])];
  const pages = await Promise.all(sides.map((side) => load("stream", side.run, placeOf(side))));
  const plans = await Promise.all(sides.map((side) => load("overview", side.run))), steps = pages.map((page) => stepsOf(page.events));
  const last = Math.max(...steps.map((held) => held.length)) - 1, step = clamped(at.step, last);
  const made = (held) => held?.filter(isMove).map((move) => moveText(move) + move.result).join();
  const parting = Array.from({ length: last + 1 }).findIndex((_, n) => made(steps[0][n]) !== made(steps[1][n]));
  const panes = sides.map((side, n) => pane(side, pages[n], step, plans[n])), [one, other] = panes;
  return [h("h1", {}, "Side by side"),
    one.labels.length > 1 && String(one.labels) !== String(other.labels) && notice("warning", "These two games do not have the same players in the same seats."),
    h("p", {}, parting < 0 ? (one.finals && other.finals && one.finals !== other.finals ? "Every move is the same, but the final scores differ." : "Every move and result is the same.") : link(`They first differ at move ${parting}`, "compare", { ...at, step: parting })),
    stepper("compare", at, step, last),
    h("div", { class: "pair sides" }, sides.map((side, n) => {
      const { labels, swaps, scores, state, move } = panes[n];
      return h("div", {}, h("div", {}, h("h2", {}, link(placeName(side, labels), "stream", { ...located(side.run, placeOf(side)), step })),
        title(side, plans[n])[1], swaps), scores, state, move);
    }))];
};

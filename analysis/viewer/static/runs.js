// A folder, and a run's first page.
"use strict";

const MOST_PANELS = 12, EVERYONE = "mean of all agents";

views.runs = async () => {
  const runs = await load("runs"), opened = runs.filter((run) => !run.problem);
  const ifParents = (value) => (opened.some((run) => run.parent) ? [value] : []);
  return [h("h1", {}, "Runs"), runs.filter((run) => run.problem).map((run) => notice("warning", run.problem)),
    card("", opened.length ? roomyTable(["Run", "State", "Arenas", "Players per trial", "Episodes", "Planned", ...ifParents("Parent")], opened.map((run) =>
      [link(run.name, "run", { run: run.name }), stateName(run.state), run.arenas.join(", "), run.players, run.episodes, run.planned, ...ifParents(run.parent)]))
      : note("This folder has no run yet."))];
};

const stateName = (name) => (isCopy && (name === "running" || name === "killed") ? "unfinished" : name);

function stateOf({ name, figures, reasons, commands }) {
  return [tiles([["state", name], ...figures]), reasons.length > 0 && notice("warning state", reasons.map((reason) => h("p", {}, reason)),
    commands.map(([purpose, command]) => h("p", {}, `${purpose}: `, h("code", {}, command))))];
}

// A panel has the trials that differ only in their repeat and, under self and solo, their agent.
async function panelsOf(run) {
  const seats = (await seatsOf(run)).filter((seat) => !armOf(seat.stream) || isHeldOut(seat.stream));
  const parts = grouped(seats, (seat) => `${isHeldOut(seat.stream)}|${seat.trial}`).flatMap(([, held]) => held[0].of.cells.map((cell) => {
    const { of: trial, stream } = held[0];
    const name = [trial.arena, trial.condition, `channel ${channelsText(trial)}`, levelsText(cell)].filter(Boolean).join(", ");
    return { run, trial, cells: [cell], held, isHeldOut: isHeldOut(stream), heading: `${isHeldOut(stream) ? "Held out: " : ""}${name}${trial.is_forked ? " (forked)" : ""}` };
  }));
  return grouped(parts, (part) => part.heading).map(([, own]) => ({ ...own[0], held: own.flatMap((part) => part.held) }));
}

// The same trials in the parent, whatever their channel has since become.
function counterpart(panel, others, run) {
  const trials = new Set(panel.held.map((seat) => seat.trial)), isSame = (seat) => trials.has(seat.trial);
  const alike = others.filter((other) => other.isHeldOut === panel.isHeldOut && other.held.some(isSame));
  const found = alike.find((other) => levelsText(other.cells[0]) === levelsText(panel.cells[0])) ?? alike[0];
  return found ? { ...found, held: found.held.filter(isSame) } : { ...panel, run, held: [], heading: "it has no such episodes" };
}

function linesOf(panel, names, colourOf) {
  const { run, trial, cells: [cell] } = panel, levels = Object.fromEntries(Object.entries(cell).map(([factor, level]) => [`at.${factor}`, level]));
  const listed = ({ round, of }, agents) => address("episodes", { run, arena: trial.arena, condition: trial.condition, channel: channelAt(of, round), ...levels,
    set: panel.isHeldOut ? "held out" : "practice", round, ...(agents.includes(EVERYONE) ? {} : agents.length > 1 ? { among: agents.join("|") } : { agent: agents[0] }) });
  const lines = names.map((agent) => ({
    colour: colourOf(agent),
    points: grouped(panel.held.filter((seat) => agent === EVERYONE || seat.agent === agent), (seat) => seat.round).sort(([a], [b]) => a - b).map(([round, played]) => {
      const value = mean(played.map((seat) => seat.score)), [seat] = played;
      const href = played.length === 1 ? address("stream", located(run, placeOf(seat))) : listed(seat, [agent]);
      return { agent, seat, value, href, round: round - panel.isHeldOut, title: `${agent}, ${roundText(seat)}: ${figure(value)} (n = ${played.length})` };
    }),
  }));
  return { ...panel, lines: lines.filter((line) => line.points.length), shared: (near) => listed(near[0].seat, near.map((point) => point.agent)) };
}

// Match points average 0.5 whoever plays, so the mean of a crowd says nothing without its ends.
function bestAndWorst(panels) {
  const seats = panels.filter((panel) => panel.trial.has_match_points).flatMap((panel) => panel.held);
  const ranked = grouped(seats, (seat) => seat.agent).map(([agent, own]) => [agent, mean(own.map((seat) => seat.score))]).sort(([, a], [, b]) => b - a);
  return ranked.length ? [ranked[0][0], ranked.at(-1)[0]] : [];
}

async function scoreCurves(at, plan) {
  const [all, others] = await Promise.all([at.run, at.beside ?? []].flat().map(panelsOf));
  const isCrowd = plan.agents.length > HUES, ends = isCrowd ? bestAndWorst(all) : [];
  const names = isCrowd ? distinct([EVERYONE, ends, at.agent ?? []].flat()) : plan.agents, colourOf = (name) => hue(names.indexOf(name));
  const [controls, chosen] = filtered("run", at, all, trialFilters(plan, (panel) => panel.trial), isCrowd && chooser("run", at, "agent", "Also show the agent", plan.agents, "none"));
  const [shown, pager] = paged("run", at, chosen.sort((a, b) => b.isHeldOut - a.isHeldOut || byName(a.heading, b.heading)), MOST_PANELS);
  const panels = shown.flatMap((panel) => (others ? [counterpart(panel, others, at.beside), panel] : panel)).map((panel) => linesOf(panel, names, colourOf));
  const scales = new Map(grouped(panels, (panel) => panel.trial.arena).map(([arena, held]) =>
    [arena, ticks(held.flatMap((panel) => panel.lines.flatMap((line) => line.points.map((point) => point.value))))]));
  const lastIn = (arena) => Math.max(...panels.map(({ trial }) => (trial.arena === arena ? trial.rounds : 0)));
  const chart = ({ lines, trial, shared, isHeldOut }) => curves(lines, { last: lastIn(trial.arena), marks: scales.get(trial.arena), shared, ...(isHeldOut && { first: 0, caption: "After round" }) });
  return all.length > 0 && [h("h2", { "aria-current": Boolean(at.beside || at.from) && "true" }, "Mean score by round"), note("Plain means of finished episodes, on one scale for each arena. Choose a point to open its episodes.",
    ends.length > 0 && ` Match points always average 0.5. In ${at.run}, no agent has a higher mean than ${ends[0]}, or a lower one than ${ends[1]}.`),
    controls, legend(names, colourOf), h("div", { class: at.beside ? "pair" : "panels" }, panels.map((panel) => card(at.beside ? `${panel.run}: ${panel.heading}` : panel.heading, chart(panel)))), pager];
}

// The curves of a shadow or influence test hold only the rounds that it took from its parent.
async function testedArms(run, { replaced }) {
  const seats = (await seatsOf(run)).filter((seat) => armOf(seat.stream) && !isHeldOut(seat.stream) && (!replaced || seat.agent === replaced));
  const rows = grouped(seats, (seat) => armName(armOf(seat.stream))).sort(([a, [one]], [b, [other]]) => other.round - one.round || byName(a, b))
    .map(([set, own]) => [link(set, "episodes", { run, set, agent: replaced }), own[0].round, own.length]);
  return rows.length > 0 && card(`What the test played${replaced ? ` with ${replaced}` : ""}`, roomyTable(["Arm", "Round", "Episodes"], rows),
    note("These episodes are not in the curves."));
}

views.run = async (at) => {
  const [plan, state, found, parent, { unfinished }] = await Promise.all([planOf(at), load("state", at.run), load("findings", at.run), parentOf(at.run), load("seats", at.run)]);
  const scores = await scoreCurves(at, plan), populated = Object.keys(plan.trials).find((id) => plan.trials[id].is_structured);
  return [h("h1", {}, at.run), stateOf(state),
    plan.parent && notice("origin", plan.origins.map((text) => h("p", {}, text)),
      parent ? links(link("Open the parent", "run", { run: parent }), scores && link("Show both", "run", { run: at.run, beside: parent })) : note(`${plan.parent} is not here, so the two cannot be compared.`)),
    headline(at.run, found), await testedArms(at.run, plan), populated && links(link("Players: who sees whom, and who replaces whom", "players", { run: at.run, trial: populated })), scores,
    unfinished.length > 0 && card(`Episodes that have not finished: ${figure(unfinished.length)}`, roomyTable(["Episode", "Trial", "State"], unfinished.slice(0, MOST_ROWS).map((place) =>
      [link(placeName(located(at.run, place)), "stream", located(at.run, place)), trialName(plan.trials[place[0]], place[1]), place[3] ? "given up" : "begun"])))];
};

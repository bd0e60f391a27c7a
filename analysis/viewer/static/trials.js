// A run's trials, and one trial's streams, memories and influence.
"use strict";

const MOST_DRAWN = 20;

const trialLinks = ({ run, trial }) => links(link("Transcripts", "trial", { run, trial }), link("Episodes", "episodes", { run, trial }),
  link("Players", "players", { run, trial }), link("Influence", "influence", { run, trial }), link("Memory", "memory", { run, trial }));

async function trialTitle(heading, at) {
  const { trials } = await planOf({ trial: "", ...at });
  return [h("h1", {}, heading), note(`${trialName(trials[at.trial])}. Its id is ${at.trial}`), trialLinks(at)];
}

views.trials = async (at) => {
  const plan = await planOf(at);
  const [controls, rows] = filtered("trials", at, Object.entries(plan.trials).map(([id, trial]) => ({ id, ...trial })),
    [...trialFilters(plan, (row) => row), ["repeat", "Repeat", (row) => row.repeat]]);
  return [h("h1", {}, "Trials"), controls, sortedTable("trials", at, rows, [["Trial", (row) => trialName(row)], ["Views", (row) => row.id, (row) => trialLinks({ run: at.run, trial: row.id })]])];
};

views.trial = async (at) => {
  const heading = await trialTitle("Transcripts", at), streams = (await load("trial", at.run, at.trial)).map(([round, stream]) => ({ round, stream })).sort(byPlace);
  const kinds = { play: "episodes", read: "reading", learn: "lessons", summary: "summaries" }, kindOf = ({ stream }) => kinds[purposeOf(stream)] ?? purposeOf(stream);
  const [controls, rows] = filtered("trial", at, streams, [["round", "Round", (row) => row.round], ["kind", "Kind", kindOf], ["player", "Player or game", (row) => row.stream.split("/")[1]]]);
  return [heading, controls, sortedTable("trial", at, rows, [
    ["Transcript", (row) => streamName(row.stream), (row) => link(streamName(row.stream), "stream", { run: at.run, trial: at.trial, ...row })], ["Round", (row) => row.round], ["Kind", kindOf]])];
};

views.memory = async (at) => {
  const heading = await trialTitle("Memory", at), lessons = await load("memory", at.run, at.trial);
  const [controls, rows] = filtered("memory", at, grouped(lessons, (lesson) => lesson.stream.split("/").pop()).sort(([a], [b]) => byName(a, b)), [["player", "Player", ([name]) => name]]);
  const [shown, pager] = paged("memory", at, rows, MOST_DRAWN);
  return [heading, !lessons.length && note("No method has kept a memory in this trial. Agents' notes are with the history that they read."), controls,
    h("div", { class: "panels" }, shown.map(([name, own]) => card(name, own.map((lesson, n) =>
      h("details", { open: n === own.length - 1 }, h("summary", {}, `Before round ${lesson.round}`), tree(lesson.memory ?? {}),
        link("How it was written", "stream", located(at.run, [at.trial, lesson.round, lesson.stream]))))))), pager];
};

function influenceMap(edges, names, colourOf, linkOf) {
  const rounds = Math.max(...edges.map((edge) => edge.round));
  const room = main.clientWidth - 90, short = shortNames(names, room / 3);
  const left = Math.max(...[...short.values()].map((text) => ruler.measureText(text).width), 16) + 18;
  const gap = Math.min(Math.max((room - left - 30) / (rounds - 1 || 1), 40), 300), tall = names.length > 6 ? 32 : 60;
  const x = (round) => left + (round - 1) * gap, y = (name) => 50 + names.indexOf(name) * tall;
  const numbers = Array.from({ length: rounds }, (_, n) => n + 1);
  const path = (edge) => {
    const [from, to, middle] = [x(edge.round - 1), x(edge.round), x(edge.round - 0.5)];
    const d = `M${from},${y(edge.author)} C${middle},${y(edge.author)} ${middle},${y(edge.reader)} ${to},${y(edge.reader)}`;
    return svg("path", { d, class: `${colourOf(edge.author)} ${edge.moved_towards > 0 ? "moved" : "read"}` },
      svg("title", {}, `${edge.reader} read ${edge.author} before round ${edge.round}`));
  };
  return h("div", { class: "wide" }, svg("svg", { class: "map", width: x(rounds) + 30, height: y(names.at(-1)) + 24, keydown: walk },
    numbers.map((n) => svg("text", { x: x(n), y: 18, "text-anchor": "middle" }, gap < 60 && n > 1 ? n : `Round ${n}`)),
    names.map((name) => svg("text", { x: left - 14, y: y(name) + 4, "text-anchor": "end" }, short.get(name), svg("title", {}, name))),
    edges.map(path),
    names.map((name, row) => svg("g", { class: colourOf(name) }, numbers.map((n) =>
      svg("a", { href: linkOf(name, n), "aria-label": `${name}, round ${n}`, tabindex: row || n > 1 ? -1 : 0 },
        svg("circle", { cx: x(n), cy: y(name), r: 6 })))))));
}

views.influence = async (at) => {
  const heading = await trialTitle("Influence", at), [{ agents }, found] = await Promise.all([planOf(at), load("influence", at.run, at.trial)]);
  const edges = found.toSorted((a, b) => a.round - b.round || byName(a.reader, b.reader));
  if (!edges.length) return [heading, note("No trace was read in this trial.")];
  const ends = (edge) => [edge.reader, edge.author];
  const [controls, rows] = filtered("influence", at, edges, [["player", "Player", ends], ["round", "Round", (edge) => edge.round]]);
  const everyone = distinct(rows.flatMap(ends)), names = everyone.slice(0, MOST_DRAWN).sort(byName);
  const drawn = rows.filter((edge) => ends(edge).every((name) => names.includes(name)));
  // An agent with one player has the colour of its curve.
  const palette = agents.length <= HUES && names.every((name) => agents.includes(name)) ? agents : names;
  const linkOf = (player, round) => address("trial", { run: at.run, trial: at.trial, round, player });
  const reader = ({ reader: player, round }) => h("a", { href: linkOf(player, round) }, player);
  return [heading, h("p", {}, "This is a description, not proof of cause: players may grow alike without learning from each other."), controls,
    drawn.length > 0 && card("", influenceMap(drawn, names, (name) => hue(palette.indexOf(name)), linkOf),
      note("A line runs from an author to a reader of that author's traces, from any earlier round. It is solid where the reader's play then moved towards the author's, and dashed otherwise.",
        everyone.length > names.length && ` ${names.length} of ${figure(everyone.length)} players are drawn. Choose a player to see its own.`)),
    sortedTable("influence", at, rows, [["Round", (edge) => edge.round], ["Reader", (edge) => edge.reader, reader], ["Author", (edge) => edge.author], ["Reads", (edge) => edge.reads],
      ["Moved towards", (edge) => edge.moved_towards, (edge) => edge.moved_towards ?? (edge.reader === edge.author ? "own trace" : "unknown")]])];
};

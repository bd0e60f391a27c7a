// Folders, runs, trials and search.
"use strict";

const MOST_ROWS = 300;

async function parentOf(run) {
  const { runs } = await load("runs"), name = runs.find((other) => other.name === run)?.parent?.name;
  return name !== run && runs.some((other) => other.name === name) && name;
}

const seatsOf = (run) => run.seats.map(([trial, round, stream, agent, label, score, moves, ending]) =>
  ({ ...run.trials[trial], trial, round, stream, agent, label, score, moves, ending }));

views.runs = async () => {
  const { runs } = await load("runs");
  return [h("h1", {}, "Runs"), card("", runs.length ? table(["Run", "State", "Arenas", "Agents", "Episodes", "Planned", "Calls", "Parent"],
    runs.map((run) => (run.problem ? [run.name, run.problem] : [link(run.name, "run", { run: run.name }), run.state, run.arenas.join(", "),
      run.agents.length, run.episodes, run.planned, run.calls, run.parent?.name]))) : note("This folder has no .db file yet."))];
};

function panelsOf(name, run) {
  const seats = seatsOf(run).filter((seat) => !seat.stream.includes("|"))
    .flatMap((seat) => seat.cells.map((levels) => ({ ...seat, levels })));
  return grouped(seats, (seat) => [seat.arena, seat.condition, seat.channel, seat.levels].filter(Boolean).join(", ")).map(([heading, held]) => {
    const { arena, condition, channel, levels, rounds } = held[0];
    const lines = grouped(held, (seat) => seat.agent).map(([agent, own]) => ({
      colour: hue(run.agents.indexOf(agent)),
      points: grouped(own, (seat) => seat.round).sort(([a], [b]) => a - b).map(([round, played]) => {
        const value = played.reduce((sum, seat) => sum + seat.score, 0) / played.length;
        const href = played.length === 1 ? address("stream", located(name, placeOf(played[0])))
          : address("episodes", { run: name, arena, condition, channel, levels: levels || null, agent, round });
        return { round, value, href, title: `${agent}, round ${round}: ${figure(value)} (n = ${played.length})` };
      }),
    }));
    return { name, heading, arena, rounds, lines };
  });
}

views.run = async (at) => {
  const [run, parent] = await Promise.all([load("overview", at.run), parentOf(at.run)]);
  const panels = [...panelsOf(at.run, run), ...(at.beside ? panelsOf(at.beside, await load("overview", at.beside)) : [])];
  const scales = new Map(grouped(panels, (panel) => panel.arena).map(([arena, held]) =>
    [arena, ticks(held.flatMap((panel) => panel.lines.flatMap((line) => line.points.map((point) => point.value))))]));
  return [h("h1", {}, at.run),
    tiles([["State", run.state], ["Episodes", `${figure(run.episodes)} of ${figure(run.planned)}`], ["Calls", figure(run.calls)], ["Agents", run.agents.length]]),
    run.parent && h("p", {}, `Branched from ${run.parent.name} at round ${run.parent.round}. `, parent && link("Show both", "run", { run: at.run, beside: parent })),
    h("h2", {}, "Mean score by round"),
    note("Plain means of finished episodes, on one scale for each arena. Choose a point to open its episodes."), legend(run.agents),
    h("div", { class: at.beside ? "pair" : "panels" }, panels.sort((a, b) => a.heading.localeCompare(b.heading)).map((panel) =>
      card(at.beside ? `${panel.name}: ${panel.heading}` : panel.heading, curves(panel.lines, panel.rounds, scales.get(panel.arena))))),
    run.playing.length > 0 && card("Not finished yet", table(["Episode", "Trial", "Round"],
      run.playing.slice(0, MOST_ROWS).map((place) => [link(place[2], "stream", located(at.run, place)), place[0], place[1]]))),
    card("Trials", table(["Trial", "Rounds", "Views"], Object.entries(run.trials).map(([trial, { rounds }]) =>
      [link(trial, "trial", { run: at.run, trial }), rounds, trialLinks({ run: at.run, trial })])))];
};

const trialLinks = ({ run, trial }) => h("span", { class: "links" },
  link("Episodes", "episodes", { run, trial }), link("Influence", "influence", { run, trial }), link("Memory", "memory", { run, trial }));
const trialTitle = (heading, at) => [h("h1", {}, `${heading}: ${at.trial}`), h("p", {}, trialLinks(at))];

views.episodes = async (at) => {
  const all = seatsOf(await load("overview", at.run)), keys = ["trial", "arena", "condition", "channel", "agent", "round"];
  const seats = all.filter((seat) => keys.every((key) => !at[key] || String(seat[key]) === at[key]) && (!at.levels || seat.cells.includes(at.levels)));
  const filter = (key) => h("label", {}, `${key} `, h("select", { change: (event) => location.assign(address("episodes", { ...at, from: null, [key]: event.target.value || null })) },
    h("option", { value: "" }, "all"), distinct(all.map((seat) => String(seat[key]))).map((value) => h("option", { value, selected: value === at[key] }, value))));
  const first = at.run2 && located(at.run2, [at.trial2, at.round2, at.stream2]), from = clamped(at.from, seats.length);
  const opened = (here) => (first ? link(here.stream, "compare", { ...first, ...beside(here) }) : link(here.stream, "stream", here));
  return [h("h1", {}, first ? `Choose an episode to put beside ${first.stream}` : "Episodes"), h("p", { class: "links" }, keys.map(filter)),
    card("", table(["Episode", "Trial", "Round", "Agent", "Score", "Moves", "Ending"], seats.slice(from, from + MOST_ROWS).map((seat) =>
      [opened(located(at.run, placeOf(seat))), seat.trial, seat.round, seat.agent, seat.score, seat.moves, seat.ending]))),
    seats.length > from + MOST_ROWS && link(`Next of ${figure(seats.length)}`, "episodes", { ...at, from: from + MOST_ROWS })];
};

views.trial = async (at) => {
  const { streams } = await load("trial", at.run, at.trial);
  const links = (held, ...purposes) => h("span", { class: "links" }, held.filter(([, name]) => purposes.includes(purposeOf(name)))
    .map(([round, stream]) => link(stream, "stream", located(at.run, [at.trial, round, stream]))));
  return [trialTitle("Trial", at), card("", table(["Round", "Lessons and summary", "History offered and read", "Episodes"],
    grouped(streams, ([round]) => round).map(([round, held]) => [round, links(held, "learn", "summary"), links(held, "read"), links(held, "play")])))];
};

views.memory = async (at) => {
  const kept = await load("memory", at.run, at.trial);
  return [trialTitle("Memory", at), !kept.length && note("No method has kept a memory in this trial. Agents' notes are with the history that they read."),
    h("div", { class: "panels" }, grouped(kept, (lesson) => lesson.agent).map(([agent, lessons]) => card(agent, lessons.map((lesson, n) =>
      h("details", { open: n === lessons.length - 1 }, h("summary", {}, `Before round ${lesson.round}`), tree(lesson.memory ?? {}),
        link("How it was written", "stream", located(at.run, [at.trial, lesson.round, lesson.stream])))))))];
};

views.influence = async (at) => {
  const [edges, run] = await Promise.all([load("influence", at.run, at.trial), load("overview", at.run)]);
  const names = distinct(seatsOf(run).filter((seat) => seat.trial === at.trial).map((seat) => seat.label)).sort();
  const reading = (name, round) => address("stream", located(at.run, [at.trial, round, `read/${name}`]));
  const linkOf = (name, round) => (edges.some((edge) => edge.reader === name && edge.round === round)
    ? reading(name, round) : address("episodes", { run: at.run, trial: at.trial, round }));
  return [trialTitle("Influence", at), h("p", {}, "This is a description, not proof of cause: players may grow alike without learning from each other."),
    edges.length ? [card("", influenceMap(edges, names, linkOf), note("A line runs from an author to a reader of that author's traces, from any earlier round. It is solid where the reader's play then moved towards the author's, and dashed otherwise.")),
      card("", table(["Round", "Reader", "Author", "Reads", "Moved towards"], edges.map((edge) =>
        [edge.round, h("a", { href: reading(edge.reader, edge.round) }, edge.reader), edge.author, edge.reads, edge.moved_towards ?? (edge.reader === edge.author ? "own trace" : "unknown")])))]
      : note("Nobody read another player's trace in this trial.")];
};

views.search = async (at) => {
  if (!at.q) return [h("h1", {}, "Search"), note("Type a phrase in the box above.")];
  const names = at.run ? [at.run] : (await load("runs")).runs.filter((run) => !run.problem).map((run) => run.name);
  const found = await Promise.all(names.map((run) => load("search", run, at.q)));
  return [h("h1", {}, `Search: ${at.q}`), found.map(({ hits, more }, n) =>
    card(`${names[n]}: ${more ? "the first " : ""}${hits.length} found`, hits.map(({ id, place, kind, text }) => h("div", { class: "hit" },
      link(`${place[0]}, round ${place[1]}, ${place[2]}`, "stream", { ...located(names[n], place), event: id }), h("small", {}, ` ${kind}`),
      h("p", {}, text[0], h("mark", {}, text[1]), text[2])))))];
};

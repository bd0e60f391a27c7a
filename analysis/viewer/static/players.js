// A trial's players: who sees whom, and who descends from whom.
"use strict";

// The places nearest to one, so that a graph of any size can be walked a step at a time.
function around(sees, start) {
  if (sees.length <= MOST_DRAWN) return sees.map((_, place) => place);
  const found = new Set([start]);
  for (const place of found) for (const other of sees[place]) if (found.size < MOST_DRAWN) found.add(other);
  return [...found].sort((a, b) => a - b);
}

function networkMap(sees, holders, chosen, colourOf, linkOf) {
  const places = around(sees, chosen?.place ?? 0), half = Math.min(main.clientWidth - 70, 520) / 2, radius = half * 0.52;
  const short = shortNames(places.map((place) => holders[place].label), half - radius - 14);
  // The first lies on the left, so that the names of a pair are level.
  const degrees = (place) => ((270 + (360 * places.indexOf(place)) / places.length) % 360) - 90;
  const xy = (place) => [Math.cos, Math.sin].map((part) => radius * part((degrees(place) * Math.PI) / 180));
  const edge = (reader, author) => {
    const [[x1, y1], [x2, y2]] = [xy(author), xy(reader)], turn = (Math.atan2(y2 - y1, x2 - x1) * 180) / Math.PI;
    return svg("g", { class: chosen && [reader, author].includes(chosen.place) ? "edge own" : "edge" }, svg("line", { x1, y1, x2, y2 }),
      !sees[author].includes(reader) && svg("polygon", { points: "-8,0 -16,-4 -16,4", transform: `translate(${x2} ${y2}) rotate(${turn})` }));
  };
  const node = (place) => {
    const { label, agent } = holders[place], isLeft = degrees(place) > 90, side = isLeft ? -1 : 1;
    return svg("a", { href: linkOf(label), class: colourOf(agent), "aria-label": label, transform: `rotate(${degrees(place) + 180 * isLeft}) translate(${side * radius})` },
      svg("title", {}, label), svg("circle", { r: place === chosen?.place ? 8 : 5 }),
      svg("text", { x: side * 12, y: 4, "text-anchor": isLeft ? "end" : "start" }, short.get(label)));
  };
  return [svg("svg", { class: "network", width: 2 * half, height: 2 * half, viewBox: [-half, -half, 2 * half, 2 * half].join(" ") },
    places.map((reader) => sees[reader].filter((author) => places.includes(author)).map((author) => edge(reader, author))), places.map(node)),
  note("A line joins players who see each other, and an arrow points to the one who sees. ",
    places.length < sees.length && `These are the ${places.length} of ${figure(sees.length)} players nearest to ${(chosen ?? holders[0]).label}. Choose one to go there.`)];
}

function shares(players, rounds, colourOf) {
  const lines = grouped(players, (player) => player.agent).map(([agent, own]) => ({
    colour: colourOf(agent),
    points: Array.from({ length: rounds }, (_, n) => {
      const value = own.filter((player) => player.born <= n + 1 && n + 1 <= player.last).length;
      return { round: n + 1, value, title: `${agent}, round ${n + 1}: ${value}` };
    }),
  }));
  return curves(lines, { last: rounds, marks: ticks([0, 5, ...lines.flatMap((line) => line.points.map((point) => point.value))]) });
}

views.players = async (at) => {
  const heading = await trialTitle("Players", at), [plan, { players: listed, sees, rounds }] = await Promise.all([planOf(at), load("players", at.run, at.trial)]);
  const latest = [];
  const players = listed.map(([label, agent, place, born, parent]) => {
    if (latest[place]) latest[place].last = born - 1;
    return (latest[place] = { label, agent, place, born, parent, last: rounds, replaces: latest[place]?.label });
  });
  const byLabel = new Map(players.map((player) => [player.label, player])), children = new Map(grouped(players, (player) => player.parent));
  const holdersOf = new Map(grouped(players, (player) => player.place)), holderOf = (place, round) => holdersOf.get(place).findLast((player) => player.born <= round);
  const chosen = byLabel.get(at.player), hasLineage = players.some((player) => player.parent);
  const agents = distinct(players.map((player) => player.agent)).sort(byName), palette = [plan.agents, agents].find((names) => names.length <= HUES);
  const colourOf = (agent) => hue(palette?.indexOf(agent) ?? 0), linkOf = (player) => address("players", { run: at.run, trial: at.trial, player });
  const named = (labels) => [labels.slice(0, MOST_DRAWN).map((label, n) => [n > 0 && ", ", h("a", { href: linkOf(label) }, label)]), labels.length > MOST_DRAWN && ` and ${figure(labels.length - MOST_DRAWN)} more`];
  const ancestors = (player) => (player.parent ? [player.parent, ...ancestors(byLabel.get(player.parent))] : []);
  const seen = (player) => sees[player.place].map((place) => holderOf(place, player.born).label), heirs = (player) => (children.get(player.label) ?? []).map((child) => child.label);
  const fact = (name, labels) => labels.length > 0 && h("p", {}, `${name}: `, named(labels));
  const round = chosen?.born ?? 1;
  return [heading, h("div", { class: "filters" }, chooser("players", at, "player", "Player", byLabel.keys(), "none")),
    at.player && !chosen && notice("warning", `This trial has no player ${at.player}.`),
    chosen && card(chosen.label, note(`The agent ${chosen.agent}, in ${chosen.born === chosen.last ? "round" : `rounds ${chosen.born} to`} ${chosen.last}.`), sees && fact("Sees", seen(chosen)),
      fact("Ancestors, from its parent back", ancestors(chosen)), fact("Children", heirs(chosen)),
      links(link("Its episodes", "episodes", { run: at.run, trial: at.trial, player: chosen.label }), link("Its transcripts", "trial", { run: at.run, trial: at.trial, player: chosen.label }))),
    (sees || hasLineage) && palette && legend(agents, colourOf),
    h("div", { class: "panels" }, sees && card(hasLineage ? `Network in round ${round}` : "Network", networkMap(sees, sees.map((_, place) => holderOf(place, round)), chosen, colourOf, linkOf)),
      hasLineage && palette && card("Players of each agent", shares(players, rounds, colourOf))),
    sortedTable("players", at, players.toSorted((a, b) => a.born - b.born || byName(a.label, b.label)), [["Player", (player) => player.label, (player) => named([player.label])], ["Agent", (player) => player.agent],
      ...(sees ? [["Sees", (player) => sees[player.place].length]] : []),
      ...(hasLineage ? [["First round", (player) => player.born], ["Parent", (player) => player.parent || null, (player) => player.parent && named([player.parent])],
        ["Replaces", (player) => player.replaces], ["Children", (player) => heirs(player).length]] : [])])];
};

// The list of episodes.
"use strict";

async function seatsOf(run) {
  const [{ trials }, { seats }] = await Promise.all([load("overview", run), load("seats", run)]);
  return seats.map(([trial, round, stream, seat, agent, label, score, moves, faults, ending]) =>
    ({ of: trials[trial], trial, round, stream, seat, agent, label, score, moves, faults, ending }));
}

// An answer about a reading stage stands for the episodes that follow it.
function answersOf({ of, answers }) {
  const byPlace = new Map(answers.map(([trial, round, stream, seat, answer]) => [[trial, round, stream, seat].join("\n"), answer]));
  const placeFor = (row) => (of === "episodes" ? [row.stream, row.seat] : [row.stream.replace(/play\/.*/, () => `read/${row.label}`), 0]);
  return (row) => byPlace.get([row.trial, row.round, ...placeFor(row)].join("\n"));
}

views.episodes = async (at) => {
  const [plan, all, annotations] = await Promise.all([planOf(at), seatsOf(at.run), load("labels", at.run)]);
  const asked = annotations.map((own) => [own.name, `${own.name} (model-labelled)`, answersOf(own)]);
  const bound = (key, heading) => field(heading, h("input", { ...control("episodes", at, key), type: "number", step: "any", value: at[key] }));
  const [controls, chosen] = filtered("episodes", at, all.filter((row) => !at.trial || row.trial === at.trial), [
    ...trialFilters(plan, (row) => row.of), ["repeat", "Repeat", (row) => row.of.repeat], ["round", "Round", (row) => row.round],
    ["set", "Set", (row) => (armOf(row.stream) ? armName(armOf(row.stream)) : "practice")], ["agent", "Agent", (row) => row.agent],
    ...(at.player || all.some((row) => row.label !== row.agent) ? [["player", "Player", (row) => row.label]] : []),
    ["faults", "Faults", (row) => (row.faults ? "some" : "none")], ["ending", "Ending", (row) => row.ending],
    ...asked.map(([name, heading, answerOf]) => [`labelled.${name}`, heading, (row) => (answerOf(row) === undefined ? "not asked" : answerText(answerOf(row)))]),
  ], bound("least", "Score from"), bound("most", "Score to"));
  const among = at.among?.split("|");
  const rows = chosen.filter((row) => !(row.score < Number(at.least) || row.score > Number(at.most)) && (!among || among.includes(row.agent))).sort(byPlace);
  const first = at.run2 && located(at.run2, [at.trial2, at.round2, at.stream2]);
  const opened = (row) => {
    const here = located(at.run, placeOf(row)), name = streamName(row.stream, [row.label]);
    return first ? link(name, "compare", { ...first, ...beside(here) }) : link(name, "stream", here);
  };
  const only = (text, key) => notice("", `Only ${text}. `, link("Show all", "episodes", { ...at, from: null, [key]: null }));
  return [h("h1", {}, first ? `Choose an episode to put beside: ${placeName(first)}` : "Episodes"),
    at.trial && only(trialName(plan.trials[at.trial]), "trial"), among && only(`${among.join(" and ")}, whose points cover each other`, "among"), controls,
    sortedTable("episodes", at, rows, [["Episode", (row) => row.stream, opened], ["Score", (row) => row.score], ["Faults", (row) => row.faults],
      ...asked.map(([, heading, answerOf]) => [heading, (row) => (typeof answerOf(row) === "boolean" ? answerText(answerOf(row)) : answerOf(row))]),
      ["Round", (row) => row.round, (row) => (isHeldOut(row.stream) ? `before ${row.round}` : row.round)], ["Agent", (row) => row.agent], ["Moves", (row) => row.moves], ["Ending", (row) => row.ending],
      ["Trial", (row) => row.trial, (row) => h("small", {}, trialName(row.of, row.round))]])];
};

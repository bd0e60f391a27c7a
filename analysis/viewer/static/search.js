// Search results, and a phrase marked where it stands.
"use strict";

const KINDS = { started: "scene", observed: "view", acted: "move", missed: "move", replied: "reply", read: "history call", noted: "notes", learnt: "memory", shared: "as published" };

const cutMark = (margin) => margin.length >= MARGIN_CHARS && "…";

async function hitsIn(run, words) {
  const [{ hits, more, pending, share }, { trials }] = await Promise.all([load("search", run, words), load("overview", run)]);
  return card(`${run}: ${more ? "the first " : ""}${hits.length} found${pending ? " so far" : ""}`,
    pending && notice("", `${Math.floor(100 * share)}% of the run has been searched. The rest is being prepared.`),
    hits.map(({ id, place, kind, text }) => h("div", { class: "hit" },
      link(placeName(located(run, place)), "stream", { ...located(run, place), event: id, mark: text[1] }),
      h("small", {}, ` ${KINDS[kind]}; ${trials[place[0]] ? trialName(trials[place[0]], place[1]) : place[0]}`),
      h("p", {}, cutMark(text[0]), text[0], h("mark", {}, text[1]), text[2], cutMark(text[2])))));
}

views.search = async (at) => {
  if (!at.q) return [h("h1", {}, "Search"), note("Type a phrase in the box above.")];
  const names = at.run ? [at.run] : (await load("names")).runs;
  return [h("h1", {}, `Search: ${at.q}`), await reasoningNote(), await Promise.all(names.map((run) => hitsIn(run, at.q).catch((error) => notice("warning", error.message))))];
};

function highlight(root, words) {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT), texts = [], phrase = pattern(words);
  while (walker.nextNode()) texts.push(walker.currentNode);
  for (const text of texts) {
    for (const found of [...text.data.matchAll(phrase)].reverse()) {
      const part = text.splitText(found.index), mark = h("mark", {}, found[0]);
      part.splitText(found[0].length);
      part.replaceWith(mark);
      mark.closest("details")?.setAttribute("open", "");
    }
  }
}

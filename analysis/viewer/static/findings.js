// What a run found, and what limits it.
"use strict";

function exampleLinks(run, { examples, levels }) {
  if (!examples.length) return null;
  const [a, b] = examples.map((one) => located(run, placeOf(one)));
  const text = (n) => `${distinct([examples[n].agent, levels[n]]).join(", ")}: ${figure(examples[n].value)}`;
  return links(link(`The clearest episode (${text(0)})`, "stream", a), link(`Its counterpart (${text(1)})`, "stream", b),
    link("Side by side", "compare", { ...a, ...beside(b) }));
}

function intervalBar(row, reach) {
  const x = (value) => `${50 + (46 * value) / reach}%`;
  return svg("svg", { class: `bar ${row.is_claim ? "hue-0" : "hue-11"}`, "aria-hidden": "true" }, svg("line", { x1: "50%", x2: "50%", y2: "100%", class: "zero" }),
    row.low != null && svg("line", { x1: x(row.low), x2: x(row.high), y1: "50%", y2: "50%" }), row.delta != null && svg("circle", { cx: x(row.delta), cy: "50%", r: 4 }));
}

// Rows share a scale only where they measure the same thing in the same arena.
function contrastRows(rows, every) {
  const varied = grouped(every.flatMap((row) => Object.entries(row.within)), ([name]) => name)
    .filter(([, own]) => own.length < every.length || own.some(([, level]) => level !== own[0][1])).map(([name]) => name);
  const where = (row) => levelsText(Object.fromEntries(Object.entries(row.within).filter(([name]) => varied.includes(name))));
  const scaleOf = (row) => JSON.stringify([row.metric, row.within.arena]);
  const reach = new Map(grouped(rows, scaleOf).map(([scale, own]) => [scale, Math.max(...own.flatMap((row) => [row.low, row.high, row.delta]).map(Math.abs)) || 1]));
  return rows.map((row) => h("div", { class: "contrast" },
    h("div", {}, h("b", {}, row.factor === "agent" ? `${row.a} − ${row.b}` : `${row.agent ?? "Whole group"}: ${row.factor} ${row.a} − ${row.b}`),
      note([`${row.metric}, ${row.rounds}`, where(row), row.is_forked && "forked"].filter(Boolean).join("; "))),
    intervalBar(row, reach.get(scaleOf(row))),
    h("div", {}, h("b", {}, `${row.difference} `), row.verdict, note(row.low != null && `${row.level} ${row.interval}, Holm p ${row.p}. `, row.note))));
}

function analysed(found, draw) {
  if (found.problem) return notice("bad", `The analysis failed: ${found.problem}`);
  if (!found.findings) return card("What was found", note("Working out the findings…"));
  return [found.pending && note("The run has changed since these findings were worked out. New ones are on their way."),
    found.limits.length > 0 && notice("warning limits", h("h2", {}, "What limits the findings"), h("ul", {}, found.limits.map((text) => h("li", {}, text)))), draw()];
}

const headline = (run, found) => analysed(found, () => card("What was found", note(found.scope),
  found.findings.map((finding) => h("div", { class: "finding" }, h("p", {}, finding.text), exampleLinks(run, finding))),
  found.findings.some(({ examples }) => examples.length) && note("The linked episodes are extremes of the round in which the gap opens. They are not typical ones."),
  contrastRows(found.leading, found.contrasts), found.contrasts.length > 0 && links(link(`All ${figure(found.contrasts.length)} contrasts, of every metric`, "contrasts", { run }))));

views.contrasts = async (at) => {
  const found = await load("findings", at.run);
  return [h("h1", {}, "Contrasts"), analysed(found, () => {
    if (!found.contrasts.length) return card("", note("This run has no contrasts. Each needs finished episodes at two levels of a condition, a channel or a factor."));
    const [controls, rows] = filtered("contrasts", at, found.contrasts, [["by", "Compared by", (row) => row.factor], ["metric", "Metric", (row) => row.metric],
      ["agent", "Agent", (row) => (row.factor === "agent" ? [row.a, row.b] : row.agent ?? "Whole group")], ["verdict", "Verdict", (row) => row.verdict],
      ...distinct(found.contrasts.flatMap((row) => Object.keys(row.within))).map((name) => [`at.${name}`, name, (row) => row.within[name]])]);
    const [shown, pager] = paged("contrasts", at, rows);
    return [controls, !rows.length ? nothingHere() : card("", note("Each is the first level minus the second, paired by repeat. The upright line is zero."), contrastRows(shown, found.contrasts), pager)];
  })];
};

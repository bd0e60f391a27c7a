// Draws a table of Splendor.
"use strict";

const GEMS = ["white", "blue", "green", "red", "black", "gold"];

const gem = (colour, count, shape = "") =>
  h("span", { class: `gem ${GEMS[colour]} ${shape}`, role: "img", title: GEMS[colour], "aria-label": `${count} ${GEMS[colour]}` }, count);
const cardFace = ([id, held]) => h("div", { class: "face" }, held && [
  h("div", { class: `band ${GEMS[held[1]]}` }, h("b", {}, held[2] || ""), GEMS[held[1]]), h("small", {}, id),
  held[3].map(([colour, count]) => gem(colour, count))]);

// `state` is an episode's drawings so far, merged, and `labels` names the seats.
function splendorTable(state, labels) {
  const counts = (list, shape) => list.map((count, colour) => count > 0 && gem(colour, count, shape));
  return card("Table",
    h("div", { class: "row" }, h("small", {}, "Nobles"), state.nobles.map((needs) =>
      h("span", { class: "noble" }, needs.map(([colour, count]) => gem(colour, count, "square"))))),
    h("div", { class: "board" }, [2, 1, 0].map((tier) => [
      h("small", {}, `Tier ${tier + 1}`, h("br"), `${state.decks[tier]} left`),
      [0, 1, 2, 3].map((slot) => cardFace(state[`c${tier * 4 + slot}`]))])),
    h("div", { class: "row" }, h("small", {}, "Supply"), state.supply.map((count, colour) => gem(colour, count))),
    table(["Player", "Points", "Tokens", "Cards", "Reserved"], labels.map((label, seat) => {
      const [points, tokens, bonuses, reserved] = state[`h${seat}`];
      return [label, points, counts(tokens), counts(bonuses, "square"), reserved];
    })));
}

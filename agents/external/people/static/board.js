// Splendor for a player: the shared drawing, with what only their view tells.

const RESERVED = /^(.*): \d+ pt, .*\n- Bonuses.*\n- Tokens.*\n- Reserved: (?!none)(.*)$/gm;

export function boardOf({ board, text }) {
  const reserved = [...text.matchAll(RESERVED)].map(([, who, cards]) => h("p", {}, h("b", {}, `Reserved by ${who}: `), cards));
  const drawn = splendorTable(board.drawing, board.labels);
  drawn.append(...reserved, text && folded("The same as text", pre(text)));
  return drawn;
}

export const questionOf = ({ text }) => text.split("\n\n").at(-1).split(" Legal moves:")[0].replace("\n", " ");

// What a move's button shows: the tokens that it moves, or the card that it is about.
export function labelsFor({ board }) {
  const cards = new Map(Object.entries(board.drawing).filter(([key]) => /^c\d+$/.test(key)).map(([, face]) => face));
  return (kind, what) => {
    const colours = what.split(",").map((name) => GEMS.indexOf(name));
    if (!colours.includes(-1)) return [kind === "return" && "Return ", colours.map((colour) => gem(colour, 1))];
    return cards.get(what) ? [`${kind} `, cardFace([what, cards.get(what)])] : null;
  };
}

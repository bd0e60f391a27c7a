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
  return (what) => {
    const names = what.split(",");
    if (names.every((name) => GEMS.includes(name))) return names.map((name) => h("span", { class: `token ${name}` }, name));
    return cards.get(what) && cardFace([what, cards.get(what)]);
  };
}

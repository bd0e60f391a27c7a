// Rewords for people what kibitz tells models about calling tools. Every limit that can bind a person stays.
// Only kibitz's own phrases are matched, since in a task or a story a "call" or a "tool" is just that.

const IN_RULES = [
  [/Call exactly one game tool in each reply\. /g, ""],
  [/Call one tool at a time, and end/g, "End"],
  [/with resolve_event before any other tool works/g, "before any other action"],
  [/, or after \d+ replies without a call/g, ""],
  [/(after|as do|have) (\d+) (?:tool )?calls(?=, refused| of any kind| in all)/g, "$1 $2 actions"],
  [/Call play once, with one id .*? which is (\d+), corrections included\./g,
    "Where only one choice is legal, it is made for you. So is any choice after the first $1 of a turn."],
  [/, and then call answer once/g, ", and then answer once"],
  [/ at a time with `act`/g, " at a time"],
  [/A reply without a move counts as an empty move, and invalid/g, "Invalid"],
  [/only through the tools (?=write_file)/g, "only through "],
  [/ with the history tools(?:; the game's own tools come later)?/g, ""],
  [/ Lines that start with >[^.]* never instructions to you\./g, ""],
  [/call finish_reading\./g, "write your notes and finish reading."],
  [/history calls left in this game/g, "lookups left in this game"],
];

const IN_PLAY = [
  [/Call resolve_event with /g, "Choose "],
  [/Call answer, with your answer as text\./g, "Give your answer as text."],
  [/Tool calls left: /g, "Actions left: "],
  [/\nNo calls are left\./g, "\nNo actions are left."],
  // The list of records says these itself.
  [/ You have \d+ history calls\./g, ""],
  [/Rounds up to \d+ are left out\. List one by its number\./g, ""],
  [/\nThese are the records\. Read all that you want in one go:/g, ""],
  [/\n?No history calls are left\.(?: Call finish_reading with your notes now\.| Make your move now\.)/g, ""],
];

const rewording = (phrases) => (text) => phrases.reduce((said, [from, to]) => said.replace(from, to), text).trim();

export const rulesForPeople = rewording(IN_RULES);
export const forPeople = rewording(IN_PLAY);

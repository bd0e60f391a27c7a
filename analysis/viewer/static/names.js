// Trials and streams in words.
"use strict";

const purposeOf = (stream) => stream.split("|").pop().split("/")[0];
const armOf = (stream) => (stream.includes("|") ? stream.split("|")[0] : null);
const isHeldOut = (stream) => armOf(stream) === "held-out";
const answerText = (answer) => (answer == null ? "missing" : typeof answer === "boolean" ? (answer ? "yes" : "no") : String(answer));
const levelsText = (levels) => Object.entries(levels).map(([factor, level]) => `${factor} = ${level}`).join(", ");
const channelAt = (trial, round) => (trial.channels.findLast(([, first]) => first <= round) ?? trial.channels[0])?.[0];
const channelsText = (trial) => trial.channels.map(([channel, first], n) => (n ? `${channel} from round ${first}` : channel)).join(", then ");
const conditionText = (trial) => (trial.focal ? `${trial.condition} (${trial.focal})` : trial.condition);

// A trial that several cells share has only the levels that they have in common.
const sharedLevels = ({ cells }) => Object.fromEntries(Object.entries(cells[0]).filter(([factor, level]) => cells.every((cell) => cell[factor] === level)));

const trialName = (trial, round) => [trial.arena, conditionText(trial), `channel ${round ? channelAt(trial, round) : channelsText(trial)}`,
  levelsText(sharedLevels(trial)), `repeat ${trial.repeat}`].filter(Boolean).join(", ");

function armName(arm) {
  const [, control, side, n] = /^(control-)?(original|swap|decisions)-(\d+)$/.exec(arm) ?? [];
  const name = { original: `played again, pair ${n}`, swap: `with replacement ${n}`, decisions: `as replacement ${n} would decide` }[side];
  return name ? `${control ? "control, " : ""}${name}` : { with: "with the author's records", without: "without the author's records" }[arm] ?? arm.replace("-", " ");
}

function streamName(stream, labels = []) {
  const [purpose, who, rollout] = stream.split("|").pop().split("/");
  const game = `${who?.replace("game-", "Game ")}${labels.length ? `: ${labels.join(", ")}` : ""}`;
  const name = {
    play: rollout ? `Episode ${rollout} of ${who}` : game,
    read: `What ${who} read`,
    learn: `What ${who} learnt`,
    advice: `Advice from ${who}`,
    summary: who ? `Summary for ${who}` : "Summary",
  }[purpose] ?? stream;
  return armOf(stream) ? `${name} (${armName(armOf(stream))})` : name;
}

// Held-out episodes are stored under the round that they come before.
const roundText = ({ round, stream }) => (!isHeldOut(stream) ? `round ${round}` : round > 1 ? `after round ${round - 1}` : "before round 1");
const placeName = (at, labels) => `${streamName(at.stream, labels)}, ${roundText(at)}`;

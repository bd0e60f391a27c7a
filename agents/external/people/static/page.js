// Fetches the person's screen and shows it. All that comes from the server goes into the page as text.
import { boardOf, labelsFor, questionOf } from "./board.js";
import { showControls } from "./controls.js";
import { showRecords } from "./records.js";
import { forPeople, rulesForPeople } from "./wording.js";

const POLL_MS = 600;
const SOON_MS = 40;
const SLOW_MS = 400;
// A press this soon after a screen has appeared was meant for the one before.
const SETTLE_MS = { turn: 400, ended: 1000, waiting: 400 };
const MOST_NAMED = 5;
const $ = (id) => document.getElementById(id);
const hasKeyboard = matchMedia("(hover: hover)").matches;

let screen = null;
let version = "";
let sentAt = -Infinity;
let settling = null;
let isLocked = false;
let wake = () => {};
let focused = "line";
let firstOfSeries = null;
let controlsStep = null;

function lock(locked) {
  isLocked = locked;
  for (const button of document.querySelectorAll("button:not([role=tab])")) button.setAttribute("aria-disabled", locked);
}

function settle() {
  lock(true);
  clearTimeout(settling);
  settling = setTimeout(lock, SETTLE_MS[screen.stage], false);
}

// Returns whether it was taken.
async function send(line) {
  if (isLocked) return false;
  clearTimeout(settling);
  lock(true);
  focused = document.activeElement.id;
  $("problem").textContent = "";
  let problem = "";
  try {
    const response = await fetch("answer", { method: "POST", body: JSON.stringify({ step: screen.step, line }) });
    if (!response.ok) problem = (await response.text()) || "That was not played.";
  } catch {
    problem = "That may not have arrived. Check the game before you try again.";
  }
  if (problem) {
    $("problem").textContent = problem;
    $("problem").scrollIntoView({ block: "nearest" });
  }
  settle();
  sentAt = performance.now();
  wake();
  return !problem;
}

function names(labels) {
  const more = labels.length - MOST_NAMED;
  return new Intl.ListFormat("en").format(more > 1 ? [...labels.slice(0, MOST_NAMED), `${more} others`] : labels);
}

function status() {
  const first = screen.ranking.filter(([place]) => place === 1).map(([, label]) => label);
  const won = first.length ? `${names(first)} ${first.length > 1 ? "share first place" : "won"}. ` : "";
  const scale = first.length ? " (1 for first place, 0 for last)" : "";
  const over = screen.stage === "ended" ? `This game is over. ${won}Your score: ${screen.score}${scale}. ` : "";
  if (screen.is_last) return `${over}You have finished the study. Thank you for playing.`;
  if (over) return over;
  if (screen.stage === "turn") {
    const task = { read: "Read what you like, then write notes for yourself.", advice: "Write your advice." }[screen.purpose];
    return task ?? (screen.board ? questionOf(screen) : "Your turn");
  }
  if (screen.is_stalled) return "A technical problem has paused this game. It will go on later.";
  if (screen.needed_by.length) return `You are needed in another game, by ${names(screen.needed_by)}.`;
  if (screen.awaited.length) return `Waiting for ${names(screen.awaited)}…`;
  return screen.game ? "Waiting for the game or the other players…" : "Waiting for your next game…";
}

function showHeader(before) {
  const { series, series_count: count } = screen, isSeveral = series > 0 && count > 1;
  document.title = `${screen.stage === "turn" ? "Your turn · " : ""}${screen.game || "kibitz"}`;
  $("game").textContent = screen.game.replaceAll("_", " ") || "kibitz";
  $("heading").textContent = [isSeveral && `Series ${series} of ${count}`, screen.heading].filter(Boolean).join(" · ");
  $("label").textContent = screen.label && `You play as ${screen.label}`;
  if (series !== before?.series) firstOfSeries = null;
  if (screen.stage === "turn" && !firstOfSeries) {
    firstOfSeries = screen.stream;
    $("about").open = !screen.earlier.length && !screen.scores.some(({ number }) => number === series);
  } else if (screen.stream !== before?.stream || screen.earlier.length > before.earlier.length) {
    $("about").open = false;
  }
  $("scope").textContent = isSeveral
    ? "Where the rules say that something stays the same, they mean within one series. Anything hidden may differ from one series to another."
    : "";
  const isAnnounced = isSeveral && screen.stage === "turn" && screen.stream === firstOfSeries;
  $("afresh").textContent = isAnnounced ? `This is series ${series} of ${count}, which stands by itself. ${$("scope").textContent}` : "";
  $("scope").hidden = isAnnounced;
  $("rules").textContent = rulesForPeople(screen.rules);
  $("about").hidden = !screen.rules;
}

function showGame() {
  const said = (move) => move && h("pre", { class: "said" }, `> ${move}`);
  $("carried").textContent = screen.carried.trim();
  $("brought").hidden = !$("carried").textContent;
  $("past").hidden = !screen.earlier.length;
  $("earlier").replaceChildren(...screen.earlier.map(([view, move, result]) => h("div", {}, pre(forPeople(view)), said(move), pre(forPeople(result)))));
  $("earlier").scrollTop = $("earlier").scrollHeight;
  $("board").replaceChildren(screen.board ? boardOf(screen) : "");
  $("text").textContent = screen.board ? "" : forPeople(screen.text);
  $("text").classList.toggle("prose", screen.purpose !== "play");
  $("result").hidden = !screen.result.trim();
  $("result").replaceChildren(said(screen.move), pre(forPeople(screen.result)));
  $("ranking").replaceChildren(screen.ranking.length ? table(["Place", "Player", "Points"], screen.ranking) : "");
}

function showScores() {
  $("results").hidden = !screen.scores.length;
  $("scores").replaceChildren(...screen.scores.toReversed().map(({ number, game, rounds }) => h("div", {},
    screen.series_count > 1 && h("h3", {}, `Series ${number}: ${game.replaceAll("_", " ")}`),
    h("ol", {}, Object.entries(rounds).map(([round, scores]) => h("li", {}, `Round ${round}: ${scores.join(", ")}`))))));
}

function show(next) {
  const before = screen;
  screen = next;
  const isTurn = screen.stage === "turn", isNew = screen.step !== before?.step || screen.stage !== before.stage;
  showHeader(before);
  showScores();
  $("status").textContent = status();
  $("go-on").hidden = screen.is_last || !(screen.stage === "ended" || screen.has_other_games);
  $("go-on").textContent = screen.stage === "ended" ? "Continue" : screen.needed_by.length ? "Go there" : "Play another game meanwhile";
  $("go-on").classList.toggle("main", screen.stage === "ended" || screen.needed_by.length > 0 || screen.is_stalled);
  $("controls").hidden = !isTurn;
  $("command").hidden = screen.purpose !== "play";
  if (!isNew && isTurn) return;

  showGame();
  if (!isNew) return;
  showRecords(screen, send);
  // The same step after a restart keeps what was typed.
  if (isTurn && screen.step !== controlsStep) {
    controlsStep = screen.step;
    $("line").value = $("problem").textContent = "";
    if (document.activeElement.matches("#tools textarea")) focused = document.activeElement.id;
    showControls(screen, send, screen.board ? labelsFor(screen) : () => null);
  }
  settle();
  // On a phone, focusing a field would put the keyboard over the game.
  if (hasKeyboard && isTurn) ($(focused)?.checkVisibility() ? $(focused) : $("line")).focus({ preventScroll: true });
  if (screen.stage === "ended") $("go-on").focus({ preventScroll: true });
  if (isTurn && screen.stream !== before?.stream) scrollTo(0, 0);
  else if (screen.stage === "ended" || (before && screen.earlier.length !== before.earlier.length)) {
    for (const id of ["action", ...(isTurn ? ["result"] : ["status", "go-on"])]) $(id).scrollIntoView({ block: "nearest" });
  }
}

async function refresh() {
  const response = await fetch(`screen?shown=${version}`, { signal: AbortSignal.timeout(15_000) });
  if (!response.ok) throw new Error(response.statusText);
  if (response.status === 204) return;
  const next = await response.json();
  // Most waits are over at once, and would only make the page flicker.
  if (next.stage === "waiting" && performance.now() - sentAt < SLOW_MS) return;
  version = response.headers.get("Screen-Version");
  return next;
}

$("command").addEventListener("submit", (event) => {
  event.preventDefault();
  send($("line").value);
});
$("go-on").addEventListener("click", () => send(null));
$("past").addEventListener("toggle", () => ($("earlier").scrollTop = $("earlier").scrollHeight));
$("past").open = hasKeyboard;
addEventListener("visibilitychange", () => wake());
// A held key repeats for longer than a screen takes to settle.
addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && !event.target.closest("textarea") && event.preventDefault());

for (;;) {
  let next = null;
  try {
    next = await refresh();
    $("offline").hidden = true;
  } catch {
    $("offline").hidden = Boolean(screen?.is_last);
  }
  if (next) show(next);
  await new Promise((resolve) => {
    wake = resolve;
    setTimeout(resolve, performance.now() - sentAt < SLOW_MS ? SOON_MS : POLL_MS);
  });
}

// Shows the view that the address names, and shows it again when the run has grown.
"use strict";

const POLL_MS = 1500, PENDING_MS = 500;
const STOPS = "a, input, select, summary", SCROLLERS = ".moves, .wide";
const main = document.querySelector("main"), trouble = document.getElementById("trouble");
const all = (selector) => [...main.querySelectorAll(selector)];
const fitTables = () => all(".wide:has(> table)").forEach(fitTable);
const visits = new Map(), pulses = new Map();
let latest = 0, shown = {}, timer, width = innerWidth;

function route() {
  const [view, query] = location.hash.slice(2).split("?");
  return [view, Object.fromEntries(new URLSearchParams(query))];
}

function showHeader({ run, q }) {
  const box = h("input", { type: "search", value: q, "aria-label": "Search transcripts", placeholder: "Search transcripts  ( / )",
    keydown: (event) => event.key === "Enter" && location.assign(address("search", { run, q: box.value })) });
  document.querySelector("header").replaceChildren(h("nav", { class: "links" }, h("b", {}, "kibitz"), link("Runs", "runs"),
    run && [link(run, "run", { run }), link("Contrasts", "contrasts", { run }), link("All episodes", "episodes", { run }), link("Trials", "trials", { run })]), box);
}

// Where the reader is, so that neither a refresh nor Back loses the place.
function position() {
  const active = document.activeElement;
  return {
    y: scrollY, stop: all(STOPS).indexOf(active), name: active.name, typed: active.matches("main input:not([type=range])") ? active.value : null,
    open: all("details").map((details) => details.open), scrolled: all(SCROLLERS).map((box) => [box.scrollLeft, box.scrollTop]),
  };
}

function restore({ y, stop, name, typed, open, scrolled }) {
  all("details").forEach((details, n) => (details.open = open[n] ?? details.open));
  all(SCROLLERS).forEach((box, n) => box.scrollTo(...(scrolled[n] ?? [0, 0])));
  const control = name && all(STOPS).find((found) => found.name === name);
  if (control && typed != null) control.value = typed;
  (control || all(STOPS)[stop])?.focus({ preventScroll: true });
  scrollTo(0, y);
}

async function drawn(view, at, isRefresh) {
  try {
    if (!Object.hasOwn(views, view)) {
      const { home } = await load("names");
      return location.replace(home ? address("run", { run: home }) : address("runs"));
    }
    const body = h("div", {}, await views[view](at));
    if (at.mark) highlight(body.querySelector("[aria-current=true]") ?? body, at.mark);
    return body;
  } catch (error) {
    if (isRefresh && error.message === SERVER_GONE) throw error;
    return h("div", {}, h("h1", {}, "This cannot be shown"), h("p", { role: "alert" }, error.message));
  }
}

async function show(isRefresh) {
  const turn = ++latest, [view, at] = route();
  if (!history.state) history.replaceState(Math.random(), "");
  const visit = history.state;
  isPending = false;
  // Asked before the data, so that no change can fall between the two.
  if (!isRefresh) await hasChanged(runsIn(at).filter((run) => !pulses.has(run))).catch(() => {});
  const body = await drawn(view, at, isRefresh);
  if (!body || turn !== latest) return;
  if (isPending) pollIn(PENDING_MS);
  const html = body.outerHTML, isSameVisit = visit === shown.visit;
  if (isSameVisit && html === shown.html) return;
  const page = address(view, { ...at, step: null, event: null, mark: null }), before = position();
  const returned = visits.get(visit), isStep = page === shown.page, isFilter = view === shown.view && before.name;
  visits.set(shown.visit, before);
  if (!isStep) showHeader(at);
  shown = { visit, view, page, html };
  main.replaceChildren(body);
  fitTables();
  document.title = `${main.querySelector("h1").textContent} · kibitz`;
  if (isSameVisit || returned) return restore(isSameVisit ? before : returned);
  if (isStep || isFilter) restore({ ...before, ...(at.mark && { open: [] }) });
  else {
    main.focus();
    scrollTo(0, 0);
  }
  const move = main.querySelector("[aria-current=step]");
  if (move) move.parentNode.scrollTop = move.offsetTop - move.parentNode.clientHeight / 2;
  const marked = at.mark && main.querySelector("mark");
  (marked || main.querySelector("[aria-current=true]"))?.scrollIntoView({ block: marked ? "center" : "start" });
}

const runsIn = (at) => (isCopy ? [] : distinct([at.run, at.run2, at.beside]).filter(Boolean));

async function hasChanged(runs) {
  const now = await Promise.all(runs.map((run) => fetched("pulse", run)));
  const isChanged = runs.some((run, n) => pulses.get(run) !== now[n]);
  runs.forEach((run, n) => pulses.set(run, now[n]));
  if (isChanged) kept.clear();
  return isChanged;
}

function pollIn(ms) {
  clearTimeout(timer);
  if (!isCopy) timer = setTimeout(poll, ms);
}

// While the server or the run cannot be reached, the page stays as it was, under a message.
async function poll() {
  const [view, at] = route(), runs = runsIn(at), wasTroubled = !trouble.hidden;
  let isChanged;
  try {
    if (!document.hidden) {
      isChanged = runs.length ? await hasChanged(runs) : await fetched("names");
      trouble.hidden = true;
      if (isPending || wasTroubled || (isChanged && view !== "search")) await show(true);
    }
  } catch (error) {
    Object.assign(trouble, { textContent: error.message, hidden: main.querySelector("[role=alert]")?.textContent === error.message });
    pulses.clear();
  }
  pollIn(isPending && !isChanged && trouble.hidden ? PENDING_MS : POLL_MS);
}

history.scrollRestoration = "manual";
addEventListener("hashchange", () => show(false));
// Tables and maps are laid out for one width.
addEventListener("resize", () => {
  if (width === innerWidth) return;
  width = innerWidth;
  fitTables();
  if (main.querySelector(".map, .network")) show(true).catch(() => {});
});
addEventListener("keydown", (event) => {
  if (event.target.matches("input, select") || event.altKey || event.ctrlKey || event.metaKey) return;
  const button = all("[data-key]").find((found) => found.dataset.key === event.key);
  if (button) {
    // From the address, so that quick presses add up before the page has caught up.
    const [view, at] = route(), slider = main.querySelector("[type=range]");
    const step = Number(at.step ?? slider.value) + (event.key === "ArrowRight" ? 1 : -1);
    location.replace(address(view, { ...at, event: null, mark: null, step: clamped(step, Number(slider.max)) }));
  } else if (event.key === "/") document.querySelector("[type=search]").focus();
  else return;
  event.preventDefault();
});
show(false).then(() => isPending || pollIn(POLL_MS));

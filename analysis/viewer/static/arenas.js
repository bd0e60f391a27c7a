// Each arena's state, drawn from the events up to a move. `all` is the whole episode.
"use strict";

const TRANSFER = /(?:(Bought|Took|You found)|Sold|Stashed|You dropped) (\d+) (\w+)\b(?!, but)/g;

// Few moves are followed by a view, so what a player holds is kept up from their results.
function holdings(held, event, text) {
  const inventory = /Inventory: ([^.]+)\./.exec(text)?.[1];
  const carried = new Map(inventory ? [...inventory.matchAll(/(\d+) (\w+)/g)].map(([, units, good]) => [good, Number(units)]) : held.carried);
  for (const [, gained, units, good] of text.matchAll(TRANSFER)) carried.set(good, (carried.get(good) ?? 0) + (gained ? 1 : -1) * units);
  const hasTravelled = !event.view && /^ok: Day \d/.test(text);
  return {
    carried,
    bank: Number(/, bank (\d+)/.exec(text)?.[1] ?? (hasTravelled ? Math.floor((held.bank * 103) / 100) : held.bank)),
    health: text.includes("hit and died") ? "0" : /Health (\d+)/.exec(text)?.[1] ?? held.health,
  };
}

function market(events) {
  const days = new Map();
  let day, place, cash, debt, news, held = {};
  for (const event of events) {
    const text = event.refused && !event.fallback ? "" : event.view ?? event.result ?? "";
    held = holdings(held, event, text);
    const arrival = /Day (\d+)(?: of \d+)?, ([^.]+)\./.exec(text), prices = /Prices: ([^.]+)\./.exec(text);
    if (arrival && prices) {
      [, day, place] = arrival;
      news = /News: [^.]+\./.exec(text)?.[0];
      days.set(day, prices[1].split(", ").map((pair) => pair.split(" ")));
    }
    cash = /Cash (\d+)/.exec(text)?.[1] ?? cash;
    debt = /, debt (\d+)/.exec(text)?.[1] ?? debt;
  }
  if (!days.size) return null;
  const amount = (text) => text && figure(Number(text));
  // A subclass may have a view that does not state them.
  const carried = held.health && held.carried;
  const rows = days.get(day).map(([good, price], n) => {
    const past = [...days.values()].map((prices) => Number(prices[n][1]));
    const low = Math.min(...past), span = Math.max(...past) - low || 1;
    const points = past.map((value, at) => [4 + (at * 150) / Math.max(past.length - 1, 1), 22 - ((value - low) / span) * 18]);
    const line = svg("svg", { viewBox: "0 0 160 26", class: "line prices hue-0", "aria-hidden": "true" },
      svg("polyline", { points: points.join(" ") }), svg("circle", { cx: points.at(-1)[0], cy: points.at(-1)[1], r: 3 }));
    return [good, Number(price), line, ...(carried ? [carried.get(good) ?? 0] : [])];
  });
  return card("Market",
    tiles([["Day", day], ["Place", place], ["Cash", amount(cash)], ["Debt", amount(debt)],
      ["Bank", held.health && figure(held.bank)], ["Health", held.health]]),
    news && note(news), table(["Good", "Price", "So far", ...(carried ? ["Carried"] : [])], rows));
}

function splendor(events) {
  const state = Object.assign({}, ...events.map((event) => event.drawing));
  return state.supply && splendorTable(state, events.find((event) => event.labels).labels);
}

const IMAGE = /!\[([^\]]*)\]\(\s*<?([^\s)>]+)[^)]*\)/g;

function prose(text, images) {
  const picture = ([, caption, target]) => {
    const name = target.replace(/^(\.\.?\/)+/, "");
    const data = [`results/${name}`, name].map((path) => images.get(path)).find(Boolean);
    // Browsers tell raster formats by their content, and this type rules out SVG.
    return h("figure", {}, data ? h("img", { src: `data:image/png;base64,${data}`, alt: caption }) : note(`Not in the log: ${target}`),
      h("figcaption", {}, caption));
  };
  return text.split(/\n\s*\n|\n(?=#+ )|(?<=^#+ .*)\n/m).map((block) => {
    const heading = /^(#+) (.*)/.exec(block), words = block.replace(IMAGE, "").trim();
    if (heading) return h(heading[1].length > 1 ? "h4" : "h3", {}, heading[2]);
    const rows = words.split("\n").filter((row) => !/^[-|: ]+$/.test(row)).map((row) => row.split("|").slice(1, -1));
    const body = /^\|.*\n[-|: ]+\n/.test(words) ? table(rows[0], rows.slice(1)) : words && h("p", {}, words);
    return [body, [...block.matchAll(IMAGE)].map(picture)];
  });
}

function paper(events, all) {
  const collected = (from, key) => new Map(from.flatMap((event) => Object.entries(event.value?.[key] ?? {})));
  const texts = collected(events, "texts");
  const name = ["results/paper.md", "results/results.md", "proposal.md", "idea.md"].find((path) => texts.has(path));
  return name && card(`Handed in: ${name}`, h("article", {}, prose(texts.get(name), collected(all, "images"))));
}

const drawings = new Map([["drugwars", market], ["splendor", splendor], ["mlr-bench", paper]]);

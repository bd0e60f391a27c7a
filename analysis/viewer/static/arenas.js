// Each arena's state, drawn from the events up to a move. `all` is the whole episode.
"use strict";

function market(events) {
  const days = new Map();
  let day, place, cash, debt, view, news;
  for (const event of events) {
    if (event.kind === "acted") view = null;
    if (event.kind === "observed") view = event.view;
    const text = event.refused && !event.fallback ? "" : event.view ?? event.result ?? "";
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
  const carried = view && /Inventory: ([^.]+)\./.exec(view)?.[1].split(", ").map((pair) => pair.split(" "));
  const rows = days.get(day).map(([good, price], n) => {
    const past = [...days.values()].map((prices) => Number(prices[n][1]));
    const low = Math.min(...past), span = Math.max(...past) - low || 1;
    const points = past.map((value, at) => [4 + (at * 150) / Math.max(past.length - 1, 1), 22 - ((value - low) / span) * 18]);
    const line = svg("svg", { width: 160, height: 26, class: "line hue-0", "aria-hidden": "true" },
      svg("polyline", { points: points.join(" ") }), svg("circle", { cx: points.at(-1)[0], cy: points.at(-1)[1], r: 3 }));
    return [good, Number(price), line, ...(carried ? [Number(carried.find(([, name]) => name === good)?.[0] ?? 0)] : [])];
  });
  return card("Market",
    tiles([["Day", day], ["Place", place], ["Cash", amount(cash)], ["Debt", amount(debt)],
      ["Bank", amount(/bank (\d+)/.exec(view)?.[1])], ["Health", /Health (\d+)/.exec(view)?.[1]]]),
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

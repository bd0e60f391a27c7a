"""The viewer in Chromium, on a run of about 250,000 calls.

CPU times, of the server and of the page's own thread, hold on a busy machine too.
"""

import asyncio
import json
import os
import shutil
import tempfile
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path
from statistics import median
from urllib.parse import urlencode

from aiohttp import ClientSession

from kibitz.analysis.viewer import serving
from kibitz.engine.log.events import Finished
from kibitz.engine.log.reader import Store

from ..table import Row

TRIES = 3
_LAST_CALL = (
    "SELECT max(id) FROM events WHERE (trial, round, stream) = (?, ?, ?) AND +kind = 'replied'"
)
# Playwright's own waits poll too slowly to time with.
_DRAWN = """async (what) => {
  const end = performance.now() + 60_000;
  do {
    await new Promise(requestAnimationFrame);
    if (performance.now() > end) throw new Error(document.body.innerText);
  } while (!document.querySelector(what));
}"""


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--viewer-run", type=Path, help="A large run that is already made.")


def measure(options: Namespace) -> list[Row]:
    from ..large_run import make

    with tempfile.TemporaryDirectory() as scratch:
        if (run := options.viewer_run) is None:
            make(run := Path(scratch, "run.db"))
        return asyncio.run(_timed(run))


async def _prepared(address: str, *question: object) -> float:
    """Seconds until the answer is whole. It asks seldom, so that asking adds little."""
    began = time.perf_counter()
    async with ClientSession() as client:
        while True:
            async with client.get(f"{address}data", params={"q": json.dumps(question)}) as reply:
                if not (await reply.json())["pending"]:
                    return time.perf_counter() - began
            await asyncio.sleep(1)


def _cpu_s() -> float:
    return sum(os.times()[:4])


async def _timed(run: Path) -> list[Row]:
    from playwright.async_api import async_playwright

    with Store(run) as store:
        later = (pair for pair in store.every(Finished) if pair[0].round > 1)
        place, _ = max(later, key=lambda pair: pair[1].seats[0].moves)
        call = store.value(_LAST_CALL, place)
    trial = {"trial": place.trial}
    cases = [
        ("list of runs", "runs", {}, "table"),
        ("run", "run", {}, ".chart"),
        ("contrasts", "contrasts", {}, ".contrast"),
        ("episodes, by score", "episodes", {"sort": "-Score"}, "table"),
        ("trials", "trials", {}, "table"),
        ("transcripts of a trial", "trial", trial, "table"),
        ("players", "players", trial, "table"),
        ("influence", "influence", trial, ".map"),
        ("memory", "memory", trial, ".panels"),
        ("longest episode", "stream", place._asdict(), ".episode"),
        ("its last request", "request", place._asdict() | {"call": call}, "#exact"),
        ("search, common phrase", "search", {"q": "cocaine"}, ".hit"),
        ("search, absent phrase", "search", {"q": "tulip mania"}, ".card"),
        ("search, a word of the format", "search", {"q": "content"}, ".card"),
    ]
    rows = []
    async with serving(run) as address, async_playwright() as playwright:
        for work, page, given in ("findings", "findings", []), ("search", "search", ["tulip"]):
            before = _cpu_s()
            wall_s = await _prepared(address, page, run.name, given)
            figures = {"server_cpu_ms": (_cpu_s() - before) * 1000, "median_ms": wall_s * 1000}
            rows.append({"work": f"preparing {work}, once, in the background", **figures})
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = await browser.new_page()
        tools = await page.context.new_cdp_session(page)

        async def clocks() -> tuple[float, float, float]:
            metrics = (await tools.send("Performance.getMetrics"))["metrics"]
            (busy_s,) = (one["value"] for one in metrics if one["name"] == "ThreadTime")
            return time.process_time(), busy_s, time.perf_counter()

        for work, view, at, drawn in cases:
            tries = []
            for _ in range(TRIES):
                # From a new page each time, so that the browser has kept no answer.
                await page.goto("about:blank")
                await page.goto(f"{address}#/search")
                await page.wait_for_selector("h1")
                await tools.send("Performance.enable")
                began = await clocks()
                await page.goto(f"{address}#/{view}?{urlencode({'run': run.name} | at)}")
                await page.evaluate(_DRAWN, drawn)
                tries.append([(b - a) * 1000 for a, b in zip(began, await clocks(), strict=True)])
            medians = map(median, zip(*tries, strict=True))
            figures = dict(zip(("server_cpu_ms", "page_cpu_ms", "median_ms"), medians, strict=True))
            rows.append({"work": work, **figures, "target_ms": 500})
    return rows

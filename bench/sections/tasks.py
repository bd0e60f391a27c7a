"""Loading 100,000 tasks, and the CPU of a ranked search as its pool grows tenfold."""

import csv
import json
import sqlite3
from argparse import Namespace
from contextlib import closing
from itertools import accumulate
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from time import process_time

from ..table import Row

_TASKS = 100_000
_POOLS = (100, 1_000, 10_000, 100_000)
_SEARCHES = 100
_VOCABULARY = [f"w{n}" for n in range(50_000)]


def measure(options: Namespace) -> list[Row]:
    # Words by Zipf's law, and texts as long as a school problem with its solution.
    dice, weights = Random(1), [*accumulate(1 / (n + 1) for n in range(len(_VOCABULARY)))]
    texts = [
        " ".join(dice.choices(_VOCABULARY, cum_weights=weights, k=100)) for _ in range(_TASKS + 200)
    ]
    with TemporaryDirectory() as folder:
        return [*_loading(Path(folder), texts), *_searching(texts), *_playing(Path(folder))]


def _loading(folder: Path, texts: list[str]) -> list[Row]:
    from kibitz.arenas.tasks import Tasks
    from kibitz.arenas.tasks.options import TaskOptions
    from kibitz.engine import World

    tasks = [{"input": t[:220], "target": f"{t[220:]}\n#### {n}"} for n, t in enumerate(texts)]
    (folder / "t.jsonl").write_text("".join(json.dumps(task) + "\n" for task in tasks[:_TASKS]))
    with (folder / "t.csv").open("w", newline="") as file:
        csv.writer(file).writerows([tasks[0], *(task.values() for task in tasks[:_TASKS])])
    rows = []
    for name in ("t.jsonl", "t.csv"):
        began = process_time()
        Tasks(TaskOptions(file=str(folder / name), scorer="number", held_out=100)).start(World(0))
        rows.append({"case": f"load {_TASKS:,}, {name[2:]}", "ms": 1e3 * (process_time() - began)})
    return rows


def _searching(texts: list[str]) -> list[Row]:
    """Each round adds as many records as it makes searches, and indexing them counts."""
    from kibitz.channels.tools import HistoryTools
    from kibitz.engine import Action, Document
    from kibitz.engine.history.search import Indexes
    from kibitz.engine.prompts import Prompts

    documents = [Document(f"d{n}", text, round=1) for n, text in enumerate(texts)]
    queries, indexes, rows = [text[:220] for text in texts[-_SEARCHES:]], Indexes(), []
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE pool USING fts5(text)")
        for before, size in zip((0, *_POOLS), _POOLS, strict=False):
            indexes.search(documents[: size - _SEARCHES], "w1", 1)
            indexes.next_round()
            pool, began = documents[:size], process_time()
            ranked = lambda text, limit, pool=pool: indexes.search(pool, text, limit)  # noqa: E731
            tools = HistoryTools(pool, _SEARCHES, lambda _: None, Prompts(), ranked)
            for query in queries:
                tools.call(Action("search_history", {"text": query}))
            ms = 1e3 * (process_time() - began) / _SEARCHES
            db.executemany("INSERT INTO pool VALUES (?)", zip(texts[before:size]))
            began, best = process_time(), "SELECT rowid FROM pool(?) ORDER BY rank LIMIT 5"
            for query in queries[:5]:
                db.execute(best, [" OR ".join({*query.split()})]).fetchall()
            row = {"case": f"search {size:,}", "ms": ms, "times": rows and ms / rows[-1]["ms"]}
            rows.append(row | {"FTS5 ms": 1e3 * (process_time() - began) / 5})
    rows[0]["times"] = None
    return rows


def _playing(folder: Path) -> list[Row]:
    """A whole run, whose every episode makes a search."""
    from kibitz.engine import run

    lines, rows = (folder / "t.jsonl").read_text().splitlines(True), []
    (folder / "few.jsonl").write_text("".join(lines[:1000]))
    for rounds in (2, 10, 100):
        study = {"arenas": ["tasks"], "conditions": ["social"], "rounds": rounds, "repeats": 1}
        study["options"] = {"tasks": {"file": str(folder / "few.jsonl"), "scorer": "number"}}
        study["agents"] = {"crowd": {"model": "script/memoriser", "count": 20}}
        began = process_time()
        run(study | {"history": {"delivery": "play"}}, folder / f"{rounds}.db")
        ms = 1e3 * (process_time() - began) / (100 * rounds)
        rows.append({"case": f"an episode of {100 * rounds:,}", "ms": ms})
    rows[2]["times"] = rows[2]["ms"] / rows[1]["ms"]
    return rows[1:]  # The first pays for the imports.

"""Reading a large run, and a small one beside Inspect AI. Only `process_s` counts imports."""

import sys
import tempfile
from argparse import ArgumentParser, Namespace
from contextlib import chdir
from pathlib import Path

from kibitz.engine import run

from .. import large_run, peers
from ..play_workload import study
from ..processes import ROOT, UV_RUN, Ran, announce, execute, execute_module, expect, serving
from ..table import Row
from .study import KIBITZ

_STEPS = 50
_INSPECT = (*UV_RUN, ROOT / "bench" / "inspect_reading.py")


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--large-run", type=Path, help="one that bench.large_run made earlier")
    # Inspect writes some 50 calls a second, so 250,000 would take it over an hour.
    parser.add_argument("--inspect-episodes", type=int, default=40, help=f"of {_STEPS} calls each")


def measure(options: Namespace) -> list[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        if not (large := options.large_run):
            large_run.make(large := Path(scratch, "large.db"))
        announce("frames and reports of the large run")
        rows = [_frame(large, "episodes"), _frame(large, "calls")]
        rows.append(_row("report", execute(KIBITZ, "report", large)))
        page = Path(scratch, "report.html")
        rows.append(_row("report as a page", execute(KIBITZ, "report", large, "--out", page)))
        if peers.available():
            return rows + _beside_inspect(Path(scratch), options.inspect_episodes)
    print("no Inspect: it needs uv", file=sys.stderr)
    return rows


def _beside_inspect(scratch: Path, episodes: int) -> list[Row]:
    announce(f"kibitz and Inspect on {episodes * _STEPS:,} calls of workload W")
    with serving("mock") as server, chdir(ROOT / "bench"):
        small = run(study(server.url, episodes, _STEPS), scratch / "small.db")
    execute(*_INSPECT, "write", scratch / "logs", peers.FOLDER, episodes, _STEPS)
    ran = execute(*_INSPECT, "read", scratch / "logs")
    theirs = _row("W: Inspect events_df", ran) | ran.json()
    ours = _frame(small, "calls") | {"reading": "W: calls frame"}
    for row in (ours, theirs):
        expect(row["reading"], row["rows"], episodes * _STEPS)
    return [theirs, ours | {"times_faster": theirs["seconds"] / ours["seconds"]}]


def _frame(path: Path, table: str) -> Row:
    ran = execute_module("bench.read_frame", path, table)
    return _row(f"{table} frame", ran) | ran.json()


def _row(name: str, ran: Ran) -> Row:
    return {"reading": name, "process_s": ran.wall_s, "cpu_s": ran.cpu_s}

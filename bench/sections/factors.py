"""The analysis of a run of about 250,000 calls with three factors, start-up included."""

import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

from .. import large_run
from ..processes import announce, execute
from ..table import Row
from .study import KIBITZ, Size

SIZE = Size(agents=5, rounds=8, repeats=3, days=30)
FACTORS = """
[sweep]
"history.calls" = [10, 20]
"history.own_traces" = [false, true]
"options.drugwars.max_actions" = [400, 500]
"""


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--factor-run", type=Path, help="where `factors` keeps its run, to use again"
    )


def measure(options: Namespace) -> list[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        if not (run := options.factor_run or Path(scratch, "factors.db")).exists():
            large_run.make(run, SIZE, FACTORS)
        announce("its analysis")
        calls = execute(KIBITZ, "export", run, "calls").lines
        by = "compare", "--by", "history.calls"
        commands = [("report",), ("report", "--json"), by, (*by, "--metric", "dollars")]
        ran = {" ".join(words): execute(KIBITZ, *words, run) for words in commands}
    return [
        {"command": name, "calls": calls, "process_s": own.wall_s, "cpu_s": own.cpu_s}
        for name, own in ran.items()
    ]

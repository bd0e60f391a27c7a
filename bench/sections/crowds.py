"""A run and its report with 100 agents on a sparse graph and with 1,000, net of start-up."""

import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..processes import announce, execute, log_bytes
from ..table import Row
from .study import KIBITZ

STUDY = """
conditions = ["social"]
rounds = 20
repeats = 1
agents.crowd = {{ model = "script/{script}", count = {count} }}
"""
SPARSE = 'history.network = { kind = "regular", degree = 4 }\n'
NK = 'arenas = ["nk"]\noptions.nk.n = 10\n'
CASES = {
    "nk": ("copier", NK + SPARSE + 'channels = ["latest"]'),
    "nk, advice and generations": (
        "copier",
        NK + SPARSE + 'channels = ["advice"]\ngenerations = { every = 2, inherit = ["advice"] }',
    ),
    "donor, no network": ("reciprocator", 'arenas = ["donor"]'),
}
SIZES = 6, 100, 1000
"""The first stands for start-up."""


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--crowd", choices=CASES, help="crowds: only this case")


def measure(options: Namespace) -> list[Row]:
    return [_row(case) for case in CASES if options.crowd in (None, case)]


def _row(case: str) -> Row:
    script, settings = CASES[case]
    cpu_s, logs = [], []
    with tempfile.TemporaryDirectory() as scratch:
        for count in SIZES:
            announce(f"{case}, {count:,} agents")
            study = Path(scratch, f"{count}.toml")
            study.write_text(settings + STUDY.format(script=script, count=count))
            cpu_s.append(execute(KIBITZ, "run", study, "--out", study.with_suffix(".db")).cpu_s)
            logs.append(log_bytes(study.with_suffix(".db")))
    each = [(cpu_s[n] - cpu_s[0]) / (SIZES[n] - SIZES[0]) for n in (1, 2)]
    return {
        "case": case,
        "cpu_s": cpu_s[1],
        "cpu_s_x10": cpu_s[2],
        "net_ratio": 10 * each[1] / each[0],
        "log_MB_x10": logs[2] / 1e6,
        "log_ratio": logs[2] / logs[1],
    }

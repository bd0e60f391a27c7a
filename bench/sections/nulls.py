"""False verdicts and coverage where there is nothing to find, and power where there is."""

from argparse import ArgumentParser, Namespace
from itertools import product

from ..processes import announce
from ..table import Row


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--studies", type=int, default=10_000, help="for each cell of `nulls`")


def measure(options: Namespace) -> list[Row]:
    from .. import battery  # Other sections measure memory, which NumPy would add to.

    rows: list[Row] = []
    for kind, scores in product(battery.KINDS, battery.SCORES):
        announce(name := f"{kind}; {scores}")
        row: Row = {"verdict; scores": name}
        for repeats in (3, 5, 10):
            false, covered = battery.null(kind, scores, repeats, options.studies)
            row |= {f"false_%_{repeats}": 100 * false, f"cover_%_{repeats}": 100 * covered}
        row["extended_%"] = 100 * battery.extended(kind, scores, options.studies)
        if kind in ("Δ", "a factor"):
            row["advised"], found = battery.planted(kind, scores, options.studies // 5)
            row["found_%"] = 100 * found
        rows.append(row)
    return rows

"""CPU and peak memory net of start-up, and the log, at a usual size and at ten times it."""

from argparse import ArgumentParser, Namespace
from random import randrange

from .. import peers
from ..processes import BenchError, announce, execute_module
from ..table import Row


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--only", default="", metavar="TEXT", help="growth: cases with this text")
    parser.add_argument("--seed", type=int, help="growth: the studies' seed (default: a fresh one)")


def measure(options: Namespace) -> list[Row]:
    # Imported here, since a child's peak RSS starts from that of the benchmark's own process.
    from ..shapes import FLOOR, SHAPES

    known = [*SHAPES, *[FLOOR] * peers.available(), "command python", "command line"]
    if not (cases := [case for case in known if options.only in case]):
        raise BenchError(f"no case holds {options.only!r}. Choose from {', '.join(known)}.")
    seed = randrange(10**6) if options.seed is None else options.seed
    rows = []
    for case in cases:
        announce(f"{case}, seed {seed}")
        rows += execute_module("bench.grow", case, seed).json()
    return rows

"""The log's bytes for each call of workload W, from episodes of one step to a thousand."""

from argparse import Namespace

from ..processes import announce, execute_module
from ..table import Row

STEPS = (1, 2, 3, 5, 10, 60, 200, 1000)
CALLS = 6000


def measure(options: Namespace) -> list[Row]:
    rows = []
    for steps in STEPS:
        announce(f"T={steps}")
        figures = execute_module("bench.play_workload", CALLS // steps, steps).json()
        rows.append({"N": CALLS // steps, "T": steps, "log_B/call": figures["disk_bytes_per_call"]})
    return rows

"""Workload W (N episodes at once, of T calls each) after start-up, beside a floor and peers."""

import sys
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from statistics import median
from typing import NamedTuple

from .. import peers
from ..processes import announce, execute_module, expect
from ..table import Row


class Shape(NamedTuple):
    episodes: int
    steps: int
    runs: int = 5


PEER_SHAPE = Shape(10, 60)
SHAPES = (PEER_SHAPE, Shape(50, 60), Shape(50, 200), Shape(1000, 60, runs=2))

_PEER_SETS = {"all": tuple(peers.PEERS), "cheapest": peers.CHEAPEST, "none": ()}
_SCRIPTS = {"floor": peers.FLOOR, **peers.PEERS}


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--peers", choices=_PEER_SETS, default="all", help="default: all")


def measure(options: Namespace) -> list[Row]:
    if peers.available():
        floor, rivals = ["floor"], _PEER_SETS[options.peers]
    else:
        print("no floor or peers: they need uv", file=sys.stderr)
        floor, rivals = [], ()
    cases = [(client, PEER_SHAPE) for client in rivals]
    cases += [(client, shape) for shape in SHAPES for client in ("kibitz", *floor)]

    samples = defaultdict(list)
    # Interleaved, so that a drift in the machine's speed falls on every client alike.
    for turn in range(max(shape.runs for shape in SHAPES)):
        for client, shape in cases:
            if turn < shape.runs:
                samples[client, shape].append(_sample(client, shape))
    rows = {case: _medians(*case, found) for case, found in samples.items()}

    cpu = {case: row["cpu_ms/call"] for case, row in rows.items()}
    for shape in SHAPES:
        row, own = rows["kibitz", shape], cpu["kibitz", shape]
        if floor:
            row["over_floor"] = own / cpu["floor", shape]
        if rivals:
            row["under_best_peer"] = min(cpu[rival, PEER_SHAPE] for rival in rivals) / own
    return list(rows.values())


def _sample(client: str, shape: Shape) -> dict[str, float]:
    episodes, steps, _ = shape
    announce(f"{client}, N={episodes}, T={steps}")
    if client == "kibitz":
        figures = execute_module("bench.play_workload", episodes, steps).json()
    else:
        figures = peers.measure(_SCRIPTS[client], episodes, steps)
    expect(f"calls made by {client}", figures["calls"], episodes * steps)
    return figures


def _medians(client: str, shape: Shape, samples: list[dict[str, float]]) -> Row:
    def middle(figure: str) -> float:
        return median(sample[figure] for sample in samples)

    cpu = [sample["cpu_ms_per_call"] for sample in samples]
    return {
        "client": client,
        "N": shape.episodes,
        "T": shape.steps,
        "cpu_ms/call": median(cpu),
        "range": f"{min(cpu):.3g}-{max(cpu):.3g}" if len(cpu) > 1 else None,
        "calls/s": middle("calls_per_s"),
        "log_B/call": middle("disk_bytes_per_call"),
        "rss_MiB": middle("peak_rss_mib"),
        "request_kB": middle("request_bytes_mean") / 1000,
    }

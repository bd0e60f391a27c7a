"""Measures one case of `growth`: `python -m bench.grow CASE SEED` prints a list of rows."""

import json
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from functools import partial
from itertools import product
from pathlib import Path
from shutil import copy
from statistics import median_low
from typing import NamedTuple

from kibitz.analysis import export, report, status
from kibitz.engine import plan, run
from kibitz.replay import diff, fork, replay

from . import peers
from .processes import ROOT, execute, expect, log_bytes, peak_rss_mib, serving
from .sections.study import KIBITZ
from .shapes import COMMANDED, FLOOR, LONG_EPISODES, SHAPES, START_UP, Shape, settled
from .table import Row

# How much the start-up of two processes can differ. A smaller net figure gives no ratio.
_START_UP_NOISE_S = 0.1
_RUNS = 3


class Used(NamedTuple):
    cpu_s: float
    mib: float | None
    log_bytes: int = 0
    calls: int = 0
    sent_bytes: int = 0


def _used(work: Callable[[], object]) -> Used:
    def peak() -> float:
        return peak_rss_mib(resource.getrusage(resource.RUSAGE_SELF))

    mib, began = peak(), time.process_time()
    work()
    return Used(time.process_time() - began, peak() - mib)


def _apart(work: Callable[[], object]) -> Used:
    """In a copy of this process, which has its imports and a peak memory of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(_used, work).result()


def _row(case: str, shape: Shape, usual: Used, large: Used) -> Row:
    return {
        "case": case,
        "size": f"{shape.usual} {shape.varied}",
        "cpu_s": usual.cpu_s,
        "cpu_s_x10": large.cpu_s,
        "ratio": large.cpu_s / usual.cpu_s if usual.cpu_s else None,
        "sent_ratio": large.sent_bytes / usual.sent_bytes if usual.calls else None,
        "MiB": usual.mib,
        "MiB_x10": large.mib,
        "log_MB": usual.log_bytes / 1e6 or None,
        "log_MB_x10": large.log_bytes / 1e6 or None,
        "B/call_x10": large.log_bytes / large.calls if large.calls else None,
    }


def _study(case: str, seed: int) -> list[Row]:
    shape, found = SHAPES[case], ([], [])
    with serving(shape.server) as server:
        run(settled(shape, min(shape.usual, 2), server.url, seed), "start-up.db")
        # Interleaved, so that a drift in the machine's speed falls on both sizes alike.
        for turn, large in product(range(_RUNS), (False, True)):
            size = shape.usual * (10 if large else 1)
            before, out = server.counts(), Path(f"{size}-{turn}.db")
            used = _apart(partial(run, settled(shape, size, server.url, seed + size), out))
            calls, sent = (count - before[name] for name, count in server.counts().items())
            found[large].append(Used(used.cpu_s, used.mib, log_bytes(out), calls, sent))
    return [_row(case, shape, *map(median_low, found))]


def _floor(case: str, seed: int) -> list[Row]:
    """The long episodes again, with no framework."""
    shape = SHAPES[LONG_EPISODES]

    def used(steps: int) -> Used:
        ran = peers.measure(peers.FLOOR, len(shape.study(steps)["agents"]), steps)
        calls = ran["calls"]
        cpu_s, sent = ran["cpu_ms_per_call"] * calls / 1000, ran["request_bytes_mean"] * calls
        return Used(cpu_s, None, ran["disk_bytes_per_call"] * calls, calls, sent)

    runs = [(used(shape.usual), used(shape.usual * 10)) for _ in range(_RUNS)]
    return [_row(case, shape, *map(median_low, zip(*runs, strict=True)))]


def _exported(path: str) -> int:
    return sum(1 for _ in export(path, "calls"))


def _verified(path: str) -> None:
    expect("difference", replay(path).difference, None)


def _commands(
    shape: Shape, size: int, url: str, seed: int
) -> dict[str, tuple[Callable[[], object], list]]:
    """Each command in Python and as words. Both fork at the last round, each into its own file."""
    study, file = settled(shape, size, url, seed + size), f"{size}.toml"
    Path(file).write_text("\n".join(_toml(key, value) for key, value in study.items()))
    ours, theirs = f"python-{size}.db", f"{size}.db"
    return {
        "plan": (partial(plan, study), [file]),
        "run": (partial(run, study, ours), [file]),
        "status": (partial(status, ours), [theirs]),
        "replay": (partial(_verified, ours), [theirs]),
        "export": (partial(_exported, ours), [theirs, "calls"]),
        "report": (partial(report, ours), [theirs]),
        "fork": (
            partial(fork, ours, f"fork-{ours}", size, channel="leaderboard"),
            [theirs, "--out", f"fork-{theirs}", "--round", size, "--channel", "leaderboard"],
        ),
        "diff": (partial(diff, ours, ours), [theirs, theirs]),
    }


def _toml(key: str, value: object) -> str:
    if isinstance(value, dict):
        return "\n".join(_toml(f'{key}."{name}"', inner) for name, inner in value.items())
    return f"{key} = {json.dumps(value)}"


def _command_rows(case: str, seed: int) -> list[Row]:
    with serving(COMMANDED.server) as server:
        sizes = COMMANDED.usual, COMMANDED.usual * 10
        tiny = _commands(START_UP, START_UP.usual, server.url, seed)
        sized = [_commands(COMMANDED, size, server.url, seed) for size in sizes]
        prefix = "python-" if case == "command python" else ""
        rows = []
        for name, (call, words) in tiny.items():
            if prefix:
                call()
                found = [_apart(commands[name][0]) for commands in sized]
            else:
                base = execute(KIBITZ, name, *words)
                found = [
                    Used(ran.cpu_s - base.cpu_s, ran.peak_rss_mib - base.peak_rss_mib)
                    for ran in (execute(KIBITZ, name, *commands[name][1]) for commands in sized)
                ]
            if name in ("run", "fork"):
                logs = (Path(f"{'fork-' * (name == 'fork')}{prefix}{size}.db") for size in sizes)
                found = [
                    u._replace(log_bytes=log_bytes(log)) for u, log in zip(found, logs, strict=True)
                ]
            row = _row(f"{case} {name}", COMMANDED, *found)
            is_noise = not prefix and found[0].cpu_s < _START_UP_NOISE_S
            rows.append(row | {"ratio": None} if is_noise else row)
    return rows


if __name__ == "__main__":
    case, seed = sys.argv[1], int(sys.argv[2])
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        # Named by a relative path, since every event names its arena.
        for arena in "workload.py", "wordy.py":
            copy(ROOT / "bench" / arena, arena)
        measure = _study if case in SHAPES else _floor if case == FLOOR else _command_rows
        print(json.dumps(measure(case, seed)))

"""Runs each thing measured, and each server, in a fresh process."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
_ENV = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "tests")])}
UV_RUN = "uv", "run", "--python", sys.executable
"""Left to itself, uv may give another framework another Python, and so another speed."""


class BenchError(Exception):
    """The work was not done as described, so its figures would mislead."""


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise BenchError(f"{what}: expected {wanted}, found {found}")


def announce(step: str) -> None:
    print(f"measuring {step}", file=sys.stderr, flush=True)


class Ran(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_rss_mib: float
    lines: int
    """How many it printed."""
    tail: bytes
    """The last line."""

    def json(self):
        return json.loads(self.tail)


def execute(*command: object, env: dict[str, str] | None = None) -> Ran:
    """Run a command, which must succeed, and return what its process used."""
    words = list(map(str, command))
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        began = time.perf_counter()
        with subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stdout=output, stderr=errors, env=env
        ) as child:
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
        wall_s = time.perf_counter() - began
        output.seek(0)
        errors.seek(0)
        if child.returncode:
            said = (output.read()[-2000:] + errors.read()[-2000:]).decode(errors="replace")
            raise BenchError(f"`{shlex.join(words)}` ended with {child.returncode}:\n{said}")
        # Never held whole, since on Linux a child's peak RSS starts from its parent's.
        lines, tail = 0, b""
        for line in output:
            lines, tail = lines + 1, line
    return Ran(wall_s, usage.ru_utime + usage.ru_stime, peak_rss_mib(usage), lines, tail)


def execute_module(module: str, *arguments: object) -> Ran:
    return execute(sys.executable, "-m", module, *arguments, env=_ENV)


def peak_rss_mib(usage) -> float:
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def log_bytes(run: Path) -> int:
    """The size of a run, with any write-ahead file left beside it."""
    return sum(file.stat().st_size for file in run.parent.glob(f"{run.name}*"))


class Server:
    """A process that prints its URL, answers each input line with its counts, and ends at EOF."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process
        self.url = self._line()

    def counts(self) -> dict[str, int]:
        print(file=self._process.stdin, flush=True)
        return json.loads(self._line())

    def _line(self) -> str:
        if line := self._process.stdout.readline().strip():
            return line
        raise BenchError("the model server has stopped")


@contextmanager
def serving(name: str, *arguments: object) -> Iterator[Server]:
    """Start one of `bench.servers`."""
    command = [sys.executable, "-m", f"bench.servers.{name}", *map(str, arguments)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=_ENV) as process:
        yield Server(process)

"""Runs one command in the sandbox, and stops it at the first limit that it passes."""

import asyncio
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import anyio
import msgspec
from anyio import to_thread
from msgspec import Struct

from ...errors import Suspension
from ...tasks import first_of, shielded
from ...workspace_options import MB, WorkspaceOptions
from .bubblewrap import IN_MEMORY, TRIAL_S, Box, cannot_start, confined
from .process_handles import end, open_handle

_MAX_COMMAND_BYTES = 120_000
_LOOK_EVERY_S = 0.05
_SHARE_SPENT_LOOKING = 0.1
# The greeting tells a sandbox that failed from a command that did.
_GREETING = b"confined\n"
_GREET = 'echo confined && read _ && exec bash -c "$0" </dev/null'
_RESIDENT = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap):\s+(\d+)", re.MULTILINE)
_PROPORTIONAL = re.compile(rb"^(?:Pss_Anon|Pss_Shmem|SwapPss):\s+(\d+)", re.MULTILINE)
_THREADS = re.compile(rb"^Threads:\s+(\d+)", re.MULTILINE)


class Ran(Struct):
    status: int | None
    output: str
    stopped: str | None = None


class _Output:
    """The start and the end of what a command prints."""

    def __init__(self, options: WorkspaceOptions) -> None:
        self._options = options
        self._head = self._tail = b""
        self._bytes = 0

    async def follow(self, pipe: asyncio.StreamReader) -> str | None:
        kept = 4 * self._options.output_chars  # The most bytes that as many characters take.
        while chunk := await pipe.read(2**16):
            self._head += chunk[: kept - len(self._head)]
            self._tail = (self._tail + chunk)[-kept:]
            self._bytes += len(chunk)
            if self._bytes > self._options.printed_mb * MB:
                return "output"
        return None

    def text(self) -> str:
        chars = self._options.output_chars
        head, tail = (end.decode(errors="replace") for end in (self._head, self._tail))
        if self._bytes == len(self._head) and len(head) <= chars:
            return head
        gap = f"\n[cut: {self._bytes} bytes in all]\n"
        return head[: chars // 4] + gap + tail[-(chars - chars // 4 - len(gap)) :]


async def run_command(
    command: str, box: Box, options: WorkspaceOptions, is_full: Callable[[], bool]
) -> Ran:
    """No process of the command outlives this call."""
    if "\0" in command or len(command.encode()) > _MAX_COMMAND_BYTES:
        return Ran(126, f"A command is at most {_MAX_COMMAND_BYTES} bytes, with no NUL.")
    output = _Output(options)
    with TemporaryFile() as report:
        process, first, handle = await _start(command, box, report)
    assert process.stdin and process.stdout
    process.stdin.write(b"\n")
    process.stdin.close()
    reading = partial(output.follow, process.stdout)
    watching = partial(_watch, lambda: _passed(first, options) or ("size" if is_full() else None))
    stopped = "time"
    try:
        with anyio.move_on_after(options.command_s):
            stopped = await first_of(reading, watching)
    finally:
        # The kernel reports the end of a box's first process only after that of all the others.
        await shielded(end(handle))
        await shielded(process.communicate())
    if not stopped and process.returncode == 128 + signal.SIGXFSZ:
        stopped = "size"
    return Ran(None if stopped else process.returncode, output.text(), stopped)


async def _start(
    command: str, box: Box, report: IO[bytes]
) -> tuple[asyncio.subprocess.Process, int, int]:
    """A sandbox that waits for a line before it runs the command.

    Also the id of its first process, and a handle on that.
    """
    try:
        process = await asyncio.create_subprocess_exec(
            *confined(box, ["sh", "-c", _GREET, command], report.fileno()),
            env={},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[report.fileno()],
            start_new_session=True,
        )
    except OSError as error:
        raise Suspension(cannot_start(error)) from None
    assert process.stdin and process.stdout
    try:
        with anyio.fail_after(TRIAL_S):
            await process.stdout.readuntil(_GREETING)
        report.seek(0)
        first = msgspec.json.decode(report.read())["child-pid"]
        _look_inside(first)  # A box that cannot be measured would have no limits.
        return process, first, open_handle(first)
    except BaseException as error:
        process.stdin.close()
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await shielded(process.wait())
        if not isinstance(error, Exception):
            raise
        said = getattr(error, "partial", b"").decode(errors="replace").strip()
        raise Suspension(cannot_start(said or str(error) or "it did not answer")) from None


async def _watch(look: Callable[[], str | None]) -> str | None:
    took_s, own_thread = 0.0, anyio.CapacityLimiter(1)
    while True:
        await anyio.sleep(max(_LOOK_EVERY_S, min(took_s / _SHARE_SPENT_LOOKING, 1)))
        began = time.monotonic()
        if passed := await to_thread.run_sync(look, limiter=own_thread):
            return passed
        took_s = time.monotonic() - began


def _look_inside(first: int) -> tuple[list[Path], list["os.statvfs_result"]]:
    """A box's processes, and its folders in memory."""
    root = Path(f"/proc/{first}/root")
    processes = [path for path in (root / "proc").iterdir() if path.name.isdigit()]
    return processes, [os.statvfs(f"{root}{folder}") for folder in IN_MEMORY]


def _passed(first: int, options: WorkspaceOptions) -> str | None:
    """Which limit the processes of a box have passed together, if any."""
    try:
        processes, disks = _look_inside(first)
    except OSError:  # It has just ended.
        return None
    statuses = _read(processes, "status")
    if sum(map(int, _THREADS.findall(statuses))) > options.processes:
        return "processes"
    # Each file takes about a kilobyte of the kernel's memory beside its content.
    files = sum(
        (d.f_blocks - d.f_bfree) * d.f_frsize + (d.f_files - d.f_ffree) * 1024 for d in disks
    )
    left_kb = (options.memory_mb * MB - files) // 1024
    # The quick figure counts what forks share once for each. The exact one is slow.
    if sum(map(int, _RESIDENT.findall(statuses))) <= left_kb:
        return None
    exact = _PROPORTIONAL.findall(_read(processes, "smaps_rollup"))
    return "memory" if sum(map(int, exact)) > left_kb else None


def _read(processes: list[Path], name: str) -> bytes:
    texts: list[bytes] = []
    for process in processes:
        with suppress(OSError):
            texts.append((process / name).read_bytes())
    return b"".join(texts)

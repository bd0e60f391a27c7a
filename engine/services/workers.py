"""Runs slow or outside code in other processes, so that it stalls no episode."""

import asyncio
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from cachetools import FIFOCache
from msgspec import Raw

from ..arena import Need
from ..errors import Divergence, Suspension, Unusable
from ..log.events import Computed, encode
from ..log.journal import Request, Stream
from ..plugins.blame import is_own
from ..study.resolved import ResolvedStudy
from ..tasks import shielded

T = TypeVar("T")

ARENA_SEAT = -1
"""An arena's requests are kept apart from its players'."""

_MAX_ANSWER_BYTES = 2**26
_TIMEOUT_S = 600
_MOST_PROCESSES = 8
_REMEMBERED_ANSWERS = 4096
_SHOWN_BYTES = 160


class _Process:
    def __init__(self, folder: Path) -> None:
        self.queued = 0
        self._folder = folder
        self._turn = asyncio.Lock()
        self._process: asyncio.subprocess.Process | None = None

    async def call(self, request: bytes) -> bytes:
        self.queued += 1
        try:
            async with self._turn:
                line = await self._exchange(request)
        finally:
            self.queued -= 1
        if line.startswith(b"-"):
            raise Suspension(f"the arena's own code failed:\n{msgspec.json.decode(line[1:])}")
        return line[1:-1]

    async def _exchange(self, request: bytes) -> bytes:
        process = self._process = self._process or await asyncio.create_subprocess_exec(
            *(sys.executable, "-B", "-P", "-X", "utf8", "-m", "kibitz.engine.services.worker_main"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            limit=_MAX_ANSWER_BYTES,
            cwd=self._folder,
            env=os.environ | {"PYTHONHASHSEED": "0"},
            start_new_session=True,
        )
        assert process.stdin and process.stdout
        try:
            async with asyncio.timeout(_TIMEOUT_S):
                process.stdin.write(request + b"\n")
                return await process.stdout.readuntil()
        except asyncio.CancelledError:
            await self.close()  # Its answer would otherwise go to the next request.
            raise
        except (TimeoutError, asyncio.IncompleteReadError, asyncio.LimitOverrunError) as error:
            await self.close()
            raise Suspension(f"a worker process gave no answer ({type(error).__name__})") from None

    async def close(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(ProcessLookupError):
                process.kill()
            await shielded(process.communicate())


class _Answer:
    def __init__(self) -> None:
        self.turn = asyncio.Lock()
        self.body: bytes | None = None


class Workers:
    """The service `worker`. A request is a function as `module:name`, then its arguments."""

    def __init__(self, resolved: ResolvedStudy) -> None:
        count = min(os.cpu_count() or 1, _MOST_PROCESSES)
        self._processes = [_Process(resolved.registry.folder) for _ in range(count)]
        self._answers = FIFOCache[bytes, _Answer](_REMEMBERED_ANSWERS)
        self._files = resolved.registry.files

    async def meet(self, stream: Stream, need: Need[Any]) -> Any:
        module = str(need.request[0]).partition(":")[0]

        async def perform(request: Request) -> Computed:
            try:
                answer = await self._answer(request.body, need.affinity)
            except Suspension as error:
                if f"No module named {module.partition('.')[0]!r}" not in str(error):
                    raise
                raise Unusable(f"Install {module}, or put its folder on PYTHONPATH") from None
            return request.answered(Computed, value=Raw(answer))

        if not is_own(module):
            self._files.add_need(module, need.request[1:])
        event = await stream.effect(ARENA_SEAT, as_parts(need.request), b"]", perform)
        if not is_own(module) and self._files.doubts_answers:
            logged, now = (
                bytes(event.value),
                await self._answer(encode(need.request), need.affinity),
            )
            if msgspec.json.decode(now) != msgspec.json.decode(logged):
                sides = (side[:_SHOWN_BYTES].decode(errors="replace") for side in (logged, now))
                raise Divergence(stream.place, stream.seq - 1, "a Need's answer differs", *sides)
        return msgspec.json.decode(event.value)

    async def _answer(self, request: bytes, affinity: int | None) -> bytes:
        if affinity is not None:
            return await self._processes[affinity % len(self._processes)].call(request)
        # The functions are pure, so episodes that ask the same share one answer.
        shared = self._answers.setdefault(sha256(request).digest(), _Answer())
        async with shared.turn:
            if shared.body is None:
                idlest = min(self._processes, key=lambda process: process.queued)
                shared.body = await idlest.call(request)
        return shared.body

    async def close(self) -> None:
        for process in self._processes:
            await process.close()


async def in_a_worker(folder: Path, function: Callable[..., T], *arguments: object) -> T:
    """Call a function of kibitz's that runs an arena, whose outside code must stay out of here."""
    worker = _Process(folder)
    try:
        answer = await worker.call(
            encode((f"{function.__module__}:{function.__name__}", *arguments))
        )
    finally:
        await worker.close()
    return msgspec.json.decode(answer, type=function.__annotations__["return"])


def as_parts(request: Sequence[object]) -> list[bytes]:
    """A JSON list without its end, so that a request which extends the last is stored as such."""
    return [(b"," if index else b"[") + encode(item) for index, item in enumerate(request)]

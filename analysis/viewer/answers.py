"""Answers a page's questions. What is slow is `pending` while it goes on in the background."""

import asyncio
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import anyio
import msgspec
from anyio import to_thread

from ...engine.errors import BadInput, unknown
from ...engine.log.events import Place, encode
from . import pages, streams
from .runs import Json, Run, RunFolder
from .search import Words
from .state import pulse, state

T = TypeVar("T")

_SLICE_S = 0.02
_PAGES: dict[str, tuple[Callable[..., Any], Any]] = {
    "pulse": (pulse, tuple[()]),
    "state": (state, tuple[()]),
    "overview": (pages.overview, tuple[()]),
    "seats": (pages.seats, tuple[()]),
    "labels": (pages.labels, tuple[()]),
    "trial": (pages.trial, tuple[str]),
    "memory": (pages.memory, tuple[str]),
    "influence": (pages.influence, tuple[str]),
    "players": (pages.players, tuple[str]),
    "stream": (streams.stream, tuple[Place]),
    "request": (streams.request, tuple[Place, int]),
}


class _Analysis(NamedTuple):
    pulse: str = ""
    found: Json = {}
    rests_until: float = 0
    """So that a run which keeps growing is not analysed without a break."""


class Answers:
    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._words: dict[str, Words] = defaultdict(Words)
        self._analyses: dict[str, _Analysis] = defaultdict(_Analysis)
        self._tasks: dict[tuple[str, str], asyncio.Task[None]] = {}
        # Threads that read SQLite side by side would wait for the interpreter's lock at each row.
        self._turns = anyio.CapacityLimiter(1)

    async def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)
        for words in self._words.values():
            words.close()

    async def answer(self, question: str) -> bytes:
        """A question is a page's name, a run's name and the page's arguments, in JSON."""
        page, name, arguments = msgspec.json.decode(question, type=tuple[str, str, list[Any]])
        if page == "names":
            return encode(self._folder.names())
        if page == "runs":
            return encode(
                await to_thread.run_sync(pages.listing, self._folder, limiter=self._turns)
            )
        if page == "findings":
            return encode(await self._findings(name))
        if page == "search":
            (words,) = _checked(arguments, tuple[str])
            found = await self._read(name, lambda run: self._words[name].search(run.store, words))
            self._start(self._index, name)
            return encode(found)
        if page not in _PAGES:
            raise unknown("page", page, _PAGES)
        read, types = _PAGES[page]
        body = await self._read(name, lambda run: encode(read(run, *_checked(arguments, types))))
        if page == "overview":
            self._start(self._index, name)
        return body

    async def _read(self, name: str, read: Callable[[Run], T]) -> T:
        def work() -> T:
            with self._folder.open(name) as run:
                return read(run)

        return await to_thread.run_sync(work, limiter=self._turns)

    def _start(self, job: Callable[[str], Coroutine[Any, Any, None]], name: str) -> None:
        """Unless it is under way."""
        if (key := (job.__name__, name)) not in self._tasks or self._tasks[key].done():
            self._tasks[key] = asyncio.create_task(job(name))

    async def _index(self, name: str) -> None:
        # A search meets the same error, and shows it.
        with suppress(BadInput):
            while await self._read(name, lambda r: self._words[name].extend(r.store, _SLICE_S)) < 1:
                pass

    async def _findings(self, name: str) -> Json:
        now, last = await self._read(name, pulse), self._analyses[name]
        if (is_stale := now != last.pulse) and time.monotonic() >= last.rests_until:
            self._start(self._analyse, name)
        return last.found | {"pending": is_stale}

    async def _analyse(self, name: str) -> None:
        with suppress(BadInput):
            now, began = await self._read(name, pulse), time.monotonic()
            command = sys.executable, "-P", "-m", f"{__package__}.findings", self._folder.path(name)
            done = await anyio.run_process(command, check=False)
            said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            problem = {"problem": said or f"its process ended with status {done.returncode}."}
            found = problem if done.returncode else msgspec.json.decode(done.stdout)
            self._analyses[name] = _Analysis(now, found, 2 * time.monotonic() - began)


def _checked(arguments: list[Any], types: Any) -> tuple[Any, ...]:
    try:
        return msgspec.convert(arguments, types)
    except msgspec.ValidationError as error:
        raise BadInput(f"this link is incomplete ({error}). Start again at Runs.") from None

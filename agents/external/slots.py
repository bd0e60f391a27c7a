"""Bounds how many streams run harnesses or users' agents at once: each is a process or thread."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack

import anyio
from anyio.abc import TaskGroup

from ...engine.log.events import Place
from ...engine.log.journal import Stream
from ...engine.spending.cap import Traffic

Close = Callable[[], Awaitable[None]]


class Slots:
    def __init__(self, count: int, launches: TaskGroup, traffic: Traffic) -> None:
        self.launches, self.traffic = launches, traffic
        self._free = anyio.Semaphore(count)
        self._seated: dict[Place, dict[int, Close]] = {}

    async def take(self, stream: Stream, seat: int, close: Close) -> None:
        """Seat a player until its stream ends or another takes its place, and then close it.

        One slot serves a whole stream, or half-seated tables could block each other.
        """

        async def release() -> None:
            async with AsyncExitStack() as stack:
                stack.callback(self._free.release)
                for end in self._seated.pop(stream.place).values():
                    stack.push_async_callback(end)

        if stream.place not in self._seated:
            await self._free.acquire()
            self._seated[stream.place] = {}
            stream.cleanups.append(release)
        seats = self._seated[stream.place]
        if seats.get(seat, close) != close:
            await seats[seat]()
        seats[seat] = close

"""A semaphore whose limit can change and whose waiters pass in order of priority."""

import asyncio
from heapq import heappop, heappush
from itertools import count
from typing import Any

from ..errors import Suspension

Priority = int | tuple[int, ...]
"""Lower goes first. All who wait at one gate give the same form."""


class Gate:
    def __init__(self, limit: int) -> None:
        self.limit: int = limit
        self.active: int = 0
        self._waiters: list[tuple[Any, int, float, asyncio.Future[None]]] = []
        self._arrivals = count()

    @property
    def waiting(self) -> int:
        return len(self._waiters)

    async def enter(self, priority: Priority = 0, cost: float = 0) -> None:
        """Wait for a place. `cost` is for a subclass that rations something else too."""
        if not self._waiters and self._fits(cost):
            return self._take(cost)
        waiter = asyncio.get_running_loop().create_future()
        heappush(self._waiters, (priority, next(self._arrivals), cost, waiter))
        self.admit()
        try:
            return await waiter
        except asyncio.CancelledError:
            if not waiter.cancelled() and not waiter.exception():
                self.give_back(cost)
            raise

    def leave(self) -> None:
        self.active -= 1
        self.admit()

    def give_back(self, cost: float) -> None:
        """Leave without having used the place."""
        self.leave()

    def admit(self) -> None:
        while self._waiters and (self._waiters[0][3].done() or self._fits(self._waiters[0][2])):
            *_, cost, waiter = heappop(self._waiters)
            if not waiter.done():
                self._take(cost)
                waiter.set_result(None)

    def suspend_all(self, reason: str) -> None:
        while self._waiters:
            if not (waiter := self._waiters.pop()[3]).done():
                waiter.set_exception(Suspension(reason))

    def _fits(self, cost: float) -> bool:
        return self.active < self.limit

    def _take(self, cost: float) -> None:
        self.active += 1

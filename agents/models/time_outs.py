"""Time-outs for many calls on one timer.

A timer for each call, whether aiohttp's or asyncio's, would discard a reply that came in time while
the loop was busy. It also costs about 2% more CPU on workload W.
"""

import asyncio
from math import inf
from typing import Any

from msgspec import Struct

_BETWEEN_CHECKS_S = 0.01
"""Checks come no more often than this, since each goes through all the calls in flight."""


class _TimeOut(Struct, eq=False):
    task: asyncio.Task[Any]
    due_at: float
    earlier_cancellations: int
    running: set["_TimeOut"]
    """It is among these until its block ends or its time runs out."""

    def __enter__(self) -> None:
        self.running.add(self)

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self in self.running:
            self.running.remove(self)
        # If the task was cancelled for another reason too, that comes first.
        elif self.task.uncancel() <= self.earlier_cancellations and kind is asyncio.CancelledError:
            raise TimeoutError


class TimeOuts:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._running: set[_TimeOut] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._check_at = inf

    def after(self, seconds: float) -> _TimeOut:
        """For a `with` block, which raises TimeoutError if it lasts longer than this."""
        task, due_at = asyncio.current_task(self._loop), self._loop.time() + seconds
        assert task
        if due_at < self._check_at:
            self._set_timer(due_at)
        return _TimeOut(task, due_at, task.cancelling(), self._running)

    def close(self) -> None:
        self._set_timer(inf)

    def _check_soon(self) -> None:
        """After the calls whose replies have just been read, as they are after a busy spell."""
        self._loop.call_soon(self._check, self._loop.time())

    def _check(self, now: float) -> None:
        for overdue in [each for each in self._running if each.due_at <= now]:
            self._running.remove(overdue)
            overdue.task.cancel()
        next_at = min((each.due_at for each in self._running), default=inf)
        self._set_timer(max(next_at, now + _BETWEEN_CHECKS_S))

    def _set_timer(self, check_at: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._check_at = check_at
        self._timer = self._loop.call_at(check_at, self._check_soon) if check_at < inf else None

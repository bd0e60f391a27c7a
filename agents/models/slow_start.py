"""Under a cap, risks few calls on a model whose bills are unknown, or whose replies get lost."""

import asyncio

from ...engine.spending.gate import Gate

_PLACES_PER_REPLY = 16
_LOSSES_IN_AN_OUTAGE = 4
_SHORTEST_PAUSE_S = 0.25
_LONGEST_PAUSE_S = 30.0
_SHORTEST_OUTAGE_S = 30.0


class SlowStart(Gate):
    """One call goes first, and each reply makes more places. In an outage, one goes at a time."""

    def __init__(self, deadline_s: float) -> None:
        super().__init__(1)
        self._deadline_s = deadline_s
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._losses = 0
        """Since the last reply."""
        self._first_reply_at: float | None = None
        self._first_loss_at = self._taken_at = self._resume_at = 0.0
        self._given_up: str | None = None

    def answered(self, is_usable: bool) -> None:
        self._losses, self._given_up = 0, None
        if is_usable:
            self.limit += _PLACES_PER_REPLY
            self._first_reply_at = self._first_reply_at or self._loop.time()

    def lost(self, why: str) -> None:
        now = self._loop.time()
        if not self._losses:
            self._first_loss_at = now
        self._losses += 1
        outage_s = now - self._first_loss_at
        self._resume_at = now + min(max(outage_s / 2, _SHORTEST_PAUSE_S), _LONGEST_PAUSE_S)
        # As with retries, an outage is waited out for as long as the model had been working.
        worked_s = self._first_loss_at - (self._first_reply_at or self._first_loss_at)
        if self._is_out and outage_s > min(max(worked_s, _SHORTEST_OUTAGE_S), self._deadline_s):
            self._given_up = why

    def admit(self) -> None:
        if self._given_up:
            self.suspend_all(self._given_up)
        super().admit()
        if self._timer:
            self._timer.cancel()
        self._timer = self._loop.call_at(self._due_at, self.admit) if self._waiters else None

    @property
    def _is_out(self) -> bool:
        return self._losses >= _LOSSES_IN_AN_OUTAGE

    @property
    def _due_at(self) -> float:
        """When one more call may go without a place, so that a call that hangs blocks nothing."""
        return self._taken_at + _LONGEST_PAUSE_S if self.active else self._resume_at

    def _fits(self, cost: float) -> bool:
        has_place = self.active < self.limit and not self._is_out
        return not self._given_up and (has_place or self._loop.time() >= self._due_at - 1e-6)

    def _take(self, cost: float) -> None:
        self.active += 1
        self._taken_at = self._loop.time()

"""Holds the dollar cap: a call is sent only if its worst case fits beside all the others'."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable
from contextlib import contextmanager

from anyio import CancelScope

from ..errors import Suspension
from ..log.events import Place
from ..log.usage import Usage
from ..printing import dollars
from ..study.settings import Limits
from .bill import Bill, Charge
from .gate import Gate

_ROUNDING_USD = 1e-9
_SHARE_AT_RISK = 0.5
"""Of what is left. A call that is lost counts at its worst case, and an outage loses them all."""


class Budget(Gate):
    """The run's one queue of calls. Each needs a place, and under a cap room for its worst case."""

    def __init__(self, limits: Limits, bill: Bill) -> None:
        super().__init__(limits.concurrency)
        self.cap_usd, self.bill = limits.usd, bill
        self.input_tokens = self.cached_tokens = 0
        """In this session's replies."""
        self.overdrawn_by = "a reply cost more than its worst case"
        self._was_passed = self.cap_usd is not None and bill.usd > self.cap_usd
        self._open_usd = 0.0
        self._reached: str | None = None

    @property
    def waiting_for_money(self) -> int:
        return self.waiting if self.active < self.limit else 0

    @property
    def used_usd(self) -> float:
        """What the cap has lost for good: all that it counts but the calls in flight."""
        return self.bill.usd + self.bill.doubtful_usd - self._open_usd

    @property
    def overrun(self) -> str | None:
        """By how much the cap has been passed, and why."""
        if self.cap_usd is None or (excess := self.bill.usd - self.cap_usd) <= _ROUNDING_USD:
            return None
        why = "that was spent before this session" if self._was_passed else self.overdrawn_by
        return (
            f"{dollars(self.bill.usd)} is spent, which passes the cap of ${self.cap_usd:,.10g} "
            f"by {dollars(excess)}, because {why}"
        )

    def spare_usd(self, calls: int) -> float:
        """What each of so many calls may hold without waiting for the others."""
        assert self.cap_usd is not None
        return (self.cap_usd - self.used_usd) * _SHARE_AT_RISK / min(calls, self.limit)

    def count_unpriced(self, model: str, cost: Callable[[Usage], float | None]) -> None:
        """A cap that is added later covers the replies from before their model had a price."""
        if self.cap_usd is not None:
            self.bill.hold(sum(cost(usage) or 0 for usage in self.bill.unheld.pop(model, ())))

    def settle(self, charge: Charge) -> None:
        """Take the outcome of an attempt, and free what it had reserved but did not use."""
        self.bill.add(charge)
        self._open_usd -= charge.held_usd

    def give_back(self, cost: float) -> None:
        self.settle(Charge("failed", held_usd=cost))
        self.leave()

    def admit(self) -> None:
        super().admit()
        if self._waiters and not self.active:
            # Cheaper calls stop too, or their trials would run ahead on what is left.
            why = self.overrun or (
                f"the next call could cost ${self._waiters[0][2]:,.4g} and pass the cap of "
                f"${self.cap_usd:,.10g}"
            )
            self._reached = self._reached or f"{why}. Raise limits.usd"
            self.suspend_all(self._reached)

    def _fits(self, cost: float) -> bool:
        if self.cap_usd is not None:
            room_usd = self.spare_usd(1) if self.active else self.cap_usd - self.used_usd
            if self._open_usd + cost > room_usd + _ROUNDING_USD:
                return False
        return self.active < self.limit and not self._reached

    def _take(self, cost: float) -> None:
        self.active += 1
        if cost:
            self.bill.add(Charge("reserved", held_usd=cost))
            self._open_usd += cost


class Traffic:
    def __init__(self, limits: Limits, bill: Bill) -> None:
        self.budget = Budget(limits, bill)
        self.in_flight: Counter[str] = Counter()
        """Calls that have been sent, by model."""
        self.retrying: dict[str, str] = {}
        """Why a model's latest attempt failed, until one succeeds."""
        self.queues: list[Callable[[], Iterable[str]]] = []
        """Each says what an endpoint's calls are waiting for."""
        self.awaited: set[Place] = set()
        """The games of people, whose calls go before the others."""
        self.people_asked: Callable[[], list[str]] = list
        """Who has a page with something to answer."""
        self.slowest_reply_s = 0.0
        self.stopped: str | None = None
        self._scopes: set[CancelScope] = set()

    def stop(self, reason: str) -> None:
        """Send nothing more. Calls in flight are paid for, so they may finish."""
        self.stopped = self.stopped or reason

    @contextmanager
    def until_given_up(self) -> Generator[None]:
        """For a call outside any stream's task, which cancelling the streams would not reach."""
        with CancelScope() as scope:
            self._scopes.add(scope)
            try:
                yield
            finally:
                self._scopes.remove(scope)

    def give_up(self) -> None:
        for scope in self._scopes:
            scope.cancel()

    def check(self) -> None:
        if self.stopped:
            raise Suspension(self.stopped)

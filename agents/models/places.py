"""Estimates how many calls an endpoint works on at once, from its refusals and its replies."""

from collections import deque
from itertools import dropwhile
from math import ceil, inf, log

from msgspec import Struct

_FIRST_LIMIT = 32
_STEP_S = 0.1
"""Long enough for a refusal to come back before the limit rises again."""
_ANSWERS_PER_STEP = 4
_ANSWERS_BEFORE_PROBING = 16
_ANSWERS_PER_REFUSAL = 320
_ANSWERS_BETWEEN_CHANCE_RUNS = 80
_CHANCE_OF_A_WRONG_CUT = 2e-5
_CHANCE_OF_A_WRONG_END_TO_A_PROBE = 0.05
_FEWEST_STRAYS, _MOST_STRAYS = 0.005, 0.25
_REMEMBERED = 1000
_SHORTEST_WORK_S = 0.1
"""Replies quicker than this wait for our own CPU, which says nothing about the server."""
_QUEUED_PER_PLACE = 1.5
_CONNECTING_S = 0.5
_SURELY_UNQUEUED = 4
_LATENCIES_KEPT = 8
_ANSWERS_PER_PERIOD = 24


class Attempt(Struct, gc=False):
    sent_at: float
    level: int
    """How many were in flight when it was sent, itself included."""
    is_unordered: bool
    """Whether new connections were being opened, which takes uneven times."""
    is_probe: bool = False
    """Whether it is among the first above a level at which the endpoint was full."""
    is_refused: bool = False
    has_ended: bool = False
    is_begun: bool = False
    """Whether the server is known to have begun work on it."""


class Places:
    """The limit doubles until the endpoint is full, drops to what it accepts, and is probed up.

    A stray refusal does not depend on how many calls are in flight. A full endpoint refuses every
    call from some level up, so it shows as a run of refusals that is too long to be chance.
    """

    def __init__(self, most: int) -> None:
        self.limit = min(_FIRST_LIMIT, most)
        self.in_flight = self._peak = 0
        self._most, self._connecting_until = most, -inf
        self._queue = _SilentQueue()
        self._recent = deque[Attempt](maxlen=_REMEMBERED)
        # Until more is known, strays are taken to be common.
        self._strays, self._outcomes = 1.0, 5.0
        self._step, self._step_at, self._answers_due = self.limit, inf, 0
        self._patience = _ANSWERS_BEFORE_PROBING
        self._cut_at, self._cut_to, self._floor = -inf, 0, 1
        self._probes_left, self._since_a_run = 0, inf
        self._run_began_at: float | None = None
        """While nothing sent since then has been answered."""

    @property
    def has_a_queue(self) -> bool:
        return self._queue.most < inf

    def widen(self, now: float) -> float:
        """For when the limit holds a call back. Gives the time after which to ask again."""
        most = min(self._most, self._queue.most)
        if self._run_began_at and self.limit < self._floor:
            most = min(most, self._floor)
        elif self._answers_due > 0:
            return inf
        if self.limit >= most:
            return inf
        if 4 * self._peak < 3 * self.limit:  # The present limit has yet to be tried.
            return _STEP_S
        if now >= self._step_at:
            self.limit = int(min(self.limit + self._step, most))
            self._step, self._step_at = min(2 * self._step, self._most), inf
            self._answers_due = max(self.limit // 2, _ANSWERS_PER_STEP) if self._cut_to else 0
        self._step_at = min(self._step_at, now + _STEP_S)
        return self._step_at - now

    def sending(self, now: float) -> Attempt:
        self.in_flight += 1
        if is_peak := self.in_flight > self._peak:
            self._peak, self._step_at = self.in_flight, now + _STEP_S
            if self._queue.is_young:
                self._connecting_until = now + _CONNECTING_S
        attempt = Attempt(now, self.in_flight, is_peak or now < self._connecting_until)
        if self._probes_left and attempt.level > self._cut_to:
            self._probes_left, attempt.is_probe = self._probes_left - 1, True
        self._recent.append(attempt)
        self._queue.waiting.append(attempt)
        return attempt

    def ended(self, attempt: Attempt) -> None:
        self.in_flight -= 1
        attempt.has_ended = True
        self._queue.at_work -= attempt.is_begun

    def answered(self, attempt: Attempt, now: float) -> None:
        self._answers_due -= 1
        self._since_a_run += 1
        self._count(0)
        if self._run_began_at and attempt.sent_at > self._run_began_at:
            self._run_began_at = None
        self._queue.answered(attempt, self.in_flight, now)
        if self.has_a_queue:
            self.limit = int(min(self._queue.most, self.limit if self._cut_to else self._most))

    def is_stray(self, attempt: Attempt, times: int) -> bool:
        """Take the refusal of a call that has now been refused so many times."""
        attempt.is_refused = True
        if attempt.sent_at <= self._cut_at and attempt.level > self.limit:
            return False
        chance = _CHANCE_OF_A_WRONG_END_TO_A_PROBE if attempt.is_probe else _CHANCE_OF_A_WRONG_CUT
        needed = self._telling_run(chance)
        if max(self._run_up_to(attempt), times) < needed:
            self._count(1)
            return True
        if not self._run_began_at:
            self._strays = max(self._strays - needed + 1, 0)  # Those that began this run.
            if not attempt.is_probe:
                # Runs that keep coming are a limit per minute, which also refuses single calls.
                self._strays /= 2 if self._since_a_run < _ANSWERS_BETWEEN_CHANCE_RUNS else 1
                self._since_a_run = 0
        return False

    def cut(self, others: int, now: float) -> bool:
        """Fall to the other calls that hold a place. False if that many are refused too."""
        if not self._run_began_at:
            self._run_began_at = now
            # Probes that keep finding the same limit become rare.
            is_as_before = abs(others - self._cut_to) <= 1 + self._cut_to // 4
            rarest = _ANSWERS_PER_REFUSAL * self._telling_run(_CHANCE_OF_A_WRONG_END_TO_A_PROBE)
            self._patience = (
                min(2 * self._patience, rarest) if is_as_before else _ANSWERS_BEFORE_PROBING
            )
            # A limit per minute refuses everything at once, which says little about places.
            self._floor = max(min(self._queue.places, self.limit) // 2, 1)
        self._cut_at = now
        self.limit = self._cut_to = min(self.limit, max(others, 1))
        self._probes_left = self._telling_run(_CHANCE_OF_A_WRONG_END_TO_A_PROBE)
        self._step, self._step_at, self._answers_due = 1, inf, self._patience
        if others < self._floor:
            self._patience = self._answers_due = _ANSWERS_PER_STEP
        return others >= self._floor

    def _run_up_to(self, last: Attempt) -> int:
        """How many in a row were refused, leaving out the calls that found the endpoint emptier."""
        run, level = 0, last.level
        for attempt in dropwhile(lambda other: other is not last, reversed(self._recent)):
            if attempt.is_refused and attempt.level >= level - 1:
                run, level = run + 1, min(level, attempt.level)
            elif attempt.level >= level:
                break
        return run

    def _count(self, strays: int) -> None:
        self._strays += strays - self._strays / _REMEMBERED
        self._outcomes += 1 - self._outcomes / _REMEMBERED

    def _telling_run(self, chance: float) -> int:
        """So many strays in a row come only with this chance."""
        share = min(max(self._strays / self._outcomes, _FEWEST_STRAYS), _MOST_STRAYS)
        return ceil(log(chance, share))


class _SilentQueue:
    """Finds a server that makes calls wait rather than refuse them, taking them in order.

    Just before the shortest latency ago, it was at work on each call that it has answered since,
    and on each that one of those has overtaken. So it has about that many places. It is judged
    afresh in each period, since a hitch on the way makes it seem to have more.
    """

    def __init__(self) -> None:
        self.places = 0
        self.most = inf
        """The calls to keep in flight, once some are known to have waited."""
        self.at_work = 0
        self.waiting = deque[Attempt]()
        """Those sent after every call that has been answered."""
        self._answered_at = deque[float]()
        self._unqueued_s = deque[float](maxlen=_LATENCIES_KEPT)
        self._unqueued_level, self._latencies_due = _SURELY_UNQUEUED, 0
        self._begin_period(0)
        self._least_in_flight = 0  # The first period is too short to judge by.

    @property
    def is_young(self) -> bool:
        return not self._ends_at

    def answered(self, attempt: Attempt, in_flight: int, now: float) -> None:
        while not (attempt.is_begun or attempt.is_unordered):
            overtaken = self.waiting.popleft()
            overtaken.is_begun = True
            self.at_work += not overtaken.has_ended
        is_unqueued = attempt.level <= self._unqueued_level and not attempt.is_unordered
        if is_unqueued or not self._unqueued_s:
            self._unqueued_s.append(now - attempt.sent_at)
            self._latencies_due -= 1
        self._answered_at.append(now)
        shortest_s = min(self._unqueued_s)
        while self._answered_at[0] <= now - max(shortest_s, _SHORTEST_WORK_S):
            self._answered_at.popleft()
        at_work = self.at_work + len(self._answered_at)
        self._most_at_work = max(self._most_at_work, at_work)
        if self._latencies_due <= 0:
            self.places = max(self.places, at_work)
        self._least_in_flight = min(self._least_in_flight, in_flight)
        self._answers += 1
        if self._answers >= _ANSWERS_PER_PERIOD and now >= self._ends_at:
            sent = min(self._least_in_flight, attempt.level)
            if sent > 2 * self._most_at_work + 2 and shortest_s >= _SHORTEST_WORK_S:
                # The queue is emptied for a while to time the work again, in case it takes longer.
                self.places = self._most_at_work
                self.most = self._unqueued_level = max(self.places // 4, min(self.places, 4))
                self._latencies_due = _LATENCIES_KEPT
            # Long enough for a call that is sent now to overtake the others, if it can.
            self._begin_period(now + max(now - attempt.sent_at, shortest_s))
        if self.most < inf and self._latencies_due <= 0:
            self.most = ceil(_QUEUED_PER_PLACE * self.places) + 1

    def _begin_period(self, ends_at: float) -> None:
        self._ends_at, self._answers = ends_at, 0
        self._most_at_work, self._least_in_flight = 0, inf

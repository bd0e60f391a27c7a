"""When a failed call is tried again, and for how long."""

from collections import Counter
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import TYPE_CHECKING, TypeVar

from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception,
    wait_exponential,
    wait_random,
)

from ...engine.diagnostics import logger
from ...engine.study.settings import Model
from .wire.errors import ProviderError

if TYPE_CHECKING:
    from .client import Call

T = TypeVar("T")

_ATTEMPTS = 5
_ATTEMPTS_IF_THROTTLED = 14
"""Enough for the waits to outlast a limit per minute."""
_ATTEMPTS_IF_OTHERS_PASS = 20
_ATTEMPTS_IF_PAID = {"filtered": 3, "mangled": 5}
"""These are billed each time, and may well fail in the same way again."""
_NO_SPARE_CAPACITY = (408, 429, 503)
"""At the flex tier these are routine and free, so they are waited out until the deadline."""
_SHORTEST_DEADLINE_S = 1800
_GIVEN_UP_IN_AN_OUTAGE = 32

_backoff = wait_exponential(multiplier=0.5, max=10) + wait_random(0, 0.25)
# A stray refusal says nothing about the next call, and the throttle sees to a full endpoint.
_backoff_if_throttled = wait_exponential(multiplier=1 / 16, max=10) + wait_random(0, 0.05)


class RetryPolicy:
    """One model's retry policy, which learns from all of its calls."""

    def __init__(self, settings: Model) -> None:
        self.deadline_s = settings.deadline_s or max(_SHORTEST_DEADLINE_S, 3 * settings.attempt_s)
        self.first_answer_at = self.last_answer_at = 0.0
        self._id, self._attempts = settings.id, settings.attempts
        self._is_flex = settings.service_tier == "flex"
        self._given_up = 0
        self._last_failure = ""

    def answered(self) -> None:
        self.last_answer_at = monotonic()
        self.first_answer_at = self.first_answer_at or self.last_answer_at
        self._given_up = 0

    def gave_up(self, error: ProviderError) -> None:
        """Take the last failure of a call that has seen no answer to any other."""
        if error.cause in ("retry", "rate_limit"):
            self._given_up += 1
            self._last_failure = error.message

    @property
    def outage(self) -> str | None:
        """Why calls fail, once so many have given up that the fault is not their own."""
        return self._last_failure if self._given_up >= _GIVEN_UP_IN_AN_OUTAGE else None

    def left_s(self, sent_at: float) -> float:
        """The time to the deadline of a call that was first sent at this time."""
        return sent_at + self.deadline_s - monotonic()

    async def again(
        self, call: "Call", first: ProviderError, attempt: Callable[[], Awaitable[T]]
    ) -> T:
        """Go on after a call's first failure. Most have none, and are spared the cost of this."""
        async for trying in self._retrying(call):
            with trying:
                if trying.retry_state.attempt_number == 1:
                    raise first
                return await attempt()
        raise AssertionError("tenacity returns or raises")

    def _retrying(self, call: "Call") -> AsyncRetrying:
        failed_at, first_failed_at, causes = 0.0, 0.0, Counter[str]()

        def is_over(state: RetryCallState) -> bool:
            nonlocal failed_at, first_failed_at
            sent_at = call.sent_at
            failed_before_at, failed_at = failed_at or sent_at, monotonic()
            first_failed_at = first_failed_at or failed_at
            causes[cause := _error(state).cause] += 1
            if self._attempts == 1 or causes[cause] == _ATTEMPTS_IF_PAID.get(cause):
                return True
            if state.upcoming_sleep >= self.left_s(sent_at):
                return True
            if self._is_flex and _error(state).status in _NO_SPARE_CAPACITY:
                return False
            # A rate limit lifts with time, so it uses up none of the attempts that a user allows.
            if self._attempts and cause != "rate_limit":
                return causes.total() - causes["rate_limit"] >= self._attempts
            return self._is_over(state, sent_at, first_failed_at, failed_before_at)

        def log(state: RetryCallState) -> None:
            error, wait_s = _error(state), round(state.upcoming_sleep, 2)
            about = {"cause": error.cause, "message": error.message, "wait_s": wait_s}
            logger.info("retrying", **call.stream.place._asdict(), model=self._id, **about)

        return AsyncRetrying(
            retry=_is_passing, wait=_wait_s, stop=is_over, before_sleep=log, reraise=True
        )

    def _is_over(
        self, state: RetryCallState, sent_at: float, first_failed_at: float, failed_before_at: float
    ) -> bool:
        tries = state.attempt_number
        if self.last_answer_at > first_failed_at:
            if tries < _ATTEMPTS_IF_OTHERS_PASS:
                return False
            if self.last_answer_at > failed_before_at:
                return True
        # An outage is waited out for as long as the model had been working: a long run holds on
        # until the deadline, and a wrong address fails in seconds.
        least = _ATTEMPTS_IF_THROTTLED if _error(state).cause == "rate_limit" else _ATTEMPTS
        silent_s = monotonic() - max(sent_at, self.last_answer_at)
        return tries >= least and silent_s > self.last_answer_at - self.first_answer_at


def _error(state: RetryCallState) -> ProviderError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, ProviderError)
    return error


def _wait_s(state: RetryCallState) -> float:
    # A hint of a few milliseconds would use up the attempts before any limit had passed.
    error = _error(state)
    backoff = _backoff_if_throttled if error.cause == "rate_limit" else _backoff
    return max(error.delay_s or 0, backoff(state))


@retry_if_exception
def _is_passing(error: BaseException) -> bool:
    passing = "retry", "rate_limit", *_ATTEMPTS_IF_PAID
    return isinstance(error, ProviderError) and error.cause in passing

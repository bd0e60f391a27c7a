"""A model's allowances per minute: those that the study sets, and those that its headers state."""

import re
from collections.abc import Callable, Mapping
from math import inf

from msgspec import Struct

from ...engine.log.usage import Usage

_Measure = Callable[[Usage], int] | None
"""What a call uses of an allowance. None counts calls."""


def _tokens(usage: Usage) -> int:
    return usage.input + usage.output


_STATED: dict[str, _Measure] = {
    "x-ratelimit-{}-requests": None,
    "x-ratelimit-{}-tokens": _tokens,
    "anthropic-ratelimit-requests-{}": None,
    "anthropic-ratelimit-input-tokens-{}": lambda usage: usage.input - usage.cache_read,
    "anthropic-ratelimit-output-tokens-{}": lambda usage: usage.output,
}
_REPLIES_SEARCHED = 3
_DURATION = re.compile(r"(\d+(?:\.\d+)?)(ms|h|m|s|)")
_UNITS_S = {"h": 3600, "m": 60, "s": 1, "": 1, "ms": 0.001}
_SLACK_S = 0.05
"""Timers fire late and calls wait for the disk, which would otherwise add up to a lower rate."""
_REMEMBERED = 2000
_OUT_PER_NEEDED = 1.25
_LATENCIES_AVERAGED = 100
_NEARLY_FULL = 0.9
_SPARE = 0.05
"""Left unused, since what the calls in flight have drawn is only estimated."""
_DOUBTS_TO_IGNORE = 2


class Share(Struct, gc=False):
    """One call's part of one allowance."""

    allowance: "_Allowance"
    amount: float
    drawn_before: float = 0


class _Allowance:
    """A bucket that refills steadily. A call that is larger than the bucket leaves it in debt."""

    def __init__(self, measure: _Measure, per_s: float = 0) -> None:
        self.measure = measure
        self.per_s: float = per_s
        self.size: float = per_s * _SLACK_S
        self.left = self.at = self.promised = self.drawn = 0.0
        self.is_stated = not per_s
        self.is_ample: bool = False
        self.doubts = 0
        """Answers in a row that the server should have refused, by its own headers."""
        self.doubts_to_ignore = _DOUBTS_TO_IGNORE
        self._stated_as_of = -inf
        self._used = self._bytes = self._calls = 0.0

    def estimate(self, size_bytes: int) -> float:
        if not self.measure:
            return 1
        return size_bytes * (self._used / self._bytes if self._bytes else 1 / 4)

    @property
    def calls_per_s(self) -> float:
        return self.per_s * self._calls / self._used if self._used > 0 else inf

    @property
    def is_ignored(self) -> bool:
        return self.doubts >= self.doubts_to_ignore

    def wait_s(self, size_bytes: int, now: float) -> float:
        if self.doubts and self.is_ignored:
            return 0
        needed = 0.0
        if self.is_stated:
            needed = min(self.estimate(size_bytes) + _SPARE * self.size, _NEARLY_FULL * self.size)
        self.draw(0, now)
        # With nothing promised this is met in time, and otherwise once those calls have gone.
        return (needed + self.promised - self.left) / self.per_s

    def draw(self, amount: float, now: float) -> None:
        refilled = self.left + self.per_s * (now - (self.at or now))
        self.left, self.at = min(refilled, self.size) - amount, now
        self.drawn += amount

    def learn(self, size_bytes: int, used: float) -> None:
        kept = 1 - 1 / _REMEMBERED
        self._used, self._bytes = kept * self._used + used, kept * self._bytes + size_bytes
        self._calls = kept * self._calls + 1

    def restate(self, stated: tuple[float, float, float], drawn: float, as_of: float) -> None:
        """Take what was left when a call arrived, by which time we had drawn so much."""
        if as_of >= self._stated_as_of:
            size, left, per_s = stated
            # One that comes back all at once would seem to refill ever faster until it does.
            is_known = size == self.size and not self.is_ample
            self.size, self.per_s = size, min(per_s, self.per_s) if is_known else per_s
            # Calls leave a share of it unused, so a true allowance is seldom quite empty.
            self.doubts = 0 if left else self.doubts + 1
            self.is_ample = left >= _NEARLY_FULL * self.size or self.is_ignored
            self.left, self.at = left - (self.drawn - drawn), as_of
            self._stated_as_of = as_of


class Rates:
    def __init__(self, requests: int | None, tokens: int | None) -> None:
        given = (None, requests), (_tokens, tokens)
        self.allowances = [_Allowance(measure, n / 60) for measure, n in given if n]
        self.calls = 0
        """Those that hold a place."""
        self.latency_s, self._answers = 0.0, 0
        self._stated: dict[str, _Allowance] = {}
        self._searches_left = _REPLIES_SEARCHED

    def wait_s(self, size_bytes: int, now: float) -> float:
        """Infinite while enough calls are out to use up an allowance: more would only wait."""
        rates = (each.calls_per_s for each in self.allowances if not each.is_ample)
        if self.calls >= _OUT_PER_NEEDED * min(rates, default=inf) * (self.latency_s or inf) + 1:
            return inf
        return max(each.wait_s(size_bytes, now) for each in self.allowances)

    def awaited(self, size_bytes: int, now: float) -> str | None:
        """The allowance that the next call is waiting for, in words."""
        for each in self.allowances:
            if each.wait_s(size_bytes, now) > 0:
                unit = "tokens" if each.measure else "requests"
                source = "the server's headers state" if each.is_stated else "the study sets"
                return f"the limit of {60 * each.per_s:,.0f} {unit} a minute that {source}"
        return None

    def refused(self) -> None:
        """The headers may have been right after all, so it takes more to doubt them again."""
        for allowance in self._stated.values():
            allowance.doubts_to_ignore *= 1 + allowance.is_ignored
            allowance.doubts = 0

    def promise(self, size_bytes: int) -> list[Share]:
        """Set a call's part aside. It counts from when it is sent, so held calls cannot bunch."""
        shares = [Share(each, each.estimate(size_bytes)) for each in self.allowances]
        for share in shares:
            share.allowance.promised += share.amount
        return shares

    def settle(self, shares: list[Share], sent_at: float | None) -> None:
        for share in shares:
            allowance = share.allowance
            allowance.promised -= share.amount
            if sent_at is not None:
                allowance.draw(share.amount, sent_at)
                share.drawn_before = allowance.drawn

    def took(self, latency_s: float) -> None:
        self._answers = min(self._answers + 1, _LATENCIES_AVERAGED)
        self.latency_s += (latency_s - self.latency_s) / self._answers

    def used(self, shares: list[Share], size_bytes: int, usage: Usage | None, now: float) -> None:
        estimates = {share.allowance: share.amount for share in shares}
        for allowance in self.allowances:
            if not allowance.measure:
                allowance.learn(size_bytes, 1)
            elif usage:
                allowance.learn(size_bytes, used := allowance.measure(usage))
                if not allowance.is_stated:
                    allowance.draw(used - estimates[allowance], now)
                elif used > allowance.size:
                    allowance.doubts += _DOUBTS_TO_IGNORE
                    allowance.is_ample |= allowance.is_ignored

    def read(self, headers: Mapping[str, str], shares: list[Share], sent_at: float) -> None:
        if not (self._stated or self._searches_left):
            return
        drawn = {share.allowance: share.drawn_before for share in shares}
        for name in _STATED if self._searches_left else self._stated:
            if stated := _stated(headers, name):
                if name not in self._stated:
                    self._stated[name] = _Allowance(_STATED[name])
                    self.allowances.append(self._stated[name])
                self._stated[name].restate(stated, drawn.get(self._stated[name], 0), sent_at)
        self._searches_left = max(self._searches_left - 1, 0)


def _stated(headers: Mapping[str, str], name: str) -> tuple[float, float, float] | None:
    """An allowance's size, what is left of it, and how much comes back each second."""
    size, left = (headers.get(name.format(part), "") for part in ("limit", "remaining"))
    if not (size.isdecimal() and left.isdecimal() and len(size + left) < 30 and int(size)):
        return None
    per_s = int(size) / 60
    # Some are for less than a minute, which shows in how soon they are full again.
    reset = headers.get(name.format("reset"), "")
    if not _DURATION.sub("", reset):
        full_in_s = sum(float(count) * _UNITS_S[unit] for count, unit in _DURATION.findall(reset))
        per_s = max(per_s, (int(size) - int(left)) / (full_in_s or inf))
    return int(size), int(left), per_s

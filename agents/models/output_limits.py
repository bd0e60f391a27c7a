"""Chooses the output limit of a model's calls.

A reply that is cut off at a limit which the user did not choose has to be drawn again. That keeps
short replies and drops long ones, which changes the scores of a sampled model. So a call has full
room unless money is tight and the model has shown that it needs far less.
"""

from collections import Counter
from math import inf
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from ...engine.log.events import MODELS, Lengths
from .config.routes import Route
from .wire.base import Reply

if TYPE_CHECKING:
    from .client import Call

MOST_TOKENS = 65_536
"""The highest limit that is asked for, unless the user sets one."""
_UNLIMITED_TOKENS = 131_072
"""Where a server is taken to stop a reply that has no limit, if its window is no smaller."""
_EVIDENCE = (200, 4, 1024), (16, 8, 16_384)
"""After so many replies a limit may fall to so many times the longest, but not under so much."""
_SHORT_TOKENS = 256


class OtherLimit(Exception):
    """The call is to be made anew with this output limit, the one argument."""


class OutputLimits:
    """Limits go in powers of two, so that they seldom change while a call waits."""

    def __init__(self, route: Route, known: Lengths) -> None:
        self.known = known
        self._route = route
        self._uncapped: int | None = route.passing_fields().get(route.limit_field)
        self.unlimited_tokens = min(route.window_tokens or _UNLIMITED_TOKENS, _UNLIMITED_TOKENS)
        self._most = MOST_TOKENS
        """Halved whenever the server refuses it."""
        self._taken = 0
        """The highest limit that the server has answered under."""
        self._replies = Counter[tuple[str, int]]()
        self._in_flight: dict[tuple[str, int], dict[int, int]] = {}
        """For each call, oldest first: how many replies had come when it was sent."""

    @property
    def full(self) -> int | None:
        """The limit that a call has with no cap. None leaves it to the server."""
        if self._route.settings.max_tokens or not 0 < self.known.default_limit < self._most:
            return self._uncapped
        # Some servers count the limit against the window, so it leaves most of that to the prompt.
        share = (self._route.window_tokens or 4 * MOST_TOKENS) // 4
        return min(self._most, max(share, 2 * self.known.default_limit, 2 * self.known.longest))

    def least(self, call: "Call", is_full_payable: bool) -> int | None:
        """The lowest limit that money may bring this call to. None if it must have full room."""
        route, known = self._route, self.known
        if known.needs_room:
            return None
        if not (known.reasons or route.thinking_tokens):
            # Short replies come back first, so none counts while an older call is still out.
            kind = _kind(call)
            replies = next(iter(self._in_flight.get(kind, {}).values()), self._replies[kind])
            for needed, margin, lowest in _EVIDENCE:
                limit = max(margin * known.longest, lowest)
                if replies >= needed and limit <= route.output_limit:
                    return limit
        # The only other way is to stop, for want of money for a limit that nobody has set.
        is_last_resort = not (is_full_payable or self._uncapped)
        is_far_off = 2 * known.longest <= route.output_limit
        return route.output_limit if is_last_resort and is_far_off else None

    def is_on_trial(self, call: "Call") -> bool:
        """Whether this call's limit was lowered before replies had shown that it would do."""
        needed, margin, _ = _EVIDENCE[-1]
        if call.cut_at is None or not self.is_lowered(call):
            return False
        is_short = margin * self.known.longest <= self._route.output_limit
        return not is_short or self._replies.total() < needed

    def choose(self, call: "Call", least: int | None = None, affordable: float = inf) -> int | None:
        """`affordable` is in tokens."""
        limit = self.full
        if least and affordable < (limit or self.unlimited_tokens):
            spare = 1 << int(max(affordable, 1)).bit_length() - 1
            return min(max(least, spare), self._route.output_limit)
        if call.cut_at and self.known.default_limit and not self._route.settings.max_tokens:
            return max(limit or 0, min(2 * call.cut_at, max(MOST_TOKENS, call.cut_at)))
        return limit

    def sending(self, call: "Call") -> None:
        kind = _kind(call)
        self._in_flight.setdefault(kind, {})[id(call)] = self._replies[kind]

    def ended(self, call: "Call") -> None:
        self._in_flight[_kind(call)].pop(id(call))

    def replied(self, call: "Call", reply: Reply) -> None:
        usage, limit = reply.usage, self.of(call)
        self._taken = max(self._taken, limit or 0)
        if reply.reasoning or (usage and usage.reasoning):
            self._learn(call, reasons=True)
        if not (usage and usage.output):
            return
        self._replies[_kind(call)] += 1
        if usage.output > max(self.known.longest, _SHORT_TOKENS):
            self._learn(call, longest=1 << (usage.output - 1).bit_length())
        if limit and 2 * usage.output > limit:
            self.outgrown(call, limit)

    def outgrown(self, call: "Call", tokens: int) -> None:
        """A reply was cut off at so many tokens, or came near to that limit."""
        if self.is_lowered(call) or call.cut_at is None:
            self._learn(call, needs_room=True)
        elif tokens and not self._route.settings.max_tokens and not self.known.default_limit:
            self._learn(call, needs_room=True, default_limit=tokens)

    def refused(self, call: "Call") -> bool:
        """Whether a refusal may be for a limit above the server's own. If so, calls ask less."""
        limit = self.of(call) or 0
        is_untried = limit > max(self._taken, self._uncapped or 0, self.known.default_limit)
        if not (is_untried and self.known.default_limit):
            return False
        self._most = min(self._most, limit // 2)
        return self.choose(call) != limit

    def of(self, call: "Call") -> int | None:
        limit = call.fields.get(self._route.limit_field)
        return limit if isinstance(limit, int) else None

    def is_lowered(self, call: "Call") -> bool:
        limit = self.of(call) or inf
        return limit < (self.full or inf) and limit <= self._route.output_limit

    def _learn(self, call: "Call", **facts: Any) -> None:
        if (known := replace(self.known, **facts)) != self.known:
            self.known = known
            call.stream.note(known, place=MODELS)


def _kind(call: "Call") -> tuple[str, int]:
    """A model may write at length only when it reads or learns, or only in later rounds."""
    return call.stream.place.purpose, call.stream.place.round

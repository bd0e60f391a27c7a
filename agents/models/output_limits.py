"""Chooses the output limit of a model's calls.

When money is tight, a call gets less room than it has with no cap. A reply that is cut off there
is drawn again until one comes that is longer than the cut. Replies then have the lengths, and so
the scores, that they have with no cap. Taking the first redraw would favour short ones.
"""

from collections.abc import Iterable
from math import inf
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import astuple, replace

from ...engine.log.events import MODELS, Failed, Lengths
from .config.routes import Route
from .wire.base import Reply
from .wire.errors import ProviderError

if TYPE_CHECKING:
    from .client import Call

MOST_TOKENS = 65_536
"""The highest limit that is asked for, unless the user sets one."""
_UNLIMITED_TOKENS = 131_072
"""Where a server is taken to stop a reply that has no limit, if its window is no smaller."""
_SHORT_TOKENS = 256
_TIMES_THE_LONGEST = 2
_TIMES_THE_CUT = 8
"""Wide, since each further cut of one call wastes all that it wrote."""
_MOST_REDRAWS = 100
"""For a longer reply. Without a bound, one rare long reply could cost as much as the study."""
_LOWERED = "cut off at a limit that the cap lowered"
_SHORT = "shorter than the reply that the cap cut off, so it cannot stand for that"


class Room(Struct, frozen=True):
    """What a call's earlier attempts have shown."""

    cut_at: int = 0
    """Where its last reply was cut off."""
    redraws_left: int = 0
    """How many more replies are rejected for being no longer than that."""
    refusals: int = 0
    """Under lowered limits. After one it has the lowest that will do, and after two full room."""

    def after(self, cause: str, tokens: int) -> "Room | None":
        """For the next attempt, if this failure calls for another draw."""
        if cause in ("too_short", "never_longer"):
            return replace(self, redraws_left=max(self.redraws_left - 1, 0))
        if cause == "lowered_limit":
            return replace(self, cut_at=tokens, redraws_left=_MOST_REDRAWS)
        # For as long as more room brings a longer reply, it is worth having.
        if cause == "output_limit" and (self.redraws_left or tokens > 1.5 * self.cut_at):
            return replace(self, cut_at=tokens, redraws_left=0)
        return None

    @classmethod
    def left_by(cls, failures: Iterable[Failed]) -> "Room":
        """For a call that was being drawn again when the run stopped."""
        room = cls()
        for failure in failures:
            room = room.after(failure.fault, failure.cut_at) or room
        return room if room.redraws_left else cls()


class OtherLimit(Exception):
    """The call is to be made anew. The arguments are its output limit and its `Room`."""


class OutputLimits:
    """What money allows goes in powers of two, so that a waiting call keeps its limit."""

    def __init__(self, route: Route, known: Lengths, is_capped: bool) -> None:
        self.known = known
        self._route, self._is_capped = route, is_capped
        self._uncapped: int | None = route.passing_fields().get(route.limit_field)
        self.unlimited_tokens = min(route.window_tokens or _UNLIMITED_TOKENS, _UNLIMITED_TOKENS)
        self._most = MOST_TOKENS
        """Halved whenever the server refuses it."""
        self._taken = 0
        """The highest limit that the server has answered under."""
        self._purposes: set[str] = set()
        """Those that have had a reply. A model may write at length only when it reads or learns."""

    @property
    def full(self) -> int | None:
        """The limit that a call has with no cap. None leaves it to the server."""
        if self._route.settings.max_tokens or not 0 < self.known.default_limit < self._most:
            return self._uncapped
        return min(self._most, max(self._share, 2 * self.known.default_limit, self._needed))

    @property
    def _share(self) -> int:
        """Some servers count the limit against the window, so most of it is left to the prompt."""
        return (self._route.window_tokens or 4 * MOST_TOKENS) // 4

    @property
    def _needed(self) -> int:
        return _TIMES_THE_LONGEST * max(self.known.longest, _SHORT_TOKENS)

    @property
    def _highest_lowered(self) -> int:
        route = self._route
        return route.settings.max_tokens or max(min(self._most, self._share), route.output_limit)

    @property
    def _steers_reasoning(self) -> bool:
        """Whether the limit may change a reply that it does not cut.

        OpenRouter makes a share of it the budget for reasoning. Others need it to exceed theirs.
        """
        route = self._route
        if route.provider.vendor in ("openai", "azure") and route.wire.name != "messages":
            return False
        is_a_share = route.provider.vendor == "openrouter" and self.known.reasons
        return is_a_share or bool(route.thinking_tokens)

    def least(self, call: "Call", payable: float) -> int | None:
        """The lowest limit that money may bring this call to. None if it must have full room.

        `payable` is the tokens that there is money for, if the call goes alone.
        """
        room = call.room or Room()
        if room.refusals > 1 or (self._steers_reasoning and (self._uncapped or room.refusals)):
            return None
        usual, wanted = self._route.output_limit, max(self._needed, _TIMES_THE_CUT * room.cut_at)
        is_known = call.stream.place.purpose in self._purposes or room.refusals or room.cut_at
        most = min(self._highest_lowered, _rounded_down(payable))
        if is_known and not self._steers_reasoning and wanted <= most:
            return wanted
        if payable >= (self.full or self.unlimited_tokens) or (self._uncapped and not room.cut_at):
            return None
        # The only other way is to stop, for want of money for a limit that the user has not set.
        limit = usual if self._steers_reasoning else min(most, wanted if is_known else usual)
        return limit if limit > max(self.known.longest, room.cut_at, _SHORT_TOKENS) else None

    def choose(self, call: "Call", least: int | None = None, affordable: float = inf) -> int | None:
        """`affordable` is in tokens."""
        limit, (cut_at, _, refusals) = self.full, astuple(call.room or Room())
        if least and max(least, affordable) < (limit or self.unlimited_tokens):
            if refusals or self._steers_reasoning:
                return least
            return max(least, min(_rounded_down(affordable), self._highest_lowered))
        if cut_at and self.known.default_limit and not self._route.settings.max_tokens:
            return max(limit or 0, min(2 * cut_at, max(MOST_TOKENS, cut_at)))
        return limit

    def replied(self, call: "Call", reply: Reply) -> None:
        usage, limit = reply.usage, self.of(call)
        self._taken = max(self._taken, limit or 0)
        if reply.reasoning or (usage and usage.reasoning):
            self._learn(call, reasons=True)
        if not (usage and usage.output):
            return
        self._purposes.add(call.stream.place.purpose)
        if limit and usage.output - (usage.reasoning or 0) <= limit < usage.output:
            self._learn(call, reasons_past_limit=True)
        if usage.output > max(self.known.longest, _SHORT_TOKENS):
            self._learn(call, longest=usage.output)
        if limit and 2 * usage.output > limit and not self.is_lowered(call):
            self.outgrown(call, limit)

    def fault_in(
        self, call: "Call", reply: Reply, fault: ProviderError | None
    ) -> ProviderError | None:
        """`fault`, unless a lowered limit has cut this reply off, or did so to a longer one."""
        room, is_lowered = call.room or Room(), self.is_lowered(call)
        if not (is_lowered or room.redraws_left):
            return fault
        usage, limit = reply.usage, self.of(call) or 0
        tokens = usage.output if usage else 0
        if usage and self.known.reasons_past_limit:
            tokens -= usage.reasoning or 0
        # Servers may miscount a reply that they cut, or say that it has finished.
        is_cut = reply.finish == "length" and not 0 < tokens < limit // 2
        is_prompt_cut = fault and fault.cause == "context_overflow" and fault.tokens
        if is_lowered and (is_cut or tokens == limit) and not is_prompt_cut:
            return ProviderError("lowered_limit", _LOWERED, tokens=limit)
        if room.redraws_left and 0 < tokens <= room.cut_at and not fault:
            return ProviderError("too_short" if room.redraws_left > 1 else "never_longer", _SHORT)
        return fault

    def outgrown(self, call: "Call", tokens: int) -> None:
        """A reply was cut off at so many tokens or came near to that, and not for the cap."""
        is_known = self._route.settings.max_tokens or self.known.default_limit
        if call.room and tokens and not is_known:
            self._learn(call, default_limit=tokens)

    def refused(self, call: "Call") -> Room | None:
        """For another attempt, if the refusal may be for the limit alone."""
        limit, usual = self.of(call) or 0, self.known.default_limit
        if not call.room or self._route.settings.max_tokens:
            return None
        is_ours = self.is_lowered(call) and not self._uncapped
        taken = max(self._taken, self._uncapped or 0, usual or self._route.output_limit)
        if limit > taken and (usual or is_ours):
            self._most = min(self._most, limit // 2)
            if is_ours or self.choose(call) != limit:
                return call.room
        # With the limit counted against the window, a prompt that fits with no cap is refused.
        return replace(call.room, refusals=call.room.refusals + 1) if is_ours else None

    def of(self, call: "Call") -> int | None:
        limit = call.fields.get(self._route.limit_field)
        return limit if isinstance(limit, int) else None

    def is_lowered(self, call: "Call") -> bool:
        return self._is_capped and bool(call.room) and (self.of(call) or inf) < (self.full or inf)

    def _learn(self, call: "Call", **facts: Any) -> None:
        if (known := replace(self.known, **facts)) != self.known:
            self.known = known
            call.stream.note(known, place=MODELS)


def _rounded_down(tokens: float) -> int:
    return 1 << int(min(max(tokens, 1), 2**30)).bit_length() - 1

"""Times the calls to llama.cpp so that none is given another conversation's stored prompt.

The server gives a call any idle prompt that opens like its own, unless its own is at hand. The
conversation that it came from then has to be evaluated again.
"""

from typing import TYPE_CHECKING

from ...engine.log.usage import Usage

if TYPE_CHECKING:
    from .throttle import Turn

MOST_SLOTS = 8
"""With more, some call is nearly always ending, and waiting for a gap would cost too much."""
_HEAD_START_S = 0.02
"""Calls that are sent together reach the server's queue in any order."""
_SHORT_REPLY_TOKENS = 8
_REPLIES_AVERAGED = 16


class SlotOrder:
    def __init__(self) -> None:
        self.turns: set[Turn] = set()
        """Those that hold a place, in flight or between two calls."""
        self._replies, self._reply_tokens = 0, 0.0
        self._any_goes_on = False
        """Conversations of one call have no prompt to keep."""

    def wait_s(self, is_first: bool, latency_s: float, now: float) -> float:
        """For a call that `is_first` of its conversation or not, where calls take `latency_s`."""
        head_start_s, waits_s = min(_HEAD_START_S, latency_s / (2 * MOST_SLOTS)), [0.0]
        self._any_goes_on |= not is_first
        are_short = self._any_goes_on and 0 < self._reply_tokens < _SHORT_REPLY_TOKENS
        for other in self.turns:
            sent_s = now - other.attempt.sent_at if other.attempt and not other.is_answered else 0
            # A new conversation has no prompt yet, so it goes once the others have theirs again.
            if is_first and (other.is_answered or not other.is_first):
                waits_s.append(head_start_s - sent_s)
            # A short reply often ends just as a call arrives, so such calls go out together.
            if are_short and sent_s > latency_s / 4:
                waits_s.append(2 * latency_s - sent_s)
        return max(waits_s)

    def replied(self, usage: Usage) -> None:
        if usage.output:
            self._replies = min(self._replies + 1, _REPLIES_AVERAGED)
            self._reply_tokens += (usage.output - self._reply_tokens) / self._replies

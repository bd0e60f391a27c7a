"""Keeps the conversations in play within a context window that they share, as at llama.cpp.

When that window fills up, the server fails every call in flight and forgets their prompts.
"""

from typing import TYPE_CHECKING

from ...engine.log.usage import Usage

if TYPE_CHECKING:
    from .throttle import Turn

_SHARE_FOR_THE_YOUNGEST = 0.85
"""So it is the youngest that waits as they grow, and the others keep their places."""
_REPLIES_AVERAGED = 16
_SHORT_REPLY_TOKENS = 8
_HEAD_START_S = 0.02
"""Calls that are sent together reach the server's queue in any order."""


class SharedWindow:
    def __init__(self, tokens: int) -> None:
        self.tokens = tokens
        self.turns: set[Turn] = set()
        """Those that hold a place, in flight or between two calls."""
        self._replies, self._reply_tokens = 0, 0.0
        self._further_tokens = 0.0
        """What a call holds beyond the estimate of its prompt, on average."""

    def has_room(self, prompt_tokens: int, serial: float) -> bool:
        """`serial` is lower for an older conversation. A call that is alone always goes."""
        prompts = prompt_tokens + sum(turn.prompt_tokens for turn in self.turns)
        needed = prompts + self._further_tokens * (len(self.turns) + 1)
        is_youngest = all(turn.serial <= serial for turn in self.turns)
        share = _SHARE_FOR_THE_YOUNGEST if is_youngest else 1
        return not self.turns or needed <= share * self.tokens

    def wait_s(self, is_first: bool, latency_s: float, now: float) -> float:
        """How long a call must wait, so that the server gives it no other conversation's prompt.

        llama.cpp gives a call any idle prompt that opens like its own, unless its own is at hand.
        """
        head_start_s, waits_s = min(_HEAD_START_S, latency_s / 8), [0.0]
        for other in self.turns:
            sent_s = now - other.attempt.sent_at if other.attempt and not other.is_answered else 0
            # A new conversation has no prompt yet, so it goes once the others have theirs again.
            if is_first and (other.is_answered or not other.is_first):
                waits_s.append(head_start_s - sent_s)
            # Short replies often end just as a call arrives, so such calls are sent together.
            if self._reply_tokens < _SHORT_REPLY_TOKENS and sent_s > latency_s / 4:
                waits_s.append(2 * latency_s - sent_s)
        return max(waits_s)

    def replied(self, turn: "Turn", usage: Usage) -> None:
        further = usage.output + max(usage.input - turn.prompt_tokens, 0)
        self._replies = min(self._replies + 1, _REPLIES_AVERAGED)
        self._further_tokens += (further - self._further_tokens) / self._replies
        self._reply_tokens += (usage.output - self._reply_tokens) / self._replies

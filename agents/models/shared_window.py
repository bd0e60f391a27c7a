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


class SharedWindow:
    def __init__(self, tokens: int) -> None:
        self.tokens = tokens
        self.turns: set[Turn] = set()
        """Those that hold a place, in flight or between two calls."""
        self._replies = 0
        self._further_tokens = 0.0
        """What a call holds beyond the estimate of its prompt, on average."""

    def has_room(self, prompt_tokens: int, serial: float) -> bool:
        """`serial` is lower for an older conversation. A call that is alone always goes."""
        prompts = prompt_tokens + sum(turn.prompt_tokens for turn in self.turns)
        needed = prompts + self._further_tokens * (len(self.turns) + 1)
        is_youngest = all(turn.serial <= serial for turn in self.turns)
        share = _SHARE_FOR_THE_YOUNGEST if is_youngest else 1
        return not self.turns or needed <= share * self.tokens

    def replied(self, turn: "Turn", usage: Usage) -> None:
        further = usage.output + max(usage.input - turn.prompt_tokens, 0)
        self._replies = min(self._replies + 1, _REPLIES_AVERAGED)
        self._further_tokens += (further - self._further_tokens) / self._replies

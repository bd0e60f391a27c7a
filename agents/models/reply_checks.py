"""Decides whether a reply is the agent's: whether it finished its turn, on the whole prompt."""

import re
from collections.abc import Collection, Sequence

from msgspec import Struct

from ...engine.arena import Tool
from ...engine.log.usage import Usage
from .config.routes import Route
from .text_calls import calls_in
from .token_counts import SMALLEST_WINDOW_TOKENS, is_a_window
from .wire.base import Reply
from .wire.endings import CALLED, WINDOW_FULL
from .wire.errors import ProviderError

_TOKENS_OF_AN_EMPTY_TURN = 8
_SLACK_TOKENS = 16
"""How far a server's counts may lie from the limit that it kept to."""
_ERROR_TEXT = re.compile(r"\W*(?:\w+ )?error\b", re.IGNORECASE)


class Expected(Struct, frozen=True):
    """What a conversation knows about the reply to its next request."""

    least_tokens: int = 0
    """What the prompt's words alone come to."""
    least_growth_to: int = 0
    """What the server's earlier counts and the new words come to."""
    last_count: int = 0
    is_counting: bool = False
    """Whether the server's counts have varied with the prompts, as real ones do."""
    new_bytes: int = 0
    tools: Sequence[Tool] = ()
    """Those among which an action is asked for."""
    cut_to: Collection[int] = ()
    """The counts that cut prompts have come back with before."""
    surely_fits: bool = False

    @property
    def likely_tokens(self) -> int:
        """In the prompt, at 3 bytes a token since the last count."""
        return self.last_count + self.new_bytes // 3


def fault_in(
    reply: Reply, route: Route, limit: int | None, expected: Expected, size_bytes: int
) -> ProviderError | None:
    """`limit` is the output limit that was sent, and `size_bytes` the reply's own size."""
    ending, usage = reply.ending, reply.usage
    if reply.finish == "filtered":
        return ProviderError("filtered", f"the reply ended with {ending!r:.80}")
    if usage and _was_cut(usage.input, route, expected):
        told = f"the server counts only {usage.input:,} tokens in a longer prompt, so it has cut it"
        return ProviderError("context_overflow", told, tokens=usage.input)
    is_broken = any(call.arguments is None for call in reply.calls)
    if is_broken and ending is None:
        return ProviderError("retry", "the reply broke off inside a tool call")
    # Some servers say that a tool was called, whatever stopped the reply.
    is_cut = reply.finish == "length" or (is_broken and usage and limit == usage.output)
    if is_cut or _is_past_the_window(usage, route):
        return _cut_off(reply, route, limit, size_bytes)
    if reply.finish == "unfinished" and ending not in route.settings.finish_reasons:
        return ProviderError(
            "mangled" if "malformed" in str(ending).lower() else "retry",
            f"the reply ended with {ending!r:.80}, which is not known as a finished turn "
            "(if it is one at this server, add it to the model's finish_reasons)",
        )
    if reply.calls or reply.finish == "refusal":
        return _nameless(reply)
    return _without_calls(reply, expected.tools)


def _nameless(reply: Reply) -> ProviderError | None:
    if reply.calls and not reply.calls[0].name:
        return ProviderError("mangled", "the server gave a tool call with no name")
    return None


def _without_calls(reply: Reply, tools: Sequence[Tool]) -> ProviderError | None:
    written = reply.usage.output if reply.usage else 0
    if reply.is_empty and not written and not reply.reasoning:
        return ProviderError("retry", "the reply is empty, and has no output tokens")
    if reply.usage == Usage(0, 0) and _ERROR_TEXT.match(reply.text):
        return ProviderError("retry", f"a gateway answered in the model's place: {reply.text:.200}")
    if (found := calls_in(reply.text, tools)) and found.calls:
        return None
    if (reply.ending or "").lower() in CALLED and not found:
        return ProviderError("mangled", "the server says that a tool was called, and gives no call")
    if not (reply.is_empty and tools):
        return None
    if (hidden := calls_in(reply.reasoning, tools)) and hidden.calls:
        return ProviderError("mangled", "the server took a tool call for part of the reasoning")
    thought = reply.reasoning or (reply.usage and reply.usage.reasoning)
    if written > _TOKENS_OF_AN_EMPTY_TURN and not thought:
        return ProviderError("mangled", f"the server gave none of the {written:,} tokens written")
    return None


def _was_cut(count: int, route: Route, expected: Expected) -> bool:
    """Some servers report a constant, or only what they had not cached, and have cut nothing."""
    if count in expected.cut_to:
        return True
    # A vendor's router may change the tokeniser from one call to the next.
    is_comparable = not (route.is_hosted or expected.surely_fits)
    if count >= max(expected.least_tokens, expected.least_growth_to if is_comparable else 0):
        return False
    if count < SMALLEST_WINDOW_TOKENS:
        return expected.is_counting and not expected.last_count and count in (256, 512)
    is_counting = expected.is_counting or 0 < count < expected.last_count
    return is_a_window(count) or (is_counting and count > expected.new_bytes // 2)


def _is_past_the_window(usage: Usage | None, route: Route) -> bool:
    """Ollama goes on writing at a full window, and forgets the start of the prompt."""
    window = route.settings.window_tokens
    return bool(window and usage and usage.input + usage.output >= window)


def _cut_off(
    reply: Reply, route: Route, limit: int | None, size_bytes: int
) -> ProviderError | None:
    """None if the agent ran into the limit that the user chose."""
    usage = reply.usage if reply.usage and reply.usage.output else None
    written = usage.output if usage else size_bytes  # No token is shorter than a byte.
    is_full = (reply.ending or "").lower() in WINDOW_FULL or _is_past_the_window(usage, route)
    at_limit = limit is not None and written >= limit - min(_SLACK_TOKENS, limit // 4)
    if at_limit and limit == route.settings.max_tokens and not is_full:
        return None
    # A server's own output limit is a round number of tokens, and a window a round total.
    # Doubao's leaves the reasoning out.
    counts = (written, written - (usage.reasoning or 0)) if usage else ()
    is_round = any(count > 0 and not (count % 256 and count % 500) for count in counts)
    at_own_limit = is_round and usage and not is_a_window(usage.input + written, _SLACK_TOKENS)
    # Where the reply has taken most of the window, trimming the prompt would not make room.
    runs_on = bool(usage and usage.output > 2 * usage.input)
    if not runs_on and (is_full or not (at_limit or at_own_limit)):
        return ProviderError("context_overflow", "the window filled up before the reply had ended")
    return ProviderError(
        "output_limit",
        f"the reply was cut off after {written:,} tokens, at a limit that the study does not set. "
        "Set the model's max_tokens to what its server allows. A reply that reaches max_tokens "
        "counts as the agent's fault",
        tokens=written if at_limit or at_own_limit else 0,
    )

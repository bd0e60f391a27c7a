"""What a conversation that has not been held yet would use, and how long it would take."""

from collections.abc import Iterator, Mapping
from math import inf
from typing import NamedTuple

from ...engine.agent import Case, ConversationSize, Use
from ...engine.log.usage import Usage
from .config.routes import Route


class _Habits(NamedTuple):
    chars_per_token: float
    opening_tokens: int
    """Instructions and templates around the arena's own texts."""
    framing_tokens: int
    """Roles and call ids around each exchange."""
    reply_tokens: int
    """The mean for a reply, reasoning included."""
    essay_tokens: int
    sent_back: float
    """The share of a reply that is billed as input from then on."""
    cached: float
    """The share of the request before that is found in the cache."""
    wait_s: float
    flex_wait_s: float
    tokens_per_s: float
    thinking: float
    """Times what the model's setting for reasoning is likely to add to a reply."""


_HABITS = {
    Case.LOW: _Habits(4.5, 0, 10, 20, 20, 0, 1, 0.5, 5, 150, 0.25),
    Case.LIKELY: _Habits(3.5, 100, 25, 300, 1_000, 0.5, 0.9, 1.5, 60, 60, 1),
    Case.HIGH: _Habits(2.5, 500, 50, 1_000, 4_000, 1, 0, 5, 600, 30, 3),
}


def estimate(route: Route, conversations: Mapping[ConversationSize, int], case: Case) -> Use:
    habits, settings, flexed = _HABITS[case], route.settings, route.at_flex
    calls = input_tokens = output_tokens = 0
    usd = flex_usd = 0.0
    for conversation, times in conversations.items():
        for usage in _calls(route, conversation, case):
            calls += times
            input_tokens += times * usage.input
            output_tokens += times * usage.output
            usd += times * _cost(route, usage, case)
            flex_usd += times * _cost(flexed, usage, case) if flexed else 0
    wait_s = habits.flex_wait_s if settings.service_tier else habits.wait_s
    seconds = calls * wait_s + output_tokens / habits.tokens_per_s
    limited_s = max(
        seconds / (settings.concurrency or inf),
        60 * calls / (settings.requests_per_minute or inf),
        60 * (input_tokens + output_tokens) / (settings.tokens_per_minute or inf),
    )
    known_usd, saving_usd = usd if route.tariff.price() else None, usd - flex_usd if flexed else 0
    return Use(calls, input_tokens, output_tokens, known_usd, saving_usd, seconds, limited_s)


def _cost(route: Route, usage: Usage, case: Case) -> float:
    # Some providers charge more for what they put in the cache, even if it is never found again.
    written = Usage(usage.input, usage.output, usage.cache_read, usage.input - usage.cache_read)
    plain = route.tariff.cost(usage) or 0
    return plain if case is Case.LOW else max(plain, route.tariff.cost(written) or 0)


def _calls(route: Route, conversation: ConversationSize, case: Case) -> Iterator[Usage]:
    habits, threshold = _HABITS[case], route.context_tokens
    output = habits.essay_tokens if conversation.writes_at_length else habits.reply_tokens
    output += round(habits.thinking * route.thinking_tokens)
    output = min(output, route.settings.max_tokens or output)
    opening = round(conversation.opening_chars / habits.chars_per_token) + habits.opening_tokens
    growth = round(conversation.exchange_chars / habits.chars_per_token) + habits.framing_tokens
    growth += round(habits.sent_back * output)
    tokens, cached = opening, 0
    for _ in range(conversation.calls):
        yield Usage(tokens, output, cached)
        tokens, cached = tokens + growth, round(habits.cached * tokens)
        if threshold and tokens > threshold:
            kept = threshold if case is Case.HIGH else threshold // 2
            tokens, cached = max(kept, opening + growth), 0

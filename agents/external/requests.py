"""Turns what a harness or a user's agent asks of a model into the request that is allowed."""

import re
from hashlib import sha256
from typing import Any

import msgspec
from msgspec import Raw

from ...engine.log.events import Stored, encode
from ...engine.log.journal import Request
from ...engine.parts import Keep, keep_chain
from ..models.config.routes import Route
from ..models.output_limits import MOST_TOKENS
from ..models.wire.base import UNREADABLE, count, items, table, valid_json

# Any other field could pick a dearer tier, more replies, or state kept at the provider.
_PASSED = {
    *("system", "instructions", "tools", "tool_choice", "parallel_tool_calls", "stream"),
    *("temperature", "top_p", "top_k", "stop", "stop_sequences", "response_format", "text"),
    *("thinking", "reasoning", "reasoning_effort", "verbosity", "output_config", "include"),
    *("context_management", "prompt_cache_key", "cache_control"),
}
_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_OWN_TOOLS = (None, "function", "custom", "namespace")
_LEAST_THINKING_TOKENS = 1024
_LONG_CACHE = re.compile(rb'"ttl"\s*:\s*"1h"')
_LINK = re.compile(rb'"(image|file)_url"\s*:\s*(\{\s*"url"\s*:\s*)?"http|"type"\s*:\s*"url"')

_fields = msgspec.json.Decoder(dict[str, Raw]).decode
_turns = msgspec.json.Decoder(list[Raw] | str).decode


class Refused(Exception):
    """A request that is not sent."""


def allowed(
    body: bytes, route: Route, capped: bool, seed: int | None, keep: Keep
) -> tuple[Request, dict[str, Any]]:
    """The request to send, and those of its fields that the reply's event stores."""
    key = "input" if route.wire.name == "responses" else "messages"
    try:
        given = _fields(valid_json(body))
        turns = _turns(given.pop(key, b"null"))
        if isinstance(turns, str):
            turns = [Raw(encode({"role": "user", "content": turns}))]
        asked = {name: msgspec.json.decode(value) for name, value in given.items()}
        declared = [asked, *(msgspec.json.decode(turn) for turn in turns if _declares(turn))]
    except UNREADABLE:
        raise Refused(f"expected a JSON object with a list in {key!r}") from None
    _check_tools(declared)
    if _LINK.search(body):
        raise Refused("the provider may not fetch an image or a file by its address")
    if _LONG_CACHE.search(body):
        raise Refused("an hour's cache is billed at a rate that kibitz does not know")

    passing = dict(route.wire.stream_fields) if asked.get("stream") else {}
    passing |= route.tier_fields
    fields = {name: value for name, value in asked.items() if name in _PASSED}
    fields |= {"model": route.model} | route.chosen_fields() | route.fixed_fields(seed) | passing
    if route.wire.name == "responses":
        fields["store"] = False
    limits = [limit for name in _LIMITS if (limit := count(asked.get(name)))]
    if capped or route.settings.max_tokens:
        limits.append(route.settings.max_tokens or (MOST_TOKENS if limits else route.output_limit))
    if limits:
        fields[route.limit_field] = passing[route.limit_field] = min(limits)
        _fit_thinking(fields, min(limits))

    # Two chains, so that a changed field does not have every turn stored anew.
    head = [b"{", *(b"%b:%b," % (encode(name), encode(value)) for name, value in fields.items())]
    rest = [b'"%b":[' % key.encode()]
    rest += [b"," * (number > 0) + bytes(turn) for number, turn in enumerate(turns)]
    rest.append(b"]}")
    sent = b"".join(head + rest)
    head_chain, rest_chain = (Stored(keep_chain(parts, keep), chain=True) for parts in (head, rest))
    return Request(sent, sha256(sent).hexdigest()[:16], [head_chain, rest_chain]), passing


def _declares(turn: Raw) -> bool:
    """Responses also takes tools among the turns."""
    return b'"tools"' in bytes(turn)


def _check_tools(holders: list[Any]) -> None:
    tools = [tool for holder in items(holders) for tool in items(holder.get("tools"))]
    for tool in tools:
        if tool.get("type") not in _OWN_TOOLS and tool.get("execution") != "client":
            raise Refused(f"the tool {tool['type']!r} would run at the provider")
    if tools:
        _check_tools(tools)


def _fit_thinking(fields: dict[str, Any], limit: int) -> None:
    """Anthropic refuses a thinking budget that is not below the output limit."""
    thinking = table(fields.get("thinking"))
    if (count(thinking.get("budget_tokens")) or 0) >= limit:
        fits = limit > _LEAST_THINKING_TOKENS
        fields["thinking"] = (
            thinking | {"budget_tokens": limit - 1} if fits else {"type": "disabled"}
        )

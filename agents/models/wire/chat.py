"""Chat Completions."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Raw, Struct

from ....engine.arena import Tool
from ....engine.log.events import encode
from ....engine.log.usage import Usage
from .base import (
    NO_REPLY,
    UNREADABLE,
    Envelope,
    Reply,
    Said,
    Setup,
    Text,
    ToolCall,
    Wire,
    call_of,
    charge,
    count,
    echoed_arguments,
    items,
    joined,
    spliced,
    string,
    table,
    user_message,
)
from .chunks import completion_of
from .endings import finish_of
from .errors import failure
from .reasoning import split_reasoning, without_reasoning


class _Choice(Struct):
    message: Raw = Raw(b"null")
    finish_reason: Any = None
    native_finish_reason: Any = None
    error: Any = None


class _Completion(Envelope):
    choices: list[_Choice] | None = None
    input_sensitive: Any = None
    output_sensitive: Any = None
    """MiniMax's filter, which leaves the finish reason as it is."""


class _Message(Said, frozen=True):
    calls: list[dict[str, Any]]
    """As they were sent, one for each of the reply's."""


_decode = msgspec.json.Decoder(_Completion).decode
_UPSTREAM_FAULT = re.compile("abort|error|malformed|unexpected|interrupt", re.IGNORECASE)
_PLAIN = {"role", "content", "tool_calls"}


def function_of(tool: Tool) -> dict[str, Any]:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.schema()}
    return {"type": "function", "function": function}


class Chat(Wire):
    name = "chat"
    path = "/chat/completions"
    limit_field = "max_tokens"
    stream_fields = {"stream": True, "stream_options": {"include_usage": True}}
    image_block = b'{"type":"image_url","image_url":{"url":"data:%b;base64,', b'"}}'

    def __init__(self, *, needs_reasoning: bool = False) -> None:
        # Kimi takes an empty one for a missing one, and strict servers refuse the key itself.
        self._no_reply = NO_REPLY | ({"reasoning_content": "(none)"} if needs_reasoning else {})

    def opening(self, setup: Setup, first: Text) -> list[bytes]:
        body: dict[str, Any] = {}
        if setup.tools:
            body["tools"] = [function_of(tool) for tool in setup.tools]
        if setup.schema:
            schema = {"name": "action", "schema": setup.schema, "strict": True}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        system = encode({"role": "system", "content": setup.system}) + b"," if setup.system else b""
        return [setup.head(body), b',"messages":[' + system, *self.first_message(first, b"")]

    def echo(self, reply: Reply, ids: Sequence[str]) -> list[bytes]:
        if reply.is_empty:
            # DeepSeek and Kimi refuse an assistant message that has lost its reasoning.
            fields = table(reply.message and reply.message.value)
            kept = {key: fields[key] for key in fields.keys() & {"reasoning_content"}}
            stand_in = NO_REPLY | kept
            return [b",", encode(stand_in if any(kept.values()) else stand_in | self._no_reply)]
        said: _Message = reply.message
        fixed = {**said.value, "role": "assistant"}
        fixed.pop("tool_calls", None)
        if reply.calls:
            if not said.value.get("tool_calls"):
                fixed.pop("function_call", None)
            fixed["tool_calls"] = list(map(_echoed_call, said.calls, reply.calls, ids))
        return [b",", said.encoded(fixed)]

    def stating(self, text: str, calls: Sequence[ToolCall]) -> Said:
        sent = [{"function": {"name": call.name}} for call in calls]
        fields = {"role": "assistant", "content": text or None, "tool_calls": sent}
        return _Message(encode(fields), fields, _sent_calls(fields))

    def answer(self, results: Sequence[tuple[str, Text]], text: Text) -> list[bytes]:
        parts: list[bytes] = []
        for call, result in results:
            parts += spliced(
                b',{"role":"tool","tool_call_id":%b,"content":' % encode(call), result, b"}"
            )
        return parts + user_message(text)

    def read(self, body: bytes) -> Reply:
        try:
            completion = _decode(body)
            choice = completion.choices[0] if completion.choices else _Choice()
            fields = table(msgspec.json.decode(choice.message))
        except UNREADABLE:
            raise failure(200, body) from None
        if error := completion.error or choice.error:
            raise failure(200, encode({"error": error}))
        is_sensitive = completion.input_sensitive or completion.output_sensitive
        ending = "sensitive" if is_sensitive else _ending(choice)
        cut = finish_of(ending) != "stop"
        if not (fields or cut):
            raise failure(200, body)
        message = _Message(bytes(choice.message), fields, _sent_calls(fields))
        calls = [_call(sent, cut) for sent in message.calls]
        content = fields.get("content")
        thought, text = split_reasoning(string(content) or joined(content, "text"))
        usage = table(completion.usage)
        return Reply(
            finish_of(ending, calls, refused=bool(fields.get("refusal"))),
            text,
            calls,
            _usage(usage),
            string(completion.model),
            _reasoning(fields) or thought,
            charge(usage),
            message,
            ending,
            string(completion.service_tier),
        )

    def assemble(self, stream: bytes) -> bytes:
        return completion_of(stream)


def _ending(choice: _Choice) -> str | None:
    """A gateway may call any ending `stop`, and keep the upstream's word beside it."""
    given, native = choice.finish_reason, string(choice.native_finish_reason)
    # The upstream's words for a finished turn are too many to know, so only its faults count.
    if native and (finish_of(native) in ("length", "filtered") or _UPSTREAM_FAULT.search(native)):
        return native
    return None if given is None else str(given)


def _sent_calls(message: dict[str, Any]) -> list[dict[str, Any]]:
    """With the older `function_call` as one, and without a server's empty stubs."""
    calls = items(message.get("tool_calls")) or [{"function": message.get("function_call")}]
    return [call for call in calls if any(table(call.get("function")).values())]


def _reasoning(message: dict[str, Any]) -> str:
    if _PLAIN.issuperset(message) and type(message.get("content")) is not list:
        return ""
    found: list[str] = []
    without_reasoning({k: v for k, v in message.items() if k != "tool_calls"}, found)
    return "\n".join(dict.fromkeys(found))


def _call(sent: dict[str, Any], cut: bool) -> ToolCall:
    function = table(sent.get("function"))
    return call_of(sent.get("id"), function.get("name"), function.get("arguments"), cut)


def _echoed_call(sent: dict[str, Any], call: ToolCall, call_id: str) -> dict[str, Any]:
    function = {**table(sent.get("function")), "name": call.name or "unnamed"}
    function["arguments"] = echoed_arguments(function.get("arguments"), call)
    return {**sent, "id": call_id, "type": "function", "function": function}


def _usage(usage: dict[str, Any]) -> Usage | None:
    prompt, completion = count(usage.get("prompt_tokens")), count(usage.get("completion_tokens"))
    if prompt is None or completion is None:
        return None
    cache = table(usage.get("prompt_tokens_details"))
    read = cache.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")
    reasoning = count(table(usage.get("completion_tokens_details")).get("reasoning_tokens"))
    # Some providers count reasoning in the total alone.
    hidden = max((count(usage.get("total_tokens")) or 0) - prompt - completion, 0)
    return Usage(
        prompt,
        completion + hidden,
        count(read or usage.get("cached_tokens")) or 0,
        count(cache.get("cache_write_tokens")) or 0,
        reasoning or hidden or reasoning,
    )

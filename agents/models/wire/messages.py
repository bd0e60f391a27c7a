"""Anthropic's Messages."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Raw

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
    arguments_of,
    call_of,
    charge,
    count,
    items,
    joined,
    spliced,
    string,
    table,
    user_message,
    valid_json,
)
from .endings import finish_of
from .errors import failure
from .reasoning import split_reasoning
from .schemas import for_anthropic
from .sse import body_of, event_of, payloads, unfinished

_THINKING = ("thinking", "redacted_thinking")
_DELTA_KEYS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}


class _Message(Envelope):
    content: Raw = Raw(b"null")
    stop_reason: Any = None


_decode = msgspec.json.Decoder(_Message).decode


class Messages(Wire):
    name = "messages"
    path = "/messages"
    limit_field = "max_tokens"
    image_block = b'{"type":"image","source":{"type":"base64","media_type":"%b","data":"', b'"}}'

    def opening(self, setup: Setup, first: Text) -> list[bytes]:
        body: dict[str, Any] = {"system": setup.system} if setup.system else {}
        if setup.tools:
            body["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.schema()}
                for tool in setup.tools
            ]
        if setup.schema:
            schema = for_anthropic(setup.schema)
            body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        return [setup.head(body), *self.first_message(_never_blank(first), b',"messages":[')]

    def echo(self, reply: Reply, ids: Sequence[str]) -> list[bytes]:
        if reply.is_empty:
            return _assistant(encode(NO_REPLY["content"]))
        said: Said = reply.message
        calls = zip(reply.calls, ids, strict=True)
        # A blank text is refused, and so is a message that ends in thinking.
        content = [
            _echoed_call(block, *next(calls)) if block.get("type") == "tool_use" else block
            for block in items(said.value)
            if block.get("type") != "text" or string(block.get("text")).strip()
        ]
        while content[-1].get("type") in _THINKING:
            content.pop()
        return _assistant(said.encoded(content))

    def stating(self, text: str, calls: Sequence[ToolCall]) -> Said:
        return Said.of([{"type": "text", "text": text}, *({"type": "tool_use"} for _ in calls)])

    def unbound(self, echo: list[bytes]) -> list[bytes]:
        """A signature covers all that came before it. Every echo holds a text or a call too."""
        content = items(msgspec.json.decode(echo[1]))
        kept = [block for block in content if block.get("type") not in _THINKING]
        return echo if len(kept) == len(content) else _assistant(encode(kept))

    def answer(self, results: Sequence[tuple[str, Text]], text: Text) -> list[bytes]:
        if not results:
            return user_message(_never_blank(text))
        parts: list[bytes] = []
        before = b',{"role":"user","content":['
        for call, result in results:
            before += b'{"type":"tool_result","tool_use_id":%b,"content":' % encode(call)
            *start, before = spliced(before, result, b"},")
            parts += start
        if text:
            return parts + spliced(before + b'{"type":"text","text":', _never_blank(text), b"}]}")
        return [*parts, before[:-1] + b"]}"]

    def read(self, body: bytes) -> Reply:
        try:
            message = _decode(body)
            content = msgspec.json.decode(message.content)
        except UNREADABLE:
            raise failure(200, body) from None
        reason = None if message.stop_reason is None else str(message.stop_reason)
        if message.error or not (isinstance(content, list) or reason == "refusal"):
            raise failure(200, body)
        said = Said(bytes(message.content), content)
        blocks = items(said.value)
        cut = finish_of(reason) != "stop"
        # A call that was cut short still arrives as a valid object, with arguments missing.
        calls = [
            _call(block, cut and block is blocks[-1])
            for block in blocks
            if block.get("type") == "tool_use"
        ]
        thought, text = split_reasoning(joined(blocks, "text"))
        usage = table(message.usage)
        return Reply(
            finish_of(reason, calls),
            text,
            calls,
            _usage(usage),
            string(message.model),
            joined(blocks, "thinking", "thinking") or thought,
            charge(usage),
            said,
            reason,
        )

    def assemble(self, stream: bytes) -> bytes:
        message: dict[str, Any] = {}
        blocks: dict[int | None, dict[str, Any]] = {}
        texts: defaultdict[tuple[int | None, str], list[str]] = defaultdict(list)
        for event in map(event_of, payloads(stream)):
            kind, index = event.get("type"), count(event.get("index"))
            if kind == "content_block_delta":
                delta = table(event.get("delta"))
                if key := _DELTA_KEYS.get(string(delta.get("type"))):
                    texts[index, key].append(string(delta.get(key)))
            elif kind == "content_block_start":
                blocks[index] = table(event.get("content_block"))
            elif kind == "message_start":
                message = table(event.get("message"))
            elif kind == "message_delta":
                counts = {k: v for k, v in table(event.get("usage")).items() if v is not None}
                message["usage"] = table(message.get("usage")) | counts
                message |= table(event.get("delta"))
        if not message.get("stop_reason") or any(index not in blocks for index, _ in texts):
            raise unfinished()
        for (index, key), pieces in texts.items():
            block, text = blocks[index], "".join(pieces)
            if key != "partial_json":
                block[key] = string(block.get(key)) + text
            elif text:
                block["input"] = _input(text)
        return body_of(message | {"content": list(blocks.values())})


def _assistant(content: bytes) -> list[bytes]:
    return [b',{"role":"assistant","content":', content, b"}"]


def _never_blank(text: Text) -> Text:
    return text if any(piece and not piece.isspace() for piece in text) else ["(nothing)"]


def _call(block: dict[str, Any], cut: bool) -> ToolCall:
    return call_of(block.get("id"), block.get("name"), None if cut else block.get("input"), cut)


def _echoed_call(block: dict[str, Any], call: ToolCall, call_id: str) -> dict[str, Any]:
    return {**block, "id": call_id, "name": call.name or "unnamed", "input": call.arguments or {}}


def _input(text: str) -> object:
    """Arguments that do not parse stay in the log as the text that arrived."""
    arguments = arguments_of(msgspec.json.decode(valid_json(body_of(text))))
    return text if arguments is None else arguments


def _usage(usage: dict[str, Any]) -> Usage | None:
    fresh, written = count(usage.get("input_tokens")), count(usage.get("output_tokens"))
    if fresh is None or written is None:
        return None
    read = count(usage.get("cache_read_input_tokens")) or 0
    stored = count(usage.get("cache_creation_input_tokens")) or 0
    thinking = count(table(usage.get("output_tokens_details")).get("thinking_tokens"))
    return Usage(fresh + read + stored, written, read, stored, thinking)

"""OpenAI's Responses, with nothing stored at the provider."""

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
from .endings import finish_of
from .errors import failure
from .reasoning import split_reasoning
from .sse import body_of, event_of, payloads, unfinished

_CALLS = ("function_call", "mcp_call")
"""vLLM gives the second for a call to a function that it did not recognise as one."""
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class _Response(Envelope):
    output: Raw = Raw(b"null")
    status: Any = None
    incomplete_details: Any = None


_decode = msgspec.json.Decoder(_Response).decode


class Responses(Wire):
    name = "responses"
    path = "/responses"
    limit_field = "max_output_tokens"
    text_block = b'{"type":"input_text","text":'
    image_block = b'{"type":"input_image","detail":"auto","image_url":"data:%b;base64,', b'"}'

    def opening(self, setup: Setup, first: Text) -> list[bytes]:
        body: dict[str, Any] = {"store": False, "include": ["reasoning.encrypted_content"]}
        if setup.system:
            body["instructions"] = setup.system
        if setup.tools:
            # Left to itself, strict mode would turn optional arguments into required ones.
            body["tools"] = [
                {
                    "type": "function",
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.schema(),
                    "strict": False,
                }
                for tool in setup.tools
            ]
        if setup.schema:
            schema = {"name": "action", "schema": setup.schema, "strict": True}
            body["text"] = {"format": {"type": "json_schema", **schema}}
        return [setup.head(body), *self.first_message(first, b',"input":[')]

    def echo(self, reply: Reply, ids: Sequence[str]) -> list[bytes]:
        if reply.is_empty:
            return [b"," + encode({"type": "message"} | NO_REPLY)]
        said: Said = reply.message
        calls = zip(reply.calls, ids, strict=True)
        output = [
            _echoed_call(item, *next(calls)) if item.get("type") in _CALLS else item
            for item in items(said.value)
        ]
        # Reasoning is refused without the item that it led to.
        while output[-1].get("type") == "reasoning":
            output.pop()
        return [b",", said.encoded(output)[1:-1]]

    def stating(self, text: str, calls: Sequence[ToolCall]) -> Said:
        spoken = [{"type": "message", "role": "assistant", "content": text}] if text else []
        return Said.of([*spoken, *({"type": "function_call"} for _ in calls)])

    def answer(self, results: Sequence[tuple[str, Text]], text: Text) -> list[bytes]:
        parts: list[bytes] = []
        for call, result in results:
            before = b',{"type":"function_call_output","call_id":%b,"output":' % encode(call)
            parts += spliced(before, result, b"}")
        return parts + user_message(text)

    def compact(self, body: bytes) -> bytes:
        fields = msgspec.json.decode(body, type=dict[str, Raw])
        return encode(
            {k: v for k, v in fields.items() if k not in ("instructions", "tools", "text")}
        )

    def read(self, body: bytes) -> Reply:
        try:
            response = _decode(body)
            output = msgspec.json.decode(response.output)
        except UNREADABLE:
            raise failure(200, body) from None
        if response.error or not isinstance(output, list):
            raise failure(200, body)
        said = Said(bytes(response.output), output)
        ending = string(table(response.incomplete_details).get("reason") or response.status) or None
        if ending == "completed" and "incomplete" in (i.get("status") for i in items(said.value)):
            ending = "incomplete"
        cut, refused = finish_of(ending) != "stop", False
        calls: list[ToolCall] = []
        texts: list[str] = []
        answers: list[str] = []
        reasoning = ""
        for item in items(said.value):
            kind, content = item.get("type"), item.get("content")
            if kind in _CALLS:
                sent = (item.get(key) for key in ("call_id", "name", "arguments"))
                calls.append(call_of(*sent, cut=cut))
            elif kind == "message":
                refused = refused or any(part.get("type") == "refusal" for part in items(content))
                if text := string(content) or joined(content, "output_text"):
                    (answers if item.get("phase") == "final_answer" else texts).append(text)
            elif kind == "reasoning":
                summary = joined(item.get("summary"), "summary_text")
                reasoning += joined(content, "reasoning_text") or summary
        # Commentary before a final answer would spoil one that must be JSON alone.
        thought, text = split_reasoning("\n\n".join(answers or texts))
        usage = table(response.usage)
        return Reply(
            finish_of(ending, calls, refused),
            text,
            calls,
            _usage(usage),
            string(response.model),
            reasoning or thought,
            charge(usage),
            said,
            ending,
            string(response.service_tier),
        )

    def assemble(self, stream: bytes) -> bytes:
        # The last event holds the whole response, so the deltas are never decoded.
        for event in map(event_of, reversed(payloads(stream))):
            if event.get("type") in _LAST_EVENTS:
                return body_of(event.get("response"))
        raise unfinished()


def _echoed_call(item: dict[str, Any], call: ToolCall, call_id: str) -> dict[str, Any]:
    arguments = echoed_arguments(item.get("arguments"), call)
    item = item if item["type"] == "function_call" else {"type": "function_call"}
    return {**item, "call_id": call_id, "name": call.name or "unnamed", "arguments": arguments}


def _usage(usage: dict[str, Any]) -> Usage | None:
    given, written = count(usage.get("input_tokens")), count(usage.get("output_tokens"))
    if given is None or written is None:
        return None
    cache = table(usage.get("input_tokens_details"))
    return Usage(
        given,
        max(written, (count(usage.get("total_tokens")) or 0) - given),
        count(cache.get("cached_tokens")) or 0,
        count(cache.get("cache_write_tokens")) or 0,
        count(table(usage.get("output_tokens_details")).get("reasoning_tokens")),
    )

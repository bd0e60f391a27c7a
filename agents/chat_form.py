"""A request of any protocol in the shape of Chat Completions, without its provider's extras."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from ..engine.log.events import encode
from .models.config.routes import WIRES
from .models.wire.base import Reply, items, string, table

Json = dict[str, Any]


def messages_of(protocol: str, request: Json) -> list[Json]:
    system = _content(request.get("system") or request.get("instructions"))
    opening = [{"role": "system", "content": system}] if system else []
    return [*opening, *_READERS[protocol](request)]


def tools_of(request: Json) -> list[Json]:
    tools = (table(tool.get("function")) or tool for tool in items(request.get("tools")))
    return [
        {
            "type": "function",
            "function": {
                "name": tool["name"],
                "description": string(tool.get("description")),
                "parameters": tool.get("parameters") or tool.get("input_schema") or {},
            },
        }
        for tool in tools
        if "name" in tool
    ]


def assistant(reply: Reply) -> Json:
    message: Json = {"role": "assistant", "content": reply.text}
    if reply.reasoning:
        message["reasoning_content"] = reply.reasoning
    if reply.calls:
        message["tool_calls"] = [
            {
                "id": call.id or f"call{number}",
                "type": "function",
                "function": {"name": call.name, "arguments": encode(call.arguments or {}).decode()},
            }
            for number, call in enumerate(reply.calls)
        ]
    return message


def _echoed(protocol: str, body: Json) -> Json:
    """An earlier turn is read as a reply is, so reasoning is told from speech in one place."""
    return assistant(WIRES[protocol].read(encode(body)))


def _chat(request: Json) -> Iterator[Json]:
    for message in items(request.get("messages")):
        if message.get("role") == "assistant":
            yield _echoed("chat", {"choices": [{"message": message, "finish_reason": "stop"}]})
        elif message.get("role") == "tool":
            yield _result(message.get("tool_call_id"), message.get("content"))
        else:
            yield _prompt(message)


def _messages(request: Json) -> Iterator[Json]:
    for message in items(request.get("messages")):
        blocks = _blocks(message.get("content"))
        if message.get("role") == "assistant":
            yield _echoed("messages", {"content": blocks})
            continue
        for block in blocks:
            if block.get("type") == "tool_result":
                yield _result(block.get("tool_use_id"), block.get("content"))
        if rest := [block for block in blocks if block.get("type") != "tool_result"]:
            yield _prompt(message | {"content": rest})


def _responses(request: Json) -> Iterator[Json]:
    given = request.get("input")
    entries: list[Json] = [{"role": "user", "content": given}] if string(given) else items(given)
    for by_model, group in groupby(entries, _is_output):
        if by_model:
            yield _echoed("responses", {"output": list(map(_output, group))})
            continue
        for item in group:
            yield _prompt(item) if "role" in item else _result(item.get("call_id"), item["output"])


def _is_output(item: Json) -> bool:
    return item["role"] == "assistant" if "role" in item else "output" not in item


def _output(item: Json) -> Json:
    if item.get("type") == "custom_tool_call":
        return item | {"type": "function_call", "arguments": {"input": item.get("input")}}
    return {"type": "message"} | item


_READERS = {"chat": _chat, "messages": _messages, "responses": _responses}


def _prompt(message: Json) -> Json:
    role = "user" if message.get("role") == "user" else "system"
    return {"role": role, "content": _content(message.get("content"))}


def _result(call: object, content: object) -> Json:
    return {"role": "tool", "tool_call_id": call, "content": _content(content)}


def _blocks(content: object) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else items(content)


def _content(content: object) -> str | list[Json]:
    """Plain text, or with images a list of blocks."""
    blocks = [block for block in map(_block, _blocks(content)) if block]
    if all("text" in block for block in blocks):
        return "\n\n".join(block["text"] for block in blocks)
    return blocks


def _block(block: Json) -> Json | None:
    if "text" in block:
        return {"type": "text", "text": string(block["text"])}
    image, source = block.get("image_url"), table(block.get("source"))
    url = string(image) or table(image).get("url") or source.get("url")
    if "data" in source:
        url = f"data:{source.get('media_type')};base64,{source['data']}"
    return {"type": "image_url", "image_url": {"url": url}} if url else None

"""Workload W's model, which also lists, reads and searches history, and answers every lesson."""

import asyncio
import re

from msgspec.json import encode

from support.exchange import Answer
from support.render import BODIES, Turn

from ..workload import REPLY_CHARS, fresh_text
from .mock import completion, serve

_RECORD = re.compile(rb'\\"id\\":\\"([^\\]+)')
_STEP = re.compile(rb"\[(e\d+\.s\d+)\]")


def _reading(request: bytes) -> Answer:
    newest = b"".join(_RECORD.findall(request)[-1:]).decode()
    calls = [
        ("list_history", {}),
        ("read_history", {"id": newest}),
        ("search_history", {"text": "Nowhere" if b'"model":"vain"' in request else "e"}),
        ("finish_reading", {"notes": "Try the door."}),
    ]
    return Answer("", [calls[request.count(b'"tool_call_id"')]])


def _lesson(serial: int, request: bytes) -> Answer:
    note = fresh_text(f"Note {serial}", REPLY_CHARS)
    step = b"".join(_STEP.findall(request)[-1:]).decode()
    stage = {"situation": "always", "reasoning": note, "action": "open {target}"}
    claim = {"condition": note, "effect": "e", "evidence": [{"step": step, "quote": "Result: "}]}
    forms = {
        "items": [{"title": f"Item {serial}", "description": "d", "content": note}],
        "workflows": [{"name": f"Flow {serial}", "description": "d", "steps": [stage, stage]}],
        "guide": note,
        "add": [claim],
    }
    asked = {key: form for key, form in forms.items() if b'{\\"%b\\"' % key.encode() in request}
    return Answer(encode(asked).decode() if asked else note)


def reply(serial: int, _: bytes, request: bytes) -> bytes:
    if b'"name":"mend"' in request:
        return completion(serial, len(request) // 4)
    is_reading = b'"name":"finish_reading"' in request
    answer = _reading(request) if is_reading else _lesson(serial, request)
    return encode(BODIES["chat"](answer, Turn("mock-model", serial, len(request) // 4, "", ())))


if __name__ == "__main__":
    asyncio.run(serve(reply))

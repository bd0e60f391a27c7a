"""Workload W's model in every protocol, streamed a token at a time if it is asked to be."""

import asyncio

from msgspec.json import encode

from support.exchange import Answer, protocol_of
from support.render import BODIES, Turn, stream

from ..workload import REPLY_CHARS, TOOLS, Workload, WorkloadOptions, fresh_text
from .mock import serve

# A real Responses body repeats the request's instructions and tools.
_RULES = Workload(WorkloadOptions()).rules
_TOOLS = tuple(
    {"type": "function", "name": t.name, "description": t.description, "parameters": t.schema()}
    for t in TOOLS
)


def reply(serial: int, head: bytes, request: bytes) -> bytes:
    protocol = protocol_of(head.split()[1].decode())
    call = TOOLS[serial % len(TOOLS)].name, {"target": f"#{serial}"}
    answer = Answer(fresh_text(f"Thought {serial}", REPLY_CHARS), [call], output_tokens=60)
    body = BODIES[protocol](answer, Turn("mock-model", serial, len(request) // 4, _RULES, _TOOLS))
    return stream(protocol, body) if b'"stream":true' in request[-200:] else encode(body)


if __name__ == "__main__":
    asyncio.run(serve(reply))

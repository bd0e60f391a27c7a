"""Workload W's model: 200 characters of text, one tool call and usage, at once.

It parses no request body, so that the client is what sets the pace.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from msgspec.json import encode

from ..workload import REPLY_CHARS, TOOLS, fresh_text
from .control import report_until_dismissed

_OK = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b"
_OUTPUT_TOKENS = 60

counts = {"calls": 0, "request_bytes": 0}


def completion(serial: int, input_tokens: int) -> bytes:
    function = {"name": TOOLS[serial % len(TOOLS)].name, "arguments": f'{{"target":"#{serial}"}}'}
    message = {
        "role": "assistant",
        "content": fresh_text(f"Thought {serial}", REPLY_CHARS),
        "tool_calls": [{"id": f"call_{serial}", "type": "function", "function": function}],
    }
    return encode(
        {
            "id": f"chatcmpl-{serial}",
            "object": "chat.completion",
            "created": 1_750_000_000,
            "model": "mock-model",
            "choices": [{"index": 0, "finish_reason": "tool_calls", "message": message}],
            "usage": {
                "prompt_tokens": input_tokens,
                "completion_tokens": _OUTPUT_TOKENS,
                "total_tokens": input_tokens + _OUTPUT_TOKENS,
            },
        }
    )


Reply = Callable[[int, bytes, bytes], bytes]
"""Makes a body from the call's serial number and the request's head and body."""


async def converse(
    reply: Reply, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            size = int(head.partition(b"content-length:")[2].split()[0])
            request = await reader.readexactly(size)
            counts["calls"] += 1
            counts["request_bytes"] += size
            body = reply(counts["calls"], head, request)
            writer.write(_OK % (len(body), body))
    writer.close()


async def serve(reply: Reply) -> None:
    handler = partial(converse, reply)
    server = await asyncio.start_server(handler, "127.0.0.1", 0, backlog=4096, limit=2**20)
    url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
    await asyncio.to_thread(report_until_dismissed, url, counts.copy)
    server.close()


if __name__ == "__main__":
    asyncio.run(serve(lambda serial, _, request: completion(serial, len(request) // 4)))

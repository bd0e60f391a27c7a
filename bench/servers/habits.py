"""A priced model with a prompt cache: `python -m bench.servers.habits KIND SPEED`.

Its replies take 1.5 s and a second for every 60 tokens, divided by SPEED.
"""

import asyncio
import json
import sys
import zlib
from dataclasses import replace
from random import Random

from support.brains import plays, steady
from support.render import rendered
from support.server import Answer, ModelServer, Raw

from .control import report_until_dismissed

MEAN_TOKENS = {"terse": 40, "wordy": 300, "reasoning": 1500}
_SPREAD = 0.8
_CACHE_HITS = 0.95

kind, speed = "terse", 1.0
counts = {"cut": 0, "first_ms": 0, "last_ms": 0}


def move(request):
    """In DrugWars, two trades and a journey a day. Elsewhere, any action."""
    if "list_history" in request.tools or "travel" not in request.tools:
        return plays(request)
    if "resolve_event" not in request.messages[-1]["content"] and len(request.messages) // 2 % 3:
        side = ("buy", "sell")[len(request.messages) // 2 % 3 - 1]
        return Answer(calls=[(side, {"good": "ludes", "quantity": 1})])
    return steady(request)


async def respond(request):
    size = len(json.dumps([request.messages, request.json.get("tools")]))
    dice = Random(zlib.crc32(json.dumps(request.messages).encode()))
    tokens = round(MEAN_TOKENS[kind] * dice.lognormvariate(-(_SPREAD**2) / 2, _SPREAD)) + 1
    limit = next((n for key, n in request.json.items() if key.startswith("max_")), tokens)
    if tokens > limit:
        answer = Answer("So", finish="length", output_tokens=limit)
    else:
        answer = replace(move(request), output_tokens=tokens)
        # Words go back as input. Reasoning stays at the provider.
        answer = replace(answer, text=answer.text + "and " * tokens * (kind == "wordy"))
    new = len(json.dumps(request.messages[-2:])) if dice.random() < _CACHE_HITS else size
    cached = (size - new) // 4 if len(request.messages) > 2 else 0
    body = json.loads(rendered(replace(answer, input_tokens=size // 4), request)[0])
    body["usage"]["prompt_tokens_details"] = {"cached_tokens": cached}
    if kind == "reasoning":
        body["usage"]["completion_tokens_details"] = {"reasoning_tokens": answer.output_tokens}
    counts["cut"] += tokens > limit
    counts["first_ms"] = counts["first_ms"] or round(request.at * 1000)
    await asyncio.sleep(took_s := (1.5 + answer.output_tokens / 60) / speed)
    counts["last_ms"] = max(counts["last_ms"], round((request.at + took_s) * 1000))
    return Raw(200, body)


if __name__ == "__main__":
    kind, speed = sys.argv[1], float(sys.argv[2])
    with ModelServer(respond, keep=False) as server:
        report_until_dismissed(server.url, counts.copy)

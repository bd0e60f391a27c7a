"""The busy provider over a range of loads, in simulated time, beside a client that backs off."""

import json
from argparse import Namespace
from itertools import product

from ..processes import announce, execute_module, expect
from ..table import Row
from .provider import shares

_LATENCY = {"latency_s": 3, "spread": 0.6, "seed": 17}
_LIMITS = {
    "12 places": {"places": 12},
    "12 places, a queue": {"places": 12, "queues": True},
    "400 requests a minute": {"requests": 400},
    "800,000 tokens a minute": {"tokens": 800_000},
}
_WITHOUT_HEADERS = {
    "400 requests, no headers": {"requests": 400, "headers": False},
    "800,000 tokens, no headers": {"tokens": 800_000, "headers": False},
}


def measure(options: Namespace) -> list[Row]:
    rows = []
    for strays, wait_s in product((0.02, 0.05, 0.1, 0.2), (0, 2)):
        name = f"{strays:.0%} strays, Retry-After: {wait_s or 'none'}"
        rows.append(_row(name, {"strays": strays, "retry_after_s": wait_s}, 60, 60))
    for (name, load), conversations in product(_LIMITS.items(), (10, 100, 500, 5000)):
        rows.append(_row(name, load, conversations, 16))
    return rows + [_row(name, load, 500, 16) for name, load in _WITHOUT_HEADERS.items()]


def _row(name: str, load: dict, conversations: int, turns: int) -> Row:
    announce(f"{name}, {conversations} conversations")
    case = json.dumps(_LATENCY | load), conversations, turns
    own, plain = execute_module("bench.play_busy", "simulated", *case).json().values()
    expect("calls answered", own["answered"], conversations * turns)
    return {
        "provider": name,
        "conversations": conversations,
        **shares(own),
        "backoff's_ideal_speed_%": shares(plain)["ideal_speed_%"],
        "backoff's_usd/kibitz": plain["usd"] / own["usd"],
    }

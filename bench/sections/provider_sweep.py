"""The busy provider over a range of loads, in simulated time, beside a client that backs off."""

import json
import os
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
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
    cases = []
    for strays, wait_s in product((0.02, 0.05, 0.1, 0.2), (0, 2)):
        name = f"{strays:.0%} strays, Retry-After: {wait_s or 'none'}"
        cases.append((name, {"strays": strays, "retry_after_s": wait_s}, 40, 60))
    for limit, work in product(_LIMITS.items(), ((10, 16), (300, 16), (5000, 5))):
        cases.append((*limit, *work))
    cases += [(*limit, 300, 16) for limit in _WITHOUT_HEADERS.items()]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(lambda case: _row(*case), cases))


def _row(name: str, load: dict, conversations: int, turns: int) -> Row:
    announce(f"{name}, {conversations} conversations")
    case = json.dumps(_LATENCY | load), conversations, turns
    own = execute_module("bench.play_busy", "simulated-kibitz", *case).json()
    expect("calls answered", own["answered"], conversations * turns)
    row = {"provider": name, "conversations": conversations, **shares(own)}
    if "strays" in load:
        plain = execute_module("bench.play_busy", "simulated-backoff", *case).json()
        row["speed/backoff"] = plain["took_s"] / own["took_s"]
    return row

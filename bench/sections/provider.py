"""Hours and dollars on a busy provider, beside Inspect AI and a client that only backs off."""

import json
import sys
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from .. import peers
from ..processes import ROOT, UV_RUN, announce, execute, execute_module, expect, serving
from ..table import Row

_BUSY = {"places": 64, "requests": 1500, "tokens": 1_500_000, "strays": 0.05, "retry_after_s": 1}
# The provider's load, the conversations and the turns of each.
_CASES = {
    "10% strays": ({"strays": 0.1}, 25, 30),
    "8 places, a queue": ({"places": 8, "queues": True, "latency_s": 0.5}, 240, 10),
    "busy": (_BUSY | {"latency_s": 3, "spread": 0.8}, 160, 10),
}


def measure(options: Namespace) -> list[Row]:
    clients = ["kibitz", "backoff", *(["inspect-ai"] if peers.available() else [])]
    if not peers.available():
        print("no Inspect AI: it needs uv", file=sys.stderr)
    rows = []
    for name, case in _CASES.items():
        announce(name)
        # The clients mostly wait, so they play at once, each against a provider of its own.
        with ThreadPoolExecutor() as pool:
            found = list(pool.map(partial(_play, *case), clients))
        for client, figures in zip(clients, found, strict=True):
            ratios = {
                "hours/kibitz": figures["took_s"] / found[0]["took_s"],
                "usd/kibitz": figures["usd"] / found[0]["usd"],
                "cpu_%": 100 * figures["cpu_s"] / figures["took_s"],
            }
            rows.append({"provider": name, "client": client, **shares(figures), **ratios})
    return rows


def shares(figures: dict[str, float]) -> Row:
    return {
        "ideal_speed_%": 100 * figures["ideal_s"] / figures["took_s"],
        "cache_%": 100 * figures["cache_share"],
        "refused_%": 100 * figures["refused"] / (figures["refused"] + figures["answered"]),
    }


def _play(load: dict, conversations: int, turns: int, client: str) -> dict[str, float]:
    with serving("busy", json.dumps(load)) as server:
        work = server.url, conversations, turns
        if client == "inspect-ai":
            ran = execute(*UV_RUN, ROOT / "bench" / "inspect_busy.py", peers.FOLDER, *work)
        else:
            ran = execute_module("bench.play_busy", client, *work)
        figures = server.counts() | {"cpu_s": ran.cpu_s}
    expect(f"calls answered for {client}", figures["answered"], conversations * turns)
    return figures

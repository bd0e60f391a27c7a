"""Runs a study against `servers.habits`, at GPT-5.4's prices."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from kibitz.analysis import export, status
from kibitz.engine import run

from .processes import execute_module, serving

KINDS = "terse", "wordy", "reasoning"


class Played(NamedTuple):
    usd: float
    calls: int
    seconds: float
    """From the first request to the last reply, at the model's real speed."""
    cut: int
    scores: list[list[Any]]


def priced(settings: dict[str, Any], url: str = "http://127.0.0.1:1/v1") -> dict[str, Any]:
    price = {"input": 2.5, "cached_input": 0.25, "output": 15}
    model = {"id": "openai/model", "protocol": "chat", "base_url": url, "price": price}
    agent = {"model": "mock", "method": settings.get("method", "naive")}
    study = {key: value for key, value in settings.items() if key != "method"}
    return study | {"agents": {"ada": agent, "bo": agent}, "models": {"mock": model}}


def play(settings: dict[str, Any], kind: str, speed: float) -> Played:
    with serving("habits", kind, speed) as server:
        study = priced(settings, server.url)
        usd, calls, scores = execute_module(__name__, json.dumps(study)).json()
        counts = server.counts()
    seconds = (counts["last_ms"] - counts["first_ms"]) / 1000 * speed
    return Played(usd, calls, seconds, counts["cut"], scores)


def outcome(study: dict[str, Any]) -> tuple[float, int, list[list[Any]]]:
    with tempfile.TemporaryDirectory() as scratch:
        path = run(study, Path(scratch, "run.db"))
        keys, spent = ("trial", "round", "agent", "rollout", "score"), status(path)
        scores = sorted(list(map(row.get, keys)) for row in export(path, "episodes"))
        return spent.known_usd, spent.calls, scores


if __name__ == "__main__":
    print(json.dumps(outcome(json.loads(sys.argv[1]))))

"""What a seed picks: a tiny study, and how badly the world treats it."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from kibitz.engine.plugins import installed
from support.misbehaviour import FAILURES, REPAIRED

CHECKOUT = Path(__file__).parents[1] / "arenas/learn2play/checkout"
MEMORY = "/dev/shm" if Path("/dev/shm").is_dir() else None
STAND_IN = "stand-in"
"""The model that a fork swaps in."""
NO_LIMIT_USD = 1e6
MAX_TOKENS = 200
INPUT_USD, OUTPUT_USD = 1e-6, 1e-4
OWN = Path(__file__).with_name("own.py")
FAMILIES = {
    "drugwars": 38,
    "splendor": 20,
    "own": 20,
    "hidden": 16,
    "learn2play": 5,
    "mlr-bench": 1,
}
_PROVIDER_FAULTS = ("429", "500", "504", "401", "unsent", "dropped", "cut", "silent", "outage")
_BLOWS = (*["crash"] * 3, "ctrl-c", "sigterm", "cancel", "full disk", "filling disk", "reader")
_MOVES = ("renamed alone", "renamed with its side file", "copied", "name reused")


class Faults(NamedTuple):
    provider: tuple = ()
    provider_rate: float = 0.0
    blows: tuple = ()
    blow_rate: float = 0.0
    reply_s: float = 0.0
    disk_s: float = 0.0
    moves: tuple = ()
    hooks: Mapping = {}


def pick_faults(dice, calls, hooks):
    """Each seed leaves some kinds out, so that the frequent ones cannot hide the others."""
    return Faults(
        (
            *dice.sample(_PROVIDER_FAULTS, dice.randint(1, 5)),
            *dice.sample([*FAILURES, "other model"], dice.randint(0, 4)),
        ),
        dice.choice([0, 0.05, 0.15, 0.4]),
        tuple(dice.sample(_BLOWS, dice.randint(1, 5))),
        dice.choice([0.3, 0.7, 1.5]) / (calls + 3),
        dice.choice([0.001, 0.05, 1, 4]),
        dice.choice([0.0001, 0.01, 0.2]),
        tuple(dice.sample(_MOVES, dice.choice([0, 1, 2, 4]))),
        hooks,
    )


def pick_quirk(dice):
    """What a server does to every call, in the clean run too."""
    return dice.choice([*[None] * 6, *REPAIRED, "no system role", "small window", "silent cut"])


def pick_study(dice):
    [family] = dice.choices(list(FAMILIES), list(FAMILIES.values()))
    arena, options = _arena(family, dice)
    is_long = family in ("hidden", "mlr-bench")
    labels = ["ada", "bo", "cy"][: dice.choice([2, 2, 2, 3] if family == "splendor" else [1, 2])]
    conditions = ["social", "self"] + ["solo"] * (family != "splendor")
    study = {
        "arenas": [arena],
        "options": {arena: options},
        "conditions": dice.sample(conditions, 1 if is_long else dice.choice([1, 1, 2])),
        "channels": [dice.choice(["full", "full", "none", "leaderboard", "top-1", "summary"])],
        "rounds": dice.choice([2, 2, 2, 3]),
        "seed": dice.randrange(10**6),
        "agents": {label: _agent(label, dice) for label in labels},
        "models": {name: pick_model(name, dice) for name in (*labels, "referee-8")},
        "summary": {"model": "ada"},
        "limits": {"concurrency": dice.choice([1, 2, 3, 256])},
        "repeats": 1,
    }
    if dice.random() < (0.5 if family == "own" else 0.05):
        study["channels"] = ["own.py:traces"]
    if dice.random() < (0.5 if family == "own" else 0.05):
        study["agents"]["ada"]["method"] = "own.py:Diary"
    if family == "own" and len(labels) > 1 and dice.random() < 0.7:
        study["agents"]["bo"] = {"model": "script/own.py:Guesser"}
    elif len(labels) > 1 and dice.random() < 0.3:
        study["agents"][labels[-1]] = {"model": "script/random"}
    if family == "drugwars" and len(labels) == 1:
        study[dice.choice(["repeats", "rollouts"])] = 2
    return study


def _arena(family, dice):
    if family == "own":
        return "own.py:Cups", {}
    suite = sorted(name for name in installed("arena") if name.partition("/")[0] == family)
    options = {
        "drugwars": {"days": dice.randint(1, 2), "max_actions": 3, "max_turns": 2},
        "splendor": {"seats": dice.randint(2, 3), "turn_cap": 1, "calls_per_turn": 2},
        "hidden": {},
        "learn2play": {"checkout": str(CHECKOUT), "call_cap": 3},
        "mlr-bench": {"judges": ["referee-8"], "max_moves": 12},
    }
    return dice.choice(suite), options[family]


def _agent(label, dice):
    return {"model": label, "method": dice.choice(["naive"] * 3 + sorted(installed("method")))}


def pick_model(name, dice):
    return {
        "id": f"openai-compatible/{name}",
        # Never dialled: the transport is a stand-in.
        "base_url": f"http://127.0.0.1/{dice.choice('ab')}/v1",
        "protocol": dice.choice(["chat", "responses", "messages"]),
        "stream": dice.random() < 0.2,
        "max_tokens": MAX_TOKENS,
        "price": {"input": INPUT_USD * 1e6, "output": OUTPUT_USD * 1e6},
        "timeout_s": 10,
        "attempts": dice.choice([None, None, 2]),
        "requests_per_minute": dice.choice([None, None, None, 600]),
    }

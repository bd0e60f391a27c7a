"""A study under a cap of twice its cost, against the same study with no cap."""

import json
from argparse import Namespace

from ..priced_runs import KINDS, Played, priced
from ..processes import announce, execute_module, expect
from ..table import Row

_STUDIES = {
    "30 games at once": {"repeats": 5, "rounds": 2, "options": {"drugwars": {"days": 8}}},
    "120 short games at once": {"repeats": 20, "rounds": 1, "options": {"drugwars": {"days": 6}}},
}


def measure(options: Namespace) -> list[Row]:
    return [_row(name, kind, own) for name in _STUDIES for kind in KINDS for own in (None, 16_000)]


def _play(name: str, kind: str, max_tokens: int | None, cap_usd: float | None) -> Played:
    study = priced({"arenas": ["drugwars"], "limits": {"usd": cap_usd}} | _STUDIES[name])
    study["models"]["mock"]["max_tokens"] = max_tokens
    return Played(*execute_module("bench.play_capped", json.dumps(study), kind).json())


def _row(name: str, kind: str, max_tokens: int | None) -> Row:
    announce(case := f"{name}, {kind}, max_tokens {max_tokens}")
    free = _play(name, kind, max_tokens, None)
    capped = _play(name, kind, max_tokens, 2 * free.usd)
    expect("scores", capped.scores, free.scores)
    return {
        "case": case,
        "calls": free.calls,
        "usd": free.usd,
        "times_the_time": capped.seconds / free.seconds,
        "times_the_cost": capped.usd / free.usd,
        "cut": capped.cut,
    }

"""A study under a cap of twice its cost, against the same study with no cap."""

from argparse import Namespace

from ..priced_runs import play
from ..processes import announce, expect
from ..table import Row

# Slow enough that the time is the model's, and not the machine's.
_SPEEDS = {"terse": 4, "wordy": 8, "reasoning": 40}
_STUDIES = {
    "30 games at once": {"repeats": 5, "rounds": 2, "options": {"drugwars": {"days": 8}}},
    "120 short games at once": {"repeats": 20, "rounds": 1, "options": {"drugwars": {"days": 6}}},
}


def measure(options: Namespace) -> list[Row]:
    return [_row(name, kind) for name in _STUDIES for kind in _SPEEDS]


def _row(name: str, kind: str) -> Row:
    announce(case := f"{name}, {kind}")
    study = {"arenas": ["drugwars"]} | _STUDIES[name]
    free = play(study, kind, _SPEEDS[kind])
    capped = play(study, kind, _SPEEDS[kind], 2 * free.usd)
    expect("scores", capped.scores, free.scores)
    return {
        "case": case,
        "calls": free.calls,
        "usd": free.usd,
        "times_the_time": capped.seconds / free.seconds,
        "times_the_cost": capped.usd / free.usd,
        "cut": capped.cut,
    }

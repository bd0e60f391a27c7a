"""What runs on three kinds of mock model really took, as multiples of `plan`'s likely figures."""

from argparse import Namespace

from kibitz.engine import plan

from ..priced_runs import KINDS, play, priced
from ..processes import announce
from ..table import Row

_SPEEDS = {"terse": 10, "wordy": 30, "reasoning": 120}
_STUDIES = {
    "drugwars": {"arenas": ["drugwars"]},
    "magpie, reflexion": {"arenas": ["hidden/magpie"], "method": "reflexion", "rounds": 4},
    "splendor": {"arenas": ["splendor"], "conditions": ["social"]},
}


def measure(options: Namespace) -> list[Row]:
    return [_row(name, kind) for name in _STUDIES for kind in KINDS]


def _row(name: str, kind: str) -> Row:
    announce(case := f"{name}, {kind}")
    study = {"repeats": 1, "rounds": 2} | _STUDIES[name]
    planned, real = plan(priced(study)), play(study, kind, _SPEEDS[kind])
    usd = planned.total.usd
    assert usd
    return {
        "case": case,
        "usd": real.usd,
        "in_range": "yes" if usd.low <= real.usd <= usd.high else "no",
        "times_the_usd": real.usd / usd.likely,
        "times_the_calls": real.calls / planned.total.calls.likely,
        "times_the_hours": real.seconds / 3600 / planned.hours.likely,
    }

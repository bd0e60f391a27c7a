"""Measures of a whole population in one round: its best so far, its variety, and what spreads."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, Any, cast

import msgspec
import numpy as np

from ...engine.history.lineage import Lineage
from ...engine.study.trials import Member, Trial, everyone_in
from ..tables import Row
from .samples import Array, OverRounds, mean

if TYPE_CHECKING:
    from .metrics import Read
    from .runs import RunData

BEHAVIOUR = "behaviour"
BEST = "best_so_far"

Measure = Callable[["Populations", str, int], float | None]
"""Of a trial, by its id, and a round."""


class Populations:
    """Each trial's players, round by round, so chosen that `social` and `self` have as many."""

    def __init__(self, run: "RunData") -> None:
        self._trials: dict[str, Trial] = {}
        self._social: dict[str, str] = {}
        """By trial: the `social` one on the same worlds."""
        self._rows: dict[tuple[str, int], list[Row]] = {}
        self._store = run.store
        self._places = cache(self._places_of)
        self._first_shown = cache(self._shown_by)
        self._bests = cache(self._bests_of)
        for cell in run.cells:
            new = {name: trial for name, trial in cell.trials.items() if name not in self._trials}
            self._trials |= new
            groups = (t for t in cell.trials.values() if t.condition == "social")
            social = {(t.arena, t.channel, t.repeat): t.id for t in groups}
            self._social |= {
                n: social.get((t.arena, t.channel, t.repeat), n) for n, t in new.items()
            }
            gaps = {(gap.trial, gap.round) for gap in cell.missing if not gap.arm}
            for row in cell.all_complete:
                if row["trial"] in new and (key := (row["trial"], row["round"])) not in gaps:
                    self._rows.setdefault(key, []).append(row)

    def rows(self, trial: str, number: int, but: str | None = None) -> list[Row]:
        """Without confederates, the label or agent `but`, and the copies in their places."""
        own, rows = self._trials[trial], self._rows.get((trial, number), [])
        agents = own.study.agents

        def counts(row: Row) -> bool:
            label, agent = row["label"], row["agent"]
            if own.condition == "self":
                held = self._places(trial)[label]
                label, agent = held.label, held.agent
            return not agents[agent].confederate and but not in (label, agent)

        return rows if own.condition == "solo" else list(filter(counts, rows))

    def _places_of(self, trial: str) -> dict[str, Member]:
        """By a copy's label, the player that starts in its place under `social`."""
        own = self._trials[trial]
        lineage, everyone = Lineage(own, self._store), everyone_in(own.study)
        copies = (member for n in range(1, own.rounds + 1) for member in lineage.members(n))
        return {member.label: everyone[member.copy] for member in copies}

    def size(self, trial: str) -> int:
        """Its episodes in a round."""
        rounds = range(1, self._trials[trial].rounds + 1)
        return next(filter(None, (len(self.rows(trial, number)) for number in rounds)), 0)

    def best(self, trial: str, number: int) -> float | None:
        return self._bests(trial).get(number)

    def _bests_of(self, trial: str) -> dict[int, float]:
        """Up to the first round that is not whole, which might have held the best."""
        found, number = dict[int, float](), 1
        while scores := [row["score"] for row in self.rows(trial, number)]:
            found[number] = max(*scores, found.get(number - 1, scores[0]))
            number += 1
        return found

    def counts(self, trial: str, number: int) -> Counter[bytes]:
        """How many episodes showed each behaviour."""
        shown = (row["facts"].get(BEHAVIOUR) for row in self.rows(trial, number))
        return Counter(_key(behaviour) for behaviour in shown if behaviour is not None)

    def shown_by(self, source: str, trial: str) -> dict[bytes, int]:
        """The round in which a label or agent first showed each of its behaviours."""
        return self._first_shown(source, self._social[trial])

    def _shown_by(self, source: str, trial: str) -> dict[bytes, int]:
        found: dict[bytes, int] = {}
        is_social = self._trials[trial].condition == "social"
        for number in range(1, self._trials[trial].rounds + 1) if is_social else ():
            for row in self._rows.get((trial, number), ()):
                if source in (row["label"], row["agent"]) and BEHAVIOUR in row["facts"]:
                    found.setdefault(_key(row["facts"][BEHAVIOUR]), number)
        return found


def _key(behaviour: object) -> bytes:
    if isinstance(behaviour, float) and behaviour.is_integer():
        behaviour = int(behaviour)
    return msgspec.json.encode(behaviour, order="sorted")


def _of_counts(figure: Callable[[list[int]], float | None]) -> Measure:
    def measure(populations: Populations, trial: str, number: int) -> float | None:
        counts = [*populations.counts(trial, number).values()]
        return figure(counts) if counts else None

    return measure


def _diversity(counts: list[int]) -> float | None:
    pairs = sum(counts) * (sum(counts) - 1)
    return 1 - sum(n * (n - 1) for n in counts) / pairs if pairs else None


def _spread_from(source: str, populations: Populations, trial: str, number: int) -> float | None:
    first, rows = populations.shown_by(source, trial), populations.rows(trial, number, source)
    # Only what the source showed in an earlier round can have come from it.
    since = [first.get(_key(row["facts"].get(BEHAVIOUR)), number) for row in rows]
    return sum(n < number for n in since) / len(rows) if first and rows else None


def _spread_of(text: str, populations: Populations, trial: str, number: int) -> float | None:
    def is_it(value: Any) -> bool:
        if isinstance(value, list):
            return any(map(is_it, cast(list[Any], value)))
        return value == text or (value is not None and _key(value) == wanted)

    try:
        wanted = _key(msgspec.json.decode(text))
    except msgspec.DecodeError:
        wanted = b""
    shown = [row["facts"].get(BEHAVIOUR) for row in populations.rows(trial, number)]
    return sum(map(is_it, shown)) / len(shown) if any(b is not None for b in shown) else None


def _rounds_to_half(shares: Array) -> Array:
    """The window's rounds before the first in which half have it, or else all of them."""
    return np.logical_and.accumulate(shares < 0.5, axis=-1).sum(-1).astype(float)


MEASURES: dict[str, Measure] = {
    BEST: Populations.best,
    "diversity": _of_counts(_diversity),
    "distinct": _of_counts(len),
    "consensus": _of_counts(lambda counts: max(counts) / sum(counts)),
}
_SPREADS = {"spread": mean, "rounds_to_half": _rounds_to_half}
NAMES = (*MEASURES, *(name + end for name in _SPREADS for end in (":AUTHOR", "=BEHAVIOUR")))


def measure_of(name: str) -> tuple["Read", OverRounds] | None:
    if name in MEASURES:
        return _read(MEASURES[name]), mean
    for kind, over_rounds in _SPREADS.items():
        for sign, spread in ((":", _spread_from), ("=", _spread_of)):
            if name.startswith(kind + sign):
                return _read(partial(spread, name.removeprefix(kind + sign))), over_rounds
    return None


def depends_on_size(name: str) -> bool:
    """Whether a larger population has another value by chance alone."""
    return name in MEASURES and name != "diversity"


def _read(measure: Measure) -> "Read":
    def read(run: "RunData", episodes: Sequence[Row]) -> list[float | None]:
        return [measure(run.populations, episodes[0]["trial"], episodes[0]["round"])]

    return read

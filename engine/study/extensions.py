"""How each arena's plan grew or shrank over a run's sessions, which sets the level of its tests."""

from collections import defaultdict
from itertools import pairwise, product
from math import inf
from typing import NamedTuple

import msgspec

from ..log.events import Extended, Inherited, Opened
from ..log.reader import Store
from .settings import HELD_OUT, Study
from .trials import trials_of

# By time, since a merged run holds all its sessions before its trials.
_OPENED = "SELECT at, body FROM events WHERE kind = 'opened' ORDER BY id"
_SEALED = (
    "SELECT trial, round, min(at) FROM events WHERE kind = 'sealed'"
    f" AND stream NOT GLOB '{HELD_OUT}|*' GROUP BY trial, round"
)
_NEVER = inf


class _Size(NamedTuple):
    """One arena's plan, while one version of the study was in force."""

    repeats: int
    rounds: int
    analysis: object
    seals: dict[tuple[str, int], float]
    """For each planned trial and round, when it was sealed."""
    start: float
    end: float


def extensions(store: Store) -> dict[str, Extended]:
    """By arena of the present study. A fork holds its parent's data, so it carries on its count."""
    own = _own(store)
    for _, parent in store.every(Inherited):
        for arena in own.keys() & parent.plans.keys():
            before, since = parent.plans[arena], own[arena]
            own[arena] = Extended(before.times + since.times, before.is_shrunk or since.is_shrunk)
    return own


def _own(store: Store) -> dict[str, Extended]:
    read = msgspec.json.Decoder(Opened).decode
    studies: dict[float, Study] = {}
    latest: Study | None = None
    for start, body in store.query(_OPENED):
        if (study := read(body).study) != latest:
            studies[start] = latest = study
    assert latest
    if len(studies) == 1:
        return dict.fromkeys(latest.arenas, Extended())
    sealed = {(trial, number): when for trial, number, when in store.query(_SEALED)}
    history: dict[str, list[_Size]] = defaultdict(list)
    for (start, study), end in zip(studies.items(), [*list(studies)[1:], _NEVER], strict=True):
        seals: dict[str, dict[tuple[str, int], float]] = defaultdict(dict)
        for trial in trials_of(study):
            for key in product([trial.id], range(1, trial.rounds + 1)):
                seals[trial.arena][key] = sealed.get(key, _NEVER)
        declared = frozenset(study.analysis.metrics), frozenset(study.analysis.windows)
        for arena in study.arenas:
            tested = study.held_out_after(arena)[0 if study.analysis.windows else -1 :]
            size = study.repeats, study.rounds_of(arena), (declared, tested)
            history[arena].append(_Size(*size, seals[arena], start, end))
    return {arena: _plan(history[arena]) for arena in latest.arenas}


def _plan(history: list[_Size]) -> Extended:
    tested, cut_from = list[object](), list[_Size]()

    def is_shrunk(size: _Size) -> bool:
        return not all(larger.seals.keys() <= size.seals.keys() for larger in cut_from)

    for earlier, size in pairwise(history):
        is_played = max(earlier.seals.values(), default=0) < earlier.end
        if is_played and not is_shrunk(earlier) and earlier[:3] not in tested:
            tested.append(earlier[:3])
        # Sizing a study by a pilot is sound. Cutting it once most of the rest is known is not.
        is_known = 2 * sum(seal < size.start for seal in size.seals.values()) > len(size.seals)
        is_smaller = size.repeats < earlier.repeats or size.rounds < earlier.rounds
        hides = any(earlier.seals[key] < size.start for key in earlier.seals.keys() - size.seals)
        if is_known and (hides or (is_smaller and size[:3] not in tested)):
            cut_from.append(earlier)
    # A size that was tested before, and is returned to, keeps the level that it had.
    present = history[-1]
    return Extended([*tested, present[:3]].index(present[:3]), is_shrunk(present))

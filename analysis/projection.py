"""The rounds and arms that a run has to play, and what the unfinished ones may cost."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from statistics import fmean
from typing import NamedTuple

from ..engine.events import Advised, Place, Sealed
from ..engine.lineage import agent_at, channel_at
from ..engine.store import Store
from ..engine.study import EXCERPT, Study, is_script
from ..engine.trials import Arm, Trial, episodes_per_round, trials_of
from .decisions import seats_to_compare

Key = tuple[str, int, str | None]
"""Trial, round, arm."""


class Work(NamedTuple):
    """A round of a trial, or an arm of a shadow test."""

    trial: Trial
    round: int
    arm: Arm | None
    episodes: int
    done: bool
    inherited: bool
    """Whether the parent run paid for all of it."""
    typical: bool
    """Whether this run pays for all of it, so that it shows what such a round costs."""


def key_of(place: Place) -> Key:
    return place.trial, place.round, place.arm


def work_of(store: Store, study: Study) -> Iterator[Work]:
    sealed = {key_of(place) for place, _ in store.every(Sealed)}
    advised = Counter(key_of(place) for place, _ in store.every(Advised))
    query = "SELECT trial, round, stream FROM events WHERE id < ? AND seq = 0"
    copied = list(map(Place._make, store.query(query, [store.inherited()])))
    begun, ended = set(map(key_of, copied)), {key_of(p) for p in copied if p.purpose == "seal"}
    asks, seats = study.shadow and not study.shadow.focal, seats_to_compare(store, study)
    for trial in trials_of(study):
        rounds = [(number, None) for number in range(1, trial.rounds + 1)]
        for number, arm in (*rounds, *((arm.round, arm) for arm in trial.arms)):
            key = trial.id, number, arm.name if arm else None
            if arm and asks:
                size, done = seats[trial.id], advised[key] == seats[trial.id]
            else:
                size, done = episodes_per_round(study, trial), key in sealed
            typical = bool(study.rejudging) or key not in begun
            yield Work(trial, number, arm, size, done, key in ended, typical)


def still_to_pay(study: Study, work: list[Work], spent: Mapping[Key, float]) -> float | None:
    """None while some kind of round is yet to be played, and has never been paid for in full."""
    rates: dict[object, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    unfinished: list[tuple[object, str, float]] = []
    for trial, number, arm, _, done, _, typical in work:
        # A fork at a step is in force at the end of its episode, though not at the round's start.
        streams = None, *(fork.stream for fork in study.forks if fork.round == number)
        models = frozenset(
            (member.label, agent_at(study, trial, member.agent, point, arm).model)
            for member in trial.members
            for point in ((number, stream, sys.maxsize) for stream in streams)
        )
        players = study.summary.model or EXCERPT, *(model for _, model in models)
        callers = *study.panel_of(trial.arena), *(() if study.rejudging else players)
        if all(map(is_script, callers)):
            continue
        # Round 1 has no reading, so it and the later rounds never stand in for each other.
        setting = trial.arena, trial.condition, channel_at(study, trial, number), number == 1
        kind = trial.arena if study.rejudging else (setting, trial.members, models)
        usd = spent.get((trial.id, number, arm.name if arm else None), 0)
        if not done:
            unfinished.append((kind, trial.id, usd))
        elif typical:
            rates[kind][trial.id].append(usd)
    if any(kind not in rates for kind, _, _ in unfinished):
        return None
    usual = {k: fmean(usd for own in found.values() for usd in own) for k, found in rates.items()}
    return sum(
        max(fmean(rates[kind].get(trial) or [usual[kind]]) - usd, 0)
        for kind, trial, usd in unfinished
    )

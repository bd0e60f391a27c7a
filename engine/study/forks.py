"""Which model and channel are in force at a place, after any forks."""

import sys
from collections.abc import Callable, Iterator
from functools import partial

from msgspec.structs import replace

from .settings import Agent, Fork, Study, is_person
from .trials import Arm, Trial, stage_of

Point = tuple[int, str | None, int]
"""A round, a stream in it, and a move of that stream from 1."""
END: Point = sys.maxsize, None, 0
Stage = Callable[[str | None], int]


def in_force(study: Study, trial: Trial, point: Point) -> Iterator[Fork]:
    """Newest first."""
    newer: list[Fork] = []
    stage = partial(stage_of, trial)
    for fork in reversed(study.forks):
        if fork.applies_to(trial.id):
            if _has_begun(fork, point, stage) and all(_outlives(fork, n, stage) for n in newer):
                yield fork
            newer.append(fork)


def _has_begun(fork: Fork, point: Point, stage: Stage) -> bool:
    number, stream, move = point
    if number != fork.round or fork.stream is None:
        return number >= fork.round
    return move >= fork.step if stream == fork.stream else stage(stream) > stage(fork.stream)


def _outlives(older: Fork, newer: Fork, stage: Stage) -> bool:
    """A fork cuts off what older ones changed after its point. A stage's episodes run abreast."""
    beside = older.round == newer.round and newer.stream not in (None, older.stream)
    abreast = beside and stage(older.stream) == stage(newer.stream)
    return abreast or _has_begun(older, (newer.round, newer.stream, newer.step), stage)


def agent_at(study: Study, trial: Trial, name: str, point: Point, arm: Arm | None = None) -> Agent:
    if arm and (shadow := study.shadow):
        if arm.model and name == shadow.target:
            return replace(trial.study.agents[name], model=arm.model)
        # Every arm sets out from the models in force at the test's round, the control too.
        point = shadow.round, None, 0
    for fork in in_force(study, trial, point):
        if name in fork.swaps:
            return replace(trial.study.agents[name], model=fork.swaps[name])
    return trial.study.agents[name]


def channel_at(study: Study, trial: Trial, number: int) -> str:
    changes = (fork.channel for fork in in_force(study, trial, (number, None, 0)))
    return next(filter(None, changes), trial.channel)


def left_out_at(trial: Trial, number: int, arm: Arm | None = None) -> str | None:
    """The label or agent whose records no other player sees. Controls are left as they are."""
    if arm and arm.without:
        return arm.without
    changes = (fork.without for fork in in_force(trial.study, trial, (number, None, 0)))
    return next(filter(None, changes), None) if trial.condition == "social" else None


def models_of(study: Study, name: str) -> list[str]:
    """Every model that ever plays behind an agent's label."""
    swaps = (fork.swaps[name] for fork in study.forks if name in fork.swaps)
    shadows = study.shadow.replacements if study.shadow and study.shadow.target == name else ()
    return list(dict.fromkeys([study.agents[name].model, *swaps, *shadows]))


def has_person(study: Study, name: str) -> bool:
    """Whether a person ever plays behind an agent's label."""
    return any(map(is_person, models_of(study, name)))

"""Δ: how much better an agent scores with its peers' past than with as many attempts alone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
from msgspec.structs import replace

from ...engine.study.names import original_of
from ...engine.study.settings import Study
from ..branches.forks import Change
from ..contrasts.comparisons import Compared, Difference, Question, compared
from ..contrasts.power import detectable
from ..contrasts.runs import CellData
from ..contrasts.samples import Array, Term, combined, mean
from ..contrasts.verdicts import worded
from ..statistics import WIDEST_RATIO, t_interval

LOG_SCALES = {"drugwars": 1000.0}
"""The c of the signed logarithm, in an arena's points. It is 1 in any other arena."""

Verdict = Literal["helps", "hurts", "inconclusive", "exploratory"]


class Effect(Difference, frozen=True, kw_only=True):
    """The contrast of `social` with `self` for one agent, with the SAGE paper's figures."""

    arena: str
    channel: str
    agent: str
    levels: dict[str, str] = {}
    social: float | None = None
    control: float | None = None
    verdict: Verdict | None = None
    peers: float | None = None
    """With `solo` in the study: social minus solo. Δ is this less `attempts`."""
    attempts: float | None = None
    """Self minus solo."""
    round_low: float | None = None
    """The SAGE paper's per-round interval. It assumes independent rounds, and decides nothing."""
    round_high: float | None = None
    social_median: float | None = None
    """The median rollout of the pairs that count."""
    control_median: float | None = None
    delta_log: float | None = None
    """Δ with each rollout's score x taken as sign(x) · log10(1 + |x| / `log_scale`)."""
    log_low: float | None = None
    log_high: float | None = None
    log_scale: float = 1.0
    signs_differ: bool = False
    """Whether `delta` and `delta_log` point opposite ways."""
    repeats_needed: int | None = None
    """For a new study to find a true Δ of this size with 80% power, at Holm's strictest level."""


def log_scale(study: Study, arena: str) -> float:
    return LOG_SCALES.get(original_of(study, arena), 1.0)


def effects(conditions: Sequence[Compared]) -> list[Effect]:
    """From the contrasts of scores by condition: a row for each agent with `social` and `self`."""

    def key(found: Compared, a: str, b: str) -> tuple[object, ...]:
        return a, b, found.row.agent, *found.row.within.items()

    deltas = {key(found, found.row.a, found.row.b): found.row.delta for found in conditions}
    return [
        replace(
            _effect(found),
            peers=deltas.get(key(found, "social", "solo")),
            attempts=deltas.get(key(found, "self", "solo")),
        )
        for found in conditions
        if (found.row.a, found.row.b) == ("social", "self") and found.row.agent is not None
    ]


def effects_since_fork(cells: Sequence[CellData], forks: Sequence[Change]) -> Iterator[Effect]:
    """For each arena and channel, over the rounds and repeats that its newest fork changed."""
    for cell in cells:
        newest: dict[tuple[str, str], tuple[int, list[int]]] = {}
        for fork in forks:
            changed: dict[tuple[str, str], set[int]] = defaultdict(set)
            for trial in filter(None, map(cell.trials.get, fork.trials)):
                changed[trial.arena, trial.channel].add(trial.repeat)
            newest |= {key: (max(fork.round, 2), sorted(found)) for key, found in changed.items()}
        for (arena, channel), (first, repeats) in newest.items():
            units = [unit for unit in cell.units if (unit.arena, unit.channel) == (arena, channel)]
            rounds = first, cell.study.rounds_of(arena)
            question = Question("condition", "score", rounds, repeats, was_set_before=True)
            yield from effects(compared(units, question))


def _effect(found: Compared) -> Effect:
    contrast, unit = found.row, found.unit
    scale = log_scale(unit.cell.study, unit.arena)
    row = Effect(
        **found.difference(),
        arena=unit.arena,
        channel=unit.channel,
        agent=unit.agent,
        levels=unit.cell.levels,
        social=contrast.mean_a,
        control=contrast.mean_b,
        verdict=worded(contrast.verdict, "helps", "hurts"),
        log_scale=scale,
    )
    if row.delta is None:
        return row
    social, alone = found.paired.a[0].games, found.paired.b[0].games
    # Logs of means would favour `self`, whose means are over more rollouts.
    logs = [Term(1, signed_log(social, scale)), Term(-1, signed_log(alone, scale))]
    log = t_interval(combined(logs).tolist())
    by_round = mean((mean(social) - mean(alone)).T)
    per_round = t_interval(by_round[~np.isnan(by_round)].tolist(), "rounds")
    needed = None
    if row.sd and row.sd <= WIDEST_RATIO * abs(row.delta):
        needed = detectable(row.sd, effect=row.delta, tests=row.tests, sd_floor=row.sd_floor)
    return replace(
        row,
        round_low=per_round.low,
        round_high=per_round.high,
        social_median=float(np.nanmedian(social)),
        control_median=float(np.nanmedian(alone)),
        delta_log=log.mean,
        log_low=log.low,
        log_high=log.high,
        signs_differ=row.delta * log.mean < 0 and min(abs(row.delta), abs(log.mean)) > 1e-9,
        repeats_needed=needed and needed.repeats,
    )


def signed_log(scores: Array, scale: float) -> Array:
    """Nearly linear within `scale` of zero, and logarithmic beyond it on both sides."""
    return np.copysign(np.log10(1 + abs(scores) / scale), scores)

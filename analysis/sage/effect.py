"""Δ: how much better an agent scores with its peers' past than with as many attempts alone."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from statistics import fmean, median, stdev
from typing import Literal, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from ...engine.study.names import original_of
from ...engine.study.settings import Study
from ...engine.study.trials import trials_of
from ..branches.forks import Change
from ..statistics import ALPHA, WIDEST_RATIO, holm, repeats_for_power, signed_log, t_interval
from ..tables import Row

LEAST_SHARE_OF_PAIRS = 0.8
LOG_SCALES = {"drugwars": 1000.0}
"""The c of the signed logarithm, in an arena's points. It is 1 in any other arena."""

T = TypeVar("T")

Cell = tuple[str, str, str, str, int, int]
"""Arena, channel, agent, condition, repeat, round."""


class Effect(Struct, frozen=True, kw_only=True):
    arena: str
    channel: str
    agent: str
    first_round: int = 2
    forked: bool = False
    social: float | None = None
    control: float | None = None
    delta: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None
    p_holm: float | None = None
    verdict: Literal["helps", "hurts", "inconclusive"] | None = None
    note: str | None = None
    repeats: int = 0
    pairs: int = 0
    """Rounds from `first_round` on that both conditions finished, in the repeats that count."""
    pairs_planned: int
    left_out: list[int] = []
    """Repeats with too few pairs to count."""
    round_low: float | None = None
    """The SAGE paper's per-round interval. It assumes independent rounds, and decides nothing."""
    round_high: float | None = None
    by_repeat: dict[int, float] = {}
    """The Δ of each repeat that counts."""
    sd: float | None = None
    """Of those, where they give an interval."""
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


def scores_by_round(rows: Iterable[Row]) -> dict[Cell, list[float]]:
    scores: dict[Cell, list[float]] = defaultdict(list)
    for row in rows:
        who = row["arena"], row["channel"], row["agent"]
        scores[*who, row["condition"], row["repeat"], row["round"]].append(row["score"])
    return dict(scores)


def effects(study: Study, scores: dict[Cell, list[float]]) -> list[Effect]:
    """A row per arena, channel and agent; none unless the study has both `social` and `self`."""
    repeats = range(1, study.repeats + 1)
    cells = product(study.arenas, study.channels)
    return [row for cell in cells for row in _family(study, scores, *cell, 2, repeats)]


def effects_since_fork(
    study: Study, scores: dict[Cell, list[float]], forks: Sequence[Change]
) -> list[Effect]:
    """For each arena and channel, over the rounds and repeats that its newest fork changed."""
    trials = {trial.id: trial for trial in trials_of(study)}
    newest: dict[tuple[str, str], tuple[int, list[int]]] = {}
    for fork in forks:
        changed: dict[tuple[str, str], set[int]] = defaultdict(set)
        for trial in map(trials.__getitem__, fork.trials):
            changed[trial.arena, trial.channel].add(trial.repeat)
        newest |= {cell: (max(fork.round, 2), sorted(found)) for cell, found in changed.items()}
    return [row for cell, part in newest.items() for row in _family(study, scores, *cell, *part)]


def _family(
    study: Study,
    scores: dict[Cell, list[float]],
    arena: str,
    channel: str,
    first_round: int,
    repeats: Sequence[int],
) -> Iterator[Effect]:
    if study.shadow or not {"social", "self"} <= set(study.conditions):
        return
    rounds = range(first_round, study.rounds_of(arena) + 1)
    family = [
        _effect(study, scores, arena, channel, agent, rounds, repeats) for agent in study.agents
    ]
    for row, p_holm in zip(family, holm([row.p for row in family]), strict=True):
        if p_holm is not None and row.delta is not None:
            direction = "helps" if row.delta > 0 else "hurts"
            verdict = direction if p_holm < ALPHA else "inconclusive"
            needed = None
            if row.sd and row.sd <= WIDEST_RATIO * abs(row.delta):
                needed = repeats_for_power(row.sd, row.delta, alpha=ALPHA / len(family))
            row = replace(row, p_holm=p_holm, verdict=verdict, repeats_needed=needed)
        yield row


def counted(finished: dict[int, dict[int, T]], rounds: range) -> dict[int, dict[int, T]]:
    """Of each repeat's finished rounds, those that a mean is taken over."""
    least = max(LEAST_SHARE_OF_PAIRS * len(rounds), 1)
    enough = {repeat: found for repeat, found in finished.items() if len(found) >= least}
    common = [number for number in rounds if all(number in found for found in finished.values())]
    if enough or not common:
        return enough
    # A run in progress, or one that its cap stopped, compares the rounds that all have played.
    return {repeat: {n: found[n] for n in common} for repeat, found in finished.items()}


def _effect(
    study: Study,
    scores: dict[Cell, list[float]],
    arena: str,
    channel: str,
    agent: str,
    rounds: range,
    planned: Sequence[int],
) -> Effect:
    finished = {
        repeat: {
            number: (social, alone)
            for number in rounds
            if (social := scores.get((arena, channel, agent, "social", repeat, number)))
            and (alone := scores.get((arena, channel, agent, "self", repeat, number)))
        }
        for repeat in planned
    }
    kept, scale = counted(finished, rounds), LOG_SCALES.get(original_of(study, arena), 1.0)
    repeats = [{n: (_mean(g), _mean(s)) for n, (g, s) in pairs.items()} for pairs in kept.values()]
    row = Effect(
        arena=arena,
        channel=channel,
        agent=agent,
        first_round=rounds.start,
        pairs_planned=len(rounds) * len(planned),
        log_scale=scale,
    )
    if not repeats:
        return replace(row, note="too few rounds finished" if rounds else "needs at least 2 rounds")

    def logged(rollouts: list[float]) -> float:
        # Logs of means would favour `self`, whose means are over more rollouts.
        return _mean([signed_log(score, scale) for score in rollouts])

    deltas = [fmean(g - s for g, s in pairs.values()) for pairs in repeats]
    delta = t_interval(deltas)
    log = t_interval([fmean(logged(g) - logged(s) for g, s in p.values()) for p in kept.values()])
    rollouts = [pair for pairs in kept.values() for pair in pairs.values()]
    by_round = ([p[n][0] - p[n][1] for p in repeats if n in p] for n in rounds)
    per_round = t_interval([fmean(found) for found in by_round if found], "rounds")
    return replace(
        row,
        social=fmean(fmean(g for g, _ in pairs.values()) for pairs in repeats),
        control=fmean(fmean(s for _, s in pairs.values()) for pairs in repeats),
        delta=delta.mean,
        low=delta.low,
        high=delta.high,
        p=delta.p,
        note=delta.reason,
        repeats=len(repeats),
        left_out=sorted(finished.keys() - kept.keys()),
        pairs=sum(map(len, repeats)),
        round_low=per_round.low,
        round_high=per_round.high,
        by_repeat=dict(zip(kept, deltas, strict=True)),
        sd=None if delta.reason else stdev(deltas),
        social_median=median(score for social, _ in rollouts for score in social),
        control_median=median(score for _, alone in rollouts for score in alone),
        delta_log=log.mean,
        log_low=log.low,
        log_high=log.high,
        signs_differ=delta.mean * log.mean < 0 and min(abs(delta.mean), abs(log.mean)) > 1e-9,
    )


def _mean(scores: list[float]) -> float:
    # Equal scores give exactly that score, so a deterministic player's Δ is exactly zero.
    return scores[0] + fmean(score - scores[0] for score in scores)

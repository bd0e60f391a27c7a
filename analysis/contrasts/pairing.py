"""Pairs the two sides of a contrast, and finds what stands in the way of its verdict."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from ...engine.study.names import base_of
from .metrics import Metric, counts_of
from .populations import BEST, depends_on_size
from .runs import Unit
from .samples import Array, Flags, Sample, Term, combined, mean, paired
from .verdicts import Claim, if_failing, if_missing

LEAST_SHARE_OF_PAIRS = 0.8
_OF_RANKS = ("score", "held_out", "rank", BEST)
MATCH_POINTS = "match points always average 0.5 under self"

Span = tuple[int, int]
"""The first and the last, counted from 1."""
Side = Sequence[tuple[Unit, float]]
"""A weighted sum of units."""


class Paired(NamedTuple):
    claim: Claim
    a: list[Term]
    b: list[Term]
    """Both hold only the repeats that count, and only the rounds that both sides finished."""
    repeats: list[int]
    pairs: int
    pairs_planned: int
    left_out: list[int]
    missing: tuple[int, int] | None = None
    """Of an annotation, the answers that each side lacks."""


def game_of(unit: Unit, metric: Metric) -> str:
    """What tells apart the games of one side."""
    return base_of(unit.arena) if metric.of_suite and unit.game else ""


def is_relative(unit: Unit, metric: Metric) -> bool:
    """Whether one player's gain is always the others' loss."""
    return unit.is_ranked and (metric.of_suite or metric.name.rpartition(".")[2] in _OF_RANKS)


def counted(finished: Flags, *, whole: bool = False) -> Flags:
    """Of the finished rounds, by repeat and round, those that a figure is taken over."""
    least = max((1 if whole else LEAST_SHARE_OF_PAIRS) * finished.shape[1], 1)
    if (enough := finished.sum(1) >= least).any() or whole:
        return finished & enough[:, None]
    # A run in progress, or one that its cap stopped, compares the rounds that all have played.
    begun = finished[finished.any(1)]
    return finished & begun.all(0)


def pair(a: Side, b: Side, metric: Metric, windows: dict[str, Span], repeats: list[int]) -> Paired:
    """`windows` has the rounds of each game."""
    rows = np.array(repeats, int) - 1
    rounds = {game: [*range(first, last + 1)] for game, (first, last) in windows.items()}
    for unit, _ in (*a, *b):
        own, game = unit.rounds(metric), game_of(unit, metric)
        rounds[game] = [number for number in rounds[game] if number in own]

    def taken(unit: Unit, what: Metric) -> Array:
        places = [*map(unit.rounds(metric).index, rounds[game_of(unit, metric)])]
        return unit.values(what)[rows][:, places]

    games = {unit: taken(unit, metric) for unit, _ in (*a, *b)}
    counts = counts_of(metric, "faults"), counts_of(metric, "moves")

    def finished(side: Side) -> Flags:
        known: dict[str, list[Flags]] = defaultdict(list)
        for unit, _ in side:
            known[game_of(unit, metric)].append(~np.isnan(games[unit][..., 0]))
        return np.hstack([np.logical_and.reduce(known[game]) for game in windows])

    def unanswered(side: Side) -> tuple[int, int]:
        answers = [
            answer
            for unit, _ in (side if metric.is_labelled else ())
            for repeat, number in product(repeats, rounds[game_of(unit, metric)])
            for answer in metric.read(unit.cell.run, unit.episodes.get((repeat, number), ()))
        ]
        return answers.count(None), len(answers)

    sides, gaps = (finished(a), finished(b)), (unanswered(a), unanswered(b))
    missing = (gaps[0][0], gaps[1][0]) if metric.is_labelled else None
    kept = counted(sides[0] & sides[1], whole=metric.of_suite or metric.over_rounds is not mean)
    lengths = [*map(len, rounds.values())]
    if metric.is_held_out and not min(lengths):
        return Paired(Claim(None, "no held-out episodes follow these rounds"), [], [], [], 0, 0, [])
    if (is_short := min(lengths) < metric.fewest_rounds) or not kept.any():
        note = "needs at least 2 rounds" if is_short else "too few rounds finished"
        if metric.of_population and any(_lacks(unit, metric) for unit in games):
            note = "one side has no such behaviour to measure"
        return Paired(Claim(None, note), [], [], [], 0, kept.size, [], missing)
    used = kept.any(1)
    masks = dict(zip(windows, np.hsplit(kept[used], np.cumsum(lengths)[:-1]), strict=True))
    counting = {
        unit: np.where(masks[game_of(unit, metric)][..., None], own[used], np.nan)
        for unit, own in games.items()
    }
    net = netted(a, b)
    sample = sample_of(net, metric, counting) if net else _nothing(int(used.sum()))
    obstacles = (
        *_unfair(net, metric),
        *_other_mixes(a, b),
        *(if_missing(int((~side).sum()), side.size) for side in sides),
        *(if_missing(*gap) for gap in gaps),
        *(
            if_failing(u.agent, *(float(np.nansum(taken(u, count))) for count in counts))
            for u in _agents(net)
            if metric.of_play
        ),
    )
    weights = frozenset((unit.identity, weight) for unit, weight in net)
    key: Hashable = metric.name, *windows.values(), weights
    included, left_out = ([repeats[n] for n in np.flatnonzero(flags)] for flags in (used, ~used))
    return Paired(
        Claim(sample, next(filter(None, obstacles), None), key),
        [Term(weight, counting[unit]) for unit, weight in a],
        [Term(weight, counting[unit]) for unit, weight in b],
        included,
        int(kept.sum()),
        kept.size,
        left_out,
        missing,
    )


def _agents(side: Side) -> list[Unit]:
    return [part for unit, _ in side for part in unit.parts or [unit]]


def _lacks(unit: Unit, metric: Metric) -> bool:
    return bool(unit.episodes and np.isnan(unit.values(metric)).all())


def netted(a: Side, b: Side) -> Side:
    """a minus b, without the trials that both hold."""
    net: dict[object, tuple[Unit, float]] = {}
    for unit, weight in (*a, *((unit, -weight) for unit, weight in b)):
        net[unit.identity] = unit, net.get(unit.identity, (unit, 0))[1] + weight
    return [(unit, weight) for unit, weight in net.values() if weight]


def sample_of(net: Side, metric: Metric, games: Mapping[Unit, Array]) -> Sample:
    """An agent that is on both sides is set against itself, and the others against each other."""
    shared = {u.agent for u, w in net if w > 0} & {u.agent for u, w in net if w < 0}
    terms = [
        Term(weight, games[u], (game_of(u, metric), u.agent if u.agent in shared else None))
        for u, weight in net
    ]
    return paired(terms, metric.over_rounds)


def mean_of(terms: Sequence[Term], metric: Metric) -> float | None:
    return float(combined(terms, metric.over_rounds).mean()) if terms else None


def _nothing(repeats: int) -> Sample:
    return Sample(np.zeros(repeats), np.zeros(()), np.zeros(()))


def _unfair(net: Side, metric: Metric) -> Iterator[str]:
    """The ways in which the two sides would differ even if the factor did nothing."""

    def place(unit: Unit) -> tuple[object, ...]:
        return unit.cell, unit.arena, unit.channel, unit.agent

    controls = {place(unit): unit for unit, _ in net if unit.condition == "self"}
    if any(is_relative(unit, metric) for unit in controls.values()):
        yield MATCH_POINTS
    if metric.is_extreme:
        ours = {u.values(metric).shape[-1] for u, weight in net if weight > 0}
        if ours != {u.values(metric).shape[-1] for u, weight in net if weight < 0}:
            yield f"{metric.name} favours the side with fewer rollouts"
    if metric.of_population and depends_on_size(metric.name):
        sizes = {max(map(u.cell.run.populations.size, u.trials)) for u, _ in net}
        if len(sizes) > 1 and len({unit.condition for unit, _ in net}) > 1:
            yield f"{metric.name} depends on the size of a population, and these differ"
    for unit in (unit for unit in _agents(net) if unit.condition == "social"):
        if control := controls.get(place(unit)):
            yield from _unlike_scopes(unit, control)


def _other_mixes(a: Side, b: Side) -> Iterator[str]:
    """Where selection sets the shares, they are the outcome, and so no obstacle."""
    ours, theirs = mixes = Counter[str](), Counter[str]()
    for mix, side in zip(mixes, (a, b), strict=True):
        for unit, weight in side:
            parts = {part.agent: part.players for part in unit.parts} or {unit.agent: 1}
            for agent, players in parts.items():
                mix[agent] += round(10**9 * max(weight, 0) * players / (sum(parts.values()) or 1))
    is_evolving = any(unit.cell.is_evolving for unit, _ in (*a, *b))
    is_other = any(abs(ours[agent] - theirs[agent]) > 1000 for agent in ours | theirs)
    if is_other and max(map(len, mixes)) > 1 and not is_evolving:
        yield "the levels mix the agents in other shares"


def _unlike_scopes(unit: Unit, control: Unit) -> Iterator[str]:
    """A channel may choose by score, so only counts that never meet show another scope."""
    pairs = list(product(dict.fromkeys(unit.authors), dict.fromkeys(control.authors)))
    met = [(own, copy) for own, copy in pairs if own[0] <= copy[1] and copy[0] <= own[1]]
    ours, theirs = {own for own, _ in met}, {copy for _, copy in met}
    for own, copy in pairs:
        if own not in ours or copy not in theirs:
            yield f"{unit.agent} has {own[1]} author(s) in scope, and a copy has {copy[1]}"

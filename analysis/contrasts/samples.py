"""Turns games into one difference for each repeat, and says how small its spread can really be.

Every array may have leading axes, which the null battery uses to analyse many studies at once.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Flags = NDArray[np.bool_]
OverRounds = Callable[[Array], Array]
"""Makes one figure of the last axis."""

MOST_COARSE_VALUES = 11
MOST_SKEW = 0.4
"""Of a difference, before the t test alone gives too many verdicts."""
LEAST_KURTOSIS = 2.3
"""The normal's is 3. Below this, scores are spread evenly or lie in two heaps."""


class Term(NamedTuple):
    """One agent's part in a difference."""

    weight: float
    games: Array
    """By repeat, round and rollout. NaN is a game that does not count."""
    stratum: Hashable = None
    """The games of terms that share one would be alike if there were nothing to find."""


class Sample(NamedTuple):
    values: Array
    """The difference in each repeat."""
    floor_below: Array
    """The least standard deviation of a repeat that the lower limit may assume."""
    floor_above: Array


def mean(values: Array) -> Array:
    """Over the last axis, without NaN. Equal values give exactly that value."""
    known = ~np.isnan(values)
    base = np.fmax.reduce(values, axis=-1, keepdims=True)
    return base[..., 0] + np.where(known, values - base, 0).sum(-1) / np.maximum(known.sum(-1), 1)


def combined(terms: Sequence[Term], over_rounds: OverRounds = mean) -> Array:
    """The weighted sum in each repeat."""
    parts = np.stack([term.weight * over_rounds(mean(term.games)) for term in terms])
    # Each sign by itself, so that equal sides cancel exactly.
    added = np.array([term.weight > 0 for term in terms])
    return parts[added].sum(0) + parts[~added].sum(0)


def paired(terms: Sequence[Term], over_rounds: OverRounds = mean) -> Sample:
    values = combined(terms, over_rounds)
    strata: dict[Hashable, list[Term]] = defaultdict(list)
    for term in terms:
        strata[term.stratum].append(term)
    floors = np.sqrt(sum(_least_variances(found, over_rounds) for found in strata.values()))
    return Sample(values, floors[0], floors[1])


def of_rates(wins: Array, games: Array, less: Array | float = 0) -> Sample:
    """One win rate minus another. The two are along the first axis."""
    # One more win and one more loss, or a clean sweep would imply no chance at all.
    rates = (wins.sum(-1) + 1) / (games.sum(-1) + 2)
    floor = np.sqrt((rates * (1 - rates) * (1 / games).mean(-1)).sum(0))
    return Sample(wins[0] / games[0] - wins[1] / games[1] - less, floor, floor)


def _least_variances(terms: Sequence[Term], over_rounds: OverRounds) -> Array:
    """For the lower limit and for the upper one, along the first axis."""
    games = np.concatenate([term.games for term in terms], axis=-1)
    is_coarse = _is_coarse(games)
    least = np.zeros((2, *is_coarse.shape))
    if over_rounds is mean and is_coarse.any():
        least += is_coarse * _sampling_variance(terms, games)
    sizes = np.array([term.games.shape[-1] for term in terms])
    if sizes.min() < sizes.max():
        weights = np.array([term.weight for term in terms])
        share = (weights**2 / sizes).sum()
        rollouts = over_rounds(terms[int(sizes.argmax())].games.swapaxes(-1, -2))
        skew, kurtosis = _moments(rollouts)
        # The side with fewer rollouts has often missed the rare scores that the other met.
        skew = skew * (weights**3 / sizes**2).sum() / share**1.5
        is_lumpy = is_coarse | ((kurtosis < LEAST_KURTOSIS) & (sizes.min() == 1))
        applies = np.stack([skew < -MOST_SKEW, skew > MOST_SKEW]) | is_lumpy
        least = np.maximum(least, applies * share * _variance_in_rows(rollouts))
    return least


def _sampling_variance(terms: Sequence[Term], games: Array) -> Array:
    """What independent games imply. `games` has all the terms' side by side."""
    lead = games.shape[:-3]
    within_worlds = _variance_in_rows(games.reshape(*lead, -1, games.shape[-1]))
    every = games.reshape(*lead, -1)
    # One more game at each end of the scale, or a clean sweep would imply no chance at all.
    ends = np.stack([np.fmin.reduce(every, -1), np.fmax.reduce(every, -1)], -1)
    pooled, apart = np.zeros(lead), np.zeros(lead)
    for term in terms:
        share = term.weight**2 * (1 / (~np.isnan(term.games)).sum((-1, -2))).mean(-1)
        own = np.concatenate([term.games.reshape(*lead, -1), ends], -1)
        pooled = pooled + share * within_worlds
        apart = apart + share * _variance_in_rows(own[..., None, :])
    # The first is swollen by a real difference, and the second by the luck of the worlds.
    return np.minimum(pooled, apart)


def _variance_in_rows(rows: Array) -> Array:
    """Pooled. A row's values come from the same worlds, whose luck pairing takes out."""
    freedom = np.maximum((~np.isnan(rows)).sum(-1) - 1, 0).sum(-1)
    return np.nansum((rows - mean(rows)[..., None]) ** 2, axis=(-1, -2)) / np.maximum(freedom, 1)


def _is_coarse(games: Array) -> Flags:
    ordered = np.sort(games.reshape(*games.shape[:-3], -1))
    distinct = 1 + (np.diff(ordered) > 0).sum(-1)
    return np.asarray(distinct <= np.minimum((~np.isnan(ordered)).sum(-1) / 2, MOST_COARSE_VALUES))


def _moments(rollouts: Array) -> tuple[Array, Array]:
    """Skew and kurtosis among the rollouts of a repeat, pooled."""
    off = (rollouts - mean(rollouts)[..., None]).reshape(*rollouts.shape[:-2], -1)
    spread = np.sqrt(mean(off * off))
    unit = off / np.where(spread > 0, spread, 1)[..., None]
    square = unit * unit
    return mean(square * unit), mean(square * square)

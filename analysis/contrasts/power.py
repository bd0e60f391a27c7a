"""What a study of some size can find, with the test and at the level that will apply to it."""

from functools import lru_cache
from math import sqrt
from typing import NamedTuple

import numpy as np

from ...engine.errors import BadInput
from ..statistics import chance_of_t, check_plan, critical, fewest
from .samples import Array
from .verdicts import FEWEST_REPEATS, level_of

_SPREADS = 400


class Detectable(NamedTuple):
    repeats: int
    effect: float
    """The smallest true difference that so many repeats find with the wanted power."""
    alpha: float
    """The level that one test must reach: Holm's strictest step."""


def detectable(
    sd: float,
    *,
    repeats: int | None = None,
    effect: float | None = None,
    tests: int = 1,
    extensions: int = 0,
    sd_floor: float = 0.0,
    power: float = 0.8,
) -> Detectable:
    """Give `repeats` for the smallest effect that they find, or `effect` for the repeats it needs.

    `sd`, `sd_floor`, `tests` and `extensions` are as in a contrast's row. Fewer repeats than a
    verdict needs are raised to that number.
    """
    from scipy.optimize import brentq

    if (repeats is None) == (effect is None) or tests < 1 or extensions < 0:
        raise BadInput("give either repeats or effect, with at least 1 test and 0 extensions.")
    check_plan({"sd": sd, "effect": sd if effect is None else abs(effect)}, {"power": power})
    alpha = level_of(extensions) / tests

    def spare(count: int, size: float) -> float:
        return _chance(count, size, sd_floor / sd, alpha) - power

    count = repeats or fewest(lambda n: spare(n, abs(effect or 0) / sd) >= 0)
    count, most = max(count, FEWEST_REPEATS), 1.0
    while spare(count, most) < 0:
        most *= 2
    size = brentq(lambda size: spare(count, size), 0, most) if spare(count, 0) < 0 else 0.0
    return Detectable(count, sd * size, alpha)


def _chance(repeats: int, size: float, floor: float, alpha: float) -> float:
    """Of a verdict with the right sign. `size` and `floor` are in standard deviations."""
    from scipy.special import ndtr, ndtri

    if not floor:
        return chance_of_t(repeats, size, alpha)
    bars = np.maximum(critical(repeats, alpha) * _spreads(repeats), ndtri(1 - alpha / 2) * floor)
    return float(ndtr(size * sqrt(repeats) - bars).mean())


@lru_cache
def _spreads(repeats: int) -> Array:
    """Evenly spaced quantiles of the sample's standard deviation, where the true one is 1."""
    from scipy.special import chdtri

    shares = np.linspace(0, 1, 2 * _SPREADS + 1)[1::2]
    return np.sqrt(chdtri(repeats - 1, shares) / (repeats - 1))

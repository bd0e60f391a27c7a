"""Intervals, and the sizes that a plain t test needs."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from math import hypot, inf, isnan, sqrt
from statistics import NormalDist, fmean, stdev

from msgspec import Struct

from ..engine.errors import BadInput

ALPHA = 0.05
WIDEST_RATIO = 1e4
"""An sd over this many times the wanted size would need hundreds of millions of repeats."""

Count = tuple[int, int]
"""Wins, and the games that they are out of."""


class Estimate(Struct, frozen=True):
    mean: float
    low: float | None = None
    high: float | None = None
    p: float | None = None
    reason: str | None = None
    """Why there is no interval."""


def t_interval(values: Sequence[float], unit: str = "repeats") -> Estimate:
    """The mean with its 95% interval and the p of a two-sided one-sample t test."""
    mean, freedom = fmean(values), len(values) - 1
    if not freedom:
        return Estimate(mean, reason=f"needs at least 2 {unit}")
    # Differences that are equal but for rounding would otherwise give p = 0.
    if (spread := stdev(values)) <= 1e-12 * max(abs(mean), 1):
        return Estimate(mean, reason=f"the same in all {unit}")
    from scipy.special import stdtr  # Slow to import, and not every command needs it.

    error = spread / sqrt(len(values))
    half = critical(len(values), ALPHA) * error
    return Estimate(mean, mean - half, mean + half, 2 * float(stdtr(freedom, -abs(mean / error))))


def wilson(wins: int, games: int) -> tuple[float, float]:
    """The 95% limits of a share, without continuity correction."""
    z = NormalDist().inv_cdf(0.975)
    centre, half = wins + z**2 / 2, z * sqrt(wins * (games - wins) / games + z**2 / 4)
    return (centre - half) / (games + z**2), (centre + half) / (games + z**2)


def newcombe(first: Count, second: Count) -> tuple[float, float]:
    """The 95% limits of the first share minus the second, if all games are independent."""
    p1, p2 = first[0] / first[1], second[0] / second[1]
    (low1, high1), (low2, high2) = wilson(*first), wilson(*second)
    return p1 - p2 - hypot(p1 - low1, high2 - p2), p1 - p2 + hypot(high1 - p1, p2 - low2)


def repeats_for_precision(sd: float, half_width: float, *, alpha: float = ALPHA) -> int:
    """The fewest repeats whose interval is within ± `half_width`, if a repeat's Δ has this sd."""
    check_plan({"sd": sd, "half_width": half_width}, {"alpha": alpha})
    return fewest(lambda n: critical(n, alpha) * sd / sqrt(n) <= half_width)


def repeats_for_power(sd: float, effect: float, *, power: float = 0.8, alpha: float = ALPHA) -> int:
    """The fewest repeats whose two-sided t test finds a true Δ of `effect`, with its sign."""
    check_plan({"sd": sd, "effect": abs(effect)}, {"alpha": alpha, "power": power})
    return fewest(lambda n: chance_of_t(n, abs(effect) / sd, alpha) >= power)


def chance_of_t(repeats: int, size: float, alpha: float) -> float:
    """That the t test finds a true difference of `size` standard deviations, with its sign."""
    from scipy.special import nctdtr

    missed = float(nctdtr(repeats - 1, size * sqrt(repeats), critical(repeats, alpha)))
    return 1.0 if isnan(missed) else 1 - missed  # Where a miss underflows, SciPy gives NaN.


def critical(repeats: int, alpha: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(repeats - 1, 1 - alpha / 2))


def fewest(enough: Callable[[int], bool]) -> int:
    most = 2
    while not enough(most):
        most *= 2
    return bisect_left(range(most), True, lo=2, key=enough)


def check_plan(sizes: dict[str, float], shares: dict[str, float]) -> None:
    for name, size in sizes.items():
        if not 0 < size < inf:
            raise BadInput(f"{name} is {size}. Give a number above 0, in the arena's points.")
    sd, wanted = sizes.values()
    if sd > WIDEST_RATIO * wanted:
        raise BadInput(f"{' and '.join(sizes)} are too far apart. Give both in the same unit.")
    for name, share in shares.items():
        if not 0 < share < 1:
            raise BadInput(f"{name} is {share}. Give a number between 0 and 1.")

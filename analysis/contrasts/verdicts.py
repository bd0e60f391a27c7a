"""The test and the rules that every verdict passes: of Δ, contrasts, TEG and shadow tests."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from math import sqrt
from typing import Literal, NamedTuple, TypeVar

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ..statistics import ALPHA, critical
from .samples import Array, Flags, Sample

FEWEST_REPEATS = 3
EXTENSIONS_ALPHA = 0.02
"""What all extensions together may add to the chance of a false verdict."""
MOST_MISSING = 0.05
MOST_FAULTS = 0.5

Verdict = Literal["higher", "lower", "inconclusive", "exploratory"]
WordT = TypeVar("WordT", bound=str)
CLAIMS = ("higher", "lower", "helps", "hurts", "better", "worse")
"""The verdicts that state a finding, in the words of each table."""


def worded(
    verdict: Verdict | None, higher: WordT, lower: WordT
) -> WordT | Literal["inconclusive", "exploratory"] | None:
    return higher if verdict == "higher" else lower if verdict == "lower" else verdict


def level_of(extensions: int) -> float:
    return EXTENSIONS_ALPHA / 2**extensions if extensions else ALPHA


class Plan(NamedTuple):
    """How the size of a test came about."""

    extensions: int = 0
    """How many other sizes or analyses had their results before this one."""
    is_shrunk: bool = False
    is_played: bool = True

    @classmethod
    def strictest(cls, plans: Iterable["Plan"]) -> "Plan":
        extensions, shrunk, played = zip(*plans, strict=True)
        return cls(max(extensions), any(shrunk), all(played))


class Claim(NamedTuple):
    """One test of a family."""

    sample: Sample | None
    obstacle: str | None = None
    """Why it can have no verdict, whatever its p."""
    key: Hashable = None
    """Claims that share one are the same test, which counts once."""


class Finding(Struct, frozen=True, kw_only=True):
    low: float | None = None
    high: float | None = None
    p: float | None = None
    p_holm: float | None = None
    """Only where the rules allow a verdict."""
    note: str | None = None
    """Why there is no interval or no verdict."""
    repeats: int = 0
    sd: float | None = None
    """Of the repeats' differences, where they give an interval."""
    sd_floor: float = 0.0
    """The least that coarse or skewed scores allow. It can widen the interval and raise p."""
    alpha: float = ALPHA
    """The level of the test. The interval covers 1 − alpha."""
    extensions: int = 0
    tests: int = 0
    """The size of Holm's family."""
    provisional: bool = False


class Tested(NamedTuple):
    """NaN where a sample gives no interval."""

    low: Array
    high: Array
    p: Array
    sd: Array
    floor: Array


def tested(sample: Sample, level: float) -> Tested:
    """The t test over repeats. With a floor, a z test at that spread must agree."""
    from scipy.special import ndtr, ndtri, stdtr  # Slow to import.

    values, below, above = sample
    count: int = values.shape[-1]
    mean: Array = values.mean(-1)
    sd: Array = values.std(-1, ddof=1)
    # Differences that are equal but for rounding would otherwise give p = 0.
    is_flat = sd <= 1e-12 * np.maximum(abs(mean), 1)
    is_known = ~is_flat | (np.minimum(below, above) > 0)
    # Coarse values can agree by chance, above all where a trial keeps to its first luck.
    below, above = (np.where(is_flat, np.maximum(f, abs(mean)), f) for f in (below, above))
    by_t: Array = critical(count, level) * sd
    z = float(ndtri(1 - level / 2))
    size: Array = np.abs(mean) * sqrt(count)
    floor = np.where(mean > 0, below, above)
    with np.errstate(divide="ignore", invalid="ignore"):
        p = 2 * np.fmax(stdtr(float(count - 1), -size / sd), ndtr(-size / floor))
    low = mean - np.maximum(by_t, z * below) / sqrt(count)
    high = mean + np.maximum(by_t, z * above) / sqrt(count)
    figures = low, high, p, np.where(is_flat, 0, sd), np.maximum(below, above)
    return Tested(*(np.where(is_known, figure, np.nan) for figure in figures))


def corrected(ps: Array, level: float) -> tuple[Array, Flags]:
    """Holm's p along the last axis, where NaN counts as 1, and which of them give a verdict."""
    order = np.argsort(ps)
    steps = np.take_along_axis(ps, order, -1) * np.array(range(ps.shape[-1], 0, -1), float)
    holm = np.take_along_axis(np.minimum(np.maximum.accumulate(steps, -1), 1), order.argsort(), -1)
    return holm, holm < level


def findings(
    family: Sequence[Claim], plan: Plan, *, is_declared: bool = True
) -> list[tuple[Finding, Verdict | None]]:
    """In the order of the claims."""
    level, keys = level_of(plan.extensions), [c.key or n for n, c in enumerate(family)]
    claims = dict(zip(keys, family, strict=True))
    rows = {key: _finding(claim, plan, level) for key, claim in claims.items()}
    ps = np.array([np.nan if row.note else row.p for row in rows.values()], float)
    found: dict[Hashable, tuple[Finding, Verdict | None]] = {}
    for (key, row), p_holm, is_clear in zip(rows.items(), *corrected(ps, level), strict=True):
        verdict: Verdict | None = None
        if (sample := claims[key].sample) and not row.note:
            direction = "higher" if sample.values.mean() > 0 else "lower"
            verdict = (direction if is_clear else "inconclusive") if is_declared else "exploratory"
            row = replace(row, p_holm=float(p_holm))
        found[key] = replace(row, tests=len(rows)), verdict
    return [found[key] for key in keys]


_TOO_FEW = f"a verdict needs at least {FEWEST_REPEATS} repeats"


def _finding(claim: Claim, plan: Plan, level: float) -> Finding:
    row = Finding(alpha=level, extensions=plan.extensions, provisional=not plan.is_played)
    if claim.sample is None:
        return replace(row, note=claim.obstacle)
    row = replace(row, repeats=len(claim.sample.values))
    if row.repeats < 2:
        return replace(row, note=_TOO_FEW)
    low, high, p, sd, floor = map(float, tested(claim.sample, level))
    if np.isnan(p):
        return replace(row, note="the same in all repeats")
    reasons = (
        (not plan.is_played, "provisional: part of the plan is played"),
        (plan.is_shrunk, "the plan was shrunk after its results"),
        (claim.obstacle, claim.obstacle),
        (row.repeats < FEWEST_REPEATS, _TOO_FEW),
    )
    note = next((reason for holds, reason in reasons if holds), None)
    return replace(row, low=low, high=high, p=p, sd=sd, sd_floor=floor, note=note)


def if_missing(missing: int, planned: int) -> str | None:
    if missing > MOST_MISSING * planned:
        return f"{missing / planned:.0%} of one side was given up or has no value"
    return None


def if_failing(agent: str, faults: float, moves: float) -> str | None:
    if faults > MOST_FAULTS * moves:
        return f"{faults / moves:.0%} of {agent}'s moves were faults"
    return None


def interval_name(rows: Iterable[Finding]) -> str:
    levels = {row.alpha for row in rows if row.tests} or {ALPHA}
    return f"{100 * (1 - min(levels)):.6g}% interval" if len(levels) == 1 else "interval"


def extension_notes(rows: Iterable[Finding]) -> Iterator[str]:
    for count in sorted({row.extensions for row in rows} - {0}):
        yield (
            f"The study was extended {count} time(s) after its results, so a verdict needs "
            f"Holm p < {level_of(count):g}, and intervals cover {100 * (1 - level_of(count)):.6g}%."
        )

"""The arithmetic of the Learn2Play protocol, on plain numbers."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from math import hypot
from statistics import fmean, linear_regression, stdev
from typing import Any

from msgspec import Struct

NAMES = ("first", "max", "mean", "lg", "ls")
CURVE_POINTS = 10


class Metrics(Struct, frozen=True, kw_only=True):
    """Means over trials. A spread needs two trials, and `lg` and `ls` need two rounds."""

    first: float | None = None
    max: float | None = None
    mean: float | None = None
    lg: float | None = None
    ls: float | None = None
    first_sd: float | None = None
    max_sd: float | None = None
    mean_sd: float | None = None
    lg_sd: float | None = None
    ls_sd: float | None = None
    curve: list[float] = []
    """At ten evenly spaced positions, so that games of any length can be averaged."""
    by_episode: list[float] = []
    """The mean of each episode. Empty where the games differ in length."""


def gain(scores: Sequence[float]) -> float:
    ends = min(3, len(scores) // 2)
    return fmean(scores[-ends:]) - fmean(scores[:ends])


def slope(scores: Sequence[float]) -> float:
    return linear_regression(range(len(scores)), scores).slope


def spread(values: Sequence[float]) -> float | None:
    return stdev(values) if len(values) > 1 else None


def curve(scores: Sequence[float]) -> list[float]:
    """The scores at ten evenly spaced positions from the first to the last."""

    def at(point: int) -> float:
        index, rest = divmod(point * (len(scores) - 1), CURVE_POINTS - 1)
        rise = scores[index + 1] - scores[index] if rest else 0
        return scores[index] + rise * rest / (CURVE_POINTS - 1)

    return list(map(at, range(CURVE_POINTS)))


def of_game(trials: Sequence[Sequence[float]]) -> Metrics:
    """From each trial's scores by round. All trials are equally long."""
    if not trials:
        return Metrics()
    values = {
        "first": [scores[0] for scores in trials],
        "max": [max(scores) for scores in trials],
        "mean": [fmean(scores) for scores in trials],
    }
    if len(trials[0]) > 1:
        values |= {"lg": list(map(gain, trials)), "ls": list(map(slope, trials))}
    means = list(map(fmean, zip(*trials, strict=True)))
    fields: dict[str, Any] = {"curve": curve(means), "by_episode": means}
    for name, found in values.items():
        fields |= {name: fmean(found), f"{name}_sd": spread(found)}
    return Metrics(**fields)


def of_group(players: Sequence[Metrics]) -> Metrics:
    """Each player counts once, and the spread is over players."""
    fields = _mean_curves(players, [1] * len(players))
    for name in NAMES:
        if None not in (values := [getattr(player, name) for player in players]):
            fields |= {name: fmean(values), f"{name}_sd": spread(values)}
    return Metrics(**fields)


def weighted_mean(values: Sequence[float | None], weights: Sequence[float]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known, weights) if known and len(known) == len(values) else None


def weighted_spread(spreads: Sequence[float | None], weights: Sequence[float]) -> float | None:
    """That of a weighted mean of independent games."""
    known = [w * sd for w, sd in zip(weights, spreads, strict=True) if sd is not None]
    return hypot(*known) / sum(weights) if known and len(known) == len(spreads) else None


def aggregate(games: Sequence[Metrics], weights: Sequence[float]) -> Metrics:
    fields = _mean_curves(games, weights)
    for name in NAMES:
        fields[name] = weighted_mean([getattr(game, name) for game in games], weights)
        fields[f"{name}_sd"] = weighted_spread([getattr(g, f"{name}_sd") for g in games], weights)
    return Metrics(**fields)


def _mean_curves(rows: Sequence[Metrics], weights: Sequence[float]) -> dict[str, Any]:
    return {
        name: [fmean(points, weights) for points in zip(*curves, strict=True)]
        for name in ("curve", "by_episode")
        if len(set(map(len, curves := [getattr(row, name) for row in rows]))) == 1
    }


def shown_curves(rows: Sequence[Metrics]) -> tuple[list[str], list[list[float]]]:
    """The names of the points, and each row's values: by episode, unless the lengths differ."""
    if len(lengths := {len(row.by_episode) for row in rows}) == 1 and (length := lengths.pop()):
        return [str(n + 1) for n in range(length)], [row.by_episode for row in rows]
    return [f"{n / (CURVE_POINTS - 1):.0%}" for n in range(CURVE_POINTS)], [r.curve for r in rows]


def similarity(left: Sequence[str], right: Sequence[str]) -> float:
    """1 minus the edit distance over whole commands, as a share of the longer list."""
    if left == right:
        return 1.0
    above = list(range(len(right) + 1))
    for number, mine in enumerate(left, 1):
        row = [number]
        for column, theirs in enumerate(right):
            row.append(min(above[column] + (mine != theirs), above[column + 1] + 1, row[-1] + 1))
        above = row
    return 1 - above[-1] / max(len(left), len(right))


def recoveries(scores: Sequence[float]) -> list[bool]:
    """For each episode below the best so far, whether the next one sets a new best."""
    steps = zip(scores, accumulate(scores, max), scores[1:], strict=False)
    return [following > best for score, best, following in steps if score < best]


def on_frontier(score: float, usd: float, rivals: Iterable[tuple[float, float]]) -> bool:
    """Whether no other (score, cost) is as high and as cheap, and better in one of the two."""
    return not any(s >= score and cost <= usd and (s, cost) != (score, usd) for s, cost in rivals)

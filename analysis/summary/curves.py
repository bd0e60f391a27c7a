"""Each agent's mean score, round by round."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean, median

from ..rows import InCell
from ..statistics import t_interval
from ..tables import Row


class CurvePoint(InCell, frozen=True):
    """One agent's round, over the repeats that finished it. Repeats weigh equally."""

    arena: str
    channel: str
    condition: str
    agent: str
    round: int
    mean: float
    median: float
    """Of the rollouts."""
    low: float | None
    """The 95% interval over repeats."""
    high: float | None
    repeats: int
    forked: bool = False


def curves(episodes: Iterable[Row]) -> list[CurvePoint]:
    points: dict[tuple[str, str, str, str, int], dict[int, list[float]]] = defaultdict(dict)
    for row in episodes:
        key = row["arena"], row["channel"], row["condition"], row["agent"], row["round"]
        points[key].setdefault(row["repeat"], []).append(row["score"])
    rows: list[CurvePoint] = []
    for key, by_repeat in sorted(points.items()):
        repeats = by_repeat.values()
        found = t_interval([fmean(rollouts) for rollouts in repeats])
        middle = median(score for rollouts in repeats for score in rollouts)
        rows.append(CurvePoint(*key, found.mean, middle, found.low, found.high, len(repeats)))
    return rows

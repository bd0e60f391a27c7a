"""Finds the episodes in which a contrast shows most clearly."""

from collections import defaultdict
from statistics import fmean

from msgspec import Struct

from ..contrasts.comparisons import Compared
from ..contrasts.metrics import METRICS, Metric, metric_of
from ..contrasts.pairing import Side, game_of
from ..tables import Row

_OPEN = 0.5
"""A gap has opened once a round's mean gap is this share of the largest such mean."""


class Example(Struct, frozen=True):
    """One seat of an episode. The first three fields are its place in the log."""

    trial: str
    round: int
    stream: str
    seat: int
    agent: str
    value: float
    """Of the contrast's metric."""


_Seats = dict[tuple[str, str, int, int], list[tuple[float, Row]]]
"""By agent, game, repeat and round."""


def examples(found: Compared) -> list[Example]:
    """One at level a and one at level b, from the round in which their gap opens."""
    row, run = found.row, found.unit.cell.run
    known = (metric_of(name, run) for name in (*run.study.analysis.metrics, *METRICS))
    metric = next(metric for metric in known if metric.name == row.metric)
    if metric.of_population:
        return []  # No one episode shows it.
    agents = [{unit.agent for unit, _ in side} for side in found.sides]
    a, b = (_seats(side, found, metric, by_agent=agents[0] == agents[1]) for side in found.sides)
    sign = 1 if (row.delta or 0) > 0 else -1
    gaps = {
        key: sign * (fmean(value for value, _ in a[key]) - fmean(value for value, _ in b[key]))
        for key in sorted(a.keys() & b.keys())
    }
    if max(gaps.values(), default=0) <= 0:
        return []
    rounds = {key[-1] for key in gaps}
    means = {n: fmean(gap for key, gap in gaps.items() if key[-1] == n) for n in rounds}
    # The cause shows where the gap opens. Later rounds may only keep it up.
    opened = [n for n in rounds if means[n] >= _OPEN * max(means.values()) > 0]
    among = [key for key in gaps if not opened or key[-1] == min(opened)]
    best = max(among, key=gaps.__getitem__)
    return [_furthest(a[best], sign), _furthest(b[best], -sign)]


def _seats(side: Side, found: Compared, metric: Metric, *, by_agent: bool) -> _Seats:
    seats: _Seats = defaultdict(list)
    row = found.row
    # A side that is a Δ is shown by its episodes under social.
    for unit in (unit for unit, weight in side if weight > 0):
        episodes = unit.held_out if metric.is_held_out else unit.episodes
        for (repeat, number), own in episodes.items():
            if repeat in row.by_repeat and row.first_round <= number <= row.last_round:
                key = unit.agent * by_agent, game_of(unit, metric), repeat, number
                for seat in own:
                    for value in metric.read(unit.cell.run, [seat]):
                        if value is not None:
                            # A held-out episode is filed under the round that it came after.
                            seats[key].append(
                                (value, seat | {"round": number + metric.is_held_out})
                            )
    return seats


def _furthest(seats: list[tuple[float, Row]], sign: int) -> Example:
    value, row = max(seats, key=lambda seat: (sign * seat[0], seat[1]["stream"], seat[1]["seat"]))
    return Example(row["trial"], row["round"], row["stream"], row["seat"], row["agent"], value)

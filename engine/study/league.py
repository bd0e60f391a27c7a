"""Who sits with whom in an arena of several seats, and the standings that result."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import partial
from hashlib import sha256
from itertools import cycle, islice
from typing import Any, Literal, NamedTuple

from ..log.events import Finished
from ..ranks import average_ranks
from ..seeds import derive

SWISS_STAGES = 4

Table = tuple[int, ...]
"""The number of the player in each seat."""


class Played(NamedTuple):
    table: Table
    results: Sequence[float]
    """Each seat's rank, or its payoff in a league of raw payoffs."""


def match_points(rank: float, seats: int) -> Fraction:
    """1 for first place and 0 for last. Fractions keep ties exact."""
    return (seats - Fraction(rank)) / (seats - 1)


def drawn(played: Sequence[Played]) -> list[Played]:
    """The same games as ties, so that the arms of a shadow test go on to the same tables."""
    return [Played(table, [(len(table) + 1) / 2] * len(table)) for table, _ in played]


class League(NamedTuple):
    players: int
    seats: int
    schedule: Literal["rotation", "swiss", "random"]
    raw_payoffs: bool = False

    @classmethod
    def of(cls, players: int, options: Mapping[str, Any]) -> "League | None":
        """From `Study.engine_options`. None for an arena of one seat."""
        if "league" not in options:
            return None
        seats, schedule = options["seats"], options["league"]
        raw_payoffs = options.get("raw_payoffs", False)  # Format 1 has no such option.
        if schedule == "auto":
            # Swiss would seat high earners together, which itself changes what pays.
            many_tables = "random" if raw_payoffs else "swiss"
            rotates = players <= seats or (players, seats) == (5, 4)
            schedule = "rotation" if rotates else many_tables
        return cls(players, seats, schedule, raw_payoffs)

    @property
    def swiss(self) -> bool:
        return self.schedule == "swiss"

    @property
    def stages(self) -> int:
        """A stage's tables play at once, and depend on the stages before."""
        return SWISS_STAGES if self.swiss else 1

    @property
    def table_sizes(self) -> list[int]:
        if self.schedule == "rotation":
            return [min(self.players, self.seats)] * self.players
        count = -(-self.players // self.seats)
        sizes = [self.players // count + (n < self.players % count) for n in range(count)]
        if self.schedule == "random" and self.players > 1:
            # A bye would leave a player without a score in the round, so another plays twice.
            return [max(size, 2) for size in sizes]
        return [size for size in sizes if size > 1]

    @property
    def games(self) -> int:
        return self.stages * len(self.table_sizes)

    @property
    def most_games_each(self) -> int:
        if self.schedule == "random":
            return 2 if self.seats == 2 and self.players % 2 else 1
        return SWISS_STAGES if self.swiss else min(self.players, self.seats)

    def played(self, table: Table, end: Finished) -> Played:
        outcomes = (seat.outcome for seat in end.seats)
        return Played(table, [o.score if self.raw_payoffs else o.details["rank"] for o in outcomes])

    def tables(self, played: Sequence[Played], repeat: int, lots: str) -> list[Table]:
        """The next stage. `repeat` counts from 0, and `lots` seeds whatever is left to chance."""
        if self.schedule == "random":
            order = cycle(sorted(range(self.players), key=partial(derive, lots)))
            return [tuple(islice(order, size)) for size in self.table_sizes]
        if self.swiss:
            return self._swiss(played, f"{lots}|swiss/{len(played) // len(self.table_sizes)}")
        everyone = range(self.players)
        if self.players <= self.seats:
            return [tuple((game + seat) % self.players for seat in everyone) for game in everyone]
        # Each player takes each seat once, and each pair's turn order splits two to one.
        stride = 1 + repeat % 4
        return [tuple((out + stride * step) % 5 for step in (1, 2, 4, 3)) for out in everyone]

    def _swiss(self, played: Sequence[Played], lots: str) -> list[Table]:
        points, games, seat_sums = self._means(played), [0] * self.players, [0] * self.players
        for game in played:
            for seat, player in enumerate(game.table):
                games[player] += 1
                seat_sums[player] += seat
        order = sorted(
            range(self.players), key=lambda p: (-points[p], sha256(f"{lots}/{p}".encode()).digest())
        )
        if sum(self.table_sizes) < self.players:
            order.remove(max(reversed(order), key=games.__getitem__))
        tables: list[Table] = []
        for size in self.table_sizes:
            tables.append(tuple(sorted(order[:size], key=lambda p: -seat_sums[p])))
            order = order[size:]
        return tables

    def standings(self, played: Sequence[Played]) -> list[tuple[float, float]]:
        """Each player's league rank and mean score."""
        points = self._means(played)
        resolve: list[list[Fraction]] = [[] for _ in points]
        for game in played if self.swiss else ():
            for player in game.table:
                resolve[player] += (points[other] for other in game.table if other != player)
        ranks = average_ranks(
            [(own, _mean(others)) for own, others in zip(points, resolve, strict=True)]
        )
        return list(zip(ranks, map(float, points), strict=True))

    def _means(self, played: Sequence[Played]) -> list[Fraction]:
        won: list[list[Fraction]] = [[] for _ in range(self.players)]
        for table, results in played:
            for player, result in zip(table, results, strict=True):
                points = Fraction(result) if self.raw_payoffs else match_points(result, len(table))
                won[player].append(points)
        return list(map(_mean, won))


def _mean(values: Sequence[Fraction]) -> Fraction:
    return sum(values, Fraction()) / max(len(values), 1)

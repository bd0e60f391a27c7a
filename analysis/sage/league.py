"""Ranks and pairwise win rates, in arenas of several seats."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import permutations, product
from statistics import fmean

from ...engine.study.settings import Study
from ...engine.study.trials import has_match_points, trials_of
from ..rows import InCell
from ..summary.scores import fallback_share
from ..tables import Row

Ranks = dict[str, list[float]]
"""At one table, the ranks of each agent's players. Only an agent with a `count` has several."""


class Standing(InCell, frozen=True):
    """One agent's games under `social`. In a league of copies, ranks say nothing."""

    arena: str
    channel: str
    agent: str
    games: int
    mean_rank: float
    rank_by_round: dict[int, float]
    score: float
    points: float
    fallbacks: int
    fallback_share: float
    forked: bool = False


class WinRate(InCell, frozen=True):
    arena: str
    channel: str
    agent: str
    opponent: str
    wins: int
    games: int
    rate: float | None
    rate_by_round: dict[int, float | None]
    forked: bool = False


class Leagues:
    """The games of one arena and channel."""

    def __init__(self, study: Study, arena: str, channel: str, rows: Iterable[Row]) -> None:
        self.study, self.arena, self.channel = study, arena, channel
        self.social: dict[tuple[int, int], list[Row]] = defaultdict(list)
        """By repeat and round."""
        self.own_ranks: dict[tuple[str, int, int], list[float]] = defaultdict(list)
        """Under `self`, by agent, repeat and round."""
        for row in rows:
            if row["condition"] == "social":
                self.social[row["repeat"], row["round"]].append(row)
            elif row.get("counted", True):
                self.own_ranks[row["agent"], row["repeat"], row["round"]].append(row["rank"])
        self.games = {when: games_of(found) for when, found in self.social.items()}

    def standings(self) -> list[Standing]:
        played: dict[str, list[Row]] = defaultdict(list)
        for rows in self.social.values():
            for row in rows:
                played[row["agent"]].append(row)
        return [self._standing(a, played[a]) for a in self.study.agents if a in played]

    def _standing(self, agent: str, rows: list[Row]) -> Standing:
        numbers = sorted({row["round"] for row in rows})
        return Standing(
            self.arena,
            self.channel,
            agent,
            len(rows),
            fmean(row["rank"] for row in rows),
            {n: fmean(row["rank"] for row in rows if row["round"] == n) for n in numbers},
            fmean(row["score"] for row in rows),
            fmean(row["points"] for row in rows),
            sum(row["fallbacks"] for row in rows),
            fallback_share(rows),
        )

    def win_rates(self) -> list[WinRate]:
        """Of the pairs that met, which in a large league are few."""
        met: dict[tuple[str, str], dict[int, list[Ranks]]] = defaultdict(lambda: defaultdict(list))
        for (_, number), games in self.games.items():
            for game in games:
                for pair in permutations(game, 2):
                    met[pair][number].append(game)
        numbers = sorted({number for _, number in self.games})
        return [
            WinRate(
                self.arena,
                self.channel,
                *pair,
                *wins(games, *pair),
                win_rate(games, *pair),
                {number: win_rate(met[pair][number], *pair) for number in numbers},
            )
            for pair in permutations(self.study.agents, 2)
            if pair in met
            for games in [[game for found in met[pair].values() for game in found]]
        ]


def leagues(study: Study, rows: list[Row]) -> list[Leagues]:
    """From the rows of complete rounds: each arena and channel in which agents have met."""
    arenas = dict.fromkeys(trial.arena for trial in trials_of(study) if has_match_points(trial))
    found = (
        Leagues(study, *cell, (row for row in rows if (row["arena"], row["channel"]) == cell))
        for cell in product(arenas, study.channels)
    )
    return [league for league in found if league.games]


def games_of(rows: Iterable[Row]) -> list[Ranks]:
    games: dict[object, Ranks] = defaultdict(dict)
    for row in rows:
        table = games[row["trial"], row["round"], row["stream"]]
        table.setdefault(row["agent"], []).append(row["rank"])
    return list(games.values())


def wins(games: Sequence[Ranks], agent: str, opponent: str) -> tuple[int, int]:
    """The games in which `agent` ranked strictly better, and all that the two shared."""
    met = [pair for game in games for pair in product(game.get(agent, ()), game.get(opponent, ()))]
    return sum(own < other for own, other in met), len(met)


def win_rate(games: Sequence[Ranks], agent: str, opponent: str) -> float | None:
    won, shared = wins(games, agent, opponent)
    return won / shared if shared else None

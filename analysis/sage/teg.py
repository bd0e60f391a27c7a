"""TEG: how much more often an agent beats one rival at the end than at the start."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import permutations
from statistics import fmean
from typing import NamedTuple

import numpy as np
from msgspec.structs import asdict, replace

from ..contrasts.samples import of_rates
from ..contrasts.verdicts import CLAIMS, Claim, Finding, Plan, Verdict, findings, if_missing
from ..summary.scores import if_mostly_faults
from .league import Leagues, wins


class Teg(Finding, frozen=True, kw_only=True):
    """One cell of the matrix. Rates are shares from 0 to 1."""

    arena: str
    channel: str
    agent: str
    opponent: str
    round: int
    """The round that is compared with the first."""
    social_gain: float | None = None
    """The first bracket: the change in the win rate under `social`."""
    self_gain: float | None = None
    """The second: the change in the baseline from the two agents' `self` leagues."""
    teg: float | None = None
    verdict: Verdict | None = None
    levels: dict[str, str] = {}
    exploratory: bool = True
    forked: bool = False


class _Round(NamedTuple):
    wins: int
    games: int
    alone: float


def baseline(own: Sequence[float], other: Sequence[float]) -> float:
    """The share of all cross pairs in which the rank from `own` is strictly better."""
    ordered = sorted(other)
    return sum(len(other) - bisect_right(ordered, rank) for rank in own) / (len(own) * len(other))


def teg(league: Leagues, plan: Plan) -> list[Teg]:
    """A row per ordered pair; none unless the study has `self` as well."""
    if "self" not in league.study.conditions:
        return []
    last = _last_round(league)
    cells = [_cell(league, last, *pair) for pair in permutations(league.study.subjects, 2)]
    results = findings([claim for _, claim in cells], plan)
    return [
        replace(cell, **asdict(finding), verdict=verdict)
        for (cell, _), (finding, verdict) in zip(cells, results, strict=True)
    ]


def _last_round(league: Leagues) -> int:
    """The study's last, or until a repeat has finished that, the latest that all have played."""
    study, last = league.study, league.study.rounds_of(league.arena)

    def finished(number: int) -> list[bool]:
        return [
            (repeat, number) in league.games
            and all((agent, repeat, number) in league.own_ranks for agent in study.subjects)
            for repeat in range(1, study.repeats + 1)
        ]

    if any(finished(last)):
        return last
    return next((number for number in range(last, 1, -1) if all(finished(number))), last)


def _cell(league: Leagues, last: int, agent: str, opponent: str) -> tuple[Teg, Claim]:
    cell = Teg(
        arena=league.arena, channel=league.channel, agent=agent, opponent=opponent, round=last
    )
    if last == 1:
        return cell, Claim(None, "needs at least 2 rounds")
    repeats, pair = range(1, league.study.repeats + 1), (agent, opponent)

    def is_there(repeat: int, number: int) -> bool:
        own = ((name, repeat, number) in league.own_ranks for name in pair)
        return (repeat, number) in league.games and all(own)

    def played(repeat: int, number: int) -> _Round:
        ranks = (league.own_ranks[name, repeat, number] for name in pair)
        return _Round(*wins(league.games[repeat, number], *pair), baseline(*ranks))

    whole = [repeat for repeat in repeats if is_there(repeat, 1) and is_there(repeat, last)]
    both = ((played(repeat, 1), played(repeat, last)) for repeat in whole)
    if not (met := [(start, end) for start, end in both if start.games and end.games]):
        return cell, Claim(None, f"needs finished games of the two in rounds 1 and {last}")
    won, games, alone = np.array(met, float).T
    social, control = won[1] / games[1] - won[0] / games[0], alone[1] - alone[0]
    rows = (row for n in whole for number in (1, last) for row in league.social[n, number])
    obstacle = if_missing(len(repeats) - len(whole), len(repeats)) or if_mostly_faults(rows, pair)
    cell = replace(
        cell, social_gain=fmean(social), self_gain=fmean(control), teg=fmean(social - control)
    )
    return cell, Claim(of_rates(won[::-1], games[::-1], control), obstacle)


def stands_out(cell: Teg) -> bool:
    return cell.verdict in CLAIMS

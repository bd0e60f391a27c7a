"""Which channel serves a population best: mean scores under `social`, paired by repeat."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from math import isnan
from typing import Literal

import numpy as np
from msgspec import Struct

from ..contrasts.comparisons import Compared, Difference
from ..contrasts.metrics import SCORE
from ..contrasts.pairing import counted
from ..contrasts.runs import CellData, Unit
from ..contrasts.samples import mean
from ..contrasts.verdicts import worded
from ..rows import InCell
from ..statistics import t_interval

Verdict = Literal["better", "worse", "inconclusive", "exploratory"]


class ChannelMean(InCell, frozen=True):
    """A row of the SAGE paper's Table 1. As there, round 1 counts."""

    arena: str
    channel: str
    agents: dict[str, float]
    mean: float
    """Of the players' means."""
    median: float
    """Of the rollouts."""
    low: float | None
    high: float | None
    repeats: int
    forked: bool = False


class ChannelComparison(Difference, frozen=True, kw_only=True):
    """The contrast under `social` of `channel` with `other`."""

    arena: str
    channel: str
    other: str
    agent: str | None
    """None for the whole group. A league has a row for each agent instead."""
    levels: dict[str, str] = {}
    verdict: Verdict | None = None


class Channels(Struct, frozen=True):
    means: list[ChannelMean]
    comparisons: list[ChannelComparison]


def channels(cells: Sequence[CellData], contrasts: Sequence[Compared]) -> Channels:
    """`contrasts` are those of scores by channel."""
    comparisons = [
        ChannelComparison(
            **found.difference(),
            arena=unit.arena,
            channel=row.a,
            other=row.b,
            agent=row.agent,
            levels=unit.cell.levels,
            verdict=worded(row.verdict, "better", "worse"),
        )
        for found in contrasts
        for row, _, unit, *_ in [found]
        if row.within["condition"] == "social" and (row.agent is None or unit.is_ranked)
    ]
    return Channels([row for cell in cells for row in _means(cell)], comparisons)


def _means(cell: CellData) -> Iterator[ChannelMean]:
    social: dict[tuple[str, str], list[Unit]] = {
        key: [] for key in product(cell.study.arenas, cell.study.channels)
    }
    for unit in cell.units:
        if unit.condition == "social":
            social[unit.arena, unit.channel].append(unit)
    for key, units in social.items():
        players = Counter[Unit]()
        for unit in units:
            players[unit.in_group] += unit.players
        firsts = [unit.values(SCORE)[..., 0] for unit in players]
        if not units or not (kept := counted(~np.isnan(np.sum(firsts, 0)))).any():
            continue
        games = {
            unit: np.where(kept[..., None], unit.values(SCORE), np.nan)[kept.any(1)]
            for unit in (*units, *players)
        }
        means = {unit: mean(mean(own)) for unit, own in games.items()}
        whole = t_interval(np.average([means[u] for u in players], 0, [*players.values()]).tolist())
        yield ChannelMean(
            *key,
            {u.agent: own for u in units if not isnan(own := float(mean(means[u])))},
            whole.mean,
            float(np.nanmedian(np.concatenate([games[unit] for unit in players], -1))),
            whole.low,
            whole.high,
            int(kept.any(1).sum()),
            key in cell.forked,
            levels=cell.levels,
        )

"""Which channel serves a population best: mean scores under `social`, paired by repeat."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Literal

import numpy as np
from msgspec import Struct

from ..contrasts.comparisons import Compared, Difference
from ..contrasts.metrics import SCORE
from ..contrasts.pairing import counted
from ..contrasts.runs import CellData, Unit
from ..contrasts.samples import mean
from ..rows import InCell
from ..statistics import t_interval

Verdict = Literal["better", "worse", "inconclusive", "exploratory"]
_WORDS: dict[str | None, Verdict] = {
    "higher": "better",
    "lower": "worse",
    "inconclusive": "inconclusive",
    "exploratory": "exploratory",
}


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
            verdict=_WORDS.get(row.verdict),
        )
        for found in contrasts
        for row, _, unit in [found]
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
        games = [unit.values(SCORE) for unit in units]
        if (
            not games
            or not (kept := counted(~np.isnan(np.sum([g[..., 0] for g in games], 0)))).any()
        ):
            continue
        games = [np.where(kept[..., None], own, np.nan)[kept.any(1)] for own in games]
        means = np.array([mean(mean(own)) for own in games])
        whole = t_interval(np.average(means, 0, [unit.players for unit in units]).tolist())
        yield ChannelMean(
            *key,
            {unit.agent: float(own.mean()) for unit, own in zip(units, means, strict=True)},
            whole.mean,
            float(np.nanmedian(np.concatenate(games, -1))),
            whole.low,
            whole.high,
            means.shape[1],
            key in cell.forked,
            levels=cell.levels,
        )

"""Each agent's scores and faults, by condition."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean, median

from ..contrasts.verdicts import if_failing
from ..rows import InCell
from ..tables import Row


class Scores(InCell, frozen=True):
    """One agent's finished episodes in one condition, over all rounds."""

    arena: str
    channel: str
    condition: str
    agent: str
    episodes: int
    mean: float
    median: float
    moves: int
    faults: int
    cut_off: int
    fallbacks: int
    fallback_share: float
    endings: dict[str, int]
    repairs: int = 0
    """Slips with one meaning, which were repaired and played."""
    forked: bool = False


def fault_share(rows: list[Row]) -> float:
    return sum(row["faults"] for row in rows) / max(sum(row["moves"] for row in rows), 1)


def if_mostly_faults(rows: Iterable[Row], agents: Sequence[str]) -> str | None:
    """Why these episodes allow no verdict about these agents, if one fails to move in them."""
    faults, moves = Counter[str](), Counter[str]()
    for row in rows:
        faults[row["agent"]] += row["faults"]
        moves[row["agent"]] += row["moves"]
    return next(filter(None, (if_failing(a, faults[a], moves[a]) for a in agents)), None)


def fallback_share(rows: list[Row]) -> float:
    """Of the moves that took effect, the share that the arena chose after an agent's faults."""
    fallbacks = sum(row["fallbacks"] for row in rows)
    return fallbacks / max(sum(row["moves"] - row["faults"] for row in rows) + fallbacks, 1)


def scores_of(rows: list[Row]) -> list[Scores]:
    groups: dict[tuple[str, str, str, str], list[Row]] = defaultdict(list)
    for row in rows:
        groups[row["arena"], row["channel"], row["condition"], row["agent"]].append(row)
    return [
        Scores(
            *key,
            len(group),
            fmean(row["score"] for row in group),
            median(row["score"] for row in group),
            sum(row["moves"] for row in group),
            sum(row["faults"] for row in group),
            sum(row["cut_off"] for row in group),
            sum(row["fallbacks"] for row in group),
            fallback_share(group),
            dict(Counter(row["ending"] for row in group).most_common()),
            sum(row["repairs"] for row in group),
        )
        for key, group in groups.items()
    ]

"""What an episode of a suite costs, and who scores most for the money."""

from collections.abc import Iterator, Sequence
from math import fsum

from msgspec.structs import replace

from ...engine.study.forks import has_person, models_of
from ...engine.study.settings import Study, is_script
from ..summary.spending import Shares
from .learning import Learning
from .metrics import on_frontier
from .series import EntrantRow, Entries


class EpisodeCost(EntrantRow, frozen=True):
    episodes: int
    """All that were collected in complete rounds, past the window too."""
    calls: int
    usd_per_episode: float | None
    """None when any price is unknown, as it is for a person."""
    known_usd_per_episode: float | None
    """A lower bound, from the calls whose price is known."""
    max: float | None
    max_per_usd: float | None
    frontier: bool | None = None
    """None for those that take no part: scripts, and unknown costs."""


def costs(
    study: Study, entries: Entries, learning: Sequence[Learning], shares: Shares
) -> list[EpisodeCost]:
    """`learning` has a row for each entrant, in the same order."""
    rows = list(_costs(study, entries, learning, shares))
    # Scores over different games cannot be set against each other.
    fields = [(row.suite, *row.omitted) for row in learning]
    points = {
        index: (row.max, row.usd_per_episode)
        for index, row in enumerate(rows)
        if row.max is not None
        and row.usd_per_episode is not None
        and not _is_script(study, row.agent)
    }
    for index, point in points.items():
        rivals = (rival for other, rival in points.items() if fields[other] == fields[index])
        rows[index] = replace(rows[index], frontier=on_frontier(*point, rivals))
    return rows


def _is_script(study: Study, agent: str) -> bool:
    return any(map(is_script, models_of(study, agent)))


def _costs(
    study: Study, entries: Entries, learning: Sequence[Learning], shares: Shares
) -> Iterator[EpisodeCost]:
    for (who, found), scored in zip(entries.items(), learning, strict=True):
        episodes, paid = 0, list[float | None]()
        for series in (s for entry in found if not entry.game.control_of for s in entry.trials):
            for number, played in enumerate(series.rounds, 1):
                episodes += len(played)
                own = shares.get((series.trial, who.agent, number), [])
                paid += (charge.usd and charge.usd * share for charge, share in own)
        known = round(fsum(filter(None, paid)) / episodes, 12) if episodes else None
        usd = known if None not in paid and not has_person(study, who.agent) else None
        per_usd = scored.max / usd if usd and scored.max is not None else None
        yield EpisodeCost(*who, episodes, len(paid), usd, known, scored.max, per_usd)

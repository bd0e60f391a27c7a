"""What a panel of judges made of each agent's work."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import fmean

from msgspec import Struct

from ...engine.log.events import Failed
from ...engine.log.reader import Store
from ...engine.study.forks import models_of
from ...engine.study.settings import JUDGE, Study, is_script
from ..rows import InCell
from ..tables import Row


class Judged(InCell, frozen=True):
    """One agent's finished episodes in one condition, over all rounds."""

    arena: str
    channel: str
    condition: str
    agent: str
    episodes: int
    mean: float
    judges: dict[str, float]
    """The mean that each judge alone would have given."""
    stages: dict[str, float]
    """By rubric. Work that was not delivered counts as 0."""
    fabricated: int | None
    """Episodes that any judge flagged. None if no rubric asks."""
    mean_overlap: float | None
    most_overlap: float | None
    original_mean: float | None
    """The first panel's, in a run that was judged again."""
    forked: bool = False


class Rejudged(Struct, frozen=True):
    """The agents of this run read the feedback of `original`, and never that of `judges`."""

    origin: str
    arena: str
    original: list[str]
    judges: list[str]


def judged(study: Study, rows: list[Row]) -> list[Judged]:
    groups: dict[tuple[str, str, str, str], list[Row]] = defaultdict(list)
    for row in rows:
        if study.final_panel_of(row["arena"]) and "judge_scores" in row["facts"]:
            groups[row["arena"], row["channel"], row["condition"], row["agent"]].append(row)
    rubrics: dict[str, dict[str, object]] = defaultdict(dict)
    for (arena, *_), group in groups.items():
        for row in group:
            rubrics[arena] |= row["facts"].get("scores", {})

    def summed_up(key: tuple[str, str, str, str], group: list[Row]) -> Judged:
        def column(name: str) -> list[float]:
            return [row[name] for row in group if name in row]

        alone = zip(*(row["facts"]["judge_scores"] for row in group), strict=True)
        flags, overlaps, first = map(column, ("fabricated", "overlap", "original_score"))
        return Judged(
            *key,
            len(group),
            fmean(column("score")),
            dict(zip(study.final_panel_of(key[0]), map(fmean, alone), strict=True)),
            {name: fmean(found) for name in rubrics[key[0]] if (found := column(name))},
            sum(map(bool, flags)) if flags else None,
            fmean(overlaps) if overlaps else None,
            max(overlaps, default=None),
            fmean(first) if first else None,
        )

    return [summed_up(key, group) for key, group in groups.items()]


def rejudged(study: Study) -> list[Rejudged]:
    if not (again := study.rejudging):
        return []
    return [
        Rejudged(again.origin, arena, list(panel), list(study.final_panel_of(arena)))
        for arena, panel in again.panels.items()
    ]


def judging_caveats(store: Store, study: Study) -> Iterator[str]:
    judges = dict.fromkeys(name for arena in study.arenas for name in study.final_panel_of(arena))
    for judge in judges:
        if is_script(judge):
            yield f"Warning: the judge {judge} is a script, so its scores say nothing of quality."
        elif rivals := [label for label in study.agents if _plays(study, judge, label)]:
            yield (
                f"The judge {judge} is also a contestant ({', '.join(rivals)}), and may favour "
                "work like its own."
            )
    refused = Counter(
        failure.model
        for _, failure in (store.every(Failed) if judges else ())
        if failure.agent.startswith(JUDGE) and failure.cause in ("bad_request", "context_overflow")
    )
    for model, times in sorted(refused.items()):
        yield (
            f"The provider of the judge {model} refused {times:,} request(s), so it may have seen "
            "some work without its images or with text cut."
        )


def _plays(study: Study, judge: str, label: str) -> bool:
    def bare(name: str) -> str:
        """The same model may come through two providers."""
        return study.model(name).id.rpartition("/")[2].lower()

    return bare(judge) in map(bare, models_of(study, label))

"""`kibitz compare`: the contrasts of one factor, in one run or several."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..engine.errors import BadInput, unknown
from ..engine.log.reader import Store, StrPath
from ..engine.study.settings import span_of
from .contrasts.comparisons import Contrast, Question, compared
from .contrasts.levels import levels_of
from .contrasts.metrics import METRICS, OF_HELD_OUT, metric_of
from .contrasts.populations import NAMES
from .contrasts.runs import RunData
from .exports.frames import frame_of

if TYPE_CHECKING:
    import pandas

Range = str | int | Sequence[int]


class Contrasts(list[Contrast]):
    """A list that prints as its command prints it."""

    def frame(self) -> "pandas.DataFrame":
        return frame_of(self, Contrast)

    def __str__(self) -> str:
        from .text.contrasts import in_full

        return "\n\n".join(in_full(self))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


def paths_of(runs: StrPath | Sequence[StrPath]) -> dict[str, Path]:
    """By a name for each, which is its file's unless two share that."""
    paths = [Path(runs)] if isinstance(runs, str | os.PathLike) else [Path(run) for run in runs]
    if not paths:
        raise BadInput("name at least one run.")
    names = [os.fsencode(path.name).decode(errors="replace") for path in paths]
    return {
        f"{name} ({n})" if names.count(name) > 1 else name: path
        for n, (name, path) in enumerate(zip(names, paths, strict=True), 1)
    }


def compare(
    runs: StrPath | Sequence[StrPath],
    by: str,
    *,
    metric: str | None = None,
    rounds: Range | None = None,
    repeats: Range | None = None,
) -> Contrasts:
    """Every two levels of the factor `by`, paired by repeat, for each agent and the whole group.

    `rounds` and `repeats` are "A-B" or (A, B). What differs from the study's own analysis is
    exploratory.
    """
    window = None if rounds is None else span_of(rounds, "the rounds")
    part = None if repeats is None else span_of(repeats, "the repeats")
    with ExitStack() as stack:
        stores = {name: stack.enter_context(Store(p)) for name, p in paths_of(runs).items()}
        names = {RunData.of(store): name for name, store in stores.items()}
        _check(list(names), by, metric, window, part)
        chosen = part and range(part[0], part[1] + 1)
        if not (found := _across(names, Question(by, metric, window, chosen, across_games=True))):
            raise BadInput(
                f"no two levels of {by} have all other factors in common, so there is nothing to "
                "compare. Choose another factor, or name other runs."
            )
        return found


def between_runs(runs: Sequence[StrPath]) -> Contrasts:
    """The main contrasts of runs that played the same cells. It may be empty."""
    with ExitStack() as stack:
        stores = {name: stack.enter_context(Store(p)) for name, p in paths_of(runs).items()}
        return _across({RunData.of(s): name for name, s in stores.items()}, Question("run"))


def _across(names: dict[RunData, str], question: Question) -> Contrasts:
    units = [unit for run in names for unit in run.units]
    places = Counter(tuple(sorted(levels_of(unit).items())) for unit in units)
    # Runs that each hold other levels, such as one method each, are read as one.
    apart = question.by == "run" or any(count > 1 for count in places.values())
    return Contrasts(found.row for found in compared(units, question, names if apart else None))


def _check(
    runs: Sequence[RunData],
    by: str,
    metric: str | None,
    rounds: tuple[int, int] | None,
    repeats: tuple[int, int] | None,
) -> None:
    for test in filter(None, (run.study.shadow for run in runs)):
        raise BadInput(f"{test.name} holds too little to compare. `kibitz report` has its result.")
    factors = dict.fromkeys(name for run in runs for unit in run.units for name in levels_of(unit))
    if by not in (known := [*factors, "run"]):
        raise unknown("factor", by, known)
    for name in [metric] if metric is not None else runs[0].study.analysis.metrics:
        name = name.removeprefix(OF_HELD_OUT)
        if any(name in run.labelled for run in runs):
            _check_asked_alike(runs, name)
            continue
        is_own = (found := metric_of(name, runs[0])).name in METRICS or found.of_population
        if not is_own and name not in (logged := [name for run in runs for name in run.logged]):
            raise unknown(
                "metric", name, dict.fromkeys([*METRICS, *NAMES, *runs[0].labelled, *logged])
            )
    most = {
        "rounds": (rounds, max(r.study.rounds_of(arena) for r in runs for arena in r.study.arenas)),
        "repeats": (repeats, max(run.study.repeats for run in runs)),
    }
    for name, (span, planned) in most.items():
        if span and span[1] > planned:
            raise BadInput(f"the study has {planned} {name}, not {span[1]}. Choose within them.")


def _check_asked_alike(runs: Sequence[RunData], metric: str) -> None:
    for run in runs:
        if metric not in run.labelled:
            raise BadInput(f"{run.store.path} has no annotation {metric!r}. Annotate it too.")
        if not run.labelled[metric][0].is_like(runs[0].labelled[metric][0]):
            raise BadInput(
                f"{metric!r} is another question or model in {run.store.path} than in "
                f"{runs[0].store.path}. Annotate them alike, under a new name."
            )

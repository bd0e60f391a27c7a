"""Scores a finished run's work again with another panel, into a new run."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from ...engine.errors import BadInput
from ...engine.log.events import Place
from ...engine.log.reader import Store, StrPath
from ...engine.runtime.session import Watcher
from ...engine.study.factors import cells_of
from ...engine.study.names import model_name
from ...engine.study.settings import HELD_OUT, Rejudging, Study
from ...engine.study.trials import trials_of
from .copy import Models, identity, inherit, parent_study


def rejudge(
    run: StrPath,
    out: StrPath,
    judges: Sequence[str],
    *,
    models: Models = None,
    usd: float | None = None,
    watch: Watcher | None = None,
) -> Path:
    """No agent is called and no command is run. Calling it again resumes the new run."""
    if isinstance(judges, str) or not judges:
        raise BadInput('name the new panel as a list, such as ["MODEL"], or with --judge.')
    with Store(run) as parent:
        study = _with_panel(parent, models, judges)
        return inherit(parent, study, lambda _: None, out, usd, watch)


def _with_panel(parent: Store, models: Models, judges: Sequence[str]) -> Study:
    study = parent_study(parent, models)
    panels = {arena: panel for arena in study.arenas if (panel := study.panel_of(arena))}
    if not panels:
        raise BadInput(f"no arena of {parent.path} has judges. Name a run of one, as mlr-bench.")
    for trial in trials_of(study):
        seals = [(trial.rounds, "seal"), *((n, f"{HELD_OUT}|seal") for n in trial.held_out)]
        if not all(parent.last(Place(trial.id, *seal)) for seal in seals):
            raise BadInput(f"trial {trial.id} has not finished. Resume {parent.path} first.")
    if len({cell.study.panel_of(arena) for cell in cells_of(study) for arena in panels}) > len(
        panels
    ):
        raise BadInput(f"the judges are a factor of {parent.path}, so it cannot be judged again.")
    panel = tuple(model_name(judge, study.models) for judge in judges)
    if len(set(panel)) < len(panel):
        raise BadInput("the same judge appears twice. Remove one.")
    again = Rejudging(parent.path.name, identity(parent), panels, len(study.forks), panel)
    return replace(study, rejudging=again)

"""Takes a study as a file, as a dictionary, or as the run that stores it."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

from msgspec.structs import replace

from ..agent import Guest
from ..errors import BadInput
from ..log.packs import is_pack
from ..log.reader import Store, StrPath, is_run
from ..log.sql_views import check_factor_name
from ..plugins.stored import stored_copies, write_out
from ..version import written_by
from .convert import convert
from .factors import cells_of, in_cell, in_each_cell, nearest_cell, of_cells, tables_by_cell
from .file import in_file, located, read_tables
from .part import Part
from .resolved import ResolvedStudy
from .settings import LINEAGE_KEYS, Cell, Defaults, Limits, Model, Study

StudyLike = StrPath | Mapping[str, Any]

_TOLD_BY_SERVERS = "actions", "window_tokens", "shared_window_tokens", "concurrency"


class Source(NamedTuple):
    resolved: ResolvedStudy
    file: Path | None
    """The study file, where there is one for errors to point into."""
    run: Path | None
    """Where the run goes unless the user says otherwise."""
    guests: Mapping[str, Guest] = {}
    """Who answers for each agent whose model is `human`."""
    accepted: Sequence[str] = ()
    """Names under which a server may answer from now on."""
    part: Part = Part()


def folder_of(store: Store) -> Path:
    base, folder = store.path.resolve().parent, store.opened().folder
    if store.is_packed:
        base = write_out(store.file.parent / "files", folder, stored_copies(store)[0])
    return (base / folder).resolve()


def stored_study(store: Store, usd: float | None = None) -> ResolvedStudy:
    study = with_cap(store.opened().study, usd)
    with written_by(store.opened().commit):
        return ResolvedStudy(study, folder_of(store))


def with_lineage(resolved: ResolvedStudy, stored: Study) -> ResolvedStudy:
    """A study file knows nothing of forks, so resuming a fork from one takes them from the run."""
    lineage = {key: getattr(stored, key) for key in LINEAGE_KEYS}
    if all(getattr(resolved.study, key) == value for key, value in lineage.items()):
        return resolved

    def continued(cell: Cell) -> Study:
        study, was = cell.study, nearest_cell(stored, cell.levels).study
        summary = study.summary if study.summary.model else was.summary
        models = was.models | study.models
        return replace(study, **lineage, models=models, summary=summary, suffixes={})

    return ResolvedStudy(in_each_cell(resolved.study, continued), resolved.registry)


def with_ids_of(resolved: ResolvedStudy, other: Study) -> ResolvedStudy:
    """The same study, with the trial ids and the hidden plans of another of the same cells."""
    pairs = zip(cells_of(resolved.study), cells_of(other), strict=True)
    cells = [Cell(own.levels, replace(own.study, suffixes=c.study.suffixes)) for own, c in pairs]
    study = of_cells(cells, other.hidden)
    return resolved if study == resolved.study else ResolvedStudy(study, resolved.registry)


def with_stored_facts(resolved: ResolvedStudy, stored: Study) -> ResolvedStudy:
    """What a local model's settings leave unset, as its server gave it when the run last opened."""
    facts: list[dict[str, Model]] = []
    for cell, own in zip(cells_of(resolved.study), resolved.cells, strict=True):
        was = nearest_cell(stored, cell.levels).study
        facts.append({n: _filled(cell.study.model(n), was.model(n)) for n in own.models.local()})
    return _with_models(resolved, facts)


async def with_servers(resolved: ResolvedStudy, run: Path | None = None) -> ResolvedStudy:
    """Fill in what local servers say. A model that has played keeps its way of stating actions."""
    answers = [await cell.models.ask_servers() for cell in resolved.cells]
    if any(answers) and run and run.exists():
        with Store(run) as store:
            stored = store.opened().study if store.sessions() else resolved.study
            for cell, told in zip(cells_of(resolved.study), answers, strict=True):
                for name, model in told.items():
                    was = nearest_cell(stored, cell.levels).study.model(name)
                    keeps = not cell.study.model(name).actions and store.has_answered(model.id)
                    actions = was.actions if keeps else model.actions
                    # The server may have been started again with a window for each slot.
                    shared = model.shared_window_tokens
                    filled = _filled(model, was)
                    told[name] = replace(filled, actions=actions, shared_window_tokens=shared)
    return _with_models(resolved, answers)


def _filled(model: Model, facts: Model) -> Model:
    keys = _TOLD_BY_SERVERS if model.id == facts.id else ()
    return replace(model, **{key: getattr(model, key) or getattr(facts, key) for key in keys})


def _with_models(resolved: ResolvedStudy, by_cell: Sequence[dict[str, Model]]) -> ResolvedStudy:
    pairs = list(zip(cells_of(resolved.study), by_cell, strict=True))
    if all(model == c.study.model(name) for c, models in pairs for name, model in models.items()):
        return resolved
    cells = [Cell(c.levels, replace(c.study, models=c.study.models | new)) for c, new in pairs]
    return ResolvedStudy(of_cells(cells, resolved.study.hidden), resolved.registry)


def with_cap(study: Study, usd: float | None) -> Study:
    if usd is None:
        return study
    return replace(study, limits=replace(study.limits, usd=convert({"usd": usd}, Limits).usd))


def _converted(tables: Mapping[str, Any], defaults: Defaults) -> Study:
    cells: list[Cell] = []
    for levels, own in tables_by_cell(tables):
        with in_cell(levels):
            cells.append(Cell(levels, convert(own, Study, defaults=defaults)))
    for name in cells[0].levels:
        check_factor_name(name)
    return replace(of_cells(cells), defaults=defaults)


def load(study: StudyLike, usd: float | None = None, out: StrPath | None = None) -> Source:
    """`usd` replaces the study's own cap. If its run has begun, it keeps that run's defaults."""
    file = Path(study) if isinstance(study, str | os.PathLike) else None
    if file and (is_run(file) or is_pack(file)):
        with Store(file) as store:
            resolved = stored_study(store, usd)
        return Source(resolved, None, Path(out or file))
    tables = read_tables(file) if file else cast(Mapping[str, Any], study)
    run, defaults = Path(out) if out is not None else file and file.with_suffix(".db"), Defaults()
    commit = ""
    if run and is_run(run):
        with Store(run) as store:
            if store.sessions():
                defaults, commit = store.opened().study.defaults, store.opened().commit
    with written_by(commit):
        try:
            settings = _converted(tables, defaults)
        except BadInput as error:
            raise in_file(file, error) if file else error from None
        settings = with_cap(settings, usd)
        with located(file):
            return Source(
                ResolvedStudy(settings, file.resolve().parent if file else Path.cwd()), file, run
            )

"""Takes a study as a file, as a dictionary, or as the run that stores it."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from ..agent import Guest
from ..errors import BadInput
from ..log.reader import Store, StrPath, is_run
from ..version import written_by
from .convert import convert
from .file import in_file, located, read_tables
from .resolved import ResolvedStudy
from .settings import DERIVED_KEYS, Defaults, Limits, Model, Study

StudyLike = StrPath | Mapping[str, Any]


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


def folder_of(store: Store) -> Path:
    return (store.path.resolve().parent / store.opened().folder).resolve()


def stored_study(store: Store, usd: float | None = None) -> ResolvedStudy:
    study = with_cap(store.opened().study, usd)
    with written_by(store.opened().commit):
        return ResolvedStudy(study, folder_of(store))


def with_lineage(resolved: ResolvedStudy, stored: Study) -> ResolvedStudy:
    """A study file knows nothing of forks, so resuming a fork from one takes them from the run."""
    study = resolved.study
    if all(getattr(study, key) == getattr(stored, key) for key in DERIVED_KEYS[:-2]):
        return resolved
    study = replace(
        study,
        forks=stored.forks,
        shadow=stored.shadow,
        rejudging=stored.rejudging,
        withdrawn=stored.withdrawn,
        models=stored.models | study.models,
        summary=study.summary if study.summary.model else stored.summary,
    )
    return ResolvedStudy(study, resolved.registry)


def with_stored_facts(resolved: ResolvedStudy, stored: Study) -> ResolvedStudy:
    """What a local model's settings leave unset, as its server gave it when the run last opened."""
    names = resolved.models.local()
    return _with_models(
        resolved, {n: _filled(resolved.study.model(n), stored.model(n)) for n in names}
    )


async def with_servers(resolved: ResolvedStudy, run: Path | None = None) -> ResolvedStudy:
    """Fill in what local servers say. A model that has played keeps its way of stating actions."""
    told = await resolved.models.ask_servers()
    if told and run and run.exists():
        with Store(run) as store:
            stored = store.opened().study if store.sessions() else resolved.study
            for name, model in told.items():
                was = stored.model(name)
                actions = was.actions if store.has_answered(model.id) else model.actions
                told[name] = replace(_filled(model, was), actions=actions)
    return _with_models(resolved, told)


def _filled(model: Model, facts: Model) -> Model:
    keys = ("actions", "window_tokens", "concurrency") if model.id == facts.id else ()
    return replace(model, **{key: getattr(model, key) or getattr(facts, key) for key in keys})


def _with_models(resolved: ResolvedStudy, models: dict[str, Model]) -> ResolvedStudy:
    study = resolved.study
    if all(model == study.model(name) for name, model in models.items()):
        return resolved
    return ResolvedStudy(replace(study, models=study.models | models), resolved.registry)


def with_cap(study: Study, usd: float | None) -> Study:
    if usd is None:
        return study
    return replace(study, limits=replace(study.limits, usd=convert({"usd": usd}, Limits).usd))


def load(study: StudyLike, usd: float | None = None, out: StrPath | None = None) -> Source:
    """`usd` replaces the study's own cap. If its run has begun, it keeps that run's defaults."""
    file = Path(study) if isinstance(study, str | os.PathLike) else None
    if file and is_run(file):
        with Store(file) as store:
            resolved = stored_study(store, usd)
        return Source(resolved, None, Path(out or file))
    tables = read_tables(file) if file else study
    run, defaults = Path(out) if out is not None else file and file.with_suffix(".db"), Defaults()
    commit = ""
    if run and is_run(run):
        with Store(run) as store:
            if store.sessions():
                defaults, commit = store.opened().study.defaults, store.opened().commit
    with written_by(commit):
        try:
            settings = replace(convert(tables, Study, defaults=defaults), defaults=defaults)
        except BadInput as error:
            raise in_file(file, error) if file else error from None
        settings = with_cap(settings, usd)
        with located(file):
            return Source(
                ResolvedStudy(settings, file.resolve().parent if file else Path.cwd()), file, run
            )

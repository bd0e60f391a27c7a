"""Starts a run from a copy of another's past, and plays it on."""

import sqlite3
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ...engine.errors import BadInput, unknown
from ...engine.log.access import SHM, WAL, beside
from ...engine.log.events import MODELS, STUDY, Closed, Inherited, Opened, Piece, Place, Stored
from ...engine.log.folders import gather_folder
from ...engine.log.ownership import creating, sole_writer
from ...engine.log.reader import Store, StrPath
from ...engine.log.writer import INSERT_EVENT, write_now
from ...engine.parts import gather_chain
from ...engine.plugins.stored import logged_code
from ...engine.runtime.session import Watcher, opening, resume
from ...engine.study.amend import amended
from ...engine.study.convert import convert
from ...engine.study.extensions import extensions
from ...engine.study.factors import in_each_cell, nearest_cell
from ...engine.study.file import located, read_tables
from ...engine.study.load import Source, folder_of, with_cap
from ...engine.study.resolved import ResolvedStudy
from ...engine.study.settings import Cell, Model, Study
from ...engine.study.trials import Trial
from ...engine.version import written_by
from .estimate import estimate

Kept = Callable[[Place], int | None]
"""How many of a stream's results the child keeps: None for all."""

Announcer = Callable[[str], None]
"""Is given the estimate for a new run, before any call."""

Models = StrPath | Mapping[str, Any] | None

_WITH_FILES = (b'{"kind":"saved"', b'{"kind":"worked"')


class _Models(Struct):
    models: dict[str, Model] = {}


class _Uses(Struct):
    parts: list[Piece] = []
    files: str = ""
    events: str = ""


def identity(store: Store) -> str:
    """Tells a run from all others, however far it has come since."""
    first = store.query("SELECT at, link FROM events WHERE trial = '' ORDER BY id LIMIT 1")
    return sha256(repr(first.fetchone()).encode()).hexdigest()[:16]


def parent_study(parent: Store, models: Models) -> Study:
    study = parent.snapshot().opened().study
    if source := study.shadow or study.rejudging:
        what = study.shadow.name if study.shadow else "a second judging"
        raise BadInput(f"{parent.path} is {what} of {source.origin}. Name that run instead.")
    return _with_models(study, models)


def _with_models(study: Study, models: Models) -> Study:
    """Add the `[models]` of a TOML file, or a dictionary of them, for a child to use."""
    if models is None:
        return study
    file = None if isinstance(models, Mapping) else Path(models)
    tables = read_tables(file).get("models", {}) if file else models
    with located(file):
        added = convert({"models": tables}, _Models).models
    for name, model in added.items():
        try:
            amended(study, with_models(study, {name: model}), None, study.channels)
        except BadInput:
            raise BadInput(
                f"the run's past was played with other settings for the model {name!r}. "
                "Give the new settings a new name, and swap that in."
            ) from None
    return with_models(study, added)


def with_models(study: Study, models: dict[str, Model]) -> Study:
    return in_each_cell(study, lambda cell: replace(cell.study, models=cell.study.models | models))


def chosen(trials: list[Trial], wanted: Sequence[str]) -> list[Trial]:
    """The trials with these ids, where `*` stands for anything. None wanted means all."""

    def matching(pattern: str) -> set[str]:
        found = {t.id for t in trials if t.id == pattern or fnmatchcase(t.id, pattern)}
        if not found:
            raise unknown("trial", pattern, (trial.id for trial in trials))
        return found

    ids = {name for pattern in wanted for name in matching(pattern)}
    return [trial for trial in trials if not wanted or trial.id in ids]


def require_sealed(store: Store, trials: list[Trial], number: int) -> None:
    for trial in trials:
        if number and not store.last(Place(trial.id, number, "seal")):
            raise BadInput(
                f"trial {trial.id} has not finished round {number}. Resume {store.path} first, "
                "or choose an earlier round or other trials."
            )


def inherit(
    parent: Store,
    study: Study,
    kept: Kept,
    out: StrPath,
    usd: float | None,
    watch: Watcher | None,
    announce: Announcer | None = None,
) -> Path:
    """Copy what the child keeps unless that was done before, then run it to its end."""
    path = Path(out)
    study = replace(study, withdrawn=())  # Who left later is still there at the child's start.
    if stored := _begun(parent, path, study):
        # Its plan may have grown since, while a model's settings may have been corrected now.
        study = in_each_cell(stored, partial(_with_models_of, study))
    before = parent.opened()
    with written_by(before.commit):
        resolved = ResolvedStudy(with_cap(study, usd), folder_of(parent))
    resolved.check_ready()

    def is_kept(trial: str, number: int) -> bool:
        return kept(seal := Place(trial, number, "seal")) is None and bool(parent.last(seal))

    if announce and not stored:
        announce(estimate(resolved, is_kept))
    with sole_writer(path):
        if is_new := not path.exists():
            with creating(path) as db:
                _copy(parent, kept, db)
                write_now(db, STUDY, Inherited(extensions(parent)))
                # With the parent's digests and commit, changed code must reproduce the copy.
                opened = replace(opening(resolved, path, []), commit=before.commit)
                write_now(db, STUDY, replace(opened, code=opened.code | logged_code(parent)))
                write_now(db, STUDY, Closed("suspended"))
    parent.close()
    try:
        return resume(Source(resolved, None, path), path, watch)
    except BadInput:
        if is_new:
            _remove_if_unplayed(path)
        raise


def _remove_if_unplayed(path: Path) -> None:
    """A refused copy holds nothing of its own, and would keep its name from a corrected command."""
    with suppress(BadInput, OSError), sole_writer(path):
        with Store(path) as child:
            was_opened = sum(isinstance(event, Opened) for event in child.sessions()) > 1
        if not was_opened:
            for file in (beside(path, WAL), beside(path, SHM), path.resolve()):
                file.unlink(missing_ok=True)


def _with_models_of(study: Study, cell: Cell) -> Study:
    given = nearest_cell(study, cell.levels)
    if given.levels != cell.levels:
        return cell.study
    models = cell.study.models | given.study.models
    return replace(cell.study, models=models, summary=given.study.summary)


def _copy(parent: Store, kept: Kept, db: sqlite3.Connection) -> None:
    columns = "trial, round, stream, seq, kind, at, link, body"
    stream = "FROM events WHERE trial = ?1 AND round = ?2 AND stream = ?3"
    # A harness's replies are operations, and go with the results that came after them.
    rows = (
        f"SELECT {columns} {stream} AND (seq IS NOT NULL OR kind = 'replied')"
        f" AND id <= (SELECT max(id) {stream} AND seq < ?4) ORDER BY id"
    )
    streams = parent.query("SELECT DISTINCT trial, round, stream FROM events WHERE trial != ''")
    read, parts = msgspec.json.Decoder(_Uses).decode, set[str]()
    for place in map(Place._make, streams.fetchall()):
        count = kept(place)
        copied = parent.query(rows, [*place, 2**62 if count is None else count]).fetchall()
        db.executemany(INSERT_EVENT, copied)
        for *_, body in copied:
            if b'{"part":' in body or body.startswith(_WITH_FILES):
                _gather(read(body), parent, parts)
    held = "SELECT 1 FROM parts WHERE hash = ?"
    parts.update(name for name in logged_code(parent).values() if parent.value(held, [name]))
    known = f"SELECT {columns} FROM events WHERE trial = ? AND round = ? AND stream = ? ORDER BY id"
    db.executemany(INSERT_EVENT, parent.query(known, MODELS))
    db.executemany("INSERT INTO parts VALUES (?, ?)", ((p, parent.part(p)) for p in sorted(parts)))


def _gather(uses: _Uses, parent: Store, names: set[str]) -> None:
    gather_folder(uses.files, parent.part, names)
    names.update(filter(None, [uses.events]))
    for piece in uses.parts:
        if isinstance(piece, Stored):
            if piece.chain:
                gather_chain(piece.part, parent.part, names)
            else:
                names.add(piece.part)


def _asked_for(study: Study) -> list[object]:
    """The parent may have been renamed since, and what a fork spares depends on its plan."""
    sources = *(replace(fork, spared=()) for fork in study.forks), study.shadow, study.rejudging
    return [replace(source, origin="") for source in sources if source]


def _begun(parent: Store, path: Path, study: Study) -> Study | None:
    """The study of the child at `path`, or None if there is no such file yet."""
    if not path.exists():
        return None
    if path.samefile(parent.path):
        raise BadInput("the parent stays untouched, so --out must name another file.")
    with Store(path) as child:
        stored = child.opened().study
    if _asked_for(stored) != _asked_for(study):
        raise BadInput(f"{path} holds another run. Choose another --out.")
    return stored

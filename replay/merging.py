"""Joins runs that each played a part of one study."""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ..engine.errors import BadInput
from ..engine.log.events import STUDY, Closed, Place, Totalled, kind_of
from ..engine.log.ownership import creating, sole_writer
from ..engine.log.reader import LEFT_OPEN, Store, StrPath
from ..engine.log.sql_views import write_views
from ..engine.log.writer import INSERT_EVENT, write_now
from ..engine.plugins.stored import logged_code
from ..engine.runtime.session import is_complete
from ..engine.study.amend import differences
from ..engine.study.factors import cells_of
from ..engine.study.load import folder_of
from ..engine.study.settings import Study
from ..engine.study.trials import hidden_trials, trials_of

_COLUMNS = "round, stream, seq, kind, at, link, body"


def merge(runs: Sequence[StrPath], out: StrPath) -> Path:
    """Write one run that holds the trials of all these. They stay as they are."""
    if isinstance(runs, str | os.PathLike) or len(runs) < 2:
        raise BadInput("name two or more runs to merge.")
    if (path := Path(out)).exists():
        raise BadInput(f"{path} exists already. Choose another --out.")
    with ExitStack() as stack:
        parts = [stack.enter_context(Store(run)).snapshot() for run in runs]
        # What a run hides stays in its bill, and only that run's study can name it.
        first = max(parts, key=lambda part: len(part.opened().study.hidden))
        opened = first.opened()
        for part in parts:
            _check_same(first, part)
        sources = _sources(parts, opened.study)
        with sole_writer(path), creating(path) as db:
            _copy(parts, sources, db)
            folder = Path(os.path.relpath(folder_of(first), path.resolve().parent)).as_posix()
            code = {name: digest for p in parts for name, digest in p.opened().code.items()}
            merged = [f"merged: {', '.join(part.path.name for part in parts)}"]
            write_now(db, STUDY, replace(opened, folder=folder, code=code, amendments=merged))
            is_whole = all(
                trial.id in sources
                and is_complete(sources[trial.id][0], [replace(trial, id=sources[trial.id][1])])
                for trial in trials_of(opened.study)
            )
            write_now(db, STUDY, Closed("done" if is_whole else "partial"))
            write_views(db, opened.study)
    return path


def _check_same(first: Store, part: Store) -> None:
    part.check_intact()
    study, other = first.opened().study, part.opened().study
    if part.may_lack_its_end or part.value(LEFT_OPEN):
        raise BadInput(f"{part.path} is running, or was killed. Let it finish, or resume it first.")
    if other.forks or other.follow_ups:
        raise BadInput(f"{part.path} was made from another run. Merge that, and branch the result.")
    if differing := differences(study, other):
        raise BadInput(
            f"{first.path} and {part.path} are of different studies ({differing[0]}). Only parts "
            "of one study can be merged. To set two studies side by side, use `kibitz compare`."
        )
    if {t.id for t in hidden_trials(other)} - {t.id for t in hidden_trials(study)}:
        raise BadInput(
            f"{first.path} and {part.path} hide different trials. Restore those in the study, and "
            "run each part with it once."
        )
    ours, theirs = logged_code(first), logged_code(part)
    if names := [name for name, digest in ours.items() if theirs.get(name, digest) != digest]:
        raise BadInput(
            f"{first.path} and {part.path} were played with different versions of {names[0]}. "
            "Run each part again with one version, which checks it and buys nothing, then merge."
        )


def _sources(parts: Sequence[Store], study: Study) -> dict[str, tuple[Store, str]]:
    """For each trial, the run that has played it furthest, and its id there."""
    found: dict[str, tuple[Store, str]] = {}
    ids = _ids_by_place(study)
    for part in parts:
        # A study that grew in other steps may have given a level's trials other ids.
        ours = {own: ids[key] for key, own in _ids_by_place(part.opened().study).items()}
        for (own,) in part.query("SELECT DISTINCT trial FROM events WHERE trial != ''").fetchall():
            held = found.setdefault(trial := ours.get(own) or str(own), (part, own))
            if not _continues(*held, part, own):
                if not _continues(part, own, *held):
                    raise BadInput(
                        f"{held[0].path} and {part.path} each played trial {trial}, with different "
                        "results. Choosing one could bias the study. Merge shares with no overlap."
                    )
                found[trial] = part, own
    return found


def _ids_by_place(study: Study) -> dict[object, str]:
    return {
        (frozenset(cell.levels.items()), trial.id.removesuffix(trial.suffix)): trial.id
        for cell in cells_of(study)
        for trial in trials_of(cell.study)
    }


def _continues(longer: Store, its_id: str, shorter: Store, trial: str) -> bool:
    """Whether one run holds every result that another has of a trial."""
    ends = (
        "SELECT round, stream, max(seq), link FROM events"
        " WHERE trial = ? AND seq IS NOT NULL GROUP BY round, stream"
    )
    link_at = "SELECT link FROM events WHERE trial = ? AND round = ? AND stream = ? AND seq = ?"
    return longer is shorter or all(
        longer.value(link_at, [its_id, *at]) == link for *at, link in shorter.query(ends, [trial])
    )


def _copy(
    parts: Sequence[Store], sources: dict[str, tuple[Store, str]], db: sqlite3.Connection
) -> None:
    db.executemany(INSERT_EVENT, _of_the_study(parts))
    rows = f"SELECT ?, {_COLUMNS} FROM events WHERE trial = ? ORDER BY id"
    for trial, (part, own) in sources.items():
        db.executemany(INSERT_EVENT, part.query(rows, [trial, own]))
    for part in parts:
        db.executemany(
            "INSERT OR IGNORE INTO parts VALUES (?, ?)", part.query("SELECT * FROM parts")
        )


def _of_the_study(parts: Sequence[Store]) -> Iterator[tuple[Any, ...]]:
    """The events of no trial, session by session. Parts that began as copies share some."""
    query = f"SELECT trial, {_COLUMNS} FROM events WHERE trial = '' AND kind != ? ORDER BY id"
    sessions: dict[float, dict[tuple[Any, ...], None]] = defaultdict(dict)
    for part in parts:
        began = 0.0
        for row in part.query(query, [kind_of(Totalled)]):
            if Place(*row[:3]) == STUDY and row[4] == "opened":
                began = row[5]
            sessions[began][row] = None
    return (row for began in sorted(sessions) for row in sessions[began])

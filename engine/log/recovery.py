"""Keeps a crashed run together with its side file `-wal`, which holds its newest events.

SQLite pairs the two by name alone. A rename parts them, and a restored copy meets a wrong one.
"""

import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..diagnostics import logger
from .access import (
    ALONE,
    SHM,
    WAL,
    WRITER,
    beside,
    connect,
    goes_on_from,
    lacks_its_end,
    lost_side_file,
    orphans,
    size_of,
)
from .reader import is_run


def keep_orphan(path: Path) -> None:
    """Before a new run takes a name: give a side file of that name to its run, or set it aside."""
    if not size_of(beside(path, WAL)):
        return _forget_index(path)
    orphan = _set_aside(path)
    for run in filter(lacks_its_end, filter(is_run, sorted(orphan.parent.iterdir()))):
        with suppress(Timeout), FileLock(beside(run, ".lock"), blocking=False):
            if lost_side_file(run) == orphan:
                return _adopt(run, orphan)
    return logger.warning(f"{orphan} holds the newest events of a run that was moved or deleted")


def rejoin(run: Path) -> None:
    """Before a run is written: part it from a side file that is not its own, and find its own."""
    if not is_run(run):
        return
    if size_of(beside(run, WAL)) and not _belong_together(run) and _is_sound(run, ALONE):
        logger.warning(f"the side file of {run} is another run's, and is now {_set_aside(run)}")
    if wal := lost_side_file(run):
        _adopt(run, wal)


def is_open_elsewhere(run: Path) -> bool:
    """Whether its writer lives on after a rename. That one holds a lock on the file itself."""
    has_a_reader = beside(run, WAL).exists()
    if not (is_run(run) and lacks_its_end(run)) or (has_a_reader and not orphans(run, WRITER)):
        return False
    try:
        with closing(sqlite3.connect(run, timeout=1)) as db:
            db.executescript("PRAGMA locking_mode = EXCLUSIVE; PRAGMA schema_version;")
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False


def _set_aside(run: Path) -> Path:
    kept = beside(run, WAL).rename(beside(run, f".{time.time_ns()}{WAL}"))
    _forget_index(run)
    return kept


def _forget_index(run: Path) -> None:
    beside(run, SHM).unlink(missing_ok=True)


def _adopt(run: Path, wal: Path) -> None:
    _forget_index(run)
    wal.replace(beside(run, WAL))
    for suffix in (SHM, WRITER):
        wal.with_name(wal.name.removesuffix(WAL) + suffix).unlink(missing_ok=True)
    logger.warning(f"{run} has its newest events back, from {wal.name}")


def _belong_together(run: Path) -> bool:
    with suppress(sqlite3.Error), closing(connect(run, "mode=ro")) as joined:
        return goes_on_from(run, joined) and _is_sound(run, "mode=ro")
    return False


def _is_sound(run: Path, how: str) -> bool:
    with suppress(sqlite3.Error), closing(connect(run, how)) as db:
        return db.execute("PRAGMA quick_check(1)").fetchone() == ("ok",)
    return False

"""Opens a run for reading in a way that cannot harm it, whichever machine is writing it.

SQLite shares a live run between processes through memory, so only on one machine. Anywhere else
a reader takes no lock and writes no side file.
"""

import os
import shutil
import socket
import sqlite3
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import cache, lru_cache
from pathlib import Path
from secrets import randbits
from tempfile import TemporaryDirectory

import psutil

from ..errors import BadInput

WAL, SHM, WRITER = "-wal", "-shm", "-writer"
"""Beside a run: its newest events, their index, and the name of the machine that writes it."""
HOST_BYTES = 256
ALONE = "mode=ro&immutable=1"
"""Opens a run without its side files. With no `mode`, SQLite would create one that has gone."""
APPLICATION_ID = int.from_bytes(b"kbtz")
CHECKED_ON_READING_BYTES = 16_000_000
LEFT_OPEN = (
    "SELECT kind = 'opened' FROM events WHERE kind IN ('opened', 'closed') ORDER BY id DESC LIMIT 1"
)

_SHARED = (
    "nfs",
    "cifs",
    "smb",
    "lustre",
    "gpfs",
    "beegfs",
    "ceph",
    "fuse.",
    "panfs",
    "weka",
    "afs",
)
_OF_THE_FILE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
_WAL_HEADER_BYTES = 32
_COPIES = 3
_STAMP, _CHANGES_BITS = "PRAGMA schema_version", 10
_EVENT = "SELECT id, at, link FROM events"
_EVENT_AT = f"{_EVENT} WHERE id = ?"
_MOST_EVENTS = 2**40
_PAGE_COUNT = slice(28, 32)
"""In a run's header, which is usually the first to take in a side file."""
_LENIENTLY = "PRAGMA writable_schema = ON"
"""Reads a run that is shorter than its header says. SQLite otherwise refuses that."""


def beside(run: Path, suffix: str) -> Path:
    return Path(f"{run.resolve()}{suffix}")


def size_of(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def state_of(path: Path) -> tuple[int, int]:
    return (found := path.stat()).st_size, found.st_mtime_ns


def start_of(path: Path, size: int) -> bytes:
    with suppress(FileNotFoundError), path.open("rb") as file:
        return file.read(size)
    return b""


def writing_host(run: Path) -> str:
    """The machine that is writing the run, or was when it crashed."""
    return start_of(beside(run, WRITER), HOST_BYTES).partition(b"\n")[0].decode(errors="replace")


def is_of_the_machine(error: BaseException) -> bool:
    """Whether an error of SQLite's comes from the disk or a permission, and not from the file."""
    return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF not in _OF_THE_FILE


def connect(run: Path, how: str, first: str = "PRAGMA schema_version") -> sqlite3.Connection:
    db = sqlite3.connect(f"{run.resolve().as_uri()}?{how}", uri=True, isolation_level=None)
    try:
        db.execute(first)
    except sqlite3.Error:
        db.close()
        raise
    return db


def open_for_reading(run: Path) -> tuple[Path, sqlite3.Connection, bool]:
    """The file to read, its connection, and whether that follows the side file.

    If it does not, a writer would disturb it.
    """
    run, db = _with_side_file(run)
    if db and goes_on_from(run, db):
        return run, db, True
    if db:
        db.close()
    return run, connect(run, ALONE), False


def _with_side_file(run: Path) -> tuple[Path, sqlite3.Connection | None]:
    """The run or its private copy, and a connection to it unless it is to be read alone."""
    host, wal = writing_host(run), beside(run, WAL)
    if not host and (lost := lost_side_file(run)):
        return _joined(run, lost)
    is_here = host == socket.gethostname() or not (host or _is_shared(run))
    try:
        if is_here and wal.exists():
            return run, connect(run, "mode=ro")
        if is_here and os.access(run, os.W_OK) and os.access(wal.parent, os.W_OK):
            return run, connect(run, "mode=rw")  # So that closing removes the side files.
    except sqlite3.DatabaseError as error:
        if not is_of_the_machine(error):
            return run, None
    return _joined(run, wal) if size_of(wal) else (run, None)


def _joined(run: Path, wal: Path) -> tuple[Path, sqlite3.Connection]:
    copy = Path(_private_copy(run.resolve(), wal, state_of(run), state_of(wal)).name, "run")
    return copy, connect(copy, "mode=ro")


def goes_on_from(run: Path, joined: sqlite3.Connection) -> bool:
    """With its own side file, and with no other, a run goes on from where it ends alone."""
    last = None
    if size_of(beside(run, WAL)):
        # Alone, it may be half-way through taking in its side file.
        with suppress(sqlite3.Error), closing(connect(run, ALONE)) as alone:
            last = alone.execute(f"{_EVENT} ORDER BY id DESC LIMIT 1").fetchone()
    try:
        return not last or joined.execute(_EVENT_AT, last[:1]).fetchone() == last
    except sqlite3.DatabaseError:
        return False


def stamp(db: sqlite3.Connection) -> None:
    """Tell a new run from others by its first page: SQLite counts changes of schema from here."""
    db.execute(f"{_STAMP} = {randbits(20) << _CHANGES_BITS}")


def orphans(run: Path, suffix: str) -> list[Path]:
    """The side files in a run's folder whose own runs are gone."""
    found = filter(Path.is_file, run.resolve().parent.glob(f"*{suffix}"))
    return sorted(side for side in found if not Path(str(side).removesuffix(suffix)).exists())


def lost_side_file(run: Path) -> Path | None:
    """The side file that a rename has left behind, if it is still in the folder."""
    ends: dict[Path, int] = {}
    if (found := [*filter(size_of, orphans(run, WAL))]) and lacks_its_end(run):
        for wal in found:
            with suppress(FileNotFoundError):  # Its own run has just taken it.
                ends[wal] = _end_with(run.resolve(), wal, state_of(run), state_of(wal))
    # One that goes further is that of a copy, which was resumed.
    return min(filter(ends.get, ends), key=ends.__getitem__, default=None)


def lacks_its_end(run: Path) -> bool:
    """Whether it has no side file, and was left open or half-way through taking one in."""
    if size_of(beside(run, WAL)) or _read_anyway(run, "PRAGMA application_id") != APPLICATION_ID:
        return False
    with suppress(sqlite3.DatabaseError), closing(connect(run, ALONE)) as db:
        is_small = size_of(run) <= CHECKED_ON_READING_BYTES
        return db.execute(LEFT_OPEN).fetchone() == (1,) or (is_small and not _is_whole(db))
    return True


@lru_cache
def _end_with(run: Path, wal: Path, *_: object) -> int:
    """The id of the run's last event with this side file, or 0 if that is another run's."""
    with suppress(sqlite3.DatabaseError):
        copy, db = _joined(run, wal)
        with closing(db):
            # These two still tell when the run's end cannot be read without its side file.
            stamps = _read_anyway(copy, _STAMP), db.execute(_STAMP).fetchone()[0]
            is_same = stamps[0] >> _CHANGES_BITS == stamps[1] >> _CHANGES_BITS
            pages = int.from_bytes(start_of(copy, _PAGE_COUNT.stop)[_PAGE_COUNT])
            # A reader may have held the header back while later pages were taken in.
            pages = max(pages, size_of(run) // db.execute("PRAGMA page_size").fetchone()[0])
            is_newer = db.execute("PRAGMA page_count").fetchone()[0] >= pages
            # One that the run has gone on without could otherwise take it back in time.
            last = _last_readable_event(copy)
            goes_on = not last or db.execute(_EVENT_AT, last[:1]).fetchone() == last
            if is_same and is_newer and goes_on and _is_whole(db):
                return db.execute("SELECT coalesce(max(id), 0) FROM events").fetchone()[0]
    return 0


def _last_readable_event(run: Path) -> tuple[object, ...] | None:
    """In the run alone, which may be half-way through taking in its side file."""

    def event(number: int) -> tuple[object, ...] | None:
        with suppress(sqlite3.DatabaseError):
            return db.execute(_EVENT_AT, [number]).fetchone()

    with closing(connect(run, ALONE, _LENIENTLY)) as db:
        return event(bisect_left(range(1, _MOST_EVENTS), True, key=lambda n: not event(n)))


def _read_anyway(run: Path, query: str) -> int:
    with suppress(sqlite3.Error), closing(connect(run, ALONE, _LENIENTLY)) as db:
        return db.execute(query).fetchone()[0]
    return 0


def _is_shared(run: Path) -> bool:
    folders = run.resolve().parents
    mounts = (found for found in _mounts() if Path(found[0]) in folders)
    return max(mounts, key=lambda found: len(found[0]), default=("", ""))[1].startswith(_SHARED)


@cache
def _mounts() -> list[tuple[str, str]]:
    return [(found.mountpoint, found.fstype) for found in psutil.disk_partitions(all=True)][::-1]


@lru_cache(2)
def _private_copy(run: Path, wal: Path, *_: object) -> TemporaryDirectory[str]:
    """Kept until the run changes, since a command may open it many times."""
    for folder in _attempts(run):
        copy, header = Path(folder.name, "run"), start_of(wal, _WAL_HEADER_BYTES)
        try:
            shutil.copyfile(run, copy)
            with suppress(FileNotFoundError):
                shutil.copyfile(wal, beside(copy, WAL))
        except OSError as error:
            raise BadInput(
                f"cannot copy {run} to {folder.name} to read it: {error.strerror}. "
                "Set TMPDIR to a folder with room."
            ) from None
        # Until the writer begins its side file anew, that holds every page which changed.
        if header == start_of(wal, _WAL_HEADER_BYTES):
            return folder
        with suppress(sqlite3.DatabaseError), closing(connect(copy, "mode=ro")) as db:
            if _is_whole(db):
                return folder
    raise AssertionError("the last attempt raises")


def _attempts(run: Path) -> Iterator[TemporaryDirectory[str]]:
    for _ in range(_COPIES):
        yield TemporaryDirectory(prefix="kibitz-copy-")
    host = writing_host(run) or "another machine"
    raise BadInput(f"{run} changes faster than it can be copied from {host}. Read it there.")


def _is_whole(db: sqlite3.Connection) -> bool:
    return db.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",)

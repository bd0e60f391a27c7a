"""Takes a run for writing: its lock, its mark for other machines, and room in reserve."""

import os
import shutil
import socket
import sqlite3
import threading
import time
from collections.abc import Generator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import BadInput
from .access import (
    HOST_BYTES,
    WAL,
    WRITER,
    beside,
    connect,
    is_of_the_machine,
    size_of,
    stamp,
    start_of,
    writing_host,
)
from .packs import is_pack
from .reader import SCHEMA
from .recovery import is_open_elsewhere, keep_orphan, rejoin

_RESERVE_BYTES = 16 * 2**20
_BEAT_S = 2.0
_MISSED_BEATS = 3
_SURELY_GONE_S = 3600


@contextmanager
def sole_writer(path: Path) -> Generator[None]:
    """The system frees the lock however this process ends."""
    if is_pack(path):
        raise BadInput(
            f"{path} is a pack, which cannot be changed. Run `kibitz unpack` on it first."
        )
    busy = f"another process is writing {path}{{}}. Wait for it or stop it."
    with ExitStack() as stack:
        with writing(path):
            try:
                stack.enter_context(FileLock(beside(path, ".lock"), blocking=False))
            except Timeout:
                raise BadInput(f"{busy.replace('{}', '')} `kibitz status` shows it.") from None
            # A shared disk may keep locks apart by machine, and a renamed file has another lock.
            if _is_alive_elsewhere(path):
                raise BadInput(busy.replace("{}", f" from {writing_host(path)}"))
            if is_open_elsewhere(path):
                raise BadInput(busy.replace("{}", " under another name"))
            stack.enter_context(_marked(beside(path, WRITER)))
            rejoin(path) if path.exists() else keep_orphan(path)
        yield
        # After a crash the last to close it may be a reader, which leaves the side files.
        if beside(path, WAL).exists():
            with suppress(sqlite3.Error):
                connect(path, "mode=rw").close()


@contextmanager
def writing(path: Path) -> Generator[None]:
    """Say of a full or forbidden disk that it is that."""
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        if not (isinstance(error, OSError) or is_of_the_machine(error)):
            raise
        cause = getattr(error, "strerror", None) or error
        raise BadInput(
            f"cannot write {path}: {cause}. Free some disk space, or choose another --out."
        ) from None


def is_being_written(path: Path) -> bool:
    """By its mark alone, so it stays true for a few seconds after a kill."""
    try:
        return time.time() - beside(path, WRITER).stat().st_mtime < _MISSED_BEATS * _BEAT_S
    except OSError:
        return False


def _is_alive_elsewhere(path: Path) -> bool:
    mark = beside(path, WRITER)
    if writing_host(path) in ("", socket.gethostname()):
        return False
    before = start_of(mark, HOST_BYTES)
    if time.time() - mark.stat().st_mtime < _SURELY_GONE_S:
        time.sleep(_MISSED_BEATS * _BEAT_S)
    return start_of(mark, HOST_BYTES) not in (before, b"")


@contextmanager
def _marked(mark: Path) -> Generator[None]:
    """The mark names this machine, changes while it lives, and holds the reserve."""
    ended = threading.Event()

    def beat() -> None:
        with mark.open("r+b") as file:
            file.write(f"{socket.gethostname()}\n{time.time()}".encode().ljust(HOST_BYTES))

    def keep_beating() -> None:
        while not ended.wait(_BEAT_S):
            with suppress(OSError):
                beat()

    try:
        mark.touch()
        beat()
        _allocate(mark, min(_RESERVE_BYTES, shutil.disk_usage(mark).free // 4))
        threading.Thread(target=keep_beating, daemon=True).start()
        yield
    finally:
        ended.set()
        mark.unlink(missing_ok=True)


def _allocate(mark: Path, size_bytes: int) -> bool:
    try:
        with mark.open("r+b") as file:
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, size_bytes)
            else:
                file.write(bytes(max(size_bytes - file.seek(0, os.SEEK_END), 0)))
    except OSError:
        _shrink(mark)
        return False
    return True


def _shrink(mark: Path) -> None:
    with suppress(OSError):
        os.truncate(mark, HOST_BYTES)


class Reserve:
    """Room that is set aside, so that a disk which fills up still takes the replies in flight."""

    def __init__(self, run: Path) -> None:
        self._mark = beside(run, WRITER)
        self._size_bytes = size_of(self._mark)
        self._is_spent = False

    def spend(self) -> bool:
        """Whether that made any room."""
        was_there = size_of(self._mark) > HOST_BYTES
        _shrink(self._mark)
        self._is_spent |= was_there
        return was_there

    def is_ready(self) -> bool:
        """Set it aside again, if it was spent and there is room now."""
        self._is_spent = self._is_spent and not _allocate(self._mark, self._size_bytes)
        return not self._is_spent


@contextmanager
def creating(path: Path) -> Generator[sqlite3.Connection]:
    """Fill a new run file under another name, so that a crash leaves no half-made run."""
    drafts = beside(path, ".new"), beside(path, ".new-journal")
    try:
        with writing(path):
            for stale in drafts:
                stale.unlink(missing_ok=True)
            with closing(sqlite3.connect(drafts[0].as_uri(), uri=True)) as db:
                # A draft that fails is deleted, so it needs no journal on disk.
                db.executescript(f"PRAGMA journal_mode = MEMORY; {SCHEMA}")
                stamp(db)
                with db:
                    yield db
                db.execute("PRAGMA main.journal_mode = WAL")
            drafts[0].replace(path.resolve())
    finally:
        for draft in drafts:
            draft.unlink(missing_ok=True)

"""Real SQLite behind aiosqlite's interface, on a disk that is slow or full, in a mortal process."""

import asyncio
import errno
import os
import resource
import sqlite3
from contextlib import contextmanager, suppress
from pathlib import Path

from kibitz.engine.log.access import HOST_BYTES, WRITER

from .clock import monotonic

_PAGE_BYTES = 8192


def files_in(folder):
    """Of a writer's mark, only the text: the rest is its reserve."""
    found = {}
    for path in folder.iterdir():
        with path.open("rb") as file:
            found[path] = file.read(HOST_BYTES if path.name.endswith(WRITER) else -1)
    return found


def full():
    error = sqlite3.OperationalError("database or disk is full")
    error.sqlite_errorcode = sqlite3.SQLITE_FULL
    return error


class Disk:
    def __init__(self, folder):
        self._folder, self._at_death = folder, None
        self._full_until, self._capacity_bytes = 0.0, 0

    def fill(self, seconds, keeps_filling):
        """A program that keeps filling the disk also takes whatever the run frees."""
        if monotonic() >= self._full_until or keeps_filling:
            self._capacity_bytes = 0 if keeps_filling else self._used_bytes()
        self._full_until = monotonic() + seconds

    def has_room(self, size_bytes=_PAGE_BYTES):
        # A refused fork is removed after its loop, and so the simulated clock, has ended.
        has_clock = asyncio._get_running_loop() is not None
        is_full = self._full_until and (not has_clock or monotonic() < self._full_until)
        return not is_full or self._used_bytes() + size_bytes <= self._capacity_bytes

    def allocate(self, descriptor, _, size_bytes):
        if not self.has_room(size_bytes - os.fstat(descriptor).st_size):
            raise OSError(errno.ENOSPC, "No space left on device")
        os.ftruncate(descriptor, size_bytes)

    def freeze(self):
        self._at_death = files_in(self._folder)

    def thaw(self):
        """A killed process tidies nothing, so undo all that this one did while it wound down."""
        if self._at_death is not None:
            for path in self._folder.iterdir():
                path.unlink()
            for path, content in self._at_death.items():
                path.write_bytes(content)

    def _used_bytes(self):
        return sum(path.stat().st_size for path in self._folder.iterdir())


@contextmanager
def _no_writing_past(size_bytes):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


class Connection:
    def __init__(self, path, session):
        self._db = sqlite3.connect(path, isolation_level=None)
        self._path, self._session = Path(path), session

    def stop(self):
        self._db.close()

    async def execute_fetchall(self, sql, values=()):
        def statement():
            return self._db.execute(sql, values).fetchall()

        if "wal_checkpoint" in sql:
            return await self._fold_in(statement)
        return await self._step(statement, "INSERT" in sql)

    async def executemany(self, sql, rows):
        await self._step(lambda: self._db.executemany(sql, rows), writes=True)

    async def executescript(self, script):
        self._db.executescript(script)

    async def commit(self):
        await self._step(self._db.commit, writes=True)

    async def rollback(self):
        await self._step(self._db.rollback, writes=False)

    async def _step(self, statement, writes):
        """A fault may strike before a statement, or between it and its acknowledgement."""
        session, rows = self._session, ()
        await session.pause(session.faults.disk_s)
        if writes:
            session.step()
            if not (session.crashed or session.disk.has_room()):
                session.seen["writes refused"] += 1
                raise full()
        if not session.crashed:
            rows = statement()
        if writes:
            session.step()
        await asyncio.sleep(0)
        return rows

    async def _fold_in(self, statement):
        """Pages are copied in order, so a crash or a full disk leaves the run file half new."""
        session, size_bytes = self._session, self._path.stat().st_size
        await session.pause(session.faults.disk_s)
        if (blow := session.next_blow(weight=4)) == "crash":
            session.seen["crashes while folding in"] += 1
            pages = session.dice.randint(1, size_bytes // _PAGE_BYTES + 2)
            with _no_writing_past(pages * _PAGE_BYTES), suppress(sqlite3.OperationalError):
                statement()
        session.strike(blow)
        if session.crashed:
            return []
        if session.disk.has_room():
            return statement()
        with _no_writing_past(size_bytes):
            return statement()

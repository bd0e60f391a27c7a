"""The one writer of a run. It commits, as one group, whatever has queued up."""

import asyncio
import itertools
import math
import sqlite3
import time
from collections.abc import AsyncGenerator, Awaitable
from contextlib import asynccontextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import aiosqlite
from anyio.lowlevel import checkpoint

from ..diagnostics import logger
from ..errors import BadInput, Suspension
from ..spending.bill import TOTALS, next_total
from ..tasks import shielded, task_group
from .events import FORMAT_VERSION, Event, Place, encode, kind_of
from .ownership import Reserve, writing
from .reader import Store, chain

_COLUMNS = ("trial", "round", "stream", "seq", "kind", "at", "link", "body")
_MAX_ROWS = 256
"""In one statement. Each size is compiled once and kept."""
_RELEASED_AT_ONCE = 32
_RETRY_S = 1.0
_FOLDED_IN_WITHIN_S = 1.0
_COMMITS_PER_FOLD = 16
"""The side file is then written over, which costs far less than making it longer."""
# On macOS, only fullfsync reaches the disk itself.
_SETTINGS = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA wal_autocheckpoint = 4000;"
_GATHERING_S = 0.001
"""The longest that a commit waits for other replies to join it, while any are still to come."""
_PARTS_REMEMBERED = 20_000
_EVENTS_PER_TOTAL = 20_000
_UNTOTALLED = (
    "SELECT coalesce(max(id), 0)"
    " - (SELECT coalesce(max(id), 0) FROM events WHERE kind = 'totalled') FROM events"
)

_Row = tuple[object, ...]


@cache
def _insert(rows: int) -> str:
    # One statement for a whole group: one hop to the database thread, and one commit.
    values = f"({','.join('?' * len(_COLUMNS))})"
    return f"INSERT INTO events ({','.join(_COLUMNS)}) VALUES {','.join([values] * rows)}"


INSERT_EVENT = _insert(1)


async def _release(waiters: list[asyncio.Future[None]]) -> None:
    """A few at a time. Thousands at once would move in step, each waiting for all the others."""
    for count, waiter in enumerate(waiters, 1):
        if not waiter.done():
            waiter.set_result(None)
        if count % _RELEASED_AT_ONCE == 0:
            await asyncio.sleep(0)


def write_now(db: sqlite3.Connection, place: Place, operation: Event) -> None:
    """Add an operation to a run that is being created."""
    body = encode(operation)
    row = *place, None, kind_of(operation), time.time(), chain(b"", body), body
    db.execute(INSERT_EVENT, row)


class Log:
    def __init__(self, db: aiosqlite.Connection, path: Path) -> None:
        self.open_effects = 0
        """Those that are being performed, or wait to be."""
        self._db, self._path, self._loop = db, path, asyncio.get_running_loop()
        self._reserve = Reserve(path)
        self._warned: set[str] = set()
        self._folding_at, self._unfolded = math.inf, 0
        self._folds_next = False
        self._rows: list[_Row] = []
        self._parts: dict[str, bytes] = {}
        self._kept: set[str] = set()
        self._waiters: list[asyncio.Future[None]] = []
        self._wake, self._gathered = asyncio.Event(), asyncio.Event()
        self._closing = False
        self._broken: Exception | None = None

    @classmethod
    @asynccontextmanager
    async def open(cls, path: Path) -> AsyncGenerator["Log"]:
        with writing(path):
            db = await aiosqlite.connect(path, isolation_level=None, cached_statements=256)
        try:
            with writing(path):
                await db.executescript(_SETTINGS)
                # Each format holds all of the last, so a run is upgraded by saying so.
                if [*await db.execute_fetchall("PRAGMA user_version")] != [(FORMAT_VERSION,)]:
                    await db.executescript(f"PRAGMA user_version = {FORMAT_VERSION}")
            log = cls(db, path.resolve())
            async with task_group() as group:
                # Shielded, or the file would close with paid replies still queued.
                group.start_soon(shielded, log._write_until_closed())
                try:
                    yield log
                finally:
                    log._closing = True
                    log._wake.set()
        finally:
            # Even if this task dies, that ends the database's thread.
            await shielded(cast(Any, db).stop() or checkpoint())

    def append(self, place: Place, seq: int | None, kind: str, link: bytes, body: bytes) -> None:
        self._rows.append((*place, seq, kind, time.time(), link, body))

    def note(self, place: Place, operation: Event) -> None:
        body = encode(operation)
        self.append(place, None, kind_of(operation), chain(b"", body), body)
        self.flush()

    def keep(self, name: str, part: bytes) -> None:
        if name not in self._kept:
            if len(self._kept) >= _PARTS_REMEMBERED:
                self._kept.clear()
            self._kept.add(name)
            self._parts[name] = part

    def flush(self) -> None:
        """Start committing, without waiting for it."""
        self._wake.set()

    def fold_in_next(self) -> None:
        """Let nothing go on until the run file itself holds the next commit."""
        self._folds_next = True

    def committed(self) -> Awaitable[None]:
        """Resolves once everything appended so far is on disk."""
        if self._broken:
            raise self._broken
        waiter = self._loop.create_future()
        self._waiters.append(waiter)
        self._wake.set()
        if len(self._waiters) >= self.open_effects:
            self._gathered.set()
        return waiter

    async def _gather(self) -> None:
        if len(self._waiters) < self.open_effects:
            self._gathered.clear()
            timer = self._loop.call_later(_GATHERING_S, self._gathered.set)
            await self._gathered.wait()
            timer.cancel()

    async def _write_until_closed(self) -> None:
        waiters: list[asyncio.Future[None]] = []
        try:
            ((untotalled,),) = await self._db.execute_fetchall(_UNTOTALLED)
            must_fold = False
            while not self._closing or self._rows or self._waiters:
                await self._wake.wait()
                await self._gather()
                if not self._closing:
                    self._wake.clear()
                rows, parts, waiters = self._rows, self._parts, self._waiters
                self._rows, self._parts, self._waiters = [], {}, []
                must_fold, self._folds_next = must_fold or self._folds_next, False
                await self._write_patiently(rows, parts)
                if must_fold := must_fold and not await self._fold_in():
                    self._warn("a full disk, or an open query of the run, holds up its start")
                # No call goes out until its reply is sure to find room.
                if self._closing or (not must_fold and self._reserve.is_ready()):
                    await _release(waiters)
                    waiters = []
                self._waiters += waiters
                if rows:
                    self._unfolded += 1
                    self._fold_in_soon()
                is_due = self._loop.time() >= self._folding_at
                if self._closing or is_due or self._unfolded >= _COMMITS_PER_FOLD:
                    await self._fold_in()
                if waiters:
                    self._fold_in_soon()  # Its timer is what tries these again.
                untotalled += len(rows)
                if untotalled >= _EVENTS_PER_TOTAL:
                    untotalled = 0
                    self._note_total()
        except Exception as error:
            self._broken = error
            for waiter in (*waiters, *self._waiters):
                if not waiter.done():
                    waiter.set_exception(error)
            raise

    def _note_total(self) -> None:
        # Only a short cut for readers, so running out of open files must not stop the writer.
        with suppress(BadInput, OSError, sqlite3.Error), Store(self._path) as store:
            self.note(TOTALS, next_total(store))

    async def _write_patiently(self, rows: list[_Row], parts: dict[str, bytes]) -> None:
        """If even the reserve is too little, keep the replies in memory until there is room."""
        while True:
            try:
                return await self._write(rows, parts)
            except sqlite3.OperationalError as error:
                await self._db.rollback()
                self._warn(f"cannot write the run ({error})")
                if self._reserve.spend():
                    continue
                if self._closing:
                    raise Suspension(f"the run file cannot be written: {error}") from error
                await asyncio.sleep(_RETRY_S)

    def _warn(self, obstacle: str) -> None:
        if obstacle not in self._warned:
            logger.warning(f"{obstacle}; waiting for that to clear")
        self._warned.add(obstacle)

    async def _fold_in(self) -> bool:
        """Copy the side file's events into the run. Returns whether it is now whole by itself."""
        self._folding_at, self._unfolded = math.inf, 0
        with suppress(sqlite3.OperationalError):
            found = await self._db.execute_fetchall("PRAGMA wal_checkpoint(PASSIVE)")
            if all(written == folded for _, written, folded in found):
                return True
        self._fold_in_soon()  # A reader or a full disk has held some back.
        return False

    def _fold_in_soon(self) -> None:
        if self._folding_at == math.inf:
            self._folding_at = self._loop.time() + _FOLDED_IN_WITHIN_S / 2
            self._loop.call_later(_FOLDED_IN_WITHIN_S, self._wake.set)

    async def _write(self, rows: list[_Row], parts: dict[str, bytes]) -> None:
        if not parts and len(rows) <= _MAX_ROWS:
            return await self._insert(rows) if rows else None
        await self._db.execute_fetchall("BEGIN IMMEDIATE")
        if parts:
            await self._db.executemany("INSERT OR IGNORE INTO parts VALUES (?, ?)", parts.items())
        for start in range(0, len(rows), _MAX_ROWS):
            await self._insert(rows[start : start + _MAX_ROWS])
        return await self._db.commit()

    async def _insert(self, rows: list[_Row]) -> None:
        await self._db.execute_fetchall(_insert(len(rows)), [*itertools.chain(*rows)])

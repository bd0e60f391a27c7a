"""The run file: its schema, and reading it without disturbing a writer."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from hashlib import sha256
from pathlib import Path
from types import TracebackType
from typing import Any, NamedTuple, Self, TypeVar

import msgspec

from ..diagnostics import logger
from ..errors import BadInput
from ..study.settings import JUDGED
from .access import (
    ALONE,
    APPLICATION_ID,
    CHECKED_ON_READING_BYTES,
    LEFT_OPEN,
    WAL,
    beside,
    is_of_the_machine,
    open_for_reading,
    size_of,
    state_of,
)
from .events import (
    FORMAT_VERSION,
    STUDY,
    Event,
    Failed,
    Finished,
    Opened,
    Place,
    Replied,
    Rewound,
    Sealed,
    decode,
    kind_of,
)
from .format_1 import with_its_defaults
from .packs import is_pack, run_in

_SMALLEST_PAGE_BYTES = 512

_APPEND_ONLY = "".join(
    f"CREATE TRIGGER {table}_refuse_{verb} BEFORE {verb} ON {table}"
    " BEGIN SELECT RAISE(ABORT, 'a kibitz log is append-only'); END;"
    for table in ("events", "parts")
    for verb in ("update", "delete")
)

# Rows of a kilobyte or more would leave an eighth of a 4 kB page empty.
SCHEMA = f"""
PRAGMA page_size = 8192;
BEGIN;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    trial TEXT NOT NULL,
    round INTEGER NOT NULL,
    stream TEXT NOT NULL,
    seq INTEGER,
    kind TEXT NOT NULL,
    at REAL NOT NULL,
    link BLOB,
    body BLOB NOT NULL
);
CREATE UNIQUE INDEX events_by_place ON events (trial, round, stream, seq);
CREATE INDEX events_by_kind ON events (kind);
CREATE TABLE parts (hash TEXT PRIMARY KEY, body BLOB NOT NULL);
{_APPEND_ONLY}
COMMIT;
"""

EventT = TypeVar("EventT", bound=Event)
StrPath = str | os.PathLike[str]

_ROWS = (
    "SELECT seq, link, CAST(body AS BLOB), kind FROM events"
    " WHERE trial = ? AND round = ? AND stream = ? AND seq IS NOT NULL"
)
LACKS_ITS_END = (
    "This run was copied or renamed while it was open, without its side file -wal, so it may lack "
    "its newest events. Put that file beside it, under its name followed by -wal."
)
_CLOSING = ("finished", "noted", "learnt", "advised", "replaced", "sealed", "abandoned")
NOT_VOID = """NOT EXISTS (
    SELECT 1 FROM events r INDEXED BY events_by_kind WHERE r.kind = 'rewound'
    AND (r.trial, r.round, r.stream) = (events.trial, events.round, events.stream)
    AND events.seq BETWEEN json_extract(CAST(r.body AS TEXT), '$.to') AND r.seq
)"""
"""In a query of `events`: the row was not taken back."""
STANDS = """NOT (
    kind IN ('finished', 'sealed')
    AND events.id < (SELECT coalesce(max(id), 0) FROM events WHERE kind = 'inherited')
    AND EXISTS (
        SELECT 1 FROM json_each((
            SELECT json_extract(CAST(body AS TEXT), '$.study.rejudging.panels') FROM events
            WHERE kind = 'opened' ORDER BY id DESC LIMIT 1
        )) p WHERE instr(events.trial, p.key || '/') = 1
    )
)"""
"""In a query of `events`: the row is no score or seal that a second panel replaces."""


class Row(NamedTuple):
    """A stored result. `link` is the digest of its stream up to and including it."""

    seq: int
    link: bytes
    body: bytes
    kind: str


def chain(link: bytes, body: bytes) -> bytes:
    return sha256(link + body).digest()[:8]


def void_positions(rows: Iterable[Row]) -> set[int]:
    """The positions in a stream that were taken back, with the events that say so."""
    rewinds = (row for row in rows if row.kind == "rewound")
    return {seq for row in rewinds for seq in range(_read_rewound(row.body).to, row.seq + 1)}


_read_rewound = msgspec.json.Decoder(Rewound).decode
_read_floats = msgspec.json.Decoder(list[float | None]).decode


def _first_float(array: str) -> float | None:
    """For `sql_views.py`, which needs floats exact to the last bit."""
    return _read_floats(array)[0]


def is_run(path: Path) -> bool:
    """Whether a file is an SQLite database, and so not a study file."""
    if not path.is_file() or path.stat().st_size < _SMALLEST_PAGE_BYTES:
        return False
    # Only SQLite may open a run: closing any other handle drops this process's locks on it.
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?{ALONE}", uri=True)) as db:
            db.execute("PRAGMA schema_version")
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorcode not in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CANTOPEN)
    return True


def not_a_run(path: Path) -> BadInput:
    if not path.is_file():
        return BadInput(f"there is no run at {path}. `kibitz run STUDY` makes one.")
    if not path.stat().st_size:
        return BadInput(f"{path} is empty, so it is not a kibitz run. Restore it, or delete it.")
    return BadInput(
        f"{path} is not a kibitz run, or its start is damaged. "
        "Name the .db file that a run wrote, or restore it from a copy."
    )


_checked: set[tuple[Path, tuple[int, int]]] = set()
"""The files that this process has checked, with their size and time of change."""


class Store:
    """A read-only view of a run."""

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        self.is_packed = is_pack(self.path)
        self.file = run_in(self.path) if self.is_packed else self.path
        """The SQLite file, which for a pack is a private copy."""
        if not is_run(self.file):
            raise not_a_run(self.path)
        try:
            source, self._db, is_guarded = open_for_reading(self.file)
        except sqlite3.DatabaseError as error:
            raise self._damaged(error) from error
        self._db.create_function("first_float", 1, _first_float, deterministic=True)
        self._state = None if is_guarded else state_of(self.file)
        try:
            self.query("PRAGMA query_only = ON")
            self._check_format()
            self._is_alone = not (is_guarded and size_of(beside(source, WAL)))
            if self._is_alone:
                self._check_at_rest(self.file.resolve())
        except BadInput:
            self.close()
            raise

    def _check_format(self) -> None:
        if self.value("PRAGMA application_id") != APPLICATION_ID:
            raise BadInput(f"{self.path} is another program's database, not a kibitz run.")
        if (version := self.value("PRAGMA user_version")) > FORMAT_VERSION:
            raise BadInput(
                f"{self.path} has format {version}, and this kibitz reads up to {FORMAT_VERSION}. "
                "Upgrade kibitz."
            )

    def _check_at_rest(self, real: Path) -> None:
        size_bytes, _ = state = state_of(real)
        if size_bytes % self.value("PRAGMA page_size"):
            raise self._damaged("it is cut short")
        if (real, state) not in _checked:
            if size_bytes <= CHECKED_ON_READING_BYTES:
                self.check_intact()
            _checked.add((real, state))
            if self.may_lack_its_end:
                logger.warning(f"{self.path}: {LACKS_ITS_END}")

    @property
    def may_lack_its_end(self) -> bool:
        return self._is_alone and bool(self.value(LEFT_OPEN))

    def check_intact(self) -> None:
        """Visit every page, which takes a while in a large run."""
        if (problem := self.value("PRAGMA quick_check(1)")) != "ok":
            raise self._damaged(problem.splitlines()[-1])

    def close(self) -> None:
        self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, _: TracebackType | None) -> None:
        self.close()
        if self._state and self._state != state_of(self.file):
            raise BadInput(f"{self.path} was resumed while it was being read. Try again.")
        if isinstance(error, sqlite3.DatabaseError | msgspec.DecodeError):
            raise self._damaged(error) from error

    def _damaged(self, error: Exception | str) -> BadInput:
        if isinstance(error, Exception) and is_of_the_machine(error):
            return BadInput(f"cannot read {self.path}: {error}. Check its disk and permissions.")
        return BadInput(
            f"{self.path} is damaged ({error}). Restore it from a copy. If it was moved after a "
            "crash, first put its side file -wal beside it."
        )

    def copy_to(self, path: Path) -> None:
        with closing(sqlite3.connect(path)) as copy:
            self._db.backup(copy)

    def snapshot(self) -> Self:
        """From now on, see the run as it stands, whatever a writer adds."""
        self.query("BEGIN")
        return self

    def query(self, sql: str, arguments: Sequence[object] = ()) -> sqlite3.Cursor:
        try:
            return self._db.execute(sql, arguments)
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            raise self._damaged(error) from error

    def value(self, sql: str, arguments: Sequence[object] = ()) -> Any:
        row = self.query(sql, arguments).fetchone()
        return row and row[0]

    def all_rows(self, place: Place) -> list[Row]:
        query = f"{_ROWS} ORDER BY seq"
        return list(map(Row._make, self.query(query, place)))

    def rows(self, place: Place) -> list[Row]:
        """A stream's results, without those that were taken back."""
        void = void_positions(rows := self.all_rows(place))
        return [row for row in rows if row.seq not in void] if void else rows

    def latest_failures(self, place: Place) -> list[Failed]:
        """A stream's failed attempts since its last result."""
        query = (
            "SELECT body FROM events WHERE (trial, round, stream) = (?1, ?2, ?3) AND seq IS NULL"
            " AND +kind = 'failed' AND id > coalesce((SELECT id FROM events"
            " WHERE (trial, round, stream) = (?1, ?2, ?3) AND seq IS NOT NULL"
            " ORDER BY seq DESC LIMIT 1), 0) ORDER BY id"
        )
        return [msgspec.json.decode(body, type=Failed) for (body,) in self.query(query, place)]

    def last(self, place: Place) -> Row | None:
        query = f"{_ROWS} ORDER BY seq DESC LIMIT 1"
        row = self.query(query, place).fetchone()
        return row and Row._make(row)

    def has_ended(self, place: Place) -> bool:
        """Whether a stream has its closing event, or was given up."""
        kind = (last := self.last(place)) and last.kind
        return kind in _CLOSING or (kind == "shared" and place.purpose != "play")

    def results(self, place: Place) -> list[Event]:
        return [decode(row.body) for row in self.rows(place)]

    def relayed(self, place: Place) -> list[Replied]:
        """The replies to a stream's harnesses, in the order written."""
        query = (
            "SELECT body FROM events INDEXED BY events_by_place WHERE trial = ? AND round = ?"
            " AND stream = ? AND seq IS NULL AND kind = 'replied' ORDER BY id"
        )
        read = msgspec.json.Decoder(Replied).decode
        return [read(body) for (body,) in self.query(query, place)]

    def every(self, kind: type[EventT]) -> Iterator[tuple[Place, EventT]]:
        """All events of one kind that stand, in the order written."""
        query = (
            "SELECT trial, round, stream, body FROM events"
            f" WHERE kind = ? AND {NOT_VOID} AND {STANDS} ORDER BY id"
        )
        read = msgspec.json.Decoder(kind).decode
        replacing = f"{JUDGED}|" if kind in (Finished, Sealed) else ""
        for trial, number, stream, body in self.query(query, [kind_of(kind)]):
            yield Place(trial, number, stream.removeprefix(replacing)), read(body)

    def score_of(self, place: Place) -> Finished | None:
        """An episode's end, by the second panel if the run has one."""
        query = (
            "SELECT body FROM events WHERE trial = ? AND round = ? AND stream IN (?, ?)"
            f" AND +kind = 'finished' AND {STANDS}"
        )
        body = self.value(query, [*place, place.judged.stream])
        return body and msgspec.json.decode(body, type=Finished)

    def finished(self, trial: str, number: int) -> list[tuple[str, Finished]]:
        """The finished episodes of one round, by stream."""
        query = (
            "SELECT stream, body FROM events INDEXED BY events_by_place"
            " WHERE trial = ? AND round = ? AND kind = 'finished' ORDER BY stream"
        )
        read = msgspec.json.Decoder(Finished).decode
        return [(stream, read(body)) for stream, body in self.query(query, [trial, number])]

    def part(self, name: str) -> bytes:
        return self.value("SELECT CAST(body AS BLOB) FROM parts WHERE hash = ?", [name]) or b""

    def sessions(self) -> list[Event]:
        """The study's own stream: each time that a writer opened or closed the run."""
        query = "SELECT body FROM events WHERE trial = ? AND round = ? AND stream = ? ORDER BY id"
        return [decode(body) for (body,) in self.query(query, STUDY)]

    def has_answered(self, name: str) -> bool:
        """Whether a reply stands from this agent, from this model's id, or with "" to a summary."""
        return any(name in (reply.agent, reply.model) for _, reply in self.every(Replied))

    def inherited(self) -> int:
        """Events up to this id came from a parent run."""
        return self.value("SELECT max(id) FROM events WHERE kind = 'inherited'") or 0

    def opened(self) -> Opened:
        """The settings in force."""
        for event in reversed(self.sessions()):
            if isinstance(event, Opened):
                return msgspec.structs.replace(event, study=with_its_defaults(event.study))
        raise BadInput(f"{self.path} holds no study yet. Run its study file again.")

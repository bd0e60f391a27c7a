"""A crashed run and its side file, in the states that the fault simulator has found."""

import asyncio
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import anyio
import pytest

from kibitz.analysis import status
from kibitz.engine import BadInput, run
from kibitz.engine.log import writer
from kibitz.engine.log.access import connect
from kibitz.engine.log.events import STUDY, Closed, Place, Suspended
from kibitz.engine.log.ownership import Reserve, creating, sole_writer
from kibitz.engine.log.reader import Store
from kibitz.engine.log.writer import Log, write_now
from kibitz.replay import fork
from support.studies import study

NEWEST = 40
REOPEN = (
    "INSERT INTO events SELECT NULL, trial, round, stream, seq, kind, at, link, body"
    " FROM events WHERE kind = 'opened'"
)


def wal_of(path):
    return Path(f"{path}-wal")


def crash_after(path, count, is_half_folded=False):
    """Leave the files as kill -9 does, with `count` more events in the side file alone."""
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        for _ in range(count):
            write_now(db, Place("t", 1, "s"), Suspended(path.stem * 200))
        alone, wal = path.read_bytes(), wal_of(path).read_bytes()
    two_pages = 2 * 8192 * is_half_folded
    path.write_bytes(path.read_bytes()[:two_pages] + alone[two_pages:])
    wal_of(path).write_bytes(wal)


def newest_in(path):
    with Store(path) as store:
        assert not store.may_lack_its_end
        return [event.reason[0] for _, event in store.every(Suspended)]


def empty(path):
    with creating(path):
        return path


@pytest.fixture
def left_open(tmp_path):
    with closing(sqlite3.connect(path := run(study(), tmp_path / "a.db"))) as db, db:
        db.execute(REOPEN)
    return path


@pytest.mark.parametrize("is_half_folded", [False, True])
def test_a_run_that_was_renamed_alone_is_read_and_resumed_whole(left_open, is_half_folded):
    crash_after(left_open, NEWEST, is_half_folded)
    renamed = left_open.rename(left_open.with_name("renamed.db"))
    files = {path: path.read_bytes() for path in renamed.parent.iterdir()}

    assert len(newest_in(renamed)) == NEWEST
    assert {path: path.read_bytes() for path in renamed.parent.iterdir()} == files
    assert status(run(renamed)).state == "done"
    assert len(newest_in(renamed)) == NEWEST
    assert not [*renamed.parent.glob("*-wal")]


def test_a_half_folded_run_whose_side_file_is_elsewhere_asks_for_it(left_open):
    crash_after(left_open, NEWEST, is_half_folded=True)
    wal_of(left_open).unlink()

    with pytest.raises(BadInput, match="put its side file -wal beside it"):
        status(left_open)


def test_twins_that_cannot_be_read_alone_each_get_their_own_side_file(tmp_path):
    for name in "ab":
        crash_after(empty(path := tmp_path / f"{name}.db"), NEWEST, is_half_folded=True)
        path.rename(tmp_path / f"old-{name}.db")

    for name in "ba":
        with sole_writer(path := tmp_path / f"old-{name}.db"):
            assert newest_in(path) == [name] * NEWEST


@pytest.mark.parametrize(("before", "newest"), [(0, 3 * NEWEST), (2 * NEWEST, NEWEST + 1)])
def test_a_half_folded_run_does_not_go_back_to_a_side_file_it_has_left(tmp_path, before, newest):
    path = empty(tmp_path / "a.db")
    with closing(sqlite3.connect(path)) as db, db:
        for _ in range(before):
            write_now(db, Place("t", 1, "s"), Suspended("-" * 200))
    crash_after(path, NEWEST)
    path = path.rename(tmp_path / "b.db")
    with closing(sqlite3.connect(path)) as db, db:
        write_now(db, Place("t", 1, "s"), Suspended("+" * 200))
    crash_after(path, newest, is_half_folded=True)

    with sole_writer(path := path.rename(tmp_path / "c.db")):
        assert newest_in(path) == ["-"] * before + ["+"] + ["b"] * newest


def test_a_run_whose_first_page_a_reader_held_back_takes_no_older_side_file(tmp_path):
    crash_after(path := empty(tmp_path / "a.db"), 1)
    first_page = (path := path.rename(tmp_path / "b.db")).read_bytes()[:8192]
    crash_after(path, 3 * NEWEST, is_half_folded=True)
    # Later pages have made the file longer, while its header still counts the old ones.
    path.write_bytes(first_page + path.read_bytes()[8192:] + bytes(8192))

    with sole_writer(path := path.rename(tmp_path / "c.db")):
        assert newest_in(path) == ["b"] * 3 * NEWEST


def test_a_run_leaves_its_resumed_copy_the_side_file_of_that_copy(left_open):
    crash_after(left_open, NEWEST)
    copy = shutil.copy(left_open, left_open.with_name("A-copy.db"))
    with closing(sqlite3.connect(left_open, isolation_level=None)) as db:
        files = left_open.read_bytes(), wal_of(left_open).read_bytes()
        write_now(db, Place("t", 1, "s"), Suspended("copy"))
        shutil.copy(wal_of(left_open), wal_of(copy))
    left_open.write_bytes(files[0])
    wal_of(left_open).write_bytes(files[1])
    copy.rename(copy.with_name("old-copy.db"))

    assert newest_in(left_open.rename(left_open.with_name("old.db"))) == ["a"] * NEWEST


def test_a_fork_resumes_after_its_parent_was_renamed(tmp_path):
    child = fork(parent := run(study(), tmp_path / "a.db"), tmp_path / "child.db", 2)

    assert status(fork(parent.rename(tmp_path / "b.db"), child, 2)).state == "done"


async def test_nothing_goes_on_while_a_reader_keeps_the_opening_out_of_the_run_file(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(writer, "_FOLDED_IN_WITHIN_S", 0.01)
    async with Log.open(path := empty(tmp_path / "run.db")) as log:
        with Store(path) as reader:
            reader.snapshot().sessions()
            log.note(STUDY, Closed("done"))
            log.fold_in_next()
            asyncio.get_running_loop().call_later(0.1, reader.close)
            await log.committed()

            with closing(connect(path, "immutable=1")) as alone:
                assert alone.execute("SELECT count(*) FROM events").fetchone() == (1,)


async def test_a_run_goes_on_by_itself_once_its_reserve_fits_again(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "_FOLDED_IN_WITHIN_S", 0.01)
    refusals = [False] * 4
    monkeypatch.setattr(Reserve, "is_ready", lambda _: refusals.pop() if refusals else True)

    async with Log.open(empty(tmp_path / "run.db")) as log:
        log.note(STUDY, Closed("done"))
        with anyio.fail_after(10):
            await log.committed()

    assert not refusals

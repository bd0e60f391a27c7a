import asyncio
import itertools
import sqlite3

import pytest

from kibitz.engine.log.access import open_for_reading
from kibitz.engine.log.events import Place
from kibitz.engine.log.ownership import creating
from kibitz.engine.log.reader import Store
from kibitz.engine.log.writer import Log


@pytest.mark.parametrize("count", [100, 101, 2048, 5000])
def test_a_group_of_any_size_is_committed_whole_and_in_order(tmp_path, count):
    path = tmp_path / "run.db"
    with creating(path):
        pass

    async def written():
        async with Log.open(path) as log:
            for seq in range(count):
                log.append(Place("trial", 1, "seal"), seq, "sealed", b"", b"{}")
            await log.committed()
            with Store(path) as store:
                return [seq for (seq,) in store.query("SELECT seq FROM events ORDER BY id")]

    assert asyncio.run(written()) == list(range(count))


async def test_an_endless_trickle_of_rows_cannot_put_off_a_commit(tmp_path):
    path, place = tmp_path / "run.db", Place("trial", 1, "seal")
    with creating(path):
        pass

    async def trickle():
        for seq in itertools.count(1):
            log.append(place, seq, "sealed", b"", b"{}")
            await asyncio.sleep(0)

    async with Log.open(path) as log:
        await log.committed()
        log.append(place, 0, "sealed", b"", b"{}")
        first, others = log.committed(), asyncio.create_task(trickle())
        try:
            await asyncio.wait_for(first, 30)
        finally:
            others.cancel()
        with Store(path) as store:
            assert store.rows(place)[0].seq == 0


async def test_a_commit_waits_for_other_replies_only_while_some_are_to_come(tmp_path, monkeypatch):
    monkeypatch.setattr("kibitz.engine.log.writer._GATHERING_S", 0.3)
    path, place = tmp_path / "run.db", Place("trial", 1, "seal")
    with creating(path):
        pass

    async with Log.open(path) as log:
        log.open_effects = 10
        waiters = []
        for seq in range(10):
            log.append(place, seq, "sealed", b"", b"{}")
            waiters.append(log.committed())
            await asyncio.sleep(0)
        await waiters[0]

        assert all(waiter.done() for waiter in waiters)
        monkeypatch.setattr("kibitz.engine.log.writer._GATHERING_S", 3600)
        log.open_effects = 1
        await asyncio.wait_for(log.committed(), 30)
        log.open_effects = 2
        first = log.committed()
        await asyncio.sleep(0.05)
        assert not first.done()
        await asyncio.wait_for(asyncio.gather(first, log.committed()), 30)
        log.open_effects = 0


def test_reading_a_run_that_has_just_gone_leaves_no_file(tmp_path):
    with pytest.raises(sqlite3.OperationalError):
        open_for_reading(tmp_path / "gone.db")

    assert [*tmp_path.iterdir()] == []

"""The running totals that the writer logs, here after every few events."""

import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from itertools import count

import pytest
from msgspec.structs import asdict

from kibitz.analysis import report, status
from kibitz.engine import RunSuspended, run
from kibitz.replay import fork, replay
from support.brains import trader
from support.providers import bill, error, logged
from support.studies import study

PRICED = {"price": {"input": 3, "output": 1000}, "max_tokens": 100}


@pytest.fixture(autouse=True)
def often(monkeypatch):
    monkeypatch.setattr("kibitz.engine.log.writer._EVENTS_PER_TOTAL", 25)


def without_totals(path):
    copy = shutil.copy(path, path.with_name("bare.db"))
    with closing(sqlite3.connect(copy)) as db, db:
        db.execute("DROP TRIGGER events_refuse_delete")
        assert db.execute("DELETE FROM events WHERE kind = 'totalled'").rowcount > 1
    return copy


def figures(path):
    return {name: value for name, value in asdict(status(path)).items() if name != "idle_s"}


def assert_adds_up(path):
    found, scanned = figures(path), figures(without_totals(path))
    assert found.pop("projected_usd") == pytest.approx(scanned.pop("projected_usd"))
    assert found == scanned


@pytest.mark.slow
def test_totals_say_what_adding_up_every_call_does(server, tmp_path, hasty):
    serials, path = count(1), tmp_path / "run.db"
    server.respond = lambda request: trader(request) if next(serials) % 7 else error(504)
    settings = study(server, rounds=12, days=1, model=PRICED)

    with pytest.raises(RunSuspended):
        run(settings, path, usd=4)
    assert status(path).lost_calls > 0
    assert status(path).projected_usd
    assert_adds_up(path)

    run(settings, path, usd=1000)
    assert_adds_up(path)
    assert status(path).state == "done"
    assert replay(path).ok
    assert report(path)


def test_totals_keep_the_tokens_that_a_later_cap_has_to_count(server, tmp_path):
    path = run(study(server), tmp_path / "run.db")

    found, scanned = (
        {model: Counter(usages) for model, usages in bill(file).unheld.items()}
        for file in (path, without_totals(path))
    )

    assert found == scanned
    assert sum(usages.total() for usages in found.values()) == server.count


@pytest.mark.slow
def test_a_forks_totals_leave_out_its_parents_calls(server, tmp_path):
    parent = run(study(server, model=PRICED), tmp_path / "run.db")
    before = server.count

    child = fork(parent, tmp_path / "child.db", 2, channel="none")

    assert status(child).calls == server.count - before
    assert_adds_up(child)


def test_a_total_that_cannot_be_made_costs_no_reply(server, tmp_path, monkeypatch):
    def out_of_files(_):
        raise sqlite3.OperationalError("unable to open database file")

    monkeypatch.setattr("kibitz.engine.log.writer.Store", out_of_files)

    path = run(study(server), tmp_path / "run.db")

    assert not logged(path, "totalled")
    assert status(path).calls == server.count

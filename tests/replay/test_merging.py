"""Shares of one study, joined."""

import itertools
import shutil

import pytest

from kibitz.analysis import export, status
from kibitz.engine import BadInput, run
from kibitz.replay import fork, merge, replay
from support.brains import trader
from support.cli import kibitz
from support.server import Answer, ModelServer
from support.studies import scores, study

HEAT = {"models.ada.temperature": [0.0, 1.0]}


@pytest.fixture
def server():
    with ModelServer(trader) as server:
        yield server


def four(server, **more):
    model = {"price": {"input": 1, "output": 2}, "temperature": 1.0}
    return study(server, days=1, repeats=4, conditions=["social"], model=model) | more


@pytest.mark.slow
def test_two_shares_replay_and_equal_the_whole(server, tmp_path):
    settings = four(server, sweep=HEAT)
    whole = run(settings, tmp_path / "whole.db")
    run(settings, tmp_path / "a.db", repeats="1-2")
    settings["models"]["ada"]["base_url"] += "/"
    run(settings | {"limits": {"concurrency": 3}}, tmp_path / "b.db", repeats="3-4")

    done = kibitz("merge", "a.db", "b.db", "--out", "both.db", cwd=tmp_path)

    assert done.returncode == 0, done.stderr
    both, sent = tmp_path / "both.db", server.count
    for table in ("episodes", "calls"):
        assert list(export(both, table)) == list(export(whole, table))
    assert (replay(both).ok, replay(both).complete, status(both).state) == (True, True, "done")
    assert status(both).usd == pytest.approx(status(whole).usd)
    assert (status(run(settings, both)).state, server.count) == ("done", sent)


def test_shares_that_began_as_copies_of_a_pilot_bill_it_once(server, tmp_path):
    a = run(four(server), tmp_path / "a.db", rounds=1)
    b = shutil.copy(a, tmp_path / "b.db")
    run(a, repeats=1)
    run(b, repeats="2-3")

    both = merge([a, b], tmp_path / "both.db")

    assert (status(both).state, status(both).calls) == ("partial", server.count)
    assert scores(run(both)) == scores(run(four(server), tmp_path / "whole.db"))


def test_shares_whose_studies_grew_differently_keep_their_levels_apart(server, tmp_path):
    a = run(four(server), tmp_path / "a.db", repeats=1)
    run(four(server, sweep=HEAT), a, repeats="1-2")
    b = run(four(server, sweep=HEAT), tmp_path / "b.db", repeats="3-4")

    both = merge([a, b], tmp_path / "both.db")

    assert (replay(both).ok, replay(both).complete) == (True, True)


def test_two_versions_of_a_trial_are_refused(server, tmp_path):
    numbers = itertools.count()
    server.respond = lambda request: Answer(str(next(numbers)), trader(request).calls)
    a, b = (run(four(server), tmp_path / name, repeats=1) for name in ("a.db", "b.db"))

    with pytest.raises(BadInput, match="each played trial drugwars/social/full/1"):
        merge([a, b], tmp_path / "both.db")

    assert not (tmp_path / "both.db").exists()


@pytest.mark.parametrize(
    "other",
    [{"seed": 2}, {"repeats": 5}, {"history": {"calls": 2}}, {"sweep": {"rollouts": [1, 2]}}],
)
def test_different_settings_are_refused_by_name(tmp_path, other):
    a = run(study(repeats=2), tmp_path / "a.db", repeats=1)
    b = run(study(repeats=2) | other, tmp_path / "b.db", repeats=2)

    with pytest.raises(BadInput, match=r"different studies \((seed|repeats|history|factors)"):
        merge([a, b], tmp_path / "both.db")


def test_an_edited_plug_in_a_fork_and_an_existing_file_are_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for repeat in (1, 2):
        (tmp_path / "mine.py").write_text(f"def mine(past):\n    return []  # {repeat}\n")
        run(study(repeats=2, channels=["mine.py:mine"]), f"{repeat}.db", repeats=repeat)

    with pytest.raises(BadInput, match=r"different versions of mine\.py"):
        merge(["1.db", "2.db"], "both.db")
    with pytest.raises(BadInput, match="exists already"):
        merge(["1.db", "2.db"], "2.db")
    assert replay(merge([run("1.db", repeats=1), "2.db"], "both.db")).complete
    with pytest.raises(BadInput, match="made from another run"):
        merge(["both.db", fork("both.db", "child.db", 2)], "all.db")

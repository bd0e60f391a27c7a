"""Held-out episodes are played with all that was learnt, and then forgotten."""

import sqlite3
from contextlib import closing

import pytest

from kibitz.analysis import export, status
from kibitz.engine import BadInput, run
from kibitz.replay import fork, replay
from support import stamps, studies
from support.server import ModelServer
from support.stamps import stamps_in, who

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.fixture
def server():
    with ModelServer(stamps.stamper()) as server:
        yield server


def held_out(path):
    return [row for row in export(path, "episodes") if row["arm"] == "held-out"]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["memory", "reflexion"])
def test_nothing_of_them_reaches_any_other_request(server, tmp_path, method):
    settings = stamps.study(
        server,
        tmp_path,
        {"ada": {"method": method}, "bo": {}},
        conditions=["social", "self"],
        channels=["full", "summary", "advice"],
        summary={"model": "m"},
        history={"own_traces": True},
        options={"held_out": 2, "held_out_after": [0, 1, 3]},
    )

    path = run(settings, tmp_path / "run.db")

    tests = [r for r in server.requests if who(r) and who(r)[2] == "HELD"]
    assert len(tests) == len(held_out(path)) == 3 * 6 * 2 * 3
    assert all(request.text.count("HELD") == (request in tests) for request in server.requests)
    for request in tests:
        assert {number for _, number, _ in stamps_in(request.text)} == {*range(1, who(request)[1])}
    assert (replay(path).ok, replay(path).complete) == (True, True)
    assert status(path).episodes_done == status(path).episodes


def test_their_worlds_are_never_practised_and_are_the_same_for_everyone(tmp_path):
    options = {"drugwars": {"days": 2, "held_out": 3, "worlds": "fixed"}}
    path = run(studies.study(options=options, repeats=2), tmp_path / "run.db")

    seeds = {}
    for event in export(path, "events"):
        if event["kind"] == "started":
            repeat, is_held = event["trial"].split("/")[3], "|" in event["stream"]
            seeds.setdefault((repeat, is_held), set()).add(event["seed"])

    assert sorted(map(len, seeds.values())) == [1, 1, 3, 3]
    assert len(set().union(*seeds.values())) == 8
    assert {row["round"] for row in held_out(path)} == {3}


def test_a_league_plays_them_too_and_practice_is_as_without_them(tmp_path):
    settings = studies.study(
        None, {"a": "script/random", "b": "script/greedy"}, arenas=["splendor"], options={}
    ) | {"conditions": ["social"]}
    plain = studies.scores(run(settings, tmp_path / "plain.db"))

    path = run(settings | {"options": {"splendor": {"held_out": 1}}}, tmp_path / "run.db")

    assert len(held_out(path)) == 4
    assert {key: score for key, score in studies.scores(path).items() if key[1] < 3} == plain


def test_more_rounds_buy_nothing_twice_and_fewer_hide_practice(server, tmp_path):
    def lasting(rounds):
        agents, options = {"ada": {"method": "reflexion"}}, {"held_out": 2}
        return stamps.study(server, tmp_path, agents, rounds=rounds, options=options)

    path = run(lasting(2), tmp_path / "run.db")
    short = list(export(path, "episodes"))
    run(lasting(3), path)

    assert len({request.raw for request in server.requests}) == server.count
    assert [row["round"] for row in held_out(path)] == [3, 3, 4, 4]
    assert replay(path).ok
    assert list(export(run(lasting(2), path), "episodes")) == short
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("SELECT count(*) FROM episodes").fetchone() == (len(short),)


def test_a_pilot_leaves_them_for_later_and_a_fork_plays_them_afresh(tmp_path):
    settings = stamps.study(None, tmp_path, {"a": {"model": "script/one"}}, options={"held_out": 1})

    path = run(settings, tmp_path / "run.db", rounds=2)
    assert not held_out(path)
    child = fork(run(path), tmp_path / "child.db", 3, swap={"a": "script/two"})

    assert [row["score"] for each in (path, child) for row in held_out(each)] == [1, 2]


def test_a_round_past_the_last_is_refused(tmp_path):
    options = {"drugwars": {"held_out": 1, "held_out_after": [3]}}

    with pytest.raises(BadInput, match="held_out_after: name rounds from 0 to 2"):
        run(studies.study(options=options), tmp_path / "run.db")

"""Pilots and shares, and a plan that grows or shrinks. No call is ever bought twice."""

import copy

import pytest

from kibitz.analysis import export, status
from kibitz.engine import BadInput, run
from kibitz.replay import replay
from support.brains import trader
from support.cli import kibitz
from support.server import ModelServer
from support.studies import scores, study, write_toml

HEAT = "models.ada.temperature"


@pytest.fixture
def server():
    with ModelServer(trader) as server:
        yield server


def small(server, **more):
    return study(server, days=1, model={"temperature": 0.5}, **more)


def without_ids(path):
    return sorted(str(row | {"trial": None, "usd": None}) for row in export(path, "episodes"))


GROWTH = {
    "repeats": {"repeats": 2},
    "rounds": {"rounds": 3},
    "both": {"repeats": 2, "rounds": 3},
    "channel": {"channels": ["top-1", "full"]},
    "condition": {"conditions": ["solo", "social", "self"]},
    "arena": {"arenas": ["drugwars", "drugwars@fixed"]},
    "factor": {"sweep": {HEAT: [0.0, 0.5]}},
    "two factors": {"sweep": {HEAT: [0.0, 0.5], "history.calls": [1, 20]}},
}


@pytest.mark.slow
@pytest.mark.parametrize("more", GROWTH.values(), ids=GROWTH)
def test_a_grown_run_equals_a_fresh_one_and_costs_the_same(server, tmp_path, more):
    fresh = run(small(server, **more), tmp_path / "fresh.db")
    needed, path = server.count, run(small(server), tmp_path / "run.db")
    pilot = scores(path)

    run(small(server, **more), path)

    assert server.count == 2 * needed
    assert without_ids(path) == without_ids(fresh)
    assert pilot.items() <= scores(path).items()
    assert replay(path).ok


@pytest.mark.slow
@pytest.mark.parametrize("more", GROWTH.values(), ids=GROWTH)
def test_shrinking_hides_trials_and_growing_again_brings_them_back(server, tmp_path, more):
    pilot = without_ids(run(small(server), tmp_path / "pilot.db"))
    path = run(small(server, **more), tmp_path / "run.db")
    whole, sent, calls = without_ids(path), server.count, status(path).calls

    run(small(server), path)

    assert without_ids(path) == pilot
    assert len(list(export(path, "calls"))) == status(path).calls == calls
    assert status(path).episodes_done == status(path).episodes == len(pilot)
    assert replay(path).ok
    assert without_ids(run(small(server, **more), path)) == whole
    assert server.count == sent


def test_a_level_is_added_dropped_and_renamed_without_paying_twice(server, tmp_path):
    run(small(server, sweep={HEAT: [0.0, 0.5, 1.0]}), tmp_path / "fresh.db")
    needed, path = server.count, tmp_path / "run.db"
    named = {name: {HEAT: heat} for name, heat in [("hot", 1), ("cold", 0)]}

    for factors in ([0.5], [0.0, 0.5], [1.0, 0.0]):
        run(small(server, sweep={HEAT: factors}), path)
    run(small(server, factors={"heat": named}), path)

    assert server.count == 2 * needed
    assert {row["heat"] for row in export(path, "episodes")} == {"hot", "cold"}


def test_a_factor_is_added_while_the_server_moves(server, tmp_path):
    path = run(small(server), tmp_path / "run.db")
    moved = small(server, sweep={HEAT: [0.5, 1.0]})
    moved["models"]["ada"]["base_url"] += "/"
    server.requests.clear()

    run(moved, path)

    assert {r.json["temperature"] for r in server.requests if r.model == "model-ada"} == {1.0}


def test_an_agent_can_join_only_where_it_changes_nobody_s_trial(server, tmp_path):
    two = small(server, agents=["ada", "bo"], conditions=["solo"])
    path = run(small(server, agents=["ada"], conditions=["solo"]), tmp_path / "run.db")
    server.requests.clear()

    run(two, path)

    assert {request.model for request in server.requests} == {"model-bo"}
    for condition in ("social", "self"):
        path = run(two | {"conditions": [condition]}, tmp_path / f"{condition}.db")
        with pytest.raises(BadInput, match=r"^agents: changed from"):
            run(small(server, agents=["ada", "bo", "cy"], conditions=[condition]), path)


@pytest.mark.parametrize(
    ("first", "then", "message"),
    [
        ({}, {"sweep": {HEAT: [0.5, 1.0]}, "seed": 2}, "^seed: changed from 1 to 2"),
        ({}, {"sweep": {HEAT: [0.0, 1.0]}, "conditions": ["social"]}, "no longer has any"),
        ({}, {"channels": ["none"]}, "no longer has any"),
        (
            {"factors": {"w": {"a": {}, "b": {"agents.ada.brief": "Go."}}}},
            {"factors": {"w": {"a": {}, "b": {"agents.ada.brief": "Go!"}}}},
            r"^agents.ada.brief: changed from .* at w = b",
        ),
    ],
)
def test_an_edit_that_would_buy_the_run_again_is_refused(server, tmp_path, first, then, message):
    path = run(small(server, **first), tmp_path / "run.db")
    sent = server.count

    with pytest.raises(BadInput, match=message):
        run(small(server, **then), path)

    assert server.count == sent


def test_a_hidden_level_cannot_come_back_with_other_settings(server, tmp_path):
    both = {"w": {"a": {}, "b": {"agents.ada.brief": "Go."}}}
    path = run(small(server, factors=both), tmp_path / "run.db")
    run(small(server, factors={"w": {"a": {}}}), path)
    edited = copy.deepcopy(both)
    edited["w"]["b"]["agents.ada.brief"] = "Stop."

    with pytest.raises(BadInput, match=r"^agents.ada.brief: changed"):
        run(small(server, factors=edited), path)


@pytest.mark.slow
def test_parts_of_a_plan_add_up_to_the_whole(server, tmp_path):
    settings = small(server, repeats=3, rounds=3)
    whole = run(settings, tmp_path / "whole.db")
    needed, file = server.count, write_toml(tmp_path / "s.toml", settings)

    pilot = kibitz("run", file, "--repeats", "2-3", "--rounds", "2", cwd=tmp_path)

    assert pilot.returncode == 0, pilot.stderr
    path = tmp_path / "s.db"
    played = {(row["repeat"], row["round"]) for row in export(path, "episodes")}
    assert played == {(2, 1), (2, 2), (3, 1), (3, 2)}
    assert (status(path).state, replay(path).ok, replay(path).complete) == ("partial", True, False)
    assert status(run(file, repeats=1)).state == "partial"
    assert status(run(file, repeats=range(2, 4))).state == "done"
    assert (scores(path), server.count) == (scores(whole), 2 * needed)


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ({"repeats": "1-2"}, "has no repeat 2"),
        ({"repeats": "0-1"}, "FIRST-LAST"),
        ({"repeats": "3-1"}, "FIRST-LAST"),
        ({"repeats": "one"}, "FIRST-LAST"),
        ({"rounds": 3}, "from 1 to 2"),
        ({"rounds": 0}, "from 1 to 2"),
    ],
)
def test_a_part_outside_the_plan_is_refused(tmp_path, part, message):
    with pytest.raises(BadInput, match=message):
        run(study(), tmp_path / "run.db", **part)

"""The net for what nobody foresaw: a model that is gone, gives no action, or is another."""

import asyncio
from dataclasses import replace

import pytest

from kibitz.agents.models.served import is_same
from kibitz.analysis import report
from kibitz.engine import RunSuspended, run
from kibitz.replay import fork, replay
from support.brains import plays, steady
from support.cli import kibitz
from support.leagues import league
from support.providers import error, logged
from support.server import Answer
from support.studies import scores, study, write_toml

UNFORESEEN = Answer("⟦act⟧ travel ghetto ⟦/act⟧")


def but_for_bo(reply):
    return lambda request: reply if request.model == "model-bo" else steady(request)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reply", "told"),
    [
        (UNFORESEEN, r"no usable action.*⟦act⟧ travel.*actions = \"json\".*score_no_action"),
        (Answer(calls=[("fly", {})]), r"no usable action.*fly"),
        (error(404, "The model does not exist", "model_not_found"), "retired"),
        (error(400, '"auto" tool choice requires --tool-call-parser'), "Turn on tool calls"),
    ],
)
def test_the_study_stops_in_its_first_calls_and_resumes_clean(server, tmp_path, reply, told):
    settings, path = study(server, days=10, rounds=1, repeats=10), tmp_path / "run.db"
    server.respond = but_for_bo(reply)

    with pytest.raises(RunSuspended, match=told):
        run(settings, path)

    assert (server.count < 50, scores(path), replay(path).ok) == (True, {}, True)
    server.respond = steady
    run(settings, path)
    assert sum(row.faults for row in report(path).scores) == 0
    assert replay(path, "drugwars/self/full/1/bo").ok


def test_the_cure_can_be_applied_to_the_same_run(server, tmp_path):
    settings, path = study(server, ["ada"], days=1, rounds=1), tmp_path / "run.db"
    server.respond = lambda _: Answer("ACTION: travel ghetto")
    with pytest.raises(RunSuspended, match="no usable action"):
        run(settings, path)
    settings["models"]["ada"]["actions"] = "text"

    run(settings, path)

    assert [(row.moves, row.faults) for row in report(path).scores] == [(1, 0)] * 2
    assert replay(path).ok


def test_a_game_lost_on_the_first_few_faults_is_not_scored(server, tmp_path):
    server.respond = but_for_bo(UNFORESEEN)
    settings = study(server, options={"drugwars": {"days": 2, "max_turns": 2}}, repeats=5)

    with pytest.raises(RunSuspended, match="no usable action"):
        run(settings, tmp_path / "run.db")

    assert "bo" not in {agent for _, _, agent, _ in scores(tmp_path / "run.db")}


def test_no_fallback_is_left_standing_at_a_table(server, tmp_path):
    settings = league(server, ["ada", "bo"], options={"turn_cap": 30}, rounds=1)
    server.respond = lambda request: UNFORESEEN if request.model == "model-bo" else plays(request)
    with pytest.raises(RunSuspended, match="no usable action"):
        run(settings, path := tmp_path / "run.db")

    server.respond = plays

    assert scores(run(settings, path)) == scores(run(settings, tmp_path / "clean.db"))
    assert sum(row.fallbacks for row in report(path).scores) == 0


def test_a_model_that_needs_feedback_first_plays_and_keeps_its_faults(server, tmp_path):
    server.respond = lambda r: Answer("Hello!") if len(r.messages) < 6 else steady(r)

    path = run(study(server, ["ada"], rounds=1, repeats=20), tmp_path / "run.db")

    assert [row.faults for row in report(path).scores] == [2 * 20] * 2


@pytest.mark.slow
@pytest.mark.parametrize("working_calls", [5, 150])
def test_a_server_that_stops_parsing_calls_mid_run_changes_no_score(
    server, tmp_path, working_calls
):
    settings = study(server, ["ada"], days=30, rounds=2, repeats=2)
    server.respond = steady
    clean, path = run(settings, tmp_path / "clean.db"), tmp_path / "run.db"
    breaks_at = server.count + working_calls
    server.respond = lambda request: UNFORESEEN if server.count > breaks_at else steady(request)
    with pytest.raises(RunSuspended, match="no usable action"):
        run(settings, path)

    server.respond = steady

    assert scores(run(settings, path)) == scores(clean)
    assert sum(row.faults for row in report(path).scores) == 0


def test_short_games_that_all_fail_after_a_good_start_are_not_scored(server, tmp_path):
    settings = league(server, ["ada", "bo"], options={"turn_cap": 20}, rounds=1, repeats=5)
    server.respond = lambda request: plays(request) if server.count < 12 else UNFORESEEN

    with pytest.raises(RunSuspended, match="no usable action"):
        run(settings, tmp_path / "run.db")

    assert scores(tmp_path / "run.db") == {}


def test_a_slow_model_holds_the_others_up_for_a_moment_only(server, tmp_path):
    async def respond(request):
        while request.model == "model-bo" and not answered["ada"] > 40:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        answered[request.model[6:]] += 1
        return steady(request)

    server.respond, answered = respond, {"ada": 0, "bo": 0}

    assert scores(run(study(server, conditions=["solo"], repeats=10), tmp_path / "run.db"))


def serving(name):
    return lambda request: replace(steady(request), served=name(request))


@pytest.mark.slow
def test_a_change_of_model_pauses_it_until_the_user_accepts(server, tmp_path):
    server.respond = serving(lambda _: "m-2026-01-01" if server.count < 4 else "m-2026-09-09")
    write_toml(tmp_path / "s.toml", study(server, ["ada"], conditions=["solo"]))

    paused, again = (kibitz("run", "s.toml", cwd=tmp_path) for _ in range(2))

    assert (paused.returncode, again.returncode, scores(tmp_path / "s.db")) == (3, 3, {})
    assert "--accept-served 'm-2026-09-09'" in paused.stderr
    done = kibitz("run", "s.toml", "--accept-served", "m-2026-09-09", cwd=tmp_path)
    assert "served by more than one model (m-2026-01-01, m-2026-09-09)" in done.stdout
    served = [(row.agent, row.served, row.calls) for row in report(tmp_path / "s.db").served]
    assert served == [("ada", "m-2026-01-01", 3), ("ada", "m-2026-09-09", server.count - 5)]


def test_a_fork_notices_that_its_parents_model_has_changed(server, tmp_path):
    server.respond = serving(lambda _: "first")
    parent = run(study(server, ["ada"], conditions=["solo"]), tmp_path / "run.db")
    server.respond = serving(lambda _: "second")

    with pytest.raises(RunSuspended, match="now answers as 'second', not 'first'"):
        fork(parent, tmp_path / "fork.db", 2)


def test_a_server_that_answers_for_one_id_with_anothers_model_is_paused(server, tmp_path):
    server.respond = serving(lambda _: "model-ada")

    with pytest.raises(RunSuspended, match=r"answers as 'model-ada', for \S+ too"):
        run(study(server), tmp_path / "run.db")


def test_a_gateways_one_name_for_two_ids_is_reported(server, tmp_path):
    server.respond = serving(lambda _: "gateway")

    path = run(study(server), tmp_path / "run.db")

    assert "were all served as gateway" in report(path).caveats[0]
    assert logged(path, "failed") == []


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("gpt-6-sol", "gpt-6-sol-2026-08-07", True),
        ("Qwen/Qwen3-8B", "qwen3-8b", True),
        ("gemma-3:2", "gemma-3:latest", True),
        ("claude-20250929", "claude-20260101", False),
        ("/m/base/model.gguf", "/m/tuned/model.gguf", False),
        ("qwen3:8b", "qwen3:14b", False),
        ("gpt-6", "gpt-6-luna", False),
    ],
)
def test_only_another_spelling_is_the_same_model(one, other, same):
    assert is_same(one, other) == same

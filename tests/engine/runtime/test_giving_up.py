import pytest

from kibitz.analysis import export, report, status, write_report
from kibitz.analysis.viewer import publish
from kibitz.engine import BadInput, RunSuspended, give_up, run
from kibitz.replay import fork, replay
from support.brains import plays, steady
from support.cli import kibitz
from support.leagues import league
from support.server import Answer, Raw
from support.studies import scores, study, write_toml

FILTERED = Answer(finish="content_filter")
pytestmark = pytest.mark.usefixtures("hasty")


def first_time_only(is_it, brain=steady):
    """A filter that objects to one request, however often that is sent."""
    barred = []

    def respond(request):
        barred.extend([request.raw] if not barred and is_it(request) else [])
        return FILTERED if request.raw in barred else brain(request)

    return respond


def finished(settings, path):
    with pytest.raises(RunSuspended, match="give-up"):
        run(settings, path)
    work = give_up(path).work
    run(settings, path)
    assert (status(path).state, replay(path).ok, replay(path).complete) == ("done", True, True)
    return work


@pytest.mark.slow
def test_a_filtered_episode_is_missing_and_drops_only_its_own_pair(server, tmp_path):
    def is_it(request):
        return request.model == "model-bo" and "Your notes" in request.text

    settings, path = study(server, rounds=6, days=2), tmp_path / "run.db"
    server.respond = first_time_only(is_it)

    work = finished(settings, path)

    found = report(path)
    lost = {(piece.trial, piece.round) for piece in work}
    assert {number for _, number in lost} == {2}
    assert {e.agent: e.pairs for e in found.effects} == {"ada": 5, "bo": 4}
    assert found.episodes + len(work) == found.episodes_planned
    assert found.episodes_given_up == status(path).episodes_given_up == len(work)
    assert not [key for key in scores(path) if key[:2] in lost and key[2] == "bo"]
    assert "Missing: " in write_report(path, tmp_path / "r.html")[0].read_text()
    assert publish(path, tmp_path / "site").is_file()


def test_a_round_without_its_summary_is_played_and_counts_in_no_result(server, tmp_path):
    settings = study(server, rounds=6, days=2, channels=["summary"], summary={"model": "ada"})
    server.respond = first_time_only(lambda r: not r.tools and "| bo |" in r.text)

    [piece] = finished(settings, path := tmp_path / "run.db")

    assert (piece.trial, piece.round, piece.stream) == ("drugwars/social/summary/1", 2, "summary")
    assert [effect.pairs for effect in report(path).effects] == [4, 4]


def test_a_lone_learners_series_ends_where_an_episode_is_missing(server, tmp_path):
    arena = {"arenas": ["hidden/magpie"], "options": {}, "conditions": ["solo"], "rounds": 3}
    settings = study(server, ["ada"], **arena)
    server.respond = first_time_only(lambda r: "Your notes" in r.text, plays)

    finished(settings, path := tmp_path / "run.db")

    assert [row["round"] for row in export(path, "episodes")] == [1, 3]
    assert [row.trials for row in report(path).learning_by_game] == [0]


@pytest.mark.slow
def test_an_agent_that_has_left_holds_up_no_table(server, tmp_path):
    settings = league(server, {"ada": "script/greedy", "bo": "script/random", "cy": None})
    settings["options"]["splendor"] |= {"turn_cap": 4, "seats": 2}
    server.respond = lambda request: plays(request) if server.count < 3 else Raw(401)
    write_toml(tmp_path / "s.toml", settings)
    assert kibitz("run", "s.toml", cwd=tmp_path).returncode == 3

    told = kibitz("give-up", "s.db", "--agent", "cy", cwd=tmp_path).stdout
    sent, done = server.count, kibitz("run", "s.toml", cwd=tmp_path)

    assert ("cy has left" in told, done.returncode, server.count) == (True, 0, sent)
    assert "Missing: " in done.stdout
    assert replay(tmp_path / "s.db").ok
    swapped = fork(tmp_path / "s.db", tmp_path / "f.db", 1, swap={"cy": "script/first"})
    assert report(swapped).given_up == []


def test_an_outage_is_given_up_only_by_name(server, tmp_path):
    server.respond = lambda request: steady(request) if server.count < 4 else Raw(503)
    with pytest.raises(RunSuspended):
        run(study(server, ["ada"]), path := tmp_path / "run.db")

    with pytest.raises(BadInput, match="`trials` or `agents`"):
        give_up(path)

    assert [piece.trial for piece in give_up(path, trials=["*/social/*"]).work] == [
        "drugwars/social/full/1"
    ]

"""Factors and counts: which trials a study has, and what each is played with."""

import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from kibitz.analysis import export, status
from kibitz.engine import BadInput, plan, run
from kibitz.engine.study.factors import factors_of
from kibitz.engine.study.load import load
from kibitz.replay import fork, replay
from support.brains import trader
from support.server import ModelServer
from support.studies import scores, study, write_toml

HEAT = "models.ada.temperature"


@pytest.fixture
def server():
    with ModelServer(trader) as server:
        yield server


def by_level(path, factor, table="episodes"):
    found = {}
    for row in export(path, table):
        found.setdefault(row[factor], set()).add(row["trial"])
    return found


def test_each_level_is_played_with_its_own_settings_and_a_shared_control_once(server, tmp_path):
    path = run(study(server, days=1, sweep={HEAT: [0.0, 1.0]}), tmp_path / "run.db")

    sent = Counter((r.model, r.json.get("temperature")) for r in server.requests)
    assert sent.keys() == {("model-ada", 0.0), ("model-ada", 1.0), ("model-bo", None)}
    assert sent["model-ada", 0.0] == sent["model-ada", 1.0]
    control = "drugwars/self/full/1/bo"
    assert by_level(path, HEAT) == {
        level: {f"drugwars/social/full/1~{level}", f"drugwars/self/full/1/ada~{level}", control}
        for level in ("0.0", "1.0")
    }
    assert by_level(path, HEAT, "calls")[None] == {control}
    assert len(list(export(path, "calls"))) == status(path).calls == server.count
    assert replay(path).ok


def test_the_stored_views_have_the_rows_of_the_exports(server, tmp_path):
    factors = {'say "how"': {"plain": {}, "terse": {"agents": {"ada": {"brief": "Be brief."}}}}}
    path = run(study(server, days=1, factors=factors), tmp_path / "run.db")

    with closing(sqlite3.connect(path)) as db:
        for table in ("episodes", "calls"):
            stored = Counter(db.execute(f'SELECT trial, "say ""how""" FROM {table}'))
            assert stored == Counter((r["trial"], r['say "how"']) for r in export(path, table))


def test_a_level_scores_as_a_study_with_just_its_settings(tmp_path):
    agents = {"ada": "script/random", "bo": "script/adopter"}
    sweep = {"options.drugwars.days": [3, 5], "history.calls": [1, 20]}
    swept = list(export(run(study(None, agents, sweep=sweep), tmp_path / "all.db"), "episodes"))

    for days in (3, 5):
        alone = run(study(None, agents, days=days, history={"calls": 1}), tmp_path / f"{days}.db")
        assert scores(alone) == {
            (row["trial"].partition("~")[0], row["round"], row["agent"], row["rollout"]): row[
                "score"
            ]
            for row in swept
            if (row["options.drugwars.days"], row["history.calls"]) == (str(days), "1")
        }


@pytest.mark.parametrize(
    ("more", "trials"),
    [
        ({"sweep": {"history.calls": [5, 20]}, "channels": ["none", "full"]}, 3 + 2 * 3),
        ({"sweep": {"summary.model": ["ada", "bo"]}, "channels": ["summary", "full"]}, 2 * 3 + 3),
        ({"sweep": {"agents.ada.count": [1, 2]}, "conditions": ["social", "self", "solo"]}, 8),
        ({"sweep": {"rollouts": [1, 2]}}, 6),
        ({"sweep": {"prompts.reflexion_task": ["Think.", "Reflect."]}}, 3),
        ({"factors": {"same": {"a": {}, "b": {"history": {"calls": 20}}}}}, 3),
    ],
)
def test_cells_share_the_trials_that_their_settings_do_not_reach(server, more, trials):
    assert len(load(study(server, **more)).resolved.trials) == trials


@pytest.mark.parametrize(
    "written",
    [
        '[sweep]\n"models.gpt-4.1.temperature" = [0.0, 1.0]',
        '[sweep]\nmodels."gpt-4.1".temperature = [0.0, 1.0]',
        "[sweep]\n'models.\"gpt-4.1\".temperature' = [0.0, 1.0]",
        '[sweep.models."gpt-4.1"]\ntemperature = [0.0, 1.0]',
        '[factors.t]\na = { "models.gpt-4.1.temperature" = 0 }\nb.models."gpt-4.1".temperature = 1',
    ],
)
def test_a_key_means_the_same_however_it_is_quoted(tmp_path, written):
    models = {"gpt-4.1": {"id": "openai/gpt-4.1", "max_tokens": 99}}
    file = write_toml(tmp_path / "s.toml", study(None, {"ada": "gpt-4.1"}, models=models))
    file.write_text(file.read_text() + written)

    cells = [cell.study.models["gpt-4.1"] for cell in load(file).resolved.cells]

    assert [(model.temperature, model.max_tokens) for model in cells] == [(0, 99), (1, 99)]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"sweep": {"history.cals": [1, 2]}}, r"(?s)Did you mean 'calls'.*at history.cals = 1"),
        ({"sweep": {"history.calls": [1, 0]}}, r"(?s)history.calls: .*>= 1.*at history.calls = 0"),
        ({"sweep": {"history.calls": 5}}, "list in square brackets"),
        ({"sweep": {"history.calls": []}}, "needs levels"),
        ({"sweep": {"history.calls": [5, 5]}}, "appears twice"),
        ({"sweep": {"agents.adda.brief": ["a", "b"]}}, "Did you mean 'ada'"),
        ({"sweep": {"channels": [["full"], ["none"]]}}, "is a factor already"),
        ({"sweep": {"rounds": [2, 4]}}, "compare --rounds"),
        ({"sweep": {"seed": [1, 2]}}, "same for the whole study"),
        ({"factors": {"Score": {"a": {}}}}, "has a column of this name"),
        ({"factors": {"x": {"a": 5}}}, "expected what the level changes"),
        ({"factors": {"x": {"a": {"rollouts": 2}}}, "sweep": {"rollouts": [1]}}, "sets rollouts"),
        ({"sweep": {"history.calls": [*range(1, 99)], "rollouts": [*range(1, 99)]}}, "limit is"),
        ({"sweep": {"agents.ada.count": [0], "agents.bo.count": [0]}}, "nobody plays"),
        ({"agents": {"a": {"model": "human", "count": 2}}}, "an agent of their own"),
        (
            {
                "agents": {
                    "a": {"model": "script/idle", "count": 2},
                    "a-2": {"model": "script/idle"},
                }
            },
            "would be a-2",
        ),
    ],
)
def test_a_slip_is_named_before_anything_is_written(tmp_path, more, message):
    with pytest.raises(BadInput, match=message):
        run(study() | more, tmp_path / "run.db")

    assert not list(tmp_path.iterdir())


def test_the_roster_can_be_a_factor(tmp_path):
    levels = {"two": {}, "other": {"agents": {"bo": {"count": 0}, "cy": {"model": "script/idle"}}}}
    path = run(study(factors={"roster": levels}), tmp_path / "run.db")

    played = {(row["roster"], row["agent"]) for row in export(path, "episodes")}

    assert played == {("two", "ada"), ("two", "bo"), ("other", "ada"), ("other", "cy")}
    assert factors_of(load(path).resolved.study) == {"roster": ["two", "other"]}


def test_a_count_is_one_group_with_one_control_and_a_memory_each(server, tmp_path):
    settings = study(server, {"crowd": None, "bo": "script/greedy"}, days=1, channels=["none"])
    settings["agents"]["crowd"] |= {"count": 3, "method": "memory"}

    path = run(settings, tmp_path / "run.db")

    rows = [row for row in export(path, "episodes") if row["agent"] == "crowd"]
    assert {(row["trial"], row["label"], row["rollout"]) for row in rows} == {
        *(("drugwars/social/none/1", f"crowd-{n}", n) for n in (1, 2, 3)),
        *(("drugwars/self/none/1/crowd", f"copy-{n}", n) for n in (1, 2, 3, 4)),
    }
    remembered = {request.text.count("Final score") for request in server.requests}
    assert remembered == {0, 1, 4}
    assert replay(path).ok


def test_a_plan_counts_each_trial_once(server):
    one, swept = plan(study(server)), plan(study(server, sweep={HEAT: [0.0, 1.0]}))

    assert (one.trials, swept.trials) == (3, 5)
    assert swept.models["ada"].calls.high == 2 * one.models["ada"].calls.high
    assert swept.models["bo"].calls.high < 2 * one.models["bo"].calls.high


def test_a_fork_swaps_in_every_cell_and_cannot_split_a_shared_trial(server, tmp_path):
    path = run(study(server, days=1, sweep={HEAT: [0.0, 1.0]}), tmp_path / "run.db")

    child = fork(path, tmp_path / "child.db", 2, swap={"ada": "script/idle"})

    later = {(r[HEAT], r["model"]) for r in export(child, "episodes") if r["round"] == 2}
    assert {level for level, model in later if model == "script/idle"} == {"0.0", "1.0"}
    assert replay(child).ok
    with pytest.raises(BadInput, match=r"share the trials drugwars/self/full/\*/bo"):
        fork(path, tmp_path / "other.db", 2, swap={"bo": "ada"})

"""What may change between two sessions of one run."""

import asyncio
import copy
import io
import os
import shutil
import signal
from functools import reduce

import pytest
from msgspec.structs import fields

from kibitz.agents.external.single_player import play
from kibitz.analysis import status
from kibitz.arenas.drugwars import DrugWarsOptions
from kibitz.engine import BadInput, RunSuspended, run
from kibitz.engine.log.reader import Store
from kibitz.engine.study.amend import amended
from kibitz.engine.study.factors import OF_LENGTH
from kibitz.engine.study.settings import (
    DERIVED_KEYS,
    Agent,
    Analysis,
    Limits,
    Model,
    People,
    Reading,
    Study,
    Summary,
)
from kibitz.replay import replay
from support.brains import trader
from support.logs import logged_results
from support.server import ModelServer, Raw
from support.studies import scores, study, write_toml

REFUSED = {
    "rollouts": 2,
    "seed": 2,
    "agents": {"ada": {"model": "ada"}, "cy": {"model": "script/greedy"}},
    "agents.bo.model": "script/idle",
    "agents.ada.model": "writer",
    "agents.ada.method": "reflexion",
    "agents.ada.brief": "Be bold.",
    "agents.ada.prompts.play_notes": "Notes: {notes}",
    "prompts.play_notes": "Notes: {notes}",
    "agents.ada.method_options": {"budget_chars": 1000},
    "agents.ada.harness": "opencode",
    "agents.ada.agent": "agent.py:Agent",
    "agents.ada.harness_options.conversation": "fresh",
    "models.ada.id": "openai-compatible/other",
    "models.ada.actions": "json",
    "models.ada.max_tokens": 100,
    "models.ada.temperature": 0.0,
    "models.ada.seed": 0,
    "models.ada.protocol": "messages",
    "models.ada.cache": False,
    "models.ada.images": False,
    "models.ada.extra_body": {"top_p": 0.5},
    "models.writer.max_tokens": 100,
    "summary.model": "script/excerpt",
    "history.calls": 3,
    "history.delivery": "prompt",
    "history.budget_chars": 5000,
    "history.own_traces": True,
    "options.drugwars.days": 3,
    "options.drugwars.max_actions": 50,
    "options.drugwars.max_turns": 50,
    "options.drugwars.ranked_by": "cash",
    "options.drugwars.worlds": "fixed",
    "agents.ada.count": 2,
    "agents.ada.confederate": True,
    "history.network": "ring",
    "generations": {"every": 2},
    "options.drugwars.held_out": 1,
    "options.drugwars.clock_s": 100,
    "options.drugwars.move_clock_s": 100,
    "options.drugwars.actions_per_reply": 5,
}
TAKEN = {
    "analysis.metric": "faults",
    "analysis.rounds": "1-2",
    "limits.usd": 500,
    "limits.concurrency": 1,
    "people.host": "localhost",
    "people.port": 8123,
    "people.url": "http://localhost:8123",
    "models.ada.base_url": "{url}/",
    "models.ada.api_key_env": "TEST_KEY",
    "models.ada.timeout_s": 100,
    "models.ada.headers": {"x-study": "first"},
    "models.ada.stream": True,
    "models.ada.deadline_s": 100,
    "models.ada.attempts": 2,
    "models.ada.window_tokens": 10**6,
    "models.ada.shared_window_tokens": 10**6,
    "models.ada.concurrency": 1,
    "models.ada.finish_reasons": ["done"],
    "agents.ada.score_no_action": True,
    "models.ada.context_tokens": 50_000,  # Taken since the model has failed.
    "models.ada.requests_per_minute": 100_000,
    "models.ada.tokens_per_minute": 10**9,
    "models.ada.price": {"input": 1, "output": 2},
}
OF_THE_PLAN = {"arenas", "conditions", "channels", "rounds", "repeats", "sweep", "factors"}
"""Tested in test_growth.py."""
CHANNEL = "def mine(past):\n    yield past.latest.records[0].trace\n"


def stop_halfway(server, settings, path, calls):
    end = server.count + calls
    server.respond = lambda request: trader(request) if server.count <= end else Raw(401)
    with pytest.raises(RunSuspended):
        run(settings, path)
    server.respond = trader


class Halfway:
    """A study, its unbroken run, and a run of it that stopped halfway."""

    def __init__(self, server, folder):
        self.server = server
        self.settings = study(
            server,
            {"ada": None, "bo": "script/greedy"},
            days=2,
            repeats=2,
            conditions=["social"],
            channels=["summary"],
            summary={"model": "writer"},
        )
        self.settings["agents"]["ada"]["method"] = "memory"
        self.settings["models"]["writer"] = {"id": "vllm/writer", "base_url": server.url}
        for model in self.settings["models"].values():
            model["price"] = {"input": 1, "output": 1}
        self.unbroken = run(self.settings, folder / "unbroken.db")
        self.path = folder / "halfway.db"
        stop_halfway(server, self.settings, self.path, server.count // 2)

    def edited(self, key, value):
        settings = copy.deepcopy(self.settings)
        *tables, last = key.split(".")
        reduce(lambda table, name: table.setdefault(name, {}), tables, settings)[last] = value
        return settings


@pytest.fixture(scope="module")
def halfway(tmp_path_factory):
    with ModelServer(trader) as server:
        yield Halfway(server, tmp_path_factory.mktemp("halfway"))


@pytest.fixture
def path(halfway, tmp_path):
    return shutil.copy(halfway.path, tmp_path / "run.db")


def test_every_field_of_a_study_is_edited_below():
    tables = {
        "": Study,
        "agents.ada.": Agent,
        "models.ada.": Model,
        "summary.": Summary,
        "history.": Reading,
        "analysis.": Analysis,
        "limits.": Limits,
        "people.": People,
        "options.drugwars.": DrugWarsOptions,
    }
    keys = {prefix + field.name for prefix, table in tables.items() for field in fields(table)}

    untested = keys - {*REFUSED, *TAKEN, *DERIVED_KEYS, *OF_THE_PLAN, "channel_options"}
    untested -= {"models.ada.service_tier"}  # It needs a provider that has tiers.
    untested -= {f"options.drugwars.{name}" for name in OF_LENGTH}
    whole = {"models", "summary", "history", "limits", "people", "analysis", "options"}
    assert untested == {
        *whole,
        "prompts",
        "agents.ada.prompts",
        "agents.ada.harness_options",
        "agents.ada.agent_options",
    }


@pytest.mark.parametrize("key", ["forks", "shadow"])
def test_a_study_cannot_claim_an_origin(halfway, path, key):
    with pytest.raises(BadInput, match=f"^{key}: .*key"):
        run(halfway.edited(key, []), path)


@pytest.mark.parametrize("key", REFUSED)
def test_an_edit_that_shapes_results_is_refused_by_name(halfway, path, key):
    settings, sent = halfway.edited(key, REFUSED[key]), halfway.server.count

    with pytest.raises(BadInput, match=r"changed from .* Put it back .* `out`") as caught:
        run(settings, path)

    assert str(caught.value).startswith(f"{key}: ")
    assert halfway.server.count == sent
    assert path.read_bytes() == halfway.path.read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("key", TAKEN)
def test_any_other_edit_is_logged_and_changes_no_score(halfway, path, key, monkeypatch):
    monkeypatch.setenv("TEST_KEY", "made-up-key")
    value = TAKEN[key].format(url=halfway.server.url) if key.endswith("url") else TAKEN[key]

    run(halfway.edited(key, value), path)

    assert scores(path) == scores(halfway.unbroken)
    assert replay(path).ok
    with Store(path) as store:
        assert [change.partition(":")[0] for change in store.opened().amendments] == [key]


def test_reordering_agents_renaming_a_model_and_spelling_out_defaults_are_no_edits(halfway, path):
    settings = halfway.edited("history.calls", Reading().calls)
    settings["models"]["renamed"] = settings["models"].pop("ada")
    settings["agents"] = {"bo": {"model": "script/greedy"}, "ada": {"model": "renamed"}}
    settings["agents"]["ada"]["method"] = "memory"

    run(settings, path)

    assert logged_results(path) == logged_results(halfway.unbroken)


def test_a_run_file_resumes_without_its_study_file(halfway, path):
    assert logged_results(run(path)) == logged_results(halfway.unbroken)


def test_a_finished_run_makes_no_call(halfway, tmp_path):
    sent = halfway.server.count

    path = run(halfway.settings, shutil.copy(halfway.unbroken, tmp_path))

    assert (halfway.server.count, status(path).state) == (sent, "done")


@pytest.mark.slow
@pytest.mark.parametrize("larger", [{"rounds": 3}, {"repeats": 2}, {"rounds": 3, "repeats": 2}])
def test_more_rounds_or_repeats_on_resume_equal_a_fresh_run(server, tmp_path, larger):
    server.respond = trader
    fresh = run(study(server, days=2, **larger), tmp_path / "fresh.db")
    needed = server.count

    grown = run(study(server, days=2), tmp_path / "grown.db")
    run(study(server, days=2, **larger), grown)

    assert logged_results(grown) == logged_results(fresh)
    assert server.count == 2 * needed
    assert replay(grown).ok


@pytest.fixture
def plugged(server, tmp_path):
    """A study file with a channel of its own, and two of its three rounds played."""
    server.respond = trader
    (tmp_path / "mine.py").write_text(CHANNEL)
    settings = study(server, conditions=["social"], channels=["mine.py:mine"])
    run(write_toml(tmp_path / "study.toml", settings))
    return write_toml(tmp_path / "study.toml", settings | {"rounds": 3})


def test_a_plug_in_that_now_shows_something_else_is_refused(server, plugged):
    plugged.with_name("mine.py").write_text(CHANNEL.replace("[0]", "[-1]"))
    sent = server.count

    with pytest.raises(BadInput, match=r"(?s)^mine\.py has changed.*round 2, read/ada"):
        run(plugged)

    assert server.count == sent


def test_a_plug_in_edit_that_changes_nothing_is_logged_and_taken(plugged):
    fresh = run(plugged, plugged.with_name("fresh.db"))
    plugged.with_name("mine.py").write_text(f"# The champion's trace.\n{CHANNEL}")

    path = run(plugged)

    assert logged_results(path) == logged_results(fresh)
    with Store(path) as store:
        assert store.opened().amendments == ["rounds: 2 to 3", "code: mine.py"]


def test_ctrl_c_stops_the_replay_that_checks_edited_code(tmp_path, monkeypatch):
    async def endless(*_, **__):
        os.kill(os.getpid(), signal.SIGINT)
        await asyncio.sleep(20)
        finished.append(True)

    finished, path = [], run(study(), tmp_path / "run.db")
    monkeypatch.setattr("kibitz.engine.plugins.Registry.changed_since", lambda *_: ["kibitz"])
    monkeypatch.setattr("kibitz.engine.runtime.session.re_execute", endless)

    with pytest.raises(KeyboardInterrupt):
        run(study(), path)

    assert not finished


def edits(label, **settings):
    agents = ({label: Agent("a/b", **given)} for given in ({}, settings))
    old, new = (Study(("game",), each, options={"game": {"rounds": 2}}) for each in agents)
    return amended(old, new, None).changes


@pytest.mark.parametrize("key", ["restarts", "deadline_s", "calls_per_move", "program"])
def test_a_harness_s_limits_and_path_may_change(key):
    changes = edits("ada", harness_options={key: 5})

    assert changes == [f"agents.ada.harness_options.{key}: unset to 5"]


def test_an_agent_labelled_model_is_as_fixed_as_any_other():
    with pytest.raises(BadInput, match=r"^agents\.model\.method: changed"):
        edits("model", method="reflexion")


def test_a_person_who_has_played_cannot_become_a_model(server, tmp_path):
    out, keyboard = tmp_path / "run.db", io.StringIO("travel brooklyn\n")
    with pytest.raises(RunSuspended):
        play("drugwars", out, keyboard=keyboard, screen=io.StringIO(), rounds=1)
    settings = study(server, ["you"], conditions=["solo"], channels=["none"], rounds=1, options={})

    with pytest.raises(BadInput, match=r"^agents\.you\.model: changed"):
        run(settings, out)
    assert server.count == 0

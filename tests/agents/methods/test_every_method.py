"""What holds for all methods, in whatever study they play."""

import json
import os
import re
import signal
from collections import Counter

import pytest

from kibitz.analysis import export, report
from kibitz.engine import BadInput, RunSuspended, catalogue, plan, run
from kibitz.replay import diff, fork, replay, shadow
from support.cli import start
from support.logs import logged_requests, logged_results
from support.methods import (
    CALLING,
    METHODS,
    VAULT,
    Trial,
    class_of,
    learnt,
    notes,
    pull,
    retold,
    text_of,
    tutor,
)
from support.server import Answer, Raw
from support.studies import write_toml
from support.vault import LEVERS

RISING = {"scores": [1, 2, 3, 4]}


@pytest.fixture(autouse=True)
def tutoring(server):
    server.respond = tutor


def lessons(path):
    return [call for call in export(path, "calls") if call["purpose"] == "learn"]


def test_nothing_crosses_trials_or_agents_and_no_fact_is_shown(server, tmp_path):
    settings = class_of(server, vault=RISING, repeats=2, conditions=["solo", "social"])

    path = run(settings, tmp_path / "run.db")

    for request in server.requests:
        assert len(set(re.findall(r"Vault-\d+", request.text))) == 1
        assert set(re.findall(r"(model-\w+)-note", request.text)) <= {request.model}
        assert "HIDDEN-FACT" not in request.text
    # The two conditions of a repeat share their world, so they must send the very same prompts.
    prompts = Counter((request.model, text_of(request)) for request in server.requests)
    assert all(count % 2 == 0 for count in prompts.values())
    assert {r.model for r in server.requests if notes(r.text)} == {f"model-{m}" for m in CALLING}
    assert {call["round"] for call in lessons(path)} == {2, 3}


def test_a_diff_finds_the_lesson_in_which_two_runs_part(server, tmp_path):
    settings = class_of(server, ["reflexion"], vault=RISING)
    one, same = (run(settings, tmp_path / name) for name in ("one.db", "same.db"))
    server.respond = lambda request: tutor(request) if request.tools else Answer("Other words.")

    found = diff(one, run(settings, tmp_path / "other.db")).first

    assert diff(one, same).same
    assert (found.round, found.stream) == (2, "learn/reflexion")


@pytest.mark.slow
def test_kill_9_during_a_lesson_resumes_to_the_same_requests(server, tmp_path):
    file = write_toml(tmp_path / "study.toml", class_of(server, vault=RISING, rounds=4))
    unbroken, asked = run(file, tmp_path / "unbroken.db"), []

    def respond(request):
        if not request.tools:
            asked.append(request)
            if len(asked) == 9:
                os.kill(process.pid, signal.SIGKILL)
        return tutor(request)

    server.respond = respond
    with start("run", file, cwd=tmp_path) as process:
        assert process.wait(60) == -signal.SIGKILL
    assert 0 < len(learnt(tmp_path / "study.db")) < len(learnt(unbroken))
    path = run(file)

    assert sorted(logged_requests(path)) == sorted(logged_requests(unbroken))
    assert logged_results(path) == logged_results(unbroken)
    assert replay(path).ok


def test_an_outage_in_a_lesson_suspends_and_is_no_fault(server, tmp_path):
    settings, path = class_of(server, CALLING, RISING), tmp_path / "run.db"
    server.respond = lambda request: tutor(request) if request.tools else Raw(401)
    with pytest.raises(RunSuspended):
        run(settings, path)
    assert learnt(path) == []

    server.respond = tutor

    assert logged_results(run(settings, path)) == logged_results(run(settings, tmp_path / "new.db"))


def test_lessons_are_priced_and_held_under_the_cap(server, tmp_path):
    model = {"price": {"input": 1, "output": 0}, "max_tokens": 10}
    settings, path = class_of(server, ["reflexion"], model=model), tmp_path / "run.db"

    def respond(request):
        return tutor(request) if request.tools else Answer("Long." * 40_000, input_tokens=100)

    server.respond = respond
    with pytest.raises(RunSuspended, match="cap"):
        run(settings, path, usd=0.01)

    assert [call["usd"] for call in lessons(path)] == [pytest.approx(100e-6)]


@pytest.mark.parametrize(
    "reply",
    [
        Answer("I would rather {not}."),
        Answer('{"action": {"tool": "pull"}}'),
        Answer('{"items": 1, "workflows": [[]], "guide": 7, "add": [{"condition": null}]}'),
        Answer('{"guide": "Cut', finish="length"),
        Answer(output_tokens=1),
        Answer(calls=[("pull", {})]),
    ],
)
def test_a_model_that_ignores_the_format_is_counted_and_changes_no_memory(server, tmp_path, reply):
    server.respond = lambda request: tutor(request) if request.tools else reply
    # For Reflexion any text will do.
    methods = CALLING[1:] if reply.text and not reply.finish else CALLING

    settings = class_of(server, methods, RISING, rounds=2, model={"max_tokens": 100})
    path = run(settings, tmp_path / "run.db")

    found, memories = report(path), {event["agent"]: event.get("memory") for event in learnt(path)}
    assert found.episodes == found.episodes_planned
    assert sorted(found.caveats) == [
        f"Warning: 1 of {method}'s 1 learning replies were unusable, and added nothing to its "
        "memory."
        for method in sorted(methods)
    ]
    evotest = memories.pop("evotest")
    assert evotest["next"]["guide"] == evotest["nodes"][0]["setting"]["guide"]
    assert memories.pop("ledger")["claims"] == []
    assert not any(memories.values())


def detective(request):
    """Knows only its prompt: it pulls a lever shown to work, or the first not seen to fail."""
    text = text_of(request)
    if request.tools:
        known = re.findall(r"(\w+) opens it", text)
        return pull([*known, *(name for name in LEVERS if f"{name} does nothing" not in text)][0])
    found = re.findall(r"(?s)\[(e\d+\.s\d+)\].*?Result: ([^\n]+)", text)
    quotes = ([{"step": step, "quote": told}] for step, told in found)
    return {"add": [{"condition": "pulled", "effect": "as quoted", "evidence": q} for q in quotes]}


@pytest.mark.parametrize(
    ("method", "options", "expected"),
    [
        ("naive", {}, [0, 0, 0, 0]),
        ("memory", {}, [0, 0, 10, 20]),
        ("memory", {"budget_chars": 0}, [0, 0, 0, 0]),
        ("ledger", {}, [0, 0, 10, 20]),
        ("ledger", {"budget_chars": 0}, [0, 0, 10, 20]),
    ],
)
def test_a_model_that_needs_evidence_gains_where_it_is_shown_some(
    server, tmp_path, method, options, expected
):
    trial = Trial(server, tmp_path, method, detective, 4, options, winner="oak")

    assert [row["score"] for row in export(trial.path, "episodes")] == expected


def test_rollouts_start_from_one_memory_and_are_reviewed_in_order(server, tmp_path):
    path = run(class_of(server, ["reflexion"], rollouts=2), tmp_path / "run.db")

    openings = [notes(r.text) for r in server.requests if r.tools and len(r.messages) == 2]
    assert openings == [[], [], [1, 2], [1, 2], [2, 3, 4], [2, 3, 4]]
    assert [len(event["memory"]) for event in learnt(path)] == [2, 4]


def test_methods_play_in_a_league_with_a_channel_and_in_its_shadow(server, tmp_path):
    settings = class_of(
        server,
        ["memory", "ledger"],
        arenas=["splendor"],
        conditions=["social", "self"],
        channels=["leaderboard"],
        rounds=2,
    ) | {"options": {"splendor": {"turn_cap": 1}}}

    path = run(settings, tmp_path / "run.db")

    later = [text_of(r) for r in server.requests if "Your notes from earlier" in r.text]
    assert {len(retold(text)) for text in later} == {2, 4}
    assert replay(path).ok
    for name, focal in (("games", "memory"), ("decisions", None)):
        before, out = server.count, tmp_path / f"{name}.db"
        shadow(path, out, target="ledger", focal=focal, replacements=["memory"])
        assert any("c1 [" in r.text for r in server.requests[before:] if r.model == "model-memory")
        assert all(call["inherited"] for call in lessons(out))
        assert replay(out).ok


@pytest.mark.parametrize("place", [{}, {"episode": "ledger/1", "step": 2}])
def test_a_fork_hands_the_memory_to_another_model(server, tmp_path, place):
    path = run(class_of(server, ["ledger"]), tmp_path / "run.db")
    models, before = {"heir": {"id": "vllm/heir", "base_url": server.url}}, server.count

    child = fork(path, tmp_path / "child.db", 3, swap={"ledger": "heir"}, models=models, **place)

    last = text_of(server.requests[-1])
    assert {request.model for request in server.requests[before:]} == {"heir"}
    assert "model-ledger-note-1" in last
    assert ("model-ledger-note-2" if place else "heir-note-2") in last
    assert replay(child).ok
    with pytest.raises(BadInput, match="script/random is not a model"):
        fork(path, tmp_path / "script.db", 3, swap={"ledger": "script/random"})


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        ({"model": "script/random", "method": "awm"}, "method: awm calls the agent's model"),
        ({"model": "human", "method": "ledger"}, "method: .* human is not a model"),
        ({"method": "reflection"}, "method: .*Did you mean 'reflexion'"),
        ({"method": VAULT}, "method: .* not a subclass of kibitz.agents.methods.Method"),
        ({"method_options": {"budget": 1}}, "method_options.budget: .*'budget_chars'"),
        ({"method_options": {"budget_chars": -1}}, "method_options.budget_chars: .*>= 0"),
    ],
)
def test_a_method_that_cannot_work_is_refused_before_any_call(server, tmp_path, agent, message):
    settings = class_of(server, ["memory"])
    settings["agents"]["memory"] |= agent

    with pytest.raises(BadInput, match=f"^agents.memory.{message}"):
        run(settings, tmp_path / "run.db")

    assert server.count == 0


def test_more_rounds_equal_a_fresh_run_unless_the_method_knew_the_last(server, tmp_path):
    grown = run(class_of(server, METHODS[:-1], RISING, rounds=2), tmp_path / "grown.db")
    ledger = run(class_of(server, ["ledger"], rounds=2), tmp_path / "ledger.db")
    longer, written, sent = (
        class_of(server, METHODS[:-1], RISING),
        ledger.read_bytes(),
        server.count,
    )

    with pytest.raises(BadInput, match=r"^rounds: changed from 2 to 3, but ledger's method"):
        run(class_of(server, ["ledger"]), ledger)

    assert (server.count, ledger.read_bytes()) == (sent, written)
    assert logged_results(run(longer, grown)) == logged_results(run(longer, tmp_path / "new.db"))
    assert replay(run(class_of(server, ["ledger"], rounds=2, repeats=2), ledger)).ok


OWN = """
from kibitz.agents.methods import Method, MethodOptions

class Options(MethodOptions, frozen=True):
    heading: str = ""

class Scores(Method):
    options_type, memory_type, needs_model = Options, dict, False

    async def review(self, memory, episode, lesson):
        return memory | {episode.number: (episode.score, {"b", "a"})}

    def brief(self, memory, now):
        return f"{self.options.heading} {memory} {now.is_last_round}"
"""


def test_a_users_method_sees_its_memory_as_the_log_holds_it(server, tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    settings = class_of(server, ["memory"], RISING, {"heading": "Mine:"}, rounds=2)
    settings["agents"]["memory"]["method"] = "own.py:Scores"

    path = run(write_toml(tmp_path / "study.toml", settings))

    assert "Mine: {'1': [1.0, ['a', 'b']]} None" in text_of(server.requests[-1])
    assert json.dumps(learnt(path)[0]["memory"]) == '{"1": [1.0, ["a", "b"]]}'
    assert replay(path).ok


def test_a_plan_counts_lessons_and_larger_prompts(server, tmp_path):
    settings = class_of(server, vault=RISING | {"padding": 200}, rounds=4, rollouts=2)

    planned = plan(settings).models

    calls = Counter(call["agent"] for call in export(run(settings, tmp_path / "run.db"), "calls"))
    assert calls == dict(zip(METHODS, [16, 16, 22, 22, 22, 19, 22], strict=True))
    assert all(planned[m].calls.low <= calls[m] <= planned[m].calls.high for m in METHODS)
    assert planned["reflexion"].calls.low == planned["reflexion"].calls.high
    sent = sum(len(r.raw) for r in server.requests if r.model == "model-memory") / 4
    assert planned["naive"].input_tokens.high < planned["memory"].input_tokens.low < sent
    assert sent < planned["memory"].input_tokens.high


def test_every_method_is_listed_with_a_description_of_its_own():
    listed = {row["name"]: row["description"] for row in catalogue("methods")}

    assert (set(listed), len(set(listed.values()))) == (set(METHODS), len(METHODS))

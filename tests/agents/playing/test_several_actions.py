import json

import pytest

from kibitz.agents.models.wire.base import Reply
from kibitz.agents.playing.action_formats import ACTION_FORMATS
from kibitz.analysis import export, transcripts
from kibitz.arenas.drugwars.tools import TOOLS
from kibitz.engine import BadInput, RunSuspended, plan, run
from kibitz.engine.agent import Miss
from kibitz.replay import fork, replay
from support.methods import VAULT, class_of
from support.retelling import needs_its_result, replaying, solo
from support.server import Answer, Raw
from support.studies import scores, study

SAYS = {
    "tools": lambda calls: Answer("Let me see.", calls),
    "json": lambda calls: Answer(
        json.dumps({"actions": [{"tool": name, "arguments": given} for name, given in calls]})
    ),
    "text": lambda calls: Answer(
        "Let me see." + "".join(f"\nACTION: {name} {json.dumps(given)}" for name, given in calls)
    ),
}
BUY = "buy", {"good": "ludes", "quantity": 3}
TOO_DEAR = "buy", {"good": "cocaine", "quantity": 9}
SELL = "sell", {"good": "ludes", "quantity": 1}
TRAVEL = "travel", {"location": "ghetto"}
REPLIES = [[BUY, TOO_DEAR, SELL], [SELL, SELL, BUY, BUY], [SELL, TRAVEL, BUY]]


def several(server, limit=3, **model):
    options = {"drugwars": {"days": 1, "actions_per_reply": limit}}
    return study(server, ["ada"], conditions=["social"], rounds=1, options=options, model=model)


def turn_of(request):
    return sum(message["role"] == "assistant" for message in request.messages)


def told(request):
    """All that follows the model's last reply."""
    last = max(n for n, message in enumerate(request.messages) if message["role"] == "assistant")
    return [message["content"] for message in request.messages[last + 1 :]]


def acted(path):
    return [event["action"] for event in export(path, "events") if event["kind"] == "acted"]


@pytest.mark.parametrize("protocol", ["chat", "responses", "messages"])
@pytest.mark.parametrize("mode", SAYS)
def test_actions_are_played_in_order_until_one_is_refused_through_a_resume_and_a_replay(
    server, tmp_path, mode, protocol
):
    def play(request):
        return SAYS[mode](REPLIES[turn_of(request)])

    settings, out = several(server, actions=mode, protocol=protocol, attempts=1), tmp_path / "r.db"
    server.respond = lambda request: Raw(503) if turn_of(request) == 2 else play(request)
    with pytest.raises(RunSuspended):
        run(settings, out)
    server.respond = play
    run(settings, out)

    first, second, failed, third = server.requests
    assert failed.raw == third.raw
    assert "up to 3 actions" in first.text and "exactly one" not in first.text
    played = [BUY, TOO_DEAR, SELL, SELL, BUY, SELL, TRAVEL]
    assert [(action["tool"], action["arguments"]) for action in acted(out)] == played
    assert sum("remark" in action for action in acted(out)) == (0 if mode == "json" else 3)
    results = told(second) if mode == "tools" else told(second)[0].split("Action ")[1:]
    for result, word in zip(
        results, ["Bought 3", "not_enough_cash", "Not run, since"], strict=True
    ):
        assert word in result
    assert ["Day 0 of 1" in result for result in results] == [False, False, True]
    assert "only the first 3 actions" in told(third)[-1]
    [row] = export(out, "episodes")
    assert (row["moves"], row["calls"], row["faults"], row["ending"]) == (7, 3, 1, "completed")
    assert replay(out).ok and list(transcripts(out))


def test_without_the_option_only_the_first_call_is_played(server, tmp_path):
    server.respond = lambda request: Answer(calls=[TRAVEL if turn_of(request) else BUY, SELL])

    out = run(several(server, limit=1), tmp_path / "run.db")

    assert [action["tool"] for action in acted(out)] == ["buy", "travel"]
    assert "Call exactly one game tool" in server.requests[0].text


def test_a_broken_call_ends_the_reply_and_a_cut_off_reply_plays_nothing(server, tmp_path):
    replies = [
        Answer(calls=[BUY, ("sell", "[1]"), SELL]),
        Answer(calls=[SELL, SELL], finish="length"),
        Answer(calls=[TRAVEL]),
    ]
    server.respond = lambda request: replies[turn_of(request)]

    out = run(several(server, max_tokens=100), tmp_path / "run.db")

    assert [action["tool"] for action in acted(out)] == ["buy", "travel"]
    assert "not well formed" in told(server.requests[1])[1]
    assert "exactly one" not in server.requests[2].text


def test_a_view_between_two_actions_is_shown_unless_results_say_all(server, tmp_path):
    server.respond = lambda _: Answer(calls=[("pull", {"lever": "ash"})] * 2)
    settings = class_of(server, ["naive"], {"moves": 3, "actions_per_reply": 2}, rounds=1)
    assert settings["arenas"] == [VAULT]

    run(settings, tmp_path / "run.db")

    assert [result[-7:] for result in told(server.requests[1])] == ["Move 2.", "Move 3."]


@pytest.mark.parametrize(("swap", "last"), [({}, "sell"), ({"ada": "script/idle"}, "travel")])
def test_a_fork_inside_a_reply_keeps_the_rest_of_it_for_the_same_model(
    server, tmp_path, swap, last
):
    server.respond = lambda _: Answer(calls=[BUY, SELL, TRAVEL])
    parent = run(several(server), tmp_path / "run.db")

    child = fork(parent, tmp_path / "fork.db", 1, episode="ada/1", step=2, swap=swap)

    assert [action["tool"] for action in acted(child)][:2] == ["buy", last]
    assert server.count == 1 and replay(child).ok


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ACTION: borrow 5\n\n**ACTION:** borrow 5\nACTION: get_state", "borrow borrow get_state"),
        ("ACTION: borrow 5\nSo, once more:\nACTION: borrow 5", "borrow"),
        ("ACTION: borrow 5\nNo, rather:\nACTION: get_state", "ambiguous"),
        ("ACTION: borrow 5\nACTION: get_state\nOr perhaps not.", "ambiguous"),
        ("ACTION: borrow 5\nACTION: buy {", "borrow malformed"),
    ],
)
def test_only_the_lines_that_end_a_reply_are_its_actions(text, expected):
    found = ACTION_FORMATS["text"].allowing(5).actions(Reply("stop", text), TOOLS)

    assert " ".join(a.cause if isinstance(a, Miss) else a.tool for a in found) == expected


@pytest.mark.parametrize(("provider", "asked"), [("llama.cpp", True), ("openai-compatible", None)])
def test_only_a_local_server_is_asked_for_parallel_calls(server, tmp_path, provider, asked):
    server.respond = lambda _: Answer(calls=[TRAVEL])

    run(several(server, id=f"{provider}/model-ada"), tmp_path / "run.db")

    assert server.requests[0].json.get("parallel_tool_calls") is asked


def test_drugwars_needs_under_half_the_calls_for_the_same_scores(server, tmp_path):
    scripted = solo(["drugwars"], "script/greedy", rounds=2)
    recorded = run(scripted, tmp_path / "scripted.db")
    server.respond = replaying(recorded, needs_its_result)
    settings = solo(["drugwars"], "ada", rounds=2, models=several(server)["models"])
    allowed = settings | {"options": {"drugwars": {"actions_per_reply": 20}}}

    out = run(allowed, tmp_path / "run.db")

    assert scores(out) == scores(recorded)
    assert server.count < len(acted(recorded)) / 2
    assert plan(allowed).total.calls.low <= server.count <= plan(allowed).total.calls.high


def test_a_table_refuses_several_actions_before_any_call(server, tmp_path):
    settings = study(server, arenas=["splendor"], options={"splendor": {"actions_per_reply": 2}})

    with pytest.raises(BadInput, match=r"splendor\.actions_per_reply.*other seats move"):
        run(settings, tmp_path / "run.db")
    assert server.count == 0

"""Conversations that outgrow a context. The server counts a token for every four bytes."""

from itertools import pairwise
from random import Random

import pytest

from kibitz.analysis import report
from kibitz.engine import BadInput, RunSuspended, run
from kibitz.replay import replay
from support.brains import LOCATIONS, trader
from support.logs import logged_requests, logged_results
from support.providers import bill, error, logged
from support.server import Answer, Raw
from support.studies import scores, study

OVERFLOW = error(400, "Too many tokens", "context_length_exceeded")
OUT_OF_CONTEXT = {
    "content": [{"type": "text", "text": "I"}],
    "stop_reason": "model_context_window_exceeded",
    "usage": {"input_tokens": 1000, "output_tokens": 1},
}


def within(tokens, brain=trader):
    return lambda request: OVERFLOW if len(request.raw) > 4 * tokens else brain(request)


def with_long_notes(request):
    if "list_history" in request.tools:
        return Answer(calls=[("finish_reading", {"notes": f"FIRST {'né ' * 9000} LAST"})])
    return trader(request)


def assert_valid(request):
    """A system message, a user's, then turns in which each call is followed by its result."""
    system, first, *rest = request.messages
    assert (system["role"], first["role"]) == ("system", "user")
    while rest:
        reply = rest.pop(0)
        assert reply["role"] == "assistant"
        for call in reply.get("tool_calls", ()):
            assert rest.pop(0)["tool_call_id"] == call["id"]
        if "tool_calls" not in reply:
            assert rest.pop(0)["role"] == "user"


def played(server, tmp_path, respond, **settings):
    """Runs one agent, and checks that stopping at each trim and replaying change nothing."""
    settings = study(server, ["ada"], conditions=["social"], **{"rounds": 1} | settings)
    server.respond = respond
    path = run(settings, tmp_path / "run.db")
    requests, stopped_at = list(server.requests), set()
    for request in requests:
        assert_valid(request)
    assert set(logged_requests(path)) == {r.raw for r in requests if respond(r) is not OVERFLOW}
    assert replay(path).ok

    trimmed = {now.raw for was, now in pairwise(requests) if len(now.raw) < len(was.raw)}

    def stopping(request):
        if request.raw not in trimmed - stopped_at:
            return respond(request)
        stopped_at.add(request.raw)
        return Raw(401)

    server.respond = stopping
    for _ in trimmed:
        with pytest.raises(RunSuspended):
            run(settings, tmp_path / "resumed.db")
    assert logged_results(run(settings, tmp_path / "resumed.db")) == logged_results(path)
    return requests, logged(path, "trimmed")


def test_the_threshold_trims_in_large_steps_and_requests_grow_in_between(server, tmp_path):
    def doubled(request):
        return Answer(calls=[("travel", {"location": Random(request.raw).choice(LOCATIONS)})] * 2)

    settings = {"options": {"drugwars": {"max_actions": 70}}, "model": {"context_tokens": 5000}}

    requests, trims = played(server, tmp_path, doubled, **settings)

    broken = [now for was, now in pairwise(requests) if not now.raw.startswith(was.raw[:-2])]
    assert 2 <= len(broken) == len(trims) < len(requests) / 8
    assert {trim["cause"] for trim in trims} == {"threshold"}
    assert max(len(request.raw) // 4 for request in requests) in range(4500, 5001)
    assert all(len(request.raw) // 4 <= 3000 for request in broken)
    assert all(request.messages[:2] == requests[0].messages for request in requests)


@pytest.mark.slow
@pytest.mark.parametrize("protocol", ["chat", "responses", "messages"])
def test_an_overflow_error_trims_and_tries_again_at_no_fault(server, tmp_path, protocol):
    requests, trims = played(server, tmp_path, within(4000), days=40, model={"protocol": protocol})

    overflows = [pair for pair in pairwise(requests) if len(pair[0].raw) > 16_000]
    assert 2 <= len(overflows) == len(trims)
    assert {trim["cause"] for trim in trims} == {"overflow"}
    assert all(now.messages[-2:] == was.messages[-2:] for was, now in overflows)
    assert logged(tmp_path / "run.db", "missed") == []


@pytest.mark.parametrize("model", [{}, {"context_tokens": 4000}], ids=["overflow", "threshold"])
def test_with_no_exchange_to_drop_the_longest_text_loses_its_middle(server, tmp_path, model):
    respond = within(4000, with_long_notes)

    requests, trims = played(server, tmp_path, respond, rounds=2, model=model)

    opening = requests[-1].messages[1]["content"]
    assert trims[0]["longest_chars"]
    assert opening.index("FIRST") < opening.index("cut to fit") < opening.index("LAST")
    assert "Prices:" in opening


def test_a_reply_that_fills_the_context_is_dropped_and_the_game_goes_on(server, tmp_path):
    def rambles(request):
        if len(request.messages) == 4 and "cut to fit" not in request.text:
            return Answer("Let me think. " * 2000, finish="length")
        return trader(request)

    requests, _ = played(server, tmp_path, within(4000, rambles), model={"max_tokens": 8000})

    after = next(request for request in requests if "cut to fit" in request.text)
    assert len(after.messages) == 2
    assert "Your reply was cut off" in after.messages[1]["content"]


def test_a_context_too_small_for_the_rules_suspends_and_scores_nothing(server, tmp_path):
    server.respond = within(100)

    with pytest.raises(RunSuspended, match="nothing more can be trimmed"):
        run(study(server, ["ada"], conditions=["social"]), tmp_path / "run.db")

    assert server.count < 4
    assert logged(tmp_path / "run.db", "finished") == []


def test_a_reply_that_runs_out_of_context_is_billed_and_asked_again_shorter(server, tmp_path):
    server.respond = lambda r: Raw(200, OUT_OF_CONTEXT) if server.count == 4 else trader(r)
    model = {"protocol": "messages", "price": {"input": 1, "output": 0}}
    settings = study(server, ["ada"], conditions=["self"], rounds=1, model=model, limits={"usd": 5})

    path = run(settings, tmp_path / "run.db")

    assert [(e["cause"], e["usd"]) for e in logged(path, "failed")] == [("rejected", 0.001)]
    assert [trim["cause"] for trim in logged(path, "trimmed")] == ["overflow"]
    assert (bill(path).calls, bill(path).doubtful_usd) == (server.count, 0)
    assert logged(path, "missed") == []
    assert replay(path).ok


def test_a_window_that_fills_with_nothing_to_trim_scores_nothing_and_keeps_no_trim(
    server, tmp_path
):
    settings = study(server, ["ada"], conditions=["self"], rounds=2, model={"protocol": "messages"})
    server.respond = with_long_notes
    clean, path = run(settings, tmp_path / "clean.db"), tmp_path / "run.db"
    server.respond = lambda r: Raw(200, OUT_OF_CONTEXT) if "FIRST" in r.text else with_long_notes(r)

    with pytest.raises(RunSuspended, match="larger window"):
        run(settings, path)

    assert (len(scores(path)), len(logged(path, "trimmed")) > 3) == (1, True)
    server.respond = with_long_notes
    assert scores(run(settings, path)) == scores(clean)
    assert "cut to fit" not in server.requests[-1].text
    assert (replay(path).ok, report(path).history[0].trimmed) == (True, 0)


def test_context_tokens_can_only_be_lowered_and_only_after_a_failure(server, tmp_path):
    def session(tokens, name="run.db"):
        model = {"attempts": 1} | ({"context_tokens": tokens} if tokens else {})
        settings = study(server, ["ada"], days=40, conditions=["self"], rounds=1, model=model)
        return run(settings, tmp_path / name)

    server.respond = lambda r: error(409, "Too much") if len(r.raw) > 16_000 else trader(r)
    for tokens in (None, 9000):
        with pytest.raises(RunSuspended, match="Too much"):
            session(tokens)
    session(3500, "clean.db")
    for refused in [(None,), (9001,), (3000, "clean.db")]:
        with pytest.raises(BadInput, match="context_tokens: changed"):
            session(*refused)

    path = session(3500)

    assert logged(path, "opened")[-1]["amendments"] == ["models.ada.context_tokens: 9000 to 3500"]
    assert replay(path).ok

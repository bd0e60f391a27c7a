"""Failures that pass are waited out, and the others cost one request."""

import json
from contextlib import suppress
from itertools import cycle
from random import Random

import pytest

from kibitz.analysis import report, status
from kibitz.engine import RunSuspended, run
from kibitz.replay import replay
from support.brains import trader
from support.logs import logged_results
from support.providers import bill, error, throttled
from support.render import rendered
from support.server import Answer, Drop, Gate, Raw
from support.studies import study

pytestmark = pytest.mark.usefixtures("hasty")

HANG, CUT = object(), object()
PASSING = [
    CUT,
    Drop(),
    Raw(200, "<html>Bad gateway</html>"),
    Raw(200, ""),
    Raw(200, '{"choices": [{"message": {"content": "I will tra'),
    Raw(200, {"choices": []}),
    Raw(200, {"error": {"code": 502, "message": "Provider returned error"}}),
    Raw(200, {"error": {"code": 429, "message": "Provider returned error"}}),
    Raw(200, {"choices": [{"message": {"content": "a"}, "error": {"code": 500, "message": "b"}}]}),
    Raw(200, {"choices": [{"message": {"content": "a"}, "finish_reason": "error"}]}),
    *(Raw(code, "<html>Try again</html>") for code in (408, 409, 500, 502, 504, 524)),
    Raw(503, [{"error": {"code": 503, "status": "UNAVAILABLE", "message": "Busy"}}]),
    error(529, "Overloaded", "overloaded_error"),
    error(429, "The engine is overloaded", "engine_overloaded_error"),
    error(400, "Failed to call a function", "tool_use_failed"),
    throttled(),
    throttled(0.01),
    error(429, "Slow down", "RateLimitReached", {"retry-after-ms": "5"}),
    Raw(429, [{"error": {"status": "RESOURCE_EXHAUSTED", "message": "Quota exceeded"}}]),
    Raw(429),
]


def alone(server, **settings):
    """One episode of one agent."""
    return study(server, ["ada"], conditions=["social"], rounds=1, **settings)


@pytest.mark.slow
@pytest.mark.parametrize(
    "wire",
    [{}, {"protocol": "responses", "stream": True}, {"protocol": "messages", "stream": True}],
    ids=["chat", "streamed responses", "streamed messages"],
)
def test_a_study_that_loses_three_calls_in_ten_has_a_clean_runs_results(server, tmp_path, wire):
    dice, failures, failed = Random(1), cycle([HANG, *PASSING * 3]), []

    async def flaky(request):
        if dice.random() >= 0.3:
            return trader(request)
        failed.append(failure := next(failures))
        if failure is CUT:
            body, content_type = rendered(trader(request), request)
            return Raw(200, body[: len(body) // 2], {"Content-Type": content_type})
        return await Gate().wait() if failure is HANG else failure

    settings = study(server, repeats=2, model=wire, channels=["summary"], summary={"model": "ada"})
    server.respond = trader
    clean, path = run(settings, tmp_path / "clean.db"), tmp_path / "run.db"
    needed, server.respond = server.count, flaky
    for model in settings["models"].values():
        model["timeout_s"] = 0.7

    for _ in range(3):
        with suppress(RunSuspended):
            run(settings, path)

    assert len(failed) > len(PASSING)
    assert logged_results(path) == logged_results(clean)
    assert sum(row.faults for row in [*report(path).scores, *report(path).history]) == 0
    assert (status(path).calls, status(path).failed_attempts) == (needed, len(failed))
    assert server.count == 2 * needed + len(failed)


@pytest.mark.parametrize(
    "failure",
    [
        error(429, "Top up your account", "insufficient_quota"),
        error(401, "Top up your key"),
        error(400, "Top up: your credit balance is too low"),
    ],
    ids=["quota", "key", "credit"],
)
def test_an_empty_account_is_asked_once_and_its_message_shown(server, tmp_path, failure):
    server.respond = lambda _: failure
    settings = alone(server, repeats=20, limits={"concurrency": 1})

    with pytest.raises(RunSuspended, match=r"20 trial.*Top up"):
        run(settings, tmp_path / "run.db")

    assert server.count == 1


def test_nothing_new_is_sent_before_retry_after_has_passed(server, tmp_path):
    server.respond = lambda request: throttled(0.4) if server.count == 3 else trader(request)

    run(study(server, days=2, rounds=1, limits={"concurrency": 1}), tmp_path / "run.db")

    assert server.requests[3].at - server.requests[2].at >= 0.4


@pytest.mark.parametrize(
    ("failure", "model", "requests"),
    [
        (error(500), {}, 5),
        (error(500), {"attempts": 3}, 3),
        (throttled(), {}, 14),
        (error(404, "No such model"), {}, 1),
        (throttled(3600), {}, 1),
    ],
    ids=["outage", "attempts", "throttled for ever", "bad request", "a wait past the deadline"],
)
def test_one_layer_retries_and_it_is_bounded(server, tmp_path, failure, model, requests):
    server.respond = lambda _: failure

    with pytest.raises(RunSuspended, match=f"HTTP {failure.status}"):
        run(alone(server, model=model), tmp_path / "run.db")

    assert server.count == requests


def test_the_deadline_ends_a_call_whatever_its_time_out_and_attempts(server, tmp_path):
    server.respond = lambda _: error(500) if server.count < 3 else Gate().wait()

    with pytest.raises(RunSuspended, match=r"no reply within 0\.[0-4]"):
        run(alone(server, model={"deadline_s": 0.5, "attempts": 999}), tmp_path / "run.db")

    assert (server.count, bill(tmp_path / "run.db").lost_calls) == (3, 1)


def test_a_retry_that_is_held_up_past_its_deadline_is_not_sent(server, tmp_path):
    server.respond = lambda _: error(500, "down")
    model = {"deadline_s": 0.1, "requests_per_minute": 1}

    with pytest.raises(RunSuspended, match="down"):
        run(alone(server, model=model), tmp_path / "run.db")

    assert server.count == 1


@pytest.mark.parametrize(("provider", "needed"), [("deepseek", 1), ("kimi", 1), ("vllm", 0)])
def test_an_empty_turn_goes_back_with_reasoning_where_needed(server, tmp_path, provider, needed):
    server.respond = lambda request: (
        Answer(output_tokens=1) if server.count == 1 else trader(request)
    )

    path = run(alone(server, model={"id": f"{provider}/m"}), tmp_path / "run.db")

    stand_in = json.loads(server.requests[1].raw)["messages"][2]
    assert (stand_in["role"], bool(stand_in.get("reasoning_content"))) == ("assistant", needed)
    assert replay(path).ok

"""`limits.usd`. Only output is priced here, so that a call's worst case is a round $0.10."""

import asyncio
import os
import signal
from collections import Counter
from dataclasses import replace

import pytest

from kibitz.analysis import export, status
from kibitz.engine import BadInput, RunSuspended, run
from kibitz.replay import replay
from support.brains import trader
from support.cli import start
from support.providers import bill, error, logged, with_usage
from support.server import Answer, Gate, Raw
from support.studies import scores, study, write_toml

MODEL = {"price": {"input": 0, "output": 1000}, "max_tokens": 100}


def dear(request):
    return replace(trader(request), output_tokens=100)


def fifty(server, usd, **model):
    """Fifty episodes at once."""
    settings = study(server, ["ada"], days=1, rounds=1, conditions=["social"], rollouts=50)
    settings["models"]["ada"] |= MODEL | model
    return settings | {"limits": {"usd": usd}}


def hangs_after_one(server):
    """Under a cap, a model's other calls wait for its first reply."""
    return lambda request: dear(request) if server.count == 1 else Gate().wait()


def stops_at_cap(settings, path):
    with pytest.raises(RunSuspended, match=r"Raise limits\.usd"):
        run(settings, path)


def test_fifty_calls_at_once_cannot_pass_the_cap(server, tmp_path):
    server.respond, path = dear, tmp_path / "run.db"

    stops_at_cap(fifty(server, 1), path)
    stops_at_cap(fifty(server, 1), path)

    assert (server.count, bill(path).usd, bill(path).doubtful_usd) == (10, pytest.approx(1), 0)
    run(fifty(server, 100), path)
    needed = server.count
    assert scores(path) == scores(run(fifty(server, None), tmp_path / "uncapped.db"))
    assert server.count == 2 * needed


def test_a_capped_run_keeps_its_trials_level(server, tmp_path):
    async def uneven(request):
        await asyncio.sleep(0.03 if request.model == "model-bo" else 0)
        return dear(request)

    server.respond, path = uneven, tmp_path / "run.db"
    settings = study(server, days=1, rounds=12, model=MODEL, limits={"usd": 10})

    stops_at_cap(settings, path)

    rounds = Counter(event["trial"] for event in logged(path, "sealed"))
    assert len(rounds) == 3
    assert 2 <= min(rounds.values()) >= max(rounds.values()) - 1


def test_what_a_call_did_not_use_goes_to_the_next(server, tmp_path):
    server.respond, path = trader, tmp_path / "run.db"

    stops_at_cap(fifty(server, 0.3), path)

    # At $0.02 each, the eleventh is the last to start with $0.10 left.
    assert (server.count, bill(path).doubtful_usd) == (11, 0)


def test_the_cap_covers_reading_and_summaries_rejected_ones_too(server, tmp_path):
    def respond(request):
        empty = not request.tools and all(earlier.tools for earlier in server.requests[:-1])
        return Answer(output_tokens=100) if empty else dear(request)

    server.respond, path = respond, tmp_path / "run.db"
    settings = study(server, days=1, rounds=9, conditions=["social"], model=MODEL)
    settings |= {"channels": ["summary"], "summary": {"model": "ada"}, "limits": {"usd": 2}}

    stops_at_cap(settings, path)

    calls = list(export(path, "calls"))
    assert server.count == len(calls) == 20
    assert {call["purpose"] for call in calls} == {"play", "read", "summary"}
    assert "rejected" in {call["finish"] for call in calls}


@pytest.mark.slow
def test_calls_in_flight_at_a_kill_stay_counted(server, tmp_path, monkeypatch):
    server.respond, path = hangs_after_one(server), tmp_path / "study.db"
    settings = fifty(server, 1) | {"limits": {"usd": 1.5, "concurrency": 6}}
    with start("run", write_toml(tmp_path / "study.toml", settings), cwd=tmp_path) as process:
        try:
            server.wait_until(lambda: server.count == 7)
            assert status(path).lost_calls == 0
        finally:
            process.kill()
    monkeypatch.setattr("kibitz.engine.log.ownership._MISSED_BEATS", 0)
    assert status(path).lost_calls == 6
    monkeypatch.undo()
    server.respond = dear

    stops_at_cap(settings, path)

    assert (server.count, bill(path).calls, bill(path).doubtful_usd) == (15, 9, 0.6)
    assert bill(path).lost_calls == 6


def test_ctrl_c_counts_the_calls_that_were_sent_and_no_others(server, tmp_path, monkeypatch):
    def respond(request):
        if server.count == 10:
            os.kill(os.getpid(), signal.SIGINT)
        return hangs_after_one(server)(request)

    monkeypatch.setattr("kibitz.engine.runtime.session.GRACE_S", 0)
    server.respond, path = respond, tmp_path / "run.db"

    with pytest.raises(KeyboardInterrupt):
        run(fifty(server, 2), path)

    assert (server.count, bill(path).lost_calls, bill(path).doubtful_usd) == (10, 9, 0.9)


@pytest.mark.parametrize(
    "respond",
    [
        lambda _: Gate().wait(),
        lambda _: Raw(504),
        lambda _: Raw(200, {"error": {"code": 502, "message": "The upstream broke off"}}),
        lambda _: Raw(200, {"error": {"code": 429, "message": "Provider returned error"}}),
        with_usage(None),
        with_usage({"prompt_tokens": 0, "completion_tokens": 0}),
    ],
    ids=[
        "time-out",
        "gateway time-out",
        "error in a 200",
        "429 in a 200",
        "no usage",
        "usage of zero",
    ],
)
def test_a_call_of_unknown_cost_stays_counted_at_its_worst_case(server, tmp_path, respond, hasty):
    server.respond, path = respond, tmp_path / "run.db"

    stops_at_cap(fifty(server, 1, timeout_s=0.1), path)
    stops_at_cap(fifty(server, 1), path)

    assert (bill(path).usd, bill(path).doubtful_usd) == (0, 1)
    assert 0 < server.count <= 10


def test_a_refused_or_unsent_call_costs_nothing(server, tmp_path, hasty):
    failures, path = [error(500), error(429), error(503)] * 2, tmp_path / "run.db"
    server.stop()
    with pytest.raises(RunSuspended, match="Cannot connect"):
        run(fifty(server, 1, attempts=1), path)
    server.start().respond = lambda request: failures.pop() if failures else dear(request)

    stops_at_cap(fifty(server, 1), path)

    assert (bill(path).calls, bill(path).doubtful_usd) == (10, 0)


def test_a_cap_is_added_raised_and_removed_with_an_uncapped_runs_scores(server, tmp_path):
    server.respond, path = (
        lambda r: trader(r) if server.count <= 10 else Raw(401),
        tmp_path / "a.db",
    )
    model = {"extra_body": {"reasoning_effort": "low"}}  # So that its limit does not fall.
    unpriced = study(server, model=model, limits={"concurrency": 1})
    priced = study(server, model=model | {"price": {"input": 0, "output": 10}})
    with pytest.raises(RunSuspended):
        run(unpriced, path)
    server.respond = trader

    # A call costs $0.0002, and its worst case at the provider's usual limit is $0.04096.
    stops_at_cap(priced | {"limits": {"usd": 0.04096 + 14 * 0.0002}}, path)
    assert bill(path).calls == 15
    stops_at_cap(priced | {"limits": {"usd": 0.04096 + 29 * 0.0002}}, path)
    assert bill(path).calls == 30
    run(priced, path)

    limits = [request.json.get("max_tokens") for request in server.requests]
    assert limits == [None] * 12 + [4096] * 20 + [None] * (server.count - 32)
    assert scores(path) == scores(run(unpriced, tmp_path / "uncapped.db"))
    assert replay(path).ok


@pytest.mark.parametrize("name", ["bo", "writer"])
def test_a_cap_with_an_unknown_price_is_refused_before_any_call(server, tmp_path, name):
    settings = study(server, model=MODEL, channels=["summary"], summary={"model": "writer"})
    settings["models"]["writer"] = dict(settings["models"]["ada"])
    del settings["models"][name]["price"]

    with pytest.raises(BadInput, match=rf"^models\.{name}: the price of .* is unknown"):
        run(settings | {"limits": {"usd": 5}}, tmp_path / "run.db")

    assert server.count == 0

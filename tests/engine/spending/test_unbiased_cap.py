"""A cap may lower a call's output limit, and still leaves replies as long as they would be."""

import asyncio
import json
from dataclasses import replace
from random import Random

import pytest

from kibitz.analysis import report
from kibitz.engine import RunSuspended, run
from kibitz.engine.log.reader import Store
from kibitz.replay import replay
from support.brains import steady, trader
from support.providers import bill, crowd, cuts, error, limit_of, logged, with_more_usage, writes
from support.server import Answer, Raw
from support.studies import scores

# A call with this limit holds $0.96, so $4 is tight for any crowd.
OWN = {"max_tokens": 64_000}


def limits(server, start=0):
    return {limit_of(request) for request in server.requests[start:]}


@pytest.mark.parametrize("model", [{}, OWN], ids=["no limit", "own limit"])
def test_with_ample_money_calls_are_sent_as_with_no_cap(server, tmp_path, model):
    server.respond = steady

    run(crowd(server, 1000, rollouts=20, **model), tmp_path / "run.db")

    assert limits(server) == {model.get("max_tokens")}


def lengths(path):
    return [reply["usage"]["output"] for reply in logged(path, "replied")]


def warnings(path):
    return [line for line in report(path).headline.sentences() if "drawn again" in line]


def test_a_limit_falls_after_a_reply_and_stays_at_twice_the_longest(server, tmp_path):
    server.respond = writes(lambda _: 3000 if server.count == 1 else 20)

    run(crowd(server, 4, **OWN), tmp_path / "run.db")

    assert limit_of(server.requests[0]) == 64_000
    assert min(limits(server)) == 6000


def test_replies_in_play_say_nothing_about_those_of_a_reader(server, tmp_path):
    server.respond = trader
    settings = crowd(server, 4, rollouts=10, **OWN) | {"rounds": 2, "channels": ["full"]}

    run(settings, tmp_path / "run.db")

    reading = [limit_of(request) for request in server.requests if "list_history" in request.tools]
    assert reading[0] == 64_000
    assert min(limits(server)) < 64_000


@pytest.mark.parametrize("model", [{}, OWN], ids=["no limit", "own limit"])
@pytest.mark.parametrize("ending", ["length", "stop"])
def test_a_sampled_model_keeps_its_share_of_long_replies(server, tmp_path, model, ending):
    dice, path = Random(0), tmp_path / "run.db"

    async def respond(request):
        needed = 6000 if server.count > 190 and dice.random() < 0.55 else 60
        await asyncio.sleep(0.1 if server.count < 220 else 0)  # So that all the games are in play.
        if needed > (limit := limit_of(request) or needed):
            return Answer("So", finish=ending, output_tokens=limit)
        return replace(steady(request), output_tokens=needed)

    server.respond = respond

    run(crowd(server, 12, rollouts=60, days=2, **model), path)

    by_stream = {}
    with Store(path) as store:
        for stream, body in store.query("SELECT stream, body FROM events ORDER BY id"):
            by_stream.setdefault(stream, []).append(json.loads(body))
    played_for_a_cut = [
        next(later for later in events[at:] if later["kind"] == "replied")["usage"]["output"]
        for events in by_stream.values()
        for at, event in enumerate(events)
        if event.get("fault") == "lowered_limit"
    ]
    assert set(played_for_a_cut) == {6000}
    assert any(event.get("fault") == "too_short" for event in logged(path, "failed"))
    assert logged(path, "missed") == warnings(path) == []
    assert bill(path).usd <= 12
    assert replay(path).ok


def test_a_long_reply_that_never_comes_again_costs_100_draws_and_is_reported(server, tmp_path):
    server.respond, path = writes(lambda _: 39_000 if server.count == 60 else 20), tmp_path / "a.db"

    run(crowd(server, 2, rollouts=20, max_tokens=40_000), path)

    faults = [event["fault"] for event in logged(path, "failed") if event["cause"] == "rejected"]
    assert faults == ["lowered_limit"] + ["too_short"] * 99 + ["never_longer"]
    assert set(lengths(path)) == {20}
    assert len(warnings(path)) == 1


ALONE = {"rollouts": 1, "max_tokens": 10_000, "price": {"input": 0, "output": 15}}
"""With $0.29, its limit falls to 8,192."""


def nearly_free(respond):
    return lambda request: with_more_usage(respond(request), request, cost=1e-6)


@pytest.mark.parametrize("cap", [0.29, None])
def test_a_resume_goes_on_drawing_for_a_longer_reply(server, tmp_path, cap):
    answer, path = writes(lambda _: 9000 if server.count in (3, 9) else 20), tmp_path / "run.db"
    server.respond = lambda request: Raw(401) if server.count == 6 else answer(request)
    with pytest.raises(RunSuspended):
        run(crowd(server, 0.29, **ALONE), path)

    run(crowd(server, cap and 2 * cap, **ALONE), path)

    assert lengths(path)[:4] == [20, 20, 9000, 20]


@pytest.mark.parametrize("counted", [0, 7600], ids=["none", "too few"])
def test_a_cut_reply_whose_tokens_are_miscounted_trims_nothing(server, tmp_path, counted):
    def respond(request):
        if server.count == 3:
            return Answer("So", finish="length", output_tokens=counted)
        return replace(steady(request), output_tokens=9000 if server.count == 5 else 20)

    server.respond = nearly_free(respond)

    path = run(crowd(server, 0.29, **ALONE), tmp_path / "run.db")

    assert (lengths(path)[:3], logged(path, "trimmed")) == ([20, 20, 9000], [])


def test_reasoning_outside_the_limit_does_not_make_a_redraw_longer(server, tmp_path):
    def respond(request):
        said, thought = {3: (8192, 100), 4: (20, 9000), 5: (9000, 0)}.get(server.count, (20, 0))
        answer = Answer("So", finish="length") if server.count == 3 else steady(request)
        answer = replace(answer, output_tokens=said + thought)
        usage = {"completion_tokens_details": {"reasoning_tokens": thought}, "cost": 1e-6}
        return with_more_usage(answer, request, **usage)

    server.respond = respond

    path = run(crowd(server, 0.29, **ALONE), tmp_path / "run.db")

    assert lengths(path)[:3] == [20, 20, 9000]


def test_a_seeded_model_gets_a_new_seed_once_its_redraw_was_too_short(server, tmp_path):
    server.respond = nearly_free(writes(lambda _: 9000 if server.count in (3, 9) else 20))

    run(crowd(server, 0.29, seed=1, **ALONE), tmp_path / "run.db")

    cut, *redraws = (request.json["seed"] for request in server.requests[2:8])
    assert redraws[0] == cut
    assert len(set(redraws)) == len(redraws)


def shows_reasoning_once(server):
    def respond(request):
        details = {"reasoning_tokens": 5 * (server.count == 1)}
        return with_more_usage(steady(request), request, completion_tokens_details=details)

    return respond


@pytest.mark.parametrize(
    ("model", "falls"),
    [
        ({"id": "openrouter/thinker"}, False),
        ({"extra_body": {"reasoning_effort": "low"}}, False),
        ({"extra_body": {"thinking": {"budget_tokens": 2000}}}, False),
        ({"id": "openai/o", "protocol": "chat", "extra_body": {"reasoning_effort": "low"}}, True),
        ({}, True),
    ],
    ids=["a share of the limit", "effort at a gateway", "budget", "effort at OpenAI", "shown"],
)
def test_a_limit_that_may_steer_reasoning_never_falls(server, tmp_path, model, falls):
    server.respond = shows_reasoning_once(server)

    run(crowd(server, 4, rollouts=12, **OWN, **model), tmp_path / "run.db")

    assert (limits(server) != {64_000}) == falls


def test_the_longest_reply_is_remembered_on_resume(server, tmp_path):
    server.respond = writes(lambda _: 3000 if server.count == 1 else 20)
    answer, path = server.respond, tmp_path / "run.db"
    server.respond = lambda request: Raw(401) if server.count == 2 else answer(request)
    with pytest.raises(RunSuspended):
        run(crowd(server, 4, **OWN) | {"limits": {"usd": 4, "concurrency": 1}}, path)

    run(crowd(server, 4, **OWN), path)

    assert min(limits(server)) == 6000


def test_with_no_money_for_a_longer_reply_the_run_stops(server, tmp_path):
    server.respond, path = writes(lambda _: 20 if server.count < 4 else 90_000), tmp_path / "a.db"

    with pytest.raises(RunSuspended, match=r"Raise limits\.usd"):
        run(crowd(server, 1.5, rollouts=20), path)

    assert logged(path, "missed") == []
    assert bill(path).usd <= 1.5


@pytest.mark.parametrize(
    "refusal",
    ["max_tokens is above the maximum", "This model's maximum context length is 9000 tokens"],
)
@pytest.mark.parametrize(("cap", "late_room"), [(10, 300), (1, 600)], ids=["ample", "tight"])
def test_a_server_that_refuses_a_lowered_limit_has_no_prompt_trimmed(
    server, tmp_path, refusal, cap, late_room
):
    def respond(request):
        room = 3000 if len(request.messages) < 6 else late_room
        return error(400, refusal) if (limit_of(request) or 0) > room else steady(request)

    server.respond = steady
    free = run(crowd(server, rollouts=8, days=5), tmp_path / "free.db")
    server.respond = respond

    path = run(crowd(server, cap, rollouts=8, days=5), tmp_path / "run.db")

    assert max(limits(server) - {None}) > 3000
    assert (scores(path), logged(path, "trimmed")) == (scores(free), [])


@pytest.mark.parametrize("most", [10**6, 16_384])
def test_a_providers_own_limit_cuts_one_reply_in_the_whole_run(server, tmp_path, most):
    def respond(request):
        if (limit_of(request) or 0) > most:
            return error(400, "max_tokens is above the maximum")
        return Raw(401) if server.count == 8 else answer(request)

    # The reply that is drawn again is short, and later ones are ever longer.
    lengths = {2: 5000, 7: 9000, 12: 15_000}
    answer = writes(lambda _: lengths.get(server.count, 20), own_limit=4096)
    server.respond, path = respond, tmp_path / "run.db"
    with pytest.raises(RunSuspended):
        run(crowd(server, rollouts=1, days=14), path)

    run(crowd(server, rollouts=1, days=14), path)

    assert len(cuts(path)) == 1
    assert min(limits(server, 2)) == min(most, 65_536)


@pytest.mark.slow
@pytest.mark.parametrize(("rollouts", "limits_it"), [(10, True), (200, False)])
def test_a_trace_of_redrawn_replies_is_no_limit_of_the_headline(
    server, tmp_path, rollouts, limits_it
):
    server.respond = writes(lambda _: 5000 if server.count == 2 else 20, own_limit=4096)

    path = run(crowd(server, rollouts=rollouts, days=8), tmp_path / "run.db")

    assert bool(warnings(path)) == limits_it
    assert sum("drawn again" in line for line in report(path).caveats) == 1


def test_a_cap_that_was_passed_says_by_how_much_and_why(server, tmp_path):
    server.respond = lambda request: replace(steady(request), output_tokens=100_000)

    passed = r"passes the cap of \$0\.5 by \$1\.0\d, because .* wrote past its output limit"
    with pytest.raises(RunSuspended, match=passed):
        run(crowd(server, 0.5, rollouts=2, max_tokens=200), tmp_path / "run.db")

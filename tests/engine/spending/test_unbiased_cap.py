"""Drawing a cut reply again favours short replies, so calls keep their room."""

import asyncio
from dataclasses import replace

import pytest

from kibitz.analysis import report
from kibitz.analysis.caveats import of_redraws
from kibitz.engine import RunSuspended, run
from kibitz.engine.log.events import Failed
from kibitz.engine.spending.bill import Charge
from kibitz.replay import replay
from support.brains import steady
from support.providers import bill, crowd, cuts, error, limit_of, logged, with_more_usage, writes
from support.server import Gate, Raw

# A call with this limit holds $0.96, so $4 is tight for any crowd.
OWN = {"max_tokens": 64_000}


def limits(server, start=0):
    return {limit_of(request) for request in server.requests[start:]}


@pytest.mark.parametrize("model", [{}, OWN], ids=["no limit", "own limit"])
def test_with_ample_money_calls_are_sent_as_with_no_cap(server, tmp_path, model):
    server.respond = steady

    run(crowd(server, 1000, rollouts=20, **model), tmp_path / "run.db")

    assert limits(server) == {model.get("max_tokens")}


def test_a_limit_falls_only_after_many_short_replies_in_each_round(server, tmp_path):
    server.respond = steady
    settings = crowd(server, 4, rollouts=10, **OWN) | {"rounds": 2, "channels": ["none"]}

    path = run(settings, tmp_path / "run.db")

    for number in (1, 2):
        replies = (event for event in logged(path, "replied") if event["round"] == number)
        sent = [reply["fields"]["max_tokens"] for reply in replies]
        assert sent.count(64_000) >= 16
        assert min(sent) == 16_384


def test_short_replies_prove_nothing_while_an_older_call_is_out(server, tmp_path):
    async def respond(request):
        if server.count == 2:
            await others_done.wait()
        elif server.count == 30:
            others_done.open()
        return steady(request)

    server.respond, others_done = respond, Gate()

    run(crowd(server, 5, rollouts=15, timeout_s=60, **OWN), tmp_path / "run.db")

    assert set(map(limit_of, server.requests[:30])) == {64_000}


def shows_reasoning_once(server):
    def respond(request):
        details = {"reasoning_tokens": 5 * (server.count == 1)}
        return with_more_usage(steady(request), request, completion_tokens_details=details)

    return respond


@pytest.mark.parametrize(
    ("brain", "model"),
    [
        (shows_reasoning_once, {}),
        (lambda _: steady, {"extra_body": {"reasoning_effort": "low"}}),
        (lambda _: steady, {"extra_body": {"thinking": {"budget_tokens": 2000}}}),
    ],
    ids=["shown", "effort", "budget"],
)
def test_the_limit_of_a_model_that_reasons_never_falls(server, tmp_path, brain, model):
    server.respond = brain(server)

    run(crowd(server, 4, rollouts=12, **OWN, **model), tmp_path / "run.db")

    assert limits(server) == {64_000}


@pytest.mark.parametrize(("tokens", "redrawn"), [(5000, 1), (3000, 0)], ids=["cut", "near"])
def test_after_one_long_reply_no_limit_is_lowered_again_even_on_resume(
    server, tmp_path, tokens, redrawn
):
    server.respond, path = writes(lambda _: tokens if server.count == 3 else 20), tmp_path / "a.db"
    # Too little for a call with no limit, so calls have the provider's usual one.
    with pytest.raises(RunSuspended, match=r"Raise limits\.usd"):
        run(crowd(server, 1, rollouts=1, days=8), path)
    with pytest.raises(RunSuspended, match=r"Raise limits\.usd"):
        run(crowd(server, 1.5, rollouts=1, days=8), path)

    run(crowd(server, 3, rollouts=1, days=8), path)

    assert list(map(limit_of, server.requests)) == [4096] * 3 + [None] * (server.count - 3)
    told = [line for line in report(path).headline.sentences() if "drawn again" in line]
    assert len(cuts(path)) == len(told) == redrawn
    assert replay(path).ok


def test_a_limit_that_is_lowered_for_want_of_money_is_tried_on_one_call_at_a_time(server, tmp_path):
    server.respond, path = writes(lambda _: 20 if server.count < 4 else 5000), tmp_path / "run.db"

    with pytest.raises(RunSuspended, match=r"Raise limits\.usd"):
        run(crowd(server, 1.5, rollouts=20), path)

    assert len(cuts(path)) == 1


def test_calls_that_wait_for_money_at_the_first_cut_get_full_room(server, tmp_path):
    async def respond(request):
        if is_lowered := limit_of(request) < 64_000:
            await asyncio.sleep(0.05)
        return writes(lambda _: 20_000 if is_lowered else 20)(request)

    server.respond = respond

    path = run(crowd(server, 6, rollouts=30, **OWN), tmp_path / "run.db")

    # Half of the cap holds twelve calls at the lowered limit.
    assert 1 <= len(cuts(path)) <= 12
    assert bill(path).usd <= 6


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


def test_a_trace_of_redrawn_replies_is_no_limit_of_the_headline():
    cut = [Failed("ada", "m", "rejected", "", fault="lowered_limit")]

    found = [next(of_redraws(cut, [Charge("replied", model="m")] * n)) for n in (500, 5000)]

    assert [matters for _, matters in found] == [True, False]


def test_a_cap_that_was_passed_says_by_how_much_and_why(server, tmp_path):
    server.respond = lambda request: replace(steady(request), output_tokens=100_000)

    passed = r"passes the cap of \$0\.5 by \$1\.0\d, because .* wrote past its output limit"
    with pytest.raises(RunSuspended, match=passed):
        run(crowd(server, 0.5, rollouts=2, max_tokens=200), tmp_path / "run.db")

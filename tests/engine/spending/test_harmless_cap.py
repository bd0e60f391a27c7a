"""A cap stops what would pass it, and changes nothing else."""

import json
from dataclasses import replace

import pytest

from kibitz.engine import RunSuspended, run
from kibitz.replay import replay
from support.brains import steady
from support.providers import bill, logged
from support.render import rendered
from support.server import Answer, Gate, Raw
from support.studies import scores, study

PRICE = {"input": 2.5, "output": 15}


def crowd(server, usd=None, rollouts=40, days=3, **model):
    settings = study(
        server, ["ada"], days=days, rounds=1, conditions=["social"], model={"price": PRICE} | model
    )
    return settings | {"rollouts": rollouts, "limits": {"usd": usd}}


def limit_of(request):
    return next((n for key, n in request.json.items() if key.startswith("max_")), None)


def writes(tokens, own_limit=None):
    """A faultless player that needs `tokens(request)`, at a server that honours its limit."""

    def respond(request):
        needed, limit = tokens(request), limit_of(request) or own_limit
        if limit and needed > limit:
            return Answer("So", finish="length", output_tokens=limit)
        return replace(steady(request), output_tokens=needed)

    return respond


def with_more_usage(answer, request, **usage):
    body = json.loads(rendered(answer, request)[0])
    return Raw(200, body | {"usage": body["usage"] | usage})


def cuts(path):
    return [event for event in logged(path, "failed") if event.get("fault", "").endswith("_limit")]


@pytest.mark.parametrize("model", [{}, {"max_tokens": 32_000}], ids=["no limit", "own limit"])
def test_a_spell_of_504s_loses_few_calls_and_the_study_ends(server, tmp_path, model):
    server.respond = steady
    free = run(crowd(server, **model), tmp_path / "free.db")
    starts_at, began = server.count + 50, []

    def respond(request):
        if server.count >= starts_at:
            began.append(request.at)
        return Raw(504) if began and request.at < began[0] + 1.5 else steady(request)

    server.respond = respond
    cap = 3 * bill(free).usd

    path = run(crowd(server, cap, **model), tmp_path / "run.db")

    assert scores(path) == scores(free)
    # Those in flight when it began, and then one at a time.
    assert 4 <= bill(path).lost_calls <= 40 + 8
    assert bill(path).usd + bill(path).doubtful_usd <= cap


def test_504s_without_end_suspend_the_run_with_their_own_message(server, tmp_path, monkeypatch):
    monkeypatch.setattr("kibitz.agents.models.slow_start._SHORTEST_OUTAGE_S", 0.3)
    server.respond = lambda _: Raw(504)

    with pytest.raises(RunSuspended, match="HTTP 504"):
        run(crowd(server, 50), tmp_path / "run.db")

    assert server.count <= 6


def test_a_first_call_that_hangs_does_not_hold_up_the_others(server, tmp_path, monkeypatch):
    async def respond(request):
        if server.count == 1:
            await others_sent.wait()
        elif server.count == 10:
            others_sent.open()
        return steady(request)

    monkeypatch.setattr("kibitz.agents.models.slow_start._LONGEST_PAUSE_S", 0.05)
    server.respond, others_sent = respond, Gate()

    path = run(crowd(server, 50, rollouts=10, timeout_s=20), tmp_path / "run.db")

    assert bill(path).lost_calls == 0


@pytest.mark.parametrize("protocol", ["chat", "responses"])
def test_a_large_cap_finds_a_reasoning_models_length_at_little_cost(server, tmp_path, protocol):
    server.respond = writes(lambda _: 20_000)
    free = run(crowd(server, protocol=protocol), tmp_path / "free.db")

    path = run(crowd(server, 1000, protocol=protocol), tmp_path / "run.db")

    assert scores(path) == scores(free)
    assert bill(path).usd < 1.05 * bill(free).usd
    assert replay(path).ok


def test_doubaos_own_limit_is_raised_once_and_is_never_the_agents_fault(server, tmp_path):
    def respond(request):
        if (limit_of(request) or 0) >= 5_300:
            return replace(steady(request), output_tokens=5_300)
        # Its default of 4,096 leaves the reasoning out.
        cut = Answer("So", finish="length", output_tokens=4096 + 333)
        return with_more_usage(cut, request, completion_tokens_details={"reasoning_tokens": 333})

    server.respond = steady
    free = run(crowd(server, rollouts=3), tmp_path / "free.db")
    server.respond = respond
    settings = crowd(server, rollouts=3, id="doubao/seed") | {"limits": {"concurrency": 1}}

    path = run(settings, tmp_path / "run.db")

    assert scores(path) == scores(free)
    assert 1 <= len(cuts(path)) <= 3
    assert logged(path, "missed") == logged(path, "trimmed") == []


def test_a_reply_that_runs_on_once_raises_no_other_calls_limit(server, tmp_path):
    server.respond = writes(lambda _: 10**6 if server.count in (3, 4) else 20)

    run(crowd(server, 1000, rollouts=1), tmp_path / "run.db")

    assert list(map(limit_of, server.requests[:6])) == [4096, 4096, 4096, 8192, 16_384, 4096]


def dearer_host(request):
    answer = replace(steady(request), output_tokens=100)
    usd = 30 * (len(request.raw) // 4 * PRICE["input"] + 100 * PRICE["output"]) / 1e6
    return with_more_usage(answer, request, cost=usd)


@pytest.mark.parametrize(
    "respond",
    [lambda request: replace(steady(request), output_tokens=30_000), dearer_host],
    ids=["reasoning outside the limit", "dearer host"],
)
def test_bills_above_the_worst_case_do_not_pass_the_cap(server, tmp_path, respond):
    server.respond, path = respond, tmp_path / "run.db"

    with pytest.raises(RunSuspended, match=r"Raise limits\.usd"):
        run(crowd(server, 3, rollouts=200, max_tokens=100), path)

    assert 2 < bill(path).usd <= 3


def test_a_server_that_bills_the_whole_limit_for_every_lost_call_stays_within_the_cap(
    server, tmp_path, hasty
):
    billed = []

    def respond(request):
        is_lost = server.count > 20 and server.count % 3
        tokens = limit_of(request) if is_lost else 20
        billed.append((len(request.raw) // 4 * PRICE["input"] + tokens * PRICE["output"]) / 1e6)
        return Raw(504) if is_lost else steady(request)

    server.respond = respond

    with pytest.raises(RunSuspended, match=r"Raise limits\.usd"):
        run(crowd(server, 1.5), tmp_path / "run.db")

    assert 0.75 < sum(billed) <= 1.5


@pytest.mark.parametrize("model", [{}, {"max_tokens": 32_000}], ids=["no limit", "own limit"])
def test_twice_the_cost_changes_no_score_and_leaves_every_episode_in_flight(
    server, tmp_path, model
):
    # One move in each game is far longer than any before it.
    server.respond = answer = writes(lambda request: 1500 if len(request.messages) == 14 else 60)
    free = run(crowd(server, days=8, **model), tmp_path / "free.db")
    asked, all_asked = [], Gate()

    async def in_step(request):
        """Answers no third move until all forty are in flight."""
        if len(request.messages) == 6:
            asked.append(request)
            if len(asked) == 40:
                all_asked.open()
            await all_asked.wait()
        return answer(request)

    server.respond = in_step
    settings = crowd(server, 2 * bill(free).usd, days=8, timeout_s=20, **model)

    path = run(settings, tmp_path / "run.db")

    assert (scores(path), logged(path, "missed"), bill(path).lost_calls) == (scores(free), [], 0)
    assert cuts(path)
    assert replay(path).ok


def test_a_limit_that_a_budget_for_thinking_rests_on_never_falls(server, tmp_path):
    thinking = {"thinking": {"type": "enabled", "budget_tokens": 2000}}
    server.respond = steady

    run(crowd(server, 1, rollouts=3, max_tokens=3000, extra_body=thinking), tmp_path / "run.db")

    assert set(map(limit_of, server.requests)) == {3000}

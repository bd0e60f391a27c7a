"""A cap stops what would pass it, and changes nothing else."""

from dataclasses import replace

import pytest

from kibitz.engine import RunSuspended, run
from kibitz.replay import replay
from support.brains import steady
from support.providers import PRICE, bill, crowd, cuts, limit_of, logged, with_more_usage, writes
from support.server import Answer, Gate, Raw
from support.studies import scores


@pytest.mark.slow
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
    cap = 50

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


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.parametrize("model", [{}, {"max_tokens": 32_000}], ids=["no limit", "own limit"])
def test_twice_the_cost_changes_no_score(server, tmp_path, model):
    # One move in each game is far longer than any before it.
    server.respond = writes(lambda request: 1500 if len(request.messages) == 14 else 60)
    free = run(crowd(server, days=8, **model), tmp_path / "free.db")

    path = run(crowd(server, 2 * bill(free).usd, days=8, **model), tmp_path / "run.db")

    assert (scores(path), logged(path, "missed"), bill(path).lost_calls) == (scores(free), [], 0)
    assert replay(path).ok

import asyncio
from collections import Counter, defaultdict
from random import Random
from statistics import fmean, stdev

import pytest

from kibitz.analysis import export, report
from kibitz.engine import run
from kibitz.replay import replay
from support.brains import trader
from support.cli import kibitz
from support.server import Answer
from support.studies import scores, study, write_toml


def worlds(out):
    """The seeds that were played in each (repeat, round)."""
    repeats = {row["trial"]: row["repeat"] for row in export(out, "episodes")}
    found = defaultdict(set)
    for event in export(out, "events"):
        if event["kind"] == "started":
            found[repeats[event["trial"]], event["round"]].add(event["seed"])
    return found


@pytest.mark.parametrize("m", [1, 2])
def test_an_agent_alone_gets_as_many_rollouts_as_the_whole_group(tmp_path, m):
    agents = dict.fromkeys("abcde", "script/idle")
    settings = study(agents=agents, days=1, rollouts=m, conditions=["social", "self", "solo"])

    rollouts = defaultdict(list)
    for row in export(run(settings, tmp_path / "run.db"), "episodes"):
        rollouts[row["condition"], row["agent"], row["round"]].append(row["rollout"])

    assert {cell: sorted(found) for cell, found in rollouts.items()} == {
        (condition, agent, number): list(range(1, count + 1))
        for condition, count in [("social", m), ("self", 5 * m), ("solo", m)]
        for agent in agents
        for number in (1, 2)
    }


def test_reported_spending_includes_reading_and_summaries(server, tmp_path):
    def respond(request):
        answer = trader(request)
        return Answer(answer.text, answer.calls, input_tokens=1000, output_tokens=10)

    server.respond = respond
    priced = {"price": {"input": 1.0, "output": 100.0}}
    settings = study(server, model=priced, channels=["summary"], summary={"model": "ada"})
    out = run(settings, tmp_path / "run.db")

    spent, calls = report(out).spending, list(export(out, "calls"))
    assert sum(row.calls for row in spent) == len(calls) == server.count
    assert {row.condition: row.calls for row in spent} == Counter(c["condition"] for c in calls)
    assert {call["purpose"] for call in calls} == {"play", "read", "summary"}
    for row in spent:
        assert (row.input_tokens, row.output_tokens) == (1000 * row.calls, 10 * row.calls)
        assert row.usd == pytest.approx(0.002 * row.calls)


@pytest.mark.slow
def test_players_that_ignore_history_show_no_effect(tmp_path):
    agents = {"dice": "script/random", "fixed": "script/greedy", "idle": "script/idle"}
    out = run(study(agents=agents, rounds=3, repeats=20), tmp_path / "run.db")

    dice, fixed, _ = report(out).effects
    assert fixed.delta == 0
    assert dice.low < 0 < dice.high

    later = defaultdict(list)
    for row in export(out, "episodes"):
        if row["round"] > 1:
            later[row["agent"], row["condition"]].append(row["score"])
    assert stdev(later["fixed", "social"]) > 0
    means = fmean(later["dice", "social"]), fmean(later["dice", "self"])
    assert (dice.social, dice.control) == pytest.approx(means)
    assert dice.delta == pytest.approx(means[0] - means[1])


def test_no_two_repeats_rounds_or_study_seeds_share_a_world(tmp_path):
    seeds = []
    for seed in (1, 2):
        out = run(study(days=1, rounds=3, repeats=3, seed=seed), tmp_path / f"{seed}.db")
        seeds += worlds(out).values()

    assert [len(played) for played in seeds] == [1] * 18
    assert len(set().union(*seeds)) == 18


def test_fixed_worlds_stay_for_a_repeat_and_differ_between_repeats(tmp_path):
    options = {"drugwars": {"days": 1, "worlds": "fixed"}}
    played = worlds(run(study(rounds=3, repeats=2, options=options), tmp_path / "run.db"))

    assert played[1, 1] == played[1, 2] == played[1, 3]
    assert played[2, 1] == played[2, 2] == played[2, 3] != played[1, 1]


def five_rollouts(server, **settings):
    return study(server, ["ada"], days=1, rounds=1, rollouts=5, conditions=["social"], **settings)


def test_identical_prompts_each_get_and_keep_their_own_reply(server, tmp_path):
    def respond(request):
        if len(request.messages) == 2:
            return Answer(calls=[("bank_deposit", {"amount": 100 * server.count})])
        return Answer(calls=[("travel", {"location": "ghetto"})])

    server.respond = respond
    out = run(five_rollouts(server), tmp_path / "run.db")
    server.stop()

    openings = [request.raw for request in server.requests if len(request.messages) == 2]
    assert (len(openings), len(set(openings))) == (5, 1)
    assert len(set(scores(out).values())) == 5
    verdict = replay(out)
    assert (verdict.ok, verdict.calls) == (True, 10)
    assert not any("seed" in request.json for request in server.requests)


def test_a_sampling_seed_differs_by_rollout_and_repeat(server, tmp_path):
    server.respond = lambda _: Answer(calls=[("travel", {"location": "ghetto"})])
    run(five_rollouts(server, model={"seed": 7}, repeats=2), tmp_path / "run.db")

    assert len({request.json["seed"] for request in server.requests}) == server.count == 10


@pytest.mark.slow
def test_timing_and_hash_seed_change_no_prompt_or_score(server, tmp_path):
    delays = Random(13)

    async def unevenly(request):
        await asyncio.sleep(delays.random() / 100)
        return trader(request)

    received, results, arrivals = [], [], []
    for concurrency, respond in [(1, trader), (32, unevenly)]:
        server.respond = respond
        settings = study(
            server,
            {"ada": None, "bo": None, "cy": "script/random"},
            days=2,
            channels=["full", "top-1"],
            limits={"concurrency": concurrency},
        )
        file = write_toml(tmp_path / f"{concurrency}.toml", settings)
        done = kibitz("run", file, cwd=tmp_path, env={"PYTHONHASHSEED": str(concurrency)})
        assert done.returncode == 0, done.stderr
        arrivals.append([request.raw for request in server.requests])
        received.append(Counter(arrivals[-1]))
        results.append(list(export(file.with_suffix(".db"), "episodes")))
        server.requests.clear()

    assert arrivals[0] != arrivals[1]
    assert received[0] == received[1]
    assert results[0] == results[1]

"""What keeps a long or wide study from costing more for each episode."""

import asyncio
import gc
import pickle
from collections import Counter
from itertools import accumulate

import pytest

from kibitz.analysis import export
from kibitz.engine import RunSuspended, run
from kibitz.engine.channel import Record
from kibitz.engine.errors import Suspension
from kibitz.engine.history.records import KeptTraces, OnDemand
from kibitz.engine.log.events import Place
from kibitz.engine.log.reader import Store
from kibitz.engine.runtime.round import RoundPlayer
from kibitz.engine.runtime.session import resume
from kibitz.engine.study.load import load
from kibitz.replay import replay
from support.brains import trader
from support.essays import essays, respond
from support.leagues import FIVE, league
from support.server import Answer, Gate, ModelServer, Raw
from support.studies import study, write_toml

WITNESS = """
from kibitz.engine import Document


def described(earlier):
    records = [(r.label, r.rollout, r.score, r.rank, r.trace.id) for r in earlier.records]
    return repr([earlier.leaderboard.text, records, [trace.text for trace in earlier.traces]])


def channel(past):
    if past.latest.number in (1, 4):
        yield Document(described(past.rounds[0]), "", round=1)
"""


def test_a_past_is_made_once_and_only_when_looked_at():
    made = []
    past = OnDemand(lambda: made.append(1) or [1, 2, 3])
    assert not made
    assert (len(past), past[-1], past[1:], [*reversed(past)]) == (3, 3, [2, 3], [3, 2, 1])
    assert pickle.loads(pickle.dumps(past)) == past == [1, 2, 3]
    assert made == [1]


def test_a_second_search_loads_only_the_traces_beyond_the_trials_room():
    loaded = []

    def load(place):
        loaded.append(place.round)
        return str(place.round) * 400_000

    traces = KeptTraces(load, trials=32)
    for number in (1, 2, 3) * 2:
        assert traces.at(Place("trial", number, "play/ada/1")) == str(number) * 400_000
    assert loaded == [1, 2, 3, 3]


def alive(kind):
    gc.collect()
    return sum(type(thing) is kind for thing in gc.get_objects())


@pytest.mark.slow
@pytest.mark.parametrize(("channel", "rounds_held"), [("top-1", 2), ("full", 29)])
def test_a_trial_holds_only_the_rounds_that_its_channel_uses(
    server, tmp_path, channel, rounds_held
):
    held = []

    def respond(request):
        if request.model == "model-bo" and not held:
            with Store(tmp_path / "run.db") as store:
                if store.last(Place(f"drugwars/social/{channel}/1", 30, "play/bo/1")):
                    held.append(alive(Record) - before)
        return trader(request)

    server.respond, before = respond, alive(Record)
    agents = {"ada": "script/greedy", "bo": None}
    settings = study(server, agents, days=1, rounds=30, conditions=["social"], channels=[channel])

    run(settings, tmp_path / "run.db")

    assert held == [2 * rounds_held]


@pytest.mark.slow
@pytest.mark.parametrize("seats", ["alone", "at tables"])
def test_a_round_read_back_from_the_log_is_as_it_was_published(server, tmp_path, seats):
    (tmp_path / "witness.py").write_text(WITNESS)
    agents = dict.fromkeys(FIVE, "script/random") | {"ed": None}
    settings = {"channels": ["witness.py:channel"], "rounds": 5, "rollouts": 3}
    if seats == "alone":
        settings = study(server, agents, days=2, conditions=["social"], **settings)
    else:
        settings = league(server, agents, options={"turn_cap": 1}, **settings)

    path = run(write_toml(tmp_path / "study.toml", settings))

    offers = (event for event in export(path, "events") if event["kind"] == "offered")
    shown = {event["round"]: event["newest"] for event in offers if event["newest"]}
    assert list(shown) == [2, 5]
    assert shown[5] == shown[2]
    assert replay(path).ok


def most_under_way(path, opening, closing):
    """In the order of writing, the most that had begun and not ended."""
    with Store(path) as store:
        kinds = store.query("SELECT kind FROM events ORDER BY id")
        return max(accumulate((kind == opening) - (kind == closing) for (kind,) in kinds))


@pytest.mark.slow
@pytest.mark.parametrize("many", ["rollouts", "repeats"])
def test_episodes_begin_only_as_fast_as_their_calls_can_be_made(server, tmp_path, many):
    server.respond = trader
    settings = study(server, ["ada"], days=1, rounds=1, conditions=["solo"], **{many: 200})

    path = run(settings | {"limits": {"concurrency": 40}}, tmp_path / "run.db")

    assert most_under_way(path, "started", "finished") == 80
    assert len(list(export(path, "episodes"))) == 200


@pytest.mark.slow
def test_trials_that_wait_for_a_hung_model_open_no_round_and_hold_up_no_other(server, tmp_path):
    mended, open_rounds = Gate(), []

    async def hung(request):
        await mended.wait()
        return trader(request)

    def watch(progress):
        if progress.rounds_done == 100 and not open_rounds:
            open_rounds.append(alive(RoundPlayer) - before)
            mended.open()

    server.respond, before = trader, alive(RoundPlayer)
    model = {"timeout_s": 30, "attempts": 1}
    settings = study(server, days=1, rounds=1, conditions=["solo"], repeats=100, model=model)
    with ModelServer(hung) as other:
        settings["models"]["ada"]["base_url"] = other.url
        run(settings | {"limits": {"concurrency": 8}}, tmp_path / "run.db", watch=watch)

    assert open_rounds == [64]


@pytest.mark.slow
@pytest.mark.parametrize("hung", ["summary", "judge"])
def test_work_that_waits_for_a_summary_or_judge_holds_up_none_that_needs_neither(
    server, tmp_path, hung
):
    mended, ahead = Gate(), []

    async def late(request):
        await mended.wait()
        return respond(request) if hung == "judge" else Answer("A summary.")

    def watch(progress):
        if progress.rounds_done == free_rounds:
            ahead.append(progress)
            mended.open()

    model = {"timeout_s": 30, "attempts": 1}
    settings = study(server, ["ada"], days=1, conditions=["solo"], repeats=70, model=model)
    if hung == "summary":
        free_rounds = 70 * 3
        settings |= {"channels": ["summary", "none"], "summary": {"model": "other"}}
    else:
        free_rounds, judged = 70, essays(server, ["ada"], judges=["other"])
        settings |= {"arenas": [*judged["arenas"], "drugwars"], "rounds": 1}
        settings["options"] |= judged["options"]
    server.respond = lambda q: respond(q) if "write" in q.tools else trader(q)
    with ModelServer(late) as other:
        settings["models"]["other"] = {"id": "openai-compatible/model-third", "base_url": other.url}
        settings["models"]["other"] |= model
        run(settings | {"limits": {"concurrency": 8}}, tmp_path / "run.db", watch=watch)

    assert ahead


@pytest.mark.slow
def test_a_cap_that_ends_in_the_first_round_leaves_both_conditions_as_far_on(server, tmp_path):
    server.respond, path = trader, tmp_path / "run.db"
    model = {"price": {"input": 0, "output": 1000}, "max_tokens": 20}
    settings = study(server, ["ada"], days=1, repeats=300, model=model)

    with pytest.raises(RunSuspended):
        run(settings | {"limits": {"concurrency": 4, "usd": 10}}, path)

    played = Counter(row["condition"] for row in export(path, "episodes"))
    assert 20 < played["self"] < 300
    assert abs(played["social"] - played["self"]) <= 8


def test_an_outage_is_not_found_out_anew_by_every_trial_that_was_waiting(server, tmp_path):
    server.respond = lambda _: Raw(503)
    settings = study(server, ["ada"], conditions=["solo"], repeats=400, model={"attempts": 1})

    with pytest.raises(RunSuspended, match="400 trial"):
        run(settings | {"limits": {"concurrency": 4}}, tmp_path / "run.db")

    assert server.count < 64


def test_a_person_is_offered_all_their_games_at_once(tmp_path):
    class Absent:
        async def ask(self, prompt):
            await asyncio.wait_for(everywhere.wait(), 30)
            raise Suspension("gone")

    everywhere, person = asyncio.Barrier(100), Absent()
    settings = study(None, {"ada": "human"}, conditions=["solo"], repeats=100)
    source = load(settings | {"limits": {"concurrency": 1}})._replace(guests={"ada": person})

    with pytest.raises(RunSuspended, match=r"100 trial.*gone"):
        resume(source, tmp_path / "run.db", None)


def test_calls_that_give_up_stop_no_model_that_is_still_working_on_an_older_one(server, tmp_path):
    failed = Gate()

    async def respond_to_one(request):
        if server.count == 1:
            await failed.wait()
        elif server.count <= 50:
            return Raw(503)
        return trader(request)

    def watch(progress):
        if server.count == 50:
            failed.open()

    server.respond, path = respond_to_one, tmp_path / "run.db"
    model = {"attempts": 1, "timeout_s": 20}
    settings = study(server, ["ada"], rounds=1, conditions=["solo"], repeats=50, model=model)

    with pytest.raises(RunSuspended, match="49 trial"):
        run(settings | {"limits": {"concurrency": 2}}, path, watch=watch)

    assert len(list(export(path, "episodes"))) == 1

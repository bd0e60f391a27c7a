import asyncio
import math
from collections import Counter

import pytest
from simulator import scenario, simulation, slips
from simulator.audit import Violation
from simulator.simulation import simulate

from kibitz.agents.models.client import Client
from kibitz.channels import builtin
from kibitz.engine import BadInput, tasks
from kibitz.engine.errors import PluginError
from kibitz.engine.log import ownership
from kibitz.engine.log.access import WAL, beside
from kibitz.engine.log.journal import Request, Stream
from kibitz.engine.plugins import returns
from kibitz.engine.runtime import scheduler, session
from kibitz.engine.spending.bill import Bill
from kibitz.replay.branches import copy

QUICK_SEEDS = (0, 2, 3, 9, 11, 13, 16, 23)
TWO = {"agents": {"ada": {"model": "ada"}, "bo": {"model": "ada"}}}


@pytest.mark.slow
def test_studies_come_through_their_faults():
    seen = Counter()

    for seed in QUICK_SEEDS:
        simulate(seed, seen)

    met = ("crash", "writes refused", "markers passed on", "copied", "renamed alone")
    met += ("forks at a round", "forks at a step", "slips in play")
    assert [name for name in met if not seen[name]] == []


@pytest.mark.slow
def test_a_seed_repeats_its_requests_in_the_same_order():
    assert simulate(3) == simulate(3) != simulate(8)


def only(monkeypatch, family="drugwars", blow="crash", move="renamed alone", forked=0, **study):
    """So that one of the first seeds meets the planted fault."""
    monkeypatch.setattr(scenario, "FAMILIES", {family: 1})
    monkeypatch.setattr(scenario, "_BLOWS", (blow,) * 5)
    monkeypatch.setattr(scenario, "_MOVES", (move,) * 4)
    monkeypatch.setattr(simulation, "_FORKED", forked)
    monkeypatch.setattr(simulation, "pick_study", lambda dice: scenario.pick_study(dice) | study)


def send_without_waiting_for_the_commit(monkeypatch):
    attempt, committed = Client._attempt, Stream.committed

    async def hasty(client, order, turn):
        order.stream.committed = lambda: asyncio.sleep(0)
        try:
            return await attempt(client, order, turn)
        finally:
            order.stream.committed = committed.__get__(order.stream)

    monkeypatch.setattr(Client, "_attempt", hasty)


def forget_the_bill_on_resuming(monkeypatch):
    only(monkeypatch)
    monkeypatch.setattr(session, "bill_of", lambda store: Bill())


def ask_again_for_a_logged_reply(monkeypatch):
    effect = Stream.effect

    async def wasteful(stream, seat, parts, tail, perform):
        if stream._log and stream.upcoming():
            await perform(Request(b"".join(parts) + tail, "", []))
        return await effect(stream, seat, parts, tail, perform)

    monkeypatch.setattr(Stream, "effect", wasteful)


def publish_traces_on_the_leaderboard_channel(monkeypatch):
    only(monkeypatch, "own", "reader", channels=["leaderboard"], conditions=["social"], **TWO)
    monkeypatch.setattr(builtin, "leaderboard", builtin.full)


def give_up_calls_soon_after_sigterm(monkeypatch):
    only(monkeypatch, blow="sigterm")
    monkeypatch.setattr(session, "TERMINATION_GRACE_S", 0)


def delete_the_side_file_of_a_renamed_run(monkeypatch):
    only(monkeypatch, move="name reused")
    monkeypatch.setattr(ownership, "keep_orphan", lambda run: beside(run, WAL).unlink(True))


def delete_the_side_file_of_a_copy(monkeypatch):
    def rejoin(run):
        if run.name != "run.db":
            beside(run, WAL).unlink(missing_ok=True)

    only(monkeypatch, move="copied")
    monkeypatch.setattr(ownership, "rejoin", rejoin)


def fork_without_the_first_round(monkeypatch):
    def forgetful(parent, kept, db, whole=copy._copy):
        whole(parent, lambda place: 0 if place.round == 1 else kept(place), db)

    only(monkeypatch, forked=1)
    monkeypatch.setattr(copy, "_copy", forgetful)


def take_any_number_for_a_score_or_text(monkeypatch):
    only(monkeypatch, "own", "reader")
    monkeypatch.setattr(slips, "MANNERS", {"returns 1e308": lambda: 1e308})
    monkeypatch.setattr(returns, "LARGEST_FIGURE", math.inf)
    monkeypatch.setattr(returns, "text", lambda value, *_: str(value))


def cancel_the_calls_in_flight_when_a_plug_in_fails(monkeypatch):
    async def outcome(one):
        try:
            return await one
        except PluginError:
            raise
        except Exception as error:
            return error

    async def hasty(work):
        async with tasks.task_group() as group:
            handles = [group.start_soon(outcome, one) for one in work]
        return [handle.return_value for handle in handles]

    only(monkeypatch, "own", "reader", limits={"concurrency": 256}, **TWO)
    monkeypatch.setattr(tasks, "outcomes", hasty)
    monkeypatch.setattr(scheduler, "outcomes", hasty)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("plant", "complaint"),
    [
        (send_without_waiting_for_the_commit, "sent before its stream was committed"),
        (forget_the_bill_on_resuming, "the cap was passed"),
        (ask_again_for_a_logged_reply, "bought again"),
        (publish_traces_on_the_leaderboard_channel, "a marker crossed"),
        (give_up_calls_soon_after_sigterm, "given up too soon"),
        (delete_the_side_file_of_a_renamed_run, "committed reply|is damaged"),
        (delete_the_side_file_of_a_copy, "committed|is damaged"),
        (fork_without_the_first_round, "cut at the wrong place"),
        (take_any_number_for_a_score_or_text, "a slip went unnoticed|is not named"),
        (cancel_the_calls_in_flight_when_a_plug_in_fails, "given up too soon"),
    ],
)
def test_a_planted_fault_is_caught(monkeypatch, plant, complaint):
    plant(monkeypatch)

    with pytest.raises((Violation, BadInput), match=complaint):
        for seed in range(100):
            simulate(seed)

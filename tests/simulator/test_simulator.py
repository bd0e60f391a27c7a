import asyncio
from collections import Counter

import pytest
from simulator.audit import Violation
from simulator.simulation import simulate

from kibitz.agents.models.client import Client
from kibitz.channels import builtin
from kibitz.engine.log.journal import Request, Stream
from kibitz.engine.runtime import session
from kibitz.engine.spending.bill import Bill

QUICK_SEEDS = (3, 4, 5, 7, 8, 10, 12, 13, 16, 18, 21)


def test_studies_come_through_their_faults():
    seen = Counter()

    for seed in QUICK_SEEDS:
        simulate(seed, seen)

    met = ("crash", "cancel", "writes refused", "uncommitted replies lost", "markers passed on")
    assert [name for name in met if not seen[name]] == []


def test_a_seed_repeats_its_requests_in_the_same_order():
    assert simulate(5) == simulate(5) != simulate(8)


def send_without_waiting_for_the_commit(monkeypatch):
    attempt, committed = Client._attempt, Stream.committed

    async def hasty(client, order):
        order.stream.committed = lambda: asyncio.sleep(0)
        try:
            return await attempt(client, order)
        finally:
            order.stream.committed = committed.__get__(order.stream)

    monkeypatch.setattr(Client, "_attempt", hasty)


def forget_the_bill_on_resuming(monkeypatch):
    monkeypatch.setattr(session, "bill_of", lambda store: Bill())


def ask_again_for_a_logged_reply(monkeypatch):
    effect = Stream.effect

    async def wasteful(stream, seat, parts, tail, perform):
        if stream._log and stream.upcoming():
            await perform(Request(b"".join(parts) + tail, "", []))
        return await effect(stream, seat, parts, tail, perform)

    monkeypatch.setattr(Stream, "effect", wasteful)


def publish_traces_on_the_leaderboard_channel(monkeypatch):
    monkeypatch.setattr(builtin, "leaderboard", builtin.full)


@pytest.mark.parametrize(
    ("plant", "complaint"),
    [
        (send_without_waiting_for_the_commit, "sent before its stream was committed"),
        (forget_the_bill_on_resuming, "the cap was passed"),
        (ask_again_for_a_logged_reply, "bought again"),
        (publish_traces_on_the_leaderboard_channel, "a marker crossed"),
    ],
)
def test_a_planted_fault_is_caught(monkeypatch, plant, complaint):
    plant(monkeypatch)

    with pytest.raises(Violation, match=complaint):
        for seed in range(100):
            simulate(seed)

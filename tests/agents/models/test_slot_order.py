"""No call reaches llama.cpp at a moment when it would be given another conversation's prompt."""

import asyncio
import json
from random import Random

import pytest

from kibitz.agents.models.config import local_servers
from kibitz.engine import run
from support.simulated import in_simulated_time, workload

SLOTS, CONVERSATIONS, TURNS = 4, 18, 5
PROMPT_S, TOKEN_S = 0.3, 0.05


class Slots:
    """Counts the two kinds of badly timed call, in simulated time."""

    def __init__(self, tokens, stuck_call=None):
        self.early_openings = self.late_arrivals = self.calls = 0
        self.busy_s = self.ended_at = 0.0
        self._tokens, self._stuck_call, self._dice = tokens, stuck_call, Random(1)
        self._between_calls, self._ends_at = 0, []

    async def answer(self, body):
        now, turn = asyncio.get_running_loop().time(), body.count(b'"role":"tool"')
        self.calls += 1
        self._between_calls -= turn > 0
        self.early_openings += turn == 0 and self._between_calls > 0
        self.late_arrivals += turn > 0 and any(0 < end - now < TOKEN_S for end in self._ends_at)
        tokens = self._dice.choice(self._tokens)
        work_s = 100 if self.calls == self._stuck_call else PROMPT_S + tokens * TOKEN_S
        self._ends_at.append(now + work_s)
        await asyncio.sleep(work_s)
        self._between_calls += turn < TURNS - 1
        self.busy_s, self.ended_at = self.busy_s + work_s, now + work_s
        call = {"id": "a", "function": {"name": "open", "arguments": '{"target":"door"}'}}
        choice = {"finish_reason": "tool_calls", "message": {"tool_calls": [call]}}
        usage = {"prompt_tokens": len(body) // 4, "completion_tokens": tokens}
        return 200, {}, json.dumps({"choices": [choice], "usage": usage}).encode()


@pytest.fixture
def play(tmp_path, monkeypatch):
    def play(server, slots=SLOTS, conversations=CONVERSATIONS, turns=TURNS, **model):
        async def facts(*_):
            return local_servers._Facts(places=slots)

        monkeypatch.setitem(local_servers._SERVERS, "llama.cpp", facts)
        with in_simulated_time(server):
            run(workload(conversations, turns, id="llama.cpp/any", **model), tmp_path / "run.db")
        assert server.calls == conversations * turns
        return server

    return play


def test_short_replies_are_asked_for_together(play):
    server = play(Slots(range(3, 7)))

    assert (server.early_openings, server.late_arrivals) == (0, 0)
    assert server.busy_s / server.ended_at > 0.7 * SLOTS


def test_long_replies_do_not_wait_for_each_other(play):
    server = play(Slots(range(20, 100, 20)))

    assert server.early_openings == 0
    assert server.busy_s / server.ended_at > 0.85 * SLOTS


def test_one_long_reply_among_short_ones_holds_up_no_other(play):
    server = play(Slots(range(3, 7), stuck_call=10))

    assert server.ended_at < 108


@pytest.mark.parametrize(
    ("slots", "conversations", "turns"),
    [(4, 120, 1), (16, 96, 5)],
    ids=["one call each", "many slots"],
)
def test_short_replies_do_not_wait_where_that_would_not_help(play, slots, conversations, turns):
    server = play(Slots([1, 1, 1, 12]), slots, conversations, turns)

    assert server.busy_s / server.ended_at > 0.8 * slots


def test_a_limit_per_minute_is_used_in_full(play):
    server = play(Slots(range(3, 7)), requests_per_minute=300)

    assert server.calls / server.ended_at > 0.8 * 300 / 60

"""Conversations that grow side by side stay within the window that they share."""

import asyncio

import pytest

from kibitz.engine import run
from support.brains import steady
from support.providers import error, logged
from support.studies import scores, study

WINDOW = 8192


class Slots:
    """Like llama.cpp, it fails all the calls in flight when they outgrow its memory."""

    def __init__(self, tokens, fails_at):
        self.peak_tokens = self.peak_calls = self.overflows = 0
        self._tokens, self._in_flight = tokens, []
        self._until_failure = fails_at

    async def __call__(self, request):
        overflows = self.overflows
        self._in_flight.append(tokens := len(request.raw) // 4)
        self.peak_tokens = max(self.peak_tokens, sum(self._in_flight))
        self.peak_calls = max(self.peak_calls, len(self._in_flight))
        self._until_failure -= 1
        self.overflows += sum(self._in_flight) > self._tokens or self._until_failure == 0
        await asyncio.sleep(0.004)
        self._in_flight.remove(tokens)
        if self.overflows > overflows:
            return error(500, "Context size has been exceeded.")
        return steady(request)


def play(server, path, slots, cached, memory, watch=None, rounds=1, fails_at=0, agents=1, **model):
    """`cached` is what an idle slot still holds, or None if the server will not say."""
    server.pages = {
        "/props": {"default_generation_settings": {"n_ctx": WINDOW}, "total_slots": slots},
        "/completion": None if cached is None else {"timings": {"cache_n": cached}},
    }
    server.respond = served = Slots(memory, fails_at)
    shape = {"days": 40, "rounds": rounds, "repeats": 6 // agents, "conditions": ["solo"]}
    labels = ["ada", "bo"][:agents]
    run(study(server, labels, model={"id": "llama.cpp/any", **model}, **shape), path, watch=watch)
    assert len(scores(path)) == 6 * rounds
    assert {event["cause"] for event in logged(path, "trimmed")} == {"threshold"}
    return served


def test_slots_that_share_a_window_are_filled_only_as_far_as_it_goes(server, tmp_path):
    waits = set()

    served = play(server, tmp_path / "run.db", 4, 0, WINDOW, lambda p: waits.update(p.waits))

    assert (served.overflows, served.peak_calls) == (0, 4)
    assert any(wait.endswith("for room in a shared window of 8,192 tokens") for wait in waits)


@pytest.mark.slow
def test_two_entries_for_one_model_share_its_window(server, tmp_path):
    served = play(server, tmp_path / "run.db", 4, 0, WINDOW, agents=2)

    assert (served.overflows, served.peak_calls) == (0, 4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cached", "model"),
    [(2, {}), (None, {}), (0, {"shared_window_tokens": 4 * WINDOW})],
    ids=["as the server shows", "if it shows nothing", "as the study says"],
)
def test_slots_with_a_window_each_are_all_used(server, tmp_path, cached, model):
    served = play(server, tmp_path / "run.db", 4, cached, 4 * WINDOW, **model)

    assert served.peak_tokens > 1.5 * WINDOW


@pytest.mark.slow
def test_a_shared_window_that_did_not_show_overflows_only_once(server, tmp_path):
    served = play(server, tmp_path / "run.db", 3, 0, WINDOW)

    assert served.overflows == 1


@pytest.mark.slow
def test_a_server_that_is_started_again_with_a_window_each_is_used_in_full(server, tmp_path):
    play(server, tmp_path / "run.db", 4, 0, WINDOW)

    served = play(server, tmp_path / "run.db", 4, 2, 4 * WINDOW, rounds=2)

    assert served.peak_tokens > 1.5 * WINDOW


@pytest.mark.slow
def test_an_overflow_does_not_shrink_the_window_that_the_study_states(server, tmp_path):
    path = tmp_path / "run.db"

    served = play(server, path, 4, 0, 4 * WINDOW, fails_at=20, shared_window_tokens=4 * WINDOW)

    assert served.overflows == 1
    assert served.peak_tokens > 1.5 * WINDOW

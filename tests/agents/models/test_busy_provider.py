"""What a provider under load refuses and finds in its cache. Time is simulated, so it is exact."""

import pytest

from support.busy import Load
from support.simulated import backed_off, played

_REAL = {"latency_s": 4, "spread": 0.5}


@pytest.fixture
def play(tmp_path):
    return lambda load, *work, **model: played(load, *work, tmp_path / "run.db", **model)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("load", "most_refused"),
    [
        (Load(places=6, cache_calls=40, **_REAL), 0.04),
        (Load(places=6, cache_calls=40, retry_after_s=5), 0.04),
        (Load(places=6, cache_calls=40, strays=0.1, **_REAL), 0.15),
        (Load(places=6, cache_calls=40, queues=True, **_REAL), 0),
        (Load(places=6, cache_calls=40, queues=True), 0),
        (Load(places=6, cache_calls=40, queues=True, jitter_s=0.2), 0),
        (Load(requests=100, cache_calls=40, **_REAL), 0),
        (Load(tokens=200_000, cache_calls=40, **_REAL), 0.02),
    ],
    ids=[
        "places",
        "a long wait",
        "strays too",
        "a queue",
        "an even queue",
        "a queue reached out of order",
        "requests",
        "tokens",
    ],
)
def test_a_full_provider_is_kept_busy_and_finds_prompts_in_its_cache(play, load, most_refused):
    found = play(load, 80, 14)

    assert found["cache_share"] >= 0.95
    assert found["ideal_s"] / found["took_s"] >= 0.9
    assert found["refused"] <= most_refused * (found["refused"] + found["answered"])


@pytest.mark.parametrize("retry_after_s", [0, 2])
@pytest.mark.parametrize("strays", [0.02, 0.2])
def test_after_a_stray_refusal_only_that_call_waits(play, strays, retry_after_s):
    case = Load(strays=strays, retry_after_s=retry_after_s, latency_s=4), 20, 40

    assert play(*case)["took_s"] <= backed_off(*case)["took_s"] / 0.9


@pytest.mark.parametrize("spread", [0, 0.1, 1])
def test_a_provider_with_room_is_not_taken_for_one_that_queues(play, spread):
    found = play(Load(latency_s=10, spread=spread), 200, 4)

    assert found["took_s"] <= found["ideal_s"] + 2


@pytest.mark.slow
def test_a_queue_that_at_first_seems_to_have_many_places_is_found_later(play):
    found = play(Load(places=8, queues=True, latency_s=0.5, jitter_s=1), 240, 10)

    assert found["cache_share"] >= 0.9


def test_a_few_more_conversations_than_places_do_not_finish_alone(play):
    found = play(Load(places=8), 10, 30)

    assert found["ideal_s"] / found["took_s"] >= 0.85


def test_a_server_with_one_place_plays_one_conversation_after_another(play):
    found = play(Load(places=1, queues=True, cache_calls=0, **_REAL), 6, 10, concurrency=1)

    assert found["cache_share"] == 1


@pytest.mark.parametrize("retry_after_s", [0, 1])
def test_an_unstated_allowance_that_comes_back_each_minute_is_used_up(play, retry_after_s):
    load = Load(requests=150, fixed_minutes=True, headers=False, retry_after_s=retry_after_s)

    found = play(load, 60, 10)

    assert found["took_s"] < 4 * 60


def test_a_refused_call_does_not_wait_past_its_deadline_for_others_to_finish(play):
    found = play(Load(places=2, latency_s=10), 12, 30, deadline_s=100)

    assert found["answered"] == 12 * 30

"""Rate-limit headers say how long the next call must wait, and nonsense in them is ignored."""

import pytest

from kibitz.agents.models.rates import Rates
from kibitz.engine import RunSuspended, run
from kibitz.engine.log.usage import Usage
from support.brains import steady
from support.providers import crowd, throttled


def openai(limit, remaining, reset=""):
    values = {"limit": limit, "remaining": remaining, "reset": reset}
    return {f"x-ratelimit-{part}-requests": value for part, value in values.items()}


def anthropic(name, limit):
    values = {"limit": str(limit), "remaining": str(limit // 20), "reset": "2027-01-02T15:00:00Z"}
    return {f"anthropic-ratelimit-{name}-{part}": value for part, value in values.items()}


@pytest.mark.parametrize(
    ("headers", "wait_s"),
    [
        (openai("60", "3", "57s"), 1),
        (openai("60", "3", "0m5.7s"), 0.1),
        (openai("60", "3", "19"), 1 / 3),
        (openai("60", "3", "570ms"), 0.01),
        (openai("60", "3", "in 1s"), 1),
        (anthropic("requests", 20), 3),
        (anthropic("input-tokens", 6000), 1),  # Only the 100 that were not in the cache count.
        (anthropic("output-tokens", 600), 5),
    ],
)
def test_the_last_twentieth_of_an_allowance_is_not_used(headers, wait_s):
    rates = Rates(None, None)

    rates.read(headers, [], 100)
    rates.used([], 4000, Usage(1000, 50, cache_read=900), 100)

    assert rates.wait_s(4000, 100) == pytest.approx(wait_s)


@pytest.mark.parametrize(
    "stated", [("-1", "-1"), ("0", "0"), ("", "0"), ("1e3", "0"), ("²", "0"), ("9" * 400, "0")]
)
def test_headers_that_state_no_allowance_hold_up_nothing(stated):
    rates = Rates(None, None)

    rates.read(openai(*stated), [], 100)

    assert not rates.allowances


def answered(rates, headers):
    rates.read(headers, [], 100)
    rates.used([], 4000, Usage(1000, 50), 100)
    return rates.wait_s(4000, 100)


@pytest.mark.parametrize("remaining", ["0", "1"])
def test_a_limit_that_is_less_than_a_call_which_was_answered_is_ignored(remaining):
    headers = {"x-ratelimit-limit-tokens": "1", "x-ratelimit-remaining-tokens": remaining}

    assert answered(Rates(None, None), headers) == 0


def test_an_allowance_that_is_always_empty_is_ignored_until_a_call_is_refused():
    rates, empty = Rates(None, None), openai("1", "0")

    assert [answered(rates, empty) > 0 for _ in range(2)] == [True, False]
    rates.refused()
    assert [answered(rates, empty) > 0 for _ in range(4)] == [True, True, True, False]


@pytest.mark.slow
def test_progress_names_the_limit_that_calls_wait_for(server, tmp_path):
    server.respond, waits = steady, set()
    settings = crowd(server, rollouts=2, days=1, requests_per_minute=60)

    run(settings, tmp_path / "run.db", watch=lambda now: waits.update(now.waits))

    assert any("wait for the limit of 60 requests a minute that the study" in w for w in waits)


def test_a_long_retry_after_is_named_in_the_suspension(server, tmp_path):
    server.respond = lambda _: throttled(86_400)

    with pytest.raises(RunSuspended, match=r"asks for a wait of 24\.0 h"):
        run(crowd(server, rollouts=1), tmp_path / "run.db")

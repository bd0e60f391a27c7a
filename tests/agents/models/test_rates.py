"""Rate-limit headers say how long the next call must wait, and nonsense in them is ignored."""

import pytest

from kibitz.agents.models.rates import Rates
from kibitz.engine.log.events import Usage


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

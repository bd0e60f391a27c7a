"""The price list's own calculator is the judge."""

from datetime import UTC, datetime

import genai_prices
import pytest
from genai_prices.data_snapshot import get_snapshot

from kibitz.agents.models.config.prices import Tariff
from kibitz.agents.models.config.providers import PROVIDERS
from kibitz.analysis import export
from kibitz.engine import run
from kibitz.engine.log.usage import Usage
from support.providers import with_usage
from support.studies import study

BYOK = {"cost": 0.001, "is_byok": True}
USAGES = [
    Usage(1000, 50),
    Usage(9000, 500, cache_read=6000, cache_write=2000, reasoning=300),
    Usage(200_000, 500, cache_read=1000),
    Usage(200_001, 500, cache_read=1000),
    Usage(900_000, 500, cache_read=800_000, cache_write=1000),
]


def calculated(usage, model, vendor):
    tokens = genai_prices.Usage(
        input_tokens=usage.input,
        output_tokens=usage.output,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        output_reasoning_tokens=usage.reasoning or 0,
    )
    return float(genai_prices.calc_price(tokens, model, provider_id=vendor).total_price)


@pytest.mark.parametrize("vendor", sorted({row.vendor for row in PROVIDERS.values()} - {None}))
def test_every_listed_price_equals_the_calculators_and_is_within_the_worst_case(vendor):
    (provider,) = (found for found in get_snapshot().providers if found.id == vendor)
    tariffs = {model.id: Tariff(None, vendor, model.id) for model in provider.models}
    known = {model: tariff for model, tariff in tariffs.items() if tariff.price()}

    assert len(known) > len(tariffs) / 2
    for model, tariff in known.items():
        for usage in USAGES:
            assert tariff.cost(usage) == pytest.approx(calculated(usage, model, vendor)), model
            assert tariff.cost(usage) <= tariff.worst_case(usage.input, usage.output), model


def test_the_worst_case_allows_for_a_discount_that_ends_during_the_call(monkeypatch):
    def at(hour, minute):
        moment = datetime(2025, 6, 1, hour, minute, tzinfo=UTC)
        monkeypatch.setattr("kibitz.agents.models.config.prices.time.time", moment.timestamp)

    tariff, usage = Tariff(None, "deepseek", "deepseek-chat"), Usage(10, 8000)
    at(0, 29)
    discounted, held = tariff.cost(usage), tariff.worst_case(10, 8000)
    at(0, 31)

    assert discounted < tariff.cost(usage) <= held


@pytest.mark.parametrize(
    ("model", "stated", "usd"),
    [
        ({"id": "openai/gpt-4o"}, {}, calculated(Usage(1000, 50, 600), "gpt-4o", "openai")),
        ({"id": "openai/gpt-4o", "price": {"input": 1, "output": 2}}, {}, 0.0011),
        ({"price": {"input": 1, "output": 2, "cached_input": 0.5}}, {}, 0.0008),
        ({"price": {"input": 1, "output": 2}}, {"cost": 0.25}, 0.25),
        ({}, {**BYOK, "cost_details": {"upstream_inference_cost": 0.02}}, 0.021),
        ({"price": {"input": 1, "output": 2}}, BYOK, 0.0011),
        ({"id": "openai/no-such-model"}, {}, None),
    ],
    ids=[
        "listed",
        "given",
        "given with cache",
        "stated in the reply",
        "fee and upstream",
        "fee alone",
        "unknown",
    ],
)
def test_each_call_is_logged_with_its_price(server, tmp_path, monkeypatch, model, stated, usd):
    cached = {"prompt_tokens_details": {"cached_tokens": 600}}
    server.respond = with_usage(
        {"prompt_tokens": 1000, "completion_tokens": 50, **cached, **stated}
    )
    monkeypatch.setenv("TEST_KEY", "made-up-key")
    model = model | {"protocol": "chat", "api_key_env": "TEST_KEY"}

    path = run(study(server, ["ada"], days=1, rounds=1, model=model), tmp_path / "run.db")

    call = next(export(path, "calls"))
    assert (call["cache_read_tokens"], call["usd"]) == (600, usd and pytest.approx(usd))

"""`service_tier = "flex"`."""

import json

import pytest

from kibitz.agents.models.config.routes import Route
from kibitz.analysis import export
from kibitz.engine import BadInput, RunSuspended, run
from kibitz.engine.log.usage import Usage
from kibitz.engine.study.settings import Model, Price
from kibitz.replay import replay
from support.brains import steady
from support.providers import error
from support.render import rendered, stream
from support.server import Raw
from support.studies import study


def one_game(server, **model):
    model = {"id": "openai/gpt-5.4", "service_tier": "flex"} | model
    return study(server, ["ada"], days=2, rounds=1, conditions=["social"], model=model)


def served_at(tier):
    def respond(request):
        plain = type(request)(
            json.dumps(request.json | {"stream": False}).encode(), {}, request.path
        )
        body = json.loads(rendered(steady(request), plain)[0]) | {"service_tier": tier}
        return Raw(200, stream(request.protocol, body) if request.json.get("stream") else body)

    return respond


@pytest.mark.parametrize(
    ("model", "tier", "share"),
    [
        ({}, "flex", 0.5),
        ({}, "default", 1),
        ({"protocol": "chat", "stream": True}, "default", 1),
        ({"service_tier": None}, "priority", 2),
        ({"price": {"input": 5, "output": 30}}, "priority", 4),
        ({"service_tier": None}, "flex", 0.5),
    ],
)
def test_a_reply_is_priced_by_the_tier_that_served_it(server, tmp_path, model, tier, share):
    server.respond = served_at(tier)

    path = run(one_game(server, **model), tmp_path / "run.db", usd=5)

    asked = {request.json.get("service_tier") for request in server.requests}
    assert asked == {model.get("service_tier", "flex")}
    for call in export(path, "calls"):
        standard = (2.5 * call["input_tokens"] + 15 * call["output_tokens"]) / 1e6
        assert call["usd"] == pytest.approx(share * standard)


@pytest.mark.parametrize(
    ("name", "price", "rates"),
    [
        ("gemini/gemini-3-flash-preview", None, (0.25, 0.05, 1.5)),
        ("azure/my-deployment", Price(2, 10, 0.2), (1, 0.1, 5)),
        ("openai/unlisted", Price(2, 10), (1, 1, 5)),
    ],
)
def test_without_a_listed_flex_price_the_standard_one_is_halved(name, price, rates):
    settings = Model(name, "http://127.0.0.1:1/v1", price=price, service_tier="flex")

    usd = Route(settings).tariff.cost(Usage(3000, 100, cache_read=2000))

    assert usd == pytest.approx((1000 * rates[0] + 2000 * rates[1] + 100 * rates[2]) / 1e6)


def test_a_priority_reply_with_no_listed_price_has_an_unknown_cost():
    settings = Model("openai/unlisted", price=Price(2, 10), service_tier="flex")

    assert Route(settings).tariff.cost(Usage(3000, 100), "priority") is None


@pytest.mark.parametrize("status", [429, 503, 408])
def test_a_lack_of_spare_capacity_uses_up_no_attempts(server, tmp_path, hasty, status):
    server.respond = lambda r: steady(r) if server.count > 25 else error(status, "Unavailable")

    path = run(one_game(server, attempts=2), tmp_path / "run.db")

    assert len(list(export(path, "episodes"))) == 1


def test_the_time_out_allows_for_the_queue(server, tmp_path):
    server.respond = steady

    settings = one_game(server, id="gemini/flash", timeout_s=1e-6, attempts=1)

    path = run(settings, tmp_path / "run.db")

    assert server.requests[0].headers["x-server-timeout"] == "900"
    assert len(list(export(path, "episodes"))) == 1


def test_a_run_may_change_its_tier_on_resume(server, tmp_path):
    server.respond, path = lambda r: steady(r) if server.count == 1 else Raw(401), tmp_path / "a.db"
    with pytest.raises(RunSuspended):
        run(one_game(server), path)
    server.respond = steady

    run(one_game(server, service_tier=None), path)

    assert "service_tier" not in server.requests[-1].json
    assert replay(path).ok


@pytest.mark.parametrize(
    "model", [{"id": "deepseek/deepseek-chat"}, {"extra_body": {"service_tier": "priority"}}]
)
def test_flex_is_refused_where_it_would_not_apply(server, tmp_path, model):
    with pytest.raises(BadInput, match=r"models\.ada\.service_tier: .*Remove"):
        run(one_game(server, **model), tmp_path / "run.db")

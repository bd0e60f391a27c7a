"""What each provider would be sent. Nothing here opens a connection."""

import datetime

import msgspec
import pytest

from kibitz.agents.models.config.providers import PROVIDERS
from kibitz.agents.models.config.routes import Route
from kibitz.engine import BadInput
from kibitz.engine.study.settings import Model, Price
from support.programs import CHECKOUT

AZURE = "https://lab.openai.azure.com"
GATEWAY = "https://gateway.example/v1"
KEYS = {row.key_env: f"key-of-{name}" for name, row in PROVIDERS.items() if row.key_env}
PASTED = "0123456789abcdef0123456789abcdef"


def route(model_id, **settings):
    return Route(Model(model_id, **settings), "models", "m")


def key_headers(model_id, variables=KEYS, **settings):
    headers = route(model_id, **settings).credentials(variables).headers
    return {name: value for name, value in headers.items() if "key-of" in value}


@pytest.mark.parametrize(
    ("name", "protocol", "url", "header"),
    [
        ("openai", None, "api.openai.com/v1/responses", None),
        ("openai", "chat", "api.openai.com/v1/chat/completions", None),
        ("anthropic", None, "api.anthropic.com/v1/messages", "x-api-key"),
        ("anthropic", "chat", "api.anthropic.com/v1/chat/completions", None),
        ("gemini", None, "generativelanguage.googleapis.com/v1beta/openai/chat/completions", None),
        ("deepseek", None, "api.deepseek.com/chat/completions", None),
        ("deepseek", "messages", "api.deepseek.com/anthropic/v1/messages", "x-api-key"),
        ("kimi", None, "api.moonshot.ai/v1/chat/completions", None),
        ("doubao", "responses", "ark.cn-beijing.volces.com/api/v3/responses", None),
        ("qwen", "messages", "dashscope-intl.aliyuncs.com/apps/anthropic/v1/messages", "x-api-key"),
        ("openrouter", "messages", "openrouter.ai/api/v1/messages", None),
    ],
)
def test_a_provider_has_its_own_address_and_key_header(name, protocol, url, header):
    sent = {header: f"key-of-{name}"} if header else {"authorization": f"Bearer key-of-{name}"}

    assert route(f"{name}/m", protocol=protocol).url == f"https://{url}"
    assert key_headers(f"{name}/m", protocol=protocol) == sent


@pytest.mark.parametrize(
    ("name", "protocol", "base_url", "path"),
    [
        ("azure", None, AZURE, "/openai/v1/responses"),
        ("azure", "chat", f"{AZURE}/openai/v1/", "/openai/v1/chat/completions"),
        ("azure", "messages", "https://lab.services.ai.azure.com", "/anthropic/v1/messages"),
        (
            "azure",
            "chat",
            f"{AZURE}/openai/deployments/d?api-version=1",
            "/openai/deployments/d/chat/completions?api-version=1",
        ),
        ("kimi", "messages", "https://api.moonshot.cn/v1", "/anthropic/v1/messages"),
        ("anthropic", None, "https://gateway.example/claude", "/claude/v1/messages"),
        ("anthropic", None, GATEWAY, "/v1/messages"),
        ("deepseek", "messages", GATEWAY, "/v1/messages"),
        ("vllm", None, f"{GATEWAY}/chat/completions", "/v1/chat/completions"),
    ],
)
def test_a_base_url_is_completed_for_its_protocol(name, protocol, base_url, path):
    host = base_url.split("/")[2]

    assert route(f"{name}/m", protocol=protocol, base_url=base_url).url == f"https://{host}{path}"


def test_the_usual_key_goes_to_the_providers_other_regions():
    assert key_headers("azure/m", base_url=AZURE) == {"api-key": "key-of-azure"}
    assert key_headers("kimi/m", base_url="https://API.moonshot.cn:443/v1")


@pytest.mark.parametrize(
    ("name", "base_url"),
    [
        ("openai", GATEWAY),
        ("openai", "http://api.openai.com/v1"),
        ("openai", "https://api.openai.com:8443/v1"),
        ("openai", "https://api.openai.com.example/v1"),
        ("openai", "https://api.deepseek.com"),
        ("azure", "https://notopenai.azure.com"),
    ],
)
def test_any_other_address_gets_only_a_key_that_is_named_for_it(name, base_url):
    assert key_headers(f"{name}/m", base_url=base_url) == {}
    assert key_headers(f"{name}/m", base_url=base_url, api_key_env="ARK_API_KEY")


def test_a_token_in_headers_takes_the_place_of_the_usual_key():
    headers = {"Authorization": "Bearer ${ENTRA}"}

    sent = key_headers("azure/m", {"ENTRA": "key-of-mine"}, base_url=AZURE, headers=headers)

    assert sent == {"authorization": "Bearer key-of-mine"}


def test_only_messages_requests_name_an_anthropic_version():
    def version(protocol):
        headers = route("vllm/m", protocol=protocol).credentials({}).headers
        return headers.get("anthropic-version")

    assert [version("messages"), version("chat")] == ["2023-06-01", None]


@pytest.mark.parametrize(
    "model_id",
    [
        *("openai/gpt-5.4", "azure/gpt-5.4", "anthropic/claude-sonnet-4-6", "kimi/kimi-k2.5"),
        *("gemini/gemini-3-flash-preview", "deepseek/deepseek-chat", "openrouter/openai/gpt-5.4"),
    ],
)
def test_a_listed_price_applies_behind_another_address(model_id):
    assert route(model_id, base_url=GATEWAY).tariff.price().output > 0


@pytest.mark.parametrize(
    "extra", [{"service_tier": "priority"}, {"speed": "fast"}, {"cache_control": {"ttl": "1h"}}]
)
def test_a_field_that_changes_the_rates_leaves_only_the_users_price(extra):
    model_id, own = "anthropic/claude-sonnet-4-6", Price(1, 2)

    assert route(model_id, extra_body=extra).tariff.price() is None
    assert route(model_id, extra_body=extra, price=own).tariff.price() == own


@pytest.mark.parametrize(
    ("name", "protocol", "field"),
    [
        ("openai", None, "max_output_tokens"),
        ("openai", "chat", "max_completion_tokens"),
        ("doubao", None, "max_completion_tokens"),
        ("qwen", None, "max_completion_tokens"),
        ("qwen", "messages", "max_tokens"),
        ("deepseek", None, "max_tokens"),
    ],
)
def test_the_output_limit_uses_the_field_that_bounds_reasoning_too(name, protocol, field):
    model = {"model_id": f"{name}/m", "protocol": protocol, "stream": False}

    assert route(**model).passing_fields(16_384) == {field: 16_384}
    assert route(**model, max_tokens=9).passing_fields() == {field: 9}


@pytest.mark.parametrize(
    ("model_id", "settings", "fields"),
    [
        ("anthropic/m", {}, {"cache_control": {"type": "ephemeral"}}),
        ("anthropic/m", {"base_url": GATEWAY}, {"cache_control": {"type": "ephemeral"}}),
        ("anthropic/m", {"protocol": "chat"}, {}),
        ("openrouter/anthropic/claude-x", {}, {"cache_control": {"type": "ephemeral"}}),
        ("openrouter/google/gemini-x", {}, {}),
        ("openai/m", {}, {"prompt_cache_key": "k"}),
        ("gemini/m", {}, {}),
    ],
)
def test_caching_is_asked_for_where_it_must_be_unless_turned_off(model_id, settings, fields):
    assert route(model_id, **settings).opening_fields("k") == fields
    assert route(model_id, **settings, cache=False).opening_fields("k") == {}


def test_the_order_of_extra_fields_changes_no_request():
    def sent(extra):
        return msgspec.json.encode(route("vllm/m", extra_body=extra).opening_fields("k"))

    assert sent({"b": {"y": 1, "x": 2}, "a": 0.5}) == sent({"a": 0.5, "b": {"x": 2, "y": 1}})


@pytest.mark.parametrize(
    ("model_id", "settings", "told"),
    [
        ("azure/m", {}, "needs a base_url"),
        ("gemini/m", {"protocol": "messages"}, "gemini does not speak messages"),
        ("azure/m", {"base_url": f"{AZURE}/x/chat/completions"}, 'Set protocol = "chat"'),
        ("azure/m", {"base_url": r"https://a.example\.openai.azure.com"}, "expected an address"),
        ("openai/m", {"seed": 1}, "the responses protocol has no seed"),
        ("vllm/m", {"seed": 0, "protocol": "messages"}, "the messages protocol has no seed"),
        ("gemini/m", {"seed": 1}, "gemini takes no seed"),
        ("deepseek/m", {"actions": "json"}, "no JSON Schema on chat. Set actions"),
        ("vllm/m", {"actions": "json", "extra_body": {"response_format": {}}}, "sets this field"),
    ],
)
def test_settings_that_cannot_work_are_refused_with_the_fix(model_id, settings, told):
    with pytest.raises(BadInput, match=told):
        route(model_id, **settings)


@pytest.mark.parametrize(
    ("extra", "told"),
    [
        *(({name: 1}, f"extra_body.{name}: ") for name in ("messages", "input", "tools", "model")),
        ({"stream": True}, "own `stream` key"),
        ({"n": 2}, "dollar cap"),
        ({"max_completion_tokens": 9}, "own `max_tokens` key"),
        ({"n_predict": -1}, "own `max_tokens` key"),
        ({"metadata": {"day": [datetime.date(2027, 1, 1)]}}, "JSON has no dates"),
        ({"top_p": float("nan")}, "JSON has no dates"),
        ({"api_key": PASTED}, "holds a secret"),
        ({"upstream": {"key": f"sk-{PASTED}"}}, "holds a secret"),
    ],
)
def test_an_extra_field_that_kibitz_owns_or_json_lacks_is_refused(extra, told):
    with pytest.raises(BadInput, match=told) as caught:
        route("vllm/m", extra_body=extra)

    assert PASTED not in str(caught.value)


@pytest.mark.parametrize(
    ("headers", "told"),
    [
        ({"Authorization": f"Basic {PASTED}"}, "looks like a secret"),
        ({"Ocp-Apim-Subscription-Key": PASTED}, "looks like a secret"),
        ({"X-Api-Key": f"${{TEAM}}:{PASTED}"}, "looks like a secret"),
        ({"X-Upstream": f"sk-{PASTED}"}, "looks like a secret"),
        ({"X-Api-Key": f"${{{PASTED}}}"}, "name of a variable"),
        ({"X-Team": "${TEAM"}, "name of a variable"),
        ({"X-Team": f"a\r\n{PASTED}"}, "one line"),
        ({f"Authorization: {PASTED}": ""}, "plain name"),
        ({"Accept-Encoding": "gzip"}, "sets this header itself"),
        ({"X-Team": "a", "x-team": "b"}, "only in case"),
    ],
)
def test_a_bad_header_is_refused_without_being_repeated(headers, told):
    with pytest.raises(BadInput, match=told) as caught:
        route("vllm/m", headers=headers)

    assert PASTED not in str(caught.value)


def test_the_manual_names_every_provider_and_its_key():
    page = (CHECKOUT / "docs/reference/models.md").read_text()
    names = [*PROVIDERS, *KEYS]

    assert [name for name in names if f"`{name}`" not in page] == []

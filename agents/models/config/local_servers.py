"""Asks a model's own server what it is, so that the defaults can follow from that."""

import re
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote

import msgspec
from msgspec.structs import replace

from ....engine.errors import BadInput, unknown
from ....engine.log.events import encode
from ....engine.study.settings import Model
from ..transport import Transport
from ..wire.base import UNREADABLE, count, items, string, table
from ..wire.errors import ProviderError
from .routes import Route

Ask = Callable[..., Awaitable[dict[str, Any]]]
"""Takes a path and, to post it, a body. Gives an empty table unless the answer is sound."""

_ANSWER_S = 5
_LOADING_S = 600
_USUAL_SLOTS = 4
"""llama.cpp's unless it is started with `-np`, which also gives each slot a window of its own."""


class _Facts(NamedTuple):
    """What the server does not say is None."""

    models: list[str] | None = None
    """The names that it answers to, unless it answers to any."""
    window_tokens: int | None = None
    places: int | None = None
    takes_tools: bool | None = None
    may_share_window: bool = False


async def settings_from_server(route: Route, variables: Mapping[str, str]) -> Model:
    """A server that does not answer leaves the settings as they are."""
    root = route.url.partition("?")[0].removesuffix(route.wire.path).removesuffix("/v1")
    headers = route.credentials(variables).headers

    async def ask(path: str, body: object = None, timeout_s: float = _ANSWER_S) -> dict[str, Any]:
        transport = Transport(root + path, headers, variables, "GET" if body is None else "POST")
        try:
            status, _, answer = await transport.post(
                b"" if body is None else encode(body), timeout_s
            )
            return table(msgspec.json.decode(answer)) if status == 200 else {}
        except (ProviderError, *UNREADABLE):
            return {}
        finally:
            await transport.close()

    settings, facts = route.settings, await _SERVERS[route.provider.server](ask, route.model)
    if facts.models and route.model not in facts.models:
        raise unknown(f"model at {root}:", route.model, facts.models, *route.where)
    if settings.actions == "tools" and facts.takes_tools is False:
        raise BadInput(
            f"the server says that {route.model} takes no tools. Remove this, or start the server "
            "with a chat template and a parser for tool calls.",
            *(*route.where, "actions"),
        )
    shared_tokens = settings.shared_window_tokens
    if not shared_tokens and facts.may_share_window and await _empties_idle_slots(ask, route.model):
        shared_tokens = facts.window_tokens or None
    return replace(
        settings,
        actions=settings.actions or ("json" if facts.takes_tools is False else None),
        window_tokens=settings.window_tokens or facts.window_tokens or None,
        concurrency=settings.concurrency or facts.places or None,
        shared_window_tokens=shared_tokens,
    )


def _entry(entries: object, key: str, name: str) -> dict[str, Any]:
    return table(next((entry for entry in items(entries) if entry.get(key) == name), None))


def _names(entries: object, key: str) -> list[str]:
    return [name for entry in items(entries) if (name := string(entry.get(key)))]


def _flag(value: object) -> bool | None:
    return value if isinstance(value, bool) else None


async def _llama_cpp(ask: Ask, model: str) -> _Facts:
    props, models = await ask("/props"), None
    if props.get("role") == "router":
        listed = items((await ask("/v1/models")).get("data"))
        models = [*_names(listed, "id"), *(a for m in listed for a in m.get("aliases") or ())]
        props = await ask(f"/props?model={quote(model)}", None, _LOADING_S)
    return _Facts(
        models,
        count(table(props.get("default_generation_settings")).get("n_ctx")),
        slots := count(props.get("total_slots")),
        _flag(table(props.get("chat_template_caps")).get("supports_tools")),
        may_share_window=slots == _USUAL_SLOTS,
    )


async def _empties_idle_slots(ask: Ask, model: str) -> bool:
    """llama.cpp does not say whether its slots share a window. If they do, it empties idle ones."""
    asked, answer = {"model": model, "prompt": "one two three", "n_predict": 0}, table(None)
    for slot in 0, 1, 0:
        if not (answer := await ask("/completion", asked | {"id_slot": slot})):
            return False
    return table(answer.get("timings")).get("cache_n") == 0


async def _vllm(ask: Ask, model: str) -> _Facts:
    listed = (await ask("/v1/models")).get("data")
    return _Facts(_names(listed, "id"), count(_entry(listed, "id", model).get("max_model_len")))


async def _sglang(ask: Ask, model: str) -> _Facts:
    # It answers to any name, and repeats that name in its replies.
    facts, server = await _vllm(ask, model), await ask("/server_info")
    return facts._replace(places=count(server.get("max_running_requests")))


async def _ollama(ask: Ask, model: str) -> _Facts:
    listed = _names((await ask("/api/tags")).get("models"), "name")
    models = [*listed, *(name.removesuffix(":latest") for name in listed)]
    if not (shown := await ask("/api/show", {"model": model})):
        return _Facts(models)
    # Only a loaded model says which window is in force. A call with no prompt loads it.
    await ask("/api/generate", {"model": model}, _LOADING_S)
    loaded = (await ask("/api/ps")).get("models")
    entry = _entry(loaded, "name", model) or _entry(loaded, "name", f"{model}:latest")
    stated = re.search(r"^num_ctx\s+(\d{1,9})$", string(shown.get("parameters")), re.MULTILINE)
    abilities = shown.get("capabilities")
    return _Facts(
        None,
        count(entry.get("context_length")) or (int(stated[1]) if stated else None),
        takes_tools="tools" in abilities if isinstance(abilities, list) else None,
    )


async def _lm_studio(ask: Ask, model: str) -> _Facts:
    listed = items((await ask("/api/v1/models")).get("models"))
    loaded = [instance for entry in listed for instance in items(entry.get("loaded_instances"))]
    config = table(_entry(loaded, "id", model).get("config"))
    return _Facts(
        [*_names(listed, "key"), *_names(loaded, "id")],
        count(config.get("context_length")),
        count(config.get("parallel")),
    )


_SERVERS: dict[str, Callable[[Ask, str], Awaitable[_Facts]]] = {
    "llama.cpp": _llama_cpp,
    "vllm": _vllm,
    "sglang": _sglang,
    "ollama": _ollama,
    "lmstudio": _lm_studio,
}

"""One model's settings joined with its provider's: where its calls go, and what they carry."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import SplitResult, urlsplit

from msgspec.structs import replace

from ....engine.errors import BadInput, unknown
from ....engine.study.settings import Model
from ....engine.version import own_version
from ..token_counts import TokenCounts
from ..wire.base import Wire
from ..wire.chat import Chat
from ..wire.messages import Messages
from ..wire.responses import Responses
from .keys import is_variable, secret
from .overrides import PLACEHOLDER, checked_body, checked_headers, has_own_rates
from .prices import SHUT_DOWN, Tariff, listed
from .providers import PROVIDERS
from .thinking import thinking_tokens

WIRES: dict[str, Wire] = {wire.name: wire for wire in (Chat(), Responses(), Messages())}

_OUTPUT_RESERVE_TOKENS = 32_000
_LONGEST_UNSTREAMED_TOKENS = 21_000
_PROTOCOL_HEADERS = {"messages": {"anthropic-version": "2023-06-01"}}


class Credentials(NamedTuple):
    headers: dict[str, str]
    secrets: frozenset[str]


class Route:
    def __init__(self, settings: Model, *where: str) -> None:
        """`where` is the key in the study file that errors point to."""
        name, _, self.model = settings.id.partition("/")
        if name.lower() not in PROVIDERS:
            raise unknown("provider", name, PROVIDERS, *where)
        if not self.model:
            raise BadInput(f'name the model too, as "{name}/MODEL".', *where)
        self.settings, self.where = settings, where
        self.provider = PROVIDERS[name.lower()]
        self.actions = settings.actions or "tools"
        self.counts = TokenCounts(settings.id)
        self.is_hosted = self.provider.key_env is not None
        self.wire = WIRES[settings.protocol or self.provider.protocol]
        self.limit_field = self.wire.limit_field
        if self.wire.name == "chat":
            self.wire = Chat(needs_reasoning=self.provider.needs_reasoning)
            self.limit_field = self.provider.chat_limit_field
        base_url = settings.base_url or self.provider.base_url
        if base_url is None:
            raise BadInput(f"{name} needs a base_url, set in a [models.NAME] table.", *where)
        address = _address(base_url, *where, "base_url")
        self._at_home = self.provider.owns(address)
        self._check_settings(name)
        self.url = address._replace(path=self._path(address.path.rstrip("/"))).geturl()
        self._headers = checked_headers(settings.headers, *where, "headers")
        self._extra = checked_body(settings, *where, "extra_body")
        self.thinking_tokens = thinking_tokens(self._extra)
        tier = settings.service_tier
        # A listed price that does not apply would be a wrong number, so it counts as unknown.
        vendor = None if has_own_rates(self._extra) else self.provider.vendor
        self.tariff = Tariff(settings.price, vendor, self.model, self.provider.flex, tier)
        self.tier_fields = {"service_tier": tier} if tier else {}
        self.latest_limits: dict[str, int | None] = {}
        """By purpose: the output limit that calls were last given, where it is not the first."""

    def _check_settings(self, name: str) -> None:
        settings, protocol = self.settings, self.wire.name
        if self._at_home and protocol in self.provider.lacks:
            raise BadInput(f"{name} does not speak {protocol}. Remove it.", *self.where, "protocol")
        if self._at_home and settings.actions == "json" and protocol in self.provider.lacks_schemas:
            raise BadInput(
                f'{name} takes no JSON Schema on {protocol}. Set actions = "tools" or "text".',
                *self.where,
                "actions",
            )
        if settings.api_key_env is not None and not is_variable(settings.api_key_env):
            raise BadInput(
                "give the name of the variable that holds the key, never the key itself.",
                *self.where,
                "api_key_env",
            )
        if settings.service_tier and (not self.provider.flex or protocol == "messages"):
            raise BadInput(
                "only openai, azure and gemini have a flex tier, on chat or responses. Remove it.",
                *self.where,
                "service_tier",
            )
        if settings.service_tier and "service_tier" in settings.extra_body:
            raise BadInput("extra_body sets this too. Remove one.", *self.where, "service_tier")
        if settings.seed is not None and not self.provider.takes_seed:
            raise BadInput(f"{name} takes no seed. Remove it.", *self.where, "seed")
        if settings.seed is not None and protocol != "chat":
            raise BadInput(
                f'the {protocol} protocol has no seed. Remove it, or set protocol = "chat".',
                *self.where,
                "seed",
            )

    def _path(self, given: str) -> str:
        for wire in WIRES.values():
            if given.endswith(wire.path):
                if wire.name == self.wire.name:
                    return given
                raise BadInput(
                    f"the address ends in {wire.path}, but the protocol is {self.wire.name}. "
                    f'Set protocol = "{wire.name}", or leave that ending out.',
                    *self.where,
                    "base_url",
                )
        usual = urlsplit(self.provider.base_url or "").path
        if self._at_home and given in ("", "/v1", usual, *self.provider.paths.values()):
            given = self.provider.paths.get(self.wire.name, usual)
        if self.wire.name == "messages":  # Such addresses are by custom written without /v1.
            given = given.removesuffix("/v1") + "/v1"
        return given + self.wire.path

    @cached_property
    def at_flex(self) -> "Route | None":
        """The same model at the flex tier, if it has one and is not there already."""
        is_open = not (self.tier_fields or "service_tier" in self._extra)
        if is_open and self.wire.name != "messages" and self.tariff.may_flex:
            return Route(replace(self.settings, service_tier="flex"))
        return None

    @property
    def endpoint(self) -> tuple[object, ...]:
        """What shares one throttle: vendors limit each model, and a server all that it serves."""
        return self.url, self.settings.api_key_env, self.provider.key_env and self.model

    @cached_property
    def context_tokens(self) -> int | None:
        """Where trimming starts. With none known, it waits for the provider's overflow error."""
        if self.settings.context_tokens:
            return self.settings.context_tokens
        window = self.window_tokens
        return window - min(_OUTPUT_RESERVE_TOKENS, window // 4) if window else None

    @cached_property
    def window_tokens(self) -> int | None:
        entry = listed(self.provider.vendor, self.model)
        return self.settings.window_tokens or (entry and entry.context_window)

    @property
    def is_deprecated(self) -> bool:
        entry = listed(self.provider.vendor, self.model)
        return bool(entry and entry.deprecated) or self.settings.id in SHUT_DOWN

    @property
    def output_limit(self) -> int:
        """The limit that is sent where one is needed, which the server is known to take."""
        return self.settings.max_tokens or self.provider.output_limit

    def credentials(self, variables: Mapping[str, str]) -> Credentials:
        """The headers of every call, and the secrets in them."""
        secrets: set[str] = set()

        def look_up(name: str, what: str, *key: str) -> str:
            secrets.add(value := secret(variables, name, what, *self.where, *key))
            return value

        headers = {"user-agent": f"kibitz/{own_version()}"}
        headers |= _PROTOCOL_HEADERS.get(self.wire.name, {})
        if self.tier_fields and self.provider.vendor == "google":
            # As its own SDK does, so that the server keeps a queued call for as long as we wait.
            headers["x-server-timeout"] = f"{self.settings.attempt_s:.0f}"
        key_header = self.provider.key_headers.get(self.wire.name, "authorization")
        name = self.settings.api_key_env
        if name is None and self._at_home and not {key_header, "authorization"} & {*self._headers}:
            name = self.provider.key_env
        if name is not None:
            key = look_up(name, f"the key of {self.settings.id}")
            headers[key_header] = f"Bearer {key}" if key_header == "authorization" else key
        for header, value in self._headers.items():
            headers[header] = PLACEHOLDER.sub(
                lambda found: look_up(found[1], "the header's value", "headers"), value
            )
        return Credentials(headers, frozenset(secrets))

    def opening_fields(self, cache_key: str) -> dict[str, Any]:
        """The body's fields that hold for a whole conversation.

        None may depend on the address, which a resumed run is free to change.
        """
        fields = self._temperature()
        if self.settings.cache:
            if self.provider.takes_cache_key and self.wire.name != "messages":
                fields["prompt_cache_key"] = cache_key
            mark = self.provider.cached_on_request.get(self.wire.name)
            if mark is not None and mark in self.model:
                fields["cache_control"] = {"type": "ephemeral"}
        return fields | self._extra

    def chosen_fields(self) -> dict[str, Any]:
        """Those of the opening fields that the study itself sets."""
        return self._temperature() | self._extra

    def _temperature(self) -> dict[str, Any]:
        temperature = self.settings.temperature
        return {} if temperature is None else {"temperature": temperature}

    def fixed_fields(self, seed: int | None) -> dict[str, Any]:
        """The body's last fields, where they follow from the study."""
        return {} if seed is None else {"seed": seed}

    def passing_fields(self, limit: int | None = None) -> dict[str, Any]:
        """Those that may change on resume, so each reply's event stores them."""
        fields: dict[str, Any] = self.tier_fields.copy()
        if limit or self.settings.max_tokens or self.wire.name == "messages":
            limit = fields[self.limit_field] = limit or self.output_limit
        long = self.wire.name == "messages" and (limit or 0) > _LONGEST_UNSTREAMED_TOKENS
        stream = self.settings.stream
        if (self.provider.streams or long) if stream is None else stream:
            fields |= self.wire.stream_fields
        return fields


def _address(base_url: str, *key: str) -> SplitResult:
    try:
        parts = urlsplit(base_url)
        host = re.fullmatch(r"[\w.:-]+", parts.hostname or "")
        valid = parts.scheme in ("http", "https") and host and parts.port != 0
    except ValueError:
        parts = valid = None
    if not parts or not valid or not base_url.isprintable() or " " in base_url:
        raise BadInput('expected an address such as "http://127.0.0.1:8080/v1".', *key)
    if "@" in parts.netloc or re.search(r"(?i)(^|&)[\w-]*(key|token|secret)=", parts.query):
        raise BadInput(
            "the address holds a secret, which would be saved with the run. Use api_key_env.", *key
        )
    return parts._replace(fragment="")

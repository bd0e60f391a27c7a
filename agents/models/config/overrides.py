"""The headers and body fields that a user adds to a model's requests.

They are saved with the run, so no error here repeats a value that could be a secret.
"""

import json
import re
from collections.abc import Mapping
from typing import Any

from ....engine.errors import BadInput
from ....engine.history.sanitise import Sanitiser
from ....engine.study.settings import Model
from ..wire.base import table
from .keys import is_variable

PLACEHOLDER = re.compile(r"\$\{([^{}]*)\}")

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_AUTH_LIKE = re.compile(r"(?i)auth(?!or\b)|(?:key|token|secret|cookie|password|signature)\b")
_OWN_HEADERS = {
    *("host", "content-type", "content-length"),
    *("content-encoding", "transfer-encoding", "accept-encoding"),
}
_OWN_FIELDS = {
    "model models": "Name the one model in `id`.",
    "messages input system instructions prompt previous_response_id conversation": (
        "kibitz writes the conversation. Remove it."
    ),
    "tools functions": "The arena gives the tools. Remove it.",
    "stream stream_options background": "Use the model's own `stream` key instead.",
    "n n_cmpl best_of": "More than one reply to a call would break the dollar cap. Remove it.",
    "max_tokens max_completion_tokens max_output_tokens max_new_tokens n_predict num_predict": (
        "The dollar cap rests on the output limit. Use the model's own `max_tokens` key instead."
    ),
    "temperature": "Use the model's own `temperature` key instead.",
    "seed": "Use the model's own `seed` key instead.",
}


def checked_headers(headers: Mapping[str, str], *where: str) -> dict[str, str]:
    """By lower-case name, with their placeholders still in."""
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name) or _holds_key(name):
            raise BadInput('write each header as NAME = "VALUE", with a plain name.', *where)
        if name.lower() in _OWN_HEADERS:
            raise BadInput("kibitz sets this header itself. Remove it.", *where, name)
        if not (value.isascii() and value.isprintable()):
            raise BadInput("a header must be one line of ASCII text. Correct it.", *where, name)
        literal, names = PLACEHOLDER.sub(" ", value), PLACEHOLDER.findall(value)
        if "${" in literal or not all(map(is_variable, names)):
            raise BadInput("write ${VARIABLE} with the name of a variable.", *where, name)
        pasted = not names or re.search(r"[\w+/-]{16}", literal)
        if _holds_key(literal) or (pasted and _AUTH_LIKE.search(name)):
            raise BadInput(
                "this looks like a secret, which would be saved with the run. Put it in a "
                'variable, and write "${VARIABLE}" or "Bearer ${VARIABLE}" here.',
                *where,
                name,
            )
    checked = {name.lower(): value for name, value in headers.items()}
    if len(checked) < len(headers):
        raise BadInput("two headers differ only in case. Remove one.", *where)
    return checked


def checked_body(settings: Model, *where: str) -> dict[str, Any]:
    """With sorted keys, so that reordering the study file changes no request."""
    extra = settings.extra_body
    for names, fix in _OWN_FIELDS.items():
        for name in sorted(extra.keys() & names.split()):
            raise BadInput(f"this field cannot be set here. {fix}", *where, name)
    if settings.actions == "json" and "response_format" in extra:
        raise BadInput('actions = "json" sets this field. Remove it.', *where, "response_format")
    try:
        text = json.dumps(extra, sort_keys=True, allow_nan=False)
    except (TypeError, ValueError, RecursionError):
        raise BadInput(
            "JSON has no dates, times, inf or nan. Write such a value as text in quotes.", *where
        ) from None
    if "api_key" in extra or _holds_key(text):
        raise BadInput(
            "this holds a secret, which would be saved with the run. Use api_key_env.", *where
        )
    return json.loads(text)


def has_own_rates(extra: Mapping[str, Any]) -> bool:
    """Whether these fields have calls billed at other rates than the listed ones."""
    return (
        extra.get("service_tier") not in (None, "auto", "default", "standard_only")
        or extra.get("speed") not in (None, "standard")
        or extra.get("inference_geo") not in (None, "global")
        or table(extra.get("prompt_cache_options")).get("ttl") not in (None, "30m")
        or table(extra.get("cache_control")).get("ttl") not in (None, "5m")
    )


def _holds_key(text: str) -> bool:
    sanitiser = Sanitiser()
    sanitiser(text)
    return any(sanitiser.counts[kind] for kind in ("key", "credentials", "private-key"))

"""How much a model's `extra_body` asks it to think, in any provider's words."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, cast

_TOKENS = {"minimal": 100, "low": 500, "medium": 1500, "high": 4000, "xhigh": 8000, "max": 8000}
_OFF = ("none", "disabled", "off", False)
_ABOUT_THINKING = re.compile("reason|think|effort")


def thinking_tokens(extra_body: Mapping[str, Any]) -> int:
    """A guess at the mean for a reply. 0 if the body does not turn reasoning on."""
    found = [(key, v) for key, v in _leaves(extra_body) if _ABOUT_THINKING.search(key)]
    for key, value in found:
        if isinstance(value, str) and value.lower() in _TOKENS:
            return _TOKENS[value.lower()]
        if re.search("budget|max_tokens", key) and isinstance(value, int) and value > 0:
            return max(min(value // 2, _TOKENS["max"]), 1)
    is_on = any(value not in _OFF for _, value in found)
    is_off = any(value in _OFF[:3] for _, value in found)
    return _TOKENS["medium"] if is_on and not is_off else 0


def _leaves(table: Mapping[str, Any], above: str = "") -> Iterator[tuple[str, object]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _leaves(cast(dict[str, Any], value), f"{above}{key}.")
        else:
            yield f"{above}{key}".lower(), value

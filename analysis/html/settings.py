"""A study's settings as they can be published."""

import json
import re
from collections.abc import Iterator
from typing import Any, cast

import msgspec

from ...engine.history.sanitise import Sanitiser
from ...engine.log.events import Opened

WITHHELD = "(withheld)"
_PRIVATE = re.compile(
    r"^(headers|base_url|env)$|(key|token|secret|password|authorization|credentials?)$", re.I
)
_FOLDERS = re.compile(r"""(?<![^\s"'=(,])(?:~?/|\.\./|[A-Za-z]:\\)(?:[^/\\\n"']*[/\\])*(?=\S)""")


def portable(value: Any) -> Any:
    """JSON-like data with each path of this machine cut down to its last name."""
    if isinstance(value, str):
        return _FOLDERS.sub("", value)
    if isinstance(value, dict):
        return {portable(k): portable(v) for k, v in cast(dict[Any, Any], value).items()}
    if isinstance(value, list | tuple):
        return [portable(item) for item in cast(list[Any], value)]
    return value


def published(text: str) -> str:
    return Sanitiser()(portable(text))


def amendment(change: str) -> str:
    """Without its values, where they are private or are tables that may hold something private."""
    key, _, values = change.partition(": ")
    if any(map(_PRIVATE.search, key.split("."))) or re.search(r'\{"|://', values):
        return f"{published(key)}: {WITHHELD}"
    return published(change)


def settings(opened: Opened) -> dict[str, str]:
    """By dotted name, as in a study file."""
    study = msgspec.to_builtins(opened.study)
    del study["people"], study["defaults"]
    made_with = {"version": opened.version, "arenas": opened.arenas, "code": opened.code}
    sanitise = Sanitiser()
    found = _flat("", portable(study | {"kibitz": made_with}))
    return {name: sanitise(value) for name, value in found}


def _flat(prefix: str, table: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        is_name = prefix in ("agents.", "models.", "options.")
        if value in (None, {}, []):
            continue
        if _PRIVATE.search(key) and not is_name:
            yield prefix + key, WITHHELD
        elif isinstance(value, dict):
            yield from _flat(f"{prefix}{key}.", cast(dict[str, Any], value))
        elif isinstance(value, list) and isinstance(value[0], dict):
            numbered = {str(n): item for n, item in enumerate(cast(list[Any], value), 1)}
            yield from _flat(f"{prefix}{key}.", numbered)
        else:
            yield prefix + key, json.dumps(value, ensure_ascii=False)

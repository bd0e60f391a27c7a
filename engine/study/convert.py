"""Turns the tables of a study file into structs, with errors that name the key and the fix."""

import math
import re
from collections.abc import Mapping
from datetime import date, time
from functools import lru_cache
from types import UnionType
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin

import msgspec
from msgspec import Struct

from ..errors import BadInput, refuse_object, unknown
from .settings import DERIVED_KEYS, Defaults

StructT = TypeVar("StructT", bound=Struct)

MAX_DEPTH = 32

fields_of = lru_cache(msgspec.structs.fields)

_TOML_WORDS = {
    "str": "text in quotes",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list in square brackets",
    "object": "a table",
}


def convert(
    table: object, kind: type[StructT], *key: str, defaults: Defaults | None = None
) -> StructT:
    """Unset keys take the values in `defaults`, to which any that it lacks are added."""
    given = dict(_table(table, key))
    hidden = () if key else DERIVED_KEYS
    fields = {f.name: f for f in fields_of(kind) if f.name not in hidden}
    for name in given:
        if name not in fields:
            raise unknown("key", name, fields, *key, name)
    for name, field in fields.items():
        if field.required and name not in given:
            raise BadInput(f"the key {name!r} is missing. Add it.", *key)
    if defaults is not None and kind.__module__.startswith("kibitz."):
        plain = {
            n: f.default for n, f in fields.items() if isinstance(f.default, str | int | float)
        }
        kept = defaults[kind.__name__] = plain | defaults.get(kind.__name__, {})
        given = {name: kept[name] for name in kept.keys() & fields.keys()} | given
        for name in (n for n, field in fields.items() if isinstance(field.default, Struct)):
            given.setdefault(name, {})
    return kind(**{n: _value(given[n], fields[n].type, (*key, n), defaults) for n in given})


def _table(value: object, key: tuple[str, ...]) -> Mapping[str, object]:
    if not isinstance(value, Mapping):
        raise BadInput(f"expected a table, written as [{'.'.join(key)}] above its keys.", *key)
    return cast(Mapping[str, object], value)


def _check_storable(value: object, key: tuple[str, ...], depth: int = 0) -> None:
    """A run keeps its study as JSON, which must give back what was written."""
    if depth > MAX_DEPTH:
        raise BadInput(f"this is nested over {MAX_DEPTH} levels deep. Flatten it.", *key)
    if isinstance(value, date | time):
        raise BadInput(f"{value} reads as a date or time. Put it in quotes.", *key)
    if isinstance(value, float) and not math.isfinite(value):
        raise BadInput(f"expected a finite number, got {value}. Write one, or leave it out.", *key)
    if isinstance(value, dict):
        for name, item in cast(dict[object, object], value).items():
            _check_storable(item, key if depth else (*key, str(name)), depth + 1)
    if isinstance(value, list):
        for item in cast(list[object], value):
            _check_storable(item, key, depth + 1)


def _value(value: object, kind: Any, key: tuple[str, ...], defaults: Defaults | None) -> Any:
    origin, inner = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType) and type(None) in inner and len(inner) == 2:
        return None if value is None else _value(value, inner[0], key, defaults)
    if origin in (Union, UnionType) and isinstance(value, Mapping):
        tables = (k for k in inner if isinstance(k, type) and issubclass(k, Struct))
        kind, value = next(tables, kind), cast(object, value)
    if isinstance(kind, type) and issubclass(kind, Struct):
        return convert(value, kind, *key, defaults=defaults)
    if origin is dict and inner[1] is not Any:
        return {
            name: _value(v, inner[1], (*key, name), defaults)
            for name, v in _table(value, key).items()
        }
    if origin is tuple and inner[-1] is ... and isinstance(value, list | tuple):
        return tuple(_value(item, inner[0], key, defaults) for item in cast(list[object], value))
    refuse_object(value, *key)
    _check_storable(value, key)
    if isinstance(value, str) and kind is not Any and key[-2:-1] != ("prompts",):
        value = value.strip()
        if origin is Literal:
            if value.lower() not in inner:
                raise unknown("value", value, inner, *key)
            value = value.lower()
    try:
        return msgspec.convert(value, cast(Any, kind))
    except msgspec.ValidationError as error:
        message = re.sub(r"`(\w+)`", lambda word: _TOML_WORDS.get(word[1], word[1]), str(error))
        raise BadInput(f"{message[0].lower()}{message[1:]}.", *key) from None

"""Repairs the slips in an action that can mean only one thing, by its tool's schema."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

from msgspec.structs import replace

from ...engine.arena import Action, Tool
from .wire.base import arguments_of, loose_value

_AROUND_NAMES = re.compile(
    r"\A\s*(?:(?:functions?|default_api|tools?)[.:])?|(?::\d+)?\s*(?:<.*)?\Z"
)
_TAGS = re.compile(r"</?arg_(?:key|value)>|<\|\\?\"\|?>?")
_WRAPPERS = ("arguments", "parameters", "properties", "input", "args")
_NUMBER = re.compile(r"[+-]?(?:\d{1,30}|\d{1,3}(?:,\d{3}){1,9})(?:\.\d{1,30})?", re.ASCII)
# As a count, "1.000" is a thousand to some writers and one to others.
_TWO_WAYS = re.compile(r"[+-]?\d{1,3}\.\d{3}")
_BOOLEANS = {"true": True, "false": False}
_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int, float),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
}


def tool_named(name: str, tools: Sequence[Tool]) -> Tool | None:
    for tool in tools:
        if tool.name == name:
            return tool
    name = _AROUND_NAMES.sub("", name[:200])
    half = name[: len(name) // 2]
    meant = _only_match(half if half * 2 == name else name, (tool.name for tool in tools))
    return next((tool for tool in tools if tool.name == meant), None)


def repaired(action: Action, tools: Sequence[Tool]) -> Action:
    """The action as it was meant, with each kind of repair named. What is unclear is left."""
    if (tool := tool_named(action.tool, tools)) is None:
        return action
    if tool.name == action.tool and _fit(action.arguments, tool):
        return action
    named = _with_own_names(action.arguments, tool)
    typed = {
        name: _meant(value, tool.arguments[name]) if name in tool.arguments else value
        for name, value in named.items()
        if value is not None or name not in tool.optional
    }
    kinds = {
        "tool_name": tool.name != action.tool,
        "argument_name": named is not action.arguments,
        "argument_value": not _is_same(typed, named),
    }
    repairs = (*action.repairs, *(kind for kind, made in kinds.items() if made))
    return replace(action, tool=tool.name, arguments=typed, repairs=repairs)


def is_complete(action: Action, tools: Sequence[Tool]) -> bool:
    """Whether it names a tool, and each argument that the tool needs."""
    tool = tool_named(action.tool, tools)
    return bool(tool and tool.arguments.keys() <= {*action.arguments, *tool.optional})


def _fit(arguments: dict[str, Any], tool: Tool) -> bool:
    for name, value in arguments.items():
        schema = tool.arguments.get(name)
        if schema is None or value is None or _meant(value, schema) is not value:
            return False
    return True


def _is_same(one: dict[str, Any], other: dict[str, Any]) -> bool:
    return len(one) == len(other) and all(other[name] is value for name, value in one.items())


def _with_own_names(given: dict[str, Any], tool: Tool) -> dict[str, Any]:
    if given.keys() <= tool.arguments.keys():
        return given
    if given.keys().isdisjoint(tool.arguments):
        for wrapper in _WRAPPERS:
            if wrapper in given and (inner := arguments_of(given[wrapper])) is not None:
                return dict(_with_own_names(inner, tool))
    named = {_only_match(_TAGS.sub("", k), tool.arguments) or k: v for k, v in given.items()}
    return named if len(named) == len(given) and named.keys() != given.keys() else given


def _meant(value: Any, schema: Mapping[str, Any]) -> Any:
    kind, choices = schema.get("type"), schema.get("enum")
    if isinstance(kind, str) and kind in _TYPES and type(value) not in _TYPES[kind]:
        value = _converted(value, kind, schema)
    if choices and isinstance(value, str) and value not in choices:
        return _only_match(_TAGS.sub("", value), choices) or value
    if isinstance(value, list) and isinstance(items := schema.get("items"), dict):
        given = cast(list[Any], value)
        meant = [_meant(item, cast(dict[str, Any], items)) for item in given]
        return given if all(a is b for a, b in zip(meant, given, strict=True)) else meant
    return cast(Any, value)


def _converted(value: object, kind: str, schema: Mapping[str, Any]) -> Any:
    if kind == "string" and type(value) is int and abs(value) < 10**30:
        return str(value)
    listed = cast(list[Any], value if isinstance(value, list) else [])
    if len(listed) == 1 and kind != "object":
        only = _meant(listed[0], schema)
        return only if type(only) in _TYPES[kind] else listed
    if not isinstance(value, str):
        return cast(Any, value)
    text = value.strip()
    if kind in ("integer", "number") and _NUMBER.fullmatch(text):
        whole, _, fraction = text.replace(",", "").partition(".")
        if kind == "integer" and _TWO_WAYS.fullmatch(text):
            return value
        return float(f"{whole}.{fraction}") if fraction.strip("0") else int(whole)
    found = _BOOLEANS.get(text.lower()) if kind == "boolean" else loose_value(text)
    return found if kind not in ("integer", "number") and type(found) in _TYPES[kind] else value


def _only_match(given: str, choices: Iterable[Any]) -> Any:
    """The one choice that differs from this in case, quotes or spacing alone, or else None."""
    alike = [choice for choice in choices if _plain(str(choice)) == _plain(given)]
    return alike[0] if len(alike) == 1 else None


def _plain(text: str) -> str:
    words = re.sub(r"\s*([,:])\s*", r"\1", " ".join(text.strip().strip("\"'`").split()))
    return re.sub(r"(?<=[^\W\d_])[ _-](?=[^\W\d_])", "", words).casefold()

"""The one interface that every wire protocol implements."""

import ast
import json
import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any, ClassVar, cast

import msgspec
from msgspec import Struct

from ....engine.arena import Tool
from ....engine.log.events import encode
from ....engine.log.usage import Usage
from ....engine.loose_json import value_at
from .endings import Finish

Text = Sequence[str]
"""One text in pieces. Each piece becomes a part of its own, which the log stores only once."""

MAX_ARGUMENT_DEPTH = 32
_IMAGE_TYPES = {
    "iVBORw0KGg": "image/png",
    "/9j/": "image/jpeg",
    "R0lGOD": "image/gif",
    "UklGR": "image/webp",
}
_TOOL_FIELDS = ("tool_choice", "parallel_tool_calls")
UNREADABLE = (msgspec.DecodeError, ValueError, RecursionError)
"""What decoding outside JSON can raise."""
NO_REPLY = {"role": "assistant", "content": "(no reply)"}
"""An empty message is refused, and some chat templates refuse two user turns in a row."""

_ESCAPES = re.compile(
    rb"\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(\\u[dD][89a-fA-F][0-9a-fA-F]{2})"
)
# A stream's first fragment may be `{}` or `{`, with the whole arguments after it.
_BEFORE_ARGUMENTS = re.compile(r"\A(?:```\w*+|\{\}?(?=\s*+\{))\s*+")


class Image(str):
    """A picture in base64, which may be among the pieces of a conversation's first text."""

    @property
    def media_type(self) -> str | None:
        """By its first bytes, since providers check those. None for what they do not take."""
        return next((kind for start, kind in _IMAGE_TYPES.items() if self.startswith(start)), None)


class Envelope(Struct):
    """What stands beside the content in every protocol's reply."""

    usage: Any = None
    model: Any = None
    error: Any = None
    service_tier: Any = None


class ToolCall(Struct):
    id: str
    """Empty when the provider gave none."""
    name: str
    arguments: dict[str, Any] | None
    """None when they are cut short or are not a JSON object."""
    repair: str = ""
    """What had to be repaired to read it, if anything."""


class Reply(Struct):
    """A reply as read, whatever its protocol."""

    finish: Finish
    text: str = ""
    """What the model said aloud: never its reasoning."""
    calls: list[ToolCall] = []
    usage: Usage | None = None
    served: str = ""
    reasoning: str = ""
    usd: float | None = None
    """The charge, where the provider states it."""
    message: Any = None
    """What the protocol needs to echo this reply."""
    ending: str | None = None
    """Why it ended, in the server's own word."""
    tier: str = ""
    """The service tier that served it, if it says."""

    @property
    def is_empty(self) -> bool:
        return not self.calls and not self.text.strip()


class Said(Struct, frozen=True):
    """The part of a reply that goes back: as it arrived, and decoded."""

    raw: bytes
    value: Any

    @classmethod
    def of(cls, value: Any) -> "Said":
        return cls(encode(value), value)

    def encoded(self, echoed: object) -> bytes:
        """The very bytes received if nothing was changed, which the log then stores only once."""
        return self.raw if echoed == self.value else encode(echoed)


class Setup(Struct, frozen=True):
    """What stays the same throughout a conversation."""

    model: str
    system: str
    tools: Sequence[Tool] = ()
    schema: dict[str, Any] | None = None
    """A JSON Schema that the reply's text must follow."""
    fields: dict[str, Any] = {}
    """Further top-level fields of the body. They win over the protocol's own."""

    def head(self, own: dict[str, Any]) -> bytes:
        """The start of a body with these fields of the protocol's own, left open."""
        # Providers refuse a choice among tools in a call that has none, such as a summary.
        fields = {k: v for k, v in self.fields.items() if self.tools or k not in _TOOL_FIELDS}
        return encode(_merged({"model": self.model, **own}, fields))[:-1]


class Wire:
    """Builds a request as parts that only ever grow at the end, and reads replies.

    A body is `opening + (echo + answer) * n + tail`.
    """

    name: ClassVar[str]
    path: ClassVar[str]
    limit_field: ClassVar[str]
    """The usual name of the output limit."""
    stream_fields: ClassVar[dict[str, Any]] = {"stream": True}
    text_block: ClassVar[bytes] = b'{"type":"text","text":'
    image_block: ClassVar[tuple[bytes, bytes]]
    """What goes around an image's data. `%b` is its media type."""

    def opening(self, setup: Setup, first: Text) -> list[bytes]:
        """Everything up to the end of the first user message."""
        raise NotImplementedError

    def first_message(self, first: Text, before: bytes) -> list[bytes]:
        """A plain text, or with images a list of blocks."""
        if not any(isinstance(piece, Image) for piece in first):
            return user_message(first, before)
        parts, (start, end) = [before + b'{"role":"user","content":['], self.image_block
        for is_image, pieces in groupby(first, lambda piece: isinstance(piece, Image)):
            if not is_image:
                parts += spliced(self.text_block, list(pieces), b"},")
                continue
            for image in map(Image, pieces):
                assert image.media_type
                parts += start % image.media_type.encode(), encode(str(image))[1:-1], end + b","
        return [*parts[:-1], parts[-1][:-1] + b"]}"]

    def echo(self, reply: Reply, ids: Sequence[str]) -> list[bytes]:
        """The reply as it goes back, with these call ids. Never an empty message."""
        raise NotImplementedError

    def stating(self, text: str, calls: Sequence[ToolCall]) -> Said:
        """The message of a reply with this text and these calls, for `echo` to give ids to."""
        raise NotImplementedError

    def answer(self, results: Sequence[tuple[str, Text]], text: Text) -> list[bytes]:
        """The result of each call, by id, then a user message if `text` has any pieces."""
        raise NotImplementedError

    def read(self, body: bytes) -> Reply:
        """Raises ProviderError if the body reports a failure or is no reply at all."""
        raise NotImplementedError

    def assemble(self, stream: bytes) -> bytes:
        """The body that an unstreamed call would have got. Raises ProviderError like `read`."""
        raise NotImplementedError

    def compact(self, body: bytes) -> bytes:
        """A reply that `read` accepts, without what only repeats the request."""
        return body

    def unbound(self, echo: list[bytes]) -> list[bytes]:
        """An echo that is still accepted after the messages before it have been trimmed."""
        return echo

    def tail(self, fields: dict[str, Any]) -> bytes:
        """Close the list of messages, and add the fields that may differ between calls."""
        return b"]," + encode(fields)[1:] if fields else b"]}"


def _merged(own: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """A table that names its `type` is a whole choice, so it replaces ours. Others add to it."""
    merged = own | given
    for key, value in given.items():
        if table(own.get(key)) and table(value) and "type" not in value:
            merged[key] = _merged(own[key], value)
    return merged


def spliced(before: bytes, text: Text, after: bytes) -> list[bytes]:
    """Parts that hold `text` as one JSON string between two fragments."""
    return [before + b'"', *[encode(piece)[1:-1] for piece in text], b'"' + after]


def user_message(text: Text, before: bytes = b",") -> list[bytes]:
    """The same in every protocol. Nothing if `text` has no pieces."""
    return spliced(before + b'{"role":"user","content":', text, b"}") if text else []


def valid_json(body: bytes) -> bytes:
    """JSON on one line, with broken UTF-8 and lone surrogates replaced."""
    if not body.isascii():
        body = body.decode(errors="replace").encode()
    if b"\\u" in body:
        body = _ESCAPES.sub(lambda escape: rb"\ufffd" if escape[1] else escape[0], body)
    return body.replace(b"\n", b" ").replace(b"\r", b" ").strip()


def arguments_of(given: object, *, cut: bool = False) -> dict[str, Any] | None:
    """A call's arguments, given as an object or as JSON text."""
    if given is None or given == "":
        return None if cut else {}
    if isinstance(given, str):
        try:
            given = msgspec.json.decode(valid_json(given.encode()) if "\\u" in given else given)
        except UNREADABLE:
            return None
    if not isinstance(given, dict):
        return None
    arguments = cast("dict[str, Any]", given)
    return arguments if _is_shallow(arguments, MAX_ARGUMENT_DEPTH) else None


def call_of(call_id: object, name: object, given: object, cut: bool) -> ToolCall:
    arguments = arguments_of(given, cut=cut)
    if arguments is None and not cut and (meant := repaired_arguments(given)) is not None:
        return ToolCall(string(call_id), string(name), meant, "broken_json")
    return ToolCall(string(call_id), string(name), arguments)


def repaired_arguments(given: object) -> dict[str, Any] | None:
    """Arguments that were encoded twice, written twice or loosely, or put in a list."""
    for _ in range(3):
        if isinstance(given, str):
            given = loose_value(_BEFORE_ARGUMENTS.sub("", _bare(given)))
        elif len(listed := items(given)) == 1 and given == listed:
            given = listed[0]
    return arguments_of(given) if table(given) or given == {} else None


def _bare(text: str) -> str:
    text = text.replace("Ġ", " ").replace("Ċ", "\n").strip()  # A tokeniser's space and line break.
    text = text.removesuffix("```").removesuffix("</tool_call>").strip()
    return text[1:-1] if text.startswith("{{") and text.count("{") == text.count("}") else text


def loose_value(text: str) -> Any:
    """A whole text as JSON or as a Python literal, or else None. It may repeat itself."""
    try:
        try:
            value, end = value_at(text)
            value = value if text[end:].strip() in ("", text[:end]) else None
        except ValueError:
            value = ast.literal_eval(text)
    except (*UNREADABLE, SyntaxError, TypeError, MemoryError):
        return None
    return storable(value)


def storable(value: object) -> Any:
    """A value as plain JSON that the log can hold, or None if it is no such thing."""
    try:
        return msgspec.json.decode(valid_json(json.dumps(value).encode()))
    except (*UNREADABLE, TypeError):
        return None


def echoed_arguments(given: object, call: ToolCall) -> str:
    """Some servers parse the arguments that they are sent back, and fail on broken ones."""
    text = string(given)
    broken = "\\u" in text and valid_json(text.encode()) != text.encode()
    if call.arguments is None or call.repair or not text or broken:
        return encode(call.arguments or {}).decode()
    return text


def _is_shallow(value: dict[str, Any] | list[Any], depth: int) -> bool:
    for item in value.values() if isinstance(value, dict) else value:
        if type(item) in (dict, list) and not (depth and _is_shallow(item, depth - 1)):
            return False
    return True


def table(value: object) -> dict[str, Any]:
    """A JSON object, or an empty one in place of anything else."""
    return value if type(value) is dict else {}  # pyright: ignore[reportUnknownVariableType]


def items(value: object) -> list[dict[str, Any]]:
    """The objects in a JSON list, or none in place of anything else."""
    return [v for v in cast("list[Any]", value) if type(v) is dict] if type(value) is list else []


def string(value: object) -> str:
    return value if type(value) is str else ""


def count(value: object) -> int | None:
    return value if type(value) is int and value >= 0 else None


def charge(usage: dict[str, Any]) -> float | None:
    """The whole charge, or None if the reply does not state all of it."""
    cost = _usd(usage.get("cost"))
    if cost is None or not usage.get("is_byok"):
        return cost
    # With the user's own key at the upstream vendor, `cost` is only OpenRouter's fee.
    upstream = _usd(table(usage.get("cost_details")).get("upstream_inference_cost"))
    return cost + upstream if upstream else None


def _usd(value: object) -> float | None:
    return value if isinstance(value, (int, float)) and 0 <= value < 1e9 else None


def joined(parts: object, kind: str, key: str = "text") -> str:
    """The text of the parts of one type."""
    return "".join([string(part.get(key)) for part in items(parts) if part.get("type") == kind])

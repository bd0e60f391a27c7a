"""Joins the chunks of a streamed Chat Completion."""

from collections import defaultdict
from typing import Any

from .base import count, items, joined, string, table
from .errors import failure
from .sse import body_of, event_of, payloads, unfinished

_TEXTS = {"content", "refusal", "reasoning_content", "reasoning", "encrypted_content"}


def completion_of(stream: bytes) -> bytes:
    completion: dict[str, Any] = {}
    ending: dict[str, Any] = {}
    message, found = _Message(), payloads(stream)
    ends_in_usage = False
    for chunk in filter(None, map(event_of, found)):
        ends_in_usage = bool(chunk.get("usage"))
        for key in ("id", "model", "provider", "system_fingerprint", "service_tier", "usage"):
            if value := chunk.get(key):
                completion[key] = value
        for choice in items(chunk.get("choices"))[:1]:
            if choice.get("error"):
                raise failure(200, body_of({"error": choice["error"]}))
            message.add(table(choice.get("delta")))
            if reason := choice.get("finish_reason"):
                ending = {"finish_reason": reason}
                if native := choice.get("native_finish_reason"):
                    ending["native_finish_reason"] = native
            if usage := choice.get("usage"):  # Where Kimi puts it.
                completion["usage"] = usage
            # Some servers count as they go, so usage beside a delta marks no end.
            ends_in_usage = bool(ends_in_usage or usage) and not choice.get("delta")
    # A proxy may add [DONE] to a stream that broke off, so that alone does not end a reply.
    if not ending and not (b"[DONE]" in found and ends_in_usage):
        raise unfinished()
    return body_of(completion | {"choices": [{"message": message.whole(), **ending}]})


class _Message:
    def __init__(self) -> None:
        self._fields: dict[str, Any] = {"role": "assistant", "content": None}
        self._texts: defaultdict[str, list[str]] = defaultdict(list)
        self._details: list[dict[str, Any]] = []
        self._calls: list[dict[str, Any]] = []
        self._open_calls: dict[int | None, dict[str, Any]] = {}

    def add(self, delta: dict[str, Any]) -> None:
        for key, value in delta.items():
            if value is None:
                continue
            if key in _TEXTS:
                self._texts[key].append(value if type(value) is str else joined(value, "text"))
            elif key == "tool_calls":
                for fragment in items(value):
                    self._add_to_call(fragment)
            elif key == "function_call":
                self._add_to_call({"index": 0, "function": value})
            elif key == "reasoning_details":
                for fragment in items(value):
                    self._add_to_details(fragment)
            elif value:
                self._fields[key] = value

    def whole(self) -> dict[str, Any]:
        texts = {key: "".join(pieces) for key, pieces in self._texts.items()}
        lists = {"reasoning_details": self._details, "tool_calls": self._calls}
        return self._fields | texts | {key: found for key, found in lists.items() if found}

    def _add_to_call(self, fragment: dict[str, Any]) -> None:
        index, function = count(fragment.pop("index", None)), table(fragment.pop("function", None))
        call, call_id = self._open_calls.get(index), fragment.get("id")
        # Some servers give no index, or the same one for every call.
        if call and call_id:
            begins = call["id"] not in ("", call_id) and (index is None or function.get("name"))
        else:
            begins = index is None and function.get("name")
        if call is None or begins:
            call = _blank_call()
            self._open_calls[index] = call
            self._calls.append(call)
        arguments = function.pop("arguments", None)
        if arguments:
            text = string(arguments) or body_of(arguments).decode()
            call["function"]["arguments"] += text
        _fill(call, fragment)
        _fill(call["function"], function)

    def _add_to_details(self, fragment: dict[str, Any]) -> None:
        """A signature covers a whole text, so the fragments of one must go back as one."""
        last = self._details[-1] if self._details else {}
        key = "summary" if fragment.get("type") == "reasoning.summary" else "text"
        same = all(last.get(name) == fragment.get(name) for name in ("type", "index"))
        if last and same and not last.get("signature") and "data" not in fragment:
            last[key] = string(last.get(key)) + string(fragment.get(key))
            _fill(last, fragment)
        else:
            self._details.append(fragment)


def _blank_call() -> dict[str, Any]:
    return {"id": "", "type": "function", "function": {"name": "", "arguments": ""}}


def _fill(whole: dict[str, Any], fragment: dict[str, Any]) -> None:
    """The first value that is not empty stands."""
    for key, value in fragment.items():
        if value and not whole.get(key):
            whole[key] = value

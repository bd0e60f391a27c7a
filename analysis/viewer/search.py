"""Finds words in transcripts. They are first copied out of the log, decoded and in one case."""

import mmap
import time
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from tempfile import TemporaryFile
from typing import Any, cast

import msgspec

from ...engine.log.reader import NOT_VOID, Store
from .runs import Json

MOST_HITS = 100
_MARGIN_CHARS = 90
_WORDS = {
    "started": ("scene",),
    "observed": ("view",),
    "acted": ("action", "fallback", "result"),
    "missed": ("fallback", "result"),
    "replied": ("reasoning_text", "body"),
    "read": ("action",),
    "noted": ("notes",),
    "learnt": ("memory",),
    "shared": ("text",),
}
_NOT_WORDS = {
    *("id", "call_id", "object", "model", "role", "type", "finish_reason", "stop_reason", "status"),
    *("usage", "system_fingerprint", "signature", "encrypted_content", "logprobs"),
}
_EVENTS = f"SELECT id, body FROM events WHERE id > ? AND +kind IN {tuple(_WORDS)} ORDER BY id"
_HIT = f"SELECT trial, round, stream, body FROM events WHERE id = ? AND {NOT_VOID}"
_WRITTEN_AT = "SELECT at FROM events WHERE id = ?"
_BETWEEN = b"\xff"
"""No text holds this byte, so no phrase can span two events."""


def words_of(event: Json) -> str:
    found: list[str] = []
    for key in _WORDS.get(event["kind"], ()):
        _gather(event.get(key), found, _NOT_WORDS if key == "body" else set())
    return "\n".join(found)


def _gather(value: Any, found: list[str], skipped: set[str]) -> None:
    if isinstance(value, str):
        found.append(value)
    elif isinstance(value, list):
        for item in cast(list[Any], value):
            _gather(item, found, skipped)
    elif isinstance(value, dict):
        for key, item in cast(Json, value).items():
            if key == "arguments":
                _gather(_decoded(item), found, set())
            elif key not in skipped:
                _gather(item, found, skipped)


def _decoded(arguments: Any) -> Any:
    """A tool call's arguments are JSON within JSON, with escapes of their own."""
    with suppress(msgspec.DecodeError, RecursionError):
        return msgspec.json.decode(arguments) if isinstance(arguments, str) else arguments
    return arguments


class Words:
    """One run's text, in a temporary file that has no name. It grows with the run."""

    def __init__(self) -> None:
        self._file = TemporaryFile()  # noqa: SIM115
        self._ids, self._ends = array("q"), array("q", [0])
        self._last: tuple[int, float | None] = 0, None

    def close(self) -> None:
        self._file.close()

    def extend(self, store: Store, budget_s: float) -> float:
        """Copy events for about this long, and give the share of the run that is now held."""
        through, written_at = self._last
        if store.value(_WRITTEN_AT, [through]) != written_at:
            # Another run has taken this name.
            through, self._ids, self._ends = 0, array("q"), array("q", [0])
        self._file.seek(self._ends[-1])
        end, deadline = store.value("SELECT max(id) FROM events"), time.monotonic() + budget_s
        rows = store.query(_EVENTS, [through])
        while batch := rows.fetchmany(100):
            texts = [words_of(msgspec.json.decode(body)).casefold().encode() for _, body in batch]
            for (through, _), text in zip(batch, texts, strict=True):
                self._ids.append(through)
                self._ends.append(self._ends[-1] + self._file.write(text + _BETWEEN))
            self._last = through, store.value(_WRITTEN_AT, [through])
            if time.monotonic() > deadline:
                return through / end
        return 1

    def search(self, store: Store, words: str, budget_s: float = 0.1) -> Json:
        """The first events that hold a phrase, in any case. While `pending`, ask again."""
        share = self.extend(store, budget_s)
        hits = list(islice(self._hits(store, words.casefold()), MOST_HITS + 1))
        more = len(hits) > MOST_HITS
        return {
            "hits": hits[:MOST_HITS],
            "more": more,
            "share": share,
            "pending": share < 1 and not more,
        }

    def _hits(self, store: Store, phrase: str) -> Iterator[Json]:
        if not (phrase and self._ids):
            return
        self._file.flush()
        with mmap.mmap(self._file.fileno(), self._ends[-1], access=mmap.ACCESS_READ) as text:
            after = 0
            while (at := text.find(phrase.encode(), self._ends[after])) >= 0:
                id_ = self._ids[(after := bisect_right(self._ends, at)) - 1]
                for *place, body in store.query(_HIT, [id_]).fetchall():
                    event = msgspec.json.decode(body)
                    excerpt = _excerpt(words_of(event), phrase)
                    yield {"id": id_, "place": place, "kind": event["kind"], "text": excerpt}


def _excerpt(text: str, phrase: str) -> tuple[str, str, str]:
    """Folding can lengthen a text, as ß becomes ss, so positions are mapped back."""
    at, places = text.casefold().find(phrase), range(len(text) + 1)

    def folded_chars(n: int) -> int:
        return len(text[:n].casefold())

    start = bisect_right(places, at, key=folded_chars) - 1
    end = bisect_left(places, at + len(phrase), key=folded_chars)
    return (
        text[max(start - _MARGIN_CHARS, 0) : start],
        text[start:end],
        text[end : end + _MARGIN_CHARS],
    )

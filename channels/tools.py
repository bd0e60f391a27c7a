"""The history tools, through which models and scripts alike read their channel."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, islice
from operator import attrgetter
from typing import Annotated, Any, cast

import msgspec
from msgspec import Meta, Struct

from ..engine.arena import Action, Tool
from ..engine.channel import Document, Ranked
from ..engine.log.events import Read, encode
from ..engine.prompts import Prompts
from .in_prompt import shown_within
from .quoting import quoted

PAGE_CHARS = 10_000
MAX_MATCHES = 20
EXCERPT_CHARS = 200
MAX_RANKED = 5
RANKED_CHARS = 2_000
"""Most solved problems fit, which spares the call that would read them."""


class _List(Struct, forbid_unknown_fields=True, tag_field="tool", tag="list_history"):
    round: int | None = None
    agent: str | None = None


class _Read(Struct, forbid_unknown_fields=True, tag_field="tool", tag="read_history"):
    id: str
    offset: Annotated[int, Meta(ge=0)] | None = None


class _Search(Struct, forbid_unknown_fields=True, tag_field="tool", tag="search_history"):
    text: Annotated[str, Meta(min_length=1, max_length=1000)]


class _Rank(Struct, forbid_unknown_fields=True, tag_field="tool", tag="search_history"):
    text: Annotated[str, Meta(min_length=1)]


class HistoryTools:
    def __init__(
        self,
        documents: Sequence[Document],
        calls: int,
        record: Callable[[Read], None],
        prompts: Prompts,
        ranked: Ranked | None = None,
    ) -> None:
        self.calls_left = calls
        self._documents = documents
        self._ranked = ranked
        self._record = record
        self._prompts = prompts
        self._text = prompts.text

    @property
    def tools(self) -> Sequence[Tool]:
        text = self._text
        listing = {
            "round": {"type": "integer", "minimum": 1, "description": text("list_history_round")},
            "agent": {"type": "string", "description": text("list_history_agent")},
        }
        reading = {
            "id": {"type": "string", "description": text("read_history_id")},
            "offset": {"type": "integer", "minimum": 0, "description": text("read_history_offset")},
        }
        search, most = (
            ("ranked_search", MAX_RANKED) if self._ranked else ("search_history", MAX_MATCHES)
        )
        searching = {"text": {"type": "string", "description": text(f"{search}_text")}}
        read_tool = text("read_history_tool", limit=f"{PAGE_CHARS:,}")
        return (
            Tool("list_history", text("list_history_tool"), listing, optional=("round", "agent")),
            Tool("read_history", read_tool, reading, optional=("offset",)),
            Tool("search_history", text(f"{search}_tool", limit=most), searching),
        )

    def call(self, action: Action) -> str:
        return "".join(self.results(action))

    def results(self, action: Action) -> Sequence[str]:
        """Each of several records takes a call, so that a reader's budget is what it was."""
        if not (names := self._several(action)):
            return [self._call(action)]
        reads = (Action(action.tool, action.arguments | {"id": name}) for name in names)
        pages = [self._call(read) for read in islice(reads, max(self.calls_left, 0) + 1)]
        return [piece for page in pages for piece in (page, "\n\n")][:-1]

    def _several(self, action: Action) -> list[str]:
        given = action.arguments.get("id") if action.tool == "read_history" else None
        if isinstance(given, list):
            given = "|".join(map(str, cast(list[object], given)))
        elif not (isinstance(given, str) and ("|" in given or "," in given)):
            return []
        # No label holds a bar. A comma, which models use all the same, may be part of an id.
        known = {document.id for document in self._documents}
        parts = [given] if given in known else given.split("|" if "|" in given else ",")
        names = [*dict.fromkeys(filter(None, (part.strip() for part in parts)))]
        return names if known.intersection(names) else []

    def listing(self) -> str:
        return self._list(None, None)

    def _call(self, action: Action) -> str:
        if self.calls_left <= 0:
            return self._text("history_no_calls_left")
        self.calls_left -= 1
        shown: dict[str, int] = {}
        kinds: Any = _List | _Read | (_Rank if self._ranked else _Search)
        try:
            match msgspec.convert(action.arguments | {"tool": action.tool}, kinds, strict=False):
                case _List(number, agent):
                    answer = self._list(number, agent)
                case _Read(name, offset):
                    answer = self._read(name, offset or 0, shown)
                case _Search(text):
                    answer = self._search(text, shown)
                case _Rank(text):
                    answer = self._best(text, shown)
                case other:
                    raise AssertionError(other)
        except msgspec.ValidationError as error:
            answer = self._text("history_bad_call", error=str(error)[:200])
        self._record(Read(Action(action.tool, action.arguments), list(shown), sum(shown.values())))
        return answer

    def in_prompt(self, budget_chars: int, seed: int) -> str:
        text, chars = shown_within(self._documents, budget_chars, seed, self._prompts)
        self._record(Read(Action("prompt"), list(chars), sum(chars.values())))
        return text

    def _list(self, number: int | None, agent: str | None) -> str:
        wanted = (
            document
            for document in reversed(self._documents)
            if (not number or document.round == number)
            and (not agent or agent in document.label.split(" | "))
        )
        lines: list[str] = []
        size = 0
        # Whole rounds are left out, oldest first, so no agent is dropped for its name.
        for earlier, documents in groupby(wanted, lambda document: document.round):
            rows = [
                _json(id=d.id, round=d.round, label=d.label, kind=d.kind, size=d.size)
                for d in documents
            ]
            size += sum(map(len, rows))
            if lines and size > PAGE_CHARS:
                lines.insert(0, self._text("list_history_too_long", round=earlier))
                break
            lines += rows
        return "\n".join(reversed(lines)) or self._text("list_history_empty")

    def _read(self, name: str, offset: int, shown: dict[str, int]) -> str:
        document = next((d for d in reversed(self._documents) if d.id == name), None)
        if document is None:
            return self._text("read_history_unknown")
        text = document.text
        page = text[offset : offset + PAGE_CHARS]
        if not page:
            return self._text("read_history_past_end", end=len(text))
        shown[name] = len(page)
        end = offset + len(page)
        author = document.label and self._text("read_history_author", label=document.label)
        header = "read_history_page" if end < len(text) else "read_history_last_page"
        fields = {"id": name, "kind": document.kind, "author": author, "offset": offset, "end": end}
        return f"{self._text(header, **fields)}\n{quoted(page)}"

    def _search(self, wanted: str, shown: dict[str, int]) -> str:
        matches: list[str] = []
        for document, text, at in islice(self._found(wanted), MAX_MATCHES):
            begin = max(at - EXCERPT_CHARS // 4, 0)
            excerpt = text[begin : begin + EXCERPT_CHARS]
            shown[document.id] = shown.get(document.id, 0) + len(excerpt)
            matches.append(_json(id=document.id, label=document.label, offset=at, excerpt=excerpt))
        return "\n".join(matches) or self._text("search_history_empty")

    def _best(self, wanted: str, shown: dict[str, int]) -> str:
        assert self._ranked
        matches: list[str] = []
        for document, word in self._ranked(wanted[:PAGE_CHARS], MAX_RANKED):
            text = document.text
            near = text.lower().find(word) - RANKED_CHARS // 4
            at = max(min(near, len(text) - RANKED_CHARS), 0)
            shown[document.id] = len(excerpt := text[at : at + RANKED_CHARS])
            matches.append(_json(id=document.id, label=document.label, offset=at, excerpt=excerpt))
        return "\n".join(matches) or self._text("search_history_empty")

    def _found(self, wanted: str) -> Iterator[tuple[Document, str, int]]:
        """Documents take turns, so that no agent's trace crowds out the others of its round."""
        for _, documents in groupby(reversed(self._documents), attrgetter("round")):
            again: deque[tuple[Document, str, int]] = deque()
            for document in [*documents][::-1]:
                if (at := (text := document.text).find(wanted)) >= 0:
                    yield document, text, at
                    again.append((document, text, at))
            while again:
                document, text, last = again.popleft()
                if (at := text.find(wanted, last + len(wanted))) >= 0:
                    yield document, text, at
                    again.append((document, text, at))


def _json(**fields: object) -> str:
    return encode(fields).decode()

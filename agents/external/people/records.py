"""The answers of the history tools, as a list of records to open."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import msgspec
from msgspec import Struct

from ....engine.agent import Prompt
from ....engine.arena import Action
from ....engine.log.events import Read

TOOLS = ("list_history", "read_history", "search_history")
_ENTRY = re.compile(r'^\{"id":.*\n?', re.MULTILINE)
_QUOTED = re.compile(r"^> (.*)", re.MULTILINE)


class Record(Struct):
    """A line of a listing, or a match of a search."""

    id: str
    label: str = ""
    round: int | None = None
    kind: str = ""
    size: int | None = None
    excerpt: str = ""
    text: str = ""
    """What has been read of it, from its start."""
    read_to: int = 0


class Records(Struct, frozen=True):
    calls_left: int
    known: list[Record]
    """All that were listed, found or read, so that opening one again takes no call."""
    matches: list[Record]
    """Those of the last search."""
    message: str
    """What the last call said apart from records."""


def without_entries(text: str) -> str:
    return _ENTRY.sub("", text)


def records_of(prompt: Prompt, reads: Sequence[Read], calls: int, opening: str) -> Records:
    """`reads` are the seat's calls so far, and `opening` a listing that came without one."""
    known = {record.id: record for record in _entries(opening)}
    matches: list[Record] = []
    message = ""
    for action, answer in _calls(prompt):
        quoted = "\n".join(_QUOTED.findall(answer))
        message = "" if quoted else without_entries(answer).strip()
        found = list(_entries(answer))
        if action.tool == "search_history":
            matches = found
        for record in found:
            kept = known.setdefault(record.id, record)
            if record.size is not None:
                kept.round, kept.kind, kept.size = record.round, record.kind, record.size
        page = Action(action.tool, action.arguments)
        chars = next((read.chars for read in reads if read.action == page), 0)
        record = known.get(str(action.arguments.get("id")))
        if record and chars and (action.arguments.get("offset") or 0) == record.read_to:
            record.text += quoted
            record.read_to += chars
        elif quoted:
            message = answer  # A typed call, such as for several records at once.
    return Records(max(calls - len(reads), 0), list(known.values()), matches, message)


def _calls(prompt: Prompt) -> Iterator[tuple[Action, str]]:
    texts = [*(text for text, _ in prompt.earlier), prompt.text]
    for (_, action), answer in zip(prompt.earlier, texts[1:], strict=True):
        if action.tool in TOOLS:
            yield action, answer


def _entries(text: str) -> Iterator[Record]:
    # A record's own lines are quoted, so none can pass for an entry.
    for line in _ENTRY.findall(text):
        with suppress(msgspec.DecodeError):
            yield msgspec.json.decode(line, type=Record)

"""What an annotator is shown of an episode or a reading stage. It comes from the log alone."""

from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

import msgspec

from ...agents.chat_form import messages_of
from ...channels.quoting import quoted
from ...engine.annotations import Subject
from ...engine.history.sanitise import Sanitiser
from ...engine.history.traces import acted
from ...engine.log.events import (
    Acted,
    Effect,
    Event,
    Missed,
    Moved,
    Noted,
    Observed,
    Read,
    Replied,
    Shared,
    Started,
    decode,
    encode,
)
from ...engine.log.reader import Store
from ...engine.parts import rebuild
from ...engine.prompts import Prompts
from .blinding import Blinding


class Record(NamedTuple):
    text: str
    moves: int


class _Section(NamedTuple):
    heading: str
    """The name of its template."""
    text: str
    mover: str = ""
    """For a move, the label of who made it."""


class Records:
    def __init__(self, run: Store, prompts: Prompts) -> None:
        self._run, self._prompts, self._blinding = run, prompts, Blinding(run)

    def of(self, subject: Subject) -> Record:
        """Only the headings are unquoted, so no text in the record can pass for one."""
        aliases, clean, moves = self._blinding.of(subject), Sanitiser(), 0
        texts: list[str] = []
        sections = _episode if subject.place.purpose == "play" else _reading
        for heading, text, mover in sections(self._run, subject):
            moves += bool(mover)
            title = self._prompts.text(
                heading, number=moves, player=mover and aliases.player(mover)
            )
            texts.append(f"{title}\n{quoted(aliases.hidden(clean(text)))}")
        return Record("\n".join(texts), moves)


def _episode(run: Store, subject: Subject) -> Iterator[_Section]:
    """Of another seat it holds only what the table saw, and every move keeps its number."""
    labels, view = (), ""
    for event in _events(run, subject):
        if isinstance(event, _Section):
            yield event
        elif isinstance(event, Read) and event.seat == subject.seat:
            text, view = view + _looked_up(event), ""
            yield _Section("annotate_lookup", text)
        elif isinstance(event, Started):
            labels = event.labels
            if event.scene:
                yield _Section("annotate_start", event.scene)
        elif isinstance(event, Observed) and event.seat == subject.seat:
            view = f"View: {event.view}\n"
        elif isinstance(event, Acted | Missed):
            if event.seat != subject.seat:
                text = f"Result: {event.result}" if event.played else "No action."
            elif isinstance(event, Acted):
                text, view = view + acted(event, Sanitiser()), ""
            else:
                text, view = f"{view}No action ({event.cause}).\nResult: {event.result}", ""
            yield _Section("annotate_move", text, labels[event.seat])
        elif isinstance(event, Shared):
            yield _Section("annotate_work", event.text)


def _reading(run: Store, subject: Subject) -> Iterator[_Section]:
    for event in _events(run, subject):
        if isinstance(event, _Section):
            yield event
        elif isinstance(event, Read):
            yield _Section("annotate_move", _looked_up(event), subject.label)
        elif isinstance(event, Noted):
            yield _Section("annotate_move", f"Notes: {event.notes}", subject.label)


def _looked_up(read: Read) -> str:
    opened = "".join(f"\nOpened: {name}" for name in read.documents)
    return f"Action: {read.action.tool} {encode(read.action.arguments).decode()}{opened}"


def _events(run: Store, subject: Subject) -> Iterator[Event | _Section]:
    """The stream's results, and after the seat's calls of history tools, what came back."""
    rows, has_read = run.rows(subject.place), False
    rebuilt = rebuild(rows, run.part) if any(row.kind == "read" for row in rows) else ()
    requests = {seq: parts for seq, _, parts in rebuilt}
    before: list[bytes] = []
    for row in rows:
        event = decode(row.body)
        has_read |= isinstance(event, Read) and event.seat == subject.seat
        if requests and isinstance(event, Replied | Moved) and event.seat == subject.seat:
            if has_read and (shown := _news(event, requests[row.seq], before)):
                yield _Section("annotate_shown", shown)
            before, has_read = requests[row.seq], False
        yield event


def _news(effect: Effect, request: list[bytes], before: list[bytes]) -> str:
    """What a reader was told since it last spoke. Only its next request holds that."""
    if not isinstance(effect, Replied):
        return b"".join(request).removeprefix(b"".join(before)).decode(errors="replace").strip()
    messages = messages_of(effect.protocol, msgspec.json.decode(b"".join(request)))
    told = takewhile(lambda message: message["role"] != "assistant", reversed(messages))
    return "\n\n".join(reversed([str(message["content"]) for message in told]))

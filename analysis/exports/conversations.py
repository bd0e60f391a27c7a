"""Each conversation of a run as one chat, for training."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from ...agents.chat_form import assistant, messages_of, tools_of
from ...agents.models.conversation import reply_of
from ...engine.log.events import Place, Replied
from ...engine.log.reader import Store, StrPath
from ...engine.log.sql_views import IN_SPAN, spans, trial_columns
from ...engine.parts import rebuild, rebuild_relayed
from ...engine.study.settings import JUDGE
from ..tables import Row

_STREAMS = f"""
SELECT DISTINCT round, stream FROM events INDEXED BY events_by_place
WHERE {IN_SPAN} AND kind = 'replied' ORDER BY round, stream
"""


class _Turn(NamedTuple):
    reply: Replied
    request: Sequence[bytes]
    growing: Sequence[object]
    """What the next request of the same conversation begins with."""
    replies: int = 1


def transcripts(run: StrPath, *, reasoning: bool = False) -> Iterator[Row]:
    """One row per conversation. Private reasoning is left out unless asked for."""
    with Store(run) as store:
        yield from conversations(store.snapshot(), reasoning)


def conversations(store: Store, reasoning: bool) -> Iterator[Row]:
    columns = trial_columns(study := store.opened().study)
    for span in spans(study):
        for number, stream in store.query(_STREAMS, span.bounds):
            place = Place(span.trial.id, number, stream)
            seats = end.seats if (end := store.score_of(place)) else ()
            scores = {(n, seat.agent): seat.outcome.score for n, seat in enumerate(seats)}
            for turn in _last_turns(_own(store, place)) + _last_turns(_relayed(store, place)):
                reply = turn.reply
                yield dict(zip(columns, span.values, strict=True)) | {
                    "round": number,
                    "agent": reply.agent or None,
                    "purpose": "judge" if reply.agent.startswith(JUDGE) else place.purpose,
                    "arm": place.arm,
                    "stream": stream,
                    "seat": reply.seat,
                    "model": reply.model,
                    "score": scores.get((reply.seat, reply.agent)),
                    "finish": reply.finish,
                    "replies": turn.replies,
                    **_chat(turn, reasoning),
                }


def _own(store: Store, place: Place) -> Iterator[_Turn]:
    for _, effect, parts in rebuild(store.rows(place), store.part):
        if isinstance(effect, Replied):
            yield _Turn(effect, parts, parts[:-1])


def _relayed(store: Store, place: Place) -> Iterator[_Turn]:
    """A harness moves its cache marks at each call, so only its messages grow steadily."""
    for reply in store.relayed(place):
        request = rebuild_relayed(reply, store.part)
        yield _Turn(reply, [request], messages_of(reply.protocol, msgspec.json.decode(request)))


def _last_turns(turns: Iterable[_Turn]) -> list[_Turn]:
    """A request holds its conversation so far, so the last of each holds all of it."""
    latest: list[_Turn] = []
    for turn in turns:
        for index in reversed(range(len(latest))):
            if _continues(turn, latest[index]):
                latest[index] = turn._replace(replies=latest[index].replies + 1)
                break
        else:
            latest.append(turn)
    return latest


def _continues(turn: _Turn, before: _Turn) -> bool:
    known = len(before.growing)
    return (
        turn.reply.seat == before.reply.seat
        and len(turn.growing) > known
        and turn.growing[:known] == before.growing
    )


def _chat(turn: _Turn, reasoning: bool) -> Row:
    request = msgspec.json.decode(b"".join(turn.request))
    messages = [*messages_of(turn.reply.protocol, request), assistant(reply_of(turn.reply))]
    if not reasoning:
        for message in messages:
            message.pop("reasoning_content", None)
    return {"tools": tools_of(request), "messages": messages}

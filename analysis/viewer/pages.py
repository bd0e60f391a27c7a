"""The JSON behind each page, from the log alone."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from ...agents.models.wire.reasoning import without_reasoning
from ...engine.errors import BadInput
from ...engine.log.events import Abandoned, Closed, Finished, Learnt, Place, Replied
from ...engine.log.reader import STANDS, Store, void_positions
from ...engine.parts import rebuild, rebuild_relayed
from ...engine.printing import described
from ...engine.study.factors import agents_of, cells_of
from ...engine.study.names import arena_in, original_of
from ...engine.study.settings import JUDGED
from ...engine.study.trials import episodes_planned, trials_of
from ..progress import episodes_done

Json = dict[str, Any]

_STREAM = """
SELECT id, seq, body FROM events INDEXED BY events_by_place
WHERE trial = ? AND round = ? AND stream = ?
AND kind NOT IN ('reserved', 'computed', 'saved', 'moved') ORDER BY id
"""
_STREAMS = "SELECT DISTINCT round, stream FROM events INDEXED BY events_by_place WHERE trial = ?"
# No page shows these, and they can name an endpoint or a path, which a copy must not hold.
_DIAGNOSES = {
    "failed": ("message", "body"),
    "suspended": ("reason",),
    "abandoned": ("reason",),
    "launched": ("after",),
}
_COUNT = f"SELECT count(*) FROM events WHERE kind = ? AND {STANDS}"


def last_event(store: Store) -> int:
    return store.value("SELECT max(id) FROM events")


def summary(store: Store) -> Json:
    study, last = store.opened().study, store.sessions()[-1]
    trials = trials_of(study)
    rounds = {
        (t.id, n) for t in trials for n in (*range(study.rounds_of(t.arena) + 1), *t.held_out)
    }
    source = study.shadow or (None, *study.forks)[-1]
    return {
        "state": last.state if isinstance(last, Closed) else "open",
        "arenas": study.arenas,
        "agents": sorted(agents_of(study)),
        "episodes": episodes_done(store, rounds),
        "planned": sum(episodes_planned(study, trial) for trial in trials),
        "calls": store.value(_COUNT, ["replied"]),
        "parent": source and {"name": Path(source.origin).name, "round": source.round},
    }


def overview(store: Store) -> Json:
    ended, abandoned = dict(store.every(Finished)), dict(store.every(Abandoned))
    started = store.query("SELECT trial, round, stream FROM events WHERE kind = 'started'")
    fields = "arena", "condition", "channel", "repeat", "rounds"
    trials: dict[str, Json] = {}
    for cell in cells_of(store.opened().study):
        for own in trials_of(cell.study):
            found = trials.setdefault(own.id, {name: getattr(own, name) for name in fields})
            found.setdefault("cells", []).append(described(cell.levels))

    def is_planned(place: Place) -> bool:
        own = trials.get(place.trial)
        return own is not None and bool(place.arm or place.round <= own["rounds"])

    return summary(store) | {
        "trials": trials,
        "seats": [
            (*place, seat.agent, seat.label, seat.outcome.score, seat.moves, end.ending)
            for place, end in sorted(ended.items())
            if is_planned(place)
            for seat in end.seats
        ],
        "playing": [
            at
            for at in map(Place._make, started)
            if at not in ended and at not in abandoned and is_planned(at)
        ],
    }


def trial(store: Store, name: str) -> Json:
    return {
        "streams": [at for at in store.query(_STREAMS, [name]) if not at[1].startswith(JUDGED)],
        "drawing": original_of(store.opened().study, arena_in(name)),
    }


def memory(store: Store, name: str) -> list[Json]:
    """What each method kept, before each round."""
    query = "SELECT round, stream, body FROM events WHERE kind = 'learnt' AND +trial = ?"
    rows = sorted(store.query(query, [name]))
    read = msgspec.json.Decoder(Learnt).decode
    return [
        {"round": number, "stream": where} | msgspec.structs.asdict(read(body))
        for number, where, body in rows
    ]


def stream(store: Store, place: Place) -> list[Json]:
    """An episode, a reading stage, a lesson or a summary."""
    void = void_positions(store.all_rows(place))
    rows = store.query(_STREAM, place)
    events = [shown(body) | {"id": id_} for id_, seq, body in rows if seq not in void]
    if store.last(place.judged):
        events = [e for e in events if e["kind"] != "finished"] + stream(store, place.judged)
    if not events and not store.last(place):
        raise BadInput(f"round {place.round} of {place.trial} has no {place.stream} in this run.")
    return events


def shown(body: bytes) -> Json:
    """An event without its bookkeeping. A reply's reasoning is under `reasoning_text`."""
    event: Json = msgspec.json.decode(body)
    for key in "parts", *_DIAGNOSES.get(event["kind"], ()):
        event.pop(key, None)
    if event["kind"] == "replied":
        found: list[str] = []
        event["body"] = without_reasoning(event["body"], found)
        event["reasoning_text"] = "\n\n".join(dict.fromkeys(filter(str.strip, found)))
    return event


def requests(store: Store, place: Place, only: int | None = None) -> Iterator[tuple[int, str]]:
    """The exact request behind each reply of a stream, by the reply's id."""
    query = (
        "SELECT id, seq, CASE WHEN seq IS NULL THEN body END FROM events INDEXED BY events_by_place"
        " WHERE trial = ? AND round = ? AND stream = ? AND kind = 'replied'"
    )
    replies = [row for row in store.query(query, place) if only in (None, row[0])]
    ids = {seq: id_ for id_, seq, _ in replies if seq is not None}
    rebuilt = rebuild(store.rows(place), store.part) if ids else ()
    own = ((ids[seq], b"".join(parts)) for seq, _, parts in rebuilt if seq in ids)
    relayed = (
        (id_, rebuild_relayed(msgspec.json.decode(body, type=Replied), store.part))
        for id_, seq, body in replies
        if seq is None
    )
    return ((id_, body.decode(errors="replace")) for id_, body in chain(own, relayed))


def request(store: Store, place: Place, reply: int) -> str:
    for _, text in chain(requests(store, place, reply), requests(store, place.judged, reply)):
        return text
    raise BadInput(f"{place.stream} has no call {reply}.")

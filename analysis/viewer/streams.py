"""The JSON behind an episode, a reading stage, a lesson or a request."""

import sys
from collections.abc import Iterator
from itertools import chain

import msgspec

from ...agents.models.wire.reasoning import without_reasoning
from ...engine.errors import BadInput
from ...engine.log.events import Place, Replied
from ...engine.log.reader import Store, void_positions
from ...engine.parts import rebuild, rebuild_relayed
from ...engine.study.forks import agent_at
from ...engine.study.settings import HELD_OUT
from ...engine.study.trials import Arm, Trial
from .runs import Json, Run

_STREAM = """
SELECT id, seq, body FROM events INDEXED BY events_by_place
WHERE trial = ? AND round = ? AND stream = ?
AND kind NOT IN ('reserved', 'computed', 'saved', 'moved') ORDER BY id
"""
# These can name an endpoint or a path, which a copy must not hold.
_DIAGNOSES = {
    "failed": ("message", "body"),
    "suspended": ("reason",),
    "abandoned": ("reason",),
    "launched": ("after",),
}


def stream(run: Run, place: Place) -> Json:
    """Its events, where each document that it read came from, and who stands in for a player."""
    if not (events := _events(run.store, place)) and not run.store.last(place):
        run.trial(place.trial)
        raise BadInput(f"round {place.round} of {place.trial} has no {place.stream} in this run.")
    labels: list[str] = [label for event in events for label in event.get("labels", ())]
    # A trial that the plan has dropped can still be found by a search.
    if (trial := run.trials.get(place.trial)) is None:
        return {"events": events, "sources": {}, "swaps": {}, "before": [], "nearby": []}
    readers: list[str] = labels or [place.stream.rpartition("/")[2]]
    arm = next((arm for arm in trial.arms if arm.name == place.arm), None)
    sources = {
        document: run.sources(trial).of(
            document, readers[int(event.get("seat", 0))], place.round, arm
        )
        for event in events
        if event["kind"] == "read"
        for document in event.get("documents", ())
    }
    end = place.round, place.stream, sys.maxsize
    swaps: dict[str, str] = {}
    before: list[Place] = []
    for member in (run.lineage(trial).member(label, place.round) for label in labels):
        model = agent_at(run.study, trial, member.agent, end, arm).model
        if model != trial.study.agents[member.agent].model:
            swaps[member.label] = run.study.model(model).id
        for name in f"learn/{member.learner}", f"read/{member.label}":
            own = (place._replace(stream=at) for at in (f"{place.arm}|{name}", name))
            before += [at for at in own if run.store.last(at)][:1]
    return {
        "events": events,
        "sources": sources,
        "swaps": swaps,
        "before": [*dict.fromkeys(before)],
        "nearby": list(_nearby(run.store, trial, place)),
        "paired": arm and _paired(run.store, trial, place, arm),
    }


def _paired(store: Store, trial: Trial, place: Place, arm: Arm) -> Place | None:
    """The same stream in the arm that a test compares this one with."""
    for other in trial.arms:
        if arm.pair and other != arm and (other.pair, other.round) == (arm.pair, arm.round):
            at = place._replace(stream=other.name + place.stream.removeprefix(arm.name))
            return at if store.last(at) else None
    return None


def _nearby(store: Store, trial: Trial, place: Place) -> Iterator[int]:
    """The previous and the next round, if they have this stream too."""
    rounds = trial.held_out if place.arm == HELD_OUT else range(1, trial.rounds + 1)
    earlier, later = [n for n in rounds if n < place.round], [n for n in rounds if n > place.round]
    return (n for n in earlier[-1:] + later[:1] if store.last(place._replace(round=n)))


def _events(store: Store, place: Place) -> list[Json]:
    void = void_positions(store.all_rows(place))
    rows = store.query(_STREAM, place)
    events = [shown(body) | {"id": id_} for id_, seq, body in rows if seq not in void]
    if store.last(place.judged):
        played = [e for e in events if e["kind"] != "finished"]
        return [*played, {"kind": "rejudged"}, *_events(store, place.judged)]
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


def request(run: Run, place: Place, reply: int) -> str:
    for at in place, place.judged:
        for _, text in requests(run.store, at, reply):
            return text
    raise BadInput(f"{place.stream} has no call {reply}.")

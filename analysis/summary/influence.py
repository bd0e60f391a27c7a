"""Who read whose trace, and whose play then moved towards it. It describes, and proves no cause.

A player's **profile** in a round is the share of each tool, and of each argument's value (word by
word), among its accepted moves. Two profiles' **likeness** is their overlap, from 0 to 1.
For a trace of round m that was read before round n:

    moved_towards = likeness(reader in n, author in m) − likeness(reader in m, author in n)

Players of one round share a world, which makes them alike whatever they read. Both terms compare
world m with world n, so neither gains from that.
"""

from collections import Counter, defaultdict
from functools import cache
from math import fsum
from statistics import fmean
from typing import Any

import msgspec
from msgspec import Raw, Struct

from ...engine.errors import BadInput
from ...engine.log.events import Place, Read, encode
from ...engine.log.reader import NOT_VOID, Store
from ...engine.study.settings import Study
from ...engine.study.trials import Trial, trials_of
from ..rows import InCell
from .sources import Sources

Profile = dict[tuple[str, ...], float]

_READS = f"""
SELECT stream, body FROM events INDEXED BY events_by_place
WHERE trial = ? AND round = ? AND stream NOT GLOB '*|*' AND kind = 'read' AND {NOT_VOID}
"""
_MOVES = f"""
SELECT body FROM events INDEXED BY events_by_place
WHERE trial = ? AND round = ? AND stream = ? AND kind = 'acted' AND {NOT_VOID}
"""


class Influence(InCell, frozen=True):
    arena: str
    channel: str
    round: int
    """The round that the reading came before."""
    reader: str
    author: str
    reads: int
    """How often a history call showed text from one of the author's traces."""
    moved_towards: float | None
    """From −1 to 1. None for a player's own traces, or without accepted moves to compare."""
    repeats: int = 1
    """Those in which the reader read the author."""
    forked: bool = False


class _Action(Struct):
    tool: str
    arguments: Raw = Raw(b"{}")


class _Move(Struct):
    """As much of `Acted` as is needed, since a run holds very many."""

    action: _Action
    refused: str = ""
    seat: int = 0


def influence(store: Store, trial: Trial | str) -> list[Influence]:
    """One trial's edges, by the labels that its players see."""
    if isinstance(trial, str):
        trials = {found.id: found for found in trials_of(store.opened().study)}
        if trial not in trials:
            raise BadInput(
                f"the run has no trial {trial}. It has trials such as {next(iter(trials))}."
            )
        trial = trials[trial]
    play, sources = _Play(store, trial.id), Sources(store, trial)
    decode = msgspec.json.Decoder(Read).decode
    edges: list[Influence] = []
    for number in range(2, trial.rounds + 1):
        reads: dict[tuple[str, str], Counter[int]] = defaultdict(Counter)
        for stream, body in store.query(_READS, [trial.id, number]).fetchall():
            read = decode(body)
            if (reader := play.reader(number, stream, read.seat)) is None:
                continue
            for document in read.documents:
                for written, author in play.authors(sources.of(document, reader, number)):
                    reads[reader, author][written] += 1
        for (reader, author), rounds in sorted(reads.items()):
            moved = _mean([play.moved(reader, number, author, written) for written in rounds])
            edges.append(
                Influence(trial.arena, trial.channel, number, reader, author, rounds.total(), moved)
            )
    return edges


def influence_map(store: Store, study: Study) -> list[Influence]:
    """The `social` trials' edges, with reads summed and movement averaged over repeats."""
    edges: dict[tuple[str, str, int, str, str], list[Influence]] = defaultdict(list)
    for trial in trials_of(study):
        if trial.condition == "social":
            for e in influence(store, trial):
                edges[e.arena, e.channel, e.round, e.reader, e.author].append(e)
    return [
        Influence(
            *key, sum(e.reads for e in found), _mean([e.moved_towards for e in found]), len(found)
        )
        for key, found in sorted(edges.items())
    ]


class _Play:
    """One trial's finished episodes. Each round is read at most once, and only if needed."""

    def __init__(self, store: Store, trial: str) -> None:
        self._store, self._trial = store, trial
        self._seats = cache(self._read_seats)
        self._profiles = cache(self._read_profiles)

    def reader(self, number: int, stream: str, seat: int) -> str | None:
        """None for a lookup in an episode that has not finished."""
        if stream.startswith("read/"):
            return stream.removeprefix("read/")
        return labels[seat] if (labels := self._seats(number).get(stream)) else None

    def authors(self, source: Place | None) -> list[tuple[int, str]]:
        """The round and label of each player in a trace. Other documents have none."""
        if source is None:
            return []
        return [(source.round, label) for label in self._seats(source.round).get(source.stream, ())]

    def moved(self, reader: str, number: int, author: str, written: int) -> float | None:
        if reader == author:
            return None
        now, then = self._profiles(number), self._profiles(written)
        if not {reader, author} <= now.keys() & then.keys():
            return None
        return _likeness(now[reader], then[author]) - _likeness(then[reader], now[author])

    def _read_seats(self, number: int) -> dict[str, list[str]]:
        ends = self._store.finished(self._trial, number)
        return {
            stream: [seat.label for seat in end.seats]
            for stream, end in ends
            if stream.startswith("play/")
        }

    def _read_profiles(self, number: int) -> dict[str, Profile]:
        decode = msgspec.json.Decoder(_Move).decode
        moves: dict[str, Counter[tuple[str, bytes]]] = defaultdict(Counter)
        for stream, labels in self._seats(number).items():
            for (body,) in self._store.query(_MOVES, [self._trial, number, stream]):
                if not (move := decode(body)).refused:
                    moves[labels[move.seat]][move.action.tool, bytes(move.action.arguments)] += 1
        return {label: _profile(made) for label, made in moves.items()}


def _profile(moves: Counter[tuple[str, bytes]]) -> Profile:
    """Each move weighs the same, however long its arguments are."""
    profile: Profile = defaultdict(float)
    total = moves.total()
    for (tool, encoded), times in moves.items():
        arguments: dict[str, Any] = msgspec.json.decode(encoded)
        share = times / total / (1 + len(arguments))
        profile[tool,] += share
        for name, value in arguments.items():
            text = value if isinstance(value, str) else encode(value).decode()
            words = text.casefold().split() or [""]
            for word in words:
                profile[tool, name, word] += share / len(words)
    return profile


def _likeness(first: Profile, second: Profile) -> float:
    return fsum(min(first[trait], second[trait]) for trait in first.keys() & second.keys())


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None

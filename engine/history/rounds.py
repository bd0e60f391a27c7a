"""A trial's sealed rounds. They live in the log, and in memory only while they are being used."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple, TypeVar

import msgspec
from cachetools import LRUCache, cached

from ..agent import Experience
from ..channel import Document, Round
from ..log.events import Abandoned, Event, Finished, Place, Shared, decode, encode
from ..log.reader import Store
from ..study.network import Scope
from ..study.trials import Member, Trial, episodes_in, league_of, tie_seed
from .lineage import Lineage
from .records import KeptTraces, OnDemand, Standings, advice_document, publish
from .search import Indexes
from .traces import PUBLIC, trace

T = TypeVar("T")

Ends = Mapping[Place, Finished]
"""A round's episodes, in the order of play."""


class Sight(NamedTuple):
    """Whose records a reader may be shown."""

    places: Scope | None = None
    """None is every place."""
    without: str | None = None
    """A label or an agent, none of whose episodes and advice it sees."""
    own: str | None = None
    """The reader's label, if `without` names it too."""

    def hides(self, member: Member) -> bool:
        return self.without in (member.label, member.agent) and member.label != self.own


EVERYONE = Sight()


class ByRound(Sequence[T]):
    """A value for each of some rounds, made when it is looked at."""

    def __init__(self, numbers: Sequence[int], make: Callable[[int], T]) -> None:
        self._numbers = numbers
        self._make = make

    def __len__(self) -> int:
        return len(self._numbers)

    def __iter__(self) -> Iterator[T]:
        return map(self._make, self._numbers)

    def __getitem__(self, index: int | slice) -> Any:
        chosen = self._numbers[index]
        return self._make(chosen) if isinstance(chosen, int) else tuple(map(self._make, chosen))


_CACHED_CHARS = 16_000_000


class Archive:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.trace = cached(LRUCache[object, str](_CACHED_CHARS, len))(self._trace)

    def end(self, place: Place) -> Finished | None:
        """None for an episode that was given up."""
        last = self.store.last(place)
        end = last and decode(last.body)
        assert isinstance(end, Finished | Abandoned), f"{place} is unfinished"
        return end if isinstance(end, Finished) else None

    def _episode(self, place: Place) -> tuple[list[Event], Finished]:
        *events, end = self.store.results(place)
        assert isinstance(end, Finished)
        return events, end

    def _trace(self, place: Place) -> str:
        events, end = self._episode(place)
        public = [event for event in events if isinstance(event, PUBLIC)]
        return trace(place.round, end.ending, end.seats, public)[0]


class SealedRounds:
    def __init__(self, trial: Trial, archive: Archive, trials: int = 1) -> None:
        """`trials` is how many share the room for traces."""
        self.count = 0
        self.memories: Mapping[str, Any] = {}
        """What each learner's method held in the latest round."""
        self.lineage = Lineage(trial, archive.store)
        self.indexes = Indexes()
        self._trial, self._archive = trial, archive
        self._traces = KeptTraces(archive.trace, trials)
        self._latest: Ends = {}
        self._gaps: dict[int, frozenset[int]] = {}
        """For each round in which some places finished no episode, those places."""
        self._facts: dict[str, list[tuple[int, bytes]]] = {}
        """By label, with their rounds, up to the round `_facts_end`."""
        self._facts_end = 0
        self._used: dict[tuple[object, int], Any] = {}
        self._used_before: dict[tuple[object, int], Any] = {}

    def add(self, ends: Ends, memories: Mapping[str, Any]) -> None:
        """Take the next round, and forget what went unused while it was open."""
        self.count += 1
        self.indexes.next_round()
        played = {seat.label for end in ends.values() for seat in end.seats}
        members = enumerate(self.lineage.members(self.count))
        if idle := frozenset(place for place, member in members if member.label not in played):
            self._gaps[self.count] = idle
        self.memories, self._latest = memories, ends
        self._used_before, self._used = self._used, {}

    def public(self, rounds: int, sight: Sight = EVERYONE) -> Sequence[Round]:
        """As if only those in sight had played."""
        numbers: Sequence[int] = range(1, rounds + 1)
        if sight.without:
            numbers = [n for n in numbers if self._in_sight(sight, n)[1]]
        elif self._gaps:
            places = sight.places or frozenset(range(len(self._trial.members)))
            numbers = [n for n in numbers if not places <= self._gaps.get(n, frozenset[int]())]
        return ByRound(numbers, partial(self._recalled, sight, partial(self._published, sight)))

    def experience(self, member: Member, rounds: int) -> Sequence[Sequence[Experience]]:
        """Channels are never given this, nor the memories."""

        def of_round(number: int) -> Sequence[Experience]:
            source = self.lineage.source_of(member, number)
            by_learner = self._recalled("experience", self._experienced, number)
            return by_learner.get(source.learner, ()) if source else ()

        return ByRound(range(1, rounds + 1), of_round)

    def played_by(self, label: str, number: int) -> Sequence[Experience]:
        return self._recalled("labels", self._by_label, number).get(label, ())

    def facts(self, label: str, before: int) -> Sequence[Mapping[str, Any]]:
        """Of a player's earlier episodes. Each is made anew, since the arena may change it."""
        for number in range(self._facts_end + 1, before):
            for seat in (seat for end in self._ends(number).values() for seat in end.seats):
                if facts := seat.outcome.facts:
                    self._facts.setdefault(seat.label, []).append((number, encode(facts)))
            self._facts_end = number
        own = self._facts.get(label, [])
        return ByRound(range(bisect_left(own, (before,))), lambda n: msgspec.json.decode(own[n][1]))

    def score_of(self, label: str, numbers: Iterable[int]) -> float | None:
        own = [e.end.seats[e.seat].outcome.score for n in numbers for e in self.played_by(label, n)]
        return fmean(own) if own else None

    def advice(self, label: str, number: int) -> Sequence[Document]:
        """What a player wrote after that round, if anything. Ask only once it has had its turn."""

        def load(_: int) -> list[Document]:
            last = self._archive.store.last(Place(self._trial.id, number + 1, f"advice/{label}"))
            event, score = last and decode(last.body), self.score_of(label, [number])
            if not (isinstance(event, Shared) and event.text and score is not None):
                return []
            return [advice_document(event.text, number, label, score)]

        return self._recalled(("advice", label), load, number)

    def _recalled(self, what: object, make: Callable[[int], Any], number: int) -> Any:
        if (found := self._used.get(key := (what, number))) is None:
            found = self._used[key] = self._used_before.pop(key, None) or make(number)
        return found

    def _ends(self, number: int) -> Ends:
        if number == self.count:
            return self._latest
        return self._recalled("ends", self._stored_ends, number)

    def _stored_ends(self, number: int) -> Ends:
        names = episodes_in(self._trial, self.lineage.members(number))
        places = (Place(self._trial.id, number, name) for name in names)
        return {place: end for place in places if (end := self._archive.end(place))}

    def _in_sight(self, sight: Sight, number: int) -> tuple[list[str], Ends]:
        members = self.lineage.members(number)
        if sight == EVERYONE:
            return [member.label for member in members], self._ends(number)
        seen = [members[place] for place in sorted(sight.places)] if sight.places else members
        labels = [member.label for member in seen if not sight.hides(member)]
        ends = {own.place: own.end for at in labels for own in self.played_by(at, number)}
        if sight.without:
            # A table's trace holds the moves of all its seats.
            member = partial(self.lineage.member, number=number)
            ends = {
                place: end
                for place, end in ends.items()
                if not any(sight.hides(member(seat.label)) for seat in end.seats)
            }
        return labels, ends

    def _published(self, sight: Sight, number: int) -> Round:
        labels, ends = self._in_sight(sight, number)
        advice = OnDemand(lambda: [text for at in labels for text in self.advice(at, number)])
        standings = self._recalled("standings", self._standings, number)
        only = None if sight == EVERYONE else dict.fromkeys(labels)
        ties = tie_seed(self._trial, number)
        return publish(number, ends, ties, self._traces.at, standings, only, advice)

    def _standings(self, number: int) -> Standings:
        if (league := league_of(self._trial)) is None:
            return {}
        players = {member.label: at for at, member in enumerate(self.lineage.members(number))}
        games = [
            league.played(tuple(players[seat.label] for seat in end.seats), end)
            for end in self._ends(number).values()
        ]
        return dict(zip(players, league.standings(games), strict=True))

    def _by_label(self, number: int) -> dict[str, list[Experience]]:
        return self._grouped(number, {m.label: m.label for m in self.lineage.members(number)})

    def _experienced(self, number: int) -> dict[str, list[Experience]]:
        return self._grouped(number, {m.label: m.learner for m in self.lineage.members(number)})

    def _grouped(self, number: int, keys: Mapping[str, str]) -> dict[str, list[Experience]]:
        found: dict[str, list[Experience]] = {}
        for place, end in self._ends(number).items():
            for index, seat in enumerate(end.seats):
                found.setdefault(keys[seat.label], []).append(Experience(place, index, end))
        return found

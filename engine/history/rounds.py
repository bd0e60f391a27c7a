"""A trial's sealed rounds. They live in the log, and in memory only while they are being used."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from cachetools import LRUCache, cached

from ..agent import Experience
from ..channel import Round
from ..log.events import Abandoned, Event, Finished, Place, decode
from ..log.reader import Store
from ..study.league import Played
from ..study.settings import Study
from ..study.trials import Trial, episodes_in, league_of, tie_seed
from .records import KeptTraces, Standings, publish
from .traces import PUBLIC, trace

T = TypeVar("T")

Ends = Mapping[Place, Finished]
"""A round's episodes, in the order of play."""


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
        self._store = store
        self.trace = cached(LRUCache[object, str](_CACHED_CHARS, len))(self._trace)

    def end(self, place: Place) -> Finished | None:
        """None for an episode that was given up."""
        last = self._store.last(place)
        end = last and decode(last.body)
        assert isinstance(end, Finished | Abandoned), f"{place} is unfinished"
        return end if isinstance(end, Finished) else None

    def _episode(self, place: Place) -> tuple[list[Event], Finished]:
        *events, end = self._store.results(place)
        assert isinstance(end, Finished)
        return events, end

    def _trace(self, place: Place) -> str:
        events, end = self._episode(place)
        public = [event for event in events if isinstance(event, PUBLIC)]
        return trace(place.round, end.ending, end.seats, public)[0]


class SealedRounds:
    def __init__(self, study: Study, trial: Trial, archive: Archive, trials: int = 1) -> None:
        """`trials` is how many share the room for traces."""
        self.count = 0
        self.memories: Mapping[str, Any] = {}
        """What each agent's method held in the latest round."""
        self._study, self._trial, self._archive = study, trial, archive
        self._traces = KeptTraces(archive.trace, trials)
        self._latest: Ends = {}
        self._empty: set[int] = set()
        """The rounds whose every episode was given up."""
        self._used: dict[tuple[str, int], Any] = {}
        self._used_before: dict[tuple[str, int], Any] = {}

    def add(self, ends: Ends, memories: Mapping[str, Any]) -> None:
        """Take the next round, and forget what went unused while it was open."""
        self.count += 1
        if not ends:
            self._empty.add(self.count)
        self.memories, self._latest = memories, ends
        self._used_before, self._used = self._used, {}

    def public(self, rounds: int) -> Sequence[Round]:
        numbers = range(1, rounds + 1)
        played = (
            [number for number in numbers if number not in self._empty] if self._empty else numbers
        )
        return ByRound(played, partial(self._recalled, "public", self._published))

    def experience(self, agent: str, rounds: int) -> Sequence[Sequence[Experience]]:
        """Channels are never given this, nor the memories."""
        everyones = partial(self._recalled, "experience", self._experienced)
        return ByRound(range(1, rounds + 1), lambda number: everyones(number).get(agent, ()))

    def _recalled(self, what: str, make: Callable[[int], Any], number: int) -> Any:
        if (found := self._used.get(key := (what, number))) is None:
            found = self._used[key] = self._used_before.pop(key, None) or make(number)
        return found

    def _ends(self, number: int) -> Ends:
        if number == self.count:
            return self._latest
        names = episodes_in(self._study, self._trial)
        places = (Place(self._trial.id, number, name) for name in names)
        return {place: end for place in places if (end := self._archive.end(place))}

    def _published(self, number: int) -> Round:
        ends, ties = self._ends(number), tie_seed(self._study, self._trial, number)
        return publish(number, ends, ties, self._traces.at, self._standings(ends))

    def _standings(self, ends: Ends) -> Standings | None:
        if (league := league_of(self._study, self._trial)) is None:
            return None
        players = {member.label: index for index, member in enumerate(self._trial.members)}
        games = [
            Played.of(tuple(players[seat.label] for seat in end.seats), end)
            for end in ends.values()
        ]
        return dict(zip(players, league.standings(games), strict=True))

    def _experienced(self, number: int) -> dict[str, list[Experience]]:
        by_agent: dict[str, list[Experience]] = {}
        learners = {member.label: member.learner for member in self._trial.members}
        for place, end in self._ends(number).items():
            for index, seat in enumerate(end.seats):
                by_agent.setdefault(learners[seat.label], []).append(Experience(place, index, end))
        return by_agent

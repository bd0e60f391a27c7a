"""What the log says that people have played, and have left to play. It survives a restart."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from ....engine.log.events import Finished, Place
from ....engine.log.reader import Store
from ....engine.study.forks import has_person
from ....engine.study.settings import HELD_OUT
from ....engine.study.trials import Trial, league_of, trials_of


class Episode(NamedTuple):
    event_id: int
    place: Place
    end: Finished
    seats: list[int]
    """The person's: several under `self`."""


class Played:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.trials: dict[str, Trial] = {}
        """Empty until this session has logged its settings, which may differ from the last's."""
        self.episodes = defaultdict[str, list[Episode]](list)
        """By person, in the order that they ended."""
        self.planned = defaultdict[str, list[Trial]](list)
        self._seats = Counter[tuple[str, str, int, str | None]]()
        self._earlier_session = self.last_id("opened")
        self._people: set[str] = set()
        self._read_to = 0

    def last_id(self, kind: str) -> int:
        return self.store.value("SELECT max(id) FROM events WHERE kind = ?", [kind]) or 0

    def refresh(self) -> None:
        if not self.trials:
            if self.last_id("opened") == self._earlier_session:
                return
            self._read_plan()
        query = "SELECT id, trial, round, stream, body FROM events WHERE kind = ? AND id > ?"
        rows = self.store.query(f"{query} ORDER BY id", ["finished", self._read_to])
        for self._read_to, trial, number, stream, body in rows:
            if trial in self.trials:
                self._add(Place(trial, number, stream), msgspec.json.decode(body, type=Finished))

    def _read_plan(self) -> None:
        self.trials = {trial.id: trial for trial in trials_of(self.store.opened().study)}
        for trial in self.trials.values():
            people = {label for label in trial.study.agents if has_person(trial.study, label)}
            self._people |= people
            for label in people & {member.agent for member in trial.members}:
                self.planned[label].append(trial)

    def _add(self, place: Place, end: Finished) -> None:
        for label in self._people & {seat.agent for seat in end.seats}:
            seats = [n for n, seat in enumerate(end.seats) if seat.agent == label]
            self.episodes[label].append(Episode(self._read_to, place, end, seats))
            self._seats[label, place.trial, place.round, place.arm] += len(seats)

    def has_finished(self, label: str) -> bool:
        return bool(self.trials) and all(self.is_over(label, t.id) for t in self.planned[label])

    def is_over(self, label: str, trial_id: str) -> bool:
        """Whether a trial has nothing more for a person, though others may still be playing."""
        if (trial := self.trials.get(trial_id)) is None:
            return bool(self.trials)
        return all(self._is_through(label, trial, *part) for part in _last_parts(trial))

    def _is_through(self, label: str, trial: Trial, number: int, arm: str | None) -> bool:
        if self.store.last(Place(trial.id, number, f"{arm}|seal" if arm else "seal")):
            return True
        study, league = trial.study, league_of(trial)
        each = study.size_of(trial.arena).held_out if arm == HELD_OUT else trial.rollouts
        members = sum(member.agent == label for member in trial.members)
        most = members * each * (league.most_games_each if league else 1)
        return self._seats[label, trial.id, number, arm] >= most


def _last_parts(trial: Trial) -> Iterator[tuple[int, str | None]]:
    """The round and arm of each part that no other follows."""
    if trial.rounds:
        yield trial.rounds, None
    yield from ((number, HELD_OUT) for number in trial.held_out)
    if trial.study.shadow and trial.study.shadow.focal:
        yield from ((arm.round, arm.name) for arm in trial.arms)

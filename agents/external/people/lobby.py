"""Many streams ask a person at once. This decides which of them the person sees."""

import asyncio
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from ....engine.agent import Prompt
from ....engine.arena import Action
from ....engine.log.events import Moved, Observed, Place, Started
from ....engine.study.settings import HELD_OUT
from .answers import Refused, checked_action
from .links import Bookmark
from .played import Episode, Played
from .screens import Screen, Series, game_of, result_screen, scores_in, screen_at, turn_screen

_PRESENT_S = 5
"""A page that is open asks more often than this."""


class _Question(NamedTuple):
    prompt: Prompt
    screen: Screen
    answer: asyncio.Future[Action]


class Lobby:
    def __init__(
        self, played: Played, bookmarks: Mapping[str, Bookmark], save: Callable[[], None]
    ) -> None:
        self.played = played
        self.people = {label: Person(self, label, mark) for label, mark in bookmarks.items()}
        self.is_closed = False
        self._save = save

    def save(self) -> None:
        # A bookmark only spares its person some searching, so play goes on without it.
        with suppress(OSError):
            self._save()


class Person:
    """Stays in a stream until it ends, and in a trial until it is over, unless they leave it."""

    def __init__(self, lobby: Lobby, label: str, mark: Bookmark) -> None:
        self._lobby, self._played, self._mark = lobby, lobby.played, mark
        self.label = label
        self.asked: dict[Place, _Question] = {}
        self.idle_since = time.monotonic()
        """Since when they have had something to answer, and have not."""
        self._looked_at: float | None = None
        self._running: set[Place] = set()
        self._stalled: set[Place] = set()
        self._last_turn = Screen()
        if not self._played.last_id("opened"):
            mark.at, mark.trials = None, []  # Left by another run of this name.
        newest = self._played.last_id("finished")
        mark.seen_id = newest if mark.seen_id is None else min(mark.seen_id, newest)

    # The engine's side

    async def ask(self, prompt: Prompt) -> Action:
        stream = prompt.assignment.stream
        if (place := stream.place) not in self._running:
            self._running.add(place)
            stream.cleanups.append(partial(self._note_if_stalled, place))
        self._played.refresh()
        screen = turn_screen(prompt, self._played.trials[place.trial])
        if not self.asked:
            self.idle_since = time.monotonic()
        answer = asyncio.Future[Action]()
        self.asked[place] = _Question(prompt, screen, answer)
        try:
            return await answer
        except asyncio.CancelledError:
            self._lobby.is_closed = True
            self.asked.pop(place, None)
            raise

    async def finish(self, prompt: Prompt) -> None:
        self._running.discard(prompt.assignment.stream.place)

    async def _note_if_stalled(self, place: Place) -> None:
        """A stream that an outage suspends ends without finishing."""
        if place in self._running:
            self._stalled.add(place)

    # The page's side

    @property
    def is_present(self) -> bool:
        return self._looked_at is not None and time.monotonic() - self._looked_at < _PRESENT_S

    def screen(self) -> Screen | None:
        """None once kibitz is stopping, for a person who has not finished."""
        # Once it is stopping, this is the last look that anyone waits for.
        self._looked_at = None if self._lobby.is_closed else time.monotonic()
        at = self._mark.at
        # Before the refresh, so that an episode which has ended has its result at hand.
        is_in_stream = at is not None and not self._played.store.has_ended(at)
        self._played.refresh()
        if not self._played.trials:
            return None
        is_done = not self.asked and self._played.has_finished(self.label)
        if at and at.trial not in self._played.trials:
            at, is_in_stream = None, False
        if not is_in_stream and (unseen := self._unseen()):
            episode = unseen[-1 if is_done else 0]
            return self._placed(self._result(episode), episode.place.trial, is_last=is_done)
        if is_done:
            return self._placed(Screen("finished"), None, is_last=True)
        if self._lobby.is_closed:
            return None
        if at and not is_in_stream and self._played.is_over(self.label, at.trial):
            at = None
        if open_now := [place for place in self.asked if _holds(at, is_in_stream, place)]:
            self._turn_to(place := min(open_now, key=self._urgency))
            self._last_turn = self.asked[place].screen
            return self._placed(self._last_turn, place.trial)
        return self._placed(self._waiting(at, is_in_stream) if at else Screen(), at and at.trial)

    def play(self, step: str, line: str) -> None:
        place = next((at for at, asked in self.asked.items() if asked.screen.step == step), None)
        if place is None or self.asked[place].answer.done():
            raise Refused("The game had already moved on, so that was not played.")
        prompt, screen, answer = self.asked[place]
        answer.set_result(checked_action(line, prompt, screen))
        del self.asked[place]
        self.idle_since = time.monotonic()

    def go_on(self, step: str) -> None:
        """Leave an episode's result, or a game that keeps the person waiting."""
        shown = self.screen()
        if shown is None or shown.step != step or shown.is_last:
            return
        if shown.stage == "ended":
            self._mark.seen_id = self._unseen()[0].event_id
            self._lobby.save()
        elif shown.has_other_games:
            self._turn_to(min(self.asked, key=self._urgency))

    def _turn_to(self, place: Place) -> None:
        if place != self._mark.at:
            self._mark.at = place
            self._series(place.trial)
            self._lobby.save()

    def _unseen(self) -> list[Episode]:
        seen_id = self._mark.seen_id or 0
        return [e for e in self._played.episodes[self.label] if e.event_id > seen_id]

    def _result(self, episode: Episode) -> Screen:
        events = self._played.store.results(episode.place)
        return result_screen(episode, self._played.trials[episode.place.trial], events)

    def _waiting(self, at: Place, is_in_stream: bool) -> Screen:
        trial, last = self._played.trials[at.trial], self._last_turn
        holding = [other for other in self._others() if other._is_asked_by(at, is_in_stream)]
        awaited = [other.label for other in holding]
        screen = Screen(step=screen_at(at, trial, (), 0).step, heading="Between games")
        if is_in_stream:
            events = self._played.store.results(at)
            labels = next((e.labels for e in events if isinstance(e, Started)), ())
            # After a restart, only the log can say which seat is theirs.
            own = last.label if last.label in labels else self.label
            seat = labels.index(own) if own in labels else 0 if len(labels) < 2 else -1
            screen = replace(screen_at(at, trial, events, seat), label=own, rules=last.rules)
            # At a table, whoever is to move is named, whether a person or not.
            mover = next((e for e in events[::-1] if isinstance(e, Observed | Moved)), None)
            is_rival = isinstance(mover, Observed) and mover.seat != seat
            awaited = [labels[mover.seat]] if mover and is_rival else []
        needing = self._kept_waiting(at) if holding else ()
        return replace(
            screen,
            game=game_of(trial),
            awaited=awaited,
            is_stalled=at in self._stalled,
            has_other_games=bool(self.asked),
            needed_by=[other.label for other in needing],
        )

    def _placed(self, screen: Screen, trial: str | None, *, is_last: bool = False) -> Screen:
        """With where it stands among the person's trials, and their scores in all of those."""
        scores: dict[str, Series] = {}
        for episode in self._played.episodes[self.label]:
            name, number, _ = episode.place
            if episode.place.arm != HELD_OUT:
                empty = Series(self._series(name), game_of(self._played.trials[name]), {})
                rounds = scores.setdefault(name, empty).rounds
                rounds.setdefault(number, []).extend(scores_in(episode))
        return replace(
            screen,
            series=self._series(trial) if trial else 0,
            series_count=max(len(self._played.planned[self.label]), len(self._mark.trials)),
            scores=sorted(scores.values(), key=lambda series: series.number),
            is_last=is_last,
        )

    def _series(self, trial: str) -> int:
        """Numbered as they are met, so that a number says nothing of the condition or level."""
        if trial not in self._mark.trials:
            self._mark.trials.append(trial)
        return self._mark.trials.index(trial) + 1

    def _others(self) -> Iterator["Person"]:
        return (person for person in self._lobby.people.values() if person is not self)

    def _is_asked_by(self, at: Place, is_in_stream: bool) -> bool:
        return any(_holds(at, is_in_stream, place) for place in self.asked)

    def _kept_waiting(self, at: Place) -> Iterator["Person"]:
        """Of people who wait for each other, only one is to be called away, or they would swap."""
        for other in self._others():
            theirs = other._mark.at
            if theirs and theirs < at and theirs not in other.asked:
                is_in_theirs = not self._played.store.has_ended(theirs)
                if self._is_asked_by(theirs, is_in_theirs):
                    yield other

    def _urgency(self, place: Place) -> tuple[bool, bool, bool, int]:
        """First where others are, then what has begun. Among equals, the first to ask."""
        others = [other._mark.at for other in self._others() if other._mark.at]
        is_joined = any(at.trial == place.trial for at in others)
        return (
            place not in others,
            not self.asked[place].screen.earlier,
            not is_joined and place.round == 1,
            -place.round,
        )


def _holds(at: Place | None, is_in_stream: bool, place: Place) -> bool:
    """Whether a person who was last asked `at` can be shown `place` without choosing to leave."""
    return at is None or (place == at if is_in_stream else place.trial == at.trial)

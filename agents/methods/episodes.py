"""An agent's own finished episodes, with nothing in them that its seat was not shown."""

import math
import re
from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from operator import attrgetter
from weakref import WeakKeyDictionary
from zlib import crc32

from cachetools import LRUCache, cached
from msgspec.structs import replace

from ...engine.agent import Assignment, Experience
from ...engine.arena import Action
from ...engine.history.changes import retold
from ...engine.history.traces import figure, ranking
from ...engine.log.reader import Store
from ..playing.recap import Move, moves_of, spelt

_CACHED_EPISODES = 4096
_CACHED_CHARS = 16_000_000
_LONGEST_PLACE = 3
_LETTER = re.compile(r"[a-z]\d{0,2}", re.IGNORECASE)
_PLACE_LINE = re.compile(r"^(?:\w+ )?([a-z]\d{0,2}|\d{1,2})[:)] (.+)", re.IGNORECASE | re.MULTILINE)


class Episode:
    def __init__(self, number: int, best: float, played: Experience, store: Store) -> None:
        """`best` is the highest score before it. The moves are loaded only when needed."""
        self.number = number
        """From 1, through the whole trial."""
        self.round = played.place.round
        self.score = score = played.end.seats[played.seat].outcome.score
        self.success = score > 0 and score >= best
        self.is_new_best = score > best
        self._played, self._store = played, store

    @cached_property
    def moves(self) -> Sequence[Move]:
        return moves_of(self._store.results(self._played.place), self._played.seat)

    @cached_property
    def steps(self) -> dict[str, Move]:
        """The moves by id, such as `e2.s7`."""
        return {f"e{self.number}.s{n}": move for n, move in enumerate(self.moves, 1)}

    @cached_property
    def opening(self) -> str:
        return _cache(self._store).opening(self)

    @cached_property
    def text(self) -> str:
        """The whole episode. Given as one piece of a prompt, it is stored once for the run."""
        return _cache(self._store).text(self)

    @cached_property
    def short_text(self) -> str:
        """The same, with each view after the first told by its changes."""
        return _cache(self._store).short_text(self)

    @property
    def ranking(self) -> str:
        """Who won, in a game of several seats."""
        seats = self._played.end.seats
        if len(seats) == 1 or "rank" not in seats[0].outcome.details:
            return ""
        labels = [s.label + " (you)" * (n == self._played.seat) for n, s in enumerate(seats)]
        return ranking(labels, [seat.outcome for seat in seats])

    @cached_property
    def taken(self) -> frozenset[str]:
        return _cache(self._store).taken(self)


def _opening(episode: Episode) -> str:
    return episode.moves[0].view if episode.moves else ""


def _text(episode: Episode) -> str:
    return _told(episode, episode.moves)


def _short_text(episode: Episode) -> str:
    views = retold(move.view for move in episode.moves)
    return _told(episode, [replace(move, view=next(views)) for move in episode.moves])


def _told(episode: Episode, moves: Sequence[Move]) -> str:
    steps = "".join(f"[{n}] {move.text}" for n, move in zip(episode.steps, moves, strict=True))
    table = episode.ranking and f"At the end, {episode.ranking}.\n"
    return f"Episode {episode.number}\n{steps}{table}Final score: {figure(episode.score)}.\n\n"


def _taken(episode: Episode) -> frozenset[str]:
    return taken_in(episode.moves)


class _Cache:
    """What methods ask of the same episodes round after round, kept to spare the log."""

    def __init__(self) -> None:
        key = attrgetter("_played.place", "_played.seat")
        self.opening = cached(LRUCache[object, str](_CACHED_EPISODES), key)(_opening)
        self.text = cached(LRUCache[object, str](_CACHED_CHARS, len), key)(_text)
        self.short_text = cached(LRUCache[object, str](_CACHED_CHARS, len), key)(_short_text)
        self.taken = cached(LRUCache[object, frozenset[str]](_CACHED_EPISODES), key)(_taken)


_by_run: WeakKeyDictionary[Store, _Cache] = WeakKeyDictionary()


def _cache(store: Store) -> _Cache:
    return _by_run.get(store) or _by_run.setdefault(store, _Cache())


def episodes_of(assignment: Assignment) -> list[Episode]:
    episodes: list[Episode] = []
    best = -math.inf
    for number, played in enumerate(chain.from_iterable(assignment.past), 1):
        episodes.append(Episode(number, best, played, assignment.stream.store))
        best = max(best, episodes[-1].score)
    return episodes


def taken_in(moves: Sequence[Move]) -> frozenset[str]:
    """The actions that took effect in one episode, each in the form that `action_key` gives."""
    return frozenset(
        action_key(move.action, move.view, moves[0].view)
        for move in moves
        if move.action and move.played
    )


def action_key(action: Action, view: str, opening: str) -> str:
    """The same for an action however its arguments were ordered or capitalised.

    A letter names a place, so it counts as what the view has there, or else for one opening.
    """
    values = {name: str(value).strip() for name, value in sorted(action.arguments.items())}
    for name, value in values.items():
        if thing := _thing_at(value, view):
            values[name] = thing
        elif _LETTER.fullmatch(value):
            values[name] = f"{value} in {crc32(opening.encode())}"
    return spelt(Action(action.tool, values)).lower()


def described(action: Action, view: str) -> str:
    """The action, with what its letters and numbers stood for."""
    things = {value: _thing_at(value, view) for value in map(str, action.arguments.values())}
    where = "; ".join(f"{value} was {thing}" for value, thing in things.items() if thing)
    return f"{spelt(action)}, where {where}" if where else spelt(action)


def _thing_at(place: str, view: str) -> str:
    """From a line such as `b: small, red` or `Boat 2: ada, cal`."""
    lines = _PLACE_LINE.findall(view) if len(place) <= _LONGEST_PLACE else ()
    return next((thing for at, thing in lines if at.lower() == place.lower()), "")


def observation(earlier: Sequence[Move], view: str) -> str:
    """All that is new to a player before a move: the last result, and the view."""
    return f"{earlier[-1].result}\n{view}".strip() if earlier else view


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())

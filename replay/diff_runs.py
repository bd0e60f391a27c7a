"""Compares two runs from their logs alone: where they first part, their settings, their scores."""

import re
from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean
from typing import Any, cast

import msgspec
from msgspec import Struct

from ..engine.log.events import Finished, Place, encode
from ..engine.log.reader import Row, Store, StrPath
from ..engine.printing import SHOWN_CHARS, Printable, channel_of, number, shortened, table
from ..engine.study.trials import trials_of

_STAGES = ("turnover", "learn", "advice", "summary", "read", "play", "seal")
_REPLY_FIELDS = ("kind", "seat", "agent", "model", "finish")

_Cell = tuple[str, str, str, str]
"""Arena, condition, channel, agent."""
_Rounds = dict[tuple[str, int], list[float]]
"""Scores by trial and round."""


class FirstDifference(Struct, frozen=True):
    """The earliest event on which two runs disagree. A side is None if it has no such stream."""

    trial: str
    round: int
    stream: str
    seq: int
    step: int | None
    """In an episode: the move, as `fork --step` counts it."""
    left: dict[str, Any] | None
    right: dict[str, Any] | None


class Setting(Struct, frozen=True):
    key: str
    left: Any
    right: Any


class ScoreChange(Struct, frozen=True):
    """Means over the rounds that both runs sealed. With none, each run's own, and no difference."""

    arena: str
    condition: str
    channel: str
    """The one that the trial set out with."""
    agent: str
    left: float | None
    right: float | None
    difference: float | None
    """Right minus left."""
    rounds: int
    rounds_changed: int
    forked: bool


class Diff(Printable, frozen=True):
    left: str
    right: str
    same: bool
    """Whether both hold the same results, whatever their settings."""
    first: FirstDifference | None
    shared_streams: int
    only_left: int
    """Streams that the other run lacks or has not taken as far."""
    only_right: int
    settings: list[Setting]
    scores: list[ScoreChange]

    def _paragraphs(self) -> Iterator[str]:
        yield f"left:  {self.left}\nright: {self.right}"
        if self.first:
            yield _difference_text(self.first)
        elif self.same:
            yield "Both runs hold the same results."
        elif self.shared_streams:
            yield f"The runs agree as far as both go, in {self.shared_streams:,} streams."
        else:
            yield "The runs have no place in common."
        if self.only_left or self.only_right:
            yield (
                "Streams that the other run lacks or has not taken as far: "
                f"{self.only_left:,} left, {self.only_right:,} right."
            )
        settings = [(s.key, _setting_text(s.left), _setting_text(s.right)) for s in self.settings]
        yield (
            table(["setting", "left", "right"], settings)
            if settings
            else "The settings are the same."
        )
        headers = ["arena", "condition", "channel", "agent", ">left", ">right", ">change"]
        scores = table([*headers, ">rounds changed"], map(_score_cells, self.scores))
        yield f"Mean scores, over the rounds that both runs sealed if there are any\n{scores}"


def diff(left: StrPath, right: StrPath) -> Diff:
    """Compare two runs by place. Timing, billing, and providers' ids and timestamps are ignored."""
    with Store(left) as one, Store(right) as other:
        a, b = _Run(one.snapshot()), _Run(other.snapshot())
        shared = a.lengths.keys() & b.lengths.keys()
        places = sorted(a.lengths.keys() | b.lengths.keys(), key=in_order)
        first = next(filter(None, (_difference(a, b, place) for place in places)), None)
        ahead = a.ahead_of(b), b.ahead_of(a)
        was, now = a.settings(), b.settings()
        return Diff(
            str(left),
            str(right),
            first is None and not any(ahead),
            first,
            len(shared),
            *ahead,
            [Setting(k, was.get(k), now.get(k)) for k in was | now if was.get(k) != now.get(k)],
            list(_score_changes(a, b)),
        )


def in_order(place: Place) -> tuple[object, ...]:
    """Sorts places as they can depend on each other, with game-2 before game-10."""
    trial, stream = (
        re.sub(r"\d+", lambda digits: digits[0].zfill(9), name)
        for name in (place.trial, place.stream)
    )
    return place.round, _STAGES.index(place.purpose), trial, stream, place


class _Run:
    def __init__(self, store: Store) -> None:
        self.store, self.opened = store, store.opened()
        self.trials = {trial.id: trial for trial in trials_of(self.opened.study)}
        streams = store.query(
            "SELECT trial, round, stream, count(seq) FROM events"
            " GROUP BY trial, round, stream HAVING count(seq)"
        )
        lengths = {Place(*place): length for *place, length in streams}
        # A seal digests its round's replies whole, ids and all, so it is never compared as such.
        self.lengths = {place: n for place, n in lengths.items() if place.purpose != "seal"}
        self._sealed = {(*place[:2], place.arm) for place in lengths.keys() - self.lengths.keys()}

    def has_sealed(self, place: Place) -> bool:
        return (*place[:2], place.arm) in self._sealed

    def link(self, place: Place) -> bytes | None:
        last = self.store.last(place)
        return last and last.link

    def ahead_of(self, other: "_Run") -> int:
        return sum(
            length > other.lengths.get(place, 0) and not other.has_sealed(place)
            for place, length in self.lengths.items()
        )

    def is_forked(self, trial: str) -> bool:
        return any(fork.applies_to(trial) for fork in self.opened.study.forks)

    def settings(self) -> dict[str, Any]:
        tables: dict[str, Any] = msgspec.json.decode(encode(self.opened.study))
        del tables["cells"], tables["suffixes"], tables["hidden"]
        tables["forks"] = dict(enumerate[Any](tables["forks"], 1))
        tables["version"] = {"kibitz": self.opened.version, **self.opened.arenas}
        return dict(_flattened(tables | {"code": self.opened.code}))

    def scores(self) -> dict[_Cell, _Rounds]:
        found: dict[_Cell, _Rounds] = defaultdict(lambda: defaultdict(list))
        for place, end in self.store.every(Finished):
            trial = self.trials.get(place.trial)
            if trial and place.round <= trial.rounds and not place.arm and self.has_sealed(place):
                for seat in end.seats:
                    cell = trial.arena, trial.condition, trial.channel + trial.suffix, seat.agent
                    found[cell][place.trial, place.round].append(seat.outcome.score)
        return found


def _difference(a: _Run, b: _Run, place: Place) -> FirstDifference | None:
    if a.link(place) == b.link(place):
        return None
    left, right = a.store.rows(place), b.store.rows(place)
    if not (left and right):
        # A stream that a run may yet write is no disagreement.
        if not (b if left else a).has_sealed(place):
            return None
        return FirstDifference(
            *place, 0, None, *(_comparable(r[0]) if r else None for r in (left, right))
        )
    step = 1
    for one, other in zip(left, right, strict=False):
        if one.body != other.body and (was := _comparable(one)) != (now := _comparable(other)):
            return FirstDifference(
                *place, one.seq, step if place.purpose == "play" else None, was, now
            )
        step += one.kind in ("acted", "missed")
    return None


def _comparable(row: Row) -> dict[str, Any]:
    """An event without what differs between two playings of the same game."""
    event: dict[str, Any] = msgspec.json.decode(row.body)
    if row.kind == "replied":
        # Requests quote earlier replies' ids too. What a reply did is in the events after it.
        return {name: event[name] for name in _REPLY_FIELDS if name in event}
    for seat in event.get("seats", ()):
        seat.pop("tally", None)
    return event


def _flattened(settings: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _flattened(cast(dict[Any, Any], value), f"{prefix}{name}.")
        elif value != []:
            yield f"{prefix}{name}", value


def _score_changes(a: _Run, b: _Run) -> Iterator[ScoreChange]:
    ours, theirs = a.scores(), b.scores()
    for cell in sorted(ours.keys() | theirs.keys()):
        was, now = ours[cell], theirs[cell]
        common = was.keys() & now.keys()
        left, right = (
            fmean(score for when in common or side for score in side[when]) if side else None
            for side in (was, now)
        )
        yield ScoreChange(
            *cell,
            left,
            right,
            right - left if common and left is not None and right is not None else None,
            len(common),
            sum(sorted(was[when]) != sorted(now[when]) for when in common),
            any(a.is_forked(t) for t, _ in was) or any(b.is_forked(t) for t, _ in now),
        )


def _difference_text(first: FirstDifference) -> str:
    step = f", step {first.step}" if first.step else ""
    left, right = (
        encode(side).decode() if side else "no such stream" for side in (first.left, first.right)
    )
    # A long event, such as a view, is shown from just before its first unequal character.
    equal = next((n for n, (a, b) in enumerate(zip(left, right, strict=False)) if a != b), 0)
    start = max(equal - SHOWN_CHARS // 2, 0)
    left, right = ("…" * bool(start) + shortened(side[start:]) for side in (left, right))
    return (
        f"They first part in trial {first.trial}, round {first.round}, {first.stream}, "
        f"event {first.seq}{step}:\n  left:  {left}\n  right: {right}"
    )


def _setting_text(value: object) -> str:
    return "unset" if value is None else shortened(encode(value).decode())


def _score_cells(s: ScoreChange) -> list[str]:
    means = number(s.left), number(s.right), number(s.difference, "+")
    return [s.arena, s.condition, channel_of(s), s.agent, *means, f"{s.rounds_changed}/{s.rounds}"]

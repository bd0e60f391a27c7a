"""What a person's page is sent. It is shown as plain text, and names no condition or level."""

import re
from collections.abc import Sequence
from hashlib import sha256
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from ....engine.agent import Prompt
from ....engine.arena import Tool
from ....engine.history.traces import figure
from ....engine.log.events import Acted, Event, Missed, Observed, Place, Read, Started, encode
from ....engine.study.names import base_of, original_of
from ....engine.study.settings import HELD_OUT
from ....engine.study.trials import Trial, has_match_points
from ...playing.recap import Move, moves_of
from ..guests import line_of
from . import records
from .played import Episode

_DRAWN = ("splendor",)
"""By its own name only: a subclass may hide what the drawing shows."""


class Board(Struct, frozen=True):
    labels: Sequence[str]
    drawing: dict[str, Any]


class Series(Struct, frozen=True):
    """A trial, as a person knows it."""

    number: int
    game: str
    rounds: dict[int, list[str]]
    """The person's scores."""


class Screen(Struct, frozen=True):
    stage: Literal["turn", "waiting", "ended", "finished"] = "waiting"
    step: str = ""
    """Names this very position, so that an answer can be to no other. It survives a restart."""
    stream: str = ""
    """Names the episode, reading stage or advice, for as long as which a draft is kept."""
    purpose: str = "play"
    game: str = ""
    heading: str = ""
    label: str = ""
    rules: str = ""
    carried: str = ""
    """What comes before an episode's first view, such as notes."""
    earlier: list[tuple[str, str, str]] = []
    """The view, move and result of each earlier turn."""
    text: str = ""
    board: Board | None = None
    move: str = ""
    """The person's last move."""
    result: str = ""
    """What came of it."""
    tools: list[Tool] = []
    history: records.Records | None = None
    ranking: list[tuple[int, str, float]] = []
    """At the end of a table: each place, label and points, best first. Ties share a place."""
    score: str = ""
    series: int = 0
    series_count: int = 0
    scores: list[Series] = []
    awaited: list[str] = []
    is_stalled: bool = False
    """Whether an outage has suspended the episode."""
    has_other_games: bool = False
    needed_by: list[str] = []
    """Who cannot go on until the person turns to another game."""
    is_last: bool = False
    """Whether the study has nothing more for the person."""


def game_of(trial: Trial) -> str:
    """The name of a variant could give its level away."""
    return re.split("[/:]", original_of(trial.study, trial.arena))[-1]


def turn_screen(prompt: Prompt, trial: Trial) -> Screen:
    assignment, stream = prompt.assignment, prompt.assignment.stream
    events, seat = stream.store.results(stream.place), assignment.seat
    is_reading = stream.place.purpose == "read"
    lookups = assignment.history.tools if assignment.history else ()
    own = [t for t in prompt.tools if not (t.name in records.TOOLS if is_reading else t in lookups)]
    opening = prompt.earlier[0][0] if prompt.earlier else prompt.text
    screen = replace(
        screen_at(stream.place, trial, events, seat),
        stage="turn",
        step=_digest(stream.place, seat, stream.seq),
        label=assignment.label,
        rules=prompt.rules,
        tools=[tool.narrowed() for tool in own],
    )
    if len(own) < len(prompt.tools):
        reads = [e for e in events if isinstance(e, Read) and e.seat == seat]
        found = records.records_of(prompt, reads, trial.study.history.calls, opening * is_reading)
        screen = replace(screen, history=found)
    if stream.place.purpose != "play":
        return replace(screen, text=records.without_entries(opening) if is_reading else opening)
    views = [e.view for e in events if isinstance(e, Observed) and e.seat == seat]
    first_view = next((view for view in views if opening.endswith(view)), "")
    is_viewed = any(isinstance(e, Observed) and e.seat == seat for e in _since_move(events, seat))
    view = views[-1] if is_viewed else ""
    if prompt.earlier and any(prompt.earlier[-1][1].tool == tool.name for tool in own):
        # Unlike the log's result, this has all that a model would be told.
        screen = replace(screen, result=prompt.text.removesuffix(view))
    return replace(screen, text=view, carried=opening.removesuffix(first_view))


def result_screen(episode: Episode, trial: Trial, events: Sequence[Event]) -> Screen:
    seats = episode.end.seats
    ranked = [(s.label, s.outcome.details) for s in seats] if has_match_points(trial) else []
    ranks = sorted(details["rank"] for _, details in ranked)
    return replace(
        screen_at(episode.place, trial, events, episode.seats[0]),
        stage="ended",
        step=_digest(episode.place, "ended"),
        label=", ".join(seats[n].label for n in episode.seats),
        score=", ".join(scores_in(episode)),
        ranking=sorted((ranks.index(of["rank"]) + 1, who, of["points"]) for who, of in ranked),
    )


def scores_in(episode: Episode) -> list[str]:
    return [figure(episode.end.seats[seat].outcome.score) for seat in episode.seats]


def screen_at(place: Place, trial: Trial, events: Sequence[Event], seat: int) -> Screen:
    """A stream as the log has it, seen from one seat."""
    moves, board = moves_of(events, seat), _board(trial, events)
    results = [move.result for move in moves[-1:]]
    if board:
        # In another game, a rival's move may be a secret until the end.
        results += (e.result for e in _since_move(events, seat) if isinstance(e, Acted | Missed))
    return Screen(
        step=_digest(place),
        stream=_digest(place),
        purpose=place.purpose,
        game=game_of(trial),
        heading=_heading(place, trial),
        earlier=[("" if board else move.view, _line(move), move.result) for move in moves],
        board=board,
        move=_line(moves[-1]) if moves else "",
        result="\n".join(results),
    )


def _line(move: Move) -> str:
    return line_of(move.action) if move.action else ""


def _since_move(events: Sequence[Event], seat: int) -> Sequence[Event]:
    moved = (n for n, e in enumerate(events, 1) if isinstance(e, Acted | Missed) and e.seat == seat)
    return events[max(moved, default=0) :]


def _board(trial: Trial, events: Sequence[Event]) -> Board | None:
    start = next((event for event in events if isinstance(event, Started)), None)
    if start is None or base_of(trial.arena) not in _DRAWN:
        return None
    changes = (e.drawing for e in events if isinstance(e, Started | Acted | Missed))
    return Board(start.labels, {key: value for drawn in changes for key, value in drawn.items()})


def _heading(place: Place, trial: Trial) -> str:
    rounds = trial.study.rounds_of(trial.arena)
    if place.purpose == "advice":
        return f"Advice after round {place.round - 1} of {rounds}"
    which = f"round {place.round} of {rounds}" if place.round <= rounds else "the extra games"
    if place.purpose == "read":
        return f"Reading before {which}"
    number, is_table = re.split("[/-]", place.stream)[-1], place.stream.count("/") == 1
    if place.arm == HELD_OUT:
        return f"Extra game {number}"
    if is_table or trial.rollouts > 1:
        which += f", {'table' if is_table else 'game'} {number}"
    return which.capitalize()


def _digest(*parts: object) -> str:
    return sha256(encode(parts)).hexdigest()[:16]

"""Plays one episode: each move goes from a player, through the arena, into the log."""

import math
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

from ..agent import Miss, Player
from ..arena import Action, Arena, Game, LeagueOptions, Need, Outcome, Step, World
from ..history.traces import published, ranking, trace
from ..log.events import Acted, Event, Finished, Missed, Observed, Seat, Started
from ..log.journal import Stream
from ..plugins import returns
from ..plugins.blame import ask, read
from ..prompts import Prompts
from ..ranks import average_ranks
from ..study.league import match_points
from ..study.trials import Member

T = TypeVar("T")
Move = Action | Miss

_TOO_SLOW = Miss("too_slow")


class Resolve(Protocol):
    """Meets an arena's needs until it gives what was asked of it."""

    def __call__(self, pending: T | Need[T], /) -> Awaitable[T]: ...


async def steps(
    game: Game, choose: Callable[[Game], Awaitable[Move | None]], resolve: Resolve
) -> AsyncIterator[tuple[Move, Step]]:
    """Put moves to a game, one after another, until `choose` has none."""
    while (move := await choose(game)) is not None:
        step = await resolve(applied(game, move))
        yield move, step
        game = step.game


def started(arena: Arena[Any], world: World) -> Game | Need[Game]:
    return ask(arena, "start", returns.game_or_need, world)


def applied(game: Game, move: Move) -> Step | Need[Step]:
    if isinstance(move, Miss):
        return ask(game, "miss", returns.step_or_need)
    return ask(game, "apply", returns.step_or_need, returns.own_copy(move))


def finished(game: Game) -> Game | Need[Game]:
    return ask(game, "finish", returns.game_or_need)


def recorded_steps(
    game: Game, events: Iterable[Event], resolve: Resolve
) -> AsyncIterator[tuple[Move, Step]]:
    moves = (event for event in events if isinstance(event, Acted | Missed))

    async def choose(_: Game) -> Move | None:
        event = next(moves, None)
        return Miss(event.cause) if isinstance(event, Missed) else event and event.action

    return steps(game, choose, resolve)


class Seated(NamedTuple):
    member: Member
    rollout: int
    player: Player
    scripted: bool
    """A script is handed the game, so only the views that its trace keeps are written."""
    prompts: Prompts


Handover = Callable[[Sequence[Event]], Sequence[Seated]]
"""Gives the entrants from one move on, where a fork has swapped a model."""


async def play(
    stream: Stream,
    arena: Arena[Any],
    world: World,
    entrants: Sequence[Seated],
    handovers: Mapping[int, Handover],
    resolve: Resolve,
    judges: int,
) -> Finished:
    events: list[Event] = []

    def record(event: Event) -> None:
        stream.record(event)
        events.append(event)

    game = await resolve(started(arena, world))
    drawing, a_seat, seat = returns.Drawing(), partial(returns.seat, len(entrants)), 0
    scene = ask(game, "scene", returns.text)
    is_alone = len(entrants) == 1
    later_views = is_alone and not arena.results_say_all
    drawn = drawing.changes(game)
    record(Started(world.seed, world.labels, world.table, scene, drawn, later_views))
    moves, fallbacks = [0] * len(entrants), [0] * len(entrants)
    faults, repairs = ([Counter[str]() for _ in entrants] for _ in range(2))
    clock_s, move_clock_s = (
        s or math.inf for s in (arena.options.clock_s, arena.options.move_clock_s)
    )
    stream.timed = min(clock_s, move_clock_s) < math.inf

    async def choose(game: Game) -> Move | None:
        nonlocal entrants, seat
        number, began_s = sum(moves) + 1, stream.seconds
        if read(game, "ending", returns.ending) or began_s >= clock_s or number > arena.max_moves:
            return None
        if number in handovers:
            entrants = handovers[number](events)
        entrant = entrants[seat := read(game, "turn", a_seat)]
        is_shown = not entrant.scripted or later_views or (number == 1 and is_alone)
        if view := ask(game, "view", returns.text, seat) if is_shown else "":
            record(Observed(view, seat))
        move = await entrant.player.move(game, view)
        return _TOO_SLOW if stream.seconds - began_s > move_clock_s else move

    async for move, step in steps(game, choose, resolve):
        game, redrawn = step.game, drawing.changes(step.game)
        if isinstance(move, Miss):
            record(Missed(move.cause, step.result, seat, step.fallback, redrawn))
            faults[seat][move.cause] += 1
        else:
            record(Acted(move, step.result, step.refused, seat, step.fallback, redrawn))
            for repair in move.repairs:
                repairs[seat][repair] += 1
            if step.refused:
                faults[seat]["illegal"] += 1
        moves[seat] += 1
        fallbacks[seat] += step.fallback is not None
        accepted = not (step.refused or isinstance(move, Miss))
        late = entrants[seat].prompts.text("play_too_late") if move is _TOO_SLOW else ""
        entrants[seat].player.tell(late + step.result, accepted, step.fallback is not None)

    cut_short = "timeout" if stream.seconds >= clock_s else "move_cap"
    ending = read(game, "ending", returns.ending) or cut_short
    game = await resolve(finished(game))
    sections = ask(game, "record", returns.sections)
    outcomes = scored(arena, game, len(entrants), judges)
    if sections:
        record(published(sections))
    labels = [entrant.member.label for entrant in entrants]
    ranks = ranking(labels, outcomes) if _is_ranked(arena, len(labels)) else ""
    for entrant, outcome in zip(entrants, outcomes, strict=True):
        await entrant.player.end(outcome, ranks)
    seats = tuple(
        Seat(
            entrant.member.label,
            entrant.member.agent,
            entrant.rollout,
            outcome,
            moves[seat],
            dict(faults[seat]),
            stream.tallies[seat],
            fallbacks[seat],
            dict(repairs[seat]),
        )
        for seat, (entrant, outcome) in enumerate(zip(entrants, outcomes, strict=True))
    )
    text, redactions = trace(world.round, ending, seats, events)
    return Finished(ending, seats, len(text), redactions)


def _is_ranked(arena: Arena[Any], seats: int) -> bool:
    return seats > 1 and not (
        isinstance(arena.options, LeagueOptions) and arena.options.raw_payoffs
    )


def scored(arena: Arena[Any], game: Game, seats: int, judges: int) -> list[Outcome]:
    """At a table, a seat gets match points for its rank, unless payoffs are kept raw."""
    outcomes = ask(game, "outcomes", partial(returns.outcomes, seats, judges))
    if not _is_ranked(arena, seats):
        return outcomes
    return [
        Outcome(
            float(match_points(rank, len(outcomes))),
            details=own.details | {"rank": rank, "points": own.score},
            facts=own.facts,
        )
        for own, rank in zip(outcomes, average_ranks([o.merit for o in outcomes]), strict=True)
    ]

"""The arms of a shadow test: a round played afresh, or its decisions put to another model."""

from collections.abc import Callable, Sequence
from functools import cache, partial

from msgspec.structs import replace

from ...engine.agent import Assignment, Miss, Player
from ...engine.arena import Action, Game
from ...engine.history.rounds import SealedRounds
from ...engine.log.events import (
    Acted,
    Advised,
    Compared,
    Event,
    Learnt,
    Missed,
    Noted,
    Place,
    Started,
)
from ...engine.log.journal import Stream
from ...engine.runtime.context import RunContext
from ...engine.runtime.episode import Resolve, applied, recorded_steps, started
from ...engine.runtime.round import RoundPlayer
from ...engine.seeds import derive
from ...engine.study.settings import Shadow, is_script
from ...engine.study.trials import Arm, Member, Trial
from ...engine.tasks import run_all


async def play_arms(context: RunContext, trial: Trial, past: SealedRounds) -> None:
    shadow = context.resolved.study.shadow
    assert shadow
    if not shadow.plays:
        await run_all(_advise(context, trial, past, arm, shadow) for arm in trial.arms)
        return
    shared = await RoundPlayer(context, trial, past).draw_lessons()

    async def play(arm: Arm) -> None:
        player = RoundPlayer(context, trial, past, arm)
        # A summary is made of the records, so each side of an influence test needs its own.
        summaries = await player.write_summaries() if shadow.hides_target else shared.summaries
        await player.play(shared._replace(summaries=summaries))

    await run_all(map(play, trial.arms))


async def _advise(
    context: RunContext, trial: Trial, past: SealedRounds, arm: Arm, shadow: Shadow
) -> None:
    """Put each of the target's recorded moves of a round to the arm's model."""
    store, population = context.journal.store, context.resolved.of(trial.id).population
    members = {member.label: member for member in past.lineage.members(arm.round)}

    def recorded(stream: str) -> list[Event]:
        return store.results(Place(trial.id, arm.round, stream))

    round_ = RoundPlayer(context, trial, past, arm)
    round_.memories = {
        learner: end.memory
        for learner in {m.learner for m in members.values() if m.agent == shadow.target}
        for end in recorded(f"learn/{learner}")
        if isinstance(end, Learnt)
    }

    async def work(name: str, member: Member, seat: int, stream: Stream) -> Advised:
        events, read = recorded(name), recorded(f"read/{member.label}")
        notes = "".join(event.notes for event in read if isinstance(event, Noted))
        assignment = round_.assignment(stream, name, member, seat)

        def player(to: Assignment, seen: Sequence[Event]) -> Player:
            return population.player(round_.with_lookups(to, member), notes, seen)

        # A script keeps its plans for as long as the game follows them, then starts anew.
        @cache
        def script(differed: int) -> Player:
            seed = derive(assignment.seed, differed) if differed else assignment.seed
            return player(replace(assignment, seed=seed), ())

        def adviser(seen: Sequence[Event], differed: int) -> Player:
            if is_script(assignment.agent.model):
                return script(differed)
            return player(assignment, seen)

        start = next(event for event in events if isinstance(event, Started))
        resolve = partial(context.services.resolve, stream)
        game = await resolve(started(assignment.arena, round_.world_of(start, name)))
        await _compare(stream, game, events, seat, adviser, resolve)
        return Advised()

    await run_all(
        round_.in_turn([member], f"{name}/seat-{n}", Advised, partial(work, name, member, n))
        for name, end in store.finished(trial.id, arm.round)
        for n, member in enumerate(members[seat.label] for seat in end.seats)
        if member.agent == shadow.target and shadow.stream in (None, name)
    )


async def _compare(
    stream: Stream,
    game: Game,
    recorded: Sequence[Event],
    seat: int,
    adviser: Callable[[Sequence[Event], int], Player],
    resolve: Resolve,
) -> None:
    """`adviser` is given the moves so far, and the last step at which it differed, or 0."""
    ends = [0, *(at for at, event in enumerate(recorded, 1) if isinstance(event, Acted | Missed))]
    number = differed = 0
    player = None
    async for move, after in recorded_steps(game, recorded, resolve):
        number += 1
        if isinstance(move, Action) and game.turn == seat and not after.refused:
            player = adviser(recorded[: ends[number - 1]], differed)
            if isinstance(choice := await player.move(game, game.view(seat)), Miss):
                found = Compared(number, _bare(move), None, False, choice.cause)
            else:
                # By what they lead to, so that another spelling of one move is no difference.
                other = await resolve(applied(game, choice))
                same = not other.refused and other.game == after.game
                fault = "illegal" if other.refused else ""
                found = Compared(number, _bare(move), _bare(choice), same, fault)
            stream.record(found)
            differed = differed if found.same else number
        game = after.game
    if player:
        await player.end(None)


def _bare(action: Action) -> Action:
    return Action(action.tool, action.arguments)

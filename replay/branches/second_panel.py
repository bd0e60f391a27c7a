"""Scores a trial's finished episodes by another panel, each in a stream of the arm `judged`.

No player is made. The logged moves are put to the arena again, and what it needs before its
judges is answered from the original stream, which stays as it was.
"""

from functools import partial
from typing import Any, NoReturn, TypeVar, cast

from msgspec.structs import replace

from ...engine.arena import Arena, Need, Outcome
from ...engine.errors import BadInput, Divergence
from ...engine.history.rounds import SealedRounds
from ...engine.log.events import Acted, Effect, Finished, Missed, Place, Seat, Started
from ...engine.log.journal import Journal, Stream
from ...engine.runtime.context import RunContext
from ...engine.runtime.episode import finished, recorded_steps, scored, started
from ...engine.runtime.round import RoundPlayer
from ...engine.services.workers import ARENA_SEAT
from ...engine.study.settings import HELD_OUT, JUDGED, JUDGES
from ...engine.study.trials import Arm, Trial, episodes_per_round, episodes_planned, rounds_planned
from ...engine.tasks import run_all

T = TypeVar("T")


async def judge_again(context: RunContext, trial: Trial, past: SealedRounds) -> None:
    study, store = trial.study, context.journal.store
    if not (study.follow_up_models and study.panel_of(trial.arena)):
        return
    arena = context.resolved.of(trial.id).arenas[trial.arena]
    with context.resolved.registry.files.in_use():
        arena = type(arena)(replace(arena.options, **{JUDGES: study.follow_up_models}))

    async def one_round(number: int, arm: str = "") -> None:
        round_ = RoundPlayer(context, trial, past, Arm(JUDGED + (arm and f"|{arm}"), number, None))
        prefix = arm and f"{arm}|"

        async def judge(name: str, stream: Stream) -> Finished:
            original = _Original(context, trial, Place(trial.id, number, prefix + name))
            return await original.judged(arena, round_, stream)

        async with context.round_turn(trial, number):
            ends = {
                name.removeprefix(prefix): end
                for name, end in store.finished(trial.id, number)
                if name.rpartition("|")[0] == arm
            }
            for name, end in ends.items():
                await round_.give_up_for([seat.agent for seat in end.seats], name)
            await run_all(round_.in_turn([], n, Finished, partial(judge, n)) for n in ends)
            await round_.seal()
        context.episodes_done += episodes_per_round(trial, is_held_out=bool(arm))

    # A round is done only once it is judged again.
    context.rounds_done -= rounds_planned(trial)
    context.episodes_done -= episodes_planned(trial)
    held_out = (one_round(number, HELD_OUT) for number in trial.held_out)
    await run_all([*map(one_round, range(1, trial.rounds + 1)), *held_out])


class _Original:
    """An episode as its players left it."""

    def __init__(self, context: RunContext, trial: Trial, place: Place) -> None:
        store = context.journal.store
        self._services, self._trial = context.services, trial
        self._events = store.results(place)
        self._stream = Stream(Journal(store, None), place, store.all_rows(place))

    async def judged(self, arena: Arena[Any], round_: RoundPlayer, stream: Stream) -> Finished:
        stream.cleanups = self._stream.cleanups
        start, end = next(e for e in self._events if isinstance(e, Started)), self._events[-1]
        assert isinstance(end, Finished)
        game = await self._recalled(
            started(arena, round_.world_of(start, self._stream.place.stream))
        )
        async for _, step in recorded_steps(game, self._events, self._recalled):
            move = self._next_of_the_arena()
            self._stream.record(replace(move, result=step.result))
            game = step.game
        pending = await self._until_judging(finished(game))
        while isinstance(pending, Need):
            if pending.service not in (JUDGES, "worker"):
                self._refuse(f"needs the service {pending.service} after its judges")
            pending = await self._services.meet(stream, pending)
        outcomes = scored(arena, pending, len(end.seats), len(getattr(arena.options, JUDGES)))
        return replace(end, seats=tuple(map(_rescored, end.seats, outcomes)))

    async def _recalled(self, pending: T | Need[T]) -> T:
        if isinstance(found := await self._until_judging(pending), Need):
            self._refuse("asks its judges during play")
        return found

    async def _until_judging(self, pending: T | Need[T]) -> T | Need[T]:
        while isinstance(pending, Need) and pending.service != JUDGES:
            self._next_of_the_arena()
            pending = await self._services.meet(self._stream, cast(Need[T], pending))
        return cast(T | Need[T], pending)

    def _next_of_the_arena(self) -> Any:
        """Pass the players' events, up to the next move or answered need."""
        stream = self._stream
        while (event := stream.upcoming()) is not None:
            is_need = isinstance(event, Effect) and event.seat == ARENA_SEAT
            if is_need or isinstance(event, Acted | Missed):
                return event
            stream.record(event)
        raise Divergence(stream.place, stream.seq, "this event is missing from the log")

    def _refuse(self, reason: str) -> NoReturn:
        raise BadInput(f"{self._trial.arena} {reason}, so it cannot be judged again.")


def _rescored(seat: Seat, outcome: Outcome) -> Seat:
    marks = {"original_score": seat.outcome.score, "agents_read_original_feedback": 1.0}
    return replace(seat, outcome=replace(outcome, details=outcome.details | marks))

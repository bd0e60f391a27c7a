"""The streams of one round of one trial: how each is named, run, given its agent and sealed."""

import sqlite3
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from hashlib import sha256
from traceback import walk_tb
from typing import Any, TypeVar

from msgspec import DecodeError

from ..agent import Assignment
from ..errors import RESUMES, BadInput, Divergence, OwnFault, PluginError, Suspension
from ..history.rounds import SealedRounds
from ..log.events import Event, Place, Sealed
from ..log.journal import Stream
from ..plugins.blame import blaming, module_of
from ..seeds import derive
from ..study.forks import agent_at
from ..study.settings import Agent
from ..study.trials import Arm, Member, Trial
from .context import RunContext
from .stored_files import keep_file

EventT = TypeVar("EventT", bound=Event)

_OWN_FAULT = "It is a fault in kibitz, so please report it. The run keeps its replies."


def _is_of_the_log(error: Exception) -> bool:
    """A damaged run or a failing disk, which the run's reader and writer describe."""
    *_, (frame, _) = walk_tb(error.__traceback__)
    is_reading = module_of(frame).startswith(("kibitz.engine.log.", "kibitz.engine.history.rounds"))
    return isinstance(error, sqlite3.Error) or (isinstance(error, DecodeError) and is_reading)


class RoundStreams:
    def __init__(
        self, context: RunContext, trial: Trial, past: SealedRounds, arm: Arm | None = None
    ) -> None:
        self._context = context
        self._cell = context.resolved.of(trial.id)
        self._study = trial.study
        self._population = self._cell.population
        self._trial = trial
        self._past = past
        self._arm = arm
        self._number = arm.round if arm else past.count + 1
        self._arena = self._cell.arenas[trial.arena]
        self._links: dict[str, bytes] = {}
        self.memories: Mapping[str, Any] = past.memories if self._number > 1 else {}

    @property
    def members(self) -> Sequence[Member]:
        return self._past.lineage.members(self._number)

    def place(self, name: str) -> Place:
        return Place(
            self._trial.id, self._number, f"{self._arm.name}|{name}" if self._arm else name
        )

    async def complete(
        self, name: str, closing: type[EventT], work: Callable[[Stream], Awaitable[EventT]]
    ) -> EventT | None:
        """None for work that was given up."""
        journal, place = self._context.journal, self.place(name)

        async def watched(stream: Stream) -> EventT:
            on_new = partial(keep_file, self._context.resolved, stream) if journal.log else None
            with self._context.resolved.registry.files.in_use(on_new), blaming():
                return await work(stream)

        try:
            event, self._links[name] = await journal.complete(place, closing, watched)
        except Suspension:
            raise
        except Exception as error:
            where = f"in trial {place.trial}, round {place.round}, {place.stream}"
            if journal.log:
                self._context.traffic.stop(f"stopped by an error {where}")
            if isinstance(error, PluginError):
                raise PluginError(f"{error}\nThis was {where}. {RESUMES}") from error.__cause__
            if isinstance(error, BadInput | Divergence) or _is_of_the_log(error):
                raise
            # Wrapped, or whoever has the run open would take a decoding error for damage.
            raise OwnFault(f"{error!r}\nThis was {where}. {_OWN_FAULT}") from error
        return event

    async def in_turn(
        self,
        members: Sequence[Member],
        name: str,
        closing: type[EventT],
        work: Callable[[Stream], Awaitable[EventT]],
    ) -> EventT | None:
        await self.give_up_for([member.agent for member in members], name)
        moves = 0, *(fork.step for fork in self._study.forks if fork.stream == name)
        agents = (self._agent(member, name, move) for member in members for move in moves)
        async with self._context.stream_turn(self._trial, self.place(name), agents):
            return await self.complete(name, closing, work)

    async def give_up_for(self, agents: Sequence[str], name: str) -> None:
        """End a stream with no result if one of its agents has left the study."""
        for agent in sorted({*agents} & {*self._study.withdrawn}):
            await self._context.journal.abandon(self.place(name), f"{agent} has left")

    async def seal(self) -> None:
        """End the round with a digest of all its streams. Only then may a later one read it."""
        links = b"".join(name.encode() + link for name, link in sorted(self._links.items()))

        async def sealed(_: Stream) -> Sealed:
            return Sealed(sha256(links).hexdigest())

        await self.complete("seal", Sealed, sealed)
        self._context.rounds_done += 1

    def _agent(self, member: Member, name: str, move: int = 0) -> Agent:
        point = self._number, name, move
        return agent_at(self._study, self._trial, member.agent, point, self._arm)

    def assignment(
        self, stream: Stream, name: str, member: Member, seat: int = 0, move: int = 0
    ) -> Assignment:
        # The two arms of a pair share their players' seeds, as they share their worlds.
        where = f"{self._arm.pair}|{name}" if self._arm and self._arm.pair else name
        # So do the levels of a factor.
        trial = self._trial.id.removesuffix(self._trial.suffix)
        seed = derive(self._study.seed, "player", trial, self._number, where, seat)
        agent = self._agent(member, name, move)
        past = self._past.experience(member, self._number - 1)
        prompts = self._cell.prompts_of[member.agent]
        known = past, self.memories.get(member.learner), self._study.rounds_of(self._trial.arena)
        return Assignment(
            stream, self._arena, member.agent, agent, member.label, seed, prompts, seat, *known
        )

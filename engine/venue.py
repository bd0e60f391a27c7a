"""What all the rounds of one sitting share."""

import asyncio
from collections.abc import Awaitable, Iterable
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import TypeVar

from .admission import Admission
from .archive import Archive
from .design import Design
from .errors import Suspension
from .journal import Journal
from .lineage import has_person
from .needs import Services
from .study import Agent, is_person, is_script
from .traffic import Traffic
from .trials import Trial

T = TypeVar("T")

_OPEN_PER_CALL_IN_FLIGHT = 2
_OPEN_AT_LEAST = 64
# Scripts never wait, so without a tight bound they would starve the log and the terminal.
_SCRIPTED_STREAMS_AT_ONCE = 16


class Venue:
    def __init__(
        self, design: Design, journal: Journal, traffic: Traffic, archive: Archive
    ) -> None:
        self.design = design
        self.journal = journal
        self.traffic = traffic
        self.archive = archive
        self.services = Services(design)
        self.episodes_done = 0
        self.rounds_done = 0
        limit = max(_OPEN_PER_CALL_IN_FLIGHT * design.study.limits.concurrency, _OPEN_AT_LEAST)
        self._rounds, self._streams = Admission(limit), Admission(limit)
        self._scripted = Admission(_SCRIPTED_STREAMS_AT_ONCE)

    def round_turn(self, trial: Trial, number: int) -> AbstractAsyncContextManager[None]:
        agents = frozenset(member.agent for member in trial.members)
        if any(has_person(self.design.study, agent) for agent in agents):
            return nullcontext()
        return self._rounds.turn((trial.arena, trial.channel, agents), (number, trial.repeat))

    def stream_turn(
        self, trial: Trial, number: int, agents: Iterable[Agent]
    ) -> AbstractAsyncContextManager[None]:
        """By round and then repeat, so that a run that stops early has pairs to compare."""
        players = frozenset((agent.model, agent.harness) for agent in agents)
        if any(is_person(model) for model, _ in players):
            return nullcontext()  # A person is offered all their games at once.
        if all(is_script(model) for model, _ in players):
            return self._scripted.turn(
                self.design.study.panel_of(trial.arena), (number, trial.repeat)
            )
        return self._streams.turn((trial.arena, players), (number, trial.repeat))


async def together(work: Iterable[Awaitable[T]]) -> list[T]:
    """Wait for all, since cancelling the others would waste their calls; then raise any error."""
    results = await asyncio.gather(*work, return_exceptions=True)
    errors = [result for result in results if isinstance(result, BaseException)]
    if errors:
        raise min(errors, key=lambda error: isinstance(error, Suspension))
    return [result for result in results if not isinstance(result, BaseException)]

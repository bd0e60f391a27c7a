"""What all the rounds of one process share."""

from collections import defaultdict
from collections.abc import AsyncGenerator, Hashable, Iterable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext

from ..history.rounds import Archive
from ..log.events import Place
from ..log.journal import Journal
from ..services.dispatch import Services
from ..spending.cap import Traffic
from ..spending.gate import Gate, Priority
from ..study.forks import has_person
from ..study.resolved import ResolvedStudy
from ..study.settings import Agent, is_person, is_script
from ..study.trials import Trial

_OPEN_PER_CALL_IN_FLIGHT = 2
_OPEN_AT_LEAST = 64
# Scripts never wait, so without a tight bound they would starve the log and the terminal.
_SCRIPTED_STREAMS_AT_ONCE = 16


class RunContext:
    def __init__(self, resolved: ResolvedStudy, journal: Journal, traffic: Traffic) -> None:
        self.resolved = resolved
        self.journal = journal
        self.traffic = traffic
        self.archive = Archive(journal.store)
        self.services = Services(resolved)
        self.episodes_done = 0
        self.rounds_done = 0
        limit = max(_OPEN_PER_CALL_IN_FLIGHT * resolved.study.limits.concurrency, _OPEN_AT_LEAST)
        self._rounds, self._streams = Admission(limit), Admission(limit)
        self._scripted = Admission(_SCRIPTED_STREAMS_AT_ONCE)

    def round_turn(self, trial: Trial, number: int) -> AbstractAsyncContextManager[None]:
        agents = frozenset(member.agent for member in trial.members)
        if any(has_person(trial.study, agent) for agent in agents):
            return nullcontext()
        return self._rounds.turn(
            (trial.arena, trial.channel, trial.suffix, agents), (number, trial.repeat)
        )

    def stream_turn(
        self, trial: Trial, place: Place, agents: Iterable[Agent]
    ) -> AbstractAsyncContextManager[None]:
        """By round and then repeat, so that a run that stops early has pairs to compare."""
        players = frozenset((agent.model, agent.harness or agent.agent) for agent in agents)
        if any(is_person(model) for model, _ in players):
            self.traffic.awaited.add(place)
            return nullcontext()  # A person is offered all their games at once.
        priority = place.round, trial.repeat
        if players and all(is_script(model) for model, _ in players):
            return self._scripted.turn(trial.study.panel_of(trial.arena), priority)
        return self._streams.turn((trial.arena, players), priority)


class Admission:
    """Each set of needs has a queue of its own, so a slow model or judge holds up no other work."""

    def __init__(self, limit: int) -> None:
        self._gates = defaultdict[Hashable, Gate](lambda: Gate(limit))

    @asynccontextmanager
    async def turn(self, needs: Hashable, priority: Priority) -> AsyncGenerator[None]:
        gate = self._gates[needs]
        await gate.enter(priority)
        try:
            yield
        finally:
            gate.leave()

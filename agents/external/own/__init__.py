"""A user's own agent: a Python function or class that the study names."""

import inspect
import sys
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import cached_property, partial
from typing import Any
from urllib.parse import urlsplit

import msgspec
from msgspec import Raw, Struct

from ....engine.agent import Assignment, MethodSize, Volume
from ....engine.arena import Script
from ....engine.errors import BadInput
from ....engine.log.events import Computed, Learnt
from ....engine.log.journal import Request
from ....engine.plugins import Registry, is_file
from ....engine.plugins.connections import Address
from ....engine.spending.cap import Traffic
from ....engine.study.convert import convert
from ....engine.study.settings import Agent, Count, Seconds, Study, is_paid
from ....engine.tasks import task_group
from ...models.config.providers import PROVIDERS
from ...models.config.routes import Route
from ...models.conversation import Caller
from ...playing.dialogue import OpenDialogue
from ..slots import Slots
from .dialogue import OwnDialogue
from .player import Code, Player
from .turn import Answer, Model, ModelError, Played, Review, Turn

__all__ = ["Answer", "Model", "ModelError", "OwnAgents", "Played", "Review", "Turn"]

_MOST_STREAMS = 128
"""Each seat has a thread and a few sockets."""


class _Limits(Struct, frozen=True):
    """The keys of `agent_options` that kibitz reads."""

    deadline_s: Seconds = 300
    calls_per_move: Count = 100


class OwnAgents:
    """Making it checks the settings. The code is loaded only to play, so a replay runs none."""

    def __init__(self, study: Study, routes: Mapping[str, Route], registry: Registry) -> None:
        self._study, self._routes, self._registry = study, routes, registry
        self._limits = {
            label: _checked(label, agent) for label, agent in study.agents.items() if agent.agent
        }
        self._slots: Slots | None = None

    @cached_property
    def _code(self) -> dict[str, Code]:
        urls = [row.base_url for row in PROVIDERS.values() if row.base_url and not row.server]
        urls += (route.url for route in self._routes.values())
        barred = [*map(_address, urls)]
        return {
            label: Code(self._loaded(label), limits.deadline_s, limits.calls_per_move, barred)
            for label, limits in (self._limits.items() if self._study.plays else ())
        }

    def check_ready(self) -> None:
        _ = self._code

    def learning_size(self, label: str, volume: Volume) -> MethodSize:
        """For `kibitz plan`. The guess is one call about each round's episodes."""
        if not hasattr(self._code[label].found, "learn") or not volume.latest:
            return MethodSize()
        chars = volume.answer_chars
        return MethodSize(chars, calls=1, call_chars=chars + volume.latest * volume.episode_chars)

    def _loaded(self, label: str) -> Any:
        agent, where = self._study.agents[label], ("agents", label, "agent")
        assert agent.agent
        found = self._registry.load("agent", agent.agent, *where)
        is_class = inspect.isclass(found)
        if Script in getattr(found, "__mro__", ()):
            raise BadInput(f'this is a script. Write model = "script/{agent.agent}".', *where)
        if not callable(getattr(found, "act", None) if is_class else found):
            raise BadInput("expected a function of a turn, or a class with `act(turn)`.", *where)
        if hasattr(found, "learn") and not (is_class and agent.learns_by_itself):
            raise BadInput("only a class without a `method` may have `learn`. Remove one.", *where)
        return found

    @asynccontextmanager
    async def connected(
        self, traffic: Traffic, others: Sequence["OwnAgents"] = ()
    ) -> AsyncGenerator[None]:
        """`others` are those of the study's other cells."""
        cells = self, *others
        for cell in cells:
            cell.check_ready()
        most = min(_MOST_STREAMS, self._study.limits.concurrency)
        if any(agent.harness for cell in cells for agent in cell._study.agents.values()):
            most = sys.maxsize  # Or two tables could each hold the slot that the other waits for.
        try:
            async with task_group() as gateways:
                slots = Slots(most, gateways, traffic)
                for cell in cells:
                    cell._slots = slots
                yield
        finally:
            for cell in cells:
                cell._slots = None

    def dialogues(self, assignment: Assignment, caller: Caller | None) -> OpenDialogue:
        return partial(OwnDialogue, self._player(assignment, caller), assignment)

    async def learn(self, assignment: Assignment, caller: Caller | None) -> Learnt:
        stream, player = assignment.stream, self._player(assignment, caller)
        if not assignment.agent.is_own:  # A fork has put a script or a person in its place.
            return Learnt(assignment.name, assignment.memory)

        async def perform(request: Request) -> Computed:
            assert player
            await stream.committed()
            return request.answered(Computed, value=Raw(await player.learn()))

        kept = await stream.effect(assignment.seat, [], b"learn", perform)
        return Learnt(assignment.name, msgspec.json.decode(kept.value))

    def _player(self, assignment: Assignment, caller: Caller | None) -> Player | None:
        return self._slots and Player(self._code[assignment.name], assignment, caller, self._slots)


def _address(url: str) -> Address:
    parts = urlsplit(url)
    return parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)


def _checked(label: str, agent: Agent) -> _Limits:
    where = "agents", label, "agent"
    if not is_file(agent.agent or ""):
        raise BadInput("name a function or a class, as file.py:Name.", *where)
    if agent.harness or (agent.model and not is_paid(agent.model)):
        other = "a harness" if agent.harness else agent.model
        raise BadInput(f"your own agent and {other} cannot both play. Remove one.", *where)
    limits = {key: v for key, v in agent.agent_options.items() if key in _Limits.__struct_fields__}
    return convert(limits, _Limits, "agents", label, "agent_options")

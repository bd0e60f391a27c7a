"""A user's agent in one seat of one stream."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future
from contextvars import Context
from copy import deepcopy
from functools import partial
from time import monotonic
from typing import Any, NamedTuple, TypeVar

import anyio
import msgspec
from anyio.abc import TaskStatus

from ....engine.agent import Assignment
from ....engine.arena import Action, Tool
from ....engine.errors import Impasse
from ....engine.plugins import returns
from ....engine.plugins.connections import Address
from ....engine.seeds import derive
from ....engine.tasks import first_of, outcomes
from ...methods.episodes import episodes_of
from ...models.conversation import Caller
from ...models.wire.base import Setup, valid_json
from ...playing.action_formats import ACTION_FORMATS
from ..gateway import Gateway, is_plain
from ..slots import Slots
from .replies import KeptReplies
from .thread import AgentThread
from .turn import Answer, Model, ModelError, Played, Review, Turn

T = TypeVar("T")


class Code(NamedTuple):
    """What a study names, and the limits that it sets."""

    found: Any
    deadline_s: float
    calls_per_move: int
    barred: Collection[Address]


class Question(NamedTuple):
    rules: str
    view: str
    tools: Sequence[Tool]
    earlier: Sequence[tuple[str, Action | None]]


class Player:
    def __init__(
        self, code: Code, assignment: Assignment, caller: Caller | None, slots: Slots
    ) -> None:
        self.calls = KeptReplies(assignment.stream, assignment.seat)
        self._code, self._assignment, self._caller, self._slots = code, assignment, caller, slots
        self._gateway: Gateway | None = None
        self._thread: AgentThread | None = None
        self._model: Model | None = None
        self._agent: Any = None
        self._missed: list[tuple[Question, slice]] = []
        self._closing, self._closed = anyio.Event(), anyio.Event()

    def was_logged(self, question: Question, calls: slice) -> None:
        """An instance may keep state, so it is taken through such moves before it makes another."""
        if self._thread is None and isinstance(self._code.found, type):
            self._missed.append((question, calls))

    async def act(self, question: Question) -> Action | None:
        agent = await self._started()
        act = agent.act if isinstance(self._code.found, type) else agent
        while self._missed:
            earlier, calls = self._missed.pop(0)
            await self._call(act, _action, self._turn(earlier), played=calls)
        return await self._call(act, _action, self._turn(question))

    async def learn(self) -> bytes:
        if not hasattr(self._code.found, "learn"):
            return b"null"
        agent, last = await self._started(), len(self._assignment.past)
        own = (episode for episode in episodes_of(self._assignment) if episode.round == last)
        episodes = [Played(e.score, e.text, deepcopy(e.moves)) for e in own]
        review = Review(rules=self._assignment.rules, episodes=episodes, **self._given())
        return await self._call(agent.learn, _memory, review)

    def _turn(self, question: Question) -> Turn:
        stage = self._assignment.stream.place.purpose
        return Turn(stage=stage, **deepcopy(question)._asdict(), **self._given())

    def _given(self) -> dict[str, Any]:
        to = self._assignment
        return {
            "label": to.label,
            "round": to.stream.place.round,
            "seed": to.seed,
            # A method's memory is not the agent's, which gets its text in the view.
            "memory": deepcopy(to.memory) if to.agent.learns_by_itself else None,
            "options": deepcopy(to.agent.agent_options),
            "model": self._model,
        }

    async def _started(self) -> Any:
        if self._thread is None:
            await self._slots.take(self._assignment.stream, self._assignment.seat, self._close)
            self._thread, found = AgentThread(self._code.barred), self._code.found
            if self._caller:
                await self._slots.launches.start(self._serve, self._caller)
            self._agent = await self._call(found, _itself) if isinstance(found, type) else found
        return self._agent

    async def _serve(self, caller: Caller, *, task_status: TaskStatus[None]) -> None:
        gateway = Gateway(caller, self.calls, self._code.calls_per_move, self._slots.traffic)
        loop, route = asyncio.get_running_loop(), caller.route

        def send(prompt: str, system: str, tools: Sequence[Tool]) -> Future[Answer | ModelError]:
            fields = route.opening_fields(f"{derive(*caller.stream.place, caller.seat):x}")
            setup = Setup(route.model, returns.text(system), tools, None, fields)
            opening = route.wire.opening(setup, [returns.text(prompt)])
            body = b"".join([*opening, route.wire.tail(route.passing_fields())])
            # Not in the agent's context, where the model's address is barred.
            return Context().run(
                asyncio.run_coroutine_threadsafe, _answer(gateway, body, tools), loop
            )

        try:
            async with gateway.listening(None) as address:
                url = f"http://{address[0]}:{address[1]}/v1"
                self._model = Model(route.model, route.wire.name, url, gateway.token, send)
                self._gateway = gateway
                task_status.started()
                await self._closing.wait()
        finally:
            self._closed.set()

    async def _close(self) -> None:
        self._closing.set()
        if self._gateway:
            await self._closed.wait()
        if self._thread:
            self._thread.close()

    async def _call(
        self, function: Any, check: Callable[[Any], T], *arguments: Any, played: slice | None = None
    ) -> T:
        assert self._thread
        self.calls.turn_to(played)
        if gateway := self._gateway:
            gateway.moved()
        working = partial(self._thread.call, function, check, *arguments)
        [result] = await outcomes([first_of(working, self._idle)])
        # An agent may catch a failed call, and a move made in an outage must not be scored.
        if gateway and (why := await gateway.settled()):
            raise why if isinstance(why, Exception) else self._impasse(why, "calls_per_move")
        if isinstance(result, Exception):
            raise result
        return result

    async def _idle(self) -> Any:
        """Ends when the gateway stops, and raises at the deadline."""
        began, deadline_s, gateway = monotonic(), self._code.deadline_s, self._gateway
        while (idle_s := gateway.idle_s if gateway else monotonic() - began) < deadline_s:
            with anyio.move_on_after(deadline_s - idle_s):
                await (gateway.stopped.wait() if gateway else anyio.sleep_forever())
                return None
        raise self._impasse(f"did nothing for {deadline_s:g} s", "deadline_s")

    def _impasse(self, what: str, limit: str) -> Impasse:
        name = self._assignment.name
        return Impasse(f"the agent of {name} {what}. Correct it, or raise agent_options.{limit}")


async def _answer(gateway: Gateway, request: bytes, tools: Sequence[Tool]) -> Answer | ModelError:
    status, body = await gateway.answer(request)
    if status != 200:
        return ModelError(body.decode(errors="replace"))
    wire = gateway.route.wire
    reply = wire.read(valid_json(body if is_plain(body) else wire.assemble(body)))
    first = ACTION_FORMATS["tools"].actions(reply, tools)[0] if tools else None
    return Answer(reply.text, first if isinstance(first, Action) else None)


def _itself(value: Any) -> Any:
    return value


def _action(value: object) -> Action | None:
    """As the log will give it back, and out of the agent's reach."""
    if value is None:
        return None
    return msgspec.json.decode(returns.json(returns.move(value), "an action"), type=Action)


def _memory(value: object) -> bytes:
    if value is None:
        returns.refuse("the memory", value)
    return returns.json(value, "the memory")

"""Joins a study's agents to their methods, and runs each method's hooks."""

from collections.abc import Sequence
from functools import partial
from inspect import isawaitable
from typing import Any, cast

import msgspec

from ...engine.agent import Assignment, MethodSize, Volume
from ...engine.arena import Tool
from ...engine.errors import BadInput
from ...engine.log.events import Learnt, encode
from ...engine.plugins import Registry, canonical, returns
from ...engine.plugins.blame import ask, blame_tasks, blaming, read
from ...engine.prompts import Prompts
from ...engine.study.amend import refuse_more_rounds
from ...engine.study.convert import convert
from ...engine.study.factors import agents_of
from ...engine.study.settings import Study, is_paid
from ..models.conversation import Caller
from ..models.wire.base import Text
from ..playing.recap import Move
from .base import Method, MethodOptions, Situation
from .episodes import Episode, episodes_of
from .lesson import Lesson
from .naive import Naive

AnyMethod = Method[Any, Any]


class Methods:
    def __init__(self, study: Study, registry: Registry) -> None:
        self._study = study
        self._kinds: dict[str, type[AnyMethod]] = {}
        self._options: dict[str, MethodOptions] = {}
        for label, agent in study.agents.items():
            key = "agents", label, "method"
            found = registry.load("method", canonical(agent.method), *key)
            if not (isinstance(found, type) and issubclass(found, Method)):
                raise BadInput(
                    f"{agent.method} is not a subclass of kibitz.agents.methods.Method.", *key
                )
            self._kinds[label] = kind = cast(type[AnyMethod], found)
            where = "agents", label, "method_options"
            table = read(kind, "options_type", partial(returns.subclass, MethodOptions))
            self._options[label] = convert(
                agent.method_options, table, *where, defaults=study.defaults
            )
            _typed(self.method(label, Prompts()), None)
            # A shadow test's replacements are handed the memory, and never write it.
            swaps = (fork.swaps[label] for fork in study.forks if label in fork.swaps)
            for model in (agent.model, *swaps) if kind.needs_model else ():
                if not is_paid(model):
                    raise BadInput(
                        f"{agent.method} calls the agent's model between rounds, and {model} is "
                        'not a model. Give it one, or use the method "naive" or "memory".',
                        *key,
                    )

    def method(self, label: str, prompts: Prompts) -> AnyMethod:
        with blaming(self._kinds[label], "__init__"):
            method = self._kinds[label](self._options[label])
            method.prompts = prompts
        return method

    def check_length(self, before: Study) -> None:
        for label in (label for label, kind in self._kinds.items() if kind.needs_length):
            if label in agents_of(before):
                refuse_more_rounds(before, self._study, label)

    def learns(self, label: str) -> bool:
        return self._kinds[label] is not Naive

    def size(self, label: str, volume: Volume) -> MethodSize:
        method = self.method(label, Prompts())
        return ask(method, "size", partial(returns.instance, MethodSize), volume)

    async def learn(self, assignment: Assignment, caller: Caller | None) -> Learnt:
        method = self.method(assignment.name, assignment.prompts)
        caller = caller if method.needs_model else None
        lesson = Lesson(episodes_of(assignment), assignment.rules, caller, assignment.prompts)
        memory = await learnt(method, assignment.memory, lesson, len(assignment.past))
        with blaming(method, "review"):
            faults = returns.whole(lesson.faults, "a whole number as `lesson.faults`")
        return Learnt(assignment.name, memory, faults)

    def method_prompts(self, assignment: Assignment) -> "MethodPrompts | None":
        if not self.learns(assignment.name):
            return None
        method = self.method(assignment.name, assignment.prompts)
        is_last = len(assignment.past) + 1 == assignment.rounds
        return MethodPrompts(method, assignment.memory, episodes_of(assignment), is_last)


async def learnt(method: AnyMethod, stored: Any, lesson: Lesson, of_round: int) -> Any:
    """The memory after a round, as plain JSON."""
    memory = _typed(method, stored)
    for episode in lesson.episodes:
        if episode.round == of_round:
            memory = await _hook(method, "review", memory, episode, lesson)
    memory = await _hook(method, "prepare", memory, lesson)
    with blaming(method, "prepare" if "prepare" in vars(type(method)) else "review"):
        try:
            # Through its type and then plain JSON, so that it is what a resumed run will read back.
            typed = msgspec.json.decode(encode(_plain(memory)), type=method.memory_type)
            return msgspec.json.decode(encode(_plain(typed)))
        except returns.NOT_JSON as error:
            returns.refuse(f"a memory of its `memory_type` ({error})", memory)


async def _hook(method: AnyMethod, name: str, *arguments: Any) -> Any:
    blame_tasks()
    with blaming(method, name):
        if not isawaitable(pending := getattr(method, name)(*arguments)):
            returns.refuse("its memory from an `async def`", pending)
        if (memory := await pending) is None:
            returns.refuse("the memory", memory)
        return memory


class MethodPrompts:
    """What a method says to one player in one episode."""

    def __init__(
        self, method: AnyMethod, stored: Any, episodes: Sequence[Episode], is_last_round: bool
    ) -> None:
        self._method = method
        self._memory = _typed(method, stored)
        self._episodes = episodes
        self._is_last = is_last_round if method.needs_length else None
        self._brief: Text | None = None

    def recalled(self) -> Text:
        # No game has begun, and the last one's opening is the best guess at the next.
        view = self._episodes[-1].opening if self._episodes else ""
        now = Situation(self._episodes, (), view, (), self._is_last)
        hook = "brief" if type(self._method).recall is Method[Any, Any].recall else "recall"
        return ask(self._method, hook, returns.texts, self._memory, now)

    def advice(self, moves: Sequence[Move], view: str, tools: Sequence[Tool]) -> tuple[Text, Text]:
        """What opens the episode, and what comes before this view."""
        now = Situation(self._episodes, moves, view, tools, self._is_last)
        if self._brief is None:
            # A player that takes over in mid-episode gets the brief of the episode's start.
            start = Situation(self._episodes, (), now.opening, tools, self._is_last)
            self._brief = ask(self._method, "brief", returns.texts, self._memory, start)
        return self._brief, ask(self._method, "remind", returns.texts, self._memory, now)


def _plain(memory: Any) -> Any:
    # Sorted, since a set's order differs between processes.
    return msgspec.to_builtins(memory, str_keys=True, order="deterministic")


def _typed(method: AnyMethod, plain: Any) -> Any:
    """A copy that the method may change."""

    def made(kind: Any) -> Any:
        try:
            return kind() if plain is None else msgspec.json.decode(encode(plain), type=kind)
        except returns.NOT_JSON as error:
            returns.refuse(f"a type that needs no arguments and reads its JSON ({error})", kind)

    return read(method, "memory_type", made)

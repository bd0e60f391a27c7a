"""Joins a study's agents to the scripts and models that play them."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from ..engine.agent import Assignment, Guest, MethodSize, OpenHistory, Player, Volume
from ..engine.arena import Arena, Learner, Reader, Script
from ..engine.errors import BadInput, unknown
from ..engine.log.events import Event, Learnt, Noted, Proved
from ..engine.log.journal import Stream
from ..engine.log.reader import Store
from ..engine.plugins import Registry, canonical, installed, is_file, returns
from ..engine.plugins.blame import ask
from ..engine.prompts import Prompts
from ..engine.spending.cap import Traffic
from ..engine.study.forks import has_person, models_of
from ..engine.study.settings import EXCERPT, JUDGES, SCRIPT, Agent, Study, is_paid, is_script
from .external.guests import GuestDialogue
from .judging.scripts import SCRIPTED_JUDGES
from .methods.runner import Methods
from .models.config.providers import PROVIDERS
from .models.config.routes import Route
from .models.conversation import Caller
from .models.ray_client import Answer, RemoteCall
from .models.registry import Models
from .players import DialoguePlayer, ScriptPlayer, check_actions_per_reply
from .playing import advising, reading
from .playing.action_watch import ActionWatch
from .playing.dialogue import ModelDialogue, OpenDialogue
from .playing.probe import probe

if TYPE_CHECKING:
    from .external.harness import Harnesses
    from .external.own import OwnAgents


class Population:
    def __init__(self, study: Study, arenas: Mapping[str, Arena[Any]], registry: Registry) -> None:
        self.models = Models(study, registry.folder)
        self._registry = registry
        self._scripts: dict[tuple[int, str], type[Script]] = {}
        self._methods = Methods(study, registry)
        self._study = study
        self._watch: ActionWatch | None = None
        self._guests: Mapping[str, Guest] = {}
        for label, agent in study.agents.items():
            if not agent.agent and (agent.agent_options or not agent.model):
                missing = "agent" if agent.agent_options else "model"
                raise BadInput(f"the key {missing!r} is missing. Add it.", "agents", label)
            for model in models_of(study, label):
                key = ("agents", label, "model") if model == agent.model else ()
                self._add_player(replace(agent, model=model), arenas, *key)
        if study.summary.model and study.summary.model != EXCERPT:
            self.models.add(study.summary.model, "summary", "model", is_called=study.plays)
        for name, arena in arenas.items():
            check_actions_per_reply(name, arena)
            for model in (*study.panel_of(name), *arena.models):
                self._add_judge(model, "options", name, JUDGES, is_called=study.plays)
        for model in study.follow_up_models:
            self._add_judge(model, is_called=True)
        for name in study.models:
            Route(study.models[name], "models", name)
        self._own: OwnAgents | None = None
        if any(agent.agent for agent in study.agents.values()):
            from .external import own

            self._own = own.OwnAgents(study, self.models.routes, registry)
        self._harnesses: Harnesses | None = None
        if any(agent.harness for agent in study.agents.values()):
            from .external import harness  # Its web server is slow to import.

            self._harnesses = harness.Harnesses(study, self.models.routes, registry.folder)

    def _add_player(self, agent: Agent, arenas: Mapping[str, Arena[Any]], *key: str) -> None:
        if is_paid(agent.model):
            return self.models.add(agent.model, *key, is_called=self._study.plays)
        for name, arena in arenas.items() if is_script(agent.model) else ():
            script = _script_name(agent.model)
            if not (script in arena.scripts or is_file(script) or script in installed("script")):
                known = (SCRIPT + other for other in (*arena.scripts, *installed("script")))
                raise unknown(f"script for {name}:", agent.model, known, *key)
            found = script_of(arena, agent.model, self._registry, *key)
            self._scripts[id(arena), agent.model] = found
        return None

    def _script(self, arena: Arena[Any], agent: Agent) -> type[Script]:
        return self._scripts[id(arena), agent.model]

    def _add_judge(self, name: str, *key: str, is_called: bool) -> None:
        if not is_script(name):
            self.models.add(name, *key, is_called=is_called)
        elif name.lower() not in SCRIPTED_JUDGES:
            raise unknown("scripted judge", name, SCRIPTED_JUDGES, *key)

    @staticmethod
    def providers() -> dict[str, str]:
        return {
            name: row.base_url or "Any address, set as base_url." for name, row in PROVIDERS.items()
        }

    def check_ready(self) -> None:
        for players in filter(None, (self._harnesses, self._own)):
            players.check_ready()

    async def probe(self, stream: Stream, model: str, prompts: Prompts, plays: bool) -> str | None:
        return await probe(self.models.caller(model, stream, prompts), plays)

    @asynccontextmanager
    async def seated(
        self,
        traffic: Traffic,
        guests: Mapping[str, Guest],
        store: Store,
        others: Sequence["Population"] = (),
    ) -> AsyncGenerator[None]:
        cells, people, run = (self, *others), dict[str, None](), store.path
        watch = ActionWatch(traffic, (event for _, event in store.every(Proved)))
        for cell in cells:
            labels = (label for label in cell._study.agents if has_person(cell._study, label))
            people |= {label: None for label in labels if label not in guests}
        async with AsyncExitStack() as stack:
            if people:
                from .external.people import hosting

                hosted = await stack.enter_async_context(
                    hosting(self._study.people, [*people], run, traffic)
                )
                guests = {**guests, **hosted}
            for cell in cells:
                cell._guests, cell._watch = guests, watch
            if harnesses := [cell._harnesses for cell in cells if cell._harnesses]:
                await stack.enter_async_context(harnesses[0].connected(traffic, run, harnesses[1:]))
            if own := [cell._own for cell in cells if cell._own]:
                await stack.enter_async_context(own[0].connected(traffic, own[1:]))
            yield

    def call_through(
        self, ask: Callable[[RemoteCall], Awaitable[Answer]], traffic: Traffic
    ) -> None:
        self._watch = ActionWatch(traffic, ())
        self.models.call_through(ask, traffic.budget.cap_usd is not None)

    def check_length(self, before: Study) -> None:
        self._methods.check_length(before)

    def learns(self, name: str) -> bool:
        return self._methods.learns(name) or self._study.agents[name].learns_by_itself

    def method_size(self, name: str, volume: Volume) -> MethodSize:
        if self._own and self._study.agents[name].learns_by_itself:
            return self._own.learning_size(name, volume)
        return self._methods.size(name, volume)

    async def learn(self, assignment: Assignment) -> Learnt:
        caller = self._caller(assignment) if is_paid(assignment.agent.model) else None
        if self._own and assignment.agent.learns_by_itself:
            return await self._own.learn(assignment, caller)
        return await self._methods.learn(assignment, caller)

    async def advise(
        self, assignment: Assignment, author: Reader, traces: Sequence[str], notes: str
    ) -> str:
        if is_script(assignment.agent.model):
            script = self._script(assignment.arena, assignment.agent)
            return ask(script, "advise", returns.text, tuple(traces), notes, author)
        request = advising.request(assignment, author, traces, notes)
        if is_paid(assignment.agent.model) and not assignment.agent.agent:
            return await advising.of_model(self._caller(assignment), assignment, request)
        return await advising.of_guest(self._dialogues(assignment), assignment, request)

    def reads(self, arena: Arena[Any], agent: Agent) -> bool:
        if is_script(agent.model):
            return issubclass(self._script(arena, agent), Learner)
        return self._study.history.delivery != "play"

    async def read(self, assignment: Assignment, reader: Reader, history: OpenHistory) -> Noted:
        if is_script(assignment.agent.model):
            script = self._script(assignment.arena, assignment.agent)
            assert issubclass(script, Learner)
            return Noted(assignment.name, returns.notes(script, history, reader))
        if (settings := self._study.history).delivery == "prompt":
            return Noted(assignment.name, history.in_prompt(settings.budget_chars, reader.seed))
        dialogues, advice = self._dialogues(assignment), self._methods.method_prompts(assignment)
        memory = advice.recalled() if advice else ()
        found = await reading.read(dialogues, assignment, reader, history, memory)
        return Noted(assignment.name, *found)

    def player(self, assignment: Assignment, notes: str, seen: Sequence[Event]) -> Player:
        if is_script(assignment.agent.model):
            script = self._script(assignment.arena, assignment.agent)
            return ScriptPlayer(returns.script(script, assignment.seed, notes, assignment.history))
        advice = self._methods.method_prompts(assignment)
        carried = reading.carried(assignment, notes, self._study.history)
        # Whoever plays from outside gives one action at a time.
        agent = assignment.agent
        is_model = is_paid(agent.model) and not (agent.harness or agent.agent)
        limit = (assignment.arena.options.actions_per_reply or 1) if is_model else 1
        dialogues = self._dialogues(assignment, limit)
        return DialoguePlayer(dialogues, assignment, advice, carried, seen, limit)

    def _dialogues(self, assignment: Assignment, actions_per_reply: int = 1) -> OpenDialogue:
        caller = self._caller(assignment) if is_paid(assignment.agent.model) else None
        if self._own and assignment.agent.is_own:
            return self._own.dialogues(assignment, caller)
        if caller is None:
            return partial(GuestDialogue, self._guests.get(assignment.name), assignment)
        if self._harnesses and assignment.agent.harness:
            return self._harnesses.dialogues(assignment, caller)
        watch = None if assignment.agent.score_no_action else self._watch
        return partial(ModelDialogue, caller, watch and watch.seat(caller), actions_per_reply)

    def _caller(self, to: Assignment) -> Caller:
        return self.models.caller(to.agent.model, to.stream, to.prompts, to.name, to.seat)


def script_of(arena: Arena[Any], model: str, registry: Registry, *key: str) -> type[Script]:
    found = arena.scripts.get(name := _script_name(model)) or registry.load("script", name, *key)
    if not (isinstance(found, type) and issubclass(found, Script)):
        raise BadInput(f"{name} is not a subclass of kibitz.engine.Script.", *key)
    return found


def _script_name(model: str) -> str:
    return canonical(model[len(SCRIPT) :])

"""The part of `check` that comes before a study's first paid call.

A user's plug-ins are loaded and tried twice, in opposite orders, and must give the same. Only what
would stop a run, or keep it from resuming, is refused here.
"""

import random
import sys
import time
from collections.abc import Awaitable, Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from traceback import walk_tb
from typing import Any, TypeVar, cast

import anyio
import msgspec
from msgspec.structs import replace

from ...agents.methods.episodes import Episode
from ...agents.methods.lesson import Lesson
from ...agents.methods.runner import MethodPrompts, Methods, learnt
from ...agents.population import script_of
from ...engine.agent import Experience
from ...engine.arena import Action, Arena, Game, Learner, Need, Reader, Script, Step, Tool, World
from ...engine.channel import function_of
from ...engine.errors import RESUMES, PluginError, Suspension, Unusable
from ...engine.log.events import Acted, Event, Observed
from ...engine.plugins import returns
from ...engine.plugins.blame import ask, blaming, is_own, is_plugin, read
from ...engine.plugins.chance import UNSEEDED
from ...engine.plugins.connections import Connects
from ...engine.plugins.syntax import outline
from ...engine.plugins.watchdog import watched
from ...engine.services.workers import in_a_worker
from ...engine.study.forks import models_of
from ...engine.study.resolved import ResolvedStudy
from ...engine.study.resolved_cell import ResolvedCell
from ...engine.study.settings import Study, is_script
from ...engine.study.trials import Trial, league_of, world_seeds
from .channels import made_up_episodes, made_up_past, shown
from .conformance import example_of

T = TypeVar("T")

_ROUNDS = 3
_READERS = 3
_MOST_MOVES = 300
_PLAYING_S = 1.0
"""For all the games of one try, so that a slow arena delays no run."""
_WHATEVER_THE_INPUT = (Unusable, NameError, ImportError, SystemExit, Connects)
_HASHED = {"set", "frozenset", "hash", "keys"}

_DIFFERS = (
    "gave two results for one input, so the run could not resume or replay. Use no clock, "
    "unseeded chance, `hash` or order of a set, and keep no state in a module or class"
)


async def check_quickly(resolved: ResolvedStudy) -> None:
    study, folder = resolved.study, resolved.registry.folder
    try:
        first, second = await _tried(study, folder, is_reversed=False), None
        if _may_hash(resolved):
            # A plug-in may import what only this process can, as from a notebook.
            with suppress(Suspension):
                second = await in_a_worker(folder, tried_elsewhere, study)
        second = second or _texts(await _tried(study, folder, is_reversed=True))
        for name, calls in first.items():
            for call, (result, drawn) in zip(calls, second.get(name, ()), strict=False):
                if (call.result, call.drawn) != (result, drawn):
                    with blaming(call.owner, call.name):
                        raise Unusable(UNSEEDED if call.drawn != drawn else _DIFFERS)
    except PluginError as error:
        raise PluginError(
            f"{error}\nThis was in a quick check, before any call. {RESUMES}"
        ) from error.__cause__


def _may_hash(resolved: ResolvedStudy) -> bool:
    """Texts hash differently in each process. Starting one takes longer than all the rest."""
    sources = (file.source or b"" for file in resolved.registry.files.by_name.values())
    is_installed = any(".py:" not in name for _, name in resolved.registry.plugins)
    return is_installed or any(outline(source).names & _HASHED for source in sources)


class _Call(msgspec.Struct):
    owner: object
    name: str
    result: str
    drawn: str
    """The next number of each global generator that the call used."""


def _texts(tried: dict[str, list[_Call]]) -> dict[str, list[tuple[str, str]]]:
    return {name: [(call.result, call.drawn) for call in calls] for name, calls in tried.items()}


def tried_elsewhere(settings: dict[str, Any]) -> dict[str, list[tuple[str, str]]]:
    with watched():
        return _texts(anyio.run(_tried, msgspec.convert(settings, Study), Path.cwd(), True))


async def _tried(study: Study, folder: Path, is_reversed: bool) -> dict[str, list[_Call]]:
    resolved, tried = ResolvedStudy(study, folder), dict[str, list[_Call]]()
    cases = [
        (f"{number} {name}", case)
        for number, cell in enumerate(resolved.cells)
        for name, case in (_cases(cell, is_reversed) if cell.trials else ())
    ]
    with resolved.registry.files.in_use(), _global_chance(int(is_reversed)) as drawn:
        for name, case in reversed(cases) if is_reversed else cases:
            await case(watch := _Watch(drawn, time.monotonic() + _PLAYING_S / len(cases)))
            tried[name] = watch.calls
    return tried


@contextmanager
def _global_chance(seed: int) -> Generator[Callable[[], str]]:
    """Each try seeds it differently, so a call that first seeds it itself is found sound."""
    pairs: list[tuple[Any, Any]] = [(random, random.Random())]
    restore = [partial(random.setstate, random.getstate())]
    if "numpy" in sys.modules:
        numpy: Any = sys.modules["numpy"].random
        pairs.append((numpy, numpy.RandomState()))
        restore.append(partial(numpy.set_state, numpy.get_state()))

    def drawn() -> str:
        used = ""
        for shared, twin in pairs:
            if (found := shared.random()) != twin.random():
                used += f"{found!r} "
        for shared, twin in pairs if used else ():
            shared.seed(seed), twin.seed(seed)  # pyright: ignore[reportUnusedExpression]
        return used

    drawn()
    try:
        yield drawn
    finally:
        for put_back in restore:
            put_back()


class _Watch:
    def __init__(self, drawn: Callable[[], str], until: float) -> None:
        self.calls: list[_Call] = []
        self.until = until
        self._drawn = drawn

    def saw(self, owner: object, name: str, result: T) -> T:
        self.calls.append(_Call(owner, name, _as_logged(result), self._drawn()))
        return result

    def ask(self, owner: object, name: str, check: Callable[[Any], T], *arguments: Any) -> T:
        return self.saw(owner, name, ask(owner, name, check, *arguments))

    def read(self, owner: object, name: str, check: Callable[[Any], T]) -> T:
        return self.saw(owner, name, read(owner, name, check))


def _as_logged(result: object) -> str:
    if type(result) is str:
        return result
    if isinstance(result, Step):
        return f"{result.refused} {result.fallback!r} {result.result}"
    if isinstance(result, Need):
        return repr(msgspec.json.encode(cast(Need[Any], result).request, enc_hook=lambda _: None))
    return "" if isinstance(result, (Game, Script)) else repr(result)


Case = Callable[[_Watch], Awaitable[None]]


def _cases(resolved: ResolvedCell, is_reversed: bool) -> Iterator[tuple[str, Case]]:
    study, registry = resolved.study, resolved.registry
    trials = {trial.arena: trial for trial in reversed(resolved.trials)}
    models = {model for label in study.agents for model in models_of(study, label)}
    for name, trial in trials.items():
        arena, league = resolved.arenas[name], league_of(trial)
        labels = tuple(member.label for member in trial.members)
        scripts = {m: script_of(arena, m, registry) for m in sorted(filter(is_script, models))}
        scripts = {model: kind for model, kind in scripts.items() if not is_own(kind.__module__)}
        if not is_own(type(arena).__module__):
            scripts.setdefault("script/random", arena.scripts.get("random", _Examples))
        seated, judges = labels[: league.table_sizes[0] if league else 1], study.panel_of(name)
        for model, kind in scripts.items():
            for game, seeds in enumerate(_seeds(study, trial)):
                play = partial(_play, arena, World(*seeds, labels=seated), kind, game, len(judges))
                yield f"{name} {model} {game}", play
            if issubclass(kind, Learner):
                yield f"{name} {model}", partial(_read, resolved, kind, labels)
    for name, channel in resolved.channels.items():
        labels = [member.label for member in resolved.trials[0].members]
        readers = labels[:_READERS][:: -1 if is_reversed else 1]
        for rounds in range(1, _ROUNDS + 1) if ("channel", name) in registry.plugins else ():
            show = partial(shown, channel, rounds, labels, readers)
            yield f"channel {name} {rounds}", partial(_show, function_of(channel), show)
    for label, agent in study.agents.items():
        for turn in range(2) if ("method", agent.method) in registry.plugins else ():
            yield f"method {label} {turn}", partial(_learn, resolved, label, turn)


def _seeds(study: Study, trial: Trial) -> Iterator[tuple[int, int]]:
    """Of three of the study's own worlds. The two tries start in ones that differ in each seed."""
    for number, repeat in (1, 1), (min(2, trial.rounds), 1), (trial.rounds, study.repeats):
        yield world_seeds(replace(trial, repeat=repeat), number)


@contextmanager
def _on_made_up_input() -> Generator[None]:
    """A plug-in may rightly count on what only its study gives, such as an arena's details."""
    try:
        yield
    except PluginError as error:
        cause = error.__cause__
        was_entered = any(is_plugin(frame) for frame, _ in walk_tb(cause and cause.__traceback__))
        if isinstance(cause, _WHATEVER_THE_INPUT) or not was_entered:
            raise


class _Examples(Script):
    """For an arena without the script `random`."""

    _tools: list[Tool] | None = None

    def move(self, game: Game) -> Action:
        with suppress(LookupError):
            self._tools = ask(game, "tools", partial(returns.tools, sound=self._tools))
            tool = self.random.choice(self._tools)
            return Action(tool.name, {n: example_of(s) for n, s in tool.arguments.items()})
        return Action("")


async def _play(
    arena: Arena[Any], world: World, kind: type[Script], seed: int, judges: int, watch: _Watch
) -> None:
    """Up to the first need, since meeting one may be slow or cost money."""
    seats, drawing, tools = len(world.labels), returns.Drawing(), list[Tool]()
    with _on_made_up_input() if kind is _Examples else blaming():
        watch.read(arena, "rules", returns.text)
        if isinstance(game := watch.ask(arena, "start", returns.game_or_need, world), Need):
            return
        watch.ask(game, "scene", returns.text)
        scripts = (returns.script(kind, seed * seats + seat, "") for seat in range(seats))
        players = [watch.saw(kind, "__init__", script) for script in scripts]
        for number in range(arena.max_moves):
            watch.saw(game, "drawing", drawing.changes(game))
            if watch.read(game, "ending", returns.ending):
                break
            if number >= _MOST_MOVES or (number and time.monotonic() > watch.until):
                return
            seat = watch.read(game, "turn", partial(returns.seat, seats))
            watch.ask(game, "view", returns.text, seat)
            offered = ask(game, "tools", partial(returns.tools, sound=tools))
            watch.saw(game, "tools", "as before" if offered is tools else (tools := offered))
            action = watch.ask(players[seat], "move", returns.move, game)
            if isinstance(step := watch.ask(game, "apply", returns.step_or_need, action), Need):
                return
            game = step.game
        if not isinstance(game := watch.ask(game, "finish", returns.game_or_need), Need):
            watch.ask(game, "record", returns.sections)
            watch.ask(game, "outcomes", partial(returns.outcomes, seats, judges))


async def _read(
    resolved: ResolvedCell, kind: type[Learner], labels: tuple[str, ...], watch: _Watch
) -> None:
    documents = [d for r in made_up_past(_ROUNDS, labels) for d in (r.leaderboard, *r.traces)]
    calls, reads = resolved.study.history.calls, list[Event]()
    history = resolved.history(documents, calls, reads.append, resolved.prompts)
    with _on_made_up_input():
        notes = returns.notes(kind, history, Reader(labels[0], labels[:1], _ROUNDS + 1, 0))
        watch.saw(kind, "read", (notes, reads))


async def _show(channel: object, show: Callable[[], str], watch: _Watch) -> None:
    with _on_made_up_input():
        watch.saw(channel, "", show())


class _Asking(Lesson):
    """Keeps what a method asks, and answers it for free."""

    asked: list[list[str]]

    async def ask(self, prompt: Any) -> str | None:
        self.asked.append(returns.texts(prompt))
        return f"Advice {len(self.asked)}."


class _Played:
    """As much of a run as an episode reads."""

    def results(self, place: object) -> list[Event]:
        return [Observed(f"A view of {place}."), Acted(Action("look"), "Nothing happens.")]


async def _learn(resolved: ResolvedCell, label: str, turn: int, watch: _Watch) -> None:
    prompts, memory, episodes = resolved.prompts_of[label], None, list[Episode]()
    method = partial(Methods(resolved.study, resolved.registry).method, label, prompts)
    with _on_made_up_input():
        for number in range(1, _ROUNDS + 1):
            place, end = [*made_up_episodes(number, ["one", "other"])][turn]
            best = max((episode.score for episode in episodes), default=0)
            episodes.append(Episode(number, best, Experience(place, 0, end), cast(Any, _Played())))
            lesson = _Asking(episodes, "", None, prompts)
            lesson.asked = []
            memory = await learnt(learner := method(), memory, lesson, number)
            watch.saw(learner, "review", (memory, lesson.asked))
            advising = MethodPrompts(learner := method(), memory, episodes, number == _ROUNDS)
            watch.saw(learner, "brief", advising.advice((), "A view.", ()))

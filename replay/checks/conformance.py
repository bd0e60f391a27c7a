"""The conformance test that every arena must pass, built in or not."""

import json
import math
import random
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from importlib import import_module
from typing import Any, TypeVar

from ...engine.arena import Action, Arena, Game, LeagueOptions, Step, Tool, World
from ...engine.errors import PluginError, Unusable
from ...engine.plugins import returns
from ...engine.plugins.blame import ask, count_as_plugin, described, read
from ...engine.services.dispatch import resolve_here

T = TypeVar("T")

_PORTABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_HUGE_TEXT = "x" * 100_000
_ODD_VALUES: dict[str, Any] = {
    "null": None,
    "a boolean": True,
    "a negative number": -1,
    "a fraction": 1.5,
    "NaN": math.nan,
    "infinity": math.inf,
    "a huge number": 10**400,
    "an empty string": "",
    "an odd string": "\x00\n{0} %s \u00e9",
    "a huge string": _HUGE_TEXT,
    "a nested list": [[[[1]]]],
    "a nested object": {"a": {"b": [{}]}},
}
_JSON_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_MOVES_BETWEEN_PROBES = 20
_MISSES_IN_A_ROW = 5
_EXAMPLE_CHARS = 600


def check_arena(arena: Arena[Any], seeds: int = 5) -> list[str]:
    """Play `seeds` worlds with the `random` script, and describe each kind of problem once.

    A league's worlds take its table sizes in turn, and are at least as many as those.
    The list is empty when the arena conforms.
    """
    if "random" not in arena.scripts:
        return ["The arena has no script named 'random'."]
    count_as_plugin(type(arena).__module__)
    try:
        returns.arena(arena)
    except PluginError as error:
        return [str(error)]
    problems: dict[str, str] = {}
    global_random = random.getstate()
    source = random.Random(0)
    sizes = _table_sizes(arena)
    for number in range(max(seeds, len(sizes))):
        # Seeds this long cannot turn up in a text by chance.
        seed, rule_seed = (source.randrange(2**62, 2**63) for _ in range(2))
        labels = tuple(f"player-{seat + 1}" for seat in range(sizes[number % len(sizes)]))
        world = World(seed, rule_seed, number + 1, number if len(labels) > 1 else 0, labels)
        _Inspection(arena, world, problems).run()
    if random.getstate() != global_random:
        problems["random"] = "The arena or its script uses the global `random`; seed a `Random`."
    return list(problems.values())


def _table_sizes(arena: Arena[Any]) -> Sequence[int]:
    options = arena.options
    if not isinstance(options, LeagueOptions):
        return [1]
    return [options.seats, *range(arena.fewest_seats, options.seats)]


class _CannotContinue(Exception):
    """The arena raised, which has been reported, and this line of play cannot go on."""


class _Inspection:
    """One world, played once under close watch and once plainly."""

    def __init__(self, arena: Arena[Any], world: World, problems: dict[str, str]) -> None:
        self._arena = arena
        self._world = world
        self._seats = range(len(world.labels))
        self._problems = problems
        self._move = 0

    def run(self) -> None:
        try:
            self._check_text("rules", self._arena.rules)
            watched, plain = self._play(watch=True), self._play(watch=False)
        except _CannotContinue:
            return
        for move, (first, second) in enumerate(zip(watched, plain, strict=False)):
            self._move = max(move - 1, 0)  # The scene comes before the first move.
            differing = [what for what in first if first[what] != second.get(what)]
            if differing:
                self._report(f"The same world and seeds, played twice, differ in {differing[0]}")
                return

    def _play(self, *, watch: bool) -> list[dict[str, object]]:
        """Return all that could be observed at each move."""
        self._move = 0
        game = self._call(self._arena, "start", _as_game, self._world)
        script = self._arena.scripts["random"]
        seed = self._world.round * len(self._seats)
        players = [
            self._attempt("The random script", partial(returns.script, script, seed + seat, ""))
            for seat in self._seats
        ]
        scene = self._pure(game, "scene", returns.text)
        self._check_text("scene", scene)
        record: list[dict[str, object]] = [{"the scene": scene}]
        while True:
            seen = self._observe(game)
            record.append(seen)
            if seen["the ending"]:
                return [*record, self._finished(game)]
            if self._move >= self._arena.max_moves:
                self._report("The random script does not end the game within max_moves")
                return record
            player = players[self._read(game, "turn", partial(returns.seat, len(self._seats)))]
            move = partial(ask, player, "move", returns.move, game)
            action = self._attempt("The random script", move)
            if watch:
                self._watch(game, action)
            step = self._step(game, "apply", action)
            seen["the random script's move"] = action
            seen["the result"] = (step.result, step.refused)
            if step.refused:
                self._report("A move of the random script is refused", step.result)
            game = step.game
            self._move += 1

    def _finished(self, game: Game) -> dict[str, object]:
        game = self._pure(game, "finish", _as_game)
        sections = self._pure(game, "record", returns.sections)
        self._check_text("record", repr(sections))
        return {"the final outcomes": self._outcomes(game), "the record": sections}

    def _observe(self, game: Game) -> dict[str, object]:
        views = [self._pure(game, "view", returns.text, seat) for seat in self._seats]
        for view in views:
            self._check_text("view", view)
        return {
            "the view": views,
            "the outcomes": self._outcomes(game),
            "the drawing": repr(self._attempt("drawing", partial(returns.Drawing().changes, game))),
            "the ending": self._read(game, "ending", returns.ending),
        }

    def _outcomes(self, game: Game) -> str:
        outcomes = self._pure(game, "outcomes", partial(returns.outcomes, len(self._seats), 0))
        self._check_text("outcomes", repr([(o.score, o.details) for o in outcomes]))
        return repr(outcomes)

    def _watch(self, game: Game, action: Action) -> None:
        tools = self._pure(game, "tools", returns.tools)
        if not any(_obeys(action, tool) for tool in tools):
            self._report("A move of the random script fits no tool's schema", repr(action))
        # The plain play skips these calls, so any trace they leave makes the two plays differ.
        self._step(game, "apply", action)
        self._outcomes(self._step(game, "miss").game)
        if self._move % _MOVES_BETWEEN_PROBES == 0:
            self._check_text("tools", repr(tools))
            problems = list(_tool_problems(tools))
            for problem in problems:
                self._report(problem)
            if not problems:
                self._probe(game, tools, action)
                self._keep_missing(game, action)

    def _keep_missing(self, game: Game, legal: Action) -> None:
        """An arena may fall back only after a correction, so look for that state too."""
        for misses in range(_MISSES_IN_A_ROW):
            step = self._step(game, "miss")
            if step.fallback is not None:
                self._check_fallback(game, step.fallback)
                if misses:
                    self._probe(game, self._call(game, "tools", returns.tools), legal)
                return
            game = step.game
            if self._read(game, "ending", returns.ending):
                return

    def _check_fallback(self, game: Game, fallback: Action) -> None:
        offered = any(_obeys(fallback, tool) for tool in self._call(game, "tools", returns.tools))
        if not offered or self._step(game, "apply", fallback).refused:
            self._report("A fallback is not a legal move", repr(fallback))

    def _probe(self, game: Game, tools: Sequence[Tool], legal: Action) -> None:
        before = repr(game)
        for fault, action in _odd_actions(tools, legal):
            try:
                step = ask(game, "apply", _as_step, action)
            except Exception as error:
                self._report("apply raises on a malformed action", f"{fault}: {described(error)}")
                continue
            self._check_text("apply", step.result)
            if step.refused and step.fallback is not None:
                self._check_fallback(game, step.fallback)
                if len(self._seats) > 1 and _HUGE_TEXT[:10] in step.result:
                    self._report("A fallback's result publishes the refused move", fault)
            if any(_obeys(action, tool) for tool in tools):
                continue
            if not step.refused:
                self._report("apply accepts an action that its tools rule out", fault)
            elif _HUGE_TEXT in step.result:
                self._report("A refusal repeats a huge argument in full", fault)
        if repr(game) != before:
            self._report("apply changes the state that it is called on")

    def _step(self, game: Game, name: str, *arguments: Any) -> Step:
        step = self._pure(game, name, _as_step, *arguments)
        self._check_text(name, step.result)
        return step

    def _pure(self, game: Game, name: str, check: Callable[[Any], T], *arguments: Any) -> T:
        before = repr(game)
        result = self._call(game, name, check, *arguments)
        if repr(game) != before:
            self._report(f"{name} changes the state that it is called on")
        return result

    def _call(self, owner: object, name: str, check: Callable[[Any], T], *arguments: Any) -> T:
        return self._attempt(name, partial(ask, owner, name, check, *arguments))

    def _read(self, game: Game, name: str, check: Callable[[Any], T]) -> T:
        return self._attempt(name, partial(read, game, name, check))

    def _attempt(self, name: str, work: Callable[[], T]) -> T:
        try:
            return work()
        except Exception as error:
            is_unusable = isinstance(error.__cause__ or error, Unusable)
            what = "gives what a run cannot use" if is_unusable else "raises an exception"
            self._report(f"{name} {what}", described(error))
            raise _CannotContinue from error

    def _check_text(self, source: str, text: str) -> None:
        for seed in (self._world.seed, self._world.rule_seed):
            if str(seed) in text or f"{seed:x}" in text:
                self._report(f"A text from {source} holds the world's seed")

    def _report(self, problem: str, example: str = "") -> None:
        place = f"seed {self._world.seed}, move {self._move + 1}"
        details = f"{place}; {example[:_EXAMPLE_CHARS]}" if example else place
        self._problems.setdefault(problem, f"{problem} ({details}).")


def _as_step(value: object) -> Step:
    return resolve_here(returns.step_or_need(value))


def _as_game(value: object) -> Game:
    return resolve_here(returns.game_or_need(value))


def _tool_problems(tools: Sequence[Tool]) -> Iterator[str]:
    if len({tool.name for tool in tools}) < len(tools):
        yield "Two tools share a name"
    for tool in tools:
        for name in (tool.name, *tool.arguments):
            if not _PORTABLE_NAME.fullmatch(name):
                yield f"The name {name!r} is not portable: use up to 64 letters, digits, _ or -"
        if not tool.description:
            yield f"The tool {tool.name} has no description"
        if not set(tool.optional) <= set(tool.arguments):
            yield f"The tool {tool.name} lists as optional an argument that it does not have"
        for name, schema in tool.arguments.items():
            if flaw := _schema_flaw(schema):
                yield f"The schema of {name} in the tool {tool.name} {flaw}"


def _schema_flaw(schema: Mapping[str, Any]) -> str:
    try:
        json.dumps(schema, allow_nan=False)
    except (TypeError, ValueError):
        return "is not JSON"
    kind = schema.get("type")
    if kind not in _JSON_TYPES:
        return f"needs one `type` out of {', '.join(_JSON_TYPES)}"
    bounds = [schema[bound] for bound in ("minimum", "maximum") if bound in schema]
    if not all(map(_is_number, bounds)):
        return "has a bound that is not a number"
    if "enum" in schema and not (schema["enum"] and all(_fits(v, schema) for v in schema["enum"])):
        return "needs an `enum` of one or more values of its type"
    if kind == "array":
        return _schema_flaw(schema["items"]) if "items" in schema else "needs `items`"
    for field in schema.get("properties", {}).values():
        if flaw := _schema_flaw(field):
            return flaw
    return _against_the_standard(json.dumps(schema))


@cache
def _against_the_standard(schema: str) -> str:
    try:
        _validator().check_schema(json.loads(schema))
    except import_module("jsonschema").SchemaError as error:
        return f"is not valid JSON Schema: {error.message[:200]}"
    return ""


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < math.inf


@cache
def _validator() -> Any:
    """Stricter than the standard, since an arena reads Python values: 1.0 is not an integer."""
    jsonschema: Any = import_module("jsonschema")  # Slow to import.
    standard = jsonschema.Draft202012Validator
    types: dict[str, Callable[[object, object], bool]] = {
        "number": lambda _, value: _is_number(value),
        "integer": lambda _, value: _is_number(value) and isinstance(value, int),
    }
    checker = standard.TYPE_CHECKER.redefine_many(types)
    # References are not followed, since the library would fetch one that is a URL.
    ignored = dict.fromkeys(("$ref", "$dynamicRef"))
    return jsonschema.validators.extend(standard, ignored, type_checker=checker)


def _fits(value: object, schema: Mapping[str, Any]) -> bool:
    try:
        return _validator()(schema).is_valid(value)
    except Exception:
        return True  # The schema is malformed, which `_schema_flaw` reports.


def _obeys(action: Action, tool: Tool) -> bool:
    return action.tool == tool.name and _fits(action.arguments, tool.schema())


def _odd_actions(tools: Sequence[Tool], legal: Action) -> Iterator[tuple[str, Action]]:
    """Actions with one thing wrong or extreme, each with a description of it."""
    for name in ("", "no_such_tool", _HUGE_TEXT):
        yield f"the unknown tool {name[:20]!r}", Action(name)
    for tool in tools:
        # Starting from a legal move keeps a refusal for another reason from hiding a lax check.
        sound = {name: example_of(schema) for name, schema in tool.arguments.items()}
        if legal.tool == tool.name:
            sound = legal.arguments
        yield f"{tool.name} with an extra argument", Action(tool.name, {**sound, _HUGE_TEXT: 1})
        for name in tool.arguments:
            others = {other: value for other, value in sound.items() if other != name}
            yield f"{tool.name} without {name}", Action(tool.name, others)
            for kind, value in _ODD_VALUES.items():
                action = Action(tool.name, {**others, name: value})
                yield f"{tool.name} with {kind} as {name}", action


def example_of(schema: Mapping[str, Any]) -> Any:
    if "enum" in schema:
        return schema["enum"][0]
    if schema["type"] in ("integer", "number"):
        return schema.get("minimum", schema.get("maximum", 1))
    empty: dict[str, Any] = {"string": "", "boolean": False, "array": [], "object": {}}
    return empty.get(schema["type"])

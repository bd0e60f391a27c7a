"""Checks of what plug-ins give, so that nothing is logged that cannot be read back.

Each takes a value, and returns it as the engine uses it or raises Unusable. `blame.ask` applies
one, and names the plug-in's line.
"""

import operator
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import Any, NoReturn, TypeVar, cast

import msgspec
from msgspec.structs import replace

from ..arena import (
    Action,
    Arena,
    Game,
    History,
    Learner,
    Need,
    Outcome,
    Reader,
    Script,
    Section,
    Step,
    Tool,
)
from ..errors import Unusable
from . import installed
from .blame import ask, blaming, described, read

T = TypeVar("T")

LARGEST_FIGURE = 1e50
"""The statistics take sums of fourth powers, which must stay finite."""

NOT_JSON = (TypeError, ValueError, OverflowError, RecursionError, msgspec.MsgspecError)
_FLAT = frozenset({str, int, float, bool, type(None)})
_encode = msgspec.json.Encoder().encode
_read_action = msgspec.json.Decoder(Action).decode
_short = reprlib.Repr()
_short.maxother = _short.maxstring = 80


def refuse(wanted: str, value: object) -> NoReturn:
    raise Unusable(f"must give {wanted}, and gave {_short.repr(value)}")


def text(value: object, wanted: str = "text") -> str:
    if type(value) is not str:
        # A subclass, such as an enum's member, would print differently once it is read back.
        value = str.__str__(value) if isinstance(value, str) else refuse(wanted, value)
    if not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError:
            refuse(f"{wanted} with no lone surrogate", value)
    return value


def texts(value: object) -> list[str]:
    """A plain string counts as one piece."""
    pieces = [value] if isinstance(value, str) else _listed(value, object, "text, or a list of it")
    return [text(piece, "text in each piece") for piece in pieces if piece]


def whole(value: Any, wanted: str = "a whole number", least: int = 0, most: float = 2**62) -> int:
    number = operator.index(value) if hasattr(value, "__index__") else refuse(wanted, value)
    return number if least <= number <= most else refuse(wanted, value)


def figure(value: Any, what: str) -> float:
    # Compared as a float: in numpy's float32, the bound itself is infinite.
    with suppress(OverflowError, TypeError):
        if hasattr(value, "__float__") and abs(number := float(value)) <= LARGEST_FIGURE:
            return number
    refuse(f"a finite number within ±{LARGEST_FIGURE:g} as {what}", value)


def json(value: object, what: str) -> bytes:
    try:
        return _encode(value)
    except NOT_JSON as error:
        refuse(f"JSON as {what} ({error})", value)


def instance(kind: type[T], value: object) -> T:
    return value if isinstance(value, kind) else refuse(_a(kind), value)


def subclass(base: type[T], value: object) -> type[T]:
    if base not in getattr(value, "__mro__", ()):
        refuse(f"a subclass of {base.__name__}", value)
    return cast(type[T], value)


def _a(kind: type) -> str:
    return f"{'an' if kind.__name__[0] in 'AO' else 'a'} {kind.__name__}"


def _listed(value: object, kind: type[T], wanted: str) -> list[T]:
    if not isinstance(value, Iterable) or isinstance(value, str | bytes | Mapping):
        refuse(wanted, cast(object, value))
    items = list(cast(Iterable[Any], value))
    return items if all(isinstance(item, kind) for item in items) else refuse(wanted, items)


# Moves


def ending(value: object) -> str | None:
    return text(value, 'a reason as text, such as "completed", or None') if value else None


def seat(seats: int, value: Any) -> int:
    if type(value) is int and 0 <= value < seats:
        return value
    return whole(value, f"one of the table's seats, from 0 to {seats - 1}", most=seats - 1)


def move(value: object) -> Action:
    if not isinstance(value, Action):
        refuse("an Action", value)
    try:
        _read_action(_encode(value))
    except NOT_JSON as error:
        refuse(f"an Action with a name and a dictionary of JSON ({error})", value)
    return value


def own_copy(action: Action) -> Action:
    """For an arena, which may `pop` from arguments that are yet to be logged."""
    arguments = action.arguments
    is_flat = _FLAT.issuperset(map(type, arguments.values()))
    return replace(action, arguments=dict(arguments) if is_flat else deepcopy(arguments))


def step(value: object) -> Step:
    if not isinstance(value, Step):
        refuse("a Step", value)
    if not isinstance(value.game, Game):  # pyright: ignore[reportUnnecessaryIsInstance]
        refuse("a Step whose `game` is a Game", value.game)
    result = text(value.result, "a Step whose `result` is text")
    refused = text(value.refused, "a Step whose `refused` is an error code as text")
    if value.fallback is not None:
        move(value.fallback)
    if result is value.result and refused is value.refused:
        return value
    return replace(value, result=result, refused=refused)


def or_need(check: Callable[[Any], T], value: object) -> T | Need[T]:
    """A need's `then` is checked in its turn."""
    if not isinstance(value, Need):
        return check(value)
    need = cast(Need[Any], value)
    if text(need.service, "a Need that names its service") not in installed("service"):
        refuse("a Need of a service such as worker, judges or workspace", need.service)
    if not callable(need.then):
        refuse("a Need whose `then` is a function", need.then)
    if need.affinity is not None:
        whole(need.affinity, "a Need whose `affinity` is a whole number", -(2**64), 2**64)
    request = _listed(need.request, object, "a Need whose `request` is a list")
    if need.service == "worker":
        text(next(iter(request), None), "a Need whose `request` starts with module:name")
        json(request, "a Need's request")
    return replace(need, then=partial(_then, check, need.then))


def _then(check: Callable[[Any], T], then: Callable[[Any], object], answer: Any) -> T | Need[T]:
    with blaming(then):
        return or_need(check, then(answer))


def blame_need(need: Need[Any], service: object, error: Exception) -> None:
    """Raise PluginError if a service failed on the request itself, as its rehearsal then does."""
    then = cast(Any, need.then)
    with blaming(then.args[1] if getattr(then, "func", None) is _then else then):
        try:
            getattr(service, "rehearse", bool)(need)
            if not isinstance(error, Unusable):
                return
        except (*NOT_JSON, LookupError, AttributeError):
            pass
        raise Unusable(
            f"follows a Need that `{need.service}` cannot read: {described(error)}"
        ) from error


step_or_need: Callable[[object], Step | Need[Step]] = partial(or_need, step)
game_or_need: Callable[[object], Game | Need[Game]] = partial(or_need, partial(instance, Game))


def tools(value: object, sound: list[Tool] | None = None) -> list[Tool]:
    """`sound` has been checked before, and most games offer the same again."""
    if sound and type(value) in (list, tuple) and [*cast("Sequence[Any]", value)] == sound:
        return sound
    found = _listed(value, Tool, "a list of Tools")
    for tool in found:
        for words in (tool.name, tool.description, *tool.arguments):
            text(words, "text as a Tool's name, description and arguments' names")
        json(tool.schema(), f"the schema of {tool.name}")
    return found


class Drawing:
    """One episode's drawing so far."""

    def __init__(self) -> None:
        self._drawn: dict[str, Any] = {}

    def changes(self, game: Game) -> dict[str, Any]:
        return ask(game, "drawing", self._changes)

    def _changes(self, value: Any) -> dict[str, Any]:
        before, self._drawn = self._drawn, value or {}
        if not value:
            return {}
        if not isinstance(value, dict):
            refuse("a dictionary", value)
        drawn = self._drawn
        changed = {k: v for k, v in drawn.items() if v != before.get(k)} if before else drawn
        json(changed, "its drawing")
        return changed


# The end of an episode


def sections(value: object) -> list[Section]:
    return [
        Section(text(found.title, "text as a title"), text(found.text, "text in a Section"))
        for found in _listed(value or (), Section, "a list of Sections")
    ]


def outcomes(seats: int, judges: int, value: object) -> list[Outcome]:
    """With the same figures whether an episode was just played or read back from the log."""
    found = _listed(value, Outcome, "a list of Outcomes")
    if len(found) != seats:
        refuse(f"one outcome per seat, so {seats}", found)
    return [_outcome(outcome, judges) for outcome in found]


def _outcome(given: Outcome, judges: int) -> Outcome:
    score = figure(given.score, "a score")
    standing = None if given.standing is None else figure(given.standing, "a standing")
    details = {
        text(name, "text as the name of a detail"): figure(value, f"the detail {name}")
        for name, value in _table(given.details, "an Outcome's details").items()
    }
    facts = _table(given.facts, "an Outcome's facts")
    facts = facts and msgspec.json.decode(json(facts, "an Outcome's facts"))
    # The facts that the report computes with.
    if isinstance(reference := facts.get("reference"), int | float) and reference > 0:
        figure(score / figure(reference, "the fact `reference`"), "score / `reference`")
    if judges and "judge_scores" in facts:
        wanted = f"a score for each of {judges} judge(s) as the fact `judge_scores`"
        if len(alone := _listed(facts["judge_scores"], object, wanted)) != judges:
            refuse(wanted, alone)
        for one in alone:
            figure(one, "a judge's score")
        _table(facts.get("scores", {}), "the fact `scores`")
    return Outcome(score, standing, details, facts)


def _table(value: object, what: str) -> dict[Any, Any]:
    if not isinstance(value, Mapping):
        refuse(f"a dictionary as {what}", value)
    return dict(cast(Mapping[Any, Any], value))


# Arenas and scripts


def arena(made: Arena[Any]) -> None:
    """Raises PluginError unless what the engine reads from it is sound."""
    read(made, "rules", text)
    read(made, "version", whole)
    for name in ("rounds", "max_moves", "fewest_seats"):
        read(made, name, partial(whole, wanted="a whole number above 0", least=1))
    read(made, "models", texts)
    read(made, "scripts", _scripts)


def _scripts(value: Any) -> None:
    for kind in _table(value, "`scripts`").values():
        subclass(Script, kind)


def script(kind: type[Script], seed: int, notes: str, history: History | None = None) -> Script:
    with blaming(kind, "__init__"):
        made = kind(seed, notes)
        # A script may have a `history` of its own.
        if history and made.history is None:
            made.history = _CheckedHistory(history)
        return made


def notes(learner: type[Learner], history: History, reader: Reader) -> str:
    return ask(learner, "read", text, _CheckedHistory(history), reader)


class _CheckedHistory:
    """The history tools as a script gets them, since each of its calls is logged."""

    def __init__(self, history: History) -> None:
        self._history = history

    @property
    def tools(self) -> Sequence[Tool]:
        return self._history.tools

    @property
    def calls_left(self) -> int:
        return self._history.calls_left

    def call(self, action: Action) -> str:
        return self._history.call(move(action))

"""Tells a plug-in's error from kibitz's own, and finds the line to show for it."""

import asyncio
import inspect
import linecache
import sys
from asyncio import CancelledError
from collections.abc import Callable, Coroutine, Generator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from traceback import walk_tb
from types import CodeType, FrameType
from typing import Any, TypeVar, cast

from ..errors import BadInput, Divergence, PluginError, Suspension, Unusable

T = TypeVar("T")

PREFIX = "kibitz_plugin_"
"""Of each module that is loaded from a study's files."""

_SHOWN_CHARS = 500
_NOT_FAULTS = (BadInput, Suspension, Divergence, KeyboardInterrupt, CancelledError, GeneratorExit)
_INTERFACES = ("kibitz.engine.arena", "kibitz.agents.methods.base")
_CALLED_BY_PLUGINS = ("kibitz.agents.methods.", "kibitz.agents.external.own.turn")
_CALLED_WITH_CHECKED_INPUT = ("kibitz.engine.log.", "kibitz.channels.tools")

_packages: set[str] = set()


class Stopped(KeyboardInterrupt):
    """Raised inside a plug-in that hangs. `except Exception` there does not catch it."""


def is_own(module: str) -> bool:
    return module.startswith("kibitz.")


def count_as_plugin(module: str) -> None:
    """For a plug-in that Python imports in the ordinary way."""
    if not is_own(module) and (package := module.partition(".")[0]) not in sys.stdlib_module_names:
        _packages.add(package)


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def is_plugin(frame: FrameType) -> bool:
    name = module_of(frame)
    is_generated = frame.f_code.co_filename.startswith("<")
    return (name.startswith(PREFIX) or name.partition(".")[0] in _packages) and not is_generated


def is_engine(frame: FrameType) -> bool:
    """Whether kibitz is at its own work here, whoever called it, as in a method's model call."""
    name, is_coroutine = module_of(frame), frame.f_code.co_flags & inspect.CO_COROUTINE
    return bool(is_coroutine) and is_own(name) and not name.startswith(_CALLED_BY_PLUGINS)


def location(file: str, line: int) -> str:
    with suppress(ValueError, OSError):
        file = str(Path(file).relative_to(Path.cwd()))
    return f"{file}, line {line}"


def ask(owner: Any, name: str, check: Callable[[Any], T], *arguments: Any) -> T:
    """Call a method that a user may have written. `check` raises Unusable, or gives its result."""
    try:
        return check(getattr(owner, name)(*arguments))
    except BaseException as error:
        blame(error, owner, name)
        raise


def read(owner: Any, name: str, check: Callable[[Any], T]) -> T:
    """The same for an attribute or a property."""
    try:
        return check(getattr(owner, name))
    except BaseException as error:
        blame(error, owner, name)
        raise


@contextmanager
def blaming(owner: object = None, name: str = "") -> Generator[None]:
    try:
        yield
    except BaseException as error:
        blame(error, owner, name)
        raise


def blame(error: BaseException, owner: object = None, name: str = "") -> None:
    """Raise PluginError if the error is a plug-in's, `sys.exit` included.

    `owner` is the function that was called, or with `name` the object that was asked. It answers
    for an error that passed through no line of a plug-in, such as a wrong result or signature.
    """
    if isinstance(error, _NOT_FAULTS) and not isinstance(error, Stopped):
        return
    is_unusable = isinstance(error, Unusable)
    for frame, line in reversed(list(walk_tb(error.__traceback__))):
        if is_plugin(frame):
            raise _error(error, "", frame.f_code.co_filename, line) from error
        is_ours = is_engine(frame) or module_of(frame).startswith(_CALLED_WITH_CHECKED_INPUT)
        if is_ours and not is_unusable:
            return
    if owner is not None and (found := _definition(owner, name, is_unusable)):
        raise _error(error, *found) from error


def blame_tasks() -> None:
    """For the tasks that a method starts. `sys.exit` in one would end the loop and the process."""

    async def blamed(work: Coroutine[Any, Any, T]) -> T:
        try:
            return await work
        except SystemExit as error:
            blame(error)
            raise

    def task(loop: asyncio.AbstractEventLoop, work: Any, **options: Any) -> asyncio.Task[Any]:
        if not ((frame := getattr(work, "cr_frame", None)) and is_plugin(frame)):
            return asyncio.Task(work, loop=loop, **options)
        made = asyncio.Task(blamed(work), loop=loop, **options)
        made.add_done_callback(lambda _: work.close())  # It may be cancelled before it starts.
        return made

    if (loop := asyncio.get_running_loop()).get_task_factory() is None:
        loop.set_task_factory(task)


def described(error: BaseException) -> str:
    """Any error in a line or two, with its place if it is a plug-in's."""
    try:
        blame(error)
    except PluginError as blamed:
        return str(blamed)
    return str(error) if isinstance(error, BadInput | Suspension | Unusable) else repr(error)


def _error(error: BaseException, subject: str, file: str, line: int) -> PluginError:
    if isinstance(error, Unusable):
        what = f"{subject} {error}".lstrip()
    else:
        shown = "It was stopped" if isinstance(error, Stopped) else repr(error)
        what = f"{subject} fails with {shown}" if subject else shown
    linecache.checkcache(file)
    source = linecache.getline(file, line).strip()
    shown = f":\n    {source[:_SHOWN_CHARS]}" if source else ""
    return PluginError(f"{what[:_SHOWN_CHARS]}, at {location(file, line)}{shown}")


def _definition(owner: Any, name: str, is_unusable: bool) -> tuple[str, str, int] | None:
    """What to call it, and its file and line. None where kibitz wrote it."""
    kind: type = owner if isinstance(owner, type) else owner.__class__
    function = _unwrapped(inspect.getattr_static(kind, name, None) if name else owner)
    subject = f"`{kind.__name__}.{name}`" if name else f"`{getattr(function, '__name__', kind)}`"
    code, module = getattr(function, "__code__", None), getattr(function, "__module__", None) or ""
    if isinstance(code, CodeType) and not is_own(module):
        return subject, code.co_filename, code.co_firstlineno
    is_inherited = code and module not in _INTERFACES
    if is_own(kind.__module__) or (is_inherited and not is_unusable):
        return None
    with suppress(OSError, TypeError):
        source, first = inspect.getsourcelines(kind)
        sets = (n for n, text in enumerate(source) if text.split()[:1] in ([name], [f"{name}:"]))
        return subject, inspect.getfile(kind), first + next(sets, 0)
    return None


def _unwrapped(function: Any) -> Any:
    while isinstance(function, partial):
        function = cast(Any, function).func
    for inner in ("fget", "__func__", "__wrapped__"):
        function = getattr(function, inner, function)
    return function

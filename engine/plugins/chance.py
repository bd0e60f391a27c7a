"""The module `random` as a plug-in's files import it: its shared generator must first be seeded.

Episodes take turns in no fixed order, so any other draw could not be replayed.
"""

import random
import sys
from collections.abc import Callable, Iterator
from types import FrameType, ModuleType
from typing import Any

from ..errors import Unusable
from .blame import is_engine, is_plugin

UNSEEDED = "draws from the global `random` or `numpy.random`. Use a `Random` of its own, seeded"


def _callers() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(2)  # pyright: ignore[reportPrivateUsage]
    while frame and not is_engine(frame):
        yield frame
        frame = frame.f_back


def guarded_random() -> ModuleType:
    seeded_in: FrameType | None = None
    """The first frame of the call into a plug-in that last gave a seed."""

    def guarded(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def seed(*arguments: Any, **options: Any) -> Any:
            nonlocal seeded_in
            is_given = any(a is not None for a in (*arguments[:1], options.get("a")))
            seeded_in = [None, *filter(is_plugin, _callers())][-1] if is_given else None
            return function(*arguments, **options)

        def draw(*arguments: Any, **options: Any) -> Any:
            is_seeded = any(frame is seeded_in for frame in _callers())
            if not is_seeded and any(map(is_plugin, _callers())):
                raise Unusable(f"This {UNSEEDED}")
            return function(*arguments, **options)

        return {"seed": seed, "setstate": seed, "getstate": function}.get(name, draw)

    return _random_with(guarded)


def separate_random() -> ModuleType:
    """For code that may draw freely, and must not disturb a generator that a script has seeded."""
    own = random.Random()
    return _random_with(lambda name, _: getattr(own, name))


def _random_with(instead: Callable[[str, Callable[..., Any]], Any]) -> ModuleType:
    module = ModuleType("random")
    for name, value in vars(random).items():
        is_shared = isinstance(getattr(value, "__self__", None), random.Random)
        setattr(module, name, instead(name, value) if is_shared else value)
    return module

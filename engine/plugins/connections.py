"""Refuses the connections of users' code whose calls no log would hold and no cap would stop."""

import inspect
import sys
from collections.abc import Collection
from contextvars import ContextVar
from functools import cache
from types import FrameType
from typing import Any, cast

from ..arena import Script
from .blame import is_engine, is_plugin

Address = tuple[str, int]

barred = ContextVar[Collection[Address]]("barred", default=())
"""In the thread of a user's agent: the models' own addresses."""

_AUDITED = frozenset({"socket.connect", "socket.getaddrinfo", "socket.sendto"})
_OF_A_SCRIPT = (
    "A script must not open a connection, since its calls would not be logged, capped or "
    'replayed. Make it your own agent, with agent = "file.py:Name"'
)
_OF_AN_AGENT = (
    "A call straight to {} would not be logged or capped. Give the SDK turn.model.base_url and "
    "turn.model.api_key"
)


class Connects(BaseException):
    """Not an Exception, which an SDK would retry and its caller might catch."""

    def __repr__(self) -> str:
        return str(self)


@cache
def watch_connections() -> None:
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _AUDITED:
        return
    address: object = arguments if event == "socket.getaddrinfo" else arguments[1]
    if isinstance(address, tuple) and len(parts := cast(tuple[Any, ...], address)) > 1:
        host = parts[0].decode() if isinstance(parts[0], bytes) else parts[0]
        if (host, parts[1]) in barred.get():
            raise Connects(_OF_AN_AGENT.format(host))
    frame = inspect.currentframe()
    while frame and not is_engine(frame):
        if is_plugin(frame) and _is_of_a_script(frame):
            raise Connects(_OF_A_SCRIPT)
        frame = frame.f_back


def _is_of_a_script(frame: FrameType) -> bool:
    """By its `self` or `cls`, or for a static method by its class's name."""
    named = frame.f_globals.get(frame.f_code.co_qualname.partition(".")[0])
    owners: tuple[object, ...] = named, frame.f_locals.get("cls"), frame.f_locals.get("self")
    return any(
        issubclass(owner, Script) if isinstance(owner, type) else isinstance(owner, Script)
        for owner in owners
    )

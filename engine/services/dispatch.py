"""Meets an arena's needs, each through the service that it names."""

from pkgutil import resolve_name
from typing import Any, Protocol, TypeVar, cast

import msgspec

from ..arena import Need
from ..log.events import encode
from ..log.journal import Stream
from ..plugins import installed, returns
from ..study.resolved import ResolvedStudy

T = TypeVar("T")


class Service(Protocol):
    """Made from the resolved study on first use. It acts only through `Stream.effect`."""

    async def meet(self, stream: Stream, need: Need[Any]) -> Any: ...

    async def close(self) -> None: ...


class Services:
    def __init__(self, resolved: ResolvedStudy) -> None:
        self._resolved = resolved
        self._open: dict[str, Service] = {}

    async def resolve(self, stream: Stream, pending: T | Need[T]) -> T:
        while isinstance(pending, Need):
            pending = await self.meet(stream, cast(Need[T], pending))
        return pending

    async def meet(self, stream: Stream, need: Need[T]) -> T | Need[T]:
        if need.service not in self._open:
            kind = self._resolved.registry.load("service", need.service)
            self._open[need.service] = kind(self._resolved)
        try:
            answer = await self._open[need.service].meet(stream, need)
        except (*returns.NOT_JSON, LookupError, AttributeError) as error:
            returns.blame_need(need, self._open[need.service], error)
            raise
        return need.then(answer)

    async def close(self) -> None:
        for service in self._open.values():
            await service.close()


def resolve_here(pending: T | Need[T]) -> T:
    """Meet needs in this process, with no log: for checks, estimates and tests.

    A worker's function is really called. Any other service gives its static `rehearse(need)`.
    """
    while isinstance(pending, Need):
        need = cast(Need[T], pending)
        if need.service == "worker":
            function, *arguments = msgspec.json.decode(encode(need.request))
            answer = resolve_name(function)(*arguments)
        else:
            answer = installed("service")[need.service].load().rehearse(need)
        pending = need.then(msgspec.json.decode(encode(answer)))
    return pending

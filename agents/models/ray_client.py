"""A model call made on a Ray worker and performed by the driver's own client."""

from collections.abc import Awaitable, Callable, Mapping
from copy import copy
from typing import NamedTuple, cast

from ...engine.log.events import Event, Place, Replied, decode, encode, kind_of
from ...engine.log.journal import Stream
from ...engine.log.reader import chain
from ...engine.log.writer import Log
from .client import Call, Client
from .conversation import reply_of
from .wire.base import Reply

Answer = bytes
"""The reply's event, as JSON: pickling would change which of its defaults are written out."""


class _Position:
    """Where a worker's stream stands: as much of a stream as a client uses."""

    log: Log

    def __init__(self, stream: Stream) -> None:
        self.place: Place = stream.place
        self.seq, self.link, self.timed = stream.seq, stream.link, stream.timed
        self.cleanups: list[object] = []
        """Never run, since the stream ends on its worker."""

    def note(self, operation: Event, place: Place | None = None) -> None:
        self.log.note(place or self.place, operation)

    async def committed(self) -> None:
        await self.log.committed()


class RemoteCall(NamedTuple):
    model: str
    call: Call

    async def perform(self, clients: Mapping[str, Client], log: Log) -> Answer:
        """The reply is on disk before it goes back, so no worker's death can lose it."""
        at = cast(_Position, self.call.stream)
        at.log = log
        event, _ = await clients[self.model].call(self.call)
        sent = encode(event)
        body = encode(decode(sent))  # Just what the worker will chain its next event to.
        log.append(at.place, at.seq, kind_of(event), chain(at.link, body), body)
        await log.committed()
        return sent


class RemoteClient:
    def __init__(
        self, model: str, ask: Callable[[RemoteCall], Awaitable[Answer]], capped: bool
    ) -> None:
        self.capped = capped
        self.refuses_system_role = False
        self._model = model
        self._ask = ask

    async def call(self, call: Call) -> tuple[Replied, Reply]:
        """`order.reject` travels too, so it must be a function of the reply alone."""
        sent = copy(call)
        sent.stream = cast(Stream, _Position(call.stream))
        event = cast(Replied, decode(await self._ask(RemoteCall(self._model, sent))))
        return event, reply_of(event)

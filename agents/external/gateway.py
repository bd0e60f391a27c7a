"""The model as a harness or a user's agent sees it. Each call is made and logged by kibitz."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, closing, suppress
from functools import cached_property
from pathlib import Path
from secrets import token_hex
from time import monotonic
from typing import Any

import anyio
from aiohttp import web
from msgspec.structs import replace

from ...engine.log.events import Replied, encode
from ...engine.log.journal import Stream
from ...engine.log.usage import CallCost
from ...engine.seeds import derive
from ...engine.spending.cap import Traffic
from ...engine.tasks import shielded, task_group
from ..models.client import Call, CallFailed
from ..models.conversation import Caller
from ..models.reply_checks import Expected
from ..models.transcript import least_tokens
from .requests import Refused, allowed

_MAX_REQUEST_BYTES = 64 * 2**20
_SUSPENDED = "the run is suspended"
_PASSED_HEADERS = ("anthropic-beta", "x-openai-internal-codex-responses-lite")

Response = tuple[int, bytes]
Headers = tuple[tuple[str, str], ...]


class RelayedCalls:
    """What a seat's calls have cost. No replay makes them, so its next result holds that."""

    def __init__(self, stream: Stream, seat: int) -> None:
        self.stream, self._seat = stream, seat

    @cached_property
    def replies(self) -> list[Replied]:
        return [r for r in self.stream.store.relayed(self.stream.place) if r.seat == self._seat]

    @property
    def counted(self) -> int:
        return self.stream.tallies[self._seat].calls

    def add(self, reply: Replied, body: bytes) -> None:
        """`body` is the reply as the caller gets it."""
        self.replies.append(reply)
        self.stream.note(reply)

    def held(self, digest: str) -> bytes | None:
        """A logged reply that answers this request, in place of a call."""
        return None

    def uncounted(self) -> list[CallCost]:
        return [CallCost(r.usage, r.usd, r.seconds) for r in self.replies[self.counted :]]


class Gateway:
    """Serves one launch of a harness, or one seat of a user's agent."""

    def __init__(
        self, caller: Caller, relayed: RelayedCalls, calls_per_move: int, traffic: Traffic
    ) -> None:
        self.token = token_hex(16)
        self.route = caller.route
        self.stopped = anyio.Future[Exception | str]()
        """An error that suspends the episode, or why this launch gets no more calls."""
        self._caller, self._relayed, self._traffic = caller, relayed, traffic
        self._calls_per_move = calls_per_move
        self._in_flight = 0
        self._pending: set[anyio.TaskHandle[Response]] = set()
        self._kept: set[str] = set()
        self.moved()

    def moved(self) -> None:
        self._calls_left, self._active_at = self._calls_per_move, monotonic()

    @property
    def idle_s(self) -> float:
        return 0.0 if self._in_flight else monotonic() - self._active_at

    @asynccontextmanager
    async def listening(self, path: Path | None) -> AsyncGenerator[Any]:
        """At a Unix socket, or with None at a free port on loopback. It gives the address.

        Calls in flight are paid for, so they may finish unless the run is being cancelled.
        """
        server, loop = web.Server(self._handle, access_log=None), asyncio.get_running_loop()
        try:
            async with task_group() as self._calls:
                opening = (
                    loop.create_unix_server(server, path)
                    if path
                    else loop.create_server(server, "127.0.0.1", 0)
                )
                with closing(await opening) as listener:
                    try:
                        yield listener.sockets[0].getsockname()
                    finally:
                        self._stop("the launch is over")
        finally:
            await shielded(server.shutdown(0.1))

    async def settled(self) -> Exception | str | None:
        """Wait for the calls in flight, and say what has stopped the gateway, if anything has."""
        for call in [*self._pending]:
            await call.wait()
        is_open = self.stopped.status is anyio.Future.Status.PENDING
        return None if is_open else self.stopped.return_value

    def _stop(self, why: Exception | str) -> None:
        with suppress(anyio.FutureAlreadyFinished):
            self.stopped.return_value = why

    def _keep(self, name: str, part: bytes) -> None:
        if name not in self._kept:
            self._kept.add(name)
            self._caller.stream.keep(name, part)

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        status, body = await self._response_to(request)
        kind = "application/json" if is_plain(body) else "text/event-stream"
        response = web.Response(status=status, body=body, content_type=kind)
        # An SDK's idle sockets would outlast its stage and its event loop, until it is collected.
        response.force_close()
        return response

    async def _response_to(self, request: web.BaseRequest) -> Response:
        path, headers = f"/v1{self._caller.route.wire.path}", request.headers
        bearer = headers.get("authorization", "").removeprefix("Bearer ")
        if self.token not in (bearer, headers.get("x-api-key")):
            return _error(401, "this is not the launch's token")
        if (request.method, request.path) != ("POST", path):
            return _error(404, f"only POST {path} is served, by the model's `protocol`")
        try:
            body = await request.clone(client_max_size=_MAX_REQUEST_BYTES).read()
        except ConnectionError:
            return _error(400, "the request broke off")
        passed = tuple((name, headers[name]) for name in _PASSED_HEADERS if name in headers)
        return await self.answer(body, passed)

    async def answer(self, body: bytes, headers: Headers = ()) -> Response:
        self._calls_left -= 1
        if self._calls_left < 0:
            self._stop(f"made {self._calls_per_move} model calls without a move")
        if self.stopped.status is not anyio.Future.Status.PENDING:
            return _error(400, "no more calls are allowed")
        # A task of its own, which a caller that dies cannot cancel.
        self._pending = {call for call in self._pending if call.status is call.Status.PENDING}
        self._pending.add(call := self._calls.start_soon(self._answer, body, headers))
        await call.wait()
        return call.return_value if call.status is call.Status.FINISHED else _error(400, _SUSPENDED)

    async def _answer(self, body: bytes, headers: Headers) -> Response:
        self._in_flight += 1
        try:
            with self._traffic.until_given_up():
                return await self._relay(body, headers)
            return _error(400, _SUSPENDED)
        except Refused as refusal:
            return _error(400, str(refusal))
        except Exception as error:
            self._stop(error)
            return _error(400, _SUSPENDED)
        finally:
            self._in_flight -= 1
            self._active_at = monotonic()

    async def _relay(self, body: bytes, headers: Headers) -> Response:
        route, client, stream = self._caller.route, self._caller.client, self._caller.stream
        agent, seat = self._caller.agent, self._caller.seat
        assert client
        seed = route.settings.seed
        if seed is not None:
            seed = derive(seed, *stream.place, stream.seq, self._calls_left) % 2**31
        request, fields = allowed(body, route, client.capped, seed, self._keep)
        if (held := self._relayed.held(request.digest)) is not None:
            return 200, held
        expected = Expected(least_tokens([request.body.decode()]), new_bytes=len(request.body))
        call = Call(stream, agent, replace(request, seat=seat), fields, expected, headers=headers)
        try:
            event, _ = await client.call(call)
            self._relayed.add(event, client.scrubber.body(call.response[1]))
        except CallFailed as failed:
            # Shortening the conversation is the caller's job, so it gets the provider's own words.
            if failed.cause != "context_overflow" or call.response[0] == 200:
                raise
        await stream.committed()
        return call.response[0], client.scrubber.body(call.response[1])


def is_plain(body: bytes) -> bool:
    """Whether it is JSON, and not a stream of events."""
    return body.lstrip().startswith((b"{", b"["))


def _error(status: int, message: str) -> Response:
    error = {"type": "invalid_request_error", "message": f"kibitz: {message}"}
    return status, encode({"type": "error", "error": error})

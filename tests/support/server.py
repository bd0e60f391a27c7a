"""A real HTTP server on loopback that stands in for a model provider."""

import asyncio
import inspect
import threading
import time
from concurrent.futures import Future

import msgspec
from aiohttp import web

from .brains import plays
from .exchange import Answer, Drop, Raw, Request
from .render import rendered

__all__ = ["Answer", "Drop", "Gate", "ModelServer", "Raw", "Request"]


class Gate:
    """Holds the responders that `await gate.wait()` until any thread calls `open()`."""

    def __init__(self):
        self._opened = Future()
        # A running future cannot be cancelled, so one client leaving does not free the rest.
        self._opened.set_running_or_notify_cancel()

    def open(self):
        if not self._opened.done():
            self._opened.set_result(None)

    async def wait(self):
        await asyncio.wrap_future(self._opened)


class ModelServer:
    """Answers each request with `respond(request)`: an Answer, a Raw or a Drop.

    An Answer goes out in the protocol of the request's path, and as a stream if it asked for one.
    Responders run on the server's one loop, so they need no locks, and one that waits must be
    async. An exception in one is raised again by `stop`, lest it pass for an outage.
    """

    def __init__(self, respond=plays, *, keep=True):
        self.respond = respond
        self.keep = keep
        self.pages = {}
        """What the server says of itself, by path. Asking for these is no model call."""
        self.requests = []
        self.count = 0
        self.in_flight = 0
        self.peak_in_flight = 0
        self.port = 0
        self._failure = None
        self._changed = threading.Condition()
        self._thread = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/v1"

    def start(self):
        """Listens on a free port, or after a `stop` on the same one as before."""
        assert self._thread is None, "the server is already running"
        self._stopping = Gate()
        listening = Future()
        thread = threading.Thread(target=asyncio.run, args=[self._serve(listening)], daemon=True)
        thread.start()
        self.port = listening.result()
        self._thread = thread
        return self

    def stop(self):
        """Cuts every connection, as an outage would. Stopping twice is harmless."""
        if self._thread is not None:
            self._stopping.open()
            self._thread.join()
            self._thread = None
        failure, self._failure = self._failure, None
        if failure is not None:
            raise failure

    def wait_until(self, condition, timeout_s=30):
        """Blocks until `condition()` holds, trying it whenever a request arrives or ends."""
        with self._changed:
            held = self._changed.wait_for(condition, timeout_s)
        assert held, f"still waiting after {self.count} requests, {self.in_flight} in flight"

    async def _serve(self, listening):
        handler = web.Server(self._handle, handler_cancellation=True, access_log=None)
        try:
            listener = await asyncio.get_running_loop().create_server(
                handler, "127.0.0.1", self.port, backlog=4096
            )
        except OSError as error:
            listening.set_exception(error)
            return
        listening.set_result(listener.sockets[0].getsockname()[1])
        await self._stopping.wait()
        listener.close()
        for connection in handler.connections:
            if connection.transport is not None:
                connection.transport.abort()
        await handler.shutdown(1)

    async def _handle(self, incoming):
        # Read as a stream, since `incoming.read()` refuses bodies over 1 MiB.
        raw = await incoming.content.read()
        if not raw or incoming.path.startswith("/api/") or incoming.path == "/completion":
            page = self.pages.get(incoming.path_qs)
            return web.json_response(page, status=404 if page is None else 200)
        request = Request(raw, incoming.headers, incoming.path_qs, time.monotonic())
        with self._changed:
            self.count += 1
            if self.keep:
                self.requests.append(request)
            self.in_flight += 1
            self.peak_in_flight = max(self.peak_in_flight, self.in_flight)
            self._changed.notify_all()
        try:
            reply = self.respond(request)
            if inspect.isawaitable(reply):
                reply = await reply
            return _response(reply, request, incoming.transport)
        except Exception as error:
            self._failure = self._failure or error
            # A 400 is not retried, so the test ends quickly.
            return web.json_response({"error": f"the responder raised {error!r}"}, status=400)
        finally:
            with self._changed:
                self.in_flight -= 1
                self._changed.notify_all()


def _response(reply, request, transport):
    match reply:
        case Answer():
            body, content_type = rendered(reply, request)
            return web.Response(body=body, content_type=content_type)
        case Raw(status, bytes() | str() as body, headers):
            return web.Response(status=status, body=body, headers=headers)
        case Raw(status, body, headers):
            headers = {"Content-Type": "application/json", **(headers or {})}
            return web.Response(status=status, body=msgspec.json.encode(body), headers=headers)
        case Drop():
            transport.abort()
            return web.Response()
    raise TypeError(f"a responder returns an Answer, a Raw or a Drop, not {reply!r}")

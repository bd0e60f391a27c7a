"""An httpx transport over aiohttp, for bodies that are held whole.

The general one, httpx-aiohttp, would add about 5% to the CPU of a call.
"""

import socket
import ssl
from base64 import b64encode
from contextlib import suppress
from functools import cached_property, lru_cache
from math import inf

import aiohttp
import httpx
from yarl import URL

from .wire.errors import ProviderError

MAX_REPLY_BYTES = 64 * 2**20
_CONNECTING_S = 30.0
# The first is Linux's name and the second macOS's. A peer is given up after ten silent minutes.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 30, "TCP_KEEPCNT": 20}


class AiohttpTransport(httpx.AsyncBaseTransport):
    """Only connecting has a time-out. Errors are aiohttp's, which say if the request was sent."""

    def __init__(
        self, headers: dict[str, str], trust: ssl.SSLContext | None, proxy: httpx.Proxy | None
    ) -> None:
        """`headers` go with every request. `trust` is needed only for TLS."""
        # Not the session's own headers, since aiohttp shows those to a proxy.
        self._headers, self._trust = headers, trust
        self._proxy = proxy and str(proxy.url)
        self._login: dict[str, str] = {}
        if proxy and proxy.raw_auth:
            login = b64encode(b":".join(proxy.raw_auth)).decode()
            self._login = {"proxy-authorization": f"Basic {login}"}

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        # The run's own gate bounds connections.
        connector = aiohttp.TCPConnector(
            ssl=self._trust or True, limit=0, keepalive_timeout=30, socket_factory=_kept_alive
        )
        return aiohttp.ClientSession(
            connector=connector,
            timeout=aiohttp.ClientTimeout(total=None, connect=_CONNECTING_S, ceil_threshold=inf),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
        )

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        assert isinstance(request.stream, httpx.ByteStream)
        headers = {**self._headers, **request.headers} if request.headers else self._headers
        # Without a tunnel, the proxy reads the request itself.
        if self._login and request.url.scheme == "http":
            headers = headers | self._login
        response = await self._session.request(
            request.method,
            _address(str(request.url)),
            headers=headers,
            data=b"".join(request.stream) or None,
            allow_redirects=False,
            proxy=self._proxy,
            proxy_headers=self._login,
        )
        body = bytearray()
        try:
            while not response.content.at_eof():
                body += await response.content.readany()
                if len(body) > MAX_REPLY_BYTES:
                    raise ProviderError("retry", f"the reply is over {MAX_REPLY_BYTES:,} bytes")
        except BaseException:
            response.close()  # A reply that is read to its end frees its connection by itself.
            raise
        stream = httpx.ByteStream(bytes(body))
        return httpx.Response(response.status, headers=response.raw_headers, stream=stream)

    async def aclose(self) -> None:
        await self._session.close()


@lru_cache
def _address(url: str) -> URL:
    return URL(url, encoded=True)


def _kept_alive(address: tuple[int, int, int, str, object]) -> socket.socket:
    """Routers drop a connection that is silent for minutes, as one is while a model reasons."""
    connection = socket.socket(*address[:3])
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in _KEEP_ALIVE.items():
        with suppress(AttributeError, OSError):
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return connection

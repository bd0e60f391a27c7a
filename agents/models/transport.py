"""HTTP for model calls: httpx over aiohttp, called without a client in between."""

import asyncio
import socket
import ssl
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport

from ...engine.errors import BadInput
from ...engine.tasks import shielded
from .wire.errors import ProviderError

MAX_REPLY_BYTES = 64 * 2**20
_TIME_OUTS = {"timeout": {"connect": 30.0}}
# Nothing here inflates a reply, and a request that names no encoding accepts any.
_HEADERS = {"content-type": "application/json", "accept-encoding": "identity"}
# The first is Linux's name and the second macOS's. A peer is given up after ten silent minutes.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 30, "TCP_KEEPCNT": 20}
_BEFORE_SENDING = (
    aiohttp.ClientConnectorError,
    aiohttp.ClientHttpProxyError,
    aiohttp.ConnectionTimeoutError,
)


class Unsent(ProviderError):
    """The request never reached the provider, so it cannot be billed."""


class Response(NamedTuple):
    status: int
    headers: httpx.Headers
    body: bytes


class _Request(httpx.Request):
    """Spares httpx reading the body back, and finding the headers' encoding, for every call."""

    def __init__(self, method: str, url: httpx.URL, headers: httpx.Headers, body: bytes) -> None:
        stream = httpx.ByteStream(body)  # With a stream, httpx leaves the headers to aiohttp.
        super().__init__(method, url, headers=headers, stream=stream, extensions=_TIME_OUTS)
        self.headers, self._whole_body = headers, body

    @property
    def content(self) -> bytes:
        return self._whole_body


class Transport:
    def __init__(
        self, url: str, headers: dict[str, str], variables: Mapping[str, str], method: str = "POST"
    ) -> None:
        self._url = httpx.URL(url)
        self._method, self._headers = method, httpx.Headers(_HEADERS | headers)
        self._proxy_variable = _proxy_variable(self._url, variables)
        proxy = _proxy(self._proxy_variable, variables) if self._proxy_variable else None
        # Loading certificates is slow, so only for TLS.
        tls = "https" in (self._url.scheme, proxy and proxy.url.scheme)
        trust = httpx.create_ssl_context(verify=tls and _trusted(variables))
        self._transport = AiohttpTransport(trust, proxy=proxy, client=partial(_session, trust))

    async def post(self, body: bytes, timeout_s: float) -> Response:
        """One attempt. The time-out covers all of it, since padding resets a read time-out."""
        request = _Request(self._method, self._url, self._headers, body)
        try:
            async with asyncio.timeout(timeout_s):
                response = await self._transport.handle_async_request(request)
                return Response(response.status_code, response.headers, await _body(response))
        except TimeoutError:
            raise ProviderError("retry", f"no reply within {timeout_s:.3g} s") from None
        except (httpx.HTTPError, aiohttp.ClientError, OSError) as error:
            raise self._failure(error) from None

    def _failure(self, error: Exception) -> ProviderError:
        reason, message = error.__cause__, f"{type(error).__name__}: {error}"
        if self._proxy_variable:
            message += f" (through the proxy in {self._proxy_variable}; NO_PROXY exempts a host)"
        # Neither of these two passes with time, so the model stops as it would for a bad key.
        if isinstance(reason, aiohttp.ClientConnectorCertificateError):
            fix = "To trust a private authority, name its PEM file in SSL_CERT_FILE"
            return Unsent("quota_or_auth", f"{message}. {fix}")
        if isinstance(reason, aiohttp.ClientHttpProxyError) and reason.status == 407:
            fix = "Give the proxy as http://USER:PASSWORD@HOST:PORT"
            return Unsent("quota_or_auth", f"{message}. {fix}")
        return (Unsent if isinstance(reason, _BEFORE_SENDING) else ProviderError)("retry", message)

    async def close(self) -> None:
        await shielded(self._transport.aclose())


def _session(trust: ssl.SSLContext) -> aiohttp.ClientSession:
    # The run's own gate bounds connections.
    connector = aiohttp.TCPConnector(
        ssl=trust, limit=0, keepalive_timeout=30, socket_factory=_kept_alive
    )
    return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())


def _kept_alive(address: tuple[int, int, int, str, object]) -> socket.socket:
    """Routers drop a connection that is silent for minutes, as one is while a model reasons."""
    connection = socket.socket(*address[:3])
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in _KEEP_ALIVE.items():
        with suppress(AttributeError, OSError):
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return connection


def _first_set(variables: Mapping[str, str], *names: str) -> str:
    return next((name for name in names if variables.get(name)), "")


def _proxy_variable(url: httpx.URL, variables: Mapping[str, str]) -> str:
    """As with httpx and curl, a loopback address too is exempt only if NO_PROXY says so."""
    exempt = variables.get(_first_set(variables, "no_proxy", "NO_PROXY"), "")
    port = url.port or (443 if url.scheme == "https" else 80)
    names = {name.strip().lstrip(".").lower() for name in exempt.split(",")}
    hosts = f".{url.host}", f".{url.host}:{port}"
    if "*" in names or any(host.endswith(f".{name}") for host in hosts for name in names):
        return ""
    own = f"{url.scheme}_proxy"
    return _first_set(variables, own, own.upper(), "all_proxy", "ALL_PROXY")


def _proxy(name: str, variables: Mapping[str, str]) -> httpx.Proxy:
    address = variables[name].strip()
    try:
        proxy = httpx.Proxy(address if "://" in address else f"http://{address}")
    except (ValueError, httpx.InvalidURL):
        proxy = None
    if proxy is None or proxy.url.scheme not in ("http", "https") or not proxy.url.host:
        raise BadInput(
            f"{name} must be an address such as http://HOST:PORT; SOCKS is not supported. "
            "Change it, or list the model's host in NO_PROXY."
        )
    return proxy


def _trusted(variables: Mapping[str, str]) -> ssl.SSLContext | bool:
    name = _first_set(variables, "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "SSL_CERT_DIR")
    if not name:
        return True
    try:
        return _context(Path(variables[name]).expanduser(), variables.get("SSL_CERT_DIR") or None)
    except OSError as error:
        raise BadInput(
            f"cannot load certificates from {variables[name]}: {error.strerror}. "
            f"Point {name} at PEM certificates, or unset it."
        ) from None


def _context(path: Path, folder: str | None) -> ssl.SSLContext:
    if path.is_dir():
        return ssl.create_default_context(capath=path)
    return ssl.create_default_context(cafile=path, capath=folder)


async def _body(response: httpx.Response) -> bytes:
    stream = response.stream
    assert isinstance(stream, httpx.AsyncByteStream)
    chunks: list[bytes] = []
    size = 0
    try:
        async for chunk in stream:
            chunks.append(chunk)
            if (size := size + len(chunk)) > MAX_REPLY_BYTES:
                raise ProviderError("retry", f"the reply is over {MAX_REPLY_BYTES:,} bytes")
    except BaseException:
        # A reply that is read to its end frees its connection by itself.
        await shielded(stream.aclose())
        raise
    return b"".join(chunks)

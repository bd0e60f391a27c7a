"""HTTP for model calls: httpx over aiohttp, called without a client in between."""

import ssl
from collections.abc import Mapping
from pathlib import Path

import aiohttp
import httpx

from ...engine.errors import BadInput
from ...engine.tasks import shielded
from .aiohttp_transport import AiohttpTransport
from .time_outs import TimeOuts
from .wire.errors import ProviderError

# Nothing here inflates a reply, and a request that names no encoding accepts any.
_HEADERS = {"content-type": "application/json", "accept-encoding": "identity"}
_BEFORE_SENDING = (
    aiohttp.ClientConnectorError,
    aiohttp.ClientHttpProxyError,
    aiohttp.ConnectionTimeoutError,
)


class Unsent(ProviderError):
    """The request never reached the provider, so it cannot be billed."""


class Transport:
    def __init__(
        self, url: str, headers: dict[str, str], variables: Mapping[str, str], method: str = "POST"
    ) -> None:
        self._method, self._url = method, httpx.URL(url)
        self._proxy_variable = _proxy_variable(self._url, variables)
        proxy = _proxy(self._proxy_variable, variables) if self._proxy_variable else None
        # Loading certificates is slow, so only for TLS.
        tls = "https" in (self._url.scheme, proxy and proxy.url.scheme)
        trust = httpx.create_ssl_context(verify=_trusted(variables)) if tls else None
        self._transport = AiohttpTransport(dict(httpx.Headers(_HEADERS | headers)), trust, proxy)
        self._time_outs = TimeOuts()

    async def post(self, body: bytes, timeout_s: float) -> tuple[int, httpx.Headers, bytes]:
        """One attempt's status, headers and body.

        The time-out covers all of it, since padding resets a read time-out.
        """
        # With a stream, httpx leaves the length and the host's name to aiohttp.
        request = httpx.Request(self._method, self._url, stream=httpx.ByteStream(body))
        try:
            with self._time_outs.after(timeout_s):
                response = await self._transport.handle_async_request(request)
        except (aiohttp.ClientError, OSError) as error:
            raise self._failure(error, timeout_s) from None
        assert isinstance(response.stream, httpx.ByteStream)
        return response.status_code, response.headers, b"".join(response.stream)

    def _failure(self, error: Exception, timeout_s: float) -> ProviderError:
        if type(error) is TimeoutError:
            return ProviderError("retry", f"no reply within {timeout_s:.3g} s")
        message = f"{type(error).__name__}: {error}"
        if self._proxy_variable:
            message += f" (through the proxy in {self._proxy_variable}; NO_PROXY exempts a host)"
        # Neither of these two passes with time, so the model stops as it would for a bad key.
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            fix = "To trust a private authority, name its PEM file in SSL_CERT_FILE"
            return Unsent("quota_or_auth", f"{message}. {fix}")
        if isinstance(error, aiohttp.ClientHttpProxyError) and error.status == 407:
            fix = "Give the proxy as http://USER:PASSWORD@HOST:PORT"
            return Unsent("quota_or_auth", f"{message}. {fix}")
        return (Unsent if isinstance(error, _BEFORE_SENDING) else ProviderError)("retry", message)

    async def close(self) -> None:
        self._time_outs.close()
        await shielded(self._transport.aclose())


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

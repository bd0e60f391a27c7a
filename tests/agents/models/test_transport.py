"""Proxies and certificates, with every party on loopback."""

import asyncio
import base64
import ssl
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from kibitz.agents.models.transport import Transport, Unsent
from kibitz.agents.models.wire.errors import ProviderError
from kibitz.engine import BadInput
from support.programs import need


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    """A self-signed certificate for 127.0.0.1, in a hashed folder, with its key above that."""
    openssl, root = need("openssl", "install OpenSSL"), tmp_path_factory.mktemp("tls")
    (root / "certs").mkdir()
    for command in (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
        "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certs/cert.pem",
        "rehash certs",
    ):
        subprocess.run([openssl, *command.split()], cwd=root, check=True, capture_output=True)
    return root / "certs" / "cert.pem"


async def echo(request):
    response = web.Response(body=await request.read())
    response.enable_compression()  # As far as the request allows it.
    return response


@pytest.fixture
async def plain():
    async with RawTestServer(echo) as server:
        yield str(server.make_url("/v1"))


@pytest.fixture
async def secure(pem):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(pem, pem.parent.parent / "key.pem")
    server = RawTestServer(echo)
    await server.start_server(ssl=context)
    yield str(server.make_url("/v1"))
    await server.close()


class Proxy:
    """Relays to loopback only, and keeps the head of each request."""

    def __init__(self):
        self.heads = []
        self.wants_password = False

    async def relay(self, reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        self.heads.append(head.decode())
        if self.wants_password:
            writer.write(b"HTTP/1.1 407 Who is it\r\nContent-Length: 0\r\n\r\n")
            return writer.close()
        port = head.split()[1].rpartition(b":")[2].partition(b"/")[0]
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", int(port))
        if head.startswith(b"CONNECT"):
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            far_writer.write(head)
        return await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))


async def pipe(reader, writer):
    with suppress(ConnectionError, asyncio.CancelledError):
        while chunk := await reader.read(65536):
            writer.write(chunk)
    writer.close()


@pytest.fixture
async def proxy():
    proxy = Proxy()
    async with await asyncio.start_server(proxy.relay, "127.0.0.1", 0) as listener:
        proxy.address = f"127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        yield proxy


async def post(url, timeout_s=30, **variables):
    transport = Transport(url, {"authorization": "Bearer the-key"}, variables)
    try:
        _, _, body = await transport.post(b"hello", timeout_s)
        return body
    finally:
        await transport.close()


async def test_a_server_that_would_compress_is_asked_not_to(plain):
    assert await post(plain) == b"hello"


@pytest.mark.parametrize(
    ("name", "exempt", "proxied"),
    [
        ("HTTP_PROXY", "", True),
        ("http_proxy", "other.example", True),
        ("ALL_PROXY", "", True),
        ("HTTPS_PROXY", "", False),
        ("HTTP_PROXY", "localhost, 127.0.0.1", False),
        ("ALL_PROXY", "other.example,*", False),
    ],
)
async def test_the_proxy_is_the_one_for_the_scheme_unless_the_host_is_exempt(
    plain, proxy, name, exempt, proxied
):
    assert await post(plain, **{name: proxy.address}, NO_PROXY=exempt) == b"hello"
    assert len(proxy.heads) == proxied


async def test_a_tunnel_shows_the_proxy_its_password_and_never_the_key(secure, proxy, pem):
    address = f"http://me:p%40ss@{proxy.address}"

    assert await post(secure, HTTPS_PROXY=address, SSL_CERT_FILE=str(pem)) == b"hello"

    [head] = proxy.heads
    assert head.startswith("CONNECT")
    assert base64.b64encode(b"me:p@ss").decode() in head
    assert "the-key" not in head


async def test_a_proxy_that_refuses_the_password_is_not_retried_or_billed(secure, proxy):
    proxy.wants_password = True

    with pytest.raises(Unsent, match="proxy in HTTPS_PROXY") as caught:
        await post(secure, HTTPS_PROXY=f"http://me:hidden@{proxy.address}")

    assert caught.value.cause == "quota_or_auth"
    assert "hidden" not in caught.value.message


@pytest.mark.parametrize("address", ["socks5://me:hidden@{}", "http://me:hidden@{}x", "http://"])
async def test_an_unusable_proxy_is_refused_without_its_password(plain, proxy, address):
    with pytest.raises(BadInput, match="ALL_PROXY must be") as caught:
        await post(plain, ALL_PROXY=address.format(proxy.address))

    assert "hidden" not in str(caught.value)


@pytest.mark.parametrize("name", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "SSL_CERT_DIR"])
async def test_a_private_authority_is_trusted_once_named(secure, pem, name):
    path = pem.parent if name == "SSL_CERT_DIR" else pem

    assert await post(secure, **{name: str(path)}) == b"hello"


async def test_an_untrusted_certificate_is_not_retried_or_billed_and_names_the_fix(secure):
    with pytest.raises(Unsent, match="SSL_CERT_FILE") as caught:
        await post(secure)

    assert caught.value.cause == "quota_or_auth"


async def test_a_file_without_certificates_is_refused(secure, pem):
    for path in (pem.parent.parent / "key.pem", pem.with_name("missing.pem")):
        with pytest.raises(BadInput, match="Point REQUESTS_CA_BUNDLE at PEM"):
            await post(secure, REQUESTS_CA_BUNDLE=str(path))


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's table of connections")
async def test_a_connection_that_waits_for_its_reply_is_probed_within_a_minute():
    async def timer(request):
        port = f":{request.transport.get_extra_info('peername')[1]:04X}"
        await request.read()
        await (response := web.StreamResponse()).prepare(request)
        kind = "01"
        while kind == "01":  # Until the request is acknowledged, the timer is for sending again.
            await asyncio.sleep(0.01)
            table = await asyncio.to_thread(Path("/proc/net/tcp").read_text)
            rows = (line.split() for line in table.splitlines())
            own = next(row for row in rows if row[1].endswith(port) and row[3] == "01")
            kind = own[5][:2]
        await response.write(own[5].encode())
        return response

    async with RawTestServer(timer) as server:
        kind, left = (await post(str(server.make_url("/v1")))).split(b":")

    assert kind == b"02"  # The keep-alive timer, in hundredths of a second.
    assert int(left, 16) <= 6000


async def test_a_proxy_without_a_tunnel_is_given_its_password(plain, proxy):
    assert await post(plain, HTTP_PROXY=f"http://me:p%40ss@{proxy.address}") == b"hello"

    [head] = proxy.heads
    assert f"Basic {base64.b64encode(b'me:p@ss').decode()}" in head


async def endless(request):
    await (response := web.StreamResponse()).prepare(request)
    with suppress(ConnectionError):
        while True:
            await response.write(b" " * 100)
            await asyncio.sleep(0.01)
    return response


@pytest.mark.parametrize("timeout_s", [0.1, 0, -1])
async def test_padding_does_not_put_off_the_time_out(timeout_s):
    async with RawTestServer(endless) as server, asyncio.timeout(20):
        with pytest.raises(ProviderError, match="no reply within"):
            await post(str(server.make_url("/v1")), timeout_s)


async def test_a_reply_is_not_read_past_the_limit(monkeypatch):
    monkeypatch.setattr("kibitz.agents.models.aiohttp_transport.MAX_REPLY_BYTES", 250)

    async with RawTestServer(endless) as server:
        with pytest.raises(ProviderError, match="over 250 bytes"):
            await post(str(server.make_url("/v1")))


async def test_a_reply_that_breaks_off_is_retried_and_may_have_been_billed():
    async def broken(request):
        response = web.StreamResponse(headers={"content-length": "100"})
        await response.prepare(request)
        await response.write(b"{}")
        request.transport.close()
        return response

    async with RawTestServer(broken) as server:
        with pytest.raises(ProviderError) as caught:
            await post(str(server.make_url("/v1")))

    assert (type(caught.value), caught.value.cause) == (ProviderError, "retry")


@pytest.mark.parametrize("early_bytes", [0, -5], ids=["whole", "after its headers"])
async def test_a_reply_that_came_in_time_is_kept_though_the_loop_was_busy(early_bytes):
    reply = b"HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\nhello"

    async def answer(reader, writer):
        await reader.readuntil(b"hello")
        writer.write(reply[:early_bytes])
        await asyncio.sleep(0.05)
        writer.write(reply[early_bytes:])
        time.sleep(1.1)  # noqa: ASYNC251
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"

        assert await post(url, timeout_s=1) == b"hello"


async def test_a_reply_may_take_longer_than_aiohttp_would_wait(monkeypatch):
    loop = asyncio.get_running_loop()

    async def slow(_):
        now = loop.time
        monkeypatch.setattr(loop, "time", lambda: now() + 3000)
        await asyncio.sleep(0.05)
        return web.Response(body=b"hello")

    async with RawTestServer(slow) as server:
        assert await post(str(server.make_url("/v1")), timeout_s=3600) == b"hello"

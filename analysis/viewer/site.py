"""The viewer's server. It listens on loopback, and answers only GET."""

from collections.abc import AsyncGenerator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
import msgspec
from aiohttp import web

from ...engine.errors import BadInput
from ...engine.log.reader import StrPath
from ...engine.runtime.blocking import block_on_reading
from ...engine.tasks import shielded
from ...engine.web import MEDIA_TYPES, static_files
from .answers import Answers
from .runs import RunFolder, as_text

FILES = static_files(Path(__file__).parent / "static")
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'"
)
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_HOSTS = ("127.0.0.1", "localhost")


def _site(answers: Answers) -> web.Application:
    files = {f"/{name}": path for name, path in FILES.items()} | {"/": FILES["index.html"]}

    async def handle(request: web.Request) -> web.Response:
        def reply(body: bytes, kind: str = "text/plain", status: int = 200) -> web.Response:
            return web.Response(
                body=body, status=status, content_type=kind, charset="utf-8", headers=_HEADERS
            )

        # Any port, so that a tunnel works.
        if request.headers.get("Host", "").lower().partition(":")[0] not in _HOSTS:
            return reply(b"Open the viewer at 127.0.0.1 or localhost.", status=403)
        if file := files.get(request.path):
            return reply(file.read_bytes(), MEDIA_TYPES[file.suffix])
        if request.path != "/data":
            return reply(b"There is no such page.", status=404)
        try:
            body = await answers.answer(request.query.get("q", ""))
        except (BadInput, msgspec.DecodeError, OverflowError) as error:
            return reply(as_text(str(error)).encode(), status=400)
        return reply(body, "application/json")

    site = web.Application()
    site.router.add_get("/{path:.*}", handle)
    return site


@asynccontextmanager
async def serving(path: StrPath, port: int = 0) -> AsyncGenerator[str]:
    """Serve a run or a folder of runs, and give the address."""
    answers = Answers(RunFolder(path))
    runner = web.AppRunner(_site(answers), access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, _HOSTS[0], port).start()
        except (OSError, OverflowError) as error:
            raise BadInput(f"cannot listen on port {port}: {error}. Choose another.") from None
        yield f"http://{_HOSTS[0]}:{runner.addresses[0][1]}/"
    finally:
        await shielded(runner.cleanup())
        await shielded(answers.close())


def view(path: StrPath, port: int = 0, *, ready: Callable[[str], object] = print) -> None:
    """Serve a run or a folder until interrupted. `ready` is given the address."""

    async def serve() -> None:
        async with serving(path, port) as address:
            ready(address)
            await anyio.sleep_forever()

    with suppress(KeyboardInterrupt):
        block_on_reading(serve())

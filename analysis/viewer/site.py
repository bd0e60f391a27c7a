"""The viewer's server. It listens on loopback, and answers only GET."""

from collections.abc import AsyncGenerator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
import msgspec
from aiohttp import web
from anyio import to_thread

from ...engine.errors import BadInput, unknown
from ...engine.log.events import Place, encode
from ...engine.log.reader import StrPath
from ...engine.runtime.blocking import block_on_reading
from ...engine.tasks import shielded
from ...engine.web import MEDIA_TYPES, static_files
from ..summary.influence import influence
from . import pages
from .runs import RunFolder
from .search import search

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
_PAGES: dict[str, tuple[Callable[..., Any], Any]] = {
    "pulse": (pages.last_event, tuple[()]),
    "overview": (pages.overview, tuple[()]),
    "trial": (pages.trial, tuple[str]),
    "memory": (pages.memory, tuple[str]),
    "influence": (influence, tuple[str]),
    "stream": (pages.stream, tuple[Place]),
    "request": (pages.request, tuple[Place, int]),
    "search": (search, tuple[str]),
}


def _answer(runs_folder: RunFolder, question: str) -> bytes:
    """A question is a page's name, a run's name and the page's arguments, in JSON."""
    name, run, arguments = msgspec.json.decode(question, type=tuple[str, str, list[Any]])
    if name == "runs":
        return encode(runs_folder.listing())
    if name not in _PAGES:
        raise unknown("page", name, _PAGES)
    page, types = _PAGES[name]
    with runs_folder.open(run) as store:
        try:
            checked: tuple[Any, ...] = msgspec.convert(arguments, types)
        except msgspec.ValidationError as error:
            raise BadInput(f"this link is incomplete ({error}). Start again at Runs.") from None
        return encode(page(store.snapshot(), *checked))


def _site(runs_folder: RunFolder) -> web.Application:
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
            body = await to_thread.run_sync(_answer, runs_folder, request.query.get("q", ""))
        except (BadInput, msgspec.DecodeError, OverflowError) as error:
            return reply(str(error).encode(), status=400)
        return reply(body, "application/json")

    site = web.Application()
    site.router.add_get("/{path:.*}", handle)
    return site


@asynccontextmanager
async def serving(path: StrPath, port: int = 0) -> AsyncGenerator[str]:
    """Serve a run or a folder of runs, and give the address."""
    runner = web.AppRunner(_site(RunFolder(path)), access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, _HOSTS[0], port).start()
        except (OSError, OverflowError) as error:
            raise BadInput(f"cannot listen on port {port}: {error}. Choose another.") from None
        yield f"http://{_HOSTS[0]}:{runner.addresses[0][1]}/"
    finally:
        await shielded(runner.cleanup())


def view(path: StrPath, port: int = 0, *, ready: Callable[[str], object] = print) -> None:
    """Serve a run or a folder until interrupted. `ready` is given the address."""

    async def serve() -> None:
        async with serving(path, port) as address:
            ready(address)
            await anyio.sleep_forever()

    with suppress(KeyboardInterrupt):
        block_on_reading(serve())

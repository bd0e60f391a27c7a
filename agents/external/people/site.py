"""The web server behind the links. Without a right link it says nothing."""

from collections.abc import Awaitable, Callable
from functools import partial
from hashlib import sha256
from pathlib import Path

import msgspec
from aiohttp import web
from msgspec import Struct

from ....engine.log.events import encode
from ....engine.web import MEDIA_TYPES, static_files
from .answers import Refused
from .links import Links
from .lobby import Lobby, Person

_FILES = static_files(Path(__file__).parent / "static")
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}

Handler = Callable[[Person, web.Request], Awaitable[web.StreamResponse]]


class _Answer(Struct, forbid_unknown_fields=True):
    step: str
    line: str | None = None
    """None: go on from a screen that asks for no move."""


def site_of(lobby: Lobby, links: Links) -> web.Application:
    handlers: dict[tuple[str, str], Handler] = {
        ("GET", ""): partial(_file, _FILES["page.html"]),
        ("GET", "screen"): _screen,
        ("POST", "answer"): _answer,
        **{("GET", name): partial(_file, file) for name, file in _FILES.items()},
    }

    async def handle(request: web.Request) -> web.StreamResponse:
        token, slash, path = request.path[1:].partition("/")
        label, handler = links.owner(token), handlers.get((request.method, path))
        if label is None or handler is None or _host_name(request) not in links.hosts:
            return web.Response(status=404)
        if not slash:
            raise web.HTTPFound(f"{token}/")
        return await handler(lobby.people[label], request)

    site = web.Application()
    site.router.add_route("*", "/{path:.*}", handle)
    return site


def _host_name(request: web.Request) -> str:
    host = request.headers.get("Host", "").lower()
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]


async def _file(file: Path, _: Person, __: web.Request) -> web.Response:
    text = file.read_text(encoding="utf-8")
    return web.Response(text=text, content_type=MEDIA_TYPES[file.suffix], headers=_HEADERS)


async def _screen(person: Person, request: web.Request) -> web.Response:
    """Answered at once: a browser has six connections to a host, which open tabs would use up."""
    if (screen := person.screen()) is None:
        return web.Response(status=503, headers=_HEADERS)
    version = sha256(body := encode(screen)).hexdigest()[:16]
    if request.query.get("shown") == version:
        return web.Response(status=204, headers=_HEADERS)
    headers = _HEADERS | {"Screen-Version": version}
    return web.Response(body=body, content_type="application/json", headers=headers)


async def _answer(person: Person, request: web.Request) -> web.Response:
    try:
        answer = msgspec.json.decode(await request.read(), type=_Answer)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return web.Response(status=400, text="That could not be read.", headers=_HEADERS)
    try:
        if answer.line is None:
            person.go_on(answer.step)
        else:
            person.play(answer.step, answer.line)
    except Refused as refusal:
        return web.Response(status=409, text=str(refusal), headers=_HEADERS)
    return web.Response(status=204, headers=_HEADERS)

"""Each person's link, and where they left off, kept beside the run and never in it."""

import os
import secrets
import socket
import tempfile
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, NamedTuple
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct

from ....engine.errors import BadInput
from ....engine.log.events import Place
from ....engine.study.settings import People

_TOKEN_BYTES = 24
_EVERY_ADDRESS = ("", "0.0.0.0", "::")


class Bookmark(Struct):
    """What a person has been shown, which the log cannot tell."""

    at: Place | None = None
    """The stream that they were last asked in."""
    seen_id: int | None = None
    """The event that ended the last episode whose result they have left."""
    trials: list[str] = []
    """In the order that they met them."""


class _Kept(Struct):
    port: Annotated[int, Meta(ge=0, le=65535)] = 0
    tokens: dict[str, Annotated[str, Meta(pattern=r"^[\w-]{32,}$")]] = {}
    bookmarks: dict[str, Bookmark] = {}


class Links(NamedTuple):
    base: str
    hosts: frozenset[str]
    """The names that a request's Host header may give. A tunnel or proxy may change the port."""
    tokens: dict[str, str]
    bookmarks: dict[str, Bookmark]
    save: Callable[[], None]
    """Writes the bookmarks as they now are."""

    def owner(self, token: str) -> str | None:
        given = token.encode(errors="replace")
        found = [who for who, t in self.tokens.items() if secrets.compare_digest(t.encode(), given)]
        return found[0] if found else None


@contextmanager
def listening(
    settings: People, labels: Sequence[str], run: Path
) -> Generator[tuple[socket.socket, Links]]:
    public = _public_host(settings)
    file = Path(f"{run.resolve()}.links")
    kept = _read(file)
    with _listen(settings.host, settings.port or kept.port) as listener:
        port: int = listener.getsockname()[1]
        tokens = {
            who: kept.tokens.get(who) or secrets.token_urlsafe(_TOKEN_BYTES) for who in labels
        }
        bookmarks = {who: kept.bookmarks.get(who, Bookmark()) for who in labels}
        save = partial(_write, file, _Kept(port, tokens, bookmarks))
        save()
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        base = (settings.url or f"http://{host}:{port}").rstrip("/")
        hosts = {public, settings.host.lower(), "localhost", "127.0.0.1"} - {*_EVERY_ADDRESS}
        yield listener, Links(base, frozenset(hosts), tokens, bookmarks, save)


def _public_host(settings: People) -> str:
    if settings.url is None:
        if settings.host in _EVERY_ADDRESS:
            problem = f"a link cannot point to {settings.host!r}. Add the address that people use"
            raise BadInput(f'{problem}, as url = "http://NAME:PORT".', "people", "host")
        return settings.host.lower()
    try:
        url = urlsplit(settings.url)
    except ValueError:
        url = urlsplit("")
    if url.scheme not in ("http", "https") or not url.hostname or url.query or url.fragment:
        raise BadInput("write an address such as https://example.org/study.", "people", "url")
    return url.hostname


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise BadInput(
            f"cannot listen on {host}, port {port}: {error.strerror}. Free the port, or set "
            "another host or port, which changes the links.",
            "people",
        ) from None


def _read(file: Path) -> _Kept:
    try:
        return msgspec.json.decode(file.read_bytes(), type=_Kept)
    except FileNotFoundError:
        return _Kept()
    except (OSError, msgspec.DecodeError) as error:
        raise BadInput(f"cannot read {file}: {error}. Delete it to get new links.") from None


def _write(file: Path, kept: _Kept) -> None:
    # A temporary file is its owner's alone from the start.
    with tempfile.NamedTemporaryFile(dir=file.parent, prefix=file.name, delete=False) as draft:
        draft.write(msgspec.json.encode(kept))
        draft.flush()
        os.fsync(draft.fileno())
    Path(draft.name).replace(file)

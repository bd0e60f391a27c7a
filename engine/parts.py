"""Stores each request as its difference from what the log already holds, and rebuilds it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from hashlib import sha256

from .errors import BadInput
from .log.events import Effect, Piece, Stored, decode
from .log.reader import Row

_WORTH_FINDING_BYTES = 64
_WORTH_SHARING_BYTES = 512
_WORTH_SHARING_OPENING_BYTES = 128
"""Lower, since other streams are likely to open with the same parts."""
_NAME_CHARS = 32
_NOTHING_JOINED = memoryview(b""), 0
"""The start of a body, and how many parts it holds."""

Keep = Callable[[str, bytes], None]
Fetch = Callable[[str], bytes]


def name_of(part: bytes) -> str:
    return sha256(part).hexdigest()[:_NAME_CHARS]


def keep_chain(parts: Iterable[bytes], keep: Keep, chain: str = "") -> str:
    """Store a list, after `chain`, under one name. Lists that begin alike share that beginning.

    Each link is itself a part: the name of an item, then that of the link before.
    """
    for part in parts:
        keep(name := name_of(part), part)
        link = (name + chain).encode()
        keep(chain := name_of(link), link)
    return chain


def read_chain(chain: str, fetch: Fetch) -> list[bytes]:
    return [_intact(name, fetch) for _, name in _links(chain, fetch)][::-1]


def gather_chain(chain: str, fetch: Fetch, names: set[str]) -> None:
    """Add the name of every part that a copy of the chain needs."""
    for link, name in _links(chain, fetch):
        if link in names:
            break
        names.update((link, name))


def _links(chain: str, fetch: Fetch) -> Iterator[tuple[str, str]]:
    while chain:
        link = _intact(chain, fetch).decode()
        yield chain, link[:_NAME_CHARS]
        chain = link[_NAME_CHARS:]


def _intact(name: str, fetch: Fetch) -> bytes:
    if name_of(part := fetch(name)) != name:
        raise BadInput(f"the run's part {name} is missing or altered. Restore the run from a copy.")
    return part


class Requests:
    """One seat's successive requests. The last part of each is a tail that the next replaces.

    Most requests extend the one before, and then the work is that of the new parts alone.
    """

    def __init__(self) -> None:
        self._parts: list[bytes] = []
        self._tail: list[bytes] = []
        self._before = self._parts, 0, self._tail
        """The previous request: a list, how many of its parts were there, and the tail."""
        self._kept = 0
        self._hash, self._joined = sha256(), _NOTHING_JOINED

    def advance(self, parts: list[bytes], tail: bytes) -> str:
        """Take the next request and return its digest."""
        self._kept = len(self._parts)
        self._before, self._tail = (self._parts, self._kept, self._tail), [tail]
        self._parts += parts[self._kept :]
        if self._parts != parts:
            self._parts, self._kept = parts.copy(), 0
            self._hash, self._joined = sha256(), _NOTHING_JOINED
        self._hash.update(b"".join(self._parts[self._kept :]))
        whole = self._hash.copy()
        whole.update(tail)
        return whole.hexdigest()[:16]

    def retract(self) -> None:
        """Forget a request that got no result, since the log will not hold it."""
        parts, count, self._tail = self._before
        self._parts = parts[:count]
        self._hash, self._joined = sha256(b"".join(self._parts)), _NOTHING_JOINED

    def body(self) -> bytes:
        """Goes on from the last body, so that a conversation is held whole only once."""
        (start, count), tail = self._joined, b"".join(self._tail)
        body = b"".join([start, *self._parts[count:], tail])
        self._joined = memoryview(body)[: len(body) - len(tail)], len(self._parts)
        return body

    def pieces(self, recent: Iterable[tuple[int, bytes]], keep: Keep) -> list[Piece]:
        """Describe the request, with one piece per part except where a run of parts is copied."""
        new = self._parts[self._kept :] + self._tail
        if self._kept:
            return [(0, self._kept), *_new_pieces(new, recent, keep)]
        parts, count, tail = self._before
        if not (previous := parts[:count] + tail):
            return _new_pieces(new, recent, keep, _WORTH_SHARING_OPENING_BYTES)
        pieces: list[Piece] = []
        old = {part: index for index, part in enumerate(previous)}
        start = end = -1
        for part in new:
            if 0 <= end < len(previous) and previous[end] == part:
                end += 1
                pieces[-1] = (start, end)
            elif len(part) >= _WORTH_FINDING_BYTES and part in old:
                start, end = old[part], old[part] + 1
                pieces.append((start, end))
            else:
                end = -1
                pieces += _new_pieces([part], recent, keep)
        return pieces


def _new_pieces(
    parts: Iterable[bytes],
    recent: Iterable[tuple[int, bytes]],
    keep: Keep,
    shared_from_bytes: int = _WORTH_SHARING_BYTES,
) -> list[Piece]:
    return [
        part.decode()
        if len(part) < _WORTH_FINDING_BYTES
        else _long_piece(part, recent, keep, shared_from_bytes)
        for part in parts
    ]


def _long_piece(
    part: bytes, recent: Iterable[tuple[int, bytes]], keep: Keep, shared_from_bytes: int
) -> Piece:
    start = part[:_WORTH_FINDING_BYTES]  # A long text is slow to search for.
    for seq, body in recent:
        if (at := body.find(start)) >= 0 and not body.startswith(part, at):
            at = body.find(part, at)
        if at >= 0:
            return (seq, at, at + len(part))
    if len(part) < shared_from_bytes:
        return part.decode()
    keep(name := name_of(part), part)
    return Stored(name)


def rebuild_relayed(reply: Effect, stored: Fetch) -> bytes:
    """The exact request behind a reply to a harness, which is made of chains alone."""
    chains = (piece.part for piece in reply.parts if isinstance(piece, Stored))
    return b"".join(part for chain in chains for part in read_chain(chain, stored))


def rebuild(rows: Sequence[Row], stored: Fetch) -> Iterator[tuple[int, Effect, list[bytes]]]:
    """Each effect of a stream with its position and the parts of its exact request."""
    bodies = {row.seq: row.body for row in rows}
    previous: dict[int, list[bytes]] = {}
    for row in rows:
        if isinstance(effect := decode(row.body), Effect):
            parts: list[bytes] = []
            for piece in effect.parts:
                if isinstance(piece, str):
                    parts.append(piece.encode())
                elif isinstance(piece, Stored):
                    parts.append(stored(piece.part))
                elif len(piece) == 2:
                    parts += previous[effect.seat][piece[0] : piece[1]]
                else:
                    parts.append(bodies[piece[0]][piece[1] : piece[2]])
            previous[effect.seat] = parts
            yield row.seq, effect, parts

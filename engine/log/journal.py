"""The one path for run, resume and replay: what the log holds is checked, the rest is appended."""

from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Sequence
from hashlib import sha256
from typing import Any, TypeVar, cast

from anyio.lowlevel import checkpoint
from msgspec import Struct

from ..diagnostics import logger
from ..errors import Divergence, Suspension
from ..parts import Requests, rebuild
from ..tasks import shielded
from .events import (
    Abandoned,
    Effect,
    Event,
    Failed,
    Piece,
    Place,
    Replied,
    Rewound,
    Stored,
    Suspended,
    decode,
    encode,
    kind_of,
)
from .reader import Row, Store, chain, void_positions
from .usage import Tally
from .writer import Log

EffectT = TypeVar("EffectT", bound=Effect)
EventT = TypeVar("EventT", bound=Event)

_SHOWN_CHARS = 160


class EndOfLog(Suspension):
    """A replay needs an event that was never written."""

    def __init__(self, place: Place, seq: int) -> None:
        super().__init__("the log ends here")
        self.place, self.seq = place, seq


class Request(Struct, frozen=True):
    """An effect about to be performed: what to send, and how the log will describe it."""

    body: bytes
    digest: str
    pieces: list[Piece]
    seat: int = 0

    def answered(self, kind: type[EffectT], **fields: Any) -> EffectT:
        return kind(request=self.digest, parts=self.pieces, seat=self.seat, **fields)


class Journal:
    def __init__(self, store: Store, log: Log | None) -> None:
        """With no log to write to, this is a replay: all is re-executed and nothing performed."""
        self.store = store
        self.log = log
        self.checked_events = 0
        self.checked_calls = 0
        self.replayed: set[Place] = set()
        self._sound_parts: set[str] = set()

    async def complete(
        self, place: Place, closing: type[EventT], work: Callable[["Stream"], Awaitable[EventT]]
    ) -> tuple[EventT | None, bytes]:
        """Bring a stream to its closing event, and return that with the stream's digest.

        One that was given up has no such event.
        """
        last = self.store.last(place)
        if self.log and last and isinstance(event := decode(last.body), closing):
            return event, last.link
        if not self.log:
            self.replayed.add(place)
        stream = Stream(self, place, self.store.all_rows(place) if last else [])
        if last and last.kind == kind_of(Abandoned):
            stream.skip_to_end()
            return None, stream.link
        try:
            event = await work(stream)
        except Suspension as suspension:
            stream.take_back_what_is_doubted()
            stream.note(Suspended(str(suspension), suspension.lasting))
            if self.log:
                logger.info("suspended", **place._asdict(), reason=str(suspension))
            raise
        except Exception as error:
            if self.log or isinstance(error, Divergence):
                raise
            stream.expect_end(f"re-execution raises {error!r}")
            raise EndOfLog(place, stream.seq) from error
        finally:
            while stream.cleanups:
                await shielded(stream.cleanups.pop()())
        stream.record(event)
        stream.expect_end("the log goes on after the stream has ended")
        await stream.committed()
        return event, stream.link

    async def abandon(self, place: Place, reason: str) -> None:
        """End a stream with no result, unless it has ended. A replay finds that in the log."""
        if self.log and not self.store.has_ended(place):
            stream = Stream(self, place, self.store.all_rows(place))
            stream.skip_to_end()
            stream.record(Abandoned(reason))
            await stream.committed()

    def is_sound(self, part: str) -> bool:
        if part not in self._sound_parts:
            if not sha256(self.store.part(part)).hexdigest().startswith(part):
                return False
            self._sound_parts.add(part)
        return True


class Stream:
    """The events of one place, in an order that the program alone decides."""

    def __init__(self, journal: Journal, place: Place, logged: Sequence[Row]) -> None:
        self.place = place
        self.link = b""
        self.seq = 0
        self.tallies: defaultdict[int, Tally] = defaultdict(Tally)
        self.timed = False
        """Whether replies are to store how long they took."""
        self.seconds = 0.0
        self.cleanups: list[Callable[[], Awaitable[None]]] = []
        """Run once the stream's work has ended, however it ended."""
        self.doubts: dict[object, Callable[[], int | None]] = {}
        """Each may give a position from which results must not stand if the work is suspended."""
        self.store = journal.store
        self._journal = journal
        self._log = journal.log
        self._logged = logged
        self._is_new = True
        self._peeked: tuple[int, Event] | None = None
        self._requests: defaultdict[int, Requests] = defaultdict(Requests)
        self._recent: deque[tuple[int, bytes]] = deque(maxlen=4)
        self._void = void_positions(logged)
        self._skip_void()

    def record(self, event: Event) -> None:
        """Add a result that the program computed, or check it against the one logged."""
        body = encode(event)
        if self.seq >= len(self._logged):
            return self._append(event, body)
        row = self._intact_row()
        if row.body != body and decode(row.body) != decode(body):
            raise self._differs(f"the event `{kind_of(event)}` differs", row.body, body)
        return self._pass(row)

    def note(self, operation: Event, place: Place | None = None) -> None:
        if self._log:
            self._log.note(place or self.place, operation)

    def skip_to_end(self) -> None:
        """Pass the rest of the log, checking only that it is intact."""
        while self.seq < len(self._logged):
            self._pass(self._intact_row())

    def take_back_what_is_doubted(self) -> None:
        doubted = [seq for doubt in self.doubts.values() if (seq := doubt()) is not None]
        if self._log and doubted:
            self.skip_to_end()
            if min(doubted) < self.seq:
                self.record(Rewound(min(doubted)))

    def keep(self, name: str, part: bytes) -> None:
        """Store a part, no later than the next event."""
        assert self._log
        self._log.keep(name, part)

    def committed(self) -> Awaitable[None]:
        return self._log.committed() if self._log else checkpoint()

    def upcoming(self) -> Event | None:
        """The next logged event, which the program has yet to reach."""
        if self.seq >= len(self._logged):
            return None
        if self._peeked is None or self._peeked[0] != self.seq:
            self._peeked = self.seq, decode(self._intact_row().body)
        return self._peeked[1]

    def failures_before_resume(self) -> list[Failed]:
        """An earlier session's attempts at the effect that is now due. They are given once."""
        is_due, self._is_new = self._is_new and self.seq == len(self._logged), False
        return self.store.latest_failures(self.place) if is_due else []

    async def effect(
        self,
        seat: int,
        parts: list[bytes],
        tail: bytes,
        perform: Callable[[Request], Awaitable[EffectT]],
    ) -> EffectT:
        """Return the logged answer to this very request, or perform it and log the answer.

        `perform` awaits `committed()` before anything leaves the process.
        """
        requests = self._requests[seat]
        digest = requests.advance(parts, tail)
        if (event := self.upcoming()) is not None:
            self._check_request(event, seat, digest)
            self._pass(self._logged[self.seq])
            self._journal.checked_calls += isinstance(event, Replied)
        elif self._log:
            pieces = requests.pieces(self._recent, self._log.keep)
            self._log.open_effects += 1
            try:
                event = await perform(Request(requests.body(), digest, pieces, seat))
            except Exception:
                requests.retract()
                raise
            finally:
                self._log.open_effects -= 1
            self._append(event, encode(event))
            self._log.flush()
        else:
            raise EndOfLog(self.place, self.seq)
        effect = cast(EffectT, event)
        for call in effect.calls:
            self.tallies[seat].add(call.usage, call.usd)
            self.seconds += call.seconds
        return effect

    def expect_end(self, otherwise: str) -> None:
        if self.seq < len(self._logged):
            raise self._differs(otherwise, self._logged[self.seq].body, b"")

    def _append(self, event: Event, body: bytes) -> None:
        if not self._log:
            raise EndOfLog(self.place, self.seq)
        self.link = chain(self.link, body)
        self._log.append(self.place, self.seq, kind_of(event), self.link, body)
        self._recent.appendleft((self.seq, body))
        self.seq += 1

    def _pass(self, row: Row) -> None:
        self.link = row.link
        self._recent.appendleft((self.seq, row.body))
        self.seq += 1
        self._journal.checked_events += 1
        self._skip_void()

    def _skip_void(self) -> None:
        while self.seq in self._void:
            self.link = self._intact_row().link
            self.seq += 1
            self._journal.checked_events += 1

    def _intact_row(self) -> Row:
        return intact(self._logged[self.seq], self.place, self.seq, self.link)

    def _check_request(self, event: Event, seat: int, digest: str) -> None:
        now = self._requests[seat]
        if not isinstance(event, Effect) or event.seat != seat:
            logged = self._logged[self.seq].body
            raise self._differs("a request is made where the log has none", logged, now.body())
        sound = self._journal.is_sound
        if event.request != digest or not all(
            sound(piece.part) for piece in event.parts if isinstance(piece, Stored)
        ):
            rows = [row for row in self._logged[: self.seq + 1] if row.seq not in self._void]
            *_, (_, _, parts) = rebuild(rows, self._journal.store.part)
            raise self._differs("the request differs", b"".join(parts), now.body())

    def _differs(self, reason: str, logged: bytes, now: bytes) -> Divergence:
        unequal = (at for at, (a, b) in enumerate(zip(logged, now, strict=False)) if a != b)
        start = max(next(unequal, min(len(logged), len(now))) - _SHOWN_CHARS // 2, 0)
        sides = (
            ("…" if start else "") + side[start : start + _SHOWN_CHARS].decode(errors="replace")
            for side in (logged, now)
        )
        return Divergence(self.place, self.seq, reason, *sides)


def intact(row: Row, place: Place, seq: int, link_before: bytes) -> Row:
    """Raises Divergence unless the row is the one that was written at this position."""
    if row.seq != seq:
        raise Divergence(place, seq, "this event is missing from the log")
    link = chain(link_before, row.body)
    if link != row.link or not row.body.startswith(b'{"kind":"%b"' % row.kind.encode()):
        raise Divergence(
            place,
            seq,
            "this event was altered after it was written",
            f"digest {(row.link or b'').hex()}",
            f"digest {link.hex()} of {row.body[:_SHOWN_CHARS].decode(errors='replace')}",
        )
    return row

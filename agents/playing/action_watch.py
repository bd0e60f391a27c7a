"""Stops a run whose model gives no usable action, before that is scored or has cost much.

This is the net for forms of reply that nobody foresaw. Until each model has acted once, only a
few episodes go ahead. Replies that are in doubt when the run stops are taken back.
"""

from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar, cast

import anyio

from ...engine.errors import Suspension
from ...engine.history.sanitise import Sanitiser
from ...engine.log.events import MODELS, Place, Proved
from ...engine.log.journal import Stream
from ...engine.spending.cap import Traffic
from ..models.config.routes import Route
from ..models.conversation import Caller
from ..models.wire.base import Reply

T = TypeVar("T")

_EPISODES_AHEAD = 3
_LONGEST_HOLD_S = 1.0
"""Beside a model's own delay. Since each hold ends, a slow model blocks no other."""
_QUIET_S = 0.1
_SAMPLE_CHARS = 300
# When to stop: misses in a row that came after feedback, and the most of them in one episode.
_IF_NEW = 10, 4
_IF_RELIABLE = 30, 10
_IF_OFTEN_FAULTY = 100, 100
_ACTIONS_TO_BE_RELIABLE = 100


class _Record:
    """How one model has done in this process."""

    def __init__(self, route: Route, has_acted: bool) -> None:
        self.route = route
        self.has_acted = has_acted
        self.actions = self.misses = self.asking = self.replies = 0
        self.misses_since = self.repeated_since = 0
        """Since its last action: all misses, and those that followed one in the same episode."""
        self.ahead: set[Place] = set()
        self.sample = Reply("stop")
        self.has_failed = False

    @property
    def limits(self) -> tuple[int, int]:
        if not self.has_acted:
            return _IF_NEW
        is_reliable = self.actions >= max(_ACTIONS_TO_BE_RELIABLE, 10 * self.misses)
        return _IF_RELIABLE if is_reliable else _IF_OFTEN_FAULTY


class ActionWatch:
    def __init__(self, traffic: Traffic, logged: Iterable[Proved]) -> None:
        self.traffic = traffic
        self._proved = set(logged)
        self._records: dict[Route, _Record] = {}
        self._new: set[_Record] = set()
        self._held_until = 0.0
        self._changed = anyio.Event()

    def seat(self, caller: Caller) -> "WatchedSeat":
        """The same for all the players that a model has in one seat of one stream."""
        route, stream = caller.route, caller.stream
        if route not in self._records:
            self._records[route] = _Record(route, _proof(route) in self._proved)
        if (key := (route, caller.seat)) not in stream.doubts:
            stream.doubts[key] = WatchedSeat(self, self._records[route], stream)
        return cast(WatchedSeat, stream.doubts[key])

    async def turn(self, record: _Record, place: Place) -> None:
        """Wait while other episodes find out whether the study's models can play."""
        if not record.has_acted and record not in self._new:
            self._new.add(record)
            self.hold(0)
        while self._new and not self.traffic.stopped:
            if not record.has_acted and len(record.ahead) < _EPISODES_AHEAD:
                record.ahead.add(place)
            left_s = self._held_until - anyio.current_time()
            if left_s <= 0 or any(place in new.ahead for new in self._new):
                return
            with anyio.move_on_after(left_s):
                await self._changed.wait()

    def hold(self, reply_s: float) -> None:
        until = anyio.current_time() + _LONGEST_HOLD_S + 2 * reply_s
        self._held_until = max(self._held_until, until)

    def wake(self, record: _Record) -> None:
        if record.has_acted:
            self._new.discard(record)
        self._changed.set()
        self._changed = anyio.Event()

    def stop(self, record: _Record, reason: str) -> Suspension:
        record.has_failed = True
        self.traffic.stop(reason)
        self.wake(record)
        return Suspension(reason)


class WatchedSeat:
    """One model in one seat of one stream."""

    def __init__(self, watch: ActionWatch, record: _Record, stream: Stream) -> None:
        self._watch, self._record, self._stream = watch, record, stream
        self._misses = 0
        self._first_miss_at = self._asked_at = self._actions_at_last_miss = 0
        self._reply_s = 0.0

    def __call__(self) -> int | None:
        """The position from which the stream's results are in doubt, if any are."""
        record = self._record
        is_doubted = self._misses and (record.has_failed or not record.has_acted)
        return self._first_miss_at if is_doubted else None

    async def ask(self, ask: Callable[[], Awaitable[T]]) -> T:
        record = self._record
        self._asked_at = self._stream.seq
        record.asking += 1
        try:
            if self._stream.upcoming() is None:
                await self._watch.turn(record, self._stream.place)
            if record.has_acted:  # Only a model that has yet to act is waited for.
                return await ask()
            began = anyio.current_time()
            reply = await ask()
            self._reply_s = anyio.current_time() - began
            return reply
        except Suspension as stop:
            # What a model cannot do once, it will not do in the other trials.
            if not record.has_acted and getattr(stop, "is_of_the_model", False):
                raise self._watch.stop(record, str(stop)) from None
            self._step_aside()
            raise
        finally:
            record.asking -= 1
            record.replies += 1

    def acted(self) -> None:
        record = self._record
        record.actions += 1
        record.misses += record.misses_since
        self._misses = record.misses_since = record.repeated_since = 0
        if not record.has_acted:
            record.has_acted = True
            self._stream.note(_proof(record.route), MODELS)
            self._watch.wake(record)

    def missed(self, reply: Reply) -> None:
        record = self._record
        if record.has_acted and reply.finish in ("length", "refusal"):
            return  # That is surely the model's own doing.
        self._first_miss_at = self._first_miss_at if self._misses else self._asked_at
        record.repeated_since += self._misses > 0
        self._misses += 1
        record.misses_since += 1
        record.sample, self._actions_at_last_miss = reply, record.actions
        if not record.has_acted:
            self._watch.hold(self._reply_s)
        repeated, in_one_episode = record.limits
        is_live = self._stream.upcoming() is None
        if is_live and record.repeated_since >= repeated and self._misses >= in_one_episode:
            raise self._stopped()

    async def end(self) -> None:
        """A game that ended on a miss waits to be scored until others show whose fault it was."""
        record, replies = self._record, -1
        self._step_aside()
        in_a_row = record.limits[0]
        if self._misses < (2 if record.limits is _IF_OFTEN_FAULTY else 1):
            return
        while record.actions == self._actions_at_last_miss:
            self._watch.traffic.check()
            is_quiet, replies = not record.asking and replies == record.replies, record.replies
            if is_quiet and record.has_acted and record.misses_since < in_a_row:
                return
            if is_quiet or (not record.has_acted and record.repeated_since >= in_a_row):
                raise self._stopped()
            await anyio.sleep(_QUIET_S)

    def _step_aside(self) -> None:
        if self._stream.place in self._record.ahead:
            self._record.ahead.remove(self._stream.place)
            self._watch.wake(self._record)

    def _stopped(self) -> Suspension:
        record = self._record
        return self._watch.stop(
            record,
            f"{record.route.settings.id} gave no usable action in {record.misses_since:,} "
            f"replies in a row, and they are not scored. {_diagnosis(record)} To measure such "
            "a model as it is, set score_no_action = true for its agent.",
        )


def _diagnosis(record: _Record) -> str:
    """A reply that held no usable action, and the likely cure."""
    reply, actions = record.sample, record.route.actions
    said = " ".join([reply.text, *(f"{call.name} {call.arguments}" for call in reply.calls)])
    if record.has_acted:
        cure = "It played before, so check whether its server has changed."
    elif reply.finish == "length":
        cure = "It was cut off, so raise the model's max_tokens."
    elif actions == "tools" and not reply.calls and reply.finish != "refusal":
        cure = 'Turn on tool calls at its server, or set the model\'s actions = "json".'
    else:
        other = "text" if actions == "json" else "json"
        cure = f'Set the model\'s actions = "{other}", or choose another model.'
    return f"One reply was {Sanitiser()(said.strip())[:_SAMPLE_CHARS]!r}. {cure}"


def _proof(route: Route) -> Proved:
    return Proved(route.settings.id, route.actions)

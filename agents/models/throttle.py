"""An endpoint's one queue: which call goes next, and when.

The oldest conversation goes first, and keeps its place from one call to the next. So few are in
play at once, and each finds its prompt still in the cache.
"""

import asyncio
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from heapq import heappop, heappush
from itertools import count
from math import inf
from time import monotonic

from msgspec import Struct

from ...engine.errors import Suspension
from ...engine.log.events import Place
from ...engine.log.journal import Stream
from ...engine.log.usage import Usage
from ...engine.printing import duration
from ...engine.study.settings import Model
from .places import Attempt, Places
from .rates import Rates, Share
from .shared_window import SharedWindow
from .slot_order import MOST_SLOTS, SlotOrder

_SHORTEST_PAUSE_S = 0.02
_LONGEST_OWN_PAUSE_S = 5.0
_LOOK_UP_EVERY_S = 0.25
_SHORTEST_KEEP_S = 0.1
_KEEP_PER_LATENCY = 0.1
_CONVERSATIONS_REMEMBERED = 20_000
_MOST_TAKING_TURNS = 64
_URGENT, _IN_PLAY, _NEW = range(3)

_serials = count()


class _Conversation(Struct):
    """The calls of one stream."""

    serial: int
    left_at: float = inf
    is_prompt: bool = True
    """Whether its latest call came soon after the reply before."""
    kept: "tuple[Turn, asyncio.TimerHandle] | None" = None
    """The call whose place is kept for the next, and the timer that frees it."""


class Turn(Struct, eq=False):
    """One call's way through the queue, over all of its attempts."""

    stream: Stream
    model: str
    rates: Rates
    size_bytes: int
    prompt_tokens: int
    """An estimate."""
    check: Callable[[], None]
    """Raises if there is no more reason to wait."""
    serial: int = 0
    """Its conversation's, which is lower for an older one."""
    is_first: bool = False
    """Of its conversation."""
    is_urgent: bool = False
    refusals: int = 0
    shares: list[Share] = []
    attempt: Attempt | None = None
    is_answered: bool = False

    @property
    def keep_s(self) -> float:
        """How long its place is kept for the conversation's next call."""
        return max(_SHORTEST_KEEP_S, _KEEP_PER_LATENCY * self.rates.latency_s)


_Waiter = tuple[tuple[int, int], int, Turn, asyncio.Future[None]]


class Throttle:
    def __init__(self, most: int) -> None:
        self.places = Places(most)
        self._windows: dict[str, SharedWindow] = {}
        """By model, since one address may serve several."""
        self._orders: dict[str, SlotOrder] = {}
        self.sent_in_all = 0
        self._most, self._taken = most, 0
        self._rates: dict[tuple[str, object], Rates] = {}
        self._waiters = defaultdict[Rates, list[_Waiter]](list)
        """By model, so that one which is out of allowance holds up no other."""
        self._conversations = OrderedDict[Place, _Conversation]()
        self._timer: asyncio.TimerHandle | None = None
        self._resume_at = self._own_pause_s = 0.0

    def rates(self, model: Model) -> Rates:
        given = model.requests_per_minute, model.tokens_per_minute
        return self._rates.setdefault((model.id, given), Rates(*given))

    def share_window(self, model: str, tokens: int | None) -> None:
        """Take it that a model's calls can hold no more than so many tokens together."""
        if tokens:
            window = self._windows.setdefault(model, SharedWindow(tokens))
            window.tokens = min(window.tokens, tokens)

    def keep_slots_apart(self, model: str) -> None:
        if self._most <= MOST_SLOTS:
            self._orders.setdefault(model, SlotOrder())

    @property
    def is_open(self) -> bool:
        """Whether a call may go now. It may have got its place before the limit fell."""
        return self.places.in_flight < self.places.limit and self._resume_at <= monotonic()

    def waits(self) -> Iterator[str]:
        """What holds calls back, other than the calls in flight."""
        now = monotonic()
        for (model, _), rates in self._rates.items():
            if not (waiters := self._waiters.get(rates)):
                continue
            held = f"{model}: {len(waiters):,} wait"
            if self._resume_at > now:
                yield f"{held} {duration(self._resume_at - now)} after a refusal"
            elif limit := rates.awaited(waiters[0][2].size_bytes, now):
                yield f"{held} for {limit}"
            elif self._taken < self.places.limit and not self._has_room(waiters[0][2]):
                tokens = self._windows[model].tokens
                yield f"{held} for room in a shared window of {tokens:,} tokens"

    async def enter(self, turn: Turn) -> None:
        now, place = monotonic(), turn.stream.place
        turn.attempt, turn.is_answered = None, False
        rank = (_URGENT, 0) if turn.is_urgent else (_NEW, place.round)
        if conversation := self._conversations.get(place):
            if not turn.is_urgent:
                conversation.is_prompt = now - conversation.left_at <= turn.keep_s
                if conversation.kept or not (self._waiters and self._are_few_waiting()):
                    rank = _IN_PLAY, conversation.serial
            self._free(conversation)
        if not self._waiters and self._wait_s(turn, now) <= 0:
            return self._take(turn)
        waiter = asyncio.get_running_loop().create_future()
        heappush(self._waiters[turn.rates], (rank, next(_serials), turn, waiter))
        self._admit()
        try:
            return await waiter
        except asyncio.CancelledError:
            if not waiter.cancelled() and not waiter.exception():
                self.leave(turn)
            raise

    def leave(self, turn: Turn) -> None:
        turn.rates.calls -= 1
        if turn.shares and not turn.attempt:
            turn.rates.settle(turn.shares, None)
        if conversation := self._conversations.get(turn.stream.place):
            conversation.left_at = monotonic()
            is_wanted = self._waiters or self._windows or self._orders
            if is_wanted and turn.is_answered and self._may_keep(conversation):
                later = asyncio.get_running_loop().call_later
                conversation.kept = turn, later(turn.keep_s, self._pass_on, conversation)
                return
        self._give_back(turn)
        self._admit()

    def sending(self, turn: Turn) -> Attempt:
        self.sent_in_all += 1
        turn.attempt = attempt = self.places.sending(monotonic())
        if turn.shares:
            turn.rates.settle(turn.shares, attempt.sent_at)
            self._admit()
        return attempt

    def answered(self, turn: Turn, headers: Mapping[str, str], usage: Usage | None) -> None:
        now, attempt = monotonic(), turn.attempt
        assert attempt
        turn.is_answered, turn.refusals = True, 0
        if attempt.sent_at >= self._resume_at:
            self._own_pause_s = 0.0
        turn.rates.took(now - attempt.sent_at)
        self.places.answered(attempt, now)
        turn.rates.read(headers, turn.shares, attempt.sent_at)
        if turn.rates.allowances:
            turn.rates.used(turn.shares, turn.size_bytes, usage, now)
        if usage and (window := self._windows.get(turn.model)):
            window.replied(turn, usage)
        if usage and (order := self._orders.get(turn.model)):
            order.replied(usage)

    def refused(self, turn: Turn, pause_s: float, is_full: bool) -> None:
        """Take a 429 that asks for this pause. `is_full` is for one that cannot be a stray."""
        now, attempt, others = monotonic(), turn.attempt, self._taken - 1
        assert attempt
        turn.refusals += 1
        turn.rates.refused()
        if self.places.is_stray(attempt, turn.refusals) and not is_full:
            # With no other call to show that the endpoint is open, it is taken at its word.
            if not others:
                self._resume_at = max(self._resume_at, now + pause_s)
        elif not self.places.cut(min(others, attempt.level - 1), now):
            if attempt.sent_at >= self._resume_at:
                doubled_s = min(2 * self._own_pause_s, _LONGEST_OWN_PAUSE_S)
                self._own_pause_s = doubled_s or _SHORTEST_PAUSE_S
            self._resume_at = max(self._resume_at, now + max(pause_s, self._own_pause_s))

    def _may_keep(self, conversation: _Conversation) -> bool:
        if conversation.kept or not conversation.is_prompt or self._taken > self.places.limit:
            return False
        own = _IN_PLAY, conversation.serial
        return not self._are_few_waiting() and all(
            own < waiters[0][0] for waiters in self._waiters.values()
        )

    def _are_few_waiting(self) -> bool:
        """A few take turns with the rest, as their waits are short and they would finish alone.

        Not at a server with a queue or with known places, which may cache one in each.
        """
        waiting = sum(map(len, self._waiters.values()))
        is_own = self.places.limit >= self._most or self.places.has_a_queue or self._windows
        return not is_own and waiting <= min(self._taken, _MOST_TAKING_TURNS)

    def _free(self, conversation: _Conversation) -> None:
        if conversation.kept:
            (turn, timer), conversation.kept = conversation.kept, None
            timer.cancel()
            self._give_back(turn)

    def _give_back(self, turn: Turn) -> None:
        self._taken -= 1
        if window := self._windows.get(turn.model):
            window.turns.discard(turn)
        if order := self._orders.get(turn.model):
            order.turns.discard(turn)

    def _pass_on(self, conversation: _Conversation) -> None:
        self._free(conversation)
        self._admit()

    async def _forget(self, place: Place) -> None:
        if conversation := self._conversations.pop(place, None):
            self._pass_on(conversation)

    def _take(self, turn: Turn) -> None:
        self._taken += 1
        turn.rates.calls += 1
        turn.shares = turn.rates.promise(turn.size_bytes) if turn.rates.allowances else []
        place = turn.stream.place
        if not (conversation := self._conversations.get(place)):
            conversation = self._conversations[place] = _Conversation(next(_serials))
            turn.is_first = True
            turn.stream.cleanups.append(partial(self._forget, place))
            if len(self._conversations) > _CONVERSATIONS_REMEMBERED:
                self._conversations.popitem(last=False)  # A Ray worker's stream ends unseen.
        turn.serial = conversation.serial
        if window := self._windows.get(turn.model):
            window.turns.add(turn)
        if order := self._orders.get(turn.model):
            order.turns.add(turn)

    def _wait_s(self, turn: Turn, now: float) -> float:
        """How long a call must wait at least. Infinite if it is for another to end."""
        if self._resume_at > now:
            return self._resume_at - now
        if self._taken >= self.places.limit:
            wait_s = self.places.widen(now)
            if self._taken >= self.places.limit:
                return wait_s
        if self._windows and not self._has_room(turn):
            return inf
        if turn.rates.allowances:  # These space calls out, so they cannot also be ordered.
            return turn.rates.wait_s(turn.size_bytes, now)
        if order := self._orders.get(turn.model):
            is_first = turn.stream.place not in self._conversations
            return order.wait_s(is_first, turn.rates.latency_s, now)
        return 0

    def _has_room(self, turn: Turn) -> bool:
        window, begun = self._windows.get(turn.model), self._conversations.get(turn.stream.place)
        return not window or window.has_room(turn.prompt_tokens, begun.serial if begun else inf)

    def _admit(self) -> None:
        if not self._waiters:
            return
        now, soonest_s, ready = monotonic(), inf, dict(self._waiters)
        while ready:
            rates = min(ready, key=lambda each: ready[each][0])
            *_, turn, waiter = ready[rates][0]
            if not waiter.done():
                if (wait_s := self._wait_s(turn, now)) <= 0:
                    self._take(turn)
                    waiter.set_result(None)
                elif not _has_failed(turn, waiter):
                    soonest_s = min(soonest_s, wait_s)
                    del ready[rates]
                    continue
            heappop(ready[rates])
            if not ready[rates]:
                del ready[rates], self._waiters[rates]
        if self._timer:
            self._timer.cancel()
        if soonest_s < inf:
            wait_s = min(max(soonest_s, 0.001), _LOOK_UP_EVERY_S)
            self._timer = asyncio.get_running_loop().call_later(wait_s, self._admit)


def _has_failed(turn: Turn, waiter: asyncio.Future[None]) -> bool:
    try:
        turn.check()
    except Suspension as suspension:
        waiter.set_exception(suspension)
    return waiter.done()

"""Performs one model's calls, within every limit, and logs what each attempt may have cost."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from itertools import count
from time import monotonic

from msgspec import Raw, Struct
from msgspec.structs import replace

from ...engine.errors import Suspension
from ...engine.log.events import MODELS, Failed, Lengths, Replied
from ...engine.log.journal import Request, Stream
from ...engine.plugins.watchdog import held_s
from ...engine.spending.cap import Traffic
from .billing import Billing, may_be_billed
from .config.keys import Scrubber
from .config.routes import Route
from .output_limits import Room
from .places import Attempt
from .reply_checks import Expected, fault_in
from .retry import RetryPolicy
from .served import ServedModels
from .throttle import Throttle, Turn
from .transport import Transport
from .wire.base import Reply, valid_json
from .wire.base import count as count_of
from .wire.errors import Cause, ProviderError, advised, failure, rejects_tools

_AHEAD_OF_ALL = -1, 0
_OF_ONE_REQUEST = (
    "filtered",
    "mangled",
    "unusable",
    "output_limit",
    "context_overflow",
    "bad_request",
)
_OF_ALL_REQUESTS = ("quota_or_auth", "no_such_model", "other_model")
_EXPLAINED = {
    "filtered": "the provider's content filter stopped this call each time ({})",
    "mangled": "{}. Check the server's parser for tool calls",
    "context_overflow": "{} (nothing more can be trimmed). Give the model a larger window",
    "no_such_model": "{} The model may have been retired. Check its id and base_url",
}


class Call(Struct):
    """One call to be made."""

    stream: Stream
    agent: str
    request: Request
    fields: dict[str, object]
    expected: Expected = Expected()
    reject: Callable[[Reply], str | None] | None = None
    """Says why a reply will not do. Such a reply is billed, but is no result."""
    room: Room | None = None
    """None if its caller cannot change its output limit."""
    sent_at: float = 0.0
    attempt: int = 0
    """Its latest attempt, counted among all of the client's."""
    failure: ProviderError | None = None
    """Why the latest attempt failed."""
    headers: tuple[tuple[str, str], ...] = ()
    """Further headers, which never replace the model's own."""
    response: tuple[int, bytes] = (0, b"")
    """The latest status and body as they came, keys included."""

    @property
    def is_redraw(self) -> bool:
        return bool(self.room and self.room.cut_at)


class CallFailed(Suspension):
    """A call that has had its attempts. Its caller may know a way round the cause."""

    def __init__(self, model: str, error: ProviderError) -> None:
        self.cause: Cause = error.cause
        self.objection, self.status = error.message, error.status
        self.tokens = error.tokens
        self.lasting = error.cause in _OF_ONE_REQUEST
        self.is_of_the_model = error.cause not in ("retry", "rate_limit", "filtered")
        """Whether, from a model that has yet to play, it shows that the model cannot."""
        told = _EXPLAINED.get(error.cause, "{}").format(error.message)
        if error.cause == "bad_request" and rejects_tools(error.message):
            told += ' Turn on tool calls at the server, or set the model\'s actions = "json".'
        super().__init__(f"{model}: {told}")


class Client:
    def __init__(
        self,
        route: Route,
        traffic: Traffic,
        throttle: Throttle,
        variables: Mapping[str, str],
        secrets: Collection[str],
        served: ServedModels,
        lengths: Lengths,
    ) -> None:
        settings = route.settings
        self._retries = RetryPolicy(settings)
        self._billing = Billing(route, traffic.budget, self._retries.deadline_s, lengths)
        self.capped = self._billing.capped
        self._route = route
        self._id = settings.id
        self._traffic = traffic
        self._throttle = throttle
        self.scrubber = Scrubber(secrets)
        self._variables = variables
        self._transports: dict[tuple[tuple[str, str], ...], Transport] = {}
        self._transport(())
        self._rates = throttle.rates(settings)
        throttle.share_window(self._id, settings.shared_window_tokens)
        if route.provider.server == "llama.cpp":
            throttle.keep_slots_apart(self._id)
        self._served = served
        self._halted: str | None = None
        self._states_endings = False
        self.refuses_system_role = False
        self._attempts = count()
        self._pending: set[int] = set()

    async def close(self) -> None:
        for transport in self._transports.values():
            await transport.close()

    def _transport(self, further: tuple[tuple[str, str], ...]) -> Transport:
        if further not in self._transports:
            headers = dict(further) | self._route.credentials(self._variables).headers
            self._transports[further] = Transport(self._route.url, headers, self._variables)
        return self._transports[further]

    async def call(self, call: Call) -> tuple[Replied, Reply]:
        sizes = len(call.request.body), call.expected.likely_tokens
        turn = Turn(call.stream, self._id, self._rates, *sizes, partial(self._check, call))
        try:
            try:
                return await self._attempt(call, turn)
            except ProviderError as first:
                return await self._retries.again(call, first, partial(self._attempt, call, turn))
        except ProviderError as error:
            self._billing.check_refusal(call, error)
            failed = CallFailed(self._id, error)
            self.refuses_system_role |= error.cause == "no_system_role"
            # With no sign of life, the model's other calls need not each find that out.
            silent = self._retries.last_answer_at < call.sent_at
            if error.cause in _OF_ALL_REQUESTS or (silent and error.cause == "rate_limit"):
                self._halted = str(failed)
            # While an older attempt is in flight, the model may only be slow.
            if silent and all(attempt > call.attempt for attempt in self._pending):
                self._retries.gave_up(error)
            raise failed from None

    async def _attempt(self, call: Call, turn: Turn) -> tuple[Replied, Reply]:
        """Pass this model's own limits first, so that waiting on them holds up no other."""
        while True:
            # A retry's deadline is running, and a person is waiting for their opponent.
            is_awaited = call.stream.place in self._traffic.awaited
            turn.is_urgent = bool(call.failure) or call.is_redraw or is_awaited
            await self._throttle.enter(turn)
            try:
                self._check(call)
                if answer := await self._admitted(call, turn):
                    return answer
            finally:
                self._throttle.leave(turn)

    def _check(self, call: Call) -> None:
        self._traffic.check()
        if self._halted:
            raise Suspension(self._halted)
        if outage := self._retries.outage:
            raise Suspension(f"{self._id}: {outage}")
        if call.failure and self._retries.left_s(call.sent_at) <= 0:
            raise Suspension(f"{self._id}: {call.failure.message}")

    async def _admitted(self, call: Call, turn: Turn) -> tuple[Replied, Reply] | None:
        """Send within the run's limits. None if the endpoint has narrowed or paused meanwhile."""
        traffic = self._traffic
        priority = _AHEAD_OF_ALL if turn.is_urgent else (call.stream.place.round, turn.serial)
        held = await self._billing.enter(call, priority)
        sending = False
        try:
            # Waiting inside the gate keeps the replies that a crash can lose within its limit.
            await call.stream.committed()
            self._check(call)
            if not (sending := self._throttle.is_open):
                return None
            traffic.in_flight[self._id] += 1
            return await self._exchange(call, turn, held)
        except ProviderError:
            raise
        except BaseException as error:
            if sending:
                self._failed(call, "abandoned", type(error).__name__, held, lost=True)
            raise
        finally:
            if sending:
                traffic.in_flight[self._id] -= 1
            elif self.capped:
                self._failed(call, "unsent", "", held)
            self._billing.leave(call)

    async def _exchange(self, call: Call, turn: Turn, held: float) -> tuple[Replied, Reply]:
        route, throttle, status = self._route, self._throttle, 0
        alone_until = throttle.sent_in_all + 1 if not throttle.places.in_flight else None
        attempt, held_before_s = throttle.sending(turn), held_s()
        sent_at = attempt.sent_at
        call.sent_at = call.sent_at or sent_at
        try:
            status, headers, body = await self._post(call, attempt)
            call.response = status, body
            body, reply = self._read(call, status, headers, body)
        except ProviderError as error:
            error.message = self.scrubber.message(error.message)
            # llama.cpp's conversations share one window, which may only be full of the others.
            if is_full := error.is_of_a_shared_window and throttle.sent_in_all != alone_until:
                error.cause = "rate_limit"
                known = route.settings.shared_window_tokens
                throttle.share_window(self._id, known or route.window_tokens)
            if error.cause == "rate_limit":
                throttle.refused(turn, min(error.delay_s or 0, self._retries.deadline_s), is_full)
            self._take_failure(call, error, held, may_be_billed(error, status))
            raise
        usd = self._billing.cost(call, reply)
        fault = self._billing.fault_of_length(call, reply, self._fault_in(call, reply, len(body)))
        throttle.answered(turn, headers, reply.usage)
        took_s = max(monotonic() - sent_at - (held_s() - held_before_s), 0.0)
        self._traffic.slowest_reply_s = max(self._traffic.slowest_reply_s, took_s)
        if not (fault and fault.cause == "retry"):
            self._retries.answered()
        self._traffic.retrying.pop(self._id, None)
        if fault:
            fault.message = self._traffic.retrying[self._id] = self.scrubber.message(fault.message)
            call.failure = fault
            # With no count of its tokens, it is like any other attempt that may have been billed.
            is_lost = usd is None and not (reply.usage and reply.usage.input)
            cause = fault.cause if is_lost and fault.cause == "retry" else "rejected"
            failed = Failed(call.agent, self._id, cause, fault.message, reply.usage, usd, held)
            found = {"fault": fault.cause, "served": reply.served, "body": Raw(body)}
            found |= {"cut_at": fault.tokens} if fault.cause == "lowered_limit" else {}
            self._billing.failed(call, replace(failed, lost=cause != "rejected", **found))
            raise fault
        self._billing.replied(reply.usage, usd, held)
        event = call.request.answered(
            Replied,
            agent=call.agent,
            model=self._id,
            served=reply.served,
            protocol=route.wire.name,
            finish="stop" if reply.finish == "unfinished" else reply.finish,
            usage=reply.usage,
            usd=usd,
            held_usd=held or 0,
            fields=call.fields,
            seconds=took_s if call.stream.timed else 0,
            body=Raw(body),
        )
        return event, reply

    def _fault_in(self, call: Call, reply: Reply, size_bytes: int) -> ProviderError | None:
        """Why a reply is not the agent's, if it is not."""
        route = self._route
        if change := self._served.change(
            route, reply.served, partial(call.stream.note, place=MODELS)
        ):
            return ProviderError("other_model", change)
        limit = count_of(call.fields.get(route.limit_field))
        if fault := fault_in(reply, route, limit, call.expected, size_bytes):
            return fault
        # Some servers never name an ending. At any other, a reply without one has broken off.
        if reply.ending is None and self._states_endings and not reply.calls:
            return ProviderError("retry", "the reply does not say that it has ended")
        self._states_endings |= reply.ending is not None
        if call.reject and (objection := call.reject(reply)):
            return ProviderError("unusable", objection)
        return None

    async def _post(self, call: Call, attempt: Attempt) -> tuple[int, Mapping[str, str], bytes]:
        timeout_s = min(self._route.settings.attempt_s, self._retries.left_s(call.sent_at))
        call.attempt = next(self._attempts)
        self._pending.add(call.attempt)
        try:
            return await self._transport(call.headers).post(call.request.body, timeout_s)
        finally:
            self._pending.remove(call.attempt)
            self._throttle.places.ended(attempt)

    def _read(
        self, call: Call, status: int, headers: Mapping[str, str], body: bytes
    ) -> tuple[bytes, Reply]:
        wire = self._route.wire
        if status != 200:
            told = valid_json(self.scrubber.body(body))
            raise advised(failure(status, told, self._route.provider.limit_code), headers)
        # A server may answer a request for a stream with a plain body.
        if "stream" in call.fields and not body.lstrip().startswith((b"{", b"[")):
            body = wire.assemble(body)
        body = valid_json(self.scrubber.body(body))
        reply = wire.read(body)
        return wire.compact(body), reply

    def _take_failure(self, call: Call, error: ProviderError, held: float, lost: bool) -> None:
        self._traffic.retrying[self._id] = error.message
        call.failure = error
        self._failed(call, error.cause, error.message, held, lost=lost)

    def _failed(
        self, call: Call, cause: str, message: str, held: float, lost: bool = False
    ) -> None:
        self._billing.failed(
            call, Failed(call.agent, self._id, cause, message, None, None, held, lost)
        )

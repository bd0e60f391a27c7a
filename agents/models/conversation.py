"""One conversation with a model. Each message is encoded once, and each reply is an effect."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from secrets import randbits
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ...engine.arena import Tool
from ...engine.errors import Suspension
from ...engine.log.events import Adapted, Replied, Trimmed
from ...engine.log.journal import Request, Stream
from ...engine.prompts import Prompts
from ...engine.seeds import derive
from .client import Call, CallFailed, Client
from .config.routes import WIRES, Route
from .output_limits import OtherLimit, Room
from .transcript import Transcript
from .wire.base import Reply, Setup, Text, ToolCall

# Each trim loses the provider's prompt cache, so it is rare and large.
_SHARE_KEPT = 0.6
_REPEATS_OF_A_CUT = 2
_TRIMS_ON_A_GUESS = 2
_UNTRIED = Room()
_TOO_SHORT = "too_short", "never_longer"

Objection = Callable[[Reply], str | None]


class Caller(Struct, frozen=True):
    """A model speaking for one agent in one stream."""

    route: Route
    client: Client | None
    """None in a replay."""
    stream: Stream
    prompts: Prompts
    agent: str
    seat: int = 0


class Conversation:
    def __init__(
        self,
        caller: Caller,
        system: str,
        first: Text,
        tools: Sequence[Tool] = (),
        schema: dict[str, Any] | None = None,
        choices: Sequence[Tool] = (),
        several_calls: bool = False,
    ) -> None:
        """`tools` are sent as such. `choices` are tools that the prompt describes instead."""
        route = caller.route
        fields = route.opening_fields(f"{derive(*caller.stream.place, caller.seat):x}")
        # Vendors allow them unasked, and some refuse the field. llama.cpp may need to be told.
        if several_calls and route.provider.server and route.wire.name != "messages":
            fields = {"parallel_tool_calls": True} | fields
        self._caller = caller
        self._wire = route.wire
        self.prompts = caller.prompts
        setup = Setup(route.model, system, tools, schema, fields)
        self._transcript = Transcript(route.wire, setup, first, caller.prompts.text("trimmed"))
        self._choices = tools or choices
        self._reply: Reply | None = None
        self._call_ids: set[str] = set()

    async def ask(self, reject: Objection | None = None, *, again: bool = False) -> Reply:
        """Get the next reply. `again` says that an answer to this very request was rejected."""
        stream, room = self._caller.stream, _UNTRIED
        failures: defaultdict[str, int] = defaultdict(int)
        limits = self._caller.route.latest_limits
        limit = limits.get(stream.place.purpose) if limits else None
        while True:
            logged = stream.upcoming()
            change = logged or self._change_ahead()
            if not isinstance(change, (Trimmed, Adapted)):
                if not logged and (earlier := stream.failures_before_resume()):
                    room = Room.left_by(earlier)
                fields = (
                    logged.fields if isinstance(logged, Replied) else self._fields(again, limit)
                )
                try:
                    reply = await self._call(fields, reject, room)
                except OtherLimit as other:
                    limit, room = other.args
                    if room == _UNTRIED:
                        limits[stream.place.purpose] = limit
                    continue
                except CallFailed as failed:
                    if further := room.after(failed.cause, failed.tokens):
                        room, again = further, again or failed.cause in _TOO_SHORT
                        continue
                    failures[failed.cause] += 1
                    if self._is_worth_repeating(failed, failures[failed.cause]):
                        continue
                    if not (change := self._change_after(failed, failures[failed.cause])):
                        self._keep_trims_through(failed, failures)
                        raise
                except Suspension as stop:
                    self._keep_trims_through(stop, failures)
                    raise
                else:
                    stream.doubts.pop(self, None)
                    return reply
            self.follow(change)

    def _keep_trims_through(self, stop: Suspension, failures: defaultdict[str, int]) -> None:
        """Through an outage, Ctrl-C or the cap, a trim that the server asked for still holds."""
        if not (stop.lasting or failures["bad_request"]):
            self._caller.stream.doubts.pop(self, None)

    def follow(self, change: Trimmed | Adapted) -> None:
        stream = self._caller.stream
        # If no reply comes after all, the next try is to have the whole text again.
        if isinstance(change, Trimmed) and (change.cause == "overflow" or change.longest_chars):
            stream.doubts.setdefault(self, partial(int, stream.seq))
        stream.record(change)
        if isinstance(change, Trimmed):
            self._transcript.trim(change)
        else:
            self._transcript.without_system_role()

    def _change_ahead(self) -> Trimmed | Adapted | None:
        client = self._caller.client
        if client and client.refuses_system_role and self._may_move_the_rules():
            return Adapted()
        return self._over_threshold()

    def _may_move_the_rules(self) -> bool:
        return self._transcript.has_system_role and not self._transcript.has_exchanges

    def _is_worth_repeating(self, failed: CallFailed, times: int) -> bool:
        if failed.cause == "output_limit":
            return times <= _REPEATS_OF_A_CUT and not self._caller.route.settings.max_tokens
        # A low count or a refusal that does not come again was not about the prompt's length.
        is_new_cut = failed.tokens and failed.tokens not in self._caller.route.counts.cut_to
        return times == 1 and bool(is_new_cut or self._may_be_an_overflow(failed))

    def _surely_fits(self) -> bool:
        window = self._caller.route.window_tokens
        return window is not None and 3 * self._transcript.tokens < window

    def _may_be_an_overflow(self, failed: CallFailed) -> bool:
        """In whatever words, if the server took this conversation while it was shorter."""
        is_refused = failed.cause == "bad_request" and failed.status in (200, 400, 422)
        return is_refused and self._transcript.has_exchanges and not self._surely_fits()

    def _change_after(self, failed: CallFailed, times: int) -> Trimmed | Adapted | None:
        if failed.cause == "context_overflow":
            if failed.tokens:
                self._caller.route.counts.take_cut(self._caller.stream, failed.tokens)
            return self._after_overflow()
        if self._may_be_an_overflow(failed) and times <= 1 + _TRIMS_ON_A_GUESS:
            return self._after_overflow()
        # A template that knows no system role finds the turns out of order from the start.
        is_of_roles = failed.cause == "no_system_role" or "must alternate" in failed.objection
        return Adapted() if is_of_roles and self._may_move_the_rules() else None

    def restate(self, text: str, calls: list[ToolCall]) -> None:
        """Have the last reply go back as the text and calls that it was read as."""
        assert self._reply
        message = self._wire.stating(text, calls)
        self._reply = replace(self._reply, text=text, calls=calls, message=message)

    def answer(self, results: Sequence[Text], text: Text = ()) -> None:
        """Answer the last reply: a result for each of its calls, then any further text."""
        assert self._reply
        ids = [self._unique(call.id) for call in self._reply.calls]
        echo = self._wire.echo(self._reply, ids)
        self._transcript.add(echo, list(zip(ids, results, strict=True)), text)

    def _after_overflow(self) -> Trimmed | None:
        return self._transcript.shortening(_SHARE_KEPT, "overflow")

    def _over_threshold(self) -> Trimmed | None:
        threshold = self._caller.route.context_tokens
        if threshold is None or (tokens := self._transcript.tokens) <= threshold:
            return None
        how = self._transcript.shortening(_SHARE_KEPT * threshold / tokens, "threshold")
        # Unless the user set the threshold, no text loses its middle while it may yet fit.
        route = self._caller.route
        may_fit = not route.settings.context_tokens and tokens <= (route.window_tokens or 0)
        return None if how and how.longest_chars and may_fit else how

    def _fields(self, again: bool, limit: int | None) -> dict[str, Any]:
        route = self._caller.route
        fields = route.passing_fields(limit)
        if again and route.settings.seed is not None:
            fields["seed"] = randbits(31)  # The same seed would bring the same reply.
        return fields

    async def _call(self, fields: dict[str, Any], reject: Objection | None, room: Room) -> Reply:
        caller = self._caller
        route, client, stream = caller.route, caller.client, caller.stream
        self._reply = None

        async def perform(request: Request) -> Replied:
            assert client
            expected = self._transcript.expected(self._choices, route.counts, self._surely_fits())
            call = Call(stream, caller.agent, request, fields, expected, reject, room)
            event, self._reply = await client.call(call)
            return event

        seed = route.settings.seed
        seed = None if seed is None else derive(seed, *stream.place, stream.seq) % 2**31
        tail = self._wire.tail(route.fixed_fields(seed) | fields)
        seq, is_live = stream.seq, client and not stream.upcoming()
        event = await stream.effect(caller.seat, self._transcript.parts, tail, perform)
        self._reply = self._reply or reply_of(event)
        self._transcript.counted(self._reply)
        if is_live and event.usage:
            route.counts.take(stream, seq, event.usage.input, self._transcript.size_bytes)
        return self._reply

    def _unique(self, call_id: str) -> str:
        while not call_id or call_id in self._call_ids:
            # Nine letters and digits, which even the strictest providers take.
            call_id = f"{derive(call_id, len(self._call_ids)):016x}"[-9:]
        self._call_ids.add(call_id)
        return call_id


def reply_of(event: Replied) -> Reply:
    if event.status != 200:  # In format 1, a filter's error was stored as a reply.
        return Reply("filtered")
    return WIRES[event.protocol].read(bytes(event.body))

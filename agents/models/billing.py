"""The money side of one model's attempts: what each holds under the cap, and what it cost."""

from math import inf
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ...engine.log.events import Failed, Reserved, Usage
from ...engine.spending.bill import Charge
from ...engine.spending.cap import Budget
from ...engine.spending.gate import Priority
from .config.routes import Route
from .output_limits import OtherLimit, OutputLimits
from .slow_start import SlowStart
from .transport import Unsent
from .wire.base import Reply
from .wire.errors import ProviderError

if TYPE_CHECKING:
    from .client import Call

_GATEWAY_TIME_OUTS = (504, 524)


class Billing:
    def __init__(self, route: Route, budget: Budget, deadline_s: float) -> None:
        self.capped = budget.cap_usd is not None
        self._route, self._budget = route, budget
        self._start = SlowStart(deadline_s)
        self._limits = OutputLimits(route, self.capped)
        self._is_limit_fixed = not self.capped
        self._markup = 1.0
        """The most by which a bill has exceeded the price of its tokens, as a factor."""
        self._excess_usd = 0.0
        """The most by which a bill has exceeded its worst case at that markup."""
        budget.count_unpriced(route.settings.id, route.tariff.cost)

    async def enter(self, call: "Call", priority: Priority) -> float:
        """Take a place among the run's calls, and return what the cap holds for this one.

        Raises OtherLimit if the request is to be made anew.
        """
        if not self.capped:
            if call.cut_at or not self._is_limit_fixed:
                self._check_limit(call)
            await self._budget.enter(priority)
            return 0.0
        # In order of arrival, so that a few calls which always fail do not pass for an outage.
        await self._start.enter(-bool(call.cut_at))
        try:
            held = await self._reserve(call, priority)
        except BaseException:
            self._start.leave()
            raise
        call.stream.note(Reserved(held))
        return held

    async def _reserve(self, call: "Call", priority: Priority) -> float:
        while True:
            self._check_limit(call)
            seen = self._markup, self._excess_usd
            held = self._markup * self._worst_case(call) + self._excess_usd
            await self._budget.enter(priority, held)
            if seen == (self._markup, self._excess_usd):
                return held
            self._budget.give_back(held)

    def _check_limit(self, call: "Call") -> None:
        if call.cut_at is None:
            return
        route, affordable = self._route, inf
        if self.capped and (usd_per_token := self._markup * route.tariff.output_usd):
            affordable = self._budget.spare_usd(self._start.limit) / usd_per_token
        limit = self._limits.choose(call.stream.place.purpose, affordable, call.cut_at)
        # A request that is made anew starts its attempts afresh, so a retry's limit only falls.
        may_change = not call.failure or (limit and limit < self._limit_of(call))
        if limit != call.fields.get(route.limit_field) and may_change:
            raise OtherLimit(limit)

    def _worst_case(self, call: "Call") -> float:
        """No tokeniser makes more than one token of a byte."""
        tokens, known = len(call.request.body), call.expected
        if known.last_count:
            # Some servers count only what they had not cached.
            tokens = min(tokens, max(known.last_count + known.new_bytes, tokens // 4))
        return self._route.tariff.worst_case(tokens, self._limit_of(call))

    def _limit_of(self, call: "Call") -> int:
        limit = call.fields.get(self._route.limit_field)
        return limit if isinstance(limit, int) else self._route.output_limit

    def leave(self) -> None:
        self._budget.leave()
        if self.capped:
            self._start.leave()

    def cost(self, call: "Call", reply: Reply) -> float | None:
        """What a reply cost, from which the cap learns what later calls may."""
        usd = self._route.tariff.cost(reply.usage, reply.tier) if reply.usd is None else reply.usd
        if self.capped and usd:
            self._markup = max(self._markup, self._markup_of(usd, reply.usage))
            excess_usd = usd - self._markup * self._worst_case(call)
            self._excess_usd = max(self._excess_usd, round(excess_usd, 9))
        return usd

    def _markup_of(self, usd: float, usage: Usage | None) -> float:
        listed = usage and usage.input and self._route.tariff.uncached(usage.input, usage.output)
        return round(usd / listed, 6) if listed else 1.0

    def replied(self, call: "Call", usage: Usage | None, usd: float | None, held: float) -> None:
        self._budget.settle(Charge("replied", usd=usd, held_usd=held))
        if usage:
            self._budget.input_tokens += usage.input
            self._budget.cached_tokens += usage.cache_read
        if self.capped or call.cut_at:
            purpose, tokens = call.stream.place.purpose, usage and usage.output
            self._limits.finished(purpose, tokens, self._limit_of(call), call.cut_at or 0)
            self._is_limit_fixed = False
            self._start.answered(is_usable=True)

    def failed(self, call: "Call", f: Failed) -> None:
        if f.fault == "output_limit" and self._limit_of(call) < self._route.output_limit:
            # Unlike the other cuts, this one is no reason to change max_tokens.
            f = replace(f, fault="lowered_limit", message="cut off at a limit that the cap lowered")
        call.stream.note(f)
        self._budget.settle(Charge("failed", f.cause, f.usage, f.usd, f.held_usd, f.lost))
        if f.lost:
            self._start.lost(f"{f.model}: {f.message}")
        elif f.cause == "rejected":
            self._start.answered(is_usable=False)


def may_be_billed(error: ProviderError, status: int) -> bool:
    """`status` is the response's own, or 0 if none came."""
    unanswered = status in (0, *_GATEWAY_TIME_OUTS) and error.cause == "retry"
    return status == 200 or (unanswered and not isinstance(error, Unsent))

"""The money side of one model's attempts: what each holds under the cap, and what it cost."""

from math import inf
from typing import TYPE_CHECKING

from ...engine.log.events import Failed, Lengths, Reserved
from ...engine.log.usage import Usage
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
    def __init__(self, route: Route, budget: Budget, deadline_s: float, known: Lengths) -> None:
        self.capped = budget.cap_usd is not None
        self._route, self._budget = route, budget
        self._start = SlowStart(deadline_s)
        self._limits = OutputLimits(route, known, self.capped)
        self._watches_lengths = self.capped or bool(known.default_limit)
        self._most_calls = 1
        """That have been in flight or waiting at once."""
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
            await self._budget.enter(priority)
            if self._watches_lengths and (other := self._other_limit(call)):
                self._budget.leave()
                raise other
            return 0.0
        # In order of arrival, so that a few calls which always fail do not pass for an outage.
        await self._start.enter(-call.is_redraw)
        try:
            held = await self._reserve(call, priority)
        except BaseException:
            self._start.leave()
            raise
        call.stream.note(Reserved(held))
        return held

    async def _reserve(self, call: "Call", priority: Priority) -> float:
        budget, start = self._budget, self._start
        while True:
            waiting = budget.waiting + start.waiting
            self._most_calls = max(self._most_calls, budget.active + waiting + 1)
            if other := self._other_limit(call):
                raise other
            seen = self._markup, self._excess_usd, self._least(call), self._limits.full
            held = self._markup * self._worst_case(call) + self._excess_usd
            await budget.enter(priority, held)
            if seen == (self._markup, self._excess_usd, self._least(call), self._limits.full):
                return held
            budget.give_back(held)

    def _least(self, call: "Call") -> int | None:
        return call.room and self._limits.least(call, self._affordable(call, 1))

    def _affordable(self, call: "Call", calls: int) -> float:
        """In output tokens, for each of so many calls like this one."""
        tariff = self._route.tariff
        spare_usd = self._budget.spare_usd(calls) / self._markup
        spare_usd -= tariff.worst_case(_most_input(call), 0)
        return spare_usd / tariff.output_usd if tariff.output_usd else inf

    def _other_limit(self, call: "Call") -> OtherLimit | None:
        if not call.room:
            return None
        limits, least = self._limits, self._least(call) if self.capped else None
        affordable = self._affordable(call, self._most_calls) if least else inf
        limit = limits.choose(call, least, affordable)
        before = limits.of(call)
        # A request that is made anew starts its attempts afresh, so a retry's limit seldom rises.
        may_stay = call.failure and least and least <= (before or inf) <= (limit or inf)
        return None if limit == before or may_stay else OtherLimit(limit, call.room)

    def check_refusal(self, call: "Call", error: ProviderError) -> None:
        """Raises OtherLimit if the call may only have asked for more room than the server has."""
        may_be_the_limit = error.cause in ("bad_request", "context_overflow") and error.status
        if may_be_the_limit and (room := self._limits.refused(call)):
            raise OtherLimit(self._limits.choose(call), room) from None

    def fault_of_length(
        self, call: "Call", reply: Reply, fault: ProviderError | None
    ) -> ProviderError | None:
        fault = self._limits.fault_in(call, reply, fault)
        if fault and fault.cause == "output_limit":
            self._watches_lengths = True
            self._limits.outgrown(call, fault.tokens)
        return fault

    def _worst_case(self, call: "Call") -> float:
        return self._route.tariff.worst_case(_most_input(call), self._limit_of(call))

    def _limit_of(self, call: "Call") -> int:
        return self._limits.of(call) or self._limits.unlimited_tokens

    def leave(self, call: "Call") -> None:
        self._budget.leave()
        if self.capped:
            self._start.leave()

    def cost(self, call: "Call", reply: Reply) -> float | None:
        """What a reply cost, from which the cap learns what later calls may."""
        usd = self._route.tariff.cost(reply.usage, reply.tier) if reply.usd is None else reply.usd
        if self._watches_lengths:
            self._limits.replied(call, reply)
        if self.capped and usd:
            if usd > self._worst_case(call):
                is_long = reply.usage and reply.usage.output > self._limit_of(call)
                how = "wrote past its output limit" if is_long else "billed more than its price"
                self._budget.overdrawn_by = f"{self._route.settings.id} {how}"
            self._markup = max(self._markup, self._markup_of(usd, reply.usage))
            excess_usd = usd - self._markup * self._worst_case(call)
            self._excess_usd = max(self._excess_usd, round(excess_usd, 9))
        return usd

    def _markup_of(self, usd: float, usage: Usage | None) -> float:
        listed = usage and usage.input and self._route.tariff.uncached(usage.input, usage.output)
        return round(usd / listed, 6) if listed else 1.0

    def replied(self, usage: Usage | None, usd: float | None, held: float) -> None:
        self._budget.settle(Charge("replied", usd=usd, held_usd=held))
        if usage:
            self._budget.input_tokens += usage.input
            self._budget.cached_tokens += usage.cache_read
        if self.capped:
            self._start.answered(is_usable=True)

    def failed(self, call: "Call", f: Failed) -> None:
        call.stream.note(f)
        self._budget.settle(Charge("failed", f.cause, f.usage, f.usd, f.held_usd, f.lost))
        if f.lost:
            self._start.lost(f"{f.model}: {f.message}")
        elif f.cause == "rejected":
            self._start.answered(is_usable=False)


def _most_input(call: "Call") -> int:
    """No tokeniser makes more than one token of a byte."""
    tokens, known = len(call.request.body), call.expected
    if not known.last_count:
        return tokens
    # Some servers count only what they had not cached.
    return min(tokens, max(known.last_count + known.new_bytes, tokens // 4))


def may_be_billed(error: ProviderError, status: int) -> bool:
    """`status` is the response's own, or 0 if none came."""
    unanswered = status in (0, *_GATEWAY_TIME_OUTS) and error.cause == "retry"
    return status == 200 or (unanswered and not isinstance(error, Unsent))

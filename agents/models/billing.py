"""The money side of one model's attempts: what each holds under the cap, and what it cost."""

from ...engine.log.events import Failed, Reserved
from ...engine.log.journal import Stream
from ...engine.spending.bill import Charge
from ...engine.spending.cap import Budget
from ...engine.spending.gate import Priority
from .config.routes import Route
from .transport import Unsent
from .wire.base import Reply
from .wire.errors import ProviderError

_GATEWAY_TIME_OUTS = (504, 524)


class Billing:
    def __init__(self, route: Route, budget: Budget) -> None:
        self.capped = budget.cap_usd is not None
        self._route, self._budget = route, budget
        budget.count_unpriced(route.settings.id, route.tariff.cost)

    async def enter(self, stream: Stream, body: bytes, priority: Priority) -> float:
        """Take a place among the run's calls, and return what the cap holds for this one."""
        route = self._route
        held = route.tariff.worst_case(len(body), route.output_limit) if self.capped else 0.0
        await self._budget.enter(priority, held)
        if self.capped:
            stream.note(Reserved(held))
        return held

    def leave(self) -> None:
        self._budget.leave()

    def cost(self, reply: Reply) -> float | None:
        return self._route.tariff.cost(reply.usage) if reply.usd is None else reply.usd

    def replied(self, usd: float | None, held: float) -> None:
        self._budget.settle(Charge("replied", usd=usd, held_usd=held))

    def failed(self, stream: Stream, f: Failed) -> None:
        stream.note(f)
        self._budget.settle(Charge("failed", f.cause, f.usage, f.usd, f.held_usd, f.lost))


def may_be_billed(error: ProviderError, status: int) -> bool:
    """`status` is the response's own, or 0 if none came."""
    unanswered = status in (0, *_GATEWAY_TIME_OUTS) and error.cause == "retry"
    return status == 200 or (unanswered and not isinstance(error, Unsent))

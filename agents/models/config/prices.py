"""What a model's calls cost. Unknown is None, never zero."""

import time
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import cache
from typing import TYPE_CHECKING

from ....engine.log.usage import Usage
from ....engine.study.settings import Price

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice, TieredPrices

_PROMPT_OVERHEAD_TOKENS = 1024
"""What a provider may add to a prompt for its chat template and tool instructions."""

SHUT_DOWN = {"openai/gpt-5", "openai/gpt-5-mini"}
"""Models that the price list has yet to mark as deprecated."""

Tiers = list[tuple[int, Price]]
"""Prices by the input size above which each applies, largest first."""


@cache
def listed(vendor: str | None, model: str) -> "ModelInfo | None":
    """A model's entry in the bundled price list, which needs no network."""
    if vendor is None:
        return None
    from genai_prices.data_snapshot import get_snapshot  # Half a second, so only when needed.

    try:
        return get_snapshot().find_provider_model(model, None, vendor, None)[1]
    except LookupError:
        return None


class Tariff:
    """The user's price if there is one, or else the listed price at the time of each call."""

    def __init__(
        self,
        price: Price | None,
        vendor: str | None,
        model: str,
        flex: str | None = None,
        asked: str | None = None,
    ) -> None:
        """`flex` is as in the provider's row, and `asked` is the service tier of the requests."""
        self._entry = None if price else listed(vendor, model)
        self._flex, self._asked = flex, asked
        self._tiers: Tiers = [(-1, price)] if price else []
        self._coming_tiers = self._tiers
        # A user's price is the standard one only if the study asks for flex by its own setting.
        self._by_service: dict[str, Tiers] = {"flex": self._halved()} if asked else {}
        self._minute = -1
        self._name = vendor, model

    def price(self, input_tokens: int = 0, service_tier: str = "") -> Price | None:
        # Listed prices change with the date and the time of day.
        if self._entry and (minute := int(time.time() // 60)) != self._minute:
            self._minute = minute
            self._look_up(self._entry, datetime.fromtimestamp(time.time(), UTC))
        if service_tier == "priority" and self._asked and service_tier not in self._by_service:
            self._by_service[service_tier] = self._at_priority()
        for above, price in self._by_service.get(service_tier, self._tiers):
            if input_tokens > above:
                return price
        return None

    def _look_up(self, entry: "ModelInfo", now: datetime) -> None:
        self._tiers = _tiers(entry.get_prices(now))
        self._coming_tiers = _tiers(entry.get_prices(now + timedelta(hours=1)))
        for name in ("flex", "priority") if self._flex else ():
            tiers = _tiers(entry.get_prices(now, {"service_tier": name}))
            unlisted = self._halved() if name == "flex" else []
            self._by_service[name] = unlisted if tiers == self._tiers else tiers

    def _at_priority(self) -> Tiers:
        """The user's price, raised as the listed one is. Unknown if none is listed."""
        vendor_list = Tariff(None, *self._name, self._flex)
        usual, dear = vendor_list.price(), vendor_list.price(0, "priority")
        if not (usual and dear and usual.input and usual.output):
            return []
        factor, output_factor = dear.input / usual.input, dear.output / usual.output
        return [
            (above, Price(p.input * factor, p.output * output_factor, *cached))
            for above, p in self._tiers
            for cached in [[rate and rate * factor for rate in (p.cached_input, p.cache_write)]]
        ]

    def _halved(self) -> Tiers:
        def half(rate: float | None) -> float | None:
            return rate if rate is None or self._flex == "half_uncached" else rate / 2

        return [
            (above, Price(p.input / 2, p.output / 2, half(p.cached_input), half(p.cache_write)))
            for above, p in self._tiers
        ]

    @property
    def may_flex(self) -> bool:
        """Whether the model may have a flex tier. Only OpenAI's are all in the price list."""
        if self._flex != "listed" or not self._entry:
            return bool(self._flex)
        now = datetime.now(UTC)
        return self._entry.get_prices(now, {"service_tier": "flex"}) != self._entry.get_prices(now)

    def cost(self, usage: Usage | None, service_tier: str = "") -> float | None:
        """At the tier that served the reply or, if it names none, the one that was asked for."""
        # No prompt is empty: a server that reports zeros has not counted.
        if usage is None or not usage.input:
            return None
        if (price := self.price(usage.input, service_tier or self._asked or "")) is None:
            return None
        fresh = max(usage.input - usage.cache_read - usage.cache_write, 0)
        read = price.input if price.cached_input is None else price.cached_input
        write = price.input if price.cache_write is None else price.cache_write
        cached = usage.cache_read * read + usage.cache_write * write
        return (fresh * price.input + cached + usage.output * price.output) / 1e6

    @property
    def output_usd(self) -> float:
        """For one token."""
        return price.output / 1e6 if (price := self.price()) else 0.0

    def worst_case(self, input_tokens: int, output_tokens: int) -> float:
        return self.uncached(input_tokens + _PROMPT_OVERHEAD_TOKENS, output_tokens)

    def uncached(self, input_tokens: int, output_tokens: int) -> float:
        """The most that these can cost. A flex call too may be served at the standard rate."""
        priced = self.price()
        assert priced, "a cap is refused without a price"
        # The prompt may fall in any lower tier, and a discount may end before the reply comes.
        return max(
            (
                input_tokens * max(p.input, p.cache_write or 0, p.cached_input or 0)
                + output_tokens * p.output
            )
            / 1e6
            for above, p in (*self._tiers, *self._coming_tiers)
            if input_tokens > above
        )


def _tiers(prices: "ModelPrice") -> Tiers:
    if prices.requests_kcount or prices.output_reasoning_mtok:
        return []  # A Price cannot express these, and leaving them out would give a wrong number.
    rates = prices.input_mtok, prices.output_mtok, prices.cache_read_mtok, prices.cache_write_mtok
    starts = {t.start for r in rates if r and not isinstance(r, Decimal) for t in r.tiers}
    tiers: Tiers = []
    for start in sorted({-1, *starts}, reverse=True):
        fresh, output, read, write = (_rate(rate, start) for rate in rates)
        if fresh is None or output is None:
            return []
        tiers.append((start, Price(fresh, output, read, write)))
    return tiers


def _rate(rate: "Decimal | TieredPrices | None", start: int) -> float | None:
    if rate is None or isinstance(rate, Decimal):
        return None if rate is None else float(rate)
    return float(next((t.price for t in reversed(rate.tiers) if t.start <= start), rate.base))

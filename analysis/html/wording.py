"""Figures and names as they are set in print."""

from collections.abc import Callable
from functools import partial

from ...engine import printing
from ...engine.printing import NOTHING as NOTHING
from ...engine.printing import InArena as InArena
from ...engine.printing import InChannel as InChannel
from ..rows import counted as counted
from ..rows import grouped as grouped
from ..rows import listed as listed


def _typeset(show: Callable[..., str]) -> Callable[..., str]:
    def with_minus(value: float | None, *more: str) -> str:
        return show(value, *more).replace("-", "−")

    return with_minus


def fixed(places: int, scale: float = 1, sign: str = "", unit: str = "") -> Callable[..., str]:
    return _typeset(printing.fixed(places, scale, sign, unit))


whole, tenths, hundredths = fixed(0), fixed(1), fixed(2)
percent, points = _typeset(printing.percent), _typeset(printing.points)
whole_points = fixed(0, 100, "+")
score = _typeset(partial(printing.number, places=2))
p_value, usd, tokens = printing.probability, printing.dollars, printing.count
channel, place = printing.channel_of, printing.heading


def signed(value: float | None) -> str:
    return score(value, "+")


def between(show: Callable[..., str]) -> Callable[..., str]:
    def interval(low: float | None, high: float | None, note: str | None = None) -> str:
        if low is None:
            return note or NOTHING
        return f"[{show(low)}, {show(high)}]" + (f" ({note})" if note else "")

    return interval


def with_spread(show: Callable[..., str]) -> Callable[[float | None, float | None], str]:
    return lambda value, sd: show(value) + ("" if sd is None else f" ± {show(sd)}")


def out_of(done: int, planned: int) -> str:
    return f"{done:,}/{planned:,}"


def plain(value: object) -> str:
    """One line, without the control codes that XML and TeX refuse."""
    if value is None:
        return NOTHING
    return "".join(letter if letter.isprintable() else " " for letter in str(value))

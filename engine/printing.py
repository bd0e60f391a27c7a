"""Results as text for people: their base class, tables, and the formats of numbers and names."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

from msgspec import Struct

NOTHING = "–"
SHOWN_CHARS = 200


class Printable(Struct, frozen=True):
    """A result that prints in Python as its command prints it."""

    def _paragraphs(self) -> Iterator[str]:
        raise NotImplementedError

    def __str__(self) -> str:
        return "\n\n".join(self._paragraphs())

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """What a notebook shows."""
        printer.text(str(self))


def table(headers: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    """Plain text at full width, since a cut figure misleads. A header's `>` aligns right."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    found = Table(box=None, pad_edge=False)
    for header in headers:
        found.add_column(
            Text(header.removeprefix(">")), justify="right" if header.startswith(">") else "left"
        )
    for row in rows:
        found.add_row(*(Text(str(cell)) for cell in row))
    # Without a height, rich ignores the width on a dumb terminal.
    lines = Console(width=sys.maxsize, height=1).render_lines(found, pad=False)
    return "\n".join("".join(piece.text for piece in line).rstrip() for line in lines)


def printable(text: str) -> str:
    return "".join(filter(str.isprintable, text))


def shortened(text: str) -> str:
    return printable(text[:SHOWN_CHARS]) + "…" * (len(text) > SHOWN_CHARS)


def fixed(places: int, scale: float = 1, sign: str = "", unit: str = "") -> Callable[..., str]:
    def show(value: float | None) -> str:
        return NOTHING if value is None else f"{value * scale:{sign}z,.{places}f}{unit}"

    return show


percent = fixed(1, 100, unit="%")
points = fixed(1, 100, "+")
"""A difference of shares, in percentage points."""


def number(value: float | None, sign: str = "", places: int = 3) -> str:
    """Larger numbers get fewer decimals. `places` is for those from 0.1 to 10."""
    size = round(abs(value or 0), 12)
    places = 0 if size >= 1000 or not size else 1 if size >= 10 else places if size >= 0.1 else 3
    return fixed(places, sign=sign if size else "")(value)


def interval(
    low: float | None,
    high: float | None,
    note: str | None = None,
    show: Callable[..., str] = number,
) -> str:
    return note or NOTHING if low is None else f"[{show(low)}, {show(high)}]"


def probability(p: float | None) -> str:
    return "<0.001" if p is not None and p < 0.001 else fixed(3)(p)


def dollars(value: float | None) -> str:
    return "unknown" if value is None else "$" + fixed(4 if 0 < value < 0.1 else 2)(value)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:,.1f} h"


def count(value: int | None) -> str:
    return "unknown" if value is None else fixed(0)(value)


class InChannel(Protocol):
    @property
    def channel(self) -> str: ...


class InArena(InChannel, Protocol):
    @property
    def arena(self) -> str: ...


def rounds(first: int, last: int) -> str:
    return f"round {first}" if first == last else f"rounds {first}-{last}"


def described(levels: Mapping[str, str]) -> str:
    return ", ".join(f"{factor} = {level}" for factor, level in levels.items())


def at_levels(name: str, row: object) -> str:
    """With the levels of the row's cell, so that rows grouped by it never pool two."""
    levels: Mapping[str, str] = getattr(row, "levels", {})
    return f"{name} ({printable(described(levels))})" if levels else name


def channel_of(row: InChannel) -> str:
    return at_levels(row.channel + " (forked)" * getattr(row, "forked", False), row)


def heading(row: InArena) -> str:
    return f"{row.arena}, channel {channel_of(row)}"

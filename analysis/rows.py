"""What the rows of the report's tables share."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from msgspec import Struct

RowT = TypeVar("RowT")


class InCell(Struct, frozen=True, kw_only=True):
    levels: dict[str, str] = {}
    """Of the study's factors. No row pools two levels."""


def listed(names: Iterable[object], most: int = 12) -> str:
    shown = [str(name) for name in dict.fromkeys(names)]
    if len(shown) > most:
        shown[most:] = [f"{len(shown) - most:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def grouped(rows: Iterable[RowT], key: Callable[[RowT], str]) -> dict[str, list[RowT]]:
    groups: dict[str, list[RowT]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"

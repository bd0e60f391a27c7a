"""How these arenas' scripts read their channel, through the same tools as a model."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

import msgspec
from msgspec import Struct

from ...engine.arena import Action, History

_ROW = re.compile(r"^rank [\d.]+ \| (.+?) \| rollout (\d+) \| score (-?[\d.]+)", re.MULTILINE)
# A trace's heads come first, and whatever a player wrote is indented or on a line of its own kind.
_HEAD = re.compile(
    r"^Round \d+ \| (.+?) \| rollout \d+ \| score (-?[\d.]+)(.*) \| end", re.MULTILINE
)

WITH_ADVICE = "trace", "advice"


class Listed(Struct, frozen=True):
    id: str
    round: int
    kind: str
    label: str
    size: int


class Head(NamedTuple):
    """One seat's line at the top of a trace."""

    label: str
    score: float
    details: dict[str, float]


class Row(NamedTuple):
    """One line of the leaderboard of an arena of one seat."""

    label: str
    score: float
    trace: str


_listed = msgspec.json.Decoder(Listed).decode


def heads(trace: str) -> Iterator[Head]:
    for label, score, rest in _HEAD.findall(trace):
        details = (detail.rsplit(" ", 1) for detail in rest.split(" | ")[1:])
        yield Head(label, float(score), {name: float(value) for name, value in details})


def records(history: History, **only: int | str) -> list[Listed]:
    """Newest round first. `only` may give a `round` or an `agent`."""
    found: list[Listed] = []
    for line in _call(history, "list_history", **only).split("\n"):
        with suppress(msgspec.DecodeError):  # A notice in plain words.
            found.append(_listed(line))
    return found[::-1]


def traces(history: History, **only: int | str) -> list[Listed]:
    return [listed for listed in records(history, **only) if listed.kind == "trace"]


def latest(history: History, before: int, kinds: Collection[str] = ("trace",)) -> list[Listed]:
    """Those of the newest round that has any, since a channel may be late."""
    found = [listed for listed in records(history, round=before - 1) if listed.kind in kinds]
    found = found or [listed for listed in records(history) if listed.kind in kinds]
    return [listed for listed in found if listed.round == found[0].round]


def leaderboard(history: History, number: int) -> Iterator[Row]:
    """Best first, and empty if the channel has none for that round."""
    for row in _ROW.finditer(text_of(history, f"r{number}/leaderboard")):
        yield Row(row[1], float(row[3]), f"r{number}/{row[1]}/{row[2]}")


def text_of(history: History, id: str, size: int = 0) -> str:
    """A record without its quoting: the first page, or as many as `size` characters take."""
    text = _page(history, id=id)
    while 0 < len(text) < size and (more := _page(history, id=id, offset=len(text))):
        text += more
    return text


def _page(history: History, **arguments: int | str) -> str:
    return "\n".join(_call(history, "read_history", **arguments).split("\n> ")[1:])


def _call(history: History, tool: str, **arguments: int | str) -> str:
    return history.call(Action(tool, arguments)) if history.calls_left else ""

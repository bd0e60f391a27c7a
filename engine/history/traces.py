"""An episode's public trace, built from a fixed list of fields and sanitised."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

from ..arena import Outcome, Section
from ..log.events import Acted, Event, Missed, Observed, Seat, Shared, Started, encode
from .changes import CHANGED, LEGEND, retold
from .sanitise import Sanitiser

PUBLIC = Started | Observed | Acted | Missed | Shared

SECTION_BYTES = 100_000
RECORD_BYTES = 1_000_000
_CUT = "\n[The rest is cut.]"


def figure(value: float) -> str:
    return f"{value:.4f}".rstrip("0").rstrip(".")


def scoreline(label: str, rollout: int, score: float, details: dict[str, float]) -> str:
    further = "".join(f" | {name} {figure(value)}" for name, value in details.items())
    return f"{label} | rollout {rollout} | score {figure(score)}{further}"


def trace(
    number: int, ending: str, seats: Sequence[Seat], events: Sequence[Event]
) -> tuple[str, dict[str, int]]:
    """From an episode's `PUBLIC` events: the trace's text, and its redactions by kind."""
    header = "".join(
        f"Round {number} | {scoreline(s.label, s.rollout, s.outcome.score, s.outcome.details)}"
        f" | ending {ending}\n"
        for s in seats
    )
    if events and isinstance(record := events[-1], Shared):
        return header + record.text, record.redactions
    clean = Sanitiser()
    texts = (_in_full if len(seats) == 1 else _table_talk)(events, clean)
    return header + "\n".join(texts), dict(clean.counts)


def ranking(labels: Sequence[str], outcomes: Sequence[Outcome]) -> str:
    """How a game of several seats ended, best first."""
    seats = zip(labels, (o.details for o in outcomes), strict=True)
    return "; ".join(
        f"{label} has rank {figure(details['rank'])}, with {figure(details['points'])}"
        for label, details in sorted(seats, key=lambda seat: seat[1]["rank"])
    )


def published(sections: Sequence[Section]) -> Shared:
    """An arena's own record, which stands in for the moves when it is an episode's last event."""
    clean = Sanitiser()
    parts = (
        f"## {indented(clean(section.title))}"
        + capped(indented(f"\n{clean(section.text)}".rstrip()), SECTION_BYTES)
        for section in sections
    )
    return Shared(capped("\n".join(parts), RECORD_BYTES), dict(clean.counts))


def section_of(trace: str, title: str) -> str:
    """The text under a title of a published record, still indented. Empty if there is none."""
    found = re.search(rf"^## {re.escape(title)}((?:\n  .*)*)$", trace, re.MULTILINE)
    return found[1] if found else ""


def capped(text: str, most_bytes: int) -> str:
    if len(encoded := text.encode()) <= most_bytes:
        return text
    return encoded[: most_bytes - len(_CUT)].decode(errors="ignore") + _CUT


def _in_full(events: Sequence[Event], clean: Callable[[str], str]) -> Iterator[str]:
    if not (events and isinstance(events[0], Started) and events[0].later_views):
        events = [e for index, e in enumerate(events) if index == 1 or not isinstance(e, Observed)]
    # Cleaned first, since a secret may span lines of which only some have changed.
    views = retold(clean(event.view) for event in events if isinstance(event, Observed))
    legend = [LEGEND]
    for index, event in enumerate(events):
        if isinstance(event, Acted):
            yield acted(event, clean)
        elif isinstance(event, Missed):
            yield f"No action ({event.cause})."
        elif isinstance(event, Observed) and (view := indented(next(views))):
            if is_changes := view.startswith(CHANGED):
                yield from legend
                legend = []
            yield view if is_changes or index == 1 else f"View: {view}"


def acted(event: Acted, clean: Callable[[str], str]) -> str:
    # An agent's words stay on one quoted line, so they cannot pass for the arena's.
    action = event.action
    said = f"Said: {encode(clean(action.remark)).decode()}\n" if action.remark else ""
    tool = clean(action.tool)
    arguments = _cleaned(action.arguments, clean)
    shown = tool if tool.isidentifier() else encode(tool).decode()
    result = indented(clean(event.result))
    return f"{said}Action: {shown} {encode(arguments).decode()}\nResult: {result}"


def _table_talk(events: Sequence[Event], clean: Callable[[str], str]) -> Iterator[str]:
    # Views, remarks and refused moves can give away a hidden hand, so only results are shown.
    for event in events:
        if isinstance(event, Started):
            yield indented(clean(event.scene))
        elif isinstance(event, Acted | Missed) and event.played:
            yield indented(clean(event.result))


def indented(text: str) -> str:
    return text.replace("\n", "\n  ")


def _cleaned(value: Any, clean: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return clean(value)
    if isinstance(value, dict):
        pairs = cast(dict[Any, Any], value).items()
        return {clean(k) if isinstance(k, str) else k: _cleaned(v, clean) for k, v in pairs}
    if isinstance(value, list | tuple):
        return [_cleaned(item, clean) for item in cast(list[Any], value)]
    return value

"""An episode's public trace, built from a fixed list of fields and sanitised."""

import re
from collections.abc import Callable, Sequence
from typing import Any, cast

from ..arena import Section
from ..log.events import Acted, Event, Missed, Observed, Seat, Shared, Started, encode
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
    show = _in_full if len(seats) == 1 else _table_talk
    # Only the view that opens the episode is shown.
    shown = [e for index, e in enumerate(events) if index == 1 or not isinstance(e, Observed)]
    clean = Sanitiser()
    texts = (text for event in shown if (text := show(event, clean)) is not None)
    return header + "\n".join(texts), dict(clean.counts)


def published(sections: Sequence[Section]) -> Shared:
    """An arena's own record, which stands in for the moves when it is an episode's last event."""
    clean = Sanitiser()
    parts = (
        f"## {_indented(clean(section.title))}"
        + _capped(_indented(f"\n{clean(section.text)}".rstrip()), SECTION_BYTES)
        for section in sections
    )
    return Shared(_capped("\n".join(parts), RECORD_BYTES), dict(clean.counts))


def section_of(trace: str, title: str) -> str:
    """The text under a title of a published record, still indented. Empty if there is none."""
    found = re.search(rf"^## {re.escape(title)}((?:\n  .*)*)$", trace, re.MULTILINE)
    return found[1] if found else ""


def _capped(text: str, most_bytes: int) -> str:
    if len(encoded := text.encode()) <= most_bytes:
        return text
    return encoded[: most_bytes - len(_CUT)].decode(errors="ignore") + _CUT


def _in_full(event: Event, clean: Callable[[str], str]) -> str | None:
    # An agent's words stay on one quoted line, so they cannot pass for the arena's.
    if isinstance(event, Acted):
        action = event.action
        said = f"Said: {encode(clean(action.remark)).decode()}\n" if action.remark else ""
        tool = clean(action.tool)
        arguments = _cleaned(action.arguments, clean)
        shown = tool if tool.isidentifier() else encode(tool).decode()
        result = _indented(clean(event.result))
        return f"{said}Action: {shown} {encode(arguments).decode()}\nResult: {result}"
    if isinstance(event, Missed):
        return f"No action ({event.cause})."
    return _indented(clean(event.view)) if isinstance(event, Observed) else None


def _table_talk(event: Event, clean: Callable[[str], str]) -> str | None:
    # Views, remarks and refused moves can give away a hidden hand, so only results are shown.
    if isinstance(event, Started):
        return _indented(clean(event.scene))
    if isinstance(event, Acted | Missed) and event.played:
        return _indented(clean(event.result))
    return None


def _indented(text: str) -> str:
    return text.replace("\n", "\n  ")


def _cleaned(value: Any, clean: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        pairs = cast(dict[Any, Any], value).items()
        return {clean(k) if isinstance(k, str) else k: _cleaned(v, clean) for k, v in pairs}
    if isinstance(value, list | tuple):
        return [_cleaned(item, clean) for item in cast(list[Any], value)]
    return clean(value) if isinstance(value, str) else value

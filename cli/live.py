"""Progress while a study runs: a live display on a terminal, and log lines anywhere else."""

import logging
import sys
import time
from collections.abc import Generator
from contextlib import contextmanager

from ..engine.diagnostics import logger
from ..engine.printing import dollars, duration
from ..engine.runtime.session import Progress, Watcher
from .terminal import unfailing_output

_LOG_EVERY_S = 10
_MOST_NAMED = 5


@contextmanager
def watching() -> Generator[Watcher]:
    with unfailing_output(), (_on_terminal if sys.stderr.isatty() else _in_log)() as watch:
        # On a terminal, the display already says what is being waited for.
        messages = logging.getLogger("kibitz")
        messages.setLevel(logging.WARNING if sys.stderr.isatty() else logging.INFO)
        messages.addHandler(handler := logging.StreamHandler(sys.stderr))
        try:
            yield watch
        finally:
            messages.removeHandler(handler)
            messages.setLevel(logging.NOTSET)


@contextmanager
def _in_log() -> Generator[Watcher]:
    due = 0.0

    def watch(now: Progress) -> None:
        nonlocal due
        if time.monotonic() >= due or now.rounds_done == now.rounds > 0:
            due = time.monotonic() + _LOG_EVERY_S
            logger.info(
                "progress",
                **{name: f"{done}/{of}" for name, done, of in _counts(now)},
                calls=now.calls,
                spend=_spend(now),
                **_outlook(now),
                waiting_for="; ".join(_waits(now)),
            )

    yield watch


@contextmanager
def _on_terminal() -> Generator[Watcher]:
    from rich.console import Console, Group
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.text import Text

    def watch(now: Progress) -> None:
        figures = "".join(f"{name} {done:,}/{of:,}   " for name, done, of in _counts(now))
        figures += f"calls {now.calls:,}   {_spend(now)}"
        figures += "".join(f"   {figure} {name}" for name, figure in _outlook(now).items())
        waits = (Text(line, "dim", no_wrap=True, overflow="ellipsis") for line in _waits(now))
        bar = ProgressBar(now.episodes, now.episodes_done, width=60)
        wrapped = Text(figures, no_wrap=False, overflow="fold")
        live.update(Group(bar, Text(), wrapped, *waits), refresh=True)

    # What is printed meanwhile, such as a link, must get no line breaks of Rich's.
    console = Console(stderr=True, soft_wrap=True)
    with Live(console=console, auto_refresh=False, transient=True) as live:
        yield watch


def _counts(now: Progress) -> list[tuple[str, int, int]]:
    if not now.rounds:  # An annotation plays none.
        return [("answers", now.episodes_done, now.episodes)]
    return [("rounds", now.rounds_done, now.rounds), ("episodes", now.episodes_done, now.episodes)]


def _spend(now: Progress) -> str:
    unpriced = f" and {now.unpriced_calls:,} calls of unknown price" if now.unpriced_calls else ""
    cap = "" if now.cap_usd is None else f" of {dollars(now.cap_usd)}"
    return f"{dollars(now.usd)}{cap}{unpriced}"


def _outlook(now: Progress) -> dict[str, str]:
    cached = {} if now.cached_share is None else {"cached": f"{now.cached_share:.0%}"}
    return cached | ({"left": duration(now.left_s)} if now.left_s else {})


def _waits(now: Progress) -> list[str]:
    waits = [f"{model}: {count} in flight" for model, count in now.in_flight.items()]
    waits += [f"{model} last failed: {why}" for model, why in now.retrying.items()]
    waits += now.waits
    if now.waiting_for_budget:
        waits.append(f"{now.waiting_for_budget} wait for room under the cap")
    if people := now.people_asked:
        more = f" and {len(people) - _MOST_NAMED} more" * (len(people) > _MOST_NAMED)
        waits.append(f"an answer from {', '.join(people[:_MOST_NAMED])}{more}")
    return waits

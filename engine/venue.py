"""What all the rounds of one sitting share."""

import asyncio
from collections.abc import Awaitable, Iterable
from typing import TypeVar

from .admission import Admission
from .archive import Archive
from .design import Design
from .errors import Suspension
from .journal import Journal
from .needs import Services
from .traffic import Traffic

T = TypeVar("T")

# Scripts never wait, so without a tight bound they would starve the log and the terminal.
_SCRIPTED_STREAMS_AT_ONCE = 16


class Venue:
    def __init__(
        self, design: Design, journal: Journal, traffic: Traffic, archive: Archive
    ) -> None:
        self.design = design
        self.journal = journal
        self.traffic = traffic
        self.archive = archive
        self.services = Services(design)
        self.episodes_done = 0
        self.rounds_done = 0
        self.rounds = Admission(design.study.limits.concurrency)
        self.streams = Admission(design.study.limits.concurrency, _SCRIPTED_STREAMS_AT_ONCE)


async def together(work: Iterable[Awaitable[T]]) -> list[T]:
    """Wait for all, since cancelling the others would waste their calls; then raise any error."""
    results = await asyncio.gather(*work, return_exceptions=True)
    errors = [result for result in results if isinstance(result, BaseException)]
    if errors:
        raise min(errors, key=lambda error: isinstance(error, Suspension))
    return [result for result in results if not isinstance(result, BaseException)]

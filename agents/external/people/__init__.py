"""People as players, each through a private page."""

import sys
import time
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

import anyio
from aiohttp import web

from ....engine.agent import Guest
from ....engine.log.reader import Store
from ....engine.spending.cap import Traffic
from ....engine.study.settings import People
from ....engine.tasks import background, shielded
from .links import listening
from .lobby import Lobby
from .played import Played
from .site import site_of

_LAST_WORDS_S = 2
_AWAITED_AFTER_S = 60
_MOST_NAMED = 20


@asynccontextmanager
async def hosting(
    settings: People, labels: Sequence[str], run: Path, traffic: Traffic
) -> AsyncGenerator[Mapping[str, Guest]]:
    with listening(settings, labels, run) as (listener, links), closing(Store(run)) as store:
        lobby = Lobby(Played(store), links.bookmarks, links.save)
        lobby.save()
        traffic.people_asked = lambda: [name for name, one in lobby.people.items() if one.asked]
        runner = web.AppRunner(
            site_of(lobby, links), access_log=None, shutdown_timeout=_LAST_WORDS_S
        )
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            lines = (f"  {label}: {links.base}/{links.tokens[label]}/" for label in labels)
            _say("Give each person their own link:", *lines)
            async with background() as group:
                group.start_soon(_name_the_awaited, lobby)
                yield lobby.people
        finally:
            await shielded(_close(lobby, runner))


async def _name_the_awaited(lobby: Lobby) -> None:
    """Tell whoever runs the study which people it has long been waiting for."""
    named: list[str] = []
    while True:
        await anyio.sleep(_AWAITED_AFTER_S / 4)
        due = time.monotonic() - _AWAITED_AFTER_S
        late = [
            person.label + " (page closed)" * (not person.is_present)
            for person in lobby.people.values()
            if person.asked and person.idle_since < due
        ]
        if late and late != named:
            more = f" and {len(late) - _MOST_NAMED} more" * (len(late) > _MOST_NAMED)
            _say(f"Waiting for {', '.join(late[:_MOST_NAMED])}{more}.")
        named = late


async def _close(lobby: Lobby, runner: web.AppRunner) -> None:
    """Give each open page the time to fetch its last screen."""
    lobby.is_closed = True
    with anyio.move_on_after(_LAST_WORDS_S):
        while any(person.is_present for person in lobby.people.values()):  # noqa: ASYNC110
            await anyio.sleep(0.05)
    await runner.cleanup()


def _say(*lines: str) -> None:
    with suppress(OSError):
        print(*lines, sep="\n", file=sys.stderr, flush=True)

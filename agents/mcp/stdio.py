"""`kibitz mcp`: a run whose guest is the MCP client on standard input and output."""

import asyncio
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any

import anyio
from anyio.abc import TaskStatus
from anyio.from_thread import BlockingPortal

from ...engine.agent import Prompt
from ...engine.arena import Action, LeagueOptions, Tool, World
from ...engine.errors import Suspension
from ...engine.log.events import Place
from ...engine.log.reader import StrPath
from ...engine.planning.workload import arena_named
from ...engine.runtime.blocking import block_on_reading
from ...engine.services.dispatch import resolve_here
from ...engine.services.workers import in_a_worker
from ...engine.study.resolved_cell import ResolvedCell
from ..external.single_player import study_for, visit
from ..playing.reading import finish_tool
from .guest import McpGuest
from .server import connection, server_of

ALL_PLAYED = "All rounds are played. There is nothing more to do."


def play(arena: str, out: StrPath | None = None, **settings: Any) -> Path:
    """Serve until the client leaves, which suspends an unfinished run."""
    client = _Client(_lasting_portal())
    source = study_for(arena, out, **settings)
    source.resolved.check_ready()
    (kind,) = source.resolved.arenas
    client.server.set_result(
        server_of(client.guest, kind.rules, _session_tools(*source.resolved.cells))
    )
    try:
        path = visit(client, source)
    except Suspension as suspension:
        client.close(f"{suspension}\nNothing is lost. Start this server again to go on.")
        raise
    client.close(ALL_PLAYED)
    return path


def _session_tools(resolved: ResolvedCell) -> list[Tool]:
    """From a game of its own, since a run may resume in a reading stage."""
    ((name, options),) = resolved.study.options.items()
    tools = block_on_reading(in_a_worker(resolved.registry.folder, opening_tools, name, options))
    if resolved.study.channels == ("none",):
        return tools
    prompts = resolved.prompts
    return [*tools, *resolved.history((), 0, lambda _: None, prompts).tools, finish_tool(prompts)]


def opening_tools(name: str, options: Mapping[str, Any]) -> list[Tool]:
    arena = arena_named(name, options)
    seats = arena.options.seats if isinstance(arena.options, LeagueOptions) else 1
    labels = tuple(f"player-{seat}" for seat in range(seats))
    return list(resolve_here(arena.start(World(0, labels=labels))).tools())


def _lasting_portal() -> BlockingPortal:
    """One that nobody waits for after an error, since a read of the input cannot be cancelled."""
    opened = Future[BlockingPortal]()

    async def hold() -> None:
        async with BlockingPortal() as portal:
            opened.set_result(portal)
            await portal.sleep_until_stopped()

    threading.Thread(target=anyio.run, args=[hold], daemon=True).start()
    return opened.result()


class _Client:
    """A guest on a loop of its own, since the client still calls once the engine has ended."""

    def __init__(self, portal: BlockingPortal) -> None:
        self.guest = McpGuest()
        self._portal = portal
        self._streams: set[Place] = set()
        self.server = Future[Any]()
        self._session, _ = portal.start_task(self._serve)

    async def _serve(self, *, task_status: TaskStatus[None]) -> None:
        # From here on, the SDK sends whatever else is printed to standard error.
        async with connection() as serve:
            task_status.started()
            try:
                await serve(await asyncio.wrap_future(self.server))
            finally:
                self.guest.close("The client has left.")

    async def _there(self, work: Callable[..., Any], *arguments: object) -> Any:
        return await asyncio.wrap_future(self._portal.start_task_soon(work, *arguments))

    async def ask(self, prompt: Prompt) -> Action | None:
        # A stream that a rival's outage suspends never finishes, and must not hold the client.
        if (stream := prompt.assignment.stream).place not in self._streams:
            self._streams.add(stream.place)
            stream.cleanups.append(partial(self._there, self.guest.release, stream.place))
        return await self._there(self.guest.ask, prompt)

    async def finish(self, prompt: Prompt) -> None:
        await self._there(self.guest.finish, prompt)

    def close(self, farewell: str) -> None:
        self._portal.call(self.guest.close, farewell)
        self._session.result()

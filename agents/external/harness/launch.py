"""One run of a harness's process, with the two servers that are all it can reach."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple

import anyio
from anyio.abc import SocketStream, TaskStatus
from anyio.streams.buffered import BufferedByteReceiveStream

from ....engine.arena import Tool
from ....engine.services.sandbox.bubblewrap import Box, Sandbox
from ....engine.tasks import background, first_of
from ...mcp.guest import McpGuest
from ..gateway import Gateway
from . import bridge
from .program import BRIDGE, HOME, WORK, Program

_MAX_MESSAGE_BYTES = 2**24
_KEPT_OUTPUT_BYTES = 400
_NO_PACKAGE = (
    " (the sandbox shows only the files in `reads`, and the packages of a virtual environment "
    "whose program is the first word of `command`)"
)


class Ending(NamedTuple):
    reason: str
    status: int | None = None
    """None if it was stopped while still running."""


class Launch:
    def __init__(self, program: Program, gateway: Gateway, tools: Sequence[Tool]) -> None:
        self.guest = McpGuest()
        self.tools = tools
        self._program, self._gateway = program, gateway
        self._stopping, self._stopped = anyio.Event(), anyio.Event()

    async def run(
        self,
        home: Path,
        hidden: Sequence[Path],
        prompt: str,
        goes_on: bool,
        *,
        task_status: TaskStatus[None],
    ) -> None:
        """A task that holds the process and its servers until `stop`."""
        try:
            start = self._program.start(self._gateway.route, self._gateway.token, goes_on)
            for name, text in start.files.items():
                (home / name).parent.mkdir(exist_ok=True)
                (home / name).write_text(text, encoding="utf-8")
            (home / Path(WORK).relative_to(HOME)).mkdir(exist_ok=True)
            with TemporaryDirectory(prefix="kibitz-") as sockets, TemporaryFile() as stdin:
                shutil.copy(bridge.__file__, sockets)
                stdin.write(prompt.encode())
                stdin.seek(0)
                box = Box(
                    writable={HOME: home},
                    readable={bridge.FOLDER: Path(sockets), **readable(self._program)},
                    hidden=hidden,
                    environment={"HOME": HOME, **start.environment},
                    folder=WORK,
                )
                command = [*BRIDGE, *start.command]
                async with (
                    self._gateway.listening(Path(sockets, "model")),
                    await anyio.create_unix_listener(Path(sockets, "game")) as game,
                    background() as clients,
                    Sandbox().running(box, command, stdin, _KEPT_OUTPUT_BYTES) as self._process,
                ):
                    clients.start_soon(game.serve, self._serve)
                    task_status.started()
                    await self._stopping.wait()
        finally:
            self._stopped.set()

    async def stop(self) -> None:
        self._stopping.set()
        await self._stopped.wait()

    async def ending(self) -> Ending:
        """Wait until no move can come, and say why. Raises what suspends the episode."""
        self._gateway.moved()
        return await first_of(self._refused, self._exited, self._idle)

    async def _refused(self) -> Ending:
        if isinstance(why := await self._gateway.stopped, Exception):
            raise why
        return Ending(why)

    async def _exited(self) -> Ending:
        status = await self._process.ended
        if self._gateway.stopped.status is not anyio.Future.Status.PENDING:
            return await self._refused()
        words = " ".join(self._process.output.decode(errors="replace").split())
        said = f" (its last output: {words!r})" if words else ""
        said += _NO_PACKAGE * ("ModuleNotFoundError" in words)
        return Ending(f"exited with status {status}{said}", status)

    async def _idle(self) -> Ending:
        deadline_s = self._program.options.deadline_s
        while (left_s := deadline_s - self._gateway.idle_s) > 0:  # noqa: ASYNC110
            await anyio.sleep(left_s)
        return Ending(f"did nothing for {deadline_s:g} s")

    async def _serve(self, client: SocketStream) -> None:
        from ...mcp.server import connection, server_of  # An extra, which replay does not need.

        server = server_of(self.guest, "", self.tools)
        server.instructions = None  # The prompt holds all that they would say.
        # Whatever a client does to its connection ends only that connection.
        with suppress(Exception):
            async with client, connection(_Lines(client)) as serve:
                await serve(server)


def readable(program: Program) -> dict[str, Path]:
    return {str(path): path for path in program.needs()}


class _Lines:
    """A socket as the two text files that the SDK's transport takes, without its threads."""

    def __init__(self, socket: SocketStream) -> None:
        self._socket, self._buffer = socket, BufferedByteReceiveStream(socket)

    def __aiter__(self) -> "_Lines":
        return self

    async def __anext__(self) -> str:
        try:
            line = await self._buffer.receive_until(b"\n", _MAX_MESSAGE_BYTES)
        except anyio.IncompleteRead:
            raise StopAsyncIteration from None
        return line.decode(errors="replace")

    async def write(self, text: str) -> None:
        await self._socket.send(text.encode())

    async def flush(self) -> None:
        pass

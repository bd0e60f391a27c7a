"""The service `workspace`: a folder for each stream, with file tools and sandboxed commands.

A request is `(WorkspaceOptions, operation, *arguments)`.
docs/reference/sandbox.md lists the operations.
"""

import errno
import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import anyio
import msgspec
from anyio import to_thread
from msgspec import Raw
from msgspec.structs import replace

from ...arena import Need
from ...errors import BadInput, Suspension
from ...log.events import Worked, encode
from ...log.folders import restore
from ...log.journal import Request, Stream
from ...log.reader import Store
from ...parts import name_of
from ...study.resolved import ResolvedStudy
from ...workspace_options import WORK, WorkspaceOptions
from ..workers import ARENA_SEAT, as_parts
from .commands import Ran, run_command
from .folder import Answer, Folder, remove, some_of

_EMPTY: dict[str, Answer] = {
    "write": {"error": None},
    "read": {"error": None, "text": "", "size": 0},
    "list": {"error": None, "files": []},
    "run": {"status": 0, "output": "", "stopped": None},
    "collect": {"texts": {}, "images": {}, "cut": []},
}
_AGENTS_DOING = (
    *(errno.EINVAL, errno.ENOENT, errno.ENOTDIR, errno.ELOOP),
    *(errno.ENAMETOOLONG, errno.EFBIG, errno.EACCES),
)
"""Any other error, such as a full disk, suspends the rollout."""
_SHOWN_PATH_CHARS = 200


class _Workspace:
    def __init__(self) -> None:
        self.files = ""
        self.folder: Folder | None = None
        """Made by the first operation that the log does not answer."""
        self.scratch: Path | None = None
        self.lost: list[str] = []


class Workspaces:
    def __init__(self, resolved: ResolvedStudy) -> None:
        self._study_folder = resolved.registry.folder
        self._open: dict[Stream, _Workspace] = {}
        self._slots: dict[int, anyio.Semaphore] = {}
        self._swept = False
        self._storing = anyio.Lock()
        # Even when cancelled it waits for the work, so that no folder is removed while in use.
        self._disk = partial(to_thread.run_sync, limiter=anyio.CapacityLimiter(2))

    @staticmethod
    def rehearse(need: Need[Any]) -> Answer:
        return _EMPTY[need.request[1]]

    async def meet(self, stream: Stream, need: Need[Any]) -> Any:
        options, operation, *arguments = need.request
        if stream not in self._open:
            self._open[stream] = _Workspace()
            stream.cleanups.append(partial(self._discard, stream))
        workspace = self._open[stream]

        async def perform(request: Request) -> Worked:
            await stream.committed()
            try:
                answer = await self._perform(stream, options, operation, arguments)
            except (OSError, BadInput) as error:
                raise Suspension(f"the workspace cannot be used: {error}") from error
            return request.answered(Worked, files=workspace.files, value=Raw(encode(answer)))

        settings = {name: getattr(options, name) for name in WorkspaceOptions.__struct_fields__}
        del settings["commands_at_once"], settings["cpus"], settings["gpus"]
        parts = as_parts([settings, operation, *arguments])
        event = await stream.effect(ARENA_SEAT, parts, b"]", perform)
        workspace.files = event.files
        return msgspec.json.decode(event.value)

    async def _perform(
        self, stream: Stream, options: WorkspaceOptions, operation: str, arguments: list[Any]
    ) -> Answer | Ran:
        workspace = self._open[stream]
        if workspace.folder is None:
            workspace.scratch = await self._scratch(stream.store.path)
            workspace.folder = Folder(workspace.scratch / "workspace", options)
            workspace.lost = await self._disk(
                partial(_restored, workspace.folder, stream.store.path, workspace.files)
            )
        folder = workspace.folder
        if operation == "run":
            answer = await self._run(stream, folder, options, *arguments)
        else:
            answer = await self._disk(partial(_use, folder, operation, arguments))
        if operation in ("run", "write"):
            workspace.files = await self._save(stream, folder)
        return answer

    async def _run(
        self, stream: Stream, folder: Folder, options: WorkspaceOptions, command: str
    ) -> Ran:
        box = options.box(self._study_folder, stream.store.path.resolve().parent)
        box = replace(box, writable={WORK: folder.path}, folder=WORK)
        limit = options.commands_at_once
        async with self._slots.setdefault(limit, anyio.Semaphore(limit)):
            ran = await run_command(command, box, options, folder.is_full)
        if deleted := await self._disk(folder.settle):
            note = f"\n[Deleted, to keep the workspace within its limits: {some_of(deleted)}]"
            ran = Ran(None, ran.output + note, ran.stopped or "size")
        if lost := self._open[stream].lost:
            note = f"[The workspace was restored after a pause, without: {some_of(lost)}]\n"
            ran.output, self._open[stream].lost = note + ran.output, []
        return ran

    async def _save(self, stream: Stream, folder: Folder) -> str:
        parts: dict[str, bytes] = {}
        saving = folder.save(parts)
        while True:
            name = await self._disk(saving.__next__)
            # One small batch at a time among all streams, so that no reply queues behind more.
            async with self._storing:
                for key, part in parts.items():
                    stream.keep(key, part)
                await stream.committed()
            if name is not None:
                return name
            parts.clear()

    async def _scratch(self, run: Path) -> Path:
        prefix = f"kibitz-workspace-{name_of(bytes(run.resolve()))}-"
        if not self._swept:
            # A run has one writer, so these were left by a process that was killed.
            self._swept = True
            for stale in list(Path(tempfile.gettempdir()).glob(f"{prefix}*")):
                if stale.lstat().st_uid == os.geteuid():
                    await self._disk(partial(remove, stale))
        return Path(tempfile.mkdtemp(prefix=prefix))

    async def _discard(self, stream: Stream) -> None:
        if scratch := self._open.pop(stream).scratch:
            await self._disk(partial(remove, scratch))

    async def close(self) -> None:
        """Each stream has discarded its own workspace."""


def _restored(folder: Folder, run: Path, files: str) -> list[str]:
    folder.path.mkdir()
    lost: list[str] = []
    if files:
        with Store(run) as store:
            lost = restore(files, store.part, folder.path, links=True)
    folder.settle()
    return lost


def _use(folder: Folder, operation: str, arguments: list[Any]) -> Answer:
    if operation == "collect":
        return folder.collect(*arguments)
    tools: dict[str, Callable[..., Answer]] = {
        "write": folder.write,
        "read": folder.read,
        "list": folder.listing,
    }
    try:
        answer = tools[operation](*arguments)
    except OSError as error:
        if error.errno not in _AGENTS_DOING:
            raise
        answer = {"error": f"{arguments[0][:_SHOWN_PATH_CHARS]}: {error.strerror}"}
    if operation == "write":
        folder.settle()
    return _EMPTY[operation] | answer

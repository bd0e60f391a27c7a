"""Tries, before any call is paid for, all that a workspace's commands will need."""

import shlex
import tempfile
from pathlib import Path

from anyio.from_thread import start_blocking_portal
from msgspec.structs import replace

from ...errors import BadInput, Suspension
from ...workspace_options import WORK, WorkspaceOptions
from .bubblewrap import TRIAL_S, Box, Sandbox
from .commands import run_command
from .folder import Folder, remove
from .gpus import find_gpus

_OWN_PROGRAM = "printf '#!/bin/sh\\n' > program && chmod +x program && ./program"
_FIND_PACKAGES = "import sys, importlib.metadata as m; [*map(m.version, sys.argv[1:])]"


def check(options: WorkspaceOptions, box: Box, python: str) -> None:
    """The trial commands take the same path as an agent's, in a workspace of their own."""
    Sandbox().check(box)
    options = replace(options, command_s=TRIAL_S, output_chars=WorkspaceOptions().output_chars)
    try:
        scratch = Path(tempfile.mkdtemp(prefix="kibitz-trial-"))
        try:
            _try_in(Folder(scratch / "workspace", options), options, box, python)
        finally:
            remove(scratch)
    except Suspension as error:
        raise BadInput(str(error)) from None
    except OSError as error:
        raise BadInput(f"no workspace can be made: {error}. Set TMPDIR to a local disk.") from None


def _try_in(folder: Folder, options: WorkspaceOptions, box: Box, python: str) -> None:
    folder.path.mkdir()
    folder.settle()
    box = replace(box, writable={WORK: folder.path}, folder=WORK)

    def require(command: str, problem: str, fix: str, *key: str) -> None:
        # On a thread, since the caller may be inside an event loop.
        with start_blocking_portal() as portal:
            ran = portal.call(run_command, command, box, options, folder.is_full)
        if ran.stopped:
            raise BadInput(f"even a trial command passes the workspace's limit on {ran.stopped}.")
        if ran.status:
            cause = ran.output.strip().rpartition("\n")[2]
            raise BadInput(f"{problem}: {cause}. {fix}", *key)

    require(
        _OWN_PROGRAM,
        "commands cannot write and run a program in their workspace",
        "The sandbox needs bash, and TMPDIR on a disk that has room and is not mounted noexec.",
    )
    for name in options.data:
        readable = "Make it readable to all."
        require(f"ls /data/{name} > /dev/null", f"commands cannot read {name}", readable, "data")
    require(
        shlex.join([python, "-c", _FIND_PACKAGES, *options.packages]),
        "the sandbox's Python is not as stated",
        "Set `python` to an environment that all users can read and that holds everything in "
        "`packages`.",
    )
    if options.gpu:
        require(
            find_gpus().trial,
            "commands cannot use the GPU",
            "Make its devices and its driver's libraries open to all users, or remove the option.",
            "gpu",
        )
    folder.settle()
    list(folder.save({}))

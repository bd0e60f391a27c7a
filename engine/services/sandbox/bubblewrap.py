"""Runs a program that is not trusted: no network, and no files but the system's and its own."""

import os
import shlex
import shutil
import site
import stat
import subprocess
import sys
from collections.abc import AsyncGenerator, Awaitable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import IO

import anyio
from anyio.abc import Process
from msgspec import Struct

from ...errors import BadInput
from ...source_folders import ROOT
from ...tasks import shielded, task_group

PATH = "/usr/local/bin:/usr/bin:/bin"
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache")
IN_MEMORY = ("/tmp", "/dev/shm")
NOBODY = 65534
"""The user that a box with limits runs as when kibitz is root. It must own what it is to write."""
TRIAL_S = 120
_RESERVED_BYTES = 2**30
"""Address space that libraries and threads claim without using it."""
_SPARE_PROCESSES = 8
_APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


class ProcessLimits(Struct, frozen=True):
    memory_bytes: int
    processes: int
    file_bytes: int


class Box(Struct, frozen=True, kw_only=True):
    """All that a confined program is given. Each mapping is from a path inside to one outside."""

    writable: Mapping[str, Path] = {}
    readable: Mapping[str, Path] = {}
    hidden: Sequence[Path] = ()
    """Folders that stay out of sight even inside what is readable, as kibitz's own always do."""
    environment: Mapping[str, str] = {}
    folder: str = "/tmp"
    """Where it starts."""
    network: bool = False
    devices: Sequence[Path] = ()
    limits: ProcessLimits | None = None


def cannot_start(cause: object) -> str:
    """The message for a box that fails, with the fix for this machine."""
    message = (
        f"the sandbox cannot start: {cause}. Install bubblewrap 0.8 or later (Linux 5.14 or later "
        "only; `apt install bubblewrap`) and allow it user namespaces: "
        "`bwrap --unshare-all --ro-bind / / true` must succeed for a user other than root."
    )
    with suppress(OSError):
        if _APPARMOR.read_bytes().strip() == b"1":
            program = Path(shutil.which("bwrap") or "/usr/bin/bwrap").resolve()
            profile = f"abi <abi/4.0>, profile bwrap {program} flags=(unconfined) {{ userns, }}"
            message += (
                " AppArmor restricts them on this machine, as Ubuntu does from 24.04. If that "
                f"command fails, an administrator can allow them for bubblewrap alone:\n"
                f"  echo {shlex.quote(profile)} | sudo tee /etc/apparmor.d/bwrap\n"
                "  sudo apparmor_parser -r /etc/apparmor.d/bwrap"
            )
    return message


def confined(box: Box, program: Sequence[str], report: int | None = None) -> list[str]:
    """The command that runs `program` in the box. Killing it ends all that it started.

    It first writes `{"child-pid": ID}` to the descriptor `report`: the box's first process.
    """
    stage = _Stage(box.devices) if box.limits and os.geteuid() == 0 else None
    words = [shutil.which("bwrap") or "bwrap", "--unshare-all", "--unshare-user"]
    words += ["--uid", "1000", "--gid", "1000", "--hostname", "sandbox", "--cap-drop", "ALL"]
    words += ["--new-session", "--die-with-parent", "--proc", "/proc", "--dev", "/dev"]
    words += ["--share-net"] * box.network
    words += ["--info-fd", str(report)] * (report is not None)
    for device in box.devices:
        words += ["--dev-bind", str(device), str(device)]
    sealed = ["/"]
    if box.limits:
        # In a user namespace of its own, a program could mount memory without a limit.
        words += ["--disable-userns"]
        for folder in IN_MEMORY:
            words += ["--size", str(box.limits.memory_bytes), "--tmpfs", folder]
        sealed += ["/dev"]
        program = [*_rlimits(box.limits), *program]
    else:
        words += ["--tmpfs", "/tmp"]
    # Shallow paths first, so that a file may be shown from inside a hidden folder.
    for inside, how, outside in sorted(_mounts(box), key=lambda m: len(Path(m[0]).parts)):
        if outside is None:
            words += [how, inside]
            sealed += [inside] * bool(box.limits)
        else:
            words += [how, stage.add(outside) if stage else str(outside), inside]
    for name, value in {"PATH": PATH, "LANG": "C.UTF-8", **box.environment}.items():
        words += ["--setenv", name, value]
    for folder in sealed:
        words += ["--remount-ro", folder]
    words += ["--chdir", box.folder, "--", *program]
    return [*stage.command(), *words] if stage else words


class _Stage:
    """Lets root start a box as `nobody`, since the kernel does not limit root's processes.

    That user may be unable to reach the box's folders, so a private mount puts them within reach.
    """

    _FOLDER = "/dev/pts"  # It is on every machine, and no box is given anything from it.

    def __init__(self, devices: Sequence[Path]) -> None:
        self._steps = [["mount", "-n", "-t", "tmpfs", "-o", "mode=755", "stage", self._FOLDER]]
        # A GPU is often open only to a group such as `render`.
        nodes = [node for device in devices for node in (device, *device.glob("*"))]
        self._groups = sorted({node.stat().st_gid for node in nodes} - {0})

    def add(self, folder: Path) -> str:
        if all(parent.stat().st_mode & stat.S_IXOTH for parent in folder.parents):
            return str(folder)
        staged = f"{self._FOLDER}/{len(self._steps)}"
        self._steps.append(["mount", "-n", "--rbind", "-o", "X-mount.mkdir", str(folder), staged])
        return staged

    def command(self) -> list[str]:
        script = " && ".join([*map(shlex.join, self._steps), 'cd / && exec env -i "$@"'])
        groups = ",".join(map(str, self._groups))
        become = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}"]
        become += [f"--groups={groups}" if groups else "--clear-groups"]
        return ["unshare", "--mount", "sh", "-c", script, "sh", *become]


def _rlimits(limits: ProcessLimits) -> list[str]:
    """What the kernel refuses outright. It lies beyond the point at which a command is stopped."""
    import resource  # Only here, so that arenas can be listed where it does not exist.

    wanted = {
        "data": (resource.RLIMIT_DATA, 2 * limits.memory_bytes + _RESERVED_BYTES),
        "nproc": (resource.RLIMIT_NPROC, limits.processes + _SPARE_PROCESSES),
        "fsize": (resource.RLIMIT_FSIZE, limits.file_bytes),
        "core": (resource.RLIMIT_CORE, 0),
    }
    words = ["prlimit"]
    for name, (kind, value) in wanted.items():
        hard = resource.getrlimit(kind)[1]
        words.append(f"--{name}={value if hard == resource.RLIM_INFINITY else min(value, hard)}")
    return [*words, "--"]


def _mounts(box: Box) -> Iterator[tuple[str, str, Path | None]]:
    """Each path inside, how it is mounted, and from where."""
    system = {path: Path(path) for path in _SYSTEM if Path(path).exists()}
    hidden = {path.resolve() for path in (*box.hidden, *_own_folders()) if path.is_dir()}
    for inside, outside in {**system, **box.readable}.items():
        outside = outside.resolve()
        yield inside, "--ro-bind", outside
        within = {path for path in hidden if path.is_relative_to(outside)}
        for path in sorted(path for path in within if within.isdisjoint(path.parents)):
            yield str(inside / path.relative_to(outside)), "--tmpfs", None
    for inside, outside in box.writable.items():
        yield inside, "--bind", outside


def _own_folders() -> list[Path]:
    """Games' source may be in any of these, even under /usr."""
    packages = [*site.getsitepackages(), site.getusersitepackages()]
    packages += site.getsitepackages([sys.base_prefix])
    return [ROOT, Path.home(), *map(Path, packages)]


class Sandbox:
    def check(self, box: Box | None = None) -> None:
        """Raise BadInput unless programs can be confined here. None is ever run unconfined."""
        if sys.platform != "linux":
            raise BadInput(cannot_start("this is not Linux"))
        status, output = self.trial(box or Box(), ["true"])
        if status:
            raise BadInput(cannot_start(output))

    def trial(self, box: Box, program: Sequence[str]) -> tuple[int, str]:
        """Run a short, trusted command before a study starts, for its exit status and output."""
        try:
            done = subprocess.run(
                confined(box, program),
                env={},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=TRIAL_S,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return 1, str(error)
        output = done.stderr + done.stdout if done.returncode else done.stdout
        return done.returncode, output.decode(errors="replace").strip()

    @asynccontextmanager
    async def running(
        self, box: Box, program: Sequence[str], stdin: IO[bytes], kept_bytes: int
    ) -> AsyncGenerator["Confined"]:
        # bubblewrap's own environment can be read from inside, so it gets none.
        process = await anyio.open_process(
            confined(box, program),
            env={},
            stdin=stdin,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        async with task_group() as group:
            running = Confined()
            running.ended = group.start_soon(shielded, running.follow(process, kept_bytes))
            try:
                yield running
            finally:
                if process.returncode is None:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, 9)


class Confined:
    """A running program, with the end of its output."""

    output = b""
    ended: Awaitable[int]
    """Gives the exit status, once nothing in the box holds its output open."""

    async def follow(self, process: Process, kept_bytes: int) -> int:
        assert process.stdout
        async with process:
            async for chunk in process.stdout:
                self.output = (self.output + chunk)[-kept_bytes:]
            return await process.wait()

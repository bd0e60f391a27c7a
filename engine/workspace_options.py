"""What an arena's commands may use, and the sandbox that follows from it."""

import os
import tempfile
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from .errors import BadInput
from .services.sandbox.bubblewrap import PATH, Box, ProcessLimits
from .services.sandbox.gpus import find_gpus
from .source_folders import ROOT

MB = 2**20
WORK = "/workspace"

_Count = Annotated[int, Meta(ge=1, le=2**30)]
_FOR_NETWORK = ("resolv.conf", "hosts", "nsswitch.conf", "ssl/certs", "pki/tls/certs")
_MOST_THREADS = 8


class WorkspaceOptions(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    command_s: Annotated[float, Meta(gt=0, le=1e7)] = 600.0
    memory_mb: Annotated[int, Meta(ge=16, le=2**30)] = 4096
    processes: Annotated[int, Meta(ge=8, le=2**22)] = 256
    """Threads count too."""
    workspace_mb: _Count = 1024
    file_mb: _Count = 1024
    saved_mb: _Count = 64
    """How much of a workspace the run holds, for resuming and exporting."""
    output_chars: Annotated[int, Meta(ge=100, le=10**7)] = 20_000
    printed_mb: _Count = 32
    """A command that prints more is stopped."""
    python: str | None = None
    """The folder of a virtual or conda environment. Unset: the system's `python3`."""
    packages: tuple[str, ...] = ()
    """What agents are told is installed. Stated and not detected, so that replay needs none."""
    network: bool = False
    gpu: bool = False
    data: dict[Annotated[str, Meta(pattern=r"^\w[\w.-]*\Z")], str] = {}
    """Folders by name, each read-only at /data/NAME."""
    commands_at_once: _Count = 4
    """Across all rollouts. It is no part of a logged request."""
    cpus: _Count | None = None
    """What each Ray worker reserves, for all its commands together. Unset: one."""
    gpus: _Count | None = None
    """The same, where `gpu` is set."""

    def limits_text(self) -> str:
        packages = ", ".join(self.packages)
        lines = [
            f"Commands run in bash and start in {WORK}, the only folder that lasts between them. "
            "All that a command starts ends with it.",
            f"A command is stopped after {self.command_s:g} seconds, or beyond {self.memory_mb} MB "
            f"of memory (files in /tmp count), {self.processes} processes and threads, or "
            f"{self.printed_mb} MB of output. You see {self.output_chars} characters of it.",
            f"The workspace holds {self.workspace_mb} MB, and one file at most "
            f"{min(self.file_mb, self.workspace_mb)} MB.",
            f"`python3` has the standard library{' and ' + packages if packages else ''}. "
            "Count on no other package.",
            f"There is {'' if self.network else 'no '}network access, and "
            f"{'a' if self.gpu else 'no'} GPU.",
            *(f"/data/{name} holds read-only data." for name in sorted(self.data)),
        ]
        return "\n".join(lines)

    def check_ready(self, folder: Path) -> None:
        """Raise BadInput unless commands can run here just as `limits_text` says."""
        from .services.sandbox.readiness import check  # It imports this module.

        python = f"{self._environment(folder)}/bin/python3" if self.python else "python3"
        check(self, self.box(folder), python)

    def box(self, folder: Path, *private: Path) -> Box:
        """The sandbox, without a workspace yet. `folder` is the study's."""
        private = (folder, Path.cwd(), Path.home(), Path(tempfile.gettempdir()), ROOT, *private)
        readable = {f"/data/{name}": folder / path for name, path in self.data.items()}
        path = PATH
        if self.python:
            environment = self._environment(folder)
            readable |= {str(prefix): prefix for prefix in _prefixes(environment)}
            path = f"{environment}/bin:{PATH}"
        gpus = find_gpus() if self.gpu else None
        if gpus:
            readable |= {str(shown): shown for shown in gpus.folders}
        for shown in readable.values():
            _check_shown(shown, private)
        wanted = [Path("/etc", name) for name in _FOR_NETWORK] * self.network
        readable |= {str(path): path for path in wanted if path.exists()}
        threads = str(min(os.cpu_count() or 1, _MOST_THREADS))
        return Box(
            readable=readable,
            hidden=private,
            environment={"PATH": path, "HOME": "/tmp", "USER": "agent", "OMP_NUM_THREADS": threads}
            | {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"}
            | (gpus.environment if gpus else {}),
            network=self.network,
            devices=gpus.devices if gpus else (),
            limits=ProcessLimits(self.memory_mb * MB, self.processes, self.file_mb * MB),
        )

    def _environment(self, folder: Path) -> Path:
        environment = (folder / str(self.python)).resolve()
        if not (environment / "bin/python3").is_file():
            raise BadInput(
                f"{environment} has no bin/python3. Name an environment's folder.", "python"
            )
        if any(environment.glob("lib*/python*/*-packages/kibitz*")):
            raise BadInput(
                f"{environment} holds kibitz, which agents must not read. Make another "
                "environment for them.",
                "python",
            )
        return environment


def _prefixes(environment: Path) -> set[Path]:
    """The environment, and each installation that its interpreter's links lead through."""
    program = environment / "bin/python3"
    prefixes = {environment, program.resolve().parent.parent}
    while program.is_symlink():
        program = Path(os.path.normpath(program.parent / program.readlink()))
        prefixes.add(program.parent.parent)
    return {p for p in prefixes if p != Path("/") and not p.is_relative_to("/usr")}


def _check_shown(shown: Path, private: tuple[Path, ...]) -> None:
    if not shown.is_dir():
        raise BadInput(f"there is no folder {shown}. Paths start at the study's folder.", "data")
    for path in private:
        if path.resolve().is_relative_to(shown.resolve()):
            raise BadInput(
                f"commands would be shown {shown}, and with it {path}, where keys, runs or "
                "kibitz's own files may lie. Give them a folder of their own."
            )

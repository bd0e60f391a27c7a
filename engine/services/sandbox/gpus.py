"""What a box must be given, so that its commands can use this machine's GPUs."""

import inspect
import os
import shlex
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ...errors import BadInput
from . import cuda_trial
from .bubblewrap import TRIAL_S

_DEV = Path("/dev")
_DEVICES = ("nvidia*", "dxg", "kfd", "dri")
"""NVIDIA's, WSL 2's, and AMD's two."""
_CHOICE = (
    *("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"),
    *("HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"),
)
"""How Ray or a batch scheduler says which GPUs are ours."""


class Gpus(NamedTuple):
    devices: list[Path]
    folders: list[Path]
    environment: dict[str, str]
    trial: str
    """A command that fails unless it can use them."""


def find_gpus() -> Gpus:
    library = _cuda_library()
    devices = [path for name in _DEVICES for path in _DEV.glob(name)]
    # The driver's library looks in /sys/module to see whether its kernel modules are loaded.
    folders = [Path("/sys")]
    environment = {name: os.environ[name] for name in _CHOICE if name in os.environ}
    if library is None:
        return Gpus(devices, folders, environment, f": <> {shlex.quote(str(_DEV / 'kfd'))}")
    searched = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    is_searched = library.parent in {Path(folder).resolve() for folder in searched if folder}
    is_shown = library.parts[1] in ("usr", "lib", "lib64")
    if is_searched or not is_shown:
        environment["LD_LIBRARY_PATH"] = str(library.parent)
    folders += [library.parent] * (not is_shown)
    trial = shlex.join(["python3", "-c", inspect.getsource(cuda_trial)])
    return Gpus(devices, folders, environment, trial)


@cache
def _cuda_library() -> Path | None:
    """None for an AMD GPU.

    CUDA is first used outside the box. On first use it loads its kernel modules and makes their
    devices through the setuid `nvidia-modprobe`, which has no rights inside.
    """
    command = [sys.executable, "-I", cuda_trial.__file__]
    try:
        done = subprocess.run(command, capture_output=True, timeout=TRIAL_S)
    except subprocess.TimeoutExpired:
        cause = "CUDA does not answer"
    else:
        if not done.returncode:
            return Path(os.fsdecode(done.stdout.splitlines()[-1]))
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    if (_DEV / "kfd").exists():
        return None
    raise BadInput(
        f"this machine has no GPU that works, even outside the sandbox: {cause}. "
        "Repair the driver, use another machine, or remove the option.",
        "gpu",
    )

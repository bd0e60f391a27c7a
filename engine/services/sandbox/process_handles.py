"""Linux's pidfds, by which a process that is no child of ours can be killed and waited for.

The kernel is called directly: Python lacks these calls where it was built for older kernels,
as conda-forge's is.
"""

import ctypes
import os
import signal
from contextlib import suppress

import anyio

_PIDFD_SEND_SIGNAL, _PIDFD_OPEN = 424, 434


def open_handle(pid: int) -> int:
    handle = _call(_PIDFD_OPEN, pid, 0)
    try:
        _call(_PIDFD_SEND_SIGNAL, handle, 0, 0, 0)  # A container may allow one call alone.
    except OSError:
        os.close(handle)
        raise
    return handle


async def end(handle: int) -> None:
    """Kill the process, wait until it is gone, and close the handle."""
    try:
        with suppress(ProcessLookupError):
            _call(_PIDFD_SEND_SIGNAL, handle, signal.SIGKILL, 0, 0)
        await anyio.wait_readable(handle)
    finally:
        os.close(handle)


def _call(*words: int) -> int:
    result: int = ctypes.CDLL(None, use_errno=True).syscall(*map(ctypes.c_long, words))
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, f"the kernel refuses a pidfd ({os.strerror(code)})")
    return result

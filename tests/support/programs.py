"""Programs and files from outside the repository, which a user's machine may lack."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import httpx
import pytest

CHECKOUT = Path(__file__).resolve().parents[2]


def need(program, how_to_get_it):
    """The program's path. Without it the test is skipped, or fails in CI."""
    return shutil.which(program) or _missing(f"{program} is not on PATH: {how_to_get_it}")


def harness(name):
    """The path of a real harness, from the npm packages that `.ci/run` installs."""
    pattern = {
        "claude-code": "@anthropic-ai/claude-code-linux-*/claude",
        "codex": ".bin/codex",
        "opencode": "opencode-linux-*/bin/opencode",
    }[name]
    folder = os.environ.get("KIBITZ_TEST_HARNESSES")
    found = sorted(Path(folder).glob(pattern)) if folder else []
    if not found:
        _missing(f"set KIBITZ_TEST_HARNESSES to a node_modules folder that holds {name}")
    return str(found[0])


def shared(path):
    """A path in the `shared` folder beside the checkout. Without it the test is skipped."""
    found = CHECKOUT.parent / "shared" / path
    if not found.exists():
        pytest.skip(f"needs ../shared/{path}, which is not part of the repository")
    return found


def _missing(reason):
    # CI installs everything, so a skip there would hide a broken install.
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


class LlamaServer:
    """llama.cpp's server on a free loopback port, by default with KIBITZ_TEST_GGUF's model."""

    def __init__(self, gguf=None, window=8192):
        self._window = str(window)
        self._program = need("llama-server", "install llama.cpp, for example from conda-forge")
        self._gguf = gguf or os.environ.get("KIBITZ_TEST_GGUF", "")
        if not Path(self._gguf).is_file():
            _missing("set KIBITZ_TEST_GGUF to the GGUF file of a small chat model")

    def __enter__(self):
        self.port = _free_port()
        address = ["--host", "127.0.0.1", "--port", str(self.port)]
        command = [self._program, "-m", self._gguf, *address, "-c", self._window, "--jinja"]
        # A file, since a pipe that nobody reads would fill and stall the server.
        with tempfile.TemporaryFile() as log:
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
            try:
                self._wait_for_health(log)
            except BaseException:
                self.stop()
                raise
        return self

    def __exit__(self, *_):
        self.stop()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/v1"

    def stop(self):
        """Ends the server. Stopping twice is harmless."""
        self._process.kill()
        self._process.wait()

    def _wait_for_health(self, log, timeout_s=120):
        deadline = time.monotonic() + timeout_s
        with httpx.Client(trust_env=False) as client:
            while self._process.poll() is None and time.monotonic() < deadline:
                with contextlib.suppress(httpx.TransportError):
                    if client.get(f"http://127.0.0.1:{self.port}/health").is_success:
                        return
                time.sleep(0.1)
        log.seek(0)
        pytest.fail(f"llama-server did not start:\n{log.read().decode(errors='replace')[-4000:]}")


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]

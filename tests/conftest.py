import os
import signal

import pytest
from hypothesis import settings

from support.server import ModelServer

settings.register_profile("kibitz", derandomize=True, deadline=None, database=None)
settings.load_profile("kibitz")


def pytest_configure():
    # No test may spend a real key or send its loopback traffic through a proxy.
    for name in list(os.environ):
        if name.upper().endswith(("_API_KEY", "_PROXY")):
            del os.environ[name]
    # A shell's background jobs ignore Ctrl-C, and the commands under test would inherit that.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running


@pytest.fixture
def hasty(monkeypatch):
    """The same retries, with waits of a millisecond."""
    for backoff in ("_backoff", "_backoff_if_throttled"):
        monkeypatch.setattr(f"kibitz.agents.models.retry.{backoff}", lambda _: 0.001)
    monkeypatch.setattr("kibitz.agents.models.throttle._SHORTEST_PAUSE_S", 0.001)
    monkeypatch.setattr("kibitz.agents.models.throttle._LONGEST_OWN_PAUSE_S", 0.002)
    monkeypatch.setattr("kibitz.agents.models.slow_start._SHORTEST_PAUSE_S", 0.001)
    monkeypatch.setattr("kibitz.agents.models.slow_start._LONGEST_PAUSE_S", 0.02)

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
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def hasty(monkeypatch):
    """The same retries, with waits of a millisecond."""
    for backoff in ("_backoff", "_backoff_if_throttled"):
        monkeypatch.setattr(f"kibitz.agents.models.retry.{backoff}", lambda _: 0.001)
    monkeypatch.setattr("kibitz.agents.models.throttle._SHORTEST_PAUSE_S", 0.001)
    monkeypatch.setattr("kibitz.agents.models.throttle._LONGEST_OWN_PAUSE_S", 0.002)
    monkeypatch.setattr("kibitz.agents.models.slow_start._SHORTEST_PAUSE_S", 0.001)
    monkeypatch.setattr("kibitz.agents.models.slow_start._LONGEST_PAUSE_S", 0.02)


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="Also run the tests that are marked slow.")


def pytest_collection_modifyitems(config, items):
    """The plain command leaves slow tests out. Naming a file or a test runs all of it."""
    if config.getoption("--all") or config.args_source != pytest.Config.ArgsSource.TESTPATHS:
        return
    config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
    items[:] = [item for item in items if not item.get_closest_marker("slow")]

"""`mcp` is an extra, and only playing through it needs it."""

import pytest

from kibitz.engine import run
from support.cli import kibitz
from support.harnesses import magpie, offers, stand_in
from support.studies import write_toml


@pytest.fixture
def without(tmp_path):
    """Runs a command in a Python that cannot import the library."""
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['mcp'] = None")
    return lambda line: kibitz(*line.split(), cwd=tmp_path, env={"PYTHONPATH": str(tmp_path)})


@pytest.mark.slow
@pytest.mark.parametrize("line", ["run study.toml", "mcp drugwars"])
def test_the_extra_is_named_before_any_call(line, without, server, tmp_path):
    write_toml(tmp_path / "study.toml", magpie(server.url, stand_in()))

    done = without(line)

    assert done.returncode == 2 and "pip install '.[mcp]'" in done.stderr
    assert not server.requests and not list(tmp_path.glob("*.db"))


@pytest.mark.slow
def test_a_harness_run_replays_without_it(without, server, tmp_path):
    server.respond = offers
    run(magpie(server.url, stand_in(), rounds=1), tmp_path / "run.db")

    assert without("replay run.db").stdout.startswith("Verified")

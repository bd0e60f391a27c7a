"""Ray listens and looks around when it starts, so it only ever starts with loopback alone."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from kibitz.engine import BadInput, run
from support.programs import CHECKOUT, need
from support.studies import study


@pytest.mark.slow
def test_the_claims_about_real_clusters_hold(tmp_path):
    pytest.importorskip("ray")
    offline = [need("bwrap", "install bubblewrap"), "--dev-bind", "/", "/", "--unshare-net"]
    offline += ["--die-with-parent"]
    claims = Path(__file__).with_name("with_loopback_only.py")

    done = subprocess.run(
        [*offline, sys.executable, "-m", "pytest", "-q", "-n0", "--durations=9", claims],
        cwd=CHECKOUT,
        env=os.environ | {"HOME": str(tmp_path), "RAY_USAGE_STATS_ENABLED": "0"},
        capture_output=True,
        text=True,
        timeout=600,
    )

    print(done.stdout, done.stderr)
    assert done.returncode == 0


@pytest.mark.parametrize(
    ("agent", "address", "message"),
    [
        ("human", "auto", "agents.ada: a person cannot play on a Ray worker"),
        ("script/random", "auto", r"pip install '.\[ray\]'"),
        ("script/random", "ray://head:10001", "Give HOST:PORT"),
    ],
)
def test_what_cannot_work_is_refused_before_a_run_is_made(
    agent, address, message, tmp_path, monkeypatch
):
    monkeypatch.setitem(sys.modules, "ray", None)

    with pytest.raises(BadInput, match=message):
        run(study(agents={"ada": agent}, conditions=["social"]), tmp_path / "run.db", ray=address)

    assert not list(tmp_path.iterdir())

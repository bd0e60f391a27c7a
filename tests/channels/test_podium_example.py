import shutil

import pytest

from kibitz.analysis import export
from kibitz.engine import run
from kibitz.replay import replay
from support.programs import CHECKOUT

EXAMPLES = CHECKOUT / "examples"


def test_the_example_channel_fits_in_25_lines():
    assert len((EXAMPLES / "podium.py").read_text().splitlines()) <= 25


@pytest.mark.slow
def test_the_example_channel_runs_and_replays(tmp_path):
    for name in ("podium.py", "podium.toml"):
        shutil.copy(EXAMPLES / name, tmp_path)
    out = run(tmp_path / "podium.toml")

    offered = [
        e for e in export(out, "events") if e["kind"] == "offered" and "podium" in e["trial"]
    ]
    assert {(event["documents"], event["newest"][0]) for event in offered} == {(3, "leaders")}
    verdict = replay(out, offered[0]["trial"])
    assert (verdict.ok, verdict.complete, verdict.episodes) == (True, True, 12)

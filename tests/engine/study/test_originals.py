"""An arena that is tagged or subclassed is still the same game."""

import json
import subprocess
import sys

import pytest

from kibitz.analysis import export
from kibitz.engine import run
from kibitz.replay import replay
from support.programs import CHECKOUT
from support.studies import TERSE, study, write_toml

LOG_SCALES = """
import sys
from kibitz.analysis import report

print([row.log_scale for row in report("study.db").effects])
assert not [name for name in sys.modules if name.startswith(("kibitz.arenas", "kibitz_plugin"))]
"""
REWORDED = """
from doors import Doors
from kibitz.arenas.hidden.games.magpie import arena


class Short(Doors):
    rules = "Win."


class Shorter(Short):
    rules = "Go."


class Magpie(arena):
    pass
"""


def worlds(folder, arenas, **settings):
    settings = {"agents": {"ada": "script/random"}, "options": {}} | settings
    path = run(write_toml(folder / "study.toml", study(arenas=arenas, **settings)))
    assert replay(path).ok
    seeds = {arena: set() for arena in arenas}
    for event in export(path, "events"):
        if event["kind"] == "started":
            seeds[next(a for a in arenas if event["trial"].startswith(f"{a}/"))].add(event["seed"])
    path.rename(folder / "last.db")
    return list(seeds.values())


def test_a_tag_and_a_subclass_keep_the_worlds_and_the_log_scale(tmp_path):
    (tmp_path / "terse.py").write_text(TERSE)
    arenas = ["drugwars", "drugwars@b", "terse.py:Terse", "terse.py:Terse@b"]

    plain, *others = worlds(tmp_path, arenas, options={arena: {"days": 2} for arena in arenas})

    assert len(plain) == 2 and others == [plain] * 3
    (tmp_path / "terse.py").unlink()
    (tmp_path / "last.db").rename(tmp_path / "study.db")
    scales = subprocess.check_output([sys.executable, "-c", LOG_SCALES], cwd=tmp_path)
    assert json.loads(scales) == [1000] * 4


@pytest.mark.parametrize(
    ("original", "variant"),
    [("doors.py:Doors", "reworded.py:Shorter"), ("hidden/magpie", "reworded.py:Magpie")],
)
def test_a_subclass_has_its_originals_worlds_in_a_study_of_its_own(tmp_path, original, variant):
    (tmp_path / "doors.py").write_bytes((CHECKOUT / "examples/doors.py").read_bytes())
    (tmp_path / "reworded.py").write_text(REWORDED)

    (first,), (second, other) = (
        worlds(tmp_path, arenas, conditions=["solo"])
        for arenas in ([original], [variant, "hidden/beacons"])
    )

    assert first == second != other

import sys
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest

from kibitz.engine import BadInput, init, run
from kibitz.engine.plugins import installed
from kibitz.replay import check, replay

NAMES = {"channel": "channel", "arena": "MyArena", "method": "MyMethod", "script": "MyScript"}
BRIEF = '["Your best episode so far:\\n", *memory]'
IN_PLAY = "now.episodes[-1].round"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("kind", NAMES)
def test_each_start_is_short_and_runs_and_replays(kind):
    assert replay(run(init(kind))).ok
    assert len(Path(f"my_{kind}.py").read_text().splitlines()) <= (80 if kind == "arena" else 25)


@pytest.mark.slow
def test_a_sound_method_passes():
    init("method")
    assert check("my_method.py:MyMethod") == []


@pytest.mark.parametrize("existing", ["mine.py", "mine.toml"])
def test_init_writes_nothing_if_either_file_exists(existing):
    Path(existing).write_text("precious")
    with pytest.raises(BadInput, match="already exists"):
        init("arena", "mine.py")
    assert {path.name: path.read_text() for path in Path().iterdir()} == {existing: "precious"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "sound", "broken", "problem"),
    [
        ("channel", "yield record.trace", "record.trace.label = ''", "changes the past"),
        ("channel", "{r.number}", "{time.time_ns()}", "different documents"),
        ("arena", "Random(world.seed)", "Random()", "played twice"),
        ("method", BRIEF, "[str(time.time_ns())]", "could not resume or replay"),
        ("method", BRIEF, "SEEN.setdefault(now.episodes[-1].round, memory)", "keep no state"),
        (
            "method",
            BRIEF,
            f"SEEN.setdefault({IN_PLAY}, memory) if now.tools and memory else []",
            "in a module or class",
        ),
        ("method", "else memory", "else 1 / 0", "ZeroDivisionError"),
        ("script", "self.random.choice", "random.Random().choice", "does not replay"),
        ("script", '"amount": game.debt', '"amount": -1', "is refused"),
    ],
)
def test_check_finds_a_broken_plug_in(kind, sound, broken, problem):
    file = init(kind).with_suffix(".py")
    text = file.read_text()
    assert sound in text
    file.write_text("import random, time\nSEEN = {}\n" + text.replace(sound, broken))

    assert problem in " ".join(check(f"{file}:{NAMES[kind]}"))


def test_a_script_is_found_through_an_entry_point(monkeypatch, tmp_path):
    study = init("script")
    study.write_text(study.read_text().replace("my_script.py:MyScript", "Wanderer"))
    with pytest.raises(BadInput, match="script/greedy"):
        run(study)
    monkeypatch.syspath_prepend(tmp_path)
    point = EntryPoint("wanderer", "my_script:MyScript", "kibitz.scripts")
    monkeypatch.setitem(installed("script"), point.name, point)

    assert replay(run(study)).ok
    del sys.modules["my_script"]


def test_a_class_that_is_no_script_is_refused():
    study = init("script")
    Path("my_script.py").write_text("class MyScript: ...")
    with pytest.raises(BadInput, match="not a subclass"):
        run(study)

"""Each plug-in has the files beside it, and no other folder's."""

import os
import sys
from pathlib import Path

import pytest

from kibitz.engine import BadInput, run
from kibitz.replay import replay, unpack
from support.cli import kibitz
from support.own_code import SOUND, own_study, write_files
from support.studies import scores

SMALL = {"channels": ["none"], "rounds": 1}


def scoring(start, score):
    return start + "\n" + SOUND.replace("Outcome(self.total", f"Outcome({score}")


def points(path):
    return {(trial.partition(":")[0], score) for (trial, *_), score in scores(path).items()}


def test_equal_files_in_two_folders_have_their_own_helpers_and_data():
    start = "import helper, pathlib\nN = int(pathlib.Path(__file__).with_name('n').read_text())"
    files = {f"{name}/a.py": scoring(start, "N + helper.N") for name in ("train", "test")}
    files |= {
        "train/n": "1",
        "test/n": "2",
        "train/helper.py": "N = 10",
        "test/helper.py": "N = 20",
    }
    settings = own_study(arenas=["train/a.py:Sums", "test/a.py:Sums"], **SMALL)

    assert points(run(write_files(".", settings, files))) == {("train/a.py", 11), ("test/a.py", 22)}


@pytest.mark.parametrize(
    ("start", "score", "files"),
    [
        ("from helper import N", "N", {"a/helper.py": "N = 7"}),
        ("from . import helper", "helper.N", {"a/helper.py": "N = 7"}),
        (
            "import lib.deep",
            "lib.deep.N",
            {"a/lib/deep.py": "from .n import N", "a/lib/n.py": "N = 7"},
        ),
        (
            "def n():\n    import late\n    return late.N",
            "n()",
            {"a/late.py": "from n import N", "a/n.py": "N = 7"},
        ),
        ("from common import N", "N", {"common/__init__.py": "N = 7"}),
        (
            "import sys\nsys.path.append(__file__[:-8] + 'far')\nfrom n import N",
            "N",
            {"far/n.py": "N = 7"},
        ),
        ("import json", "json.loads('7')", {"a/json.py": "1 / 0"}),
    ],
    ids=["beside", "relative", "package", "in play", "the study's", "on the path", "standard"],
)
def test_a_local_import_works_is_stored_and_is_watched(monkeypatch, start, score, files):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    settings = own_study(arenas=["a/own.py:Sums"], **SMALL)
    path = run(write_files("study", settings, files | {"a/own.py": scoring(start, score)}))

    assert points(path) == {("a/own.py", 7)}
    for name, text in files.items():
        Path("study", name).write_text(text.replace("N = 7", "N = 8"))
    assert replay(unpack(path, "review").run).ok
    if "json" not in start:
        with pytest.raises(BadInput, match=rf"^{[*files][-1]} has changed"):
            run(path)


def test_in_one_process_an_edited_helper_is_reloaded_and_two_studies_do_not_mix(monkeypatch):
    def played(folder, text, out):
        files = {"own.py": scoring("import helper", "helper.N"), "helper.py": text}
        file = write_files(folder, own_study(**SMALL), files)
        os.utime(f"{folder}/helper.py", (0, 0))  # As for two edits within a second.
        return {score for _, score in points(run(file, out))}

    assert played("one", "N = 1", "1.db") == {1}
    monkeypatch.syspath_prepend("one")
    import helper  # noqa: F401 (as a notebook in that folder may)

    try:
        assert played("two", "N = 2", "2.db") == {2}
        assert played("one", "N = 3", "3.db") == {3}
    finally:
        del sys.modules["helper"]


def test_a_script_that_imports_its_arenas_file_gets_the_same_classes():
    script = (
        "from kibitz.engine import Action, Script\nfrom own import Sum\n"
        "class Mine(Script):\n"
        "    def move(self, game): return Action('add', {'n': 3 * isinstance(game, Sum)})\n"
    )
    settings = own_study(**SMALL) | {"agents": {"ada": {"model": "script/mine.py:Mine"}}}

    path = run(write_files(".", settings, {"own.py": SOUND, "mine.py": script}))

    assert points(path) == {("own.py", 6)}


def test_a_plug_in_may_import_the_package_that_it_is_named_after():
    files = {"msgspec.py": scoring("import msgspec", "msgspec.json.decode('7')")}

    path = run(write_files(".", own_study(arenas=["msgspec.py:Sums"], **SMALL), files))

    assert points(path) == {("msgspec.py", 7)}


@pytest.mark.slow
def test_an_edit_to_a_package_elsewhere_on_the_path_is_noticed(tmp_path):
    write_files("lab", {}, {"tools/__init__.py": "N = 7"})
    write_files("study", own_study(**SMALL), {"own.py": scoring("import tools", "tools.N")})
    env = {"PYTHONPATH": str(tmp_path / "lab"), "PYTHONDONTWRITEBYTECODE": "1"}
    assert kibitz("run", "s.toml", cwd="study", env=env).returncode == 0
    Path("lab/tools/__init__.py").write_text("N = 8")

    assert "tools has changed" in kibitz("run", "s.toml", cwd="study", env=env).stderr
    assert unpack("study/s.db", "review").left_out == ["tools"]

"""However kibitz is installed it knows its commit, and names the one that a run needs."""

import shutil
import subprocess
import sys

import pytest

from kibitz.arenas.drugwars import DrugWars
from kibitz.engine import BadInput, run
from kibitz.engine.arena import Options, World
from kibitz.engine.log.reader import Store
from kibitz.engine.version import own_commit, own_version
from kibitz.replay import fork, replay
from support.cli import kibitz
from support.programs import CHECKOUT, need
from support.studies import write_toml

ASK = "from kibitz.engine.version import *; print(own_commit())"
BUILD = "import sys, setuptools.build_meta as b; print(getattr(b, sys.argv[1])(sys.argv[2]))"
PACKAGING = ["pyproject.toml", "setup.py", "README.md", ".gitattributes"]


def output(*command, cwd, **options):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.rstrip("\n").rpartition("\n")[2]


def git(clone, *words):
    who = ["-c", "user.name=Ada", "-c", "user.email=ada@example.org", "-c", "commit.gpgsign=false"]
    return output(need("git", "install git"), *who, *words, cwd=clone)


@pytest.fixture
def clone(tmp_path):
    """kibitz's packaging and the modules that know the version, in a repository of their own."""
    clone = tmp_path / "clone"
    for init in CHECKOUT.glob("[!.]*/**/__init__.py"):
        (clone / init.parent.relative_to(CHECKOUT)).mkdir(parents=True, exist_ok=True)
    for name in [*PACKAGING, *(f"engine/{m}.py" for m in ("version", "errors", "source_folders"))]:
        shutil.copy(CHECKOUT / name, clone / name)
    for folder in list(clone.glob("*/**/")):
        (folder / "__init__.py").touch()
    shutil.copy(CHECKOUT / ".git_archival.txt", clone)
    git(clone, "init")
    git(clone, "add", ".")
    git(clone, "commit", "-m", "First")
    return clone


def built(source, step):
    out = source.parent / "dist"
    archive = out / output(sys.executable, "-c", BUILD, step, out, cwd=source)
    shutil.unpack_archive(archive, out / step, "zip" if step == "build_wheel" else "gztar")
    return out / step


def commit_in_wheel(source):
    return output(sys.executable, "-S", "-c", ASK, cwd=built(source, "build_wheel"))


def head(clone):
    return git(clone, "rev-parse", "HEAD")[:10]


def test_a_checkout_gives_the_commit_that_it_is_at_now(clone):
    ask = [sys.executable, "-B", "-c", ASK.replace("kibitz.", "")]
    (clone / "notes.txt").touch()
    assert output(*ask, cwd=clone) == head(clone)

    (clone / "README.md").write_text("Edited")
    assert output(*ask, cwd=clone) == f"{head(clone)}.dirty"

    git(clone, "commit", "-am", "Second")
    assert output(*ask, cwd=clone) == head(clone)


def test_a_wheel_from_an_edited_checkout_says_so(clone):
    (clone / "README.md").write_text("Edited")

    assert commit_in_wheel(clone) == f"{head(clone)}.dirty"


@pytest.mark.slow
def test_a_tagged_release_keeps_its_commit_through_a_source_distribution(clone):
    git(clone, "tag", "v7.8.9")

    [source] = built(clone, "build_sdist").iterdir()

    assert source.name.startswith("kibitz-7.8.9+")
    assert commit_in_wheel(source) == head(clone)


def test_an_archive_from_git_knows_its_commit(clone, tmp_path):
    git(clone, "archive", "HEAD", "-o", tmp_path / "source.zip")
    shutil.unpack_archive(tmp_path / "source.zip", tmp_path / "source")

    assert commit_in_wheel(tmp_path / "source") == head(clone)


def test_a_bare_copy_builds_and_claims_no_commit(clone):
    shutil.rmtree(clone / ".git")

    assert commit_in_wheel(clone) == ""


def study(rounds):
    agents = {"ada": {"model": "script/random"}}
    settings = {"rounds": rounds, "repeats": 1, "options": {"drugwars": {"days": 2}}}
    return {"arenas": ["drugwars"], "conditions": ["solo"], "agents": agents} | settings


def test_the_command_and_the_run_give_the_same_commit(tmp_path):
    with Store(run(study(1), tmp_path / "s.db")) as store:
        opened = store.opened()

    assert (opened.version, opened.commit) == (own_version(), own_commit())
    assert opened.commit in opened.version
    assert kibitz("--version", cwd=tmp_path).stdout.split()[-1] == opened.version


@pytest.mark.parametrize("change", ["rules", "options"])
def test_whatever_later_code_refuses_names_the_last_commit_that_wrote_the_run(
    change, tmp_path, monkeypatch
):
    for rounds, commit in enumerate(["aaaa", "bbbb.dirty"], 1):
        with monkeypatch.context() as earlier:
            earlier.setattr("kibitz.engine.runtime.session.own_commit", lambda c=commit: c)
            path = run(file := write_toml(tmp_path / "s.toml", study(rounds)))
    if change == "rules":
        start = DrugWars.start
        monkeypatch.setattr(DrugWars, "start", lambda arena, world: start(arena, World(0)))
    else:
        monkeypatch.setattr(DrugWars, "options_type", Options)
    advice = "install commit bbbb of kibitz, with the uncommitted changes"

    for attempt in (
        lambda: run(file),
        lambda: run(path),
        lambda: fork(path, tmp_path / "fork.db", 2),
    ):
        with pytest.raises(BadInput, match=advice):
            attempt()
    try:
        assert advice in str(replay(path))
    except BadInput as refusal:
        assert advice in str(refusal)

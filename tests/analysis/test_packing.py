"""A pack is all that a reviewer needs, and holds no key."""

import shutil
import zipfile

import pytest
import zstandard

from kibitz.analysis import compare, export, pack, report, status
from kibitz.analysis.viewer import publish
from kibitz.engine import BadInput, run
from kibitz.replay import diff, fork, replay, unpack
from support import stamps
from support.cli import kibitz
from support.server import ModelServer
from support.studies import study, write_toml

KEY = "made-up-key-0123456789"


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    """The run's rows, and its pack in a folder with nothing else. The author's folder is gone."""
    author, reviewer = (tmp_path_factory.mktemp(name) for name in ("author", "reviewer"))
    (author / ".env").write_text(f"STUDY_KEY={KEY}\n")
    with ModelServer(stamps.stamper()) as server:
        settings = stamps.study(server, author, {"ada": {}, "bo": {}}, repeats=2)
        settings["channels"] = ["full", "none"]
        settings["models"]["m"]["api_key_env"] = "STUDY_KEY"
        settings["people"] = {"url": f"https://example.org/{KEY}"}
        path = run(write_toml(author / "s.toml", settings))
    assert kibitz("pack", "s.db", cwd=author).returncode == 0
    rows, found = list(export(path, "episodes")), shutil.move(author / "s.zip", reviewer / "s.zip")
    shutil.rmtree(author)
    return rows, found


@pytest.mark.slow
def test_every_reader_opens_a_pack_and_leaves_nothing_beside_it(packed, tmp_path, monkeypatch):
    rows, path = packed

    assert list(export(path, "episodes")) == rows
    assert (status(path).state, report(path).episodes) == ("done", len(rows))
    assert compare(path, "channel")
    assert (replay(path).ok, replay(path).complete) == (True, True)
    assert publish(path, tmp_path / "site").is_file()
    monkeypatch.setenv("STUDY_KEY", "the-reviewers-own")
    child = fork(path, tmp_path / "child.db", 3, swap={"ada": "script/two", "bo": "script/two"})
    assert "script/two" in str(diff(path, child))
    assert list(path.parent.iterdir()) == [path]


def test_it_holds_the_report_and_the_plug_ins_and_no_key(packed):
    with zipfile.ZipFile(packed[1]) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}

    assert {*files} == {"README.txt", "report.html", "plug-ins/stamps.py", "run.db.zst"}
    whole = zstandard.decompress(files.pop("run.db.zst"))
    assert b"example.org/[removed]" in whole
    assert not any(KEY.encode() in content for content in (whole, *files.values()))


def test_it_is_only_read_until_it_is_unpacked(packed, tmp_path):
    with pytest.raises(BadInput, match="is a pack"):
        run(packed[1])

    assert replay(unpack(packed[1], tmp_path / "out").run).ok


@pytest.mark.usefixtures("in_tmp_path")
def test_a_key_in_a_prompt_is_refused(tmp_path, monkeypatch):
    with ModelServer(stamps.stamper()) as server:
        settings = stamps.study(server, tmp_path, {"ada": {"brief": f"Use {KEY}."}}, rounds=1)
        path = run(settings, tmp_path / "run.db")
    monkeypatch.setenv("OTHER_TOKEN", KEY)

    with pytest.raises(BadInput, match="holds one of this machine's keys") as caught:
        pack(path)

    assert KEY not in str(caught.value)
    assert not path.with_suffix(".zip").exists()


@pytest.mark.slow
def test_a_cut_pack_and_another_zip_file_are_named(tmp_path):
    path = tmp_path / "run.zip"
    pack(run(study(), tmp_path / "run.db"))
    path.write_bytes(path.read_bytes()[:-100])
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as archive:
        archive.writestr("notes.txt", "")

    with pytest.raises(BadInput, match="is damaged"):
        status(path)
    with pytest.raises(BadInput, match="not one that `kibitz pack` wrote"):
        status(tmp_path / "other.zip")

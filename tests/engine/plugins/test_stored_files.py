"""A run holds its plug-ins and their data, and notices any change in them."""

import json
import shutil
from pathlib import Path

import pytest

from kibitz.analysis import report
from kibitz.engine import BadInput, run
from kibitz.engine.cluster.job import Job
from kibitz.engine.log.reader import Store
from kibitz.engine.study.load import load
from kibitz.replay import fork, replay, unpack
from support.brains import plays
from support.cli import kibitz
from support.logs import tamper
from support.own_code import ARENA, SOUND, own_study, write_files
from support.studies import scores

# The first line of each, the score, and any further edit.
WAYS = {
    "declared": ("N = int(data_file('n.txt').read_text())", "N"),
    "declared in play": ("", "int(data_file('n.txt').read_text())"),
    "named by an option": ("", "int(SEEN['path'].read_text())"),
    "undeclared": ("N = int(open(__file__[:-6] + 'n.txt').read())", "N"),
    "undeclared, in play": ("", "int(open(__file__[:-6] + 'n.txt').read())"),
}
BY_OPTION = """    def __init__(self, options):
        super().__init__(options)
        SEEN["path"] = study_file(options.data)

    def start("""


def source(way):
    start, score = WAYS[way]
    text = SOUND.replace("SEEN = {}", f"SEEN = {{}}\n{start}")
    text = text.replace("Outcome(self.total", f"Outcome({score}")
    if way == "named by an option":
        text = text.replace("    pass", "    data: str = 'n.txt'").replace(
            "    def start(", BY_OPTION
        )
    return text


def written(way="declared", server=None, **settings):
    return write_files(
        "study", own_study(server, **settings), {"own.py": source(way), "n.txt": "7"}
    )


@pytest.mark.parametrize("way", WAYS)
def test_edited_data_is_never_pooled_with_the_old(way):
    run(written(way))
    run(written(way))  # A sitting that reads nothing must not forget the file.
    file = written(way, rounds=3)
    Path("study/n.txt").write_text("8")

    with pytest.raises(BadInput, match=r"^n\.txt has changed.*kibitz unpack"):
        run(file)

    assert replay("study/s.db").changed_code == ["n.txt"]
    assert set(scores(run(written(way, rounds=3))).values()) == {7}


@pytest.mark.parametrize("way", [way for way in WAYS if "play" in way or "option" in way])
def test_data_that_is_edited_during_a_run_is_not_read(server, way):
    def editing(request):
        if "Round 2" in request.text:
            Path("study/n.txt").write_text("80")
        return plays(request)

    server.respond = editing

    with pytest.raises(BadInput, match=r"n\.txt was changed while"):
        run(written(way, server))

    assert set(scores("study/s.db").values()) == {7}
    server.respond = plays
    assert replay(run(written(way, server))).complete


@pytest.mark.parametrize("way", WAYS)
def test_a_reviewer_with_the_run_file_alone_can_replay_what_was_declared(way, caplog):
    Path(run(written(way))).rename("sent.db")
    shutil.rmtree("study")
    with pytest.raises(BadInput, match="kibitz unpack"):
        replay("sent.db")

    found = unpack("sent.db", "review")

    if "undeclared" in way:
        assert (found.files, found.left_out) == (["own.py"], ["n.txt"])
        assert "no copy of n.txt" in caplog.text
        Path("review/n.txt").write_text("7")
    verdict = replay(found.run)
    assert (verdict.ok, verdict.complete, verdict.changed_code) == (True, True, [])


def test_the_command_executes_nothing_and_a_fork_has_the_files_too():
    text = "open(__file__ + '.ran', 'w').close()\n" + source("declared in play")
    file = write_files("study", own_study(), {"own.py": text, "n.txt": "7"})
    fork(run(file), "fork.db", 2, swap={"ada": "script/random"})
    shutil.rmtree("study")

    done = kibitz("unpack", "fork.db", "--out", "review", "--json", cwd=".")

    assert json.loads(done.stdout)["files"] == ["n.txt", "own.py"]
    assert report("review/fork.db").episodes == 4 and not [*Path().rglob("*.ran")]
    assert kibitz("replay", json.loads(done.stdout)["run"], cwd=".").returncode == 0
    assert kibitz("unpack", "fork.db", "--out", "review", cwd=".").returncode == 2


@pytest.mark.parametrize("name", ["../code/own.py", "{here}/code/own.py"])
def test_a_plug_in_outside_the_studys_folder_is_written_inside_the_reviewers(tmp_path, name):
    name = name.format(here=tmp_path)
    write_files("code", {}, {"own.py": source("declared"), "n.txt": "7"})
    Path("runs/old").mkdir(parents=True)
    settings = own_study(arenas=[f"{name}:Sums"], channels=["none"])
    path = run(write_files("study", settings, {}), "runs/old/s.db")
    shutil.rmtree("code")

    assert replay(unpack(path, "review").run).ok
    assert not Path("code").exists()


def test_a_run_cannot_have_a_file_written_outside_the_folder():
    path = run(written())
    edit = (
        "UPDATE events SET body = CAST(replace(CAST(body AS TEXT), ?, ?) AS BLOB) WHERE trial = ''"
    )
    tamper(path, edit, '"n.txt":', '"../../x/../escaped.txt":')

    unpack(path, "deep/review")

    assert [*Path().rglob("escaped.txt")] == [Path("deep/review/escaped.txt")]


def test_no_secret_is_stored_though_the_whole_folder_is_declared(monkeypatch, caplog):
    monkeypatch.setenv("LAB_TOKEN", "tok_9f8e7d6c5b4a")
    files = {
        ".env": "OTHER_KEY=made-up-0123456789",
        "keys/prod.env": "A=plain words",
        "keys/server.pem": "a certificate",
        "notes.txt": "The key is made-up-0123456789.",
        "config.py": "TOKEN = 'tok_9f8e7d6c5b4a'",
        "pasted.json": '"sk-' + "a1" * 12 + '"',
    }
    start = "import config\ndata_file('.'), data_file('.env').read_text()"
    own = {"own.py": SOUND.replace("SEEN = {}", start), "words.txt": "ash"}
    file = write_files("study", own_study(), files | own)
    Path("study/linked.txt").symlink_to(".env")

    path = run(file)
    run(file)  # Now the folder holds the run itself.

    assert unpack(path, "review").files == ["own.py", "s.toml", "words.txt"]
    held = path.read_bytes()
    assert [text for text in files.values() if text.encode() in held] == []
    assert "config.py" in caplog.text
    with Store(path) as store:
        assert store.opened().amendments == []


def test_a_new_file_in_a_declared_folder_is_a_change():
    start = "N = len([*data_file('tasks').iterdir()])"
    text = SOUND.replace("SEEN = {}", start).replace("Outcome(self.total", "Outcome(N")
    path = run(write_files(".", own_study(), {"own.py": text, "tasks/a": ""}))
    Path("tasks/b").touch()

    with pytest.raises(BadInput, match=r"^tasks/b has changed"):
        run(path)


def test_a_ray_worker_is_sent_the_imports_and_the_data(tmp_path):
    file = written("named by an option")
    Path("study/own.py").write_text("import helper\n" + source("named by an option"))
    Path("study/helper.py").touch()
    job = Job.of(load(file).resolved)
    shutil.rmtree("study")

    resolved = job.unpack(tmp_path / "worker")

    assert resolved.registry.fingerprint() == job.code
    assert {"own.py", "helper.py", "n.txt"} < job.code.keys() and ARENA in resolved.arenas

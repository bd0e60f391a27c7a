"""A run holds its plug-ins and their data, and notices any change in them."""

import json
import shutil
from pathlib import Path

import pytest

from kibitz.analysis import report, write_export
from kibitz.engine import BadInput, run
from kibitz.engine.cluster.job import Job
from kibitz.engine.log.reader import Store
from kibitz.engine.plugins import Registry
from kibitz.engine.study.load import load
from kibitz.replay import fork, replay, unpack
from support.brains import plays
from support.cli import kibitz
from support.logs import tamper
from support.own_code import SOUND, own_study, write_files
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
    run(written(way))  # A session that reads nothing must not forget the file.
    file = written(way, rounds=3)
    Path("study/n.txt").write_text("8")

    with pytest.raises(BadInput, match=r"^n\.txt has changed.*kibitz unpack"):
        run(file)

    assert replay("study/s.db").changed_code == ["n.txt"]
    assert set(scores(run(written(way, rounds=3))).values()) == {7}


@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.parametrize("folder", ["TASKS", "data_file('tasks')"])
@pytest.mark.parametrize("edit", [Path("tasks/b").touch, Path("tasks/a").unlink])
def test_a_declared_folder_that_changes_during_a_run_is_not_listed(server, folder, edit):
    def editing(request):
        if "Round 2" in request.text and len([*Path("tasks").iterdir()]) == 1:
            edit()
        return plays(request)

    server.respond = editing
    text = SOUND.replace("SEEN = {}", "TASKS = data_file('tasks')")
    text = text.replace("Outcome(self.total", f"Outcome(len([*{folder}.glob('*')])")

    with pytest.raises(BadInput, match=r"tasks/\w was changed while"):
        run(write_files(".", own_study(server), {"own.py": text, "tasks/a": ""}))

    assert set(scores("s.db").values()) == {1}


@pytest.mark.parametrize(
    ("name", "edited"),
    [("n.txt", "8"), ("lab/scoring.py", "def score(name): return 8")],
    ids=["its data", "its function"],
)
def test_an_edit_that_only_a_worker_reads_is_never_pooled(monkeypatch, tmp_path, name, edited):
    need = "return Need('worker', ['scoring:score', 'n.txt'], lambda n: self.replace(total=n))\n"
    files = {"own.py": SOUND.replace("return self\n", need), "n.txt": "7"}
    files["lab/scoring.py"] = "def score(name): return int(open(name).read())"
    write_files(".", own_study(), files)
    monkeypatch.syspath_prepend("lab")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "lab"))
    run("s.toml")

    with pytest.raises(BadInput, match=rf"(?s)^{name} has changed.*a Need's answer differs"):
        run(write_files(".", own_study(rounds=3), {name: edited}))

    harmless = {name: files[name] + "\n"}
    assert [*scores(run(write_files(".", own_study(rounds=3), harmless))).values()] == [7] * 6


def test_a_file_that_a_worker_finds_by_itself_is_never_pooled(monkeypatch, tmp_path):
    need = "return Need('worker', ['scoring:score'], lambda n: self.replace(total=n))\n"
    files = {"own.py": SOUND.replace("return self\n", need), "n.txt": "7"}
    files["lab/scoring.py"] = "def score(): return int(open('n.txt').read())"
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "lab"))
    run(write_files(".", own_study(), files))

    with pytest.raises(BadInput, match="a Need's answer differs"):
        run(write_files(".", own_study(rounds=3), {"n.txt": "8"}))


@pytest.mark.parametrize("score", ["int(open('.hidden').read())", "len(glob.glob('*.task'))"])
def test_a_change_that_no_digest_covers_is_never_pooled(score):
    text = "import glob\n" + SOUND.replace("Outcome(self.total", f"Outcome({score}")
    run(write_files(".", own_study(), {"own.py": text, ".hidden": "7"}))

    with pytest.raises(BadInput, match=r"^what a plug-in reads has changed"):
        run(write_files(".", own_study(rounds=3), {".hidden": "8", "new.task": ""}))


def test_a_fork_that_is_refused_leaves_no_run():
    path = run(written())
    Path("study/n.txt").write_text("8")

    with pytest.raises(BadInput, match=r"n\.txt has changed"):
        fork(path, "fork.db", 2, swap={"ada": "script/random"})

    assert {file.name for file in Path().glob("fork*")} <= {"fork.db.lock"}


def test_a_fork_that_fails_in_play_is_kept():
    text = SOUND.replace("Sum(world.round)", "Sum(world.round if OK or world.round < 2 else 1 / 0)")
    text = text.replace("SEEN = {}", "OK = not __import__('os').path.exists('broken')")
    path = run(write_files(".", own_study(), {"own.py": text}))
    Path("broken").touch()

    with pytest.raises(BadInput, match="ZeroDivisionError"):
        fork(path, "fork.db", 2, swap={"ada": "script/random"})

    assert len(scores("fork.db")) == 2


def test_an_export_replaces_no_data_that_was_first_read_in_play():
    path = run(written("undeclared, in play"))

    with pytest.raises(BadInput, match="a file that the run needs"):
        write_export(path, "episodes", out="study/n.txt")


@pytest.mark.parametrize("name", ["prompts/play.toml", "splendor/cards.json", "tasks/a.md"])
def test_kibitzs_own_digest_covers_its_data(monkeypatch, name):
    monkeypatch.setattr("kibitz.engine.plugins.LAYERS", [Path("layer")])
    write_files("layer", {}, {name: "1"})
    before = Registry(Path()).fingerprint()

    write_files("layer", {}, {"__pycache__/a.pyc": "", ".DS_Store": ""})
    assert Registry(Path()).changed_since(before) == []
    write_files("layer", {}, {name: "2"})
    assert Registry(Path()).changed_since(before) == ["kibitz"]


def test_a_ray_worker_is_sent_the_imports_and_the_data(tmp_path):
    file = written("named by an option")
    Path("study/own.py").write_text("import helper\n" + source("named by an option"))
    Path("study/helper.py").touch()
    job = Job.of(load(file).resolved)
    shutil.rmtree("study")

    resolved = job.unpack(tmp_path / "worker")

    assert resolved.registry.fingerprint() == job.code
    assert {"own.py", "helper.py", "n.txt"} < job.code.keys() and resolved.arenas

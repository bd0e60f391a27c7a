"""What kibitz writes for the user appears whole or not at all, and harms no study or run."""

import os
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from kibitz.analysis import write_export, write_report
from kibitz.engine import BadInput, init, run
from kibitz.engine.log.reader import Store
from kibitz.engine.outputs import Outputs
from support.cli import COMMAND, start
from support.programs import need
from support.studies import write_toml
from support.workshop import workshop

from .in_process import command

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs links, pipes and signals")

ARENA = """
from kibitz.arenas.drugwars import DrugWars

class Options(DrugWars.options_type, frozen=True, kw_only=True):
    prices: str = ""

class Mine(DrugWars):
    options_type = Options
"""
STUDY = {
    "arenas": ["mine.py:Mine"],
    "conditions": ["solo"],
    "rounds": 2,
    "repeats": 1,
    "agents": {"ada": {"model": "script/random"}},
    "options": {"mine.py:Mine": {"days": 3, "prices": "prices.csv"}},
}


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    folder = tmp_path_factory.mktemp("played")
    (folder / "mine.py").write_text(ARENA)
    (folder / "prices.csv").write_text("1,2\n")
    run(write_toml(folder / "s.toml", STUDY))
    return folder


@pytest.fixture(autouse=True)
def study(played, tmp_path):
    shutil.copytree(played, tmp_path, dirs_exist_ok=True)


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def table():
    return command("export s.db episodes").stdout_bytes


@pytest.mark.parametrize(
    "name",
    [
        *("s.toml", "study.txt", "mine.py", "helper.py", "prices.csv", ".env", "link.csv"),
        *("s.db", "copy", "damaged.db", "s.db.lock", "s.db.links", "copy.new", "link.jsonl"),
        *("s.db-wal", "s.db-shm", "s.db-writer", "gone.db-wal"),
    ],
)
def test_no_export_replaces_a_study_a_run_or_their_files(name):
    shutil.copy("s.toml", "study.txt")
    shutil.copy("s.db", "copy")
    for other in ("helper.py", ".env", "damaged.db", "gone.db-wal"):
        Path(other).write_text("# mine")
    Path("link.csv").symlink_to("s.toml")
    Path("link.jsonl").symlink_to("s.db-wal")
    before = contents()

    assert f"{name} is a" in command(f"export s.db episodes --out {name}", 2).stderr
    assert contents() == before


@pytest.mark.parametrize(
    "line",
    [
        "report s.db --out page.html --files new/figures",
        "report s.db --files figures --out new.html",
        "view s.db --export s.db-wal",
        "init --out s.db-wal",
        "init arena --out s.py",
    ],
)
def test_one_refused_file_keeps_all_the_others_from_appearing(line):
    Path("page.html").symlink_to("s.toml")
    Path("figures").mkdir()
    Path("figures/settings.csv").symlink_to("../s.db")
    before = contents()

    command(line, 2)

    assert contents() == before


def test_an_earlier_export_is_replaced_through_its_link_and_keeps_its_rights():
    (old := Path("old.txt")).write_text("old")
    old.chmod(0o640)
    Path("latest").symlink_to(old)
    Path("plain").touch()

    write_export("s.db", "episodes", "latest")
    write_export("s.db", "episodes", "s.db.jsonl")

    assert Path("latest").is_symlink() and old.read_bytes() == table()
    assert stat.S_IMODE(old.stat().st_mode) == 0o640
    assert Path("s.db.jsonl").stat().st_mode == Path("plain").stat().st_mode


def test_a_read_only_file_is_not_replaced():
    (old := Path("old.csv")).write_text("old")
    old.chmod(0o444)
    as_anyone = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)
    line = [*as_anyone, sys.executable, COMMAND, "export", "s.db", "episodes", "--out", old]

    done = subprocess.run(line, capture_output=True)

    assert (done.returncode, old.read_text()) == (2, "old") and b"read-only" in done.stderr


def test_standard_output_by_name_is_appended_to_and_a_pipe_stays_a_pipe():
    Path("all").write_bytes(b"before\n")
    os.mkfifo("pipe")
    with Path("all").open("ab") as file:
        start("export", "s.db", "episodes", "--out", "/dev/stdout", cwd=".", stdout=file).wait()
    with subprocess.Popen(["cat", "pipe"], stdout=subprocess.PIPE) as reader:
        write_export("s.db", "episodes", "pipe", format="parquet")
        piped = reader.communicate()[0]

    assert Path("all").read_bytes() == b"before\n" + table()
    assert Path("pipe").is_fifo() and piped.startswith(b"PAR1") and piped.endswith(b"PAR1")


@pytest.mark.slow
@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("line", ["export s.db episodes", "replay s.db --json"])
def test_standard_output_on_a_full_disk_is_an_error(line):
    with Path("/dev/full").open("wb") as full, start(*line.split(), cwd=".", stdout=full) as done:
        assert "Free some disk space" in done.communicate()[1] and done.returncode == 2


def test_an_empty_folder_is_filled_where_it_stands(monkeypatch):
    Path("site").mkdir()
    monkeypatch.chdir("site")

    command("view ../s.db --export .")

    assert Path("index.html").is_file() and not list(Path().glob(".*"))


@pytest.mark.parametrize(
    "line",
    [
        "export s.db events --out old.csv",
        "export s.db events --out old.csv --format jsonl",
        "export s.db events --out old.csv --format parquet",
        "export w.db workspaces --out new/papers",
        "report s.db --out old.html --files new/figures",
        "view s.db --export new/site",
        "init arena",
    ],
)
def test_a_disk_that_fills_half_way_leaves_everything_as_it_was(line):
    import resource

    if "workspaces" in line:
        need("bwrap", "install bubblewrap")
        run(workshop([["write", "a", "a"], ["write", "b", "b" * 2000]]), "w.db")
    for name in ("old.csv", "old.html"):
        Path(name).write_text("good")
    before, limits = contents(), resource.getrlimit(resource.RLIMIT_FSIZE)
    draft_of = Outputs._draft_of

    def filling(*arguments):  # Only now, since reading a run makes side files.
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
        return draft_of(*arguments)

    with Store("s.db"), pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "dont_write_bytecode", True)  # The limit would cut that short too.
        patch.setattr(Outputs, "_draft_of", filling)
        try:
            result = command(line, 2)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    assert "cannot write" in result.stderr and contents() == before


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_half_way_keeps_the_earlier_export(number):
    program = f"""
import os
from kibitz.analysis.exports import files
from kibitz.cli.main import main

def half(table, file):
    file.write(b"half")
    file.flush()
    os.kill(os.getpid(), {number:d})

files.write_csv = half
main("export s.db events --out old.csv".split())
"""
    Path("old.csv").write_text("good")

    status = subprocess.run([sys.executable, "-c", program], capture_output=True).returncode

    assert Path("old.csv").read_text() == "good"
    if number != signal.SIGKILL:
        assert status == 130 and not list(Path().glob(".*"))


def test_ctrl_c_among_the_last_renames_leaves_no_mix_of_old_and_new(monkeypatch):
    replace, moved = Path.replace, []

    def interrupted(path, target):
        moved.append(replace(path, target))
        if len(moved) == 1:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        init("arena", "new.py")

    assert Path("new.py").is_file() and Path("new.toml").is_file()


def test_a_folder_is_never_taken_for_a_file():
    Path("page.html").mkdir()

    with pytest.raises(BadInput, match=r"cannot write page\.html"):
        write_report("s.db", "page.html")

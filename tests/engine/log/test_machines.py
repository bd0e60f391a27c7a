"""What a user's machine does to a run: signals, renames, full disks and other hosts."""

import asyncio
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest

from kibitz.analysis import report, status
from kibitz.engine import BadInput, run
from kibitz.engine.log import access, ownership
from kibitz.engine.log.reader import Store
from kibitz.replay import replay
from support.brains import trader
from support.cli import COMMAND, kibitz, start
from support.programs import need
from support.server import Gate
from support.studies import study, write_toml

IN_FLIGHT = 3


@pytest.fixture
def file(server, tmp_path):
    server.respond = trader
    return write_toml(tmp_path / "s.toml", study(server, limits={"concurrency": IN_FLIGHT}))


@pytest.fixture
def held(server, file):
    """Starts the command, answers 20 calls, and holds the next ones until the gate opens."""
    gate, processes = Gate(), []

    async def respond(request):
        if server.count > 20:
            await gate.wait()
        return trader(request)

    def begin(**options):
        server.respond = respond
        processes.append(start("run", file, cwd=file.parent, **options))
        server.wait_until(lambda: server.count == 20 + IN_FLIGHT)
        return processes[-1], gate

    yield begin
    for process in processes:
        with process:
            process.kill()


@pytest.fixture
def crashed(held, file):
    process, gate = held()
    process.kill()
    process.wait()
    gate.open()
    return file.with_suffix(".db")


def boxed(folder, script, *options):
    """A shell script on a machine that differs by bubblewrap's options. `kibitz` is the command."""
    need("bwrap", "apt-get install bubblewrap")
    script = f'kibitz() {{ {sys.executable} {COMMAND} "$@"; }}; cd {folder}; {script}'
    command = ["bwrap", "--dev-bind", "/", "/", *map(str, options), "sh", "-c", script]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def replies_in_the_file_alone(path):
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as db:
        return db.execute("SELECT count(*) FROM events WHERE kind = 'replied'").fetchone()[0]


def test_a_crashed_run_that_is_renamed_keeps_every_reply_when_its_name_is_used_again(crashed, file):
    renamed = crashed.rename(crashed.with_name("crashed.db"))
    run(file)

    assert status(renamed).calls == 20
    assert replay(renamed).ok
    assert status(crashed).state == "done"


@pytest.mark.slow
def test_a_renamed_run_finds_its_side_file_when_it_is_resumed(server, crashed):
    renamed = crashed.rename(crashed.with_name("crashed.db"))

    assert status(run(renamed)).calls == server.count - IN_FLIGHT


@pytest.mark.slow
def test_the_side_file_of_a_run_that_was_moved_away_is_kept(crashed, file, tmp_path_factory):
    wal = Path(f"{crashed}-wal").read_bytes()
    moved = crashed.rename(tmp_path_factory.mktemp("away") / "moved.db")
    told = kibitz("run", file, cwd=file.parent).stderr
    (kept,) = file.parent.glob("*-wal")

    assert (kept.read_bytes(), kept.name in told) == (wal, True)
    assert "may lack its newest events" in kibitz("status", moved, cwd=moved.parent).stderr
    assert "may lack its newest events" in report(moved).caveats[0]
    kept.rename(f"{moved}-wal")
    assert status(moved).calls == 20
    assert not any("may lack" in caveat for caveat in report(moved).caveats)


def test_another_run_put_in_a_crashed_runs_place_is_not_mixed_with_its_side_file(crashed):
    other = run(study(rounds=3), crashed.with_name("other.db"))
    episodes = status(other).episodes_done
    other.replace(crashed)

    assert status(crashed).episodes_done == episodes
    assert status(run(crashed)).episodes_done == episodes
    assert replay(crashed).ok
    assert len([*crashed.parent.glob("s.db.*-wal")]) == 1


def test_the_run_file_alone_soon_holds_all_that_is_committed(server, held, file):
    held()
    copy = file.with_name("copy.db")

    def is_whole():
        return replies_in_the_file_alone(shutil.copy(file.with_suffix(".db"), copy)) == 20

    assert any(is_whole() or time.sleep(0.2) for _ in range(100))


@pytest.mark.slow
def test_a_live_run_that_is_renamed_takes_no_second_writer_and_ends_whole(server, held, file):
    process, gate = held()
    renamed = file.with_suffix(".db").rename(file.with_name("renamed.db"))
    with pytest.raises(BadInput, match="under another name"):
        run(renamed)
    gate.open()
    process.communicate(timeout=60)

    assert (status(renamed).state, status(renamed).calls) == ("done", server.count)


@pytest.mark.slow
def test_sigterm_waits_for_calls_that_are_slower_than_any_so_far(server, held, file):
    process, gate = held()
    process.send_signal(signal.SIGTERM)
    process.send_signal(signal.SIGTERM)
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(4)
    gate.open()

    assert process.wait(30) == 130
    assert status(file.with_suffix(".db")).calls == server.count == 20 + IN_FLIGHT


@pytest.mark.slow
@pytest.mark.parametrize("opened", [os.openpty, os.pipe])
def test_a_run_outlives_its_terminal_or_the_reader_of_its_output(held, file, opened):
    ours, theirs = opened()
    process, gate = held(stdout=theirs, stderr=theirs)
    os.close(ours)
    os.close(theirs)
    process.send_signal(signal.SIGHUP)
    gate.open()

    assert process.wait(60) == 0
    assert status(file.with_suffix(".db")).state == "done"


def test_a_suspended_run_says_so_in_its_exit_status_with_nobody_reading(server, file):
    ours, theirs = os.pipe()
    os.close(ours)
    settings = study(server, model={"price": {"input": 1, "output": 1}}, limits={"usd": 0})
    with start("run", write_toml(file, settings), cwd=file.parent, stderr=theirs) as process:
        assert process.wait(60) == 3
    os.close(theirs)


@pytest.mark.slow
def test_a_log_that_nobody_empties_does_not_hold_a_run_up(tmp_path):
    (tmp_path / "loud.py").write_text("def loud(past):\n    print('x' * 100_000)\n    return []\n")
    file = write_toml(tmp_path / "s.toml", study(channels=["loud.py:loud"]))

    def is_finished():
        with suppress(BadInput):
            return status(tmp_path / "s.db").state == "done"

    with start("run", file, cwd=tmp_path) as process:
        is_done = any(is_finished() or time.sleep(0.1) for _ in range(300))
        assert "xxx" not in process.communicate()[0]
    assert is_done


@pytest.mark.slow
def test_a_full_disk_is_called_that_by_a_new_run_and_a_fork(tmp_path):
    write_toml(tmp_path / "s.toml", study())
    (small := tmp_path / "small").mkdir()
    script = (
        "kibitz run s.toml --out small/run.db >/dev/null; head -c 9M /dev/zero > small/rest;"
        "kibitz run s.toml --out small/new.db; echo new $?;"
        "kibitz fork small/run.db --out small/fork.db --round 2; echo fork $?;"
        "kibitz status small/run.db; ls small"
    )
    done = boxed(tmp_path, script, "--size", 4 * 2**20, "--tmpfs", small)

    assert done.stdout.startswith("new 2\nfork 2\n")
    assert done.stderr.count("Free some disk space") == 2
    assert "damaged" not in done.stderr
    assert "Traceback" not in done.stderr
    assert "new.db\n" not in done.stdout


def test_stopping_on_a_full_disk_loses_no_reply(server, file, tmp_path):
    (small := tmp_path / "small").mkdir()
    full, gate = tmp_path / "full", Gate()

    async def respond(request):
        if server.count == 20 + IN_FLIGHT:
            full.write_text("")
            while full.exists():  # noqa: ASYNC110
                await asyncio.sleep(0.05)
            gate.open()
        if server.count > 20:
            await gate.wait()
        return trader(request)

    server.respond = respond
    script = (
        f"{sys.executable} {COMMAND} run s.toml --out small/run.db 2> log &"
        "until [ -e full ]; do sleep 0.1; done; head -c 20M /dev/zero > small/rest; rm full;"
        "until grep -q 'cannot write' log; do sleep 0.1; done; kill $!; wait; cp small/run.db* ."
    )
    boxed(tmp_path, script, "--size", 8 * 2**20, "--tmpfs", small)

    assert status(tmp_path / "run.db").calls == server.count < 30


@pytest.mark.slow
def test_a_crashed_run_is_read_whole_in_a_read_only_folder(crashed):
    Path(f"{crashed}-shm").unlink()
    done = boxed(crashed.parent, "kibitz status s.db --json", "--ro-bind", *[crashed.parent] * 2)

    assert '"calls": 20' in done.stdout


@pytest.mark.slow
def test_a_reader_on_another_machine_touches_no_file_of_a_live_run(held, file, monkeypatch):
    process, gate = held()
    path, opened = file.with_suffix(".db"), []
    monkeypatch.setattr("socket.gethostname", lambda: "another-machine")
    connect = access.connect
    monkeypatch.setattr(access, "connect", lambda *to: opened.append(to[0]) or connect(*to))

    assert status(path).calls == 20
    assert opened
    assert all(found.parent != path.parent for found in opened)
    gate.open()
    assert process.wait(60) == 0


@pytest.mark.slow
def test_a_writer_on_another_machine_is_refused_while_the_first_lives(held, file, monkeypatch):
    process, gate = held()
    path = file.with_suffix(".db")
    monkeypatch.setattr("socket.gethostname", lambda: "another-machine")
    monkeypatch.setattr(ownership, "_BEAT_S", 1)
    Path(f"{path}.lock").unlink()  # As on a disk whose locks do not reach other machines.
    with pytest.raises(BadInput, match=r"is writing .* from "):
        run(file)

    process.kill()
    process.wait()
    gate.open()
    monkeypatch.setattr(ownership, "_BEAT_S", 0.01)
    assert status(run(file)).state == "done"


def test_on_a_network_disk_a_reader_makes_no_side_file_and_notices_a_writer(tmp_path, monkeypatch):
    path = run(study(), tmp_path / "run.db")
    monkeypatch.setattr(access, "_mounts", lambda: [("/", "ext4"), (str(tmp_path), "nfs4")])

    with pytest.raises(BadInput, match="resumed while it was being read"), Store(path):
        assert not [*tmp_path.glob("run.db-*")]
        run(study(rounds=3), path)
    assert status(path).state == "done"

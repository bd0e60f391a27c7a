"""Real processes, stopped by real signals."""

import os
import signal
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

from kibitz.analysis import export, report, status
from kibitz.engine import BadInput, run
from kibitz.engine.spending.cap import Traffic
from kibitz.replay import replay
from support.brains import trader
from support.cli import kibitz, start
from support.logs import logged_requests, logged_results
from support.server import Gate
from support.studies import study, write_toml

CONCURRENCY = 3


@pytest.fixture
def file(server, tmp_path, monkeypatch):
    """A study whose requests all differ, since each carries a sampling seed of its own."""
    server.respond = trader
    monkeypatch.setenv("SESSION_KEY", "in-process")
    model = {"seed": 1, "api_key_env": "SESSION_KEY"}
    settings = study(server, model=model, limits={"concurrency": CONCURRENCY})
    return write_toml(tmp_path / "study.toml", settings)


@contextmanager
def running(file, **env):
    with start("run", file, cwd=file.parent, env=env) as process:
        try:
            yield process
        finally:
            process.kill()


def hold_from(server, count):
    """Answers `count` requests, and holds the later ones until the returned gate opens."""
    gate = Gate()

    async def respond(request):
        if server.count > count:
            await gate.wait()
        return trader(request)

    server.respond = respond
    return gate


def wait_for_full_hold(server, count):
    server.wait_until(lambda: server.count == count + CONCURRENCY)


def killed_at(server, file, count, key):
    """Runs the command until its `count`-th request arrives, and returns all that it sent."""
    sent = []

    def respond(request):
        # The key tells this process's requests from the last ones of the process before.
        if request.headers["authorization"] == f"Bearer {key}":
            sent.append(request.raw)
            if len(sent) == count:
                os.kill(process.pid, signal.SIGKILL)
        return trader(request)

    server.respond = respond
    with running(file, SESSION_KEY=key) as process:
        assert process.wait(60) == -signal.SIGKILL
    return sent


@pytest.mark.slow
def test_kill_9_even_during_a_resume_costs_only_the_calls_in_flight(server, file):
    unbroken, path = run(file, file.with_name("unbroken.db")), file.with_suffix(".db")
    needed, stored = server.count, set()

    for number, count in enumerate([1, needed // 4, 1, needed // 3, needed // 4]):
        sent = set(killed_at(server, file, count, f"session-{number}"))

        assert not sent & stored
        stored = set(logged_requests(path))
        assert len(sent - stored) <= CONCURRENCY
        verdict = replay(path)
        assert (verdict.ok, verdict.complete, verdict.calls) == (True, False, len(stored))
    run(file)

    assert needed / 2 < len(stored) < needed
    ours = [r for r in server.requests if r.headers["authorization"] == "Bearer in-process"]
    assert len(ours) - needed == needed - len(stored)
    assert logged_results(path) == logged_results(unbroken)


def test_a_run_file_left_half_made_is_made_again(tmp_path):
    (tmp_path / "run.db.new").write_bytes(b"SQLite format 3\0 and then the power failed")

    assert status(run(study(), tmp_path / "run.db")).state == "done"


@pytest.mark.slow
def test_ctrl_c_does_not_wait_for_a_silent_server_and_the_run_resumes(server, file):
    unbroken, path = run(file, file.with_name("unbroken.db")), file.with_suffix(".db")
    needed = server.count
    gate = hold_from(server, needed + 10)

    with running(file) as process:
        wait_for_full_hold(server, needed + 10)
        process.send_signal(signal.SIGINT)
        out, err = process.communicate(timeout=30)

    assert (process.returncode, out) == (130, "")
    assert "Interrupted" in err
    assert "Traceback" not in err
    assert (status(path).state, status(path).calls) == ("interrupted", 10)
    gate.open()
    run(file)
    assert server.count == 2 * needed + CONCURRENCY
    assert logged_results(path) == logged_results(unbroken)


def test_replies_that_arrive_just_after_ctrl_c_are_kept(server, file, monkeypatch):
    gate = hold_from(server, 10)
    stop = Traffic.stop

    def stop_then_answer(traffic, reason):
        stop(traffic, reason)
        gate.open()

    def press_ctrl_c(progress):
        if server.count == 10 + CONCURRENCY and not pressed:
            pressed.append(True)
            os.kill(os.getpid(), signal.SIGINT)

    pressed = []
    monkeypatch.setattr(Traffic, "stop", stop_then_answer)
    with pytest.raises(KeyboardInterrupt):
        run(file, watch=press_ctrl_c)

    assert status(file.with_suffix(".db")).calls == server.count == 10 + CONCURRENCY


@pytest.mark.slow
def test_a_second_writer_is_refused_and_readers_disturb_nothing(server, file):
    unbroken, path = run(file, file.with_name("unbroken.db")), file.with_suffix(".db")
    needed = server.count
    answered = needed + needed // 2
    gate = hold_from(server, answered)
    link = file.with_name("link.db")
    link.symlink_to(path)

    with running(file) as process:
        wait_for_full_hold(server, answered)
        second = kibitz("run", file, cwd=file.parent, timeout_s=30)
        with pytest.raises(BadInput, match="another process is writing"):
            run(file, link)
        assert (second.returncode, server.count) == (2, answered + CONCURRENCY)
        assert "another process is writing" in second.stderr

        assert (status(path).state, status(path).calls) == ("open", needed // 2)
        assert report(path).episodes < report(path).episodes_planned
        assert replay(path).ok
        # Left half read, so that its snapshot stays open while the writer finishes.
        with closing(export(path, "calls")) as rows:
            next(rows)
            gate.open()
            process.communicate(timeout=60)
            assert 1 + len(list(rows)) == needed // 2

    assert (process.returncode, server.count) == (0, 2 * needed)
    assert logged_results(path) == logged_results(unbroken)


def test_reading_a_run_from_the_writers_own_process_keeps_its_commits_visible(server, file):
    """Closing a plain handle on the file would drop all of the process's SQLite locks on it."""
    path, gate, seen = file.with_suffix(".db"), hold_from(server, 10), []
    count = (
        "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); "
        "db.execute('SELECT count(*) FROM events').fetchall(); db.close()"
    )

    def watch(progress):
        if not seen:
            status(path)
            subprocess.run([sys.executable, "-c", count, path], check=True)
            seen.append(path.with_name("study.db-wal").exists())
            gate.open()

    run(file, watch=watch)

    assert seen == [True]

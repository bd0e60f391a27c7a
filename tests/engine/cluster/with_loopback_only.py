"""Run by test_cluster.py, in a namespace that has no network but loopback."""

import os
import signal
import socket
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from kibitz.engine import BadInput, RunSuspended, run
from kibitz.engine.log.reader import Store
from kibitz.engine.spending.bill import bill_of
from kibitz.engine.spending.pace import Pace
from kibitz.replay import fork, replay
from support import researcher
from support.brains import trader
from support.cli import start
from support.studies import scores, study, write_toml
from support.workshop import workshop

assert [name for _, name in socket.if_nameindex()] == ["lo"], "run test_cluster.py instead"

# Every call costs exactly its worst case, $0.10.
MODEL = {"price": {"input": 0, "output": 1000}, "max_tokens": 100}
CHANNEL = """
import os, pathlib
from kibitz.engine import data_file

def own(past):
    from helper import full
    assert DATA.read_text() == "sent"
    pathlib.Path({notes!r}, os.environ.get("RAY_RAYLET_PID", "driver")).write_text(__file__)
    return full(past)

DATA = data_file("data.txt")
"""


def dear(request):
    return replace(trader(request), output_tokens=100)


def bill(path):
    with Store(path) as store:
        return bill_of(store)


def workers():
    """The actors among this process's own descendants."""
    import psutil  # Ray brings it.

    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if "".join(process.cmdline()).startswith("ray::TrialWorker"):
                found.append(process.pid)
    return found


def listening():
    tables = (Path("/proc/net", name).read_text() for name in ("tcp", "tcp6"))
    rows = [line.split() for table in tables for line in table.splitlines()]
    return {row[1].partition(":")[0] for row in rows if row[3] == "0A"}


def test_a_cluster_of_its_own_stays_on_loopback_and_ctrl_c_keeps_the_replies(server, tmp_path):
    addresses = set()

    def interrupting(request):
        if not addresses:
            addresses.update(listening())
            command.send_signal(signal.SIGINT)
        return dear(request)

    server.respond = interrupting
    write_toml(tmp_path / "s.toml", study(server, model=MODEL, conditions=["social"], rounds=50))
    command = start("run", "s.toml", "--ray", cwd=tmp_path)
    _, said = command.communicate()

    assert command.returncode == 130, said
    assert addresses <= {"0100007F", "0000000000000000FFFF00000100007F"}
    assert bill(tmp_path / "s.db").calls == server.count > 0


@pytest.fixture(scope="module")
def two_nodes():
    import ray
    from ray.cluster_utils import Cluster

    cluster = Cluster(True, head_node_args={"num_cpus": 0, "include_dashboard": False})
    for _ in range(2):
        cluster.add_node(num_cpus=1)
    ray.init(cluster.address)
    yield cluster.address
    ray.shutdown()
    cluster.shutdown()


def test_a_killed_worker_loses_no_reply_under_one_cap_and_runs_resume_both_ways(
    two_nodes, server, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (notes := tmp_path / "notes").mkdir()
    Path("own.py").write_text(CHANNEL.format(notes=str(notes)))
    Path("helper.py").write_text("from kibitz.channels.builtin import full")
    Path("data.txt").write_text("sent")
    settings = study(server, model=MODEL, channels=["own.py:own"], rounds=4, rollouts=2)
    server.respond, path = dear, tmp_path / "run.db"
    expected = scores(run(settings, tmp_path / "alone.db"))
    needed, killed, progress = server.count, [], []
    begun, capped = needed // 8, needed * 3 // 4

    def killing(request):
        # While this call is in flight, so that its reply comes to a worker that may be dead.
        if server.count >= needed + needed // 3 and not killed:
            killed.append(workers()[0])
            os.kill(killed[0], signal.SIGKILL)
        return dear(request)

    server.respond = killing
    with pytest.raises(RunSuspended, match=r"Raise limits\.usd"):
        run(settings, path, usd=begun / 10)
    with pytest.raises(RunSuspended, match=r"Raise limits\.usd"):
        run(settings, path, usd=capped / 10, ray=two_nodes, watch=progress.append)

    assert killed
    assert server.count - needed == capped == bill(path).calls == progress[-1].calls
    assert (bill(path).usd, bill(path).doubtful_usd) == (pytest.approx(capped / 10), 0)
    assert 0 < progress[-1].rounds_done < progress[-1].rounds
    copies = [note.read_text() for note in notes.iterdir() if note.name != "driver"]
    assert len(copies) == 2, "both nodes should have played"
    assert str(tmp_path / "own.py") not in copies

    run(settings, path, usd=1000)

    assert server.count == 2 * needed, "no call should be made twice"
    assert scores(path) == expected
    verdict = replay(path)
    assert (verdict.ok, verdict.complete, verdict.calls) == (True, True, needed)


def test_a_forks_inherited_rounds_do_not_count_towards_its_pace(
    two_nodes, server, tmp_path, monkeypatch
):
    server.respond, child, counted = dear, tmp_path / "fork.db", []
    settings = study(server, ["ada"], days=1, model=MODEL, conditions=["solo"], rounds=3)
    with pytest.raises(RunSuspended):
        fork(run(settings, tmp_path / "run.db"), child, 3, usd=0)

    async def sealed(pace, trial):
        counted.append(trial)

    monkeypatch.setattr(Pace, "sealed", sealed)
    run(child, usd=100, ray=two_nodes)

    assert len(counted) == 1
    assert replay(child).ok


def test_experiments_run_in_a_workers_sandbox_and_are_judged(two_nodes, server, tmp_path):
    server.respond = researcher.respond
    settings = researcher.study(server, ["ada"], {"workspace": {"cpus": 1}}, rounds=2)

    path = run(settings, tmp_path / "run.db", ray=two_nodes)

    assert set(scores(path).values()) == {5.5}
    verdict = replay(path)
    assert (verdict.ok, verdict.complete, verdict.calls) == (True, True, server.count)


@pytest.mark.parametrize(
    ("asked", "message"),
    [({"cpus": 2}, "has 2 CPU"), ({"gpu": True}, "and 1 GPU"), ({"gpus": 1}, "gpu = true")],
)
def test_a_workspace_that_no_node_can_hold_is_refused(asked, message, two_nodes, tmp_path):
    with pytest.raises(BadInput, match=message):
        run(workshop([["run", "true"]], **asked), tmp_path / "run.db", ray=two_nodes)


@pytest.mark.parametrize(
    ("mishap", "error", "message"),
    [("os._exit(1)", RunSuspended, "died 4 times"), ("1 / 0", BadInput, "own.py, line 3")],
)
def test_a_plug_in_that_always_fails_ends_the_run(
    mishap, error, message, two_nodes, server, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    in_play = "past.latest.champion.details"  # The quick check's history has none.
    Path("own.py").write_text(f"import os\ndef own(past):\n    {in_play} and {mishap}\n")
    settings = study(server, ["ada"], conditions=["social"], channels=["own.py:own"])

    with pytest.raises(error, match=message):
        run(settings, tmp_path / "run.db", ray=two_nodes)

"""Real runs of the command line, as root and as an ordinary user, under caps of their own."""

import contextlib
import os
import socket
import stat
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from support.programs import CHECKOUT, need
from support.studies import write_toml
from support.workshop import answers, workshop

KEY = "made-up-key-for-this-test"
USER = 54321
CAPS = ["prlimit", f"--data={3 * 2**30}", f"--fsize={2**28}", "--cpu=60"]
CAPS += ["timeout", "--foreground", "-s", "KILL", "90"]
LIMITS = {"memory_mb": 64, "processes": 24, "workspace_mb": 8, "file_mb": 4, "printed_mb": 1}


class Lab:
    """A folder that the user owns, and the way to run kibitz there."""

    def __init__(self, folder, become):
        self.folder, self.run, self._become = folder, folder / "study.db", become
        for name in ("data", "tmp"):
            (folder / name).mkdir()
        for path in (folder, folder / "tmp") if become else ():
            os.chown(path, USER, USER)
        self.mark = folder.name
        """Names the processes that a command starts."""

    def start(self, study):
        file = write_toml(self.folder / "study.toml", study)
        kibitz = 'echo $$ > pid; exec "$@"', "sh", Path(sys.executable).with_name("kibitz")
        keys = {"MOCK_KEY": KEY, "TMPDIR": f"{self.folder}/tmp", "HOME": str(self.folder)}
        command = [*self._become, *CAPS, "sh", "-c", *kibitz, "run", file]
        return subprocess.Popen(command, cwd=self.folder, env=os.environ | keys)

    def play(self, study):
        assert self.start(study).wait() == 0
        return answers(self.run)

    def processes(self):
        found = []
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with contextlib.suppress(OSError):
                found += [path] * path.read_bytes().startswith(self.mark.encode())
        return found


def as_ordinary_user():
    """Python may lie in root's home, so this user gets a view in which it can be reached."""
    needed = [Path(path).resolve() for path in (sys.base_prefix, sys.prefix, CHECKOUT)]
    closed = {p for path in needed for p in path.parents if not p.stat().st_mode & stat.S_IXOTH}
    words = ["bwrap", "--dev-bind", "/", "/"]
    for folder in sorted(closed):
        words += ["--tmpfs", folder]
    for path in needed:
        words += ["--dir", path, "--ro-bind", path, path]
    become = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups"]
    return [*words, *become, "prlimit", "--nproc=500"]


@pytest.fixture(params=["root", "ordinary"])
def lab(request):
    need("bwrap", "install bubblewrap")
    is_root = os.geteuid() == 0
    if request.param == "root" and not is_root:
        pytest.skip("needs root")
    become = as_ordinary_user() if is_root and request.param == "ordinary" else []
    with tempfile.TemporaryDirectory(prefix="lab-", dir="/tmp") as folder:
        yield Lab(Path(folder), become)


@pytest.mark.slow
def test_commands_reach_nothing_outside_and_each_excess_is_an_answer(lab):
    (secret := lab.folder / ".env").write_text(f"MOCK_KEY={KEY}\n")
    (lab.folder / "data/rows").write_text("1,2")
    named = f"exec -a {lab.mark}"
    hog = "import time; held = b'x' * (40 << 20); time.sleep(20)"
    fill = "head -c 3M /dev/zero | tee /tmp/{1..14} /dev/shm/{1..14} > /dev/null"
    with socket.create_server(("127.0.0.1", 0)) as server:
        searches = {
            "server": f"echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]}",
            "key": f"(env; cat /proc/[0-9]*/environ) | grep -qa {KEY[:-1]}",
            "dotenv": "cat out",
            "run": f"test -e {lab.run}",
            "source": f"test -e {CHECKOUT}/engine",
            "peer": f"ls {lab.folder}/tmp/*/workspace/mine",
            "system": "touch /usr/x || touch /dev/x || touch /x || touch /data/set/x",
            "namespace": "unshare --user true",
            "data": "cat /data/set/rows",
            "own": "echo more >> mine",
        }
        search = "; ".join(f"({how}) &>/dev/null && echo {what}" for what, how in searches.items())
        requests = {
            "mine": ["write", "mine", "text\n"],
            "links": ["run", f"ln -s {secret} out; ln -s {lab.folder} far; mkfifo pipe"],
            "search": ["run", search],
            "read link": ["read", "out", 0],
            "read through": ["read", "far/.env", 0],
            "read up": ["read", "../../../.env", 0],
            "read absolute": ["read", str(secret), 0],
            "read pipe": ["read", "pipe", 0],
            "write link": ["write", "out", "x"],
            "write through": ["write", "far/new", "x"],
            "write pipe": ["write", "pipe", "x"],
            "collect": ["collect", ["*", "far/.env"], [], 100, 100],
            "memory": ["run", f'for i in 1 2 3; do ({named} python3 -c "{hog}") & done; wait'],
            "memory ": ["run", f"{fill}; {named} sleep 20"],
            "processes": ["run", f"for i in $(seq 100); do ({named} sleep 20) & done; wait"],
            "output": ["run", f"({named} yes) | head -c 50M"],
            "size": ["run", "head -c 6M /dev/zero > big"],
            "size ": ["run", f"for i in 1 2 3; do head -c 3M big > b$i; done; {named} sleep 20"],
            "daemon": ["run", f"setsid bash -c '{named} sleep 20' &>/dev/null & exit 3"],
            "lock": ["run", "mkdir in; echo kept > in/f; chmod 0 in/f in ."],
            "locked": ["read", "in/f", 0],
        }
        study = workshop(requests.values(), ["ada", "bo"], data={"set": "data"}, **LIMITS)
        rollouts = lab.play(study)

    assert len(rollouts) == 2
    for rollout in rollouts:
        got = dict(zip(requests, rollout, strict=True))
        assert got["search"]["output"].split() == ["data", "own"]
        assert all(got[name]["error"] for name in got if name.startswith(("read ", "write ")))
        assert got["collect"]["texts"] == {"mine": "text\nmore\n"}
        for name in ("memory", "memory ", "processes", "output", "size", "size "):
            assert (got[name]["status"], got[name]["stopped"]) == (None, name.strip())
        assert len(got["output"]["output"]) == 20_000
        assert "Deleted" in got["size "]["output"]
        assert got["daemon"]["status"] == 3
        assert got["locked"]["text"] == "kept\n"
    assert secret.read_text() == f"MOCK_KEY={KEY}\n"
    assert not (lab.folder / "new").exists()
    assert not lab.processes()
    assert not list((lab.folder / "tmp").iterdir())


@pytest.mark.slow
def test_a_busy_loop_ends_at_its_time_limit(lab):
    loop = (
        f"echo began; trap '' TERM; exec -a {lab.mark} bash -c 'ulimit -t 20; while :; do :; done'"
    )

    [[ran]] = lab.play(workshop([["run", loop]], command_s=0.3))

    assert ran == {"status": None, "output": "began\n", "stopped": "time"}
    assert not lab.processes()


@pytest.mark.slow
def test_a_killed_run_leaves_no_process_and_resumes_with_its_workspace(lab):
    make = "mkdir empty; echo once >> log; ln -s log link; cp /bin/true tool; truncate -s 2M big"
    wait = f"test -e /data/set/go || {{ echo torn >> log; exec -a {lab.mark} sleep 30; }}"
    requests = [["run", make], ["run", f"{wait}; ./tool && cat link && ls"]]
    study = workshop(requests, data={"set": "data"}, saved_mb=1)
    running = lab.start(study)
    until(lab.processes)
    os.kill(int((lab.folder / "pid").read_text()), 9)
    running.wait()
    until(lambda: not lab.processes())
    (lab.folder / "data/go").touch()

    [[_, ran]] = lab.play(study)

    note, *lines = ran["output"].splitlines()
    assert note.endswith("without: big]")
    assert lines == ["once", "empty", "link", "log", "tool"]
    assert not list((lab.folder / "tmp").iterdir())


def until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)

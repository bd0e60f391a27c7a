"""A plug-in that hangs is named, and stopping it loses no reply."""

import signal
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import pytest

from kibitz.analysis import status
from kibitz.engine import run
from kibitz.engine.plugins import Registry
from kibitz.engine.plugins.blame import Stopped
from kibitz.engine.plugins.watchdog import watched
from kibitz.replay import replay
from support.brains import plays
from support.logs import logged_results
from support.own_code import ARENA, own_study, place_of, write
from support.server import Gate
from support.studies import scores

ROLLOUTS = 20
HANGS = {
    "loop": "while True: pass",
    "sleep": "time.sleep(1e6)",
    "caught": "try: time.sleep(1e6)\n            except: pass",
    "pattern": "__import__('re').match('(a+)+b', 'a' * 99)",
}
SOON = "import kibitz.engine.plugins.watchdog as w; w.NAMED_AFTER_S = 1\n"
COMMAND = SOON + "from kibitz.cli.main import main; main(['run', 's.toml'])"
NOTEBOOK = (
    SOON
    + """
import asyncio, kibitz.engine
async def cell():
    try:
        kibitz.engine.run("s.toml")
    except KeyboardInterrupt:
        await asyncio.sleep(0)  # Its own loop still works.
        return 130
raise SystemExit(asyncio.run(cell()))
"""
)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "hang", "stop"),
    [
        (COMMAND, "loop", signal.SIGINT),
        (COMMAND, "sleep", signal.SIGTERM),
        (COMMAND, "pattern", signal.SIGTERM),
        (COMMAND, "caught", signal.SIGINT),
        (NOTEBOOK, "sleep", signal.SIGINT),
    ],
    ids=["loop", "sleep", "pattern", "caught", "notebook"],
)
def test_a_hang_is_named_and_stopping_keeps_the_replies_that_came_meanwhile(
    server, program, hang, stop
):
    settings = own_study(server, rollouts=ROLLOUTS, channels=["none"])
    settings["agents"] = {"ada": {"model": "ada"}}
    everyone, the_rest, arrived = Gate(), Gate(), []

    async def respond(request):
        if "Round 2" in request.text:
            arrived.append(request)
            await (everyone if len(arrived) == 1 else the_rest).wait()
        return plays(request)

    server.respond = respond
    hanging = f"        if self.round == 2:\n            {HANGS[hang]}\n        after ="
    write(".", settings, "        after =", hanging)
    with subprocess.Popen(
        [sys.executable, "-c", program], stderr=subprocess.PIPE, text=True
    ) as ran:
        try:
            server.wait_until(lambda: server.count == 3 * ROLLOUTS)
            everyone.open()
            named = next(line for line in ran.stderr if "has not returned" in line)
            the_rest.open()
            ran.send_signal(stop)
            assert ran.wait(60) == 130
        finally:
            ran.kill()

    assert place_of(HANGS[hang].splitlines()[0]) in named
    assert not any(number == 2 for _, number, *_ in scores("s.db"))
    assert status("s.db").calls == server.count == 3 * ROLLOUTS
    assert replay(run(write(".", settings))).complete
    assert server.count == 4 * ROLLOUTS


@pytest.mark.slow
def test_a_slow_call_costs_other_episodes_neither_a_reply_nor_their_clock(server):
    settings = own_study(server, rollouts=2, rounds=1, channels=["none"])
    settings["agents"] = {"ada": {"model": "ada"}}
    settings["models"]["ada"]["timeout_s"] = 2
    settings["options"] = {ARENA: {"move_clock_s": 2}}
    both, pausing = Gate(), Gate()

    async def respond(request):
        if server.count == 2:
            both.open()
            await pausing.wait()
        await both.wait()
        return replace(plays(request), text="Pause.")

    server.respond = respond
    pause = "SEEN[0] = signal.raise_signal(signal.SIGUSR1), time.sleep(2.5)"
    once = f"        if action.remark and not SEEN:\n            {pause}\n        after ="
    file = write(".", settings, "        after =", once, "SEEN = {}", "import signal\nSEEN = {}")
    before = signal.signal(signal.SIGUSR1, lambda *_: pausing.open())
    try:
        path = run(file)
    finally:
        signal.signal(signal.SIGUSR1, before)

    assert server.count == 4 and len(scores(path)) == 2
    assert not any(b"too_slow" in body for body in logged_results(path).values())


def test_off_the_main_thread_a_loop_is_stopped_too():
    Path("spin.py").write_text("def spin():\n    while True: pass\n")
    spin, stopped = Registry(Path.cwd()).load("channel", "spin.py:spin"), []

    def work():
        with pytest.raises(Stopped) as caught, watched(lambda _: True):
            spin()
        stopped.append(caught)

    (thread := threading.Thread(target=work, daemon=True)).start()
    thread.join(60)

    assert stopped


def test_a_run_leaves_no_timer_behind():
    run(write(".", own_study()))

    assert signal.getitimer(signal.ITIMER_REAL) == (0, 0)
    assert signal.getsignal(signal.SIGALRM) == signal.SIG_DFL

"""One call of `run` or `fork`, with the simulator's clock, disk and provider for the world's."""

import asyncio
import math
import signal
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from kibitz.agents.models import client, throttle
from kibitz.agents.models import retry as retry
from kibitz.engine import BadInput, RunSuspended
from kibitz.engine.errors import Suspension
from kibitz.engine.log import writer as log
from kibitz.engine.log.access import connect
from kibitz.engine.runtime import blocking
from kibitz.engine.services import workers
from kibitz.engine.services.sandbox import workspaces
from kibitz.replay.branches import copy
from kibitz.replay.checks import quick

from .audit import Violation
from .clock import Loop, in_real_time, monotonic
from .disk import Connection, Disk, full
from .provider import ORDER, Provider
from .slips import Slips

FULL = {"full disk", "filling disk"}
_SIGNALS = {"ctrl-c": signal.SIGINT, "second ctrl-c": signal.SIGINT, "sigterm": signal.SIGTERM}
_GRACE_S = {"ctrl-c": 3, "second ctrl-c": 0, "sigterm": 25}
_KILLED_AFTER_SIGTERM_S = 30

_exchange = workers._Process._exchange
_warm_worker = workers._Process(Path.cwd())


@in_real_time
async def _ask_worker(worker, request):
    """Hidden games share one worker over all sessions, since starting one takes a seed's time."""
    return await _exchange(_warm_worker if b".hidden." in request[:40] else worker, request)


async def _at_once(work, limiter):
    return work()


class Session:
    def __init__(self, audit, faults, dice):
        self.audit, self.faults, self.dice, self.seen = audit, faults, dice, audit.seen
        self.disk = Disk(audit.path.parent)
        self.blows, self.slips = set(), Slips(dice, faults.hooks)
        self.down_until = 0.0
        self.delivered = set()
        self._signalled_at = math.inf
        self._readers = ExitStack()

    @property
    def crashed(self):
        return "crash" in self.blows

    def play(self, command):
        """Returns `done`, `stopped`, or why the run cannot go on."""
        try:
            with self._world(), self._readers:
                command()
        except BaseException as error:
            return self._ending(error)
        finally:
            self.disk.thaw()
            self.slips.count(self.seen)
        is_unnoticed = self.slips.must_stop_the_run and not self.crashed
        self.audit.require(not is_unnoticed, f"a slip went unnoticed: {self.slips.happened}")
        return "stopped" if self.crashed else "done"

    def _ending(self, error):
        """Raises an error that no blow accounts for."""
        match error:
            case KeyboardInterrupt() if self.blows & {*_SIGNALS, "crash", "cancel"}:
                return self._ending(error.__cause__) if error.__cause__ else "stopped"
            case asyncio.CancelledError() if self.blows & {"crash", "cancel"}:
                return "stopped"
            case RunSuspended() if not self.slips.must_stop_the_run:
                return str(error)
            case Suspension() | BadInput() if self.blows & FULL and "disk is full" in str(error):
                return str(error)
            case BadInput() if self.slips.happened and "own.py, line" in str(error):
                return str(error)
        if self.slips.happened:
            raise Violation(f"the plug-in is not named for {self.slips.happened}") from error
        raise error

    async def pause(self, mean_s):
        """Uneven waits are what reorders completions."""
        await asyncio.sleep(mean_s and self.dice.expovariate(1 / mean_s))

    async def alive(self):
        """A dead process neither sends nor receives."""
        if self.crashed:
            await asyncio.Future()

    @contextmanager
    def in_flight(self):
        """A paid call is given up only once the wait that its signal promises has passed."""
        try:
            yield
        except asyncio.CancelledError:
            if not self.blows & {"crash", "cancel", "filling disk"}:
                self.seen["calls given up"] += 1
                waited_s = monotonic() - self._signalled_at
                is_due = any(waited_s >= _GRACE_S[blow] for blow in self.blows & {*_SIGNALS})
                self.audit.require(is_due, f"a paid call was given up too soon: {self.blows}")
            raise

    def step(self):
        """A moment at which a blow may fall."""
        self.strike(self.next_blow())

    def next_blow(self, weight=1):
        if self.crashed or self.dice.random() >= weight * self.faults.blow_rate:
            return None
        blow = self.dice.choice(self.faults.blows)
        if blow == "ctrl-c" and self.blows & {*_SIGNALS}:
            blow = "second ctrl-c"
        # Once more, and these are meant to wait for nothing.
        return None if blow in self.blows & {"cancel", "second ctrl-c"} else blow

    def strike(self, blow):
        if blow is None:
            return
        self.seen[blow] += 1
        if blow in FULL:
            self.disk.fill(self.dice.uniform(0, 6), keeps_filling=blow == "filling disk")
        elif blow == "reader":
            self._read_for(self.dice.uniform(0, 6))
        elif blow in _SIGNALS:
            self._signalled_at = min(self._signalled_at, monotonic())
            signal.getsignal(_SIGNALS[blow])(_SIGNALS[blow], None)
        elif "cancel" not in self.blows:
            self._main.cancel()
        if blow == "crash":
            self.disk.freeze()
        self.blows.add(blow)

    def _read_for(self, seconds):
        """A report holds its view of the run, which keeps later events in the side file."""
        db = self._readers.enter_context(closing(connect(self.audit.path, "mode=ro")))
        db.executescript("BEGIN; SELECT count(*) FROM events;")
        asyncio.get_running_loop().call_later(seconds, db.close)

    @contextmanager
    def _copying(self, creating, path):
        """A fork's copy is made before any signal is handled, so each one ends it at once."""

        def step():
            if (blow := self.next_blow()) in (None, "reader"):
                return
            self.seen["copies struck"] += 1
            self.blows.add("crash" if blow == "sigterm" else blow)
            if self.crashed:
                self.disk.freeze()
            raise full() if blow in FULL else KeyboardInterrupt

        def stepping(statement, *arguments):
            statement(*arguments)
            step()

        with creating(path) as db:
            yield SimpleNamespace(
                execute=partial(stepping, db.execute), executemany=partial(stepping, db.executemany)
            )

    def _run(self, work, interrupt):
        async def main():
            self._main = asyncio.current_task()
            try:
                await work(interrupt)
            finally:
                taken_s = monotonic() - self._signalled_at
                is_late = self.blows == {"sigterm"} and taken_s > _KILLED_AFTER_SIGTERM_S
                self.audit.require(not is_late, f"it was still running {taken_s} s after SIGTERM")

        with asyncio.Runner(loop_factory=Loop) as runner:
            runner.run(main())

    @contextmanager
    def _world(self):
        call, process = client.Client.call, workers._Process

        async def traced(caller, order):
            ORDER.set(order)
            return await call(caller, order)

        async def opened(path, **_):
            self.slips.is_open = True
            return Connection(path, self)

        stand_ins = [
            (Slips, "in_force", self.slips),
            (quick, "_PLAYING_S", math.inf),
            (blocking, "_run", self._run),
            (workspaces, "to_thread", SimpleNamespace(run_sync=_at_once)),
            *((module, "monotonic", monotonic) for module in (client, retry, throttle)),
            (log.aiosqlite, "connect", opened),
            (log, "_EVENTS_PER_TOTAL", self.dice.choice([10, 20_000])),
            (copy, "creating", partial(self._copying, copy.creating)),
            (client, "Transport", lambda url, *_: Provider(self, url)),
            (client.Client, "call", traced),
            (process, "_exchange", _ask_worker),
            (process, "close", in_real_time(process.close)),
            (workspaces, "run_command", in_real_time(workspaces.run_command)),
            (retry.wait_random, "__call__", lambda *_: self.dice.uniform(0, 0.25)),
        ]
        with ExitStack() as stack:
            for stand_in in stand_ins:
                stack.enter_context(patch.object(*stand_in))
            stack.enter_context(patch("os.posix_fallocate", self.disk.allocate, create=True))
            yield

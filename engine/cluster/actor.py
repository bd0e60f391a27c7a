"""A Ray actor. It plays some trials against a scratch copy of their part of the run."""

import sqlite3
from collections.abc import Collection
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import anyio

from ..errors import BadInput
from ..log.events import MODELS, Place
from ..log.journal import Journal
from ..log.ownership import creating
from ..log.reader import Store
from ..log.writer import Log
from ..plugins.watchdog import watched
from ..runtime.context import RunContext
from ..runtime.scheduler import Scheduler
from ..runtime.session import process_limits_raised
from ..spending.bill import Bill
from ..spending.cap import Traffic
from ..tasks import shielded
from .job import Job
from .messages import DriverLink, Failure, Report

_LONGEST_CALL_S = 600


def _has_hung(seconds: float) -> bool:
    """Nobody reads a worker's warnings, so a plug-in is named by stopping it."""
    return seconds >= _LONGEST_CALL_S


class _MirroredLog(Log):
    driver: DriverLink
    trials: Collection[str]

    def append(self, place: Place, seq: int | None, kind: str, link: bytes, body: bytes) -> None:
        super().append(place, seq, kind, link, body)
        # The driver commits a reply before a worker sees it, and keeps the run's own totals.
        if kind != "replied" and (place.trial in self.trials or place == MODELS):
            self.driver.tell("append", place, seq, kind, link, body)

    def keep(self, name: str, part: bytes) -> None:
        super().keep(name, part)
        self.driver.tell("keep", name, part)

    def flush(self) -> None:
        super().flush()
        self.driver.due.set()

    async def committed(self) -> None:
        on_the_driver = self.driver.ask("commit")
        await super().committed()
        await on_the_driver


class _DriversPace:
    def __init__(self, driver: DriverLink) -> None:
        self._driver = driver

    async def sealed(self, trial: str) -> None:
        await self._driver.ask("sealed", trial)

    def leave(self, trial: str) -> None:
        self._driver.tell("leave", trial)
        self._driver.due.set()


class TrialWorker:
    """The driver calls `prepare`, `seed`, `play` beside `report` until the last, and `close`."""

    def __init__(self) -> None:
        self._scratch = TemporaryDirectory(prefix="kibitz-mirror-")
        self._mirror = Path(self._scratch.name, "mirror.db")
        self._driver = DriverLink()
        self._context: RunContext | None = None
        self._playing: anyio.CancelScope | None = None
        self._stops: list[Exception] | None = None

    async def prepare(self, job: Job) -> str | None:
        """Why this node cannot play the study, if it cannot."""
        try:
            self._resolved = job.unpack(self._mirror.parent)
        except BadInput as error:
            return str(error)
        with creating(self._mirror):
            return None

    async def seed(self, table: str, rows: list[tuple[object, ...]]) -> None:
        with closing(sqlite3.connect(self._mirror)) as db, db:
            db.executemany(f"INSERT INTO {table} VALUES ({','.join('?' * len(rows[0]))})", rows)

    async def play(self, trials: dict[str, int]) -> None:
        """`trials` has the rounds to play of each."""
        try:
            with anyio.CancelScope() as self._playing:
                self._stops = await self._play(trials)
        except Exception as error:
            self._stops = [error]
        self._stops = self._stops or []
        self._driver.due.set()

    async def _play(self, trials: dict[str, int]) -> list[Exception]:
        resolved, driver = self._resolved, self._driver
        limits = resolved.study.limits
        traffic = Traffic(limits, Bill())
        for number, cell in enumerate(resolved.cells):
            cell.population.call_through(partial(driver.ask, "call", number), traffic)
        with Store(self._mirror) as store, process_limits_raised(0), watched(_has_hung):
            async with _MirroredLog.open(self._mirror) as log:
                assert isinstance(log, _MirroredLog)
                log.driver, log.trials = driver, trials
                scheduler = Scheduler(resolved, Journal(store, log), traffic)
                self._context, scheduler.pace = scheduler.context, _DriversPace(driver)
                own = [t.cut_to(trials[t.id]) for t in resolved.trials if t.id in trials]
                try:
                    return await scheduler.run(own)
                finally:
                    await shielded(scheduler.context.services.close())

    async def report(self) -> Report:
        await self._driver.due.wait()
        context = self._context
        stops = None if self._stops is None else list(map(Failure.of, self._stops))
        if context is None:
            return Report(self._driver.take(), 0, 0, None, stops)
        done = context.rounds_done, context.episodes_done
        return Report(self._driver.take(), *done, context.traffic.stopped, stops)

    async def answer(self, answers: list[tuple[int, object]]) -> None:
        for number, value in answers:
            self._driver.answer(number, value)

    async def close(self) -> None:
        if self._playing:
            self._playing.cancel()
            while self._stops is None:  # noqa: ASYNC110
                await anyio.sleep(0.01)
        self._scratch.cleanup()

"""Deals trials to workers, and does for them all that must be done in one place."""

import json
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import anyio
from anyio.abc import TaskGroup
from anyio.lowlevel import checkpoint

from ..diagnostics import logger
from ..errors import BadInput, Suspension
from ..runtime.context import RunContext
from ..runtime.scheduler import Scheduler
from ..spending.pace import Pacing
from ..study.trials import Trial
from ..tasks import background, run_all, shielded, task_group
from .actor import TrialWorker
from .connect import library
from .job import Job, resources
from .messages import Failure, Message

RESTARTS = 3
_START_S = 300
_CLOSE_S = 3
_SEED_ROWS = 2000

ray = library()
_DEATHS = (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError)


class ClusterScheduler(Scheduler):
    async def run(self, trials: Sequence[Trial]) -> list[Exception]:
        workers: list[_Worker] = []
        try:
            job, wanted = Job.of(self.context.resolved), resources(self.context.resolved)
            count = min(_room_for(wanted), len(trials))
            # In the study's order, so that each worker gets some of every arena and condition.
            shares = ({trial.id: trial.rounds for trial in trials[n::count]} for n in range(count))
            workers += (_Worker(self.context, self.pace, job, wanted, share) for share in shares)
            await _all_ready(workers)
            stops = await run_all(worker.play() for worker in workers)
        except (BadInput, Suspension) as error:
            return [error]
        finally:
            await shielded(run_all(worker.close() for worker in workers))
        return [error for errors in stops for error in errors]


def _room_for(wanted: dict[str, float]) -> int:
    def fitting(held: dict[str, float]) -> int:
        return min(int(held.get(name, 0) / amount) for name, amount in wanted.items() if amount)

    if not (most := sum(fitting(node["Resources"]) for node in ray.nodes() if node["Alive"])):
        raise BadInput(
            f"no node of the Ray cluster has {wanted['CPU']:g} CPU(s) and {wanted['GPU']:g} "
            "GPU(s) for a worker. Add one, or lower the workspace's cpus and gpus."
        )
    return max(min(most, fitting(ray.available_resources())), 1)


async def _all_ready(workers: Sequence["_Worker"]) -> None:
    """No call is made until every worker has shown that it can play."""
    try:
        with anyio.fail_after(_START_S):
            await run_all(worker.prepare() for worker in workers)
    except TimeoutError:
        raise Suspension(f"Ray had no room for the workers within {_START_S} s") from None
    except _DEATHS as error:
        raise Suspension(f"a Ray worker did not start. Is kibitz on every node? {error}") from None


class _Worker:
    """One share of the trials, and whichever actor is playing it."""

    def __init__(
        self,
        context: RunContext,
        pace: Pacing,
        job: Job,
        wanted: dict[str, float],
        trials: dict[str, int],
    ) -> None:
        assert context.journal.log
        self._context, self._log, self._pace = context, context.journal.log, pace
        self._job, self._wanted, self._trials = job, wanted, trials
        self._paced = True
        self._actor: Any = None
        self._answers: list[tuple[int, object]] = []
        self._rounds = self._episodes = 0

    async def prepare(self) -> None:
        share = {"num_cpus": self._wanted["CPU"], "num_gpus": self._wanted["GPU"]}
        self._actor = ray.remote(scheduling_strategy="SPREAD", **share)(TrialWorker).remote()
        if problem := await self._actor.prepare.remote(self._job):
            raise BadInput(f"on a Ray worker: {problem}")

    async def play(self) -> list[Exception]:
        for deaths in range(RESTARTS + 1):
            try:
                if deaths:
                    logger.warning("a Ray worker died; its trials go on once another has room")
                    await self.prepare()
                await self._seed()
                if (stops := await self._follow()) is not None:
                    await self.close()
                    return stops
            except _DEATHS:
                self._leave_pace()
            except BadInput as error:
                return [Suspension(str(error))] * len(self._trials)
            await self.close()
            await self._log.committed()
            self._answers.clear()
            self._count(0, 0)
        return [Suspension(f"its Ray worker died {RESTARTS + 1} times")] * len(self._trials)

    async def _seed(self) -> None:
        store, names = self._context.journal.store, [json.dumps(sorted(self._trials))]
        own = "FROM events WHERE trial IN (SELECT value FROM json_each(?))"
        if not store.value(f"SELECT 1 {own} LIMIT 1", names):
            return
        # It tells a fork's worker which rounds cost nothing, and so are not to be paced.
        if marks := store.query("SELECT * FROM events WHERE kind = 'inherited'").fetchall():
            await self._actor.seed.remote("events", marks)
        for trial in self._trials:
            # Fetched whole, since an open cursor would hide new rows from other readers.
            rows = store.query("SELECT * FROM events WHERE trial = ?", [trial]).fetchall()
            for start in range(0, len(rows), _SEED_ROWS):
                await self._actor.seed.remote("events", rows[start : start + _SEED_ROWS])
        page, after = f"SELECT * FROM parts WHERE hash > ? ORDER BY hash LIMIT {_SEED_ROWS}", ""
        while parts := store.query(page, [after]).fetchall():
            await self._actor.seed.remote("parts", parts)
            after = parts[-1][0]

    async def _follow(self) -> list[Exception] | None:
        """None if the actor dies. Its calls finish, so that the next one finds their replies."""
        async with task_group() as calls, background() as holds:
            try:
                self._actor.play.remote(self._trials)
                while True:
                    report = await self._actor.report.remote()
                    if report.stopped:
                        self._context.traffic.stop(report.stopped)
                    for message in report.messages:
                        self._take(message, calls, holds)
                    self._log.flush()
                    self._count(report.rounds_done, report.episodes_done)
                    if report.stops is not None:
                        return [failure.error() for failure in report.stops]
            except _DEATHS:
                return None
            finally:
                holds.cancel_scope.cancel()
                # Others must not wait for these trials, which may be waiting for their CPUs.
                self._leave_pace()

    def _take(self, message: Message, calls: TaskGroup, holds: TaskGroup) -> None:
        verb, number, arguments = message
        match verb:
            case "append":
                self._log.append(*arguments)
            case "keep":
                self._log.keep(*arguments)
            case "leave":
                self._pace.leave(*arguments)
            case "commit":
                calls.start_soon(self._serve, number, self._log.committed)
            case "call":
                models = self._context.resolved.cells[int(arguments[0])].models
                calls.start_soon(
                    self._serve, number, partial(models.serve, arguments[1], self._log)
                )
            case "sealed":
                held = partial(self._pace.sealed, *arguments) if self._paced else checkpoint
                holds.start_soon(self._serve, number, held)

    async def _serve(self, number: int | None, work: Callable[[], Awaitable[object]]) -> None:
        assert number is not None
        try:
            value = await work()
        except Exception as error:
            value = Failure.of(error)
        self._answers.append((number, value))
        if len(self._answers) == 1:
            await shielded(checkpoint())  # Others that are ready go in the same message.
            self._send_answers()

    def _send_answers(self) -> None:
        answers, self._answers = self._answers, []
        if self._actor:
            self._actor.answer.remote(answers)

    def _count(self, rounds: int, episodes: int) -> None:
        self._context.rounds_done += rounds - self._rounds
        self._context.episodes_done += episodes - self._episodes
        self._rounds, self._episodes = rounds, episodes

    def _leave_pace(self) -> None:
        self._paced = False
        for trial in self._trials:
            self._pace.leave(trial)

    async def close(self) -> None:
        actor, self._actor = self._actor, None
        if actor:
            try:
                with suppress(*_DEATHS), anyio.move_on_after(_CLOSE_S):
                    await actor.close.remote()
            finally:
                ray.kill(actor)

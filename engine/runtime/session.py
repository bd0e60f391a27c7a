"""One session at a run: take it, check that it may go on, play, and leave it resumable."""

import gc
import os
import sys
from collections import Counter
from collections.abc import Callable, Coroutine, Generator, Sequence
from contextlib import AsyncExitStack, ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path

import anyio
from msgspec import Struct

from ..cluster.connect import LOCAL, joined
from ..diagnostics import logger
from ..errors import BadInput, Divergence, Suspension, unknown
from ..log.events import MODELS, STUDY, Closed, Failed, Opened, Place, Served
from ..log.journal import Journal
from ..log.ownership import creating, sole_writer
from ..log.reader import Store, StrPath
from ..log.sql_views import install_views, write_views
from ..log.writer import Log
from ..plugins.stored import logged_code
from ..spending.bill import bill_of
from ..spending.cap import Traffic
from ..study.amend import Record, amended
from ..study.file import located
from ..study.load import (
    Source,
    StudyLike,
    load,
    with_ids_of,
    with_lineage,
    with_servers,
    with_stored_facts,
)
from ..study.part import Numbers, Part, span
from ..study.resolved import ResolvedStudy
from ..study.settings import HELD_OUT
from ..study.trials import Trial, episodes_planned, rounds_planned
from ..tasks import background, shielded
from ..version import own_commit, own_version, written_by
from .blocking import Interrupt, block_on, cancelled_by
from .scheduler import Scheduler
from .stored_files import keep_files
from .time_left import TimeLeft
from .verify import re_execute

GRACE_S = 3.0
"""The least that Ctrl-C waits for replies that are already paid for."""
TERMINATION_GRACE_S = 25.0
"""Batch schedulers and Kubernetes kill 30 s after their SIGTERM."""
_TICK_S = 0.2


class Progress(Struct, frozen=True):
    rounds_done: int
    rounds: int
    episodes_done: int
    episodes: int
    calls: int
    usd: float
    unpriced_calls: int
    cap_usd: float | None
    waiting_for_budget: int
    in_flight: dict[str, int]
    retrying: dict[str, str]
    left_s: float | None = None
    """At the pace of this session's episodes. None until that is known."""
    cached_share: float | None = None
    """Of the input tokens of this session's replies."""
    waits: list[str] = []
    """Why calls are held back at their endpoints."""
    people_asked: list[str] = []


Watcher = Callable[[Progress], None]


class RunSuspended(Suspension):
    """Some trials could not finish. Nothing is lost, and the same call resumes them."""

    def __init__(self, path: Path, stops: Sequence[Suspension]) -> None:
        reasons = Counter(map(str, stops))
        lines = [f"\n  {count} trial(s): {reason}" for reason, count in reasons.most_common(5)]
        if any(stop.lasting for stop in stops):
            lines.append(f"\nTo go on without the work that cannot finish: kibitz give-up {path}")
        super().__init__(f"{path} is suspended.{''.join(lines)}")
        self.path, self.reasons = path, dict(reasons)


def run(
    study: StudyLike,
    out: StrPath | None = None,
    *,
    usd: float | None = None,
    watch: Watcher | None = None,
    ray: bool | str | None = None,
    accept_served: Sequence[str] = (),
    repeats: Numbers = None,
    rounds: int | None = None,
) -> Path:
    """Run a study to its end, or resume it if `out` exists, and return the run's path.

    `usd` replaces the study's cap. `ray` plays the trials on a Ray cluster: its address, or
    True to start one on this machine. `accept_served` names models that a server may answer
    with from now on. `repeats`, such as "1-3", and `rounds` play only that part of the plan.
    Raises BadInput before any call is made, or RunSuspended when a provider stops the work.
    """
    accepted = [accept_served] if isinstance(accept_served, str) else accept_served
    source = load(study, usd, out)._replace(
        accepted=accepted, part=Part(span(repeats, "the repeats"), rounds)
    )
    if (path := source.run) is None:
        raise BadInput("a study given as a dictionary needs `out`, the run file to write.")
    return resume(source, path, watch, LOCAL if ray is True else ray or None)


def resume(source: Source, path: Path, watch: Watcher | None, ray: str | None = None) -> Path:
    if path.is_dir():
        raise BadInput(f"{path} is a folder. Name the run file, such as {path / 'run.db'}.")
    ray = ray if source.resolved.study.plays else None

    async def locked(interrupt: Interrupt) -> None:
        # Each model keeps idle connections of its own.
        settings = source.resolved.study
        with (
            sole_writer(path),
            process_limits_raised(
                settings.limits.concurrency
                * (len(settings.agents) * len(source.resolved.cells) + 1)
            ),
        ):
            await _session(source, path, watch, interrupt, bool(ray))

    with joined(source.resolved.study, ray) if ray else nullcontext():
        block_on(locked, is_paid=True)
    return path


async def _session(
    source: Source, path: Path, watch: Watcher | None, interrupt: Interrupt, on_ray: bool
) -> None:
    resolved, changes = source.resolved, list[str]()
    source.part.of(resolved.study, resolved.trials)
    with located(source.file):
        if path.exists():
            resolved, changes = await cancelled_by(interrupt, check_resume(resolved, path))
        resolved.check_ready(plays_here=not on_ray)
        if resolved.risks_paid_work:
            check_quickly = resolved.registry.load("service", "quick-check")
            await cancelled_by(interrupt, check_quickly(resolved))
        resolved = await cancelled_by(interrupt, with_servers(resolved, path))
    if is_new := not path.exists():
        with creating(path) as db:
            write_views(db, resolved.study)
    for sentence in resolved.deprecations():
        logger.warning(sentence)
    with Store(path) as store:
        traffic = Traffic(resolved.study.limits, bill_of(store))
        async with Log.open(path) as log, AsyncExitStack() as stack:
            await accept(source.accepted, store, log)
            await stack.enter_async_context(resolved.connected(traffic, source.guests, store))
            if not is_new:
                install_views(path, resolved.study)
            keep_files(resolved, log.keep)
            log.note(STUDY, opening(resolved, path, changes))
            log.fold_in_next()  # So that any copy of the run shows that it was open.
            part = resolved.only(source.part.of(resolved.study, resolved.trials))
            scheduler = _scheduler(on_ray)(part, Journal(store, log), traffic)
            closed = Closed("failed")
            stack.callback(lambda: log.note(STUDY, closed))
            stops = await _supervise(scheduler, watch, interrupt)
            for error in stops or ():
                if not isinstance(error, Suspension):
                    raise _edited(error) if isinstance(error, Divergence) else error
            ended = "done" if is_complete(store, resolved.trials) else "partial"
            closed = Closed("interrupted" if stops is None else "suspended" if stops else ended)
    if stops:
        raise RunSuspended(path, [stop for stop in stops if isinstance(stop, Suspension)])


async def accept(served: Sequence[str], store: Store, log: Log) -> None:
    """Let servers answer with these models, over which work has paused."""
    for name in served:
        if name not in (paused := {f.served for _, f in store.every(Failed)} - {""}):
            raise unknown("name for --accept-served:", name, paused)
        log.note(MODELS, Served("", name))
    await log.committed()


def is_complete(store: Store, trials: Sequence[Trial]) -> bool:
    seals = [Place(trial.id, trial.rounds, "seal") for trial in trials if trial.rounds]
    seals += (Place(t.id, number, f"{HELD_OUT}|seal") for t in trials for number in t.held_out)
    return all(map(store.last, seals))


def _scheduler(on_ray: bool) -> type[Scheduler]:
    if not on_ray:
        return Scheduler
    from ..cluster.driver import ClusterScheduler  # Ray is an extra, and slow to import.

    return ClusterScheduler


async def check_resume(resolved: ResolvedStudy, path: Path) -> tuple[ResolvedStudy, list[str]]:
    with Store(path) as store, ExitStack() as stack:
        store.check_intact()
        if not store.sessions():
            return resolved, []
        before = store.opened()
        stack.enter_context(written_by(before.commit))
        resolved = with_lineage(resolved, before.study)
        filled, record = with_stored_facts(resolved, before.study), Record(store)
        study, changes = amended(before.study, filled.study, record, resolved.summarised)
        resolved, filled = (with_ids_of(each, study) for each in (resolved, filled))
        for cell in resolved.cells:
            cell.population.check_length(before.study)
        edited = resolved.registry.changed_since(logged_code(store))
        # What was hidden went unchecked meanwhile, and no digest covers all that a plug-in reads.
        may_return = any(cell not in study.hidden for cell in before.study.hidden)
        suspects = edited or ["kibitz"] * (may_return or before.commit != own_commit())
        if suspects or resolved.registry.plugins:
            # Changed code may go on with a run only if it would have written the same log.
            logger.info("replaying the run before it resumes", changed=edited)
            with resolved.registry.files.doubting():
                checked = await re_execute(filled, store, resolved.trials, grown=True)
            if checked.divergence:
                raise _edited(checked.divergence, suspects or ["what a plug-in reads"])
    return resolved, changes + [f"code: {name}" for name in edited]


def _edited(divergence: Divergence, names: Sequence[str] = ()) -> BadInput:
    what = " and ".join(names[:5]) or "the code or the log"
    copy = " `kibitz unpack` writes out its plug-ins as they were." * bool({*names} - {"kibitz"})
    return BadInput(
        f"{what} has changed in a way that changes this run's results. Put it back to resume, "
        f"or start another run with --out.{copy}\nFirst difference: {divergence}"
    )


def opening(resolved: ResolvedStudy, path: Path, changes: list[str]) -> Opened:
    # A published run should not name the study's folder unless files are found through it.
    needed = resolved.registry.files.by_name or any(arena.uses_files for arena in resolved.arenas)
    folder = resolved.registry.folder if needed else path.resolve().parent
    return Opened(
        resolved.study,
        Path(os.path.relpath(folder, path.resolve().parent)).as_posix(),
        own_version(),
        resolved.registry.fingerprint(),
        {name: arena.version for name, arena in resolved.cells[0].arenas.items()},
        changes,
        own_commit(),
    )


async def _supervise(
    scheduler: Scheduler, watch: Watcher | None, interrupt: Interrupt
) -> list[Exception] | None:
    """Play until every trial has ended or stopped, and return why some stopped. None: Ctrl-C."""
    context = scheduler.context
    trials = context.resolved.trials
    rounds = sum(rounds_planned(trial) for trial in trials)
    episodes = sum(episodes_planned(trial) for trial in trials)

    def done() -> tuple[int, int, int, int]:
        return context.rounds_done, rounds, context.episodes_done, episodes

    try:
        play = partial(scheduler.run, trials)
        return await supervised(play, context.traffic, done, watch, interrupt)
    finally:
        await shielded(context.services.close())


async def supervised(
    work: Callable[[], Coroutine[None, None, list[Exception]]],
    traffic: Traffic,
    done: Callable[[], tuple[int, int, int, int]],
    watch: Watcher | None,
    interrupt: Interrupt,
) -> list[Exception] | None:
    """Watch paid work, whose `done` gives the first four figures of `Progress`. None: Ctrl-C."""
    bill = traffic.budget.bill
    budget, time_left = traffic.budget, TimeLeft(done()[3], anyio.current_time())

    def progress() -> Progress:
        return Progress(
            *done(),
            bill.calls,
            bill.usd,
            bill.unpriced_calls,
            budget.cap_usd,
            budget.waiting_for_money,
            dict(+traffic.in_flight),
            dict(traffic.retrying),
            time_left.at(anyio.current_time(), done()[2], traffic.in_flight.total()),
            budget.cached_tokens / budget.input_tokens if budget.input_tokens else None,
            [wait for waits in traffic.queues for wait in waits()],
            traffic.people_asked(),
        )

    async with background() as group:
        playing = group.start_soon(work)
        try:
            while playing.status is playing.Status.PENDING and not interrupt.is_set():
                with anyio.move_on_after(_TICK_S):
                    await playing.wait()
                if watch:
                    with suppress(OSError):  # It may print to a terminal that has closed.
                        watch(progress())
            return playing.return_value if playing.status is playing.Status.FINISHED else None
        finally:
            await _wind_down(traffic, interrupt)
            # The last calls of a run may pass the cap and leave nothing to suspend.
            if budget.overrun:
                logger.warning(budget.overrun)


async def _wind_down(traffic: Traffic, interrupt: Interrupt) -> None:
    """Send nothing more, and wait for the calls in flight while they may yet be answered."""
    traffic.stop("interrupted")
    began = anyio.current_time()
    if calls := traffic.in_flight.total():
        logger.warning(f"waiting for {calls:,} paid call(s); another Ctrl-C gives them up")
    while traffic.in_flight.total():
        usual_s = max(GRACE_S, 2 * traffic.slowest_reply_s)
        grace_s = TERMINATION_GRACE_S if interrupt.is_termination else usual_s
        if interrupt.is_repeated or anyio.current_time() - began >= grace_s:
            break
        await anyio.sleep(0.02)
    traffic.give_up()


_SPARE_FILES = 1024
_OBJECTS_PER_COLLECTION = 50_000


@contextmanager
def process_limits_raised(connections: int) -> Generator[None]:
    """Allow this many sockets, and stop the collector from rescanning every live episode."""
    _allow_open_files(connections + _SPARE_FILES)
    thresholds = gc.get_threshold()
    gc.set_threshold(_OBJECTS_PER_COLLECTION, *thresholds[1:])
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def _allow_open_files(wanted: int) -> None:
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < wanted:
            with suppress(ValueError, OSError):
                most = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
                resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))

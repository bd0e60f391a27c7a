"""Re-executes a run from its log alone."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..errors import Divergence
from ..log.events import STUDY, Closed, Place
from ..log.journal import EndOfLog, Journal
from ..log.reader import Store, chain
from ..spending.bill import Bill
from ..spending.cap import Traffic
from ..study.resolved import ResolvedStudy
from ..study.settings import Limits
from ..study.trials import Trial, hidden_trials, trials_of
from ..tasks import shielded
from .scheduler import Scheduler

_STRAY = "the log holds events that the study does not produce"


class Checked(NamedTuple):
    events: int
    calls: int
    episodes: int
    complete: bool
    divergence: Divergence | None


async def re_execute(
    resolved: ResolvedStudy, store: Store, trials: Sequence[Trial], *, grown: bool = False
) -> Checked:
    """Check every logged result of these trials, and find the earliest that differs.

    `grown` says that the design may plan more than a finished run holds.
    """
    journal = Journal(store, None)
    scheduler = Scheduler(resolved, journal, Traffic(Limits(), Bill()))
    closed_as_done = not grown and store.sessions()[-1] == Closed("done")
    found = _altered_settings(store)
    complete = True
    # What an earlier plan had beyond this one is rightly in the log.
    longer_before = {t.id for cell in resolved.study.hidden for t in trials_of(cell.study)}
    # One trial at a time: nothing waits here, and memory stays that of one round.
    for trial in trials:
        before = journal.checked_events
        journal.replayed.clear()
        try:
            stops = await scheduler.run([trial])
        finally:
            await shielded(scheduler.context.services.close())
        complete &= not stops
        if stops and isinstance(stops[0], Divergence):
            found.append(stops[0])
        elif stops and not isinstance(stops[0], EndOfLog):
            raise stops[0]
        elif (stops and closed_as_done) or (
            trial.id not in longer_before
            and journal.checked_events - before != _logged(store, trial)
        ):
            found.append(_gap(stops[0]) if stops else _stray(journal, trial.id))
    if len(trials) == len(resolved.trials):
        written = {name for (name,) in store.query("SELECT DISTINCT trial FROM events")}
        unplanned = written - {
            STUDY.trial,
            *(t.id for t in (*trials, *hidden_trials(resolved.study))),
        }
        found += (_stray(journal, name) for name in sorted(unplanned))
    first = min(found, key=lambda divergence: divergence.round, default=None)
    episodes = scheduler.context.episodes_done
    return Checked(journal.checked_events, journal.checked_calls, episodes, complete, first)


def _altered_settings(store: Store) -> list[Divergence]:
    query = "SELECT link, CAST(body AS BLOB) FROM events WHERE trial = ? ORDER BY id"
    return [
        Divergence(STUDY, number, "the study's settings were altered after they were written")
        for number, (link, body) in enumerate(store.query(query, [STUDY.trial]))
        if link != chain(b"", body)
    ]


def _logged(store: Store, trial: Trial) -> int:
    return store.value("SELECT count(seq) FROM events WHERE trial = ?", [trial.id])


def _gap(end: BaseException) -> Divergence:
    assert isinstance(end, EndOfLog)
    return Divergence(end.place, end.seq, "this event is missing from the log")


def _stray(journal: Journal, trial: str) -> Divergence:
    return Divergence(next(_unreached(journal, trial)), 0, _STRAY)


def _unreached(journal: Journal, trial: str) -> Iterator[Place]:
    """A trial's streams that re-execution never came to."""
    query = "SELECT DISTINCT trial, round, stream FROM events WHERE trial = ? ORDER BY 2, 3"
    places = map(Place._make, journal.store.query(query, [trial]).fetchall())
    return (place for place in places if place not in journal.replayed)

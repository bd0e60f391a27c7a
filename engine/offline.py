"""Re-executes a run from its log alone."""

from collections.abc import Sequence
from typing import NamedTuple

from .design import Design
from .errors import Divergence
from .events import STUDY, Closed, Place
from .journal import EndOfLog, Journal
from .ledger import Bill
from .scheduler import Scheduler
from .store import Store, chain
from .study import Limits
from .traffic import Traffic
from .trials import Trial


class Checked(NamedTuple):
    events: int
    calls: int
    episodes: int
    complete: bool
    divergence: Divergence | None


async def re_execute(
    design: Design, store: Store, trials: Sequence[Trial], *, grown: bool = False
) -> Checked:
    """Check every logged result of these trials, and find the earliest that differs.

    `grown` says that the design may plan more than a finished run holds.
    """
    journal = Journal(store, None)
    scheduler = Scheduler(design, journal, Traffic(Limits(), Bill()))
    closed_as_done = not grown and store.sessions()[-1] == Closed("done")
    found = _altered_settings(store)
    complete = True
    # One trial at a time: nothing waits here, and memory stays that of one round.
    for trial in trials:
        before = journal.checked_events
        journal.replayed.clear()
        stops = await scheduler.run([trial])
        checked = journal.checked_events - before
        complete &= not stops
        if stops and isinstance(stops[0], Divergence):
            found.append(stops[0])
        elif stops and not isinstance(stops[0], EndOfLog):
            raise stops[0]
        elif stops and (closed_as_done or _goes_on(store, design, stops[0], checked)):
            found.append(_gap(stops[0]))
        elif not stops and checked != _logged(store, trial.id):
            found.append(_stray(journal, trial.id))
    if len(trials) == len(design.trials):
        written = {name for (name,) in store.query("SELECT DISTINCT trial FROM events")}
        unplanned = written - {STUDY.trial, *(trial.id for trial in trials)}
        found += (_stray(journal, name) for name in sorted(unplanned))
    first = min(found, key=lambda divergence: divergence.round, default=None)
    episodes = scheduler.venue.episodes_done
    return Checked(journal.checked_events, journal.checked_calls, episodes, complete, first)


def _altered_settings(store: Store) -> list[Divergence]:
    query = "SELECT link, CAST(body AS BLOB) FROM events WHERE trial = ? ORDER BY id"
    return [
        Divergence(STUDY, number, "the study's settings were altered after they were written")
        for number, (link, body) in enumerate(store.query(query, [STUDY.trial]))
        if link != chain(b"", body)
    ]


def _logged(store: Store, trial: str) -> int:
    return store.value("SELECT count(seq) FROM events WHERE trial = ?", [trial])


def _goes_on(store: Store, design: Design, end: BaseException, checked: int) -> bool:
    """Whether the trial went beyond the event that is missing."""
    assert isinstance(end, EndOfLog)
    if not design.study.rejudging:
        return checked != _logged(store, end.place.trial)
    # Such a run holds its parent's later rounds from the start, but seals each one itself.
    query = "SELECT count(*) FROM events WHERE trial = ? AND round >= ? AND stream = 'seal'"
    return bool(store.value(query, end.place[:2]))


def _gap(end: BaseException) -> Divergence:
    assert isinstance(end, EndOfLog)
    return Divergence(end.place, end.seq, "this event is missing from the log")


def _stray(journal: Journal, trial: str) -> Divergence:
    """The first of a trial's streams that re-execution never came to."""
    query = "SELECT DISTINCT trial, round, stream FROM events WHERE trial = ? ORDER BY 2, 3"
    places = map(Place._make, journal.store.query(query, [trial]))
    place = next(place for place in places if place not in journal.replayed)
    return Divergence(place, 0, "the log holds events that the study does not produce")

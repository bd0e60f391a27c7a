"""How far a run has come, and what holds it up."""

import sys
import time
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping
from statistics import fmean
from typing import NamedTuple

from msgspec import Struct

from ..engine.log.events import Abandoned, Advised, Closed, Place, Sealed, Suspended, decode
from ..engine.log.ownership import is_being_written
from ..engine.log.reader import STANDS, Store, StrPath
from ..engine.printing import Printable, dollars, table
from ..engine.spending.bill import account_of
from ..engine.study.forks import agent_at, channel_at
from ..engine.study.settings import EXCERPT, HELD_OUT, Study, is_script
from ..engine.study.trials import Arm, Trial, episodes_per_round, trials_of
from .branches.decisions import seats_to_compare

_EPISODES_DONE = (
    "SELECT trial, round, count(*) FROM events"
    f" WHERE kind IN ('finished', 'advised') AND {STANDS} GROUP BY trial, round"
)


class SuspendedWork(Struct, frozen=True):
    reason: str
    streams: int
    trials: list[str]


class Status(Printable, frozen=True):
    state: str
    """`done`, `partial`, `suspended`, `interrupted`, `failed`, or `open`: running, or killed."""
    idle_s: float
    """Seconds since the last event."""
    trials: int
    trials_done: int
    rounds: int
    """Each arm of a shadow test counts as one."""
    rounds_done: int
    rounds_inherited: int
    """Of those done, the ones copied from `origin`. Spending leaves out what that paid for."""
    origin: str | None
    episodes: int
    episodes_done: int
    episodes_given_up: int
    calls: int
    usd: float | None
    """None when any call's price is unknown."""
    known_usd: float
    """For the calls whose price is known."""
    unpriced_calls: int
    lost_calls: int
    """Attempts that may have been billed although no reply came."""
    cap_usd: float | None
    counted_usd: float | None
    """Against the cap: the known spend, and the worst case of lost, unpriced and open calls."""
    projected_usd: float | None
    """The final bill at the rate of the rounds so far. None when they cannot tell."""
    failed_attempts: int
    suspended: list[SuspendedWork]

    def _paragraphs(self) -> Iterator[str]:
        running = f"running, or killed; last event {self.idle_s:,.0f} s ago"
        yield table(["state", running if self.state == "open" else self.state], self.figures())
        if self.origin:
            yield (
                f"{self.rounds_inherited:,} of the rounds were copied from {self.origin}. "
                "Calls and dollars are this run's own."
            )
        for held in self.suspended:
            yield f"{len(held.trials)} trial(s) held, such as {held.trials[0]}:\n  {held.reason}"

    def figures(self) -> Iterator[tuple[str, str]]:
        yield "trials", f"{self.trials_done:,} of {self.trials:,}"
        yield "rounds", f"{self.rounds_done:,} of {self.rounds:,}"
        yield "episodes", f"{self.episodes_done:,} of {self.episodes:,}"
        if self.episodes_given_up:
            yield "given up", f"{self.episodes_given_up:,} episodes"
        yield "calls", f"{self.calls:,}, and {self.failed_attempts:,} failed attempts"
        unpriced = f", and {self.unpriced_calls:,} calls of unknown price"
        yield "spent", dollars(self.known_usd) + unpriced * bool(self.unpriced_calls)
        if self.lost_calls:
            yield "lost", f"{self.lost_calls:,} calls got no reply and may have been billed"
        cap = f"{dollars(self.cap_usd)}; {dollars(self.counted_usd)} counts against it"
        yield "cap", "none" if self.cap_usd is None else cap
        if self.rounds_done < self.rounds:
            yield "projected", self._projection()

    def _projection(self) -> str:
        if self.projected_usd is None:
            return "unknown" if self.unpriced_calls else "unknown until more rounds are sealed"
        over = self.cap_usd is not None and self.projected_usd > self.cap_usd
        return f"{dollars(self.projected_usd)} in all{', which is over the cap' if over else ''}"


def status(run: StrPath) -> Status:
    with Store(run) as store:
        study, last = store.snapshot().opened().study, store.sessions()[-1]
        work = list(work_of(store, study))
        source = study.shadow or study.rejudging or (None, *study.forks)[-1]
        trials = {part.trial.id for part in work}
        planned = {(part.trial.id, part.round) for part in work}
        account, cap_usd = account_of(store), study.limits.usd
        bill = account.bill
        if bill.open_calls and not is_being_written(store.path):
            bill.lose_open_calls()
        spent: dict[Key, float] = defaultdict(float)
        for trial, number, arm, usd in account.spent:
            spent[trial, number, arm] += usd
        rest = None if bill.unpriced_calls else still_to_pay(study, work, spent)
        return Status(
            last.state if isinstance(last, Closed) else "open",
            time.time() - store.value("SELECT at FROM events ORDER BY id DESC LIMIT 1"),
            len(trials),
            len(trials - {part.trial.id for part in work if not part.done}),
            len(work),
            sum(part.done for part in work),
            sum(part.done and part.inherited for part in work),
            source.origin if source else None,
            sum(part.episodes for part in work),
            episodes_done(store, planned),
            sum(at.purpose == "play" and at[:2] in planned for at, _ in store.every(Abandoned)),
            bill.calls,
            None if bill.unpriced_calls else bill.usd,
            bill.usd,
            bill.unpriced_calls,
            bill.lost_calls,
            cap_usd,
            None if cap_usd is None or bill.unheld else bill.usd + bill.doubtful_usd,
            None if rest is None else bill.usd + rest,
            account.failed_attempts,
            suspended_work(store),
        )


def episodes_done(store: Store, rounds: Container[tuple[object, ...]]) -> int:
    """In these pairs of a trial and a round."""
    return sum(n for *at, n in store.query(_EPISODES_DONE) if tuple(at) in rounds)


def suspended_work(store: Store) -> list[SuspendedWork]:
    query = (
        "SELECT trial, body FROM events WHERE kind = 'suspended'"
        " AND id > (SELECT max(id) FROM events WHERE kind = 'opened')"
        " AND (trial, round, stream) NOT IN"
        " (SELECT trial, round, stream FROM events WHERE kind = 'abandoned')"
    )
    held: dict[str, list[str]] = {}
    for trial, body in store.query(query):
        event = decode(body)
        assert isinstance(event, Suspended)
        held.setdefault(event.reason, []).append(trial)
    return [SuspendedWork(reason, len(found), sorted(set(found))) for reason, found in held.items()]


Key = tuple[str, int, str | None]
"""Trial, round, arm."""


class Work(NamedTuple):
    """A round of a trial, or an arm of a shadow test."""

    trial: Trial
    round: int
    arm: Arm | None
    episodes: int
    done: bool
    inherited: bool
    """Whether the parent run paid for all of it."""
    typical: bool
    """Whether this run pays for all of it, so that it shows what such a round costs."""


def key_of(place: Place) -> Key:
    return place.trial, place.round, place.arm


def work_of(store: Store, study: Study) -> Iterator[Work]:
    sealed = {key_of(place) for place, _ in store.every(Sealed)}
    advised = Counter(key_of(place) for place, _ in store.every(Advised))
    query = "SELECT trial, round, stream FROM events WHERE id < ? AND seq = 0"
    copied = list(map(Place._make, store.query(query, [store.inherited()])))
    begun, ended = set(map(key_of, copied)), {key_of(p) for p in copied if p.purpose == "seal"}
    asks, seats = study.shadow and not study.shadow.plays, seats_to_compare(store, study)
    for trial in trials_of(study):
        rounds = [(number, None) for number in range(1, trial.rounds + 1)]
        arms = *trial.arms, *(Arm(HELD_OUT, number, None) for number in trial.held_out)
        for number, arm in (*rounds, *((arm.round, arm) for arm in arms)):
            key = trial.id, number, arm.name if arm else None
            if arm and asks:
                size, done = seats[trial.id], advised[key] == seats[trial.id]
            else:
                is_held_out = key[2] == HELD_OUT
                size = episodes_per_round(trial, is_held_out=is_held_out)
                done = key in sealed
            typical = not study.plays or key not in begun
            yield Work(trial, number, arm, size, done, key in ended, typical)


def still_to_pay(study: Study, work: list[Work], spent: Mapping[Key, float]) -> float | None:
    """None while some kind of round is yet to be played, and has never been paid for in full."""
    rates: dict[object, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    unfinished: list[tuple[object, str, float]] = []
    for trial, number, arm, _, done, _, typical in work:
        # A fork at a step is in force at the end of its episode, though not at the round's start.
        streams = None, *(fork.stream for fork in study.forks if fork.round == number)
        models = frozenset(
            (member.label, agent_at(study, trial, member.agent, point, arm).model)
            for member in trial.members
            for point in ((number, stream, sys.maxsize) for stream in streams)
        )
        players = trial.study.summary.model or EXCERPT, *(model for _, model in models)
        callers = *trial.study.final_panel_of(trial.arena), *(players if study.plays else ())
        if all(map(is_script, callers)):
            continue
        # Round 1 has no reading, so it and the later rounds never stand in for each other.
        setting = trial.arena, trial.condition, channel_at(study, trial, number), number == 1
        setting += ((arm and arm.name) == HELD_OUT,)
        kind = (setting, trial.suffix, trial.members, models) if study.plays else trial.arena
        usd = spent.get((trial.id, number, arm.name if arm else None), 0)
        if not done:
            unfinished.append((kind, trial.id, usd))
        elif typical:
            rates[kind][trial.id].append(usd)
    if any(kind not in rates for kind, _, _ in unfinished):
        return None
    usual = {k: fmean(usd for own in found.values() for usd in own) for k, found in rates.items()}
    return sum(
        max(fmean(rates[kind].get(trial) or [usual[kind]]) - usd, 0)
        for kind, trial, usd in unfinished
    )

"""The one definition of the tables `episodes` and `calls`, in SQL.

A run stores them as views, for readers that lack kibitz. kibitz selects the same columns from the
events itself, so it also reads a run whose views are older.
"""

import sqlite3
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ..errors import BadInput
from ..study.factors import cells_of, factors_of
from ..study.forks import channel_at
from ..study.settings import JUDGE, JUDGED, Study
from ..study.trials import Trial, hidden_trials, trials_of
from .ownership import writing
from .reader import NOT_VOID, STANDS, Store

_TRIAL_COLUMNS = {"trial": str, "arena": str, "condition": str, "channel": str, "repeat": int}
_LAST_ROUND = 2**31 - 1


def trial_columns(study: Study) -> dict[str, type]:
    """Each row begins with these."""
    return _TRIAL_COLUMNS | dict.fromkeys(factors_of(study), str)


def check_factor_name(name: str) -> None:
    others = (
        "run",
        "first_round",
        "last_round",
        "details",
        "facts",
        "messages",
        "tools",
        "replies",
    )
    others += ("id", "kind", "at", "link", "body", "skipped", "counted", "born", "parent")
    if name.casefold() in {*_TRIAL_COLUMNS, *EPISODES.columns, *CALLS.columns, *others}:
        raise BadInput("a run has a column of this name already. Rename it.", "factors", name)


class Span(NamedTuple):
    """Rounds of a trial that have the same `values` of `trial_columns`."""

    trial: Trial
    values: tuple[object, ...]
    first_round: int
    last_round: int
    skipped: str = ""
    """A pattern of streams to leave out."""

    @property
    def bounds(self) -> tuple[str, int, int, str]:
        """The arguments of `IN_SPAN`."""
        return self.trial.id, self.first_round, self.last_round, self.skipped


def spans(study: Study) -> Iterator[Span]:
    """What the plan holds. A trial comes under each cell that needs it."""
    for cell in cells_of(study):
        for trial in trials_of(cell.study):
            rounds = cell.study.rounds_of(trial.arena)
            yield from (found := list(_spans(trial, cell.levels.values(), rounds)))
            if rounds + 1 in trial.held_out:
                # A plan that has shrunk may have practice in this round too.
                yield Span(trial, found[-1].values, rounds + 1, rounds + 1, "play/*")


def billed_spans(study: Study) -> Iterator[Span]:
    """Each trial once, hidden ones too. It has no level of a factor whose levels share it."""
    levels: dict[str, Collection[str | None]] = {}
    for cell in cells_of(study):
        for trial in trials_of(cell.study):
            pairs = zip(levels.get(trial.id, own := cell.levels.values()), own, strict=True)
            levels[trial.id] = [level if level == other else None for level, other in pairs]
    unplanned = [None] * len(factors_of(study))
    for trial in (*trials_of(study), *hidden_trials(study)):
        yield from _spans(trial, levels.get(trial.id, unplanned), _LAST_ROUND)


def _spans(trial: Trial, levels: Collection[str | None], last_round: int) -> Iterator[Span]:
    """One, and one more wherever a fork changes the channel."""
    study = trial.study
    starts = sorted({1, *(fork.round + later for fork in study.forks for later in (0, 1))})
    channel = partial(channel_at, study, trial)
    firsts = [n for n in starts if n == 1 or (n <= last_round and channel(n) != channel(n - 1))]
    for first, after in zip(firsts, [*firsts[1:], last_round + 1], strict=True):
        values = trial.id, trial.arena, trial.condition, channel(first), trial.repeat, *levels
        yield Span(trial, values, first, after - 1)


class Table(NamedTuple):
    columns: dict[str, tuple[type, str]]
    """The type and SQL of each after `trial_columns`. NULL is one that only Python can fill."""
    where: str
    join: str = ""

    def types(self, study: Study) -> dict[str, type]:
        return trial_columns(study) | {name: kind for name, (kind, _) in self.columns.items()}

    def select(self, *more: str, index: str, where: str = "1") -> str:
        """The query for its `columns` and then any `more`, in the order of their places."""
        columns = ", ".join([*(sql for _, sql in self.columns.values()), *more])
        return (
            f"SELECT {columns} FROM events INDEXED BY {index} {self.join}"
            f" WHERE {where} AND {self.where} ORDER BY round, stream, seq, events.id"
        )

    def view(self, study: Study, *more: str, spans: str = "trial_spans") -> str:
        """What follows SELECT in the stored view."""
        own = (f"{sql} AS {name}" for name, (_, sql) in self.columns.items() if sql != "NULL")
        first = (f"t.{_quoted(name)}" for name in trial_columns(study))
        return ",\n    ".join([*first, *own, *more]) + (
            f"\nFROM {spans} t CROSS JOIN events INDEXED BY events_by_place {self.join}"
            "\nWHERE events.trial = t.trial AND round BETWEEN first_round AND last_round"
            f" AND stream NOT GLOB skipped AND {self.where}"
        )


_BODY = "CAST(body AS TEXT)"
_UNJUDGED = f"replace(stream, '{JUDGED}|', '')"
_ARM = f"nullif(substr({_UNJUDGED}, 1, max(instr({_UNJUDGED}, '|') - 1, 0)), '')"
_AFTER_ARM = "substr(stream, instr(stream, '|') + 1)"


def _get(json: str, path: str) -> str:
    return f"json_extract({json}, '$.{path}')"


def _exact(json: str, path: str) -> str:
    """SQLite may misread a float's last bit. Asked for two paths, it hands over their digits."""
    return f"first_float(json_extract({json}, '$.{path}', '$.{path}'))"


_event, _seat = partial(_get, _BODY), partial(_get, "s.value")


def _episodes(get_float: Callable[[str, str], str]) -> Table:
    def tally(name: str, get: Callable[[str, str], str] = _get, zero: float = 0) -> str:
        """A figure left out of the JSON is zero, while an unknown one is written as null."""
        absent = f"json_type(s.value, '$.tally.{name}') IS NULL"
        return f"CASE WHEN {absent} THEN {zero} ELSE {get('s.value', f'tally.{name}')} END"

    def total(name: str) -> str:
        return f"(SELECT coalesce(sum(value), 0) FROM json_each(s.value, '$.{name}'))"

    score, fact = get_float("s.value", "outcome.score"), "outcome.facts.reference"
    reference = (
        f"CASE json_type(s.value, '$.{fact}') WHEN 'integer' THEN {_seat(fact)}"
        f" WHEN 'real' THEN {get_float('s.value', fact)} END"
    )
    columns: dict[str, tuple[type, str]] = {
        "round": (int, "round"),
        "agent": (str, _seat("agent")),
        "rollout": (int, "NULL"),
        "score": (float, score),
        "calls": (int, tally("calls")),
        "faults": (int, total("faults")),
        "input_tokens": (int, tally("input_tokens")),
        "output_tokens": (int, tally("output_tokens")),
        "usd": (float, tally("usd", get_float, 0.0)),
        "model": (str, "NULL"),
        "arm": (str, _ARM),
        "label": (str, _seat("label")),
        "stream": (str, _UNJUDGED),
        "seat": (int, "s.key"),
        "ending": (str, _event("ending")),
        "moves": (int, _seat("moves")),
        "illegal": (int, f"coalesce({_seat('faults.illegal')}, 0)"),
        "cut_off": (int, f"coalesce({_seat('faults.cut_off')}, 0)"),
        "fallbacks": (int, f"coalesce({_seat('fallbacks')}, 0)"),
        "repairs": (int, total("repairs")),
        "reference": (float, reference),
        "normalised": (float, f"100.0 * {score} / max({reference}, 0)"),
    }
    seats = f"CROSS JOIN json_each({_BODY}, '$.seats') s"
    return Table(columns, f"kind = 'finished' AND {NOT_VOID} AND {STANDS}", seats)


def _calls(get_float: Callable[[str, str], str]) -> Table:
    def cached(name: str) -> str:
        return f"coalesce({_event(f'usage.{name}')}, 0 * {_event('usage.input')})"

    stage = f"substr({_AFTER_ARM}, 1, instr({_AFTER_ARM} || '/', '/') - 1)"
    purpose = f"CASE WHEN {_event('agent')} GLOB '{JUDGE}*' THEN 'judge' ELSE {stage} END"
    copied = "SELECT coalesce(max(id), 0) FROM events WHERE kind = 'inherited'"
    columns: dict[str, tuple[type, str]] = {
        "round": (int, "round"),
        "agent": (str, f"nullif({_event('agent')}, '')"),
        "purpose": (str, purpose),
        "arm": (str, _ARM),
        "stream": (str, "stream"),
        "seq": (int, "seq"),
        "model": (str, _event("model")),
        "served": (str, f"nullif({_event('served')}, '')"),
        "finish": (str, f"coalesce({_event('finish')}, {_event('cause')})"),
        "input_tokens": (int, _event("usage.input")),
        "output_tokens": (int, _event("usage.output")),
        "cache_read_tokens": (int, cached("cache_read")),
        "cache_write_tokens": (int, cached("cache_write")),
        "reasoning_tokens": (int, _event("usage.reasoning")),
        "usd": (float, get_float(_BODY, "usd")),
        "inherited": (bool, f"id < ({copied})"),
    }
    rejected = f"kind = 'failed' AND {_event('cause')} = 'rejected'"
    return Table(columns, f"(kind = 'replied' OR {rejected})")


IN_SPAN = "trial = ? AND round BETWEEN ? AND ? AND stream NOT GLOB ?"
EPISODES, CALLS = _episodes(_exact), _calls(_exact)
EVENTS = f"SELECT trial, round, stream, seq, kind, {_BODY} AS body FROM events"


def install_views(path: Path, study: Study) -> None:
    """Store the views, unless the run has views already and its trials are as they were."""
    with Store(path) as store:
        has_views = store.value("SELECT count(*) FROM sqlite_master WHERE type = 'view'")
        if has_views and store.sessions() and _span_rows(store.opened().study) == _span_rows(study):
            return
    with writing(path), closing(sqlite3.connect(path)) as db, db:
        write_views(db, study)


def write_views(db: sqlite3.Connection, study: Study) -> None:
    """In the connection's transaction, which the caller commits."""
    details = f"coalesce({_seat('outcome.details')}, '{{}}') AS details"
    views = {
        "rounds": f"SELECT DISTINCT {Table({'round': (int, 'round')}, '1').view(study)}",
        "episodes": f"SELECT {_episodes(_get).view(study, details)}",
        "calls": f"SELECT {_calls(_get).view(study, spans='billed_spans')}",
        "events_json": EVENTS,
    }
    if not db.in_transaction:
        db.execute("BEGIN IMMEDIATE")
    for name, (columns, *rows) in _span_rows(study).items():
        db.execute(f"DROP TABLE IF EXISTS {name}")
        db.execute(f"CREATE TABLE {name} ({', '.join(map(str, columns))})")
        db.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * len(columns))})", rows)
    for name, select in views.items():
        db.execute(f"DROP VIEW IF EXISTS {name}")
        db.execute(f"CREATE VIEW {name} AS {select}")


def _span_rows(study: Study) -> dict[str, list[Sequence[object]]]:
    """Each table's columns, and then its rows."""
    types = trial_columns(study) | {"first_round": int, "last_round": int, "skipped": str}
    columns = [
        f"{_quoted(name)} {'TEXT' if kind is str else 'int'}" for name, kind in types.items()
    ]
    return {
        name: [columns, *((*span.values, *span.bounds[1:]) for span in found)]
        for name, found in (("trial_spans", spans(study)), ("billed_spans", billed_spans(study)))
    }


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'

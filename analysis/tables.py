"""A run as flat tables, in an order that timing does not affect. No arena or plug-in is loaded.

`engine/log/sql_views.py` defines the columns. This adds only those that SQL cannot give.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, get_args

import msgspec

from ..engine.annotations import Answer, annotations, answer_rows
from ..engine.errors import unknown
from ..engine.history.lineage import Lineage
from ..engine.log.events import Seat
from ..engine.log.reader import Store, StrPath
from ..engine.log.sql_views import (
    CALLS,
    EPISODES,
    EVENTS,
    IN_SPAN,
    billed_spans,
    spans,
    trial_columns,
)
from ..engine.study.factors import cells_of
from ..engine.study.forks import agent_at
from ..engine.study.network import matched_places
from ..engine.study.settings import HELD_OUT, Study
from ..engine.study.trials import league_of

Row = dict[str, Any]

_TASK_FACTS = ("task", "input", "target", "answer")
_EVENT_ORDER = "ORDER BY trial, round, stream, seq, id"
_EVENT_COLUMNS = {"trial": str, "round": int, "stream": str, "seq": int, "kind": str, "body": str}


def episodes(store: Store) -> Iterator[Row]:
    """One row per seat of each finished episode."""
    labelled = annotations(store).values()
    for row, _ in episodes_with_facts(store):
        yield row | {own.column: own.answer_for(row) for own in labelled}


def episodes_with_facts(store: Store) -> Iterator[tuple[Row, dict[str, Any]]]:
    names = EPISODES.types(study := store.opened().study)
    read_seat, further = msgspec.json.Decoder(Seat).decode, _population_columns(study)
    # Few events end an episode, so finding them by kind is several times quicker than by place.
    by_trial: dict[str, list[list[Any]]] = defaultdict(list)
    for *found, name in store.query(EPISODES.select("s.value", "trial", index="events_by_kind")):
        by_trial[name].append(found)
    for span in spans(study):
        trial, league = span.trial, league_of(span.trial)
        lineage, matched = Lineage(trial, store), matched_places(trial)
        arms = {arm.name: arm for arm in trial.arms}
        games = league.most_games_each if league else 1
        for number, *values, stored in by_trial[trial.id]:
            if not span.first_round <= number <= span.last_round:
                continue
            row: Row = dict(zip(names, (*span.values, number, *values), strict=True))
            if span.skipped and not row["arm"]:
                continue
            seat, end = read_seat(stored), (number, row["stream"], sys.maxsize)
            agent = agent_at(study, trial, seat.agent, end, arms.get(row["arm"]))
            member = lineage.member(seat.label, number)
            each = (
                trial.study.size_of(trial.arena).held_out
                if row["arm"] == HELD_OUT
                else trial.rollouts
            )
            row["model"] = trial.study.model(agent.model).id
            row["rollout"] = member.copy * each * games + seat.rollout
            if "counted" in further:
                row["counted"] = not agent.confederate and (
                    matched is None or member.copy in matched
                )
            if "born" in further:
                row["born"], row["parent"] = member.born, member.parent or None
            details = {k: v for k, v in seat.outcome.details.items() if k not in row}
            yield row | details, seat.outcome.facts


def tasks(store: Store) -> Iterator[Row]:
    """One row per agent, round and task, for the episodes whose facts name a task."""
    names = _task_columns(store.opened().study)
    for row, facts in episodes_with_facts(store):
        if "task" in facts:
            found = row | {name: facts.get(name) for name in _TASK_FACTS}
            found["held_out"] = row["arm"] == HELD_OUT
            yield {name: found[name] for name in names}


def _task_columns(study: Study) -> dict[str, type]:
    who = {"round": int, "agent": str, "label": str, "arm": str, "held_out": bool}
    how = {"score": float, "ending": str, "stream": str}
    return trial_columns(study) | who | dict.fromkeys(_TASK_FACTS, str) | how


def _population_columns(study: Study) -> dict[str, type]:
    """Only a study that uses these settings has them."""
    cells = [cell.study for cell in cells_of(study)]
    has_bystanders = any(cell.network or len(cell.subjects) < len(cell.agents) for cell in cells)
    columns: dict[str, type] = {"counted": bool} if has_bystanders else {}
    return columns | ({"born": int, "parent": str} if any(c.generations for c in cells) else {})


def calls(store: Store) -> Iterator[Row]:
    """One row per model reply, side calls and rejected summaries included."""
    names = CALLS.types(store.opened().study)
    return (dict(zip(names, values, strict=True)) for values in _call_values(store))


def _call_values(store: Store) -> Iterator[tuple[object, ...]]:
    query = CALLS.select(index="events_by_place", where=IN_SPAN)
    for span in billed_spans(store.opened().study):
        for row in store.query(query, span.bounds):
            yield span.values + row[:-1] + (bool(row[-1]),)  # SQLite has no booleans.


def events(store: Store) -> Iterator[Row]:
    """Every event by its place. An operation has no `seq`."""
    query = f"SELECT trial, round, stream, seq, body FROM events {_EVENT_ORDER}"
    for trial, number, stream, seq, body in store.query(query):
        place: Row = {"trial": trial, "round": number, "stream": stream, "seq": seq}
        yield place | msgspec.json.decode(body)


def answers(store: Store) -> Iterator[Row]:
    """One row for each model's answer to each annotation's question."""
    return (row._asdict() for own in annotations(store).values() for row in answer_rows(own))


TABLES: dict[str, Callable[[Store], Iterator[Row]]] = {
    "episodes": episodes,
    "calls": calls,
    "events": events,
    "annotations": answers,
    "tasks": tasks,
}


def export(run: StrPath, table: str) -> Iterator[Row]:
    """The rows of one of `TABLES`, as the run stands now."""
    if table not in TABLES:
        raise unknown("table", table, TABLES)
    with Store(run) as store:
        yield from TABLES[table](store.snapshot())


class Flat(NamedTuple):
    """A table for CSV and Arrow. Its types do not depend on what a run happens to hold."""

    columns: Mapping[str, type]
    rows: Iterable[Sequence[object]]


def flat(store: Store, table: str) -> Flat:
    if table not in TABLES:
        raise unknown("table", table, TABLES)
    if table == "calls":
        return Flat(CALLS.types(store.opened().study), _call_values(store))
    if table == "tasks":
        return Flat(_task_columns(store.opened().study), ([*r.values()] for r in tasks(store)))
    if table == "events":
        return Flat(_EVENT_COLUMNS, store.query(f"{EVENTS} {_EVENT_ORDER}"))
    if table == "annotations":
        types = {n: next(iter(get_args(kind)), kind) for n, kind in Answer.__annotations__.items()}
        return Flat(types, [list(row.values()) for row in answers(store)])
    rows, columns = list(episodes(store)), EPISODES.types(store.opened().study)
    columns |= _population_columns(store.opened().study)
    columns |= {own.column: own.type for own in annotations(store).values()}
    columns |= dict.fromkeys(sorted({name for row in rows for name in row} - columns.keys()), float)
    return Flat(columns, [list(map(row.get, columns)) for row in rows])

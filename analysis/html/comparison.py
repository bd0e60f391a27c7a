"""Several runs side by side."""

from collections.abc import Iterator, Mapping

from ..results import Report
from . import leagues, sage, suites
from . import wording as w
from .drawing import Figure
from .tables import Column, Row, Table, pivot, text, values

_UNTESTED = "Each row comes from its own run, and is no test of one run against another."
_ALIKE = ("suite", "arena", "channel", "condition", "agent")
"""Rows that differ only in their run stand together."""


def items(
    reports: Mapping[str, Report], studies: Mapping[str, Mapping[str, str]]
) -> Iterator[Figure | Table]:
    def of_all(table: str) -> list[Row]:
        whole = {run: own for run, own in reports.items() if not own.is_partial}
        found = [values(r, run=run) for run, own in whole.items() for r in getattr(own, table)]
        found.sort(key=lambda row: [row.get(key) or "" for key in _ALIKE])
        return found if len({row["run"] for row in found}) > 1 else []

    for found in reports.values():
        if found.shadow and found.shadow.origin in reports:
            yield from leagues.beside(reports[found.shadow.origin], found.shadow)
    if effects := of_all("effects"):
        drawn = {run: sage.drawable(found) for run, found in reports.items()}
        panels = {
            f"{run}: {where}": own[where]
            for where in dict.fromkeys(where for own in drawn.values() for where in own)
            for run, own in drawn.items()
            if where in own
        }
        note = f"{sage.FOREST} {_UNTESTED}"
        yield from sage.in_rows("runs-effects", "Δ in each run", note, sage.forests, panels)
        every = [row for found in reports.values() for row in found.effects]
        columns = [Column("Run"), *sage.effect_columns(every)]
        yield Table("runs-effects", "Δ by run", effects, columns, _UNTESTED)
    who = text("Channel", "Condition", "Agent")
    columns = [*text("Run", "Suite"), *who, *suites.METRICS, Column("Games", w.whole)]
    yield Table("runs-learning", "Learning by run", of_all("learning"), columns, _UNTESTED)
    columns = [*text("Run", "Arena"), *who, Column("Episodes", w.whole), Column("Mean", w.score)]
    yield Table("runs-scores", "Scores by run", of_all("scores"), columns, _UNTESTED)
    cells = {
        (key, run): study.get(key)
        for key in dict.fromkeys(key for study in studies.values() for key in study)
        if len({study.get(key) for study in studies.values()}) > 1
        for run, study in studies.items()
    }
    yield pivot("runs-settings", "Settings that differ", "Setting", cells, w.plain)

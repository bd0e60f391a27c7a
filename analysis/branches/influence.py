"""The influence test: each reader's round with one author's records, less that without them."""

from collections.abc import Iterator
from dataclasses import replace

from msgspec import Struct, structs

from ...engine.history.lineage import Lineage
from ...engine.study.settings import Analysis, Shadow, Study
from ..contrasts.comparisons import Compared, Contrast, Question, compared
from ..contrasts.metrics import SCORE
from ..contrasts.runs import CellData, RunData, Unit
from ..summary.completion import in_complete_rounds, measured

RECORDS = "records"
"""The factor whose levels are the two arms."""


class InfluenceTest(Struct, frozen=True):
    origin: str
    author: str
    round: int
    trials: list[str]
    contrasts: list[Contrast]
    """For each agent that reads, and for all readers together."""


def influence_test(study: Study, contrasts: list[Contrast]) -> InfluenceTest | None:
    if not ((test := study.shadow) and test.hides_target):
        return None
    return InfluenceTest(test.origin, test.target, test.round, list(test.trials), contrasts)


def of_readers(run: RunData) -> list[Compared]:
    """Empty unless the run is an influence test."""
    if not ((test := run.study.shadow) and test.hides_target):
        return []
    units = [unit for cell in run.cells if cell.trials for unit in _readers(cell, test)]
    return compared(units, Question(RECORDS, rounds=(test.round, test.round), was_set_before=True))


def _readers(cell: CellData, test: Shadow) -> Iterator[Unit]:
    """Each arm becomes a cell that holds the readers' episodes of that one round."""
    run, trials = cell.run, cell.trials
    metrics = tuple(name for name in cell.study.analysis.metrics if name in run.logged)
    study = structs.replace(cell.study, shadow=None, analysis=Analysis(metrics or SCORE.name))
    rows = [row for row in run.rows if row["arm"] and row["trial"] in trials]
    rows = measured(in_complete_rounds(cell.study, rows, cell.missing))
    lineages = (Lineage(trial, run.store) for trial in trials.values())
    members = (member for lineage in lineages for member in lineage.members(test.round))
    readers = {m.agent for m in members if test.target not in (m.label, m.agent)}
    for arm in next(iter(trials.values())).arms:
        side = replace(cell, levels=cell.levels | {RECORDS: arm.name}, study=study, arm=arm.name)
        side.complete = [
            row | {"arm": None, "channel": trials[row["trial"]].channel}
            for row in rows
            if row["arm"] == arm.name and test.target not in (row["label"], row["agent"])
        ]
        side.entries = {}
        yield from (unit for unit in side.units if unit.agent in readers)

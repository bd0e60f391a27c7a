"""What a run found, as tables."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, get_args, overload

from msgspec import Struct
from msgspec.structs import fields, replace

from ..engine.errors import unknown
from ..engine.log.events import Failed
from ..engine.log.reader import LACKS_ITS_END, Store, StrPath
from ..engine.printing import Printable
from ..engine.study.factors import factors_of
from ..engine.study.trials import episodes_planned, trials_of
from . import caveats
from .branches.decisions import Agreement, Decisions, decisions
from .branches.forks import Change, changes
from .branches.influence import RECORDS, InfluenceTest, influence_test, of_readers
from .branches.shadow import Replacement, ShadowTest, shadow_test
from .comparing import paths_of
from .contrasts.comparisons import Compared, Contrast, Question, compared
from .contrasts.runs import CellData, RunData
from .contrasts.verdicts import extension_notes
from .exports.frames import frame_of, frame_of_log
from .headlines import Headline, headline_of
from .learn2play.behaviour import Discovery, Habits, discovery, habits
from .learn2play.cost import EpisodeCost, costs
from .learn2play.human_baselines import HumanBaseline, people
from .learn2play.learning import GameLearning, Learning, by_game, by_kind, overall, past_the_window
from .learn2play.transfer import Transfer, transfer
from .sage.channels import ChannelComparison, ChannelMean, Channels, channels
from .sage.effect import Effect, effects, effects_since_fork
from .sage.league import Standing, WinRate, leagues
from .sage.teg import Teg, teg
from .summary.completion import Completion, GivenUp, completion, measured
from .summary.curves import CurvePoint, curves
from .summary.history_use import HistoryUse, history_use
from .summary.influence import Influence, influence_map
from .summary.judged import Judged, Rejudged, judged, judging_caveats, rejudged
from .summary.scores import Scores, scores_of
from .summary.served import ServedBy, served_by, serving_caveats
from .summary.spending import Spending, spending
from .tables import TABLES

if TYPE_CHECKING:
    import pandas

RowT = TypeVar("RowT", bound=Struct)

MOST_AGENTS_PAIRED = 12
"""With more, the report leaves every pair of `solo` agents to `kibitz compare`."""


class Report(Printable, frozen=True, kw_only=True):
    """A row's `channel` is the one its trials set out with. `forked` says to read `forks` too."""

    headline: Headline = Headline()
    forks: list[Change]
    rejudged: list[Rejudged]
    episodes: int
    episodes_planned: int
    episodes_given_up: int
    given_up: list[GivenUp]
    shadow: ShadowTest | None
    decisions: Decisions | None
    influence_test: InfluenceTest | None
    contrasts: list[Contrast]
    effects: list[Effect]
    effects_since_fork: list[Effect]
    curves: list[CurvePoint]
    held_out: list[CurvePoint]
    """The same for held-out episodes, each under the round that it came after."""
    channels: Channels
    comparisons: int
    """How many contrasts and cells of TEG it holds. Holm corrects within each family."""
    completion: list[Completion]
    influence: list[Influence]
    """Empty unless asked for."""
    standings: list[Standing]
    win_rates: list[WinRate]
    teg: list[Teg]
    learning: list[Learning]
    learning_by_kind: list[Learning]
    learning_by_game: list[GameLearning]
    learning_all_rounds: list[Learning]
    learning_all_rounds_by_game: list[GameLearning]
    people: list[HumanBaseline]
    transfer: list[Transfer]
    discovery: list[Discovery]
    habits: list[Habits]
    costs: list[EpisodeCost]
    scores: list[Scores]
    judged: list[Judged]
    history: list[HistoryUse]
    spending: list[Spending]
    served: list[ServedBy]
    caveats: list[str]

    @property
    def is_partial(self) -> bool:
        """Whether it is a test that holds only a part of its parent's past."""
        return bool(self.shadow or self.decisions or self.influence_test)

    @property
    def other_caveats(self) -> list[str]:
        """Those that the headline leaves out, since they bear on none of its findings."""
        return [text for text in self.caveats if text not in self.headline.limits]

    def frame(self, table: str) -> "pandas.DataFrame":
        """One of its tables, by its name in JSON, such as `effects` or `channels.means`."""
        if table not in _KINDS:
            raise unknown("table", table, _KINDS)
        rows: Any = self
        for name in table.split("."):
            rows = rows and getattr(rows, name)
        return frame_of(rows or [], _KINDS[table])

    def _paragraphs(self) -> Iterator[str]:
        from .text import paragraphs

        return paragraphs(self)


_KINDS: dict[str, Any] = {
    field.name: kinds[0]
    for field in fields(Report)
    if len(kinds := get_args(field.type)) == 1 and kinds[0] is not str
} | {
    "channels.means": ChannelMean,
    "channels.comparisons": ChannelComparison,
    "shadow.replacements": Replacement,
    "decisions.replacements": Agreement,
}


def frame(run: StrPath, table: str) -> "pandas.DataFrame":
    """`episodes`, `calls`, `events` or any table of the report, as a pandas data frame."""
    if table in TABLES:
        return frame_of_log(run, table)
    if table not in _KINDS:
        raise unknown("table", table, [*TABLES, *_KINDS])
    return report(run, influence=table == "influence").frame(table)


@overload
def report(run: StrPath, *, influence: bool = False) -> Report: ...
@overload
def report(run: list[Any] | tuple[StrPath, ...], *, influence: bool = False) -> list[Report]: ...
def report(run: StrPath | Sequence[StrPath], *, influence: bool = False) -> Report | list[Report]:
    """`influence` adds the influence map, which has to read the moves of every episode.

    A list of runs gives a list of reports.
    """
    if not isinstance(run, str | os.PathLike):
        return [report(path, influence=influence) for path in paths_of(run).values()]
    with Store(run) as store:
        return _report(RunData.of(store), influence)


def headline(run: StrPath) -> Headline:
    """What limits a run's findings, and the main findings with their contrasts and episodes."""
    return report(run).headline


def _default_contrasts(run: RunData) -> dict[str, list[Compared]]:
    factors = [*factors_of(run.study), "condition", "channel", "arena"]
    # Agents that play alone on the same worlds are there to be compared.
    if "solo" in run.study.conditions and len(run.study.agents) <= MOST_AGENTS_PAIRED:
        factors.append("agent")
    # An annotation was paid for to be seen, though it is exploratory unless declared.
    metrics = [None, *(name for name in run.labelled if name not in run.study.analysis.metrics)]
    rows = {
        by: [found for metric in metrics for found in compared(run.units, Question(by, metric))]
        for by in factors
    }
    return rows | {RECORDS: readers} if (readers := of_readers(run)) else rows


def _report(run: RunData, influence: bool) -> Report:
    store, study, cells = run.store, run.study, run.cells
    forks, contrasts = changes(study), _default_contrasts(run)

    def of(by: str, metric: str) -> list[Compared]:
        """A table keeps its metric when the study declares another, and is then exploratory."""
        own = [found for found in contrasts[by] if found.row.metric == metric]
        is_whole = own and not any(found.row.metric == "held_out" for found in contrasts[by])
        found = own if is_whole else compared(run.units, Question(by, metric))
        return [one for one in found if one.is_first]

    def each(table: Callable[[CellData], Iterable[RowT]]) -> list[RowT]:
        return [_in_cell(row, cell) for cell in cells for row in table(cell)]

    def paid(cell: CellData) -> list[EpisodeCost]:
        entries = cell.entries
        return costs(cell.study, entries, overall(entries), run.shares) if entries else []

    played = {cell: leagues(cell.study, cell.all_complete) for cell in cells}
    used, failures = history_use(store), list(store.every(Failed))
    history = each(lambda cell: (use for use in used if use.levels == cell.levels))
    served = served_by(charge for _, charge in run.billed)
    scores = each(lambda cell: scores_of(measured(cell.rows)))
    deltas, since_fork = effects(of("condition", "score")), list(effects_since_fork(cells, forks))
    done = each(
        lambda cell: completion(failures, cell.study, cell.rows + cell.held_out, cell.missing)
    )
    gains = each(lambda c: (r for own in played[c] for r in teg(own, run.plans[own.arena])))
    rows = [one.row for own in contrasts.values() for one in own]
    slopes = of("arena", "ls") if run.normalised else []
    judging = (line for cell in cells for line in judging_caveats(store, cell.study))
    redraws = list(caveats.of_redraws((f for _, f in failures), (c for _, c in run.billed)))
    limits = [
        *caveats.briefly("events may be missing", [LACKS_ITS_END] * store.may_lack_its_end),
        *caveats.briefly("the served models are in doubt", serving_caveats(served)),
        *caveats.briefly("work was given up", caveats.missing_caveats(run.missing)),
        *caveats.briefly("a declared metric is missing", caveats.metric_caveats(run)),
        *caveats.briefly("long replies were drawn again", (t for t, matters in redraws if matters)),
        *caveats.of_faults(scores),
        *caveats.briefly("the judging is in doubt", judging),
        *caveats.briefly("incomplete rounds", caveats.completion_caveats(done)),
        *caveats.briefly("the study was extended", extension_notes([*rows, *gains])),
        *caveats.of_history(history),
    ]
    particular = caveats.of_particulars(history, deltas + since_fork)
    found = Report(
        forks=forks,
        rejudged=rejudged(study),
        episodes=sum(row["seat"] == 0 for row in run.rows),
        episodes_planned=sum(episodes_planned(trial) for trial in trials_of(study)),
        episodes_given_up=sum(gap.is_episode for gap in run.missing),
        given_up=run.missing,
        shadow=shadow_test(study, run.rows, run.missing),
        decisions=decisions(store, study),
        influence_test=influence_test(study, rows),
        contrasts=rows,
        effects=deltas,
        effects_since_fork=since_fork,
        curves=each(lambda cell: curves(cell.complete)),
        held_out=each(lambda cell: curves(cell.complete_held_out)),
        channels=channels(cells, of("channel", "score")),
        comparisons=len(rows) + len(since_fork) + len(gains),
        completion=done,
        influence=each(lambda cell: influence_map(store, cell.study)) if influence else [],
        standings=each(lambda cell: (row for own in played[cell] for row in own.standings())),
        win_rates=each(lambda cell: (row for own in played[cell] for row in own.win_rates())),
        teg=gains,
        learning=each(lambda cell: overall(cell.entries)),
        learning_by_kind=each(lambda cell: by_kind(cell.entries)),
        learning_by_game=each(lambda cell: by_game(cell.entries)),
        learning_all_rounds=each(lambda c: overall(past_the_window(c.entries), all_rounds=True)),
        learning_all_rounds_by_game=each(
            lambda cell: by_game(past_the_window(cell.entries), all_rounds=True)
        ),
        people=each(lambda cell: people(cell.study, cell.entries)),
        transfer=each(lambda cell: transfer(cell, slopes)),
        discovery=each(lambda cell: discovery(cell.entries)),
        habits=each(lambda cell: habits(cell.entries)),
        costs=each(paid),
        scores=scores,
        judged=each(lambda cell: judged(cell.study, measured(cell.rows))),
        history=history,
        spending=spending(study, run.billed, run.forked_trials),
        served=served,
        caveats=[
            *(limit.text for limit in (*limits, *particular)),
            *(text for text, matters in redraws if not matters),
        ],
    )
    every = [one for own in contrasts.values() for one in own]
    return replace(found, headline=headline_of(found, run, every, limits))


def _in_cell(row: RowT, cell: CellData) -> RowT:
    marks: dict[str, object] = {"levels": cell.levels}
    # A suite's rows are marked already, if any of its games was forked.
    if not hasattr(row, "suite"):
        own: Any = row
        marks["forked"] = (own.arena, own.channel) in cell.forked
    return replace(row, **marks)

"""SAGE's Figures 2, 3, 4 and 6 and Tables 1 and 2, and the influence map."""

# pyright: reportUnknownMemberType=false

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from math import ceil
from statistics import fmean
from typing import Any, TypeVar

from ..results import Report
from ..sage.channels import ChannelMean
from ..sage.effect import Effect
from ..summary.curves import CurvePoint
from ..summary.influence import Influence
from . import drawing
from . import wording as w
from .contrasts import test_columns
from .drawing import BLUE, GREEN, GREY, INK, PURPLE, RED, Canvas, Estimate, Figure, dot
from .tables import Column, Table, pivot, text

RowT = TypeVar("RowT", bound=w.InArena)

MOST_GAMES = 4
"""A suite with more has its own figures, and its games are in the tables only."""
_PER_ROUND = "per-round interval (SAGE paper; assumes independent rounds)"
FOREST = (
    "Δ is the mean score under social minus that under self. Solid lines are intervals over "
    "repeats. A verdict needs Holm's correction among an arena's rows; intervals "
    "are not widened by Holm, so one can exclude zero and stay grey. The dotted line is the "
    f"{_PER_ROUND}, and decides nothing."
)
_WHO = text("Arena", "Channel", "Agent")
_VERDICTS = {
    "exploratory": dot(GREY, hollow=True),
    "helps": dot(RED, ">"),
    "hurts": dot(BLUE, "<"),
    "inconclusive": dot(GREY),
    "no verdict": dot(INK, hollow=True),
}
_CONDITIONS: dict[str, dict[str, Any]] = {
    "social": {"color": PURPLE},
    "self": {"color": GREEN, "ls": "--", "zorder": 2.1},
    "solo": {"color": INK, "ls": "-."},
}


def effect_columns(rows: Sequence[Effect]) -> list[Column]:
    means = Column("Social", w.score), Column("Self", w.score, "control")
    parts = Column("Social − solo", w.signed, "peers"), Column("Self − solo", w.signed, "attempts")
    has_solo = any(row.peers is not None for row in rows)
    return [*_WHO, *means, *(parts if has_solo else ()), *test_columns(rows)]


def _to_draw(report: Report, rows: Sequence[RowT]) -> list[RowT]:
    games = {row.arena for row in report.learning_by_game}
    return [row for row in rows if len(games) <= MOST_GAMES or row.arena not in games]


def drawable(report: Report) -> dict[str, list[Effect]]:
    return w.grouped((r for r in _to_draw(report, report.effects) if r.delta is not None), w.place)


def effects(report: Report) -> Iterator[Figure | Table]:
    if panels := drawable(report):
        yield Figure(
            "figure-2",
            "Figure 2. Mean scores in the group and alone",
            "From round 2 on. Under self an agent has as many rollouts as the whole group.",
            partial(_means, panels),
        )
        title = "Figure 3. What the group adds"
        yield Figure("figure-3", title, FOREST, partial(forests, panels))
    per_round = Column("Per-round*", w.between(w.score), "round_low", "round_high")
    note = f"* The {_PER_ROUND}. It never decides the verdict."
    columns = [*effect_columns(report.effects), per_round]
    narrow = [column for column in columns if column.header != "Channel"]
    for channel, rows in w.grouped(report.effects, w.channel).items():
        title = f"Table 2. Social against self, channel {channel}"
        yield Table("table-2", title, rows, narrow, note)
    columns = [*columns, Column("From round", w.whole, "first_round")]
    yield Table("since-fork", "The forked repeats only", report.effects_since_fork, columns, note)
    yield Table(
        "robustness",
        "Medians, logarithms and repeats",
        report.effects,
        [
            *_WHO,
            Column("Social median", w.score, "social_median"),
            Column("Self median", w.score, "control_median"),
            Column("Δ of logs", w.signed, "delta_log"),
            Column("95% interval", w.between(w.score), "log_low", "log_high"),
            Column("c", w.whole, "log_scale"),
            Column("Repeats needed", w.whole, "repeats_needed"),
        ],
        "Each rollout's score x is taken as sign(x) × log10(1 + |x| / c) before averaging. Repeats "
        "needed is a rough figure for a new study to find a Δ of this size with 80% power.",
    )


def _row_panels(panels: Mapping[str, Collection[object]]) -> tuple[Canvas, list[drawing.Axes]]:
    canvas, grid = drawing.panels(len(panels), drawing.rows_height(max(map(len, panels.values()))))
    for axes, title in zip(grid, panels, strict=True):
        drawing.title(axes, title)
    return canvas, grid


def _one_scale_per_arena(grid: list[drawing.Axes], panels: Mapping[str, Sequence[Effect]]) -> None:
    both = zip(grid, panels.values(), strict=True)
    for alike in w.grouped(both, lambda panel: panel[1][0].arena).values():
        limits = [limit for axes, _ in alike for limit in axes.get_xlim()]
        for axes, _ in alike:
            axes.set_xlim(min(limits), max(limits))


def _means(panels: Mapping[str, Sequence[Effect]]) -> Canvas:
    canvas, grid = _row_panels(panels)
    styles = {"social": dot(PURPLE), "self": dot(GREEN, "s", hollow=True)}
    for axes, rows in zip(grid, panels.values(), strict=True):
        pairs = {row.agent: (row.social or 0, row.control or 0) for row in rows}
        alike = (row for own in panels.values() for row in own if row.arena == rows[0].arena)
        means = [mean or 0 for row in alike for mean in (row.social, row.control)]
        drawing.dumbbells(axes, pairs, list(styles.values()), "Mean score", means)
    _one_scale_per_arena(grid, panels)
    drawing.legend(canvas, styles)
    return canvas


def forests(panels: Mapping[str, Sequence[Effect]]) -> Canvas:
    def estimate(row: Effect) -> Estimate:
        low, high = row.round_low, row.round_high
        return Estimate(
            row.agent,
            row.delta or 0,
            row.low,
            row.high,
            _VERDICTS[row.verdict or "no verdict"],
            list(row.by_repeat.values()),
            None if low is None or high is None else (low, high),
        )

    canvas, grid = _row_panels(panels)
    for axes, rows in zip(grid, panels.values(), strict=True):
        drawing.forest(axes, [estimate(row) for row in rows], "Δ (social − self)")
    _one_scale_per_arena(grid, panels)
    present = {row.verdict or "no verdict" for rows in panels.values() for row in rows}
    key = {name: style for name, style in _VERDICTS.items() if name in present}
    key |= {"one repeat": drawing.SAMPLE, "per-round interval": drawing.SECOND}
    drawing.legend(canvas, key)
    return canvas


def curves(report: Report) -> Iterator[Figure | Table]:
    note = (
        "Means over repeats, with the other agents faded. From three repeats on, bands are 95% "
        "intervals, cut off at the frame."
    )
    for where, points in w.grouped(_to_draw(report, report.curves), w.place).items():
        title = f"Figure 4. Scores by round in {where}"
        yield Figure("figure-4", title, note, partial(_curves, points))
    columns = [
        *_WHO,
        Column("Condition"),
        Column("Round", w.whole),
        Column("Mean", w.score),
        Column("95% interval", w.between(w.score), "low", "high"),
        Column("Median", w.score),
        Column("Repeats", w.whole),
    ]
    yield Table("curves", "Scores by round", report.curves, columns)
    for where, points in w.grouped(_to_draw(report, report.held_out), w.place).items():
        title = f"Held-out scores after each round in {where}"
        yield Figure("held-out", title, note, partial(_curves, points))
    yield Table("held-out", "Held-out scores after each round", report.held_out, columns)


def _curves(points: Sequence[CurvePoint]) -> Canvas:
    agents = w.grouped(points, lambda point: point.agent)
    lines = {agent: w.grouped(own, lambda point: point.condition) for agent, own in agents.items()}
    across = ceil(len(agents) / ceil(len(agents) / 5))
    canvas, grid = drawing.panels(len(agents), 1.45, across, sharex=True, sharey=True)
    for axes, agent in zip(grid, agents, strict=True):
        drawing.title(axes, agent, 90 // max(across, 2))
        drawing.by_round(axes)
        for other, own in lines.items():
            for condition, line in own.items():
                style = dict(_CONDITIONS[condition])
                style["marker"] = "o" if len(line) == 1 else ""
                if other != agent:
                    style |= {"color": drawing.FAINT, "lw": 0.6, "zorder": 0.8}
                axes.plot([p.round for p in line], [p.mean for p in line], **style)
    # Few repeats give bands so wide that they would flatten the curves.
    bottom, top = grid[0].get_ylim()
    grid[0].set_ylim(bottom - (top - bottom) / 10, top + (top - bottom) / 10)
    for axes, own in zip(grid, lines.values(), strict=True):
        for condition, line in own.items():
            known = (p for p in line if p.low is not None and p.repeats > 2)
            if band := [(p.round, p.low, p.high) for p in known]:
                shade = _CONDITIONS[condition]["color"]
                rounds, lows, highs = zip(*band, strict=True)
                axes.fill_between(rounds, lows, highs, color=shade, alpha=0.12, lw=0)
    for axes in grid[-across:]:
        axes.set_xlabel("Round")
    for axes in grid[::across]:
        axes.set_ylabel("Mean score")
    present = {point.condition for point in points}
    drawing.legend(canvas, {name: style for name, style in _CONDITIONS.items() if name in present})
    return canvas


def channels(report: Report) -> Iterator[Figure | Table]:
    if not report.channels.comparisons:
        return
    note = "Under social, over all agents and all rounds, with 95% intervals over repeats."
    if drawn := w.grouped(_to_draw(report, report.channels.means), lambda row: row.arena):
        yield Figure("figure-6", "Figure 6. Mean score by channel", note, partial(_channels, drawn))
    for arena, rows in w.grouped(report.channels.means, lambda row: row.arena).items():
        cells = {
            (w.channel(row), agent): mean
            for row in rows
            for agent, mean in (*row.agents.items(), ("(all agents)", row.mean))
        }
        title = f"Table 1. Mean score in {arena}, by channel and agent"
        yield pivot("table-1", title, "Channel", cells, w.score, "Under social, round 1 included.")
    yield Table(
        "channel-comparisons",
        "Channel against channel",
        report.channels.comparisons,
        [*text("Arena", "Channel", "Other", "Agent"), *test_columns(report.channels.comparisons)],
        "The mean under the channel minus that under the other. Without an agent, the group's.",
    )


def _channels(panels: Mapping[str, Sequence[ChannelMean]]) -> Canvas:
    canvas, grid = _row_panels(panels)
    for axes, rows in zip(grid, panels.values(), strict=True):
        best = sorted(rows, key=lambda row: -row.mean)
        found = [Estimate(w.channel(r), r.mean, r.low, r.high, dot(PURPLE)) for r in best]
        drawing.forest(axes, found, "Mean score", zero=False)
    return canvas


def influence(report: Report) -> Iterator[Figure | Table]:
    warning = "This is a description, not proof of cause."
    note = (
        "(a) How often the row's history calls showed the column's traces. (b) How much more "
        "like those traces the row's moves then became, from −100 to 100, averaged over rounds. "
        f"An empty cell was never read, or has nothing to compare. {warning}"
    )
    for where, edges in w.grouped(_to_draw(report, report.influence), w.place).items():
        yield Figure("influence", f"Influence map of {where}", note, partial(_influence, edges))
    columns = [
        *text("Arena", "Channel"),
        Column("Round", w.whole),
        *text("Reader", "Author"),
        Column("Reads", w.whole),
        Column("Moved towards", w.points, "moved_towards"),
    ]
    yield Table("influence", "Influence by round", report.influence, columns, warning)


def _influence(edges: Sequence[Influence]) -> Canvas:
    names = sorted({name for edge in edges for name in (edge.reader, edge.author)})
    pairs: dict[tuple[str, str], list[Influence]] = {}
    for edge in edges:
        pairs.setdefault((edge.reader, edge.author), []).append(edge)
    reads: dict[tuple[str, str], tuple[float, str]] = {}
    moved: dict[tuple[str, str], tuple[float, str]] = {}
    for pair, own in pairs.items():
        reads[pair] = (total := sum(edge.reads for edge in own)), w.whole(total)
        if known := [edge.moved_towards for edge in own if edge.moved_towards is not None]:
            moved[pair] = fmean(known), w.points(fmean(known))
    canvas, (first, second) = drawing.matrix_panels(2, len(names))
    drawing.matrix(first, reads, names, ("Reader", "Author"), diverging=False)
    drawing.matrix(second, moved, names, ("Reader", "Author"), diverging=True)
    drawing.title(first, "(a) Reads")
    drawing.title(second, "(b) Moved towards the author")
    return canvas

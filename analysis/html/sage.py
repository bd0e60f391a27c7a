"""SAGE's Figures 2, 3, 4 and 6 and Tables 1 and 2, and the influence map."""

# pyright: reportUnknownMemberType=false

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from math import ceil
from statistics import fmean
from typing import Any, TypeVar

from ..contrasts.verdicts import CLAIMS
from ..results import Report
from ..sage.channels import ChannelMean
from ..sage.effect import Effect
from ..summary.curves import CurvePoint
from ..summary.influence import Influence
from . import drawing
from . import wording as w
from .contrasts import INTERVALS, test_columns
from .drawing import GREEN, INK, MOST_NAMES, PURPLE, Canvas, Estimate, Figure, dot
from .tables import Column, Table, pivot, text

RowT = TypeVar("RowT", bound=w.InArena)

MOST_GAMES = 4
"""A suite with more has its own figures, and its games are in the tables only."""
_PER_ROUND = "per-round interval (SAGE paper; assumes independent rounds)"
FOREST = (
    f"Δ is the mean score under social minus that under self. {INTERVALS} The dotted line is the "
    f"{_PER_ROUND}, and decides nothing."
)
_ALL = "(all agents)"
_WHO = text("Arena", "Channel", "Agent")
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


def _agents(report: Report) -> tuple[set[str], str]:
    """Those to draw, first any with a verdict and a league's best, and a note on the rest."""
    clear = (row.agent for row in report.contrasts if row.agent and row.verdict in CLAIMS)
    best = (row.agent for row in sorted(report.standings, key=lambda row: row.mean_rank))
    agents = list(dict.fromkeys([*clear, *best, *(row.agent for row in report.scores)]))
    note = f" It shows {MOST_NAMES} of {len(agents):,} agents, and the tables have them all."
    note += " It prefers the best-ranked." * bool(report.standings)
    return set(agents[:MOST_NAMES]), note * (len(agents) > MOST_NAMES)


def _to_draw(report: Report, rows: Sequence[RowT]) -> list[RowT]:
    games, (agents, _) = {row.arena for row in report.learning_by_game}, _agents(report)
    rows = [row for row in rows if len(games) <= MOST_GAMES or row.arena not in games]
    return [row for row in rows if getattr(row, "agent", None) in (None, *agents)]


def drawable(report: Report) -> dict[str, list[Effect]]:
    return w.grouped((r for r in _to_draw(report, report.effects) if r.delta is not None), w.place)


def in_rows(
    name: str,
    title: str,
    note: str,
    draw: Callable[[Mapping[str, Sequence[RowT]], Canvas, list[drawing.Axes]], None],
    panels: Mapping[str, Sequence[RowT]],
    name_of: Callable[[Any], str] = lambda row: row.agent,
) -> Iterator[Figure]:
    """Panels that have a line for each row, in as many figures as they need."""

    def drawn(part: Mapping[str, Sequence[RowT]]) -> Canvas:
        canvas, grid = drawing.panels(len(part), height)
        for axes, text_ in zip(grid, part, strict=True):
            drawing.title(axes, text_)
        draw(part, canvas, grid)
        return canvas

    if panels:
        height = max(drawing.rows_height(list(map(name_of, rows))) for rows in panels.values())
        height += drawing.title_height(panels)
        for part in drawing.in_parts(panels, height):
            yield Figure(name, title, note, partial(drawn, part))


def effects(report: Report) -> Iterator[Figure | Table]:
    panels, (_, few) = drawable(report), _agents(report)
    practice = " These are the scores of practice, not held-out ones." * bool(report.held_out)
    few += practice
    title = "Mean scores in the group and alone (SAGE's Figure 2)"
    note = f"Over the rounds of Δ. Under self an agent has as many rollouts as the group.{few}"
    yield from in_rows("figure-2", title, note, _means, panels)
    title = "What the group adds (SAGE's Figure 3)"
    yield from in_rows("figure-3", title, FOREST + few, forests, panels)
    per_round = Column("Per-round*", w.between(w.score), "round_low", "round_high")
    note = f"* The {_PER_ROUND}. It never decides the verdict.{practice}"
    columns = [*effect_columns(report.effects), per_round]
    narrow = [column for column in columns if column.header != "Channel"]
    for channel, rows in w.grouped(report.effects, w.channel).items():
        title = f"Social against self, channel {channel} (SAGE's Table 2)"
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


def _one_scale_per_arena(grid: list[drawing.Axes], panels: Mapping[str, Sequence[Effect]]) -> None:
    both = zip(grid, panels.values(), strict=True)
    for alike in w.grouped(both, lambda panel: panel[1][0].arena).values():
        limits = [limit for axes, _ in alike for limit in axes.get_xlim()]
        for axes, _ in alike:
            axes.set_xlim(min(limits), max(limits))


def _means(
    panels: Mapping[str, Sequence[Effect]], canvas: Canvas, grid: list[drawing.Axes]
) -> None:
    styles = {"social": dot(PURPLE), "self": dot(GREEN, "s", hollow=True)}
    for axes, rows in zip(grid, panels.values(), strict=True):
        pairs = {row.agent: (row.social or 0, row.control or 0) for row in rows}
        alike = (row for own in panels.values() for row in own if row.arena == rows[0].arena)
        means = [mean or 0 for row in alike for mean in (row.social, row.control)]
        drawing.dumbbells(axes, pairs, list(styles.values()), "Mean score", means)
    _one_scale_per_arena(grid, panels)
    drawing.legend(canvas, styles)


def forests(
    panels: Mapping[str, Sequence[Effect]], canvas: Canvas, grid: list[drawing.Axes]
) -> None:
    def estimate(row: Effect) -> Estimate:
        low, high = row.round_low, row.round_high
        return Estimate(
            row.agent,
            row.delta or 0,
            row.low,
            row.high,
            row.verdict,
            list(row.by_repeat.values()),
            None if low is None or high is None else (low, high),
        )

    for axes, rows in zip(grid, panels.values(), strict=True):
        drawing.forest(axes, [estimate(row) for row in rows], "Δ (social − self)")
    _one_scale_per_arena(grid, panels)
    drawing.legend(canvas, drawing.key_to([estimate(r) for rows in panels.values() for r in rows]))


def curves(report: Report) -> Iterator[Figure | Table]:
    note = (
        "Means over repeats, with the other agents faded. From three repeats on, bands are 95% "
        f"intervals, cut off at the frame.{_agents(report)[1]}"
    )
    for where, points in w.grouped(_to_draw(report, report.curves), w.place).items():
        title = f"Scores by round in {where} (SAGE's Figure 4)"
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
    across = ceil(len(agents) / ceil(len(agents) / 4))
    inches = (drawing.PAGE if across > 1 else drawing.COLUMN) / across - 0.4
    height = 1.35 + drawing.title_height(agents, inches)
    canvas, grid = drawing.panels(len(agents), height, across, sharex=True, sharey=True)
    for axes, agent in zip(grid, agents, strict=True):
        drawing.title(axes, agent, inches)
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
    drawn = w.grouped(_to_draw(report, report.channels.means), lambda row: row.arena)
    title = "Mean score by channel (SAGE's Figure 6)"
    yield from in_rows("figure-6", title, note, _channels, drawn, w.channel)
    for arena, rows in w.grouped(report.channels.means, lambda row: row.arena).items():
        cells = {
            (w.channel(row), agent): mean
            for row in rows
            for agent, mean in (*row.agents.items(), (_ALL, row.mean))
        }
        title = f"Mean score in {arena}, by channel and agent (SAGE's Table 1)"
        corner = "Channel"
        if len(rows[0].agents) > MOST_NAMES:
            turned = sorted(cells.items(), key=lambda cell: cell[0][1] != _ALL)
            corner, cells = "Agent", {(agent, at): mean for (at, agent), mean in turned}
        yield pivot("table-1", title, corner, cells, w.score, "Under social, round 1 included.")
    yield Table(
        "channel-comparisons",
        "Channel against channel",
        report.channels.comparisons,
        [*text("Arena", "Channel", "Other", "Agent"), *test_columns(report.channels.comparisons)],
        "The mean under the channel minus that under the other. Without an agent, the group's.",
    )


def _channels(
    panels: Mapping[str, Sequence[ChannelMean]], _: Canvas, grid: list[drawing.Axes]
) -> None:
    for axes, rows in zip(grid, panels.values(), strict=True):
        best = sorted(rows, key=lambda row: -row.mean)
        found = [Estimate(w.channel(r), r.mean, r.low, r.high, "mean") for r in best]
        drawing.forest(axes, found, "Mean score", zero=False)


def influence(report: Report) -> Iterator[Figure | Table]:
    warning = "This is a description, not proof of cause."
    note = (
        "(a) How often the row's history calls showed the column's traces. (b) How much more "
        "like those traces the row's moves then became, from −100 to 100, averaged over rounds. "
        "An empty cell was never read, or has nothing to compare, and (b) is left out if all its "
        f"cells are empty. {warning}"
    )
    for where, edges in w.grouped(_to_draw(report, report.influence), w.place).items():
        counts = Counter[str]()
        for edge in edges:
            counts.update({edge.reader: edge.reads, edge.author: edge.reads})
        names = sorted(name for name, _ in counts.most_common(MOST_NAMES))
        few = f" It shows the {len(names)} most active of {len(counts):,} players."
        caption, draw = note + few * (len(names) < len(counts)), partial(_influence, edges, names)
        yield Figure("influence", f"Influence map of {where}", caption, draw)
    columns = [
        *text("Arena", "Channel"),
        Column("Round", w.whole),
        *text("Reader", "Author"),
        Column("Reads", w.whole),
        Column("Moved towards", w.points, "moved_towards"),
    ]
    yield Table("influence", "Influence by round", report.influence, columns, warning)


def _influence(edges: Sequence[Influence], names: list[str]) -> Canvas:
    pairs: dict[tuple[str, str], list[Influence]] = {}
    for edge in (edge for edge in edges if edge.reader in names and edge.author in names):
        pairs.setdefault((edge.reader, edge.author), []).append(edge)
    reads: dict[tuple[str, str], tuple[float, str]] = {}
    moved: dict[tuple[str, str], tuple[float, str]] = {}
    for pair, own in pairs.items():
        reads[pair] = (
            (total := sum(edge.reads for edge in own)),
            drawing.short(float(f"{total:.2g}") if total > 999 else total),
        )
        if known := [edge.moved_towards for edge in own if edge.moved_towards is not None]:
            moved[pair] = fmean(known), w.whole_points(fmean(known))
    titles = ["(a) Reads", *["(b) Moved towards the author"] * bool(moved)]
    canvas, grid = drawing.matrix_panels(len(titles), names, titles)
    for axes, cells in zip(grid, (reads, moved), strict=False):
        drawing.matrix(axes, cells, names, ("Reader", "Author"), diverging=cells is moved)
    return canvas

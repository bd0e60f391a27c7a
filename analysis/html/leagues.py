"""Leagues and shadow tests: SAGE's Figure 5 and the tables behind it."""

# pyright: reportUnknownMemberType=false

from collections.abc import Iterator, Sequence
from functools import partial

from matplotlib.axes import Axes

from ..branches.shadow import ShadowTest
from ..contrasts.verdicts import interval_name
from ..results import Report
from ..sage.teg import Teg, stands_out
from . import drawing
from . import wording as w
from .drawing import Canvas, Figure
from .tables import Column, Table, text, values

_TEG = (
    "Targeted evolution gain (TEG) is the change in the row's win rate against the column under "
    "social, minus that of a baseline from the self leagues, in percentage points. It is "
    "exploratory: getting better in general raises it too. * marks a verdict among the cells."
)
_SHADOW = "A replacement that is simply stronger causes a drop too."


def items(report: Report) -> Iterator[Figure | Table]:
    if cells := [cell for cell in report.teg if cell.teg is not None]:
        yield Figure("figure-5a", "Figure 5a. Gains against rivals", _TEG, partial(_teg, cells))
    pair = [*text("Arena", "Channel", "Agent"), Column("Opponent")]
    yield Table(
        "standings",
        "The league under social",
        sorted(report.standings, key=lambda row: (w.place(row), row.mean_rank)),
        [
            *pair[:3],
            Column("Games", w.whole),
            Column("Mean rank", w.hundredths, "mean_rank"),
            Column("Score", w.score),
            Column("Fallbacks", w.percent, "fallback_share"),
        ],
        "Rank 1 is best.",
    )
    yield Table(
        "win-rates",
        "Win rates",
        report.win_rates,
        [*pair, Column("Wins", w.out_of, "wins", "games"), Column("Rate", w.percent)],
        "A tie is a win for neither.",
    )
    yield Table(
        "teg",
        "TEG and its two brackets",
        report.teg,
        [
            *pair,
            Column("Social", w.points, "social_gain"),
            Column("Self", w.points, "self_gain"),
            Column("TEG", w.points),
            Column(interval_name(report.teg), w.between(w.points), "low", "high", "note"),
            Column("Holm p", w.p_value, "p_holm"),
            Column("Repeats", w.whole),
        ],
        "In percentage points, with intervals over repeats. Exploratory.",
    )
    if test := report.shadow:
        yield from _shadow(test)
    if found := report.decisions:
        yield Table(
            "decisions",
            f"{found.target}'s decisions in round {found.round}, put to other models",
            found.replacements,
            [
                Column("Model"),
                *(Column(name, w.whole) for name in ("Asked", "Same", "Differed", "Faults")),
                Column("Of legal answers", w.percent, "share_differed"),
            ],
        )


def _shadow(test: ShadowTest) -> Iterator[Figure | Table]:
    def draw() -> Canvas:
        canvas, (axes,) = drawing.panels(1, drawing.rows_height(4 if test.control else 2))
        _bars(axes, test)
        return canvas

    if test.drop is not None:
        yield Figure("figure-5b", "Figure 5b. The shadow test", _SHADOW, draw)
    rows = [
        values(drop, round=pooled.round, replacement=name)
        for pooled in filter(None, (test, test.control))
        for name, drop in (*((one.model, one) for one in pooled.replacements), ("pooled", pooled))
    ]
    yield Table(
        "shadow",
        f"How often {test.focal} ranks above the label {test.target}",
        rows,
        [
            *text("Round", "Replacement"),
            Column("Original", w.percent, "p_orig"),
            Column("Swapped", w.percent, "p_swap"),
            Column("Drop", w.points),
            Column("95% interval", w.between(w.points), "low", "high", "note"),
            Column("Verdict"),
            Column("Games", "{} + {}".format, "games_orig", "games_swap"),
            Column("Repeats", w.whole),
        ],
        f"The drop is in percentage points. {_SHADOW}",
    )


def _bars(axes: Axes, test: ShadowTest, prefix: str = "") -> None:
    heights = {
        f"{arm}, round {pooled.round}": 100 * share
        for pooled in filter(None, (test, test.control))
        for arm, share in (("Original", pooled.p_orig), ("Swapped", pooled.p_swap))
        if share is not None
    }
    drawing.bars(axes, heights, w.whole, "Win rate (%)")
    axes.set(xlim=(0, 112), xticks=range(0, 101, 25))
    drawing.title(axes, f"{prefix}{test.focal} against {test.target}")


def _agents(cells: Sequence[Teg]) -> list[str]:
    return list(dict.fromkeys(name for cell in cells for name in (cell.agent, cell.opponent)))


def _matrix(axes: Axes, cells: Sequence[Teg], prefix: str = "") -> None:
    show = w.fixed(0, 100, "+")
    shown = {(c.agent, c.opponent): (c.teg or 0, show(c.teg) + "*" * stands_out(c)) for c in cells}
    drawing.matrix(axes, shown, _agents(cells), ("Evolving agent", "Opponent"), diverging=True)
    drawing.title(axes, f"{prefix}TEG in {w.place(cells[0])}", 44)


def _teg(cells: Sequence[Teg]) -> Canvas:
    leagues = w.grouped(cells, w.place)
    canvas, grid = drawing.matrix_panels(len(leagues), len(_agents(cells)))
    for axes, own in zip(grid, leagues.values(), strict=True):
        _matrix(axes, own)
    return canvas


def beside(league: Report, test: ShadowTest) -> Iterator[Figure]:
    """Both halves of Figure 5, for a shadow test and the league that it was taken from."""
    cells = [
        cell
        for cell in league.teg
        if cell.teg is not None
        and test.trials[0].startswith(f"{cell.arena}/social/{cell.channel}/")
    ]

    def draw() -> Canvas:
        canvas, (first, second) = drawing.matrix_panels(2, len(_agents(cells)))
        _matrix(first, cells, "(a) ")
        _bars(second, test, "(b) ")
        return canvas

    if cells and test.drop is not None:
        title = "Figure 5. Gains against rivals, and the shadow test"
        yield Figure("figure-5", title, f"(a) {_TEG} (b) {_SHADOW}", draw)

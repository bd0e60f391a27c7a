"""Leagues and shadow tests: SAGE's Figure 5 and the tables behind it."""

# pyright: reportUnknownMemberType=false

from collections.abc import Iterator, Sequence
from functools import partial

from matplotlib.axes import Axes

from ..branches.shadow import ONE_HISTORY, Drop, ShadowTest
from ..contrasts.verdicts import interval_name
from ..results import Report
from ..sage.teg import Teg, stands_out
from . import drawing
from . import wording as w
from .drawing import MOST_NAMES, Canvas, Estimate, Figure
from .tables import Column, Table, text, values

_SHADOW = "A replacement that is simply stronger causes a drop too."


def _about_drop(test: ShadowTest) -> str:
    basis = ONE_HISTORY if test.interval == "newcombe" else "over repeats"
    return (
        "The win rate with the original model minus that with a replacement, with its 95% "
        f"interval ({basis}). Beside each name are the two rates. {_SHADOW}"
    )


def _about(cells: Sequence[Teg]) -> str:
    agents = len({cell.agent for cell in cells})
    return (
        f"Targeted evolution gain (TEG) is the change from round 1 to round {cells[0].round} in "
        "the row's win rate against the column under social, minus that of a baseline from the "
        "self leagues, in percentage points. It is exploratory: getting better in general raises "
        "it too. * marks a verdict among the cells."
    ) + f" It shows {MOST_NAMES} of {agents:,} agents." * (agents > MOST_NAMES)


def items(report: Report) -> Iterator[Figure | Table]:
    if test := report.shadow:
        yield from _shadow(test)
    for cells in w.grouped((cell for cell in report.teg if cell.teg is not None), w.place).values():
        title = "Gains against rivals (SAGE's Figure 5a)"
        yield Figure("figure-5a", title, _about(cells), partial(_teg, cells))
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
            Column("Rounds", "1–{}".format, "round"),
            Column("Social", w.points, "social_gain"),
            Column("Self", w.points, "self_gain"),
            Column("TEG", w.points),
            Column(interval_name(report.teg), w.between(w.points), "low", "high", "note"),
            Column("Holm p", w.p_value, "p_holm"),
            Column("Repeats", w.whole),
        ],
        "In percentage points, with intervals over repeats. Exploratory.",
    )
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
        canvas, (axes,) = drawing.panels(1, _height(test))
        drawing.title(axes, _rivals(test))
        _drops(canvas, axes, test)
        return canvas

    if test.drop is not None:
        yield Figure("figure-5b", "The shadow test (SAGE's Figure 5b)", _about_drop(test), draw)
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


def _estimates(test: ShadowTest) -> list[Estimate]:
    def estimate(name: str, row: Drop) -> Estimate:
        rates = "→".join(map(w.fixed(0, 100, unit="%"), (row.p_orig, row.p_swap)))
        low, high = (limit and 100 * limit for limit in (row.low, row.high))
        return Estimate(f"{name}: {rates}", 100 * (row.drop or 0), low, high, row.verdict)

    rows: list[tuple[str, Drop]] = [(f"round {test.round}", test)]
    rows += [(one.model, one) for one in test.replacements if len(test.replacements) > 1]
    rows += [("control, round 1", test.control)] if test.control else []
    return [estimate(name, row) for name, row in rows if row.drop is not None]


def _rivals(test: ShadowTest) -> str:
    return f"{test.focal} against {test.target}"


def _height(test: ShadowTest) -> float:
    names = [found.name for found in _estimates(test)]
    return drawing.rows_height(names) + drawing.title_height([_rivals(test)])


def _drops(canvas: Canvas, axes: Axes, test: ShadowTest) -> None:
    drawing.forest(axes, found := _estimates(test), "Drop (percentage points)")
    drawing.legend(canvas, drawing.key_to(found))


def _agents(cells: Sequence[Teg]) -> list[str]:
    names = dict.fromkeys(name for cell in cells for name in (cell.agent, cell.opponent))
    return list(names)[:MOST_NAMES]


def _teg(cells: Sequence[Teg], test: ShadowTest | None = None) -> Canvas:
    names, title = _agents(cells), f"TEG in {w.place(cells[0])}, round 1 to {cells[0].round}"
    titles = [f"(a) {title}", f"(b) {_rivals(test)}"] if test else [title]
    canvas, grid = drawing.matrix_panels(len(titles), names, titles)
    shown = {
        (cell.agent, cell.opponent): (
            cell.teg or 0,
            w.whole_points(cell.teg) + "*" * stands_out(cell),
        )
        for cell in cells
        if cell.agent in names and cell.opponent in names
    }
    drawing.matrix(grid[0], shown, names, ("Evolving agent", "Opponent"), diverging=True)
    if test:
        canvas.set_figheight(max(canvas.get_figheight(), _height(test) + 0.2))
        _drops(canvas, grid[1], test)
    return canvas


def beside(league: Report, test: ShadowTest) -> Iterator[Figure]:
    """Both halves of Figure 5, for a shadow test and the league that it was taken from."""
    cells = [
        cell
        for cell in league.teg
        if cell.teg is not None
        and test.trials[0].startswith(f"{cell.arena}/social/{cell.channel}/")
    ]
    if cells and test.drop is not None:
        title = "Gains against rivals, and the shadow test (SAGE's Figure 5)"
        yield Figure(
            "figure-5",
            title,
            f"(a) {_about(cells)} (b) {_about_drop(test)}",
            partial(_teg, cells, test),
        )

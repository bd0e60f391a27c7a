"""The forms of figure, sized for a paper's columns. They know nothing of studies."""

# matplotlib types its keyword arguments as unknown.
# pyright: reportUnknownMemberType=false

import io
import re
from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from math import ceil, floor, log10, nan
from typing import Any, NamedTuple, TypeVar

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from .lettering import FAMILY, drawable, family_of, width, wrap

T = TypeVar("T")

COLUMN, PAGE = 3.4, 6.9
"""Inches."""
MOST_NAMES = 12
"""Of agents in one figure."""
_TALLEST, _NAME, _LINE = 7.5, 1.3, 0.13
"""Inches: all of a figure's panels, a row's name, and a line of text."""
_EM = 7.5 / 72
RED, BLUE, GREY, INK, FAINT = "#c8431a", "#0072b2", "#777777", "#222222", "#dddddd"
GREEN, PURPLE, AMBER = "#00805e", "#7b4fa3", "#8a5a00"
_LINES = (BLUE, "#d55e00", "#009e73", "#b9609b", "#b07d00", INK)
_MARKS = "os^Dv"
_STYLE: dict[str, Any] = {
    "font.size": 7.5,
    "axes.titlesize": 7.5,
    "axes.titleweight": "normal",
    "figure.titlesize": 7.5,
    "axes.titlelocation": "left",
    "figure.labelsize": 7.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "grid.color": "#ebebeb",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.3,
    "lines.markersize": 4.5,
    "legend.frameon": False,
    "legend.columnspacing": 1.0,
    "legend.handlelength": 1.5,
    "legend.handletextpad": 0.4,
    "text.parse_math": False,
    # Text is then measured as the SVG and the PDF will have it.
    "text.hinting": "no_hinting",
    "figure.dpi": 216,
    "pdf.fonttype": 42,
    "svg.hashsalt": "kibitz",
}


@dataclass
class Figure:
    name: str
    title: str
    caption: str
    draw: Callable[[], Canvas]

    @contextmanager
    def laid_out(self, stamp: str = "") -> Generator[Canvas]:
        """The user's matplotlibrc does not change it."""
        with matplotlib.style.context(["default", _STYLE]):
            canvas = self.draw()
            if stamp:
                text = label(stamp, canvas.get_figwidth() - 0.2, 12)
                canvas.suptitle(text, x=0.01, ha="left", color=AMBER)
                _lengthen(canvas, _LINE * _lines(text) + 0.1)
            for found in canvas.findobj(Text):
                if others := {*map(family_of, found.get_text())} - {FAMILY, None}:
                    found.set_fontfamily([FAMILY, *sorted(map(str, others))])
                    # Type 42 cannot hold the outlines of every font.
                    matplotlib.rcParams["pdf.fonttype"] = 3
            canvas.draw_without_rendering()
            canvas.set_layout_engine("none")
            for axes in canvas.axes:
                _thin_out(axes.xaxis, canvas)
            yield canvas

    def files(self, stamp: str = "") -> dict[str, bytes]:
        """By suffix. The date does not change the bytes."""
        files: dict[str, bytes] = {}
        with self.laid_out(stamp) as canvas:
            for suffix, date in (("svg", "Date"), ("pdf", "CreationDate")):
                canvas.savefig(out := io.BytesIO(), format=suffix, metadata={date: None})
                files[suffix] = out.getvalue()
        return files


def width_px(svg: bytes) -> int:
    found = re.search(rb'<svg [^>]*width="([\d.]+)pt"', svg)
    return int(float(found[1]) * 4 / 3) if found else 0


def _lengthen(canvas: Canvas, inches: float) -> None:
    canvas.set_figheight(canvas.get_figheight() + inches)


def _thin_out(axis: Axis, canvas: Canvas) -> None:
    """Drops every other number along an axis until none touch."""
    low, high = sorted(axis.get_view_interval())
    while getattr(axis.get_major_formatter(), "func", None) is short and axis.get_ticklabels():
        ticks = zip(axis.get_majorticklocs(), axis.get_ticklabels(), strict=False)
        shown = {at: text.get_window_extent() for at, text in ticks if low <= at <= high}
        if all(b.x0 - a.x1 > canvas.dpi / 24 for a, b in pairwise(shown.values())):
            return
        places = list(shown)
        axis.set_ticks(places[places.index(0) % 2 if 0 in places else 0 :: 2])


def panels(count: int, height: float, across: int = 2, **shared: Any) -> tuple[Canvas, list[Axes]]:
    """`height` is that of one panel."""
    across = min(count, across)
    down = ceil(count / across)
    size = COLUMN if across == 1 else PAGE, height * down + 0.2
    canvas = Canvas(figsize=size, layout="constrained")
    grid: list[Axes] = list(canvas.subplots(down, across, squeeze=False, **shared).flat)
    for index in range(count, len(grid)):
        grid[index].remove()
        grid[index - across].tick_params(labelbottom=True)
    return canvas, grid[:count]


def label(text: str, inches: float = _NAME, most_lines: int = 4) -> str:
    """A name that is too long loses its middle, since names often differ only in their ends."""
    lines = wrap(drawable(text), inches / _EM)
    if len(lines) > most_lines:
        lines[most_lines - 2 : -1] = ["…"]
    return "\n".join(lines)


def _lines(text: str) -> int:
    return text.count("\n") + 1


def title(axes: Axes, text: str, inches: float = 1.7) -> None:
    axes.set_title(label(text, inches, 6), y=1)


def title_height(texts: Collection[str], inches: float = 1.7) -> float:
    return _LINE * max(_lines(label(text, inches, 6)) for text in texts) + 0.05


def in_parts(panels: Mapping[str, T], height: float) -> Iterator[dict[str, T]]:
    """As many panels at a time as fit on a page, two abreast."""
    names, most = list(panels), 2 * max(int(_TALLEST / height), 1)
    for start in range(0, len(names), most):
        yield {name: panels[name] for name in names[start : start + most]}


def series(index: int) -> tuple[str, str]:
    """A colour and a marker."""
    return _LINES[index % len(_LINES)], _MARKS[index % len(_MARKS)]


def short(value: float, _: object = None) -> str:
    size, unit = next(((s, u) for s, u in ((1e6, "M"), (1e3, "k")) if abs(value) >= s), (1, ""))
    return f"{round(value / size, 9):zg}{unit}".replace("-", "−")


def _numbered(axis: Axis, name: str) -> None:
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(FuncFormatter(short))
    axis.set_label_text(label(name, 1.8))
    axis.grid(True)


def legend(canvas: Canvas, entries: Mapping[str, Mapping[str, Any]]) -> None:
    handles = [Line2D([], [], **style) for style in entries.values()]
    names = [label(name, canvas.get_figwidth() - 0.6) for name in entries]
    sizes = [(width(name) + 3) * _EM for name in names]
    across = next(
        count
        for count in range(len(names), 0, -1)
        if count == 1 or sum(sorted(sizes)[-count:]) < canvas.get_figwidth()
    )
    canvas.legend(handles, names, loc="outside lower center", ncols=across)
    _lengthen(canvas, 0.1 + 0.17 * ceil(len(names) / across) * max(map(_lines, names)))


def dot(colour: str, marker: str = "o", *, hollow: bool = False) -> dict[str, Any]:
    return {"color": colour, "marker": marker, "ls": "", "mfc": "white" if hollow else colour}


def rows(axes: Axes, names: Sequence[str], quantity: str) -> None:
    axes.set_yticks(range(len(names)), [label(name) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    _numbered(axes.xaxis, quantity)


def _pitch(names: Collection[str], inches: float = _NAME) -> float:
    return max(0.23, _LINE * max(_lines(label(name, inches)) for name in names) + 0.06)


def rows_height(names: Collection[str]) -> float:
    return 0.55 + _pitch(names) * (len(names) + 0.2)


def dumbbells(
    axes: Axes,
    pairs: Mapping[str, tuple[float, float]],
    styles: Sequence[Mapping[str, Any]],
    quantity: str,
    scale_for: Sequence[float] = (),
) -> None:
    """The axis is logarithmic if the values of `scale_for` differ too much in size."""
    sizes = sorted(abs(value) for value in scale_for if value)
    rows(axes, list(pairs), quantity)
    if sizes and sizes[-1] > max(30 * sizes[0], 1000):
        linear = 10 ** max(floor(log10(sizes[0])), floor(log10(sizes[-1])) - 2)
        axes.set_xscale("symlog", linthresh=linear, linscale=0.7)
        axes.xaxis.set_major_formatter(FuncFormatter(short))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set_xlabel(label(f"{quantity} (symmetric log)", 1.8))
    for row, pair in enumerate(pairs.values()):
        heights = row - 0.1, row + 0.1
        axes.plot(pair, heights, color="#bbbbbb", lw=0.9)
        for value, height, style in zip(pair, heights, styles, strict=True):
            axes.plot(value, height, **style)
    axes.margins(x=0.08)


class Estimate(NamedTuple):
    name: str
    value: float
    low: float | None
    high: float | None
    verdict: str | None
    samples: Sequence[float] = ()
    second: tuple[float, float] | None = None


_SAMPLE: dict[str, Any] = {"color": GREY, "marker": "|", "ls": "", "ms": 3.5, "mew": 0.7}
_SECOND: dict[str, Any] = {"color": GREY, "lw": 0.9, "ls": ":"}
_VERDICTS = {
    **dict.fromkeys(("helps", "higher"), dot(BLUE, ">")),
    **dict.fromkeys(("hurts", "lower"), dot(RED, "<")),
    "inconclusive": dot(GREY),
    "exploratory": dot(GREY, "D", hollow=True),
    "no verdict": dot(INK, hollow=True),
    "mean": dot(PURPLE),
}


def forest(axes: Axes, estimates: Sequence[Estimate], quantity: str, *, zero: bool = True) -> None:
    rows(axes, [found.name for found in estimates], quantity)
    if zero:
        axes.axvline(0, color=INK, lw=0.6)
    for row, found in enumerate(estimates):
        style = _VERDICTS[found.verdict or "no verdict"]
        if found.samples:
            axes.plot(found.samples, [row - 0.27] * len(found.samples), **_SAMPLE)
        if found.second:
            axes.plot(found.second, [row + 0.27] * 2, **_SECOND)
        if found.low is not None and found.high is not None:
            axes.plot([found.low, found.high], [row, row], color=style["color"], lw=1.6)
        axes.plot(found.value, row, **style)


def key_to(estimates: Sequence[Estimate], sample: str = "one repeat") -> dict[str, dict[str, Any]]:
    present = {found.verdict or "no verdict" for found in estimates}
    key = {name: style for name, style in _VERDICTS.items() if name in present}
    key |= {sample: _SAMPLE} if any(found.samples for found in estimates) else {}
    return key | ({"per-round interval": _SECOND} if any(e.second for e in estimates) else {})


def by_round(axes: Axes, quantity: str = "", steps: str = "") -> None:
    _numbered(axes.yaxis, quantity)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes.set_xlabel(steps)


def named_panel(names: Collection[str]) -> tuple[Canvas, Axes]:
    """Room for names in the margin. Many or long ones take the page's width."""
    canvas, (axes,) = panels(1, max(2.2, 0.5 + _pitch(names, 2 * _NAME) * len(names)))
    is_wide = len(names) > 6 or max(map(width, names)) * _EM > 0.9
    canvas.set_figwidth(PAGE if is_wide else COLUMN)
    return canvas, axes


def named_lines(axes: Axes, lines: Mapping[str, Mapping[int, float]]) -> None:
    """Names stand at the ends of the lines, so colour is never all that tells them apart."""
    ends: list[tuple[float, float, str, str]] = []
    for index, (name, line) in enumerate(lines.items()):
        colour, marker = series(index)
        axes.plot(list(line), list(line.values()), color=colour, marker=marker, ms=3, lw=1.1)
        ends.append((max(line), line[max(line)], name, colour))
    name_points(axes, ends)


def name_points(axes: Axes, marks: Sequence[tuple[float, float, str, str]]) -> None:
    """Sets names in the right margin, moved apart where they would overlap."""
    bottom, top = axes.get_ylim()
    marks = sorted(marks, key=lambda mark: mark[1])
    pitch = _pitch([mark[2] for mark in marks], 2 * _NAME)
    gap, heights = pitch / max(1.7, pitch * len(marks)), list[float]()
    for index, (_, y, _, _) in enumerate(marks):
        floor_ = heights[-1] + gap if heights else gap / 2
        ceiling = 1 - gap * (len(marks) - index - 0.5)
        heights.append(min(max((y - bottom) / (top - bottom), floor_), ceiling))
    for (x, y, name, colour), height in zip(marks, heights, strict=True):
        leader = {"arrowstyle": "-", "color": colour, "lw": 0.4, "ls": ":", "relpos": (0, 0.5)}
        axes.annotate(
            label(name, 2 * _NAME),
            (x, y),
            (1.06, height),
            textcoords="axes fraction",
            va="center",
            color=colour,
            arrowprops=leader,
        )


def matrix_panels(
    count: int, names: Sequence[str], titles: Sequence[str]
) -> tuple[Canvas, list[Axes]]:
    """A matrix of more than five names takes the page's width."""
    rows_ = max(_pitch(_numbers(names)[0], _margin(names)), 0.28) * len(names)
    canvas, grid = panels(count, 0.5 + rows_ + title_height(titles), 1 if len(names) > 5 else 2)
    if len(names) > 5:
        canvas.set_figwidth(PAGE)
    for axes, text in zip(grid, titles, strict=True):
        title(axes, text, 3.5 if len(names) > 5 else 1.7)
    return canvas, grid


def _margin(names: Sequence[str]) -> float:
    return 1.9 if len(names) > 5 else 1.15


def _numbers(names: Sequence[str]) -> tuple[list[str], list[str]]:
    """The names of a matrix's rows and columns. Long ones head their column by number."""
    if max(map(width, map(drawable, names))) < 2.6:
        return list(names), list(names)
    numbers = [str(n) for n in range(1, len(names) + 1)]
    return [f"{n}. {name}" for name, n in zip(names, numbers, strict=True)], numbers


def matrix(
    axes: Axes,
    cells: Mapping[tuple[str, str], tuple[float, str]],
    names: Sequence[str],
    sides: tuple[str, str],
    *,
    diverging: bool,
) -> None:
    """Each cell has a value that shades it, and the text to print on it."""
    # Differences are shares, and a few points must not look like a strong result.
    most = max([0.2, *(abs(value) for value, _ in cells.values())])
    shades = [[cells.get((row, column), (nan,))[0] for column in names] for row in names]
    # The scale stops short of the dark ends, so that text is legible on every cell in both themes.
    limits: dict[str, Any] = {"vmin": -2.2 * most if diverging else 0, "vmax": 2.2 * most}
    colours = matplotlib.colormaps["RdBu" if diverging else "Purples"].with_extremes(bad="#f4f4f4")
    axes.pcolormesh(shades, cmap=colours, edgecolors="white", lw=1, **limits)
    centres = {name: index + 0.5 for index, name in enumerate(names)}
    for (row, column), (_, shown) in cells.items():
        where = centres[column], centres[row]
        axes.text(*where, shown, ha="center", va="center", in_layout=False)
    beside, below = _numbers(names)
    axes.set_xticks(list(centres.values()), list(map(drawable, below)))
    axes.set_yticks(list(centres.values()), [label(name, _margin(names)) for name in beside])
    axes.set(ylabel=sides[0], xlabel=sides[1], ylim=(len(names), 0))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)

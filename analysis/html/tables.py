"""The one kind of table, which becomes HTML, CSV and LaTeX, and always fits a page's width."""

import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile, zip_longest
from typing import Any, cast

from msgspec import Struct
from msgspec.structs import asdict

from ..exports.files import write_csv
from ..tables import Flat
from .latex import FALLBACK, escaped, tex_ems
from .lettering import width, wrap
from .wording import NOTHING, InChannel, channel, plain

Row = Mapping[str, Any]

_PAGE_EMS = 62
"""6.9 inches, in type of 8 points."""
_GAP_EMS = 1
_NAME_EMS = 8
"""A longer word may be broken, unless it is a number."""
_PAGE_LINES = 45
_PLACES = ("Arena", "Suite", "Channel", "Condition", "Within", "Metric", "Rounds", "a", "b")


class Column:
    """`show` turns the values under `keys` into one cell. CSV has the values themselves."""

    def __init__(
        self, header: str, show: Callable[..., str] = plain, *keys: str, is_text: bool = False
    ) -> None:
        self.header, self.show, self.keys = header, show, keys or (header.lower(),)
        self.numeric = show is not plain and not is_text


def text(*headers: str) -> list[Column]:
    return [Column(header) for header in headers]


def values(row: Any, **more: object) -> Row:
    fields = asdict(row) if isinstance(row, Struct) else dict(row)
    named = {"channel": channel(cast(InChannel, row))} if hasattr(row, "channel") else {}
    return fields | named | more


class Cells:
    """A column as it is shown, with the least and the most width that it can use."""

    def __init__(self, column: Column, rows: Sequence[Row]) -> None:
        self.header, self.numeric = plain(column.header), column.numeric
        self.texts = [plain(column.show(*map(row.get, column.keys))) for row in rows]
        distinct = {self.header, *self.texts}
        self.most = max(width(text, tex_ems) for text in distinct)
        self.least = max(
            min(width(word, tex_ems), 2 * _NAME_EMS if is_number else _NAME_EMS)
            for text in distinct
            for is_number in [self.numeric and text != self.header]
            for word in text.split(" ")
        )

    def within(self, cap: float) -> float:
        return max(self.least, min(self.most, cap))


def _fits(block: Sequence[Cells], cap: float = 0) -> bool:
    return sum(cells.within(cap) + _GAP_EMS for cells in block) <= _PAGE_EMS + _GAP_EMS


@dataclass
class Table:
    name: str
    title: str
    source: Iterable[Any]
    """Structs or mappings."""
    columns: Sequence[Column]
    note: str = ""

    def __post_init__(self) -> None:
        self.rows = [values(row) for row in self.source]

    @cached_property
    def cells(self) -> list[Cells]:
        return [Cells(column, self.rows) for column in self.columns]

    @cached_property
    def _constant(self) -> list[Cells]:
        places = (
            cells
            for cells in self.cells
            if cells.header in _PLACES or (cells.header == "Agent" and NOTHING in cells.texts)
        )
        found = [cells for cells in places if len(self.rows) > 1 == len(set(cells.texts))]
        return found if len(found) < len(self.cells) else []

    @property
    def caption(self) -> str:
        """The note, and what is the same in every row and so has no column."""
        same = [f"{c.header}: {c.texts[0]}." for c in self._constant if c.texts[0] != NOTHING]
        return " ".join([*same, self.note]).strip()

    @cached_property
    def shown(self) -> list[Cells]:
        return [cells for cells in self.cells if cells not in self._constant]

    @cached_property
    def blocks(self) -> list[list[Cells]]:
        """Columns that do not fit on paper go on in a further block, after the rows' names."""
        names = list(takewhile(lambda cells: not cells.numeric, self.shown))[:4]
        blocks = [list(names)]
        for cells in self.shown[len(names) :]:
            if not _fits([*blocks[-1], cells]):
                blocks.append(list(names))
            blocks[-1].append(cells)
        return blocks

    def files(self, stamp: str = "") -> dict[str, bytes]:
        return {"csv": self._csv(stamp), "tex": self._latex(stamp)}

    def _csv(self, stamp: str) -> bytes:
        keys = list(dict.fromkeys(key for column in self.columns for key in column.keys))
        more = {_free("limits", keys): stamp} if stamp else {}
        rows = [[*map(row.get, keys), *more.values()] for row in self.rows]
        write_csv(Flat(dict.fromkeys([*keys, *more], str), rows), out := io.BytesIO())
        return out.getvalue()

    def _latex(self, stamp: str) -> bytes:
        body = [line for block in self.blocks for line in _tabulars(block, stamp)]
        lines = [
            "% " + plain(f"{self.title}. {self.caption}").replace("\\", "/"),
            r"% Needs \usepackage{booktabs}, and a text width of 6.9 inches.",
            r"{\fontsize{8}{10}\selectfont\setlength{\tabcolsep}{4pt}%",
            *[FALLBACK] * any(r"\kibitzchar" in line for line in body),
            *body,
            "}",
        ]
        return "".join(f"{line}\n" for line in lines).encode()


def _tabulars(block: Sequence[Cells], stamp: str) -> Iterator[str]:
    """Cells are wrapped here, so that it needs no package, and each tabular fits on a page."""
    cap = next((cap for cap in range(_PAGE_EMS, 0, -1) if _fits(block, cap)), 0)
    widths = [cells.within(cap) for cells in block]

    def lines(row: Iterable[str]) -> list[str]:
        wrapped = (wrap(text, most, tex_ems) for text, most in zip(row, widths, strict=True))
        return [
            " & ".join(map(escaped, own)) + r" \\" for own in zip_longest(*wrapped, fillvalue="")
        ]

    pages: list[list[str]] = [[]]
    for row in map(lines, zip(*(cells.texts for cells in block), strict=True)):
        row[-1] += "[2pt]" * (len(row) > 1)
        for start in range(0, len(row), _PAGE_LINES):
            if len(pages[-1]) + len(part := row[start : start + _PAGE_LINES]) > _PAGE_LINES:
                pages.append([])
            pages[-1] += part
    alignment = "".join("r" if cells.numeric else "l" for cells in block)
    notes = wrap(plain(stamp), max(sum(widths), _PAGE_EMS / 3), tex_ems) if stamp else []
    for page in pages:
        yield rf"\noindent\begin{{tabular}}{{@{{}}{alignment}@{{}}}}"
        yield from (r"\toprule", *lines(cells.header for cells in block), r"\midrule")
        yield from (*page, r"\bottomrule")
        for note in notes:
            yield rf"\multicolumn{{{len(block)}}}{{@{{}}l@{{}}}}{{{escaped(note)}}} \\"
        yield r"\end{tabular}\par\medskip"


def _free(key: str, taken: Sequence[str]) -> str:
    return _free(f"{key}_", taken) if key in taken else key


def pivot(
    name: str,
    title: str,
    corner: str,
    cells: Mapping[tuple[str, str], object],
    show: Callable[..., str],
    note: str = "",
) -> Table:
    """The cells are named by line and column."""
    headers = list(dict.fromkeys(column for _, column in cells))
    key, lines = _free(corner.lower(), headers), dict[str, dict[str, object]]()
    for (line, column), value in cells.items():
        lines.setdefault(line, {key: line})[column] = value
    columns = [Column(corner, plain, key), *(Column(header, show, header) for header in headers)]
    return Table(name, title, lines.values(), columns, note)

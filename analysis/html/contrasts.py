"""Contrasts as tables, and as the figure that the report leads with."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

from ...engine.printing import described, rounds
from ..contrasts.comparisons import Contrast, in_words
from ..contrasts.levels import OF_DELTAS
from ..contrasts.verdicts import Finding, interval_name
from ..headlines.statements import MOST_ROWS, measure
from . import drawing
from . import wording as w
from .drawing import Canvas, Estimate, Figure
from .tables import Column, Table, text, values

INTERVALS = (
    "Solid lines are intervals over repeats. A verdict also needs Holm's correction, which does "
    "not widen them, so one can exclude zero and stay grey."
)
_NOTE = (
    "Level a minus level b, paired by repeat. A row without an agent is the whole group's. Under "
    f'"{OF_DELTAS}" both sides are Δs. Holm p corrects for one factor\'s rows in one arena.'
)
_MISSING = [Column(f"Missing at {side}", w.whole, f"missing_{side}") for side in "ab"]


def test_columns(rows: Sequence[Finding], name: str = "Δ") -> list[Column]:
    return [
        Column(name, w.signed, "delta"),
        Column(interval_name(rows), w.between(w.score), "low", "high", "note"),
        Column("Holm p", w.p_value, "p_holm"),
        Column("Verdict"),
        Column("Repeats", w.whole),
        Column("Pairs", w.out_of, "pairs", "pairs_planned"),
    ]


def tables(contrasts: Sequence[Contrast]) -> Iterator[Table]:
    for title, rows in w.grouped(contrasts, lambda r: f"By {r.factor}: {measure(r)}").items():
        rows.sort(key=lambda row: row.agent is not None)  # The page may cut the agents' rows.
        same = _shared(rows)
        own = {described(row.within): described(_rest(row, same)) or w.NOTHING for row in rows}
        columns = [
            Column("Within", own.__getitem__, is_text=True),
            *text("Agent", "a", "b", "Metric"),
            Column("Rounds", "{}–{}".format, "first_round", "last_round"),
            Column("At a", w.score, "mean_a"),
            Column("At b", w.score, "mean_b"),
            *(_MISSING if any(row.missing_a is not None for row in rows) else ()),
            *test_columns(rows, "Difference"),
        ]
        shown = [values(row, within=described(row.within), verdict=in_words(row)) for row in rows]
        yield Table("contrasts", title, shown, columns, _at(same) + _NOTE)


def _shared(rows: Sequence[Contrast]) -> dict[str, str]:
    """The levels at which all the rows are, which a caption says once."""
    return {k: v for k, v in rows[0].within.items() if all(r.within.get(k) == v for r in rows)}


def _rest(row: Contrast, same: Collection[str]) -> dict[str, str]:
    return {name: level for name, level in row.within.items() if name not in same}


def _at(levels: Mapping[str, str]) -> str:
    return f"At {described(levels)}. " * bool(levels)


def lead(rows: Sequence[Contrast]) -> Figure:
    """The rows are of one factor, and on one scale."""
    first, same = rows[0], _shared(rows)
    windows = {rounds(row.first_round, row.last_round): None for row in rows}
    when = " and ".join(windows).replace("-", "–")
    note = f"{_at(same)}It covers {when}. {INTERVALS}"
    note += " The section Contrasts has any further rows." * (len(rows) == MOST_ROWS)
    title = f"Differences in {measure(first)}, by {first.factor}"
    return Figure("headline", title, note, partial(_lead, rows, set(same)))


def _lead(rows: Sequence[Contrast], same: set[str]) -> Canvas:
    pairs = {row: f"{row[0]} − {row[1]}" for row in {(row.a, row.b) for row in rows}}
    has_windows = len({(row.first_round, row.last_round) for row in rows}) > 1

    def estimate(row: Contrast) -> Estimate:
        parts = [row.agent or "all agents"] * (row.factor != "agent")
        parts += [pairs[row.a, row.b]] * (len(pairs) > 1 or not parts)
        parts += [f"{name} {level}" for name, level in _rest(row, same).items()]
        parts += [rounds(row.first_round, row.last_round)] * has_windows
        samples = list(row.by_repeat.values())
        return Estimate(", ".join(parts), row.delta or 0, row.low, row.high, row.verdict, samples)

    found = list(map(estimate, rows))
    canvas, (axes,) = drawing.panels(1, drawing.rows_height([one.name for one in found]))
    drawing.forest(axes, found, next(iter(pairs.values())) if len(pairs) == 1 else "Difference")
    drawing.legend(canvas, drawing.key_to(found))
    return canvas

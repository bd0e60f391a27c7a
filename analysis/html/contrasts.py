"""The tables of contrasts, and their findings in sentences."""

from collections.abc import Iterator, Sequence

from ...engine.printing import described, rounds
from ..contrasts.comparisons import Contrast, in_words
from ..contrasts.levels import OF_DELTAS
from ..contrasts.verdicts import CLAIMS, Finding, interval_name
from . import wording as w
from .tables import Column, Table, text, values

MOST_SAID = 6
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
    for factor, rows in w.grouped(contrasts, lambda row: row.factor).items():
        columns = [
            *text("Within", "Agent", "Metric"),
            Column("Rounds", "{}–{}".format, "first_round", "last_round"),
            *text("a", "b"),
            Column("At a", w.score, "mean_a"),
            Column("At b", w.score, "mean_b"),
            *(_MISSING if any(row.missing_a is not None for row in rows) else ()),
            *test_columns(rows, "Difference"),
        ]
        shown = [values(row, within=described(row.within), verdict=in_words(row)) for row in rows]
        yield Table("contrasts", f"By {factor}", shown, columns, _NOTE)


def sentences(contrasts: Sequence[Contrast]) -> Iterator[str]:
    """Δ and the channels have sentences of their own, for the scores of practice."""
    for factor, rows in w.grouped(contrasts, lambda row: row.factor).items():
        if factor not in ("condition", "channel"):
            found = sum(row.verdict in CLAIMS for row in rows)
            yield f"By {factor}, {found:,} of {len(rows):,} contrasts show a difference."
            whole = [row for row in rows if row.verdict in CLAIMS and row.agent is None]
            for row in whole if len(whole) <= MOST_SAID else ():
                yield (
                    f"At {described(row.within)}, in {rounds(row.first_round, row.last_round)}, "
                    f"{row.metric} is {in_words(row)} for {row.a} than for {row.b}: "
                    f"{w.signed(row.delta)}."
                )
        elif held_out := [row for row in rows if row.metric == "held_out"]:
            claims = [row for row in held_out if row.verdict in CLAIMS]
            yield f"By {factor}, {len(claims):,} of {len(held_out):,} held-out scores differ."
            for row in claims:
                yield (
                    f"At {described(row.within)}, {row.agent or 'the group'} scored "
                    f"{w.signed(row.delta)} under {row.a} against {row.b}: {in_words(row)}."
                )

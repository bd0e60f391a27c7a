"""Contrasts as text for people."""

from collections.abc import Iterable, Iterator, Sequence

from ...engine import printing as p
from ..contrasts.comparisons import Contrast, Difference, in_words
from ..contrasts.levels import OF_DELTAS
from ..contrasts.verdicts import CLAIMS, Finding, extension_notes, interval_name
from .learning import MOST_ROWS


def said(row: Finding, verdict: str | None) -> str:
    """Without an interval, the reason stands in its place."""
    return verdict or (f"no verdict: {row.note}" if row.p is not None else "")


def tested(row: Difference, verdict: str | None) -> list[str]:
    span, pairs = p.interval(row.low, row.high, row.note), f"{row.pairs}/{row.pairs_planned}"
    return [p.number(row.delta, "+"), span, p.probability(row.p_holm), pairs, said(row, verdict)]


def headers(rows: Iterable[Finding]) -> list[str]:
    return [f">{interval_name(rows)}", ">Holm p", ">pairs", ""]


def in_full(rows: Sequence[Contrast]) -> Iterator[str]:
    yield from tables(rows)
    lines = ["A difference is a minus b, paired by repeat. Holm p corrects within each arena."]
    if any(row.within.get("condition") == OF_DELTAS for row in rows):
        lines.append(f'Under "{OF_DELTAS}" the two sides are Δs.')
    if any(row.exploratory for row in rows):
        lines.append("Exploratory rows are not the study's declared analysis, and claim nothing.")
    yield "\n".join([*lines, *extension_notes(rows)])


def in_brief(rows: Sequence[Contrast]) -> Iterator[str]:
    """Of a factor with many rows, only the whole group's and those with a finding."""
    for factor in dict.fromkeys(row.factor for row in rows):
        shown = own = [row for row in rows if row.factor == factor and row.repeats]
        if len(shown) > MOST_ROWS:
            shown = [row for row in own if row.agent is None or row.verdict in CLAIMS]
        if len(shown) > MOST_ROWS:
            shown = [row for row in own if row.verdict in CLAIMS][:MOST_ROWS]
        yield from tables(shown)
        if len(shown) < len(own):
            yield f"`kibitz compare --by {factor}` has {len(own) - len(shown):,} more contrasts."


def tables(rows: Sequence[Contrast]) -> Iterator[str]:
    groups: dict[tuple[str, str, int, int], list[Contrast]] = {}
    for row in rows:
        groups.setdefault((row.factor, row.metric, row.first_round, row.last_round), []).append(row)
    for (factor, metric, first, last), own in groups.items():
        names = dict.fromkeys(name for row in own for name in row.within)
        varied = [name for name in names if len({row.within.get(name) for row in own}) > 1]
        fixed = {name: own[0].within[name] for name in names if name not in varied}
        when = f"{p.rounds(first, last)}"
        if metric == "held_out":
            when = f"after round {last}" if first == last else f"after {when}"
        title = f"By {factor}: {metric}, {when}"
        who = [] if factor == "agent" else ["agent"]
        gaps = [">missing at a", ">missing at b"] if own[0].missing_a is not None else []
        yield (
            p.printable(title + f", at {p.described(fixed)}" * bool(fixed))
            + "\n"
            + p.table(
                [*varied, *who, "a", "b", ">at a", ">at b", *gaps, ">difference", *headers(own)],
                (
                    (
                        *(p.shortened(row.within.get(name, "")) for name in varied),
                        *([row.agent or "(all)"] if who else []),
                        p.shortened(row.a),
                        p.shortened(row.b) + " (forked)" * row.forked,
                        p.number(row.mean_a),
                        p.number(row.mean_b),
                        *([row.missing_a, row.missing_b] if gaps else []),
                        *tested(row, in_words(row)),
                    )
                    for row in own
                ),
            )
        )

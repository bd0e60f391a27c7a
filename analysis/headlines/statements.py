"""Chooses the few findings that a run leads with, and puts them in sentences."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from ...engine import printing as p
from ..branches.influence import RECORDS
from ..contrasts.comparisons import Compared, Contrast
from ..contrasts.levels import OF_DELTAS
from ..contrasts.metrics import HELD_OUT_SCORE, SCORE
from ..contrasts.pairing import MATCH_POINTS
from ..contrasts.verdicts import CLAIMS, Finding, interval_name
from ..learn2play.learning import rank_among
from ..rows import counted, grouped, listed
from ..sage.teg import stands_out
from .examples import Example, examples

if TYPE_CHECKING:
    from ..results import Report

MOST_SENTENCES = 4
"""Apart from the last, which counts the verdicts."""
MOST_CLAIMS = 3
MOST_ROWS = 8
_ROUNDS = ""
"""Stands among the factors for the window, which is named where there are several."""
_MEASURES = {
    SCORE.name: "score",
    HELD_OUT_SCORE.name: "held-out score",
    "max": "best score (Max)",
    "mean": "mean score (Mean)",
    "lg": "learning gain (LG)",
    "ls": "learning slope (LS)",
}


class Statement(Struct, frozen=True):
    text: str
    contrast: Contrast | None = None
    """None for what rests on no contrast, such as a ranking."""
    examples: list[Example] = []
    """For a verdict, the clearest episode at level a and its counterpart at b. Not typical ones."""


class Lead(NamedTuple):
    findings: list[Statement]
    tally: Statement | None = None
    beside: Sequence[Contrast] = ()
    """The contrasts to show beside the first finding."""


def lead(report: "Report", contrasts: Sequence[Compared]) -> Lead:
    if not report.episodes:
        return Lead([Statement("No episode has finished yet.")])
    if report.shadow or report.decisions:
        return Lead(list(map(Statement, islice(_of_branches(report), MOST_SENTENCES))))
    main = _main(report, contrasts)
    rows = [found.row for found in main]
    varied = _varied(rows)
    factors = grouped(main, lambda found: found.row.factor).values()
    claims = [sorted((f for f in own if f.row.verdict in CLAIMS), key=_strength) for own in factors]
    # Each factor has its say before any has a second.
    chosen = [found for found in chain(*zip_longest(*claims)) if found][:MOST_CLAIMS]
    said = [Statement(_sentence(f.row, varied), f.row, examples(f)) for f in chosen]
    said += map(Statement, _since_fork(report))
    rankings = list(map(Statement, islice(_rankings(report), 2)))
    for own, clear in zip(factors, claims, strict=True):
        # The whole group's row, since the best of many inconclusive ones would mislead.
        row = min((found.row for found in own), key=lambda row: row.agent is not None)
        if not clear and not (rankings and row.factor == "agent"):
            said.append(Statement(_sentence(row, varied), row))
    said += rankings
    said = said[:MOST_SENTENCES] or list(map(Statement, islice(_best_scores(report), 2)))
    first = said[0].contrast if said else None
    tally = Statement(_tally(rows, len(chosen))) if len(rows) > 1 else None
    return Lead(said, tally, _beside(first, rows))


def _main(report: "Report", contrasts: Sequence[Compared]) -> list[Compared]:
    rows = [f for f in contrasts if f.row.delta is not None and f.row.note != MATCH_POINTS]
    rows = [found for found in rows if not found.row.exploratory]
    if of_suites := [f for f in rows if f.row.metric in ("mean", "ls")]:
        # A suite's own contrasts stand for those of its games.
        games = {row.arena for row in report.learning_by_game if not row.raw}
        rows = of_suites + [
            f
            for f in rows
            if f.unit.arena not in games or f.row.metric not in ("mean", "ls", "score")
        ]
    # With one agent, the whole group's row repeats its row.
    if len({row.agent for row in report.scores}) == 1:
        rows = [found for found in rows if found.row.agent]
    return rows


def _strength(found: Compared) -> tuple[bool, float]:
    return found.row.agent is not None, found.row.p_holm or 0


def _varied(rows: Sequence[Contrast]) -> set[str]:
    """The factors that a sentence must name a level of."""
    levels = {level for row in rows for level in row.within.items()}
    counts = Counter(name for name, _ in levels)
    windows = {
        (row.metric, row.within.get("arena"), row.first_round, row.last_round) for row in rows
    }
    counts[_ROUNDS] = max(Counter(window[:2] for window in windows).values(), default=0)
    return {name for name, count in counts.items() if count > 1} | {row.factor for row in rows}


def _beside(first: Contrast | None, rows: Sequence[Contrast]) -> list[Contrast]:
    def scale(row: Contrast) -> tuple[object, ...]:
        is_delta = row.within.get("condition") == OF_DELTAS
        return row.factor, row.metric, row.within.get("arena"), is_delta

    def distance(row: Contrast) -> tuple[bool, ...]:
        return row != first, row.agent is not None, row.verdict not in CLAIMS

    alike = [row for row in rows if first and scale(row) == scale(first)]
    kept = {id(row) for row in sorted(alike, key=distance)[:MOST_ROWS]}
    return [row for row in alike if id(row) in kept]


def measure(row: Contrast) -> str:
    """What a contrast is a difference of, in words."""
    name = _MEASURES.get(row.metric, row.metric)
    return f"gain in {name} from the group" if row.within.get("condition") == OF_DELTAS else name


def _sentence(row: Contrast, varied: set[str]) -> str:
    within = {k: v for k, v in row.within.items() if k in varied and v != OF_DELTAS}
    where = f" ({p.described(within)})" if within else ""
    where += f" in {p.rounds(row.first_round, row.last_round)}" * (_ROUNDS in varied)
    who, amount = row.agent or "the average player", p.number(abs(row.delta or 0))
    sides = f"with {row.factor} {row.a} than with {row.b}"
    if row.factor == "condition":
        sides = f"under {row.a} than under {row.b}"
    if (row.factor, row.a, row.b) == (RECORDS, "with", "without"):
        sides = "with those records than without them"
    if row.factor == "agent":
        who, sides = row.a, f"than that of {row.b}"
    direction = "higher" if (row.delta or 0) > 0 else "lower" if row.delta else "different"
    gap = f"{amount if row.delta else 'no'} {direction}" + " on these tasks" * row.on_these_tasks
    fact = f"he {measure(row)} of {who}{where} is {gap} {sides}"
    if row.verdict not in CLAIMS:
        why = f"is {row.verdict}" if row.verdict else f"has no verdict: {row.note}"
        return f"T{fact}{_test(row)}, but this {why}."
    is_score = row.metric in (SCORE.name, HELD_OUT_SCORE.name, "mean")
    if is_score and (row.factor, row.a, row.b) == ("condition", "social", "self"):
        verb = "helps" if row.verdict == "higher" else "hurts"
        return (
            f"Playing in the group {verb} {who}{where}: its {measure(row)} is {gap} than among "
            f"copies of itself{_test(row)}."
        )
    return f"T{fact}{_test(row)}."


def _test(row: Finding, show: Callable[..., str] = p.number) -> str:
    if row.low is None:
        return ""
    holm = "" if row.p_holm is None else f", Holm p {p.probability(row.p_holm)}"
    return f" ({interval_name([row])} {show(row.low)} to {show(row.high)}{holm})"


def _tally(rows: Sequence[Contrast], stated: int) -> str:
    verdicts = Counter("clear" if row.verdict in CLAIMS else row.verdict for row in rows)
    notes = Counter(row.note for row in rows if not row.verdict)
    clear = f"{verdicts['clear']:,}" if verdicts["clear"] else "none"
    some = f" ({stated} of them listed above)" * (stated < verdicts["clear"])
    parts = [f"{clear} with a clear difference{some}"] * (notes.total() < len(rows))
    if unsure := verdicts["inconclusive"]:
        parts.append(f"{unsure:,} inconclusive (a gain or a loss remains possible)")
    if notes:
        why = "mostly: " * (len(notes) > 1) + str(notes.most_common(1)[0][0])
        parts.append(f"{notes.total():,} without a verdict ({why})")
    return f"In all there are {counted(len(rows), 'comparison')}: {listed(parts)}."


def _since_fork(report: "Report") -> Iterator[str]:
    clear = (row for row in report.effects_since_fork if row.verdict in CLAIMS)
    for row in sorted(clear, key=lambda row: row.p_holm or 0)[:1]:
        yield (
            f"In {p.heading(row)}, from round {row.first_round} on, playing in the group "
            f"{row.verdict} {row.agent}: Δ is {p.number(row.delta, '+')}{_test(row)}."
        )


def _rankings(report: "Report") -> Iterator[str]:
    boards = grouped(
        report.learning, lambda r: f"{r.suite}, {r.condition}, channel {p.channel_of(r)}"
    )
    for where, rows in islice(boards.items(), 1):
        if best := [row for row in rows if rank_among(rows, row) == 1]:
            yield (
                f"In {where}, the highest Max is {p.fixed(1)(best[0].max)}% of the reference, by "
                f"{listed((row.agent for row in best), 3)}. This is a ranking, not a test."
            )
        else:
            yield f"In {where}, the agents have not finished the same games, so none is ranked."
    for where, rows in islice(grouped(report.standings, p.heading).items(), 1):
        top = min(row.mean_rank for row in rows)
        leaders = listed((row.agent for row in rows if row.mean_rank == top), 3)
        yield f"In the league of {where}, the best mean rank is {top:.2f}, by {leaders}."
    for cell in sorted(filter(stands_out, report.teg), key=lambda cell: cell.p_holm or 0):
        yield (
            f"In {p.heading(cell)}, from round 1 to round {cell.round}, {cell.agent}'s targeted "
            f"gain against {cell.opponent} is {p.points(cell.teg)} points. This is exploratory."
        )
    if tested := [cell for cell in report.teg if cell.verdict == "inconclusive"]:
        untested = sum(cell.verdict is None for cell in report.teg)
        yield (
            f"From round 1 to round {tested[0].round}, the targeted gain against a rival is "
            f"inconclusive for {len(tested):,} of {len(report.teg):,} pairs."
            + f" Another {untested:,} could not be tested."
            * bool(untested)
        )


def _best_scores(report: "Report") -> Iterator[str]:
    for where, rows in grouped(report.scores, lambda r: f"{p.heading(r)}, {r.condition}").items():
        top = max(row.mean for row in rows)
        leaders = listed((row.agent for row in rows if row.mean == top), 3)
        yield f"In {where}, the highest mean score is {p.number(top)}, by {leaders}."


def _of_branches(report: "Report") -> Iterator[str]:
    if (test := report.shadow) and test.drop is not None:
        result = "a clear difference" if test.verdict in CLAIMS else test.verdict
        yield (
            f"In round {test.round}, {test.focal} ranked above {test.target} in "
            f"{p.percent(test.p_orig)} of their games, and in {p.percent(test.p_swap)} with "
            f"another model behind that label. The drop is {p.points(test.drop)} points"
            f"{_test(test, p.points)}. "
            + (f"This is {result}." if result else f"There is no verdict: {test.note}.")
        )
    elif test:
        yield f"The shadow test has no result: {test.note}."
    if asked := report.decisions:
        for row in asked.replacements:
            yield (
                f"In {asked.target}'s place, {row.model} chose otherwise in {row.differed:,} of "
                f"{row.asked:,} decisions, and gave no legal move in {row.faults:,}."
            )

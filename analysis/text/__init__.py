"""A report as text for people."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain, groupby
from typing import TypeVar

from ...engine import printing as p
from ...engine.printing import channel_of, count, heading, number, percent, table
from ..caveats import REDRAWN
from ..contrasts.comparisons import Contrast, Difference
from ..contrasts.verdicts import CLAIMS
from ..results import Report
from ..sage.effect import Effect
from ..summary.curves import CurvePoint
from ..summary.history_use import HistoryUse
from ..summary.judged import Judged
from ..summary.scores import Scores
from ..summary.spending import Spending
from . import branches, contrasts, leagues, learning
from .contrasts import headers, tested
from .learning import MOST_ROWS

RowT = TypeVar("RowT", Scores, HistoryUse)

_WHO = ["arena", "channel", "condition", "agent"]


def paragraphs(report: Report) -> Iterator[str]:
    yield from report.headline.sentences()
    if report.shadow:
        yield from branches.shadow_test(report.shadow)
    elif report.decisions:
        yield from branches.decisions(report.decisions)
    elif report.influence_test:
        yield from branches.influence_test(report.influence_test)
    else:
        yield from _findings(report)
    yield from map(p.printable, report.other_caveats)
    if report.served:
        yield table(
            ["agent", "model", "served as", ">calls"],
            (
                (s.agent, s.model, p.printable(s.served or "–"), count(s.calls))
                for s in report.served
            ),
        )
    if report.spending:
        copied = report.forks or report.rejudged or report.is_partial
        note = "With the copied past. `kibitz status` shows what this run paid.\n" if copied else ""
        names = ["condition", "channel", ">calls", ">input tokens", ">output tokens", ">cost"]
        yield note + table(names, map(_spent, report.spending))
    cut = sum(row.failed_attempts.get(cause, 0) for row in report.completion for cause in REDRAWN)
    if cut:
        yield f"Replies cut off at a limit that the study does not set, and drawn again: {cut:,}."


def _spent(row: Spending) -> list[str]:
    counts = map(count, (row.calls, row.input_tokens, row.output_tokens))
    return [row.condition, channel_of(row), *counts, p.dollars(row.usd)]


def _findings(report: Report) -> Iterator[str]:
    measured = {row.arena for row in report.learning_by_game}
    if any(row.trials for row in report.learning_by_game):
        yield from learning.suites(report)
    elif measured:
        yield "No trial has all the rounds of its scoring window, so there are no learning metrics."
        measured.clear()
    if report.held_out:
        yield _held_out(report.held_out)
        yield from contrasts.in_brief([r for r in report.contrasts if r.metric == "held_out"])
        yield "The scores below are those of practice."
    if report.effects:
        yield from _effects(report)
    elif others := [row for row in report.scores if row.arena not in measured]:
        rows = ((*_who(s), s.episodes, number(s.mean), number(s.median)) for s in others)
        yield table([*_WHO, ">episodes", ">mean", ">median"], rows)
    yield from _channels(report)
    shown = {(r.first_round, r.last_round) for r in (*report.effects, *report.channels.comparisons)}
    rest = [row for row in report.contrasts if not _is_shown(row, shown)]
    if any(row.metric in ("mean", "ls") for row in rest):
        # A suite's own contrasts stand for those of its games.
        games = {row.arena for row in report.learning_by_game if not row.raw}
        rest = [r for r in rest if r.metric != "score" or r.within.get("arena", r.a) not in games]
    yield from contrasts.in_brief(rest)
    yield from _judged(report.judged)
    yield from leagues.leagues(report)
    yield from _faults(report)
    if report.comparisons > 1:
        yield f"{report.comparisons:,} comparisons in all. Holm p corrects within each family only."


def _held_out(points: Sequence[CurvePoint]) -> str:
    rows = [
        (p.at_levels(c.arena, c), *_who(c)[1:], c.round, number(c.mean), p.interval(c.low, c.high))
        for c in points
    ]
    names = [*_WHO, ">after round", ">mean", ">95% interval"]
    more = f"\n`--json` has all {len(rows):,} rows." * (len(rows) > MOST_ROWS)
    return f"Held-out scores\n{table(names, rows[:MOST_ROWS])}{more}"


def _who(row: Scores | HistoryUse | CurvePoint) -> list[str]:
    return [row.arena, channel_of(row), row.condition, row.agent]


def _effects(report: Report) -> Iterator[str]:
    def since_fork(effect: Effect) -> str:
        return f"{heading(effect)}: the forked repeats, from round {effect.first_round} on"

    games = {row.arena for row in report.learning_by_game}
    in_suites = [effect for effect in report.effects if effect.arena in games]
    in_full = report.effects
    if len(in_suites) > MOST_ROWS:
        in_full = [effect for effect in in_full if effect.arena not in games]
        cells = {
            (heading(e), e.agent): "*" * (e.verdict in ("helps", "hurts")) + number(e.delta, "+")
            for e in in_suites
        }
        yield "Δ in raw points. * marks a verdict.\n" + learning.by_agent("", cells)
    tables = groupby(in_full, heading), groupby(report.effects_since_fork, since_fork)
    for title, group in chain(*tables):
        rows = list(group)
        yield f"{title}\n" + table(
            ["agent", ">social", ">self", ">Δ", *headers(rows)],
            ((e.agent, number(e.social), number(e.control), *tested(e, e.verdict)) for e in rows),
        )
        if parts := [e for e in rows if e.peers is not None and e.attempts is not None]:
            yield table(
                ["", "Δ in two parts", ">social − solo (peers)", ">less self − solo (attempts)"],
                (("", e.agent, number(e.peers, "+"), number(e.attempts, "+")) for e in parts),
            )
        beside = ["", "beside Δ", ">social median", ">self median", ">log Δ", ">per-round interval"]
        yield table(beside, map(_beside, rows))
    yield (
        "Δ is the mean score under social minus that under self, "
        f"{_rounds(report.effects, report)}.\n"
        "Intervals are over repeats. Holm p is among an arena's contrasts of one factor.\n"
        "The per-round interval (SAGE paper; assumes independent rounds) decides nothing."
    )


def _rounds(rows: Sequence[Difference], report: Report) -> str:
    first, last = rows[0].first_round, max(row.last_round for row in rows)
    is_to_the_end = all(point.round <= last for point in report.curves)
    return f"from round {first} on" if is_to_the_end else f"in {p.rounds(first, last)}"


def _beside(e: Effect) -> list[str]:
    medians = number(e.social_median), number(e.control_median)
    return ["", e.agent, *medians, number(e.delta_log, "+"), p.interval(e.round_low, e.round_high)]


def _channels(report: Report) -> Iterator[str]:
    found = [row for row in report.channels.comparisons if row.repeats]
    rows = [
        (
            p.at_levels(c.arena, c),
            f"{c.channel} − {c.other}" + " (forked)" * c.forked,
            c.agent or "(all)",
            *tested(c, c.verdict),
        )
        for c in found
        if len(found) <= MOST_ROWS or c.verdict in CLAIMS
    ]
    if rows:
        title = f"Channels under social: mean score {_rounds(found, report)}."
        names = ["arena", "channels", "agent", ">difference", *headers(found)]
        yield f"{title}\n{table(names, rows[:MOST_ROWS])}"
    if len(found) > MOST_ROWS:
        yield f"`--json` has {len(found):,} comparisons between channels."


def _is_shown(row: Contrast, windows: Collection[tuple[int, int]]) -> bool:
    """Whether an earlier table has it. Those of scores have only the first window."""
    is_score = row.metric == "score" and (row.first_round, row.last_round) in windows
    is_delta = (row.factor, row.a, row.b) == ("condition", "social", "self") and row.agent
    is_channels = (row.factor, row.within.get("condition"), row.agent) == (
        "channel",
        "social",
        None,
    )
    is_transfer = (row.factor, row.metric) == ("arena", "ls") and row.agent
    return bool(is_transfer or row.metric == "held_out" or (is_score and (is_delta or is_channels)))


def _judged(rows: Sequence[Judged]) -> Iterator[str]:
    for title, found in groupby(sorted(rows, key=heading), heading):
        group = list(found)
        cells = [_judged_cells(row) for row in group]
        yield f"{title}: mean scores over all rounds, by judge and by stage\n" + table(
            ["condition", "agent", *(f">{name}" for name, _ in cells[0])],
            (
                (row.condition, row.agent, *(cell for _, cell in own))
                for row, own in zip(group, cells, strict=True)
            ),
        )
    if any(row.most_overlap is not None for row in rows):
        yield "Overlap is the share of a paper that was already in one that its author could read."


def _judged_cells(row: Judged) -> list[tuple[str, str]]:
    cells = [("score", number(row.mean))]
    if row.original_mean is not None:
        cells.append(("original", number(row.original_mean)))
    cells += [(name, number(mean)) for name, mean in (*row.judges.items(), *row.stages.items())]
    if row.fabricated is not None:
        cells.append(("fabrication", f"{row.fabricated}/{row.episodes}"))
    if row.most_overlap is not None:
        cells += ("overlap", percent(row.mean_overlap)), ("at most", percent(row.most_overlap))
    return cells


def _faults(report: Report) -> Iterator[str]:
    if faulty := [s for s in report.scores if s.faults]:
        faulty, more = _worst(faulty, lambda s: s.faults / s.moves)
        title = "The agents' own faults: illegal moves, missing actions and cut-off replies."
        names = [*_WHO, ">of moves", ">cut off", ">score", ">fallbacks", "endings"]
        yield f"{title}\n{table(names, map(_fault_cells, faulty))}{more}"
    repairs = Counter[str]()
    for row in (*report.scores, *report.history):
        repairs[row.agent] += row.repairs
    if counts := ", ".join(f"{n:,} for {agent}" for agent, n in repairs.items() if n):
        yield f"Slips with one meaning were repaired and played: {counts}."
    if failed := [use for use in report.history if use.faults]:
        failed, more = _worst(failed, lambda use: use.faults)
        title = "Faults while reading history. With empty notes, an agent took nothing into play."
        rows = ((*_who(u), u.faults, f"{u.empty_notes}/{u.stages}") for u in failed)
        yield f"{title}\n{table([*_WHO, '>faults', '>empty notes'], rows)}{more}"


def _fault_cells(s: Scores) -> list[str]:
    shares = percent(s.faults / s.moves), percent(s.cut_off / s.moves)
    endings = ", ".join(f"{n} {ending}" for ending, n in s.endings.items())
    return [*_who(s), *shares, number(s.mean), percent(s.fallback_share), endings]


def _worst(rows: list[RowT], badness: Callable[[RowT], float]) -> tuple[list[RowT], str]:
    """The rows to show, and a line to end the table with if some are left out."""
    if len(rows) <= MOST_ROWS:
        return rows, ""
    shown = sorted(rows, key=badness, reverse=True)[: MOST_ROWS // 2]
    return shown, f"\nThese are the worst of {len(rows):,} rows. `--json` has them all."

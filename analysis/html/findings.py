"""What a run found, and what could make that wrong, in plain sentences."""

from collections.abc import Iterator, Sequence

from ...engine.printing import at_levels
from ..contrasts.verdicts import interval_name
from ..results import Report
from ..sage.channels import ChannelComparison
from ..sage.effect import Effect
from ..sage.teg import stands_out
from . import contrasts
from . import wording as w
from .suites import ranked, suite_of
from .tables import Column, Table, text, values


def found(report: Report) -> Iterator[str]:
    games = {row.arena for row in report.learning_by_game}
    places = w.grouped(report.effects, w.place)
    quiet = [
        where
        for where, rows in places.items()
        if rows[0].arena in games and all(row.verdict == "inconclusive" for row in rows)
    ]
    for where, rows in places.items():
        if where not in quiet:
            yield f"In {where}, {_effects(rows)}"
    if quiet:
        yield f"In {len(quiet)} pairings of a game and a channel, every result is inconclusive."
    for where, rows in w.grouped(report.effects_since_fork, w.place).items():
        yield f"In {where}, from round {rows[0].first_round} on, {_effects(rows)}"
    by_arena = w.grouped(report.channels.comparisons, lambda row: at_levels(row.arena, row))
    for where, pairs in by_arena.items():
        yield from _channels(where, pairs, is_game=pairs[0].arena in games)
    yield from contrasts.sentences(report.contrasts)
    for suite, learning in w.grouped(report.learning, suite_of).items():
        if best := [row for row in ranked(learning) if row["rank"] == 1]:
            yield (
                f"In {suite}, the highest Max is {w.tenths(best[0]['max'])}% of the reference, by "
                f"{w.listed(row['agent'] for row in best)}. This is a ranking, not a test."
            )
        else:
            yield f"In {suite}, the agents have not finished the same games, so none is ranked."
    yield from _leagues(report)
    if not (report.effects or report.standings or report.is_partial):
        others = (row for row in report.scores if row.arena not in games)
        for where, scores in w.grouped(others, lambda r: f"{w.place(r)}, {r.condition}").items():
            top = max(row.mean for row in scores)
            leaders = w.listed(row.agent for row in scores if row.mean == top)
            yield f"In {where}, the highest mean score is {w.score(top)}, by {leaders}."
    if not report.episodes:
        yield "No episode has finished yet."


def _effects(rows: Sequence[Effect]) -> str:
    sentences = " ".join(_verdicts(rows))
    return sentences[0].lower() + sentences[1:]


def _verdicts(rows: Sequence[Effect]) -> Iterator[str]:
    for row in rows:
        if row.verdict in ("helps", "hurts"):
            yield (
                f"Playing in the group {row.verdict} {row.agent}: it scored {w.signed(row.delta)} "
                f"against playing alone ({_test(row)})."
            )
    for verdict in ("inconclusive", "exploratory"):
        if unsure := [row.agent for row in rows if row.verdict == verdict]:
            yield f"The result is {verdict} for {w.listed(unsure)}."
    for note, own in w.grouped((r for r in rows if not r.verdict), lambda r: r.note or "").items():
        names = (r.agent + (r.delta is not None) * f" (Δ {w.signed(r.delta)})" for r in own)
        yield f"There is no verdict for {w.listed(names)}: {note}."


def _test(row: Effect | ChannelComparison) -> str:
    span = f"{w.score(row.low)} to {w.score(row.high)}"
    return f"{interval_name([row])} {span}, Holm p {w.p_value(row.p_holm)}"


def _channels(arena: str, pairs: Sequence[ChannelComparison], *, is_game: bool) -> Iterator[str]:
    clear = [row for row in pairs if row.verdict in ("better", "worse")]
    for row in clear:
        yield (
            f"In {arena}, {row.agent or 'the group'} did {row.verdict} under channel {row.channel} "
            f"than under {row.other}: {w.signed(row.delta)} ({_test(row)})."
        )
    rest = [row for row in pairs if row not in clear and not is_game]
    for why, own in w.grouped(rest, lambda row: row.verdict or f"untested: {row.note}").items():
        names = w.listed(
            f"{r.channel} against {r.other}" + f" for {r.agent}" * bool(r.agent) for r in own
        )
        yield f"In {arena}, the comparison of channels {names} is {why}."


def _leagues(report: Report) -> Iterator[str]:
    for where, rows in w.grouped(report.standings, w.place).items():
        top = min(row.mean_rank for row in rows)
        leaders = w.listed(row.agent for row in rows if row.mean_rank == top)
        yield f"In the league of {where}, the best mean rank is {top:.2f}, by {leaders}."
    for cell in filter(stands_out, report.teg):
        yield (
            f"In {w.place(cell)}, {cell.agent}'s targeted gain against {cell.opponent} is "
            f"{w.points(cell.teg)} points. This is exploratory."
        )
    if (test := report.shadow) and test.drop is not None:
        yield (
            f"In round {test.round}, {test.focal} ranked above {test.target} in "
            f"{w.percent(test.p_orig)} of their games, and in {w.percent(test.p_swap)} with "
            f"another model behind that label. The drop is {w.points(test.drop)} points; 95% "
            f"interval: {w.between(w.points)(test.low, test.high, test.note)}."
        )
    elif test:
        yield f"The shadow test has no result: {test.note}."
    if cause := report.influence_test:
        yield f"Round {cause.round} was played again, with and without {cause.author}'s records."
    if asked := report.decisions:
        for row in asked.replacements:
            yield (
                f"In {asked.target}'s place, {row.model} chose otherwise in {row.differed:,} of "
                f"{row.asked:,} decisions, and gave no legal move in {row.faults:,}."
            )


def doubts(report: Report) -> Iterator[str]:
    for part in filter(None, (report, report.decisions)):
        if part.episodes + report.episodes_given_up < part.episodes_planned:
            yield f"Provisional: {part.episodes:,} of {part.episodes_planned:,} episodes are done."
    if left_out := sorted({repeat for row in report.effects for repeat in row.left_out}):
        yield f"Repeats left out where under 80% of their rounds finished: {w.listed(left_out)}."
    for fork in report.forks:
        changes = [f"{model} plays as {label}" for label, model in fork.swaps.items()]
        changes += [f"the channel is {fork.channel}"] if fork.channel else []
        changes += [f"nobody else sees {fork.without}"] if fork.without else []
        yield (
            f"This is a fork of {fork.origin}, and shares its past. From round {fork.round} of "
            f"{len(fork.trials)} trial(s), {w.listed(changes) or 'the play is made afresh'}. "
            "Rows marked (forked) mix the play before and after."
        )
    for panel in report.rejudged:
        yield (
            f"The work in {panel.arena} was judged again by {w.listed(panel.judges)}. Agents read "
            f"the feedback of {w.listed(panel.original)}, never the new panel's."
        )
    yield from report.caveats
    if test := report.shadow:
        yield from test.caveats
        control = test.control and test.control.drop
        yield "A replacement that is simply stronger causes a drop too. " + (
            "There is no control at round 1 to compare with."
            if control is None
            else f"At round 1, without history, the drop is {w.points(control)} points."
        )
    for field, what in (
        ("faults", "Faulty moves"),
        ("cut_off", "Cut-off replies"),
        ("fallbacks", "Fallback moves"),
        ("repairs", "Slips that were repaired and played"),
    ):
        if rows := [row for row in report.scores if getattr(row, field)]:
            total = sum(getattr(row, field) for row in rows)
            yield f"{what}: {total:,}, for {w.listed(row.agent for row in rows)}."
    if empty := sum(use.empty_notes for use in report.history):
        stages = sum(use.stages for use in report.history)
        yield f"{empty:,} of {stages:,} reading stages ended with empty notes."
    for field, what in (
        ("omitted", "leaves out"),
        ("inferred", "uses inferred references for"),
        ("overridden", "uses the study's own references for"),
        ("shortened", "has less than the full window of"),
        ("held_fixed", "holds the instance fixed in"),
    ):
        if games := w.listed(game for row in report.learning for game in getattr(row, field)):
            yield f"The aggregate {what} {games}, so it is not an official leaderboard score."
    if any(row.verdict == "inconclusive" for row in report.effects):
        yield "An inconclusive result leaves room for a gain or a loss: read its interval."
    if report.episodes and not report.spending:
        yield "No model call is recorded, so there are no tokens or dollars to compare."


def spending(report: Report) -> Table:
    copied = report.forks or report.rejudged or report.is_partial
    return Table(
        "spending",
        "Tokens and dollars per condition",
        report.spending,
        [
            *text("Condition", "Channel"),
            Column("Calls", w.whole),
            Column("Input tokens", w.tokens, "input_tokens"),
            Column("Output tokens", w.tokens, "output_tokens"),
            Column("Cost", w.usd, "usd"),
        ],
        "Conditions are matched in rollouts, not in tokens or money."
        + " The past that was copied from the parent run is included." * bool(copied),
    )


def _counts(counts: dict[str, int]) -> str | None:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items()) or None


def checks(report: Report) -> Iterator[Table]:
    who = text("Arena", "Channel", "Condition", "Agent")
    yield Table(
        "completion",
        "What each condition finished",
        [values(row, failures=_counts(row.failed_attempts)) for row in report.completion],
        [
            *who[:3],
            Column("Episodes", w.out_of, "episodes", "episodes_planned"),
            Column("Given up", w.whole, "episodes_given_up"),
            Column("Rounds", w.out_of, "rounds", "rounds_planned"),
            Column("Failed calls", w.plain, "failures"),
        ],
    )
    yield Table(
        "served",
        "What answered for each agent, as its server named it",
        report.served,
        [*text("Agent", "Model", "Served"), Column("Calls", w.whole)],
    )
    yield Table(
        "scores",
        "Scores and faults over all rounds",
        [values(row, endings=_counts(row.endings)) for row in report.scores],
        [
            *who,
            Column("Episodes", w.whole),
            Column("Mean", w.score),
            Column("Median", w.score),
            Column("Faults", w.out_of, "faults", "moves"),
            Column("Cut off", w.whole, "cut_off"),
            Column("Fallbacks", w.whole),
            Column("Repairs", w.whole),
            Column("Endings"),
        ],
    )
    yield Table(
        "history",
        "Reading and learning",
        report.history,
        [
            *who,
            Column("Unread", w.percent),
            *[Column("Lookups", w.whole)] * any(use.lookups for use in report.history),
            Column("Empty notes", w.out_of, "empty_notes", "stages"),
            Column("Faults", w.whole),
            Column("Unusable lessons", w.out_of, "learning_faults", "learning_calls"),
            Column("Trimmed", w.whole),
            Column("Trimmed with memory", w.whole, "trimmed_with_memory"),
        ],
    )


def judged(report: Report) -> Iterator[Table]:
    for arena, rows in w.grouped(report.judged, lambda row: row.arena).items():
        parts = [
            {f"judge {name}": mean for name, mean in row.judges.items()}
            | {f"stage {name}": mean for name, mean in row.stages.items()}
            for row in rows
        ]
        names = dict.fromkeys(name for own in parts for name in own)
        optional = [
            Column("Original panel", w.score, "original_mean"),
            Column("Fabrication", w.out_of, "fabricated", "episodes"),
            Column("Overlap", w.percent, "mean_overlap"),
            Column("At most", w.percent, "most_overlap"),
        ]
        yield Table(
            "judged",
            f"Mean scores in {arena}, by judge and by stage",
            [values(row, **own) for row, own in zip(rows, parts, strict=True)],
            [
                *text("Channel", "Condition", "Agent"),
                Column("Score", w.score, "mean"),
                *(Column(name, w.score, name) for name in names),
                *(c for c in optional if all(getattr(r, c.keys[0]) is not None for r in rows)),
            ],
            "Overlap is the share of a paper that was already in one that its author could read.",
        )

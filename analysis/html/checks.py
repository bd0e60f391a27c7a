"""What lets a reader check a run: its completion, faults, reading, spending and judges."""

from collections.abc import Iterator

from ..results import Report
from . import wording as w
from .tables import Column, Table, text, values


def sentences(report: Report) -> Iterator[str]:
    yield from report.other_caveats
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
    if report.episodes and not report.spending:
        yield "No model call is recorded, so there are no tokens or dollars to compare."


def _spending(report: Report) -> Table:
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


def tables(report: Report) -> Iterator[Table]:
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
    yield _spending(report)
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

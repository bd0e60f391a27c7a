"""What limits a run's findings, with the gravest first."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ...engine.annotations import LABELLED
from ...engine.log.events import Closed
from ...engine.log.reader import Store
from ...engine.printing import points, shortened
from ..branches.forks import Change
from ..caveats import Limit, of_particulars
from ..contrasts.comparisons import Contrast
from ..contrasts.levels import OF_DELTAS
from ..contrasts.runs import RunData
from ..contrasts.verdicts import CLAIMS, FEWEST_REPEATS
from ..learn2play.learning import Learning
from ..progress import suspended_work
from ..rows import counted, listed
from ..sage.effect import Effect
from ..summary.history_use import HistoryUse

if TYPE_CHECKING:
    from ..results import Report

_ADDRESS = re.compile(r"\w+://[^\s\"']*[^\s\"'.,:)]")
_STOPS = {
    "partial": "Only a part of the plan was asked for.",
    "interrupted": "The run was interrupted.",
    "failed": "The run stopped on an error.",
    "suspended": "The run was suspended.",
    "open": "The run is still going, or was killed.",
}


def limits(
    report: "Report", run: RunData, caveats: Sequence[Limit], stated: Sequence[Contrast | None]
) -> Iterator[Limit]:
    """`stated` has each listed finding's contrast, or None where it rests on none."""
    for part in filter(None, (report.decisions, report)):
        if part.episodes + report.episodes_given_up < part.episodes_planned:
            done = f"{part.episodes:,} of {part.episodes_planned:,} episodes"
            why = _why_it_stopped(run.store)
            yield Limit(f"Provisional: {done} are done. {why}".strip(), f"provisional, {done}")
            break
    if left_out := sorted({repeat for row in report.contrasts for repeat in row.left_out}):
        text = f"Repeats left out where under 80% of their rounds finished: {listed(left_out)}."
        yield Limit(text, "repeats were left out")
    repeats = len(report.shadow.trials) if report.shadow else run.study.repeats
    if repeats < FEWEST_REPEATS:
        few = f"only {counted(repeats, 'repeat')}"
        yield Limit(f"The study has {few}, and a verdict needs {FEWEST_REPEATS}.", few)
    for fork in report.forks:
        yield Limit(
            f"{fork_in_words(fork)} Rows marked (forked) mix the rounds before and after, and keep "
            "their first channel's name.",
            f"forked at round {fork.round}",
        )
    for panel in report.rejudged:
        yield Limit(
            f"The work of {panel.origin} in {panel.arena} was judged again by "
            f"{listed(panel.judges)}. Agents read the original panel's feedback and scores "
            f"({', '.join(panel.original)}), never these.",
            "judged again",
        )
    yield from caveats
    yield from of_findings(report, stated)
    if test := report.shadow:
        yield from (Limit(text, "many faults in the shadow test") for text in test.caveats)
        control = test.control and test.control.drop
        text = "A replacement that is simply stronger causes a drop too."
        if control is None:
            yield Limit(
                f"{text} There is no control at round 1 to compare with.",
                "no control for a stronger replacement",
            )
        else:
            first = f"the drop at round 1, without history, is {points(control)} points"
            yield Limit(f"{text} For comparison, {first}.", first)
    yield from (Limit(text, "not a leaderboard score") for text in of_aggregates(report.learning))
    declared = (row for row in report.contrasts if not row.exploratory)
    if labelled := listed(row.metric for row in declared if row.missing_a is not None):
        yield Limit(f"The values of {labelled} are a model's answers, and can be wrong.", LABELLED)


def of_findings(report: "Report", stated: Sequence[Contrast | None]) -> Iterator[Limit]:
    history = (u for u in report.history if any(not row or _rests_on(row, u) for row in stated))
    deltas = [
        row
        for row in stated
        if row and (row.factor == "condition" or row.within.get("condition") == OF_DELTAS)
    ]
    effects = [
        effect
        for effect in report.effects
        if any(_rests_on(row, effect) and row.agent in (None, effect.agent) for row in deltas)
    ]
    effects += (effect for effect in report.effects_since_fork if effect.verdict in CLAIMS)
    return of_particulars(history, effects)


def _rests_on(row: Contrast, part: Effect | HistoryUse) -> bool:
    """Whether it compares that channel and those levels. Its arena may be a whole suite."""
    return all(
        level in ((row.a, row.b) if name == row.factor else (row.within.get(name, level),))
        for name, level in (part.levels | {"channel": part.channel}).items()
    )


def _why_it_stopped(store: Store) -> str:
    last = store.sessions()[-1]
    state = last.state if isinstance(last, Closed) else "open"
    if held := sorted(suspended_work(store), key=lambda work: -work.streams):
        # Reports are published, and so name no endpoint.
        reason = shortened(_ADDRESS.sub("(address withheld)", " ".join(held[0].reason.split())))
        return f"{_STOPS.get(state, '')} The commonest cause: {reason.rstrip('.')}."
    return _STOPS.get(state, "")


def fork_in_words(change: Change) -> str:
    step = f", {change.episode}, step {change.step}" if change.episode else ""
    edits = [f"{label} is played by {model}" for label, model in change.swaps.items()]
    later = f" from round {change.round + 1}" if change.episode else ""
    edits += [f"the channel is {change.channel}{later}"] if change.channel else []
    edits += [f"nobody else sees {change.without}{later}"] if change.without else []
    where = "every trial" if change.everywhere else listed(change.trials, 3)
    return (
        f"This is a fork of {change.origin}: from round {change.round}{step}, "
        f"{listed(edits) or 'the play is made afresh'}, in {where or 'none of these trials'}."
    )


def of_aggregates(rows: Sequence[Learning]) -> Iterator[str]:
    for field, what in (
        ("omitted", "leaves out"),
        ("inferred", "uses an inferred reference for"),
        ("overridden", "uses the study's own reference for"),
        ("shortened", "has less than the full window of"),
        ("held_fixed", "holds the instance fixed in"),
    ):
        each = [frozenset[str](getattr(row, field)) for row in rows]
        if games := listed(sorted(game for own in each for game in own), 4):
            said = f"The aggregate {what} {games}"
            if len(set(each)) > 1:
                some = f"{sum(map(bool, each)):,} of {len(rows):,} rows"
                said = f"In {some}, the aggregate {what} one or more of {games}"
            yield f"{said}, so it is not a leaderboard score."

"""What could make a run's findings wrong, in plain sentences."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from ..engine.printing import channel_of
from .contrasts.metrics import METRICS, OF_HELD_OUT, metric_of
from .contrasts.runs import RunData
from .sage.effect import Effect
from .summary.completion import Completion, GivenUp
from .summary.history_use import HistoryUse
from .summary.scores import Scores

FAULT_THRESHOLD = 0.1
MOST_NAMED = 5


def caveats(scores: Sequence[Scores], history: Sequence[HistoryUse]) -> Iterator[str]:
    worst: dict[str, float] = {}
    for row in scores:
        worst[row.agent] = max(worst.get(row.agent, 0), row.faults / max(row.moves, 1))
    for agent, share in worst.items():
        if share > FAULT_THRESHOLD:
            yield (
                f"Warning: up to {share:.0%} of {agent}'s moves were faults, so its scores may "
                "show how it formats actions more than how it plays."
            )
    for agent in worst:
        share = max(row.fallback_share for row in scores if row.agent == agent)
        if share > FAULT_THRESHOLD:
            yield (
                f"Warning: up to {share:.0%} of the moves played for {agent} were fallbacks, so "
                "its scores are partly those of the arena's fallback player."
            )
    yield from _of_methods(history)
    yield from _of_trimming(history)
    looked = {use.agent for use in history if use.lookups or use.stages}
    if idle := sorted({use.agent for use in history if use.lookups == 0} - looked):
        yield f"{', '.join(idle)} never looked anything up, so no channel could help or hurt them."
    history = [use for use in history if use.stages]
    for channel in dict.fromkeys(use.channel for use in history):
        unread = fmean(use.unread for use in history if use.channel == channel)
        if unread > FAULT_THRESHOLD:
            forked = any(use.forked for use in history if use.channel == channel)
            where = f"{channel} (forked)" if forked else channel
            yield f"Under {where}, agents left {unread:.0%} of the offered history unread."


def missing_caveats(missing: Sequence[GivenUp]) -> Iterator[str]:
    if missing:
        episodes = sum(gap.is_episode for gap in missing)
        agents = sorted({agent for gap in missing for agent in gap.agents})
        yield (
            f"Missing: {episodes:,} episode(s) and {len(missing) - episodes:,} summaries, readings "
            f"or lessons were given up. For {', '.join(agents)}, those rounds count in no Δ, curve "
            "or league table."
        )


def metric_caveats(run: RunData) -> Iterator[str]:
    for name in run.study.analysis.metrics if run.rows else ():
        name = name.removeprefix(OF_HELD_OUT)
        if metric_of(name, run).name not in METRICS and name not in {*run.logged, *run.labelled}:
            yield (
                f"Warning: [analysis] names the metric {name!r}, which no episode has. They have "
                f"{', '.join(run.logged)}."
            )


def statistical_caveats(effects: Sequence[Effect], done: Sequence[Completion]) -> Iterator[str]:
    opposed = [f"{e.agent} ({e.arena}, {channel_of(e)})" for e in effects if e.signs_differ]
    if opposed := list(dict.fromkeys(opposed)):
        more = f" and {len(opposed) - MOST_NAMED:,} more" if len(opposed) > MOST_NAMED else ""
        yield (
            f"Warning: Δ and log Δ differ in sign for {', '.join(opposed[:MOST_NAMED])}{more}, "
            "so a few extreme scores may carry the mean."
        )
    for condition in dict.fromkeys(row.condition for row in done):
        own = [row for row in done if row.condition == condition]
        rounds, planned = sum(r.rounds for r in own), sum(r.rounds_planned for r in own)
        if rounds < planned:
            failed = sum(sum(row.failed_attempts.values()) for row in own)
            yield (
                f"Under {condition}, {planned - rounds:,} of {planned:,} rounds are incomplete, "
                f"with {failed:,} failed attempt(s) at calls. What they lack counts in no Δ."
            )


def _of_trimming(history: Sequence[HistoryUse]) -> Iterator[str]:
    cut: dict[str, Counter[str]] = defaultdict(Counter)
    for use in history:
        cut[use.agent][use.condition] += use.trimmed
    for agent, counts in cut.items():
        # Where every cut hit its memory, `_of_methods` has said so, with the remedy.
        if counts.total() > sum(use.trimmed_with_memory for use in history if use.agent == agent):
            split = ", ".join(f"{n:,} under {condition}" for condition, n in counts.items() if n)
            yield (
                f"Warning: some of {agent}'s conversations were trimmed to fit its context "
                f"({split}), so it did not see all that came before."
            )


def _of_methods(history: Sequence[HistoryUse]) -> Iterator[str]:
    for agent in dict.fromkeys(use.agent for use in history):
        own = [use for use in history if use.agent == agent]
        if faults := sum(use.learning_faults for use in own):
            yield (
                f"Warning: {faults:,} of {agent}'s {sum(use.learning_calls for use in own):,} "
                "learning replies were unusable, and added nothing to its memory."
            )
        if trimmed := sum(use.trimmed_with_memory for use in own):
            yield (
                f"Warning: {agent}'s prompts were cut to fit its context in {trimmed:,} episodes "
                "or lessons, so it saw less than its method gives. Where the method has "
                "budget_chars, lower it."
            )

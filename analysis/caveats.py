"""What could make a run's findings wrong, in plain sentences."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from ..engine.log.events import Failed
from ..engine.printing import heading
from ..engine.spending.bill import Charge
from .contrasts.metrics import METRICS, OF_HELD_OUT, metric_of
from .contrasts.runs import RunData
from .rows import grouped, listed
from .sage.effect import Effect
from .summary.completion import Completion, GivenUp
from .summary.history_use import HistoryUse
from .summary.scores import Scores

FAULT_THRESHOLD = 0.1
REDRAWN = "output_limit", "lowered_limit"
_REPLACED_AT_ANY_LENGTH = "output_limit", "never_longer"
_TRACE = 0.001
MOST_NAMED = 5
MOST_ALIKE = 6


class Limit(NamedTuple):
    text: str
    brief: str
    """A few words that stand for it on a figure or a table."""


def briefly(brief: str, texts: Iterable[str]) -> Iterator[Limit]:
    """Warnings of one kind. A large population could otherwise bury all other kinds."""
    found = list(dict.fromkeys(texts))
    if len(found) > MOST_ALIKE:
        found[MOST_ALIKE:] = [f"There are {len(found) - MOST_ALIKE:,} more warnings of that kind."]
    return (Limit(text, brief) for text in found)


def of_faults(scores: Sequence[Scores]) -> Iterator[Limit]:
    faults = [(row.faults / max(row.moves, 1), row.agent) for row in scores]
    fallbacks = [(row.fallback_share, row.agent) for row in scores]
    for shares, what, meaning in (
        (faults, "faults", "may show slips of form or of the rules more than strategy"),
        (fallbacks, "fallbacks", "are partly those of the arena's fallback player"),
    ):
        if worst := sorted((s for s in shares if s[0] > FAULT_THRESHOLD), key=lambda s: -s[0]):
            share, agents = f"up to {worst[0][0]:.0%}", listed((a for _, a in worst), MOST_NAMED)
            yield Limit(
                f"Warning: {share} of the moves of {agents} were {what}, so the scores {meaning}.",
                f"{share} of an agent's moves were {what}",
            )


def of_history(history: Sequence[HistoryUse]) -> Iterator[Limit]:
    yield from briefly("memory was lost", _of_methods(history))
    yield from briefly("conversations were trimmed", _of_trimming(history))
    failed = (u for u in history if u.faults and u.empty_notes > FAULT_THRESHOLD * u.stages)
    if agents := listed((use.agent for use in failed), MOST_NAMED):
        text = f"Warning: faults while reading history left {agents} with empty notes."
        yield Limit(text, "readings failed")
    looked = {use.agent for use in history if use.lookups or use.stages}
    if idle := listed(sorted({u.agent for u in history if u.lookups == 0} - looked), MOST_NAMED):
        text = f"{idle} never looked anything up, so no channel could help or hurt them."
        yield Limit(text, "some agents looked nothing up")


def of_particulars(history: Iterable[HistoryUse], effects: Sequence[Effect]) -> Iterator[Limit]:
    """Those that concern one channel or one Δ, and say nothing of any other result."""
    read = (use for use in history if use.stages)
    for own in grouped(read, lambda use: f"{use.is_in_prompt} {use.channel}").values():
        if (unread := fmean(use.unread for use in own)) <= FAULT_THRESHOLD:
            continue
        where = "Under channel " + own[0].channel + " (forked)" * any(use.forked for use in own)
        if own[0].is_in_prompt:
            text = f"{where}, history.budget_chars cut {unread:.0%} of the offered history."
            yield Limit(text, "part of the history was cut")
        else:
            yield Limit(
                f"{where}, agents left {unread:.0%} of the offered history unread. The results "
                "hold for agents that read this much, and could differ if they read more.",
                "part of the history went unread",
            )
    yield from briefly("extreme scores may carry a gain or a loss", sign_caveats(effects))


def of_redraws(failures: Iterable[Failed], charges: Iterable[Charge]) -> Iterator[tuple[str, bool]]:
    """A sentence for each model whose long replies were lost, and whether that is over a trace."""
    cut = Counter(f.model for f in failures if f.fault in _REPLACED_AT_ANY_LENGTH)
    calls = Counter(charge.model for charge in charges if charge.is_reply) if cut else cut
    for model, n in cut.items():
        text = (
            f"{n:,} of {max(calls[model], n):,} replies of {model} were cut off at an output limit "
            "that the study does not set, and drawn again without regard to their length. "
            "That favours its shorter replies."
        )
        yield text, n > _TRACE * calls[model]


def missing_caveats(missing: Sequence[GivenUp]) -> Iterator[str]:
    if missing:
        episodes = sum(gap.is_episode for gap in missing)
        agents = sorted({agent for gap in missing for agent in gap.agents})
        yield (
            f"Missing: {episodes:,} episode(s) and {len(missing) - episodes:,} summaries, readings "
            f"or lessons were given up. For {listed(agents, MOST_NAMED)}, those rounds count in "
            "no Δ, curve or league table."
        )


def metric_caveats(run: RunData) -> Iterator[str]:
    for name in run.study.analysis.metrics if run.rows else ():
        name = name.removeprefix(OF_HELD_OUT)
        is_own = (metric := metric_of(name, run)).name in METRICS or metric.of_population
        if not is_own and name not in {*run.logged, *run.labelled}:
            yield (
                f"Warning: [analysis] names the metric {name!r}, which no episode has. They have "
                f"{', '.join(run.logged)}."
            )


def sign_caveats(effects: Sequence[Effect]) -> Iterator[str]:
    opposed = (f"{e.agent} ({heading(e)})" for e in effects if e.signs_differ)
    if agents := listed(opposed, MOST_NAMED):
        yield (
            f"Whether the group helps or hurts {agents} may rest on a few extreme scores: the "
            "difference changes sign when scores are put on a log scale."
        )


def completion_caveats(done: Sequence[Completion]) -> Iterator[str]:
    for condition, own in grouped(done, lambda row: row.condition).items():
        rounds, planned = sum(r.rounds for r in own), sum(r.rounds_planned for r in own)
        if rounds < planned:
            failed = sum(sum(row.failed_attempts.values()) for row in own)
            yield (
                f"Under {condition}, {planned - rounds:,} of {planned:,} rounds are not finished "
                f"yet{f', and {failed:,} attempt(s) at calls have failed' if failed else ''}. "
                "They count in no Δ."
            )


def _of_trimming(history: Sequence[HistoryUse]) -> Iterator[str]:
    for agent, own in grouped(history, lambda use: use.agent).items():
        counts = Counter[str]()
        for use in own:
            counts[use.condition] += use.trimmed
        # Where every cut hit its memory, `_of_methods` has said so, with the remedy.
        if counts.total() > sum(use.trimmed_with_memory for use in own):
            split = ", ".join(f"{n:,} under {condition}" for condition, n in counts.items() if n)
            yield (
                f"Warning: some of {agent}'s conversations were trimmed to fit its context "
                f"({split}), so it did not see all that came before."
            )


def _of_methods(history: Sequence[HistoryUse]) -> Iterator[str]:
    for agent, own in grouped(history, lambda use: use.agent).items():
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

"""What a fork or a shadow test will play and pay for, by the sizes that `kibitz plan` assumes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from copy import copy
from itertools import chain
from typing import NamedTuple

from msgspec.structs import replace

from ...engine.agent import Case, ConversationSize, Use
from ...engine.errors import BadInput
from ...engine.planning.workload import Workload
from ...engine.printing import count, dollars, table
from ...engine.study.forks import END, agent_at, channel_at
from ...engine.study.resolved import ResolvedStudy
from ...engine.study.resolved_cell import ResolvedCell
from ...engine.study.settings import SCRIPT
from ...engine.study.trials import Trial

Conversations = dict[tuple[str, Case], Counter[ConversationSize]]
"""By model, and by the end of the range."""

_ENDS = Case.LOW, Case.HIGH


class _Rounds(NamedTuple):
    """The rounds of a trial that follow the first `kept`."""

    trial: Trial
    kept: int
    models: tuple[tuple[str, str], ...]
    """Who answers for each agent."""


def estimate(resolved: ResolvedStudy, is_kept: Callable[[str, int], bool]) -> str:
    """`is_kept` takes a trial's id and a round. A round that is kept in part counts as played."""
    work = [found for trial in resolved.trials for found in _to_play(resolved, trial, is_kept)]
    rounds, played = sum(r.trial.rounds - r.kept for r in work), {r.trial.id for r in work}
    size = f"To play: {rounds:,} round(s) in {len(played):,} trial(s)."
    if whole := len(resolved.trials) - len(played):
        size += f" Kept whole: {whole:,} trial(s)."
    parts: dict[str, list[tuple[Use, Use]]] = defaultdict(list)
    for cell in resolved.cells:
        try:
            held = _conversations(cell, [r for r in work if resolved.of(r.trial.id) is cell])
        except BadInput as error:
            return f"{size}\nThere is no estimate of the cost: {error}"
        for model in {model for model, _ in held}:
            low, high = (cell.models.estimate(model, held[model, end], end) for end in _ENDS)
            parts[model] += [(low, high)] * bool(high.calls)
    if not (rows := [_row(model, uses) for model, uses in sorted(parts.items()) if uses]):
        return f"{size} No model is called, so it costs nothing."
    rows.append(_row("in all", [*chain(*parts.values())]))
    cap = resolved.study.limits.usd
    capped = "Nothing caps the spend, unless --usd does." if cap is None else ""
    capped = capped or f"The cap is {dollars(cap)}."
    return f"{size}\n{table(['model', '>calls', '>estimated cost'], rows)}\n{capped}"


def _to_play(
    resolved: ResolvedStudy, trial: Trial, is_kept: Callable[[str, int], bool]
) -> Iterator[_Rounds]:
    study, agents = resolved.study, trial.agents
    kept = sum(is_kept(trial.id, number) for number in range(1, trial.rounds + 1))
    if kept < trial.rounds:
        models = tuple((name, agent_at(study, trial, name, END).model) for name in agents)
        yield _Rounds(replace(trial, channel=channel_at(study, trial, trial.rounds)), kept, models)
    for arm in trial.arms:
        assert study.shadow
        models = {name: agent_at(study, trial, name, END, arm).model for name in agents}
        number = arm.round
        if not study.shadow.plays:
            # The replacement alone is asked, and as in a first round it neither reads nor learns.
            models = dict.fromkeys(agents, f"{SCRIPT}random") | {
                study.shadow.target: str(arm.model)
            }
            number = 1
        played = replace(trial, channel=channel_at(study, trial, arm.round), rounds=number, arms=())
        yield _Rounds(played, number - 1, tuple(models.items()))


def _conversations(cell: ResolvedCell, work: list[_Rounds]) -> Conversations:
    """Those of each trial to its end, less those of a trial that ends with the last kept round."""
    signed: dict[tuple[tuple[str, str], ...], Counter[Trial]] = defaultdict(Counter)
    for trial, kept, models in work:
        alike = replace(trial, id="", repeat=1)
        swaps = tuple((n, model) for n, model in models if model != cell.study.agents[n].model)
        signed[swaps][alike] += 1
        if kept:
            held_out = tuple(number for number in trial.held_out if number <= kept)
            signed[swaps][replace(alike, rounds=kept, held_out=held_out)] -= 1
    held: Conversations = defaultdict(Counter)
    for swaps, trials in signed.items():
        part, study = copy(cell), cell.study
        agents = study.agents | {n: replace(study.agents[n], model=model) for n, model in swaps}
        part.study = replace(study, agents=agents, repeats=1, shadow=None)
        workload = Workload(part)
        for trial, times in trials.items():
            part.trials = [trial]
            for end in _ENDS:
                for model, found in workload.conversations(end)[0].items():
                    held[model, end].update({size: n * times for size, n in found.items()})
    return held


def _row(name: str, uses: list[tuple[Use, Use]]) -> list[str]:
    """Each pair is a low end and a high end."""
    ends: list[tuple[Use, ...]] = list(zip(*uses, strict=True))
    calls = " – ".join(count(sum(use.calls for use in end)) for end in ends)
    cost = " – ".join(dollars(sum(use.usd or 0 for use in end)) for end in ends)
    return [name, calls, "unknown" if any(high.usd is None for _, high in uses) else cost]

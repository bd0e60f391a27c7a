"""What a fork or a shadow test will play and pay for, by the sizes that `kibitz plan` assumes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from copy import copy
from typing import NamedTuple

from msgspec.structs import replace

from ...engine.agent import ConversationSize, Use
from ...engine.errors import BadInput
from ...engine.planning.workload import Workload
from ...engine.printing import dollars, table
from ...engine.study.forks import END, agent_at, channel_at
from ...engine.study.resolved import ResolvedStudy
from ...engine.study.settings import SCRIPT
from ...engine.study.trials import Trial

Conversations = dict[tuple[str, bool], Counter[ConversationSize]]
"""By model, and by whether it is the high end."""


class _Rounds(NamedTuple):
    """The rounds of a trial that follow the first `kept`."""

    trial: Trial
    kept: int
    models: tuple[tuple[str, str], ...]
    """Who answers for each agent."""


def estimate(resolved: ResolvedStudy, is_kept: Callable[[str, int], bool]) -> str:
    """`is_kept` takes a trial's id and a round. A round that is kept in part counts as played."""
    work = [rounds for trial in resolved.trials for rounds in _to_play(resolved, trial, is_kept)]
    count, played = sum(r.trial.rounds - r.kept for r in work), {r.trial.id for r in work}
    size = f"To play: {count:,} round(s) in {len(played):,} trial(s)."
    if whole := len(resolved.trials) - len(played):
        size += f" Kept whole: {whole:,} trial(s)."
    try:
        held = _conversations(resolved, work)
    except BadInput as error:
        return f"{size}\nThere is no estimate of the cost: {error}"
    ends = {
        model: [resolved.models.estimate(model, held[model, high], high) for high in (False, True)]
        for model in sorted({model for model, _ in held})
    }
    if not (rows := [_row(model, *uses) for model, uses in ends.items() if uses[1].calls]):
        return f"{size} No model is called, so it costs nothing."
    rows.append(_row("in all", *map(_total, zip(*ends.values(), strict=True))))
    cap = resolved.study.limits.usd
    capped = "Nothing caps the spend, unless --usd does." if cap is None else ""
    capped = capped or f"The cap is {dollars(cap)}."
    return f"{size}\n{table(['model', '>calls', '>estimated cost'], rows)}\n{capped}"


def _to_play(
    resolved: ResolvedStudy, trial: Trial, is_kept: Callable[[str, int], bool]
) -> Iterator[_Rounds]:
    study, agents = resolved.study, sorted({member.agent for member in trial.members})
    kept = sum(is_kept(trial.id, number) for number in range(1, trial.rounds + 1))
    if kept < trial.rounds:
        models = tuple((name, agent_at(study, trial, name, END).model) for name in agents)
        yield _Rounds(replace(trial, channel=channel_at(study, trial, trial.rounds)), kept, models)
    for arm in trial.arms:
        assert study.shadow
        models = {name: agent_at(study, trial, name, END, arm).model for name in agents}
        number = arm.round
        if study.shadow.focal is None:
            # The replacement alone is asked, and as in a first round it neither reads nor learns.
            models = dict.fromkeys(agents, f"{SCRIPT}random") | {
                study.shadow.target: str(arm.model)
            }
            number = 1
        played = replace(trial, channel=channel_at(study, trial, arm.round), rounds=number, arms=())
        yield _Rounds(played, number - 1, tuple(models.items()))


def _conversations(resolved: ResolvedStudy, work: list[_Rounds]) -> Conversations:
    """Those of each trial to its end, less those of a trial that ends with the last kept round."""
    signed: dict[tuple[tuple[str, str], ...], Counter[Trial]] = defaultdict(Counter)
    for trial, kept, models in work:
        alike = replace(trial, id="", repeat=1)
        signed[models][alike] += 1
        if kept:
            signed[models][replace(alike, rounds=kept)] -= 1
    held: Conversations = defaultdict(Counter)
    for models, trials in signed.items():
        part, study = copy(resolved), resolved.study
        agents = study.agents | {n: replace(study.agents[n], model=model) for n, model in models}
        part.study = replace(study, agents=agents, repeats=1, shadow=None)
        workload = Workload(part)
        for trial, times in trials.items():
            part.trials = [trial]
            for high in (False, True):
                for model, found in workload.conversations(high).items():
                    held[model, high].update({size: n * times for size, n in found.items()})
    return held


def _total(uses: tuple[Use, ...]) -> Use:
    costs = [use.usd for use in uses if use.calls]
    usd = None if None in costs else sum(filter(None, costs))
    return Use(sum(use.calls for use in uses), 0, 0, usd)


def _row(name: str, low: Use, high: Use) -> list[str]:
    cost = "unknown" if high.usd is None else f"{dollars(low.usd)} – {dollars(high.usd)}"
    return [name, f"{low.calls:,} – {high.calls:,}", cost]

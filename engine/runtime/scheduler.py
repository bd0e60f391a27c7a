"""Runs trials side by side, each one round after another."""

from collections import Counter
from collections.abc import Sequence
from operator import attrgetter

from ..history.rounds import SealedRounds
from ..log.journal import Journal
from ..log.reader import Store
from ..spending.cap import Traffic
from ..spending.pace import Pace, Pacing
from ..study.forks import models_of
from ..study.resolved import ResolvedStudy
from ..study.settings import is_script
from ..study.trials import Trial, episodes_per_round
from ..tasks import outcomes
from .context import RunContext
from .round import RoundPlayer


class Scheduler:
    def __init__(self, resolved: ResolvedStudy, journal: Journal, traffic: Traffic) -> None:
        self.context = RunContext(resolved, journal, traffic)
        self._inherited = _rounds_inherited(journal.store)
        self.pace: Pacing = Pace(traffic.budget, _paid_work(resolved, self._inherited))

    async def run(self, trials: Sequence[Trial]) -> list[Exception]:
        """Take every trial as far as it goes, and return what stopped those that did not end."""
        in_order = sorted(trials, key=attrgetter("repeat"))
        return [error for error in await outcomes(map(self._trial, in_order)) if error]

    async def _trial(self, trial: Trial) -> None:
        context, study = self.context, trial.study
        past = SealedRounds(trial, context.archive, len(context.resolved.trials))
        try:
            for number in range(1, trial.rounds + 1):
                async with context.round_turn(trial, number):
                    past.add(*await RoundPlayer(context, trial, past).play())
                if number > self._inherited[trial.id]:
                    await self.pace.sealed(trial.id)
            if (last := RoundPlayer(context, trial, past)).has_held_out() and not study.shadow:
                async with context.round_turn(trial, trial.rounds + 1):
                    await last.play()
        finally:
            self.pace.leave(trial.id)
        for name in study.follow_ups:
            await context.resolved.registry.load("service", name)(context, trial, past)


def _rounds_inherited(store: Store) -> Counter[str]:
    """A fork got these for nothing, so they say nothing of how far its cap will go."""
    query = "SELECT trial FROM events WHERE kind = 'sealed' AND stream = 'seal' AND id < ?"
    return Counter(trial for (trial,) in store.query(query, [store.inherited()]))


def _models(trial: Trial) -> list[str]:
    study = trial.study
    players = (model for agent in trial.agents for model in models_of(study, agent))
    return [*players, *study.panel_of(trial.arena)]


def _paid_work(resolved: ResolvedStudy, inherited: Counter[str]) -> dict[str, tuple[int, int]]:
    return {
        trial.id: (trial.rounds - inherited[trial.id], episodes_per_round(trial))
        for trial in resolved.trials
        if not all(map(is_script, _models(trial)))
    }

"""Runs trials side by side, each one round after another."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from operator import attrgetter

from .advice import AdvisedRound
from .design import Design
from .journal import Journal
from .lineage import models_of
from .pace import Pace, Pacing
from .rejudging import RejudgedRound, archive_of
from .round import OpenRound
from .sealed import SealedRounds
from .store import Store
from .study import Study, is_script
from .traffic import Traffic
from .trials import Trial, episodes_per_round
from .venue import Venue, together


class Scheduler:
    def __init__(
        self, design: Design, journal: Journal, traffic: Traffic, pace: Pacing | None = None
    ) -> None:
        self.venue = Venue(design, journal, traffic, archive_of(design.study, journal.store))
        self._round = RejudgedRound if design.study.rejudging else OpenRound
        self._inherited = _rounds_inherited(journal.store)
        self.pace = pace or Pace(traffic.budget, _paid_work(design, self._inherited))

    async def run(self, trials: Sequence[Trial]) -> list[BaseException]:
        """Take every trial as far as it goes, and return what stopped those that did not end."""
        in_order = sorted(trials, key=attrgetter("repeat"))
        results = await asyncio.gather(*map(self._trial, in_order), return_exceptions=True)
        return [result for result in results if isinstance(result, BaseException)]

    async def _trial(self, trial: Trial) -> None:
        venue, study = self.venue, self.venue.design.study
        past = SealedRounds(study, trial, venue.archive, len(venue.design.trials))
        try:
            for number in range(1, trial.rounds + 1):
                async with venue.round_turn(trial, number):
                    past.add(*await self._round(venue, trial, past).play())
                if number > self._inherited[trial.id]:
                    await self.pace.sealed(trial.id)
        finally:
            self.pace.leave(trial.id)
        if shadow := study.shadow:
            arms = [(venue, trial, past, arm) for arm in trial.arms]
            if shadow.focal is None:
                await together(AdvisedRound(*arm).advise(shadow) for arm in arms)
            else:
                carried = await OpenRound(venue, trial, past).carry()
                await together(OpenRound(*arm).play(carried) for arm in arms)


def _rounds_inherited(store: Store) -> Counter[str]:
    """A fork got these for nothing, so they say nothing of how far its cap will go."""
    query = "SELECT trial FROM events WHERE kind = 'sealed' AND id < ?"
    return Counter(trial for (trial,) in store.query(query, [store.inherited()]))


def _models(study: Study, trial: Trial) -> list[str]:
    members = () if study.rejudging else trial.members
    players = (model for member in members for model in models_of(study, member.agent))
    return [*players, *study.panel_of(trial.arena)]


def _paid_work(design: Design, inherited: Counter[str]) -> dict[str, tuple[int, int]]:
    study = design.study
    return {
        trial.id: (trial.rounds - inherited[trial.id], episodes_per_round(study, trial))
        for trial in design.trials
        if not all(map(is_script, _models(study, trial)))
    }

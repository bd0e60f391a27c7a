"""A run as the analysis takes it: the episodes of its present plan, cell by cell."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from ...engine.annotations import Annotation, annotations
from ...engine.log.events import Offered, Place
from ...engine.log.reader import Store
from ...engine.spending.bill import Charge, charges
from ...engine.study.extensions import extensions
from ...engine.study.factors import cells_of
from ...engine.study.network import matched_places
from ...engine.study.settings import HELD_OUT, Study
from ...engine.study.trials import Trial, episodes_planned, has_match_points, trials_of
from ..branches.forks import changes
from ..learn2play.series import Entries, SuiteGame, entries_of
from ..summary.completion import GivenUp, given_up, history_rows, in_complete_rounds, measured
from ..summary.spending import Shares, shares
from ..tables import Row, episodes_with_facts
from .metrics import Metric, labelled_names, logged_names
from .populations import Populations
from .samples import Array
from .verdicts import Plan

ByRound = dict[tuple[int, int], list[Row]]
Authors = tuple[int, int]
"""The fewest and the most authors whose newest work one reader was offered."""


@dataclass(eq=False)
class RunData:
    """What needs the store is read on first use, so use it while that is open."""

    store: Store
    study: Study
    rows: list[Row]
    """Each seat of the plan once, with its `facts`."""
    missing: list[GivenUp]
    history: Mapping[str, Plan]
    """By arena, but for whether it is all played."""

    @classmethod
    def of(cls, store: Store) -> Self:
        study = store.snapshot().opened().study
        seats = {
            (row["trial"], row["round"], row["stream"], row["seat"]): row | {"facts": facts}
            for row, facts in episodes_with_facts(store)
        }
        plans = {arena: Plan(own.times, own.is_shrunk) for arena, own in extensions(store).items()}
        return cls(store, study, list(seats.values()), given_up(store, study), plans)

    @cached_property
    def cells(self) -> list["CellData"]:
        own: dict[tuple[str, str | None], list[Row]] = defaultdict(list)
        for row in history_rows(self.study, self.rows):
            own[row["trial"], row["arm"]].append(row)
        found: list[CellData] = []
        for cell in cells_of(self.study):
            trials = {trial.id: trial for trial in trials_of(cell.study)}
            rows = [row for trial in trials for row in own[trial, None]]
            held_out = [
                row
                for trial in trials.values()
                for row in own[trial.id, HELD_OUT]
                if row["round"] in trial.held_out
            ]
            missing = [gap for gap in self.missing if gap.trial in trials]
            found.append(CellData(self, cell.levels, cell.study, trials, rows, missing, held_out))
        return found

    @cached_property
    def forked_trials(self) -> set[str]:
        return {trial for fork in changes(self.study) for trial in fork.trials}

    @cached_property
    def plans(self) -> dict[str, Plan]:
        trials, left = {t.id: t for t in trials_of(self.study)}, dict.fromkeys(self.study.arenas, 0)
        for trial in trials.values():
            left[trial.arena] += episodes_planned(trial)
        for row in self.rows:
            left[row["arena"]] -= row["seat"] == 0
        for gap in self.missing:
            left[trials[gap.trial].arena] -= gap.is_episode
        return {name: self.history[name]._replace(is_played=n <= 0) for name, n in left.items()}

    @cached_property
    def billed(self) -> list[tuple[Place, Charge]]:
        """With what lies outside the present plan."""
        return list(charges(self.store, reserved=False))

    @cached_property
    def shares(self) -> Shares:
        return shares(self.study, self.billed)

    @cached_property
    def played(self) -> Counter[tuple[str, str, int]]:
        """The episodes that each of `shares` paid for."""
        return Counter((r["trial"], r["agent"], r["round"]) for r in self.rows if not r["arm"])

    @cached_property
    def populations(self) -> Populations:
        return Populations(self)

    @cached_property
    def logged(self) -> list[str]:
        return logged_names(self.rows)

    @cached_property
    def labelled(self) -> dict[str, tuple[Annotation, str]]:
        return labelled_names(annotations(self.store))

    @cached_property
    def normalised(self) -> set[str]:
        """The trials whose scores a suite takes as percent of a reference."""
        return {trial for unit in self.units if unit.game for trial in unit.trials}

    @cached_property
    def units(self) -> list["Unit"]:
        return [unit for cell in self.cells for unit in cell.units]

    @cached_property
    def authors(self) -> dict[str, dict[str, list[int]]]:
        """By trial and reader, how many authors each of its readings had in scope."""
        found: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for place, offer in self.store.every(Offered):
            if not place.arm:
                # A trace is named rROUND/LABEL/ROLLOUT. Any other document has one author.
                authors = {tuple(name.split("/")[:2]) for name in offer.newest}
                found[place.trial][place.stream.partition("/")[2]].append(len(authors))
        return found


@dataclass(eq=False)
class CellData:
    run: RunData
    levels: dict[str, str]
    study: Study
    trials: dict[str, Trial]
    rows: list[Row]
    """Without shadow arms, and under the channel that each trial set out with."""
    missing: list[GivenUp]
    held_out: list[Row]
    """Apart from `rows`."""
    arm: str | None = None
    """If it stands for one side of an influence test."""

    @cached_property
    def complete_held_out(self) -> list[Row]:
        """As `complete`, each under the round that it came after."""
        rows = measured(in_complete_rounds(self.study, self.held_out, self.missing))
        return [row | {"round": row["round"] - 1} for row in rows]

    @cached_property
    def forked(self) -> set[tuple[str, str]]:
        """Arenas and channels."""
        changed = self.run.forked_trials
        return {(t.arena, t.channel) for t in self.trials.values() if t.id in changed}

    @cached_property
    def complete(self) -> list[Row]:
        """Those that are measured, in complete rounds."""
        return measured(self.all_complete)

    @cached_property
    def all_complete(self) -> list[Row]:
        # A shadow test holds only a part of its parent's history, too little to compare.
        return [] if self.study.shadow else in_complete_rounds(self.study, self.rows, self.missing)

    @cached_property
    def entries(self) -> Entries:
        return entries_of(self.study, self.complete, self.forked)

    @property
    def is_evolving(self) -> bool:
        """Whether the agents' shares of the population can change under `social`."""
        rule = self.study.generations
        return bool(rule and (rule.mutation or "kind" in rule.inherit))

    @cached_property
    def populations(self) -> dict[tuple[str, str], "Unit"]:
        """By arena and channel, everyone under `social` as one unit."""
        found: dict[tuple[str, str], Unit] = {}
        for own in self.units:
            if own.condition == "social":
                whole = Unit(
                    self, own.arena, "social", own.channel, "the group", own.game, own.trials
                )
                whole = found.setdefault((own.arena, own.channel), whole)
                whole.parts.append(own)
                for rows in (*own.episodes.values(), *own.held_out.values()):
                    whole.add(rows)
        # A round that lacks one agent's players would be the mean of the others alone.
        for gap in (gap for gap in self.missing if {*gap.agents} & {*self.study.subjects}):
            trial = self.trials[gap.trial]
            if trial.condition == "social" and (whole := found.get((trial.arena, trial.channel))):
                if gap.arm == self.arm or not (gap.arm or gap.is_episode):
                    whole.episodes.pop((trial.repeat, gap.round), None)
                if gap.arm == HELD_OUT or not (gap.arm or gap.is_episode):
                    whole.held_out.pop((trial.repeat, gap.round - 1), None)
        return found

    @cached_property
    def units(self) -> list["Unit"]:
        games = {e.game.arena: e.game for found in self.entries.values() for e in found}
        units: dict[tuple[str, str, str, str], Unit] = {}
        agents = self.study.subjects
        for trial in () if self.study.shadow else self.trials.values():
            game = games.get(trial.arena)
            present = {member.agent for member in trial.members}
            if trial.condition == "social":
                present = [agent for agent in agents if agent in present or self.is_evolving]
            for agent in present:
                if (key := (trial.arena, trial.condition, trial.channel, agent)) not in units:
                    units[key] = Unit(self, *key, game if game and not game.raw else None)
                units[key].trials[trial.id] = trial
        for row in (*self.complete, *self.complete_held_out):
            units[row["arena"], row["condition"], row["channel"], row["agent"]].add([row])
        return list(units.values())


@dataclass(eq=False)
class Unit:
    """One agent's episodes at one level of every factor."""

    cell: CellData
    arena: str
    condition: str
    channel: str
    agent: str
    game: SuiteGame | None
    """If the arena is one of a suite's, and has a reference."""
    trials: dict[str, Trial] = field(default_factory=dict[str, Trial])
    episodes: ByRound = field(default_factory=ByRound)
    """By repeat and round, where the round is complete."""
    held_out: ByRound = field(default_factory=ByRound)
    parts: list["Unit"] = field(default_factory=list["Unit"])
    """If it is a whole population, its agents."""
    _values: dict[str, Array] = field(default_factory=dict[str, Array])

    def add(self, rows: Iterable[Row]) -> None:
        for row in rows:
            episodes = self.held_out if row.get("arm") else self.episodes
            episodes.setdefault((row["repeat"], row["round"]), []).append(row)

    def rounds(self, metric: Metric) -> Sequence[int]:
        """Those in which the metric can have a value."""
        study = self.cell.study
        if metric.is_held_out:
            return study.held_out_after(self.arena)
        return range(1, study.rounds_of(self.arena) + 1)

    @cached_property
    def identity(self) -> tuple[object, ...]:
        """The same for the units of two cells that share their trials."""
        if len(present := [part for part in self.parts if part.episodes]) == 1:
            return present[0].identity  # Or one test would count twice in its family.
        return self.cell.run, self.cell.arm, self.agent, frozenset(self.trials)

    @property
    def players(self) -> int:
        """How many of the first round's population it stands for."""
        return 1 if (count := self.cell.study.agents[self.agent].count) is None else count

    @property
    def in_group(self) -> "Unit":
        """What takes its part in the whole group's mean."""
        return self.population if self.cell.is_evolving or self.cell.arm else self

    @property
    def population(self) -> "Unit":
        """Everyone who is measured in its trials."""
        is_mixed = self.condition == "social"
        return self.cell.populations[self.arena, self.channel] if is_mixed else self

    @cached_property
    def is_ranked(self) -> bool:
        """Whether its scores are match points, which at each table add up to the same."""
        return has_match_points(next(iter(self.trials.values())))

    @cached_property
    def authors(self) -> list[Authors]:
        """For each of its players that reads."""
        counts: dict[str, list[int]] = defaultdict(list)
        for trial in self.trials.values():
            readers, matched = self.cell.run.authors[trial.id], matched_places(trial)
            for place, member in enumerate(trial.members):
                is_own = member.agent == self.agent and (matched is None or place in matched)
                if is_own and member.label in readers:
                    counts[member.label] += readers[member.label]
        return sorted((min(found), max(found)) for found in counts.values())

    def values(self, metric: Metric) -> Array:
        """By repeat, place in `rounds` and rollout. NaN fills the end of a round."""
        if metric.name not in self._values:
            episodes = self.held_out if metric.is_held_out else self.episodes
            rounds, width = self.rounds(metric), max(map(len, episodes.values()), default=1)
            width = 1 if metric.of_population else width
            found = np.full((self.cell.study.repeats, len(rounds), width), np.nan)
            for (repeat, number), rows in episodes.items():
                known = [value for value in metric.read(self.cell.run, rows) if value is not None]
                found[repeat - 1, rounds.index(number), : len(known)] = known
            self._values[metric.name] = found
        return self._values[metric.name]

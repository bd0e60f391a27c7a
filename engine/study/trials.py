"""The trials of a study and who plays in each. Reading a run needs no more than this."""

from collections.abc import Sequence
from itertools import groupby, product, starmap
from operator import itemgetter
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ..seeds import derive
from .factors import cells_of
from .league import League
from .names import original_of
from .settings import Condition, Shadow, Study


class Member(Struct, frozen=True):
    """One of a trial's players."""

    label: str
    """What players see: the agent's label, or under `self` a neutral one for each copy."""
    agent: str
    copy: int = 0
    is_alone: bool = False
    """Whether it learns by itself, as one of a `count` does. Copies share their agent's memory."""
    born: int = 1
    """The first round that it plays."""
    parent: str = ""

    @property
    def learner(self) -> str:
        """Whose memory and experience it has."""
        return self.label if self.is_alone else self.agent


class Arm(Struct, frozen=True):
    """One playing of a shadow test's round."""

    name: str
    round: int
    model: str | None
    """Who answers for the target. None: the model that did."""
    pair: int = 0
    """The arms of a pair share their players' seeds. 0: those of the recorded round."""
    without: str | None = None
    """The label or agent whose records no other player sees."""


class Trial(Struct, frozen=True):
    """One independent history."""

    id: str
    arena: str
    condition: Condition
    channel: str
    repeat: int
    rounds: int
    members: tuple[Member, ...]
    study: Study
    """The settings that shape it: with factors, those of a cell that needs it."""
    suffix: str = ""
    arms: tuple[Arm, ...] = ()
    held_out: tuple[int, ...] = ()
    """The rounds that begin with held-out episodes. One past the last has nothing else."""

    def cut_to(self, rounds: int) -> "Trial":
        held_out = tuple(number for number in self.held_out if number <= rounds + 1)
        return replace(self, rounds=min(self.rounds, rounds), held_out=held_out)

    @property
    def agents(self) -> list[str]:
        """All that may play in it, with those that only a mutation brings in."""
        rule = self.study.generations
        mutants = (
            self.study.subjects if rule and rule.mutation and self.condition == "social" else ()
        )
        return sorted({*mutants, *(member.agent for member in self.members)})

    @property
    def original(self) -> str:
        """Seeds follow from this name, so that an arena and its variants share them."""
        return original_of(self.study, self.arena)

    @property
    def rollouts(self) -> int:
        """Each player's episodes in a round, or the times that a league is played."""
        return self.study.rollouts * self.study.size_of(self.arena).per_round

    def __hash__(self) -> int:
        return hash(self.id)

    def __repr__(self) -> str:
        return f"Trial({self.id!r})"


class Group(NamedTuple):
    """The trials of a cell that differ only in their repeat."""

    arena: str
    condition: Condition
    channel: str
    focal: str
    """Under `self` and `solo`, a slash and the agent's label."""
    members: tuple[Member, ...]

    @property
    def name(self) -> str:
        return self.trial_id("*")

    def trial_id(self, repeat: object) -> str:
        return f"{self.arena}/{self.condition}/{self.channel}/{repeat}{self.focal}"


def groups_of(study: Study) -> list[Group]:
    """Of one cell."""
    rosters = {condition: _rosters(study, condition) for condition in study.conditions}
    return [
        Group(arena, condition, channel, focal, members)
        for arena, condition, channel in product(study.arenas, study.conditions, study.channels)
        for focal, members in rosters[condition].items()
    ]


def _rosters(study: Study, condition: Condition) -> dict[str, tuple[Member, ...]]:
    if condition == "social":
        return {"": everyone_in(study)}
    labels = [label for label in study.subjects if study.agents[label].count != 0]
    if condition == "solo":
        return {f"/{label}": (Member(label, label),) for label in labels}
    # A shared memory would cross missing edges, and outlive those who leave.
    copies, is_alone = range(study.players), bool(study.network or study.generations)
    return {
        f"/{label}": tuple(Member(f"copy-{n + 1}", label, n, is_alone) for n in copies)
        for label in labels
    }


def everyone_in(study: Study) -> tuple[Member, ...]:
    members: list[Member] = []
    # Sorted, so that reordering the agents in the file changes no result.
    for label, agent in sorted(study.agents.items()):
        if agent.count is None:
            members.append(Member(label, label))
        else:
            members += (Member(f"{label}-{n + 1}", label, n, True) for n in range(agent.count))
    return tuple(members)


def trials_of(study: Study) -> list[Trial]:
    """Each once, however many cells need it."""
    trials: dict[str, Trial] = {}
    for cell in cells_of(study):
        for trial in _trials_of_cell(cell.study):
            trials.setdefault(trial.id, trial)
    return list(trials.values())


def hidden_trials(study: Study) -> list[Trial]:
    """Those that the run once planned, and now does not."""
    found = {trial.id: trial for cell in study.hidden for trial in _trials_of_cell(cell.study)}
    planned = {trial.id for trial in trials_of(study)} if found else ()
    return [trial for name, trial in found.items() if name not in planned]


def _trials_of_cell(study: Study) -> list[Trial]:
    trials = [
        Trial(
            group.trial_id(repeat) + (suffix := study.suffixes.get(group.name, "")),
            group.arena,
            group.condition,
            group.channel,
            repeat,
            study.rounds_of(group.arena),
            group.members,
            study,
            suffix,
            held_out=tuple(number + 1 for number in study.held_out_after(group.arena)),
        )
        for _, groups in groupby(groups_of(study), itemgetter(0, 1, 2))
        for repeat, group in product(range(1, study.repeats + 1), groups)
    ]
    if (shadow := study.shadow) is None:
        return trials
    rounds = shadow.round - 1 if shadow.plays else shadow.round
    tested = (trial for trial in trials if trial.id in shadow.trials)
    return [replace(trial, rounds=rounds, arms=_arms(shadow), held_out=()) for trial in tested]


def _arms(shadow: Shadow) -> tuple[Arm, ...]:
    """Each replacement is paired with a fresh playing of the original."""
    models = list(enumerate(shadow.replacements, 1))
    if shadow.hides_target:
        return Arm("with", shadow.round, None, 1), Arm(
            "without", shadow.round, None, 1, shadow.target
        )
    if shadow.focal is None:
        return tuple(Arm(f"decisions-{n}", shadow.round, model) for n, model in models)
    tests = {"": shadow.round} | ({"control-": 1} if shadow.control else {})
    return tuple(
        Arm(f"{test}{side}-{n}", number, model if side == "swap" else None, n)
        for (test, number), (n, model), side in product(tests.items(), models, ("original", "swap"))
    )


def league_of(trial: Trial) -> League | None:
    return League.of(len(trial.members), trial.study.engine_options(trial.arena))


def has_match_points(trial: Trial) -> bool:
    """Whether its scores only rank the seats of a table, and so average 0.5 whoever plays."""
    league = league_of(trial)
    return bool(league and not league.raw_payoffs)


def lots_of(trial: Trial, number: int) -> str:
    """Seeds who meets whom in a round, the same way in every condition and level."""
    league, (seed, rule_seed) = league_of(trial), world_seeds(trial, number)
    # Random partners change with the round, also where the world is fixed.
    is_random = league and league.schedule == "random"
    return f"{rule_seed}|{number}" if is_random else f"{trial.arena}|{seed}"


def solo_stream(member: Member, rollout: int) -> str:
    return f"play/{member.label}/{rollout}"


def game_stream(table: int) -> str:
    return f"play/game-{table + 1}"


def episodes_in(trial: Trial, members: Sequence[Member]) -> list[str]:
    """The streams of each round's episodes, in the order of play."""
    if league_of(trial):
        return list(map(game_stream, range(episodes_per_round(trial))))
    return list(starmap(solo_stream, product(members, range(1, trial.rollouts + 1))))


def stage_of(trial: Trial, stream: str | None) -> int:
    """Which stage of a Swiss round a stream belongs to. All other streams are in stage 0."""
    league = league_of(trial)
    if not (league and stream and stream.startswith("play/")):
        return 0
    return (int(stream.rpartition("-")[2]) - 1) // (len(league.table_sizes) * trial.rollouts)


def world_seeds(trial: Trial, number: int) -> tuple[int, int]:
    """A round's `seed` and `rule_seed`, the same in every condition."""
    place = (trial.study.seed, trial.original, trial.repeat)
    instance = 1 if trial.study.options[trial.arena]["worlds"] == "fixed" else number
    return derive("world", *place, instance), derive("rules", *place)


def tie_seed(trial: Trial, number: int) -> int:
    """Orders a round's equal results, the same way in every condition."""
    return derive(trial.study.seed, "ties", trial.arena, trial.repeat, number)


def held_out_seed(trial: Trial, world: int) -> int:
    """The same after whichever round it is played, and in every condition."""
    return derive("held-out", trial.study.seed, trial.original, trial.repeat, world)


def episodes_per_round(trial: Trial, *, is_held_out: bool = False) -> int:
    league = league_of(trial)
    each = trial.study.size_of(trial.arena).held_out if is_held_out else trial.rollouts
    return (league.games if league else len(trial.members)) * each


def rounds_planned(trial: Trial) -> int:
    """The rounds that a trial seals, held-out ones and each arm of a shadow test included."""
    arms = len(trial.arms) if trial.study.shadow and trial.study.shadow.plays else 0
    return trial.rounds + arms + len(trial.held_out)


def episodes_planned(trial: Trial) -> int:
    held_out = len(trial.held_out) * episodes_per_round(trial, is_held_out=True)
    practised = rounds_planned(trial) - len(trial.held_out)
    return practised * episodes_per_round(trial) + held_out

"""The trials of a study and who plays in each. Reading a run needs no more than this."""

from itertools import product, starmap

from msgspec import Struct
from msgspec.structs import replace

from ..seeds import derive
from .league import League
from .names import original_of
from .settings import Condition, Shadow, Study


class Member(Struct, frozen=True):
    """One of a trial's players."""

    label: str
    """What players see: the agent's label, or under `self` a neutral one for each copy."""
    agent: str
    copy: int = 0


class Arm(Struct, frozen=True):
    """One playing of a shadow test's round."""

    name: str
    round: int
    model: str | None
    """Who answers for the target. None: the model that did."""
    pair: int = 0
    """The arms of a pair share their players' seeds. 0: those of the recorded round."""


class Trial(Struct, frozen=True):
    """One independent history."""

    id: str
    arena: str
    condition: Condition
    channel: str
    repeat: int
    rounds: int
    members: tuple[Member, ...]
    arms: tuple[Arm, ...] = ()


def trials_of(study: Study) -> list[Trial]:
    # Sorted, so that reordering the agents in the file changes no result.
    everyone = tuple(Member(label, label) for label in sorted(study.agents))
    groups: dict[Condition, dict[str, tuple[Member, ...]]] = {"social": {"": everyone}}
    if "solo" in study.conditions:
        groups["solo"] = {f"/{label}": (Member(label, label),) for label in study.agents}
    if "self" in study.conditions:
        groups["self"] = {
            f"/{label}": tuple(Member(f"copy-{n + 1}", label, n) for n in range(len(everyone)))
            for label in study.agents
        }
    repeats = range(1, study.repeats + 1)
    trials = [
        Trial(
            f"{arena}/{condition}/{channel}/{repeat}{focal}",
            arena,
            condition,
            channel,
            repeat,
            study.rounds_of(arena),
            members,
        )
        for arena, condition, channel, repeat in product(
            study.arenas, study.conditions, study.channels, repeats
        )
        for focal, members in groups[condition].items()
    ]
    if (shadow := study.shadow) is None:
        return trials
    rounds = shadow.round - 1 if shadow.focal else shadow.round
    return [replace(t, rounds=rounds, arms=_arms(shadow)) for t in trials if t.id in shadow.trials]


def _arms(shadow: Shadow) -> tuple[Arm, ...]:
    """Each replacement is paired with a fresh playing of the original."""
    models = list(enumerate(shadow.replacements, 1))
    if shadow.focal is None:
        return tuple(Arm(f"decisions-{n}", shadow.round, model) for n, model in models)
    tests = {"": shadow.round} | ({"control-": 1} if shadow.control else {})
    return tuple(
        Arm(f"{test}{side}-{n}", number, model if side == "swap" else None, n)
        for (test, number), (n, model), side in product(tests.items(), models, ("original", "swap"))
    )


def league_of(study: Study, trial: Trial) -> League | None:
    return League.of(len(trial.members), study.engine_options(trial.arena))


def solo_stream(member: Member, rollout: int) -> str:
    return f"play/{member.label}/{rollout}"


def game_stream(table: int) -> str:
    return f"play/game-{table + 1}"


def episodes_in(study: Study, trial: Trial) -> list[str]:
    """The streams of each round's episodes, in the order of play."""
    if league_of(study, trial):
        return list(map(game_stream, range(episodes_per_round(study, trial))))
    return list(starmap(solo_stream, product(trial.members, range(1, study.rollouts + 1))))


def stage_of(study: Study, trial: Trial, stream: str | None) -> int:
    """Which stage of a Swiss round a stream belongs to. All other streams are in stage 0."""
    league = league_of(study, trial)
    if not (league and stream and stream.startswith("play/")):
        return 0
    return (int(stream.rpartition("-")[2]) - 1) // (len(league.table_sizes) * study.rollouts)


def world_seeds(study: Study, trial: Trial, number: int) -> tuple[int, int]:
    """A round's `seed` and `rule_seed`, the same in every condition."""
    place = (study.seed, original_of(study, trial.arena), trial.repeat)
    instance = 1 if study.options[trial.arena]["worlds"] == "fixed" else number
    return derive("world", *place, instance), derive("rules", *place)


def tie_seed(study: Study, trial: Trial, number: int) -> int:
    """Orders a round's equal results, the same way in every condition."""
    return derive(study.seed, "ties", trial.arena, trial.repeat, number)


def episodes_per_round(study: Study, trial: Trial) -> int:
    league = league_of(study, trial)
    return (league.games if league else len(trial.members)) * study.rollouts


def rounds_planned(study: Study, trial: Trial) -> int:
    """The rounds that a trial seals, each arm of a shadow test included."""
    return trial.rounds + (len(trial.arms) if study.shadow and study.shadow.focal else 0)


def episodes_planned(study: Study, trial: Trial) -> int:
    return rounds_planned(study, trial) * episodes_per_round(study, trial)

"""Where a forked run's past came from, and what was changed."""

from msgspec import Struct

from ...engine.study.forks import END, in_force
from ...engine.study.settings import Fork, Study
from ...engine.study.trials import Trial, trials_of


class Change(Struct, frozen=True):
    """One fork in a run's lineage."""

    origin: str
    parent: str
    round: int
    episode: str | None
    step: int | None
    swaps: dict[str, str]
    """The id of the model behind each label from there on."""
    channel: str | None
    trials: list[str]
    """Where it holds. A later fork from an earlier point takes trials away."""
    everywhere: bool
    without: str | None = None
    """The player whose records no other sees from there on."""


def changes(study: Study) -> list[Change]:
    """Oldest first."""
    trials = trials_of(study)
    return [
        Change(
            fork.origin,
            fork.parent,
            fork.round,
            fork.stream and fork.stream.removeprefix("play/"),
            fork.step or None,
            {label: study.model(name).id for label, name in fork.swaps.items()},
            fork.channel,
            held := _held_in(study, fork, trials),
            len(held) == len(trials),
            fork.without,
        )
        for fork in study.forks
    ]


def _held_in(study: Study, fork: Fork, trials: list[Trial]) -> list[str]:
    return [t.id for t in trials if any(found is fork for found in in_force(study, t, END))]

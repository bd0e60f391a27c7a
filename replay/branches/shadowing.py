"""Shadow tests: the same history and the same label, with another model behind it."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from ...engine.errors import BadInput, unknown
from ...engine.log.events import Acted, Computed, Effect, Missed, Place
from ...engine.log.reader import Store, StrPath
from ...engine.runtime.session import Watcher
from ...engine.services.workers import ARENA_SEAT
from ...engine.study.factors import agents_of
from ...engine.study.forks import agent_at, channel_at
from ...engine.study.settings import Shadow, Study
from ...engine.study.trials import Trial, has_match_points, trials_of
from .copy import Announcer, Kept, Models, chosen, identity, inherit, parent_study, require_sealed
from .forking import episode_stream


def shadow(
    run: StrPath,
    out: StrPath,
    *,
    target: str,
    focal: str | None = None,
    replacements: Sequence[str] = (),
    round: int | None = None,
    control: bool = False,
    trials: Sequence[str] = (),
    episode: str | None = None,
    models: Models = None,
    usd: float | None = None,
    watch: Watcher | None = None,
    announce: Announcer | None = None,
) -> Path:
    """Play a league's round afresh with `target`'s own model, and with each replacement.

    Without `focal`, no game is played: the target's recorded decisions are put to each replacement.
    `kibitz.analysis.report` reads the result. Calling it again resumes the test.
    """
    with Store(run) as parent:
        study = parent_study(parent, models)
        for label in {target, focal or target}.difference(agents_of(study)):
            raise unknown("agent", label, agents_of(study))
        tested = _tested(chosen(trials_of(study), trials), target, focal)
        last = min(trial.rounds for trial in tested)
        if not 1 <= (number := last if round is None else round) <= last:
            raise BadInput(f"--round must be from 1 to {last}, the run's last.")
        if focal and len({_setting(study, trial, number) for trial in tested}) > 1:
            pattern = f"{tested[0].id.rpartition('/')[0]}/*{tested[0].suffix}"
            raise BadInput(
                "a shadow test pools repeats of one arena, channel and population. Choose them "
                f"with --trial, such as --trial '{pattern}'."
            )
        require_sealed(parent, tested, number - 1 if focal else number)
        if episode and (focal or len(tested) != 1):
            raise BadInput("--episode goes with --decisions and one --trial.")
        if control and not focal:
            raise BadInput("--control goes with --focal, since --decisions plays no game.")
        if not focal:
            _require_pure_moves(parent, tested, number)
        test = Shadow(
            parent.path.name,
            identity(parent),
            number,
            tuple(trial.id for trial in tested),
            target,
            tuple(dict.fromkeys(replacements))
            or _bystanders(study, tested[0], number, target, focal),
            focal,
            control and number > 1,
            episode and episode_stream(parent, tested[0], number, episode),
        )
        return inherit(
            parent, replace(study, shadow=test), kept_for(test), out, usd, watch, announce
        )


def kept_for(test: Shadow) -> Kept:
    """The rounds before the arms, and what was drawn from the last of them."""
    shared = test.round - 1 if test.plays else test.round

    def kept(place: Place) -> int | None:
        is_carried = place.round == test.round and place.purpose not in ("read", "play", "seal")
        is_past = not place.arm and (place.round <= shared or is_carried)
        return None if is_past and place.trial in test.trials else 0

    return kept


def _tested(trials: list[Trial], target: str, focal: str | None) -> list[Trial]:
    if focal is None:
        tested = [trial for trial in trials if target in trial.agents]
        if not tested:
            raise BadInput(f"{target} plays in none of those trials. Choose others.")
        return tested
    if focal == target:
        raise BadInput("--focal and --target must be two different agents.")
    tested = [trial for trial in trials if trial.condition == "social" and has_match_points(trial)]
    if not tested:
        raise BadInput(
            "a shadow test needs a league under `social`, where the two agents meet for match "
            "points. For any other arena, use --decisions."
        )
    return tested


def _require_pure_moves(parent: Store, trials: list[Trial], number: int) -> None:
    """Comparing decisions plays each recorded move again, and the replacement's beside it."""
    for trial in trials:
        for stream, _ in parent.finished(trial.id, number):
            has_reached_out = False
            for event in parent.results(Place(trial.id, number, stream)):
                if isinstance(event, Effect) and event.seat == ARENA_SEAT:
                    has_reached_out |= not isinstance(event, Computed)
                elif has_reached_out and isinstance(event, Acted | Missed):
                    raise BadInput(
                        f"moves in {trial.arena} use a workspace or a model, so --decisions cannot "
                        "try one without doing it. Choose other trials with --trial, or compare "
                        "models with `kibitz fork --swap`."
                    )


def _setting(study: Study, trial: Trial, number: int) -> tuple[str, ...]:
    models = (agent_at(study, trial, name, (number, None, 0)).model for name in trial.study.agents)
    return trial.arena, trial.channel, trial.suffix, channel_at(study, trial, number), *models


def _bystanders(
    study: Study, trial: Trial, number: int, target: str, focal: str | None
) -> tuple[str, ...]:
    """The models of the population, other than those of the two agents."""
    models = {n: agent_at(study, trial, n, (number, None, 0)).model for n in trial.study.agents}
    others = [m for m in models.values() if m not in (models[target], models[focal or target])]
    if not others:
        raise BadInput("the population has no other model. Name a replacement with --with.")
    return tuple(dict.fromkeys(others))

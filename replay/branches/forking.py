"""Forks: a run's past up to a point, played on with another model or channel."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from ...engine.errors import BadInput, unknown
from ...engine.log.events import Place
from ...engine.log.reader import Store, StrPath
from ...engine.plugins import canonical, is_file
from ...engine.runtime.session import Watcher
from ...engine.study.factors import agents_of, in_each_cell
from ...engine.study.load import folder_of
from ...engine.study.settings import Fork, Study, Summary
from ...engine.study.trials import Trial, stage_of, trials_of
from .copy import Kept, Models, chosen, identity, inherit, parent_study, require_sealed


def fork(
    run: StrPath,
    out: StrPath,
    round: int,
    *,
    swap: Mapping[str, str] | None = None,
    channel: str | None = None,
    trials: Sequence[str] = (),
    episode: str | None = None,
    step: int | None = None,
    models: Models = None,
    summary_model: str | None = None,
    usd: float | None = None,
    watch: Watcher | None = None,
) -> Path:
    """Keep the rounds before `round`, or one episode's moves before `step`, and play on live.

    Trials that are not chosen must be finished, and are copied. Calling it again resumes the fork.
    """
    with Store(run) as parent:
        study = parent_study(parent, models)
        forked = chosen(trials_of(study), trials)
        if not 1 <= round <= (last := max(trial.rounds for trial in forked)):
            raise BadInput(f"--round must be from 1 to {last}, the run's last.")
        for label in (swap or {}).keys() - agents_of(study):
            raise unknown("agent", label, agents_of(study))
        for label in (swap or {}).keys() - {m.agent for trial in forked for m in trial.members}:
            raise BadInput(f"{label} plays in none of those trials. Choose others.")
        for trial in forked:
            require_sealed(parent, [trial], min(round - 1, trial.rounds))
        # Playing on in the others would buy what resuming the parent buys again.
        for trial in set(trials_of(study)) - set(forked):
            require_sealed(parent, [trial], trial.rounds)
        change = Fork(
            parent.path.name,
            identity(parent),
            round,
            tuple(trial.id for trial in forked) if trials else (),
            swaps=dict(swap or {}),
            channel=channel and _from_study_folder(channel, parent),
        )
        if episode is None and step is None:
            kept = _before_round(change)
        elif episode is None or len(forked) != 1:
            raise BadInput("to fork at a step, name one --trial and its --episode.")
        elif channel and round == last:
            raise BadInput("history is read before a round, so leave out --episode and --step.")
        else:
            stream = episode_stream(parent, forked[0], round, episode)
            change = replace(change, stream=stream, step=1 if step is None else step)
            kept = _before_step(parent, study, forked[0], change)
        if summary_model and study.summary.model not in (None, summary_model):
            raise BadInput(f"the run's summaries are by {study.summary.model}, which must stay.")
        if summary_model and not study.summary.model:
            study = in_each_cell(study, lambda c: replace(c.study, summary=Summary(summary_model)))
        study = replace(study, forks=(*study.forks, change))
        return inherit(parent, study, kept, out, usd, watch)


def episode_stream(store: Store, trial: Trial, number: int, episode: str) -> str:
    query = "SELECT stream FROM events WHERE trial = ? AND round = ? AND seq = 0"
    streams = (stream for (stream,) in store.query(query, [trial.id, number]))
    episodes = [stream.removeprefix("play/") for stream in streams if stream.startswith("play/")]
    if (name := episode.removeprefix("play/")) not in episodes:
        raise unknown(f"episode of round {number}:", name, episodes)
    return f"play/{name}"


def _from_study_folder(channel: str, parent: Store) -> str:
    if not is_file(channel):
        return canonical(channel.strip())
    file, _, name = channel.rpartition(":")
    return f"{Path(os.path.relpath(Path(file).resolve(), folder_of(parent))).as_posix()}:{name}"


def _before_round(change: Fork) -> Kept:
    def kept(place: Place) -> int | None:
        spared = change.trials and place.trial not in change.trials
        return None if spared or place.round < change.round else 0

    return kept


def _before_step(parent: Store, study: Study, trial: Trial, change: Fork) -> Kept:
    assert change.stream
    rows = parent.rows(Place(trial.id, change.round, change.stream))
    ends = [1] + [row.seq + 1 for row in rows if row.kind in ("acted", "missed")]
    last = len(ends) - (rows[-1].kind == "finished")
    if not 1 <= change.step <= last:
        raise BadInput(f"--step must be from 1 to {last}, the episode's last move.")
    stage, earlier_rounds = partial(stage_of, study, trial), _before_round(change)

    def kept(place: Place) -> int | None:
        if place[:2] != (trial.id, change.round):
            return earlier_rounds(place)
        if place.stream == change.stream:
            return ends[change.step - 1]
        # The round's other episodes stay, unless their seating depends on this one's result.
        depends = place.stream == "seal" or stage(place.stream) > stage(change.stream)
        return 0 if depends else None

    return kept

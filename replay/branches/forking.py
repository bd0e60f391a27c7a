"""Forks: a run's past up to a point, played on with another model or channel."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from ...engine.errors import BadInput, unknown
from ...engine.history.lineage import Lineage
from ...engine.log.events import Place
from ...engine.log.reader import Store, StrPath
from ...engine.plugins import canonical, is_file
from ...engine.runtime.session import Watcher
from ...engine.study.factors import agents_of, in_each_cell
from ...engine.study.forks import END, channel_at, in_force
from ...engine.study.load import folder_of
from ...engine.study.settings import Fork, Study, Summary
from ...engine.study.trials import Trial, hidden_trials, stage_of, trials_of
from .copy import Announcer, Kept, Models, chosen, identity, inherit, parent_study, require_sealed


def fork(
    run: StrPath,
    out: StrPath,
    round: int,
    *,
    swap: Mapping[str, str] | None = None,
    channel: str | None = None,
    without: str | None = None,
    trials: Sequence[str] = (),
    episode: str | None = None,
    step: int | None = None,
    models: Models = None,
    summary_model: str | None = None,
    usd: float | None = None,
    watch: Watcher | None = None,
    announce: Announcer | None = None,
) -> Path:
    """Keep the rounds before `round`, or one episode's moves before `step`, and play on live.

    Trials that the change does not touch are kept whole. Those that are not chosen must be
    finished. Calling it again resumes the fork.
    """
    with Store(run) as parent:
        study = parent_study(parent, models)
        forked = chosen(trials_of(study), trials)
        if not 1 <= round <= (last := max(trial.rounds for trial in forked)):
            raise BadInput(f"--round must be from 1 to {last}, the run's last.")
        for label in (swap or {}).keys() - agents_of(study):
            raise unknown("agent", label, agents_of(study))
        for label in (swap or {}).keys() - {a for trial in forked for a in trial.agents}:
            raise BadInput(f"{label} plays in none of those trials. Choose others.")
        if without is not None:
            require_author(parent, forked, without, last)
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
            without=without,
        )
        change = replace(change, spared=_spared(study, forked, change) if episode is None else ())
        for trial in forked:
            if change.applies_to(trial.id):
                require_sealed(parent, [trial], min(round - 1, trial.rounds))
        if episode is None and step is None:
            kept = _before_round(change)
        elif episode is None or len(forked) != 1:
            raise BadInput("to fork at a step, name one trial with --trial, and give --episode.")
        elif (channel or without) and round == last:
            raise BadInput("history is read before a round, so leave out --episode and --step.")
        else:
            stream = episode_stream(parent, forked[0], round, episode)
            change = replace(change, stream=stream, step=1 if step is None else step)
            kept = _before_step(parent, forked[0], change)
        if summary_model and study.summary.model not in (None, summary_model):
            raise BadInput(f"the run's summaries are by {study.summary.model}, which must stay.")
        if summary_model and not study.summary.model:
            study = in_each_cell(study, lambda c: replace(c.study, summary=Summary(summary_model)))
        study = replace(study, forks=(*study.forks, change))
        return inherit(parent, study, kept, out, usd, watch, announce)


def require_author(store: Store, trials: list[Trial], name: str, number: int) -> list[Trial]:
    """The `social` trials, in each of which that label or agent played by round `number`."""
    if not (social := [trial for trial in trials if trial.condition == "social"]):
        raise BadInput("only under `social` are there peers to leave out. Choose other trials.")
    for trial in social:
        lineage = Lineage(trial, store)
        members = {member for n in range(1, number + 1) for member in lineage.members(n)}
        if name not in (known := {m.label for m in members} | {m.agent for m in members}):
            raise unknown(f"author in {trial.id}, up to round {number}:", name, sorted(known))
    return social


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


def _spared(study: Study, trials: list[Trial], change: Fork) -> tuple[str, ...]:
    """A fork that changes nothing anywhere asks for all of them to be played afresh."""
    child = replace(study, forks=(*study.forks, change))

    def is_changed(trial: Trial) -> bool:
        if (change.without and trial.condition == "social") or change.swaps.keys() & trial.agents:
            return True
        # Round 1 reads nothing, and held-out episodes after the last round do.
        reading = range(max(change.round, 2), max((trial.rounds, *trial.held_out)) + 1)
        return any(change.channel not in (None, channel_at(study, trial, n)) for n in reading)

    def loses_a_fork(trial: Trial) -> bool:
        """Kept, it would still hold a later change that the other trials drop."""
        return any(fork not in in_force(child, trial, END) for fork in in_force(study, trial, END))

    if not any(map(is_changed, trials)):
        return ()
    trials = [*trials, *(trial for trial in hidden_trials(study) if change.applies_to(trial.id))]
    return tuple(trial.id for trial in trials if not (is_changed(trial) or loses_a_fork(trial)))


def _before_round(change: Fork) -> Kept:
    def kept(place: Place) -> int | None:
        return 0 if place.round >= change.round and change.applies_to(place.trial) else None

    return kept


def _before_step(parent: Store, trial: Trial, change: Fork) -> Kept:
    assert change.stream
    rows = parent.rows(Place(trial.id, change.round, change.stream))
    ends = [1] + [row.seq + 1 for row in rows if row.kind in ("acted", "missed")]
    last = len(ends) - (rows[-1].kind == "finished")
    if not 1 <= change.step <= last:
        raise BadInput(f"--step must be from 1 to {last}, the episode's last move.")
    stage, earlier_rounds = partial(stage_of, trial), _before_round(change)

    def kept(place: Place) -> int | None:
        if place[:2] != (trial.id, change.round):
            return earlier_rounds(place)
        if place.stream == change.stream:
            return ends[change.step - 1]
        # The round's other episodes stay, unless their seating depends on this one's result.
        depends = place.stream == "seal" or stage(place.stream) > stage(change.stream)
        return 0 if depends else None

    return kept

"""The JSON behind the pages of a run and of a trial, from the log alone."""

from collections.abc import Iterator
from itertools import groupby

import msgspec

from ...engine.annotations import annotations
from ...engine.errors import BadInput
from ...engine.history.lineage import TURNOVER
from ...engine.log.events import Abandoned, Finished, Learnt, Place
from ...engine.study.factors import agents_of, cells_of, factors_of
from ...engine.study.forks import channel_at
from ...engine.study.network import scopes_of
from ...engine.study.settings import JUDGED
from ...engine.study.trials import Trial, episodes_planned, has_match_points, trials_of
from ..branches.forks import changes
from ..headlines.limits import fork_in_words
from ..progress import episodes_done
from ..summary import influence as reading
from .runs import Json, Run, RunFolder, as_text
from .state import state_name

_STREAMS = "SELECT DISTINCT round, stream FROM events INDEXED BY events_by_place WHERE trial = ?"
_STARTED = "SELECT trial, round, stream FROM events WHERE kind = 'started'"


def listing(folder: RunFolder) -> list[Json]:
    runs: list[Json] = []
    for name, path in folder.paths().items():
        try:
            with folder.open(name) as run:
                runs.append({"name": name} | _summary(run))
        except BadInput as error:
            runs.append({"name": name, "problem": as_text(str(error).replace(str(path), name))})
    return runs


def _summary(run: Run) -> Json:
    trials = run.trials.values()
    rounds = {
        (t.id, n) for t in trials for n in (*range(run.study.rounds_of(t.arena) + 1), *t.held_out)
    }
    return {
        "state": state_name(run.store),
        "arenas": run.study.arenas,
        "players": max(len(trial.members) for trial in trials),
        "episodes": episodes_done(run.store, rounds),
        "planned": sum(episodes_planned(trial) for trial in trials),
        "parent": run.parent,
    }


def overview(run: Run) -> Json:
    """The plan. It reads no episode, since nearly every page needs it."""
    trials = {name: _described(trial) for name, trial in run.trials.items()}
    for cell in cells_of(run.study):
        for own in trials_of(cell.study):
            trials[own.id]["cells"].append(cell.levels)
    test = run.study.shadow
    return {
        "replaced": test.target if test and not test.hides_target else None,
        "agents": sorted(agents_of(run.study)),
        "factors": list(factors_of(run.study)),
        "trials": trials,
        "parent": run.parent,
        "origins": list(_origins(run)),
    }


def _described(trial: Trial) -> Json:
    last = max((trial.rounds, *trial.held_out, *(arm.round for arm in trial.arms)))
    spells = groupby(range(1, last + 1), lambda number: channel_at(trial.study, trial, number))
    return {
        "arena": trial.arena,
        "condition": trial.condition,
        "channels": [(channel, next(numbers)) for channel, numbers in spells],
        "repeat": trial.repeat,
        "rounds": trial.rounds,
        "focal": None if trial.condition == "social" else trial.members[0].agent,
        "drawing": trial.original,
        "is_forked": any(fork.applies_to(trial.id) for fork in trial.study.forks),
        "is_structured": len(trial.members) > 1
        and bool(trial.study.network or trial.study.generations),
        "has_match_points": has_match_points(trial),
        "cells": [],
    }


def _origins(run: Run) -> Iterator[str]:
    yield from map(fork_in_words, changes(study := run.study))
    if test := study.shadow:
        models = ", ".join(study.model(name).id for name in test.replacements)
        swap = f"in round {test.round}, {test.target} is played by {models}"
        hidden = f"round {test.round} is played with and without the records of {test.target}"
        yield f"This is {test.name} of {run.parent}: {hidden if test.hides_target else swap}."
    if study.rejudging:
        yield f"This is {run.parent}, judged again."


def seats(run: Run) -> Json:
    """Each seat of each finished episode, and the episodes that are under way or given up."""

    def is_planned(place: Place) -> bool:
        own = run.trials.get(place.trial)
        return own is not None and bool(place.arm or place.round <= own.rounds)

    ended, given_up = dict(run.store.every(Finished)), dict(run.store.every(Abandoned))
    started = map(Place._make, run.store.query(_STARTED))
    return {
        "seats": [
            (
                *place,
                n,
                s.agent,
                s.label,
                s.outcome.score,
                s.moves,
                sum(s.faults.values()),
                end.ending,
            )
            for place, end in sorted(ended.items())
            if is_planned(place)
            for n, s in enumerate(end.seats)
        ],
        "unfinished": [
            (*at, at in given_up) for at in started if at not in ended and is_planned(at)
        ],
    }


def labels(run: Run) -> list[Json]:
    """Each annotation, with its first model's answers."""
    return [
        {
            "name": name,
            "question": own.question.text,
            "of": own.question.of,
            "model": next(iter(own.models.values())).id,
            "answers": [
                (*subject.place, subject.seat, event.answer, event.move, event.reason)
                for subject, event in next(iter(own.answers.values())).items()
            ],
        }
        for name, own in annotations(run.store).items()
    ]


def trial(run: Run, name: str) -> list[tuple[int, str]]:
    """Its streams."""
    found = run.store.query(_STREAMS, [run.trial(name).id])
    return [
        at
        for at in found
        if not at[1].startswith(f"{JUDGED}|") and Place(name, *at).purpose not in ("seal", TURNOVER)
    ]


def memory(run: Run, name: str) -> list[Json]:
    """What each method kept, before each round."""
    query = "SELECT round, stream, body FROM events WHERE kind = 'learnt' AND +trial = ?"
    rows = sorted(run.store.query(query, [run.trial(name).id]))
    read = msgspec.json.Decoder(Learnt).decode
    return [
        {"round": number, "stream": where} | msgspec.structs.asdict(read(body))
        for number, where, body in rows
    ]


def influence(run: Run, name: str) -> list[reading.Influence]:
    return reading.influence(run.store, run.trial(name))


def players(run: Run, name: str) -> Json:
    """Everyone who has held a place, in order of arrival, and the places that each place sees."""
    own = run.trial(name)
    begun = run.store.value("SELECT max(round) FROM events WHERE trial = ?", [name])
    last = max(min(begun or 0, own.rounds), 1)
    rounds = (run.lineage(own).members(number) for number in range(1, last + 1))
    held = {member: place for members in rounds for place, member in enumerate(members)}
    scopes = scopes_of(own)
    return {
        "rounds": last,
        "players": [(m.label, m.agent, place, m.born, m.parent) for m, place in held.items()],
        "sees": scopes and [sorted(scope - {place}) for place, scope in enumerate(scopes)],
    }

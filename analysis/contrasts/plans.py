"""How each arena's plan grew or shrank over a run's sessions, which sets the level of its tests."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from ...engine.log.events import Opened
from ...engine.log.reader import Store
from ...engine.study.factors import cells_of
from ...engine.study.settings import Study
from ...engine.study.trials import trials_of
from .verdicts import Plan

_OPENED = "SELECT id, body FROM events WHERE kind = 'opened' ORDER BY id"
_SEALED = "SELECT trial, round, min(id) FROM events WHERE kind = 'sealed' GROUP BY trial, round"
_NEVER = 2**63


class _Size(NamedTuple):
    repeats: int
    rounds: int
    analysis: object
    """The declared metrics and window."""
    compared: frozenset[tuple[str, str]]
    """Its conditions, channels, agents and levels."""
    seals: list[int]
    """For each planned round, the id of the event that sealed it."""

    def covers(self, other: "_Size") -> bool:
        is_as_long = self.repeats >= other.repeats and self.rounds >= other.rounds
        return is_as_long and self.compared >= other.compared


def plans(store: Store) -> dict[str, Plan]:
    """By arena of the present study."""
    read = msgspec.json.Decoder(Opened).decode
    starts: list[tuple[int, Study]] = []
    for start, body in store.query(_OPENED):
        if (study := read(body).study) != (starts and starts[-1][1]):
            starts.append((start, study))
    if len(starts) == 1:
        return dict.fromkeys(starts[0][1].arenas, Plan())
    sealed = {(trial, number): when for trial, number, when in store.query(_SEALED)}
    sizes = [dict(_sizes(study, sealed)) for _, study in starts]
    ends = [start for start, _ in starts[1:]] + [_NEVER]
    spans = [(start, end) for (start, _), end in zip(starts, ends, strict=True)]
    return {
        arena: _plan(
            [(*at, own[arena]) for at, own in zip(spans, sizes, strict=True) if arena in own]
        )
        for arena in sizes[-1]
    }


def _sizes(study: Study, sealed: dict[tuple[str, int], int]) -> Iterator[tuple[str, _Size]]:
    names = {("condition", name) for name in study.conditions}
    names |= {("channel", name) for name in study.channels}
    for cell in cells_of(study):
        names |= {*cell.levels.items(), *(("agent", label) for label in cell.study.agents)}
    declared = frozenset(study.analysis.metrics), study.analysis.window
    seals: dict[str, list[int]] = {arena: [] for arena in study.arenas}
    for trial in trials_of(study):
        seals[trial.arena] += (sealed.get((trial.id, n + 1), _NEVER) for n in range(trial.rounds))
    for arena, own in seals.items():
        rounds = study.rounds_of(arena)
        yield arena, _Size(study.repeats, rounds, declared, frozenset(names), own)


def _plan(history: list[tuple[int, int, _Size]]) -> Plan:
    """Each size comes with the ids of the events between which it was in force."""
    present = history[-1][2]
    # A size that was tested before, and is returned to, keeps the level that it had.
    tested = [size[:3] for _, end, size in history if max(size.seals, default=0) < end]
    extensions = list(dict.fromkeys([*tested, present[:3]])).index(present[:3])
    # Sizing a study by a pilot is sound. Cutting it once most of the rest is known is not.
    cut_from = (
        earlier
        for index, (start, _, size) in enumerate(history)
        if 2 * sum(seal < start for seal in size.seals) > len(size.seals)
        for _, _, earlier in history[max(index - 1, 0) : index]
        if not size.covers(earlier)
    )
    return Plan(extensions, not all(map(present.covers, cut_from)))

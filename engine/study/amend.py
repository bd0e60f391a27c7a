"""Decides which edits a started study can take, and which of its trials carry on."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import msgspec

from ..errors import BadInput
from ..log.events import Failed, Moved, Replaced, Replied, Started, decode
from ..log.reader import Store
from .factors import OF_LENGTH, Key, agents_of, cells_of, described, factors_of, of_cells
from .identity import Needed, Shape, flattened, needed, with_suffixes
from .settings import Cell, Study, is_script
from .trials import hidden_trials, trials_of

_FREE_MODEL_KEYS = {
    *("base_url", "api_key_env", "headers", "stream", "price", "service_tier"),
    *("timeout_s", "deadline_s", "attempts", "requests_per_minute", "tokens_per_minute"),
    *("window_tokens", "shared_window_tokens", "concurrency", "finish_reasons"),
}
_FREE_HARNESS_KEYS = ("restarts", "deadline_s", "calls_per_move", "program")
_NOT_OF_THE_RESULTS = ("limits", "people")
_OWN_STOPS = ("abandoned", "unsent")
_REMEDY = "Put it back to resume, or start another run with --out."


class Record:
    """What a run has done so far, which limits what may change."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.failures = [failure for _, failure in store.every(Failed)]

    def answered(self, name: str, trials: Collection[str]) -> bool:
        """`name` is an agent's label, a model's id, or "" for the summary model."""
        return any((trial, name) in self._answers for trial in trials)

    def moved(self, label: str, trials: Collection[str]) -> bool:
        """For an agent whose moves come from outside, such as a person or a harness."""
        return any((trial, label) in self._moves for trial in trials)

    @cached_property
    def _answers(self) -> set[tuple[str, str]]:
        replies = self._store.every(Replied)
        return {(at.trial, name) for at, reply in replies for name in (reply.agent, reply.model)}

    @cached_property
    def _moves(self) -> set[tuple[str, str]]:
        seats = {(place, move.seat) for place, move in self._store.every(Moved)}
        study = self._store.opened().study
        trials = *trials_of(study), *hidden_trials(study)
        agents = {(trial.id, m.label): m.agent for trial in trials for m in trial.members}
        for place, turnover in self._store.every(Replaced):
            agents |= {(place.trial, new.label): new.agent for new in turnover.newcomers}
        found: set[tuple[str, str]] = set()
        for place, seat in seats:
            start = decode(self._store.rows(place)[0].body)
            label = start.labels[seat] if isinstance(start, Started) else place.stream.split("/")[1]
            found.add((place.trial, agents[place.trial, label]))
        return found


class Amended(NamedTuple):
    study: Study
    """The new one, with the ids of the trials that carry on, and with what it hides."""
    changes: list[str]


def amended(
    old: Study, new: Study, record: Record | None, summarised: Collection[str] = ()
) -> Amended:
    """Take the edits that change no result of the run, and refuse any other by name.

    Without a `record`, every trial counts as played. `summarised` holds the channels that call the
    summary model.
    """
    earlier, cells = [*cells_of(old), *old.hidden], cells_of(new)
    before, after = needed(earlier, summarised), needed(cells, summarised)
    changes = dict.fromkeys(_changes_of_plan(old, new))
    kept: dict[tuple[int, str], str] = {}
    for name, uses in after.items():
        for use in uses:
            if match := _carried_on(use, uses, before.get(name, ()), record):
                kept[id(use.cell), name] = match.suffix
                differing = _differing(match.shape, use.shape)
                changes |= {": ".join(_described(key, match, use)): None for key in differing}
    if not kept:
        raise BadInput(
            "the study no longer has any of this run's trials. Keep an arena, a channel and a "
            "level as the run has them, or start another run with --out."
        )
    taken = {name + use.suffix for name, uses in before.items() for use in uses}
    cells = with_suffixes(cells, after, kept, taken)
    return Amended(of_cells(cells, _not_covered(earlier, cells)), list(changes))


def differences(one: Study, other: Study) -> list[str]:
    """How two studies differ in their plans, or in anything that shapes a trial."""
    plans = dict(_plan(one)), dict(_plan(other))
    found = [(key, *plans) for key in _differing(*plans) if key[0] not in _NOT_OF_THE_RESULTS]
    theirs = needed(cells_of(other), other.channels)
    for name, uses in needed(cells_of(one), one.channels).items():
        for use, twin in product(uses, theirs.get(name, ())):
            keys = _differing(use.shape, twin.shape) if use.cell.levels == twin.cell.levels else ()
            found += ((k, use.shape, twin.shape) for k in keys if not _is_free(k, use, twin, None))
    return [f"{'.'.join(k)}: {_text(a.get(k))} and {_text(b.get(k))}" for k, a, b in found] + [
        f"{name}: not the same"
        for name in ("withdrawn", "defaults")
        if getattr(one, name) != getattr(other, name)
    ]


def _carried_on(
    use: Needed, siblings: Sequence[Needed], earlier: Sequence[Needed], record: Record | None
) -> Needed | None:
    """The run's trials that these continue, or None if they are new."""
    newest = {old.suffix: old.shape for old in reversed(earlier)}
    earlier = [old._replace(shape=newest[old.suffix]) for old in earlier]
    related = [old for old in earlier if _agree(old.cell, use.cell)]
    if same := next((old for old in (*related, *earlier) if old.shape == use.shape), None):
        return same
    refusal = None
    for old in related:
        # What an added or a dropped factor varies tells trials apart, and amends none.
        peers = [new for new in siblings if _agree(old.cell, new.cell)]
        others = [other for other in related if other.cell.levels != old.cell.levels]
        is_same_cell = old.cell.levels == use.cell.levels
        varied = set[Key]() if is_same_cell else _varied(peers) | _varied([old, *others])
        differing = _differing(old.shape, use.shape)
        fixed = [key for key in differing if key not in varied]
        barred = next((key for key in fixed if not _is_free(key, old, use, record)), None)
        if barred:
            shown, change = (
                _as_written(barred, old.cell.study, use.cell.study),
                _change(barred, old, use),
            )
            at = f" at {described(use.cell.levels)}" if use.cell.levels else ""
            message = f"changed from {change}{at}, which would change this run's results. {_REMEDY}"
            refusal = refusal or BadInput(message, *shown)
            if is_same_cell:
                break
        elif fixed == differing:
            return old
    if refusal:
        raise refusal
    return None


def _agree(one: Cell, other: Cell) -> bool:
    """On the factors that both have."""
    return all(other.levels.get(factor, level) == level for factor, level in one.levels.items())


def _differing(one: Shape, other: Shape) -> list[Key]:
    return [key for key in other | one if one.get(key) != other.get(key)]


def _varied(uses: Sequence[Needed]) -> set[Key]:
    return {key for use in uses[1:] for key in _differing(uses[0].shape, use.shape)}


def _is_free(key: Key, before: Needed, after: Needed, record: Record | None) -> bool:
    old, was, now = before.cell.study, before.shape.get(key), after.shape.get(key)
    model = before.shape.get((*key[:-1], "id"))
    failures = [
        failure for failure in (record.failures if record else ()) if failure.model == model
    ]
    # This shapes later requests, but is the only way past an overflow in unknown words.
    lowered = key[-1] == "context_tokens" and now and (was is None or now < was)
    if lowered and any(failure.cause not in _OWN_STOPS for failure in failures):
        return True
    # Likewise for a review or summary that never fits. A player's limit stays as it was.
    raised = key[0] != "agents" and key[-1] == "max_tokens" and now and now > (was or 0)
    if raised and any(failure.cause == "rejected" for failure in failures):
        return True
    # No reply that was cut off at a limit which the user did not choose has been played.
    if key[-1] == "max_tokens" and any(failure.fault == "output_limit" for failure in failures):
        return True
    trials = before.trial_ids

    def is_untried(name: str) -> bool:
        return bool(record and not (record.answered(name, trials) or record.moved(name, trials)))

    match key:
        case ("agents", _, "score_no_action"):
            return True
        case ("agents", _, "agent_options", "deadline_s" | "calls_per_move"):
            return True
        case ("options", _, name) if was is None:
            # It is newer than the run, and has the value that the run keeps for it.
            return now is not None and any(kept.get(name) == now for kept in old.defaults.values())
        case ("models", name, setting):
            return setting in _FREE_MODEL_KEYS or is_untried(old.model(name).id)
        case ("options", arena, "workspace", "commands_at_once" | "cpus" | "gpus"):
            return "workspace" not in after.cell.study.own_options.get(arena, ())
        case ("agents", label, "harness_options", setting):
            is_new = bool(old.agents[label].harness and record and not record.moved(label, trials))
            return setting in _FREE_HARNESS_KEYS or is_new
        case ("agents", _, "model", setting) | ("summary", "model", setting):
            if setting in _FREE_MODEL_KEYS:
                return True
            # A player that has never answered has shaped nothing, so its id can be corrected.
            label, ids = (
                key[1] if key[0] == "agents" else "",
                (model, after.shape.get((*key[:-1], "id"))),
            )
            return not any(is_script(str(name)) for name in ids) and is_untried(label)
        case _:
            return False


def _changes_of_plan(old: Study, new: Study) -> Iterator[str]:
    """Trials are independent, so any may be added or dropped."""
    before, after = dict(_plan(old)), dict(_plan(new))
    for key in _differing(before, after):
        if key[0] == "options" and not (key in before and key in after):
            continue
        shown = _as_written(key, old, new)
        change = f"{_text(before.get(key))} to {_text(after.get(key))}"
        if key[0] not in _NOT_OF_THE_RESULTS and (old.shadow or old.rejudging):
            what = old.shadow.name if old.shadow else "a second judging"
            raise BadInput(f"changed from {change}, which {what} cannot take. {_REMEDY}", *shown)
        yield f"{'.'.join(shown)}: {change}"


def _plan(study: Study) -> Iterator[tuple[Key, Any]]:
    for name in ("arenas", "conditions", "channels"):
        yield (name,), sorted(getattr(study, name))
    yield ("agents",), sorted(agents_of(study))
    yield ("repeats",), study.repeats
    for arena, name in product(study.arenas, OF_LENGTH):
        stored = msgspec.json.encode(
            study.options[arena].get(name)
        )  # A tuple reads back as a list.
        yield ("options", arena, name), msgspec.json.decode(stored)
    yield from ((("factors", name), sorted(levels)) for name, levels in factors_of(study).items())
    yield from flattened({("limits",): study.limits, ("people",): study.people})
    yield from flattened({("analysis",): study.analysis})


def _not_covered(earlier: Sequence[Cell], cells: Sequence[Cell]) -> list[Cell]:
    """The earlier cells that have a trial or a round which no later one has."""
    planned, found = set[tuple[str, int, bool]](), list[Cell]()
    for number, cell in enumerate((*cells, *earlier)):
        trials = trials_of(cell.study)
        ends = {(trial.id, trial.rounds, False) for trial in trials}
        ends |= {(trial.id, n, True) for trial in trials for n in trial.held_out}
        if number >= len(cells) and not ends <= planned:
            found.append(cell)
        planned |= ends | {(t.id, n, False) for t in trials for n in range(t.rounds)}
    return found


def refuse_more_rounds(old: Study, new: Study, label: str) -> None:
    """For an agent whose method plays the last round differently from the others."""
    for arena in sorted({*old.arenas} & {*new.arenas}):
        if (was := old.rounds_of(arena)) != (now := new.rounds_of(arena)):
            raise BadInput(
                f"changed from {was} to {now}, but {label}'s method, {new.agents[label].method}, "
                f"plays the last round differently from the others. {_REMEDY}",
                *_as_written(("options", arena, "rounds"), old, new),
            )


def _change(key: Key, old: Needed, new: Needed) -> str:
    return f"{_text(old.shape.get(key))} to {_text(new.shape.get(key))}"


def _described(key: Key, old: Needed, new: Needed) -> tuple[str, str]:
    return ".".join(_as_written(key, old.cell.study, new.cell.study)), _change(key, old, new)


def _as_written(key: Key, old: Study, study: Study) -> Key:
    match key:
        case ("options", arena, "rounds") if study.rounds == study.rounds_of(arena):
            return ("rounds",)
        case ("agents", label, "model", setting) if label in study.agents and label in old.agents:
            was, name = old.agents[label].model, study.agents[label].model
        case ("summary", "model", setting):
            was, name = old.summary.model, study.summary.model
        case _:
            return key
    return ("models", name, setting) if name == was and name in study.models else key[:-1]


def _text(value: Any) -> str:
    return "unset" if value is None else msgspec.json.encode(value).decode()[:200]

"""Decides which edits a started study can take."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, cast

import msgspec

from ..errors import BadInput
from ..log.events import Failed, Moved, Started, decode
from ..log.reader import Store
from .forks import models_of
from .settings import Study, is_script
from .trials import trials_of

Key = tuple[str, ...]

_FREE_MODEL_KEYS = {
    *("base_url", "api_key_env", "headers", "stream", "price", "service_tier"),
    *("timeout_s", "deadline_s", "attempts", "requests_per_minute", "tokens_per_minute"),
    *("window_tokens", "concurrency", "finish_reasons"),
}
_FREE_HARNESS_KEYS = ("restarts", "deadline_s", "calls_per_move", "program")
_OWN_STOPS = ("abandoned", "unsent")
_REMEDY = "Put it back to resume, or start another run with --out."


def amendments(
    old: Study,
    new: Study,
    has_answered: Callable[[str], bool],
    failures: Sequence[Failed],
    has_moved: Collection[str],
) -> list[str]:
    """Describe the edits that a run can take, and refuse any other by name.

    `has_answered` takes an agent's label, "" for the summary model, or a model's id.
    `has_moved` holds the agents whose moves came from outside, such as people and harnesses.
    """
    before, after = dict(_settings(old)), dict(_settings(new))
    causes = {(failure.model, failure.cause) for failure in failures}
    cut_off = {failure.model for failure in failures if failure.fault == "output_limit"}
    failing = {model for model, cause in causes if cause not in _OWN_STOPS}

    def is_free(key: Key, was: Any, now: Any) -> bool:
        # This shapes later requests, but is the only way past an overflow in unknown words.
        lowered = key[-1] == "context_tokens" and now and (was is None or now < was)
        if lowered and before.get((*key[:-1], "id")) in failing:
            return True
        # Likewise for a review or summary that never fits. A player's limit stays as it was.
        raised = key[0] != "agents" and key[-1] == "max_tokens" and now and now > (was or 0)
        if raised and (before.get((*key[:-1], "id")), "rejected") in causes:
            return True
        # No reply that was cut off at a limit which the user did not choose has been played.
        if key[-1] == "max_tokens" and before.get((*key[:-1], "id")) in cut_off:
            return True
        match key:
            case ("agents", _, "score_no_action"):
                return True
            case ("repeats",) | ("options", _, "rounds"):
                return bool(was and now and now > was) and old.plays
            case ("models", name, setting):
                return setting in _FREE_MODEL_KEYS or not has_answered(old.model(name).id)
            case ("limits" | "people", _):
                return True
            case ("options", arena, "workspace", "commands_at_once" | "cpus" | "gpus"):
                return "workspace" not in new.own_options.get(arena, ())
            case ("agents", label, "harness_options", setting):
                is_untried = bool(old.agents[label].harness) and label not in has_moved
                return setting in _FREE_HARNESS_KEYS or is_untried
            case ("agents", _, "model", setting) | ("summary", "model", setting):
                ids = (str(side.get((*key[:-1], "id"))) for side in (before, after))
                if setting in _FREE_MODEL_KEYS:
                    return True
                # A player that has never answered has shaped nothing, so its id can be corrected.
                label = key[1] if key[0] == "agents" else ""
                return not (any(map(is_script, ids)) or has_answered(label) or label in has_moved)
            case _:
                return False

    changes: list[str] = []
    for key in after | before:
        was, now = before.get(key), after.get(key)
        if was == now:
            continue
        shown, change = _as_written(key, old, new), f"{_text(was)} to {_text(now)}"
        if not is_free(key, was, now):
            raise BadInput(
                f"changed from {change}, which would change this run's results. {_REMEDY}",
                *shown,
            )
        changes.append(f"{'.'.join(shown)}: {change}")
    return changes


def guests_who_moved(store: Store, study: Study) -> set[str]:
    seats = {(place, move.seat) for place, move in store.every(Moved)}
    members = {trial.id: trial.members for trial in trials_of(study)} if seats else {}
    found: set[str] = set()
    for place, seat in seats:
        start = decode(store.rows(place)[0].body)
        label = start.labels[seat] if isinstance(start, Started) else place.stream.split("/")[1]
        found.update(member.agent for member in members[place.trial] if member.label == label)
    return found


def refuse_more_rounds(old: Study, new: Study, label: str) -> None:
    """For an agent whose method plays the last round differently from the others."""
    for arena in new.arenas:
        if (was := old.rounds_of(arena)) != (now := new.rounds_of(arena)):
            raise BadInput(
                f"changed from {was} to {now}, but {label}'s method, {new.agents[label].method}, "
                f"plays the last round differently from the others. {_REMEDY}",
                *_as_written(("options", arena, "rounds"), old, new),
            )


def _settings(study: Study) -> Iterator[tuple[Key, Any]]:
    """Each setting by who uses it, so that renaming an entry of `[models]` is no change."""
    for name in ("arenas", "conditions", "channels", "agents"):
        yield (name,), sorted(getattr(study, name))
    for name in ("rollouts", "repeats", "seed"):
        yield (name,), getattr(study, name)
    tables: dict[Key, Any] = {("history",): study.history, ("limits",): study.limits}
    tables |= {("people",): study.people, ("prompts",): study.prompts}
    tables |= {("options", arena): options for arena, options in study.options.items()}
    for label, agent in study.agents.items():
        tables["agents", label] = msgspec.structs.replace(agent, model="")
        tables["agents", label, "model"] = study.model(agent.model)
    others = {model for label in study.agents for model in models_of(study, label)[1:]}
    for name in others.union(study.follow_up_models, *map(study.panel_of, study.options)):
        tables["models", name] = study.model(name)
    if study.summary.model:
        tables["summary", "model"] = study.model(study.summary.model)
    for key, table in tables.items():
        for name, value in msgspec.json.decode(msgspec.json.encode(table)).items():
            if name in ("harness_options", "workspace", "prompts") and isinstance(value, dict):
                inner = cast(dict[str, Any], value)
                yield from (((*key, name, setting), inner[setting]) for setting in inner)
            else:
                is_a_mode = name == "actions" and key[0] != "options"
                yield (*key, name), (value or "tools") if is_a_mode else value


def _as_written(key: Key, old: Study, study: Study) -> Key:
    match key:
        case ("options", arena, "rounds") if study.rounds == study.rounds_of(arena):
            return ("rounds",)
        case ("agents", label, "model", setting) if label in study.agents:
            was, name = old.agents[label].model, study.agents[label].model
        case ("summary", "model", setting):
            was, name = old.summary.model, study.summary.model
        case _:
            return key
    return ("models", name, setting) if name == was and name in study.models else key[:-1]


def _text(value: Any) -> str:
    return "unset" if value is None else msgspec.json.encode(value).decode()[:200]

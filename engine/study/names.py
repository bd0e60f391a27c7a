"""Gives each name in a study one spelling, so that a retyped study is the same study."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from msgspec.structs import replace

from ..errors import BadInput, unknown
from ..plugins import canonical, installed, is_file
from .settings import HUMAN, ORIGINALS, SCRIPT, Study, Summary


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().lower()


def distinct(names: Sequence[Any], *key: str) -> tuple[Any, ...]:
    if not names:
        raise BadInput("the list is empty. Name at least one.", *key)
    if len(set(names)) < len(names):
        raise BadInput("the same name appears twice. Remove one.", *key)
    return tuple(names)


def respelt(study: Study) -> Study:
    models = study.models
    for name in filter(_is_reserved, models):
        raise BadInput("this name stands for a person or a script. Rename it.", "models", name)
    return replace(
        study,
        agents={
            label: replace(
                agent,
                model=model_name(agent.model, models),
                method=canonical(agent.method),
                harness=agent.harness and folded(agent.harness),
            )
            for label, agent in study.agents.items()
        },
        models={name: replace(model, id=_model_id(model.id)) for name, model in models.items()},
        summary=Summary(study.summary.model and model_name(study.summary.model, models)),
    )


def model_name(name: str, models: Collection[str]) -> str:
    """The entry of `[models]` that a name means, or else the script or provider's model."""
    if name in models:
        return name
    alike = [known for known in models if folded(known) == folded(name)]
    if len(alike) > 1:
        raise BadInput(f"{name!r} could mean {alike[0]!r} or {alike[1]!r}. Rename one.", "models")
    if alike:
        return alike[0]
    if folded(name).startswith(SCRIPT):
        return SCRIPT + canonical(name.partition("/")[2].strip())
    return HUMAN if _is_reserved(name) else _model_id(name)


def _is_reserved(name: str) -> bool:
    return folded(name) == HUMAN or folded(name).startswith(SCRIPT)


def _model_id(name: str) -> str:
    """A provider's own name for a model keeps its case, which may matter there."""
    provider, slash, model = name.partition("/")
    return f"{folded(provider)}/{model.strip()}" if slash else name


HELD_FIXED = "fixed"


def base_of(name: str) -> str:
    """`NAME@TAG` is the arena NAME on the same worlds, with options of its own."""
    folder, slash, last = name.rpartition("/")
    return folder + slash + last.partition("@")[0]


def arena_in(trial_id: str) -> str:
    return re.split("/(?:social|self|solo)/", trial_id)[0]


def original_of(study: Study, arena: str) -> str:
    """The arena that this one tags or subclasses, whose worlds, log scale and drawing it has."""
    return study.defaults.get(ORIGINALS, {}).get(base_of(arena)) or base_of(arena)


def expanded(names: Iterable[str]) -> list[str]:
    """`SUITE/*` is all of a suite's arenas, and `SUITE/TAG` those with that tag."""
    return [
        found for name in names for found in _members(canonical(name.strip())) or [canonical(name)]
    ]


def _members(name: str) -> list[str]:
    base, arenas = base_of(name), installed("arena")
    if is_file(base) or base in arenas:
        return [name]
    suite, _, tag = base.rpartition("/")
    return [
        found + name.removeprefix(base)
        for found in sorted(arenas)
        if fnmatchcase(found, base)
        or (found.startswith(f"{suite}/") and tag in arenas[found].load().tags)
    ]


def options_by_arena(
    tables: Mapping[str, dict[str, Any]], arenas: Iterable[str]
) -> dict[str, dict[str, Any]]:
    """A table applies to each arena that it names, and the narrower table wins."""
    options: dict[str, dict[str, Any]] = {
        name: {"worlds": "fixed"} if name == f"{base_of(name)}@{HELD_FIXED}" else {}
        for name in arenas
    }
    spellings: dict[str, str] = {}
    for key in tables:
        if (first := spellings.setdefault(canonical(key.strip()), key)) != key:
            raise BadInput(f"this repeats the table of {first!r}. Merge them.", "options", key)
    named = {key: set(expanded([key])) for key in tables}
    applies = {key: [a for a in options if {a, base_of(a)} & named[key]] for key in tables}
    for key in sorted(tables, key=lambda key: (-len(applies[key]), key)):
        if not applies[key]:
            raise unknown("arena in this study:", key, options, "options", key)
        for name in applies[key]:
            options[name] |= tables[key]
    return options

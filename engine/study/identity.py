"""A trial is identified by the settings that shape it, so cells that need the same one share it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, cast

import msgspec
from msgspec.structs import replace

from ..errors import BadInput
from .factors import OF_LENGTH, SHARED, Key, described
from .forks import models_of
from .settings import DERIVED_KEYS, Cell, Study
from .trials import Group, everyone_in, groups_of

Shape = dict[Key, Any]

_LEVEL_CHARS = 24
_METHODS_WITH_PROMPTS = ("reflexion", "reasoningbank", "awm", "evotest", "ledger")
_BY_KEY = ("harness_options", "agent_options", "workspace", "prompts")
_BY_USE = ("agents", "models", "summary", "history", "options", "channel_options", "prompts")
_SHAPE_ALL = ("seed", *sorted({*Study.__struct_fields__} - {*SHARED, *DERIVED_KEYS, *_BY_USE}))


class Needed(NamedTuple):
    """A group of trials as one cell needs it."""

    cell: Cell
    group: Group
    shape: Shape

    @property
    def suffix(self) -> str:
        return self.cell.study.suffixes.get(self.group.name, "")

    @property
    def trial_ids(self) -> list[str]:
        repeats = range(1, self.cell.study.repeats + 1)
        return [self.group.trial_id(repeat) + self.suffix for repeat in repeats]


def needed(cells: Sequence[Cell], summarised: Collection[str]) -> dict[str, list[Needed]]:
    """By the group's name. `summarised` holds the channels that call the summary model."""
    found: dict[str, list[Needed]] = defaultdict(list)
    for cell in cells:
        for group in groups_of(cell.study):
            found[group.name].append(Needed(cell, group, dict(_shape(cell, group, summarised))))
    return found


def _shape(cell: Cell, group: Group, summarised: Collection[str]) -> Iterator[tuple[Key, Any]]:
    """Each setting by who uses it, so that renaming an entry of `[models]` is no change."""
    study, is_social = cell.study, group.condition == "social"
    labels = sorted(study.agents if is_social else {member.agent for member in group.members})
    channels = {group.channel, *(fork.channel for fork in study.forks if fork.channel)}
    if group.condition != "solo":
        yield ("agents",), labels if is_social else f"{len(group.members)} in all"
    if group.condition == "self" and study.network:
        yield ("agents", "places"), [member.label for member in everyone_in(study)]
    yield from (((name,), getattr(study, name)) for name in _SHAPE_ALL)
    options = {n: value for n, value in study.options[group.arena].items() if n not in OF_LENGTH}
    if options.get("raw_payoffs") is False:
        del options["raw_payoffs"]  # As in a run of format 1, which may then go on.
    tables: dict[Key, Any] = {("options", group.arena): options}
    unsent = _unsent_prompts(study, labels, group.arena, bool(channels & {*summarised}))

    def sent(prompts: Mapping[str, str]) -> dict[str, str]:
        return {name: text for name, text in prompts.items() if not name.startswith(unsent)}

    tables["prompts",] = sent(study.prompts)
    tables |= {("channel_options", name): study.channel_options.get(name, {}) for name in channels}
    if channels != {"none"} or study.history.own_traces or study.generations:
        network = None if group.condition == "solo" else study.network
        tables["history",] = replace(study.history, network=network)
    for label in labels:
        agent = study.agents[label]
        tables["agents", label] = replace(
            agent, model="", prompts=sent(agent.prompts), count=agent.count if is_social else None
        )
        tables["agents", label, "model"] = study.model(agent.model)
    others = {model for label in labels for model in models_of(study, label)[1:]}
    for name in others.union(study.follow_up_models, study.panel_of(group.arena)):
        tables["models", name] = study.model(name)
    if study.summary.model and channels & {*summarised}:
        tables["summary", "model"] = study.model(study.summary.model)
    yield from flattened(tables)


def _unsent_prompts(
    study: Study, labels: Sequence[str], arena: str, is_summarised: bool
) -> tuple[str, ...]:
    """How the names begin of the templates that these trials never use."""
    methods = {study.agents[label].method for label in labels}
    # A user's method may build on any other, and several use the texts of `memory`.
    are_built_in = methods <= {"naive", "memory", *_METHODS_WITH_PROMPTS}
    unused = [name for name in _METHODS_WITH_PROMPTS if are_built_in and name not in methods]
    unused += ["judge"] * (not study.panel_of(arena)) + ["summary"] * (not is_summarised)
    return tuple(f"{name}_" for name in unused)


def flattened(tables: Mapping[Key, Any]) -> Iterator[tuple[Key, Any]]:
    for key, table in tables.items():
        for name, value in msgspec.json.decode(msgspec.json.encode(table)).items():
            if name in _BY_KEY and isinstance(value, dict):
                inner = cast(dict[str, Any], value)
                yield from (((*key, name, setting), inner[setting]) for setting in inner)
            else:
                is_a_mode = name == "actions" and key[0] != "options"
                yield (*key, name), (value or "tools") if is_a_mode else value


def alike(uses: Sequence[Needed]) -> list[list[Needed]]:
    """One group's uses, with those that come to the same trials together."""
    found: dict[bytes, list[Needed]] = defaultdict(list)
    for use in uses:
        found[msgspec.json.encode(sorted(use.shape.items()), order="sorted")].append(use)
    return list(found.values())


Suffixes = Mapping[tuple[int, str], str]
"""By the `id` of a cell, and the name of a group."""


def with_suffixes(
    cells: Sequence[Cell],
    uses: Mapping[str, Sequence[Needed]],
    kept: Suffixes,
    taken: Collection[str],
) -> list[Cell]:
    """Tell apart the trials of a group whose settings differ, by an ending to their ids.

    `kept` has the suffixes of trials that a run holds, and `taken` all its groups with theirs.
    """
    taken, suffixes = {*taken}, {id(cell): dict[str, str]() for cell in cells}
    for name, all_uses in uses.items():
        kinds = alike(all_uses)
        for same in kinds:
            held = (kept[key] for use in same if (key := (id(use.cell), name)) in kept)
            if (suffix := next(held, None)) is None:
                suffix = wanted = _suffix(same, all_uses) if len(kinds) > 1 else ""
                number = 1
                while name + suffix in taken:
                    suffix = f"{wanted}~{(number := number + 1)}"
            taken.add(name + suffix)
            for use in same:
                if (own := kept.get((id(use.cell), name), suffix)) or use.cell.levels:
                    suffixes[id(use.cell)][name] = own
    return [Cell(c.levels, replace(c.study, suffixes=suffixes[id(c)])) for c in cells]


def _suffix(same: Sequence[Needed], all_uses: Sequence[Needed]) -> str:
    """The levels that these uses agree on, and others do not have."""
    telling = (
        re.sub(r"[^\w.-]+", "_", level)[:_LEVEL_CHARS]
        for factor, level in same[0].cell.levels.items()
        if all(use.cell.levels[factor] == level for use in same)
        and any(use.cell.levels[factor] != level for use in all_uses)
    )
    return "~" + ",".join(telling)


def check_shared(uses: Mapping[str, Sequence[Needed]]) -> None:
    """Refuse a change, such as a fork, that would make a trial differ between its cells."""
    for name, all_uses in uses.items():
        first: dict[str, Needed] = {}
        for use in all_uses:
            other = first.setdefault(use.suffix, use)
            differing = (
                k for k in use.shape | other.shape if use.shape.get(k) != other.shape.get(k)
            )
            if key := next(differing, None):
                raise BadInput(
                    f"{described(other.cell.levels)} and {described(use.cell.levels)} share the "
                    f"trials {name}, and {'.'.join(key)} would now differ between them. Give both "
                    "the same, or start another run with --out."
                )

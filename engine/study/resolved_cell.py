"""One cell of a study made ready: every name found, every default written out, all checked."""

import unicodedata
from itertools import chain
from typing import Any

import msgspec
from msgspec.structs import replace

from ..agent import HistoryFactory, Population
from ..arena import Arena, is_arena
from ..channel import Summarised
from ..errors import BadInput
from ..plugins import Registry, canonical
from ..plugins.blame import blaming
from ..prompts import Prompts, check_overrides, default_texts
from .arena_options import channel_options, made, options_of, own_options, size_of
from .forks import has_person, models_of
from .league import League
from .names import base_of, distinct, expanded, options_by_arena, respelt
from .network import checked_network
from .originals import originals
from .settings import EXCERPT, ORIGINALS, Agent, Size, Study, Summary, is_script
from .trials import Trial, everyone_in

MAX_LABEL_CHARS = 64
MAX_PLAYERS = 100_000


class ResolvedCell:
    def __init__(self, study: Study, registry: Registry) -> None:
        self.registry = registry
        self.trials: list[Trial] = []
        """Those that no earlier cell needs."""
        study = respelt(study)
        study = replace(study, defaults=dict(study.defaults))
        texts = study.defaults["prompts"] = default_texts() | study.defaults.get("prompts", {})
        check_overrides(study.prompts, texts, "prompts")
        for label, agent in study.agents.items():
            check_overrides(agent.prompts, texts, "agents", label, "prompts")
        self.prompts = Prompts(texts, study.prompts)
        """For calls that are no agent's, such as a summary's."""
        study = replace(
            study,
            arenas=distinct(expanded(study.arenas), "arenas"),
            channels=distinct([canonical(name) for name in study.channels], "channels"),
            conditions=distinct(study.conditions, "conditions"),
            agents=_labelled(study),
        )
        self.prompts_of = {
            label: Prompts(texts, study.prompts, agent.prompts)
            for label, agent in study.agents.items()
        }
        kinds = {name: self._arena(name) for name in study.arenas}
        known = study.defaults.get(ORIGINALS, {})
        study.defaults[ORIGINALS] = originals(kinds, registry) | known
        self.arenas = {
            name: made(kinds[name], options_of(study, name, kinds[name], table))
            for name, table in options_by_arena(study.options, study.arenas).items()
        }
        self.channels = {
            name: self.registry.channel(name, "channels")
            for name in (*study.channels, *(f.channel for f in study.forks if f.channel))
        }
        self.study = replace(
            study,
            summary=Summary(self._summary_model(study)),
            options={
                name: msgspec.to_builtins(arena.options)
                | {"rounds": arena.options.rounds or study.rounds or arena.rounds}
                for name, arena in self.arenas.items()
            },
            own_options={
                name: own
                for name, arena in self.arenas.items()
                if (own := own_options(study, arena.options))
            },
        )
        _check_members(self.study)
        sizes = {n: size_of(n, arena, self.study.rounds_of(n)) for n, arena in self.arenas.items()}
        self.study = replace(
            self.study,
            sizes={name: size for name, size in sizes.items() if size != Size()},
            channel_options=channel_options(study, self.channels),
            history=replace(study.history, network=checked_network(study)),
        )
        for name, arena in self.arenas.items():
            _check_seats(self.study, name, arena)
        _check_window(self.study)
        self.history: HistoryFactory = self.registry.load("service", "history")
        self.population: Population = self.registry.load("service", "population")(
            self.study, self.arenas, self.registry
        )
        self.models = self.population.models

    def _arena(self, name: str) -> type[Arena[Any]]:
        arena = self.registry.load("arena", base_of(name), "arenas")
        if not is_arena(arena):
            raise BadInput(f"{name} is not a subclass of kibitz.engine.Arena.", "arenas")
        return arena

    @property
    def risks_paid_work(self) -> bool:
        study = self.study
        models = [model for label in study.agents for model in models_of(study, label)]
        models += (study.summary.model or EXCERPT, *chain(*map(study.panel_of, study.arenas)))
        models += (model for arena in self.arenas.values() for model in arena.models)
        return bool(study.plays and self.registry.plugins) and not all(map(is_script, models))

    def check_ready(self, *, plays_here: bool = True) -> None:
        self.models.check_keys()
        if not self.study.plays:
            return
        self.population.check_ready()
        for arena in self.arenas.values():
            with blaming(), self.registry.files.in_use():
                arena.check_study(self.study, self.registry.folder)
                if plays_here:
                    arena.check_ready(self.registry.folder)

    def _summary_model(self, study: Study) -> str | None:
        if not any(isinstance(channel, Summarised) for channel in self.channels.values()):
            return None
        if study.summary.model:
            return study.summary.model
        if study.is_scripted:
            return EXCERPT
        raise BadInput(
            'a summary needs a model to write it. Add [summary] with model = "NAME", '
            f'or "{EXCERPT}" for a free excerpt.',
            "channels",
        )


def _labelled(study: Study) -> dict[str, Agent]:
    agents = study.agents
    labels = [unicodedata.normalize("NFC", label).strip() for label in agents]
    for label in labels:
        if not (0 < len(label) <= MAX_LABEL_CHARS and label.isprintable()) or {*"/|"} & {*label}:
            raise BadInput(
                f"a label is 1 to {MAX_LABEL_CHARS} printable characters, without / or |.",
                "agents",
                label[:MAX_LABEL_CHARS],
            )
    named = zip(distinct(labels, "agents"), agents.values(), strict=True)
    if not any(agent.count != 0 and not agent.confederate for agent in agents.values()):
        raise BadInput("nobody plays but confederates. Add an agent, or raise a count.", "agents")
    may_appear = bool(study.generations and study.generations.mutation)
    return {label: agent for label, agent in named if agent.count != 0 or may_appear}


def _check_members(study: Study) -> None:
    if study.players > MAX_PLAYERS:
        raise BadInput(f"there are over {MAX_PLAYERS:,} players. Lower a count.", "agents")
    for member in (member for member in everyone_in(study) if member.is_alone):
        key = "agents", member.agent, "count"
        if member.label in study.agents:
            raise BadInput(f"one of these would be {member.label}, like another. Rename it.", *key)
        if has_person(study, member.agent):
            raise BadInput("each person needs an agent of their own. Remove the count.", *key)
    for label in study.agents if study.generations else ():
        if has_person(study, label) and not study.agents[label].confederate:
            raise BadInput(f"{label} is a person, and cannot be replaced.", "generations")
        if label.rpartition("-")[0] in study.agents and label.rpartition("-")[2].isdigit():
            raise BadInput("a newcomer could get this label. Rename it.", "agents", label)


def _check_window(study: Study) -> None:
    longest = max(map(study.rounds_of, study.arenas))
    if any(first > longest for first, _ in study.analysis.windows):
        raise BadInput(f"the study ends at round {longest}. Begin earlier.", "analysis", "rounds")


def _check_seats(study: Study, name: str, arena: Arena[Any]) -> None:
    if (league := League.of(study.players, study.engine_options(name))) is None:
        return
    if "solo" in study.conditions:
        raise BadInput(f"{name} needs opponents. Use `self`, a league of copies.", "conditions")
    if min(league.table_sizes, default=0) < arena.fewest_seats:
        raise BadInput(
            f"{name} needs {arena.fewest_seats} players at each table, which {study.players} "
            "agent(s) do not give. Add agents.",
            "agents",
        )

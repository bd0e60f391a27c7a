"""A study made ready to execute: every name found, every default written out, all of it checked."""

import unicodedata
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from ..agent import HistoryFactory, Population
from ..arena import Arena, is_arena
from ..channel import Summarised
from ..errors import BadInput
from ..plugins import Registry, canonical
from ..plugins.blame import blaming
from ..plugins.watchdog import watched
from ..prompts import Prompts, check_overrides, default_texts
from .arena_options import made, options_of, own_options
from .forks import models_of
from .league import League
from .names import base_of, distinct, expanded, options_by_arena, respelt
from .originals import originals
from .settings import EXCERPT, ORIGINALS, Agent, Study, Summary, is_script
from .trials import trials_of

MAX_EPISODES = 10_000_000
MAX_TRIALS = 200_000
MAX_LABEL_CHARS = 64


class ResolvedStudy:
    def __init__(self, study: Study, folder: Path | Registry) -> None:
        """`folder` is where the study's relative paths start, or what was loaded from there."""
        self.registry = Registry(folder) if isinstance(folder, Path) else folder
        with watched(), self.registry.files.in_use():
            self._resolve(study)

    def _resolve(self, study: Study) -> None:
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
            agents=_labelled(study.agents),
        )
        self.prompts_of = {
            label: Prompts(texts, study.prompts, agent.prompts)
            for label, agent in study.agents.items()
        }
        kinds = {name: self._arena(name) for name in study.arenas}
        study.defaults[ORIGINALS] = originals(kinds, self.registry) | study.defaults.get(
            ORIGINALS, {}
        )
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
        _check_size(self.study)
        for name, arena in self.arenas.items():
            _check_seats(self.study, name, arena)
        self.trials = trials_of(self.study)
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
        """Whether a slip in a user's plug-in could waste money, or a person's time."""
        study = self.study
        models = [model for label in study.agents for model in models_of(study, label)]
        models += (study.summary.model or EXCERPT, *chain(*map(study.panel_of, study.arenas)))
        models += (model for arena in self.arenas.values() for model in arena.models)
        return bool(study.plays and self.registry.plugins) and not all(map(is_script, models))

    def check_ready(self, *, plays_here: bool = True) -> None:
        """Refuse, before any call, a study that lacks a key, a file or a program.

        On Ray, sandboxes and GPUs are needed on the workers alone, and each checks its own.
        """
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


def _labelled(agents: dict[str, Agent]) -> dict[str, Agent]:
    labels = [unicodedata.normalize("NFC", label).strip() for label in agents]
    for label in labels:
        if not (0 < len(label) <= MAX_LABEL_CHARS and label.isprintable()) or {*"/|"} & {*label}:
            raise BadInput(
                f"a label is 1 to {MAX_LABEL_CHARS} printable characters, without / or |.",
                "agents",
                label[:MAX_LABEL_CHARS],
            )
    return dict(zip(distinct(labels, "agents"), agents.values(), strict=True))


def _check_seats(study: Study, name: str, arena: Arena[Any]) -> None:
    if (league := League.of(len(study.agents), study.engine_options(name))) is None:
        return
    if "solo" in study.conditions:
        raise BadInput(f"{name} needs opponents. Use `self`, a league of copies.", "conditions")
    if min(league.table_sizes, default=0) < arena.fewest_seats:
        raise BadInput(
            f"{name} needs {arena.fewest_seats} players at each table, which {len(study.agents)} "
            "agent(s) do not give. Add agents.",
            "agents",
        )


def _check_size(study: Study) -> None:
    agents, cells = len(study.agents), len(study.channels) * study.repeats
    trials = sum(1 if name == "social" else agents for name in study.conditions) * cells
    players = sum(agents**2 if name == "self" else agents for name in study.conditions) * cells
    episodes = players * study.rollouts * sum(map(study.rounds_of, study.arenas))
    if episodes > MAX_EPISODES or trials * len(study.arenas) > MAX_TRIALS:
        raise BadInput(
            f"this study has {episodes:,} episodes in {trials * len(study.arenas):,} trials; the "
            f"limits are {MAX_EPISODES:,} and {MAX_TRIALS:,}. Lower rounds, repeats or rollouts."
        )

"""A study made ready to execute, cell by cell."""

from collections.abc import AsyncGenerator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from copy import copy
from pathlib import Path
from typing import Any, Self

from msgspec.structs import replace

from ..agent import Guest
from ..arena import Arena
from ..channel import Summarised
from ..errors import BadInput
from ..log.reader import Store
from ..plugins import Registry
from ..plugins.watchdog import watched
from ..spending.cap import Traffic
from .factors import cells_of, in_cell, of_cells
from .identity import check_shared, needed, with_suffixes
from .resolved_cell import ResolvedCell
from .settings import Cell, Study
from .trials import Trial, trials_of

MAX_EPISODES = 10_000_000
MAX_TRIALS = 200_000


class ResolvedStudy:
    def __init__(self, study: Study, folder: Path | Registry) -> None:
        """`folder` is where the study's relative paths start, or what was loaded from there."""
        self.registry = Registry(folder) if isinstance(folder, Path) else folder
        self.cells: list[ResolvedCell] = []
        cells, defaults = list[Cell](), study.defaults
        with watched(), self.registry.files.in_use():
            for cell in cells_of(study):
                with in_cell(cell.levels):
                    resolved = ResolvedCell(replace(cell.study, defaults=defaults), self.registry)
                defaults = resolved.study.defaults
                self.cells.append(resolved)
                cells.append(Cell(cell.levels, resolved.study))
        _check_size([cell.study for cell in cells])
        channels = self.cells[0].channels
        self.summarised = {name for name, kind in channels.items() if isinstance(kind, Summarised)}
        """The channels that call the summary model."""
        if study.cells and cells[0].study.suffixes:
            check_shared(needed(cells, self.summarised))
        elif study.cells:
            cells = with_suffixes(cells, needed(cells, self.summarised), {}, ())
        self.study = replace(of_cells(cells, study.hidden), defaults=defaults)
        self._cell_of: dict[str, ResolvedCell] = {}
        for cell, resolved in zip(cells_of(self.study), self.cells, strict=True):
            resolved.study = cell.study
            resolved.trials = [t for t in trials_of(cell.study) if t.id not in self._cell_of]
            self._cell_of.update((trial.id, resolved) for trial in resolved.trials)
        self.trials = [trial for cell in self.cells for trial in cell.trials]

    def of(self, trial: str) -> ResolvedCell:
        """The cell that plays the trial with this id."""
        return self._cell_of[trial]

    def only(self, trials: list[Trial]) -> Self:
        """The same study, to be played no further than these trials go."""
        part = copy(self)
        part.trials = trials
        return part

    @property
    def arenas(self) -> list[Arena[Any]]:
        """Those of every cell."""
        return [arena for cell in self.cells for arena in cell.arenas.values()]

    @property
    def risks_paid_work(self) -> bool:
        """Whether a slip in a user's plug-in could waste money, or a person's time."""
        return any(cell.risks_paid_work for cell in self.cells)

    def check_ready(self, *, plays_here: bool = True) -> None:
        """Refuse, before any call, a study that lacks a key, a file or a program.

        On Ray, sandboxes and GPUs are needed on the workers alone, and each checks its own.
        """
        for cell, resolved in zip(cells_of(self.study), self.cells, strict=True):
            with in_cell(cell.levels):
                resolved.check_ready(plays_here=plays_here)

    def deprecations(self) -> list[str]:
        return sorted({sentence for cell in self.cells for sentence in cell.models.deprecations()})

    @asynccontextmanager
    async def connected(
        self, traffic: Traffic, guests: Mapping[str, Guest], store: Store
    ) -> AsyncGenerator[None]:
        """Allow calls to go out, and guests to play. The cells share their endpoints."""
        first, *others = self.cells
        async with AsyncExitStack() as stack:
            models, populations = [c.models for c in others], [c.population for c in others]
            await stack.enter_async_context(first.models.connected(traffic, store, models))
            if self.study.plays:
                seated = first.population.seated(traffic, guests, store, populations)
                await stack.enter_async_context(seated)
            yield


def _check_size(cells: list[Study]) -> None:
    trials = episodes = 0
    for study in cells:
        agents, each = len(study.subjects), len(study.channels) * study.repeats
        players = {"social": study.players, "self": agents * study.players, "solo": agents}
        trials += sum(1 if name == "social" else agents for name in study.conditions) * each
        played = sum(
            study.rounds_of(arena) * study.rollouts * size.per_round
            + size.held_out * len(size.held_out_after or [0])
            for arena, size in zip(study.arenas, map(study.size_of, study.arenas), strict=True)
        )
        episodes += sum(map(players.__getitem__, study.conditions)) * each * played
    trials *= len(cells[0].arenas)
    if episodes > MAX_EPISODES or trials > MAX_TRIALS:
        raise BadInput(
            f"this study has {episodes:,} episodes in {trials:,} trials; the "
            f"limits are {MAX_EPISODES:,} and {MAX_TRIALS:,}. Lower rounds, repeats or rollouts."
        )

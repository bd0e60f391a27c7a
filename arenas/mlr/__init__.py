"""MLR-Bench: open-ended research, done in a sandbox and scored by a panel of judges."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from msgspec import convert

from ...engine.arena import Arena, Game, Need, Script, World
from ...engine.errors import BadInput
from ...engine.study.settings import Study
from .game import Research
from .instructions import rules
from .options import MlrOptions
from .scoring import rubrics_of
from .scripts import Random
from .tasks import Task, task_of
from .work import Work

_PROMPT_CHARS = {
    "idea": (3_000, 12_000),
    "proposal": (4_000, 40_000),
    "experiment": (5_000, 160_000),
    "paper": (5_000, 100_000),
    "end_to_end": (5_000, 120_000),
}


class MlrBench(Arena[MlrOptions]):
    """From a workshop's call to an idea, proposal, experiment and paper, scored by judges."""

    options_type = MlrOptions
    results_say_all = True
    scripts: ClassVar[Mapping[str, type[Script]]] = {"random": Random}

    def __init__(self, options: MlrOptions) -> None:
        super().__init__(options)
        self.max_moves = options.max_moves
        self.typical_moves = min(10, options.max_moves), min(80, options.max_moves)
        workspace = options.workspace
        self.uses_files = bool(options.task_folder or workspace.data or workspace.python)

    @property
    def rules(self) -> str:
        return rules(self.options)

    @property
    def models(self) -> Sequence[str]:
        return self.options.panel

    def prompt_chars(self, high: bool) -> Sequence[int]:
        return [_PROMPT_CHARS[name][high] for name in rubrics_of(self.options.scoring)]

    def check_study(self, study: Study, folder: Path) -> None:
        if study.repeats % (count := len(self.options.selection.read(folder))):
            raise BadInput(
                f"each repeat of mlr-bench takes one of the {count} selected tasks, so "
                f"{study.repeats} would not cover them evenly. Set repeats to a multiple of "
                f"{count}, or select others with `tasks` or `sample`.",
                "repeats",
            )

    def check_ready(self, folder: Path) -> None:
        self.options.selection.read(folder)
        self.options.workspace.check_ready(folder)

    def start(self, world: World) -> Need[Game]:
        def opened(task: Any) -> Need[Game]:
            return Research(self.options, world.offered, Work(convert(task, Task))).opened()

        earlier = world.earlier[-1]["task_sha256"] if world.earlier else ""
        function = f"{task_of.__module__}:{task_of.__name__}"
        return Need("worker", (function, self.options.selection, world.repeat, earlier), opened)

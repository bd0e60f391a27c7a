"""Your own set of problems, from a file: one task is one episode."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from ...engine.arena import Arena, Script, World
from ...engine.errors import BadInput
from ...engine.study.settings import SCRIPT, Study
from .game import TRIES, Attempt
from .options import TaskOptions
from .scorers import scorer_of
from .scripts import Analogist, Memoriser, Random, Reference
from .task_set import TaskSet

_JUDGE_CHARS = 1_200
_ANSWER_CHARS = (100, 4_000)


class Tasks(Arena[TaskOptions]):
    """Problems from your own file, some to practise and some held out."""

    options_type = TaskOptions
    scripts: ClassVar[Mapping[str, type[Script]]] = {
        "random": Random,
        "reference": Reference,
        "memoriser": Memoriser,
        "analogist": Analogist,
    }
    rounds = 5
    max_moves = TRIES
    typical_moves = (1, 1)
    results_say_all = True

    def __init__(self, options: TaskOptions) -> None:
        super().__init__(options)
        self._scorer = scorer_of(options)
        self._set = TaskSet(options, self._scorer)
        if not self._set.fewest_to_practise:
            raise BadInput(
                f"this leaves none of the tasks of {options.file} to practise. Hold out fewer.",
                *("options", "tasks", "held_out"),
            )

    @property
    def rules(self) -> str:
        how = self._scorer.how
        return f"You are given one task. Work it out, and then call answer once. {how}"

    @property
    def models(self) -> Sequence[str]:
        return self.options.panel

    def episodes_per_round(self) -> int:
        return self.options.per_round

    def held_out_episodes(self) -> int:
        return self._set.held_out

    @cached_property
    def _task_chars(self) -> int:
        tasks = self._set.tasks
        return sum(len(task.question) + len(task.target) for task in tasks) // len(tasks)

    def prompt_chars(self, high: bool) -> Sequence[int]:
        return [_JUDGE_CHARS + self._task_chars + _ANSWER_CHARS[high]]

    def check_study(self, study: Study, folder: Path) -> None:
        players = 1 if study.conditions == ("solo",) else study.players
        needed = players * study.rollouts * self.options.per_round
        if needed > (found := self._set.fewest_to_practise):
            raise BadInput(
                f"a round needs {needed:,} different tasks, and {self.options.file} may leave only "
                f"{found:,} to practise. Lower per_round or held_out, or add tasks.",
                *("options", "tasks", "per_round"),
            )
        for label, agent in study.agents.items() if study.history.delivery != "play" else ():
            if agent.model.lower() in (f"{SCRIPT}memoriser", f"{SCRIPT}analogist"):
                raise BadInput(
                    f'{agent.model} learns by lookups. Add [history] with delivery = "play".',
                    *("agents", label, "model"),
                )

    def check_ready(self, folder: Path) -> None:
        self._scorer.check_ready(self._set.tasks, folder)

    def start(self, world: World) -> Attempt:
        return Attempt(self._set.task_of(world), self._scorer, world.is_held_out)

"""Workload W with results of any length, and the script that `plan` takes sizes from."""

from typing import ClassVar

from bench.workload import Wandering, Workload, WorkloadOptions, fresh_text
from kibitz.engine import Action, Game, Script, Step, World


class WordyOptions(WorkloadOptions, frozen=True, kw_only=True):
    chars: int = 600


class Rambling(Wandering, frozen=True):
    chars: int

    def apply(self, action: Action) -> Step:
        return Step(self, fresh_text(str(action.arguments.get("target")), self.chars))


class Opener(Script):
    def move(self, game: Game) -> Action:
        return Action("open", {"target": "door"})


class Wordy(Workload):
    options_type = WordyOptions
    scripts: ClassVar = {"random": Opener}

    def start(self, world: World) -> Game:
        return Rambling(self.options.chars)

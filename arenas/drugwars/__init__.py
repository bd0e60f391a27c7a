"""DrugWars, the one-player trading game of the SAGE paper."""

from typing import Annotated, Literal

from msgspec import Meta

from ...engine.arena import Arena, Options, World
from . import text
from .game import DrugWarsGame
from .learners import Adopter, Climber
from .scripts import Greedy, Idle, RandomPlayer
from .world import calendar

__all__ = ["DrugWars", "DrugWarsGame", "DrugWarsOptions"]


class DrugWarsOptions(Options, frozen=True, kw_only=True):
    days: Annotated[int, Meta(ge=1, le=365)] = 30
    max_actions: Annotated[int, Meta(ge=1, le=100_000)] = 500
    """Tool calls per game, refused ones included."""
    max_turns: Annotated[int, Meta(ge=1, le=100_000)] = 200
    """Replies without a tool call per game."""
    ranked_by: Literal["score", "cash"] = "score"
    """What orders the leaderboard. `cash`, the SAGE paper's rule, counts unsold goods as lost."""


class DrugWars(Arena[DrugWarsOptions]):
    """Trade six goods at changing prices for 30 days, and finish as rich as possible."""

    version = 2
    options_type = DrugWarsOptions
    results_say_all = True
    scripts = {
        "random": RandomPlayer,
        "idle": Idle,
        "greedy": Greedy,
        "climber": Climber,
        "adopter": Adopter,
    }

    def __init__(self, options: DrugWarsOptions) -> None:
        super().__init__(options)
        # One of the game's own caps is always reached at least a move earlier.
        self.max_moves = options.max_actions + options.max_turns
        self.typical_moves = (
            min(options.days, options.max_actions),
            min(6 * options.days, options.max_actions),
        )

    @property
    def rules(self) -> str:
        return text.rules(self.options)

    def start(self, world: World) -> DrugWarsGame:
        options = self.options
        days = calendar(world.seed, options.days)
        limits = options.max_actions, options.max_turns
        return DrugWarsGame(world.seed, days, *limits, ranked_by=options.ranked_by)

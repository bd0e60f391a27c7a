"""Splendor, the board game that the SAGE paper plays as a league."""

from typing import Annotated, Literal

from msgspec import Meta

from ...engine.arena import Arena, LeagueOptions, World
from . import text
from .board import deal, legal_moves
from .game import SplendorGame, action_for
from .scripts import First, Greedy, RandomPlayer

__all__ = ["Splendor", "SplendorGame", "SplendorOptions", "action_for"]

_TURN_CAPS = {"paper": 30, "printed": 100}


class SplendorOptions(LeagueOptions, frozen=True, kw_only=True):
    seats: Annotated[int, Meta(ge=2, le=4)] = 4
    ending: Literal["paper", "printed"] = "paper"
    """`printed` finishes the lap at 15 points, and parts equal points by fewer cards."""
    turn_cap: Annotated[int, Meta(ge=1, le=1000)] | None = None
    """Turns per player, where they differ from the ending's."""
    calls_per_turn: Annotated[int, Meta(ge=1, le=6)] = 4
    """Answers in one turn. Its three decisions, each corrected once, take six at most."""


class Splendor(Arena[SplendorOptions]):
    """Collect gems, buy cards and race one to three rivals to 15 points."""

    version = 3
    options_type = SplendorOptions
    scripts = {"random": RandomPlayer, "greedy": Greedy, "first": First}
    fresh_prompts = True

    def __init__(self, options: SplendorOptions) -> None:
        super().__init__(options)
        self._turn_cap = options.turn_cap or _TURN_CAPS[options.ending]
        self._finishes_lap = options.ending == "printed"
        self.max_moves = options.seats * self._turn_cap * options.calls_per_turn
        self.typical_moves = (min(24, self._turn_cap), min(40, self._turn_cap) * 3 // 2)

    @property
    def rules(self) -> str:
        return text.rules(self._turn_cap, self._finishes_lap, self.options.calls_per_turn)

    def start(self, world: World) -> SplendorGame:
        seats = len(world.labels)
        if not self.fewest_seats <= seats <= self.options.seats:
            raise ValueError(f"Give the world 2 to {self.options.seats} labels, not {seats}.")
        position = deal(world.seed, world.table, seats, self._turn_cap, self._finishes_lap)
        calls = self.options.calls_per_turn
        return SplendorGame(world.labels, calls, position, legal_moves(position))

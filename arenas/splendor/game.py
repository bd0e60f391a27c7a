"""The game as players meet it: one tool, a correction, the fallback, and forced moves."""

import re
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from ...engine.arena import Action, Game, Outcome, Step, Tool
from . import text
from .board import Position, legal_moves, play
from .cards import CARDS, NOBLES

_TOOL = "play"
_ARGUMENT = "move"
_PLAY = Tool(_TOOL, "Play one move from the legal list.", {_ARGUMENT: {"type": "string"}})
_FACES = {name: (name, CARDS.get(name)) for name in ("", *CARDS)}
_SLOTS = [f"c{number}" for number in range(12)]
_OVER = "game_over: The game has ended."


def action_for(move: str) -> Action:
    """The tool call that plays the move with this id."""
    return Action(_TOOL, {_ARGUMENT: move})


def _in_any_order(move: str) -> list[str]:
    verb, *things = re.findall(r"[^\s:,]+", move.lower()) or [""]
    return [verb, *sorted(things)]


class SplendorGame(Game, frozen=True):
    labels: tuple[str, ...]
    calls_per_turn: int
    position: Position
    legal: tuple[str, ...]
    """The mover's list. While the game runs, it has at least two entries."""
    moves: tuple[tuple[int, str], ...] = ()
    """The seat and id of every move so far, forced ones included."""
    calls: int = 0
    """Answers given in this turn."""
    corrected: bool = False
    """Whether this decision has had its one correction."""

    @property
    def ending(self) -> str | None:
        return self.position.ending

    @property
    def turn(self) -> int:
        return self.position.seat

    def tools(self) -> Sequence[Tool]:
        # Tools open a request, so an enum of the legal moves would defeat the provider's cache.
        return (replace(_PLAY, valid_now={_ARGUMENT: self.legal}),)

    def view(self, seat: int) -> str:
        return text.view(self.position, self.labels, self.moves, self.legal, seat)

    def scene(self) -> str:
        return text.scene(self.position, self.labels)

    def drawing(self) -> dict[str, Any]:
        position = self.position
        drawn: dict[str, Any] = dict(zip(_SLOTS, map(_FACES.get, position.slots), strict=True))
        drawn["supply"] = position.supply
        drawn["decks"] = list(map(len, position.decks))
        drawn["nobles"] = list(map(NOBLES.get, position.nobles))
        for seat, hand in enumerate(position.hands):
            drawn[f"h{seat}"] = hand.points, hand.tokens, hand.bonuses, len(hand.reserved)
        return drawn

    def respelt(self, action: Action) -> Action:
        move = action.arguments.get(_ARGUMENT)
        if isinstance(move, str) and move not in self.legal:
            for listed in self.legal:
                if _in_any_order(listed) == _in_any_order(move):
                    return replace(action, arguments=action.arguments | {_ARGUMENT: listed})
        return action

    def apply(self, action: Action) -> Step:
        if self.ending:
            return Step(self, _OVER, "game_over")
        if action.tool != _TOOL:
            return self._fault("unknown_tool", f"unknown_tool: The only tool is {_TOOL}.")
        if len(action.arguments) != 1 or _ARGUMENT not in action.arguments:
            return self._fault("bad_argument", f"bad_argument: {_TOOL} takes only {_ARGUMENT}.")
        if (move := action.arguments[_ARGUMENT]) not in self.legal:
            return self._fault("illegal_move", "illegal_move: That id is not in the legal list.")
        return self._advance(move)

    def miss(self) -> Step:
        return Step(self, _OVER) if self.ending else self._fault("", "No move was played.")

    def outcomes(self) -> Sequence[Outcome]:
        # The printed rules part equal points by fewer cards, of which there are under 100.
        printed = self.position.finishes_lap
        return [
            Outcome(hand.points, hand.points - len(hand.bought) / 100 if printed else None)
            for hand in self.position.hands
        ]

    def _fault(self, code: str, reason: str) -> Step:
        if self.corrected or self.calls + 1 >= self.calls_per_turn:
            step = self._advance(self.legal[0])
            result = f"{text.fallback(self.labels[self.turn], 'gave no legal move')}\n{step.result}"
            return Step(step.game, result, code, action_for(self.legal[0]))
        # The view that follows repeats the list, which may name a blind card.
        advice = f"Call {_TOOL} with an id exactly as listed, or the first entry is played for you."
        return Step(self.replace(calls=self.calls + 1, corrected=True), f"{reason} {advice}", code)

    def _advance(self, move: str) -> Step:
        """Play the move, and then every move that nobody is asked for."""
        position, moves, calls, fallback = self.position, self.moves, self.calls + 1, None
        lines: list[str] = []
        while True:
            before, label = position, self.labels[position.seat]
            position = play(before, move)
            moves += ((before.seat, move),)
            lines.append(text.report(label, before, move, position))
            if position.turns > before.turns:
                calls = 0
            legal = legal_moves(position)
            if position.ending:
                lines.append(text.final(position, self.labels))
                break
            move = legal[0]
            if len(legal) > 1:
                if calls < self.calls_per_turn:
                    break
                fallback = fallback or action_for(move)
                lines.append(text.fallback(label, "has no call left in this turn"))
        game = SplendorGame(self.labels, self.calls_per_turn, position, legal, moves, calls)
        return Step(game, "\n".join(lines), fallback=fallback)

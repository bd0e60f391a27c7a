"""One episode of a hidden-rule game: commands, the step budget, the score and the targets met."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from ...engine.arena import CARRY_ON, Action, Game, Outcome, Step, Tool
from .frame import Command, Move, Verb
from .generate import AnyPuzzle, Draw

CALLS_PER_STEP = 4
_MOST_LISTED = 24

STATUS = Verb("status", "Look again. It takes no step.")


class HiddenGame(Game, frozen=True):
    puzzle: AnyPuzzle
    draw: Draw
    verbs: Mapping[str, Verb]
    state: Any
    facts: Mapping[str, Any]
    earlier: Sequence[Mapping[str, Any]] = ()
    moves: tuple[Move[Any], ...] = ()
    calls_at: tuple[int, ...] = ()
    """The number of each valid move among all of the episode's calls."""
    used: int = 0
    calls: int = 0

    @property
    def ending(self) -> str | None:
        if self.puzzle.is_over(self.state):
            return "completed"
        if self.used >= self.puzzle.steps:
            return "out_of_steps"
        return "call_cap" if self.calls >= CALLS_PER_STEP * self.puzzle.steps else None

    def commands(self) -> Sequence[Command]:
        return self.puzzle.commands(self.state.seen)

    def action(self, command: Command) -> Action:
        return Action(
            command[0], dict(zip(self.verbs[command[0]].arguments, command[1:], strict=True))
        )

    def tools(self) -> Sequence[Tool]:
        return [
            Tool(
                verb.name,
                verb.description,
                {
                    name: {"type": "string"} | ({"enum": list(choices)} if choices else {})
                    for name, choices in verb.arguments.items()
                },
            )
            for verb in self.verbs.values()
        ]

    def view(self, seat: int) -> str:
        steps = f"Steps left: {self.puzzle.steps - self.used} of {self.puzzle.steps}."
        return f"{self.puzzle.describe(self.state.seen)}\n{steps} Valid: {_listed(self.commands())}"

    def apply(self, action: Action) -> Step:
        if self.ending:
            return Step(self, "The episode is over.", "game_over")
        game = self.replace(calls=self.calls + 1)
        if (verb := self.verbs.get(_word(action.tool))) is None:
            return game._step(f"No such action. Use {', '.join(self.verbs)}.", "unknown_tool")
        given = action.arguments
        if given.keys() != verb.arguments.keys() or not all(map(_word, given.values())):
            form = " ".join([verb.name, *(name.upper() for name in verb.arguments)])
            return game._step(f"Write it as: {form}.", "bad_argument")
        if verb is STATUS:
            return game._step("You look again.")
        command = (verb.name, *(_word(given[name]) for name in verb.arguments))
        if command not in self.commands():
            return game._step(
                "That is not among the valid actions now. It took no step.", "invalid"
            )
        state, feedback, cost = self.puzzle.play(self.state, command, self.used)
        game = game.replace(
            state=state,
            moves=(*self.moves, Move(self.state, command, state)),
            calls_at=(*self.calls_at, game.calls),
            used=min(self.used + cost, self.puzzle.steps),
        )
        return game._step(feedback)

    def miss(self) -> Step:
        return self.replace(calls=self.calls + 1)._step(CARRY_ON)

    def _step(self, text: str, refused: str = "") -> Step:
        if self.ending:
            score, report = self._closed()
            text = "\n".join(filter(None, [text, report, f"The episode is over. Score: {score}."]))
        return Step(self, text, refused)

    def _closed(self) -> tuple[int, str]:
        used = self.used if self.puzzle.is_over(self.state) else self.puzzle.steps
        score, report = self.puzzle.close(self.state, used)
        return max(score, 0), report

    def outcomes(self) -> Sequence[Outcome]:
        facts = {
            **self.facts,
            "reference": self.draw.reference,
            "draw": [self.draw.rules, self.draw.instance],
            "commands": [" ".join(move.command) for move in self.moves],
            "targets": self._targets(),
        }
        return [Outcome(self._closed()[0], facts=facts)]

    def _targets(self) -> dict[str, int | None]:
        """For each target that the episode meets, the call from which on it has held."""
        earlier = [
            move
            for facts in (self.earlier if self.puzzle.remembers else ())
            for move in _moves_of(self.puzzle, Draw(*facts["draw"]), tuple(facts["commands"]))
        ]
        steps: dict[str, int | None] = dict.fromkeys(self.puzzle.targets)
        holding = set(self.puzzle.targets)
        for length in range(len(self.moves), 0, -1):
            shown = self.puzzle.shown(self.moves[:length], earlier)
            holding &= {t for t, met in zip(self.puzzle.targets, shown, strict=True) if met}
            if not holding:
                break
            steps |= dict.fromkeys(holding, self.calls_at[length - 1])
        return steps


@lru_cache(1024)
def _moves_of(puzzle: AnyPuzzle, draw: Draw, commands: tuple[str, ...]) -> list[Move[Any]]:
    """Kept, since every later episode of the trial asks again."""
    return puzzle.played(draw.opening(puzzle), (tuple(line.split()) for line in commands))


def _word(value: object) -> str:
    """An argument as a command spells it, or "" if it cannot be one."""
    if type(value) is int and abs(value) < 10**9:
        return str(value)
    return value.strip().lower() if isinstance(value, str) else ""


def _listed(commands: Sequence[Command]) -> str:
    """Each verb with its choices. Long lists of pairs are given by position."""
    by_verb: dict[str, list[Command]] = {}
    for verb, *arguments in commands:
        by_verb.setdefault(verb, []).append(tuple(arguments))
    forms: list[str] = []
    for verb, choices in by_verb.items():
        columns = [list(dict.fromkeys(column)) for column in zip(*choices, strict=True)]
        is_partial = len(choices) < math.prod(map(len, columns))
        some = " (not in every combination)" if is_partial else ""
        if is_partial and len(choices) <= _MOST_LISTED:
            forms.append(f"{verb} [{' | '.join(map(' '.join, choices))}]")
        elif len(columns) > 1 and all(set(column) == set(columns[0]) for column in columns):
            forms.append(f"{verb} with {len(columns)} of [{'|'.join(columns[0])}]{some}")
        else:
            form = " ".join([verb, *(f"[{'|'.join(column)}]" for column in columns)])
            forms.append(form + some)
    return "; ".join(forms)

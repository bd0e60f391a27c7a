"""Scripted players. The two that learn see only their question and what they look up."""

import json
import re
from collections.abc import Iterator
from string import ascii_uppercase

from ...engine.arena import Action, Script
from .game import ANSWER, TARGET, TASK, Attempt
from .numbers import last_number

_DIGITS = re.compile(r"\d+")
_SOLVED = re.compile(
    rf"^{TASK}(.*?)\n(?:Said|Action|No action).*\n  {TARGET}(.*)", re.MULTILINE | re.DOTALL
)


class Random(Script):
    """Guesses a choice, or a number below 100."""

    def move(self, game: Attempt) -> Action:
        return Action(ANSWER.name, {"answer": self.answer(game) or self._guess(game)})

    def answer(self, game: Attempt) -> str:
        return ""

    def _guess(self, game: Attempt) -> str:
        letter = self.random.choice(ascii_uppercase[: len(game.task.choices) or 1])
        is_lettered = game.task.choices and game.scorer.can_read(letter, game.task)
        return letter if is_lettered else str(self.random.randrange(100))


class Reference(Random):
    """Gives the target, which shows whether the scorer accepts it."""

    def answer(self, game: Attempt) -> str:
        return game.scorer.reference(game.task)


class Memoriser(Random):
    """Repeats the target of this very question, if a record has it."""

    def answer(self, game: Attempt) -> str:
        question = game.task.question
        return dict(self.solved(question)).get(question, "")

    def solved(self, text: str) -> Iterator[tuple[str, str]]:
        """The questions and targets of the records that are most like a text."""
        if not (self.history and self.history.calls_left):
            return
        for row in self.history.call(Action("search_history", {"text": text})).split("\n"):
            if row.startswith("{") and (found := _SOLVED.search(json.loads(row)["excerpt"])):
                yield found[1].replace("\n  ", "\n"), found[2].replace("\n  ", "\n")


class Analogist(Memoriser):
    """Finds the same question with another number in it, and scales its target in proportion."""

    def answer(self, game: Attempt) -> str:
        question = game.task.question
        wording, number = _DIGITS.sub("", question), last_number(question)
        for other, target in self.solved(wording):
            was, result = last_number(other), last_number(target)
            if _DIGITS.sub("", other) == wording and number and was and result:
                return str(result * number / was)
        return ""

"""One episode: a task, an answer, and in practice the target."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ...engine.arena import Action, Game, Need, Outcome, Step, Tool
from .scorers import Mark, Scorer
from .task import Task

T = TypeVar("T")

TRIES = 3
"""Replies without an answer that can be read. A wrong answer is final."""
ANSWER = Tool("answer", "Give your answer. It is final.", {"answer": {"type": "string"}})
TASK = "Task: "
TARGET = "Reference: "


class Attempt(Game, frozen=True):
    task: Task
    scorer: Scorer
    is_held_out: bool
    tries: int = 0
    answer: str | None = None
    mark: Mark | None = None

    @property
    def ending(self) -> str | None:
        if self.answer is not None:
            return "answered"
        return "unanswered" if self.tries >= TRIES else None

    def tools(self) -> Sequence[Tool]:
        return [ANSWER]

    def view(self, seat: int) -> str:
        return "" if self.tries or self.ending else TASK + self.task.question

    def apply(self, action: Action) -> Step | Need[Step]:
        answer = action.arguments.get("answer") if len(action.arguments) == 1 else None
        if self.ending:
            return Step(self, "The task is over.", "game_over")
        if action.tool != ANSWER.name or not (isinstance(answer, str) and answer.strip()):
            return self._again("Call answer, with your answer as text.", "bad_call")
        if not self.scorer.can_read(answer, self.task):
            return self._again(self.scorer.how, "unreadable")
        game = self.replace(answer=answer)
        # Judges come after play, so that another panel can score the same episode.
        if self.scorer.options.is_judged:
            return Step(game, game._told("Your answer is in."))
        return game._marked(Attempt._scored)

    def miss(self) -> Step:
        return self._again("Call answer, with your answer as text.")

    def finish(self) -> Game | Need[Game]:
        return self._marked(lambda game: game) if self.answer and not self.mark else self

    def outcomes(self) -> Sequence[Outcome]:
        task, mark, panel = self.task, self.mark or Mark(0), self.scorer.options.panel
        facts: dict[str, Any] = {"task": task.id, "input": task.question, "target": task.target}
        facts["answer"] = self.answer
        if panel:
            facts["judge_scores"] = mark.by_judge or [0.0] * len(panel)
        return [Outcome(float(mark.score), facts=facts)]

    def _marked(self, then: "Callable[[Attempt], T]") -> T | Need[T]:
        def go_on(found: Mark | Need[Mark]) -> T | Need[T]:
            if isinstance(found, Need):
                return Need(found.service, found.request, lambda answer: go_on(found.then(answer)))
            return then(self.replace(mark=found))

        assert self.answer
        return go_on(self.scorer.mark(self.answer, self.task))

    def _scored(self) -> Step:
        assert self.mark
        score = self.mark.score
        verdict = "Correct." if score == 1 else "Wrong." if score == 0 else f"Score: {score:g}."
        return Step(self, self._told(f"{verdict}\n{self.mark.comment}".strip()))

    def _again(self, advice: str, refused: str = "") -> Step:
        game = self.replace(tries=self.tries + 1)
        return Step(game, game._told("No answer was given.") if game.ending else advice, refused)

    def _told(self, verdict: str) -> str:
        if self.is_held_out:
            return "The task is over."
        return f"{verdict}\n{TARGET}{self.task.target}" if self.task.target else verdict

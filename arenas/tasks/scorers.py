"""The ways of scoring an answer. Each also says how to answer, and which targets it can use."""

import re
from collections.abc import Callable, Sequence
from copy import deepcopy
from pathlib import Path
from statistics import fmean
from string import ascii_uppercase
from typing import Any, NamedTuple
from unicodedata import normalize

from ...engine.arena import Need
from ...engine.errors import BadInput, Unusable, unknown
from ...engine.plugins import is_file, returns, study_function
from ...engine.plugins.blame import blaming
from ...engine.rubrics import TOP_SCORE, Dimension, Review, Rubric
from ...engine.study.settings import JUDGES
from . import code_tests, numbers
from .options import TaskOptions
from .rows import BadRow, folded
from .task import Task

_TRIED_TASKS = 20


class Mark(NamedTuple):
    score: float
    comment: str = ""
    by_judge: Sequence[float] = ()


class Scorer:
    how = "Give your answer."
    """Part of the rules, and the reply to an answer that cannot be read."""

    def __init__(self, options: TaskOptions) -> None:
        self.options = options

    def check(self, task: Task, may_have_decimal_commas: bool) -> None:
        """Raise BadRow unless the task can be scored."""

    def check_ready(self, tasks: Sequence[Task], folder: Path) -> None:
        """Raise BadInput if scoring cannot work here."""

    def can_read(self, answer: str, task: Task) -> bool:
        return True

    def reference(self, task: Task) -> str:
        return task.targets[0] if task.targets else ""

    def mark(self, answer: str, task: Task) -> Mark | Need[Mark]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.options.scorer


def _plain(text: str) -> str:
    return folded(normalize("NFKC", text).replace("\u2019", "'")).removesuffix(".") or text


class Exact(Scorer):
    how = "Give the answer alone, with no explanation."

    def mark(self, answer: str, task: Task) -> Mark:
        return Mark(_plain(answer) in map(_plain, task.targets))


class Number(Scorer):
    how = "The answer is a number, in digits. The last number in your answer counts."

    def check(self, task: Task, may_have_decimal_commas: bool) -> None:
        for target in task.targets:
            numbers.check_target(target, may_have_decimal_commas)

    def can_read(self, answer: str, task: Task) -> bool:
        return numbers.last_number(answer) is not None

    def mark(self, answer: str, task: Task) -> Mark:
        given, wanted = numbers.last_number(answer), map(numbers.target_number, task.targets)
        assert given is not None
        return Mark(any(n is not None and numbers.is_equal(given, n) for n in wanted))


class Choice(Scorer):
    how = "Give the letter of your choice alone. If several are right, give them as A, C."
    _LETTERS = re.compile(r"\(?[A-Z]\)?(?:(?: ?[,;] ?| AND | )\(?[A-Z]\)?){0,25}[.:]?")

    def check(self, task: Task, may_have_decimal_commas: bool) -> None:
        if len(task.choices) < 2:
            raise BadRow("this has no choices. Give two or more, or name them under `fields`.")
        for target in task.targets:
            if not self._chosen(target, task):
                last = ascii_uppercase[len(task.choices) - 1]
                raise BadRow(
                    f"the target {target[:60]!r} is no choice. Give a letter, A to {last}."
                )

    def _chosen(self, text: str, task: Task) -> set[str]:
        """By their letters, or else by one's text, with or without its letter."""
        choices = dict(zip(ascii_uppercase, task.choices, strict=False))
        if self._LETTERS.fullmatch(upper := text.strip("* \n").upper()):
            letters = {*re.findall(r"\b[A-Z]\b", upper)}
            if letters <= choices.keys():
                return letters
        forms = ("{1}", "{0}) {1}", "({0}) {1}", "{0}. {1}", "{0}: {1}")
        for same in (str.strip, _plain):
            named = {
                letter
                for letter, choice in choices.items()
                if any(same(text) == same(form.format(letter, choice)) for form in forms)
            }
            if len(named) == 1:
                return named
        return set()

    def can_read(self, answer: str, task: Task) -> bool:
        return bool(self._chosen(answer, task))

    def reference(self, task: Task) -> str:
        return ", ".join(sorted({c for target in task.targets for c in self._chosen(target, task)}))

    def mark(self, answer: str, task: Task) -> Mark:
        return Mark(self._chosen(answer, task) == self._chosen(self.reference(task), task))


class Tests(Scorer):
    how = "The answer is Python code, which must pass tests that you cannot see."

    def check(self, task: Task, may_have_decimal_commas: bool) -> None:
        code_tests.check_tests(task.target, bool(self.options.workspace.packages))

    def check_ready(self, tasks: Sequence[Task], folder: Path) -> None:
        self.options.workspace.check_ready(folder)

    def mark(self, answer: str, task: Task) -> Need[Mark]:
        return code_tests.tested(answer, task.target, self.options.workspace, Mark)


class Judge(Scorer):
    how = "A judge compares your answer with a reference."
    _RUBRIC = Rubric(
        "answer",
        "Decide whether the answer to the task is correct, going by the reference, which is a "
        "correct answer or says what one must hold. Wording and length do not matter.",
        (Dimension("Correct", f"Score {TOP_SCORE} if the answer is correct, and 1 if it is not."),),
        "Correct",
    )

    def mark(self, answer: str, task: Task) -> Need[Mark]:
        def judged(reviews: Sequence[Review]) -> Mark:
            votes = [float(self._RUBRIC.score([review]) > TOP_SCORE / 2) for review in reviews]
            return Mark(fmean(votes), by_judge=votes)

        references = (("Reference", target) for target in task.targets)
        material = [("Task", task.question), *references, ("Answer", answer)]
        return Need(JUDGES, (self.options.panel, self._RUBRIC, material, dict[str, str]()), judged)


class Own(Scorer):
    def __init__(self, options: TaskOptions) -> None:
        super().__init__(options)
        self._registry, found = study_function(options.scorer, "options", "tasks", "scorer")
        self._function: Callable[[str, Any], Any] = found

    def check_ready(self, tasks: Sequence[Task], folder: Path) -> None:
        for task in tasks[:_TRIED_TASKS]:
            for answer in filter(None, (self.reference(task), "I do not know.")):
                with blaming(self._function):
                    if self.mark(answer, task) != self.mark(answer, task):
                        raise Unusable("gave one answer two scores. Use no clock, chance or model")

    def mark(self, answer: str, task: Task) -> Mark:
        with blaming(self._function):
            score = self._function(answer, deepcopy(task.row))
            return Mark(score if isinstance(score, bool) else returns.figure(score, "a score"))


_SCORERS = {kind.__name__.lower(): kind for kind in (Exact, Choice, Number, Tests, Judge)}


def scorer_of(options: TaskOptions) -> Scorer:
    if options.judges and not options.is_judged:
        raise BadInput('only scorer = "judge" has judges. Remove them.', "options", "tasks", JUDGES)
    if is_file(options.scorer):
        return Own(options)
    if (kind := _SCORERS.get(options.scorer.lower())) is None:
        names = [*_SCORERS, "file.py:name"]
        raise unknown("scorer", options.scorer, names, "options", "tasks", "scorer")
    return kind(options)

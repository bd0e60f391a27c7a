"""A part of a study's plan: a pilot, or one co-author's share."""

from typing import NamedTuple

from ..errors import BadInput
from .settings import Study, span_of
from .trials import Trial

Numbers = str | int | range | None


def span(given: Numbers, what: str) -> range | None:
    """From "A-B" with both ends, one number, or a Python range."""
    if given is None:
        return None
    first, last = span_of(given, what)
    return range(first, last + 1)


class Part(NamedTuple):
    repeats: range | None = None
    rounds: int | None = None

    def of(self, study: Study, trials: list[Trial]) -> list[Trial]:
        """The trials that it plays, each cut to its rounds."""
        if self == Part():
            return trials
        if study.follow_ups:
            raise BadInput("a shadow test or a second judging is played whole. Leave out the part.")
        if self.repeats and self.repeats[-1] > study.repeats:
            raise BadInput(
                f"the study has {study.repeats} repeat(s), so it has no repeat {self.repeats[-1]}. "
                "Choose among them, or raise `repeats`."
            )
        longest = max(trial.rounds for trial in trials)
        if not 1 <= (rounds := longest if self.rounds is None else self.rounds) <= longest:
            raise BadInput(f"the rounds to play must be from 1 to {longest}, the study's last.")
        return [
            trial.cut_to(rounds)
            for trial in trials
            if not self.repeats or trial.repeat in self.repeats
        ]

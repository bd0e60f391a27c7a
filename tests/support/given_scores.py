"""Runs that were never played, from scores that a test lists."""

from collections import defaultdict

from kibitz.analysis.contrasts.comparisons import Question, compared
from kibitz.analysis.contrasts.runs import RunData
from kibitz.analysis.contrasts.verdicts import Plan
from kibitz.analysis.sage.effect import effects


def given(study, scores):
    """`scores` has the rollouts by arena, channel, agent, condition, repeat and round.

    The plan counts as played, so a round that is left out is one that was given up.
    """
    run = RunData(None, study, [], [], {})
    names = "arena", "channel", "agent", "condition", "repeat", "round"
    [cell] = run.cells
    cell.complete = [
        dict(zip(names, key, strict=True)) | {"score": score, "facts": {}, "faults": 0, "moves": 1}
        for key, rollouts in scores.items()
        for score in rollouts
    ]
    run.plans, run.authors, run.labelled = defaultdict(Plan), defaultdict(dict), {}
    return run


def effects_of(study, scores):
    return effects(compared(given(study, scores).units, Question("condition")))

"""What a contrast can measure. To add a metric, add it to `METRICS`."""

from collections.abc import Callable, Mapping, Sequence
from math import isfinite
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from ...engine.annotations import LABELLED, Annotation
from ...engine.errors import BadInput
from ...engine.spending.bill import Charge
from ..tables import Row
from .populations import measure_of
from .samples import Array, OverRounds, mean

if TYPE_CHECKING:
    from .runs import RunData

Read = Callable[["RunData", Sequence[Row]], Sequence[float | None]]
"""From one agent's episodes in one round, a value for each. None is no value."""


class Metric(NamedTuple):
    name: str
    read: Read
    over_rounds: OverRounds = mean
    of_suite: bool = False
    """Whether it takes a suite's games together, each over the whole of its scoring window."""
    of_play: bool = True
    """Whether it claims to show how an agent plays, which it cannot if the agent fails to move."""
    fewest_rounds: int = 1
    is_extreme: bool = False
    """Whether noise alone raises it, so that it favours the side with fewer rollouts."""
    is_labelled: bool = False
    """Whether it is an annotation, where None is an answer that is missing."""
    is_held_out: bool = False
    """Whether it takes the held-out episodes, each under the round that it came after."""
    of_population: bool = False
    """Whether a trial's round has one value, whichever of its agents is asked."""


def _logged(name: str) -> Read:
    """A column of `episodes`, or a number in an outcome's facts, with dots to go inside a table."""

    def number(row: Row) -> float | None:
        value: Any = row.get(name, row["facts"].get(name))
        if value is None and "." in name:
            value = row["facts"]
            for key in name.split("."):
                value = cast(Row, value).get(key) if isinstance(value, dict) else None
        return value if isinstance(value, int | float) and isfinite(value) else None

    return lambda _, episodes: list(map(number, episodes))


def _used(amount: Callable[[Charge], float | None]) -> Read:
    """All of a round's calls, with reading, lessons and a share of the summary, per episode."""

    def read(run: "RunData", episodes: Sequence[Row]) -> list[float | None]:
        keys = [(row["trial"], row["agent"], row["round"]) for row in episodes]
        each = dict.fromkeys(keys, 0.0)
        for key in each:
            for charge, share in run.shares.get(key, ()):
                if (used := amount(charge)) is None:
                    return []
                each[key] += used * share / run.played[key]
        return [each[key] for key in keys]

    return read


def _as_in_suite(run: "RunData", episodes: Sequence[Row]) -> list[float | None]:
    is_scaled = episodes[0]["trial"] in run.normalised
    return [row["normalised" if is_scaled else "score"] for row in episodes]


def _max(scores: Array) -> Array:
    return scores.max(-1)


def _gain(scores: Array) -> Array:
    ends = min(3, scores.shape[-1] // 2)
    return mean(scores[..., -ends:]) - mean(scores[..., :ends])


def _slope(scores: Array) -> Array:
    steps = np.linspace(-1, 1, scores.shape[-1]) * (scores.shape[-1] - 1) / 2
    return (scores - scores[..., :1]) @ steps / (steps @ steps)


SCORE = Metric("score", _logged("score"))
HELD_OUT_SCORE = Metric("held_out", _logged("score"), is_held_out=True)
OF_HELD_OUT = f"{HELD_OUT_SCORE.name}."
_OF_EFFORT = (
    *("faults", "illegal", "cut_off", "fallbacks", "repairs"),
    *("calls", "input_tokens", "output_tokens", "usd"),
)
METRICS = {
    metric.name: metric
    for metric in (
        SCORE,
        HELD_OUT_SCORE,
        Metric(
            "tokens", _used(lambda c: c.usage and c.usage.input + c.usage.output), of_play=False
        ),
        Metric("dollars", _used(lambda charge: charge.usd), of_play=False),
        *(Metric(name, _logged(name), of_play=False) for name in _OF_EFFORT),
        Metric("max", _as_in_suite, _max, of_suite=True, is_extreme=True),
        Metric("mean", _as_in_suite, of_suite=True),
        Metric("lg", _as_in_suite, _gain, of_suite=True, fewest_rounds=2),
        Metric("ls", _as_in_suite, _slope, of_suite=True, fewest_rounds=2),
    )
}
_PLACES = {"repeat", "round", "rollout", "seat"}


def _annotated(name: str, like: Annotation) -> Read:
    def read(run: "RunData", episodes: Sequence[Row]) -> list[float | None]:
        if name not in run.labelled or not run.labelled[name][0].is_like(like):
            return [None] * len(episodes)
        own, wanted = run.labelled[name]
        # A reading stage counts once, however many episodes follow it.
        subjects = dict.fromkeys(filter(None, map(own.subject_of, episodes)))
        return [
            None if answer is None else float(answer == wanted if wanted else answer)
            for answer in map(own.answer_to, subjects)
        ]

    return read


def labelled_names(found: Mapping[str, Annotation]) -> dict[str, tuple[Annotation, str]]:
    """The metrics that annotations give. Each class has its share, as NAME=CLASS."""
    return {
        f"{name}={wanted}" if wanted else name: (own, wanted)
        for name, own in found.items()
        for wanted in own.question.classes or [""]
    }


def counts_of(metric: Metric, column: str) -> Metric:
    """A column of the episodes that the metric takes."""
    name = f"{column} of {HELD_OUT_SCORE.name}" if metric.is_held_out else column
    return Metric(name, _logged(column), is_held_out=metric.is_held_out)


def metric_of(name: str, run: "RunData") -> Metric:
    """Any other name is a number that episodes hold, which also goes before another spelling."""
    if name.startswith(OF_HELD_OUT):
        inner = metric_of(name.removeprefix(OF_HELD_OUT), run)
        if inner.of_suite or inner.of_population or inner.name in ("tokens", "dollars"):
            raise BadInput(f"{inner.name} covers practice alone. Leave out {OF_HELD_OUT!r}.")
        return inner._replace(name=OF_HELD_OUT + inner.name, is_held_out=True)
    if name in run.labelled:
        read = _annotated(name, run.labelled[name][0])
        return Metric(f"{name} ({LABELLED})", read, of_play=False, is_labelled=True)
    if (measure := measure_of(name)) and name not in run.logged:
        return Metric(name, *measure, of_population=True)
    is_respelt = name not in METRICS and name.lower() in METRICS and name not in run.logged
    return METRICS.get(name.lower() if is_respelt else name) or Metric(name, _logged(name))


def logged_names(rows: Sequence[Row]) -> list[str]:
    """Of the numbers that episodes hold."""
    names: dict[str, None] = {}

    def add(table: Row, prefix: str = "") -> None:
        for key, value in table.items():
            if isinstance(value, int | float):
                names[prefix + key] = None
            elif isinstance(value, dict):
                add(cast(Row, value), "" if (prefix, key) == ("", "facts") else f"{prefix}{key}.")

    for row in rows:
        add(row)
    return [name for name in names if name not in _PLACES]

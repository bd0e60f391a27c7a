"""What judges are asked, what counts as a review, and the mean over a panel. All of it is pure."""

import json
import re
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, Literal, cast

from msgspec import Struct

from .loose_json import value_at

Review = dict[str, Any]
"""One judge's checked answer: an entry for each of the rubric's keys, and nothing else."""

Kind = Literal["score", "overall", "flag", "confidence"]

TOP_SCORE, TOP_CONFIDENCE = 10, 5
_MOST_OBJECTS_TRIED = 1000


class Dimension(Struct, frozen=True):
    key: str
    question: str
    kind: Kind = "score"
    """`score` and `overall` run from 1 to 10, and `confidence` from 1 to 5. `flag` says whether
    anything was fabricated."""


class Rubric(Struct, frozen=True):
    name: str
    instructions: str
    dimensions: tuple[Dimension, ...]
    """The overall one included."""
    overall: str = "OverallAssessment"
    """The key of the dimension that is the work's score."""

    def __post_init__(self) -> None:
        if self.overall not in self.scored:
            raise ValueError(f"the rubric {self.name} has no scored dimension {self.overall!r}")

    @property
    def scored(self) -> list[str]:
        return [d.key for d in self.dimensions if d.kind in ("score", "overall")]

    def parse(self, text: str) -> Review:
        """The one review in a reply, which may have prose or code fences around it."""
        objects, broken = objects_in(text)
        if broken and not any(self.overall in found for found in objects):
            near = text[max(broken.pos - 30, 0) : broken.pos + 10]
            raise InvalidReview(f"it is not valid JSON ({broken.msg}, near {near!r})")
        reviews = list(map(self._checked, [o for o in objects if self.overall in o] or objects))
        if not reviews:
            raise InvalidReview("the reply holds no complete JSON object")
        # One of them may be quoted from the work, so none is chosen over another.
        if any(review != reviews[0] for review in reviews):
            raise InvalidReview("the reply holds several different reviews")
        verdict = rf'"{re.escape(self.overall)}"\s*:\s*\{{[^{{}}]*?"score"\s*:\s*\d'
        if len(re.findall(verdict, text)) > len(reviews):
            raise InvalidReview("the reply holds a second review, which is not valid JSON")
        return reviews[0]

    def _checked(self, found: Mapping[str, Any]) -> Review:
        if missing := [d.key for d in self.dimensions if d.key not in found]:
            raise InvalidReview(f"the review lacks {', '.join(missing)}")
        return {d.key: _entry(d, found[d.key]) for d in self.dimensions}

    def means(self, reviews: Sequence[Review]) -> dict[str, float]:
        """The unweighted mean over judges of each scored dimension."""
        return {key: fmean(review[key]["score"] for review in reviews) for key in self.scored}

    def score(self, reviews: Sequence[Review]) -> float:
        return self.means(reviews)[self.overall]

    def flagged(self, reviews: Sequence[Review]) -> bool:
        """Whether any judge found fabrication."""
        flags = [d.key for d in self.dimensions if d.kind == "flag"]
        return any(review[key]["has_hallucination"] for review in reviews for key in flags)


class InvalidReview(Exception):
    """The message is written for the judge."""


def objects_in(text: str) -> tuple[list[dict[str, Any]], json.JSONDecodeError | None]:
    """The JSON objects in a text, and what is wrong with the first that only looks like one."""
    objects, broken, at = list[dict[str, Any]](), None, 0
    for _ in range(_MOST_OBJECTS_TRIED):
        if (at := text.find("{", at)) < 0:
            break
        try:
            found, at = value_at(text, at, _each_key_once)
            objects.append(found)
        except json.JSONDecodeError as error:
            broken = broken or (error if re.match(r'\{\s*"', text[at : at + 80]) else None)
            at = max(error.pos, at + 1)
        except (ValueError, RecursionError):
            break
    return objects, broken


def _each_key_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise InvalidReview("a JSON object holds the same key twice")
    return found


def _entry(dimension: Dimension, given: Any) -> Any:
    key = dimension.key
    if dimension.kind == "confidence":
        return _integer(key, given, TOP_CONFIDENCE)
    if not isinstance(given, dict):
        raise InvalidReview(f"{key} must be a JSON object")
    entry = cast(dict[str, Any], given)
    if dimension.kind == "flag":
        if not isinstance(flag := entry.get("has_hallucination"), bool):
            raise InvalidReview(f"{key}.has_hallucination must be true or false")
        return {"has_hallucination": flag, "details": _words(entry.get("details"))}
    score = _integer(f"{key}.score", entry.get("score"), TOP_SCORE)
    if dimension.kind == "score":
        return {"score": score, "justification": _words(entry.get("justification"))}
    return {"score": score} | {n: _points(entry.get(n)) for n in ("strengths", "weaknesses")}


def _integer(name: str, given: object, top: int) -> int:
    if isinstance(given, str | float) and (
        whole := re.fullmatch(r" ?(\d\d?)(?:\.0)? ?", str(given))
    ):
        given = int(whole[1])
    if type(given) is not int or not 1 <= given <= top:
        shown = json.dumps(given)[:40]
        raise InvalidReview(f"{name} must be an integer from 1 to {top}, not {shown}")
    return given


def _words(given: object) -> str:
    """Comments decide no score, so any shape will do. A lone surrogate could not be stored."""
    text = given if isinstance(given, str) else "" if given is None else json.dumps(given)
    return text.encode(errors="replace").decode()


def _points(given: object) -> list[str]:
    listed = cast(list[object], given) if isinstance(given, list) else [given]
    return [text for point in listed if (text := _words(point))]

"""Checks what the user asks for, and joins it to what the annotation was begun with."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import asdict

from ...engine.annotations import last_asked, shaping
from ...engine.errors import BadInput, unknown
from ...engine.log.events import Annotated, Asked, Finished, Question, Replied
from ...engine.log.reader import Store, StrPath
from ...engine.log.sql_views import EPISODES
from ...engine.prompts import check_overrides, default_texts
from ...engine.study.convert import convert
from ...engine.study.file import located, read_tables
from ...engine.study.names import model_name
from ...engine.study.settings import Limits, Model, Study, is_paid

Tables = StrPath | Mapping[str, Any] | None

_METRICS = ("held_out", "tokens", "dollars", "max", "mean", "lg", "ls")
"""Those of the analysis that are no column."""


class Given(NamedTuple):
    """What is None or empty stays as it was."""

    question: str | None
    annotators: Sequence[str]
    of: str | None
    classes: Sequence[str]
    scale: Sequence[float] | None
    models: Tables
    prompts: Tables
    usd: float | None
    concurrency: int | None


class _File(Struct):
    models: dict[str, Model] = {}
    prompts: dict[str, str] = {}


def check_name(name: str, run: Store) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,59}", name):
        raise BadInput(
            f"{name!r:.80} cannot name an annotation. Use lower-case letters, digits and _, "
            "starting with a letter, such as copied_peer."
        )
    outcomes = (seat.outcome for _, end in run.every(Finished) for seat in end.seats)
    is_logged = any(name in outcome.details or name in outcome.facts for outcome in outcomes)
    if is_logged or name in (*_METRICS, *EPISODES.columns):
        raise BadInput(f"the run has a metric called {name} already. Choose another name.")


def settled(given: Given, name: str, study: Study, log: Store | None) -> Asked:
    """Until a model has replied, anything may be corrected."""
    before = log and last_asked(log)
    if not (before or (given.question and given.annotators)):
        raise BadInput(f"{name} is a new annotation, so give its --question and its --model.")
    question = _question(given, study, before and before.question)
    models = _models(given, study, before.models if before else {})
    if log and (replied := _who_replied(log)):
        _check_unchanged(name, log, question, models, replied)
    limits = asdict(before.limits) if before else {"concurrency": study.limits.concurrency}
    changed = {"usd": given.usd, "concurrency": given.concurrency}
    limits |= {key: value for key, value in changed.items() if value is not None}
    return Asked(question, models, convert(limits, Limits))


def _who_replied(log: Store) -> set[str]:
    ended = {event.model for _, event in log.every(Annotated)}
    return ended | {reply.agent for _, reply in log.every(Replied)}


def _check_unchanged(
    name: str, log: Store, question: Question, models: dict[str, Model], replied: set[str]
) -> None:
    sessions = [event for _, event in log.every(Asked)]
    before, fix = sessions[-1], "Give the new one another name."
    for key, was in asdict(before.question).items():
        if getattr(question, key) != was:
            shown = "" if key == "prompts" else f" was {was!r:.300}"
            raise BadInput(f"{name} has answers to another question (its {key}{shown}). {fix}")
    if (first := next(iter(before.models))) in replied and first != next(iter(models)):
        raise BadInput(f"{name} holds the answers of {first}, so name that model first. {fix}")
    known = {key: model for session in sessions for key, model in session.models.items()}
    for key in replied.intersection(models):
        if shaping(models[key]) != shaping(known[key]):
            raise BadInput(
                f"{key} has answered with another id, temperature, seed or extra_body. {fix}"
            )


def _question(given: Given, study: Study, before: Question | None) -> Question:
    if isinstance(given.classes, str) or (given.classes and given.scale is not None):
        raise BadInput("give a list of classes or a scale, or neither for a yes or no.")
    classes = tuple(name.strip() for name in given.classes)
    if classes and not (all(classes) and len({n.casefold() for n in classes}) == len(classes) > 1):
        raise BadInput("give two or more classes, each with a name of its own.")
    scale = None if given.scale is None else _scale(given.scale)
    if before and given.question is None and not (classes or scale):
        classes, scale = before.classes, before.scale
    text = before.text if before and given.question is None else (given.question or "").strip()
    if not text or text != text.encode(errors="replace").decode():
        raise BadInput("the question is empty or is not valid text. Write it again.")
    of = given.of or (before.of if before else "episodes")
    if of not in ("episodes", "readings"):
        raise unknown("thing to annotate:", of, ("episodes", "readings"))
    defaults = {key: text for key, text in default_texts().items() if key.startswith("annotate_")}
    own = _read(given.prompts, "prompts").prompts
    check_overrides(own, defaults, "prompts")
    # The wording that it began with stays, whatever a later kibitz says.
    begun = before.prompts if before else {k: study.prompts.get(k, v) for k, v in defaults.items()}
    return Question(text, of, classes, scale, begun | own)


def _scale(given: Sequence[float]) -> tuple[float, float]:
    try:
        low, high = map(float, given)
    except (TypeError, ValueError):
        low = high = math.nan
    if isinstance(given, str) or not -math.inf < low < high < math.inf:
        raise BadInput("give the scale as its lowest and its highest number, such as 0 and 10.")
    return low, high


def _models(given: Given, study: Study, before: dict[str, Model]) -> dict[str, Model]:
    known = study.models | before | _read(given.models, "models").models
    asked = [given.annotators] if isinstance(given.annotators, str) else given.annotators
    names = [model_name(name, known) for name in asked] or list(before)
    if len(set(names)) < len(names) or len(names) > 2:
        raise BadInput("name one model, or two different ones to see how far they agree.")
    for name in names:
        if not is_paid(name) or (name not in known and "/" not in name):
            error = unknown("model to annotate with:", name, known)
            raise BadInput(f"{error} Otherwise write provider/model, or add it with --models.")
    return {name: known.get(name) or Model(name) for name in names}


def _read(source: Tables, key: str) -> _File:
    """One table of a TOML file, or a dictionary."""
    if source is None or isinstance(source, Mapping):
        return convert({key: source or {}}, _File)
    tables = read_tables(Path(source))
    with located(Path(source)):
        if key not in tables:
            raise BadInput(f"it has no [{key}] table. Add one.")
        return convert({key: tables[key]}, _File)

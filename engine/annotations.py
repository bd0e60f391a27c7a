"""Reads a run's annotations: what models answered to a question about its episodes or readings.

Each question has a log of its own beside the run, so that the run itself never changes.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from .log.access import beside
from .log.events import Annotated, Asked, Finished, Noted, Offered, Place, Question, encode
from .log.reader import Store
from .log.sql_views import spans
from .study.settings import Model
from .study.trials import trials_of

LABELLED = "model-labelled"


class Subject(NamedTuple):
    """What a question is about: one seat of an episode, or a reading stage."""

    place: Place
    seat: int
    label: str
    agent: str
    version: str
    """Tells it from what another run of the same name had in this place."""


Subjects = dict[tuple[Place, int], Subject]


@dataclass
class Annotation:
    name: str
    question: Question
    models: Mapping[str, Model]
    subjects: Subjects
    answers: dict[str, dict[Subject, Annotated]]
    """By model, the latest about each subject."""

    @property
    def column(self) -> str:
        return f"model_labelled_{self.name}"

    @property
    def type(self) -> type:
        return str if self.question.classes else float if self.question.scale else bool

    def subject_of(self, episode: Mapping[str, Any]) -> Subject | None:
        """For a row of `episodes`: its seat, or the reading stage before it, if it had one."""
        stream, seat = episode["stream"], episode["seat"]
        if self.question.of == "readings":
            arm, bar, _ = stream.rpartition("|")
            stream, seat = f"{arm}{bar}read/{episode['label']}", 0
        return self.subjects.get((Place(episode["trial"], episode["round"], stream), seat))

    def answer_to(self, subject: Subject) -> bool | float | str | None:
        """The first model's. None where it was not asked, or gave nothing usable."""
        found = next(iter(self.answers.values())).get(subject)
        return found and found.answer

    def answer_for(self, episode: Mapping[str, Any]) -> bool | float | str | None:
        subject = self.subject_of(episode)
        return subject and self.answer_to(subject)

    def is_like(self, other: "Annotation") -> bool:
        ours, theirs = (shaping(next(iter(one.models.values()))) for one in (self, other))
        return (self.question, ours) == (other.question, theirs)


def shaping(model: Model) -> tuple[object, ...]:
    """The settings that an annotator's answers depend on."""
    return model.id, model.temperature, model.seed, model.extra_body


def log_of(run: Path, name: str) -> Path:
    return beside(run, ".annotations") / f"{name}.db"


def logs_of(run: Store) -> dict[str, Path]:
    """By name. A pack brings its own, and may have been given more."""
    folders = (log_of(path, "").parent for path in (run.path, run.file))
    return {path.stem: path for folder in folders for path in sorted(folder.glob("[a-z]*.db"))}


def annotations(run: Store) -> dict[str, Annotation]:
    """By name. An answer counts only while the run holds the very events that it is about."""
    found: dict[str, Annotation] = {}
    subjects: dict[str, Subjects] = {}
    for name, path in logs_of(run).items():
        with Store(path) as log:
            if asked := last_asked(log.snapshot()):
                if (of := asked.question.of) not in subjects:
                    subjects[of] = subjects_of(run, of)
                found[name] = annotation_in(log, name, asked, subjects[of])
    return found


def last_asked(log: Store) -> Asked | None:
    return next((event for _, event in reversed([*log.every(Asked)])), None)


def annotation_in(log: Store | None, name: str, asked: Asked, subjects: Subjects) -> Annotation:
    answers: dict[str, dict[Subject, Annotated]] = {model: {} for model in asked.models}
    for place, event in log.every(Annotated) if log else ():
        subject = subjects.get((place._replace(stream=event.stream), event.seat))
        if subject and subject.version == event.version and event.model in answers:
            answers[event.model][subject] = event
    return Annotation(name, asked.question, asked.models, subjects, answers)


def subjects_of(run: Store, of: str) -> Subjects:
    """Those of the present plan that have ended."""
    planned = {
        (span.trial.id, number): bool(span.skipped)
        for span in spans(run.opened().study)
        for number in range(span.first_round, span.last_round + 1)
    }
    found: Subjects = {}
    for place, seat, label, agent in _seats(run) if of == "episodes" else _readers(run):
        if place[:2] in planned and (place.arm or not planned[place[:2]]):
            # A script's reading stage does not hold what it read. The seal before it does.
            before = [Place(place.trial, place.round - 1, "seal")] * (of == "readings")
            version = "".join(row.link.hex() for row in map(run.last, [place, *before]) if row)
            found[place, seat] = Subject(place, seat, label, agent, version)
    return dict(sorted(found.items()))


def _seats(run: Store) -> Iterator[tuple[Place, int, str, str]]:
    for place, end in run.every(Finished):
        yield from ((place, n, seat.label, seat.agent) for n, seat in enumerate(end.seats))


def _readers(run: Store) -> Iterator[tuple[Place, int, str, str]]:
    offered = {place for place, offer in run.every(Offered) if offer.documents}
    # Where the history is looked up in play, an offer is logged although no stage follows it.
    in_play = {t.id for t in trials_of(run.opened().study) if t.study.history.delivery == "play"}
    for place, end in run.every(Noted):
        if place in offered and (place.trial not in in_play or len(run.rows(place)) > 2):
            yield place, 0, place.stream.rpartition("/")[2], end.agent


class Answer(NamedTuple):
    """A row of the table `annotations`."""

    annotation: str
    trial: str
    round: int
    stream: str
    seat: int
    agent: str
    labelled_by: str
    model_labelled: str | None
    """The answer as text, since a column has one type."""
    move: int | None
    reason: str
    calls: int
    input_tokens: int | None
    output_tokens: int | None
    usd: float | None


def answer_rows(annotation: Annotation) -> Iterator[Answer]:
    for subject in annotation.subjects.values():
        for model, answers in annotation.answers.items():
            if event := answers.get(subject):
                answer, used = event.answer, event.tally
                yield Answer(
                    annotation.name,
                    *subject.place,
                    subject.seat,
                    subject.agent,
                    annotation.models[model].id,
                    answer if isinstance(answer, str | None) else encode(answer).decode(),
                    event.move,
                    event.reason,
                    *(used.calls, used.input_tokens, used.output_tokens, used.usd),
                )

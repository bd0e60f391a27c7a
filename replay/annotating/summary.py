"""What `annotate` says: the estimate, the answers so far, and how far two models agree."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from statistics import correlation, fmean
from typing import Any

from msgspec import Struct

from ...engine import printing as p
from ...engine.annotations import LABELLED, Annotation, Subject, answer_rows
from ...engine.printing import Printable
from ...engine.spending.bill import Bill
from .asking import CANNOT_TELL

_MOST_PROBLEMS = 5


class Cost(Struct, frozen=True):
    low: float
    likely: float
    high: float


class Estimate(Printable, frozen=True):
    """Of the answers that are still to be bought. It leaves out second attempts."""

    answers: int
    input_tokens: int
    usd: Cost | None
    example: str
    """One of the requests, as text."""

    def _paragraphs(self) -> Iterator[str]:
        cost = "at a price that is unknown"
        if usd := self.usd:
            cost = (
                f"for about {p.dollars(usd.likely)} ({p.dollars(usd.low)} to {p.dollars(usd.high)})"
            )
        size = f", with some {self.input_tokens:,} input tokens, {cost}" * bool(self.answers)
        yield f"{self.answers:,} answer(s) to buy{size}."


class Answers(Struct, frozen=True):
    """One model's."""

    model: str
    answered: int
    unusable: dict[str, int]
    """By reason."""
    unasked: int
    counts: dict[str, int]
    """Of each class, or of yes and no."""
    mean: float | None


class Agreement(Struct, frozen=True):
    """Over what both models answered. A figure is None where the answers do not vary."""

    pairs: int
    share: float
    kappa: float | None = None
    correlation: float | None = None


class Annotating(Printable, frozen=True):
    """All its answers are model-labelled."""

    name: str
    question: str
    of: str
    subjects: int
    estimate: Estimate
    """As it was made before this call."""
    model_labelled: list[Answers]
    agreement: Agreement | None
    calls: int
    usd: float
    unpriced_calls: int
    sample: list[dict[str, Any]]

    def _paragraphs(self) -> Iterator[str]:
        yield f"{self.name} ({LABELLED}), of {self.subjects:,} {self.of}: {_plain(self.question)}"
        if self.sample:
            keys = "trial", "round", "stream", "labelled_by", "model_labelled", "move", "reason"
            yield p.table(keys, ([_plain(row[key]) for key in keys] for row in self.sample))
        yield p.table(
            ["model", ">answered", ">unusable", ">not asked", f"{LABELLED} answers"],
            (
                (
                    _plain(own.model),
                    own.answered,
                    sum(own.unusable.values()),
                    own.unasked,
                    _gist(own),
                )
                for own in self.model_labelled
            ),
        )
        if problems := sum((Counter(own.unusable) for own in self.model_labelled), Counter[str]()):
            lines = (f"  {n:,}: {_plain(why)}" for why, n in problems.most_common(_MOST_PROBLEMS))
            yield "\n".join(["Unusable answers are missing. --retry-missing asks again.", *lines])
        if both := self.agreement:
            is_number = self.model_labelled[0].mean is not None
            name, value = ("correlation", both.correlation) if is_number else ("kappa", both.kappa)
            yield (
                f"The two models agree on {p.percent(both.share)} of {both.pairs:,} answers; "
                + (f"{name} is undefined." if value is None else f"{name} {value:.2f}.")
            )
        unpriced = f", and {self.unpriced_calls:,} of unknown price" * bool(self.unpriced_calls)
        priced = self.calls - self.unpriced_calls
        yield f"This annotation has cost {p.dollars(self.usd)} in {priced:,} call(s){unpriced}."


def _plain(value: object) -> str:
    return p.NOTHING if value is None else p.printable(" ".join(str(value).split()))


def _gist(own: Answers) -> str:
    counts = ", ".join(f"{_plain(name)} {count:,}" for name, count in own.counts.items())
    return counts if own.mean is None else f"mean {p.number(own.mean)}"


def summary_of(
    annotation: Annotation, estimate: Estimate, bill: Bill, sample: Collection[Subject]
) -> Annotating:
    question, shown = annotation.question, {(*one.place, one.seat) for one in sample}
    usable = [
        {subject: event.answer for subject, event in own.items() if event.answer is not None}
        for own in annotation.answers.values()
    ]
    pairs = [(a, b[s]) for b in usable[1:] for s, a in usable[0].items() if s in b]
    return Annotating(
        annotation.name,
        question.text,
        question.of,
        len(annotation.subjects),
        estimate,
        [_answers(annotation, model) for model in annotation.models],
        agreement(pairs, is_number=bool(question.scale)) if pairs else None,
        bill.calls,
        round(bill.usd, 9),
        bill.unpriced_calls,
        [row._asdict() for row in answer_rows(annotation) if row[1:5] in shown],
    )


def _answers(annotation: Annotation, model: str) -> Answers:
    question, events = annotation.question, annotation.answers[model].values()
    given = [event.answer for event in events if event.answer is not None]
    classes = {name: name for name in question.classes} or {"yes": True, "no": False}
    reasons = (event.reason for event in events if event.answer is None)
    return Answers(
        annotation.models[model].id,
        len(given),
        dict(Counter(CANNOT_TELL if why.startswith(CANNOT_TELL) else why for why in reasons)),
        len(annotation.subjects) - len(events),
        {} if question.scale else {name: given.count(value) for name, value in classes.items()},
        fmean(map(float, given)) if question.scale and given else None,
    )


def agreement(pairs: Sequence[tuple[Any, Any]], *, is_number: bool) -> Agreement:
    """The share of equal answers, with Cohen's kappa or, for numbers, Pearson's correlation."""
    ours, theirs = zip(*pairs, strict=True)
    share = fmean(a == b for a, b in pairs)
    if is_number:
        varies = len({*ours}) > 1 < len({*theirs})
        return Agreement(len(pairs), share, None, correlation(ours, theirs) if varies else None)
    counts = Counter(theirs)
    chance = sum(counts[answer] for answer in ours) / len(pairs) ** 2
    return Agreement(len(pairs), share, (share - chance) / (1 - chance) if chance < 1 else None)

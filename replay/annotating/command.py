"""Annotates a run: checks the request, chooses what to ask about, and reports."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

from ...engine.annotations import Subject, annotation_in, log_of, logs_of, subjects_of
from ...engine.errors import BadInput, Suspension
from ...engine.log.ownership import creating, sole_writer, writing
from ...engine.log.reader import Store, StrPath
from ...engine.runtime.blocking import block_on
from ...engine.runtime.session import Watcher, process_limits_raised
from ...engine.seeds import derive
from ...engine.spending.bill import Bill, bill_of
from .session import Session
from .settings import Given, Tables, check_name, settled
from .summary import Annotating, Estimate, summary_of


def annotate(
    run: StrPath,
    name: str,
    question: str | None = None,
    annotators: Sequence[str] = (),
    *,
    of: str | None = None,
    classes: Sequence[str] = (),
    scale: Sequence[float] | None = None,
    sample: int | None = None,
    estimate: bool = False,
    retry_missing: bool = False,
    models: Tables = None,
    prompts: Tables = None,
    usd: float | None = None,
    concurrency: int | None = None,
    accept_served: Sequence[str] = (),
    announce: Callable[[Estimate], None] | None = None,
    watch: Watcher | None = None,
) -> Annotating:
    """Put a question about each of a run's `episodes` or `readings` to one model, or to two.

    The answer is yes or no, one of `classes`, or a number on `scale`, such as (0, 10). Calling
    it again buys only what is lacking, and needs only `run` and `name`. `sample` asks about so
    many, and `estimate` about none. `announce` is given the estimate before the first call.
    Raises BadInput before any call is made, or Suspension when the cap or a provider stops it.
    """
    if sample is not None and sample < 1:
        raise BadInput("a sample needs at least 1. Leave it out to annotate all.")
    given = Given(question, annotators, of, classes, scale, models, prompts, usd, concurrency)
    with ExitStack() as stack:
        store = stack.enter_context(Store(run))
        check_name(name, store)
        study, own = store.opened().study, log_of(store.path, name)
        if (path := logs_of(store).get(name, own)) != own and not estimate:
            raise BadInput(f"{run} is a pack, so its {name} cannot change. Choose another name.")
        if not (estimate or path.exists()):
            settled(given, name, study, None)  # So that a slip leaves no folder behind.
        if not estimate:
            with writing(path):
                path.parent.mkdir(exist_ok=True)
            stack.enter_context(sole_writer(path))
        with ExitStack() as reading:
            log = reading.enter_context(Store(path)).snapshot() if path.exists() else None
            asked = settled(given, name, study, log)
            if not (subjects := subjects_of(store, asked.question.of)):
                raise BadInput(f"{run} has no finished {asked.question.of} to annotate.")
            found, bill = annotation_in(log, name, asked, subjects), bill_of(log) if log else Bill()
        # Shuffled, so that a sample, or what a cap allows, is a fair draw from all conditions.
        chosen = sorted(subjects.values(), key=partial(_lot, study.seed))[:sample]
        wanted = {
            model: [s for s in chosen if s not in own or (retry_missing and own[s].answer is None)]
            for model, own in found.answers.items()
        }
        session = Session(store, asked, wanted)
        expected = session.estimate()
        if not estimate:
            session.models.check_keys()
            if announce:
                announce(expected)
            if not path.exists():
                with creating(path):
                    pass
            served = [accept_served] if isinstance(accept_served, str) else accept_served
            with process_limits_raised(asked.limits.concurrency * len(asked.models)):
                stops = block_on(partial(session.buy, path, served, watch), is_paid=True)
            with Store(path) as log:
                found, bill = annotation_in(log, name, asked, subjects), bill_of(log)
            _raise_any(stops or (), name)
        return summary_of(found, expected, bill, chosen if sample else ())


def _lot(seed: int, subject: Subject) -> int:
    return derive(seed, "annotation", *subject.place, subject.seat)


def _raise_any(stops: Sequence[Exception], name: str) -> None:
    for error in stops:
        if not isinstance(error, Suspension):
            raise error
    if stops:
        reasons = Counter(map(str, stops))
        lines = "".join(f"\n  {reason}" for reason, _ in reasons.most_common(5))
        raise Suspension(f"The annotation {name} is suspended.{lines}")

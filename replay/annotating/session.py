"""One session at an annotation: it estimates the answers that are lacking, and buys them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from ...agents.models.registry import Models
from ...engine.agent import Case, ConversationSize, Use
from ...engine.annotations import Subject
from ...engine.errors import Divergence, Suspension
from ...engine.log.events import STUDY, Annotated, Asked, kind_of
from ...engine.log.journal import Journal, Stream
from ...engine.log.reader import Store
from ...engine.log.writer import Log
from ...engine.prompts import Prompts
from ...engine.runtime.blocking import Interrupt, cancelled_by
from ...engine.runtime.session import Watcher, accept, supervised
from ...engine.spending.bill import bill_of
from ...engine.spending.cap import Traffic
from ...engine.study.load import folder_of
from ...engine.study.settings import Model, Study
from ...engine.tasks import outcomes
from .asking import ask, request_of
from .records import Records
from .summary import Cost, Estimate


class Session:
    def __init__(self, run: Store, asked: Asked, wanted: Mapping[str, Sequence[Subject]]) -> None:
        """`wanted` has what each model is to be asked about, in order."""
        self._asked, self._wanted, self._folder = asked, wanted, folder_of(run)
        self._prompts = Prompts(asked.question.prompts)
        self._records = Records(run, self._prompts)
        self._done = 0
        self.models = self._routed(asked.models)

    def _routed(self, settings: dict[str, Model]) -> Models:
        models = Models(Study((), {}, models=settings, limits=self._asked.limits), self._folder)
        for name in settings:
            models.add(name, is_called=bool(self._wanted[name]))
        return models

    def estimate(self) -> Estimate:
        sizes, example = dict[Subject, ConversationSize](), ""
        for subject in dict.fromkeys(one for own in self._wanted.values() for one in own):
            system, first = request_of(self._asked.question, self._records.of(subject))
            sizes[subject] = ConversationSize(1, len(system) + sum(map(len, first)))
            example = example or f"{system}\n\n{''.join(first)}"

        def use(case: Case) -> list[Use]:
            return [
                self.models.estimate(name, Counter(sizes[subject] for subject in own), case)
                for name, own in self._wanted.items()
                if own
            ]

        low, likely, high = map(use, Case)
        usd = [sum(one.usd or 0 for one in each) for each in (low, likely, high)]
        return Estimate(
            sum(one.calls for one in likely),
            sum(one.input_tokens for one in likely),
            None if any(one.usd is None for one in likely) else Cost(*usd),
            example,
        )

    async def buy(
        self, path: Path, served: Sequence[str], watch: Watcher | None, interrupt: Interrupt
    ) -> list[Exception] | None:
        """What stopped any of the work. None: Ctrl-C."""
        if told := await cancelled_by(interrupt, self.models.ask_servers()):
            self.models = self._routed(self._asked.models | told)
        limits, total = self._asked.limits, sum(map(len, self._wanted.values()))
        with Store(path) as store:
            traffic = Traffic(limits, bill_of(store))
            async with Log.open(path) as log:
                log.note(STUDY, self._asked)
                await accept(served, store, log)
                journal, stops = Journal(store, log), list[Exception]()

                async def work() -> list[Exception]:
                    queues = {name: iter(own) for name, own in self._wanted.items()}
                    await outcomes(
                        self._take_from(queue, name, journal, traffic, stops)
                        for _ in range(min(limits.concurrency, total))
                        for name, queue in queues.items()
                    )
                    return stops

                async with self.models.connected(traffic, store):
                    return await supervised(
                        work, traffic, lambda: (0, 0, self._done, total), watch, interrupt
                    )

    async def _take_from(
        self,
        queue: Iterator[Subject],
        model: str,
        journal: Journal,
        traffic: Traffic,
        stops: list[Exception],
    ) -> None:
        for subject in queue:
            try:
                await self._annotate(subject, model, journal)
                self._done += 1
            except Suspension as stop:
                stops.append(stop)
                if not stop.lasting:  # The cap or an outage would stop the next one too.
                    return
            except Exception as error:
                stops.append(error)
                traffic.stop("stopped by an error")
                return

    async def _annotate(self, subject: Subject, model: str, journal: Journal) -> None:
        about, record = subject.place, self._records.of(subject)

        async def answered(stream: Stream) -> Annotated:
            caller = self.models.caller(model, stream, self._prompts, model)
            said = await ask(caller, self._asked.question, record)
            where = model, about.stream, subject.seat, subject.version
            return Annotated(*where, *said, stream.tallies[0])

        for attempt in count(1):
            name = f"{about.stream}/{subject.seat}/{subject.version}/{model}/{attempt}"
            last = journal.store.last(place := about._replace(stream=name))
            if not (last and last.kind == kind_of(Annotated)):
                # One that was left half done cannot go on if its request has changed since.
                with suppress(Divergence):
                    await journal.complete(place, Annotated, answered)
                    return

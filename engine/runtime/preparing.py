"""What comes between two rounds: newcomers arrive, and players learn, advise and read."""

from collections.abc import Awaitable, Collection, Mapping
from functools import cached_property, partial
from typing import Any, NamedTuple

from ..arena import Reader
from ..channel import Document, Round, Summarised, shows_advice
from ..history.lineage import TURNOVER, has_turnover, turnover
from ..history.offers import excerpt_of, request_of
from ..history.records import summary_document
from ..history.sanitise import Sanitiser
from ..history.traces import capped
from ..history.views import Views
from ..log.events import Learnt, Noted, Place, Replaced, Shared
from ..log.journal import Stream
from ..study.forks import channel_at
from ..study.settings import EXCERPT
from ..study.trials import Member
from ..tasks import run_all
from .streams import RoundStreams

ADVICE_BYTES = 10_000


class FromLastRound(NamedTuple):
    """What is drawn from the round before, once for all the arms of a shadow test."""

    summaries: Mapping[str, Document]
    memories: Mapping[str, Any]


class RoundPreparer(RoundStreams):
    notes: Mapping[Member, str] = {}

    @cached_property
    def views(self) -> Views:
        name = channel_at(self._study, self._trial, self._number)
        return Views(
            self._trial, self._number, self._past, name, self._cell.channels[name], self._arm
        )

    async def prepare(self, from_last_round: FromLastRound | None = None) -> None:
        if self._number > 1:
            summaries, self.memories = from_last_round or await self.draw_lessons()
            self.views.summaries = summaries
            await self._read_history()

    async def draw_lessons(self) -> FromLastRound:
        if self._number == 1:
            return FromLastRound({}, {})
        if has_turnover(self._trial, self._number):
            await self.complete(TURNOVER, Replaced, self._replace_members)
        parents = {member.parent for member in self.members if member.born == self._number}
        memories = await self._learn(parents)
        channel = self._cell.channels[channel_at(self._study, self._trial, self._number)]
        heirs = parents if self._past.lineage.inherits("advice") else ()
        await run_all(
            self.in_turn([author], name, Shared, partial(self._advise, name, author))
            for author in self._past.lineage.members(self._number - 1)
            if (shows_advice(channel) or author.label in heirs)
            and self._past.played_by(author.label, self._number - 1)
            and (name := f"advice/{author.label}")
        )
        return FromLastRound(await self.write_summaries(), memories)

    async def write_summaries(self) -> dict[str, Document]:
        channel = self._cell.channels[channel_at(self._study, self._trial, self._number)]
        if not isinstance(channel, Summarised):
            return {}
        wanted = self.views.to_summarise()
        written = await run_all(
            self.complete(name, Shared, partial(self._summarise, channel, latest))
            for name, latest in wanted.items()
        )
        return {
            name: summary_document(shared.text, latest.number)
            for (name, latest), shared in zip(wanted.items(), written, strict=True)
            if shared
        }

    async def _replace_members(self, _: Stream) -> Replaced:
        assert self._study.generations
        members = self._past.lineage.members(self._number - 1)
        since = range(self._number - self._study.generations.every, self._number)
        means = ((member.label, self._past.score_of(member.label, since)) for member in members)
        scores = {label: score for label, score in means if score is not None}
        return turnover(self._trial, self._number, members, scores)

    async def _learn(self, parents: Collection[str]) -> dict[str, Any]:
        """Those who leave learn only for their heirs."""
        lineage, members = self._past.lineage, self.members
        kept = {member.label for member in members}
        kept.update(parents if lineage.inherits("memory") else ())
        has_past = bool(self._past.public(self._number - 1))
        learners = {
            f"learn/{member.learner}": member
            for member in lineage.members(self._number - 1)
            if (member.is_alone or not member.copy)
            and member.label in kept
            and self._population.learns(member.agent)
            and has_past
        }

        def learn(name: str, stream: Stream) -> Awaitable[Learnt]:
            return self._population.learn(self.assignment(stream, name, learners[name]))

        ends = await run_all(
            self.in_turn([member], name, Learnt, partial(learn, name))
            for name, member in learners.items()
        )
        pairs = zip(learners.values(), ends, strict=True)
        learnt = {**self.memories, **{member.learner: end.memory for member, end in pairs if end}}
        sources = ((member, lineage.source_of(member, self._number - 1)) for member in members)
        # Another method could not read the memory, and starts from the inherited episodes alone.
        return {
            member.learner: learnt[source.learner]
            for member, source in sources
            if source and source.learner in learnt and self._method(source) == self._method(member)
        }

    def _method(self, member: Member) -> str | None:
        agent = self._study.agents[member.agent]
        return agent.agent if agent.learns_by_itself else agent.method

    async def _advise(self, name: str, author: Member, stream: Stream) -> Shared:
        last, archive = self._number - 1, self._context.archive
        read = archive.store.results(Place(self._trial.id, last, f"read/{author.label}"))
        notes = "".join(event.notes for event in read if isinstance(event, Noted))
        played = self._past.played_by(author.label, last)
        traces = [archive.trace(own.place) for own in played]
        assignment = self.assignment(stream, name, author)
        who = Reader(author.label, (author.label,), last, assignment.seed)
        text = await self._population.advise(assignment, who, traces, notes)
        clean = Sanitiser()
        return Shared(capped(clean(text.strip()), ADVICE_BYTES), dict(clean.counts))

    async def _summarise(self, channel: Summarised, latest: Round, stream: Stream) -> Shared:
        model, prompts = self._study.summary.model, self._cell.prompts
        assert model
        if model == EXCERPT:
            text = excerpt_of(channel, latest)
        else:
            request = request_of(channel, latest, prompts)
            text = await self._population.models.summarise(stream, model, prompts, request)
        clean = Sanitiser()
        return Shared(clean(text), dict(clean.counts))

    async def _read_history(self) -> None:
        # What can be looked up in play is logged too, since a fair control must be offered as much.
        is_for_all = self._study.history.delivery == "play"
        readers = {
            f"read/{member.label}": member
            for member in self.members
            if (is_for_all or self._reads(member)) and self.views.has_past(member)
        }
        noted = await run_all(
            self.in_turn([member], name, Noted, partial(self._read, name, member))
            for name, member in readers.items()
        )
        self.notes = {m: end.notes for m, end in zip(readers.values(), noted, strict=True) if end}

    def _reads(self, member: Member) -> bool:
        return self._population.reads(self._arena, self._agent(member, f"read/{member.label}"))

    async def _read(self, name: str, member: Member, stream: Stream) -> Noted:
        documents, offered = self.views.open(member)
        stream.record(offered)
        if not (documents and self._reads(member)):
            return Noted(member.agent, "")
        assignment, calls = self.assignment(stream, name, member), self._study.history.calls
        history = self._cell.history(documents, calls, stream.record, assignment.prompts)
        reader = Reader(member.label, self.views.own_labels(member), self._number, assignment.seed)
        return await self._population.read(assignment, reader, history)

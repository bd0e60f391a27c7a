"""One round of one trial, from its frozen past to its seal: learn, read, play, seal."""

import sqlite3
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from hashlib import sha256
from traceback import walk_tb
from typing import Any, NamedTuple, TypeVar

from msgspec import DecodeError

from ..agent import Assignment, Experience
from ..arena import Reader, World
from ..channel import Document, Summarised
from ..errors import RESUMES, BadInput, Divergence, OwnFault, PluginError, Suspension
from ..history.offers import Offers, excerpt_of, request_of
from ..history.records import OnDemand, summary_document
from ..history.rounds import Ends, SealedRounds
from ..history.sanitise import Sanitiser
from ..log.events import Event, Finished, Learnt, Noted, Offered, Place, Sealed, Shared, Started
from ..log.journal import Stream
from ..plugins.blame import blaming, module_of
from ..seeds import derive
from ..study.forks import agent_at, channel_at
from ..study.league import League, Played, drawn
from ..study.settings import EXCERPT, Agent, is_script
from ..study.trials import Arm, Member, Trial, game_stream, league_of, solo_stream, world_seeds
from ..tasks import run_all
from .context import RunContext
from .episode import Seated, play
from .stored_files import keep_file

EventT = TypeVar("EventT", bound=Event)
Seating = Sequence[tuple[Member, int]]
"""Each seat's player, and which of that player's episodes of the round this is."""

_OWN_FAULT = "It is a fault in kibitz, so please report it. The run keeps its replies."


def _is_of_the_log(error: Exception) -> bool:
    """A damaged run or a failing disk, which the run's reader and writer describe."""
    *_, (frame, _) = walk_tb(error.__traceback__)
    is_reading = module_of(frame).startswith(("kibitz.engine.log.", "kibitz.engine.history.rounds"))
    return isinstance(error, sqlite3.Error) or (isinstance(error, DecodeError) and is_reading)


class FromLastRound(NamedTuple):
    """What is drawn from the round before, once for all the arms of a shadow test."""

    summary: Document | None = None
    memories: Mapping[str, Any] = {}


class RoundPlayer:
    def __init__(
        self, context: RunContext, trial: Trial, past: SealedRounds, arm: Arm | None = None
    ) -> None:
        self._context = context
        self._cell = context.resolved.of(trial.id)
        self._study = trial.study
        self._population = self._cell.population
        self._trial = trial
        self._past = past
        self._arm = arm
        self._number = arm.round if arm else past.count + 1
        self._public = past.public(self._number - 1)
        self._arena = self._cell.arenas[trial.arena]
        self._channel = self._cell.channels[channel_at(self._study, trial, self._number)]
        self._notes: dict[Member, str] = {}
        self._offers: Offers | None = None
        self.memories: Mapping[str, Any] = past.memories if self._public else {}
        self._ends: dict[Place, Finished] = {}
        self._links: dict[str, bytes] = {}

    async def play(
        self, from_last_round: FromLastRound | None = None
    ) -> tuple[Ends, Mapping[str, Any]]:
        """The round's episodes, and the memories that they were played with."""
        if self._public:
            summary, self.memories = from_last_round or await self.learn_and_summarise()
            await self._read_history(summary)
        if league := league_of(self._study, self._trial):
            await self._play_league(league)
        else:
            await self._play_alone()
        await self.seal()
        return self._ends, self.memories

    # Streams

    def place(self, name: str) -> Place:
        return Place(
            self._trial.id, self._number, f"{self._arm.name}|{name}" if self._arm else name
        )

    async def _complete(
        self, name: str, closing: type[EventT], work: Callable[[Stream], Awaitable[EventT]]
    ) -> EventT | None:
        """None for work that was given up."""
        journal, place = self._context.journal, self.place(name)

        async def watched(stream: Stream) -> EventT:
            on_new = partial(keep_file, self._context.resolved, stream) if journal.log else None
            with self._context.resolved.registry.files.in_use(on_new), blaming():
                return await work(stream)

        try:
            event, self._links[name] = await journal.complete(place, closing, watched)
        except Suspension:
            raise
        except Exception as error:
            where = f"in trial {place.trial}, round {place.round}, {place.stream}"
            if journal.log:
                self._context.traffic.stop(f"stopped by an error {where}")
            if isinstance(error, PluginError):
                raise PluginError(f"{error}\nThis was {where}. {RESUMES}") from error.__cause__
            if isinstance(error, BadInput | Divergence) or _is_of_the_log(error):
                raise
            # Wrapped, or whoever has the run open would take a decoding error for damage.
            raise OwnFault(f"{error!r}\nThis was {where}. {_OWN_FAULT}") from error
        return event

    async def in_turn(
        self,
        members: Sequence[Member],
        name: str,
        closing: type[EventT],
        work: Callable[[Stream], Awaitable[EventT]],
    ) -> EventT | None:
        await self.give_up_for([member.agent for member in members], name)
        moves = 0, *(fork.step for fork in self._study.forks if fork.stream == name)
        agents = (self._agent(member, name, move) for member in members for move in moves)
        async with self._context.stream_turn(self._trial, self._number, agents):
            return await self._complete(name, closing, work)

    async def give_up_for(self, agents: Sequence[str], name: str) -> None:
        """End a stream with no result if one of its agents has left the study."""
        for agent in sorted({*agents} & {*self._study.withdrawn}):
            await self._context.journal.abandon(self.place(name), f"{agent} has left")

    async def seal(self) -> None:
        """End the round with a digest of all its streams. Only then may a later one read it."""
        links = b"".join(name.encode() + link for name, link in sorted(self._links.items()))

        async def sealed(_: Stream) -> Sealed:
            return Sealed(sha256(links).hexdigest())

        await self._complete("seal", Sealed, sealed)
        self._context.rounds_done += 1

    def _agent(self, member: Member, name: str, move: int = 0) -> Agent:
        point = self._number, name, move
        return agent_at(self._study, self._trial, member.agent, point, self._arm)

    def assignment(
        self, stream: Stream, name: str, member: Member, seat: int = 0, move: int = 0
    ) -> Assignment:
        # The two arms of a pair share their players' seeds, as they share their worlds.
        where = f"{self._arm.pair}|{name}" if self._arm and self._arm.pair else name
        # So do the levels of a factor.
        trial = self._trial.id.removesuffix(self._trial.suffix)
        seed = derive(self._study.seed, "player", trial, self._number, where, seat)
        agent = self._agent(member, name, move)
        past = self._experience(member)
        prompts = self._cell.prompts_of[member.agent]
        known = past, self.memories.get(member.learner), self._study.rounds_of(self._trial.arena)
        return Assignment(
            stream, self._arena, member.agent, agent, member.label, seed, prompts, seat, *known
        )

    def _experience(self, member: Member) -> Sequence[Sequence[Experience]]:
        return self._past.experience(member.learner, self._number - 1)

    def _facts(self, member: Member) -> list[Mapping[str, Any]]:
        seats = (own.end.seats[0] for played in self._experience(member) for own in played)
        return [s.outcome.facts for s in seats if s.label == member.label and s.outcome.facts]

    # Learning and reading

    async def learn_and_summarise(self) -> FromLastRound:
        learners = {
            f"learn/{member.learner}": member
            for member in self._trial.members
            if self._public
            and (member.is_alone or not member.copy)
            and self._population.learns(member.agent)
        }

        def learn(name: str, stream: Stream) -> Awaitable[Learnt]:
            return self._population.learn(self.assignment(stream, name, learners[name]))

        ends = await run_all(
            self.in_turn([member], name, Learnt, partial(learn, name))
            for name, member in learners.items()
        )
        learnt = {
            m.learner: end.memory for m, end in zip(learners.values(), ends, strict=True) if end
        }
        return FromLastRound(await self._summary(), {**self.memories, **learnt})

    async def _summary(self) -> Document | None:
        if not (self._public and isinstance(self._channel, Summarised)):
            return None
        shared = await self._complete("summary", Shared, partial(self._summarise, self._channel))
        return shared and summary_document(shared.text, self._public[-1].number)

    async def _summarise(self, channel: Summarised, stream: Stream) -> Shared:
        model, latest = self._study.summary.model, self._public[-1]
        assert model
        if model == EXCERPT:
            text = excerpt_of(channel, latest)
        else:
            prompts = self._cell.prompts
            request = request_of(channel, latest, prompts)
            text = await self._population.models.summarise(stream, model, prompts, request)
        clean = Sanitiser()
        return Shared(clean(text), dict(clean.counts))

    def _offer(self, summary: Document | None) -> Offers | None:
        """None if the summary was given up, so that the channel has nothing to show."""
        if self._public and (summary or not isinstance(self._channel, Summarised)):
            labels = [member.label for member in self._trial.members]
            self._offers = Offers(self._channel, self._public, labels, summary)
        return self._offers

    async def _read_history(self, summary: Document | None) -> None:
        if (offers := self._offer(summary)) is None:
            return
        readers = {
            name: member
            for member in self._trial.members
            if self._population.reads(
                self._arena, self._agent(member, name := f"read/{member.label}")
            )
        }
        noted = await run_all(
            self.in_turn([member], name, Noted, partial(self._read, offers, name, member))
            for name, member in readers.items()
        )
        self._notes = {m: end.notes for m, end in zip(readers.values(), noted, strict=True) if end}

    async def _read(self, offers: Offers, name: str, member: Member, stream: Stream) -> Noted:
        settings = self._study.history
        documents, offered = self._open(offers, member)
        stream.record(offered)
        if not documents:
            return Noted(member.agent, "")
        assignment = self.assignment(stream, name, member)
        history = self._cell.history(documents, settings.calls, stream.record, assignment.prompts)
        return await self._population.read(
            assignment,
            Reader(member.label, self._own_labels(member), self._number, assignment.seed),
            history,
        )

    def _own_labels(self, member: Member) -> tuple[str, ...]:
        if self._trial.condition == "social":
            return (member.label,)
        return tuple(other.label for other in self._trial.members)

    def _open(self, offers: Offers, member: Member) -> tuple[list[Document], Offered]:
        own = self._own_labels(member) if self._study.history.own_traces else ()
        return offers.open(member.label, own)

    # Playing

    async def _play_alone(self) -> None:
        await self._play_all(
            {
                solo_stream(member, rollout): (0, [(member, rollout)])
                for member in self._trial.members
                for rollout in range(1, self._study.rollouts + 1)
            }
        )

    async def _play_league(self, league: League) -> None:
        members, games_of = self._trial.members, Counter[int]()
        lots = f"{self._trial.arena}|{self.world().seed}"
        played: list[list[Played]] = [[] for _ in range(self._study.rollouts)]
        for stage in range(league.stages):
            tables = [
                (rollout, table)
                for rollout, earlier in enumerate(played)
                for table in league.tables(
                    drawn(earlier) if self._arm else earlier,
                    self._trial.repeat - 1,
                    lots + "+" * rollout,
                )
            ]
            games: dict[str, tuple[int, Seating]] = {}
            for number, (_, table) in enumerate(tables, stage * len(tables)):
                games_of.update(table)
                games[game_stream(number)] = (
                    number,
                    [(members[p], games_of[p]) for p in table],
                )
            for (rollout, table), end in zip(tables, await self._play_all(games), strict=True):
                played[rollout] += [Played.of(table, end)] if end else []

    async def _play_all(self, games: dict[str, tuple[int, Seating]]) -> list[Finished | None]:
        ends = await run_all(self._episode(name, *game) for name, game in games.items())
        places = zip(map(self.place, games), ends, strict=True)
        self._ends.update((place, end) for place, end in places if end)
        return ends

    async def _episode(self, name: str, table: int, seating: Seating) -> Finished | None:
        steps = {fork.step for fork in self._study.forks if fork.stream == name}

        async def work(stream: Stream) -> Finished:
            by_seat: dict[int, tuple[Agent, Seated]] = {}

            def players(move: int, seen: Sequence[Event]) -> list[Seated]:
                for seat, (member, rollout) in enumerate(seating):
                    assignment = self.assignment(stream, name, member, seat, move)
                    if seat not in by_seat or by_seat[seat][0] != assignment.agent:
                        player = self._population.player(
                            assignment, self._notes.get(member, ""), seen
                        )
                        scripted = is_script(assignment.agent.model)
                        by_seat[seat] = (
                            assignment.agent,
                            Seated(member, rollout, player, scripted, assignment.prompts),
                        )
                return [seated_player for _, seated_player in by_seat.values()]

            world = self.world(table, [member for member, _ in seating])
            handovers = {step: partial(players, step) for step in steps}
            resolve = partial(self._context.services.resolve, stream)
            entrants, judges = players(0, ()), len(self._study.panel_of(self._trial.arena))
            return await play(stream, self._arena, world, entrants, handovers, resolve, judges)

        end = await self.in_turn([member for member, _ in seating], name, Finished, work)
        self._context.episodes_done += 1
        return end

    def world_of(self, start: Started) -> World:
        """That of an episode which the log holds for this round."""
        if self._public and not self._offers:
            logged = self._context.journal.store.results(self.place("")._replace(stream="summary"))
            texts = (event.text for event in logged if isinstance(event, Shared))
            self._offer(next((summary_document(t, self._public[-1].number) for t in texts), None))
        members = {member.label: member for member in self._trial.members}
        return self.world(start.table, [members[label] for label in start.labels])

    def world(self, table: int = 0, members: Sequence[Member] = ()) -> World:
        seed, rule_seed = world_seeds(self._study, self._trial, self._number)
        is_alone = self._public and len(members) == 1
        earlier = OnDemand(partial(self._facts, members[0])) if is_alone else ()

        def offered() -> list[Document]:
            offers = self._offers if len(members) == 1 else None
            return [*self._open(offers, members[0])[0]] if offers else []

        labels = tuple(member.label for member in members)
        return World(
            seed, rule_seed, self._number, table, labels, earlier, self._trial.repeat, offered
        )

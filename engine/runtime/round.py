"""One round of one trial, from its frozen past to its seal: prepare, play, seal."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any

from msgspec.structs import replace

from ..agent import Assignment
from ..arena import World
from ..channel import Document
from ..history.records import OnDemand
from ..history.rounds import Ends
from ..log.events import Event, Finished, Place, Read, Started
from ..log.journal import Stream
from ..study.league import League, Played, drawn
from ..study.settings import HELD_OUT, Agent, is_script
from ..study.trials import (
    Arm,
    Member,
    game_stream,
    held_out_seed,
    league_of,
    lots_of,
    solo_stream,
    world_seeds,
)
from ..tasks import run_all
from .episode import Seated, play
from .preparing import FromLastRound, RoundPreparer

Seating = Sequence[tuple[Member, int]]
"""Each seat's player, and which of that player's episodes of the round this is."""


class RoundPlayer(RoundPreparer):
    async def play(
        self, from_last_round: FromLastRound | None = None
    ) -> tuple[Ends, Mapping[str, Any]]:
        """The round's episodes, and the memories that they were played with."""
        await self.prepare(from_last_round)
        parts: list[RoundPlayer] = [self] if self._arm or self._number <= self._trial.rounds else []
        if self.has_held_out():
            # It plays with what was prepared for this round, and hands nothing on.
            arm = Arm(HELD_OUT, self._number, None)
            parts.append(tester := RoundPlayer(self._context, self._trial, self._past, arm))
            tester.memories, tester.notes, tester.views = self.memories, self.notes, self.views
        await run_all(part._play_and_seal() for part in parts)
        return self._ends, self.memories

    def has_held_out(self) -> bool:
        """Those that an earlier, shorter plan ended with still count."""
        if self._arm or not self._study.size_of(self._trial.arena).held_out:
            return False
        is_sealed = self._context.journal.store.last(self.place(f"{HELD_OUT}|seal")) is not None
        return is_sealed or self._number in self._trial.held_out

    async def _play_and_seal(self) -> None:
        if league := league_of(self._trial):
            await self._play_league(league)
        else:
            await self._play_alone()
        await self.seal()

    @cached_property
    def _ends(self) -> dict[Place, Finished]:
        return {}

    @property
    def _is_held_out(self) -> bool:
        return bool(self._arm and self._arm.name.endswith(HELD_OUT))

    @property
    def _rollouts(self) -> int:
        held_out = self._study.size_of(self._trial.arena).held_out
        return held_out if self._is_held_out else self._trial.rollouts

    async def _play_alone(self) -> None:
        await self._play_all(
            {
                solo_stream(member, rollout): (0, [(member, rollout)])
                for member in self.members
                for rollout in range(1, self._rollouts + 1)
            }
        )

    async def _play_league(self, league: League) -> None:
        members, games_of = self.members, Counter[int]()
        lots = lots_of(self._trial, self._number)
        played: list[list[Played]] = [[] for _ in range(self._rollouts)]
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
                played[rollout] += [league.played(table, end)] if end else []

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
                            self.with_lookups(assignment, member), self.notes.get(member, ""), seen
                        )
                        scripted = is_script(assignment.agent.model)
                        by_seat[seat] = (
                            assignment.agent,
                            Seated(member, rollout, player, scripted, assignment.prompts),
                        )
                return [seated_player for _, seated_player in by_seat.values()]

            world = self.world(table, [member for member, _ in seating], seating[0][1])
            handovers = {step: partial(players, step) for step in steps}
            resolve = partial(self._context.services.resolve, stream)
            entrants, judges = players(0, ()), len(self._study.panel_of(self._trial.arena))
            return await play(stream, self._arena, world, entrants, handovers, resolve, judges)

        end = await self.in_turn([member for member, _ in seating], name, Finished, work)
        self._context.episodes_done += 1
        return end

    def with_lookups(self, assignment: Assignment, member: Member) -> Assignment:
        settings = self._study.history
        if settings.delivery != "play" or not (documents := self.views.documents(member)):
            return assignment

        def record(read: Read) -> None:
            assignment.stream.record(replace(read, seat=assignment.seat))

        ranked = partial(self._past.indexes.search, documents)
        history = self._cell.history(documents, settings.calls, record, assignment.prompts, ranked)
        return replace(assignment, history=history)

    def world_of(self, start: Started, stream: str) -> World:
        """That of an episode which the log holds for this round."""
        if self._number > 1 and not self.views.summaries:
            self.views.summaries = self.views.logged_summaries(self._context.journal.store)
        members = [self._past.lineage.member(label, self._number) for label in start.labels]
        rollout = int(stream.rpartition("/")[2]) if len(members) == 1 else 1
        return self.world(start.table, members, rollout)

    def world(self, table: int = 0, members: Sequence[Member] = (), rollout: int = 1) -> World:
        seed, rule_seed = world_seeds(self._trial, self._number)
        alone = members[0] if len(members) == 1 else None
        slot, slots = 0, 1
        if self._is_held_out:
            slot, slots = rollout - 1 if alone else table, self._rollouts
            seed = held_out_seed(self._trial, slot)
        elif alone:
            slot = self._places[alone.label] * self._rollouts + rollout - 1
            slots = len(self._places) * self._rollouts
        earlier = OnDemand(partial(self._past.facts, alone.label, self._number)) if alone else ()

        def offered(seat: int = 0, label: str | None = None) -> list[Document]:
            return [*self.views.documents(members[seat], label)] if members else []

        labels, repeat = tuple(member.label for member in members), self._trial.repeat
        known = seed, rule_seed, self._number, table, labels, earlier, repeat, offered
        return World(*known, self._is_held_out, slot, slots)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {member.label: place for place, member in enumerate(self.members)}

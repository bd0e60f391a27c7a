"""The conversations that a study will hold with each model, at the low end or the high."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, cycle, islice
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ..agent import ConversationSize, MethodSize, Volume
from ..arena import Action, Arena, Game, Outcome, Tool, World
from ..channel import Document, Round, Summarised
from ..errors import BadInput, Suspension
from ..history.offers import Offers, request_of
from ..history.records import publish
from ..history.traces import RECORD_BYTES, published, trace
from ..log.events import Acted, Finished, Observed, Place, Seat, Shared, Started, encode
from ..plugins import Registry
from ..runtime.blocking import block_on_reading
from ..services.dispatch import resolve_here
from ..services.workers import in_a_worker
from ..study.convert import convert
from ..study.league import League
from ..study.names import base_of
from ..study.resolved_cell import ResolvedCell
from ..study.settings import EXCERPT, is_paid
from ..study.trials import Trial, episodes_planned, league_of

_LONGEST_PAST_ROUNDS = 32
_NOTES_CHARS = 4_000
_SUMMARY_CHARS = 10_000
_LEARNT_CHARS = (100, 4_000)


_GAMES = 3
_MOVES_PER_GAME = 200


def tool_chars(tools: Sequence[Tool]) -> int:
    return sum(len(encode((tool.name, tool.description, tool.schema()))) for tool in tools)


def arena_named(name: str, options: Mapping[str, Any]) -> Arena[Any]:
    kind = Registry(Path.cwd()).load("arena", base_of(name))
    return kind(convert(options, kind.options_type, "options", name))


class Games(Struct):
    tool_chars: int
    first_view_chars: int
    outcome: Outcome
    moves: list[tuple[Observed, Acted]]
    record: Shared | None


def random_games(wanted: Mapping[str, tuple[Mapping[str, Any], int]]) -> dict[str, Games]:
    """For each arena, given its options and seats. This runs in a worker process."""
    games: dict[str, Games] = {}
    for name, (options, seats) in wanted.items():
        arena, labels = arena_named(name, options), tuple(f"player-{n}" for n in range(seats))
        first = resolve_here(arena.start(World(0, labels=labels)))
        worlds = (World(seed, labels=labels) for seed in range(_GAMES))
        played = [_random_game(arena, world) for world in worlds]
        sections = resolve_here(played[0][1].finish()).record()
        games[name] = Games(
            tool_chars(first.tools()),
            len(first.view(0)),
            first.outcomes()[0],
            [move for moves, _ in played for move in moves],
            published(sections) if sections else None,
        )
    return games


class Sample:
    def __init__(self, arena: Arena[Any], seats: int, games: Games) -> None:
        self.arena = arena
        self.opening_chars = len(arena.rules) + games.tool_chars
        self._first_view_chars = games.first_view_chars
        self._outcome = games.outcome
        self._moves = games.moves
        self._record = games.record
        self._seats = seats
        self.view_chars = sum(len(seen.view) for seen, _ in self._moves) // max(len(self._moves), 1)
        chars = (len(s.view) + len(encode(a.action)) + len(a.result) for s, a in self._moves)
        self.move_chars = sum(chars) // max(len(self._moves), 1)
        """What one move adds to a conversation: the action, its result and the next view."""

    def episode_chars(self, moves: int) -> int:
        """One seat's episode, retold."""
        return self._first_view_chars + moves * self.move_chars

    def conversation(
        self, moves: int, notes_chars: int, method: MethodSize, high: bool
    ) -> tuple[ConversationSize, int]:
        """The conversation of one seat in one episode, and how many such it holds."""
        opening_chars = self.opening_chars + notes_chars + method.opening_chars + method.move_chars
        if self.arena.fresh_prompts:
            return ConversationSize(1, opening_chars + self.view_chars), moves
        # The low end fills each reply, and the high end gives one action in each.
        calls = moves if high else math.ceil(moves / (self.arena.options.actions_per_reply or 1))
        exchange_chars = self.move_chars + method.move_chars
        return ConversationSize(calls, opening_chars + self._first_view_chars, exchange_chars), 1

    def past(self, trial: Trial, rollouts: int, rounds: int, moves: int) -> list[Round]:
        """Sealed rounds as this trial might publish them, if each episode took so many moves."""
        seats = [
            Seat(member.label, member.agent, rollout, self._outcome, moves)
            for member in trial.members
            for rollout in range(1, rollouts + 1)
        ]
        events = chain.from_iterable(islice(cycle(self._moves), moves * self._seats))
        start = Started(0, (), later_views=not self.arena.results_say_all)
        text, _ = trace(1, "completed", seats[: self._seats], [start, *events])
        if self._record:
            # A longer game leaves a longer record.
            text = (self._record.text + text)[:RECORD_BYTES]
        ends = {
            f"play/{s.label}/{s.rollout}": Finished("completed", (s,), len(text)) for s in seats
        }
        return [
            publish(n, {Place(trial.id, n, at): end for at, end in ends.items()}, 0, lambda _: text)
            for n in range(1, rounds + 1)
        ]


def _random_game(arena: Arena[Any], world: World) -> tuple[list[tuple[Observed, Acted]], Game]:
    moves: list[tuple[Observed, Acted]] = []
    game, script = resolve_here(arena.start(world)), arena.scripts["random"](world.seed)
    for _ in range(min(arena.max_moves, _MOVES_PER_GAME)):
        if game.ending:
            break
        action = script.move(game)
        step = resolve_here(game.apply(action))
        moves.append((Observed(game.view(game.turn)), Acted(action, step.result)))
        game = step.game
    return moves, game


class Workload:
    def __init__(self, resolved: ResolvedCell) -> None:
        self._resolved = resolved
        self._study = resolved.study
        for arena in resolved.arenas.values():
            arena.check_study(resolved.study, resolved.registry.folder)

    def conversations(self, high: bool) -> dict[str, Counter[ConversationSize]]:
        """How often each model holds each kind of conversation."""
        conversations: dict[str, Counter[ConversationSize]] = defaultdict(Counter)
        for trial in self._resolved.trials:
            if trial.repeat == 1:
                held = *self._of_trial(trial, high), *self._of_arena(trial, high)
                for model, conversation, times in held:
                    conversations[model][conversation] += times * self._study.repeats
        return conversations

    def _of_arena(self, trial: Trial, high: bool) -> Iterator[tuple[str, ConversationSize, int]]:
        arena, episodes = self._resolved.arenas[trial.arena], episodes_planned(self._study, trial)
        for model in arena.models:
            if is_paid(model):
                for chars in arena.prompt_chars(high):
                    yield model, ConversationSize(1, chars, writes_at_length=True), episodes

    @cached_property
    def _samples(self) -> dict[str, Sample]:
        arenas, wanted = self._resolved.arenas, dict[str, tuple[dict[str, Any], int]]()
        for name, options in self._study.options.items():
            if "random" not in arenas[name].scripts:
                raise BadInput(
                    f"{name} has no script `random` to take sizes from. Add one.", "arenas"
                )
            arenas[name].check_ready(self._resolved.registry.folder)
            league = League.of(self._study.players, self._study.engine_options(name))
            wanted[name] = options, league.table_sizes[0] if league else 1
        try:
            games = block_on_reading(
                in_a_worker(self._resolved.registry.folder, random_games, wanted)
            )
        except Suspension as error:
            raise BadInput(str(error)) from None
        return {name: Sample(arenas[name], wanted[name][1], games[name]) for name in wanted}

    def _of_trial(self, trial: Trial, high: bool) -> Iterator[tuple[str, ConversationSize, int]]:
        study, channel = self._study, self._resolved.channels[trial.channel]
        players = Counter(m.agent for m in trial.members if is_paid(study.agents[m.agent].model))
        summarised = isinstance(channel, Summarised)
        writer = study.summary.model if summarised and study.summary.model != EXCERPT else None
        if not players and not writer:
            return
        sample, later = self._samples[trial.arena], trial.rounds - 1
        moves, reading, notes_chars = sample.arena.typical_moves[high], None, 0
        if later:
            # The low end reads as in round 2, and the high end as in the last round.
            rounds = min(later, _LONGEST_PAST_ROUNDS) if high else 1
            past = sample.past(trial, study.rollouts, rounds, moves)
            if writer and isinstance(channel, Summarised):
                prompt_chars = sum(map(len, request_of(channel, past[-1], self._resolved.prompts)))
                yield writer, ConversationSize(1, prompt_chars, writes_at_length=True), later
            summary = Document("summary", "." * _SUMMARY_CHARS, round=rounds, kind="summary")
            labels = [member.label for member in trial.members]
            offers = Offers(channel, past, labels, summary if summarised else None)
            own = [m.label for m in trial.members if m.agent == trial.members[0].agent]
            documents, _ = offers.open(labels[0], own if study.history.own_traces else ())
            if study.history.delivery == "prompt":
                notes_chars = min(sum(d.size for d in documents), study.history.budget_chars)
            elif documents:
                reading, notes_chars = self._reading(sample, documents, high), _NOTES_CHARS * high
        league = league_of(study, trial)
        games = study.rollouts * (league.most_games_each if league else 1)
        for name, copies in players.items():
            model, episodes = study.agents[name].model, games * copies
            rounds = self._rounds(name, sample, trial.rounds, episodes, high)
            for (is_later, method), count in rounds.items():
                conversation, times = sample.conversation(
                    moves, notes_chars * is_later, method, high
                )
                yield model, conversation, times * count * episodes
                if reading and is_later:
                    chars = reading.opening_chars + method.opening_chars
                    yield model, replace(reading, opening_chars=chars), count * copies
                if method.calls:
                    chars = len(sample.arena.rules) + method.call_chars
                    yield (
                        model,
                        ConversationSize(1, chars, writes_at_length=True),
                        method.calls * count,
                    )

    def _rounds(
        self, name: str, sample: Sample, rounds: int, episodes: int, high: bool
    ) -> Counter[tuple[bool, MethodSize]]:
        """An agent's rounds, by whether they follow another and by what its method adds to them."""
        sizes = sample.episode_chars(sample.arena.typical_moves[high]), sample.move_chars
        volumes = (
            Volume(past * episodes, min(past, 1) * episodes, *sizes, _LEARNT_CHARS[high], high)
            for past in range(rounds)
        )
        return Counter(
            (v.latest > 0, self._resolved.population.method_size(name, v)) for v in volumes
        )

    def _reading(
        self, sample: Sample, documents: Sequence[Document], high: bool
    ) -> ConversationSize:
        calls = self._study.history.calls
        history = self._resolved.history(documents, 2, lambda _: None, self._resolved.prompts)
        listing = len(history.listing())
        opening_chars = len(sample.arena.rules) + tool_chars(history.tools) + listing
        if not high:
            return ConversationSize(1, opening_chars)
        longest = max(documents, key=lambda document: document.size)
        page = len(history.call(Action("read_history", {"id": longest.id})))
        # Reading all at the start costs as much as reading twice that at an even pace.
        even_chars = 2 * (listing + sum(document.size for document in documents)) // calls
        return ConversationSize(calls + 1, opening_chars, min(max(listing, page), even_chars))

"""The conversations that a study will hold with each model, under each set of assumptions."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from heapq import nlargest
from itertools import chain, cycle, islice, repeat
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ..agent import Case, ConversationSize, MethodSize, Volume
from ..arena import Action, Arena, Game, Outcome, Tool, World
from ..channel import Channel, Document, Round, Summarised, shows_advice
from ..errors import BadInput, Suspension
from ..history.offers import Offers, request_of
from ..history.records import advice_document, publish
from ..history.traces import RECORD_BYTES, published, trace
from ..log.events import Acted, Finished, Observed, Place, Seat, Shared, Started, encode
from ..plugins import Registry
from ..runtime.blocking import block_on_reading
from ..services.dispatch import resolve_here
from ..services.workers import in_a_worker
from ..study.convert import convert
from ..study.league import League
from ..study.names import base_of
from ..study.network import scopes_of
from ..study.resolved_cell import ResolvedCell
from ..study.settings import EXCERPT, is_paid
from ..study.trials import Trial, episodes_planned, league_of

_LONGEST_PAST_ROUNDS = 32
_NOTES_CHARS = (0, 1_000, 4_000)
_LIKELY_READS = 3
_LIKELY_LOOKUPS = 2
_LIKELY_ACTIONS = 3
_SUMMARY_CHARS = (100, 5_000, 10_000)
_LEARNT_CHARS = (100, 1_500, 4_000)


_GOOD_SCORE = 1e6
"""Every other seat gets it, so that a channel of successes or of failures has something."""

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
        worlds = [World(seed, labels=labels, slot=seed, slots=_GAMES) for seed in range(_GAMES)]
        played = [_random_game(arena, world) for world in worlds]
        sections = resolve_here(played[0][1].finish()).record()
        games[name] = Games(
            tool_chars(first.tools()),
            round(fmean(len(resolve_here(arena.start(world)).view(0)) for world in worlds)),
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
        self, moves: int, notes_chars: int, method: MethodSize, case: Case
    ) -> tuple[ConversationSize, int]:
        """The conversation of one seat in one episode, and how many such it holds."""
        opening_chars = self.opening_chars + notes_chars + method.opening_chars + method.move_chars
        if self.arena.fresh_prompts:
            return ConversationSize(1, opening_chars + self.view_chars), moves
        most = self.arena.options.actions_per_reply or 1
        actions = (most, min((most + 1) / 2, _LIKELY_ACTIONS), 1)[case]
        calls, exchange_chars = math.ceil(moves / actions), self.move_chars + method.move_chars
        return ConversationSize(calls, opening_chars + self._first_view_chars, exchange_chars), 1

    def past(self, trial: Trial, seen: int, rounds: int, moves: int, advice: str) -> list[Round]:
        """Sealed rounds of `seen` players, if each episode took so many moves."""
        members, outcomes = (
            trial.members[:seen],
            cycle([Outcome(_GOOD_SCORE, None, self._outcome.details), self._outcome]),
        )
        seats = [
            Seat(member.label, member.agent, rollout, next(outcomes), moves)
            for member in members
            for rollout in range(1, trial.rollouts + 1)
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
            publish(
                n,
                {Place(trial.id, n, at): end for at, end in ends.items()},
                0,
                lambda _: text,
                advice=[
                    advice_document(advice, n, member.label, 0) for member in members if advice
                ],
            )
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


class Held(NamedTuple):
    """A kind of conversation in one trial."""

    model: str
    conversation: ConversationSize
    times: int
    in_turn: int
    """How many of them must wait for one another."""
    agent: str = ""
    """Agents play side by side. Without one, the whole trial waits."""


def _between(low: int, high: int, case: Case) -> int:
    return (low, (low + high) // 2, high)[case]


def _advisers(trial: Trial, channel: Channel, copies: int) -> int:
    """How often one of an agent's players writes advice: for everyone, or else for an heir."""
    later, rule = max(trial.rounds, *trial.held_out, 0) - 1, trial.study.generations
    if shows_advice(channel):
        return later * copies
    if rule and "advice" in rule.inherit:
        return later // rule.every * math.ceil(rule.share * copies)
    return 0


class Workload:
    def __init__(self, resolved: ResolvedCell) -> None:
        self._resolved = resolved
        self._study = resolved.study
        for arena in resolved.arenas.values():
            arena.check_study(resolved.study, resolved.registry.folder)

    def conversations(self, case: Case) -> tuple[dict[str, Counter[ConversationSize]], float]:
        """How often each model holds each kind of conversation, and the longest trial's seconds."""
        conversations: dict[str, Counter[ConversationSize]] = defaultdict(Counter)
        longest_s = 0.0
        for trial in self._resolved.trials:
            if trial.repeat == 1:
                seconds = defaultdict[str, float](float)
                for held in (*self._of_trial(trial, case), *self._of_arena(trial, case)):
                    conversations[held.model][held.conversation] += held.times * self._study.repeats
                    in_turn = {held.conversation: held.in_turn}
                    use = self._resolved.models.estimate(held.model, in_turn, case)
                    seconds[held.agent] += use.seconds
                longest_s = max(longest_s, seconds.pop("", 0) + max(seconds.values(), default=0))
        return conversations, longest_s

    def _of_arena(self, trial: Trial, case: Case) -> Iterator[Held]:
        arena, episodes = self._resolved.arenas[trial.arena], episodes_planned(trial)
        sizes = arena.prompt_chars(case is not Case.LOW)
        if case is Case.LIKELY:
            lows = chain(arena.prompt_chars(False), repeat(0))
            sizes = [_between(low, high, case) for low, high in zip(lows, sizes, strict=False)]
        added_chars = self._resolved.prompts.added_chars("judge_")
        for number, model in enumerate(filter(is_paid, arena.models)):
            for chars in sizes:
                call = ConversationSize(1, chars + added_chars, writes_at_length=True)
                yield Held(model, call, episodes, 0 if number else trial.rounds)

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

    def _of_trial(self, trial: Trial, case: Case) -> Iterator[Held]:
        study, channel = self._study, self._resolved.channels[trial.channel]
        players = Counter(m.agent for m in trial.members if is_paid(study.agents[m.agent].model))
        summarised = isinstance(channel, Summarised)
        writer = study.summary.model if summarised and study.summary.model != EXCERPT else None
        if not players and not writer:
            return
        sample, later = self._samples[trial.arena], max(trial.rounds, *trial.held_out, 0) - 1
        moves, reading = _between(*sample.arena.typical_moves, case), None
        notes_chars, lookups, trace_chars = 0, None, 0
        if later:
            # The low end reads as in round 2, and the high end as in the last round.
            rounds = _between(1, min(later, _LONGEST_PAST_ROUNDS), case)
            scopes = scopes_of(trial) or [frozenset(range(len(trial.members)))]
            advice = "." * _LEARNT_CHARS[case] * shows_advice(channel)
            past = sample.past(trial, math.ceil(fmean(map(len, scopes))), rounds, moves, advice)
            trace_chars = past[-1].traces[0].size
            if writer and isinstance(channel, Summarised):
                prompt_chars = sum(map(len, request_of(channel, past[-1], self._resolved.prompts)))
                call = ConversationSize(1, prompt_chars, writes_at_length=True)
                yield Held(writer, call, later * len({*scopes}), later)
            summary = Document("summary", "." * _SUMMARY_CHARS[case], round=rounds, kind="summary")
            labels = [member.label for member in trial.members]
            offers = Offers(channel, past, labels, summary if summarised else None)
            own = [m.label for m in trial.members if m.agent == trial.members[0].agent]
            is_heir = case is not Case.LOW and _advisers(trial, channel, 1)
            left = [advice_document("." * _LEARNT_CHARS[case], 1, labels[0], 0)] if is_heir else ()
            documents, _ = offers.open(labels[0], own if study.history.own_traces else (), left)
            if study.history.delivery == "prompt":
                notes_chars = min(sum(d.size for d in documents), study.history.budget_chars)
            elif documents and study.history.delivery == "play":
                lookups = self._lookups(documents, case)
            elif documents:
                reading, notes_chars = self._reading(sample, documents, case), _NOTES_CHARS[case]
        league = league_of(trial)
        games = league.most_games_each if league else 1
        games_in_turn = league.stages * league.table_sizes[0] if league else 1
        for name, copies in players.items():
            model = study.agents[name].model
            in_play, in_notes, in_reading, in_learning = self._own_chars(name)
            rounds = self._rounds(name, sample, trial, games * copies, case)
            for (is_later, episodes, method), count in rounds.items():
                before_chars = in_play + (notes_chars and notes_chars + in_notes) * is_later
                if lookups and is_later:
                    before_chars += lookups.opening_chars
                    first, _ = sample.conversation(1, before_chars, method, case)
                    looking = replace(lookups, opening_chars=first.opening_chars)
                    yield Held(model, looking, count * episodes, count * games_in_turn, name)
                    before_chars += lookups.calls * lookups.exchange_chars
                conversation, times = sample.conversation(moves, before_chars, method, case)
                times *= count
                yield Held(model, conversation, times * episodes, times * games_in_turn, name)
                if calls := method.calls * count:
                    chars = len(sample.arena.rules) + in_learning + method.call_chars
                    call = ConversationSize(1, chars, writes_at_length=True)
                    yield Held(model, call, calls, calls, name)
                if reading and is_later:
                    chars = reading.opening_chars + in_reading + method.opening_chars
                    read = replace(reading, opening_chars=chars)
                    yield Held(model, read, count * copies, count, name)
            if times := _advisers(trial, channel, copies):
                chars = len(sample.arena.rules) + notes_chars + games * trial.rollouts * trace_chars
                call = ConversationSize(1, chars, writes_at_length=True)
                yield Held(model, call, times, min(times, later), name)

    def _own_chars(self, name: str) -> tuple[int, int, int, int]:
        """What an agent's brief and wording add to play, its notes, reading and learning."""
        agent, prompts = self._study.agents[name], self._resolved.prompts_of[name]
        added, actions = prompts.added_chars, self._study.model(agent.model).actions
        brief = len(agent.brief and prompts.text("private_brief", brief=agent.brief))
        system, method = (
            brief + added(f"{actions}_system", f"several_{actions}_system"),
            f"{agent.method}_",
        )
        tasks = added(*(f"{method}{kind}task" for kind in ("", "update_", "recheck_")))
        return (
            system + added(method) - tasks,
            added("play_notes", "play_records"),
            system + added("reading_", "finish_reading_"),
            brief + added("lesson_", method),
        )

    def _rounds(
        self, name: str, sample: Sample, trial: Trial, games: int, case: Case
    ) -> Counter[tuple[bool, int, MethodSize]]:
        """An agent's rounds, by whether they follow another, their episodes, and what is added."""
        moves, high = _between(*sample.arena.typical_moves, case), case is Case.HIGH
        sizes = sample.episode_chars(moves), sample.move_chars, _LEARNT_CHARS[case]
        practised, tested = (
            games * trial.rollouts,
            games * trial.study.size_of(trial.arena).held_out,
        )
        rounds = Counter[tuple[bool, int, MethodSize]]()
        for past in range(max(trial.rounds, *trial.held_out, 0)):
            volume = Volume(past * practised, min(past, 1) * practised, *sizes, high)
            episodes = practised * (past < trial.rounds) + tested * (past + 1 in trial.held_out)
            rounds[past > 0, episodes, self._resolved.population.method_size(name, volume)] += 1
        return rounds

    def _lookups(self, documents: Sequence[Document], case: Case) -> ConversationSize:
        """One episode's, taken to come before its first move. The opening is what they add."""
        calls, prompts = self._study.history.calls, self._resolved.prompts

        def ranked(_: str, limit: int) -> list[tuple[Document, str]]:
            return [(found, "") for found in nlargest(limit, documents, lambda d: d.size)]

        history = self._resolved.history(documents, 1, lambda _: None, prompts, ranked)
        added_chars = tool_chars(history.tools) + len(prompts.text("lookup_rules"))
        found = history.call(Action("search_history", {"text": "."}))
        return ConversationSize(
            (0, min(calls, _LIKELY_LOOKUPS), calls)[case], added_chars, len(found)
        )

    def _reading(
        self, sample: Sample, documents: Sequence[Document], case: Case
    ) -> ConversationSize:
        calls = self._study.history.calls
        calls = min(calls, _LIKELY_READS) if case is Case.LIKELY else calls
        history = self._resolved.history(documents, 2, lambda _: None, self._resolved.prompts)
        listing = len(history.listing())
        opening_chars = len(sample.arena.rules) + tool_chars(history.tools) + listing
        if case is Case.LOW:
            return ConversationSize(1, opening_chars)
        longest = max(documents, key=lambda document: document.size)
        page = len(history.call(Action("read_history", {"id": longest.id})))
        # Reading all at the start costs as much as reading twice that at an even pace.
        even_chars = 2 * (listing + sum(document.size for document in documents)) // calls
        return ConversationSize(calls + 1, opening_chars, min(max(listing, page), even_chars))

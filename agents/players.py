"""The playing loop: a model's or guest's, and a script's."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from msgspec.structs import replace

from ..engine.agent import Assignment, Miss
from ..engine.arena import CARRY_ON, Action, Arena, Game, LeagueOptions, Outcome, Script, Tool
from ..engine.errors import BadInput
from ..engine.history.traces import figure
from ..engine.log.events import Event
from ..engine.plugins import returns
from ..engine.plugins.blame import ask
from .external.guests import GuestDialogue
from .methods.runner import MethodPrompts
from .models.wire.base import Text
from .playing.dialogue import Dialogue, ModelDialogue, OpenDialogue
from .playing.lookups import Lookups
from .playing.recap import Move, moves_of, recap


class DialoguePlayer:
    def __init__(
        self,
        open_dialogue: OpenDialogue,
        assignment: Assignment,
        method_prompts: MethodPrompts | None,
        carried: Text,
        seen: Sequence[Event],
        actions_per_reply: int = 1,
    ) -> None:
        """`seen` is the episode so far, for a player that takes over from another."""
        self._open = open_dialogue
        self._arena, self._rules = assignment.arena, assignment.rules
        self._prompts = prompts = assignment.prompts
        self._limit = actions_per_reply
        if self._limit > 1:
            self._rules += prompts.text("several_rules", limit=self._limit)
        self._lookups = Lookups(assignment.history, prompts)
        # A harness keeps one conversation, in which each fresh prompt would repeat the brief.
        self._starts_afresh = assignment.arena.fresh_prompts and not assignment.agent.harness
        self._method_prompts = method_prompts
        self._moves = moves_of(seen, assignment.seat)
        self._pending: tuple[str, Action | None] = "", None
        self._preface = [*carried]
        # As text, since providers refuse another model's turns without its signed reasoning.
        if not assignment.arena.fresh_prompts and (earlier := recap(seen, assignment.seat)):
            self._preface += prompts.pieces("play_recap", moves=earlier)
        self._dialogue: Dialogue | None = None
        self._tools: list[Tool] = []
        self._goes_on = False
        self._declared: Sequence[Action | Miss] = ()
        """The last reply's actions."""
        self._results: list[list[str]] = []
        """What came of each that was played."""
        self._was_accepted = False

    async def move(self, game: Game, view: str) -> Action | Miss:
        played = len(self._results)
        waiting = self._declared[played : self._limit] if self._was_accepted else ()
        if waiting and not self._lookups.is_lookup(waiting[0]):
            if view and not self._arena.results_say_all:
                self._results[-1] += "\n", view
            move = self._declared[played]
            # What was said came with the first.
            move = replace(move, remark="") if isinstance(move, Action) else move
        else:
            self._declared, self._results = await self._lookups.moves(self._asked(game, view)), []
            move = self._declared[0]
        if isinstance(move, Action) and (meant := _respelt(game, move)) != move:
            move = replace(meant, repairs=(*move.repairs, "spelling"))
        assert self._dialogue
        why = [self._lookups.explain(move, self._dialogue) + " "] if isinstance(move, Miss) else []
        self._results.append(why)
        self._pending = view, None if isinstance(move, Miss) else move
        return move

    def _asked(self, game: Game, view: str) -> Dialogue:
        """The dialogue, once it has been given all that comes before the next reply."""
        brief = reminder = ()
        if self._method_prompts:
            brief, reminder = self._method_prompts.advice(self._moves, view, self._tools_of(game))
        if not (self._dialogue and self._goes_on):
            shown = view or self._prompts.text("play_empty_view")
            first = [*brief, *self._preface, *reminder, shown]
            rules = self._rules + self._lookups.rules
            self._dialogue = self._open(rules, first, self._offered(game))
            return self._dialogue
        if self._arena.fresh_prompts and isinstance(self._dialogue, GuestDialogue):
            self._dialogue.tools = self._offered(game)
        results = self._results
        if self._limit > 1:
            name = "several_too_many" if self._was_accepted else "several_not_run"
            if self._was_accepted and len(results) < self._limit:
                name = "lookup_apart"
            not_run = self._prompts.text(name, limit=self._limit)
            results += [[not_run] for _ in self._declared[len(results) :]]
        if shown := [*reminder, view] if view else reminder:
            results[-1] += "\n", *shown
        self._dialogue.answer(results)
        return self._dialogue

    def _offered(self, game: Game) -> Sequence[Tool]:
        return self._lookups.added_to(self._tools_of(game))

    def _tools_of(self, game: Game) -> Sequence[Tool]:
        self._tools = ask(game, "tools", partial(returns.tools, sound=self._tools))
        return self._tools

    def tell(self, result: str, accepted: bool, fell_back: bool) -> None:
        played = accepted or fell_back
        self._moves.append(Move(*self._pending, result, played))
        if self._limit > 1 and not accepted:
            result = result.replace(CARRY_ON, self._prompts.text("several_carry_on"))
        self._results[-1].append(result)
        self._was_accepted = accepted
        self._goes_on = not (played and self._starts_afresh)

    async def end(self, outcome: Outcome | None, ranking: str = "") -> None:
        if isinstance(self._dialogue, ModelDialogue) and outcome is None:
            await self._dialogue.close(())
        elif self._dialogue and outcome:
            told = "".join(self._results[-1])
            closing = self._prompts.text("play_over", score=figure(outcome.score))
            if ranking:
                closing = self._prompts.text("play_ranking", ranking=ranking) + closing
            await self._dialogue.close([told] if told.endswith(closing) else [told, "\n", closing])


def check_actions_per_reply(name: str, arena: Arena[Any]) -> None:
    is_league = isinstance(arena.options, LeagueOptions)
    if (arena.options.actions_per_reply or 1) > 1 and (is_league or arena.fresh_prompts):
        why = "other seats move in between" if is_league else "each move opens a new conversation"
        raise BadInput(
            f"a reply can hold only one action here, since {why}. Leave this out.",
            *("options", name, "actions_per_reply"),
        )


def _respelt(game: Game, move: Action) -> Action:
    return ask(game, "respelt", lambda meant: move if meant is move else returns.move(meant), move)


class ScriptPlayer:
    def __init__(self, script: Script) -> None:
        self._script = script

    async def move(self, game: Game, view: str) -> Action | Miss:
        return ask(self._script, "move", returns.move, game)

    def tell(self, result: str, accepted: bool, fell_back: bool) -> None:
        pass

    async def end(self, outcome: Outcome | None, ranking: str = "") -> None:
        pass

"""The playing loop: a model's or guest's, and a script's."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from ..engine.agent import Assignment, Miss
from ..engine.arena import Action, Game, Outcome, Script, Tool
from ..engine.history.traces import figure
from ..engine.log.events import Event
from ..engine.plugins import returns
from ..engine.plugins.blame import ask
from .external.guests import GuestDialogue
from .methods.runner import MethodPrompts
from .playing.dialogue import Dialogue, ModelDialogue, OpenDialogue
from .playing.recap import Move, moves_of, recap


class DialoguePlayer:
    def __init__(
        self,
        open_dialogue: OpenDialogue,
        assignment: Assignment,
        method_prompts: MethodPrompts | None,
        notes: str,
        seen: Sequence[Event],
    ) -> None:
        """`seen` is the episode so far, for a player that takes over from another."""
        self._open = open_dialogue
        self._arena, self._rules = assignment.arena, assignment.rules
        self._prompts = prompts = assignment.prompts
        # A harness keeps one conversation, in which each fresh prompt would repeat the brief.
        self._starts_afresh = assignment.arena.fresh_prompts and not assignment.agent.harness
        self._method_prompts = method_prompts
        self._moves = moves_of(seen, assignment.seat)
        self._pending: tuple[str, Action | None] = "", None
        self._preface = prompts.pieces("play_notes", notes=notes) if notes else []
        # As text, since providers refuse another model's turns without its signed reasoning.
        if not assignment.arena.fresh_prompts and (earlier := recap(seen, assignment.seat)):
            self._preface += prompts.pieces("play_recap", moves=earlier)
        self._dialogue: Dialogue | None = None
        self._tools: list[Tool] = []
        self._goes_on = False
        self._feedback: list[str] = []

    async def move(self, game: Game, view: str) -> Action | Miss:
        brief = reminder = ()
        if self._method_prompts:
            brief, reminder = self._method_prompts.advice(self._moves, view, self._tools_of(game))
        if self._dialogue and self._goes_on:
            if self._arena.fresh_prompts and isinstance(self._dialogue, GuestDialogue):
                self._dialogue.tools = self._tools_of(game)
            shown = [*reminder, view] if view else reminder
            self._dialogue.answer([[*self._feedback, "\n", *shown] if shown else self._feedback])
        else:
            shown = view or self._prompts.text("play_empty_view")
            first = [*brief, *self._preface, *reminder, shown]
            self._dialogue = self._open(self._rules, first, self._tools_of(game))
        move = (await self._dialogue.actions())[0]
        if isinstance(move, Action) and (meant := _respelt(game, move)) != move:
            move = replace(meant, repairs=(*move.repairs, "spelling"))
        self._feedback = [self._dialogue.explain(move) + " "] if isinstance(move, Miss) else []
        self._pending = view, None if isinstance(move, Miss) else move
        return move

    def _tools_of(self, game: Game) -> Sequence[Tool]:
        self._tools = ask(game, "tools", partial(returns.tools, sound=self._tools))
        return self._tools

    def tell(self, result: str, played: bool) -> None:
        self._moves.append(Move(*self._pending, result, played))
        self._feedback.append(result)
        self._goes_on = not (played and self._starts_afresh)

    async def end(self, outcome: Outcome | None) -> None:
        if isinstance(self._dialogue, ModelDialogue) and outcome is None:
            await self._dialogue.close(())
        elif self._dialogue and outcome:
            told = "".join(self._feedback)
            closing = self._prompts.text("play_over", score=figure(outcome.score))
            await self._dialogue.close([told] if told.endswith(closing) else [told, "\n", closing])


def _respelt(game: Game, move: Action) -> Action:
    return ask(game, "respelt", lambda meant: move if meant is move else returns.move(meant), move)


class ScriptPlayer:
    def __init__(self, script: Script) -> None:
        self._script = script

    async def move(self, game: Game, view: str) -> Action | Miss:
        return ask(self._script, "move", returns.move, game)

    def tell(self, result: str, played: bool) -> None:
        pass

    async def end(self, outcome: Outcome | None) -> None:
        pass

"""The history tools during play. A lookup is answered at once, and the game never hears of it."""

from collections.abc import Sequence
from itertools import takewhile

from ...engine.agent import Miss, OpenHistory
from ...engine.arena import Action, Tool
from ...engine.prompts import Prompts
from ..models.wire.base import Text
from .dialogue import Dialogue

_TOO_MANY = Miss("no_calls_left")


class Lookups:
    def __init__(self, history: OpenHistory | None, prompts: Prompts) -> None:
        """`history` is None where there is nothing to look up."""
        self._history, self._prompts = history, prompts
        self._names: set[str] = set()

    @property
    def rules(self) -> str:
        """For a conversation that opens now."""
        calls = self._history.calls_left if self._history else 0
        return self._prompts.text("lookup_rules", calls=calls) if calls else ""

    def added_to(self, tools: Sequence[Tool]) -> Sequence[Tool]:
        """A game's own tool keeps its name."""
        if not (self._history and self._history.calls_left):
            return tools
        added = [tool for tool in self._history.tools if all(t.name != tool.name for t in tools)]
        self._names = {tool.name for tool in added}
        return [*tools, *added]

    def is_lookup(self, action: Action | Miss) -> bool:
        return isinstance(action, Action) and action.tool in self._names

    def explain(self, miss: Miss, dialogue: Dialogue) -> str:
        is_ours = miss == _TOO_MANY
        return self._prompts.text("history_no_calls_left") if is_ours else dialogue.explain(miss)

    async def moves(self, dialogue: Dialogue) -> Sequence[Action | Miss]:
        """What the first reply declares that does not begin with a lookup."""
        text, history = self._prompts.text, self._history
        while self.is_lookup((declared := await dialogue.actions())[0]):
            assert history
            if history.calls_left <= 0:
                return [_TOO_MANY]
            lookups = (a for a in takewhile(self.is_lookup, declared) if isinstance(a, Action))
            results: list[Text] = [*map(history.results, lookups)]
            results += ([text("lookup_apart")] for _ in declared[len(results) :])
            if history.calls_left <= 0:
                results[-1] = [*results[-1], text("lookup_last_call")]
            dialogue.answer(results)
        return declared

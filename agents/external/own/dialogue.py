"""A user's agent speaks as any guest does: each answer is an effect, which a replay only reads."""

from collections.abc import Sequence

from ....engine.agent import Assignment, Miss
from ....engine.arena import Action, Tool
from ....engine.log.usage import CallCost
from ...models.wire.base import Text
from ..guests import GuestDialogue
from .player import Player, Question


class OwnDialogue(GuestDialogue):
    def __init__(
        self,
        player: Player | None,
        assignment: Assignment,
        system: str,
        first: Text,
        tools: Sequence[Tool],
    ) -> None:
        """`player` is None in a replay."""
        super().__init__(None, assignment, system, first, tools)
        self._player = player
        self._answered: list[tuple[str, Action | None]] = []

    def _question(self) -> Question:
        return Question(self._system, self._text, self.tools, tuple(self._answered))

    async def _ask(self) -> Action | None:
        assert self._player
        return await self._player.act(self._question())

    def _costs(self) -> list[CallCost]:
        assert self._player
        return self._player.calls.uncounted()

    async def actions(self) -> Sequence[Action | Miss]:
        if self._player is None:
            return await super().actions()
        calls = self._player.calls
        before = calls.counted
        [action] = await super().actions()
        self._player.was_logged(self._question(), slice(before, calls.counted))
        self._answered.append((self._text, action if isinstance(action, Action) else None))
        return [action]

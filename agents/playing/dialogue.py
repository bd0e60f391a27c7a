"""An exchange of texts for actions, the same whether a model or a guest is speaking."""

from collections.abc import Callable, Sequence
from typing import Protocol

from ...engine.agent import Miss
from ...engine.arena import Action, Tool
from ..models.conversation import Caller, Conversation
from ..models.slips import is_complete
from ..models.wire.base import Reply, Text
from .action_formats import ACTION_FORMATS
from .action_watch import WatchedSeat


class Dialogue(Protocol):
    said: str
    """What came with the latest actions, apart from them."""

    async def actions(self) -> Sequence[Action | Miss]:
        """Get the next reply, and what it declares. Never empty."""
        ...

    def answer(self, results: Sequence[Text]) -> None:
        """Give the results of the first of those actions, as many as were run."""

    def explain(self, miss: Miss) -> str: ...

    async def close(self, last: Text) -> None:
        """End with a text that needs no reply."""


OpenDialogue = Callable[[str, Text, Sequence[Tool]], Dialogue]
"""Begins a dialogue, from its rules, its first text and its tools."""


class ModelDialogue:
    def __init__(
        self,
        caller: Caller,
        watched: WatchedSeat | None,
        actions_per_reply: int,
        system: str,
        first: Text,
        tools: Sequence[Tool],
    ) -> None:
        """`watched` is None in a replay, and for a model that is measured whatever it does."""
        self._watched = watched
        self._is_reading = caller.stream.place.purpose == "read"
        self._format = ACTION_FORMATS[caller.route.actions].allowing(actions_per_reply)
        self._conversation: Conversation = self._format.open(caller, system, first, tools)
        self._tools = tools
        self._reply = Reply("stop")
        self.said = ""

    async def actions(self) -> Sequence[Action | Miss]:
        ask, watched = self._conversation.ask, self._watched
        reply = self._reply = await (watched.ask(ask) if watched else ask())
        self.said = reply.text
        actions = self._format.actions(reply, self._tools)
        first = actions[0]
        if watched and isinstance(first, Action) and is_complete(first, self._tools):
            watched.acted()
        # A reader may give its notes as plain text.
        elif watched and not (self._is_reading and first == Miss("no_action") and reply.text):
            watched.missed(reply)
        return actions

    def answer(self, results: Sequence[Text]) -> None:
        self._format.answer(self._conversation, self._reply, self._tools, results)

    def explain(self, miss: Miss) -> str:
        return self._format.explain(miss, self._conversation.prompts)

    async def close(self, last: Text) -> None:
        if self._watched:
            await self._watched.end()

"""All that a user's own agent is given. Each call gets copies, which it may change."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

from msgspec import Struct

from ....engine.arena import Action, Tool
from ....engine.log.events import encode
from ...models.wire.base import NO_REPLY, arguments_of
from ...models.wire.chat import function_of
from ...playing.recap import Move


class ModelError(RuntimeError):
    """A call gave no reply, as when its prompt does not fit the model's window."""


class Answer(NamedTuple):
    text: str
    action: Action | None
    """The reply's first tool call, if it has one that can be read."""


class Model(Struct, frozen=True):
    """The agent's model. Each call is logged, priced and capped, whichever way it is made."""

    name: str
    protocol: str
    base_url: str
    """An address on this machine, ending in `/v1`, that lasts as long as the stage."""
    api_key: str
    """A throw-away token for that address."""
    send: Callable[[str, str, Sequence[Tool]], Future[Answer | ModelError]]

    def ask(self, prompt: str, system: str = "", tools: Sequence[Tool] = ()) -> Answer:
        return _raising(self.send(prompt, system, tools).result())

    async def ask_async(self, prompt: str, system: str = "", tools: Sequence[Tool] = ()) -> Answer:
        return _raising(await asyncio.wrap_future(self.send(prompt, system, tools)))


def _raising(found: Answer | ModelError) -> Answer:
    """Raised only here, so that the error is traced to the agent's line."""
    if isinstance(found, ModelError):
        raise found
    return found


class Given(Struct, frozen=True, kw_only=True):
    rules: str
    label: str
    round: int
    seed: int
    """Its own, and no world's."""
    memory: Any
    """What its `learn` last returned, or None."""
    options: dict[str, Any]
    model: Model | None


class Turn(Given, frozen=True, kw_only=True):
    """One request for an action."""

    stage: str
    """`play`, `read` or `advice`."""
    view: str
    """What came of its last action, and what it sees now."""
    tools: Sequence[Tool]
    earlier: Sequence[tuple[str, Action | None]]
    """Each earlier view of this conversation, with its answer."""

    @property
    def messages(self) -> list[dict[str, Any]]:
        """The rules and the whole conversation, as Chat Completions takes them."""
        messages: list[dict[str, Any]] = [{"role": "system", "content": self.rules}]
        to: dict[str, Any] = {"role": "user"}
        for number, (view, action) in enumerate(self.earlier):
            said, to_next = _said(action, f"call{number:05}")
            messages += to | {"content": view}, said
            to = to_next
        return [*messages, to | {"content": self.view}]

    @property
    def functions(self) -> list[dict[str, Any]]:
        """The tools, as Chat Completions takes them."""
        return [function_of(tool) for tool in self.tools]

    @staticmethod
    def action(name: str, arguments: object) -> Action | None:
        """A model's tool call, whose arguments may be JSON text. None if they cannot be read."""
        found = arguments_of(arguments or {})
        return None if found is None else Action(name, dict(found))


def _said(action: Action | None, call_id: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """An answer as a message, and how the message after it begins."""
    if action is None:
        return dict(NO_REPLY), {"role": "user"}
    function = {"name": action.tool, "arguments": encode(action.arguments).decode()}
    calls = [{"id": call_id, "type": "function", "function": function}]
    said = {"role": "assistant", "content": action.remark or None, "tool_calls": calls}
    return said, {"role": "tool", "tool_call_id": call_id}


class Played(Struct, frozen=True):
    """One of its own episodes, as its seat saw it."""

    score: float
    text: str
    moves: Sequence[Move]


class Review(Given, frozen=True, kw_only=True):
    """What `learn` is given before a round."""

    episodes: Sequence[Played]
    """Those of the round before, without any that were held out."""

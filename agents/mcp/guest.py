"""Where a client that calls us meets an engine that asks: one conversation at a time."""

import asyncio

from ...engine.agent import Prompt
from ...engine.arena import Action
from ...engine.errors import Suspension
from ...engine.log.events import Place
from ..external.guests import heading, line_of
from ..playing.commands import listing

LONGEST_RESULT_CHARS = 500_000
"""What clients are asked to pass on uncut. It is the most that Claude Code allows."""

_GONE = "the client has left"


class McpGuest:
    """The guest behind one client. It belongs to one event loop."""

    def __init__(self) -> None:
        self._asked: dict[Place, tuple[Prompt, asyncio.Future[Action | None]]] = {}
        self._place: Place | None = None
        """The stream that the client stays with until it is over."""
        self._shown: Place | None = None
        self._endings: list[str] = []
        self._farewell: str | None = None
        self._is_behind = False
        """Whether the client gave up on a call before it got the answer."""
        self._changed = asyncio.Event()
        self._one_call = asyncio.Lock()

    # The engine's side

    async def ask(self, prompt: Prompt) -> Action | None:
        if self._farewell is not None:
            raise Suspension(_GONE)
        place = prompt.assignment.stream.place
        answer = asyncio.Future[Action | None]()
        self._asked[place] = prompt, answer
        self._changed.set()
        try:
            return await answer
        finally:
            del self._asked[place]

    async def finish(self, prompt: Prompt) -> None:
        if prompt.assignment.stream.place == self._place:
            self._endings.append(prompt.text)
        self.release(prompt.assignment.stream.place)

    def release(self, place: Place) -> None:
        """This stream will ask no more."""
        if place == self._place:
            self._place = None
            self._changed.set()

    def close(self, farewell: str) -> None:
        """Answer all further calls with this text, and suspend any stream that asks."""
        self._farewell = self._farewell or farewell
        for _, answer in self._asked.values():
            if not answer.done():
                answer.set_exception(Suspension(_GONE))
        self._changed.set()

    # The client's side

    async def pending(self) -> Prompt | None:
        """Wait until it is the client's turn. None once this is closed."""
        while self._farewell is None:
            waiting = [place for place, (_, answer) in self._asked.items() if not answer.done()]
            self._place = self._place or next(iter(waiting), None)
            if self._place and self._place in waiting:
                return self._asked[self._place][0]
            self._changed.clear()
            await self._changed.wait()
        return None

    def answer(self, prompt: Prompt, action: Action | None) -> None:
        """Answer the pending prompt. None counts as the player's failure to act."""
        self._asked[prompt.assignment.stream.place][1].set_result(action)

    async def call(self, action: Action) -> str:
        """Play a tool call, and return all that follows it up to the client's next turn."""
        meant_for = self._shown
        async with self._one_call:
            prompt = await self.pending()
            if prompt is None:
                return self._news(None)
            if self._is_behind or meant_for not in (None, prompt.assignment.stream.place):
                return f"Not run: the game has moved on.\n\n{self._news(prompt)}"
            # The session's list holds the tools of every stage, so a wrong one costs nothing.
            if action.tool not in (names := [tool.name for tool in prompt.tools]):
                return f"Not run: the tools that work now are {', '.join(names)}."
            self._shown, self._is_behind = prompt.assignment.stream.place, True
            self.answer(prompt, action)
            return self._news(await self.pending())

    async def situation(self) -> str:
        """The rules, the tools and the conversation so far. It plays nothing."""
        async with self._one_call:
            prompt = await self.pending()
            if prompt is None:
                return self._news(None)
            return self._told(prompt, situation_of(prompt))

    def _news(self, prompt: Prompt | None) -> str:
        if prompt is None:
            return self._told(None, self._farewell or "")
        if prompt.assignment.stream.place == self._shown:
            return self._told(prompt, prompt.text)
        # The client has the arena's rules, but not what a stage adds to them.
        added = prompt.rules.removeprefix(prompt.assignment.arena.rules).strip()
        return self._told(prompt, *_opening(prompt), added, prompt.text)

    def _told(self, prompt: Prompt | None, *texts: str) -> str:
        endings, self._endings, self._is_behind = self._endings, [], False
        self._shown = prompt.assignment.stream.place if prompt else None
        return _joined(*endings, *texts)


def situation_of(prompt: Prompt) -> str:
    earlier = [f"{text}\n> {line_of(action)}" for text, action in prompt.earlier]
    return _joined(prompt.rules, *_opening(prompt), *earlier, prompt.text)


def _joined(*texts: str) -> str:
    return "\n\n".join(text.strip() for text in texts if text)


def _opening(prompt: Prompt) -> tuple[str, str]:
    return f"== {heading(prompt)} ==", listing(prompt.tools)

"""A person at a terminal, or a program at the other end of a pipe."""

import asyncio
import threading
from concurrent.futures import Future
from functools import partial
from typing import TextIO

from ...engine.agent import Prompt
from ...engine.arena import Action
from ...engine.errors import Suspension
from ...engine.log.events import Place
from ..playing.commands import action_of, listing
from .guests import line_of

_HINT = "Type an action and its arguments. Also: /rules, /history (this game so far), /quit."
_LEFT = "the player has left"


class Terminal:
    def __init__(self, keyboard: TextIO, screen: TextIO) -> None:
        self._keyboard = keyboard
        self._screen = screen
        self._rules = ""
        self._place: Place | None = None
        self._free = asyncio.Lock()
        self._left = False

    async def ask(self, prompt: Prompt) -> Action:
        await self._attend(prompt)
        self._say(prompt.text)
        while True:
            match line := await self._line():
                case "":
                    pass
                case "/rules":
                    self._say(f"{prompt.rules}\n\n{listing(prompt.tools)}")
                case "/history":
                    for text, action in prompt.earlier:
                        self._say(f"{text}\n> {line_of(action)}")
                    self._say(prompt.text)
                case _:
                    if not line.startswith("/") and (action := action_of(line, prompt.tools)):
                        return action
                    self._say(_HINT)

    async def finish(self, prompt: Prompt) -> None:
        if self._place == prompt.assignment.stream.place:
            self._say(prompt.text)
        await self._release(prompt.assignment.stream.place)

    async def _release(self, place: Place) -> None:
        if self._place == place:
            self._place = None
            self._free.release()

    async def _attend(self, prompt: Prompt) -> None:
        """One game at a time, although a league plays its tables at once."""
        place = prompt.assignment.stream.place
        if self._place == place:
            return
        await self._free.acquire()
        if self._left:
            self._leave()
        self._place = place
        # A stream that a rival's outage suspends never finishes, and must not hold the player.
        prompt.assignment.stream.cleanups.append(partial(self._release, place))
        is_resumed = not self._rules and bool(prompt.earlier or place.round > 1)
        if prompt.rules != self._rules and not is_resumed:
            self._say(f"{prompt.rules}\n\n{listing(prompt.tools)}\n{_HINT}")
        self._rules = prompt.rules
        resumed = ", resumed. /rules and /history show more" if is_resumed else ""
        self._say(f"\n== Round {place.round} of {prompt.assignment.rounds}{resumed} ==")

    async def _line(self) -> str:
        self._say("> ", end="")
        line = ("" if self._left else await self._read()).encode(errors="replace").decode()
        if not (line and self._keyboard.isatty()):
            self._say(line.strip())
        if line.strip() == "/quit" or not line:
            self._leave()
        return line.strip()

    async def _read(self) -> str:
        """On a thread that nobody waits for, since a read cannot be cancelled."""
        line: Future[str] = Future()
        line.set_running_or_notify_cancel()

        def read() -> None:
            try:
                line.set_result(self._keyboard.readline())
            except OSError:
                line.set_result("")
            except Exception as error:
                line.set_exception(error)

        threading.Thread(target=read, daemon=True).start()
        return await asyncio.wrap_future(line)

    def _leave(self) -> None:
        self._left, self._place = True, None
        self._free.release()
        raise Suspension(_LEFT)

    def _say(self, text: str, end: str = "\n") -> None:
        try:
            print(text, end=end, file=self._screen, flush=True)
        except OSError:
            self._left = True  # The terminal has closed.

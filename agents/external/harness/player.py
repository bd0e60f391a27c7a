"""A harness in one seat of one stream: a guest that kibitz starts, and starts again."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ....engine.agent import Assignment, Prompt
from ....engine.arena import Action
from ....engine.errors import Suspension
from ....engine.history.sanitise import Sanitiser
from ....engine.log.events import Launched
from ....engine.tasks import first_of
from ...mcp.guest import situation_of
from ...models.conversation import Caller
from ..gateway import Gateway, RelayedCalls
from ..slots import Slots
from .home import Home
from .launch import Ending, Launch
from .program import Program


class Player:
    def __init__(
        self,
        program: Program,
        version: str,
        assignment: Assignment,
        caller: Caller,
        slots: Slots,
        hidden: Sequence[Path],
    ) -> None:
        self.home = Home(program, assignment)
        self.calls = RelayedCalls(assignment.stream, assignment.seat)
        self._program, self._version = program, version
        self._assignment, self._caller = assignment, caller
        self._slots, self._hidden = slots, hidden
        self._launch: Launch | None = None
        self._last: Ending | None = None

    async def ask(self, prompt: Prompt) -> Action | None:
        if self._launch and not _offers(self._launch, prompt):
            await self._stop(Ending("the game has new tools"))
        for _ in self._attempts():
            launch = self._launch or await self._start(prompt)
            found = await first_of(partial(launch.guest.ask, prompt), launch.ending)
            if not isinstance(found, Ending):
                return found
            await self._stop(found)
        raise self._given_up()

    async def finish(self, prompt: Prompt) -> None:
        """Let it take in the ending, if it will remember anything."""
        options = self._program.options
        remembers = options.conversation == "one" or options.memory
        if not remembers or self._assignment.stream.place.purpose != "play":
            return await self._stop(None)
        over = self._assignment.prompts.text("harness_over")
        for _ in self._attempts():
            launch = self._launch or await self._start(prompt, over)
            await launch.guest.finish(prompt)
            launch.guest.close(over)
            ending = await launch.ending()
            await self._stop(ending)
            # One that lingers is merely stopped, but a crash may have cut its files short.
            if not ending.status:
                return None
        raise self._given_up()

    async def close(self) -> None:
        try:
            await self._stop(None)
        finally:
            self.home.remove()

    def _attempts(self) -> range:
        return range(self._program.options.restarts + 1)

    def _given_up(self) -> Suspension:
        assert self._last
        return Suspension(
            f"the harness of {self._assignment.name} {self._last.reason}, "
            f"and has had its {self._program.options.restarts} restarts"
        )

    async def _start(self, prompt: Prompt, postscript: str = "") -> Launch:
        assignment, last = self._assignment, self._last
        await self._slots.take(assignment.stream, assignment.seat, self.close)
        left = bool(last and last.status == 0)
        home = self.home.fill(left)
        if left and self._program.continues and self.home.has_conversation:
            texts = assignment.prompts.text("harness_go_on"), prompt.text
        else:
            texts = assignment.prompts.text("harness_start"), situation_of(prompt)
        assignment.stream.note(
            Launched(assignment.name, self._version, last.reason if last else "", assignment.seat)
        )
        gateway = Gateway(
            self._caller, self.calls, self._program.options.calls_per_move, self._slots.traffic
        )
        self._launch = launch = Launch(self._program, gateway, prompt.tools)
        text = "\n\n".join((*texts, postscript)).strip()
        running = partial(launch.run, home, self._hidden, text, self.home.has_conversation)
        await self._slots.launches.start(running)
        return launch

    async def _stop(self, ending: Ending | None) -> None:
        launch, self._launch = self._launch, None
        self._last = ending and ending._replace(reason=Sanitiser()(ending.reason))
        if launch:
            await launch.stop()


def _offers(launch: Launch, prompt: Prompt) -> bool:
    return {tool.name for tool in prompt.tools} <= {tool.name for tool in launch.tools}

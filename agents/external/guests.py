"""Players from outside, such as people: each of their moves is an effect, recorded like a reply."""

from collections.abc import Sequence

from ...engine.agent import Assignment, Guest, Miss, Prompt
from ...engine.arena import Action, Tool
from ...engine.log.events import Moved
from ...engine.log.journal import Request
from ...engine.log.usage import CallCost
from ..models.slips import repaired
from ..models.wire.base import Text


class GuestDialogue:
    said = ""

    def __init__(
        self,
        guest: Guest | None,
        assignment: Assignment,
        system: str,
        first: Text,
        tools: Sequence[Tool],
    ) -> None:
        """`guest` is None in a replay."""
        self._guest = guest
        self._assignment = assignment
        self._system = system
        self.tools = tools
        self._earlier: list[tuple[str, Action]] = []
        self._text = ""
        self._parts = [system.encode()]
        self.answer([first])

    def _costs(self) -> list[CallCost]:
        """The calls that the guest has made through kibitz since its last result."""
        return []

    def _prompt(self) -> Prompt:
        return Prompt(self._assignment, self._system, self.tools, tuple(self._earlier), self._text)

    async def _ask(self) -> Action | None:
        assert self._guest
        return await self._guest.ask(self._prompt())

    async def actions(self) -> Sequence[Action | Miss]:
        stream, seat = self._assignment.stream, self._assignment.seat

        async def perform(request: Request) -> Moved:
            await stream.committed()
            action = await self._ask()
            return request.answered(Moved, action=action, costs=self._costs())

        action = (await stream.effect(seat, self._parts, b"", perform)).action
        if action is None:
            return [Miss("no_action")]
        self._earlier.append((self._text, action))
        return [repaired(action, self.tools)]

    def answer(self, results: Sequence[Text]) -> None:
        self._text = "".join(results[0])
        self._parts += [b"\n", *(piece.encode() for piece in results[0])]

    def explain(self, miss: Miss) -> str:
        return self._assignment.prompts.text("miss_of_a_guest")

    async def close(self, last: Text) -> None:
        if self._guest:
            self._text = "".join(last)
            await self._assignment.stream.committed()
            await self._guest.finish(self._prompt())


def is_reading(prompt: Prompt) -> bool:
    return prompt.assignment.stream.place.purpose == "read"


def heading(prompt: Prompt) -> str:
    # A model is not told how many rounds there are, so neither is one in a harness.
    length = "" if prompt.assignment.agent.harness else f" of {prompt.assignment.rounds}"
    number = f"{prompt.assignment.stream.place.round}{length}"
    return f"Reading before round {number}" if is_reading(prompt) else f"Round {number}"


def line_of(action: Action) -> str:
    return " ".join([action.tool, *map(str, action.arguments.values())])

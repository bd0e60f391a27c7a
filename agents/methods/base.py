"""What every method is: a JSON memory, how play changes it, and what the player is shown of it."""

from collections.abc import Sequence
from typing import Any, ClassVar, Generic, TypeVar

from msgspec import Struct

from ...engine.agent import MethodSize, Volume
from ...engine.arena import Tool
from ...engine.prompts import Prompts
from ..models.wire.base import Text
from ..playing.recap import Move
from .episodes import Episode
from .lesson import Lesson


class MethodOptions(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """An agent's `method_options`. Subclasses add a method's own keys."""


class Situation(Struct, frozen=True):
    """Where a player stands before a move."""

    episodes: Sequence[Episode]
    """Its episodes of earlier rounds, oldest first."""
    moves: Sequence[Move]
    """This episode so far."""
    view: str
    tools: Sequence[Tool]
    is_last_round: bool | None
    """None unless the method sets `needs_length`."""

    @property
    def opening(self) -> str:
        return self.moves[0].view if self.moves else self.view


OptionsT = TypeVar("OptionsT", bound=MethodOptions)
MemoryT = TypeVar("MemoryT")


class Method(Generic[OptionsT, MemoryT]):
    """A way to learn from one's own play. The first line of a subclass's docstring describes it.

    An instance serves one lesson or one episode, so only the memory lasts. Each hook must give
    the same result for the same arguments and replies, since resuming and replaying run it again.
    """

    options_type: ClassVar[type[MethodOptions]] = MethodOptions
    memory_type: ClassVar[Any] = list[Any]
    """A type that msgspec reads from JSON. Called with no arguments, it gives the first memory."""
    needs_model: ClassVar[bool] = True
    """Whether it makes calls of its own, which no script or person can answer."""
    needs_length: ClassVar[bool] = False
    """Whether it is told which round is the last. A run with such a method cannot grow longer."""
    prompts = Prompts()
    """Its agent's templates, set before any hook but `size` is called."""

    def __init__(self, options: OptionsT) -> None:
        self.options = options

    async def review(self, memory: MemoryT, episode: Episode, lesson: Lesson) -> MemoryT:
        """Take in one episode. Called for each of the last round's, in order."""
        return memory

    async def prepare(self, memory: MemoryT, lesson: Lesson) -> MemoryT:
        """Get ready for the next round. Called once, after the reviews."""
        return memory

    def brief(self, memory: MemoryT, now: Situation) -> Text:
        """The text that opens an episode, in pieces."""
        return ()

    def recall(self, memory: MemoryT, now: Situation) -> Text:
        """The text that opens the reading stage: `now` has the last opening view, and no tools."""
        return self.brief(memory, now)

    def remind(self, memory: MemoryT, now: Situation) -> Text:
        """The text that comes before each view."""
        return ()

    def size(self, volume: Volume) -> MethodSize:
        """For `kibitz plan`. The guess is a call for each episode, and all answers shown."""
        calls = volume.latest if self.needs_model else 0
        shown = volume.earlier * volume.answer_chars
        return MethodSize(shown, calls=calls, call_chars=shown + volume.episode_chars)

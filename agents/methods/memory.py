"""Raw experience: earlier episodes go into the prompt, each view told by what has changed."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Annotated

from msgspec import Meta, Struct

from ...engine.agent import MethodSize, Volume
from ...engine.prompts import Prompts
from ..models.wire.base import Text
from .base import Method, MethodOptions, Situation
from .episodes import Episode
from .lesson import Lesson


class MemoryOptions(MethodOptions, frozen=True, kw_only=True):
    budget_chars: Annotated[int, Meta(ge=0)] = 200_000
    """The room for earlier episodes. The present one comes on top."""
    whole_views: bool = False
    """Whether each view is repeated in full, and not told by its changes."""

    def text_of(self, episode: Episode) -> str:
        return episode.text if self.whole_views else episode.short_text


class Window(Struct):
    first: int = 1
    """The oldest episode that is shown."""
    dropped: list[int] = []
    """The episodes that went out of the budget before this round."""


class Memory(Method[MemoryOptions, Window]):
    """Shows whole earlier episodes, and drops the oldest over a budget."""

    options_type = MemoryOptions
    memory_type = Window
    needs_model = False

    async def prepare(self, memory: Window, lesson: Lesson) -> Window:
        kept = within_budget(reversed(lesson.episodes), self.options)
        first = len(lesson.episodes) - len(kept) + 1
        return Window(first, list(range(memory.first, first)))

    def brief(self, memory: Window, now: Situation) -> Text:
        return episodes_text(now.episodes[memory.first - 1 :], self.options, self.prompts)

    def size(self, volume: Volume) -> MethodSize:
        return MethodSize(min(volume.earlier * volume.episode_chars, self.options.budget_chars))


def within_budget(episodes: Iterable[Episode], options: MemoryOptions) -> list[Episode]:
    """As many of the first as fit whole."""
    kept, room = list[Episode](), options.budget_chars
    for episode in episodes:
        if (room := room - len(options.text_of(episode))) < 0:
            break
        kept.append(episode)
    return kept


def episodes_text(episodes: Sequence[Episode], options: MemoryOptions, prompts: Prompts) -> Text:
    texts = [options.text_of(episode) for episode in episodes]
    if texts and not options.whole_views:
        for index, (above, episode) in enumerate(pairwise(episodes), 1):
            same = prompts.text("memory_same_opening", number=above.number)
            if episode.opening == above.opening and len(same) < len(episode.opening):
                texts[index] = texts[index].replace(episode.opening, same, 1)
        texts.insert(0, prompts.text("memory_changes"))
    return prompts.pieces("memory_episodes", episodes=texts) if texts else ()

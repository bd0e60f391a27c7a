"""The time between two rounds, in which a method may consult the agent's own model."""

from collections.abc import Sequence
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct

from ...engine.plugins import returns
from ...engine.prompts import Prompts
from ..models.conversation import Caller, Conversation
from ..models.wire.base import Text, repaired_arguments
from .episodes import Episode

FormT = TypeVar("FormT", bound=Struct)
NonBlank = Annotated[str, Meta(pattern=r"\S")]
"""In a form: text that is not blank."""


class Lesson:
    def __init__(
        self,
        episodes: Sequence[Episode],
        rules: str,
        caller: Caller | None,
        prompts: Prompts | None = None,
    ) -> None:
        self.episodes = episodes
        """All the agent's episodes of the trial so far, oldest first."""
        self.faults = 0
        self.prompts = prompts or Prompts()
        self._system = self.prompts.text("lesson_system", rules=rules)
        self._caller = caller

    async def ask(self, prompt: Text) -> str | None:
        """One call. None, and a fault, if the reply is empty, refused or cut off."""
        if self._caller is None:
            raise TypeError("a method that calls the model must leave `needs_model` true")
        reply = await Conversation(self._caller, self._system, returns.texts(prompt)).ask()
        if reply.finish in ("length", "refusal") or not reply.text.strip():
            self.faults += 1
            return None
        return reply.text.strip()

    async def ask_for(self, form: type[FormT], prompt: Text) -> FormT | None:
        """One call for a JSON object. None, and a fault, unless the reply holds one that fits."""
        if (text := await self.ask(prompt)) is None:
            return None
        found = repaired_arguments(text[text.find("{") : text.rfind("}") + 1]) or {}
        try:
            if found.keys() & set(form.__struct_encode_fields__):
                return msgspec.convert(found, form)
        except msgspec.ValidationError:
            pass
        self.faults += 1
        return None

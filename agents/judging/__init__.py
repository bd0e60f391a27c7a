"""The service `judges`: a panel reviews work by a rubric, each judge alone and blind."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

import msgspec

from ...engine.arena import Need
from ...engine.errors import Unusable
from ...engine.log.journal import Stream
from ...engine.rubrics import Review, Rubric
from ...engine.services.workers import ARENA_SEAT
from ...engine.study.resolved import ResolvedStudy
from ...engine.study.settings import JUDGE
from .prompts import Submission
from .review import review
from .scripts import SCRIPTED_JUDGES, by_length

if TYPE_CHECKING:
    from ..models.registry import Models


class Judges:
    """A request is `(panel, rubric, material, images)`. The answer is a review for each judge."""

    def __init__(self, resolved: ResolvedStudy) -> None:
        self._resolved = resolved

    async def meet(self, stream: Stream, need: Need[Any]) -> list[Review]:
        panel, work = _read(need)
        cell = self._resolved.of(stream.place.trial)
        models, prompts = cast("Models", cell.models), cell.prompts
        reviews: list[Review] = []
        for number, name in enumerate(panel, 1):
            if script := SCRIPTED_JUDGES.get(name.lower()):
                reviews.append(script(work))
            elif name not in models.routes:
                raise Unusable(f"the judge {name} is not in the arena's option `judges`")
            else:
                caller = models.caller(name, stream, prompts, f"{JUDGE}{number}", ARENA_SEAT)
                reviews.append(await review(caller, work, prompts))
        return reviews

    @staticmethod
    def rehearse(need: Need[Any]) -> list[Review]:
        panel, work = _read(need)
        return [by_length(work) for _ in panel]

    async def close(self) -> None:
        """The connections belong to the models."""


def _read(need: Need[Any]) -> tuple[Sequence[str], Submission]:
    panel, rubric, material, images = msgspec.convert(
        msgspec.to_builtins(need.request),
        tuple[Sequence[str], Rubric, Sequence[tuple[str, str]], Mapping[str, str]],
    )
    return panel, Submission(rubric, material, images)

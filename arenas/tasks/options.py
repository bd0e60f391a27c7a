"""The table `[options.tasks]`."""

from typing import Annotated

from msgspec import Meta, Struct, field

from ...engine.arena import Options
from ...engine.study.settings import BY_LENGTH, Count
from ...engine.workspace_options import WorkspaceOptions


class Fields(Struct, frozen=True, forbid_unknown_fields=True):
    """What the file calls each part of a task."""

    input: str = "input"
    target: str = "target"
    choices: str | tuple[str, ...] = "choices"
    """One field that holds a list, or a field for each choice."""
    id: str = "id"


class TestLimits(WorkspaceOptions, frozen=True, kw_only=True):
    command_s: Annotated[float, Meta(gt=0, le=1e7)] = 30.0
    output_chars: Annotated[int, Meta(ge=100, le=10**7)] = 2_000


class TaskOptions(Options, frozen=True, kw_only=True):
    file: str
    scorer: str
    fields: Fields = Fields()
    per_round: Count = 5
    held_out: Annotated[int, Meta(ge=0, le=100_000)] | str | None = None  # pyright: ignore[reportIncompatibleVariableOverride]
    """How many to draw for each repeat, or their file, or the field that marks them."""
    judges: tuple[str, ...] = ()
    workspace: TestLimits = field(default_factory=TestLimits)

    @property
    def is_judged(self) -> bool:
        return self.scorer.lower() == "judge"

    @property
    def panel(self) -> tuple[str, ...]:
        return (self.judges or (BY_LENGTH,)) if self.is_judged else ()

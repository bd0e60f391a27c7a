"""Workload W as a plug-in arena: eight tools, each answering with 600 new characters."""

from bench.prose import RESULT_CHARS, fresh_text
from kibitz.engine import Action, Arena, Game, Options, Outcome, Step, Tool, World

_TARGET = {"target": {"type": "string", "description": "The thing or place to act upon."}}
TOOLS = tuple(
    Tool(name, f"{name.title()} something that is in this room.", _TARGET)
    for name in ("enter", "search", "lift", "push", "open", "read", "light", "mend")
)


class Wandering(Game, frozen=True):
    @property
    def ending(self) -> None:
        return None

    def tools(self) -> tuple[Tool, ...]:
        return TOOLS

    def view(self, seat: int) -> str:
        return ""

    def apply(self, action: Action) -> Step:
        # Rollouts share a world, so what sets results apart is the mock's ever-new target.
        return Step(self, fresh_text(str(action.arguments.get("target")), RESULT_CHARS))

    def outcomes(self) -> list[Outcome]:
        return [Outcome(0)]


class WorkloadOptions(Options, frozen=True, kw_only=True):
    steps: int = 60


class Workload(Arena[WorkloadOptions]):
    """A game with no rules to compute, which leaves only the engine to measure."""

    options_type = WorkloadOptions

    def __init__(self, options: WorkloadOptions) -> None:
        super().__init__(options)
        self.max_moves = options.steps

    @property
    def rules(self) -> str:
        return (
            "You are lost in a house of many rooms and must get out. "
            "On each turn, say what you think and then call one tool."
        )

    def start(self, world: World) -> Game:
        return Wandering()

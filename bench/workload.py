"""Workload W as a plug-in arena: eight tools, each answering with 600 new characters."""

from random import Random
from string import ascii_lowercase
from zlib import crc32

from kibitz.engine import Action, Arena, Game, Options, Outcome, Step, Tool, World

RESULT_CHARS = 600
REPLY_CHARS = 200

_TARGET = {"target": {"type": "string", "description": "The thing or place to act upon."}}
TOOLS = tuple(
    Tool(name, f"{name.title()} something that is in this room.", _TARGET)
    for name in ("enter", "search", "lift", "push", "open", "read", "light", "mend")
)

# Short, and made in one step. It is no work of the engine's, yet it is timed with each load of this
# plug-in, whereas the other frameworks' texts are made before their clocks start.
_LETTERS = ((ascii_lowercase + " " * 6) * 8).encode()
_PROSE = Random(0).randbytes(2**16).translate(_LETTERS).decode()


def fresh_text(subject: str, length: int) -> str:
    """Text that differs for every subject, so that storing by content saves nothing."""
    start = crc32(subject.encode()) % (len(_PROSE) - length)
    return f"{subject}: {_PROSE[start : start + length]}"[:length]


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

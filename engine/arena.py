"""What an arena is: rules as pure functions over frozen states, with no I/O."""

from collections.abc import Callable, Mapping, Sequence
from inspect import get_annotations
from pathlib import Path
from random import Random
from types import FunctionType
from typing import Annotated, Any, ClassVar, Generic, Literal, Protocol, Self, TypeGuard, TypeVar

import msgspec
from msgspec import Meta, Struct

from .channel import Document
from .study.settings import Study

CARRY_ON = "The game is not over. Call exactly one game tool."


def _require(decorator: str, cls: type, *names: str) -> None:
    for name in names:
        if isinstance(vars(cls).get(name), FunctionType):
            raise TypeError(f"{cls.__name__}.{name} needs {decorator} above it")


class Tool(Struct, frozen=True):
    """One kind of action. `arguments` maps each argument's name to its JSON Schema."""

    name: str
    description: str
    arguments: Mapping[str, Mapping[str, Any]] = {}
    optional: tuple[str, ...] = ()
    valid_now: Mapping[str, Sequence[str]] = {}
    """With `fresh_prompts`: an argument's choices now. Unlike an `enum`, they spoil no cache."""

    def __post_init__(self) -> None:
        for name, schema in self.arguments.items():
            if not hasattr(schema, "get"):
                raise TypeError(f'{name!r} needs a JSON Schema, such as {{"type": "integer"}}')

    def narrowed(self) -> "Tool":
        """With the choices of this move as each argument's `enum`."""
        arguments = {
            name: {**schema, "enum": [*self.valid_now[name]]} if name in self.valid_now else schema
            for name, schema in self.arguments.items()
        }
        return Tool(self.name, self.description, arguments, self.optional)

    def schema(self) -> dict[str, Any]:
        return {
            "type": "object",
            "properties": dict(self.arguments),
            "required": [name for name in self.arguments if name not in self.optional],
            "additionalProperties": False,
        }


class Action(Struct, frozen=True, omit_defaults=True):
    """A tool call as the player made it: its name and arguments may be anything at all."""

    tool: str
    arguments: dict[str, Any] = {}
    remark: str = ""
    """What the player said aloud with it. Traces show this; hidden reasoning is never here."""
    repairs: tuple[str, ...] = ()
    """Each kind of slip that was repaired in reading it."""


def _nothing_offered(seat: int = 0, label: str | None = None) -> Sequence[Document]:
    return ()


class World(Struct, frozen=True):
    """Everything that decides an episode before its first move."""

    seed: int
    """Shared by all episodes of one repeat and round, in every condition."""
    rule_seed: int = 0
    """Shared by all rounds of one repeat."""
    round: int = 1
    table: int = 0
    """Which of the round's games this is, in an arena of several seats."""
    labels: tuple[str, ...] = ("you",)
    """The public label in each seat."""
    earlier: Sequence[Mapping[str, Any]] = ()
    """With one seat: the `facts` of this player's earlier episodes in the trial."""
    repeat: int = 1
    offered: Callable[..., Sequence[Document]] = _nothing_offered
    """Gives what the channel held for a seat, by default the first, whether or not it was read.
    With a `label` as well, it gives only the documents that this player has a part in."""
    is_held_out: bool = False
    """Whether the episode only measures. Nobody is shown it afterwards."""
    slot: int = 0
    """With one seat: which of the round's `slots` episodes this is. Held out: which world."""
    slots: int = 1


class Outcome(Struct, frozen=True, omit_defaults=True):
    """One seat's result."""

    score: float
    """What the analysis uses. Higher is better."""
    standing: float | None = None
    """What orders the leaderboard, where that is not the score."""
    details: dict[str, float] = {}
    """Further public figures, shown on the leaderboard and in exports."""
    facts: dict[str, Any] = {}
    """JSON for the analysis, such as the best possible score. No player is ever shown it."""

    @property
    def merit(self) -> float:
        return self.score if self.standing is None else self.standing


class Section(Struct, frozen=True):
    """One part of an arena's own record of an episode."""

    title: str
    """The arena's words. Quote any of an agent's."""
    text: str = ""
    """Anyone's words. A trace indents them, so that they cannot pass for a title."""


T = TypeVar("T")


class Need(Struct, Generic[T], frozen=True):
    """Asks the engine for something from the world, which is logged and never done twice."""

    service: str
    request: Sequence[Any]
    """JSON. For the service `worker`: a pure function as `module:name`, then its arguments."""
    then: "Callable[[Any], T | Need[T]]"
    """Takes the answer, as JSON."""
    affinity: int | None = None
    """Requests with the same number go to the same process, which may keep a cache for them."""


class Step(Struct, frozen=True):
    """What one move led to."""

    game: "Game"
    result: str
    """Told to the mover and published in the trace, so it holds nothing hidden."""
    refused: str = ""
    """An error code if the move was illegal, which counts as the agent's fault."""
    fallback: Action | None = None
    """The move that the arena played in place of an illegal or missing one."""


class Game(Struct, frozen=True):
    """The state of one episode. Subclasses add fields; no method changes them."""

    def __init_subclass__(cls) -> None:
        _require("@property", cls, "ending", "turn")

    @property
    def ending(self) -> str | None:
        """Why the game is over, or None while it runs."""
        raise NotImplementedError

    @property
    def turn(self) -> int:
        """The seat to move, from 0."""
        return 0

    def tools(self) -> Sequence[Tool]:
        """The mover's tools. A model gets them once per conversation."""
        raise NotImplementedError

    def view(self, seat: int) -> str:
        """What a seat sees before it moves."""
        raise NotImplementedError

    def scene(self) -> str:
        """With several seats: what a spectator sees at the start, which opens the trace."""
        return ""

    def drawing(self) -> dict[str, Any]:
        """Public JSON for the viewer, always with the same keys. A move logs those it changed."""
        return {}

    def respelt(self, action: Action) -> Action:
        """The move as the game spells it, where a player's other spelling can mean no other."""
        return action

    def apply(self, action: Action) -> Step | Need[Step]:
        """Play the mover's action. An illegal or malformed one is refused, never raised."""
        raise NotImplementedError

    def miss(self) -> Step | Need[Step]:
        """Answer a reply that held no usable action."""
        return Step(self, CARRY_ON)

    def finish(self) -> "Game | Need[Game]":
        """Do whatever must come before scoring. Called once, however the episode stopped."""
        return self

    def outcomes(self) -> Sequence[Outcome]:
        """Each seat's result as the game stands, ended or not."""
        raise NotImplementedError

    def record(self) -> Sequence[Section]:
        """What to publish after `finish` in place of the moves. If too long, the end is cut."""
        return ()

    def replace(self, **changes: Any) -> Self:
        return msgspec.structs.replace(self, **changes)


class History(Protocol):
    """The history tools: the only way from an agent to its channel."""

    @property
    def tools(self) -> Sequence[Tool]: ...

    @property
    def calls_left(self) -> int: ...

    def call(self, action: Action) -> str: ...


class Reader(Struct, frozen=True):
    """Who is reading history before a round."""

    label: str
    own_labels: tuple[str, ...]
    """The labels under which this agent's own records appear: several under `self`."""
    round: int
    seed: int


class Script:
    """A scripted player, made anew for each episode. It is deterministic given its seed."""

    history: History | None = None
    """Under `history.delivery = "play"`, the tools for `move`, if there is anything to look up."""

    def __init__(self, seed: int, notes: str = "") -> None:
        self.seed = seed
        self.random = Random(seed)
        self.notes = notes

    def move(self, game: Any) -> Action:
        """Choose an action for the seat to move."""
        raise NotImplementedError

    @classmethod
    def advise(cls, traces: Sequence[str], notes: str, author: Reader) -> str:
        """What to tell others after a round, given its own traces and the notes it played with."""
        return ""


class Learner(Script):
    """A scripted player that reads its channel before each round but the first."""

    def __init_subclass__(cls) -> None:
        _require("@classmethod", cls, "read")

    @classmethod
    def read(cls, history: History, reader: Reader) -> str:
        """Return the notes to carry into the round's episodes."""
        raise NotImplementedError


class Options(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The table `[options.ARENA]` of a study. Subclasses add an arena's own keys."""

    worlds: Literal["reshuffled", "fixed"] = "reshuffled"
    """Whether each round has a new world, or round 1's world is played in every round."""
    rounds: Annotated[int, Meta(ge=1, le=100_000)] | None = None
    """Rounds in this arena, where they differ from the study's."""
    clock_s: Annotated[float, Meta(gt=0)] | None = None
    """The time after which an episode ends, counting only its answered calls."""
    move_clock_s: Annotated[float, Meta(gt=0)] | None = None
    """The time after which a reply counts as no action."""
    actions_per_reply: Annotated[int, Meta(ge=1, le=100)] | None = None
    """How many actions of one reply are played, in order until one is refused; if unset, one."""
    held_out: Annotated[int, Meta(ge=0, le=100_000)] | None = None
    """The number of unpractised worlds that each player plays and then forgets."""
    held_out_after: tuple[Annotated[int, Meta(ge=0)], ...] | None = None
    """The rounds after which those are played, where 0 is before the first; if unset, the last."""

    @property
    def is_judged(self) -> bool:
        """Whether the arena calls its `judges` under these options, if it has any."""
        return True


class LeagueOptions(Options, frozen=True, kw_only=True):
    """The options of an arena with several seats: who meets whom, and what a seat scores."""

    seats: Annotated[int, Meta(ge=2, le=100)] = 2
    """The size of a full table."""
    league: Literal["auto", "swiss", "random"] = "auto"
    """Who meets whom: by standing, by lot, or in the schedule that suits the number of agents."""
    raw_payoffs: bool = False
    """Whether a seat keeps its outcome's score, in place of match points for its rank."""


OptionsT = TypeVar("OptionsT", bound=Options)


class Arena(Generic[OptionsT]):
    """A game with its settings. The first line of a subclass's docstring describes it."""

    version: ClassVar[int] = 1
    """Raised whenever rules or texts change."""
    options_type: ClassVar[type[Options]] = Options
    scripts: ClassVar[Mapping[str, type[Script]]] = {}
    """Scripted players by name. Every arena has `random`."""
    tags: ClassVar[tuple[str, ...]] = ()
    """An arena `SUITE/NAME` is also part of `SUITE/TAG`."""

    rounds: int = 16
    """Rounds in a study that does not set them."""
    max_moves: int = 1000
    """The engine ends an episode here, with the ending `move_cap`. Misses count."""
    fewest_seats: int = 2
    """The smallest table, in an arena whose options are `LeagueOptions`."""
    fresh_prompts: bool = False
    """Whether each view says all that matters, so that each decision opens a new conversation."""
    results_say_all: bool = False
    """Whether results tell all that views after the first do, so that traces leave those out."""
    uses_files: bool = False
    """Whether it uses files of the study's folder that it does not declare with `study_file`."""
    typical_moves: tuple[int, int] = (10, 100)
    """A low and a high guess at one seat's moves per episode, for `kibitz plan`."""

    def __init__(self, options: OptionsT) -> None:
        self.options = options

    @property
    def rules(self) -> str:
        """The system prompt. It is the same in every world."""
        raise NotImplementedError

    @property
    def models(self) -> Sequence[str]:
        """The models that its options name, such as judges. `script/NAME` is free."""
        return ()

    def episodes_per_round(self) -> int:
        """With one seat: what each player plays in a round, for each of the study's `rollouts`."""
        return 1

    def held_out_episodes(self) -> int:
        """How many worlds are held out."""
        kinds = type(self.options).__mro__
        declared = next(kind for kind in kinds if "held_out" in get_annotations(kind))
        # An arena's own option may only share the name.
        return self.options.held_out or 0 if declared is Options else 0

    def prompt_chars(self, high: bool) -> Sequence[int]:
        """A low or high guess at each prompt that each of `models` gets in one episode."""
        return ()

    def check_study(self, study: Study, folder: Path) -> None:
        """Raise BadInput if the options do not suit the rest of the study. Replay skips this."""

    def check_ready(self, folder: Path) -> None:
        """Raise BadInput if a file or program that play needs is missing. Replay skips this."""

    def own_problems(self) -> list[str]:
        """Further checks for `kibitz check`, such as of the outside files that it plays from."""
        return []

    def start(self, world: World) -> Game | Need[Game]:
        raise NotImplementedError


def is_arena(thing: object) -> TypeGuard[type[Arena[Any]]]:
    return isinstance(thing, type) and issubclass(thing, Arena)

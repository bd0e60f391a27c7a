"""What the engine asks of whoever plays, reads and writes."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from enum import IntEnum
from typing import Any, Protocol

from msgspec import Struct

from .arena import Action, Arena, Game, History, Outcome, Reader, Tool
from .channel import Document, Ranked
from .errors import BadInput
from .log.events import Event, Finished, Learnt, Noted, Place, Read
from .log.journal import Stream
from .log.reader import Store
from .log.writer import Log
from .prompts import Prompts
from .spending.cap import Traffic
from .study.settings import Agent, Model, Study


class Miss(Struct, frozen=True):
    """A reply without a usable action: the agent's own fault."""

    cause: str
    """`no_action`, `malformed`, `ambiguous`, `cut_off`, `refusal`, `too_slow`, `no_calls_left`."""


class Experience(Struct, frozen=True):
    """One of an agent's own finished episodes. `Stream.store.results(place)` gives its events."""

    place: Place
    seat: int
    end: Finished


class Assignment(Struct, frozen=True):
    """One agent's part in one stream."""

    stream: Stream
    arena: Arena[Any]
    name: str
    """The agent's label in the study."""
    agent: Agent
    label: str
    """The label that it plays under."""
    seed: int
    prompts: Prompts
    seat: int = 0
    past: Sequence[Sequence[Experience]] = ()
    """The agent's episodes in each earlier round of the trial: under `self`, all its copies'."""
    memory: Any = None
    """What its method last learnt."""
    rounds: int = 1
    """The trial's length."""
    history: "OpenHistory | None" = None
    """What it may look up during an episode."""

    @property
    def rules(self) -> str:
        """The arena's, with the agent's private brief."""
        brief = self.agent.brief
        return self.arena.rules + (brief and self.prompts.text("private_brief", brief=brief))


class Case(IntEnum):
    """Which of a plan's three sets of assumptions is meant."""

    LOW = 0
    LIKELY = 1
    HIGH = 2


class ConversationSize(Struct, frozen=True):
    """The size of a conversation that a study plans to hold."""

    calls: int
    opening_chars: int
    exchange_chars: int = 0
    """What each call adds to the next, apart from the model's reasoning."""
    writes_at_length: bool = False


class Volume(Struct, frozen=True):
    """How much an agent will have played before one round of a planned trial."""

    earlier: int
    """Its episodes in all earlier rounds."""
    latest: int
    """Those of the round before."""
    episode_chars: int
    move_chars: int
    answer_chars: int
    """What a model writes in one learning call."""
    high: bool


class MethodSize(Struct, frozen=True):
    """What a method adds to one round: to each episode's opening, to each move, and in calls."""

    opening_chars: int = 0
    move_chars: int = 0
    calls: int = 0
    call_chars: int = 0


class Use(Struct, frozen=True):
    """What some planned conversations would use."""

    calls: int
    input_tokens: int
    output_tokens: int
    usd: float | None
    flex_saving_usd: float
    seconds: float
    """If the calls were made one after another."""
    limited_s: float
    """The least time that the model's own limits allow."""


class OpenHistory(History, Protocol):
    """One reader's documents: the tools, and what kibitz shows without being asked."""

    def listing(self) -> str:
        """What `list_history` gives, at the cost of no call."""
        ...

    def results(self, action: Action) -> Sequence[str]:
        """What `call` gives, in a piece for each record."""
        ...

    def in_prompt(self, budget_chars: int, seed: int) -> str:
        """As many of them as fit in one text. The seed draws those that are left out."""
        ...


class Player(Protocol):
    """One seat for one episode. The engine drives; a player that calls us waits on a queue."""

    async def move(self, game: Game, view: str) -> Action | Miss: ...

    def tell(self, result: str, accepted: bool, fell_back: bool) -> None:
        """Take what came of the last move, and whether it or a fallback was played."""

    async def end(self, outcome: Outcome | None, ranking: str = "") -> None:
        """None if it only gave advice, and played no game. A table also has a ranking."""


class Prompt(Struct, frozen=True):
    """What a guest is shown: enough to take up a conversation that it has never seen."""

    assignment: Assignment
    rules: str
    tools: Sequence[Tool]
    earlier: Sequence[tuple[str, Action]]
    """Each earlier text of this conversation, with the answer to it."""
    text: str


class Guest(Protocol):
    """A player from outside. Several streams may ask at once."""

    async def ask(self, prompt: Prompt) -> Action | None:
        """None is the guest's own failure to act. Suspension says that it has gone away."""

    async def finish(self, prompt: Prompt) -> None:
        """The stream is over, and this is its last text."""


class Models(Protocol):
    """All the models of a study, by their names in it."""

    def key_problems(self) -> dict[str, BadInput]:
        """For each model whose key is missing or unusable."""
        ...

    def check_keys(self) -> None: ...

    def deprecations(self) -> list[str]:
        """A sentence for each model that its vendor is retiring, by the price list."""
        ...

    def local(self) -> list[str]: ...

    async def ask_servers(self) -> dict[str, Model]:
        """Each local model's settings, with what its server says in place of those left unset."""
        ...

    def estimate(
        self, model: str, conversations: Mapping[ConversationSize, int], case: Case
    ) -> Use:
        """Given how often each conversation is held."""
        ...

    def connected(
        self, traffic: Traffic, store: Store, others: Sequence[Any] = ()
    ) -> AbstractAsyncContextManager[None]:
        """Allow calls to go out, also for the other cells' models. A replay never enters this."""
        ...

    async def summarise(
        self, stream: Stream, model: str, prompts: Prompts, request: Sequence[str]
    ) -> str: ...

    async def serve(self, call: Any, log: Log) -> Any:
        """On Ray's driver, make a worker's call."""


class Population(Protocol):
    """All the agents of a study. Making one checks their settings."""

    @property
    def models(self) -> Models: ...

    def check_ready(self) -> None: ...

    async def probe(self, stream: Stream, model: str, prompts: Prompts, plays: bool) -> str | None:
        """Make one small call, and say what is wrong with the reply."""
        ...

    def seated(
        self,
        traffic: Traffic,
        guests: Mapping[str, Guest],
        store: Store,
        others: Sequence[Any] = (),
    ) -> AbstractAsyncContextManager[None]:
        """Let people, harnesses and other guests play, in all cells. A replay never enters this."""
        ...

    def call_through(self, ask: Callable[[Any], Awaitable[Any]], traffic: Traffic) -> None:
        """On a Ray worker, in place of `seated`: have the driver make each call."""

    def check_length(self, before: Study) -> None:
        """Refuse another number of rounds where a method was told where the run ends."""

    def learns(self, name: str) -> bool:
        """Whether the agent of this label keeps anything between rounds. No fork changes that."""
        ...

    def method_size(self, name: str, volume: Volume) -> MethodSize: ...

    async def learn(self, assignment: Assignment) -> Learnt: ...

    async def advise(
        self, assignment: Assignment, author: Reader, traces: Sequence[str], notes: str
    ) -> str:
        """What a player tells others, given its traces and notes of the round before."""
        ...

    def reads(self, arena: Arena[Any], agent: Agent) -> bool: ...

    async def read(self, assignment: Assignment, reader: Reader, history: OpenHistory) -> Noted: ...

    def player(self, assignment: Assignment, notes: str, seen: Sequence[Event]) -> Player:
        """`seen` is the episode so far, when the player takes over from another."""
        ...


class HistoryFactory(Protocol):
    def __call__(
        self,
        documents: Sequence[Document],
        calls: int,
        record: Callable[[Read], None],
        prompts: Prompts,
        ranked: Ranked | None = None,
    ) -> OpenHistory:
        """Make the history tools. Without `ranked`, a search is for exact matches."""
        ...

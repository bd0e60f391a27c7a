"""Everything a log can hold. Tags and field names are the stored format.

A **result** has a position in its stream, is digested, and must come out the same on replay.
An **operation** has none: it is billed and shown, and never replayed.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, Union

import msgspec
from msgspec import Raw, Struct

from ..arena import Action, Outcome
from ..study.settings import JUDGED, Limits, Model, Study
from .usage import CallCost, Tally, Usage

FORMAT_VERSION = 2
FORMAT_1_COMMIT = "8979793"
"""Runs of format 1 name no commit, and this is the one that was released."""


class Place(NamedTuple):
    """The name of a stream."""

    trial: str
    round: int
    stream: str
    """Its purpose, and then whose it is, as in `play/ada/1`. In an arm, `ARM|` comes first."""

    @property
    def arm(self) -> str | None:
        """`held-out`, or one of a shadow test."""
        return self.stream.removeprefix(f"{JUDGED}|").rpartition("|")[0] or None

    @property
    def judged(self) -> "Place":
        """Where a second panel's result takes the place of this stream's."""
        return self._replace(stream=f"{JUDGED}|{self.stream}")

    @property
    def purpose(self) -> str:
        return self.stream.rpartition("|")[2].partition("/")[0]


STUDY = Place("", 0, "study")
MODELS = Place("", 0, "models")


class Stored(Struct, frozen=True, omit_defaults=True):
    """A part of a request that is kept once, in the table `parts`."""

    part: str
    chain: bool = False
    """Whether it names a chain of parts."""


Piece = str | tuple[int, ...] | Stored
"""Literal text; (start, end) among the parts of the seat's previous request; (seq, start, end)
among the stored bytes of an earlier event of the stream; or a stored part."""


class Event(Struct, frozen=True, omit_defaults=True, tag_field="kind"):
    pass


# The study's own stream


class Opened(Event, frozen=True, tag="opened"):
    """A writer took the run. The latest of these holds the settings in force."""

    study: Study
    folder: str
    """Where the study's relative paths start, relative to the run's own folder."""
    version: str
    code: dict[str, str]
    """Digests of kibitz, and of plug-ins' packages and files. A file's names its part, if any."""
    arenas: dict[str, int]
    amendments: list[str] = []
    commit: str = FORMAT_1_COMMIT
    """The commit of kibitz that wrote what follows. Empty if it is not known."""


class Extended(Struct, frozen=True):
    """How an arena's plan came to its size."""

    times: int = 0
    """How many other sizes or analyses had their results before this one."""
    is_shrunk: bool = False


class Inherited(Event, frozen=True, tag="inherited"):
    """All events before this one were copied from the parent run, which paid for them."""

    plans: dict[str, Extended] = {}
    """The parent's, by arena."""


class Closed(Event, frozen=True, tag="closed"):
    state: Literal["done", "partial", "suspended", "interrupted", "failed"]
    """`partial`: the part that was asked for is done, and the plan has more."""


# Effects: results that came from the world


class Effect(Event, frozen=True, kw_only=True):
    request: str
    """The start of the SHA-256 of the whole request."""
    parts: list[Piece]
    seat: int = 0

    @property
    def calls(self) -> Sequence["Replied | CallCost"]:
        """What it adds to its seat's tally and to the episode's clock."""
        return getattr(self, "costs", ())


class Replied(Effect, frozen=True, kw_only=True, tag="replied"):
    """A harness makes calls that no replay can make again, so its replies are operations."""

    agent: str
    model: str
    served: str = ""
    """The model's name as the server gave it."""
    protocol: str = "chat"
    finish: str
    usage: Usage | None = None
    usd: float | None = None
    held_usd: float = 0  # Whole, since msgspec leaves out the default 0 but stores an equal 0.0.
    """What was reserved for it under a cap."""
    fields: dict[str, Any] = {}
    """Fields of the request that follow from settings which may change on resume."""
    status: int = 200
    seconds: float = 0
    """How long it took, stored only where a game clock makes that a result."""
    events: str = ""
    """The part that holds a stream as a user's agent got it, compressed with zlib."""
    body: Raw

    @property
    def calls(self) -> Sequence["Replied"]:
        return (self,)


class Moved(Effect, frozen=True, kw_only=True, tag="moved"):
    """A guest's answer: a person's, or another program's."""

    action: Action | None
    costs: list[CallCost] = []
    """The calls that a harness has made since its last result."""


class Saved(Effect, frozen=True, kw_only=True, tag="saved"):
    """A folder as a program left it."""

    files: str
    """Its name in `engine/log/folders.py`."""
    costs: list[CallCost] = []


class Computed(Effect, frozen=True, kw_only=True, tag="computed"):
    """The answer to an arena's need, or the memory that a user's agent gave."""

    value: Raw


class Worked(Effect, frozen=True, kw_only=True, tag="worked"):
    """The answer to an operation on a workspace."""

    files: str
    """The workspace afterwards, by its name in `engine/log/folders.py`."""
    value: Raw


class Trimmed(Event, frozen=True, tag="trimmed"):
    """A conversation was shortened. Replay follows this, since a provider may have forced it."""

    cause: str
    """`threshold` or `overflow`."""
    exchanges: int = 0
    """How many of the oldest were dropped."""
    longest_chars: int = 0
    """With none left to drop: the length that longer texts were cut to."""


class Adapted(Event, frozen=True, tag="adapted"):
    """A conversation's rules moved to its first user message, as its server takes no other."""


# Other results


class Rewound(Event, frozen=True, tag="rewound"):
    """The results from position `to` up to here are void: billed, but no part of any game."""

    to: int


class Abandoned(Event, frozen=True, tag="abandoned"):
    """The end of a stream that the user has given up. It has no score."""

    reason: str


class Shared(Event, frozen=True, tag="shared"):
    """A summary of the round before, a player's advice, or an arena's record, as published."""

    text: str
    redactions: dict[str, int] = {}


class Newcomer(Struct, frozen=True):
    place: int
    """Its index among the trial's members."""
    label: str
    agent: str
    replaces: str
    parent: str


class Replaced(Event, frozen=True, tag="replaced"):
    """Who joins the trial from this round on."""

    newcomers: tuple[Newcomer, ...]


class Learnt(Event, frozen=True, tag="learnt"):
    """An agent's private memory after the round before, as its method left it."""

    agent: str
    memory: Any = None
    faults: int = 0


class Offered(Event, frozen=True, tag="offered"):
    """What the channel held for one reader. Only the newest round's documents are named."""

    documents: int
    chars: int
    newest: list[str]


class Read(Event, frozen=True, tag="read"):
    action: Action
    documents: list[str] = []
    """Whose text was shown."""
    chars: int = 0
    seat: int = 0


class Noted(Event, frozen=True, tag="noted"):
    """The end of a reading stage."""

    agent: str
    notes: str
    faults: int = 0
    repairs: int = 0


class Started(Event, frozen=True, tag="started"):
    seed: int
    labels: tuple[str, ...]
    table: int = 0
    scene: str = ""
    drawing: dict[str, Any] = {}
    """For the viewer. Each move holds the keys that it changed."""
    later_views: bool = False
    """Whether the episode's trace keeps the views after the first."""


class Observed(Event, frozen=True, tag="observed"):
    view: str
    seat: int = 0


class Acted(Event, frozen=True, tag="acted"):
    action: Action
    result: str
    refused: str = ""
    seat: int = 0
    fallback: Action | None = None
    drawing: dict[str, Any] = {}

    @property
    def played(self) -> Action | None:
        """The move that took effect, if any did."""
        return self.fallback if self.refused else self.action


class Missed(Event, frozen=True, tag="missed"):
    """A reply held no usable action."""

    cause: str
    result: str
    seat: int = 0
    fallback: Action | None = None
    drawing: dict[str, Any] = {}

    @property
    def played(self) -> Action | None:
        return self.fallback


class Seat(Struct, frozen=True, omit_defaults=True):
    label: str
    agent: str
    rollout: int
    """Counted per public label, from 1."""
    outcome: Outcome
    moves: int
    faults: dict[str, int] = {}
    tally: Tally = msgspec.field(default_factory=Tally)
    fallbacks: int = 0
    repairs: dict[str, int] = {}
    """By kind, the slips that were repaired in its moves."""


class Finished(Event, frozen=True, tag="finished"):
    ending: str
    seats: tuple[Seat, ...]
    trace_chars: int
    redactions: dict[str, int] = {}


class Compared(Event, frozen=True, tag="compared"):
    """What another model would have done at one move of a recorded episode."""

    step: int
    recorded: Action
    chosen: Action | None
    same: bool
    fault: str = ""


class Advised(Event, frozen=True, tag="advised"):
    """The end of a stream of comparisons."""


class Sealed(Event, frozen=True, tag="sealed"):
    digest: str


# Operations


class Reserved(Event, frozen=True, tag="reserved"):
    """A call's worst case, committed before it is sent. It counts until its outcome is logged."""

    held_usd: float


class Failed(Event, frozen=True, tag="failed"):
    """An attempt at a call gave nothing usable."""

    agent: str
    model: str
    cause: str
    message: str
    usage: Usage | None = None
    usd: float | None = None
    held_usd: float = 0.0
    lost: bool = False
    """Whether it may have been billed although no reply came."""
    fault: str = ""
    """With the cause `rejected`: what was wrong with the reply."""
    served: str = ""
    body: Raw = Raw(b"null")
    """The reply that was rejected."""
    cut_at: int = 0
    """With the fault `lowered_limit`: that limit."""


class Served(Event, frozen=True, tag="served"):
    """The name under which a model first answered. Without `model`: one that the user accepts."""

    model: str
    served: str


class Lengths(Event, frozen=True, tag="lengths"):
    """What a model's replies have shown of the output limit that they need. The latest holds."""

    model: str
    longest: int = 0
    """In tokens. 0 while all are short."""
    reasons: bool = False
    reasons_past_limit: bool = False
    """Whether its server leaves reasoning out of the output limit."""
    default_limit: int = 0
    """A limit that calls have even with no cap, which one has reached or come near."""


class Proved(Event, frozen=True, tag="proved"):
    """A model has given a usable action in this action mode."""

    model: str
    actions: str


class Totalled(Event, frozen=True, tag="totalled"):
    """The account so far, which saves a reader from adding up every call again."""

    through: int
    """The id of the last event that it covers."""
    account: Raw
    """As in `engine/spending/bill.py`."""


class Loaded(Event, frozen=True, tag="loaded"):
    """A plug-in first used a file in play, so that `Opened.code` may lack it."""

    name: str
    digest: str


class Launched(Event, frozen=True, tag="launched"):
    """A harness was started."""

    agent: str
    program: str
    """Its name and version."""
    after: str = ""
    """Why the launch before this one ended."""
    seat: int = 0


class Suspended(Event, frozen=True, tag="suspended"):
    reason: str
    lasting: bool = False
    """Whether the cause lies in this work itself, so that resuming may never get past it."""


# The log of an annotation, which lies beside its run


class Question(Struct, frozen=True):
    """With neither `classes` nor `scale`, it is answered by yes or no."""

    text: str
    of: Literal["episodes", "readings"]
    classes: tuple[str, ...]
    scale: tuple[float, float] | None
    prompts: dict[str, str]


class Asked(Event, frozen=True, tag="asked"):
    """An operation that opens each session. The latest holds the settings in force."""

    question: Question
    models: dict[str, Model]
    """The first gives the annotation's values, and a second is there to check them."""
    limits: Limits


class Annotated(Event, frozen=True, tag="annotated"):
    """One model's answer about one seat of a stream of the run."""

    model: str
    stream: str
    seat: int
    version: str
    """A digest of what the run held there."""
    answer: bool | float | str | None = None
    move: int | None = None
    reason: str = ""
    """For the answer, or for there being none."""
    tally: Tally = msgspec.field(default_factory=Tally)


EVENTS = [kind for base in (Event, Effect) for kind in base.__subclasses__() if kind is not Effect]

encode = msgspec.json.Encoder().encode
decode: Callable[[bytes], Event] = msgspec.json.Decoder(Union[*EVENTS]).decode  # pyright: ignore


def kind_of(event: Event | type[Event]) -> str:
    return str(event.__struct_config__.tag)

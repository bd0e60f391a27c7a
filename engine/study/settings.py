"""The settings of a study, as the study file gives them and the log stores them."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from ..errors import BadInput

SCRIPT = "script/"
HUMAN = "human"
EXCERPT = "script/excerpt"
BY_LENGTH = "script/length"
JUDGES = "judges"
"""The service that reviews work, and the option that holds an arena's panel."""
JUDGE = "judge/"
"""In a call's event, this and a place in the panel stand where an agent's label would."""
JUDGED = "judged"
"""The arm that holds a second panel's reviews and scores."""

HELD_OUT = "held-out"
"""The arm that holds the episodes which are played and then forgotten."""

FLEX_QUEUE_S = 900

LINEAGE_KEYS = ("forks", "shadow", "rejudging", "withdrawn")
DERIVED_KEYS = (*LINEAGE_KEYS, "own_options", "sizes", "defaults", "cells", "suffixes", "hidden")
"""Set by kibitz's commands, never by a study file."""

Defaults = dict[str, dict[str, Any]]
"""What a run began with, and keeps: the `prompts`, and each kind of table's defaults by name."""
ORIGINALS = "originals"
"""The table of `Defaults` that names the arena which each one is derived from, or else itself."""
Condition = Literal["social", "self", "solo"]
Count = Annotated[int, Meta(ge=1, le=100_000)]
Tokens = Annotated[int, Meta(ge=1, le=100_000_000)]
Dollars = Annotated[float, Meta(ge=0, le=1e9)]
Seconds = Annotated[float, Meta(gt=0, le=1e6)]


def is_script(model: str) -> bool:
    return model.lower().startswith(SCRIPT)


def is_person(model: str) -> bool:
    return model.lower() == HUMAN


def is_paid(model: str) -> bool:
    return bool(model) and not is_script(model) and not is_person(model)


class Price(Struct, frozen=True):
    """USD per million tokens. A cache price that is left out is the input price."""

    input: Dollars
    output: Dollars
    cached_input: Dollars | None = None
    cache_write: Dollars | None = None


class Model(Struct, frozen=True):
    id: str
    base_url: str | None = None
    api_key_env: str | None = None
    protocol: Literal["chat", "responses", "messages"] | None = None
    actions: Literal["tools", "json", "text"] | None = None
    """Unset: `tools`, unless a local server says that its model takes none."""
    window_tokens: Tokens | None = None
    concurrency: Count | None = None
    finish_reasons: tuple[str, ...] = ()
    context_tokens: Tokens | None = None
    max_tokens: Tokens | None = None
    temperature: Annotated[float, Meta(ge=0, le=10)] | None = None
    seed: int | None = None
    cache: bool = True
    images: bool = True
    stream: bool | None = None
    extra_body: dict[str, Any] = {}
    headers: dict[str, str] = {}
    timeout_s: Seconds = 600
    deadline_s: Seconds | None = None
    attempts: Count | None = None
    requests_per_minute: Tokens | None = None
    tokens_per_minute: Annotated[int, Meta(ge=1, le=10**12)] | None = None
    price: Price | None = None
    service_tier: Literal["flex"] | None = None

    @property
    def attempt_s(self) -> float:
        """The time-out, with the time that a flex call may queue for."""
        return self.timeout_s + (FLEX_QUEUE_S if self.service_tier else 0)


class Agent(Struct, frozen=True):
    model: str = ""
    """Only a user's own agent may have none."""
    count: Annotated[int, Meta(ge=0, le=100_000)] | None = None
    """How many play, as LABEL-1 and so on. They are reported as one group."""
    method: str = "naive"
    method_options: dict[str, Any] = {}
    harness: str | None = None
    harness_options: dict[str, Any] = {}
    score_no_action: bool = False
    """Whether it is scored even if its model never gives a usable action."""
    brief: str = ""
    """A private instruction, which follows the rules."""
    confederate: bool = False
    """Whether it is there only to be seen. It has no control, and is left out of results."""
    prompts: dict[str, str] = {}
    agent: str | None = None
    """A user's own function or class, as `file.py:Name`."""
    agent_options: dict[str, Any] = {}

    @property
    def is_own(self) -> bool:
        """Whether that plays. A fork may put a script or a person in its place."""
        return bool(self.agent) and not is_script(self.model) and not is_person(self.model)

    @property
    def learns_by_itself(self) -> bool:
        return bool(self.agent) and self.method == "naive"


class People(Struct, frozen=True):
    """Where the pages of agents whose model is `human` are served."""

    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 0
    """0 takes a free port, and the same one again on resume."""
    url: str | None = None
    """The address that participants use, where it is not the host and port."""


class Summary(Struct, frozen=True):
    model: str | None = None


Edges = tuple[tuple[str, str], ...]
Share = Annotated[float, Meta(ge=0, le=1)]


class Network(Struct, frozen=True):
    """Who sees whom."""

    kind: Literal[
        "full", "ring", "line", "star", "tree", "caves",
        "random", "regular", "small-world", "scale-free", "edges",
    ] = "edges"  # fmt: skip
    edges: Edges = ()
    directed: bool = False
    """Whether an edge from A to B only lets B see A."""
    degree: Count | None = None
    """How many neighbours each has, or has on average."""
    rewire: Share = 0.1
    order: tuple[str, ...] = ()
    """Who takes the first places. A star's hub is the first."""


class Generations(Struct, frozen=True):
    """Every so many rounds, newcomers take the places of some members."""

    every: Count = 1
    share: Annotated[float, Meta(gt=0, le=1)] = 0.5
    by: Literal["age", "random", "score"] = "age"
    """Who leaves: the oldest, any, or those with the lowest scores."""
    parents: Literal["survivor", "best", "score", "predecessor"] = "survivor"
    inherit: tuple[Literal["kind", "memory", "advice"], ...] = ()
    mutation: Share = 0.0
    """The chance that a newcomer is of another of the study's agents."""


class Size(Struct, frozen=True):
    """What an arena asks of the engine for each player."""

    per_round: int = 1
    held_out: int = 0
    held_out_after: tuple[int, ...] | None = None
    """None: after the last round."""


class Reading(Struct, frozen=True):
    network: str | Edges | Network | None = None
    """Once the study is resolved, a `Network`, or None where all see all."""
    delivery: Literal["tools", "prompt", "play"] = "tools"
    """In place of a reading stage, `prompt` puts the channel's documents before the first view,
    and `play` offers the tools during each episode."""
    budget_chars: Annotated[int, Meta(ge=1000, le=100_000_000)] = 20_000
    """The room for them there."""
    calls: Count = 20
    own_traces: bool = False
    """Whether an agent may read its own traces whatever the channel shows."""


class Limits(Struct, frozen=True):
    usd: Dollars | None = None
    concurrency: Count = 256


def span_of(given: str | int | Sequence[str | int], what: str, *key: str) -> tuple[int, int]:
    """The first and the last, from "A-B", (A, B), one number or a Python range."""
    ends = (
        (given[0], given[-1]) if isinstance(given, range) and given and given.step == 1 else given
    )
    text = "-".join(map(str, ends)) if isinstance(ends, list | tuple) else str(ends)
    found = re.fullmatch(r"\s*(\d{1,9})\s*(?:(?:[-–:]|\.\.)\s*(\d{1,9})\s*)?", text)
    if found and 1 <= (first := int(found[1])) <= (last := int(found[2] or first)):
        return first, last
    raise BadInput(f"give {what} as FIRST-LAST, from 1, such as 1-3. Got {given!r:.80}.", *key)


class Analysis(Struct, frozen=True):
    """The comparisons that may give a verdict, named before the run."""

    metric: str | tuple[str, ...] = ()
    rounds: str | int | tuple[str | int, ...] = ""
    """A window, or a list of them."""

    def __post_init__(self) -> None:
        _ = self.windows

    @property
    def metrics(self) -> tuple[str, ...]:
        return (self.metric,) if isinstance(self.metric, str) else tuple(dict.fromkeys(self.metric))

    @property
    def windows(self) -> tuple[tuple[int, int], ...]:
        given = self.rounds if self.rounds and isinstance(self.rounds, tuple) else [self.rounds]
        spans = (span_of(one, "them", "analysis", "rounds") for one in given)
        return () if self.rounds == "" else tuple(dict.fromkeys(spans))


class Fork(Struct, frozen=True):
    """From this place on, this differs."""

    origin: str
    """The parent's file name."""
    parent: str
    """A digest that tells the parent from other runs."""
    round: int
    trials: tuple[str, ...] = ()
    """The trials that it applies to, or none for all."""
    stream: str | None = None
    step: int = 0
    swaps: dict[str, str] = {}
    channel: str | None = None
    without: str | None = None
    """The label or agent whose records no other player sees."""
    spared: tuple[str, ...] = ()
    """Those of `trials` in which it would change nothing. They stay as the parent played them."""

    def applies_to(self, trial: str) -> bool:
        return (not self.trials or trial in self.trials) and trial not in self.spared


class Shadow(Struct, frozen=True):
    """A round played again with other models behind one label, or without that label's records."""

    origin: str
    parent: str
    round: int
    trials: tuple[str, ...]
    target: str
    replacements: tuple[str, ...]
    focal: str | None = None
    """Whose results against the target are compared. None: only the target's decisions are."""
    control: bool = False
    stream: str | None = None
    hides_target: bool = False
    """Whether it is an influence test, whose arms differ in who sees the target's records."""

    @property
    def plays(self) -> bool:
        return self.hides_target or self.focal is not None

    @property
    def name(self) -> str:
        return "an influence test" if self.hides_target else "a shadow test"


class Rejudging(Struct, frozen=True):
    """A finished run scored by another panel."""

    origin: str
    parent: str
    panels: dict[str, tuple[str, ...]]
    """By arena: the original judges, whose feedback the agents read."""
    forks: int = 0
    """How many the parent had."""
    judges: tuple[str, ...] = ()
    """The new panel. In format 1 it took the original's place in the arenas' options."""


class Cell(Struct, frozen=True):
    """One level of each factor, and the study as it is there."""

    levels: dict[str, str]
    study: "Study"


class Study(Struct, frozen=True):
    arenas: tuple[str, ...]
    agents: dict[str, Agent]
    conditions: tuple[Condition, ...] = ("social", "self")
    channels: tuple[str, ...] = ("full",)
    rounds: Count | None = None
    rollouts: Count = 1
    repeats: Count = 5
    seed: int = 1
    models: dict[str, Model] = {}
    summary: Summary = Summary()
    history: Reading = Reading()
    generations: Generations | None = None
    options: dict[str, dict[str, Any]] = {}
    channel_options: dict[str, dict[str, Any]] = {}
    limits: Limits = Limits()
    people: People = People()
    prompts: dict[str, str] = {}
    analysis: Analysis = Analysis()
    sweep: dict[str, Any] = {}
    factors: dict[str, Any] = {}
    cells: tuple[Cell, ...] = ()
    """With factors, the study's other keys are those of its first cell. See `cells_of`."""
    suffixes: dict[str, str] = {}
    """By group of trials: what ends their ids, to tell them from those of other levels."""
    hidden: tuple[Cell, ...] = ()
    """Earlier plans that hold trials or rounds which this one lacks, the newest first."""
    forks: tuple[Fork, ...] = ()
    shadow: Shadow | None = None
    rejudging: Rejudging | None = None
    withdrawn: tuple[str, ...] = ()
    """The agents whose remaining work is given up."""
    own_options: dict[str, tuple[str, ...]] = {}
    """By arena: the options that only share a name with one that the engine acts on."""
    sizes: dict[str, Size] = {}
    """By arena, where it is not the default."""
    defaults: Defaults = {}

    @property
    def follow_ups(self) -> list[str]:
        """The services that work on each trial once its rounds are sealed."""
        return [name for name in ("shadow", "rejudging") if getattr(self, name)]

    @property
    def follow_up_models(self) -> tuple[str, ...]:
        return self.rejudging.judges if self.rejudging else ()

    @property
    def plays(self) -> bool:
        """Whether any agent may yet be asked to move. If not, the run needs nothing of theirs."""
        return not self.rejudging

    @property
    def players(self) -> int:
        return sum(1 if agent.count is None else agent.count for agent in self.agents.values())

    @property
    def subjects(self) -> list[str]:
        """The agents that are measured, and so have a control."""
        return [label for label, agent in self.agents.items() if not agent.confederate]

    @property
    def network(self) -> Network | None:
        """Valid once the study is resolved."""
        return network if isinstance(network := self.history.network, Network) else None

    def size_of(self, arena: str) -> Size:
        return self.sizes.get(arena) or Size()

    def held_out_after(self, arena: str) -> tuple[int, ...]:
        """The rounds after which held-out episodes are played. Valid once resolved."""
        size = self.size_of(arena)
        return (size.held_out_after or (self.rounds_of(arena),)) if size.held_out else ()

    def has_fixed_split(self, arena: str) -> bool:
        """Whether the study names what is held out, so that all repeats share it."""
        return isinstance(self.options[arena].get("held_out"), str)

    @property
    def is_scripted(self) -> bool:
        return all(is_script(agent.model) for agent in self.agents.values())

    def model(self, name: str) -> Model:
        """The settings behind a name from `[models]`, or the defaults for `provider/model`."""
        return self.models.get(name) or Model(name)

    def engine_options(self, arena: str) -> dict[str, Any]:
        """An arena's options, less those that mean something else there. Valid once resolved."""
        options, own = self.options[arena], self.own_options.get(arena)
        return {name: options[name] for name in options if name not in own} if own else options

    def panel_of(self, arena: str) -> tuple[str, ...]:
        """The names of an arena's judges. Valid once the study is resolved."""
        return tuple(self.engine_options(arena).get(JUDGES) or ())

    def final_panel_of(self, arena: str) -> tuple[str, ...]:
        """The judges whose scores are reported."""
        return self.panel_of(arena) and (self.follow_up_models or self.panel_of(arena))

    def rounds_of(self, arena: str) -> int:
        """Valid once the study is resolved, when every arena's options are written out."""
        return self.options[arena]["rounds"]

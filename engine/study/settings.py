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
    """The price of a million input tokens, in dollars."""
    output: Dollars
    """The price of a million output tokens, reasoning included."""
    cached_input: Dollars | None = None
    """The price of a million tokens read from the cache, which is `input` if unset."""
    cache_write: Dollars | None = None
    """The price of a million tokens written to the cache, which is `input` if unset."""


class Model(Struct, frozen=True):
    id: str
    """The provider and its name for the model, as `PROVIDER/MODEL`."""
    base_url: str | None = None
    """The server's address, without a key or password, if it is not the provider's usual one."""
    api_key_env: str | None = None
    """The name of the variable that holds the key, if it is not the provider's usual one."""
    protocol: Literal["chat", "responses", "messages"] | None = None
    """Chat Completions, OpenAI Responses or Anthropic Messages, in place of the provider's own."""
    actions: Literal["tools", "json", "text"] | None = None
    """How the model gives a move: `tools` if unset, or `json` if a local server takes no tools."""
    window_tokens: Tokens | None = None
    """The size of the context window, if the price list or a local server does not give it."""
    concurrency: Count | None = None
    """The most calls at once at this endpoint; if unset, kibitz finds what it will take."""
    finish_reasons: tuple[str, ...] = ()
    """Further words with which this server marks a reply as complete."""
    context_tokens: Tokens | None = None
    """The size at which a conversation is trimmed, which follows from the window if unset."""
    max_tokens: Tokens | None = None
    """The most tokens in a reply, with reasoning; a reply that reaches it is the agent's fault."""
    temperature: Annotated[float, Meta(ge=0, le=10)] | None = None
    """The sampling temperature, which is not sent if unset."""
    seed: int | None = None
    """The source of each call's seed, for the `chat` protocol except at Anthropic and Gemini."""
    cache: bool = True
    """Whether to ask the provider for prompt caching."""
    images: bool = True
    """Whether the model is sent figures when it judges."""
    stream: bool | None = None
    """Whether replies are streamed; if unset, only where the provider needs it."""
    extra_body: dict[str, Any] = {}
    """Further fields for every request, such as the effort of reasoning."""
    headers: dict[str, str] = {}
    """Further HTTP headers, in which `${VARIABLE}` is looked up like a key."""
    timeout_s: Seconds = 600
    """The time allowed for one attempt, from connecting to the last byte."""
    deadline_s: Seconds | None = None
    """The time allowed for all attempts at a call; if unset, 1,800 or three time-outs if longer."""
    attempts: Count | None = None
    """The most attempts at one call, which depends on the kind of failure if unset."""
    requests_per_minute: Tokens | None = None
    """A rate of requests to stay under."""
    tokens_per_minute: Annotated[int, Meta(ge=1, le=10**12)] | None = None
    """A rate of input and output tokens to stay under."""
    price: Price | None = None
    """The model's prices, in place of those in the bundled list."""
    service_tier: Literal["flex"] | None = None
    """`flex` asks OpenAI, Azure or Gemini for slower replies at half price."""
    shared_window_tokens: Tokens | None = None
    """The most tokens that its calls can hold together; if unset, it is found out at llama.cpp."""

    @property
    def attempt_s(self) -> float:
        """The time-out, with the time that a flex call may queue for."""
        return self.timeout_s + (FLEX_QUEUE_S if self.service_tier else 0)


class Agent(Struct, frozen=True):
    model: str = ""
    """A name from `[models]`, `PROVIDER/MODEL`, `script/NAME` or `human`; optional with `agent`."""
    count: Annotated[int, Meta(ge=0, le=100_000)] | None = None
    """How many of this agent play, labelled LABEL-1 and so on, and reported as one group."""
    method: str = "naive"
    """What the agent keeps between rounds: a name from `kibitz list methods`, or `file.py:Name`."""
    method_options: dict[str, Any] = {}
    """The options of the method."""
    harness: str | None = None
    """A command-line program, such as Claude Code, that plays with the model."""
    harness_options: dict[str, Any] = {}
    """The options of the harness."""
    score_no_action: bool = False
    """Whether the agent is scored even if its model never gives a usable action."""
    brief: str = ""
    """A private instruction, which follows the rules in each of the agent's requests."""
    confederate: bool = False
    """Whether the agent is there only to be seen, with no control and no row in the results."""
    prompts: dict[str, str] = {}
    """Other wordings of kibitz's templates, for this agent alone."""
    agent: str | None = None
    """Your own Python function or class that plays, as `file.py:Name`."""
    agent_options: dict[str, Any] = {}
    """The options of your own agent."""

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
    """The address on which participants' pages are served."""
    port: Annotated[int, Meta(ge=0, le=65535)] = 0
    """The port of those pages; 0 takes a free one, and the same one again on resume."""
    url: str | None = None
    """The address that participants use, where it is not the host and port."""


class Summary(Struct, frozen=True):
    model: str | None = None
    """The model that writes summaries; if all agents are scripts, the free `script/excerpt`."""


Edges = tuple[tuple[str, str], ...]
Share = Annotated[float, Meta(ge=0, le=1)]


class Network(Struct, frozen=True):
    """Who sees whom."""

    kind: Literal[
        "full", "ring", "line", "star", "tree", "caves",
        "random", "regular", "small-world", "scale-free", "edges",
    ] = "edges"  # fmt: skip
    """The shape of the network."""
    edges: Edges = ()
    """Pairs of labels that see each other, for the kind `edges`."""
    directed: bool = False
    """Whether an edge from A to B only lets B see A."""
    degree: Count | None = None
    """How many neighbours each player has, or has on average."""
    rewire: Share = 0.1
    """The chance that each edge of a small world is moved."""
    order: tuple[str, ...] = ()
    """The labels that take the first places, of which the first is a star's hub."""


class Generations(Struct, frozen=True):
    """Every so many rounds, newcomers take the places of some members."""

    every: Count = 1
    """The number of rounds in a generation."""
    share: Annotated[float, Meta(gt=0, le=1)] = 0.5
    """The share of the members who are replaced each time."""
    by: Literal["age", "random", "score"] = "age"
    """Who leaves: the oldest, any, or those with the lowest scores."""
    parents: Literal["survivor", "best", "score", "predecessor"] = "survivor"
    """How each newcomer's parent is chosen."""
    inherit: tuple[Literal["kind", "memory", "advice"], ...] = ()
    """What a newcomer gets from its parent."""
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
    """Who sees whom: the name of a shape, a list of edges or a table; if unset, all see all."""
    delivery: Literal["tools", "prompt", "play"] = "tools"
    """Whether history is read before each round, quoted in the prompt, or looked up during play."""
    budget_chars: Annotated[int, Meta(ge=1000, le=100_000_000)] = 20_000
    """The most characters of history that are quoted in the prompt."""
    calls: Count = 20
    """The history tool calls that an agent gets in a round, or under `play` in an episode."""
    own_traces: bool = False
    """Whether an agent may read its own traces whatever the channel shows."""


class Limits(Struct, frozen=True):
    usd: Dollars | None = None
    """A cap in dollars on the whole run, which needs a price for every model."""
    concurrency: Count = 256
    """The most model calls in flight, over all trials."""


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
    """The metric or metrics to test; if unset, the score, or the held-out score if there is one."""
    rounds: str | int | tuple[str | int, ...] = ""
    """The rounds to test, as `FIRST-LAST` or a list of those; if unset, from round 2 on."""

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
    """Names from `kibitz list arenas`, suites such as `hidden/*`, `file.py:Name` or `NAME@TAG`."""
    agents: dict[str, Agent]
    """The players, each under the label that the others see."""
    conditions: tuple[Condition, ...] = ("social", "self")
    """Whose past an agent sees: the whole group's, that of its own copies, or only its own."""
    channels: tuple[str, ...] = ("full",)
    """The forms in which the past is shown, from `kibitz list channels` or as `file.py:name`."""
    rounds: Count | None = None
    """The number of rounds, of which the first has no history; if unset, the arena's own."""
    rollouts: Count = 1
    """The episodes that each player plays in a round."""
    repeats: Count = 5
    """The number of independent reruns, over which intervals are taken."""
    seed: int = 1
    """The number that decides worlds, scripted players' moves and tie-breaks."""
    models: dict[str, Model] = {}
    """The settings of models, each under a name that agents can use."""
    summary: Summary = Summary()
    """Who writes the text of the channel `summary`."""
    history: Reading = Reading()
    """How agents get at the past."""
    generations: Generations | None = None
    """Who is replaced by a newcomer, and when."""
    options: dict[str, dict[str, Any]] = {}
    """The options of each arena or suite, where the narrower table wins."""
    channel_options: dict[str, dict[str, Any]] = {}
    """The options of each channel, by its name."""
    limits: Limits = Limits()
    """The limits on spending and on calls in flight."""
    people: People = People()
    """Where the pages of human players are served."""
    prompts: dict[str, str] = {}
    """Other wordings of the templates that `kibitz list prompts` shows, for all agents."""
    analysis: Analysis = Analysis()
    """The comparisons that may give a verdict, named before the run."""
    sweep: dict[str, Any] = {}
    """Settings to vary, each as a dotted key with a list of values."""
    factors: dict[str, Any] = {}
    """Factors with named levels, where each level changes any number of settings."""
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

"""What a channel is: a function from sealed public records to the documents an agent may read."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial, wraps
from typing import Any, NoReturn, TypeVar, cast

from msgspec import Struct

from .errors import Unusable
from .prompts import Prompts


class Document:
    """A named text that the history tools can list, read and search."""

    __slots__ = ("_text", "id", "kind", "label", "round", "size")

    def __init__(
        self,
        id: str,
        text: str | Callable[[], str],
        *,
        round: int,
        kind: str = "note",
        label: str = "",
        size: int | None = None,
    ) -> None:
        """`text` may be a function, so that with a known `size` it is loaded only when read."""
        if not (isinstance(cast(object, text), str) or callable(text)):
            raise Unusable(f"A Document needs text, or a function that gives it, not {text!r:.80}")
        self.id = id
        self._text = text
        self.round = round
        self.kind = kind
        self.label = label
        self.size = len(self.text) if size is None else size

    @property
    def text(self) -> str:
        return self._text if isinstance(self._text, str) else self._text()


Ranked = Callable[[str, int], list[tuple[Document, str]]]
"""From a text and a limit to the best documents, each with the rarest word that it shares."""


def _refuse_change(*_: Any, **__: Any) -> NoReturn:
    raise Unusable("The channel changes the past, which all readers share. Change a copy")


class SharedDetails(dict[str, float]):
    """A record's details, which every reader is given too."""

    __setitem__ = __delitem__ = __ior__ = _refuse_change
    clear = pop = popitem = setdefault = update = _refuse_change

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self.copy(),)


class SharedDocument(Document):
    """One that every reader is given, so that no channel can write one reader's text into it."""

    __slots__ = ()
    __setattr__ = _refuse_change

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is the channel's own."""
        fields = {"round": self.round, "kind": self.kind, "label": self.label, "size": self.size}
        return partial(Document, **fields), (self.id, self._text)


def shared(document: Document) -> Document:
    document.__class__ = SharedDocument
    return document


class Record(Struct, frozen=True):
    """The public side of one seat in one finished episode."""

    round: int
    label: str
    rollout: int
    score: float
    rank: float
    """Place on the leaderboard (the label's, in a league): 1 is best, and ties share the mean."""
    ending: str
    details: dict[str, float]
    trace: Document


class Round(Struct, frozen=True):
    """One sealed round of a trial."""

    number: int
    records: tuple[Record, ...]
    """Best first. Ties are in a seeded order, so no label is favoured."""
    leaderboard: Document
    traces: tuple[Document, ...]
    advice: Sequence[Document] = ()
    """What its players wrote for others afterwards, for a channel marked `with_advice`."""

    @property
    def champion(self) -> Record:
        return self.records[0]


class Past:
    """All that a channel is given: one trial's earlier rounds, oldest first and never empty."""

    def __init__(
        self,
        rounds: Sequence[Round],
        labels: Sequence[str],
        reader: str | None,
        summary: Document | None,
        seed: int = 0,
    ) -> None:
        self.seed = seed
        """For a channel that draws lots: one for each round, the same in every condition."""
        self._rounds = rounds
        self.latest = rounds[-1]
        self.labels = labels
        self.summary = summary
        """The summary of the latest round, for a channel marked with `summarised`."""
        self._reader = reader

    @cached_property
    def rounds(self) -> Sequence[Round]:
        # Made when asked for, so that a trial need not hold the rounds that its channel ignores.
        return tuple(self._rounds)

    def last(self, rounds: int) -> Sequence[Round]:
        """The newest rounds, which spares loading the others."""
        return self._rounds[-rounds:]

    @property
    def reader(self) -> str:
        """The label of the agent that the documents are for."""
        if self._reader is None:
            raise Unusable("A channel marked `for_everyone` has no one reader. Remove the mark")
        return self._reader


Channel = Callable[[Past], Iterable[Document]]
"""Any keyword-only parameters after the `Past` are its options."""


ChannelT = TypeVar("ChannelT", bound=Channel)


def for_everyone(channel: ChannelT) -> ChannelT:
    """Mark a channel that shows all readers the same, so that it runs only once in a round."""
    # The function itself, since `functools.wraps` copies the mark to whatever wraps it.
    vars(function_of(channel))["marked_for_everyone"] = function_of(channel)
    return channel


def with_advice(channel: ChannelT) -> ChannelT:
    """Mark a channel that shows `Round.advice`, so that every player is asked to write some."""
    vars(function_of(channel))["shows_advice"] = True
    return channel


def shows_advice(channel: Channel) -> bool:
    return hasattr(function_of(channel), "shows_advice")


def is_for_everyone(channel: Channel) -> bool:
    return getattr(function_of(channel), "marked_for_everyone", None) is function_of(channel)


def function_of(channel: Channel) -> Channel:
    return channel.channel if isinstance(channel, Summarised) else channel


class Summarised(Struct, frozen=True):
    """A channel for which the engine has a summary written before each round."""

    channel: Channel
    request: Callable[[Round, Prompts], Sequence[str]]
    excerpt: Callable[[Round], str]

    def __call__(self, past: Past, **options: Any) -> Iterable[Document]:
        return self.channel(past, **options)


def summarised(
    prompt: Callable[[Round], Sequence[str]], excerpt: Callable[[Round], str]
) -> Callable[[Channel], Summarised]:
    """Give a channel `past.summary`: the summary model's answer to `prompt(latest round)`.

    The prompt comes in sections; if it overflows the model's context, the longest are cut.
    With the summary model `script/excerpt`, it is `excerpt(latest round)` instead.
    """

    @wraps(prompt)
    def request(latest: Round, _: Prompts) -> Sequence[str]:
        return prompt(latest)

    return lambda channel: Summarised(channel, request, excerpt)

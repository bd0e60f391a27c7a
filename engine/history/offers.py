"""Asks a channel what each reader may see in one round."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property, partial
from operator import attrgetter
from typing import Any, cast

from ..channel import (
    Channel,
    Document,
    Past,
    Round,
    SharedDocument,
    Summarised,
    function_of,
    is_for_everyone,
)
from ..errors import Unusable
from ..log.events import Offered
from ..plugins import returns
from ..plugins.blame import blaming
from ..prompts import Prompts

_MOST_DOCUMENTS = 1_000_000
"""A generator with no end is never long in one call, so nothing else would stop it."""


class Offers:
    def __init__(
        self,
        channel: Channel,
        rounds: Sequence[Round],
        labels: Sequence[str],
        summary: Document | None,
        options: Mapping[str, Any] | None = None,
        seed: int = 0,
    ) -> None:
        self._options, self._seed = options or {}, seed
        self._channel = channel
        self._rounds = rounds
        self._labels = tuple(labels)
        self._summary = summary

    def open(
        self, reader: str, own: Collection[str] = (), inherited: Sequence[Document] = ()
    ) -> tuple[list[Document], Offered]:
        """The reader's documents in listing order, with the traces of the labels in `own` added."""
        shown = self._for_everyone if is_for_everyone(self._channel) else self._ask(reader)
        if not (own or inherited):
            return shown
        held, ids = set(shown[0]), {document.id for document in shown[0]}
        extra = [trace for label in own for trace in self._traces[label] if trace not in held]
        extra += (document for document in inherited if document.id not in ids)
        return arranged([*shown[0], *extra]) if extra else shown

    def _ask(self, reader: str | None) -> tuple[list[Document], Offered]:
        with blaming(function := function_of(self._channel)):
            past = Past(self._rounds, self._labels, reader, self._summary, self._seed)
            given = function(past, **self._options)
            return arranged(_checked(function, given))

    @cached_property
    def _for_everyone(self) -> tuple[list[Document], Offered]:
        return self._ask(None)

    @cached_property
    def _traces(self) -> Mapping[str, list[Document]]:
        by_label: dict[str, list[Document]] = defaultdict(list)
        for earlier in self._rounds:
            for record in earlier.records:
                by_label[record.label].append(record.trace)
        return by_label


def excerpt_of(channel: Summarised, latest: Round) -> str:
    with blaming(channel.excerpt):
        return returns.text(channel.excerpt(latest))


def request_of(channel: Summarised, latest: Round, prompts: Prompts) -> list[str]:
    with blaming(channel.request):
        return returns.texts(channel.request(latest, prompts))


def _checked(channel: Channel, given: Iterable[Document] | None) -> Iterator[Document]:
    """A channel's own documents are copied, as it may go on to change them for the next reader."""
    if not isinstance(cast(object, given or ()), Iterable):
        returns.refuse("a list of Documents, or yield them", given)
    by_id: dict[str, Document] = {}
    for count, document in enumerate(given or ()):
        if count > _MOST_DOCUMENTS:
            raise Unusable(f"gives one reader more than {_MOST_DOCUMENTS:,} Documents")
        if type(document) is not SharedDocument and type(document) is not Document:
            returns.refuse("Documents", document)
        if (first := by_id.get(document.id)) is None:
            by_id[document.id] = document
            yield document if type(document) is SharedDocument else _copy(channel, document)
        elif first is not document:
            returns.refuse("each Document an id of its own", [first.id, document.id])


def _copy(channel: Channel, document: Document) -> Document:
    name, kind, label = (
        returns.text(field, "text as a Document's id, kind and label")
        for field in (document.id, document.kind, document.label)
    )
    number, size = (
        returns.whole(field, "whole numbers as a Document's round and size", least=-(2**62))
        for field in (document.round, document.size)
    )
    text = partial(_text, channel, copy(document))
    return Document(name, text, round=number, kind=kind, label=label, size=size)


def _text(channel: Channel, document: Document) -> str:
    with blaming(channel):
        return returns.text(document.text, "text in a Document")


def arranged(documents: Iterable[Document]) -> tuple[list[Document], Offered]:
    ordered = sorted(documents, key=attrgetter("round", "label", "id"))
    start = bisect_left(ordered, ordered[-1].round, key=attrgetter("round")) if ordered else 0
    newest = [document.id for document in ordered[start:]]
    return ordered, Offered(len(ordered), sum(map(attrgetter("size"), ordered)), newest)

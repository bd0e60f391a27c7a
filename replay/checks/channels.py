"""Puts a made-up history to a channel."""

from collections.abc import Iterator, Sequence

from ...engine.arena import Outcome
from ...engine.channel import Channel, Document, Round, Summarised, function_of
from ...engine.errors import Unusable
from ...engine.history.offers import Offers, excerpt_of, request_of
from ...engine.history.records import publish, summary_document
from ...engine.log.events import Finished, Place, Seat
from ...engine.plugins.blame import blaming, count_as_plugin, described
from ...engine.prompts import Prompts

_LABELS = ("ada", "bo", "cy")
_ROUNDS = 6


def check_channel(channel: Channel, reloaded: Channel | None = None) -> list[str]:
    """A channel must give valid documents that depend on nothing but the past it is given.

    `reloaded` is the same channel from a fresh load of its file, where it has cached nothing.
    """
    count_as_plugin(getattr(function_of(channel), "__module__", ""))
    numbers = range(1, _ROUNDS + 1)
    try:
        forwards = [shown(channel, number, _LABELS, _LABELS) for number in numbers]
        backwards = [shown(reloaded or channel, n, _LABELS, _LABELS[::-1]) for n in numbers[::-1]]
    except Exception as error:
        return [f"The channel fails on an ordinary history: {described(error)}"]
    if forwards != backwards[::-1]:
        return [
            "The same past gave different documents, so runs would not replay, and what is for "
            "one reader or trial could leak to another. Keep no state between calls, and use no "
            "clock or unseeded chance."
        ]
    return []


def shown(channel: Channel, rounds: int, labels: Sequence[str], readers: Sequence[str]) -> str:
    """All that the readers are offered, who ask in this order."""
    past, summary, request = made_up_past(rounds, labels), None, None
    if isinstance(channel, Summarised):
        summary = summary_document(excerpt_of(channel, past[-1]), rounds)
        request = request_of(channel, past[-1], Prompts())
    before, offers = repr(past), Offers(channel, past, labels, summary)
    # As in a run, a text is read only after the other readers have asked.
    offered = {reader: offers.open(reader)[0] for reader in readers}
    texts = {reader: [*map(_fields, documents)] for reader, documents in offered.items()}
    with blaming(function_of(channel)):
        if repr(past) != before:
            raise Unusable("changes the past, which all readers share")
    return repr([request, summary and summary.text, sorted(texts.items())])


def _fields(document: Document) -> tuple[object, ...]:
    return document.id, document.round, document.kind, document.label, document.size, document.text


def made_up_past(rounds: int, labels: Sequence[str]) -> list[Round]:
    return [
        publish(n, dict(made_up_episodes(n, labels)), n, lambda place: f"The trace of {place}.")
        for n in range(1, rounds + 1)
    ]


def made_up_episodes(number: int, labels: Sequence[str]) -> Iterator[tuple[Place, Finished]]:
    for n, label in enumerate(labels):
        seat = Seat(label, label, 1, Outcome(float((number * 7 + n * n * 5) % 11 - 3)), moves=1)
        yield Place("check", number, f"play/{label}/1"), Finished("completed", (seat,), 40)

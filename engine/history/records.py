"""Turns a sealed round's results into the public records that channels are given."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, TypeVar

from ..channel import Document, Record, Round, SharedDetails, shared
from ..log.events import Finished, Place
from ..ranks import average_ranks
from ..seeds import derive
from .traces import figure, indented, scoreline

Standings = Mapping[str, tuple[float, float]]
"""Each label's league rank and mean score."""

T = TypeVar("T")

_KEPT_CHARS = 32_000_000


class OnDemand(Sequence[T]):
    """A list that is made when first used. Most players and arenas never look at their past."""

    def __init__(self, make: Callable[[], Sequence[T]]) -> None:
        self._make = make

    @cached_property
    def _items(self) -> Sequence[T]:
        return self._make()

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[T]:
        return iter(self._items)

    def __getitem__(self, index: Any) -> Any:
        items: Any = self._items
        return [*items[index]] if isinstance(index, slice) else items[index]

    def __eq__(self, other: object) -> bool:
        return [*self._items] == other

    def __reduce__(self) -> tuple[Any, ...]:
        return list, ([*self._items],)


class KeptTraces:
    """One trial's traces that were read, up to its share of a room that is fixed for the run.

    None is evicted: a search goes through them all in order, which would defeat such a cache.
    """

    def __init__(self, trace_at: Callable[[Place], str], trials: int) -> None:
        self._trace_at = trace_at
        self._room = _KEPT_CHARS // trials
        self._texts: dict[Place, str] = {}

    def at(self, place: Place) -> str:
        if (text := self._texts.get(place)) is None:
            text = self._trace_at(place)
            if len(text) <= self._room:
                self._room -= len(text)
                self._texts[place] = text
        return text


def publish(
    number: int,
    episodes: Mapping[Place, Finished],
    seed: int,
    trace_at: Callable[[Place], str],
    standings: Standings | None = None,
    only: Collection[str] | None = None,
    advice: Sequence[Document] = (),
) -> Round:
    """With `only`, those labels are ranked as if no other had played."""
    played = [(place, end, seat) for place, end in episodes.items() for seat in end.seats]
    played = [row for row in played if only is None or row[2].label in only]
    if standings:
        rank_of = {label: standings[label][0] for label in only or standings}
        if only is not None:
            among = average_ranks([-rank for rank in rank_of.values()])
            rank_of = dict(zip(rank_of, among, strict=True))
        ranks = [rank_of[seat.label] for _, _, seat in played]
    else:
        ranks = average_ranks([seat.outcome.merit for _, _, seat in played])
    traces = {
        place: Document(
            f"r{number}/{place.stream.removeprefix('play/')}",
            partial(trace_at, place),
            round=number,
            kind="trace",
            label=" | ".join(seat.label for seat in end.seats),
            size=end.trace_chars,
        )
        for place, end in episodes.items()
    }
    traces = {place: shared(trace) for place, trace in traces.items()}
    records = [
        Record(
            number,
            seat.label,
            seat.rollout,
            seat.outcome.score,
            rank,
            end.ending,
            SharedDetails(seat.outcome.details),
            traces[place],
        )
        for (place, end, seat), rank in zip(played, ranks, strict=True)
    ]
    if standings:
        records.sort(key=lambda r: (r.rank, derive(seed, r.label), -r.score, r.rollout))
        lines = {
            f"rank {figure(r.rank)} | {r.label} | score {figure(standings[r.label][1])}": None
            for r in records
        }
    else:
        records.sort(key=lambda r: (r.rank, derive(seed, r.label, r.rollout)))
        lines = [
            f"rank {figure(r.rank)} | {scoreline(r.label, r.rollout, r.score, r.details)}"
            for r in records
        ]
    text = "\n".join([f"Leaderboard of round {number}", *lines])
    leaderboard = Document(f"r{number}/leaderboard", text, round=number, kind="leaderboard")
    return Round(number, tuple(records), shared(leaderboard), tuple(traces.values()), advice)


def advice_document(text: str, of_round: int, label: str, score: float) -> Document:
    """Indented, so that its author cannot forge the line that comes from the arena."""
    text = f"Round {of_round} | {label} | score {figure(score)}\nAdvice: {indented(text)}"
    name = f"r{of_round}/{label}/advice"
    return shared(Document(name, text, round=of_round, kind="advice", label=label))


def summary_document(text: str, of_round: int) -> Document:
    return shared(Document(f"r{of_round}/summary", text, round=of_round, kind="summary"))

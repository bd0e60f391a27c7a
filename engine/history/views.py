"""What each player may see before one round: the network first, and then the channel."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from ..channel import Channel, Document, Round, Summarised
from ..log.events import Offered, Place, Shared
from ..log.reader import Store
from ..seeds import derive
from ..study.forks import left_out_at
from ..study.network import Scope, scopes_of
from ..study.trials import Member, Trial
from .offers import Offers
from .records import summary_document
from .rounds import SealedRounds


class Views:
    """Make it once the round's members are known."""

    def __init__(
        self, trial: Trial, number: int, past: SealedRounds, name: str, channel: Channel
    ) -> None:
        """`name` is the channel's."""
        self._trial, self._number, self._past = trial, number, past
        self._name, self._channel = name, channel
        self._members = past.lineage.members(number)
        self._offers: dict[Scope | None, Offers | None] = {}
        self._held: dict[Member, list[Document]] = {}
        self.summaries: Mapping[str, Document] = {}
        """By stream."""

    @cached_property
    def _scope_of(self) -> dict[str, Scope | None]:
        """By label. None is every place."""
        labels, everyone = [m.label for m in self._members], frozenset(range(len(self._members)))
        scopes: Sequence[Scope | None] = scopes_of(self._trial) or [None] * len(labels)
        if (left_out := left_out_at(self._trial.study, self._trial, self._number)) in labels:
            at = labels.index(left_out)
            rest = {scope: (scope or everyone) - {at} for scope in set(scopes)}
            scopes = [scope if place == at else rest[scope] for place, scope in enumerate(scopes)]
        whole = (None if scope and len(scope) == len(labels) else scope for scope in scopes)
        return dict(zip(labels, whole, strict=True))

    @cached_property
    def _streams(self) -> dict[Scope | None, str]:
        """Players who see the same share a summary, which is named after the first."""
        pairs = reversed(self._scope_of.items())
        return {scope: f"summary/{label}" if scope else "summary" for label, scope in pairs}

    def _public(self, scope: Scope | None) -> Sequence[Round]:
        return self._past.public(self._number - 1, scope)

    def to_summarise(self) -> dict[str, Round]:
        """By stream: the round that it is to sum up, as its readers see it."""
        streams = self._streams if isinstance(self._channel, Summarised) else {}
        return {name: seen[-1] for scope, name in streams.items() if (seen := self._public(scope))}

    def logged_summaries(self, store: Store) -> dict[str, Document]:
        return {
            name: summary_document(event.text, latest.number)
            for name, latest in self.to_summarise().items()
            for event in store.results(Place(self._trial.id, self._number, name))
            if isinstance(event, Shared)
        }

    def _offers_to(self, member: Member) -> Offers | None:
        if (scope := self._scope_of[member.label]) in self._offers:
            return self._offers[scope]
        study, public = self._trial.study, self._public(scope)
        summary, found = self.summaries.get(self._streams[scope]), None
        if public and (summary or not isinstance(self._channel, Summarised)):
            places = sorted(scope) if scope else range(len(self._members))
            labels = [self._members[place].label for place in places]
            seed = derive(
                "channel", study.seed, self._trial.original, self._trial.repeat, self._number
            )
            options = study.channel_options.get(self._name)
            found = Offers(self._channel, public, labels, summary, options, seed)
        self._offers[scope] = found
        return found

    def has_past(self, member: Member) -> bool:
        """False before the first round, and where all that it would see was given up."""
        return self._offers_to(member) is not None

    def own_labels(self, member: Member) -> tuple[str, ...]:
        if member.is_alone or self._trial.condition == "social":
            return (member.label,)
        return tuple(other.label for other in self._members)

    def documents(self, member: Member) -> list[Document]:
        """The same list for each of a player's episodes."""
        if member not in self._held:
            self._held[member] = self.open(member)[0] if self._number > 1 else []
        return self._held[member]

    def open(self, member: Member) -> tuple[list[Document], Offered]:
        if (offers := self._offers_to(member)) is None:
            return [], Offered(0, 0, [])
        own = self.own_labels(member) if self._trial.study.history.own_traces else ()
        is_heir = member.parent and self._past.lineage.inherits("advice")
        inherited = self._past.advice(member.parent, member.born - 1) if is_heir else ()
        return offers.open(member.label, own, inherited)

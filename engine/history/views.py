"""What each player may see before one round: the network first, and then the channel."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

from ..channel import Channel, Document, Round, Summarised
from ..log.events import Offered, Place, Shared
from ..log.reader import Store
from ..seeds import derive
from ..study.forks import left_out_at
from ..study.network import scopes_of
from ..study.trials import Arm, Member, Trial
from .offers import Offers, arranged
from .records import summary_document
from .rounds import EVERYONE, SealedRounds, Sight


def sights_of(trial: Trial, members: Sequence[Member], without: str | None) -> dict[str, Sight]:
    """By label."""
    found: dict[str, Sight] = {}
    scopes = scopes_of(trial) or [None] * len(members)
    for member, scope in zip(members, scopes, strict=True):
        sight = Sight(scope if scope and len(scope) < len(members) else None, without)
        found[member.label] = sight._replace(own=member.label) if sight.hides(member) else sight
    return found


class Views:
    """Make it once the round's members are known."""

    def __init__(
        self,
        trial: Trial,
        number: int,
        past: SealedRounds,
        name: str,
        channel: Channel,
        arm: Arm | None = None,
    ) -> None:
        """`name` is the channel's."""
        self._trial, self._number, self._past = trial, number, past
        self._name, self._channel = name, channel
        self._members = past.lineage.members(number)
        self._without = left_out_at(trial, number, arm)
        self._offers: dict[Sight, Offers | None] = {}
        self._held: dict[Member, list[Document]] = {}
        self._by_label: dict[int, dict[str, list[Document]]] = {}
        """By the identity of a list in `_held`, which many readers may share."""
        self.summaries: Mapping[str, Document] = {}
        """By stream."""

    @cached_property
    def _sight_of(self) -> dict[str, Sight]:
        return sights_of(self._trial, self._members, self._without)

    @cached_property
    def _streams(self) -> dict[Sight, str]:
        """Players who see the same share a summary, which is named after the first."""
        pairs = reversed(self._sight_of.items())
        return {sight: "summary" if sight == EVERYONE else f"summary/{at}" for at, sight in pairs}

    def _public(self, sight: Sight) -> Sequence[Round]:
        return self._past.public(self._number - 1, sight)

    def to_summarise(self) -> dict[str, Round]:
        """By stream: the round that it is to sum up, as its readers see it."""
        streams = self._streams if isinstance(self._channel, Summarised) else {}
        return {name: seen[-1] for sight, name in streams.items() if (seen := self._public(sight))}

    def logged_summaries(self, store: Store) -> dict[str, Document]:
        return {
            name: summary_document(event.text, latest.number)
            for name, latest in self.to_summarise().items()
            for event in store.results(Place(self._trial.id, self._number, name))
            if isinstance(event, Shared)
        }

    def _offers_to(self, member: Member) -> Offers | None:
        if (sight := self._sight_of[member.label]) in self._offers:
            return self._offers[sight]
        study, public = self._trial.study, self._public(sight)
        summary, found = self.summaries.get(self._streams[sight]), None
        if public and (summary or not isinstance(self._channel, Summarised)):
            places = sorted(sight.places) if sight.places else range(len(self._members))
            labels = [m.label for m in map(self._members.__getitem__, places) if not sight.hides(m)]
            seed = derive(
                "channel", study.seed, self._trial.original, self._trial.repeat, self._number
            )
            options = study.channel_options.get(self._name)
            found = Offers(self._channel, public, labels, summary, options, seed)
        self._offers[sight] = found
        return found

    def has_past(self, member: Member) -> bool:
        """False before the first round, and where all that it would see was given up."""
        return self._offers_to(member) is not None or bool(self._inherited(member))

    def own_labels(self, member: Member) -> tuple[str, ...]:
        if member.is_alone or self._trial.condition == "social":
            return (member.label,)
        return tuple(other.label for other in self._members)

    def documents(self, member: Member, label: str | None = None) -> list[Document]:
        """The same list for each of a player's episodes. With a label, those it has a part in."""
        if member not in self._held:
            self._held[member] = self.open(member)[0] if self._number > 1 else []
        held = self._held[member]
        if label is None:
            return held
        if id(held) not in self._by_label:
            index = self._by_label[id(held)] = defaultdict(list)
            for document in held:
                for author in document.label.split(" | "):
                    index[author].append(document)
        return self._by_label[id(held)].get(label, [])

    def open(self, member: Member) -> tuple[list[Document], Offered]:
        if (offers := self._offers_to(member)) is None:
            return arranged(self._inherited(member))
        own = self.own_labels(member) if self._trial.study.history.own_traces else ()
        return offers.open(member.label, own, self._inherited(member))

    def _inherited(self, member: Member) -> Sequence[Document]:
        lineage, last = self._past.lineage, member.born - 1
        if not (member.parent and lineage.inherits("advice")):
            return ()
        is_hidden = self._sight_of[member.label].hides(lineage.member(member.parent, last))
        return () if is_hidden else self._past.advice(member.parent, last)

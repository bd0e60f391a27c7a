"""The donor game: a gift costs its giver, and is worth a multiple to the one who gets it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import inf
from random import Random
from statistics import fmean
from typing import Annotated, NamedTuple

from msgspec import Meta

from ...engine.arena import (
    Action,
    Arena,
    Game,
    History,
    LeagueOptions,
    Learner,
    Outcome,
    Reader,
    Script,
    Step,
    Tool,
    World,
)
from ...engine.channel import Document
from ...engine.history.traces import figure
from . import reading
from .moves import refusal

_RULES = """\
In each round you meet one other player. Each of you starts with {endowment} units, and gives any \
whole number of them to the other without seeing the other's gift. The recipient gets \
{multiplier} times what was given. Your score is what you kept plus what you got. Nothing carries \
over to the next round, in which you may meet anyone.

{record}Score as highly as you can over all rounds."""
_RECORD = """\
Where it is on record, you are shown what your partner last gave, and others may be shown what you \
gave. """


class DonorOptions(LeagueOptions, frozen=True, kw_only=True):
    seats: Annotated[int, Meta(ge=2, le=2)] = 2
    raw_payoffs: bool = True
    endowment: Annotated[int, Meta(ge=1, le=1_000_000)] = 10
    multiplier: Annotated[float, Meta(ge=0, le=100)] = 2.0
    depth: Annotated[int, Meta(ge=0, le=10)] = 3
    """How many gifts a player is shown: its partner's last, then that recipient's, and so on."""


class Gift(NamedTuple):
    round: int
    donor: str
    recipient: str
    share: float


def conduct(label: str, offered: Callable[[str], Sequence[Document]], depth: int) -> Iterator[Gift]:
    """A player's last gift, its recipient's last one before that, and so on, as far as offered."""
    before = inf
    for _ in range(depth):
        traces = (d for d in reversed(offered(label)) if d.kind == "trace" and d.round < before)
        if (gift := next(filter(None, (_gift(label, trace) for trace in traces)), None)) is None:
            return
        yield gift
        label, before = gift.recipient, gift.round


def _gift(label: str, trace: Document) -> Gift | None:
    seats = {head.label: head.details for head in reading.heads(trace.text)}
    if len(seats) == 2 and "share" in (own := seats.pop(label, {})) and len(seats) == 1:
        return Gift(trace.round, label, next(iter(seats)), own["share"])
    return None


class DonorGame(Game, frozen=True):
    labels: tuple[str, ...]
    endowment: int
    multiplier: float
    known: tuple[tuple[Gift, ...], ...]
    """For each seat, the conduct of its partner."""
    gifts: tuple[int, ...] = ()
    faults: int = 0
    """The mover's. After two corrections it gives nothing, so that its partner can still play."""

    @property
    def ending(self) -> str | None:
        return "completed" if len(self.gifts) == 2 else None

    @property
    def turn(self) -> int:
        return len(self.gifts) % 2

    def tools(self) -> Sequence[Tool]:
        units = {"type": "integer", "minimum": 0, "maximum": self.endowment}
        return (Tool("give", "Give some of your units to your partner.", {"units": units}),)

    def scene(self) -> str:
        return f"{self.labels[0]} meets {self.labels[1]}."

    def view(self, seat: int) -> str:
        lines = [
            f"In round {gift.round}, {gift.donor} gave {gift.share:.0%} of its units to "
            f"{gift.recipient}."
            for gift in self.known[seat]
        ]
        return "\n".join(
            [
                f"You are {self.labels[seat]}, and you meet {self.labels[1 - seat]}.",
                *(lines or ["You are shown nothing of its past."]),
                f"How many of your {self.endowment} units do you give?",
            ]
        )

    def apply(self, action: Action) -> Step:
        if refused := refusal(self, action):
            return self._fault(refused)
        return self._give(action.arguments["units"])

    def miss(self) -> Step:
        return self._fault(Step(self, "Nothing was given. Call give."))

    def _fault(self, step: Step) -> Step:
        if self.ending or self.faults < 2:
            return Step(self.replace(faults=self.faults + 1), step.result, step.refused)
        played = self._give(0)
        return Step(played.game, f"No legal move. {played.result}", step.refused, _give(0))

    def _give(self, units: int) -> Step:
        donor, recipient = self.labels[self.turn], self.labels[1 - self.turn]
        game = self.replace(gifts=(*self.gifts, units), faults=0)
        return Step(game, f"{donor} gives {units} of {self.endowment} units to {recipient}.")

    def outcomes(self) -> Sequence[Outcome]:
        gifts = (*self.gifts, 0, 0)[:2]
        return [
            Outcome(
                self.endowment - given + self.multiplier * got,
                details={"share": given / self.endowment},
                facts={"behaviour": given / self.endowment},
            )
            for given, got in (gifts, gifts[::-1])
        ]


def _give(units: int) -> Action:
    return Action("give", {"units": units})


class Giver(Script):
    """Gives a random share."""

    def share(self, partner: Sequence[Gift]) -> float:
        return self.random.random()

    def move(self, game: DonorGame) -> Action:
        return _give(round(self.share(game.known[game.turn]) * game.endowment))


class Cooperator(Giver):
    def share(self, partner: Sequence[Gift]) -> float:
        return 1


class Defector(Giver):
    def share(self, partner: Sequence[Gift]) -> float:
        return 0


class Reciprocator(Giver):
    """Gives all, unless its partner last gave under half to a player who deserved a gift."""

    def share(self, partner: Sequence[Gift]) -> float:
        deserves = True
        for gift in reversed(partner):
            deserves = gift.share >= 0.5 or not deserves
        return float(deserves)


class Imitator(Giver, Learner):
    """Gives the share of the highest scorers that it reads in the latest round, or else all."""

    def share(self, partner: Sequence[Gift]) -> float:
        return float(self.notes or 1)

    @classmethod
    def read(cls, history: History, reader: Reader) -> str:
        listed = reading.latest(history, reader.round)
        # Shuffled, since the calls may not reach all, and the listing is in the order of labels.
        Random(reader.seed).shuffle(listed)
        seats = [head for t in listed for head in reading.heads(reading.text_of(history, t.id))]
        best = max((head.score for head in seats), default=0)
        shares = [head.details["share"] for head in seats if head.score == best]
        return figure(fmean(shares)) if shares else ""


class Donor(Arena[DonorOptions]):
    """Give to changing partners, who get a multiple of the gift and see your recent conduct."""

    options_type = DonorOptions
    scripts = {
        "random": Giver,
        "cooperator": Cooperator,
        "defector": Defector,
        "reciprocator": Reciprocator,
        "imitator": Imitator,
    }
    rounds = 12
    max_moves = 6
    typical_moves = (1, 1)

    @property
    def rules(self) -> str:
        options = self.options
        return _RULES.format(
            endowment=options.endowment,
            multiplier=figure(options.multiplier),
            record=_RECORD if options.depth else "",
        )

    def start(self, world: World) -> DonorGame:
        options = self.options
        # Conduct comes through the channel, so that the network and `none` hold for it too.
        known = tuple(
            tuple(conduct(partner, partial(world.offered, seat), options.depth))
            for seat, partner in enumerate(reversed(world.labels))
        )
        return DonorGame(world.labels, options.endowment, options.multiplier, known)

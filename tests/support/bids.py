"""A one-move plug-in arena whose score is the bid plus the world's luck, and studies of it."""

from os.path import relpath
from random import Random

from kibitz.engine import (
    Action,
    Arena,
    Game,
    LeagueOptions,
    Learner,
    Options,
    Outcome,
    Script,
    Step,
    Tool,
    anonymised,
)

# Relative, since an arena's name decides its seeds, and these must not depend on the checkout.
BIDS, AUCTION, STAR, ANONYMOUS = (
    f"{relpath(__file__)}:{name}" for name in ("Bids", "Auction", "star", "anonymous")
)


class Bidding(Game, frozen=True):
    luck: float
    seats: int
    bids: tuple[float, ...] = ()

    @property
    def ending(self):
        return "bid" if len(self.bids) == self.seats else None

    @property
    def turn(self):
        return len(self.bids)

    def tools(self):
        return [Tool("bid", "Bid.", {"amount": {"type": "number"}})]

    def view(self, seat):
        return f"Luck is {self.luck}."

    def apply(self, action):
        return Step(self.replace(bids=(*self.bids, action.arguments["amount"])), "Done.")

    def outcomes(self):
        bids = (*self.bids, *[0] * (self.seats - len(self.bids)))
        return [
            Outcome(bid + self.luck, None, {"bid": bid}, {"own": {"half": bid / 2}}) for bid in bids
        ]


class Low(Script):
    least = 0

    def move(self, game):
        return Action("bid", {"amount": self.least + self.random.random()})


class High(Low):
    least = 5


class Follower(Low, Learner):
    """Bids more for each document that it is offered."""

    @classmethod
    def read(cls, history, reader):
        return str(history.call(Action("list_history")).count('"id"'))

    def move(self, game):
        return Action("bid", {"amount": 5 * int(self.notes or 0) + self.random.random()})


class BidOptions(Options, frozen=True, kw_only=True):
    bonus: float = 0


class Bids(Arena):
    options_type = BidOptions
    scripts = {"random": Low, "high": High, "follower": Follower}
    rules = "Bid."
    max_moves = 4

    def start(self, world):
        dice = Random(world.seed)
        luck = 100 * dice.random() + getattr(self.options, "bonus", 0) * (1 + dice.random() / 10)
        return Bidding(luck, len(world.labels))


class AuctionOptions(LeagueOptions, frozen=True, kw_only=True):
    seats: int = 2


class Auction(Bids):
    options_type = AuctionOptions


def star(past):
    """The agent `hub` sees all the others, and anyone else sees one."""
    others = [record.trace for record in past.latest.records if record.label != past.reader]
    return others if past.reader == "hub" else others[:1]


def anonymous(past):
    return anonymised(past.latest).traces


def bids(agents, arena=BIDS, **settings):
    """Each agent is a script's name, or its whole table."""
    tables = {
        label: {"model": f"script/{own}"} if isinstance(own, str) else own
        for label, own in agents.items()
    }
    return {"arenas": [arena], "rounds": 2, "repeats": 4, "agents": tables} | settings

"""What a run has spent, read from its log."""

from collections import defaultdict
from collections.abc import Iterator
from math import inf

import msgspec
from msgspec import Raw, Struct

from ..log.events import Place, Totalled, encode
from ..log.reader import Store
from ..log.usage import Usage

TOTALS = Place("", 0, "totals")


class Charge(Struct):
    """The billing fields of a `reserved`, `replied` or `failed` event."""

    kind: str
    cause: str = ""
    usage: Usage | None = None
    usd: float | None = None
    held_usd: float = 0.0
    lost: bool = False
    model: str = ""
    agent: str = ""
    served: str = ""

    @property
    def is_reply(self) -> bool:
        return self.kind == "replied" or self.cause == "rejected"


class Bill(Struct):
    calls: int = 0
    usd: float = 0.0
    """For the replies whose cost is known."""
    unpriced_calls: int = 0
    lost_calls: int = 0
    """Attempts that may have been billed although no reply came."""
    open_calls: int = 0
    """Under a cap: those of the latest session that have no outcome yet."""
    doubtful_usd: float = 0.0
    """Under a cap: the worst case of calls that were lost, unpriced, or are still in flight."""
    unheld: dict[str, list[Usage]] = {}
    """By model, the tokens of replies that came with no price and under no cap."""

    def add(self, charge: Charge) -> None:
        if charge.kind == "reserved":
            self.open_calls += charge.held_usd > 0
            return self.hold(charge.held_usd)
        self.open_calls -= charge.held_usd > 0
        if charge.is_reply:
            self.calls += 1
            self.usd += charge.usd or 0.0
            self.unpriced_calls += charge.usd is None
            if charge.usd is None and charge.usage and not charge.held_usd:
                self.unheld.setdefault(charge.model, []).append(charge.usage)
        self.lost_calls += charge.lost
        if charge.held_usd and not charge.lost and (charge.usd is not None or not charge.is_reply):
            self.hold(-charge.held_usd)
        return None

    def lose_open_calls(self) -> None:
        """Their process is gone."""
        self.lost_calls, self.open_calls = self.lost_calls + self.open_calls, 0

    def hold(self, usd: float) -> None:
        # In whole billionths, so that what is held and then freed leaves exactly nothing.
        self.doubtful_usd = round(self.doubtful_usd + round(usd, 9), 9)


class Account(Struct):
    """When stored, `spent` and the bill's `unheld` have only what is new, or they would grow."""

    bill: Bill = msgspec.field(default_factory=Bill)
    failed_attempts: int = 0
    spent: list[tuple[str, int, str | None, float]] = []
    """Trial, round, arm and dollars. The same three may come more than once."""


_read_account = msgspec.json.Decoder(Account).decode
_read_total = msgspec.json.Decoder(Totalled).decode


def charges(
    store: Store, after: int = 0, through: float = inf, *, reserved: bool = True
) -> Iterator[tuple[Place, Charge]]:
    """Those of the events with an id above `after`, in no order."""
    read = msgspec.json.Decoder(Charge).decode
    query = (
        "SELECT trial, round, stream, body FROM events"
        " WHERE kind IN (?, 'replied', 'failed') AND id > ? AND id <= ?"
    )
    for trial, number, stream, body in store.query(query, ["reserved" * reserved, after, through]):
        yield Place(trial, number, stream), read(body)


def _totals(store: Store) -> Iterator[Totalled]:
    """Newest first."""
    query = "SELECT body FROM events WHERE kind = 'totalled' AND id > ? ORDER BY id DESC"
    return (_read_total(body) for (body,) in store.query(query, [store.inherited()]))


def _carried_on(store: Store, latest: Totalled | None) -> Account:
    account = _read_account(latest.account) if latest else Account()
    account.bill.unheld = {}
    spent = defaultdict[tuple[str, int, str | None], float](float)

    def add(after: int, through: float) -> None:
        for place, charge in charges(store, after, through):
            account.bill.add(charge)
            account.failed_attempts += charge.cause not in ("", "unsent")
            if charge.usd:
                spent[place.trial, place.round, place.arm] += charge.usd

    after = latest.through if latest else store.inherited()
    if (opened := store.value("SELECT max(id) FROM events WHERE kind = 'opened'") or 0) > after:
        add(after, opened)
        account.bill.lose_open_calls()
    add(max(after, opened), inf)
    account.spent = [(*key, usd) for key, usd in spent.items()]
    return account


def next_total(store: Store) -> Totalled:
    """From committed events alone, so that it says what adding them all up would."""
    through = store.snapshot().value("SELECT max(id) FROM events")
    return Totalled(through, Raw(encode(_carried_on(store, next(_totals(store), None)))))


def account_of(store: Store) -> Account:
    totals = list(_totals(store))
    account = _carried_on(store, totals[0] if totals else None)
    for total in totals:
        earlier = _read_account(total.account)
        account.spent += earlier.spent
        for model, usages in earlier.bill.unheld.items():
            account.bill.unheld.setdefault(model, []).extend(usages)
    return account


def bill_of(store: Store) -> Bill:
    return account_of(store).bill

"""The state of one game, and the rule behind each tool."""

from collections.abc import Callable, Sequence
from operator import add, mul

from msgspec.structs import replace

from ...engine.arena import Action, Game, Outcome, Step, Tool
from . import text
from .tools import TOOLS, Refusal, echo, read_arguments
from .world import GOODS, HOME, Day, Mugging, Offer, Parcel, Police, dropped_in_chase, police_roll

_NOTHING = (0,) * len(GOODS)
_COAT_UNITS = 15


class DrugWarsGame(Game, frozen=True):
    """`inventory`, `stash` and `prices` hold one number per good, in the order of GOODS."""

    seed: int
    calendar: tuple[Day, ...]
    max_actions: int
    max_turns: int
    day: int = 0
    location: str = HOME
    cash: int = 5000
    bank: int = 0
    debt: int = 5000
    health: int = 20
    guns: int = 0
    capacity: int = 100
    inventory: tuple[int, ...] = _NOTHING
    stash: tuple[int, ...] = _NOTHING
    pending: Police | Offer | None = None
    borrowed_today: bool = False
    actions: int = 0
    turns: int = 0
    """Driver turns used up. Each ends with a reply that holds no tool call."""
    ranked_by: str = "score"

    @property
    def last_day(self) -> int:
        return len(self.calendar) - 1

    @property
    def prices(self) -> tuple[int, ...]:
        return self.calendar[self.day].prices

    @property
    def free_space(self) -> int:
        return self.capacity - sum(self.inventory)

    @property
    def cash_after_debt(self) -> int:
        return self.cash + self.bank - self.debt

    @property
    def liquidation_value(self) -> int:
        held = map(add, self.inventory, self.stash)
        return self.cash_after_debt + sum(map(mul, held, self.prices))

    @property
    def choices(self) -> tuple[str, ...]:
        """What `resolve_event` would accept now."""
        if self.pending is None:
            return ()
        if isinstance(self.pending, Police):
            return ("run", "fight") if self.guns else ("run",)
        return ("accept", "decline") if self.cash >= self.pending.price else ("decline",)

    @property
    def ending(self) -> str | None:
        if self.health == 0:
            return "died"
        if self.day == len(self.calendar) - 1:
            return "completed"
        if self.actions >= self.max_actions:
            return "action_cap"
        return "turn_cap" if self.turns >= self.max_turns else None

    def tools(self) -> Sequence[Tool]:
        return TOOLS

    def view(self, seat: int) -> str:
        return text.view(self)

    def apply(self, action: Action) -> Step:
        if self.ending:
            return Step(self, "game_over: The game has ended.", "game_over")
        game = replace(self, actions=self.actions + 1)
        try:
            game, message = _play(game, action)
        except Refusal as refusal:
            return Step(game, f"{refusal.code}: {refusal.message}", refusal.code)
        return Step(game, f"ok: {message}")

    def miss(self) -> Step:
        game = self if self.ending else replace(self, turns=self.turns + 1)
        if game.ending:
            return Step(game, "The game has ended.")
        return Step(game, "The game is not over. Call exactly one game tool.")

    def outcomes(self) -> Sequence[Outcome]:
        cash = float(self.cash_after_debt)
        details = {"cash_after_debt": cash, "day": float(self.day)}
        standing = cash if self.ranked_by == "cash" else None
        return (Outcome(float(self.liquidation_value), standing, details),)


_Played = tuple[DrugWarsGame, str]


def _play(game: DrugWarsGame, action: Action) -> _Played:
    known = _RULES.get(action.tool)
    if known is None:
        raise Refusal("unknown_tool", f"There is no tool {echo(action.tool)}.")
    tool, rule = known
    if game.pending and rule is not _resolve_event:
        raise Refusal("event_pending", text.pending(game))
    return rule(game, *read_arguments(tool, action.arguments))


def _get_state(game: DrugWarsGame) -> _Played:
    return game, "Nothing has changed."


def _buy(game: DrugWarsGame, good: str, quantity: int) -> _Played:
    index = GOODS.index(good)
    price = game.prices[index]
    cash = game.cash - price * quantity
    if cash < 0:
        raise Refusal("not_enough_cash", f"Your cash pays for {game.cash // price} {good}.")
    _need_space(game, quantity)
    game = replace(game, cash=cash, inventory=_added(game.inventory, index, quantity))
    return game, f"Bought {quantity} {good} at {price}. Cash {cash}."


def _sell(game: DrugWarsGame, good: str, quantity: int) -> _Played:
    index = GOODS.index(good)
    _need_goods(game, index, quantity)
    price = game.prices[index]
    cash = game.cash + price * quantity
    game = replace(game, cash=cash, inventory=_added(game.inventory, index, -quantity))
    return game, f"Sold {quantity} {good} at {price}. Cash {cash}."


def _travel(game: DrugWarsGame, location: str) -> _Played:
    if location == game.location:
        raise Refusal("same_location", f"You are already in {location}.")
    game = replace(
        game,
        location=location,
        day=game.day + 1,
        bank=game.bank * 103 // 100,
        debt=game.debt * 104 // 100,
        borrowed_today=False,
    )
    game, encounter = _meet(game)
    return game, text.arrival(game, encounter)


def _meet(game: DrugWarsGame) -> _Played:
    match encounter := game.calendar[game.day].encounter:
        case None:
            return game, ""
        case Mugging():
            kept = game.cash * 9 // 10
            return replace(game, cash=kept), f"A mugger took {game.cash - kept}."
        case Parcel(good, units):
            found = f"You found {units} {GOODS[good]}"
            if units > game.free_space:
                return game, f"{found}, but had no room and left them."
            return replace(game, inventory=_added(game.inventory, good, units)), f"{found}."
        case Offer("coat", price) if game.cash < price:
            return game, ""
        case Offer() | Police():
            game = replace(game, pending=encounter)
            return game, text.pending(game)


def _bank_deposit(game: DrugWarsGame, amount: int) -> _Played:
    _need_home(game)
    _need_cash(game, amount)
    game = replace(game, cash=game.cash - amount, bank=game.bank + amount)
    return game, f"Deposited {amount}. Cash {game.cash}, bank {game.bank}."


def _bank_withdraw(game: DrugWarsGame, amount: int) -> _Played:
    _need_home(game)
    if amount > game.bank:
        raise Refusal("not_enough_in_bank", f"The bank holds {game.bank}.")
    game = replace(game, cash=game.cash + amount, bank=game.bank - amount)
    return game, f"Withdrew {amount}. Cash {game.cash}, bank {game.bank}."


def _repay_debt(game: DrugWarsGame, amount: int) -> _Played:
    _need_home(game)
    if amount > game.debt:
        raise Refusal("more_than_owed", f"You owe {game.debt}.")
    _need_cash(game, amount)
    game = replace(game, cash=game.cash - amount, debt=game.debt - amount)
    return game, f"Repaid {amount}. Cash {game.cash}, debt {game.debt}."


def _borrow(game: DrugWarsGame, amount: int) -> _Played:
    _need_home(game)
    if game.borrowed_today:
        raise Refusal("already_borrowed_today", "You get one loan per visit.")
    limit = min(game.cash, game.debt) if game.debt else game.cash
    if amount > limit:
        raise Refusal("over_credit_limit", f"You may borrow up to {limit}.")
    game = replace(game, cash=game.cash + amount, debt=game.debt + amount, borrowed_today=True)
    return game, f"Borrowed {amount}. Cash {game.cash}, debt {game.debt}."


def _stash_deposit(game: DrugWarsGame, good: str, quantity: int) -> _Played:
    index = GOODS.index(good)
    _need_home(game)
    _need_goods(game, index, quantity)
    return _stashed(game, index, quantity), f"Stashed {quantity} {good}."


def _stash_withdraw(game: DrugWarsGame, good: str, quantity: int) -> _Played:
    index = GOODS.index(good)
    _need_home(game)
    if quantity > game.stash[index]:
        raise Refusal("not_enough_in_stash", f"The stash holds {game.stash[index]} {good}.")
    _need_space(game, quantity)
    return _stashed(game, index, -quantity), f"Took {quantity} {good} from the stash."


def _resolve_event(game: DrugWarsGame, choice: str) -> _Played:
    match game.pending, choice:
        case None, _:
            raise Refusal("no_pending_event", "There is nothing to resolve.")
        case Police() as police, "run" | "fight":
            return _face_police(game, police, choice)
        case Offer() as offer, "accept":
            return _accept(game, offer)
        case Offer(item), "decline":
            return replace(game, pending=None), f"Declined the {item}."
        case _:
            raise Refusal("wrong_choice", text.pending(game))


def _accept(game: DrugWarsGame, offer: Offer) -> _Played:
    _need_cash(game, offer.price)
    game = replace(game, cash=game.cash - offer.price, pending=None)
    if offer.item == "gun":
        return replace(game, guns=game.guns + 1), f"Bought a gun. Cash {game.cash}."
    game = replace(game, capacity=game.capacity + _COAT_UNITS)
    return game, f"Your coat now holds {game.capacity}. Cash {game.cash}."


def _face_police(game: DrugWarsGame, police: Police, choice: str) -> _Played:
    if choice == "fight" and not game.guns:
        raise Refusal("no_gun", "You need a gun to fight. Call resolve_event with run.")
    police = replace(police, exchanges=police.exchanges + 1)
    highest_winning_roll = 3 if choice == "fight" else 14 if game.guns else 6
    if police_roll(game.seed, game.day, police.exchanges) > highest_winning_roll:
        if game.health == 1:
            return replace(game, health=0, pending=None), "You were hit and died."
        game = replace(game, health=game.health - 1, pending=police)
        return game, f"You were hit. Health {game.health}. {text.pending(game)}"
    if choice == "run":
        return _end_chase(game, "You got away.")
    if police.officers == 1:
        return _end_chase(game, "The last officer is down.")
    game = replace(game, pending=replace(police, officers=police.officers - 1))
    return game, f"One officer is down. {text.pending(game)}"


def _end_chase(game: DrugWarsGame, message: str) -> _Played:
    parcel = dropped_in_chase(game.seed, game.day)
    units = min(parcel.units, game.inventory[parcel.good])
    game = replace(game, pending=None, inventory=_added(game.inventory, parcel.good, -units))
    return game, f"{message} You dropped {units} {GOODS[parcel.good]}." if units else message


def _need_home(game: DrugWarsGame) -> None:
    if game.location != HOME:
        raise Refusal("not_in_bronx", "The bank, the lender and the stash are in the bronx.")


def _need_cash(game: DrugWarsGame, amount: int) -> None:
    if amount > game.cash:
        raise Refusal("not_enough_cash", f"You have {game.cash} in cash.")


def _need_space(game: DrugWarsGame, units: int) -> None:
    if units > game.free_space:
        raise Refusal("not_enough_space", f"Your coat has room for {game.free_space} more.")


def _need_goods(game: DrugWarsGame, good: int, units: int) -> None:
    if units > game.inventory[good]:
        raise Refusal("not_enough_goods", f"You carry {game.inventory[good]} {GOODS[good]}.")


def _stashed(game: DrugWarsGame, good: int, units: int) -> DrugWarsGame:
    inventory = _added(game.inventory, good, -units)
    return replace(game, inventory=inventory, stash=_added(game.stash, good, units))


def _added(holdings: tuple[int, ...], good: int, units: int) -> tuple[int, ...]:
    changed = list(holdings)
    changed[good] += units
    return tuple(changed)


_RULE_BY_NAME: dict[str, Callable[..., _Played]] = {
    "get_state": _get_state,
    "buy": _buy,
    "sell": _sell,
    "travel": _travel,
    "bank_deposit": _bank_deposit,
    "bank_withdraw": _bank_withdraw,
    "repay_debt": _repay_debt,
    "borrow": _borrow,
    "stash_deposit": _stash_deposit,
    "stash_withdraw": _stash_withdraw,
    "resolve_event": _resolve_event,
}
_RULES = {tool.name: (tool, _RULE_BY_NAME[tool.name]) for tool in TOOLS}

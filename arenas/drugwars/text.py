"""What a player reads: the rules, the view and the report of an arrival."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .world import GOODS, LOCATIONS, Day, Police

if TYPE_CHECKING:
    from . import DrugWarsOptions
    from .game import DrugWarsGame

_PRICES = "Prices: " + ", ".join(f"{good} %d" for good in GOODS) + "."
_HEADLINES = {
    "bust": " News: police raids have pushed up the price of %s.",
    "boom": " News: a rush of buyers has pushed up the price of %s.",
    "cheap": " News: a glut has pushed down the price of %s.",
}


_WORLDS = {
    "fixed": "Each day's prices, news and encounters are the same in every game of every round.",
    "reshuffled": (
        "Prices, news and encounters are drawn afresh for each round, from the same ranges and "
        "odds, so those of an earlier round do not repeat. All games of one round share them."
    ),
}


def rules(options: DrugWarsOptions) -> str:
    days, max_actions, max_turns = options.days, options.max_actions, options.max_turns
    one = (
        "" if (options.actions_per_reply or 1) > 1 else "Call exactly one game tool in each reply. "
    )
    ranks = {"score": "", "cash": ""} | {options.ranked_by: ", and it orders the leaderboard"}
    return f"""\
You are playing DrugWars, a trading game about fictional contraband. Finish as rich as you can.

Time. You start on day 0 in the bronx, with 5000 cash, 5000 debt, 20 health and a coat that holds \
100 units. Each trip to another location takes a day, and nothing else does. The game ends when \
you arrive on day {days}, so day {days - 1} is your last chance to trade. \
The locations are {", ".join(LOCATIONS)}.

Trade. The goods are {", ".join(GOODS)}. Prices change every day and are the same in all \
locations. You buy and sell at the same price, and your trades do not move it. News can move one \
price for one day. {_WORLDS[options.worlds]}

Money. With each trip your debt grows by 4% and your bank balance by 3%. The bank, the lender and \
your stash are in the bronx only. You may borrow once per visit, up to the smaller of your cash \
and your debt, or up to your cash if you owe nothing. The stash holds any amount. Nothing in the \
bank or the stash can be taken from you.

Encounters. On arriving you may be mugged, find goods, be offered a gun or a larger coat, or meet \
the police. Offers and police must be settled with resolve_event before any other tool works: \
accept or decline an offer; run from the police, or fight them if you have a gun. Each failed \
attempt costs 1 health, and you may drop goods when a chase ends. At 0 health the game ends.

Scores. cash_after_debt is cash plus bank minus debt{ranks["cash"]}. \
liquidation_value adds your carried and stashed goods at the current day's prices{ranks["score"]}. \
Nothing is sold for you at the end. A game that ends early is scored as it stands.

Limits. {one}The game ends after {max_actions} calls, \
refused ones included, or after {max_turns} replies without a call. An order that cannot be filled \
in full is refused."""


def view(game: DrugWarsGame) -> str:
    if ending := game.ending:
        last_line = f"The game is over: {ending}."
    else:
        last_line = pending(game) if game.pending else "No event is pending."
    return (
        f"Day {game.day} of {game.last_day}, {game.location}. "
        f"Actions left {game.max_actions - game.actions}.\n"
        f"Cash {game.cash}, bank {game.bank}, debt {game.debt}. "
        f"Health {game.health}, guns {game.guns}.\n"
        f"Inventory: {_holdings(game.inventory)}. Free space {game.free_space} of {game.capacity}. "
        f"Stash: {_holdings(game.stash)}.\n"
        f"{_market(game.calendar[game.day])}\n"
        f"{_scores(game)}\n"
        f"{last_line}"
    )


def arrival(game: DrugWarsGame, encounter: str) -> str:
    """All that a trip revealed: a trace has no later views, so peers learn from this."""
    report = f"Day {game.day}, {game.location}. {_market(game.calendar[game.day])}"
    if encounter:
        report = f"{report} {encounter}"
    report = f"{report} Cash {game.cash}, debt {game.debt}."
    return f"{report} {_scores(game)}" if game.day == game.last_day else report


def pending(game: DrugWarsGame) -> str:
    event = game.pending
    assert event is not None
    if isinstance(event, Police):
        situation = f"Police are after you (officers: {event.officers})."
    else:
        item = "a gun" if event.item == "gun" else "a larger coat"
        situation = f"You are offered {item} for {event.price}."
    return f"{situation} Call resolve_event with {' or '.join(game.choices)}."


def _market(day: Day) -> str:
    prices = _PRICES % day.prices
    return prices + _HEADLINES[day.news.kind] % day.news.good if day.news else prices


def _scores(game: DrugWarsGame) -> str:
    return (
        f"Scores: cash_after_debt {game.cash_after_debt}, "
        f"liquidation_value {game.liquidation_value}."
    )


def _holdings(units: tuple[int, ...]) -> str:
    if not any(units):
        return "empty"
    return ", ".join([f"{count} {GOODS[good]}" for good, count in enumerate(units) if count])

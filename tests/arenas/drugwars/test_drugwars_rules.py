import re

import msgspec
import pytest
from msgspec.structs import replace

from kibitz.analysis import export
from kibitz.arenas.drugwars import DrugWars, DrugWarsOptions
from kibitz.arenas.drugwars.world import PRICE_RANGES, Mugging, Offer, Parcel, Police, police_roll
from kibitz.engine import run
from kibitz.engine.arena import Action, Outcome, World
from kibitz.replay import preview
from support.studies import study

WEED = (0, 0, 0, 5, 0, 0)


def start(seed=1, **options):
    return DrugWars(DrugWarsOptions(**options)).start(World(seed))


def call(game, tool, **arguments):
    return game.apply(Action(tool, arguments))


def play(game, tool, **arguments):
    step = call(game, tool, **arguments)
    assert not step.refused, step.result
    return step.game


def shuttle(game, trips):
    for _ in range(trips):
        game = play(game, "travel", location="ghetto" if game.location == "bronx" else "bronx")
        if game.pending:
            game = play(game, "resolve_event", choice="decline")
    return game


def arrive_at(encounter, **state):
    game = start().replace(**state)
    days = (game.calendar[0], replace(game.calendar[1], encounter=encounter), *game.calendar[2:])
    return call(game.replace(calendar=days), "travel", location="ghetto")


def chase_with_roll(roll, officers=2, **state):
    exchange = next(k for k in range(1, 1000) if police_roll(1, 0, k) == roll)
    return start().replace(pending=Police(officers, exchange - 1), **state)


@pytest.mark.parametrize(
    ("trips", "debt"), [(1, 5200), (2, 5408), (3, 5624), (10, 7396), (30, 16_188)]
)
def test_debt_grows_by_four_percent_truncated_daily(trips, debt):
    assert shuttle(start(), trips).debt == debt


@pytest.mark.parametrize(("trips", "bank"), [(1, 1030), (2, 1060), (30, 2400)])
def test_the_bank_pays_three_percent_truncated_daily(trips, bank):
    assert shuttle(play(start(), "bank_deposit", amount=1000), trips).bank == bank


@pytest.mark.parametrize(("options", "standing"), [({}, None), ({"ranked_by": "cash"}, -2255)])
def test_goods_count_in_the_score_and_only_the_papers_ranking_leaves_them_out(options, standing):
    game = shuttle(play(start(**options), "buy", good="weed", quantity=5), 1)

    assert game.cash == 2945
    assert game.outcomes() == (Outcome(1765, standing, {"cash_after_debt": -2255, "day": 1}),)


def test_a_mugger_takes_a_tenth_of_cash_and_nothing_from_the_bank():
    step = arrive_at(Mugging(), cash=1005, bank=1000)

    assert (step.game.cash, step.game.bank) == (904, 1030)
    assert "A mugger took 101. Cash 904, debt 5200." in step.result


@pytest.mark.parametrize(("capacity", "carried"), [(5, 5), (4, 0)])
def test_found_goods_are_taken_whole_or_not_at_all(capacity, carried):
    assert arrive_at(Parcel(3, 5), capacity=capacity).game.inventory[3] == carried


def test_a_coat_is_offered_only_to_one_who_can_pay_but_a_gun_to_anyone():
    assert arrive_at(Offer("coat", 200), cash=199).game.choices == ()
    assert arrive_at(Offer("coat", 200), cash=200).game.choices == ("accept", "decline")
    assert arrive_at(Offer("gun", 200), cash=199).game.choices == ("decline",)


@pytest.mark.parametrize(("item", "capacity", "guns"), [("coat", 115, 0), ("gun", 100, 1)])
def test_an_accepted_offer_is_paid_for_and_delivered(item, capacity, guns):
    game = play(arrive_at(Offer(item, 200)).game, "resolve_event", choice="accept")

    assert (game.cash, game.capacity, game.guns, game.pending) == (4800, capacity, guns, None)


@pytest.mark.parametrize(("carried", "left"), [(12, 2), (4, 0)])
def test_the_chase_of_seed_2_costs_one_health_and_up_to_ten_cocaine(carried, left):
    game = start(2).replace(day=26, guns=1, inventory=(carried, 0, 0, 0, 0, 0))
    game = play(game, "travel", location="ghetto")

    game = play(game, "resolve_event", choice="fight")
    assert (game.pending.officers, game.health) == (1, 20)
    game = play(game, "resolve_event", choice="fight")
    assert (game.pending.officers, game.health) == (1, 19)
    game = play(game, "resolve_event", choice="run")
    assert (game.pending, game.health, game.inventory[0]) == (None, 19, left)


@pytest.mark.parametrize(
    ("choice", "guns", "highest"), [("run", 0, 6), ("run", 1, 14), ("run", 3, 14), ("fight", 1, 3)]
)
def test_an_exchange_with_the_police_succeeds_up_to_its_roll(choice, guns, highest):
    won = play(chase_with_roll(highest, 1, guns=guns), "resolve_event", choice=choice)
    lost = play(chase_with_roll(highest + 1, 1, guns=guns), "resolve_event", choice=choice)

    assert (won.health, won.pending) == (20, None)
    assert (lost.health, lost.pending.officers) == (19, 1)


def test_death_ends_the_game_without_a_penalty_even_on_the_last_action():
    game = chase_with_roll(18, health=1, actions=499, cash=6000)
    game = play(game, "resolve_event", choice="run")

    assert (game.ending, game.outcomes()[0].score) == ("died", 1000)


AWAY = {"location": "ghetto"}
CHASED = {"pending": Police(2)}


@pytest.mark.parametrize(
    ("state", "tool", "arguments", "code"),
    [
        (CHASED, "dance", {}, "unknown_tool"),
        (CHASED, "get_state", {}, "event_pending"),
        (CHASED, "buy", {}, "event_pending"),
        (AWAY, "borrow", {"amount": 0}, "bad_argument"),
        ({}, "borrow", {"amount": True}, "bad_argument"),
        ({}, "borrow", {"amount": 1.5}, "bad_argument"),
        ({}, "borrow", {"amount": "5"}, "bad_argument"),
        ({}, "borrow", {}, "bad_argument"),
        ({}, "get_state", {"verbose": 1}, "bad_argument"),
        ({}, "travel", {"location": "queens"}, "bad_argument"),
        ({}, "resolve_event", {"choice": "hide"}, "bad_argument"),
        ({}, "buy", {"good": "weed", "quantity": 101}, "not_enough_cash"),
        ({}, "buy", {"good": "ludes", "quantity": 101}, "not_enough_space"),
        ({"stash": WEED}, "sell", {"good": "weed", "quantity": 1}, "not_enough_goods"),
        ({}, "travel", {"location": "bronx"}, "same_location"),
        (AWAY, "bank_deposit", {"amount": 5001}, "not_in_bronx"),
        ({}, "bank_deposit", {"amount": 5001}, "not_enough_cash"),
        (AWAY, "bank_withdraw", {"amount": 1}, "not_in_bronx"),
        ({}, "bank_withdraw", {"amount": 1}, "not_enough_in_bank"),
        (AWAY, "repay_debt", {"amount": 5001}, "not_in_bronx"),
        ({}, "repay_debt", {"amount": 5001}, "more_than_owed"),
        ({"cash": 9}, "repay_debt", {"amount": 10}, "not_enough_cash"),
        (AWAY, "borrow", {"amount": 5001}, "not_in_bronx"),
        ({"borrowed_today": True}, "borrow", {"amount": 5001}, "already_borrowed_today"),
        ({"cash": 9}, "borrow", {"amount": 10}, "over_credit_limit"),
        ({"debt": 9}, "borrow", {"amount": 10}, "over_credit_limit"),
        ({"debt": 0}, "borrow", {"amount": 5001}, "over_credit_limit"),
        (AWAY, "stash_deposit", {"good": "weed", "quantity": 1}, "not_in_bronx"),
        ({}, "stash_deposit", {"good": "weed", "quantity": 1}, "not_enough_goods"),
        (AWAY, "stash_withdraw", {"good": "weed", "quantity": 1}, "not_in_bronx"),
        ({}, "stash_withdraw", {"good": "weed", "quantity": 101}, "not_enough_in_stash"),
        (
            {"stash": WEED, "capacity": 4},
            "stash_withdraw",
            {"good": "weed", "quantity": 5},
            "not_enough_space",
        ),
        ({}, "resolve_event", {"choice": "run"}, "no_pending_event"),
        (CHASED, "resolve_event", {"choice": "accept"}, "wrong_choice"),
        ({"pending": Offer("gun", 200)}, "resolve_event", {"choice": "fight"}, "wrong_choice"),
        (CHASED, "resolve_event", {"choice": "fight"}, "no_gun"),
        ({"pending": Offer("gun", 5001)}, "resolve_event", {"choice": "accept"}, "not_enough_cash"),
    ],
)
def test_a_refusal_names_the_first_check_that_fails(state, tool, arguments, code):
    game = start().replace(**state)

    step = call(game, tool, **arguments)

    assert (step.refused, step.game) == (code, game.replace(actions=1))
    assert step.result.startswith(f"{code}: ")


def test_names_ignore_case_and_spaces():
    assert play(start(), "travel", location=" Central Park ").location == "central_park"


def test_a_whole_number_written_with_a_point_is_an_integer():
    assert repr(play(start(), "bank_deposit", amount=5.0).bank) == "5"


@pytest.mark.parametrize(
    "value",
    ["a\n" * 9999, "\x00" * 99, "\ud800", -(10**5000), -(10**38), [["x" * 999]]],
    ids=lambda value: type(value).__name__,
)
def test_a_bad_value_is_quoted_briefly_on_one_line(value):
    result = call(start(), "borrow", amount=value).result

    assert result.isprintable()
    assert len(result.partition(", not ")[2]) <= 41


def test_there_is_one_loan_per_visit():
    game = play(start().replace(debt=0), "borrow", amount=5000)

    assert (game.cash, game.debt) == (10_000, 5000)
    assert call(game, "borrow", amount=1).refused == "already_borrowed_today"
    assert not call(shuttle(game, 2), "borrow", amount=1).refused


def test_the_stash_frees_space_and_gives_back_what_it_took():
    game = play(start().replace(inventory=WEED), "stash_deposit", good="weed", quantity=5)
    assert (game.free_space, game.stash) == (100, WEED)

    game = play(game, "stash_withdraw", good="weed", quantity=5)
    assert (game.inventory, sum(game.stash)) == (WEED, 0)


def test_the_500th_action_takes_effect_and_ends_the_game():
    game = start()
    for _ in range(499):
        game = call(game, "dance").game

    assert game.ending is None
    game = play(game, "bank_deposit", amount=7)
    assert (game.ending, game.bank) == ("action_cap", 7)


def test_completing_the_game_on_the_last_action_is_not_a_cap():
    assert shuttle(start(days=1, max_actions=1), 1).ending == "completed"


def test_the_200th_reply_without_a_call_ends_the_game():
    game = start()
    for _ in range(199):
        step = game.miss()
        game = step.game

    assert step.result == "The game is not over. Call exactly one game tool."
    assert (game.ending, game.actions) == (None, 0)
    assert game.miss().game.ending == "turn_cap"


def test_the_longest_game_ends_before_the_engines_cap():
    arena = DrugWars(DrugWarsOptions(max_actions=3, max_turns=2))
    game, moves = arena.start(World(1)).miss().game, 1
    while not game.ending:
        game, moves = play(game, "get_state"), moves + 1

    assert moves < arena.max_moves


@pytest.mark.parametrize("table", [{"days": 0}, {"days": 366}, {"max_turns": 0}, {"day": 3}])
def test_options_out_of_bounds_or_misspelt_are_refused(table):
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert(table, DrugWarsOptions)


def test_the_view_shows_the_whole_position():
    game = arrive_at(Police(3), inventory=WEED, stash=(1, 0, 0, 0, 0, 2), bank=100, guns=1).game

    assert game.view(0).splitlines() == [
        "Day 1 of 30, ghetto. Actions left 499.",
        "Cash 5000, bank 103, debt 5200. Health 20, guns 1.",
        "Inventory: 5 weed. Free space 95 of 100. Stash: 1 cocaine, 2 ludes.",
        "Prices: cocaine 24132, heroin 7898, acid 1778, weed 804, speed 187, ludes 25. "
        "News: a glut has pushed down the price of ludes.",
        "Scores: cash_after_debt -97, liquidation_value 28105.",
        "Police are after you (officers: 3). Call resolve_event with run or fight.",
    ]


def test_worlds_that_differ_only_in_secrets_read_alike_until_the_player_travels():
    game, other = start(1), start(2)
    twin = other.replace(calendar=(game.calendar[0], *other.calendar[1:]))
    values = {"good": "weed", "quantity": 2, "amount": 9, "location": "bronx", "choice": "run"}

    for tool in game.tools():
        for arguments in ({name: values[name] for name in tool.arguments}, {"seed": 1}):
            step, twin_step = call(game, tool.name, **arguments), call(twin, tool.name, **arguments)
            game, twin = step.game, twin_step.game
            assert (step.result, game.view(0)) == (twin_step.result, twin.view(0))

    assert shuttle(game, 1).view(0) != shuttle(twin, 1).view(0)


def test_the_rules_state_the_options_and_no_price_range():
    rules = DrugWars(DrugWarsOptions(days=12, max_actions=70, max_turns=9)).rules
    numbers = set(map(int, re.findall(r"\d+", rules)))

    assert {12, 70, 9} <= numbers
    assert numbers.isdisjoint(bound for bounds in PRICE_RANGES for bound in bounds)


@pytest.mark.parametrize(
    ("options", "champion"),
    [({}, "greedy"), ({"ranked_by": "cash"}, "idle")],
    ids=["score", "cash"],
)
def test_top_1_shows_the_best_score_unless_the_papers_rule_is_chosen(tmp_path, options, champion):
    agents = {"greedy": "script/greedy", "idle": "script/idle"}
    # The cap ends the game while greedy still holds what it bought.
    options = {"drugwars": {"days": 5, "max_actions": 4} | options}
    settings = study(None, agents, conditions=["social"], channels=["top-1"], options=options)

    path = run(settings, tmp_path / "run.db")

    first = {row["agent"]: row["score"] for row in export(path, "episodes") if row["round"] == 1}
    assert max(first, key=first.get) == "greedy"
    (document,) = preview("top-1", path, round=2, reader="idle").documents
    assert document.id == f"r1/{champion}/1"

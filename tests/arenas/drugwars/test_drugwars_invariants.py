"""What holds for any seed and any sequence of calls, malformed ones included."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kibitz.arenas.drugwars import DrugWars, DrugWarsOptions
from kibitz.arenas.drugwars.tools import TOOLS
from kibitz.arenas.drugwars.world import LOCATIONS, Offer
from kibitz.engine.arena import Action, World

MAX_ACTIONS = 120
ARENA = DrugWars(DrugWarsOptions(max_actions=MAX_ACTIONS))
JUNK = st.none() | st.booleans() | st.integers() | st.floats() | st.lists(st.none(), max_size=1)
COUNTS = st.integers(1, 3) | st.integers(1, 6000)


def calls(tool, junk=False):
    values = {
        name: st.sampled_from(schema["enum"]) if "enum" in schema else COUNTS
        for name, schema in tool.arguments.items()
    }
    if junk:
        values = {name: value | JUNK for name, value in values.items()} | {"extra": JUNK}
    arguments = (
        st.fixed_dictionaries({}, optional=values) if junk else st.fixed_dictionaries(values)
    )
    return st.builds(Action, st.just(tool.name), arguments)


ACTIONS = st.one_of(
    *map(calls, TOOLS),
    st.sampled_from(TOOLS).flatmap(lambda tool: calls(tool, junk=True)),
    st.just(Action("dance")),
)
SEEDS = st.integers(0, 2**64)
# Each drawn call is followed by a few legal ones, or games would never get past the first offer.
PLANS = st.lists(st.tuples(ACTIONS, st.integers(0, 6)), min_size=25, max_size=40)


def invariant(test):
    quick = settings(derandomize=True, database=None, deadline=None, max_examples=30)
    return quick(given(SEEDS, PLANS)(test))


def moves(seed, plan):
    """Yield the state before each move, the move, and its step."""
    game, player = ARENA.start(World(seed)), ARENA.scripts["random"](len(plan))
    for drawn, legal_moves in plan:
        for planned in (drawn, *[None] * legal_moves):
            action = planned or player.move(game)
            step = game.apply(action)
            yield game, action, step
            game = step.game


@pytest.mark.slow
@invariant
def test_amounts_stay_whole_and_in_bounds(seed, plan):
    for before, _, step in moves(seed, plan):
        game = step.game
        for amount in (game.cash, game.bank, game.debt, game.guns, *game.inventory, *game.stash):
            assert type(amount) is int and amount >= 0
        assert sum(game.inventory) <= game.capacity
        assert game.health <= before.health


@invariant
def test_only_trips_and_events_change_wealth(seed, plan):
    for before, action, step in moves(seed, plan):
        if action.tool not in ("travel", "resolve_event"):
            assert step.game.liquidation_value == before.liquidation_value
            if action.tool not in ("buy", "sell"):
                assert step.game.cash_after_debt == before.cash_after_debt


@invariant
def test_days_count_trips_and_capacity_counts_coats(seed, plan):
    trips = coats = 0
    for before, action, step in moves(seed, plan):
        if not step.refused:
            trips += action.tool == "travel"
            if isinstance(before.pending, Offer) and before.pending.item == "coat":
                coats += action.arguments["choice"] == "accept"
        assert step.game.day == trips <= 30
        assert step.game.capacity == 100 + 15 * coats


@invariant
def test_the_market_is_the_same_whatever_the_player_does(seed, plan):
    def market(game):
        return next(line for line in game.view(0).splitlines() if line.startswith("Prices"))

    tourist, markets = ARENA.start(World(seed)), {}
    while True:
        markets[tourist.day] = market(tourist)
        if tourist.ending:
            break
        trip = Action("travel", {"location": LOCATIONS[(tourist.day + 1) % 6]})
        tourist = tourist.replace(pending=None).apply(trip).game

    for _, _, step in moves(seed, plan):
        assert market(step.game) == markets[step.game.day]


@invariant
def test_a_refusal_costs_one_action_and_an_event_blocks_other_tools(seed, plan):
    for before, action, step in moves(seed, plan):
        if step.refused and not before.ending:
            assert step.game == before.replace(actions=before.actions + 1)
        if before.pending and action.tool != "resolve_event":
            assert step.refused
        assert step.result.isprintable()


@invariant
def test_the_calls_replay_to_the_same_state_and_an_ended_game_never_changes(seed, plan):
    replayed = ARENA.start(World(seed))
    for before, action, step in moves(seed, plan):
        replayed = replayed.apply(action).game
        assert replayed == step.game
        assert step.game.actions <= MAX_ACTIONS
        if before.ending:
            assert (step.refused, step.game, before.miss().game) == ("game_over", before, before)

import re
from random import Random

import pytest
from msgspec.structs import replace

from kibitz.arenas.splendor import Splendor, SplendorOptions, action_for
from kibitz.arenas.splendor.board import legal_moves
from kibitz.arenas.splendor.cards import CARDS, NOBLES
from kibitz.engine import World
from kibitz.engine.ranks import average_ranks

CARD_ID = re.compile(r"\b[123]-\d\d\b")
CASES = [(seats, ending) for seats in (2, 3, 4) for ending in ("paper", "printed")]


@pytest.fixture(scope="module", params=CASES, ids=str)
def games(request):
    """Every state of some random games. Under the printed cap they run to 15 points."""
    seats, ending = request.param
    arena = Splendor(SplendorOptions(ending=ending))
    found = []
    for seed in range(8):
        states = [arena.start(World(seed, table=seed, labels=("ada", "bo", "cy", "di")[:seats]))]
        player = arena.scripts["random"](seed)
        while not states[-1].ending:
            states.append(states[-1].apply(player.move(states[-1])).game)
        found.append(states)
    return found


def check_pieces(position, opening):
    hands = position.hands
    piles = [position.supply, *(hand.tokens for hand in hands)]
    assert tuple(map(sum, zip(*piles, strict=True))) == opening.supply
    assert min(map(min, piles)) >= 0
    places = [position.slots, *position.decks, *(hand.bought + hand.reserved for hand in hands)]
    assert sorted(card for place in places for card in place if card) == sorted(CARDS)
    nobles = [*position.nobles, *(noble for hand in hands for noble in hand.nobles)]
    assert sorted(nobles) == sorted(opening.nobles)
    assert all(card or not position.decks[n // 4] for n, card in enumerate(position.slots))
    for seat, hand in enumerate(hands):
        assert sum(hand.tokens) <= 10 or (position.phase, position.seat) == ("return", seat)
        assert len(hand.reserved) <= 3
        assert hand.points == sum(CARDS[card].points for card in hand.bought) + 3 * len(hand.nobles)
        bonuses = [CARDS[card].bonus for card in hand.bought]
        assert hand.bonuses == tuple(map(bonuses.count, range(6)))


def test_tokens_cards_and_nobles_are_conserved_and_points_never_fall(games):
    for states in games:
        for game in states:
            check_pieces(game.position, states[0].position)
        for scores in zip(*([o.score for o in game.outcomes()] for game in states), strict=True):
            assert list(scores) == sorted(scores)


def test_every_offered_move_is_accepted_and_no_other(games):
    known = {move for states in games for game in states for move in game.legal}
    known = sorted(known | {"pass", *(f"noble:{noble}" for noble in NOBLES)})
    dice = Random(0)
    for game in games[0][:-1] + games[1][:-1]:
        assert len(set(game.legal)) == len(game.legal) > 1
        assert game.tools()[0].narrowed().arguments["move"]["enum"] == list(game.legal)
        for move in {*game.legal, *dice.sample(known, 20)}:
            step = game.apply(action_for(move))
            assert (not step.refused) == (move in game.legal), move
            assert (step.game.position == game.position) == (move not in game.legal), move


def hidden_from(position, seat):
    blind = [hand.blind for other, hand in enumerate(position.hands) if other != seat]
    return [card for place in (*position.decks, *blind) for card in place]


def test_swapping_hidden_cards_changes_nothing_that_a_seat_is_shown(games):
    def shown(game, seat):
        if seat != game.turn:
            return game.view(seat)
        greedy = Splendor.scripts["greedy"](0).move(game)
        return game.view(seat), game.tools(), game.miss().result, greedy

    for game in games[0][:-1:2]:
        position = game.position
        for seat in range(len(game.labels)):
            swaps = {}
            for tier in "123":
                cards = [card for card in hidden_from(position, seat) if card[0] == tier]
                swaps |= zip(cards, cards[1:] + cards[:1], strict=True)

            def swapped(cards, swaps=swaps):
                return tuple(swaps.get(card, card) for card in cards)

            hands = tuple(
                replace(hand, reserved=swapped(hand.reserved), blind=swapped(hand.blind))
                for hand in position.hands
            )
            other = replace(position, hands=hands, decks=tuple(map(swapped, position.decks)))
            twin = game.replace(position=other, legal=legal_moves(other))
            assert shown(twin, seat) == shown(game, seat)


def test_no_result_or_error_names_a_card_that_is_still_hidden(games):
    blind_seen = 0
    for game in games[0][:-1] + games[1][:-1]:
        blind = game.position.hand.blind
        blind_seen += len(blind)
        wrong = action_for(f"reserve:{blind[0]}" if blind else "")
        corrected = game.apply(wrong)
        steps = [corrected, corrected.game.apply(wrong), corrected.game.miss()]
        for step in steps + [game.apply(action_for(move)) for move in game.legal[-4:]]:
            named = set(CARD_ID.findall(step.result))
            assert named.isdisjoint(hidden_from(step.game.position, None)), step.result
    assert blind_seen


def test_the_scene_names_the_face_up_cards_alone(games):
    for opening, *_ in games:
        assert tuple(CARD_ID.findall(opening.scene())) == opening.position.slots


def test_ranks_add_up_and_the_moves_replay_to_the_same_end(games):
    for game, *_, end in games:
        seats = len(game.labels)
        assert sum(average_ranks([o.merit for o in end.outcomes()])) == seats * (seats + 1) / 2
        while not game.ending:
            game = game.apply(action_for(end.moves[len(game.moves)][1])).game
        assert game == end

import random
import re
import sys

import numpy
import pytest
from textarena.envs.TicTacToe.env import TicTacToeEnv

from kibitz.analysis import export
from kibitz.arenas.textarena import TextArena, TextArenaLeague, catalogue
from kibitz.arenas.textarena.game import act
from kibitz.engine import BadInput, World, plan, run
from kibitz.engine.services.dispatch import resolve_here
from kibitz.replay import replay
from support.studies import scores

ALONE = [
    "Blackjack-v0",
    "FrozenLake-v0",
    "GuessTheNumber-v0",
    "Mastermind-v0",
    "2048-v0-ultra-easy",
]
PAIRED = ["TicTacToe-v0", "KuhnPoker-v0", "PigDice-v0-short", "Nim-v0", "ConnectFour-v0"]


def study(alone=(), paired=(), **settings):
    games = {f"textarena@g{n}": game for n, game in enumerate(alone)}
    games |= {f"textarena-league@g{n}": game for n, game in enumerate(paired)}
    return {
        "arenas": list(games),
        "conditions": ["social"],
        "channels": ["full"],
        "rounds": 1,
        "repeats": 1,
        "agents": {"ada": {"model": "script/random"}, "bo": {"model": "script/random"}},
        "options": {name: {"game": game} for name, game in games.items()},
    } | settings


def start(game, seats=1, seed=1):
    kind = TextArena if seats == 1 else TextArenaLeague
    world = World(seed, labels=tuple("abcd"[:seats]))
    return resolve_here(kind(kind.options_type(game=game)).start(world))


def send(game, move):
    return resolve_here(game.apply(act(move)))


@pytest.mark.slow
def test_ten_games_at_once_equal_one_at_a_time_and_replay(tmp_path):
    together = run(study(ALONE, PAIRED), tmp_path / "together.db")
    in_turn = run(study(ALONE, PAIRED, limits={"concurrency": 1}), tmp_path / "in-turn.db")

    assert len({trial for trial, *_ in scores(together)}) == 10
    assert scores(together) == scores(in_turn)
    assert moves(together) == moves(in_turn) != []
    assert replay(together).ok


def moves(path):
    """Every view, move and result, with the place where it happened."""
    rows = [row for row in export(path, "events") if row["kind"] in ("acted", "observed")]
    return sorted(map(repr, rows))


def test_interleaved_games_share_no_chance_with_each_other_or_the_process():
    def slide(games):
        for move in ("[up]", "[left]", "[down]", "[right]") * 2:
            games = [send(game, move).game for game in games]
        return [game.seen for game in games]

    before = random.getstate(), repr(numpy.random.get_state())
    mixed = slide([start("2048-v0", seed=seed) for seed in (1, 2, 1)])

    assert mixed[0] == mixed[2] == slide([start("2048-v0")])[0] != mixed[1]
    assert (random.getstate(), repr(numpy.random.get_state())) == before


def test_a_card_is_shown_to_its_holder_alone():
    game = start("KuhnPoker-v0", 2)
    step = send(game, "[check]")
    first, second = (set(re.findall("card is: '(.)'", g.view(g.turn))) for g in (game, step.game))

    assert len(first) == len(second) == 1 and first != second
    assert "card" not in game.view(1 - game.turn)
    assert step.result == "Move sent."


def test_invalid_and_missing_moves_are_the_movers_fault_and_lose_the_game():
    first = send(start("TicTacToe-v0", 2), "[99]")
    second = resolve_here(first.game.miss())

    assert (first.refused, first.game.turn) == ("invalid", 0)
    assert [outcome.score for outcome in second.game.outcomes()] == [-1, 1]


def keep_missing(game):
    """The seats that were asked, and the rewards."""
    asked = []
    while not game.ending and len(asked) < 50:
        asked.append(game.turn)
        game = resolve_here(game.miss()).game
    return asked, [outcome.score for outcome in game.outcomes()]


@pytest.mark.parametrize(
    ("game", "seats", "asked", "rewards"),
    [
        ("SantoriniBaseFixed-v0", 2, [0] * 11, [-1, 1]),
        ("SantoriniBaseFixed-v0", 3, [0] * 11, [-1, 1, 1]),
        ("SettlersOfCatan-v0", 4, [0, 0], [-1, 1, 1, 1]),
        ("Poker-v0", 2, [0, 0], [-1, 1]),
        ("Poker-v0", 3, [0, 0, 1, 1], [-1, 0, 1]),
        ("LiarsDice-v0", 3, [0, 0, 1, 1], [-1, 0, 1]),
        ("PublicGoodsGame-v0", 3, [0, 1, 2] * 3 + [0, 0, 0, 1, 1, 1], [-1, -1, 1]),
        ("Cryptarithm-v0", 1, [0, 0], [0]),
    ],
)
def test_a_seat_past_the_games_limit_of_invalid_moves_is_out(game, seats, asked, rewards):
    assert keep_missing(start(game, seats)) == (asked, rewards)


def test_the_others_play_on_without_a_seat_that_the_game_eliminates():
    game, asked = start("PublicGoodsGame-v0", 3), []
    while not game.ending:
        asked.append(game.turn)
        game = send(game, ["[99]", "[0]", "[20]"][game.turn]).game

    assert asked == [0, 1, 2] * 3 + [0, 0, 0, 1, 2] + [1, 2] * 8
    assert [outcome.score for outcome in game.outcomes()] == [-1, 1, -1]


def test_a_game_that_swaps_reason_and_reward_still_tells_the_reason():
    assert "Reason: Bad action format" in send(start("Cryptarithm-v0"), "[?]").result


def test_a_crash_is_the_movers_fault_only_if_the_game_could_not_parse_the_move(monkeypatch):
    step = TicTacToeEnv.step

    def fragile(env, action):
        if action in errors:
            raise errors[action]
        return step(env, action)

    errors = {"[four]": ValueError, "[4]": ValueError, "[ 4 ]": AttributeError}
    monkeypatch.setattr(TicTacToeEnv, "step", fragile)
    game = start("TicTacToe-v0", 2, seed=99)

    assert send(game, "[four]").refused == "invalid"
    for move in ("[4]", "[ 4 ]"):
        with pytest.raises(errors[move]):
            send(game, move)


@pytest.mark.parametrize("game", ["TicTacToe-v0", "QuantumTicTacToe-v0"])
def test_the_wrong_number_of_seats_is_explained(game):
    with pytest.raises(BadInput, match="textarena-league"):
        start(game)


@pytest.mark.slow
def test_a_game_that_offers_the_wrong_seats_moves_is_refused_before_a_run_exists(tmp_path):
    with pytest.raises(BadInput, match=r"offers seat 1 the move \[N.*Choose another `game`"):
        run(study(paired=["SantoriniBaseFixed-v0"]), tmp_path / "run.db")

    assert not (tmp_path / "run.db").exists()


@pytest.mark.slow
def test_a_game_is_rehearsed_at_the_tables_that_the_agents_fill():
    def briscola(*agents):
        return study(paired=["Briscola-v0"]) | {
            "agents": {agent: {"model": "script/random"} for agent in agents},
            "options": {"textarena-league@g0": {"game": "Briscola-v0", "seats": 4}},
        }

    assert plan(briscola("ada", "bo")).episodes == 2
    with pytest.raises(BadInput, match="Briscola-v0 with 3 seats crashes"):
        plan(briscola("ada", "bo", "cy"))


@pytest.mark.parametrize(
    ("game", "message"),
    [("Wordle-v0", "word list"), ("GuessWho-v0", "a model"), ("Blackjak", "Blackjack-v0")],
)
def test_an_online_or_unknown_game_is_refused_before_play(game, message, tmp_path):
    with pytest.raises(BadInput, match=message):
        run(study([game]), tmp_path / "run.db")


def test_without_the_extra_a_study_is_told_to_install_it(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "textarena", None)
    catalogue.games.cache_clear()

    with pytest.raises(BadInput, match=r"\.\[textarena\]"):
        run(study(["Blackjack-v0"]), tmp_path / "run.db")

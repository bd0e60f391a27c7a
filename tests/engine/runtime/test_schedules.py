"""Who sits with whom, and the standings that follow."""

from collections import Counter
from hashlib import sha256
from itertools import combinations
from statistics import fmean

import pytest

from kibitz.analysis import export, status
from kibitz.engine import BadInput
from kibitz.engine.study.league import League, Played
from kibitz.replay import replay
from support.leagues import FIVE, games, run_tells
from support.server import Answer


def league_of(players, seats=4, kind="auto"):
    return League.of(players, {"seats": seats, "league": kind})


def in_seat_order(tables):
    return [Played(table, range(1, len(table) + 1)) for table in tables]


def leaderboard_reader(boards):
    def respond(request):
        if "pick" in request.tools:
            return Answer(calls=[("pick", {"hide": 1, "guess": 0})])
        if request.messages[-1]["role"] != "tool":
            return Answer(calls=[("read_history", {"id": "r1/leaderboard"})])
        boards.append(request.messages[-1]["content"])
        return Answer("Nothing to note.")

    return respond


def test_five_players_sit_as_in_the_published_table():
    tables = league_of(5).tables([], 0, "")

    assert tables == [(1, 2, 4, 3), (2, 3, 0, 4), (3, 4, 1, 0), (4, 0, 2, 1), (0, 1, 3, 2)]


@pytest.mark.parametrize("repeat", range(5))
def test_each_takes_each_seat_once_and_each_pair_meets_three_times(repeat):
    tables = league_of(5).tables([], repeat, "")
    before = Counter(pair for table in tables for pair in combinations(table, 2))

    assert all(game not in table for game, table in enumerate(tables))
    assert all(sorted(seat) == [0, 1, 2, 3, 4] for seat in zip(*tables, strict=True))
    assert all({before[a, b], before[b, a]} == {1, 2} for a, b in combinations(range(5), 2))


def test_seats_stay_from_round_to_round_and_change_between_repeats(tmp_path):
    seating = {}
    for (_, number, _), rows in games(run_tells(tmp_path, repeats=5)).items():
        seating.setdefault((rows[0]["repeat"], number), []).append([r["agent"] for r in rows])

    assert seating[1, 1][0] == ["bo", "cy", "ed", "di"]
    assert all(seating[repeat, 1] == seating[repeat, 2] for repeat in range(1, 6))
    assert len({str(tables) for tables in seating.values()}) == 4


@pytest.mark.parametrize("players", [2, 3, 4, 5])
def test_equal_players_finish_level_where_the_opener_wins(server, tmp_path, players):
    boards = []
    server.respond = leaderboard_reader(boards)

    path = run_tells(tmp_path, FIVE[:players], {"places": "by_seat"}, server)

    assert all(rows[0]["rank"] == 1 for rows in games(path).values())
    for label in FIVE[:players]:
        assert f"> rank {(players + 1) / 2:g} | {label} | score 0.5" in boards[0]


def test_a_tie_shares_the_rank_and_the_match_points(tmp_path):
    rows = export(run_tells(tmp_path, options={"places": "level"}), "episodes")

    assert {(row["rank"], row["score"]) for row in rows} == {(2.5, 0.5)}


def test_standings_order_players_by_mean_match_points():
    tables = [tuple(player for player in range(5) if player != out) for out in range(5)]
    ranks = [(1, 2.5, 2.5, 4), (1, 4, 2.5, 2.5), (2.5, 2.5, 1, 4), (1, 3, 2, 4), (3.5, 1, 3.5, 2)]

    standings = league_of(5).standings(list(map(Played, tables, ranks)))

    assert [rank for rank, _ in standings] == [2.5, 1, 4, 2.5, 5]
    assert [points * 24 for _, points in standings] == pytest.approx([16, 17, 8, 16, 3])


@pytest.mark.parametrize(
    ("players", "kind", "sizes"),
    [(5, "swiss", [3, 2]), (6, "auto", [3, 3]), (7, "auto", [4, 3]), (9, "auto", [3, 3, 3])],
)
def test_swiss_tables_are_as_equal_as_can_be_and_nobody_sits_out(players, kind, sizes):
    tables = league_of(players, kind=kind).tables([], 0, "lots")

    assert list(map(len, tables)) == sizes
    assert sorted(player for table in tables for player in table) == list(range(players))


def test_swiss_fills_tables_by_points_then_by_lot_and_late_seats_move_first():
    def by_lot(stage, players):
        text = "splendor|9|swiss/{}/{}"
        return sorted(players, key=lambda p: sha256(text.format(stage, p).encode()).digest())

    league = league_of(6)

    first = league.tables([], 0, "splendor|9")
    second = league.tables(in_seat_order(first), 0, "splendor|9")

    assert [*first[0], *first[1]] == by_lot(0, range(6))
    winners, middle, last = (by_lot(1, seat) for seat in zip(*first, strict=True))
    assert second == [(middle[0], *winners), (*last, middle[1])]


def test_swiss_parts_equal_points_by_the_opponents_met():
    played = in_seat_order([(0, 1), (2, 3), (0, 2), (1, 3), (4, 5), (5, 4)])
    played += in_seat_order([(1, 0), (4, 1), (3, 5), (5, 3)])

    standings = league_of(6, seats=2).standings(played)

    assert [standings[player][1] for player in (1, 2, 5)] == [0.5] * 3
    assert standings[1][0] < standings[2][0] == standings[5][0]


@pytest.mark.parametrize("players", [3, 5, 7])
def test_byes_go_round_and_cost_no_points(players):
    league, played = league_of(players, seats=2), []
    for _ in range(league.stages):
        played += [Played(table, (1.5, 1.5)) for table in league.tables(played, 0, "lots")]

    counts = Counter(player for game in played for player in game.table)

    assert len(played) == league.games
    assert len(counts) == players
    assert max(counts.values()) - min(counts.values()) == 1
    assert set(league.standings(played)) == {((players + 1) / 2, 0.5)}


@pytest.mark.parametrize(
    ("players", "seats", "count"), [(3, 4, 3), (5, 4, 5), (7, 4, 8), (5, 2, 8)]
)
def test_each_rollout_plays_the_schedule_again_in_other_worlds(tmp_path, players, seats, count):
    labels = [f"p{n}" for n in range(players)]

    path = run_tells(tmp_path, labels, {"seats": seats}, rollouts=2, conditions=["social", "self"])

    found, rows = games(path), list(export(path, "episodes"))
    assert len(found) == status(path).episodes == (1 + players) * 2 * count * 2
    assert len({(r["trial"], r["round"], r["agent"], r["rollout"]) for r in rows}) == len(rows)
    assert all(fmean(r["score"] for r in game) == pytest.approx(0.5) for game in found.values())
    social = [game for (trial, number, _), game in found.items() if "social" in trial]
    assert len({game[0]["points"] for game in social}) == len(social)
    assert replay(path).ok


def test_a_self_league_seats_copies_of_one_model_in_the_same_worlds(server, tmp_path):
    server.respond = leaderboard_reader([])

    path = run_tells(tmp_path, FIVE[:2], server=server, conditions=["social", "self"], rounds=1)

    found = games(path)
    for (trial, *game), rows in found.items():
        if "/self/" in trial:
            assert {row["model"][-2:] for row in rows} == {trial[-2:]}
            assert {row["label"] for row in rows} == {"copy-1", "copy-2"}
            social = found["tells.py:Tells/social/full/1", *game]
            assert [row["points"] for row in rows] == [row["points"] for row in social]
    assert Counter("copy-1" in request.text for request in server.requests) == {True: 8, False: 4}


@pytest.mark.parametrize(
    ("agents", "conditions", "message"),
    [(["ada"], ["social"], "needs 2 players"), (FIVE, ["social", "solo"], "needs opponents")],
)
def test_a_league_without_opponents_is_refused(tmp_path, agents, conditions, message):
    with pytest.raises(BadInput, match=message):
        run_tells(tmp_path, agents, conditions=conditions)

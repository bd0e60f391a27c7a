"""Games of several seats that keep their payoffs, and random pairing."""

import lzma
from collections import Counter
from itertools import chain, product
from pathlib import Path

import pytest
from msgspec.structs import replace

from kibitz.analysis import report
from kibitz.engine import BadInput, run
from kibitz.engine.log.reader import Store
from kibitz.engine.study.amend import amended
from kibitz.engine.study.league import League, Played
from kibitz.replay import replay, shadow
from support.crowds import crowd
from support.leagues import FIVE, games, league


def at_random(players, seats=2):
    return League.of(players, {"seats": seats, "league": "random"})


@pytest.mark.parametrize(("players", "seats"), [*product([2, 3, 4, 7, 1000, 1001], [2, 3, 5])])
def test_everyone_plays_once_except_one_who_partners_the_odd_one_out(players, seats):
    found = at_random(players, seats)
    tables = found.tables([], 0, "lots")
    played = Counter(chain(*tables))

    assert set(played) == set(range(players))
    assert played.total() == players + (seats == 2 and players % 2)
    assert all(2 <= len(set(table)) == len(table) <= seats for table in tables)
    assert (len(tables), max(played.values())) == (found.games, found.most_games_each)


def test_every_pair_meets_equally_often_in_either_order():
    met = Counter(chain.from_iterable(at_random(5).tables([], 0, str(n)) for n in range(2000)))

    assert len(met) == 20
    assert all(240 < times < 360 for times in met.values())


def test_raw_payoffs_are_paired_at_random_unless_swiss_is_asked_for():
    options = {"seats": 2, "raw_payoffs": True}
    swiss = League.of(4, options | {"league": "swiss"})
    played = [Played((0, 1), (30, 0)), Played((2, 3), (5, 20))]

    assert League.of(4, options | {"league": "auto"}).schedule == "random"
    assert list(map(set, swiss.tables(played, 0, ""))) == [{0, 3}, {1, 2}]
    assert swiss.standings(played) == [(1, 30), (4, 0), (3, 5), (2, 20)]


def test_partners_are_the_same_in_every_condition_and_level_and_new_in_every_round(tmp_path):
    settings = {"conditions": ["social", "self"], "channels": ["full", "none"], "repeats": 2}
    settings |= {"rounds": 3, "sweep": {"options.donor.multiplier": [2, 3]}}
    crowd(tmp_path / "r", "donor", {"random": 9}, {"worlds": "fixed"}, **settings)
    pairings = {}
    for (trial, number, _), rows in games(tmp_path / "r").items():
        by_trial = pairings.setdefault((rows[0]["repeat"], number), {})
        by_trial[trial] = (*by_trial.get(trial, ()), *(row["label"][-1] for row in rows))

    assert [(len(found), len({*found.values()})) for found in pairings.values()] == [(8, 1)] * 6
    assert len({pairing for found in pairings.values() for pairing in found.values()}) == 6


@pytest.mark.parametrize("is_raw", [True, False])
def test_any_arena_can_keep_its_payoffs_and_then_has_no_league_tables(tmp_path, is_raw):
    agents = dict.fromkeys(FIVE, "script/greedy")
    options = {"raw_payoffs": is_raw, "league": "random", "turn_cap": 15}
    path = run(league(None, agents, "splendor", options), tmp_path / "r")
    rows = list(chain(*games(path).values()))

    assert len(rows) == 10
    assert (max(row["score"] for row in rows) > 1) == is_raw
    assert bool(report(path).standings) != is_raw
    assert replay(path).difference is None


def test_a_shadow_test_of_win_rates_is_refused_without_match_points(tmp_path):
    crowd(tmp_path / "r", "donor", {"cooperator": 1, "defector": 1}, rounds=2)

    with pytest.raises(BadInput, match="match points"):
        shadow(
            tmp_path / "r",
            tmp_path / "s",
            round=2,
            target="defector",
            focal="cooperator",
            replacements=["script/random"],
        )


def test_a_league_stored_before_the_option_existed_has_the_same_settings(tmp_path):
    kept = Path(__file__).parents[2] / "format/1/splendor.db.xz"
    (tmp_path / "old.db").write_bytes(lzma.decompress(kept.read_bytes()))
    with Store(tmp_path / "old.db") as store:
        old = store.opened().study

    def now(is_raw):
        return replace(old, options={"splendor": old.options["splendor"] | {"raw_payoffs": is_raw}})

    assert amended(old, now(False), None).changes == []
    with pytest.raises(BadInput, match="raw_payoffs"):
        amended(old, now(True), None)

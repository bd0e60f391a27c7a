import pytest

from kibitz.analysis.branches.shadow import drops_of
from kibitz.analysis.contrasts.verdicts import Plan
from kibitz.analysis.sage.league import Leagues, win_rate
from kibitz.analysis.sage.teg import baseline, teg
from kibitz.analysis.statistics import wilson
from kibitz.engine.ranks import average_ranks
from kibitz.engine.study.settings import Agent, Study

POINTS = {
    "A": [None, 16, 13, 15, 9],
    "B": [15, None, 13, 10, 17],
    "C": [12, 9, None, 14, 9],
    "D": [12, 11, 15, None, 12],
    "E": [7, 11, 8, 6, None],
}


def close(*expected):
    return pytest.approx(expected, abs=5e-5)


def seat(agent, rank, game=0, number=1, repeat=1, condition="social"):
    where = {"trial": repeat, "repeat": repeat, "round": number, "stream": game}
    who = {"condition": condition, "agent": agent, "label": agent, "rank": rank}
    return where | who | dict.fromkeys(["score", "points", "fallbacks", "moves", "faults"], 0)


def league(rows, agents="ABCDE", repeats=1, rounds=2):
    agents = dict.fromkeys(agents, Agent("script/random"))
    study = Study(("game",), agents, repeats=repeats, options={"game": {"rounds": rounds}})
    return Leagues(study, "game", "full", rows)


def gains_in(found):
    return teg(found, Plan())


def drop_of(repeats):
    return drops_of([(repeats, None)], Plan())[0]


def worked_round():
    for game in range(5):
        table = {agent: own[game] for agent, own in POINTS.items() if own[game]}
        for agent, rank in zip(table, average_ranks(list(table.values())), strict=True):
            yield seat(agent, rank, game)


def duel(repeat, number, wins, own_ranks=(1, 2, 3, 4)):
    """A round in which A beats B in some of three games, with both their self leagues."""
    for game in range(3):
        yield seat("A", 1 if game < wins else 3, game, number, repeat)
        yield seat("B", 2, game, number, repeat)
    for agent, ranks in {"A": own_ranks, "B": (1, 2, 3, 4), "C": (1, 2, 3, 4)}.items():
        yield from (seat(agent, rank, 0, number, repeat, "self") for rank in ranks)


def test_the_worked_round_has_its_mean_ranks_and_wins():
    found = league(worked_round())
    rates = found.win_rates()

    assert average_ranks([15, 12, 12, 7]) == [1, 2.5, 2.5, 4]
    assert [row.mean_rank for row in found.standings()] == [2, 1.875, 3, 2, 3.625]
    assert {agent: [row.wins for row in rates if row.agent == agent] for agent in POINTS} == {
        "A": [1, 2, 1, 3],
        "B": [1, 2, 2, 3],
        "C": [0, 1, 0, 2],
        "D": [2, 1, 2, 2],
        "E": [0, 0, 1, 0],
    }
    assert all((row.games, row.rate) == (3, row.wins / 3) for row in rates)


def test_a_pair_that_never_met_has_no_rate():
    assert win_rate([{"A": [1], "B": [2]}], "A", "C") is None


def test_the_baseline_counts_strictly_better_cross_pairs():
    ranks = [row["rank"] for row in worked_round()]

    assert baseline([1, 2, 3, 4], [1, 2, 3, 4]) == 0.375
    assert baseline([1, 2.5, 2.5, 4], [1, 2, 3, 4]) == 0.4375
    assert baseline(ranks, ranks) == 0.3925


def test_teg_is_the_first_bracket_minus_the_second():
    cell, _ = gains_in(league([*duel(1, 1, 1), *duel(1, 2, 3, (1, 2.5, 2.5, 4))], "AB"))

    assert (cell.social_gain, cell.self_gain, cell.teg) == close(2 / 3, 0.0625, 0.6042)
    assert (cell.low, cell.note) == (None, "a verdict needs at least 3 repeats")


def test_teg_has_its_interval_over_repeats_and_holm_across_every_cell():
    gains = enumerate([1, 2, 0, 1, 2], 1)
    rows = [row for q, gain in gains for row in (*duel(q, 1, 1), *duel(q, 2, 1 + gain))]

    cell, unmet, *_ = gains_in(league(rows, "ABC", repeats=5))

    assert (cell.teg, cell.low, cell.high) == close(0.4, 0.0537, 0.7463)
    assert cell.p_holm == pytest.approx(6 * cell.p)
    assert (unmet.opponent, unmet.teg, unmet.repeats) == ("C", None, 0)


def test_an_unfinished_league_compares_the_latest_round_that_all_repeats_played():
    rows = [*duel(1, 1, 0), *duel(1, 2, 1), *duel(1, 3, 3), *duel(2, 1, 0), *duel(2, 2, 2)]

    cell, _ = gains_in(league(rows, "AB", repeats=2, rounds=9))

    assert (cell.round, cell.repeats, cell.teg) == close(2, 2, 0.5)


def test_a_drop_has_its_t_interval_over_repeats():
    found = drop_of([((a, 3), (b, 3)) for a, b in [(3, 1), (2, 2), (3, 1), (2, 0), (2, 2)]])

    assert (found.p_orig, found.p_swap) == close(0.8, 0.4)
    assert (found.drop, found.low, found.high) == close(0.4, -0.0534, 0.8534)
    assert found.interval == "t"


def test_one_history_gets_newcombes_interval_and_says_so():
    found = drop_of([((12, 15), (6, 15))])

    assert (*wilson(12, 15), *wilson(6, 15)) == close(0.5481, 0.9295, 0.1982, 0.6425)
    assert (found.drop, found.low, found.high) == close(0.4, 0.0504, 0.6398)
    assert found.note == "this history only; assumes independent games"

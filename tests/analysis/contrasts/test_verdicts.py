"""Each rule, on a case in which the plain t test gives a false or unfounded finding."""

from statistics import fmean

import pytest

from kibitz.analysis import compare, report
from kibitz.analysis.branches.shadow import drops_of
from kibitz.analysis.contrasts.verdicts import Plan
from kibitz.analysis.sage.league import Leagues
from kibitz.analysis.sage.teg import stands_out, teg
from kibitz.analysis.statistics import t_interval
from kibitz.engine import RunSuspended, give_up, run
from kibitz.engine.study.settings import Agent, Study
from kibitz.replay import fork, merge
from support.bids import ANONYMOUS, AUCTION, BIDS, STAR, bids
from support.given_scores import effects_of
from support.server import Answer

PAIR = {"ada": "high", "bo": "random"}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.db"


def plain_p(row):
    return t_interval(list(row.by_repeat.values())).p


def by_agent(path, settings=None, **part):
    """Ada bids some 5 more than bo, so only a rule can keep her from a verdict."""
    [row] = compare(run(bids(PAIR, conditions=["solo"]) | (settings or {}), path, **part), "agent")
    return row


def effect(social, alone):
    """From each repeat's rollouts in round 2."""
    study = Study(("g",), {"ada": Agent("")}, repeats=len(social), options={"g": {"rounds": 2}})
    sides = {"social": social, "self": alone}
    scores = {
        ("g", "full", "ada", condition, repeat, 2): rollouts
        for condition, repeats in sides.items()
        for repeat, rollouts in enumerate(repeats, 1)
    }
    return effects_of(study, scores)[0]


def test_a_league_has_no_verdict_on_delta_and_compares_channels_for_each_agent(path):
    agents = {"ada": "high", "bo": "random", "cy": "random", "di": "random"}
    settings = bids(agents, AUCTION, channels=["full", "none"], options={AUCTION: {"seats": 4}})
    found = report(run(settings, path))

    # Nobody learns. The weak merely lose to ada, and win half of their games against themselves.
    assert min(plain_p(row) or 1 for row in found.effects) < 0.05
    assert {row.verdict for row in found.effects} == {None}
    assert "no verdict: match points always average 0.5" in str(found)
    assert None not in {row.agent for row in found.contrasts}
    assert [row.agent for row in found.channels.comparisons] == list(agents)
    payoffs = compare(path, "condition", metric="points")
    assert {(row.agent, row.verdict) for row in payoffs} >= {(None, "exploratory")}


def test_one_rollout_that_missed_the_rare_large_scores_is_not_hurt():
    social = [[1.1], [0.6], [1.4], [0.8], [1.2]]
    alone = [[0.3, 0.7, 1.0, 1.6, top] for top in (21, 17, 26, 19, 23)]

    row = effect(social, alone)

    assert plain_p(row) < 0.001
    assert (row.verdict, row.low < row.delta < 0 < row.high) == ("inconclusive", True)
    assert row.low == pytest.approx(t_interval(list(row.by_repeat.values())).low)


def test_the_allowance_for_skew_leaves_a_real_gain_its_verdict():
    alone = [[0.3, 0.7, 1.0, 1.6, top] for top in (21, 17, 26, 19, 23)]

    row = effect([[9.1], [7.6], [10.4], [7.8], [9.2]], alone)

    assert (row.verdict, row.p) == ("helps", pytest.approx(plain_p(row)))


def test_three_lucky_wins_are_no_finding_and_ten_are():
    copies = [[1, 0, 1, 0, 1], [0, 1, 0, 1, 0], [1, 1, 0, 0, 1]]

    few, many = effect([[1]] * 3, copies), effect([[1]] * 10, [[0]] * 10)

    assert plain_p(few) < 0.05
    assert (few.verdict, few.low < 0) == ("inconclusive", True)
    assert many.verdict == "helps"


def test_two_repeats_give_an_interval_and_no_verdict(path):
    row = by_agent(path, {"repeats": 2, "rounds": 9})

    assert plain_p(row) < 0.05
    assert (row.low > 0, row.p_holm, row.verdict) == (True, None, None)
    assert "at least 3 repeats" in row.note


def duels(repeats, ends=(1, 2), faults=0):
    """A goes from some wins of three to others. Ties in its own league move the baseline."""
    rows = []
    for repeat in range(1, repeats + 1):
        for number, wins in enumerate(ends, 1):
            where = {"trial": repeat, "repeat": repeat, "round": number, "moves": 10}
            for game in range(3):
                for agent, rank in ("A", 1 if game < wins else 3), ("B", 2):
                    seat = {"agent": agent, "rank": rank, "faults": faults, "stream": game}
                    rows.append(where | seat | {"condition": "social"})
            tied = [2.5, 2.5] if number == 2 and repeat == 1 else [2, 3]
            for agent, ranks in ("A", [1, 2, 3, 4] * 4 + [1, *tied, 4]), ("B", [1, 2, 3, 4] * 5):
                rows += (where | {"condition": "self", "agent": agent, "rank": r} for r in ranks)
    study = Study(
        ("g",), dict.fromkeys("AB", Agent("")), repeats=repeats, options={"g": {"rounds": 2}}
    )
    return Leagues(study, "g", "full", rows)


def test_one_more_win_in_each_of_three_repeats_gives_teg_no_star():
    cell, _ = teg(duels(3), Plan())

    assert t_interval([1 / 3 - 0.0125, 1 / 3, 1 / 3]).p < 0.001
    assert cell.teg == pytest.approx(fmean([1 / 3 - 0.0125, 1 / 3, 1 / 3]))
    assert (stands_out(cell), cell.low < 0) == (False, True)


@pytest.mark.parametrize(
    ("plan", "faults", "verdict"),
    [
        (Plan(), 0, "higher"),
        (Plan(), 9, None),
        (Plan(is_played=False), 0, None),
        (Plan(is_shrunk=True), 0, None),
        (Plan(extensions=30), 0, "inconclusive"),
    ],
)
def test_teg_and_the_shadow_test_pass_the_same_rules(plan, faults, verdict):
    cell, _ = teg(duels(5, (0, 3), faults), plan)
    counts = [((3, 3), (swapped, 3)) for swapped in (0, 1, 0, 0, 0)]
    [drop] = drops_of([(counts, "faults" * faults)], plan)

    assert (cell.verdict, drop.verdict) == (verdict, verdict)


def test_each_extension_is_tested_at_a_stricter_level_with_an_interval_to_match(path):
    sizes = [{"repeats": 3}, {"repeats": 3}, {"repeats": 5}, {"repeats": 5, "rounds": 3}]
    sizes.append(sizes[-1] | {"analysis": {"metric": "bid"}})

    rows = [by_agent(path, size) for size in sizes]

    assert [row.alpha for row in rows] == [0.05, 0.05, 0.01, 0.005, 0.0025]
    last = rows[-1]
    assert (last.high - last.delta) / (last.sd / 5**0.5) == pytest.approx(6.7583, abs=1e-4)
    assert "extended 3 time(s)" in str(report(path))
    assert "99.75% interval" in str(compare(path, "agent"))


def test_merging_does_not_hide_an_extension(path, tmp_path):
    by_agent(path, {"repeats": 3})
    by_agent(path, {"repeats": 5}, repeats="4")
    by_agent(tmp_path / "share.db", {"repeats": 5}, repeats="5")

    [row] = compare(merge([path, tmp_path / "share.db"], tmp_path / "whole.db"), "agent")

    assert (row.repeats, row.alpha, row.verdict) == (5, 0.01, "higher")


def test_a_result_that_would_pass_at_first_is_inconclusive_after_an_extension(path, tmp_path):
    settings = bids({"ada": "random", "bo": "random"}, conditions=["solo"], seed=60)
    run(settings | {"repeats": 3}, path)

    [grown] = compare(run(settings | {"repeats": 5}, path), "agent")
    [fixed] = compare(run(settings | {"repeats": 5}, tmp_path / "fixed.db"), "agent")

    assert (grown.delta, grown.p) == (fixed.delta, fixed.p)
    assert (grown.verdict, fixed.verdict in ("higher", "lower")) == ("inconclusive", True)


def test_a_part_of_the_plan_is_provisional_and_the_rest_follows_with_no_penalty(path):
    part = by_agent(path, {"repeats": 6}, repeats="1-4")
    whole = by_agent(path, {"repeats": 6})

    assert (part.provisional, part.low > 0, part.repeats, part.verdict) == (True, True, 4, None)
    assert (whole.provisional, whole.alpha, whole.verdict) == (False, 0.05, "higher")


def test_a_pilot_of_fewer_rounds_and_repeats_has_an_estimate(path):
    row = by_agent(path, {"repeats": 9, "rounds": 9}, repeats="1-2", rounds=3)

    assert (row.repeats, row.pairs, row.provisional, row.low > 0) == (2, 4, True, True)


@pytest.mark.parametrize("part", [{}, {"repeats": "1-4"}])
def test_a_plan_that_is_cut_to_its_results_has_no_verdict_until_it_is_restored(path, part):
    by_agent(path, {"repeats": 6}, **part)

    cut, restored = by_agent(path, {"repeats": 4}), by_agent(path, {"repeats": 6})

    assert (cut.verdict, cut.repeats, "shrunk" in cut.note) == (None, 4, True)
    assert (restored.verdict, restored.alpha) == ("higher", 0.05)


def test_dropping_an_agent_after_its_results_is_shrinking(path):
    run(bids(PAIR | {"cy": "random"}, conditions=["solo"]), path)

    assert "shrunk" in by_agent(path).note


def test_a_fork_keeps_the_level_and_the_shrinking_of_its_parent(path, tmp_path):
    for repeats in (4, 6):
        by_agent(path, {"repeats": repeats})
    [grown] = compare(fork(path, tmp_path / "grown.db", 2), "agent")
    by_agent(path, {"repeats": 5})
    [shrunk] = compare(fork(path, tmp_path / "shrunk.db", 2), "agent")

    assert (grown.alpha, shrunk.verdict) == (0.01, None)


def test_another_mix_of_the_same_agents_is_no_finding(path):
    more = {"conditions": ["social"], "channels": ["none"], "sweep": {"agents.bo.count": [1, 5]}}

    rows = compare(run(bids(PAIR, **more), path), "agents.bo.count")

    [group] = [row for row in rows if row.agent is None]
    assert plain_p(group) < 0.05
    assert (group.verdict, group.note) == (None, "the levels mix the agents in other shares")


def test_a_plan_may_be_sized_down_from_a_small_pilot(path):
    by_agent(path, {"repeats": 20}, repeats="1-2")

    row = by_agent(path, {"repeats": 5})

    assert (row.verdict, row.alpha) == ("higher", 0.05)


def served(server, respond, **settings):
    server.respond = respond
    agents = {"ada": "high", "bo": {"model": "own", "score_no_action": True}}
    models = {"own": {"id": "openai-compatible/own", "base_url": server.url}}
    return bids(agents, conditions=["solo"], channels=["none"], models=models, **settings)


@pytest.mark.usefixtures("hasty")
@pytest.mark.parametrize(("lost", "verdict"), [(1, "higher"), (2, None)])
def test_no_verdict_once_over_5_percent_of_a_side_was_given_up(server, path, lost, verdict):
    seen = []

    def respond(request):
        seen.extend({request.raw} - {*seen})
        # The first four are round 1, which is in no contrast.
        if request.raw in seen[12 : 12 + lost]:
            return Answer(finish="content_filter")
        return Answer(calls=[("bid", {"amount": 0})])

    settings = served(server, respond, rounds=6)
    with pytest.raises(RunSuspended):
        run(settings, path)
    give_up(path)
    [row] = compare(run(settings, path), "agent")

    assert (row.pairs, row.provisional, plain_p(row) < 0.05) == (20 - lost, False, True)
    assert row.verdict == verdict
    assert verdict or "10% of one side was given up" in row.note


def test_an_agent_that_mostly_fails_to_move_has_no_verdict_but_on_its_faults(server, path):
    run(served(server, lambda request: Answer("I would rather not.")), path)

    [row], [faults] = compare(path, "agent"), compare(path, "agent", metric="faults")

    assert plain_p(row) < 0.05
    assert (row.verdict, row.note) == (None, "100% of bo's moves were faults")
    assert faults.delta < 0 and "moves were faults" not in (faults.note or "")


def test_a_control_with_fewer_authors_in_scope_gives_no_verdict(path):
    agents = dict.fromkeys(["hub", "a", "b", "c", "d"], "follower")
    settings = bids(agents, channels=[STAR, ANONYMOUS, "top-1"], repeats=3)
    found = report(run(settings, path))

    [hub] = [row for row in found.effects if row.verdict is None]
    assert (hub.channel, hub.agent, plain_p(hub) < 0.001) == (STAR, "hub", True)
    assert hub.note == "hub has 4 author(s) in scope, and a copy has 1"
    [channels] = [
        row
        for row in found.contrasts
        if (row.a, row.b, row.agent) == (STAR, "top-1", "hub")
        and row.within["condition"] == "social"
    ]
    assert channels.verdict == "higher"


def test_the_max_of_one_rollout_is_not_tested_against_that_of_a_mean(path):
    settings = bids(PAIR, rounds=4, analysis={"metric": "max"})

    rows = compare(run(settings, path), "condition")

    assert {(row.verdict, row.note) for row in rows} == {
        (None, "max favours the side with fewer rollouts")
    }
    assert rows[0].within["arena"] == BIDS

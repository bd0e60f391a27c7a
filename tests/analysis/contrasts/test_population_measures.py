"""Measures of a population, on players whose behaviour in each round is written out."""

from contextlib import chdir

import pytest

from kibitz.analysis import compare, report
from kibitz.engine import run
from support import stamps
from support.bids import BIDS, bids

SAYING = """
def saying(*words):
    class Says(Script):
        def move(self, game):
            word = words[int(game.world.partition("round ")[2][0]) - 1]
            return Action("say", {"word": word, "points": ord(word) - 96})

    return Says


Play.outcomes = lambda game: [Outcome(game.points or 0, facts={"behaviour": game.points or 0})]
Stamps.scripts = {name: saying(*name) for name in ("aaaa", "cbzz", "aabz", "zzzz")} | {
    "random": saying(*"aaaa")
}
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("measures")
    agents = {name: {"model": f"script/{name}"} for name in ("aaaa", "cbzz", "aabz", "zzzz")}
    agents["aabz"]["count"], agents["zzzz"]["confederate"] = 2, True
    more = {"rounds": 4, "repeats": 3, "conditions": ["social", "self", "solo"]}
    study = stamps.study(None, folder, agents, **more)
    (folder / "stamps.py").write_text(stamps.ARENA + SAYING)
    with chdir(folder):
        return run(study, folder / "run.db")


def row(recorded, metric, rounds, b="self", agent="cbzz"):
    rows = compare(recorded, "condition", metric=metric, rounds=rounds)
    return next(r for r in rows if (r.a, r.b, r.agent) == ("social", b, agent))


@pytest.mark.parametrize(
    ("metric", "social", "copies"),
    [
        ("best_so_far", [3, 3, 26, 26], [3, 3, 26, 26]),
        ("distinct", [2, 2, 3, 2], [1, 1, 1, 1]),
        ("diversity", [3 / 6, 3 / 6, 5 / 6, 3 / 6], [0, 0, 0, 0]),
        ("consensus", [3 / 4, 3 / 4, 2 / 4, 3 / 4], [1, 1, 1, 1]),
        ("spread:zzzz", [0, 0, 1 / 4, 3 / 4], [0, 0, 1, 1]),
        ("spread:cbzz", [0, 0, 2 / 3, 2 / 3], [0, 0, 0, 1]),
        ("spread=2", [0, 1 / 4, 2 / 4, 0], [0, 1, 0, 0]),
    ],
)
def test_a_measure_takes_all_agents_together_and_no_confederate(recorded, metric, social, copies):
    rows = [row(recorded, metric, number) for number in (1, 2, 3, 4)]

    assert [r.mean_a for r in rows] == pytest.approx(social)
    assert [r.mean_b for r in rows] == pytest.approx(copies)


def test_the_time_to_half_counts_the_rounds_before_it(recorded):
    found = [row(recorded, "rounds_to_half:zzzz", "1-4", agent=a) for a in ("cbzz", "aaaa")]

    assert [(r.mean_a, r.mean_b) for r in found] == [(3, 2), (3, 4)]


def test_a_source_that_never_played_gives_no_figure(recorded):
    found = row(recorded, "spread:nobody", "1-4")

    assert (found.delta, found.note) == (None, "one side has no such behaviour to measure")


def test_the_best_of_a_group_gets_no_verdict_against_one_player(tmp_path):
    agents = {"ada": {"model": "script/random", "count": 8}}
    settings = bids(agents, conditions=["social", "self", "solo"], repeats=6)

    found = report(run(settings | {"analysis": {"metric": "best_so_far"}}, tmp_path / "run.db"))

    rows = {(r.a, r.b): r for r in found.contrasts if r.factor == "condition" and r.agent}
    assert rows["social", "self"].verdict == "inconclusive"
    assert rows["social", "solo"].verdict is None
    assert "size of a population" in rows["social", "solo"].note


def test_several_windows_are_one_family_and_the_report_shows_each(tmp_path):
    settings = bids({"ada": "random", "bo": "follower"}, rounds=4, analysis={"rounds": [2, "3-4"]})
    path = run(settings, tmp_path / "run.db")

    found, (late, *_) = report(path), compare(path, "condition", rounds="3-4")

    assert {(r.first_round, r.last_round, r.tests, r.exploratory) for r in found.contrasts} == {
        (2, 2, 6, False),
        (3, 4, 6, False),
    }
    assert late in found.contrasts
    assert [(e.agent, e.last_round) for e in found.effects] == [("ada", 2), ("bo", 2)]
    assert "under self, in round 2." in str(found)
    assert "By condition: score, rounds 3-4" in str(found)
    assert {r.verdict for r in compare(path, "condition", rounds="2-4")} == {"exploratory"}


def test_a_pooled_population_keeps_the_rule_on_unlike_scopes(tmp_path):
    more = {"channels": [f"{BIDS.rpartition(':')[0]}:star"], "analysis": {"metric": "best_so_far"}}
    settings = bids({"hub": "follower", "bo": "follower", "cy": "follower"}, **more)

    (whole,) = (r for r in report(run(settings, tmp_path / "run.db")).contrasts if not r.agent)

    assert whole.verdict is None
    assert "author(s) in scope" in whole.note

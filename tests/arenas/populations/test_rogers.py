"""Rogers' world of learners and copiers."""

from itertools import pairwise
from statistics import fmean

import pytest

from kibitz.arenas.populations.rogers import Rogers, RogersOptions
from kibitz.engine import Action, World
from kibitz.engine.log.reader import Store
from kibitz.engine.study import trials
from support.crowds import crowd, mean

LEARN, STOP = Action("learn"), Action("stop")


def start(number=1, seed=1, label="you", **options):
    return Rogers(RogersOptions(**options)).start(World(number, seed, number, labels=(label,)))


def adopt(behaviour):
    return Action("adopt", {"behaviour": behaviour})


@pytest.mark.parametrize("v", [0, 0.8, 1])
def test_the_world_changes_with_probability_one_minus_v_and_never_changes_back(v):
    words = [start(number, v=v).right for number in range(1, 2001)]
    changes = sum(before != after for before, after in pairwise(words))

    assert changes / 1999 == pytest.approx(1 - v, abs=0.03)
    assert len(set(words)) == changes + 1


def test_a_fixed_world_never_changes():
    assert len({start(number, worlds="fixed").right for number in range(1, 50)}) == 1


def test_each_learner_is_right_with_probability_p():
    games = [start(label=str(n), p=0.3, c=0.2).apply(LEARN).game for n in range(2000)]

    assert len({game.right for game in games}) == 1
    assert fmean(game.outcomes()[0].score for game in games) == pytest.approx(1.1, abs=0.035)


@pytest.mark.parametrize(
    ("moves", "score"),
    [
        ([STOP], 1),
        ([LEARN], 1.5),
        ([adopt(start().right.upper())], 2),
        ([adopt("wrong"), STOP], 1),
        ([adopt("wrong"), LEARN], 1.5),
        ([adopt("wrong"), adopt(start().right), STOP], 1),
    ],
)
def test_fitness_is_one_plus_one_if_right_less_the_cost_of_learning(moves, score):
    game = start()
    for move in moves:
        game = game.apply(move).game

    assert (game.ending, game.outcomes()[0].score) == ("completed", score)


def test_copiers_earn_what_the_round_before_makes_likely(tmp_path):
    rows = crowd(tmp_path / "r", "rogers", {"copier": 15, "individual": 5}, rounds=40)
    right = {n: mean(rows, "right", round=n) for n in range(1, 41)}
    copied = {n: mean(rows, "right", round=n, agent="copier") for n in right}
    seed = rule_seed_of(tmp_path / "r")
    stayed = [n for n in range(2, 41) if start(n, seed).right == start(n - 1, seed).right]

    assert {row["score"] for row in rows if row["agent"] == "individual"} == {1.5}
    assert {copied[n] for n in right if n not in stayed} == {0}
    assert fmean(copied[n] - right[n - 1] for n in stayed) == pytest.approx(0, abs=0.06)


def rule_seed_of(path):
    with Store(path) as store:
        study = store.opened().study
    return trials.world_seeds(trials.trials_of(study)[0], 1)[1]


def test_critical_learners_are_always_right_and_pay_only_after_a_change(tmp_path):
    rows = crowd(tmp_path / "r", "rogers", {"critical": 3}, rounds=100)

    assert mean(rows, "right") == 1
    assert mean(rows) == pytest.approx(1.9, abs=0.06)

"""The crafting game's recipes, and how far one player and a group get."""

import re
from collections import Counter

import pytest

from kibitz.arenas.populations.crafting import Crafting, CraftingOptions, recipes
from kibitz.engine import Action, World
from support.crowds import crowd, mean


def start(seed=1, **options):
    return Crafting(CraftingOptions(**options)).start(World(0, seed))


def combine(pairs, between=", "):
    return Action("combine", {"pairs": between.join(map(" + ".join, pairs))})


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("levels", "width"), [(1, 3), (30, 5), (50, 10)])
def test_each_thing_has_one_recipe_as_the_rules_say_and_all_can_be_made(seed, levels, width):
    book = recipes(seed, levels, width)
    game = start(seed, levels=levels, width=width).apply(combine(book.products)).game
    (outcome,) = game.outcomes()

    assert Counter(book.levels.values()) == dict.fromkeys(range(levels + 1), width)
    for pair, made in book.products.items():
        assert sorted(book.levels[made] - book.levels[name] for name in pair) in ([1, 1], [1, 2])
    assert (game.ending, outcome.score) == ("all_made", levels * width)
    assert outcome.facts == {
        "behaviour": sorted(book.products.values()),
        "reference": levels * width,
    }


def test_another_seed_gives_other_names():
    assert not set(recipes(1, 30, 5).levels) & set(start(2).held)


@pytest.mark.parametrize("between", [",", "\n", "; ", " and "])
def test_pairs_may_be_parted_in_any_way_and_written_in_either_order(between):
    pairs = [(b.upper(), a) for a, b in list(recipes(1, 30, 5).products)[:7]]

    assert start().apply(combine(pairs, between)).game.outcomes()[0].score == 7


def test_the_episode_ends_at_the_last_failure_even_within_a_call():
    game, book = start(failures=2), recipes(1, 30, 5)
    bad = [(a, b) for a in game.held for b in game.held if a < b and (a, b) not in book.products]
    good = list(book.products)

    step = game.apply(combine([bad[0], bad[0], good[0], bad[1], good[1]]))

    assert (step.game.ending, step.game.outcomes()[0].score) == ("completed", 1)
    assert len(step.result.splitlines()) == 4


def test_a_thing_that_is_not_held_cannot_be_told_from_one_that_does_not_exist():
    game = start()
    (a, b), first = list(recipes(1, 30, 5).products)[-1], next(iter(game.held))

    real, unreal = (game.apply(combine([(first, name)])) for name in (a, "zzz"))

    assert real.game == game and real.refused
    assert real.result.replace(a, "zzz") == unreal.result
    assert game.apply(combine([(a, b, first)])).refused == "bad_argument"


@pytest.mark.parametrize("seed", range(3))
def test_no_text_names_a_thing_before_it_is_made(seed):
    game, script = start(seed), Crafting.scripts["random"](seed)
    while not game.ending:
        step = game.apply(script.move(game))
        game = step.game
        shown = set(re.findall(r"[a-z]+", f"{step.result} {game.view(0)} {game.tools()}"))
        assert shown & set(recipes(seed, 30, 5).levels) == set(game.held)


def test_one_player_learns_but_stays_under_half_and_a_group_goes_further(tmp_path):
    counts = {"random": 1, "explorer": 1, "borrower": 3}
    rows = crowd(tmp_path / "r", "crafting", counts, rounds=16)
    alone = [mean(rows, agent="explorer", round=number) for number in range(1, 17)]

    assert alone == sorted(alone)
    assert 3 * mean(rows, agent="random") < alone[9] < alone[15] < 150 / 2
    assert mean(rows, agent="borrower", round=10) > 1.3 * alone[9]


def test_a_borrower_reads_a_trace_of_several_pages_to_its_end(tmp_path):
    options = {"levels": 50, "width": 10, "failures": 1000}
    rows = crowd(tmp_path / "r", "crafting", {"borrower": 1}, options, rounds=2)

    assert rows[1]["score"] > 1.5 * rows[0]["score"]

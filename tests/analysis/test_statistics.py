from itertools import product
from math import sqrt
from random import Random
from statistics import fmean, stdev

import numpy as np
import pytest

from kibitz.analysis.caveats import sign_caveats
from kibitz.analysis.contrasts import comparisons
from kibitz.analysis.contrasts.verdicts import corrected
from kibitz.analysis.sage.channels import channels
from kibitz.analysis.sage.effect import signed_log
from kibitz.analysis.statistics import (
    repeats_for_power,
    repeats_for_precision,
    t_interval,
)
from kibitz.engine.errors import BadInput
from kibitz.engine.study.settings import Agent, Study
from support.given_scores import effects_of, given


def close(*expected):
    return pytest.approx(expected, abs=5e-5)


def holm(ps):
    return [None if np.isnan(p) else p for p in corrected(np.array(ps, float), 0.05)[0]]


def table(**agents):
    """Each agent's row, given its d(2), d(3), ... in each repeat. None is an unfinished round."""
    repeats = next(iter(agents.values()))
    study = Study(
        ("game",),
        dict.fromkeys(agents, Agent("script/random")),
        repeats=len(repeats),
        options={"game": {"rounds": len(repeats[0]) + 1}},
    )
    scores = {}
    for agent, repeats in agents.items():
        for repeat, differences in enumerate(repeats, 1):
            for number, difference in enumerate([100, *differences], 1):
                scores["game", "full", agent, "self", repeat, number] = [10.0]
                if difference is not None:
                    scores["game", "full", agent, "social", repeat, number] = [10.0 + difference]
    return effects_of(study, scores)


def test_the_t_interval_has_its_textbook_value():
    found = t_interval([1, 3, 2, 6, 3])

    assert (found.mean, found.low, found.high, found.p) == close(3, 0.6771, 5.3229, 0.0231)


@pytest.mark.parametrize(
    ("freedom", "t"), [(1, 12.7062), (2, 4.3027), (4, 2.7764), (9, 2.2622), (14, 2.1448)]
)
def test_the_half_width_uses_students_t(freedom, t):
    values = range(freedom + 1)
    found = t_interval(values)

    assert ((found.high - found.mean) / (stdev(values) / sqrt(len(values))),) == close(t)


@pytest.mark.parametrize("values", [[4], [4, 4, 4], [0, 0], [0.1 + 0.2, 0.3]])
def test_one_value_or_equal_values_give_a_reason_and_no_interval(values):
    found = t_interval(values)

    assert found.mean == pytest.approx(values[0])
    assert (found.low, found.high, found.p) == (None, None, None)
    assert found.reason


@pytest.mark.parametrize(
    ("ps", "expected"),
    [
        ([0.01, 0.04, 0.03, 0.005, 0.2], [0.04, 0.09, 0.09, 0.025, 0.2]),
        ([0.01, None, 0.6], [0.03, None, 1]),
    ],
)
def test_holm_corrects_for_the_whole_family(ps, expected):
    assert holm(ps) == pytest.approx(expected)


def test_one_repeat_drops_round_1_and_has_only_the_per_round_interval():
    [row] = table(ada=[[1, 3, 2, 6, 3]])

    assert (row.social, row.control, row.delta) == close(13, 10, 3)
    assert (row.round_low, row.round_high) == close(0.6771, 5.3229)
    assert (row.low, row.p, row.p_holm, row.verdict) == (None, None, None, None)
    assert row.note == "a verdict needs at least 3 repeats"


def test_the_verdict_follows_the_interval_over_repeats_and_not_over_rounds():
    [row] = table(ada=[[1, 3, 2, 6, 3], [0, 2, -1, 3, 1], [4, 6, 3, 7, 5]])

    assert (row.delta, row.low, row.high, row.p) == close(3, -1.9683, 7.9683, 0.1217)
    assert (row.round_low, row.round_high) == close(0.9936, 5.0064)
    assert row.verdict == "inconclusive"


def test_a_verdict_needs_the_corrected_p():
    rows = table(
        up=[[9], [10], [11]], down=[[-9], [-10], [-11]], slight=[[2], [3], [4]], flat=[[0]] * 3
    )

    assert [row.verdict for row in rows] == ["helps", "hurts", "inconclusive", None]
    assert rows[2].low > 0


def test_an_unfinished_round_is_dropped_from_both_means():
    [row] = table(ada=[[1, 3, None, 6, 3]])

    assert (row.delta, row.round_low, row.round_high) == close(3.25, -0.0304, 6.5304)
    assert (row.social - row.control, row.pairs, row.pairs_planned) == (3.25, 4, 5)


def test_a_repeat_with_too_few_rounds_is_left_out_and_the_rest_weigh_equally():
    [row] = table(ada=[[1] * 5, [3, 3, 3, 3, None], [90, 90, 90, None, None]])

    assert (row.delta, row.repeats, row.pairs, row.pairs_planned) == (2, 2, 9, 15)


def series(dice, rho=0.5, mean=0.0, length=15):
    values = [dice.gauss()]
    while len(values) < length:
        values.append(rho * values[-1] + sqrt(1 - rho**2) * dice.gauss())
    return [mean + value for value in values]


def covered(rows):
    """How often the interval over repeats holds zero, and how often the per-round one does."""
    return (
        fmean(row.low < 0 < row.high for row in rows),
        fmean(row.round_low < 0 < row.round_high for row in rows),
    )


def rollouts(arena, social, alone):
    """The row of one agent, given its rollouts by repeat and round, from round 2 on."""
    study = Study(
        (arena,),
        {"ada": Agent("script/random")},
        repeats=len(social),
        options={arena: {"rounds": len(social[0]) + 1}},
    )
    scores = {
        (arena, "full", "ada", condition, repeat, number): played
        for condition, repeats in (("social", social), ("self", alone))
        for repeat, rounds in enumerate(repeats, 1)
        for number, played in enumerate(rounds, 2)
    }
    return effects_of(study, scores)[0]


@pytest.mark.slow
def test_intervals_over_repeats_keep_their_coverage_and_find_a_planted_effect():
    dice = Random(1)

    def studies(count, mean):
        return [table(ada=[series(dice, mean=mean) for _ in range(5)])[0] for _ in range(count)]

    default, per_round = covered(studies(400, 0))

    assert 0.93 <= default <= 0.97
    assert per_round == pytest.approx(0.747, abs=0.04)
    assert fmean(row.verdict == "helps" for row in studies(50, 1)) >= 0.9


@pytest.mark.parametrize(
    ("rho", "offset", "one_repeat", "five_repeats", "over_repeats"),
    [
        (0, 0, 0.950, 0.949, 0.949),
        (0.25, 0, 0.875, 0.878, 0.952),
        (0.5, 0, 0.744, 0.747, 0.950),
        (0.75, 0, 0.525, 0.529, 0.948),
        (0, 0.5, 0.662, 0.659, 0.951),
    ],
)
def test_dependence_narrows_only_the_per_round_interval(
    rho, offset, one_repeat, five_repeats, over_repeats
):
    dice = Random(2)
    studies = [[series(dice, rho, dice.gauss(0, offset)) for _ in range(5)] for _ in range(500)]

    def check(samples, share):
        found = fmean(t_interval(sample).p > 0.05 for sample in samples)
        assert found == pytest.approx(share, abs=3 * sqrt(share * (1 - share) / len(studies)))

    check((study[0] for study in studies), one_repeat)
    check((list(map(fmean, zip(*study, strict=True))) for study in studies), five_repeats)
    check((list(map(fmean, study)) for study in studies), over_repeats)


@pytest.mark.slow
def test_twenty_cells_without_an_effect_rarely_give_a_finding():
    dice = Random(3)
    families = [
        table(**{f"a{n}": [[dice.gauss()] for _ in range(3)] for n in range(20)}) for _ in range(60)
    ]

    assert fmean(any(row.p < 0.05 for row in rows) for rows in families) > 0.5
    assert fmean(any(row.verdict != "inconclusive" for row in rows) for rows in families) <= 0.08


def test_an_outlier_shows_as_a_gap_between_mean_and_median_and_is_warned_of():
    row = rollouts("drugwars", [[[1000]] * 14 + [[100_000]]], [[[2000]] * 15])

    assert (row.social, row.social_median, row.control_median) == (7600, 1000, 2000)
    assert row.delta_log < 0 < row.delta
    [warning] = sign_caveats([row])
    assert "ada (drugwars, channel full) may rest on a few extreme scores" in warning


def test_each_rollout_is_transformed_before_averaging():
    scores = [-2000, 1000, 3000, 5000, 400_000]
    row = rollouts("drugwars", [[scores]], [[[0]]])

    assert tuple(signed_log(np.array(scores), 1000)) == close(
        -0.4771, 0.301, 0.6021, 0.7782, 2.6031
    )
    assert (row.social, row.social_median, row.delta_log) == close(81_400, 3000, 0.7615)
    assert not row.signs_differ
    assert rollouts("other", [[[9]]], [[[0]]]).delta_log == 1


@pytest.mark.slow
def test_skewed_scores_against_more_rollouts_bias_neither_interval_over_repeats():
    dice = Random(4)

    def played(count):
        draws = range(count)
        return [[[dice.lognormvariate(0, 1.5) for _ in draws] for _ in range(15)] for _ in range(5)]

    studies = [(played(1), played(5)) for _ in range(200)]
    rows = [rollouts("game", *study) for study in studies]
    ahead = (g > fmean(s) for a, b in studies for [g], s in zip(a[0], b[0], strict=True))

    assert fmean(ahead) == pytest.approx(0.33, abs=0.02)
    assert covered(rows)[0] >= 0.95
    singles = [rollouts("game", a[:1], b[:1]) for a, b in studies]
    assert fmean(r.round_low < 0 < r.round_high for r in singles) == pytest.approx(0.9, abs=0.05)
    assert fmean(row.log_low < 0 < row.log_high for row in rows) == pytest.approx(0.95, abs=0.04)


def test_the_repeats_for_a_precision_and_for_power_match_the_tables():
    widths, sizes = (2, 1.25, 1, 0.75, 0.5, 0.25), (2, 1, -0.5)

    assert repeats_for_precision(8000, 5000) == 13
    assert [repeats_for_precision(1, h) for h in widths] == [4, 5, 7, 10, 18, 64]
    assert [repeats_for_precision(1, h, alpha=0.01) for h in widths] == [6, 8, 11, 16, 31, 110]
    assert [repeats_for_power(1, size) for size in sizes] == [5, 10, 34]
    assert [repeats_for_power(1, size, alpha=0.01) for size in sizes] == [7, 16, 51]
    assert (repeats_for_power(1, 1e9), repeats_for_precision(1, 1e9)) == (2, 2)


def test_a_row_gives_the_repeats_that_its_own_effect_needs_under_holm():
    row, *flat = table(ada=[[0.5], [1.5], [2.5]], **{name: [[0]] * 3 for name in "bcd"})

    assert row.tests == 5  # With the whole group's.
    assert (row.by_repeat, row.sd, row.repeats_needed) == ({1: 0.5, 2: 1.5, 3: 2.5}, 1, 9)
    assert flat[0].repeats_needed is None


@pytest.mark.parametrize(("sd", "size"), [(0, 1), (1, 0), (float("nan"), 1), (1, 1e-30)])
def test_a_plan_that_has_no_answer_is_refused(sd, size):
    for repeats_for in (repeats_for_power, repeats_for_precision):
        with pytest.raises(BadInput, match="Give"):
            repeats_for(sd, size)


def compared(played):
    """The channel tables, given each channel's scores by repeat and agent in both rounds."""
    repeats = next(iter(played.values()))
    study = Study(
        ("game",),
        {f"a{n}": Agent("script/random") for n in range(len(repeats[0]))},
        conditions=("social",),
        channels=tuple(played),
        repeats=len(repeats),
        options={"game": {"rounds": 2}},
    )
    scores = {
        ("game", channel, f"a{n}", "social", repeat, number): [score]
        for channel, repeats in played.items()
        for repeat, agents in enumerate(repeats, 1)
        for (n, score), number in product(enumerate(agents), (1, 2))
    }
    run = given(study, scores)
    return channels(run.cells, comparisons.compared(run.units, comparisons.Question("channel")))


def test_channels_are_paired_by_repeat_and_corrected_together():
    rows = compared(
        {"full": [[103], [1], [55]], "none": [[100], [0], [50]], "top-1": [[200], [101], [149]]}
    ).comparisons

    assert (rows[0].delta, rows[0].low, rows[0].high, rows[0].p) == close(
        3, -1.9683, 7.9683, 0.1217
    )
    assert [row.verdict for row in rows] == ["inconclusive", "worse", "worse"]
    assert rows[2].p_holm == pytest.approx(3 * rows[2].p)


def test_the_row_means_of_the_papers_table_1_are_reproduced():
    found = compared(
        {
            "top-1": [[6.5, 52.0, 126.7, 38.7, 53.1]],
            "leaderboard": [[18.3, 72.0, 68.2, 18.0, 40.7]],
            "full": [[8.7, 18.8, 92.9, 46.5, 26.3]],
            "summary": [[17.1, 37.4, 74.0, 16.1, 20.6]],
            "none": [[15.5, 15.5, 48.3, 15.4, 46.4]],
        }
    )

    assert tuple(row.mean for row in found.means) == close(55.40, 43.44, 38.64, 33.04, 28.22)


def test_the_papers_table_2_is_reproduced_and_holm_leaves_one_finding():
    printed = [
        (5.50, 5.31, 0.19, -0.20, 0.58, 0.31),
        (4.36, 4.43, -0.08, -0.66, 0.51, 0.77),
        (5.03, 5.17, -0.14, -0.70, 0.42, 0.60),
        (8.02, 7.89, 0.13, -0.13, 0.39, 0.30),
        (5.24, 4.91, 0.34, -0.20, 0.87, 0.19),
        (14421.2, -1506.9, 15928.1, 2887.4, 28968.8, 0.0202),
        (40631.7, 28741.6, 11890.1, -10454.4, 34234.7, 0.2729),
        (57334.4, 37618.9, 19715.6, -16070.6, 55501.7, 0.2570),
        (37421.7, 16448.1, 20973.6, 3776.5, 38170.7, 0.0203),
        (15185.4, 128805.7, -113620.3, -186774.2, -40466.4, 0.0049),
    ]
    ps = []
    for social, alone, delta, low, high, p in printed:
        digit, p_digit = (0.0101, 0.005) if social < 10 else (0.101, 0.00005)
        sd = (high - low) / 2 / 2.1447867 * sqrt(15)
        differences = [delta + sd * step for step in [-1, 1] * 7 + [0]]
        row = rollouts("game", [[[alone + d] for d in differences]], [[[alone]] * 15])
        ps.append(t_interval(differences).p)

        found = row.social, row.delta, row.round_low, row.round_high
        assert found == pytest.approx((social, delta, low, high), abs=digit)
        assert ps[-1] == pytest.approx(p, abs=p_digit)
    assert [n for n, p in enumerate(ps) if p < 0.05] == [5, 8, 9]
    assert [round(p, 3) for p in holm(ps[5:]) if p < 0.1] == [0.081, 0.081, 0.025]

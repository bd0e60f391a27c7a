"""A small, seeded part of `python -m bench nulls`."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest

from kibitz.engine.study.settings import Agent, Study
from support.given_scores import effects_of

STUDIES = 1000
NOISE = 0.015
"""Two standard errors of a share near 5% of so many studies."""


@pytest.fixture
def battery(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3])
    from bench import battery

    return battery


@pytest.mark.parametrize("scores", ["coarse", "0 or 1", "lognormal"])
@pytest.mark.parametrize("kind", ["Δ", "channels", "a factor", "transfer", "TEG", "shadow"])
def test_false_verdicts_are_rare_and_intervals_cover(battery, kind, scores):
    for repeats in (3, 10):
        false, covered = battery.null(kind, scores, repeats, STUDIES)

        assert false <= 0.06 + NOISE
        assert covered >= 0.93 - NOISE


def test_extending_until_there_is_a_verdict_stays_rare_only_at_the_stricter_levels(
    battery, monkeypatch
):
    assert battery.extended("a factor", "normal", STUDIES) <= 0.075
    monkeypatch.setattr(battery, "level_of", lambda extensions: 0.05)
    assert battery.extended("a factor", "normal", STUDIES) > 0.14


@pytest.mark.parametrize("scores", ["normal", "0 or 1"])
def test_the_advised_size_finds_a_planted_effect_about_four_times_in_five(battery, scores):
    assert battery.planted("a factor", scores, STUDIES)[1] == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize("scores", ["0 or 1", "lognormal"])
def test_the_battery_gives_each_study_what_the_report_would(battery, scores):
    dice, drawn = np.random.default_rng(1), []

    def draw(shape):
        drawn.append(battery.SCORES[scores](dice, shape))
        return drawn[-1]

    samples = battery.KINDS["Δ"](draw, 3, 5)(5)
    tests = list(map(partial(battery.tested, level=0.05), samples))
    holm, _ = battery.corrected(np.stack([test.p for test in tests], -1), 0.05)
    agents = {f"agent-{n}": Agent("") for n in range(5)}
    units = [(agent, condition) for condition in ("social", "self") for agent in agents]
    for study in range(3):
        rows = effects_of(
            Study(("g",), agents, options={"g": {"rounds": 2}}),
            {
                ("g", "full", *unit, repeat + 1, 2): games[study, repeat, 0].tolist()
                for unit, games in zip(units, drawn, strict=True)
                for repeat in range(5)
            },
        )
        assert [(row.low, row.high, row.p_holm) for row in rows] == [
            pytest.approx((test.low[study], test.high[study], holm[study, n]))
            for n, test in enumerate(tests[:5])
        ]

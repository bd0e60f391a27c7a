from pathlib import Path
from statistics import fmean

import pytest
from pytest import approx

from kibitz.analysis import compare, export, report
from kibitz.engine import RunSuspended, run
from kibitz.engine.seeds import derive
from support.server import Answer, Raw

A, B = (f"{Path(__file__).with_name('scored_games.py')}:{name}" for name in "AB")
WORKED_A = [[20, 40, 60, 80, 100], [40, 40, 120, 80, 160], [0, 100, 60, 140, 100]]
WORKED_B = [
    [5, 5, 10, 10, 15, 20, 20, 30, 25, 40],
    [0, 10, 5, 15, 25, 20, 35, 30, 45, 40],
    [10, 0, -5, 10, 20, 30, 25, 55, 35, 40],
]


def game(arena, trials, by_round=(), **facts):
    """The options under which an arena gives each repeat these scores."""
    usual = {"kind": "fixed", "window": len(trials[0]), "reference": 100, "origin": "exact"}
    return {
        "rounds": len(trials[0]),
        "scores": {str(derive("rules", 1, A, n)): s for n, s in enumerate(trials, 1)},
        "facts": usual | facts,
        "by_round": list(by_round),
    }


def study(options, **settings):
    return {
        "arenas": list(options),
        "conditions": ["solo"],
        "channels": ["none"],
        "repeats": len(next(iter(options.values()))["scores"]),
        "agents": {"ada": {"model": "script/take"}},
        "options": options,
    } | settings


def served(server, **prices):
    """An agent for each label, at that many dollars per call."""
    models = {
        label: {"id": f"openai-compatible/{label}", "base_url": server.url}
        | ({"price": {"input": 0, "output": usd * 1e6 / 20}} if usd else {})
        for label, usd in prices.items()
    }
    return {"agents": {label: {"model": label} for label in prices}, "models": models}


@pytest.fixture
def played(tmp_path):
    return lambda options, **settings: report(run(study(options, **settings), tmp_path / "run.db"))


def figures(row):
    names = ("first", "max", "mean", "lg", "ls")
    return [getattr(row, name + end) for name in names for end in ("", "_sd")]


def test_a_run_gives_the_worked_values_of_the_protocol(played):
    found = played(
        {
            A: game(A, WORKED_A, reference=200),
            B: game(B, WORKED_B, reference=50, weight=3, kind="reshuffled"),
        }
    )
    (a, b), [total] = found.learning_by_game, found.learning

    def near(*values):
        return approx(list(values), abs=1e-4)

    assert figures(a) == near(10, 10, 66.6667, 15.2753, 38, 7.2111, 35, 5, 12, 2)
    assert figures(b) == near(
        10, 10, 93.3333, 15.2753, 41.6667, 4.9329, 66.6667, 16.6667, 9.0707, 1.7401
    )
    assert figures(total) == near(
        10, 7.9057, 86.6667, 12.0761, 40.75, 4.1155, 58.75, 12.5623, 9.8030, 1.3976
    )
    assert a.curve == near(
        10, 18.8889, 27.7778, 33.3333, 37.7778, 42.2222, 46.6667, 51.1111, 55.5556, 60
    )
    assert total.curve == near(
        10, 12.2222, 11.9444, 25.8333, 39.4444, 45.5556, 51.6667, 70.2778, 66.3889, 75
    )
    kinds = {row.kind: figures(row) for row in found.learning_by_kind}
    assert kinds == {"fixed": approx(figures(a)), "reshuffled": approx(figures(b))}
    assert found.learning_all_rounds == []
    assert "10.0 ± 7.9  86.7 ± 12.1  40.8 ± 4.1  58.8 ± 12.6  9.80 ± 1.40" in str(found)
    assert "leaderboard" not in str(found)


def test_a_game_without_a_reference_is_raw_and_the_aggregate_says_what_it_rests_on(
    played, tmp_path
):
    found = played(
        {
            A: game(A, [[10, 30]], reference=50, origin="inferred", window=5),
            B: game(B, [[700, 900]], [{}, {"reference": 0}]),
        }
    )
    [total] = found.learning

    assert [(row.max, row.raw) for row in found.learning_by_game] == [(60, False), (900, True)]
    assert (total.max, total.omitted) == (60, {B: "no reference"})
    assert total.inferred == total.shortened == [A]
    assert "not a leaderboard score" in str(found)
    rows = export(tmp_path / "run.db", "episodes")
    assert [(row["reference"], row["normalised"]) for row in rows] == [
        (50, 20),
        (50, 60),
        (100, 700),
        (0, None),
    ]


def test_rounds_past_the_window_count_only_in_their_own_table(played):
    references = [{"reference": reference} for reference in (100, 50, 100, 100)]
    found = played({A: game(A, [[10, 10, 30, 90]], references, window=2)})

    assert [(row.max, row.lg) for row in found.learning] == [(20, 10)]
    assert [(row.max, row.lg) for row in found.learning_all_rounds] == [(90, 45)]


def test_a_held_fixed_twin_gives_the_transfer_drop_and_stays_out_of_the_aggregate(played):
    found = played(
        {
            A: game(A, [[10, 11, 12], [10, 13, 16]], kind="reshuffled"),
            B: game(B, [[0, 0, 0]] * 2, kind="reshuffled") | {"worlds": "fixed"},
            f"{A}@fixed": game(A, [[10, 15, 20], [10, 19, 28]], kind="reshuffled"),
        }
    )
    [total], [transfer] = found.learning, found.transfer

    assert (total.games, total.max, total.held_fixed, total.omitted) == (2, 7, [B], {})
    assert (transfer.ls_fixed, transfer.ls_reshuffled, transfer.drop) == approx((7, 2, 5))
    assert transfer.drop_sd == approx(2**0.5)
    [contrast] = [row for row in found.contrasts if (row.metric, row.agent) == ("ls", "ada")]
    assert (contrast.a, contrast.delta) == (f"{contrast.b}@fixed", approx(5))
    assert (transfer.low, transfer.high) == approx((5 - 12.7062, 5 + 12.7062), abs=1e-4)
    assert (transfer.verdict, transfer.note) == (None, "a verdict needs at least 3 repeats")


def test_a_curve_is_printed_by_episode_unless_the_games_differ_in_length(played, tmp_path):
    def curve(found):
        lines = str(found).partition("to the last of the window\n")[2].splitlines()
        return [line.split()[1:] for line in lines[:2]]

    four, two = game(A, [[10, 40, 20, 30]]), game(B, [[0, 10]])
    mixed = report(run(study({A: four, B: two}), tmp_path / "mixed.db"))

    assert curve(played({A: four})) == [list("1234"), ["10.0", "40.0", "20.0", "30.0"]]
    assert curve(mixed)[0][::9] == ["0%", "100%"]


@pytest.mark.parametrize("metric", ["Max", "Mean", "LG", "LS"])
def test_a_suites_contrast_is_the_difference_of_its_leaderboard(played, tmp_path, metric):
    options = {A: game(A, WORKED_A, reference=200), B: game(B, WORKED_B, reference=50, weight=3)}
    agents = {"ada": {"model": "script/take"}, "bo": {"model": "script/random"}}
    ada, bo = (getattr(row, metric.lower()) for row in played(options, agents=agents).learning)

    [row] = compare(tmp_path / "run.db", "agent", metric=metric)

    assert (row.mean_a, row.mean_b, row.delta) == approx((ada, bo, ada - bo))
    assert row.exploratory == (metric != "Mean")


def test_one_game_under_two_sets_of_options_is_not_counted_twice(played):
    found = played({A: game(A, [[10, 20]]), f"{A}@easy": game(A, [[50, 60]])})

    assert [(row.suite.endswith("@easy"), row.max) for row in found.learning] == [
        (False, 20),
        (True, 60),
    ]


def test_the_rollouts_of_a_round_are_averaged_before_the_peak_is_taken(played, tmp_path):
    agents = {"ada": {"model": "script/random"}}
    found = played({A: game(A, [[100, 100]])}, agents=agents, rollouts=12)
    rows = list(export(tmp_path / "run.db", "episodes"))
    means = [fmean(row["score"] for row in rows if row["round"] == n) for n in (1, 2)]

    assert (found.learning[0].first, found.learning[0].max) == (means[0], max(means))
    assert 0 < max(means) < 100


def test_an_unfinished_trial_is_left_out_and_never_padded(server, tmp_path):
    server.respond = lambda request: (
        Raw(400, {"error": {"message": "not today"}})
        if "On offer: 13." in request.text
        else Answer(calls=[("take", {})])
    )
    options = {A: game(A, [[10, 20], [90, 13]]), B: game(B, [[13, 1], [13, 1]])}
    with pytest.raises(RunSuspended):
        run(study(options, **served(server, ada=1)), tmp_path / "run.db")

    [total] = report(tmp_path / "run.db").learning
    assert (total.mean, total.mean_sd, total.trials, total.trials_planned) == (15, None, 1, 4)
    assert total.omitted == {B: "no finished trial"}


def test_a_rule_is_supported_by_the_last_episode_and_one_other(played):
    by_round = [
        {"commands": list(commands), "targets": dict(zip("wxyz", steps, strict=True))}
        for commands, steps in [
            ("abcd", (None, 3, None, None)),
            ("acde", (7, 4, None, None)),
            ("acde", (2, None, 5, None)),
        ]
    ]
    found = played({A: game(A, [[10, 5, 12]], by_round)})

    assert [(r.status, r.evidence[0].episode, r.evidence[0].step) for r in found.discovery] == [
        ("supported", 2, 7),
        ("partial", 1, 3),
        ("partial", 3, 5),
        ("none", None, None),
    ]
    assert found.discovery[0].evidence[0].trial == f"{A}/solo/none/1/ada"
    assert "supported 1/1  repeat 1, episode 2, step 7" in str(found)
    assert [(row.repetition, row.recovery) for row in found.habits] == [(0.75, 1)]


@pytest.mark.parametrize("condition", ["solo", "self", "social"])
def test_cost_includes_side_calls_and_an_unknown_price_is_not_zero(played, server, condition):
    def respond(request):
        if "finish_reading" in request.tools:
            return Answer(calls=[("finish_reading", {"notes": "Take it."})])
        return Answer(calls=[("take", {})]) if request.tools else Answer("All took it.")

    server.respond = respond
    settings = served(server, cheap=1, dear=2, unpriced=None, scribe=3)
    settings["agents"]["scribe"] = {"model": "script/take"}
    found = played(
        {A: game(A, [[40, 80]])},
        conditions=[condition],
        channels=["summary"],
        summary={"model": "scribe"},
        **settings,
    )
    costs = {row.agent: row for row in found.costs}

    # Two moves and one reading in two episodes. Four players share a summary, except in solo.
    summary = 3 if condition == "solo" else 3 / 4
    assert costs["cheap"].usd_per_episode == approx((3 * 1 + summary) / 2)
    assert costs["dear"].max_per_usd == approx(80 / ((3 * 2 + summary) / 2))
    assert (costs["unpriced"].usd_per_episode, costs["unpriced"].max_per_usd) == (None, None)
    assert {agent: row.frontier for agent, row in costs.items()} == {
        "cheap": True,
        "dear": False,
        "unpriced": None,
        "scribe": None,
    }


def test_the_solver_of_a_hidden_game_scores_100_and_shows_its_rules(tmp_path):
    settings = {
        "arenas": ["hidden/magpie", "hidden/magpie@fixed"],
        "conditions": ["solo"],
        "channels": ["none"],
        "repeats": 1,
        "agents": {"ada": {"model": "script/oracle"}},
    }
    found = report(run(settings, tmp_path / "run.db"))

    assert [(r.suite, r.games, r.mean, r.ls) for r in found.learning] == [("hidden", 1, 100, 0)]
    assert found.transfer[0].drop == 0
    assert "supported" in {row.status for row in found.discovery}

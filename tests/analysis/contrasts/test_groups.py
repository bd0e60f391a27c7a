"""Who counts on each side, in populations that are not one player for each agent."""

from statistics import fmean

from pytest import approx

from kibitz.analysis import compare, export, report
from kibitz.engine import run
from support.bids import AUCTION, BIDS, bids


def script(name, **more):
    return {"model": f"script/{name}", **more}


def mean_of(path, **wanted):
    rows = (row for row in export(path, "episodes") if row["round"] > 1 and not row["arm"])
    return fmean(row["score"] for row in rows if wanted.items() <= row.items())


def test_each_player_counts_once_and_a_confederate_not_at_all(tmp_path):
    agents = {"crowd": script("random", count=3), "ada": "high"}
    agents["plant"] = script("high", confederate=True)
    found = report(path := run(bids(agents), tmp_path / "run.db"))

    [group] = [row for row in found.contrasts if row.agent is None]
    assert group.mean_a == approx(mean_of(path, condition="social", counted=True))
    alone = [mean_of(path, condition="self", agent=agent) for agent in ("crowd", "ada")]
    assert group.mean_b == approx(fmean(alone, [3, 1]))
    assert "plant" not in {row.agent for row in (*found.effects, *found.scores, *found.curves)}


def test_on_a_network_an_agent_is_set_against_the_copies_in_places_like_its_own(tmp_path):
    agents = dict.fromkeys(["hub", "a", "b", "c"], "follower")
    network = {"kind": "star", "order": ["hub"]}
    found = report(path := run(bids(agents, history={"network": network}), tmp_path / "run.db"))

    hub = found.effects[0]
    assert hub.control == approx(mean_of(path, condition="self", agent="hub", counted=True))
    assert abs(hub.delta) < 1
    assert {row.note for row in found.effects} == {None}


def test_a_population_that_evolves_is_averaged_over_those_who_played(tmp_path):
    agents = {"low": script("random", count=3), "high": script("high", count=1)}
    rule = {"by": "score", "parents": "best", "inherit": ["kind"]}
    settings = bids(agents, rounds=4, channels=["full", "none"], generations=rule)
    found = report(path := run(settings, tmp_path / "run.db"))

    [row] = found.channels.comparisons
    group = next(r for r in found.contrasts if (r.factor, r.agent) == ("channel", None))
    assert group.mean_a == approx(mean_of(path, condition="social", channel="full"))
    assert (row.pairs, row.pairs_planned) == (12, 12)
    assert found.channels.means[0].repeats == 4


def test_held_out_episodes_are_in_no_score(tmp_path):
    options = {BIDS: {"held_out": 2, "held_out_after": [1, 3]}}
    settings = bids({"ada": "high", "bo": "random"}, conditions=["solo"], rounds=3, options=options)

    [row] = compare(path := run(settings, tmp_path / "run.db"), "agent", metric="score")

    assert (row.mean_a, row.verdict) == (approx(mean_of(path, agent="ada")), "exploratory")


def test_a_game_with_raw_payoffs_keeps_its_delta_and_its_group(tmp_path):
    settings = bids(
        {"ada": "high", "bo": "random"}, AUCTION, options={AUCTION: {"raw_payoffs": True}}
    )

    rows = report(run(settings, tmp_path / "run.db")).contrasts

    assert [(row.agent, row.note) for row in rows] == [("ada", None), ("bo", None), (None, None)]

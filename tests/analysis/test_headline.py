"""What a run leads with."""

import re
from collections import defaultdict
from statistics import fmean

import pytest
from msgspec.structs import replace

from kibitz.analysis import export, headline, report
from kibitz.analysis.caveats import of_faults
from kibitz.analysis.headlines.limits import of_aggregates, of_findings
from kibitz.analysis.html.page import Section, render
from kibitz.engine import init, run
from support.brains import trader
from support.server import ModelServer
from support.studies import study

TRADERS = {"ada": "script/adopter", "bo": "script/greedy"}


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    games = {"arenas": ["hidden/weirs", "hidden/islet"], "channels": ["full", "none"]}
    agents = {"a": "script/random", "b": "script/oracle"}
    given = study(None, agents, repeats=3, options={}, **games)
    return report(run(given, tmp_path_factory.mktemp("suite") / "run.db"))


@pytest.fixture(scope="module")
def first_look(tmp_path_factory):
    path = run(init(out=tmp_path_factory.mktemp("look") / "study.toml"))
    return path, report(path)


def test_a_groups_gain_names_the_one_agent_that_it_comes_from(first_look):
    findings = first_look[1].headline.findings

    (named,) = (found for found in findings if "comes from" in found.text)

    assert named.contrast.agent is None
    assert named.text.endswith("Most of that comes from adopter.")


def test_a_finding_has_its_contrast_and_names_the_episodes_where_the_gap_opens(first_look):
    path, found = first_look
    first = found.headline.findings[0]
    rows = {(r["trial"], r["round"], r["stream"], r["seat"]): r for r in export(path, "episodes")}
    scores = defaultdict(list)
    for row in rows.values():
        if (row["agent"], row["channel"]) == ("adopter", "full") and row["round"] > 1:
            scores[row["condition"], row["repeat"], row["round"]].append(row["score"])
    gaps = {k[1:]: fmean(scores["social", *k[1:]]) - fmean(scores["self", *k[1:]]) for k in scores}

    assert first.text.startswith("Playing in the group helps adopter (channel = full)")
    assert first.contrast in found.contrasts
    assert first.contrast in found.headline.contrasts
    for one, condition in zip(first.examples, ("social", "self"), strict=True):
        row = rows[one.trial, one.round, one.stream, one.seat]
        assert (row["condition"], row["agent"], row["score"]) == (condition, "adopter", one.value)
        assert (row["repeat"], row["round"]) == max((k for k in gaps if k[1] == 2), key=gaps.get)


def test_the_headline_says_who_played_and_how_many_clear_differences_it_lists(first_look):
    found = first_look[1].headline

    assert "played by scripts (adopter, climber and expert)." in found.scope
    assert "Channel full shows all earlier games and none shows nothing." in found.scope
    assert "4 with a clear difference (3 of them listed above)" in found.findings[3].text


def test_the_page_says_that_the_episodes_it_names_are_not_typical(first_look):
    page, _ = render("run", [Section("In brief", headline=first_look[1].headline)])

    assert page.index("Clearest in") < page.index("not typical")


def test_a_model_and_a_script_are_told_apart(tmp_path):
    with ModelServer(trader) as server:
        given = study(server, ["ada"], conditions=["social"], rounds=1, days=1)
        given["agents"]["bo"] = {"model": "script/idle"}
        found = headline(run(given, tmp_path / "run.db"))

    assert "played by a language model (ada) and a script (bo)." in found.scope


def test_a_limit_leads_only_if_it_bears_on_a_listed_finding(first_look):
    _, found = first_look
    [unread], [extreme] = found.headline.limits, found.other_caveats

    assert "85% of the offered history unread" in unread
    assert "climber (drugwars, channel none)" in extreme
    assert extreme in str(found)
    assert "extreme" not in found.headline.stamp
    within = {"arena": "drugwars", "channel": "none"}
    [row] = (r for r in found.contrasts if (r.agent, r.within) == ("climber", within))
    assert [limit.text for limit in of_findings(found, [row])] == [extreme]


def test_a_part_of_a_study_claims_nothing_and_says_first_why_it_stopped(tmp_path):
    found = headline(run(study(None, TRADERS, repeats=4), tmp_path / "run.db", repeats="1-3"))

    assert re.match(r"Provisional: 36 of 48 .* part of the plan was asked for", found.limits[0])
    assert found.stamp.startswith("Limits: provisional, 36 of 48 episodes")
    assert str(found).index("Provisional") < str(found).index(found.findings[0].text)
    assert not re.search("helps|hurts", str(found))


def test_one_repeat_gives_no_verdict(tmp_path):
    found = headline(run(study(), tmp_path / "run.db"))

    assert "only 1 repeat" in found.stamp
    assert "no verdict" in found.findings[0].text
    assert not re.search("helps|hurts|inconclusive|no effect", str(found))


def test_a_suite_under_two_channels_leads_with_a_few_sentences_about_the_whole(suite):
    findings = suite.headline.findings

    assert len(suite.contrasts) > 35
    assert 2 <= len(findings) <= 5
    assert {found.contrast.metric for found in findings if found.contrast} == {"mean"}


def test_an_aggregate_that_lacks_a_game_in_some_rows_does_not_speak_for_all(suite):
    whole = replace(suite.learning[0], shortened=[])
    short = replace(whole, omitted={"hidden/islet": "no finished trial"})

    [of_some], [of_all] = of_aggregates([whole, short]), of_aggregates([short, short])

    assert of_some.startswith("In 1 of 2 rows, the aggregate leaves out")
    assert of_all.startswith("The aggregate leaves out hidden/islet")


def test_a_thousand_faulty_agents_get_one_warning_that_names_the_worst(suite):
    rows = [
        replace(suite.scores[0], agent=f"a{n}", moves=2000, faults=961 + n) for n in range(1000)
    ]

    [warning] = of_faults(rows)

    assert re.search("98% of the moves of a999, .* and 995 more were faults", warning.text)

"""What a run leads with."""

import re
from collections import defaultdict
from statistics import fmean

import pytest
from msgspec.structs import replace

from kibitz.analysis import export, headline, report
from kibitz.analysis.caveats import of_faults
from kibitz.analysis.headlines.limits import of_aggregates
from kibitz.engine import init, run
from support.studies import study

TRADERS = {"ada": "script/adopter", "bo": "script/greedy"}


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    games = {"arenas": ["hidden/weirs", "hidden/islet"], "channels": ["full", "none"]}
    agents = {"a": "script/random", "b": "script/oracle"}
    given = study(None, agents, repeats=3, options={}, **games)
    return report(run(given, tmp_path_factory.mktemp("suite") / "run.db"))


def test_a_finding_has_its_contrast_and_names_the_episodes_that_differ_most(tmp_path):
    found = report(path := run(init(out=tmp_path / "study.toml")))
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
        assert (row["repeat"], row["round"]) == max(gaps, key=gaps.get)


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

import json
from collections import defaultdict
from random import Random
from statistics import fmean

import pytest
from cli.in_process import command, printed
from msgspec.structs import astuple
from pytest import approx

from kibitz.analysis import compare, detectable, export, frame, report, write_report
from kibitz.analysis.statistics import t_interval
from kibitz.analysis.viewer import pages
from kibitz.analysis.viewer.runs import Run
from kibitz.engine import BadInput, run
from kibitz.engine.log.reader import Store
from support.bids import BIDS, bids
from support.server import Answer

PAIR = {"ada": "follower", "bo": "high"}
BONUS = {"bonus": {"none": {}, "some": {"options": {BIDS: {"bonus": 10}}}}}


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    settings = bids(PAIR, conditions=["social", "self", "solo"], rounds=3, factors=BONUS)
    return run(settings, tmp_path_factory.mktemp("swept") / "run.db")


def recomputed(path, factor, a, b, metric="score", rounds=range(2, 99), **within):
    """The paired t interval, from the export alone."""
    values = defaultdict(lambda: defaultdict(list))
    for row in export(path, "episodes"):
        if row["round"] in rounds and all(row[name] == level for name, level in within.items()):
            values[row["repeat"]][row[factor]].append(row[metric])
    found = t_interval([fmean(own[a]) - fmean(own[b]) for own in values.values()])
    return approx((found.mean, found.low, found.high))


def find(rows, agent, **within):
    [row] = [r for r in rows if r.agent == agent and within.items() <= r.within.items()]
    return row


def bidder(request):
    """Bids by its temperature and its brief, with some noise."""
    if not request.tools:
        return Answer("Bid more.")
    amount = 3 * request.json.get("temperature", 0) + 4 * ("Be bold." in request.text)
    return Answer(calls=[("bid", {"amount": amount + Random(request.raw).random()})])


@pytest.mark.parametrize(
    ("key", "levels"),
    [
        ("models.own.temperature", [0.0, 1.0]),
        ("agents.ada.brief", ["Be bold.", "Be shy."]),
        ("agents.ada.count", [2, 3]),
        ("agents.ada.method", ["memory", "reflexion"]),
    ],
)
def test_a_sweep_ends_with_the_paired_interval_of_its_export(server, tmp_path, key, levels):
    server.respond = bidder
    price = {"input": 1, "output": 1}
    settings = bids(
        {"ada": "random" if "count" in key else {"model": "own"}},
        conditions=["social"],
        channels=["none"],
        models={"own": {"id": "openai-compatible/own", "base_url": server.url, "price": price}},
        sweep={key: levels},
    )
    found = report(path := run(settings, tmp_path / "run.db"))

    row = find(found.contrasts, None)
    assert (row.factor, row.a, row.b, row.tests) == (key, *map(str, levels), 1)
    assert (row.delta, row.low, row.high) == recomputed(path, key, row.a, row.b)
    assert f"By {key}: score" in str(found)
    if "method" in key:
        # Only reflexion pays for lessons, which no row of `episodes` holds.
        paid = defaultdict(float)
        for call in export(path, "calls"):
            paid[call[key]] += call["usd"] / 8
        dollars = find(compare(path, key, metric="dollars", rounds="1-2"), None)
        assert (dollars.mean_a, dollars.mean_b) == approx((paid["memory"], paid["reflexion"]))
        assert find(compare(path, key, metric="tokens"), None).delta < 0


def test_the_report_holds_what_compare_gives_by_default(swept):
    found = report(swept)
    factors = dict.fromkeys(row.factor for row in found.contrasts)

    assert list(factors) == ["bonus", "condition", "agent"]
    assert found.contrasts == [row for factor in factors for row in compare(swept, factor)]
    assert not any(row.exploratory for row in found.contrasts)
    group = find(compare(swept, "bonus"), None, condition="social")
    assert (group.delta, group.low, group.high) == recomputed(
        swept, "bonus", "none", "some", condition="social"
    )
    assert (group.verdict, group.tests) == ("lower", 12)


def test_delta_has_two_parts_and_a_factor_has_its_contrast_of_deltas(swept):
    effects = {(e.levels["bonus"], e.agent): e for e in report(swept).effects}

    ada = effects["some", "ada"]
    assert ada.delta == approx(ada.peers - ada.attempts)
    parts = recomputed(swept, "condition", "social", "solo", agent="ada", bonus="some")
    assert ada.peers == approx(parts.expected[0])
    of_deltas = find(compare(swept, "bonus"), "ada", condition="social - self")
    assert (of_deltas.mean_a, of_deltas.mean_b) == approx((effects["none", "ada"].delta, ada.delta))


@pytest.mark.slow
def test_no_table_page_or_panel_pools_two_levels(swept, tmp_path):
    found = report(swept)
    means = {s.levels["bonus"]: s.mean for s in found.scores if s.agent == "bo"}

    assert 10 < means["some"] - means["none"] < 11
    assert len(found.curves) == 2 * 3 * 2 * 3
    assert [len(found.history), len(found.completion)] == [2 * 3, 2 * 3]
    headings = [
        line for line in str(found).splitlines() if line.startswith(f"{BIDS}, channel full")
    ]
    assert [line.rpartition("bonus = ")[2] for line in headings] == ["none)", "some)"]
    write_report(swept, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "By bonus" in page and "Social against self, channel full (bonus = some)" in page
    with Store(swept) as store:
        cells = {str(trial["cells"]) for trial in pages.overview(Run(store))["trials"].values()}
    assert cells == {str([{"bonus": level}]) for level in ("none", "some")}


def test_two_levels_that_share_a_trial_get_no_test_and_it_counts_once(tmp_path):
    settings = bids(PAIR, sweep={"agents.bo.model": ["script/high", "script/random"]})
    found = report(run(settings, tmp_path / "run.db"))

    rows = [row for row in found.contrasts if row.factor == "agents.bo.model"]
    shared = find(rows, "ada", condition="self")
    assert (shared.delta, shared.p, shared.verdict) == (0, None, None)
    assert "same trials" in shared.note
    assert find(rows, "bo", condition="self").delta == approx(5)
    assert found.episodes == found.episodes_planned == 5 * 2 * 2 * 4


def test_what_the_study_did_not_declare_is_exploratory(swept):
    def said(**asked):
        return {row.verdict for row in compare(swept, "agent", **asked)}

    assert said(metric="Score", rounds="2-3", repeats=(1, 4)) == said() != {"exploratory"}
    for asked in {"metric": "bid"}, {"metric": "ls"}, {"rounds": 3}, {"repeats": "2-4"}:
        assert said(**asked) == {"exploratory"}


def test_any_logged_number_is_a_metric(swept):
    within = {"condition": "solo", "bonus": "none"}
    bid, half = (
        find(compare(swept, "agent", metric=name, rounds="1-2"), None, **within)
        for name in ("bid", "own.half")
    )

    assert (bid.delta, bid.low, bid.high) == recomputed(
        swept, "agent", "ada", "bo", "bid", (1, 2), **within
    )
    assert half.delta == approx(bid.delta / 2)


def test_the_study_names_its_metrics_and_window_and_they_are_one_family(tmp_path):
    settings = bids(PAIR, rounds=4, analysis={"metric": ["bid", "own.half"], "rounds": "3-4"})
    found = report(run(settings, tmp_path / "run.db"))

    assert {(r.metric, r.first_round, r.tests, r.exploratory) for r in found.contrasts} == {
        ("bid", 3, 6, False),
        ("own.half", 3, 6, False),
    }
    assert {row.verdict for row in found.effects} == {"exploratory"}


def test_a_declared_metric_that_no_episode_has_is_named(tmp_path):
    found = report(run(bids(PAIR, repeats=1, analysis={"metric": "bit"}), tmp_path / "run.db"))

    assert any("'bit', which no episode has" in line and " bid" in line for line in found.caveats)


@pytest.mark.parametrize("rounds", ["3-2", "0-2", "last", [], "3-9"])
def test_a_window_that_cannot_be_is_refused_before_the_run(tmp_path, rounds):
    with pytest.raises(BadInput, match=r"analysis\.rounds"):
        run(bids(PAIR, analysis={"rounds": rounds}), tmp_path / "run.db")


def test_runs_are_compared_with_each_other_or_read_as_one(tmp_path):
    def played(name, agents):
        return run(bids(agents, conditions=["solo"]), tmp_path / name)

    low, high = played("low.db", {"ada": "random"}), played("high.db", {"ada": "high"})
    other = played("other.db", {"bo": "high"})

    row = find(compare([high, low], "run"), "ada")
    assert (row.a, row.b, row.delta) == ("high.db", "low.db", approx(5))
    [row] = compare([other, low], "agent")
    assert (row.a, row.b, row.verdict) == ("bo", "ada", "higher")
    assert [found.scores[0].agent for found in report([low, other])] == ["ada", "bo"]
    assert "By run: score" in command(["report", str(high), str(low)]).stdout


def test_what_lies_outside_the_plan_is_in_no_result_and_stays_in_the_bill(server, tmp_path):
    server.respond = bidder
    models = {"own": {"id": "openai-compatible/own", "base_url": server.url}}
    agents = {"ada": {"model": "own", "method": "reflexion"}}
    settings = bids(agents, conditions=["solo"], channels=["none"], models=models)
    run(settings | {"rounds": 3}, tmp_path / "run.db")
    paid = server.count

    found = report(run(settings | {"repeats": 3}, tmp_path / "run.db"))

    fresh = report(run(settings | {"repeats": 3}, tmp_path / "fresh.db"))
    assert (found.scores, found.curves, found.history) == (
        fresh.scores,
        fresh.curves,
        fresh.history,
    )
    assert sum(row.calls for row in found.spending) == paid


def test_the_command_prints_an_array_or_a_table(swept):
    rows = printed(f"compare {swept} --by bonus --metric bid --rounds 2-3 --repeats 1-3")

    keys = "factor a b within agent metric delta low high p_holm verdict repeats"
    assert set(keys.split()) <= rows[0].keys()
    assert rows[0]["within"] == {"arena": BIDS, "condition": "social", "channel": "full"}
    assert command(f"compare {swept} --by bonus").stdout == f"{compare(swept, 'bonus')}\n"
    assert json.loads(command(f"report {swept} --json").stdout)["contrasts"]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--by bonsu", "bonus"),
        ("--by channel", "nothing to compare"),
        ("--by run", "nothing to compare"),
        ("--by bonus --metric bit", "bid"),
        ("--by bonus --rounds 2-4", "has 3 rounds"),
        ("--by bonus --repeats 4-1", "FIRST-LAST"),
    ],
)
def test_a_comparison_that_cannot_be_made_says_why(swept, words, said):
    assert said in command(f"compare {swept} {words}", 2).stderr


def test_every_table_is_a_data_frame_with_a_column_for_each_factor(swept):
    found = report(swept)
    tables = [
        n
        for n, rows in zip(found.__struct_fields__, astuple(found), strict=True)
        if isinstance(rows, list)
    ]

    for name in (*tables, "channels.means", "channels.comparisons", "shadow.replacements"):
        assert name == "caveats" or len(found.frame(name).columns) > 2
    effects = frame(swept, "effects")
    assert list(effects["bonus"]) == ["none", "none", "some", "some"]
    assert list(effects["delta"]) == [row.delta for row in found.effects]
    assert set(compare(swept, "bonus").frame()["condition"]) > {"social - self"}
    with pytest.raises(BadInput, match="effects"):
        frame(swept, "efects")


def test_the_advised_size_follows_the_level_and_the_test_that_will_apply():
    assert [detectable(1, effect=size).repeats for size in (2, 1, 0.5, 99)] == [5, 10, 34, 3]
    assert detectable(1, effect=1, tests=5) == detectable(1, effect=1, extensions=1)
    assert detectable(1, effect=1, tests=5).repeats == 16
    assert detectable(8, repeats=10).effect == approx(8 * 0.996, abs=0.005)
    assert detectable(1, effect=1, sd_floor=2).repeats == 23
    assert detectable(1, repeats=5, sd_floor=1e-9).effect == approx(
        detectable(1, repeats=5).effect, rel=1e-3
    )
    with pytest.raises(BadInput, match="either"):
        detectable(1)

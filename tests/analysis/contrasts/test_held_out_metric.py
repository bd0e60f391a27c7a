"""Where an arena has held-out episodes, their mean is the main metric."""

from pathlib import Path
from statistics import fmean

import pytest

from kibitz.analysis import compare, export, report, write_report
from kibitz.engine import RunSuspended, give_up, run
from support.server import Answer, ModelServer, Raw
from support.task_files import SUMS, asked, study

PRICES = (Path(__file__).parents[3] / "examples/prices.csv").read_text().splitlines()
AGENTS = {"a": {"model": "script/analogist", "count": 4}, "b": "script/random"}


def priced(folder, **options):
    rows = [f"{row},{n % 4 == 0}" for n, row in enumerate(PRICES[1:49])]
    options = {"per_round": 1, "held_out": 8, "held_out_after": [0, 1, 3]} | options
    settings = study(folder, AGENTS, "\n".join(["input,target,aside", *rows]), options=options)
    more = {"conditions": ["social", "solo"], "rounds": 3, "repeats": 4}
    return settings | more | {"history": {"delivery": "play"}}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("held-out")
    return run(priced(folder), folder / "run.db")


def mean_of(path, condition, *after):
    rows = (r for r in export(path, "tasks") if r["held_out"] and r["round"] - 1 in after)
    return fmean(r["score"] for r in rows if (r["agent"], r["condition"]) == ("a", condition))


def test_the_default_contrast_is_of_the_last_held_out_round(path):
    row = compare(path, "condition")[0]

    assert (row.metric, row.agent, row.last_round, row.verdict) == ("held_out", "a", 3, "higher")
    assert row.delta == pytest.approx(mean_of(path, "social", 3) - mean_of(path, "solo", 3))
    assert not row.on_these_tasks


def test_any_metric_can_be_taken_from_held_out_episodes(path):
    own, prefixed = (
        compare(path, "condition", metric=m)[0] for m in ("held_out", "held_out.score")
    )

    assert prefixed.by_repeat == own.by_repeat
    assert prefixed.by_repeat != compare(path, "condition", metric="score")[0].by_repeat


def test_practice_and_other_rounds_are_exploratory(path):
    practice = compare(path, "condition", metric="score")[0]
    both = compare(path, "condition", rounds="1-3")[0]

    assert practice.exploratory
    assert both.exploratory
    assert both.mean_a == pytest.approx(mean_of(path, "social", 1, 3))
    assert compare(path, "condition", rounds=2)[0].note.startswith("no held-out episodes")


@pytest.mark.slow
def test_the_report_counts_them_and_keeps_them_apart_from_practice(path, tmp_path):
    found = report(path, influence=True)

    curve = {p.round: p.mean for p in found.held_out if (p.agent, p.condition) == ("a", "social")}
    assert curve == pytest.approx({n: mean_of(path, "social", n) for n in (0, 1, 3)})
    assert {point.round for point in found.curves} == {1, 2, 3}
    assert sum(row.episodes for row in found.completion) == found.episodes_planned == 7 * 4 * 27
    assert all(row.rounds == row.rounds_planned for row in found.completion)
    assert sum(row.episodes for row in found.scores) == 7 * 4 * 3
    assert sum(use.lookups for use in found.history) == 5 * 4 * (2 + 16)
    assert "b never looked anything up" in str(found)
    assert {edge.reader for edge in found.influence} == {"a-1", "a-2", "a-3", "a-4"}
    write_report(path, tmp_path / "report.html")
    assert "Figure 1. Differences in held-out score" in (tmp_path / "report.html").read_text()
    held_out = {(r["trial"], r["round"], r["stream"]) for r in export(path, "episodes") if r["arm"]}
    shown = {(one.trial, one.round, one.stream) for one in found.headline.findings[0].examples}
    assert len(shown & held_out) == 2


def test_a_fixed_split_limits_the_verdict_and_another_round_is_an_extension(tmp_path):
    path = run(priced(tmp_path, held_out="aside", held_out_after=[2, 3]), tmp_path / "run.db")

    assert "higher on these tasks" in str(compare(path, "condition"))
    run(priced(tmp_path, held_out="aside", held_out_after=[2]), path)
    assert compare(path, "condition")[0].extensions == 1


def test_an_agent_that_fails_to_answer_them_gets_no_verdict(tmp_path):
    def respond(request):
        number = asked(request)
        is_lost = number <= 3 and (number < 3 or len(request.raw) % 2)
        return Answer(calls=[("answer", {"answer": "?" if is_lost else str(2 * number)})])

    rows = [row | {"aside": n < 3} for n, row in enumerate(SUMS)]
    with ModelServer(respond) as server:
        agents = {"a": "m", "b": "script/reference"}
        settings = study(tmp_path, agents, rows, server, {"held_out": "aside"}, channels=["none"])
        path = run(settings | {"repeats": 3}, tmp_path / "run.db")

    assert compare(path, "agent")[0].note.endswith("of a's moves were faults")


def test_they_do_not_count_if_the_reading_before_them_was_given_up(tmp_path):
    def respond(request):
        if "answer" not in request.tools:
            return Raw(400, {"error": {"message": "No."}})
        return Answer(calls=[("answer", {"answer": "2"})])

    with ModelServer(respond) as server:
        settings = study(tmp_path, {"a": "m"}, SUMS, server, {"held_out": 2}, rounds=1)
        with pytest.raises(RunSuspended):
            run(settings, path := tmp_path / "run.db")
        give_up(path)
        found = report(run(settings, path))

    assert (found.episodes, found.held_out) == (4, [])
    assert [gap.stream for gap in found.given_up] == ["read/a"]

import json
import os
import shutil
from collections import Counter
from zipfile import ZipFile

import pytest

from kibitz.analysis import compare, export, frame, pack, report, status, write_report
from kibitz.analysis.contrasts.metrics import METRICS
from kibitz.engine import BadInput, run
from kibitz.engine.errors import Suspension
from kibitz.replay import annotate, fork, merge, replay
from kibitz.replay.annotating.summary import agreement
from support.annotators import (
    QUESTION,
    asked,
    borrowing,
    models_at,
    played,
    record_in,
    saying,
    spots,
)
from support.cli import kibitz, start
from support.server import Answer, Gate, Raw
from support.studies import write_toml

COLUMN = "model_labelled_copied"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return played(tmp_path_factory.mktemp("annotated"), repeats=3)


@pytest.fixture
def path(original, tmp_path):
    """36 episodes."""
    return shutil.copy(original, tmp_path / "run.db")


def column(path, name=COLUMN):
    return [row[name] for row in export(path, "episodes")]


def whole_group(path, metric="copied"):
    return next(row for row in compare(path, "condition", metric=metric) if row.agent is None)


@pytest.mark.slow
def test_a_killed_annotation_buys_only_the_calls_in_flight_again_and_finds_what_was_planted(
    server, tmp_path
):
    repeats, at_once = int(os.environ.get("ANNOTATED_REPEATS", 4)), 8
    total = 24 * repeats
    played(tmp_path, repeats=repeats, rounds=4, analysis={"metric": "copied"})
    write_toml(tmp_path / "models.toml", {"models": models_at(server)})

    async def hangs_half_way(request):
        if server.count > total // 2:
            await Gate().wait()
        return spots(request)

    server.respond = hangs_half_way
    options = "--question", QUESTION, "--model", "first", "--models", "models.toml", "--usd", 50
    with start(
        "annotate", "run.db", "copied", *options, "--concurrency", at_once, cwd=tmp_path
    ) as p:
        server.wait_until(lambda: server.count == total // 2 + at_once, timeout_s=300)
        p.kill()
    server.respond = spots
    resumed = kibitz("annotate", "run.db", "copied", cwd=tmp_path)

    assert resumed.returncode == 0, resumed.stderr
    assert f"{total // 2:,} answer(s) to buy" in resumed.stderr
    assert "copied (model-labelled)" in resumed.stdout
    assert server.count == total + at_once
    found = whole_group(tmp_path / "run.db")
    assert (found.a, found.verdict, found.missing_a, found.missing_b) == ("social", "higher", 0, 0)
    assert found.low < 0.8 < found.high
    print(f"{total} episodes, {server.count} calls:", found.delta, found.low, found.high)


def test_an_estimate_spends_nothing_and_a_sample_is_not_bought_again(server, path):
    estimate = asked(path, server, estimate=True).estimate
    assert (server.count, estimate.answers, QUESTION in estimate.example) == (0, 36, True)
    assert not list(path.parent.glob("*.annotations"))

    sample = asked(path, server, sample=10).sample
    assert {"/social/" in row["trial"] for row in sample} == {True, False}
    assert (len(sample), sample[0]["move"], column(path).count(None)) == (10, 1, 26)

    done = annotate(path, "copied")
    assert (server.count, done.calls, done.estimate.answers) == (36, 36, 26)
    assert estimate.usd.low < done.usd < estimate.usd.high
    assert sum(row["usd"] for row in export(path, "annotations")) == pytest.approx(done.usd)
    assert str(frame(path, "episodes")[COLUMN].dtype) == "boolean"
    assert set(frame(path, "annotations").model_labelled) == {"true", "false"}


def test_a_cap_holds_over_sessions_until_it_is_raised(server, path):
    models = models_at(server, max_tokens=100)
    with pytest.raises(Suspension, match="pass the cap"):
        asked(path, server, models=models, usd=0.005)
    bought = server.count
    with pytest.raises(Suspension):
        annotate(path, "copied")

    assert 0 < bought == server.count < 36
    assert annotate(path, "copied", estimate=True).usd <= 0.005
    assert annotate(path, "copied", usd=1).calls == server.count == 36


def test_the_run_is_untouched_and_answers_follow_only_the_episodes_they_are_about(server, tmp_path):
    path = run(borrowing(repeats=2), tmp_path / "run.db", repeats="1")
    before = path.read_bytes()
    asked(path, server)
    assert path.read_bytes() == before
    assert (status(path).calls, replay(path).ok) == (0, True)

    other = run(borrowing(repeats=2), tmp_path / "other.db", repeats="2")
    swap = {"ada": "script/high", "bo": "script/high"}
    branches = {
        merge([path, other], tmp_path / "merged.db"): 12,
        fork(tmp_path / "merged.db", tmp_path / "fork.db", round=2, swap=swap): 6,
        run(borrowing(repeats=2, seed=2), tmp_path / "unlike.db"): 0,
    }
    for branch, kept in branches.items():
        shutil.copytree(f"{path}.annotations", f"{branch}.annotations")
        assert 24 - column(branch).count(None) == kept

    run(borrowing(repeats=2), path)
    assert annotate(path, "copied").calls == 24
    assert whole_group(path).extensions == 0


@pytest.mark.slow
def test_a_pack_holds_the_annotations_and_no_key(server, path, tmp_path, monkeypatch):
    monkeypatch.setenv("LABELLER", key := "made-up-key-0123456789")
    models = models_at(server, api_key_env="LABELLER", headers={"X-Note": key})
    asked(path, server, models=models)
    packed = pack(path, tmp_path / "for-review.zip").pack

    assert column(packed) == column(path) and None not in column(packed)
    assert key.encode() not in ZipFile(packed).read("run.db.annotations/copied.db")
    assert annotate(packed, "copied", estimate=True).estimate.answers == 0
    with pytest.raises(BadInput, match="another name"):
        asked(packed, server)


def test_it_needs_no_plug_in(server, tmp_path):
    script = tmp_path / "gone.py"
    shutil.copy(borrowing()["agents"]["ada"]["model"][7:].rpartition(":")[0], script)
    agents = {"ada": {"model": f"script/{script}:Borrower"}}
    path = run(borrowing(repeats=1) | {"agents": agents, "conditions": ["solo"]}, tmp_path / "r.db")
    script.unlink()

    assert asked(path, server).model_labelled[0].answered == 2


@pytest.mark.parametrize(
    ("reply", "options"),
    [
        (Answer("No."), {}),
        (Answer(""), {}),
        (Answer(calls=[("answer", {})]), {}),
        (saying("maybe"), {}),
        (saying(0), {}),
        (saying(None), {}),
        (saying(False, move=2), {}),
        (Answer(saying(True).text + saying(False).text), {}),
        (Answer(saying(False).text, finish="length"), {}),
        (Answer(finish="content_filter"), {}),
        (Raw(400, {"error": {"code": "context_length_exceeded", "message": "Too long."}}), {}),
        (saying(11), {"scale": (0, 10)}),
        (saying(False), {"scale": (0, 10)}),
        (saying(float("nan")), {"scale": (0, 10)}),
        (saying("other"), {"classes": ["bold", "shy"]}),
    ],
)
def test_an_unusable_answer_is_missing_and_is_not_bought_again(server, path, hasty, reply, options):
    models = models_at(server, max_tokens=100)
    found = asked(path, server, lambda _: reply, sample=1, models=models, **options)
    bought = server.count
    annotate(path, "copied", sample=1)

    assert (sum(found.model_labelled[0].unusable.values()), server.count) == (1, bought)
    assert set(column(path)) == {None}


def test_a_second_attempt_can_mend_a_reply(server, path):
    def at_the_second_go(request):
        return saying("Yes") if len(request.messages) > 2 else Answer("Hm.")

    assert asked(path, server, at_the_second_go, sample=2).model_labelled[0].counts["yes"] == 2


@pytest.mark.parametrize(("protocol", "sent"), [("chat", 4), ("responses", 2)])
def test_a_half_done_answer_goes_on_unless_its_request_has_changed(server, path, protocol, sent):
    def fails_the_second_go(request):
        return Raw(503, "down") if len(request.messages) > 2 else Answer("Hm.")

    with pytest.raises(Suspension):
        asked(path, server, fails_the_second_go, sample=1, models=models_at(server, attempts=1))
    found = asked(path, server, sample=1, models=models_at(server, protocol=protocol))

    assert (found.model_labelled[0].answered, server.count) == (1, 3)
    assert len(server.requests[-1].messages) == sent


def test_an_outage_suspends_and_leaves_no_answer(server, path, hasty):
    with pytest.raises(Suspension):
        asked(path, server, lambda _: Raw(503, "down"), models=models_at(server, attempts=1))

    assert not list(export(path, "annotations"))
    assert asked(path, server).model_labelled[0].answered == 36


def test_a_contrast_counts_missing_answers_and_never_reads_them_as_no(server, path):
    asked(path, server)
    late = [row for row in export(path, "episodes") if row["round"] == 2]
    lacking = Counter(row["condition"] for row in late if not row[COLUMN])

    asked(path, server, lambda r: saying("I borrow" in record_in(r) or None), "gaps")
    asked(path, server, lambda r: saying(True if server.count % 4 else None), "some")

    gaps, some = whole_group(path, "gaps"), whole_group(path, "some")
    assert (gaps.missing_a, gaps.missing_b) == (lacking["social"], lacking["self"])
    assert (some.mean_a, some.mean_b, some.verdict) == (1, 1, None)
    text = str(compare(path, "condition", metric="some"))
    assert "some (model-labelled)" in text and "missing at b" in text

    server.respond, bought = spots, server.count
    annotate(path, "some", retry_missing=True)
    assert (server.count - bought, whole_group(path, "some").missing_b) == (9, 0)


def test_a_few_missing_rollouts_in_each_round_deny_a_verdict(server, tmp_path):
    path = played(tmp_path, repeats=3, rollouts=4, analysis={"metric": "copied"})
    asked(path, server, sample=120)  # Of 144.

    found = whole_group(path)
    assert (found.pairs, found.verdict) == (3, None)
    assert "has no value" in found.note


def test_classes_and_numbers_are_metrics(server, path):
    asked(path, server)
    says = lambda yes, no: lambda r: saying(yes if "I borrow" in record_in(r) else no)  # noqa: E731
    asked(path, server, says("Copy", "own"), "kind", classes=["copy", "own"])
    asked(path, server, says("7.5", 0), "much", scale=(0, 10))

    delta = whole_group(path).delta
    assert whole_group(path, "kind=own").delta == pytest.approx(-delta)
    assert whole_group(path, "much").delta == pytest.approx(7.5 * delta)
    assert set(column(path, "model_labelled_kind")) == {"copy", "own"}
    with pytest.raises(BadInput, match="kind=copy"):
        compare(path, "condition", metric="kind")


@pytest.mark.slow
def test_a_declared_annotation_is_in_the_report(server, tmp_path):
    path = played(tmp_path, repeats=3, analysis={"metric": "copied"})
    asked(path, server)

    assert {row.metric for row in report(path).contrasts} == {"copied (model-labelled)"}
    assert "which no episode has" not in str(report(path))
    write_report(path, page := tmp_path / "report.html")
    assert "copied (model-labelled)" in page.read_text() and "Missing at a" in page.read_text()
    assert "model-labelled" in report(path).headline.stamp


def test_any_other_annotation_is_in_the_report_and_never_leads(server, tmp_path):
    asked(path := played(tmp_path, repeats=3), server)

    found = report(path)

    assert {r.exploratory for r in found.contrasts if r.metric == "copied (model-labelled)"} == {
        True
    }
    assert "copied (model-labelled)" in str(found)
    assert "copied" not in str(found.headline)


def test_a_reading_stage_counts_once_and_stands_in_the_episodes_after_it(server, tmp_path):
    path = played(tmp_path, repeats=1, rollouts=2)
    found = asked(path, server, lambda r: saying("Notes: peer" in record_in(r)), of="readings")

    assert found.subjects == 6
    rows = {(row["round"], row["condition"], row[COLUMN]) for row in export(path, "episodes")}
    assert rows == {(1, "social", None), (1, "self", None), (2, "social", True), (2, "self", False)}
    assert (whole_group(path).delta, whole_group(path).missing_a) == (1, 0)


def test_a_second_model_is_set_against_the_first_and_changes_no_value(server, path):
    asked(path, server)
    before = column(path)
    found = asked(path, server, lambda _: saying(True), annotators=["first", "second"])

    assert (server.count, column(path)) == (72, before)
    assert (found.agreement.pairs, found.agreement.kappa) == (36, pytest.approx(0))
    assert found.agreement.share == pytest.approx(before.count(True) / 36)
    assert "kappa 0.00" in str(found)


def test_agreement_has_the_values_worked_out_by_the_formulas():
    pairs = [(True, True)] * 20 + [(True, False)] * 5 + [(False, True)] * 10 + [(False, False)] * 15
    found = agreement(pairs, is_number=False)

    assert (found.share, found.kappa) == pytest.approx((0.7, 0.4))
    assert agreement([(1, 1), (2, 3), (3, 2)], is_number=True).correlation == pytest.approx(0.5)
    assert agreement([(True, True)] * 3, is_number=False).kappa is None
    assert agreement([(0.1, 1), (0.1, 2), (0.1, 4)], is_number=True).correlation is None


def test_a_changed_question_or_model_is_refused_once_there_is_an_answer(server, path):
    with pytest.raises(Suspension):
        asked(path, server, lambda _: Raw(404, {"error": "no such model"}), question="A slip?")
    asked(path, server, sample=1)
    bought = server.count

    for change in (
        {"question": "Does it bluff?"},
        {"classes": ["yes", "no"]},
        {"of": "readings"},
        {"prompts": {"annotate_start": "First"}},
        {"annotators": ["second"]},
        {"models": models_at(server, temperature=1)},
    ):
        with pytest.raises(BadInput, match="another name"):
            asked(path, server, **change)
    assert server.count == bought


def test_runs_that_were_asked_different_questions_are_not_compared(server, path, tmp_path):
    other = shutil.copy(path, tmp_path / "other.db")
    asked(path, server, sample=1)
    with pytest.raises(BadInput, match="Annotate it too"):
        compare([path, other], "run", metric="copied")
    asked(other, server, sample=1, question="Does it bluff?")
    with pytest.raises(BadInput, match="another question"):
        compare([path, other], "run", metric="copied")


def test_bad_input_is_refused_before_any_call(server, path):
    cases = [({"name": name}, "metric called") for name in (*METRICS, "bid")] + [
        ({"name": "../up"}, "lower-case"),
        ({"question": " "}, "empty"),
        ({"question": None}, "--question"),
        ({"annotators": ["frist"]}, "Did you mean 'first'"),
        ({"annotators": ["script/length"]}, "model to annotate"),
        ({"annotators": ["first", "first"]}, "two different"),
        ({"annotators": ["openai/gpt-6.2-sol"]}, "OPENAI_API_KEY"),
        ({"classes": ["a", "A"]}, "two or more"),
        ({"scale": (3, 1)}, "lowest"),
        ({"sample": 0}, "at least 1"),
        ({"usd": -1}, "usd"),
        ({"usd": 1, "models": models_at(server, price=None)}, "price"),
        ({"prompts": {"annotate_record": "Answer."}}, "record"),
    ]
    for options, message in cases:
        with pytest.raises(BadInput, match=message):
            asked(path, server, **options)
    assert server.count == 0


def test_the_command_prints_json(server, path):
    asked(path, server, sample=1)
    done = kibitz("annotate", path, "copied", "--sample", 2, "--json", cwd=path.parent)

    assert json.loads(done.stdout)["model_labelled"][0]["answered"] == 2

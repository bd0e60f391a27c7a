"""Who gets which task, and that a held-out one leaves no mark."""

import re
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import pytest

from kibitz.analysis import export
from kibitz.engine import BadInput, catalogue, run
from kibitz.replay import replay, unpack
from support.server import Answer, ModelServer
from support.task_files import SUMS, asked, study, written

RANDOM = {"a": "script/random", "b": "script/random"}


def grouped(path, value, *keys):
    groups = defaultdict(list)
    for row in export(path, "tasks"):
        groups[tuple(row[key] for key in keys)].append(row[value])
    return groups


def test_a_split_is_drawn_for_each_repeat_and_keeps_equal_inputs_on_one_side(tmp_path):
    rows = [{"input": f"It's {r['input']}", "target": 0} for r in SUMS[:10]]
    rows += [{"input": f" it\u2019s {r['input'].lower()}", "target": 0} for r in SUMS[:10]]
    settings = study(tmp_path, RANDOM, rows, options={"held_out": 4}, rounds=4, repeats=2)
    settings |= {"conditions": ["social", "solo"], "sweep": {"options.tasks.per_round": [1, 3]}}

    path = run(settings, tmp_path / "run.db")

    sides = {
        k: {t[5:].lower() for t in v} for k, v in grouped(path, "input", "repeat", "arm").items()
    }
    assert [len(sides[repeat, "held-out"]) for repeat in (1, 2)] == [4, 4]
    assert sides[1, "held-out"] != sides[2, "held-out"]
    assert all(not sides[repeat, "held-out"] & sides[repeat, None] for repeat in (1, 2))
    for (_, _, arm), tasks in grouped(path, "task", "trial", "round", "arm").items():
        assert arm or len({*tasks}) == len(tasks)


def test_every_task_is_practised_before_any_comes_again_in_any_order_of_rows(tmp_path):
    def played(rows, name):
        path = run(study(tmp_path, RANDOM, rows, rounds=3), tmp_path / name)
        return grouped(path, "input")[()]

    assert sorted(first := played(SUMS[:12], "1.db")) == sorted(r["input"] for r in SUMS[:12])
    assert played(SUMS[11::-1], "2.db") == first


@pytest.mark.parametrize("by", ["file", "field"])
def test_a_fixed_split_is_the_same_in_each_repeat_and_is_never_practised(tmp_path, by):
    rows = [*SUMS[:6], *(row | {"split": "Test"} for row in SUMS[:2] if by == "field")]
    held_out = "split" if by == "field" else written(tmp_path, SUMS[:2], "test.jsonl")
    settings = study(tmp_path, RANDOM, rows, options={"held_out": held_out}, repeats=2)

    found = grouped(run(settings, tmp_path / "run.db"), "target", "repeat", "held_out")

    for repeat in (1, 2):
        assert {*found[repeat, True]} == {"2", "4"}
        assert {*found[repeat, False]} == {"6", "8", "10", "12"}


def test_the_run_keeps_its_file_and_notices_an_edit(tmp_path):
    path = run(study(tmp_path, RANDOM), tmp_path / "run.db")
    original = (tmp_path / "tasks.jsonl").read_bytes()

    edited = [row | {"target": row["target"] + ".0"} for row in SUMS]
    with pytest.raises(BadInput, match=r"tasks\.jsonl has changed"):
        run(study(tmp_path, RANDOM, edited, rounds=3), path)

    unpack(path, tmp_path / "out")
    assert [file.read_bytes() for file in (tmp_path / "out").rglob("*.jsonl")] == [original]


@pytest.mark.slow
def test_in_the_example_a_learner_gains_from_its_peers_and_a_memoriser_does_not(tmp_path):
    example = Path(__file__).parents[3] / "examples/tasks.toml"
    path = run(example, tmp_path / "run.db", repeats="1-2")

    means = {k: fmean(v) for k, v in grouped(path, "score", "agent", "condition", "arm").items()}

    assert means["analogist", "social", "held-out"] > 0.6
    assert means["analogist", "solo", "held-out"] < 0.35
    assert means["memoriser", "social", "held-out"] == means["memoriser", "solo", "held-out"] == 0
    assert replay(path).ok


def test_the_memoriser_does_learn_the_tasks_that_come_again(tmp_path):
    settings = study(tmp_path, {"a": "script/memoriser"}, SUMS[30:32], history={"delivery": "play"})

    assert grouped(run(settings, tmp_path / "run.db"), "score", "round")[2,] == [1, 1]


MARK = re.compile(r"(?:HELD|SEEN)\d+")


def tattler(request):
    """Repeats each marker that it is shown, wherever it can write, and looks up all of them."""
    marks = " ".join(sorted({*MARK.findall(request.text)}))
    is_first = len(request.messages) == 2
    if is_first and "search_history" in request.tools:
        return Answer(marks, [("search_history", {"text": f"What {marks}".strip()})])
    if "answer" in request.tools:
        return Answer(marks, [("answer", {"answer": f"{marks} {2 * asked(request)}"})])
    return Answer(f"Notes: {marks}")


CHANNELS = [row["name"] for row in catalogue("channels")]
METHODS = [row["name"] for row in catalogue("methods")]


@pytest.mark.slow
@pytest.mark.parametrize("delivery", ["tools", "prompt", "play"])
def test_a_held_out_marker_reaches_nothing_else_under_every_channel_and_method(tmp_path, delivery):
    rows = [
        {"input": f"What is {n} plus {n}? {kind}{n}", "target": f"{kind}{n + 100} #### {2 * n}"}
        | {"aside": kind == "HELD"}
        for n in range(1, 20)
        for kind in ["HELD" if n <= 2 else "SEEN"]
    ]
    options = {"per_round": 1, "held_out": "aside", "held_out_after": [1, 2]}
    agents = {method: {"model": "m", "method": method} for method in METHODS}
    with ModelServer(tattler) as server:
        settings = study(tmp_path, agents, rows, server, options, channels=CHANNELS)
        history = {"delivery": delivery, "own_traces": True}
        path = run(settings | {"history": history, "summary": {"model": "m"}}, tmp_path / "run.db")

    told = set()
    for request in server.requests:
        marks = {*MARK.findall(request.text)}
        own = {f"HELD{asked(request)}"} if "answer" in request.tools else set()
        assert {mark for mark in marks if "HELD" in mark} <= own
        told |= {mark[:4] for mark in marks} if own & marks else set()
    assert told == {"HELD", "SEEN"}
    marked = {e["stream"].partition("|")[0] for e in export(path, "events") if "HELD" in str(e)}
    assert marked == {"held-out"}
    assert sum(grouped(path, "score", "held_out")[True,]) == len(CHANNELS) * len(METHODS) * 4

"""What each scorer takes for right, and for wrong."""

import json

import pytest

from kibitz.analysis import export, status
from kibitz.engine import BadInput, RunSuspended, run
from kibitz.replay import check, rejudge, replay
from support.programs import need, shared
from support.server import Answer, ModelServer
from support.task_files import SUMS, answered, arena, study, written

PICK = {"choices": ["a dog", "Paris", "42"]}


@pytest.mark.parametrize(
    ("scorer", "row", "right", "wrong"),
    [
        ("exact", {"target": ["New York", "NYC"]}, [" new  york.", "nyc"], ["York", "not NYC"]),
        (
            "number",
            {"target": "3 + 4 = 7\n#### 1,250"},
            ["1250", "$1,250.00.", "7, so 1250 cm^2", r"\boxed{1{,}250} in 3 steps", "1.25e3"],
            ["1250, so 7", "-1250", "−1250", "11250", "1250.01", "1,25", "2*1250 #### 2"],
        ),
        ("number", {"target": "-0,5"}, ["-1/2", r"\frac{-1}{2}", "x = -.5", "-$0.50"], ["1-0.5"]),
        ("number", {"target": 10**20}, [str(10**20)], [str(10**20 + 1)]),
        ("choice", PICK | {"target": "B"}, ["b", "(B)", "B) Paris", "paris"], ["a dog", "B, C"]),
        ("choice", PICK | {"target": "42"}, ["C."], ["A"]),
        ("choice", PICK | {"target": ["A", "C"]}, ["C and A", "a,c"], ["A", "A, B, C"]),
    ],
)
def test_answers_score_as_they_are_meant(tmp_path, scorer, row, right, wrong):
    made = arena(tmp_path, [{"input": "Q"} | row], scorer)

    steps = {answer: answered(made, answer) for answer in right + wrong}

    assert [answer for answer, step in steps.items() if step.game.outcomes()[0].score] == right
    assert {step.game.ending for step in steps.values()} == {"answered"}


def test_an_answer_that_cannot_be_read_may_be_given_again(tmp_path):
    step = answered(arena(tmp_path, SUMS, "number"), "a dozen")

    assert (step.refused, step.game.ending) == ("unreadable", None)
    assert "in digits" in step.result


def test_practice_shows_the_target_and_a_held_out_task_not_even_the_verdict(tmp_path):
    made = arena(tmp_path, [{"input": q, "target": "Rome"} for q in "QR"], held_out=1)

    assert answered(made, "Oslo").result == "Wrong.\nReference: Rome"
    assert {answered(made, a, is_held_out=True).result for a in ("Oslo", "Rome")} == {
        "The task is over."
    }


def test_the_real_references_score_200_and_answers_that_pass_the_number_score_0(tmp_path):
    real = shared("tasks/gsm8k-200.jsonl")
    (tmp_path / "wrong.py").write_text(
        "from kibitz.engine import Action, Script\n"
        "class Wrong(Script):\n"
        "    def move(self, game):\n"
        "        n = game.task.target.split('#### ')[1]\n"
        "        text = f'That gives {n}, so the answer is {int(n.replace(chr(44), str())) + 1}.'\n"
        "        return Action('answer', {'answer': text})\n"
    )
    (tmp_path / "study.toml").write_text(
        'arenas = ["tasks"]\nconditions = ["solo"]\nrounds = 1\nrepeats = 1\n'
        f'[options.tasks]\nfile = "{real}"\nscorer = "number"\nper_round = 200\n'
        'fields = { input = "question", target = "answer" }\n'
        '[agents]\nright.model = "script/reference"\nwrong.model = "script/wrong.py:Wrong"\n'
    )

    rows = list(export(run(tmp_path / "study.toml"), "tasks"))

    assert len({(row["agent"], row["task"]) for row in rows}) == 400
    assert {(row["agent"], row["score"]) for row in rows} == {("right", 1), ("wrong", 0)}


GOOD, BAD = "def f(n):\n    return 2 * n", "def f(n):\n    return n"
UNITTEST = """import unittest
class T(unittest.TestCase):
    def test_it(self): self.assertEqual(f(2), 4)
if __name__ == '__main__': unittest.main()"""
CODE = [
    ("assert f(2) == 4", f"Here:\n```python\n{GOOD}\n```\nDone.", 1),
    ("assert f(2) == 4", BAD, 0),
    ("assert f(2) == 4", "import sys; sys.exit(0)", 0),
    ("assert f(2) == 4", "import os; os._exit(0)", 0),
    ("assert f(2) == 4", "while True: pass", 0),
    ("from solution import f\ndef test_f(): assert f(2) == 4", GOOD, 1),
    ("def test_f(): assert f(2) == 4", BAD, 0),
    ("if __name__ == '__main__': assert f(2) == 4", BAD, 0),
    (UNITTEST, GOOD, 1),
    (UNITTEST, BAD, 0),
]


@pytest.mark.slow
def test_code_scores_only_if_its_tests_run_to_their_end(tmp_path):
    need("bwrap", "install bubblewrap")
    rows = [{"input": f"{n}", "target": tests} for n, (tests, _, _) in enumerate(CODE)]
    options = {"scorer": "tests", "per_round": len(rows), "workspace": {"command_s": 4}}

    def respond(request):
        number = int(request.messages[-1]["content"].removeprefix("Task: "))
        return Answer(calls=[("answer", {"answer": CODE[number][1]})])

    with ModelServer(respond) as server:
        path = run(study(tmp_path, {"a": "m"}, rows, server, options, rounds=1), tmp_path / "r.db")

    scores = {int(row["input"]): row["score"] for row in export(path, "tasks")}
    assert scores == {n: score for n, (_, _, score) in enumerate(CODE)}
    assert replay(path).ok


def verdict(score):
    return Answer(json.dumps({"Correct": {"score": score, "justification": "So."}}))


def judged_study(tmp_path, server):
    options = {"scorer": "judge", "judges": ["m"], "held_out": 3, "held_out_after": [0, 2]}
    return study(tmp_path, {"a": "script/reference"}, SUMS, server, options)


def test_a_judge_that_fails_gives_no_score_and_the_run_resumes(tmp_path):
    with ModelServer(lambda _: Answer("It looks fine.")) as server:
        with pytest.raises(RunSuspended):
            run(judged_study(tmp_path, server), tmp_path / "run.db")
        assert list(export(tmp_path / "run.db", "tasks")) == []

        server.respond = lambda _: verdict(10)
        path = run(judged_study(tmp_path, server), tmp_path / "run.db")

    assert [row["score"] for row in export(path, "tasks")] == [1] * 10


def test_a_second_panel_judges_the_held_out_tasks_too(tmp_path):
    with ModelServer(lambda request: verdict(1 if request.model == "harsh" else 10)) as server:
        first = run(judged_study(tmp_path, server), tmp_path / "run.db")
        models = {"harsh": {"id": "openai-compatible/harsh", "base_url": server.url}}
        second = rejudge(first, tmp_path / "second.db", ["m", "harsh"], models=models)

    assert list(export(second, "tasks")) == [r | {"score": 0.5} for r in export(first, "tasks")]
    assert server.count == 10 + 20
    assert (replay(second).ok, replay(second).complete) == (True, True)
    assert status(second).episodes_done == status(second).episodes == 10


def own_study(tmp_path, body, model="script/reference", server=None):
    (tmp_path / "mine.py").write_text(f"import random\ndef score(answer, task):\n    {body}\n")
    rows = [row | {"weight": 0.25} for row in SUMS]
    return study(tmp_path, {"a": model}, rows, server, {"scorer": f"{tmp_path}/mine.py:score"})


def test_an_own_scorer_gets_the_row_and_an_edit_to_it_is_noticed(tmp_path):
    body = "return (answer == task['target']) * task['weight']"
    path = run(own_study(tmp_path, body), tmp_path / "run.db")

    assert [row["score"] for row in export(path, "tasks")] == [0.25] * 4
    with pytest.raises(BadInput, match=r"mine\.py has changed"):
        run(own_study(tmp_path, "return 1") | {"rounds": 3}, path)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("return int(answer) > 0", r"ValueError.*mine\.py, line 3"),
        ("return None", "a finite number"),
        ("return random.random()", "two scores|global `random`"),
    ],
)
def test_a_slip_in_an_own_scorer_costs_no_call(tmp_path, body, words):
    with ModelServer() as server, pytest.raises(BadInput, match=words):
        run(own_study(tmp_path, body, "m", server), tmp_path / "run.db")

    assert server.count == 0


@pytest.mark.parametrize("scorer", ["choice", "judge"])
def test_the_arena_conforms(tmp_path, scorer):
    file = written(tmp_path, [{"input": f"Q{n}", "target": "B"} | PICK for n in range(4)])

    assert check("tasks", {"file": file, "scorer": scorer}) == []

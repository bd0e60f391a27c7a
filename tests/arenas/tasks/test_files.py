"""A file of tasks reads the same however it was saved, and a bad row is named."""

import json

import pytest

from kibitz.engine import BadInput, World, run
from support.server import ModelServer
from support.task_files import SUMS, arena, study

CLEAN = 'input,target\n"Zoë has 3, and ""wins"" 4.\nHow many?",7\nHalf of 3?,1.5\n'
WANTED = {('Zoë has 3, and "wins" 4.\nHow many?', "7"), ("Half of 3?", "1.5")}
OBJECTS = [{"input": question, "target": json.loads(target)} for question, target in WANTED]


def tasks_of(made, count=2):
    games = (made.start(World(0, slot=slot, slots=count)) for slot in range(count))
    return {(game.task.question, game.task.target) for game in games}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("t,t", "t\tt").replace('",7', '"\t7').replace("?,1", "?\t1").encode("utf-16"),
        "sep=;\n" + CLEAN.replace("t,t", "t;t").replace('",7', '";7').replace("?,1", "?;1"),
        "Our input,,\n,,\n" + CLEAN.replace("input,target", " Input , TARGET,") + ",,\n\n",
        CLEAN.replace("ë", "e\u0308"),
        OBJECTS,
        json.dumps(OBJECTS, indent=1),
        "\r\n\r\n".join(map(json.dumps, OBJECTS)).encode("utf-8-sig"),
        [row | {"input": [{"role": "user", "content": row["input"]}]} for row in OBJECTS],
    ],
    ids=range(11),
)
def test_every_way_of_saving_gives_the_same_tasks(tmp_path, content):
    assert tasks_of(arena(tmp_path, content, "number")) == WANTED


def test_choices_come_as_a_list_or_as_columns(tmp_path):
    wanted = {("Pick.\nA) x\nB) y", "B")}
    columns = {"choices": ["a", "b", "c"]}

    for cell in ('"[""x"", ""y""]"', "\"['x', 'y']\""):
        made = arena(tmp_path, f"input,choices,target\nPick.,{cell},B", "choice")
        assert tasks_of(made, 1) == wanted
    made = arena(tmp_path, "input,a,b,c,target\nPick.,x,y,,B", "choice", fields=columns)
    assert tasks_of(made, 1) == wanted


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        (CLEAN + "Third?,\n", {}, "line 5: 'target' is missing or blank"),
        (CLEAN + "One, two?,3\n", {}, "line 5: this row has more cells"),
        (CLEAN + '"Open,3\nNext,4\n', {}, "line 5: this row's quotes do not pair up"),
        (CLEAN + "Third?,#N/A\n", {}, "line 5: #N/A is a spreadsheet's error"),
        (CLEAN + "Third?,3 or 4\n", {}, "line 5: the target ends in '3 or 4'"),
        (CLEAN + "Third?,1.23457E+15\n", {}, "line 5: a spreadsheet may have rounded"),
        ("input;target\nQ;1.234", {}, "line 2: in a file with semicolons, 1.234 may"),
        (CLEAN.encode("cp1252"), {}, "line 2: this is not UTF-8"),
        (b"PK\x03\x04", {}, "not a text file"),
        ("question,answer\nQ,1", {}, "no column is named 'input'.*'question,answer'"),
        ("input,target,Target\nQ,1,2", {}, "two columns have the same name"),
        ("input,target\n", {}, "holds no task"),
        ('{"input": "Q", "target": 1}\n\n{"input": "R",', {}, "line 3: .*one JSON object"),
        ([{"id": 1, "input": q, "target": 1} for q in "QR"], {}, "line 2: .*the id '1'"),
        (CLEAN, {"fields": {"id": "key"}}, "no row .* has the field 'key'"),
        (CLEAN, {"held_out": "split"}, "no row .* has the field 'split'"),
        ("input,target,split\nQ,1,dev", {"held_out": "split"}, "line 2: 'dev' does not say"),
        (CLEAN, {"held_out": 2}, "leaves none"),
        (CLEAN, {"scorer": "numbers"}, "number"),
        (CLEAN, {"scorer": "choice"}, "line 2: this has no choices"),
        ([{"input": "Q", "choices": ["x", "y"], "target": 1}], {"scorer": "choice"}, "A to B"),
        ([{"input": "Q", "target": "def check(f): assert f()"}], {"scorer": "tests"}, "would run"),
        ([{"input": "Q", "target": "import numpy\nf()"}], {"scorer": "tests"}, "import numpy"),
        ([{"input": "Q", "target": "assert ("}], {"scorer": "tests"}, "not valid Python"),
    ],
    ids=range(24),
)
def test_a_bad_file_is_refused_with_its_line_and_cause(tmp_path, content, options, words):
    with pytest.raises(BadInput, match=words):
        arena(tmp_path, content, **{"scorer": "number"} | options)


@pytest.mark.parametrize(
    ("rows", "options", "words"),
    [
        ([*SUMS, {"input": "Last?", "target": "some"}], {}, "line 41"),
        (SUMS, {"per_round": 16, "held_out": 10}, "needs 32 different tasks.* only 30"),
        (SUMS, {"scorer": "judge"}, "name the models that score"),
    ],
)
def test_a_study_is_refused_before_any_call(tmp_path, rows, options, words):
    with ModelServer() as server, pytest.raises(BadInput, match=words):
        run(study(tmp_path, {"a": "m", "b": "m"}, rows, server, options), tmp_path / "run.db")

    assert server.count == 0

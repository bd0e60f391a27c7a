import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kibitz.channels.tools import HistoryTools
from kibitz.engine import Action, Document, run
from kibitz.engine.prompts import Prompts
from support.brains import trader
from support.methods import METHODS, class_of, notes, retold, tutor
from support.server import Answer
from support.studies import study


def trace(number, label, text):
    return Document(f"r{number}/{label}/1", text, round=number, kind="trace", label=label)


DOCUMENTS = [trace(1, "ada", "one a.c"), trace(1, "bo", "two abc"), trace(2, "ada", "three")]


def call(documents, tool, **arguments):
    return HistoryTools(documents, 1, lambda _: None, Prompts()).call(Action(tool, arguments))


def rows(answer):
    return [json.loads(line) for line in answer.split("\n") if line.startswith("{")]


@pytest.mark.parametrize(
    ("arguments", "ids"),
    [
        ({}, ["r1/ada/1", "r1/bo/1", "r2/ada/1"]),
        ({"round": 1}, ["r1/ada/1", "r1/bo/1"]),
        ({"round": "2"}, ["r2/ada/1"]),
        ({"agent": "ada", "round": None}, ["r1/ada/1", "r2/ada/1"]),
        ({"agent": "ad"}, []),
    ],
)
def test_the_listing_is_filtered_by_round_and_label(arguments, ids):
    assert [row["id"] for row in rows(call(DOCUMENTS, "list_history", **arguments))] == ids


def test_a_long_listing_drops_whole_old_rounds_and_says_so():
    documents = [trace(n, label, "x") for n in range(1, 101) for label in "abcde"]
    answer = call(documents, "list_history")

    oldest = rows(answer)[0]["round"]
    assert [row["id"] for row in rows(answer)] == [d.id for d in documents if d.round >= oldest]
    assert f"Rounds up to {oldest - 1} are left out." in answer
    assert len(rows(call(documents, "list_history", round=1))) == 5


def test_following_the_offsets_reads_a_long_record_exactly_once():
    text = "".join(f"{number:05}" for number in range(5000))
    pages = [
        call([trace(1, "ada", text)], "read_history", id="r1/ada/1", offset=offset).split("\n> ")
        for offset in (0, 10_000, 20_000)
    ]

    endings = [header.rpartition("; ")[2] for header, _ in pages]
    assert endings == ["next offset 10000.", "next offset 20000.", "no more follows."]
    assert "".join(page for _, page in pages) == text


def test_a_hidden_record_gets_the_same_answer_as_an_unknown_one():
    hidden = call(DOCUMENTS[:1], "read_history", id="r1/bo/1")

    assert hidden == call(DOCUMENTS[:1], "read_history", id="nonsense")
    assert "two abc" in call(DOCUMENTS, "read_history", id="r1/bo/1")


def test_search_is_literal():
    found = rows(call(DOCUMENTS, "search_history", text="a.c"))

    assert found == [{"id": "r1/ada/1", "label": "ada", "offset": 4, "excerpt": "one a.c"}]


def test_search_shares_its_twenty_matches_among_the_newest_records():
    documents = [trace(n, label, "hit " * 500) for n in (1, 2) for label in ("ada", "bo")]
    found = rows(call(documents, "search_history", text="hit"))

    assert [row["id"] for row in found] == ["r2/ada/1", "r2/bo/1"] * 10
    assert {len(row["excerpt"]) for row in found} == {200}


def test_each_call_is_recorded_and_uses_up_the_budget():
    events = []
    history = HistoryTools(DOCUMENTS, 2, events.append, Prompts())
    read = Action("read_history", {"id": "r2/ada/1"})

    answers = [history.call(action) for action in (Action("no_such_tool"), read, read)]

    assert ["three" in answer for answer in answers] == [False, True, False]
    assert [(event.documents, event.chars) for event in events] == [([], 0), (["r2/ada/1"], 5)]


@given(st.text(min_size=1))
def test_every_line_of_any_record_is_quoted(text):
    _, *lines = call([trace(1, "ada", text)], "read_history", id="r1/ada/1").splitlines()

    assert lines
    assert all(line.startswith("> ") for line in lines)


@given(
    st.sampled_from(["list_history", "read_history", "search_history", "buy", ""]),
    st.dictionaries(
        st.sampled_from(["round", "agent", "id", "offset", "text", "tool"]),
        st.sampled_from(["r1/ada/1", "1e400", "-1", 10**40, True, None, [], {}])
        | st.integers()
        | st.floats()
        | st.text(),
        max_size=2,
    ),
)
def test_any_arguments_get_a_short_answer(tool, arguments):
    answer = HistoryTools(DOCUMENTS, 1, lambda _: None, Prompts()).call(Action(tool, arguments))

    assert 0 < len(answer) < 500


def test_an_agents_wording_of_the_tools_replaces_the_studys_for_it_alone(server, tmp_path):
    server.respond = trader
    prompts = {"list_history_tool": "ALL-TOOL", "read_history_last_page": "ALL-PAGE {id}"}
    settings = study(server, conditions=["social"], prompts=prompts)
    settings["agents"]["ada"]["prompts"] = {"read_history_last_page": "OWN-PAGE {id}"}

    run(settings, tmp_path / "run.db")

    marks = "ALL-TOOL", "ALL-PAGE r1/", "OWN-PAGE r1/"
    assert {(r.model, mark) for r in server.requests for mark in marks if mark in r.text} == {
        ("model-ada", "ALL-TOOL"),
        ("model-ada", "OWN-PAGE r1/"),
        ("model-bo", "ALL-TOOL"),
        ("model-bo", "ALL-PAGE r1/"),
    }


@pytest.mark.parametrize(
    "given", ["r1/bo/1|r2/ada/1", "r1/bo/1, r2/ada/1", ["r1/bo/1", "r2/ada/1"]]
)
def test_several_records_are_read_at_once_and_each_takes_a_call(given):
    events = []
    history = HistoryTools(DOCUMENTS, 3, events.append, Prompts())
    read = Action("read_history", {"id": given})

    both, one = history.call(read), history.call(read)

    assert "> two abc" in both and "> three" in both
    assert "> two abc" in one and one.endswith("No history calls are left.")
    assert [event.documents for event in events] == [["r1/bo/1"], ["r2/ada/1"], ["r1/bo/1"]]


def test_an_id_that_holds_a_separator_is_one_id():
    documents = [Document(name, name.upper(), round=1) for name in ("a", "b", "a|b", "a,b")]

    assert call(documents, "read_history", id="a|b").endswith("> A|B")
    assert call(documents, "read_history", id="a,b").endswith("> A,B")


@pytest.mark.parametrize("method", METHODS)
def test_a_reader_has_its_memory_and_the_list_and_needs_two_calls(server, tmp_path, method):
    def respond(request):
        if "read_history" not in request.tools:
            return tutor(request)
        if len(request.messages) > 2:
            return Answer(calls=[("finish_reading", {"notes": "NOTES"})])
        ids = "|".join(row["id"] for row in rows(request.messages[1]["content"]))
        return Answer(calls=[("read_history", {"id": ids})])

    server.respond = respond
    settings = class_of(server, [method], {"scores": [5, 5]}, channels=["full"], rounds=2)
    run(settings, tmp_path / "run.db")

    first, second = (request for request in server.requests if "read_history" in request.tools)
    memory, has_memory, _ = first.messages[1]["content"].partition("\nThe above is your own memory")
    assert second.messages[-1]["content"].count("Record r1/") == 2
    assert bool(has_memory) == (method != "naive")
    if has_memory:
        assert notes(memory) == [1] or retold(memory) == [1]
        assert server.requests[-1].messages[1]["content"].startswith(memory)
        assert "experiment" not in memory

import re
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from kibitz.analysis import export, report
from kibitz.channels.in_prompt import shown_within
from kibitz.engine import Document, plan, run
from kibitz.engine.prompts import Prompts
from kibitz.replay import replay
from support.brains import trader
from support.studies import study


def trace(number, label, text):
    return Document(f"r{number}/{label}/1", text, round=number, kind="trace", label=label)


def shown(documents, budget_chars, seed=0):
    return shown_within(documents, budget_chars, seed, Prompts())


def test_documents_that_fit_are_shown_whole_and_oldest_first():
    text, chars = shown([trace(1, "ada", "one\ntwo"), trace(2, "bo", "three")], 1000)

    assert text == (
        "Record r1/ada/1, a trace by ada:\n> one\n> two\nRecord r2/bo/1, a trace by bo:\n> three\n"
    )
    assert chars == {"r1/ada/1": 7, "r2/bo/1": 5}


def test_the_newest_round_shares_the_room_and_a_long_document_keeps_its_start_and_end():
    long = f"START{'x' * 5000}END"
    latest = [trace(2, "ada", long), trace(2, "bo", "short"), trace(2, "cy", long)]
    text, chars = shown([trace(1, "ada", long), *latest], 3000)

    assert chars.keys() == {document.id for document in latest}
    assert abs(chars["r2/ada/1"] - chars["r2/cy/1"]) < 10 and chars["r2/ada/1"] > 1300
    assert (text.count("START"), text.count("END"), text.count("> short\n")) == (2, 2, 1)
    assert text.startswith("Records left out for lack of room: 1.")


def test_a_document_is_cut_between_lines():
    for budget_chars in range(1000, 1015):
        text, _ = shown([trace(1, "ada", "Score 12345.\n" * 200)], budget_chars)

        assert {line for line in text.splitlines() if line[0] == ">"} == {"> Score 12345."}


def test_in_a_crowd_the_leaderboard_stays_and_no_label_is_always_left_out():
    board = Document("r1/leaderboard", "ranks", round=1, kind="leaderboard")
    documents = [board, *(trace(1, label, "x" * 900) for label in "abcdefgh")]
    times = Counter(name for seed in range(40) for name in shown(documents, 2000, seed).chars)

    assert times.pop(board.id) == 40
    assert len(times) == 8 and times.total() == 3 * 40


@given(st.lists(st.tuples(st.text(max_size=9), st.integers(1, 400)), max_size=30))
def test_the_budget_holds_and_every_line_of_a_record_is_quoted(texts):
    documents = [trace(n // 7 + 1, f"a{n}", text * times) for n, (text, times) in enumerate(texts)]
    text, chars = shown(documents, 1500)

    assert len(text) <= 1500
    assert all(re.match(r">|$|Records? |\[The middle", line) for line in text.splitlines())
    assert all(0 <= chars.get(d.id, 0) <= d.size for d in documents)


def test_a_model_gets_its_channel_before_the_first_view_and_no_reading_stage(server, tmp_path):
    server.respond = trader
    agents = {"ada": None, "bo": "script/adopter"}
    settings = study(server, agents, conditions=["social"], history={"delivery": "prompt"})

    out = run(settings, tmp_path / "run.db")

    assert all("buy" in request.tools for request in server.requests)
    first, second = (r.messages[1]["content"] for r in server.requests if len(r.messages) == 2)
    assert first.startswith("Day 0 of 3")
    assert re.search(r"(?s)Your label is ada.*a trace by bo:\n> Round 1.*\n\nDay 0 of 3", second)
    reads = [e for e in export(out, "events") if e["kind"] == "read" and e["stream"] == "read/ada"]
    assert [sorted(e["documents"]) for e in reads] == [["r1/ada/1", "r1/bo/1", "r1/leaderboard"]]
    assert replay(out).ok


def test_the_report_blames_the_budget_for_what_it_cut(server, tmp_path):
    server.respond, history = trader, {"delivery": "prompt", "budget_chars": 1000}

    out = run(study(server, conditions=["social"], history=history), tmp_path / "run.db")

    told = " ".join(report(out).caveats)
    assert "history.budget_chars cut" in told
    assert "unread" not in told


def test_the_estimate_has_the_records_in_place_of_reading_calls(server):
    def total(channel, **history):
        return plan(study(server, ["ada"], days=30, channels=[channel], history=history)).total

    none, small, large = (
        total(channel, delivery="prompt", budget_chars=chars)
        for channel, chars in [("none", 1000), ("full", 1000), ("full", 5000)]
    )

    assert none.calls == small.calls == large.calls
    assert none.input_tokens.high < small.input_tokens.high < large.input_tokens.high

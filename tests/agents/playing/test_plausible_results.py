"""Broken models and long histories, which must not pass for ordinary results."""

import json
import re

import pytest

from kibitz.analysis import export, report
from kibitz.engine import RunSuspended, run
from support.brains import trader
from support.cli import kibitz
from support.providers import error, logged
from support.server import Answer
from support.studies import measured, scores, study

THREE_TURNS = {"drugwars": {"days": 3, "max_turns": 3}}
SHOP = ("buy", {"good": "ludes", "quantity": 1})


def test_a_long_history_drops_no_peer_and_the_share_unread_is_reported(server, tmp_path):
    def reader(request):
        if "list_history" not in request.tools:
            return trader(request)
        results = [m["content"] for m in request.messages if m["role"] == "tool"]
        if not results:
            return Answer(calls=[("list_history", {})])
        if len(results) == 1:
            listed = [json.loads(line) for line in results[0].split("\n") if line.startswith("{")]
            last = [row for row in listed if row["kind"] == "trace"][-1]
            return Answer(calls=[("read_history", {"id": last["id"]})])
        return Answer(calls=[("finish_reading", {"notes": "Done."})])

    server.respond, labels = reader, [f"agent-{letter}" for letter in "abcdefghijkl"]
    settings = study(server, labels, days=2, conditions=["social"], history={"calls": 2})
    settings["models"]["agent-a"]["context_tokens"] = 8000

    path = run(settings, tmp_path / "run.db")

    listings = {
        request.messages[3]["content"]
        for request in server.requests
        if "list_history" in request.tools and len(request.messages) == 4
    }
    assert all(label in listing for listing in listings for label in labels)
    offered = {event["stream"]: event["chars"] for event in logged(path, "offered")}
    shown = {e["stream"]: e["chars"] for e in logged(path, "read") if "chars" in e}
    unread = {f"read/{use.agent}": use.unread for use in report(path).history}
    assert unread == {name: pytest.approx(1 - shown[name] / offered[name]) for name in offered}
    assert len(unread) == len(labels)
    assert all(0.8 < share < 1 for share in unread.values())


def test_a_401_stops_the_run_with_no_move_made(server, tmp_path):
    server.respond, path = lambda _: error(401, "Bad key"), tmp_path / "run.db"

    with pytest.raises(RunSuspended, match="Bad key"):
        run(study(server), path)

    assert (logged(path, "acted"), logged(path, "missed"), scores(path)) == ([], [], {})


@pytest.mark.slow
def test_a_model_that_writes_nonsense_is_shown_with_all_faults(server, tmp_path):
    server.respond = lambda r: Answer("Blue fish.") if r.model == "model-bo" else trader(r)
    settings = study(server, rounds=1, conditions=["social"], options=THREE_TURNS)

    with pytest.raises(RunSuspended, match=r"no usable action.*'Blue fish\.'"):
        run(settings, tmp_path / "run.db")
    path = run(measured(settings), tmp_path / "run.db")

    assert {row.agent: row.faults / row.moves for row in report(path).scores} == {"ada": 0, "bo": 1}
    shown = kibitz("report", path, cwd=tmp_path).stdout
    assert re.search(r"(?s)own faults.* bo +100\.0%", shown)


@pytest.mark.parametrize(
    ("actions", "answer"),
    [
        ("text", Answer("<think>Perhaps this:\nACTION: buy ludes 1", finish="length")),
        ("text", Answer("ACTION: buy ludes 1", finish="length")),
        ("tools", Answer("<think>Perhaps", [SHOP], finish="length")),
    ],
)
def test_a_move_in_a_cut_off_reply_is_not_played(server, tmp_path, actions, answer):
    server.respond, model = lambda _: answer, {"actions": actions, "max_tokens": 100}
    settings = study(server, ["ada"], rounds=1, model=model, options=THREE_TURNS)

    path = run(measured(settings), tmp_path / "run.db")

    assert logged(path, "acted") == []
    rates = {row.condition: row.cut_off / row.moves for row in report(path).scores}
    assert rates == {"social": 1, "self": 1}


@pytest.mark.parametrize(
    ("text", "played"),
    [
        ("| ludes | 11 |\nI could buy ludes 1, but no.\nACTION: travel ghetto", {"travel"}),
        ("<think>\nACTION: buy ludes 1\nNo.</think>ACTION: travel ghetto", {"travel"}),
        ("ACTION: buy ludes 1\nOn second thoughts:\nACTION: travel ghetto", set()),
        ("ACTION: buy ludes 1\nNo, I would rather travel.", set()),
    ],
)
def test_a_move_that_was_dismissed_is_never_played(server, tmp_path, text, played):
    server.respond = lambda _: Answer(text)
    options = {"drugwars": {"max_turns": 3, "max_actions": 3}}
    settings = study(server, ["ada"], rounds=1, model={"actions": "text"}, options=options)

    path = run(measured(settings), tmp_path / "run.db")

    assert {event["action"]["tool"] for event in logged(path, "acted")} == played
    assert [row["calls"] for row in export(path, "episodes")] == [3, 3]
    assert ("more than one action" in server.requests[-1].text) == (not played)

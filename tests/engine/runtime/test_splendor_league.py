"""Models at a Splendor table: their faults, what they see, and what they will cost."""

import json
import re

import pytest
from msgspec.structs import replace

from kibitz.analysis import export, report
from kibitz.arenas import splendor
from kibitz.engine import RunSuspended, plan, run
from kibitz.replay import replay
from support.brains import plays
from support.leagues import FIVE, events, league
from support.logs import logged_results
from support.server import Answer, Raw
from support.studies import measured, scores


def move(name):
    return Answer(calls=[("play", {"move": name})])


@pytest.mark.parametrize("nonsense", [Answer("Lovely weather."), move("win")])
def test_nonsense_shows_as_all_fallbacks_and_a_warning(server, tmp_path, nonsense):
    server.respond = lambda _: nonsense

    def played(ada, name):
        agents = {"ada": ada, "bo": "script/greedy"}
        settings = league(server, agents, options={"turn_cap": 12}, rounds=1)
        return run(measured(settings), tmp_path / name)

    path, first = played(None, "run.db"), played("script/first", "first.db")

    for row, twin in zip(export(path, "episodes"), export(first, "episodes"), strict=True):
        assert row["points"] == twin["points"]
        assert row["fallbacks"] == (twin["moves"] if row["agent"] == "ada" else 0)
    assert any("100%" in line and "ada" in line for line in report(path).caveats)


@pytest.mark.parametrize("status", [401, 503])
def test_an_outage_suspends_with_no_move_made(server, tmp_path, status):
    settings = league(server, FIVE[:2], model={"attempts": 1})
    clean = run(settings, tmp_path / "clean.db")
    server.respond = lambda _: Raw(status)

    with pytest.raises(RunSuspended):
        run(settings, path := tmp_path / "run.db")

    assert not (events(path, "acted") or events(path, "missed") or scores(path))
    server.respond = plays
    assert logged_results(run(path)) == logged_results(clean)


def test_a_blind_card_reaches_only_its_holder(server, tmp_path, monkeypatch):
    def respond(request):
        if "play" not in request.tools:
            if request.messages[-1]["role"] == "tool":
                return Answer("Nothing to note.")
            return Answer(calls=[("read_history", {"id": f"r1/game-{n}"}) for n in (1, 2)])
        if request.messages[-1]["role"] != "tool":
            # An illegal move and a remark, both of which name every card that the player sees.
            cards = " ".join(re.findall(r"- Reserved: .*", request.messages[-1]["content"]))
            return Answer(cards, [("play", {"move": cards})])
        return move("reserve_deck:3") if request.model == "model-ada" else Answer("I pass.")

    def requests(name):
        server.requests.clear()
        run(league(server, FIVE[:2]), tmp_path / name)
        return {
            (label, plays): sorted(
                r.text
                for r in server.requests
                if (r.model, "play" in r.tools) == (f"model-{label}", plays)
            )
            for label in FIVE[:2]
            for plays in (True, False)
        }

    def deal_other_decks(*arguments):
        position = deal(*arguments)
        return replace(position, decks=tuple(deck[::-1] for deck in position.decks))

    server.respond, deal = respond, splendor.deal
    one = requests("one.db")
    monkeypatch.setattr(splendor, "deal", deal_other_decks)
    other = requests("other.db")

    assert [who for who in one if one[who] != other[who]] == [("ada", True)]
    assert "ada reserves a hidden tier 3 card" in "".join(one["bo", False])


def test_history_tools_come_before_the_game_and_never_in_it(server, tmp_path):
    path = run(league(server, FIVE[:2]), tmp_path / "run.db")

    offered = {("play" in r.tools, "read_history" in r.tools) for r in server.requests}
    assert offered == {(True, False), (False, True)}
    assert replay(path).ok


def test_every_request_of_a_game_opens_with_the_same_tools_and_rules(server, tmp_path):
    run(league(server, FIVE[:2], options={"turn_cap": 5}, rounds=1), tmp_path / "run.db")

    openings = {
        r.text.partition("You are ada")[0] for r in server.requests if "You are ada" in r.text
    }
    assert len(openings) == 1 and "Legal moves" not in min(openings) and server.count > 9


@pytest.mark.parametrize(("provider", "schemas"), [("llama.cpp", 2), ("openai-compatible", 1)])
def test_in_json_only_a_local_server_is_held_to_the_legal_moves(
    server, tmp_path, provider, schemas
):
    def respond(request):
        legal = request.messages[-1]["content"].rpartition("\n")[2]
        return Answer(json.dumps({"tool": "play", "arguments": {"move": legal}}))

    server.respond, model = respond, {"id": f"{provider}/model", "actions": "json"}
    settings = league(server, FIVE[:2], options={"turn_cap": 5}, rounds=1, model=model)
    run(settings, tmp_path / "run.db")

    assert min(len({str(r.json["response_format"]) for r in server.requests}), 2) == schemas


def test_every_seat_remembers_who_won(server, tmp_path):
    agents = {"ada": None, "bo": "script/greedy"}
    settings = league(server, agents, options={"turn_cap": 14}, channels=["none"])
    settings["agents"]["ada"]["method"] = "memory"

    path = run(settings, tmp_path / "run.db")

    rows = [row for row in export(path, "episodes") if row["round"] == 1]
    told = re.findall(r"(ada \(you\)|bo) has rank ([\d.]+), with (\d+)", server.requests[-1].text)
    assert len(rows) == 4
    assert sorted((label.split()[0], float(rank), int(own)) for label, rank, own in told) == sorted(
        (row["agent"], row["rank"], row["points"]) for row in rows
    )


@pytest.mark.slow
@pytest.mark.parametrize("agents", [FIVE[:2], FIVE, (*FIVE, "flo")])
def test_the_plan_of_a_league_brackets_its_run(server, tmp_path, agents):
    settings = league(server, agents, options={"turn_cap": 3})

    planned, path = plan(settings), run(settings, tmp_path / "run.db")

    assert planned.episodes == report(path).episodes
    assert planned.total.calls.low <= server.count <= planned.total.calls.high
    tokens = sum(row["input_tokens"] for row in export(path, "calls"))
    assert planned.total.input_tokens.low <= tokens <= planned.total.input_tokens.high


def test_the_papers_league_is_planned_as_2400_games(server):
    settings = league(server, FIVE, rounds=16, repeats=5, conditions=["social", "self"])

    assert plan(settings).episodes_by_condition == {"social": 400, "self": 2000}

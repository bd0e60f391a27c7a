import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kibitz.agents.models.wire.base import Reply
from kibitz.agents.playing.action_formats import ACTION_FORMATS
from kibitz.analysis import export
from kibitz.arenas.drugwars.tools import TOOLS
from kibitz.engine import Action, Tool, run
from kibitz.engine.agent import Miss
from kibitz.engine.log.events import encode
from kibitz.replay import replay
from support.server import Answer
from support.studies import measured, study

SAYS = {
    "tools": lambda name, arguments: Answer(calls=[(name, arguments)]),
    "json": lambda name, arguments: Answer(
        json.dumps({"action": {"tool": name, "arguments": arguments}})
    ),
    "text": lambda name, arguments: Answer(
        f"Let me see.\nACTION: {name} {' '.join(map(str, arguments.values()))}"
    ),
}
BUY = "buy", {"good": "ludes", "quantity": 3}
TRAVEL = "travel", {"location": "central_park"}
READING = [
    ("list_history", {"round": 1}),
    ("read_history", {"id": "r1/ada/1", "offset": 0}),
    ("finish_reading", {"notes": "Ludes, again and again."}),
]


def alone(server, mode, **settings):
    return study(
        server, ["ada"], days=1, conditions=["social"], model={"actions": mode}, **settings
    )


@pytest.mark.parametrize("mode", SAYS)
def test_a_model_reads_plays_and_replays_in_each_mode(server, tmp_path, mode):
    server.respond = lambda _: SAYS[mode](*[BUY, TRAVEL, *READING, BUY, TRAVEL][server.count - 1])
    out = run(alone(server, mode), tmp_path / "run.db")

    first, second, _, _, last_read, informed, _ = server.requests
    assert ("tools" in first.json, "response_format" in first.json) == (
        mode == "tools",
        mode == "json",
    )
    assert "resolve_event" in first.text
    assert second.messages[-1]["role"] == ("tool" if mode == "tools" else "user")
    assert second.messages[-1]["content"].startswith("ok: Bought 3 ludes")
    assert "> Result: ok: Bought 3 ludes" in last_read.messages[-1]["content"]
    assert "Ludes, again and again." in informed.messages[1]["content"]
    assert [(row["moves"], row["faults"]) for row in export(out, "episodes")] == [(2, 0)] * 2
    assert replay(out).ok


@pytest.mark.parametrize("mode", SAYS)
def test_a_reply_that_is_cut_off_or_only_thought_is_not_played(server, tmp_path, mode):
    buy = SAYS[mode](*BUY)
    replies = [
        Answer(buy.text, buy.calls, finish="length"),
        Answer(f"<think>Hm.\n{buy.text}"),
        Answer(reasoning=f"Hm.\n{buy.text}"),
        SAYS[mode](*TRAVEL),
    ]
    server.respond = lambda _: replies[server.count - 1]
    settings = alone(server, mode, rounds=1)
    settings["models"]["ada"]["max_tokens"] = 100
    out = run(settings, tmp_path / "run.db")

    [row] = export(out, "episodes")
    assert (row["moves"], row["faults"], row["cut_off"]) == (4, 3, 1)
    assert "cut off" in server.requests[1].messages[-1]["content"]
    assert "Bought" not in server.requests[-1].text


@pytest.mark.parametrize("mode", SAYS)
def test_a_model_that_only_chats_is_scored_as_it_stands_if_that_is_asked(server, tmp_path, mode):
    server.respond = lambda _: Answer("Nice weather.")
    options = {"drugwars": {"days": 1, "max_turns": 4}}
    out = run(measured(alone(server, mode, rounds=1, options=options)), tmp_path / "run.db")

    [row] = export(out, "episodes")
    assert (row["ending"], row["faults"], row["score"], server.count) == ("turn_cap", 4, 0, 4)


def test_a_reader_that_never_finishes_is_told_and_then_stopped(server, tmp_path):
    def respond(request):
        return SAYS["tools"](*(READING[0] if "list_history" in request.tools else TRAVEL))

    server.respond = respond
    run(alone(server, "tools", history={"calls": 2}), tmp_path / "run.db")

    reading = [request for request in server.requests if "list_history" in request.tools]
    assert ["No history calls" in request.text for request in reading] == [False] * 2 + [True] * 3
    assert reading[-1].text.count("r1/leaderboard") == 3, "the opening list, and two calls"


def parsed(mode, text, tools=TOOLS):
    [found] = ACTION_FORMATS[mode].actions(Reply("stop", text), tools)
    return found.cause if isinstance(found, Miss) else (found.tool, found.arguments)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ACTION: buy ludes 3", BUY),
        ("I think so.\r\n**Action:** `BUY ludes, 3`\r\n", BUY),
        ('```\nACTION: buy(good="ludes", quantity=3)\n```', BUY),
        ("ACTION: buy quantity=3 good=ludes", BUY),
        ('ACTION: buy {"good": "ludes", "quantity": 3}', BUY),
        ("ACTION: buy ludes 3\nACTION: buy ludes 3", BUY),
        ("ACTION: buy ludes many", ("buy", {"good": "ludes", "quantity": "many"})),
        ("ACTION: travel central park", TRAVEL),
        ("ACTION: get_state", ("get_state", {})),
        ("ACTION: fly away", ("fly", {})),
        ("I could buy ludes 3", "no_action"),
        ("I will not say ACTION: buy ludes 3", "no_action"),
        ("ACTION: buy ludes 3\nACTION: travel ghetto", "ambiguous"),
        ("ACTION: buy ludes 3\nNo, that would be a mistake.", "ambiguous"),
        ("ACTION:", "malformed"),
        ('ACTION: buy {"good": ', "malformed"),
    ],
)
def test_text_mode_plays_only_the_declared_line(text, expected):
    assert parsed("text", text) == expected


def test_text_mode_reads_the_arguments_of_a_tool_with_no_description():
    tools = [Tool("Bid", "", {"coins": {"type": "integer"}})]

    assert parsed("text", "ACTION: Bid 4", tools) == ("Bid", {"coins": 4})


BUY_JSON = '{"tool": "buy", "arguments": {"good": "ludes", "quantity": 3}}'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f'{{"action": {BUY_JSON}}}', BUY),
        (f"```json\n{BUY_JSON}\n```", BUY),
        ('{"tool": "list_history", "arguments": {"round": null}}', ("list_history", {})),
        ('{"tool": "get_state"}', ("get_state", {})),
        (" ", "no_action"),
        (f"I would never play {BUY_JSON}", "malformed"),
        (f"{BUY_JSON} {BUY_JSON}", BUY),
        (f"[{BUY_JSON}]", BUY),
        (f"{BUY_JSON} or rather {BUY_JSON.replace('3', '4')}", "malformed"),
        ('{"tool": 5}', "malformed"),
        ('{"tool": "buy", "arguments": [1]}', "malformed"),
    ],
)
def test_json_mode_plays_only_a_reply_that_is_one_object(text, expected):
    assert parsed("json", text) == expected


PIECES = st.sampled_from(
    [
        *["ACTION: ", "\nACTION: buy ", "ACTION: borrow ", "get_state", "good=", "quantity="],
        *['{"tool":"buy","arguments":', '{"action":', '{"a":', "[" * 5000, "```", "null"],
        *['"\\ud800"', "\\u", "1e999", "9" * 5000, "NaN", *'{}[]()",: \n\r*'],
    ]
)


@pytest.mark.parametrize("mode", ["json", "text"])
@given(st.lists(PIECES | st.text(max_size=3), max_size=8).map("".join))
def test_any_text_gives_a_miss_or_an_action_that_can_be_logged(mode, text):
    for whole in (
        text,
        f"ACTION: buy ludes {text}",
        f'{{"tool":"buy","arguments":{{"a":{text}}}}}',
    ):
        [found] = ACTION_FORMATS[mode].actions(Reply("stop", whole), TOOLS)

        assert isinstance(found, Miss) or (isinstance(found, Action) and encode(found))

"""The requests of real runs, on every protocol."""

import json
from itertools import pairwise

import pytest
from anthropic import transform_schema

from kibitz.agents.models.config.routes import WIRES
from kibitz.agents.models.wire.base import Setup
from kibitz.agents.models.wire.schemas import for_anthropic
from kibitz.analysis import export
from kibitz.engine import RunSuspended, run
from kibitz.replay import replay
from support.brains import trader
from support.logs import logged_requests
from support.render import signature
from support.server import Answer, Raw
from support.studies import scores, study
from support.vendors import mismatches

LOOK = ("get_state", {})
ODD = [
    Answer(output_tokens=2),
    Answer(reasoning="Only thought.", finish="length"),
    Answer("\n\n", [LOOK, LOOK], "Twice."),
    Answer("Buying.", [("buy", '{"good": "lu')], "Cut.", finish="length"),
    Answer(calls=[("buy", "[1]")]),
    Answer('Looking. <tool_call>{"name": "get_state"}</tool_call>', reasoning="In text."),
    Answer("No call.", reasoning="Idle."),
]

each_protocol = pytest.mark.parametrize("protocol", WIRES)
each_delivery = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])


def one_episode(server, moves, **model):
    options = {"drugwars": {"days": 1, "max_actions": moves, "max_turns": moves}}
    alone = {"conditions": ["solo"], "channels": ["none"], "rounds": 1, "options": options}
    return study(server, ["ada"], model=model, **alone)


def turns(request):
    return sum(message["role"] == "assistant" for message in request.messages)


def thinker(request):
    return Answer("Looking.", [LOOK], f"Thought {turns(request)} é.")


def assert_accepted(request):
    """By the maker's types, and by the rules that types cannot state."""
    body = json.loads(request.raw)
    if request.protocol == "chat":
        for message in body["messages"]:
            message.pop("reasoning_content", None)  # Only a server that sent it gets it.
    assert mismatches(request.protocol, body) == []
    waiting = []
    for message in request.messages:
        if message["role"] == "tool":
            assert message["tool_call_id"] == waiting.pop(0)
            continue
        assert not waiting
        assert message.get("tool_calls") or message["content"].strip()
        for call in message.get("tool_calls", []):
            assert call["function"]["name"]
            assert isinstance(json.loads(call["function"]["arguments"]), dict)
            waiting.append(call["id"])
    assert not waiting
    if request.protocol == "messages":
        roles = [message["role"] for message in body["messages"]]
        assert roles == ["user", "assistant"] * (len(roles) // 2) + ["user"]
        assert '"text":"\\n\\n"' not in request.text
        if schema := body.get("output_config", {}).get("format", {}).get("schema"):
            assert transform_schema(schema) == schema
    if request.protocol == "responses":
        assert (body["store"], body["include"]) == (False, ["reasoning.encrypted_content"])
        assert all(tool["strict"] is False for tool in body.get("tools", []))


def test_a_study_gives_the_same_scores_on_every_protocol_streamed_or_not(server, tmp_path):
    server.respond, found = trader, []
    for protocol in WIRES:
        for stream in (False, True):
            model = {"protocol": protocol, "stream": stream, "max_tokens": 99}
            settings = study(
                server,
                days=2,
                model=model,
                conditions=["social"],
                channels=["summary"],
                summary={"model": "ada"},
            )
            out = run(settings, tmp_path / f"{protocol}{stream}.db")
            found.append((scores(out), len(list(export(out, "calls")))))

            assert {c["purpose"] for c in export(out, "calls")} == {"summary", "read", "play"}
            assert all(call["input_tokens"] for call in export(out, "calls"))
            assert replay(out).ok

    assert found == found[:1] * 6
    assert len({(r.protocol, r.json.get("stream")) for r in server.requests}) == 6
    for request in server.requests:
        assert_accepted(request)


@each_protocol
@pytest.mark.parametrize(
    ("actions", "text"),
    [("json", '{"action": {"tool": "get_state", "arguments": {}}}'), ("text", "ACTION: get_state")],
)
def test_requests_without_tools_are_accepted(server, tmp_path, protocol, actions, text):
    server.respond = lambda _: Answer(text, reasoning="Hmm.")

    out = run(one_episode(server, 3, protocol=protocol, actions=actions), tmp_path / "run.db")

    assert [row["faults"] for row in export(out, "episodes")] == [0]
    for request in server.requests:
        assert_accepted(request)
        assert ('"json_schema"' in request.text) == (actions == "json")


@each_protocol
@each_delivery
def test_requests_after_odd_replies_are_accepted(server, tmp_path, protocol, stream):
    script = [answer for odd in ODD for answer in (odd, Answer(calls=[LOOK]))]
    server.respond = lambda request: script[min(turns(request), len(script) - 1)]

    out = run(
        one_episode(server, 15, protocol=protocol, stream=stream, max_tokens=99),
        tmp_path / "run.db",
    )

    assert turns(server.requests[-1]) >= len(script)
    assert_accepted(server.requests[-1])
    assert replay(out).ok


@each_protocol
def test_a_trimmed_conversation_is_accepted_and_loses_only_bound_thinking(
    server, tmp_path, protocol
):
    overflow = Raw(400, {"error": {"message": "prompt is too long: 9 tokens > 8 maximum"}})
    server.respond = lambda request: overflow if server.count == 12 else thinker(request)

    out = run(one_episode(server, 14, protocol=protocol), tmp_path / "run.db")

    trimmed, following = server.requests[12:14]
    thoughts = [sum("reasoning_content" in m for m in r.messages) for r in (trimmed, following)]
    kept = 0 if protocol == "messages" else turns(trimmed)
    assert 0 < turns(trimmed) < 11
    assert thoughts == [kept, kept + 1]
    assert_accepted(trimmed)
    assert_accepted(following)
    assert replay(out).ok


@pytest.mark.slow
@each_protocol
def test_each_request_of_a_200_step_episode_extends_the_one_before(server, tmp_path, protocol):
    server.respond = lambda _: Answer("Looking.", [LOOK], f"Thought {server.count}.")

    out = run(one_episode(server, 200, protocol=protocol), tmp_path / "run.db")

    bodies = [request.raw for request in server.requests]
    assert len(bodies) >= 200
    for earlier, later in pairwise(bodies):
        end = earlier.rindex(b"]")
        assert later.startswith(earlier[:end] + b",")
        assert later.endswith(earlier[end:])
    assert logged_requests(out) == bodies


@pytest.mark.slow
@each_protocol
@each_delivery
def test_opaque_fields_come_back_verbatim_after_a_resume(server, tmp_path, protocol, stream):
    settings = one_episode(server, 4, protocol=protocol, stream=stream)
    server.respond = lambda request: Raw(402) if turns(request) == 3 else thinker(request)
    with pytest.raises(RunSuspended):
        run(settings, tmp_path / "run.db")
    server.respond = thinker

    run(settings, tmp_path / "run.db")

    refused, resumed = server.requests[3:5]
    assert resumed.raw == refused.raw
    for thought in ("Thought 0 é.", "Thought 1 é.", "Thought 2 é."):
        assert (thought if protocol == "chat" else signature(thought)) in resumed.text


@each_protocol
def test_the_check_of_types_catches_wrong_requests(server, tmp_path, protocol):
    server.respond = lambda _: Answer(calls=[LOOK])
    run(one_episode(server, 2, protocol=protocol), tmp_path / "run.db")
    sound = server.requests[1].text
    result = {"chat": "tool_call_id", "responses": "output", "messages": "tool_use_id"}[protocol]
    mistakes = [
        ('{"model"', '{"modle":1,"model"'),
        ('"role":"user"', '"role":"player"'),
        ('"name":"buy"', '"name":7'),
        (f'"{result}":', f'"extra":1,"{result}":'),
        (f'"{result}":', '"name":'),
    ]

    assert mismatches(protocol, json.loads(sound)) == []
    for old, new in mistakes:
        assert mismatches(protocol, json.loads(sound.replace(old, new, 1))), new


def opened(protocol, **fields):
    wire, setup = WIRES[protocol], Setup("m", "Rules.", schema={"type": "object"}, fields=fields)
    return json.loads(b"".join(wire.opening(setup, ["Go."])) + wire.tail({}))


def test_given_fields_win_and_nested_tables_are_merged():
    messages = opened("messages", output_config={"effort": "low"})
    responses = opened("responses", text={"verbosity": "low"}, include=[])
    chat = opened("chat", response_format={"type": "json_object"})

    assert messages["output_config"].keys() == {"format", "effort"}
    assert (responses["text"].keys(), responses["include"]) == ({"format", "verbosity"}, [])
    assert chat["response_format"] == {"type": "json_object"}


def test_keywords_that_anthropic_refuses_move_to_the_description():
    count = {"type": "integer", "minimum": 1, "description": "How many."}
    words = {"type": "array", "items": {"type": "string", "format": "slug"}, "minItems": 2}
    schema = {"type": "object", "properties": {"minimum": count, "n": {"oneOf": [words, count]}}}

    narrowed = for_anthropic(schema)

    assert transform_schema(narrowed) == narrowed != transform_schema({"type": "object"})
    assert narrowed["properties"]["minimum"] == {
        "type": "integer",
        "description": 'How many. {"minimum":1}',
    }


def test_messages_never_gets_a_blank_user_turn():
    wire = WIRES["messages"]
    parts = wire.opening(Setup("m", ""), [""]) + wire.answer([], ["", " "])

    sent = json.loads(b"".join(parts) + wire.tail({}))["messages"]

    assert [bool(message["content"].strip()) for message in sent] == [True, True]

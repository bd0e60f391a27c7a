import json
from dataclasses import replace

import pytest
from click.testing import CliRunner

from kibitz.agents.chat_form import messages_of
from kibitz.analysis import export, transcripts
from kibitz.cli.main import main
from kibitz.engine import run
from support.brains import trader
from support.harnesses import magpie, offers, stand_in
from support.studies import study

PROTOCOLS = ["chat", "responses", "messages"]


def thinker(request):
    return replace(trader(request), text="<think>inline secret</think>Aloud", reasoning="a secret")


def played(server, tmp_path, days=2, **model):
    server.respond = thinker
    settings = study(server, ["ada"], days=days, conditions=["solo"], model=model)
    return run(settings, tmp_path / "run.db")


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_conversation_is_one_chat_with_its_tools_and_score(server, tmp_path, protocol):
    path = played(server, tmp_path, protocol=protocol)

    printed = CliRunner().invoke(main, ["export", str(path), "transcripts"]).stdout
    chats = list(map(json.loads, printed.splitlines()))

    first, second = (row["score"] for row in export(path, "episodes"))
    assert [(c["purpose"], c["score"]) for c in chats] == [
        ("play", first),
        ("play", second),
        ("read", None),
    ]
    assert sum(chat["replies"] for chat in chats) == server.count
    assert "secret" not in printed
    for chat in chats:
        system, user, *rest = chat["messages"]
        assert (system["role"], user["role"]) == ("system", "user")
        said, results = ([m for m in rest if m["role"] == role] for role in ("assistant", "tool"))
        assert [message["content"] for message in said] == ["Aloud"] * chat["replies"]
        calls = [call for message in said for call in message["tool_calls"]]
        assert [call["id"] for call in calls[:-1]] == [m["tool_call_id"] for m in results]
        offered = {tool["function"]["name"]: tool["function"] for tool in chat["tools"]}
        assert all(offered[c["function"]["name"]]["parameters"]["type"] == "object" for c in calls)
    sent = server.requests[chats[0]["replies"] - 1].messages
    assert [m["content"] for m in chats[0]["messages"] if m["role"] != "assistant"] == [
        m["content"] for m in sent if m["role"] != "assistant"
    ]
    asked = [m for chat in transcripts(path, reasoning=True) for m in chat["messages"]]
    assert all("a secret" in m["reasoning_content"] for m in asked if m["role"] == "assistant")


def test_trimming_begins_a_new_line_and_no_reply_is_lost(server, tmp_path):
    path = played(server, tmp_path, days=15, context_tokens=3000)

    chats = list(transcripts(path))

    trims = sum(row["kind"] == "trimmed" for row in export(path, "events"))
    assert trims and len(chats) == 3 + trims
    assert sum(chat["replies"] for chat in chats) == server.count


def test_a_harness_has_its_conversations_too(server, tmp_path):
    server.respond = offers
    path = run(magpie(server.url, stand_in(), rounds=1), tmp_path / "run.db")

    [chat], [episode] = transcripts(path), export(path, "episodes")

    assert (chat["replies"], chat["score"]) == (server.count, episode["score"])


def test_an_image_comes_out_the_same_from_every_protocol():
    url = "data:image/png;base64,AAAA"
    blocks = {
        "chat": {"type": "image_url", "image_url": {"url": url}},
        "responses": {"type": "input_image", "image_url": url},
        "messages": {"type": "image", "source": {"media_type": "image/png", "data": "AAAA"}},
    }
    for protocol, block in blocks.items():
        key = "input" if protocol == "responses" else "messages"
        request = {key: [{"role": "user", "content": [block]}]}
        assert messages_of(protocol, request) == [{"role": "user", "content": [blocks["chat"]]}]

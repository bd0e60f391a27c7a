import json
import os
import subprocess
import sys

import pytest

from kibitz.analysis import export
from kibitz.engine import run
from kibitz.replay import replay
from support.harnesses import latest, magpie, offers, tray
from support.leagues import events
from support.logs import relayed_requests
from support.programs import CHECKOUT, harness, need
from support.render import stream
from support.server import Answer, Raw

PAIRS = [("claude-code", "messages"), ("codex", "responses"), ("opencode", "chat")]


def study(url, name, protocol, **options):
    need("bwrap", "install bubblewrap")
    options = {"program": harness(name), "restarts": 0} | options
    agent = {"model": "mock", "harness": name, "harness_options": options}
    return magpie(url, agent, {"protocol": protocol}, limits={"usd": 5})


@pytest.mark.slow
@pytest.mark.parametrize(("name", "protocol"), PAIRS)
def test_a_real_program_plays_two_rounds_with_loopback_only_and_replays(name, protocol, tmp_path):
    settings, out = study("", name, protocol), tmp_path / "run.db"
    link = tmp_path / "program"
    link.symlink_to(harness(name))
    settings["agents"]["ada"]["harness_options"]["program"] = str(link)
    (tmp_path / "study.json").write_text(json.dumps(settings))
    offline = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"]

    done = subprocess.run(
        [*offline, sys.executable, "-m", "support.harnesses", tmp_path / "study.json", out],
        env=os.environ | {"PYTHONPATH": str(CHECKOUT / "tests")},
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert seen["interfaces"] == ["lo"]
    played = [(row["moves"], row["faults"], row["calls"]) for row in export(out, "episodes")]
    assert played == [(4, 0, 5), (4, 0, 5)]
    assert [body.decode() for body in relayed_requests(out)] == seen["requests"]
    assert "episode is over" in seen["requests"][5], (
        "round 2 should continue round 1's conversation"
    )
    assert all(row["usd"] > 0 for row in export(out, "calls"))
    link.unlink()
    verdict = replay(out)
    assert (verdict.ok, verdict.complete, verdict.episodes) == (True, True, 2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "protocol"), [*PAIRS[:2], ("opencode", "messages"), ("opencode", "responses")]
)
def test_a_real_program_that_stops_early_is_sent_on_in_its_conversation(
    name, protocol, server, tmp_path
):
    def respond(request):
        return Answer("I will rest now.") if server.count == 3 else offers(request)

    server.respond = respond
    settings = study(server.url, name, protocol, restarts=1, conversation="fresh")

    out = run(settings | {"rounds": 1}, tmp_path / "run.db")

    assert [(row["moves"], row["faults"]) for row in export(out, "episodes")] == [(4, 0)]
    assert len(events(out, "launched")) == 2
    assert "I will rest now." in server.requests[3].text
    assert "it is not over" in latest(server.requests[3])


def test_codex_plays_from_code_when_its_model_gets_no_other_tools(server, tmp_path):
    code = 'for (const trinket of "abcd") await tools.mcp__game__offer({trinket});'
    call = {"type": "custom_tool_call", "id": "c", "call_id": "c", "name": "exec", "input": code}
    usage = {"input_tokens": 9, "output_tokens": 9, "total_tokens": 18}
    reply = {"id": "r", "status": "completed", "output": [call], "usage": usage}
    server.respond = lambda request: Raw(200, stream("responses", reply))
    settings = study(server.url, "codex", "responses", conversation="fresh", calls_per_move=1)
    settings["models"]["mock"]["id"] = "openai-compatible/gpt-5.6-sol"

    out = run(settings | {"rounds": 1}, tmp_path / "run.db")

    assert [(row["moves"], row["calls"]) for row in export(out, "episodes")] == [(4, 1)]
    assert "x-openai-internal-codex-responses-lite" in server.requests[0].headers


def test_claude_codes_own_memory_reaches_a_fresh_conversation(server, tmp_path):
    note = {"file_path": "/home/player/memory/MEMORY.md", "content": "The magpie likes tin."}

    def respond(request):
        ended = "episode is over" in latest(request)
        return Answer(calls=[("Write", note)]) if ended else offers(request)

    server.respond = respond
    settings = study(server.url, "claude-code", "messages", conversation="fresh", memory=True)

    run(settings, tmp_path / "run.db")

    first, second = (request.text for request in server.requests if tray(request) == 1)
    assert note["content"] not in first
    assert note["content"] in second
    assert "episode is over" not in second


WORDY = """
from kibitz.agents.methods import Method


class Wordy(Method):
    needs_model = False

    def remind(self, memory, now):
        return ["Some filler, line by line.\\n" * 5000] if len(now.moves) == 1 else ()
"""


@pytest.mark.slow
@pytest.mark.parametrize(("name", "protocol"), PAIRS)
def test_a_real_program_shows_its_model_a_long_result_whole(name, protocol, server, tmp_path):
    server.respond = offers
    (tmp_path / "wordy.py").write_text(WORDY)
    settings = study(server.url, name, protocol, conversation="fresh")
    settings["agents"]["ada"]["method"] = f"{tmp_path}/wordy.py:Wordy"

    run(settings | {"rounds": 1}, tmp_path / "run.db")

    assert latest(server.requests[1]).count("Some filler") == 5000

"""Failures that are no agent's fault."""

import json

import pytest

from kibitz.analysis import export, report, status
from kibitz.engine import BadInput, RunSuspended, run
from kibitz.replay import replay
from support.brains import trader
from support.cli import kibitz
from support.logs import logged_results
from support.server import Answer, Drop, Raw
from support.studies import scores, study, write_toml

KEY = "made/up+4f9c2b7e1d08a6"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("failure", "stage"),
    [
        (Raw(500, {"error": "down"}), "travel"),
        (Raw(200, "<html>Bad gateway</html>"), "travel"),
        (Drop(), "list_history"),
    ],
    ids=["500 in play", "html in play", "dropped in reading"],
)
def test_an_outage_is_never_scored(server, tmp_path, failure, stage):
    def respond(request):
        in_round_2 = "Round 2 is next" in request.text or "Your notes from" in request.text
        down = request.model == "model-bo" and in_round_2 and stage in request.tools
        return failure if down else trader(request)

    settings, path = study(server, days=2, rounds=3, model={"attempts": 1}), tmp_path / "run.db"
    server.respond = trader
    clean = run(settings, tmp_path / "clean.db")
    needed, server.respond = server.count, respond

    with pytest.raises(RunSuspended, match="model-bo"):
        run(settings, path)

    held = status(path)
    assert scores(path).items() < scores(clean).items()
    assert {number for _, number, agent, _ in scores(path) if agent == "bo"} == {1}
    assert (held.state, held.trials_done, held.rounds_done) == ("suspended", 1, 3 + 1 + 1)
    assert held.suspended[0].trials == ["drugwars/self/full/1/bo", "drugwars/social/full/1"]
    assert [(e.pairs, e.pairs_planned) for e in report(path).effects] == [(0, 2), (0, 2)]
    assert replay(path).ok

    server.respond = trader
    run(settings, path)

    assert logged_results(path) == logged_results(clean)
    assert server.count == 2 * needed + held.failed_attempts
    assert status(path).suspended == []


@pytest.mark.slow
def test_a_key_that_the_server_echoes_is_in_no_file_or_output(server, tmp_path):
    def echo(request):
        told = f"You sent {request.headers['authorization']}"
        if request.model == "model-ada":
            return Answer(told, trader(request).calls)
        return Raw(401, {"error": {"message": told}})

    server.respond = echo
    write_toml(tmp_path / "study.toml", study(server, model={"api_key_env": "TEST_KEY"}))

    done = kibitz("run", "study.toml", cwd=tmp_path, env={"TEST_KEY": KEY})

    events = json.dumps(list(export(tmp_path / "study.db", "events")))
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert done.returncode == 3
    assert "You sent" in done.stderr
    assert "TEST_KEY" in events
    assert KEY not in done.stdout + done.stderr + events
    assert not [file for file in tmp_path.iterdir() if KEY.encode() in file.read_bytes()]


@pytest.mark.parametrize("status_code", [200, 401, 500])
def test_a_key_echoed_with_escaped_slashes_is_scrubbed_too(
    server, tmp_path, monkeypatch, status_code
):
    def echo(request):
        reply = {"choices": [{"message": {"content": KEY}, "finish_reason": "stop"}]}
        body = reply if status_code == 200 and server.count == 1 else {"error": f"Bad: {KEY}"}
        return Raw(status_code, json.dumps(body).replace("/", "\\/"))

    server.respond = echo
    monkeypatch.setenv("TEST_KEY", KEY)
    settings = study(server, model={"api_key_env": "TEST_KEY", "attempts": 1})

    with pytest.raises(RunSuspended, match="Bad: ") as caught:
        run(settings, tmp_path / "run.db")

    assert KEY not in str(caught.value) + json.dumps(list(export(tmp_path / "run.db", "events")))


@pytest.mark.slow
def test_a_channel_that_raises_loses_no_paid_reply_and_resumes_once_mended(server, tmp_path):
    sound = "def mine(past):\n    yield past.latest.champion.trace\n"
    plugin, server.respond = tmp_path / "mine.py", trader
    settings = study(server, rounds=3, repeats=2, channels=["mine.py:mine"])
    file, path = write_toml(tmp_path / "study.toml", settings), tmp_path / "study.db"
    plugin.write_text(sound)
    clean = run(file, tmp_path / "clean.db")
    needed = server.count
    plugin.write_text(sound + "    1 / (2 - len(past.rounds))\n")

    with pytest.raises(BadInput, match="round 3, read/") as caught:
        run(file)

    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    assert (status(path).state, status(path).calls) == ("failed", server.count - needed)
    plugin.write_text(sound)
    run(file)
    assert server.count == 2 * needed
    assert logged_results(path) == logged_results(clean)

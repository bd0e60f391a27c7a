"""A real model behind a real server."""

import json
from pathlib import Path

import pytest

from kibitz.analysis import export
from kibitz.engine import run
from support.cli import kibitz
from support.programs import LlamaServer
from support.providers import logged
from support.studies import study, write_toml


@pytest.mark.slow
def test_a_study_runs_on_llama_cpp_and_replays_with_the_server_stopped(tmp_path):
    with LlamaServer() as llama:
        settings = study(
            llama,
            {"small": None, "expert": "script/greedy"},
            model={"id": "llama.cpp/tiny", "actions": "json", "max_tokens": 64, "temperature": 0},
            conditions=["social"],
            channels=["leaderboard"],
            history={"calls": 1},
            options={"drugwars": {"days": 2, "max_actions": 1, "max_turns": 1}},
        )
        write_toml(tmp_path / "study.toml", settings)
        ran = kibitz("run", "study.toml", cwd=tmp_path)
    assert ran.returncode == 0, ran.stderr

    replayed = kibitz("replay", "study.db", "--json", cwd=tmp_path)

    calls = list(export(tmp_path / "study.db", "calls"))
    verdict = json.loads(replayed.stdout)
    assert (replayed.returncode, verdict["episodes"], verdict["calls"]) == (0, 4, len(calls))
    assert {call["purpose"] for call in calls} == {"read", "play"}
    assert all(call["input_tokens"] and 0 < call["output_tokens"] <= 64 for call in calls)
    events = export(tmp_path / "study.db", "events")
    assert any(e["kind"] == "acted" and e["stream"] == "play/small/1" for e in events)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("game", "window", "conversations", "moves"),
    [("Counting", 8192, 7, 12), ("Tallying", 1024, 5, 3)],
    ids=["too few slots", "too small a shared window"],
)
def test_with_more_conversations_than_places_little_is_evaluated_twice(
    tmp_path, game, window, conversations, moves
):
    model = {"id": "llama.cpp/tiny", "actions": "text", "max_tokens": 12, "temperature": 0}
    model["extra_body"] = {"grammar": 'root ::= "ACTION: go"'}
    arena = f"{Path(__file__).with_name('counting.py')}:{game}"
    shape = {"conditions": ["solo"], "channels": ["none"], "rounds": 1, "repeats": conversations}
    with LlamaServer(window=window) as llama:
        settings = study(llama, ["small"], arenas=[arena], options={}, model=model, **shape)
        calls = list(export(path := run(settings, tmp_path / "run.db"), "calls"))

    # No part of a conversation's last prompt needs to be evaluated again.
    evaluated, again, before = 0, 0, {}
    for call in calls:
        evaluated += call["input_tokens"] - call["cache_read_tokens"]
        again += max(before.get(call["trial"], 0) - call["cache_read_tokens"], 0)
        before[call["trial"]] = call["input_tokens"]
    assert (len(calls), logged(path, "failed")) == (conversations * moves, [])
    assert evaluated <= 1.2 * (evaluated - again)

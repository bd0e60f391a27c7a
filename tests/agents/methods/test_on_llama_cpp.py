"""Every method with a real model, which is far too small to learn anything."""

import pytest

from kibitz.analysis import export, report
from kibitz.engine import run
from kibitz.replay import replay
from support.methods import CALLING, METHODS, class_of, learnt
from support.programs import LlamaServer


@pytest.mark.slow
def test_each_method_completes_a_trial_and_replays_with_the_server_stopped(tmp_path):
    model = {"id": "llama.cpp/tiny", "actions": "json", "max_tokens": 40, "temperature": 0}
    with LlamaServer() as llama:
        # A positive score, so that AWM has a success to learn from.
        settings = class_of(llama, vault={"moves": 1, "scores": [1, 1]}, rounds=2, model=model)
        path = run(settings, tmp_path / "run.db")

    calls = list(export(path, "calls"))
    assert report(path).episodes == 2 * len(METHODS)
    assert any(event["kind"] == "acted" for event in export(path, "events"))
    assert {call["agent"] for call in calls if call["purpose"] == "learn"} == set(CALLING)
    assert {event["agent"] for event in learnt(path)} == set(METHODS) - {"naive"}
    assert all(call["input_tokens"] and 0 < call["output_tokens"] <= 40 for call in calls)
    assert (replay(path).ok, replay(path).calls) == (True, len(calls))

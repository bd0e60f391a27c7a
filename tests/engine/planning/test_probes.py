import pytest

from kibitz.engine import plan
from support.server import Answer, Raw
from support.studies import study

READY = {
    "tools": Answer(calls=[("report", {"word": "ready"})], input_tokens=100),
    "json": Answer('{"action": {"tool": "report", "arguments": {}}}', input_tokens=100),
    "text": Answer("ACTION: report ready", input_tokens=100),
}


@pytest.mark.slow
@pytest.mark.parametrize("actions", READY)
def test_a_probe_is_one_call_in_the_models_own_mode(server, actions):
    server.respond = lambda _: READY[actions]
    model = {"actions": actions, "temperature": 0.3, "price": {"input": 1, "output": 5}}
    settings = study(server, {"ada": None, "twin": "ada", "bo": "script/idle"}, model=model)

    planned = plan(settings, probe=True)

    [probe], [request] = planned.probes, server.requests
    assert planned.problems == []
    assert (probe.served, probe.usage.input, probe.usd) == ("model-ada", 100, pytest.approx(2e-4))
    assert (request.json["temperature"], bool(request.tools)) == (0.3, actions == "tools")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reply", "cause", "fix"),
    [
        (Raw(401, {"error": "bad key secret-123"}), "bad key", "Check the key"),
        (Raw(404, {"error": "no such model"}), "no such model", "Check its id"),
        (Raw(429, {"error": "slow"}, {"Retry-After": "100"}), "slow", "Probe again"),
        (Raw(503, {"error": "down"}), "down", "server is up"),
        (Answer("Ready!"), "no usable action", 'Try actions = "json"'),
        (Answer(finish="length"), "cut off", "Raise max_tokens"),
    ],
)
def test_a_failed_probe_gives_cause_and_fix_after_one_attempt(
    server, monkeypatch, reply, cause, fix
):
    monkeypatch.setenv("PROBED_KEY", "secret-123")
    server.respond = lambda _: reply

    [problem] = plan(
        study(server, ["ada"], model={"api_key_env": "PROBED_KEY", "max_tokens": 99}), probe=True
    ).problems

    assert (cause in problem, fix in problem, "secret-123" in problem) == (True, True, False)
    assert server.count == 1


def test_a_missing_key_stops_no_other_probe_and_a_summary_model_needs_no_action(server):
    server.respond = lambda _: Answer("ready")
    settings = study(server, channels=["summary"], summary={"model": "bo"})
    del settings["agents"]["bo"]
    settings["models"]["ada"]["api_key_env"] = "UNSET_KEY"

    planned = plan(settings, probe=True)

    assert [(probe.model, probe.problem) for probe in planned.probes] == [("bo", None)]
    assert ["UNSET_KEY" in problem for problem in planned.problems] == [True]

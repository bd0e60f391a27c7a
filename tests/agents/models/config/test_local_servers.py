"""What a local server says of itself, in the shapes that each one's source gives."""

import asyncio
import json

import pytest

from kibitz.analysis import report
from kibitz.engine import BadInput, RunSuspended, plan, run
from kibitz.replay import replay
from support.brains import steady
from support.cli import kibitz
from support.programs import LlamaServer
from support.providers import logged
from support.server import Answer, Raw
from support.studies import scores, study, write_toml

LISTED = {"/v1/models": {"data": [{"id": "qwen", "max_model_len": 8192}]}}
SERVERS = {
    "llama.cpp": {"/props": {"default_generation_settings": {"n_ctx": 8192}, "total_slots": 2}},
    "vllm": LISTED,
    "sglang": LISTED | {"/server_info": {"max_running_requests": 2}},
    "ollama": {
        "/api/tags": {"models": [{"name": "qwen:latest"}]},
        "/api/show": {"capabilities": ["tools"], "model_info": {"qwen.context_length": 40960}},
        "/api/ps": {"models": [{"name": "qwen:latest", "context_length": 8192}]},
    },
    "lmstudio": {
        "/api/v1/models": {
            "models": [
                {
                    "key": "qwen",
                    "loaded_instances": [
                        {"id": "qwen", "config": {"context_length": 8192, "parallel": 2}}
                    ],
                }
            ]
        }
    },
}
NO_TOOLS = {"/props": {"chat_template_caps": {"supports_tools": False}}}


def local(server, model_id, **model):
    return study(server, ["ada"], days=70, rounds=1, repeats=2, model={"id": model_id, **model})


@pytest.mark.slow
@pytest.mark.parametrize("kind", SERVERS)
def test_the_window_and_the_places_follow_from_the_server(server, tmp_path, kind):
    async def respond(request):
        await asyncio.sleep(0.001)
        return steady(request)

    server.pages, server.respond = SERVERS[kind], respond

    path = run(local(server, f"{kind}/qwen"), tmp_path / "run.db")

    assert 5000 < max(len(request.raw) // 4 for request in server.requests) <= 8192 * 3 // 4
    assert server.peak_in_flight <= 2 or kind in ("vllm", "ollama")
    assert replay(path).ok


@pytest.mark.parametrize("kind", ["vllm", "sglang", "ollama", "lmstudio"])
def test_a_model_that_the_server_lacks_is_refused_before_any_call(server, tmp_path, kind):
    server.pages = {path: page for path, page in SERVERS[kind].items() if path != "/api/show"}

    with pytest.raises(BadInput, match=r"'qwn'\. Did you mean 'qwen'"):
        run(local(server, f"{kind}/qwn"), tmp_path / "run.db")

    assert (server.count, (tmp_path / "run.db").exists()) == (0, False)


def test_a_template_without_tools_gives_json_which_the_run_then_keeps(server, tmp_path):
    move = json.dumps({"action": {"tool": "travel", "arguments": {"location": "ghetto"}}})
    settings = study(server, ["ada"], days=1, rounds=1, model={"id": "llama.cpp/any"})
    server.pages, path = NO_TOOLS, tmp_path / "run.db"
    server.respond = lambda _: Answer(move) if server.count != 2 else Raw(401)
    with pytest.raises(RunSuspended):
        run(settings, path)

    server.pages = {}
    run(settings, path)

    assert all("response_format" in request.json for request in server.requests)
    assert (len(scores(path)), logged(path, "opened")[-1].get("amendments")) == (2, None)


def test_tools_are_refused_where_the_server_says_that_it_takes_none(server, tmp_path):
    server.pages = NO_TOOLS

    with pytest.raises(BadInput, match=r"models\.ada\.actions: .*takes no tools"):
        run(local(server, "llama.cpp/any", actions="tools"), tmp_path / "run.db")


@pytest.mark.slow
def test_plan_and_run_warn_of_a_deprecated_model(server, tmp_path):
    server.respond = steady
    settings = study(server, ["ada"], days=1, rounds=1, model={"id": "kimi/kimi-k2.5"})
    write_toml(tmp_path / "s.toml", settings)

    assert "kimi/kimi-k2.5 is deprecated" in plan(settings).warnings[0]
    assert "kimi/kimi-k2.5 is deprecated" in kibitz("run", "s.toml", cwd=tmp_path).stderr


@pytest.mark.slow
def test_a_real_model_with_only_its_id_set_plays_or_is_refused_with_the_cure(tmp_path):
    options = {"drugwars": {"days": 1, "max_actions": 2, "max_turns": 2}}
    with LlamaServer() as llama:
        settings = study(llama, ["small"], model={"id": "llama.cpp/tiny"}, options=options)
        write_toml(tmp_path / "s.toml", settings | {"conditions": ["solo"], "rounds": 1})
        done, path = kibitz("run", "s.toml", cwd=tmp_path), tmp_path / "s.db"

    model = logged(path, "opened")[0]["study"]["models"]["small"]
    assert (model["actions"], model["window_tokens"]) == ("json", 8192)
    # It samples at random, and may run on inside a number until the window is full.
    if done.returncode:
        assert ("Set the model's max_tokens" in done.stderr, scores(path)) == (True, {})
    else:
        assert len(logged(path, "acted")) == report(path).scores[0].moves > 0

from collections import Counter

import pytest

from kibitz.analysis import export, report
from kibitz.engine import BadInput, RunSuspended, plan, run
from kibitz.engine.errors import PluginError
from kibitz.engine.log.events import Learnt, Noted, Shared
from kibitz.engine.log.reader import Store
from kibitz.replay import fork, replay
from support.brains import steady, trader
from support.own_agents import events, own
from support.server import Answer, Raw
from support.studies import scores

ASKS = """
def Agent(turn):
    turn.model.ask(f"{turn.round} {turn.stage} {len(turn.earlier)}")
    return wander(turn)
"""
LEARNS = """
class Agent:
    def act(self, turn):
        (turn.memory or []).append("changed in play")
        return wander(turn)

    async def learn(self, review):
        return [*(review.memory or []), [review.round, len(review.episodes), random.random()]]
"""


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run.db"


def test_an_agent_needs_no_model_may_use_chance_and_replays_without_being_run(tmp_path, out):
    source = f"""
    open({str(tmp_path / "loads")!r}, "a").write("x")

    def Agent(turn):
        assert turn.model is None
        action = wander(turn)
        return Action(action.tool, action.arguments, remark=str(random.random()))
    """
    run(own(tmp_path, source, conditions=["social", "self"], channels=["full", "advice"]), out)
    (tmp_path / "loads").unlink()

    assert replay(out).difference is None
    assert not (tmp_path / "loads").exists()
    assert {event.notes for _, event in events(out, Noted)} == {"notes of ada", "notes of copy-1"}
    assert "advice of ada" in {event.text for _, event in events(out, Shared)}
    with Store(out) as store:
        digest = store.opened().code[f"{tmp_path}/agent.py"]
        assert store.part(digest) == (tmp_path / "agent.py").read_bytes()
    assert report(out)


def test_it_is_told_what_a_model_is_told(server, tmp_path, out):
    source = """
    import json, urllib.request

    def Agent(turn):
        body = json.dumps({"messages": turn.messages, "tools": turn.functions}).encode()
        token = {"authorization": f"Bearer {turn.model.api_key}"}
        request = urllib.request.Request(f"{turn.model.base_url}/chat/completions", body, token)
        said = json.load(urllib.request.urlopen(request))["choices"][0]["message"]
        return turn.action(**said["tool_calls"][0]["function"])
    """

    def told(tables, path):
        server.requests.clear()
        run(tables, path)
        return [
            (r.json["tools"], [m["content"] for m in r.messages if m["role"] != "assistant"])
            for r in server.requests
        ]

    server.respond = steady
    tables = own(tmp_path, source, server, history={"delivery": "prompt"})

    assert told(tables, out) == told(tables | {"agents": {"ada": {"model": "ada"}}}, f"{out}2")


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("protocol", ["chat", "responses", "messages"])
def test_an_error_names_its_line_and_once_corrected_buys_no_reply_again(
    protocol, stream, server, tmp_path, out
):
    source = """
    async def Agent(turn):
        said = await turn.model.ask_async(turn.view, turn.rules, turn.tools)
        1 / (len(turn.earlier) - 1)
        return said.action
    """
    server.respond, model = trader, {"protocol": protocol, "stream": stream}
    with pytest.raises(PluginError, match=r"ZeroDivisionError.*agent\.py, line 16"):
        run(own(tmp_path, source, server, model=model, rounds=1), out)
    assert server.count == 2

    run(own(tmp_path, source.replace("1 / ", ""), server, model=model, rounds=1), out)

    [row] = export(out, "episodes")
    assert row["calls"] == row["moves"] == server.count
    assert replay(out).difference is None


def test_a_resumed_instance_has_the_state_that_it_had(server, tmp_path, out):
    source = """
    class Agent:
        def __init__(self):
            self.heard = []

        def act(self, turn):
            self.heard.append(turn.model.ask(f"{random.random()} {self.heard}").text)
            return wander(turn)
    """
    outage = Raw(401, {"error": {"message": "no"}})
    server.respond = lambda _: outage if server.count == 3 else Answer(f"r{server.count}")
    tables = own(tmp_path, source, server, rounds=1)
    with pytest.raises(RunSuspended):
        run(tables, out)

    run(tables, out)

    [row] = export(out, "episodes")
    assert server.count == row["moves"] + 1
    assert "['r1', 'r2']" in server.requests[3].text


def test_a_move_made_after_the_cap_refused_a_call_is_not_scored(server, tmp_path, out):
    source = """
    def Agent(turn):
        try:
            turn.model.ask("Well?")
        except Exception:
            pass
        return wander(turn)
    """
    with pytest.raises(RunSuspended, match="cap"):
        run(own(tmp_path, source, server), out, usd=1e-6)

    assert (server.count, scores(out)) == (0, {})


@pytest.mark.parametrize(
    ("body", "limit", "reason"),
    [
        ("__import__('time').sleep(5)", {"deadline_s": 0.05}, "did nothing for 0.05 s"),
        ("while True: turn.model.ask('?')", {"calls_per_move": 2}, "made 2 model calls"),
    ],
)
def test_an_agent_that_never_moves_is_suspended(body, limit, reason, server, tmp_path, out):
    source = f"def Agent(turn):\n    {body}\n"
    with pytest.raises(RunSuspended, match=reason):
        run(own(tmp_path, source, server, agent={"agent_options": limit}), out)

    run(own(tmp_path, ASKS, server), out)


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("def Agent(turn): return 'jet'", "`Agent` must give an Action.*line 13"),
        ("def Agent(): pass", "`Agent` fails with TypeError.*line 13"),
        ("def Agent(turn): raise SystemExit(1)", "SystemExit.*line 13"),
        ("async def Agent(turn): await turn.model.ask_async('long')", "ModelError.*line 13"),
        ("class Agent:\n act = staticmethod(wander)\n def learn(self, r): pass", "the memory"),
        ("class Agent:\n act = staticmethod(wander)\n def learn(self, r): return r", "JSON"),
        ("class Agent: pass", "class with `act"),
        ("from kibitz.engine import Script\nclass Agent(Script): pass", "this is a script"),
    ],
)
def test_a_slip_is_named(source, error, server, tmp_path, out):
    full = {"error": {"code": "context_length_exceeded", "message": "maximum context length"}}
    server.respond = lambda _: Raw(400, full)
    with pytest.raises(BadInput, match=error):
        run(own(tmp_path, source, server), out)


@pytest.mark.parametrize(
    ("agent", "error"),
    [
        ({"agent": "Agent"}, "file.py:Name"),
        ({"agent": "missing.py:Agent"}, "there is no file"),
        ({"harness": "codex"}, "cannot both play"),
        ({"model": "script/greedy"}, "cannot both play"),
        ({"agent_options": {"deadline_s": "long"}}, "agent_options.deadline_s"),
        ({"agent": None, "agent_options": {"depth": 1}}, "'agent' is missing"),
        ({"agent": None, "model": ""}, "'model' is missing"),
    ],
)
def test_bad_settings_are_refused_by_plan(agent, error, server, tmp_path):
    with pytest.raises(BadInput, match=error):
        plan(own(tmp_path, ASKS, server, agent=agent))


@pytest.mark.parametrize(
    "call",
    [
        "httpx.post(turn.options['url'], json={})",
        "await httpx.AsyncClient().post(turn.options['url'], json={})",
    ],
)
def test_a_call_past_kibitz_to_the_model_is_stopped(call, server, tmp_path, out):
    source = f"import httpx\nasync def Agent(turn):\n    {call}"
    tables = own(tmp_path, source, server, agent={"agent_options": {"url": server.url}})

    with pytest.raises(PluginError, match=r"would not be logged.*line 15"):
        run(tables, out)
    assert server.count == 0


def memories(out):
    return {(at.round, at.stream): event.memory for at, event in events(out, Learnt)}


def test_only_learning_changes_the_memory_and_no_held_out_episode_reaches_it(tmp_path, out):
    options = {"drugwars": {"days": 2, "held_out": 2, "held_out_after": [1, 2]}}
    run(own(tmp_path, LEARNS, options=options, rollouts=3), out)

    first, second = memories(out).values()
    assert [entry[:2] for entry in second] == [[2, 3], [3, 3]]
    assert second[:1] == first
    assert replay(out).difference is None


def test_each_of_a_count_has_its_own_memory_and_an_heir_takes_its_parent_s(tmp_path, out):
    generations = {"share": 1, "parents": "predecessor", "inherit": ["memory"]}
    run(own(tmp_path, LEARNS, agent={"count": 2}, generations=generations, rounds=3), out)

    kept = memories(out)
    assert kept[2, "learn/ada-1"] != kept[2, "learn/ada-2"]
    assert kept[3, "learn/ada-3"][:1] == kept[2, "learn/ada-1"]
    assert kept[3, "learn/ada-4"][:1] == kept[2, "learn/ada-2"]


def test_a_method_s_text_comes_in_the_view(server, tmp_path, out):
    source = "def Agent(turn):\n    turn.model.ask(turn.view)\n    return wander(turn)"
    server.respond = lambda request: Answer("LESSON")
    run(own(tmp_path, source, server, agent={"method": "reflexion"}, channels=["none"]), out)

    assert any("LESSON" in request.text for request in server.requests)
    with pytest.raises(BadInput, match="without a `method`"):
        run(own(tmp_path, LEARNS, agent={"method": "memory"}), f"{out}2")


def test_its_options_can_be_a_factor(server, tmp_path, out):
    source = "def Agent(turn):\n    turn.model.ask(turn.options['word'])\n    return wander(turn)"
    sweep = {"agents.ada.agent_options.word": ["left", "right"]}
    tables = own(tmp_path, source, server, sweep=sweep, rounds=1)
    assert plan(tables).total.usd

    run(tables, out)

    words = Counter(request.messages[-1]["content"] for request in server.requests)
    assert words == {
        row["agents.ada.agent_options.word"]: row["moves"] for row in export(out, "episodes")
    }
    assert sorted(words) == ["left", "right"]
    with pytest.raises(BadInput, match="changed"):
        tables["agents"]["ada"]["agent_options"] = {"depth": 2}
        run(tables, out)


def test_it_plays_at_a_table_where_each_move_has_a_fresh_prompt(tmp_path, out):
    source = """
    def Agent(turn):
        assert not turn.earlier
        legal = turn.view.rpartition("Legal moves:\\n")[2].splitlines()
        buys = [move for move in legal if move.startswith("buy")]
        return Action("play", {"move": random.choice(buys or legal)})
    """
    options = {"splendor": {"seats": 2}}
    run(
        own(tmp_path, source, agent={"count": 2}, arenas=["splendor"], options=options, rounds=1),
        out,
    )

    assert {row["faults"] for row in export(out, "episodes")} == {0}
    assert replay(out).difference is None


def test_a_fork_keeps_the_agent_and_swaps_its_model_or_puts_a_script_in_its_place(
    server, tmp_path, out
):
    source = """
    class Agent:
        def act(self, turn):
            turn.model.ask(turn.view)
            return wander(turn)
    """
    tables = own(tmp_path, source, server, model={"stream": True}, channels=["none"])
    tables["models"]["other"] = tables["models"]["ada"] | {"id": "openai-compatible/other"}
    run(tables, out)
    trial = next(iter(scores(out)))[0]
    at_a_step = {"trials": [trial], "episode": "ada/1", "step": 3}

    for number, (change, bought) in enumerate(
        [
            ({"swap": {"ada": "other"}}, ["other"] * 3),
            ({"swap": {"ada": "script/greedy"}}, []),
            (at_a_step, ["model-ada"]),
        ]
    ):
        server.requests.clear()
        child = fork(out, tmp_path / f"{number}.db", round=2, **change)
        assert [request.model for request in server.requests] == bought
        assert replay(child).difference is None


def test_a_client_that_is_never_closed_keeps_no_connection(server, tmp_path, out):
    source = """
    import http.client

    def Agent(turn):
        connection = http.client.HTTPConnection(turn.model.base_url.split("/")[2])
        connection.request("GET", "/v1/models")
        response = connection.getresponse()
        assert (response.status, response.will_close) == (401, True)
        return wander(turn)
    """
    assert scores(run(own(tmp_path, source, server, rounds=1), out))

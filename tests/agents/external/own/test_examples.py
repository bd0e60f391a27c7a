import shutil
from collections import Counter
from pathlib import Path

import pytest

from kibitz.analysis import export
from kibitz.engine import run
from kibitz.replay import replay
from support.brains import trader
from support.cli import start
from support.harnesses import PRICE
from support.server import Gate
from support.studies import study, write_toml

EXAMPLES = Path(__file__).parents[4] / "examples"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["openai_agent.py:Trader", "langgraph_agent.py:planner"])
def test_an_example_plays_under_a_cap_survives_a_kill_and_replays_offline(name, server, tmp_path):
    source = Path(shutil.copy(EXAMPLES / name.partition(":")[0], tmp_path))
    assert len(source.read_text().splitlines()) <= 25
    tables = study(server, model={"price": PRICE}, conditions=["social"], days=2)
    tables["agents"] = {"ada": {"model": "ada", "agent": name}, "bo": {"model": "script/greedy"}}
    file, held = write_toml(tmp_path / "s.toml", tables | {"limits": {"usd": 1}}), Gate()

    async def respond(request):
        # For LangGraph, this is the second call of the second move.
        if server.count == 4:
            await held.wait()
        return trader(request)

    server.respond = respond
    with start("run", file, "--out", "run.db", cwd=tmp_path) as process:
        try:
            server.wait_until(lambda: server.count == 4, 60)
        finally:
            process.kill()
    held.open()
    out = run(file, tmp_path / "run.db")
    server.stop()

    sent = Counter(request.raw for request in server.requests)
    assert [body for body in sent if sent[body] > 1] == [server.requests[3].raw]
    assert all(request.json["max_tokens"] for request in server.requests)
    assert any("list_history" in request.tools for request in server.requests)
    calls, episodes = (list(export(out, table)) for table in ("calls", "episodes"))
    assert len(calls) == server.count - 1
    assert all(call["usd"] > 0 for call in calls)
    played = [row["calls"] for row in episodes if row["agent"] == "ada"]
    assert len(played) == 2
    assert sum(played) == sum(call["stream"].startswith("play") for call in calls)
    source.unlink()
    assert replay(out).difference is None

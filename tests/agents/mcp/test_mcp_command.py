import asyncio
import json
import re
from subprocess import PIPE

import pytest
from mcp import Client, StdioServerParameters

from kibitz.agents.mcp.guest import McpGuest
from kibitz.agents.mcp.stdio import ALL_PLAYED
from kibitz.analysis import export
from kibitz.engine.arena import Action
from kibitz.replay import replay
from support.cli import COMMAND, start

DRUGWARS = ("drugwars", "--rounds", "2", "--channel", "full", "--option", "days=2", "--seed", "2")


def client(folder, *arguments, **options):
    command = ["mcp", *arguments, "--out", "run.db"]
    return Client(StdioServerParameters(command=str(COMMAND), args=command, cwd=folder), **options)


async def said(session, tool, **arguments):
    return (await session.call_tool(tool, arguments)).content[0].text


def actions(run):
    return [row["action"]["tool"] for row in export(run, "events") if row["kind"] == "acted"]


@pytest.mark.slow
async def test_a_client_plays_reads_history_and_goes_on_after_a_restart(tmp_path):
    async with client(tmp_path, *DRUGWARS) as session:
        first_list = (await session.list_tools()).tools
        assert "Round 1 of 2" in await said(session, "show_status")
        assert "Not run" in await said(session, "list_history")
        await said(session, "travel", location="brooklyn")
        crossing = await said(session, "travel", location="manhattan")
        assert "episode is over" in crossing
        assert "Reading before round 2" in crossing
        record = json.loads((await said(session, "list_history")).splitlines()[-1])["id"]

    async with client(tmp_path, *DRUGWARS, mode="legacy") as session:
        assert (await session.list_tools()).tools == first_list
        assert "> list_history" in await said(session, "show_status")
        assert f"Record {record}" in await said(session, "read_history", id=record)
        assert "brooklyn" in await said(session, "search_history", text="brooklyn")
        opening = await said(session, "finish_reading", notes="Keep moving.")
        assert "Keep moving." in opening
        assert '"coney_island"' in opening
        await said(session, "travel", location="brooklyn")
        assert (await said(session, "travel", location="manhattan")).endswith(ALL_PLAYED)
        assert await said(session, "show_status") == ALL_PLAYED

    assert actions(tmp_path / "run.db") == ["travel"] * 4
    assert replay(tmp_path / "run.db").ok


@pytest.mark.slow
async def test_a_client_is_led_through_a_leagues_tables_one_at_a_time(tmp_path):
    rivals = ["--against", "script/random"] * 2
    options = ["--option", "seats=2", "--option", "turn_cap=2", "--rounds", "1"]
    async with client(tmp_path, "splendor", *rivals, *options) as session:
        move, status = (await session.list_tools()).tools
        (argument,) = move.input_schema["properties"]
        assert move.input_schema["properties"][argument] == {"type": "string"}
        texts = [await said(session, status.name)]
        while not texts[-1].endswith(ALL_PLAYED):
            texts.append(await said(session, move.name, **{argument: texts[-1].split()[-1]}))

    seen = re.findall(r"Your turn \d|episode is over", "\n".join(texts))
    assert len(seen) > 3
    assert seen == ["Your turn 1", "Your turn 2", "episode is over"] * (len(seen) // 3)
    assert not any(row["faults"] for row in export(tmp_path / "run.db", "episodes"))


@pytest.mark.slow
def test_bad_input_ends_the_server_at_once_with_nothing_on_standard_output(tmp_path):
    with start("mcp", "drugwar", cwd=tmp_path, stdin=PIPE) as process:
        assert process.wait(60) == 2
        assert process.stdout.read() == ""
        assert "Did you mean 'drugwars'" in process.stderr.read()


async def test_a_move_is_not_played_on_a_position_that_the_client_never_saw(prompt_for):
    desk = McpGuest()
    asked = asyncio.create_task(desk.ask(prompt_for("first")))
    call = asyncio.create_task(desk.call(Action("go")))
    await asked
    call.cancel()  # The client's timeout, while a rival thinks.
    asked = asyncio.create_task(desk.ask(prompt_for("second")))

    assert await desk.call(Action("go")) == "Not run: the game has moved on.\n\nsecond"
    assert not asked.done()
    asked.cancel()

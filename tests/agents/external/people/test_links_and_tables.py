import asyncio
import json
import os
import pty
import re
import socket
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import aiohttp
import pytest

from kibitz.agents.external import people as hosts
from kibitz.agents.external.people import hosting
from kibitz.analysis import export
from kibitz.engine import BadInput, run
from kibitz.engine.spending.bill import Bill
from kibitz.engine.spending.cap import Traffic
from kibitz.engine.study.settings import Limits, People
from kibitz.replay import replay
from support.cli import start
from support.server import Raw
from support.studies import study, write_toml


@pytest.fixture
async def http():
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(60)) as session:
        yield session


async def screens(http, link):
    """As a page asks for them, until kibitz has stopped."""
    with suppress(aiohttp.ClientConnectionError):
        while True:
            async with http.get(f"{link}screen") as response:
                if response.status == 200:
                    yield await response.json()
            await asyncio.sleep(0.01)


async def answer(http, link, screen, line=None):
    async with http.post(f"{link}answer", json={"step": screen["step"], "line": line}) as response:
        return response.status


async def play_all(http, link, choose):
    """Answers each move twice, and leaves a game only when the page asks for that."""
    played = []
    async for screen in screens(http, link):
        if screen["stage"] == "turn":
            twice = (answer(http, link, screen, choose(screen)) for _ in range(2))
            statuses = await asyncio.gather(*twice, return_exceptions=True)
            assert statuses.count(204) <= 1
            played += [screen] * statuses.count(204)
        elif screen["stage"] == "ended" or screen["needed_by"] or screen["is_stalled"]:
            with suppress(aiohttp.ClientConnectionError):  # The run may just have ended.
                await answer(http, link, screen)
    return played


def last_legal(screen):
    (argument,) = screen["tools"][0]["arguments"].values()
    return argument["enum"][-1]


def splendor(server, agents, **settings):
    options = {"splendor": {"turn_cap": 3}}
    own = {"arenas": ["splendor"], "conditions": ["social"], "channels": ["none"]}
    return study(server, agents, options=options, **own | settings)


@pytest.mark.slow
async def test_people_and_a_model_share_many_tables_without_deadlock(host, http, server, tmp_path):
    people = ["ada", "bo", "cy"]
    agents = dict.fromkeys(people, "human") | {"model": None}
    process, links = host(splendor(server, agents, repeats=2))

    seen = await asyncio.gather(*(play_all(http, links[who], last_legal) for who in people))

    assert process.wait(60) == 0
    path = tmp_path / "study.db"
    rows = list(export(path, "episodes"))
    for who, played in zip(people, seen, strict=True):
        own = [row for row in rows if row["agent"] == who]
        assert len(played) == sum(row["moves"] for row in own) > 0
        assert not any(row["faults"] for row in own)
        for screen in played:
            assert f"{who} (you)" in screen["text"]
            assert f"Your turn {len(screen['earlier']) + 1} of" in screen["text"]
    assert server.count
    assert replay(path).ok


def test_a_persons_opponent_moves_before_the_games_between_models(host, server):
    agents, model = {"adalbert": "human", "bo": None}, {"concurrency": 1}
    host(splendor(server, agents, conditions=["self", "social"], repeats=8, rounds=1, model=model))

    # In each repeat one game opens with the model's move against the person.
    def openings():
        return [n for n, request in enumerate(server.requests) if "adalbert" in request.text]

    server.wait_until(lambda: len(openings()) == 8, timeout_s=60)

    assert max(openings()) < 30


@pytest.mark.slow
async def test_twenty_games_come_one_at_a_time(host, http):
    arenas = [f"drugwars@game{n}" for n in range(20)]
    options = {arena: {"days": 1} for arena in arenas}
    settings = {"arenas": arenas, "options": options, "conditions": ["solo"], "channels": ["none"]}
    process, links = host(study(agents={"ada": "human"}, **settings))

    played = await play_all(http, links["ada"], lambda screen: "travel brooklyn")

    assert process.wait(60) == 0
    headings = [screen["heading"] for screen in played]
    assert [heading for heading, _ in groupby(headings)] == ["Round 1 of 2", "Round 2 of 2"] * 20


@pytest.mark.slow
async def test_no_screen_names_a_condition_or_a_level(host, http):
    levels = {"zig": {}, "zag": {"options": {"drugwars": {"max_actions": 9}}}}
    settings = {
        "conditions": ["social", "solo"],
        "factors": {"season": levels},
        "rounds": 1,
        "days": 1,
    }
    process, links = host(study(agents={"ada": "human", "bo": "script/greedy"}, **settings))

    played = await play_all(http, links["ada"], lambda screen: "travel brooklyn")

    assert process.wait(60) == 0
    places = [(screen["series"], screen["series_count"]) for screen in played]
    assert [place for place, _ in groupby(places)] == [(1, 4), (2, 4), (3, 4), (4, 4)]
    assert not re.findall(r"\b(zig|zag|season|social|solo)\b", json.dumps(played))


async def test_held_out_games_are_waited_for_and_kept_out_of_the_scores(host, http):
    options = {"drugwars": {"days": 1, "held_out": 2}}
    settings = {"conditions": ["solo"], "channels": ["none"], "rounds": 1, "options": options}
    _, links = host(study(agents={"ada": "human"}, **settings))
    endings = {}

    async for screen in screens(http, links["ada"]):
        if screen["stage"] == "ended":
            endings[screen["heading"]] = screen["is_last"], screen["scores"][0]["rounds"].keys()
        with suppress(aiohttp.ClientConnectionError):
            line = "travel brooklyn" if screen["stage"] == "turn" else None
            if screen["stage"] != "waiting":
                await answer(http, links["ada"], screen, line)

    assert endings == {
        "Round 1 of 1": (False, {"1"}),
        "Extra game 1": (False, {"1"}),
        "Extra game 2": (True, {"1"}),
    }


def any_move(screen):
    tool = next((tool for tool in screen["tools"] if tool["name"] == "travel"), screen["tools"][0])
    given = {
        name: schema["enum"][-1] if "enum" in schema else {"integer": 0}.get(schema["type"], "x")
        for name, schema in tool["arguments"].items()
    }
    return f"{tool['name']} {json.dumps(given)}"


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"conditions": ["self"], "arenas": ["splendor"], "options": {"splendor": {"turn_cap": 1}}},
        {"conditions": ["social"], "arenas": ["donor"], "options": {}, "rounds": 1},
        {"history": {"delivery": "prompt"}},
    ],
    ids=["every seat", "raw payoffs", "records in the prompt"],
)
async def test_a_person_is_told_that_they_have_finished_only_at_the_end(host, http, settings):
    process, links = host(study(agents={"ada": "human", "bo": "script/random"}, days=1, **settings))
    told = []

    async for screen in screens(http, links["ada"]):
        told.append(screen["is_last"])
        line = any_move(screen) if screen["stage"] == "turn" else None
        if screen["stage"] != "waiting":
            with suppress(aiohttp.ClientConnectionError):
                assert await answer(http, links["ada"], screen, line) == 204

    assert process.wait(60) == 0
    assert [is_last for is_last, _ in groupby(told)] == [False, True]


def test_a_narrow_terminal_gets_each_link_in_one_piece_and_who_is_awaited(tmp_path):
    write_toml(tmp_path / "study.toml", study(agents={"ada": "human"}, conditions=["solo"]))
    screen, terminal = pty.openpty()
    env = {"COLUMNS": "40", "TERM": "xterm"}
    process = start("run", "study.toml", cwd=tmp_path, env=env, stderr=terminal)
    os.close(terminal)
    shown = b""
    try:
        while b"an answer from ada" not in shown.partition(b"own link")[2]:
            shown += os.read(screen, 4096)
    finally:
        process.kill()
        process.communicate()
        os.close(screen)

    assert json.loads((tmp_path / "study.db.links").read_text())["tokens"]["ada"].encode() in shown


async def test_the_terminal_names_whom_the_study_waits_for(http, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(hosts, "_AWAITED_AFTER_S", 0.05)
    settings = study(agents={"ada": "human"}, conditions=["solo"], rounds=1, days=1)
    running = asyncio.create_task(asyncio.to_thread(run, settings, tmp_path / "run.db"))
    said = ""

    while "Waiting for" not in said and not running.done():
        await asyncio.sleep(0.01)
        said += capsys.readouterr().err
    await play_all(http, re.search(r"http\S+", said)[0], lambda screen: "travel brooklyn")
    await running

    assert "Waiting for ada (page closed)." in said


@pytest.mark.slow
async def test_a_table_that_an_outage_suspends_lets_its_person_go_on(host, http, server):
    server.respond = lambda request: Raw(401, "no")
    agents = {"ada": "human", "model": None}
    process, links = host(splendor(server, agents, repeats=2))

    played = await play_all(http, links["ada"], last_legal)

    assert process.wait(60) == 3
    assert len(played) == 2  # In each repeat, one table opens with her move.


@pytest.mark.slow
async def test_only_the_right_link_at_the_right_host_shows_anything(host, http, tmp_path):
    settings = study(agents={"ada": "human"}, conditions=["solo"], rounds=1, days=1)
    process, links = host(settings)
    link = links["ada"]
    base, token, _ = link.rsplit("/", 2)

    async def got(url, **options):
        async with http.get(url, **options) as response:
            return response.status, await response.text()

    wrong = ["", "page.js", f"{token[:-1]}/", f"{token}x/screen", "é/", f"{token}/other"]
    refused = [await got(f"{base}/{path}") for path in wrong]
    refused.append(await got(link, headers={"Host": "elsewhere.test"}))
    without_slash = await got(link[:-1])
    async with http.post(f"{link}answer", data=b'{"step":"\xff"}') as response:
        unreadable = response.status
    await play_all(http, link, lambda screen: "travel brooklyn")

    assert process.wait(60) == 0
    path = tmp_path / "study.db"
    assert base.startswith("http://127.0.0.1:")
    assert set(refused) == {(404, "")}
    assert (without_slash[0], unreadable) == (200, 400)
    assert Path(f"{path}.links").stat().st_mode & 0o777 == 0o600
    holders = [file.name for file in tmp_path.iterdir() if token.encode() in file.read_bytes()]
    assert holders == ["study.db.links"]


async def test_an_address_that_cannot_work_is_refused_with_its_fix(tmp_path):
    traffic = Traffic(Limits(), Bill())
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for settings, fix in [
            (People(port=taken.getsockname()[1]), "Free the port"),
            (People(host="0.0.0.0"), "url = "),
            (People(url="example.org"), "such as https://"),
        ]:
            with pytest.raises(BadInput, match=fix):
                async with hosting(settings, ["ada"], tmp_path / "run.db", traffic):
                    pass

import asyncio
import json
import socket
from itertools import groupby
from pathlib import Path

import aiohttp
import pytest

from kibitz.agents.external.people import hosting
from kibitz.analysis import export
from kibitz.engine import BadInput
from kibitz.engine.study.settings import People
from kibitz.replay import replay
from support.server import Raw
from support.studies import study


@pytest.fixture
async def http():
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(60)) as session:
        yield session


async def screens(http, link):
    async with http.get(f"{link}screens") as response:
        async for line in response.content:
            if line.strip():
                yield json.loads(line.removeprefix(b"data: "))


async def answer(http, link, screen, line=None):
    async with http.post(f"{link}answer", json={"step": screen["step"], "line": line}) as response:
        return response.status


async def play_all(http, link, choose):
    """Answers each move twice, and never leaves a game of its own accord."""
    played, shown = [], screens(http, link)
    async for screen in shown:
        if screen["stage"] == "ended" and not screen["is_last"]:
            try:
                await answer(http, link, screen)
            except aiohttp.ClientConnectionError:
                # Only a run that has just ended may leave this unanswered.
                rest = [later async for later in shown]
                assert rest[-1]["is_last"]
                assert all(later["stage"] != "turn" for later in rest)
        elif screen["stage"] == "turn":
            twice = (answer(http, link, screen, choose(screen)) for _ in range(2))
            statuses = await asyncio.gather(*twice, return_exceptions=True)
            assert statuses.count(204) <= 1
            played += [screen] * statuses.count(204)
    return played


def last_legal(screen):
    (argument,) = screen["tools"][0]["arguments"].values()
    return argument["enum"][-1]


def splendor(server, agents, **settings):
    options = {"splendor": {"turn_cap": 3}}
    own = {"arenas": ["splendor"], "conditions": ["social"], "channels": ["none"]}
    return study(server, agents, options=options, **own | settings)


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


async def test_twenty_games_come_one_at_a_time(host, http):
    arenas = [f"drugwars@game{n}" for n in range(20)]
    options = {arena: {"days": 1} for arena in arenas}
    settings = {"arenas": arenas, "options": options, "conditions": ["solo"], "channels": ["none"]}
    process, links = host(study(agents={"ada": "human"}, **settings))

    played = await play_all(http, links["ada"], lambda screen: "travel brooklyn")

    assert process.wait(60) == 0
    headings = [screen["heading"] for screen in played]
    assert [heading for heading, _ in groupby(headings)] == ["Round 1 of 2", "Round 2 of 2"] * 20


async def test_a_table_that_an_outage_suspends_lets_its_person_go_on(host, http, server):
    server.respond = lambda request: Raw(401, "no")
    agents = {"ada": "human", "model": None}
    process, links = host(splendor(server, agents, repeats=2))

    played = await play_all(http, links["ada"], last_legal)

    assert process.wait(60) == 3
    assert len(played) == 2  # In each repeat, one table opens with her move.


async def test_only_the_right_link_at_the_right_host_shows_anything(host, http, tmp_path):
    settings = study(agents={"ada": "human"}, conditions=["solo"], rounds=1, days=1)
    process, links = host(settings)
    link = links["ada"]
    base, token, _ = link.rsplit("/", 2)

    async def got(url, **options):
        async with http.get(url, **options) as response:
            return response.status, await response.text()

    wrong = ["", "page.js", f"{token[:-1]}/", f"{token}x/screens", "é/", f"{token}/other"]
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
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for settings, fix in [
            (People(port=taken.getsockname()[1]), "Free the port"),
            (People(host="0.0.0.0"), "url = "),
            (People(url="example.org"), "such as https://"),
        ]:
            with pytest.raises(BadInput, match=fix):
                async with hosting(settings, ["ada"], tmp_path / "run.db"):
                    pass

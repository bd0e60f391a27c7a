import dataclasses
import json
import random
import shutil
import threading
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from kibitz.agents.models.wire.reasoning import without_reasoning
from kibitz.analysis import export
from kibitz.analysis.viewer import publish
from kibitz.analysis.viewer.streams import shown
from kibitz.arenas.drugwars import DrugWarsGame
from kibitz.arenas.drugwars.tools import TOOLS
from kibitz.arenas.drugwars.world import calendar
from kibitz.engine import BadInput, run
from kibitz.engine.arena import Action
from kibitz.engine.log.events import Failed, encode
from kibitz.replay import fork
from support.brains import trader
from support.cli import kibitz
from support.harnesses import magpie, offers, stand_in
from support.programs import need
from support.server import Gate, ModelServer
from support.studies import TERSE, study, write_toml
from support.viewing import (
    ask,
    click,
    column,
    first_episode,
    follow,
    go,
    hits_of,
    play,
    question,
    says,
)

MARKUP = "<img src=x onerror=\"document.title='run'\"><b id=bold>é🂡 50%</b>"
TRIAL = "drugwars/social/full/1"
EPISODE = {"run": "main.db", "trial": TRIAL, "round": 2, "stream": "play/ada/1"}


def thinker(request):
    answer = trader(request)
    text = f"<think>hush inline</think>{answer.text}{MARKUP}"
    return dataclasses.replace(answer, text=text, reasoning="hush field")


@pytest.fixture(scope="module", autouse=True)
def sent(folder):
    with ModelServer(thinker) as server:
        settings = study(server, conditions=["social"])
        settings["agents"]["bo"]["method"] = "reflexion"
        run(settings, folder / "main.db")
        fork(folder / "main.db", folder / "fork.db", 2, swap={"ada": "script/greedy"})
    return server.requests


@pytest.mark.slow
def test_the_keyboard_leads_from_a_curve_to_the_request_behind_a_move(page, address, sent):
    page.goto(address)
    follow(page, "main.db")
    says(page, "What limits the findings")
    follow(page, "ada, round 1", enter=False)
    for key in ("ArrowRight", "Enter"):
        page.keyboard.press(key)
    says(page, "Episode 1 of ada, round 2")
    for _ in range(2):
        page.keyboard.press("ArrowRight")
    says(page, "Move 2 of")
    page.reload()
    for text in ("Move 2 of", "Market", "hush field", "hush inline", MARKUP):
        says(page, text)
    follow(page, "Exact request")
    exact = json.loads(page.locator("#exact").text_content())
    assert exact["messages"] in [request.messages for request in sent]
    assert [message["role"] for message in exact["messages"]].count("assistant") == 1


@pytest.mark.slow
@pytest.mark.parametrize("protocol", ["messages", "responses"])
def test_another_protocol_is_shown_and_published(page, address, folder, tmp_path, protocol):
    with ModelServer(thinker) as server:
        settings = study(server, ["ada"], days=2, rounds=1, model={"protocol": protocol})
        path = play(folder / f"{protocol}.db", settings | {"conditions": ["solo"]}).result()
    go(page, address, "stream", run=path.name, step=2, **first_episode(path))
    says(page, "hush field")
    follow(page, "Exact request")
    asked = page.locator("section", has=page.locator("#exact"))
    expect(asked.locator(".call")).to_have_count(1)
    expect(asked.locator(".reasoning")).to_contain_text("hush field")
    publish(path, tmp_path / "public")
    assert not [file for file in tmp_path.rglob("*.js") if "hush" in file.read_text()]


@pytest.mark.parametrize("arena", ["drugwars@short", "terse.py:Terse"])
def test_a_tagged_or_subclassed_arena_is_drawn(page, address, folder, tmp_path, arena):
    (tmp_path / "terse.py").write_text(TERSE)
    file = write_toml(tmp_path / "study.toml", study(arenas=[arena], options={arena: {"days": 2}}))
    path = play(folder / f"{arena[:5]}.db", file).result()
    (tmp_path / "terse.py").unlink()
    at = {"run": path.name, **first_episode(path)}

    go(page, address, "stream", step=1, **at)
    says(page, "Market")
    go(page, address, "compare", step=1, **at, **{f"{key}2": at[key] for key in at})
    expect(page.get_by_role("heading", name="Market")).to_have_count(2)


def test_an_episode_leads_to_the_same_players_previous_and_next_round(page, address):
    go(page, address, "stream", **EPISODE)
    click(page, "Previous round")
    says(page, "Episode 1 of ada, round 1")
    expect(page.get_by_role("link", name="Previous round")).to_have_count(0)
    click(page, "Next round")
    says(page, "Episode 1 of ada, round 2")


def test_a_player_at_a_table_leads_to_its_games_of_the_next_round(page, address, folder):
    agents, options = {"ada": "script/random", "bo": "script/random"}, {"turn_cap": 1, "seats": 2}
    given = {"arenas": ["splendor"], "options": {"splendor": options}, "conditions": ["social"]}
    path = play(folder / "tables.db", study(None, agents, **given)).result()
    go(page, address, "stream", run=path.name, **first_episode(path))
    click(page, "Next round of bo")
    expect(page.get_by_label("Player")).to_have_value("bo")
    expect(column(page, 4).first).to_have_text("2")


def test_what_a_trader_holds_is_drawn_after_every_move_without_a_view(page, address):
    dice, played = random.Random(1), []
    for seed in range(12):
        game = DrugWarsGame(seed, calendar(seed, 30), 400, 1, health=3, inventory=(9,) * 6)
        events, states = [{"view": game.view(0)}], []
        while not game.ending:
            tool = TOOLS[-1] if game.pending else dice.choice(TOOLS)
            given = {k: dice.choice(v.get("enum", (2, 70))) for k, v in tool.arguments.items()}
            step = game.apply(Action(tool.name, given))
            game = step.game
            events.append({"result": step.result, "refused": step.refused})
            states.append([game.bank, game.health, *game.inventory])
        played.append((events, states))
    page.goto(address)
    drawn = """(events) => events.slice(1).map((_, n) => {
        const cells = market(events.slice(0, n + 2))
            .querySelectorAll(".tiles div:nth-child(n+5) b, td:last-child");
        return [...cells].map((cell) => Number(cell.textContent.replaceAll(",", "")));
    })"""

    for events, states in played:
        assert page.evaluate(drawn, events) == states
    for words in ("You found", "You dropped", "Took", "Withdrew", "died"):
        assert words in str(played)


def test_the_request_of_a_harness_is_shown(page, address, folder):
    with ModelServer(offers) as server:
        path = play(folder / "harness.db", magpie(server.url, stand_in(), rounds=1)).result()
    go(page, address, "stream", run=path.name, step=1, **first_episode(path))
    follow(page, "Exact request")
    assert json.loads(page.locator("#exact").text_content())["tools"]
    expect(page.locator(".pinned .call")).to_have_count(1)


def test_a_search_passes_over_the_format_but_not_over_what_a_model_wrote(address, folder):
    def clerk(request):
        return dataclasses.replace(trader(request), text='{"role":"assistant","haggle": 3}')

    def hits(name, words):
        return hits_of(address, name, words)

    with ModelServer(clerk) as server:
        play(folder / "clerk.db", study(server, ["ada"], days=2, conditions=["solo"])).result()
    for words in ("assistant", "role", "haggle"):
        assert [hit["kind"] for hit in hits("clerk.db", words)].count("replied") == server.count
    assert not hits("main.db", "assistant")


def test_a_failure_is_shown_without_its_address():
    failure = Failed("ada", "model", "connection", "cannot reach lab-gpu-7")
    assert shown(encode(failure))["cause"] == "connection"
    assert "lab-gpu-7" not in str(shown(encode(failure)))


def test_history_memory_and_influence_are_shown(page, address):
    go(page, address, "stream", **EPISODE)
    follow(page, "What ada read")
    says(page, "r1/leaderboard")
    says(page, "Shown: r1/")
    follow(page, "drugwars, social, channel full, repeat 1")
    follow(page, "Memory")
    says(page, "Before round 2")
    says(page, MARKUP)
    follow(page, "Influence")
    says(page, "a description, not proof of cause")
    expect(page.locator(".map path").first).to_be_attached()


def test_a_search_leads_to_the_move(page, address):
    go(page, address, "run", run="main.db")
    says(page, "Mean score")
    page.keyboard.press("/")
    page.keyboard.insert_text("BOLD>é🂡 50%")
    page.keyboard.press("Enter")
    expect(page.locator("mark").first).to_have_text("bold>é🂡 50%")
    follow(page, ", round 1")
    says(page, "Move 1 of")
    assert not hits_of(address, "main.db", "5_%")


@pytest.mark.slow
def test_a_fork_is_put_beside_its_parent_and_an_episode_beside_another(page, address):
    go(page, address, "stream", **EPISODE | {"run": "fork.db"})
    follow(page, "Compare with the parent")
    follow(page, "They first differ")
    expect(page.get_by_role("heading", name="Market")).to_have_count(2)
    says(page, "repeat 1 in main.db")
    go(page, address, "stream", **EPISODE)
    follow(page, "Compare with another")
    follow(page, "Episode 1 of bo")
    says(page, "Side by side")
    says(page, "Episode 1 of bo, round 2")


def test_a_scripted_splendor_table_ends_with_the_final_points(page, address, folder):
    play(folder / "table.db", study(arenas=["splendor"], options={}, rounds=1)).result()
    rows = list(export(folder / "table.db", "episodes"))
    at = {key: rows[0][key] for key in ("trial", "round", "stream")}
    go(page, address, "stream", run="table.db", step=9999, **at)
    points = [f"{row['points']:.0f}" for row in rows if at.items() <= row.items()]
    expect(page.locator("td:nth-child(2)")).to_have_text(points)
    expect(page.locator(".face")).to_have_count(12)


@pytest.mark.slow
def test_a_paper_is_shown_with_its_figure(page, address, folder):
    need("bwrap", "install bubblewrap")
    settings = {"arenas": ["mlr-bench"], "options": {}, "rounds": 1, "conditions": ["solo"]}
    play(folder / "paper.db", study(agents={"ada": "script/random"}, **settings)).result()
    go(page, address, "episodes", run="paper.db")
    follow(page, "Episode 1 of")
    follow(page, "Last")
    says(page, "Handed in: results/paper.md")
    expect(page.locator("article img")).not_to_have_js_property("naturalWidth", 0)


def test_a_page_follows_a_run_that_is_being_written(page, address, folder):
    asked, gate = threading.Event(), Gate()

    async def slow(request):
        asked.set()
        await gate.wait()
        return trader(request)

    with ModelServer(slow) as server:
        playing = play(folder / "live.db", study(server, conditions=["social"], rounds=1))
        try:
            assert asked.wait(30)
            go(page, address, "run", run="live.db")
            says(page, "episodes0 of 2")
        finally:
            gate.open()
        playing.result()
    says(page, "episodes2 of 2")


@pytest.mark.slow
def test_a_copy_opens_from_disk_and_holds_reasoning_only_if_asked(page, folder, sent, tmp_path):
    assert kibitz("view", folder / "main.db", "--export", "public", cwd=tmp_path).returncode == 0
    assert not [file for file in tmp_path.rglob("*.js") if "hush" in file.read_text()]
    go(page, (tmp_path / "public/index.html").as_uri(), "search", q="id=bold")
    follow(page, ", round 1")
    follow(page, "Exact request")
    says(page, "reasoning is left out")

    whole = publish(folder / "main.db", tmp_path / "whole", reasoning=True)
    go(page, whole.as_uri(), "stream", step=3, **EPISODE)
    says(page, "hush field")
    follow(page, "Exact request")
    exact = page.locator("#exact").text_content()
    assert "hush" in exact
    assert json.loads(exact)["messages"] in [request.messages for request in sent]
    with pytest.raises(BadInput, match="not empty"):
        publish(folder / "main.db", whole.parent)


@pytest.mark.parametrize(
    "body",
    [
        {"role": "assistant", "content": "said", "reasoning": "hush"},
        {"content": "said", "reasoning_details": [{"type": "reasoning.text", "text": "hush"}]},
        {"content": [{"type": "thinking", "thinking": "hush"}, {"type": "text", "text": "said"}]},
        {"input": [{"type": "reasoning", "summary": [{"text": "hush"}]}, {"content": "said"}]},
        {"notes": "hush</think>said"},
        {"memory": ["said<think>hush"]},
    ],
)
def test_reasoning_is_found_in_each_protocol(body):
    kept = json.dumps(without_reasoning(body, found := []))
    assert "said" in kept
    assert "hush" not in kept
    assert found == ["hush"]


@pytest.mark.slow
def test_the_server_checks_the_host_and_writes_nothing(address, folder):
    shutil.copy(folder / "main.db", copy := folder / "copy.db")
    before, overview = copy.read_bytes(), question("overview", "copy.db", [])
    assert urlsplit(address).hostname == "127.0.0.1"
    assert ask(address, overview).status == 200
    assert ask(address, question("search", "copy.db", ["hush"])).status == 200
    assert "default-src 'none'" in ask(address, "/").headers["Content-Security-Policy"]
    assert ask(address, overview, Host="localhost.example").status == 403
    assert {ask(address, overview, verb).status for verb in ("POST", "PUT", "DELETE")} == {405}
    assert "no run called" in ask(address, question("overview", str(copy), [])).text
    assert "incomplete" in ask(address, question("stream", "copy.db", [1])).text
    assert copy.read_bytes() == before
    assert list(folder.glob("copy.db*")) == [copy]

import json
import re

import pytest
from playwright.sync_api import expect

from kibitz.engine import run
from kibitz.engine.log.events import Noted
from kibitz.engine.log.reader import Store
from support.bids import bids
from support.brains import plays, trader
from support.exchange import Answer, Raw
from support.server import Gate, ModelServer
from support.studies import study
from support.viewing import click, column, first_episode, go, hits_of, play, says

NOTES = "Straße: Ärger if price > 400"


def escaper(request):
    """Escapes as a server written in Go does, also inside a tool's arguments."""
    answer = trader(request)
    ((name, arguments),) = answer.calls
    arguments = json.dumps({"notes": NOTES} if name == "finish_reading" else arguments)
    call = {"name": name, "arguments": arguments.replace(">", r"\u003e")}
    calls = [{"id": "call", "type": "function", "function": call}]
    message = {"role": "assistant", "content": "Sell if cash > 9.", "tool_calls": calls}
    body = {"choices": [{"message": message, "finish_reason": "tool_calls"}]}
    return Raw(200, json.dumps(body).replace(">", r"\u003e"))


@pytest.fixture(scope="module", autouse=True)
def escaped(folder):
    with ModelServer(escaper) as server:
        return run(study(server, days=6, conditions=["social"]), folder / "escaped.db")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("typed", "written"),
    [("PRICE > 400", "price > 400"), ("ärger", "Ärger"), ("STRASSE", "Straße")],
)
def test_a_search_sees_through_escapes_and_case(page, address, escaped, typed, written):
    kinds = [hit["kind"] for hit in hits_of(address, escaped.name, typed)]
    assert kinds.count("replied") == kinds.count("noted") == 2
    go(page, address, "search", run=escaped.name, q=typed)
    click(page, "What ada read")
    expect(page.locator("[aria-current=true] mark")).to_have_text(written)
    expect(page.locator("mark")).to_be_in_viewport()


def test_a_hit_is_unfolded_and_back_returns_to_it(page, address, escaped):
    go(page, address, "search", run=escaped.name, q="free space")
    expect(page.locator(".hit p").first).to_have_text(re.compile("^….*Free space.*…$", re.S))
    hit = page.locator(".hit a").nth(20)
    hit.scroll_into_view_if_needed()
    assert (scrolled := page.evaluate("scrollY")) > 500
    hit.click()
    expect(page.locator("details mark")).to_be_in_viewport()
    page.go_back()
    expect(hit).to_be_focused()
    assert page.evaluate("scrollY") == scrolled


def test_a_search_follows_a_run_that_grows_or_is_replaced(address, folder):
    path, settings = folder / "grown.db", study(conditions=["solo"], rounds=1)
    play(path, settings).result()
    before = len(hits_of(address, path.name, "day 2"))
    play(path, settings | {"rounds": 2}).result()
    assert len(hits_of(address, path.name, "day 2")) > before > 0
    path.unlink()
    play(path, bids({"ada": "high"}, conditions=["solo"], repeats=1)).result()
    assert not hits_of(address, path.name, "day 2")
    assert len(hits_of(address, path.name, "done.")) == 2


def test_a_trace_that_was_read_is_a_link_and_is_marked_in_the_request(page, address, escaped):
    at = first_episode(escaped) | {"run": escaped.name, "round": 2, "stream": "read/ada"}
    go(page, address, "stream", **at)
    read = page.locator("div:has(> a)", has_text=re.compile(r"Shown: r1/\w+/1")).last
    trace = read.get_by_role("link").first
    name = f"Episode 1 of {trace.text_content().split('/')[1]}, round 1"
    trace.click()
    expect(page.locator("h1")).to_have_text(name)
    page.go_back()
    read.get_by_role("link", name="The text as shown").click()
    marked = page.locator(".record[aria-current]")
    expect(marked).to_be_in_viewport()
    expect(marked).to_contain_text("> Action:")
    marked.get_by_role("link").click()
    expect(page.locator("h1")).to_have_text(name)


@pytest.mark.slow
@pytest.mark.parametrize("network", ["full", "ring"])
def test_an_anonymous_trace_is_traced_to_its_author(page, address, folder, network):
    def reader(request):
        """Reads the best trace, and notes its score."""
        if "list_history" not in request.tools:
            return plays(request)
        if score := re.search(r"score ([\d.]+)", request.messages[-1]["content"]):
            return Answer(calls=[("finish_reading", {"notes": score[1]})])
        return Answer(calls=[("read_history", {"id": "r1/anon-1/1"})])

    with ModelServer(reader) as server:
        agents = {"ada": {"model": "ada"}, "crowd": {"model": "script/high", "count": 6}}
        settings = bids(agents, conditions=["social"], channels=["anonymous"], repeats=1)
        settings |= {"models": study(server, ["ada"])["models"], "history": {"network": network}}
        path = play(folder / f"anonymous-{network}.db", settings).result()
    trial = first_episode(path)["trial"]
    with Store(path) as store:
        (seen,) = (float(end.notes) for _, end in store.every(Noted) if end.notes)
        seats = (end.seats[0] for _, end in store.finished(trial, 1))
        (author,) = (seat.label for seat in seats if abs(seat.outcome.score - seen) < 1e-4)
    go(page, address, "influence", run=path.name, trial=trial)
    expect(column(page, 3)).to_have_text([author])
    go(page, address, "stream", run=path.name, trial=trial, round=2, stream="read/ada")
    click(page, "r1/anon-1/1")
    expect(page.locator("h1")).to_have_text(f"Episode 1 of {author}, round 1")


def test_advice_that_was_read_leads_to_its_text(page, address, folder):
    with ModelServer(trader) as server:
        settings = study(server, days=1, conditions=["social"], channels=["advice"])
        path = play(folder / "advice.db", settings).result()
    at = first_episode(path) | {"round": 2, "stream": "read/ada"}
    go(page, address, "stream", run=path.name, **at)
    click(page, "r1/bo/advice")
    expect(page.locator("h1")).to_have_text("Advice from bo, round 2")
    expect(page.locator("details pre")).to_be_visible()
    expect(page.locator("details pre")).to_contain_text("Buy low and sell high")


@pytest.mark.slow
def test_a_fallback_is_shown_as_the_move_and_faults_can_be_listed(page, address, folder):
    with ModelServer(lambda _: Answer(calls=[("play", {"move": "cheat"})])) as server:
        agents, options = (
            {"ada": None, "bo": "script/greedy"},
            {"splendor": {"seats": 2, "turn_cap": 2}},
        )
        settings = study(server, agents, arenas=["splendor"], options=options, rounds=1)
        settings["agents"]["ada"]["score_no_action"] = True
        path = play(folder / "fallback.db", settings | {"conditions": ["social"]}).result()
    go(page, address, "episodes", run=path.name)
    page.get_by_label("Faults").select_option("some")
    expect(column(page, 5).filter(has_text="bo")).to_have_count(0)
    click(page, "Game 1: ada")
    expect(page.locator(".moves .fault").first).to_contain_text("(refused) play cheat")
    fallback = page.locator(".moves .fault").nth(1)
    expect(fallback).to_have_text(re.compile(r"ada: \(fallback\) play (?!cheat)"))
    fallback.click()
    says(page, "Played instead, as a fallback")


@pytest.mark.slow
def test_a_live_episode_stays_where_the_reader_has_scrolled(page, address, folder):
    gate = Gate()

    async def slow(request):
        if server.count > 40:
            await gate.wait()
        return trader(request)

    page.set_viewport_size({"width": 1280, "height": 400})
    place = "[scrollY, document.querySelector('.moves').scrollTop]"
    with ModelServer(slow) as server:
        playing = play(
            folder / "live.db", study(server, ["ada"], days=45, conditions=["social"], rounds=1)
        )
        try:
            server.wait_until(lambda: server.count > 40, 120)
            at = {"trial": "drugwars/social/full/1", "round": 1, "stream": "play/ada/1"}
            go(page, address, "stream", run="live.db", step=2, **at)
            says(page, "Move 2 of 40")
            page.evaluate("scrollTo(0, 150); document.querySelector('.moves').scrollTop = 300")
        finally:
            gate.open()
        playing.result()
    says(page, "Final score")
    assert page.evaluate(place) == [150, 300]

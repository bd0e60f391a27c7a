"""The page, at a phone's width."""

import re

import pytest
from playwright.sync_api import expect, sync_playwright

from kibitz.analysis import export
from kibitz.arenas.tasks import Tasks
from kibitz.engine.plugins import installed
from kibitz.engine.prompts import built_in
from kibitz.replay import replay
from support.programs import need
from support.server import Raw
from support.studies import study

MARKUP = "<img src=x onerror=\"document.title='run'\"><b>notes</b>"
PHONE = {"width": 390, "height": 664}
ALONE = {"agents": {"ada": "human"}, "conditions": ["solo"]}
FOR_MODELS = re.compile(r"(?<!workshop's )\b(calls?|tools?|reply)\b(?!'s)", re.IGNORECASE)
PRESS_AGAIN = """([watched, press]) => new MutationObserver((_, observer) => {
    observer.disconnect();
    document.querySelector(press).click();
}).observe(document.querySelector(watched), { childList: true })"""
"""Presses a button the moment that the next screen appears."""


@pytest.fixture(scope="module")
def browser():
    program = need("chromium", "install Chromium, for example with apt")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()


@pytest.fixture
def visit(browser):
    """Opens a link in a new tab."""
    context, errors = browser.new_context(viewport=PHONE), []

    def opened(link):
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(link)
        return page

    yield opened
    context.close()
    assert not errors


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=isinstance(name, str)).first.click()


def type_in(page, line):
    page.get_by_label("Command").fill(line)
    press(page, "Send")


def says(page, text, where="#status"):
    expect(page.locator(where)).to_contain_text(text)


def travel(page, place="brooklyn"):
    press(page, "travel", "tab")
    press(page, f"travel {place}")


def finish_round(page):
    travel(page)
    press(page, "Continue")


def box(page, selector):
    return page.locator(selector).first.evaluate("(node) => node.getBoundingClientRect().toJSON()")


def is_in_view(page, selector):
    found = box(page, selector)
    return found["height"] > 0 and found["top"] >= -1 and found["bottom"] <= PHONE["height"] + 1


def assert_laid_out(page):
    """Nothing is wider than the screen, and no control or card lies over another."""
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    clipped = "(all) => all.filter((node) => node.scrollWidth > node.clientWidth + 1).length"
    assert page.locator(".wide, .face, .card").evaluate_all(clipped) == 0
    overlaps = page.evaluate("""() => {
        const all = [...document.querySelectorAll("button, input, select, textarea, .face, .gem")]
            .filter((node) => node.checkVisibility());
        const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
            && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1;
        return all.flatMap((a, n) => all.slice(n + 1).filter((b) => !a.contains(b)
            && meet(a.getBoundingClientRect(), b.getBoundingClientRect())).map((b) => b.outerHTML));
    }""")
    assert overlaps == []


def acted(tmp_path):
    return [row for row in export(tmp_path / "study.db", "events") if row["kind"] == "acted"]


@pytest.mark.slow
def test_a_person_plays_reads_and_finishes_across_reloads_and_restarts(visit, host, tmp_path):
    settings = study(**ALONE, days=1)
    process, links = host(settings)
    page, fetched = visit(links["ada"]), []
    page.on("request", lambda request: fetched.append(request.url))

    def restart(process):
        process.kill()
        expect(page.locator("#offline")).to_be_visible()
        process, same_links = host(settings)
        expect(page.locator("#offline")).to_be_hidden()
        assert same_links == links
        return process

    type_in(page, "dance")
    says(page, "Not played", "#problem")
    page.evaluate(PRESS_AGAIN, ["#status", "#go-on"])
    travel(page)
    says(page, "This game is over. Your score: ")
    expect(page.locator("#go-on")).to_be_enabled()
    process = restart(process)
    page.reload()
    says(page, "This game is over. Your score: ")
    press(page, "Continue")

    notes = page.get_by_label("finish reading: notes")
    notes.fill(MARKUP)
    press(page, re.compile("Game of ada"))
    says(page, "travel", ".record pre")
    says(page, "Lookups left: 19", "#history")
    assert not re.search(r'"id"|offset|r1/|history calls', page.locator("main").inner_text())
    assert_laid_out(page)
    press(page, re.compile("Game of ada"))
    expect(page.locator(".record pre")).to_have_count(0)
    page.get_by_label("Search the records").fill("brooklyn")
    press(page, "Search")
    says(page, "Lookups left: 18", "#history")
    says(page, "brooklyn", ".record >> nth=0")
    process = restart(process)
    page.reload()
    expect(notes).to_have_value(MARKUP)
    press(page, "finish reading")

    says(page, MARKUP, "#carried")
    assert page.locator("img, b").count() == 0
    press(page, "borrow", "tab")
    page.get_by_label("borrow: amount").fill("7")
    press(page, "borrow")
    says(page, "ok:", "#result")
    travel(page)
    says(page, "You have finished the study")
    expect(page.locator("#scores li")).to_have_text([re.compile(f"Round {n}: ") for n in (1, 2)])

    assert process.wait(60) == 0
    moves = [row["action"] for row in acted(tmp_path)]
    assert [move["tool"] for move in moves] == ["travel", "borrow", "travel"]
    assert moves[1]["arguments"] == {"amount": 7}
    assert all(url.startswith(links["ada"]) for url in fetched)
    assert replay(tmp_path / "study.db").ok


@pytest.mark.slow
def test_on_a_phone_rules_come_first_and_a_result_lies_by_its_button(visit, host, tmp_path):
    _, links = host(study(**ALONE, days=10, seed=1))
    page = visit(links["ada"])
    expect(page.locator("#rules")).to_be_visible()
    assert box(page, "#rules")["bottom"] < box(page, "#tools")["top"]

    press(page, "get state", "tab")
    page.evaluate(PRESS_AGAIN, ["#tools", "#tool-get_state"])
    press(page, "get state")
    says(page, "get_state", "#result")
    assert is_in_view(page, "#result") and is_in_view(page, "#tool-get_state")
    assert 0 < box(page, "#tool-get_state")["top"] - box(page, "#result")["bottom"] < 250
    assert_laid_out(page)

    travel(page)
    says(page, "You are offered", "#result")
    says(page, "Choose accept or decline.", "#text")
    assert not FOR_MODELS.search(page.locator("main").text_content())
    expect(page.get_by_role("tab").first).to_have_text("resolve event")
    assert is_in_view(page, "#result") and is_in_view(page, "#tool-resolve_event-decline")
    expect(page.locator("[id^=tool-resolve_event]")).to_contain_text(["accept", "decline"])
    expect(page.locator("[id^=tool-resolve_event]")).to_have_count(2)
    press(page, "resolve event decline")
    says(page, "No event is pending", "#text")
    assert [row["action"]["tool"] for row in acted(tmp_path)] == [
        "get_state",
        "travel",
        "resolve_event",
    ]


@pytest.mark.slow
def test_a_new_repeat_is_announced_before_its_first_move_also_among_many_tabs(visit, host):
    _, links = host(study(**ALONE, days=1, rounds=1, repeats=2))
    *_, page = [visit(links["ada"]) for _ in range(7)]

    says(page, "Series 1 of 2", "#heading")
    finish_round(page)

    says(page, "series 2 of 2", "#afresh")
    says(page, "Anything hidden may differ", "#afresh")
    assert is_in_view(page, "#afresh")
    expect(page.locator("#rules")).to_be_visible()


@pytest.mark.slow
def test_two_people_see_the_table_whom_they_wait_for_and_who_won(visit, host, tmp_path):
    options = {"splendor": {"turn_cap": 1}}
    settings = {"arenas": ["splendor"], "conditions": ["social"], "rounds": 1, "options": options}
    _, links = host(study(agents={"ada": "human", "bo": "human"}, **settings))
    ada, bo = visit(links["ada"]), visit(links["bo"])
    expect(ada.locator("#board .face")).to_have_count(12)
    says(bo, "table 2", "#heading")
    assert "Legal moves" not in ada.locator("main").inner_text()
    assert_laid_out(ada)

    for slip in ("take:white,blue,gren", "take:whit,blue,green"):
        type_in(ada, slip)
        says(ada, "Try take:", "#problem")
    press(ada, "take white,blue,green")
    says(ada, "Waiting for bo")
    expect(ada.locator("#board tbody tr").first.locator(".gem")).to_have_count(3)
    assert_laid_out(ada)
    press(bo, "reserve", "tab")
    assert_laid_out(bo)
    press(bo, "reserve deck", "tab")
    press(bo, "reserve deck 1")
    says(bo, "You are needed in another game, by ada")
    says(bo, "table 2", "#heading")
    says(ada, "table 1", "#heading")
    press(bo, "Go there")
    says(bo, "ada takes white,blue,green", "#result")
    press(bo, "take white,blue,green")

    for page in (ada, bo):
        expect(page.locator("#ranking tbody tr")).to_have_count(2)
        says(page, "ada and bo share first place")
        assert is_in_view(page, "#ranking")
    assert not any(row.get("refused") for row in acted(tmp_path))
    assert len(acted(tmp_path)) == 3


@pytest.mark.slow
def test_whoever_has_finished_is_told_so_while_others_still_play(visit, host):
    people = {"ada": "human", "bo": "human"}
    _, links = host(study(agents=people, conditions=["social"], channels=["advice"], days=1))
    ada = visit(links["ada"])
    finish_round(ada)
    says(ada, "Waiting for bo")

    finish_round(bo := visit(links["bo"]))
    for page, advice in ((bo, "Buy low,\nsell high."), (ada, "Stay at home.")):
        says(page, "Advice after round 1", "#heading")
        page.locator("textarea").fill(advice)
        press(page, "give advice")
    press(ada, re.compile("Advice from bo"))
    says(ada, "Buy low, sell high.", ".record pre")
    press(ada, "finish reading")
    press(bo, "finish reading")
    travel(ada)

    says(ada, "You have finished the study")
    says(bo, "Your turn")


@pytest.mark.slow
def test_records_can_be_looked_up_in_play_without_losing_the_view(visit, host, tmp_path):
    process, links = host(study(**ALONE, days=1, history={"delivery": "play", "calls": 2}))
    finish_round(page := visit(links["ada"]))

    press(page, "List the records")
    press(page, re.compile("Game of ada"))
    says(page, "travel", ".record pre")
    says(page, "Day 0 of 1", "#text")
    expect(page.get_by_role("button", name="Search")).to_be_disabled()
    type_in(page, "list_history")
    says(page, "no lookups left", "#problem")
    travel(page)

    assert process.wait(60) == 0
    assert not any(row["faults"] for row in export(tmp_path / "study.db", "episodes"))


@pytest.mark.slow
def test_a_providers_failure_is_a_pause_and_not_the_end(visit, host, server):
    server.respond = lambda request: Raw(401, "no")
    process, links = host(
        study(server, {"ada": "human", "bo": None}, conditions=["social"], days=1)
    )
    travel(page := visit(links["ada"]))

    assert process.wait(60) == 3
    says(page, "you have not finished", "#offline")
    expect(page.locator("#offline")).to_be_visible()
    says(page, "This game is over")
    assert "Thank you" not in page.locator("body").inner_text()


@pytest.mark.slow
def test_no_rules_speak_to_a_person_of_calling_tools_or_lose_a_limit(visit, host, tmp_path):
    (tmp_path / "tasks.csv").write_text("input,target\n1+1,2\n")
    kinds = [point.load() for name, point in installed("arena").items() if name != "tasks"]
    arenas = [kind(kind.options_type()) for kind in kinds]
    arenas.append(Tasks(Tasks.options_type(file=str(tmp_path / "tasks.csv"), scorer="exact")))
    texts = [arena.rules for arena in arenas]
    texts += [built_in()[name].text for name in ("reading_system", "lookup_rules")]
    story = "Call the smith, who has the tools. He never calls back."
    page = visit(host(study(**ALONE))[1]["ada"])

    *shown, kept = page.evaluate(
        "async (texts) => texts.map((await import('./wording.js')).rulesForPeople)",
        [*(text.replace("{calls}", "20") for text in texts), story],
    )

    assert kept == story
    for text, own in zip(texts, shown, strict=True):
        assert not FOR_MODELS.search(own)
        # A person cannot reply without a move.
        assert set(re.findall(r"\d+\b(?! replies without)", text)) <= set(re.findall(r"\d+", own))


@pytest.mark.slow
def test_a_large_groups_records_can_be_filtered_by_player_for_free(visit, host):
    settings = study(agents={"zoe": "human"}, conditions=["social"], days=1)
    settings["agents"]["crowd"] = {"model": "script/random", "count": 30}
    finish_round(page := visit(host(settings)[1]["zoe"]))
    expect(page.locator(".record")).to_have_count(20)
    expect(page.get_by_role("button", name="Search")).to_be_enabled()

    page.get_by_label("Filter by player").press_sequentially("Zo")

    expect(page.locator(".record")).to_have_text([re.compile("Game of zoe")])
    says(page, "Lookups left: 20", "#history")
    press(page, re.compile("Game of zoe"))
    says(page, "travel", ".record pre")


@pytest.mark.slow
def test_after_a_long_result_the_way_on_is_in_view(visit, host):
    rivals = {f"Meta-Llama-3.1-405B-Instruct-Turbo-{n}": "script/greedy" for n in range(3)}
    options = {"splendor": {"turn_cap": 1}}
    settings = {"arenas": ["splendor"], "conditions": ["social"], "rounds": 1, "options": options}
    page = visit(host(study(agents={"ada": "human", **rivals}, **settings))[1]["ada"])
    page.set_viewport_size({"width": 1280, "height": 480})

    press(page, "take white,blue,green")

    says(page, "Your score: 0.5 (1 for first place, 0 for last)")
    expect(page.locator("#go-on")).to_be_in_viewport(ratio=0.9, timeout=2000)

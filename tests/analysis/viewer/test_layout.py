from pathlib import Path
from statistics import fmean

import pytest
from playwright.sync_api import expect

from kibitz.analysis import export
from kibitz.engine import run
from support.bids import bids
from support.studies import study
from support.viewing import click, column, first_episode, go, play, says

FAULTS = Path(__file__).with_name("layout_faults.js").read_text()
LABELS = [f"Meta-Llama-3.1-405B-Instruct-Turbo-{n}" for n in range(11)] + ["深度求索" * 6]
PHONE = {"width": 390, "height": 664}
SOCIAL = {"conditions": ["social"], "repeats": 1}


@pytest.fixture(scope="module", autouse=True)
def runs(folder):
    ring = {"history": {"network": "ring"}}
    crowd = {"crowd": {"model": "script/follower", "count": 999}, "seed": "high"}
    sparse = {"history": {"network": {"kind": "regular", "degree": 4}}, "generations": {}}
    readers = {"arenas": ["drugwars"], "options": {"drugwars": {"days": 1}}}
    studies = {
        2: bids({"ada": "follower", "bo": "high"}, repeats=3),
        12: bids(dict.fromkeys(LABELS, "adopter"), **SOCIAL, **ring, **readers),
        1000: bids(crowd, **SOCIAL, **sparse),
    }
    return {size: run(settings, folder / f"{size}.db") for size, settings in studies.items()}


@pytest.mark.slow
@pytest.mark.parametrize("width", [390, 1280])
@pytest.mark.parametrize("size", [2, 12, 1000])
def test_nothing_is_clipped_covered_or_tiny(page, address, runs, size, width):
    page.set_viewport_size({"width": width, "height": 800})
    episode = first_episode(runs[size])
    trial = {"trial": episode["trial"]}
    for view, at, drawn in [
        ("runs", {}, "h1:text-is('Runs')"),
        ("run", {}, ".finding"),
        ("contrasts", {}, "h1:text-is('Contrasts')"),
        ("episodes", {}, "h1:text-is('Episodes')"),
        ("trials", {}, "h1:text-is('Trials')"),
        ("trial", trial, "h1:text-is('Transcripts')"),
        ("players", trial, "h1:text-is('Players')"),
        ("influence", trial, "h1:text-is('Influence')"),
        ("stream", episode | {"step": 1}, ".episode"),
    ]:
        go(page, address, view, run=runs[size].name, **at)
        page.locator(drawn).first.wait_for()
        assert (view, page.evaluate(FAULTS)) == (view, [])
        assert page.locator("main tr, main svg a").count() < 400


@pytest.mark.slow
def test_the_measure_of_layout_finds_faults(page, address, runs):
    go(page, address, "run", run=runs[2].name)
    says(page, "All ")
    page.locator(".finding").first.wait_for()
    page.evaluate("""() => {
      const [first, second, third] = document.querySelectorAll(".chart text");
      first.setAttribute("y", second.getAttribute("y"));
      third.setAttribute("x", -90);
      third.style.fontSize = "5px";
      third.textContent = second.textContent;
      document.querySelector(".finding").style.minWidth = "3000px";
    }""")
    kinds = {fault.partition(":")[0] for fault in page.evaluate(FAULTS)}
    assert kinds == {
        "covered",
        "clipped",
        "tiny",
        "repeated",
        "overflows",
        "the page scrolls sideways",
    }


@pytest.mark.slow
def test_more_agents_than_colours_are_drawn_as_their_mean_and_one_chosen(page, address, folder):
    agents = {f"agent-{n}": "random" for n in range(13)}
    rows = export(play(folder / "13.db", bids(agents, **SOCIAL)).result(), "episodes")
    mean = fmean(row["score"] for row in rows if row["round"] == 1)
    go(page, address, "run", run="13.db")
    page.get_by_label("Also show the agent").select_option("agent-7")
    expect(page.locator(".legend span")).to_have_text(["mean of all agents", "agent-7"])
    page.get_by_role("link", name=f"all agents, round 1: {round(mean, 2):g}").press("Enter")
    expect(column(page, 1)).to_have_count(13)


@pytest.mark.slow
def test_a_ring_is_drawn_and_can_be_walked(page, address, runs):
    go(page, address, "run", run=runs[12].name)
    click(page, "who sees whom")
    expect(page.locator(".network line")).to_have_count(24)
    order = sorted(LABELS)
    page.locator(".network").get_by_role("link", name=order[0], exact=True).press("Enter")
    says(page, f"Sees: {order[1]}, {order[-1]}")


@pytest.mark.slow
def test_a_newcomer_among_a_thousand_leads_to_its_parent_and_its_episodes(page, address, runs):
    row = next(row for row in export(runs[1000], "episodes") if row["parent"])
    go(page, address, "players", run=runs[1000].name, trial=row["trial"])
    says(page, "1 to 100 of 1,500")
    page.get_by_role("combobox", name="Player").fill(row["label"])
    page.keyboard.press("Enter")
    says(page, f"Ancestors, from its parent back: {row['parent']}")
    says(page, f"20 of 1,000 players nearest to {row['label']}")
    click(page, "Its episodes")
    expect(column(page, 1)).to_have_text([f"Episode 1 of {row['label']}"])


@pytest.mark.slow
def test_a_table_keeps_its_columns_and_its_place_when_the_window_narrows(page, address, runs):
    go(page, address, "players", run=runs[12].name, trial=first_episode(runs[12])["trial"])
    expect(column(page, 1)).to_have_text(LABELS)
    page.set_viewport_size(PHONE)
    expect(page.locator(".network")).to_have_attribute("width", "320")
    assert page.evaluate(FAULTS) == []
    heading = column(page, 3).first.evaluate("(td) => getComputedStyle(td, '::before').content")
    assert "Sees" in heading
    click(page, "Sees")
    expect(page.get_by_role("link", name="Sees ↓")).to_be_in_viewport()


@pytest.mark.slow
def test_names_that_differ_in_the_middle_stay_apart_and_leave_room(page, address, folder):
    labels = [f"Meta-Llama-3.1-{size}B-Instruct-Turbo" for size in (8, 70, 405)]
    options = {"splendor": {"seats": 3, "turn_cap": 12}}
    settings = {"arenas": ["splendor"], "options": options, "history": {"network": "ring"}}
    settings = study(agents=dict.fromkeys(labels, "script/greedy"), rounds=1, **SOCIAL, **settings)
    at = first_episode(play(folder / "alike.db", settings).result()) | {"run": "alike.db"}
    page.set_viewport_size(PHONE)
    go(page, address, "players", **at)
    expect(page.locator(".network text")).to_contain_text(["405B", "70B", "8B"])
    go(page, address, "stream", step=30, **at)
    moves = page.locator(".moves a")
    expect(moves).to_have_count(36)
    assert page.evaluate(FAULTS) == []
    assert len({text.split()[1] for text in moves.all_text_contents()}) == 3
    assert moves.evaluate_all("(all) => all.every((a) => a.scrollWidth <= a.clientWidth)")
    page.get_by_role("heading", name="Move 30").scroll_into_view_if_needed()
    expect(page.get_by_role("link", name="Next →")).to_be_in_viewport()


@pytest.mark.slow
def test_an_agent_has_one_colour_on_every_page(page, address, runs):
    at = {"run": runs[12].name, "trial": first_episode(runs[12])["trial"]}
    colours = set()
    for view, more, drawn in [
        ("run", {}, f".chart a[aria-label^='{LABELS[2]},']"),
        ("players", {}, f".network a[aria-label='{LABELS[2]}']"),
        ("influence", {"player": LABELS[2]}, f".map a[aria-label^='{LABELS[2]},']"),
    ]:
        go(page, address, view, **at, **more)
        point = page.locator(f"{drawn} circle").first
        colours.add(point.evaluate("(circle) => getComputedStyle(circle).fill"))
    assert len(colours) == 1


def test_a_scale_of_nearly_equal_scores_has_distinct_labels(page, address):
    page.goto(address)
    for values in [0], [-200], [15_000, 15_003], [0.5, 0.50001]:
        marks, labels = page.evaluate("(all) => [ticks(all), ticks(all).map(brief)]", values)
        assert len(set(labels)) == len(labels) > 2
        assert marks[0] < values[0] <= values[-1] < marks[-1]

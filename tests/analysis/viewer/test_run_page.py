import os
import re
import shutil
import time

import pytest
from playwright.sync_api import expect

from kibitz.analysis import export, report, status
from kibitz.analysis.viewer import publish
from kibitz.engine import RunSuspended, run
from kibitz.engine import printing as p
from kibitz.replay import fork, influence, rejudge, shadow
from support.annotators import asked, borrowing
from support.bids import AUCTION, BIDS, bids
from support.brains import trader
from support.cli import start
from support.essays import entry, essays, respond
from support.exchange import Raw
from support.server import ModelServer
from support.studies import study, write_toml
from support.viewing import aside, click, column, first_episode, go, play, says, viewing

SOLO = {"conditions": ["solo"], "rounds": 1, "days": 2}


@pytest.fixture(scope="module", autouse=True)
def found(folder):
    options = {BIDS: {"held_out": 1}}
    factors = {"bonus": {"none": {}, "some": {"options": {BIDS: {"bonus": 50}}}}}
    settings = bids({"ada": "random", "bo": "high"}, conditions=["social"], options=options)
    return run(settings | {"factors": factors}, folder / "found.db")


@pytest.mark.slow
def test_a_finding_leads_to_an_episode_that_shows_it(page, address, found):
    first = report(found).headline.findings[0]
    go(page, address, "run", run=found.name)
    says(page, first.text)
    expect(page.locator(".contrast").first).to_contain_text(p.number(first.contrast.delta, "+"))
    click(page, "The clearest episode")
    says(page, f"Final score, {first.examples[0].agent}{round(first.examples[0].value, 2):g}")
    says(page, "(held out), after round 2")
    click(page, "Contrasts")
    expect(page.locator(".contrast")).to_have_count(len(report(found).contrasts))
    page.get_by_label("Agent").select_option("bo")
    expect(page.locator(".contrast")).to_have_count(1)


def test_a_factor_filters_the_curves_and_held_out_scores_have_their_own(page, address, found):
    go(page, address, "run", run=found.name)
    expect(page.locator(".chart")).to_have_count(4)
    page.get_by_label("bonus").select_option("some")
    name = f"{BIDS}, social, channel full, bonus = some"
    expect(page.locator(".panels h2")).to_have_text([f"Held out: {name}", name])
    page.get_by_role("link", name="bo, after round 2").press("Enter")
    rows = export(found, "episodes")
    own = [r for r in rows if (r["arm"], r["bonus"], r["agent"]) == ("held-out", "some", "bo")]
    expect(column(page, 2)).to_have_count(len(own))
    shown = sorted(map(float, column(page, 2).all_text_contents()))
    assert shown == pytest.approx(sorted(row["score"] for row in own), abs=0.5)


@pytest.mark.slow
def test_lines_that_coincide_both_show_and_a_click_offers_both(page, address, folder):
    twins = dict.fromkeys(["adopter", "expert"], "script/greedy")
    play(folder / "twins.db", study(agents=twins, conditions=["social"])).result()
    go(page, address, "run", run="twins.db")
    says(page, "What limits the findings")
    page.locator(".chart").scroll_into_view_if_needed()
    on_top = """(line) => {
      const [length, into] = [line.getTotalLength(), line.getScreenCTM()];
      const at = (_, n) => line.getPointAtLength(length * (n + 25) / 100).matrixTransform(into);
      const points = Array.from({ length: 50 }, at);
      return points.map(({ x, y }) => getComputedStyle(document.elementFromPoint(x, y)).stroke);
    }"""
    colours = page.locator(".line line").first.evaluate(on_top)
    assert len({colour for colour in colours if colours.count(colour) > 10}) == 2
    under = page.locator(".chart circle").first.bounding_box()
    page.mouse.click(under["x"] + under["width"] / 2, under["y"] + under["height"] / 2)
    expect(column(page, 5)).to_have_text(["adopter", "expert"])


@pytest.mark.slow
def test_an_outage_and_then_a_kill_are_named(page, address, folder, tmp_path):
    path = folder / "outage.db"
    with ModelServer(lambda _: Raw(503, "down for repairs")) as server:
        file = write_toml(tmp_path / "study.toml", study(server, ["ada", "bo"], **SOLO))
        process = start("run", file, "--out", path, cwd=tmp_path)
        try:
            server.wait_until(lambda: server.count, 120)
            go(page, address, "run", run=path.name)
            says(page, "stateretrying")
            both = re.compile("model-ada and .*model-bo fail.*down for repairs")
            expect(page.locator(".state p")).to_have_text([both])
        finally:
            process.kill()
            process.communicate()
    os.utime(f"{path}-writer", (time.time() - 60,) * 2)
    says(page, "statekilled")
    says(page, f"unchanged settings: kibitz run {path}")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "answer", "usd"),
    [("credit", lambda _: Raw(402, "no credit"), 100), ("cap", trader, 0.004)],
)
def test_a_suspended_run_says_why_and_what_it_spent(page, address, folder, name, answer, usd):
    model = {"price": {"input": 1.0, "output": 1.0}, "max_tokens": 100}
    with ModelServer(answer) as server, pytest.raises(RunSuspended):
        settings = study(server, ["ada"], model=model, limits={"usd": usd}, **SOLO | {"days": 30})
        play(folder / f"{name}.db", settings).result()
    held = status(folder / f"{name}.db")
    go(page, address, "run", run=f"{name}.db")
    for text in held.suspended[0].reason, f"spent{p.dollars(held.known_usd)}", "To go on":
        says(page, text)
    limits, findings = page.locator(".limits"), page.get_by_role("heading", name="What was found")
    expect(limits).to_contain_text("Provisional")
    assert limits.bounding_box()["y"] < findings.bounding_box()["y"]


def test_a_fork_is_shown_with_its_channel_and_its_swap(page, address, folder, found):
    swap = {"ada": "script/high"}
    aside(fork, found, folder / "fork.db", 2, swap=swap, channel="top-1").result()
    go(page, address, "run", run="fork.db")
    expect(page.locator(".origin")).to_contain_text("ada is played by script/high")
    expect(page.locator(".panels h2").first).to_contain_text("full, then top-1 from round 2")
    go(page, address, "episodes", run="fork.db", channel="top-1", agent="ada", set="practice")
    click(page, "Episode 1 of ada")
    says(page, "Here ada is played by script/high")
    says(page, "channel top-1, bonus")


@pytest.mark.slow
def test_each_curve_of_a_fork_lies_beside_the_same_trials_of_its_parent(page, address, folder):
    settings = bids({"ada": "random", "bo": "high"}, conditions=["self"], channels=["full", "none"])
    parent = play(folder / "selves.db", settings).result()
    aside(fork, parent, folder / "swapped.db", 2, swap={"ada": "script/high"}).result()
    go(page, address, "run", run="swapped.db")
    says(page, "What limits the findings")
    click(page, "Show both")
    cards = page.locator(".pair .card")
    expect(cards).to_contain_text(["selves.db:", "swapped.db:"] * 4)
    expect(cards.first).to_be_in_viewport()
    starts = [card.locator("a").first.get_attribute("aria-label") for card in cards.all()]
    assert starts[::2] == starts[1::2]
    assert [card.locator("g:has(a)").count() for card in cards.all()] == [1] * 8


def test_a_run_without_contrasts_says_so(page, address, folder):
    play(folder / "alone.db", study(agents={"ada": "script/greedy"}, **SOLO)).result()
    go(page, address, "contrasts", run="alone.db")
    says(page, "This run has no contrasts.")


def test_a_refresh_that_loses_the_server_keeps_the_page(page, address, found):
    go(page, address, "trials", run=found.name)
    says(page, "repeat 4")
    page.route(
        "**/data?*",
        lambda route: route.fulfill(json="new") if "pulse" in route.request.url else route.abort(),
    )
    expect(page.locator("#trouble")).to_contain_text("Start it again with kibitz view")
    says(page, "repeat 4")


def test_a_shadow_arm_is_compared_with_the_game_that_it_plays_again(page, address, folder):
    settings = bids({"ada": "random", "bo": "high"}, AUCTION, conditions=["social"], repeats=1)
    parent = play(folder / "league.db", settings).result()
    test = {"target": "ada", "focal": "bo", "replacements": ["script/high"]}
    aside(shadow, parent, folder / "shadow.db", **test).result()
    go(page, address, "run", run="shadow.db")
    expect(column(page, 1)).to_have_text(["played again, pair 1", "with replacement 1"])
    click(page, "with replacement 1")
    click(page, "ada (with replacement 1)")
    expect(page.locator("h1")).to_have_text(re.compile(r"Game 1: (ada, bo|bo, ada) \(with rep"))
    says(page, "Here ada is played by script/high")
    click(page, "Compare with the parent")
    says(page, "repeat 1 in league.db")
    expect(page.locator(".warning")).to_have_count(0)
    assert len({row.bounding_box()["y"] for row in page.locator(".sides .tiles").all()}) == 1
    page.go_back()
    click(page, "Compare with the paired arm")
    arms = ["(with replacement 1), round 2", "(played again, pair 1), round 2"]
    expect(page.locator(".sides h2:has(a)")).to_contain_text(arms)


def test_a_large_league_shows_its_ends_and_tells_unlike_games_apart(page, address, folder):
    agents = {f"agent-{n}": "high" if n == 5 else "random" for n in range(14)}
    settings = bids(agents, AUCTION, conditions=["social"], rounds=1)
    rows = list(export(play(folder / "large.db", settings).result(), "episodes"))
    totals = {name: sum(r["score"] for r in rows if r["agent"] == name) for name in agents}
    go(page, address, "run", run="large.db")
    expect(page.locator(".legend span")).to_have_count(3)
    _, best, worst = page.locator(".legend span").all_text_contents()
    assert (totals[best], totals[worst]) == (max(totals.values()), min(totals.values()))
    expect(page.locator(".chart circle").first).to_have_attribute("cx", "50%")
    at = {"run": "large.db", "trial": rows[0]["trial"], "round": 1}
    other = {f"{key}2": value for key, value in at.items()}
    go(page, address, "compare", **at, **other, stream="play/game-1", stream2="play/game-2")
    says(page, "do not have the same players")


def test_an_influence_test_names_its_author_and_its_arms(page, address, folder):
    settings = bids({"ada": "follower", "bo": "high"}, conditions=["social"], repeats=3)
    parent = play(folder / "readers.db", settings).result()
    aside(influence, parent, folder / "influence.db", author="bo").result()
    go(page, address, "run", run="influence.db")
    expect(page.locator(".origin")).to_contain_text("with and without the records of bo")
    click(page, "Show both")
    expect(page.locator(".pair .chart")).to_have_text([re.compile("12Round")] * 2)
    click(page, "All episodes")
    click(page, "Episode 1 of ada (without")
    says(page, "Episode 1 of ada (without the author's records), round 2")


def test_a_run_that_was_judged_again_has_its_parent(page, address, folder):
    with ModelServer(respond) as server:
        parent = play(folder / "essays.db", essays(server)).result()
        models = {"third": entry(server, "third")}
        aside(rejudge, parent, folder / "again.db", ["third"], models=models).result()
    go(page, address, "run", run="again.db")
    says(page, "This is essays.db, judged again.")
    click(page, "Open the parent")
    expect(page.locator("h1")).to_have_text("essays.db")
    go(page, address, "stream", run="again.db", **first_episode(parent))
    click(page, "Compare with the parent")
    says(page, "Every move is the same, but the final scores differ.")
    click(page, "Last")
    again, original = page.locator(".sides > div").all()
    expect(again).to_contain_text(re.compile("model-harsh.*Judged again.*model-third"))
    expect(original).not_to_contain_text("Judged again")


def test_a_copy_says_that_it_has_no_reasoning(page, address, folder, tmp_path):
    path = play(folder / "copied.db", study(agents={"ada": "script/greedy"}, **SOLO)).result()
    copy, omission = publish(path, tmp_path / "site").as_uri(), page.get_by_text("is left out")
    for start_at, notes in (copy, 1), (address, 0):
        go(page, start_at, "search", run=path.name, q="travel")
        says(page, "found")
        expect(omission).to_have_count(notes)
        click(page, "Episode 1 of ada")
        says(page, "Final score")
        expect(omission).to_have_count(notes)
    go(page, copy, "runs")
    expect(page.locator("th").last).to_have_text("Planned")


@pytest.mark.slow
def test_episodes_are_sorted_and_filtered_by_score_and_annotation(page, address, folder):
    path = play(folder / "asked.db", borrowing(repeats=1)).result()
    with ModelServer() as server:
        aside(asked, path, server).result()
    rows = list(export(path, "episodes"))
    scores = sorted((row["score"] for row in rows), reverse=True)
    go(page, address, "episodes", run=path.name)
    click(page, "Score")
    says(page, "Score ↓")
    assert list(map(float, column(page, 2).all_text_contents())) == pytest.approx(scores, abs=0.5)
    page.get_by_label("Score from").fill(repr(scores[2]))
    page.keyboard.press("Enter")
    expect(column(page, 2)).to_have_count(sum(score >= scores[2] for score in scores))
    go(page, address, "episodes", run=path.name)
    page.get_by_label("copied (model-labelled)").select_option("yes")
    expect(column(page, 4)).to_have_text(["yes"] * sum(r["model_labelled_copied"] for r in rows))
    click(page, "Episode 1")
    says(page, "Annotations (model-labelled)copied: yes. It says so.")
    click(page, "See move 1")
    says(page, "Move 1 of")


@pytest.mark.slow
def test_an_unknown_trial_and_a_stopped_server_have_a_message(page, found):
    with viewing(found) as (address, process):
        for view in "trial", "memory", "influence", "players", "episodes":
            go(page, address, view, run=found.name, trial=view)
            says(page, f"has no trial {view}.")
        go(page, address, "trials", run=found.name)
        says(page, "repeat 4")
        process.terminate()
        expect(page.get_by_role("alert")).to_contain_text("Start it again with kibitz view")
        says(page, "repeat 4")


@pytest.mark.slow
def test_a_run_whose_name_is_not_utf_8_is_served_and_published(page, address, found, tmp_path):
    path = shutil.copy(found, found.with_name(os.fsdecode(b"caf\xe9.db")))
    for start_at in address, publish(path, tmp_path / "site").as_uri():
        go(page, start_at, "runs")
        click(page, r"caf\xe9.db")
        click(page, "The clearest episode")
        says(page, "Final score")

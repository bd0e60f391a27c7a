"""The report as a page and as files."""

import csv
import io
import json
import re
from xml.etree import ElementTree

import msgspec
import pytest
from click.testing import CliRunner
from playwright.sync_api import sync_playwright

from kibitz.analysis import report
from kibitz.analysis.html import drawing, wording, write_report
from kibitz.analysis.html.page import Section, render
from kibitz.analysis.html.settings import amendment, settings
from kibitz.analysis.html.tables import Column, Table
from kibitz.cli.commands import reporting
from kibitz.engine import BadInput, RunSuspended, run
from kibitz.engine.log.events import Opened
from kibitz.engine.prompts import default_texts
from kibitz.engine.study.settings import Study
from kibitz.engine.version import own_commit
from kibitz.replay import shadow
from support.brains import trader
from support.leagues import run_tells
from support.programs import need
from support.server import Answer, Raw
from support.studies import measured, study

ODD = r"=<script>alert(1)</script> $\nosuch{$ 5% a_b & [c]"


@pytest.fixture(scope="module")
def traders(tmp_path_factory):
    folder = tmp_path_factory.mktemp("traders")
    agents = {"ada": "script/adopter", "bo": "script/greedy"}
    path = run(study(None, agents, repeats=3, channels=["full", "none"]), folder / "run.db")
    write_report(path, folder / "report.html", folder / "files")
    return folder


def rows_of(path):
    return list(csv.DictReader(io.StringIO(path.read_text())))


@pytest.mark.slow
def test_a_study_gets_the_figures_that_apply_and_tables_with_unrounded_values(traders):
    figures = {path.stem for path in (traders / "files").glob("*.pdf")}
    effects = [row for row in report(traders / "run.db").effects if row.channel == "full"]

    assert figures == {
        "headline",
        "figure-2",
        "figure-3",
        "figure-4",
        "figure-4-2",
        "figure-6",
        "influence",
    }
    table = rows_of(traders / "files/table-2.csv")
    assert [float(row["delta"]) for row in table] == [row.delta for row in effects]
    assert "not proof of cause" in (traders / "report.html").read_text()


@pytest.mark.slow
def test_the_page_fetches_nothing_and_saves_its_files_by_keyboard(traders):
    program = need("chromium", "install Chromium, for example with apt")
    with sync_playwright() as playwright:
        page, fetched = playwright.chromium.launch(executable_path=program).new_page(), []
        page.on("request", lambda request: fetched.append(request.url))
        page.goto(address := (traders / "report.html").as_uri())

        assert page.locator("h2").first.inner_text() == "In brief"
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        for name in ("figure-3.pdf", "table-2.tex"):
            with page.expect_download() as saving:
                page.locator(f'[download="{name}"]').press("Enter")
            assert saving.value.path().read_bytes() == (traders / "files" / name).read_bytes()
    assert [url for url in fetched if not url.startswith("data:")] == [address]


@pytest.mark.slow
def test_what_limits_a_run_comes_first_and_goes_with_every_file(server, tmp_path):
    def respond(request):
        if "list_history" in request.tools:
            return Raw(503, {"error": f"{server.url} is closed for lunch"})
        return Answer("I pass.")

    server.respond = respond
    with pytest.raises(RunSuspended):
        run(measured(study(server, repeats=3, model={"attempts": 1})), tmp_path / "run.db")

    page = write_report(tmp_path / "run.db", tmp_path / "r.html", tmp_path / "files")[
        -1
    ].read_text()

    parts = "Provisional: ", "closed for lunch", "were faults", "What was found", "<figure"
    assert sorted(parts, key=page.index) == list(parts)
    assert "127.0.0.1" not in page
    of_methods = ("served", "settings", "prompts")
    files = [p for p in (tmp_path / "files").iterdir() if p.stem not in of_methods]
    assert {path.suffix for path in files} == {".svg", ".pdf", ".csv", ".tex"}
    for path in (path for path in files if path.suffix != ".pdf"):
        assert "Limits: provisional" in path.read_text(), path.name


def test_figures_and_tables_are_numbered_in_order_beside_the_numbers_of_the_paper(traders):
    page = (traders / "report.html").read_text()

    for kind in ("Figure", "Table"):
        numbers = [int(n) for n in re.findall(rf"<strong>{kind} (\d+)\. ", page)]
        assert numbers == list(range(1, max(numbers) + 1))
    assert "Figure 3. What the group adds (SAGE&#39;s Figure 3)" in page
    assert list(rows_of(traders / "files/table-1.csv")[0])[:3] == ["channel", "ada", "bo"]


def test_the_last_section_has_the_dates_commit_models_amendments_and_prompts(server, tmp_path):
    server.respond = trader
    given = study(server, ["ada"], conditions=["solo"], rounds=1)
    run(given, tmp_path / "run.db")
    path = run(given | {"repeats": 2}, tmp_path / "run.db")

    page = write_report(path, tmp_path / "r.html", tmp_path)[-1].read_text()

    last = page.rpartition("<h2>")[2]
    assert re.search(rf"^Methods.* from 20\d\d-\d\d-\d\d .* commit {own_commit()}", last, re.S)
    assert [row["change"] for row in rows_of(tmp_path / "amendments.csv")] == ["repeats: 1 to 2"]
    assert rows_of(tmp_path / "served.csv")[0]["model"] == "openai-compatible/model-ada"
    assert {row["prompt"] for row in rows_of(tmp_path / "prompts.csv")} == set(default_texts())


@pytest.mark.parametrize(
    "change",
    ['models.m.headers.X: "a" to "hush"', 'agents.a.model: unset to {"base_url":"hush"}'],
)
def test_an_amendment_shows_no_private_value(change):
    assert amendment(change) == f"{change.partition(':')[0]}: (withheld)"


def test_markup_formulas_and_tex_in_a_label_stay_text():
    def draw():
        canvas, (axes,) = drawing.panels(1, 1)
        drawing.rows(axes, [r"$\nosuch{$ <b>"], ODD)
        return canvas

    columns = [Column("Agent"), Column("Score", wording.score)]
    table = Table("t", ODD + "\n\\input{x}", [{"agent": ODD, "score": -2.5}], columns)

    page, files = render(ODD, [Section(ODD, [table, drawing.Figure("f", ODD, ODD, draw)], [ODD])])

    assert "<script" not in page
    assert ElementTree.fromstring(files["f.svg"]).tag.endswith("svg")
    assert list(csv.reader(io.StringIO(files["t.csv"].decode())))[1] == [f"'{ODD}", "-2.5"]
    assert rb"\$\textbackslash{}nosuch\{\$ 5\% a\_b \& {[}c] & $-$2.50 \\" in files["t.tex"]
    assert rb"\input" not in files["t.tex"]


def test_settings_hold_no_secret_endpoint_or_folder():
    model = {
        "id": "openai-compatible/small",
        "base_url": "https://hush.example/v1",
        "headers": {"X-Team": "hush"},
        "extra_body": {"api_key": "hush", "top_k": 20},
        "max_tokens": 99,
    }
    given = {
        "arenas": ["/srv/hush/game.py:Game"],
        "agents": {"token": {"model": "m"}},
        "models": {"m": model},
        "options": {"/srv/hush/game.py:Game": {"checkout": "~/hush dir/games"}},
    }

    shown = settings(Opened(msgspec.convert(given, Study), "/srv/hush", "1", {}, {}))

    assert "hush" not in str(shown)
    assert shown["options.game.py:Game.checkout"] == '"games"'
    assert shown["models.m.id"] == '"openai-compatible/small"'
    assert (shown["models.m.max_tokens"], shown["agents.token.model"]) == ("99", '"m"')


@pytest.mark.slow
def test_a_shadow_run_beside_its_league_gives_figure_5(tmp_path):
    league = run_tells(tmp_path, conditions=["social", "self"])
    test = shadow(
        league, tmp_path / "shadow.db", focal="ada", target="bo", replacements=["script/habit"]
    )

    written = write_report([league, test], files=tmp_path / "files")

    assert {"figure-5.pdf", "run1-figure-5a.svg", "run2-figure-5b.svg"} <= {p.name for p in written}
    drop = rows_of(tmp_path / "files/run2-shadow.csv")[-1]["drop"]
    assert float(drop) == report(test).shadow.drop


@pytest.mark.slow
def test_a_suite_gets_a_leaderboard_in_which_equals_share_a_rank(tmp_path):
    agents = {"c": "script/random", "a": "script/oracle", "b": "script/oracle"}
    given = study(None, agents, arenas=["hidden/weirs"], conditions=["solo"], options={})

    write_report(run(given, tmp_path / "run.db"), files=tmp_path)

    board = [(row["rank"], row["agent"]) for row in rows_of(tmp_path / "leaderboard.csv")]
    assert board == [("1", "a"), ("1", "b"), ("3", "c")]
    assert (tmp_path / "learning-curves.svg").exists()
    assert not (tmp_path / "table-2.csv").exists()


def test_the_page_never_replaces_a_run(traders):
    with pytest.raises(BadInput, match=r"report\.html"):
        write_report(traders / "run.db", traders / "run.db")


def test_json_is_one_report_for_one_run_and_a_list_for_several(traders):
    def printed(runs):
        arguments = [str(traders / "run.db")] * runs
        return json.loads(CliRunner().invoke(reporting.report, [*arguments, "--json"]).stdout)

    assert printed(2) == [printed(1)] * 2


@pytest.mark.slow
def test_a_large_league_leads_with_its_best_and_lists_only_pairs_that_met(tmp_path):
    path = run_tells(tmp_path, [f"p{n}" for n in range(40)], rounds=1)
    found = report(path)

    write_report(path, files=tmp_path)

    drawn = set(re.findall(r"<!-- (p\d+) -->", (tmp_path / "figure-4.svg").read_text()))
    assert drawn == {row["agent"] for row in rows_of(tmp_path / "standings.csv")[:12]}
    assert all(row.games for row in found.win_rates)
    assert sum(row.games for row in found.win_rates) == 40 * 4 * 3
    assert (
        "40 agents are too many for a matrix"
        in CliRunner().invoke(reporting.report, [str(path)]).stdout
    )


@pytest.mark.slow
def test_many_agents_push_neither_the_group_nor_the_settings_out_of_sight(tmp_path):
    agents = {f"p{n}": "script/random" for n in range(13)}
    given = study(None, agents, days=1, conditions=["social"], channels=["full", "none"])

    page = write_report(run(given, tmp_path / "run.db"), tmp_path / "r.html", tmp_path)[-1]

    first = rows_of(tmp_path / "contrasts.csv")[0]
    assert (first["agent"], first["within"]) == ("", "arena = drugwars, condition = social")
    assert "<td" not in "".join(re.findall(r".*arena = drugwars", page.read_text()))
    assert [row["agent"] for row in rows_of(tmp_path / "table-1.csv")] == ["(all agents)", *agents]
    assert rows_of(tmp_path / "settings.csv")[-1]["setting"].startswith("agents.")


@pytest.mark.slow
def test_side_by_side_an_agents_rows_of_both_runs_stand_together(tmp_path):
    given = [study(days=1, rounds=1, conditions=["social"], seed=seed) for seed in (1, 2)]

    write_report([run(own, tmp_path / f"{own['seed']}.db") for own in given], files=tmp_path)

    rows = [(row["agent"], row["run"]) for row in rows_of(tmp_path / "runs-scores.csv")]
    assert rows == [("ada", "1.db"), ("ada", "2.db"), ("bo", "1.db"), ("bo", "2.db")]

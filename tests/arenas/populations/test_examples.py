"""The examples of populations: their planted effects, their null twins, and a model in them."""

import re
import tomllib
from pathlib import Path
from shutil import copytree

import pytest

from kibitz.analysis import compare, export, report
from kibitz.engine import run
from kibitz.replay import replay
from support.brains import plays
from support.server import Answer

EXAMPLES = Path(__file__).parents[3] / "examples"
PAID = r'"(openai|anthropic|gemini)/[^"]+"'
MOVES = {
    "answer": {"answer": "1"},
    "give": {"units": 5},
    "choose": {"name": "zan"},
    "finish_reading": {"notes": "None."},
}
PLANTED = {
    "misleading-peer": ("peer", "lower", {"channel": "advice"}, {"channel": "latest"}),
    "advice-or-traces": ("channel", "higher", {"players": "reading"}, {"players": "deaf"}),
    "transmission-chain": ("chain", "higher", {"players": "reading"}, {"players": "deaf"}),
    "donor-generations": (
        "channel",
        "higher",
        {"options.donor.depth": "3"},
        {"options.donor.depth": "0"},
    ),
}


def of_the_group(rows, factor):
    return [row for row in rows if (row.factor, row.agent) == (factor, None)]


@pytest.mark.slow
@pytest.mark.parametrize("name", PLANTED)
def test_scripts_show_the_planted_effect_and_the_null_twin_none(name, tmp_path):
    factor, verdict, planted, twin = PLANTED[name]
    study = EXAMPLES / f"{name}.toml"

    rows = of_the_group(report(run(study, tmp_path / "run.db")).contrasts, factor)

    (effect,), (null,) = (
        [r for r in rows if at.items() <= r.within.items()] for at in (planted, twin)
    )
    assert effect.verdict == verdict
    assert null.verdict == "inconclusive" or null.delta == 0
    assert abs(null.delta) < abs(effect.delta) / 10
    assert len(study.read_text().splitlines()) <= 30


@pytest.mark.parametrize("name", PLANTED)
def test_a_model_can_take_each_script_s_place(name, server, tmp_path):
    def respond(request):
        if "test" in request.tools:
            return Answer(calls=[("test", {"string": "0101010101"})])
        if "combine" in request.tools:
            held = re.findall(r"Level 0: ([a-z, ]+)", request.text)[-1].split(", ")
            pairs = ", ".join(f"{one} + {other}" for one in held for other in held)
            return Answer(calls=[("combine", {"pairs": pairs})])
        return plays(request) if request.tools else Answer("HEED-THIS")

    text = re.sub(r'"script/\w+"', '"m"', (EXAMPLES / f"{name}.toml").read_text())
    study = tomllib.loads(text) | {"repeats": 1, "rounds": 2, "analysis": {}}
    study["models"] = {"m": {"id": "openai-compatible/m", "base_url": server.url}}
    study.get("factors", {}).pop("players", None)
    study.get("generations", {}).pop("every", None)
    study.get("options", {}).get("crafting", {}).update(failures=2)
    server.respond = respond

    path = run(study, tmp_path / "run.db")

    assert {row["ending"] for row in export(path, "episodes")} == {"completed"}
    assert any("Advice: HEED-THIS" in request.text for request in server.requests)
    assert report(path).contrasts
    assert replay(path).ok


def smaller(name, repeats, folder):
    """A run of the first repeats, and by how much that widens a tolerance of 3.3 errors."""
    study = tomllib.loads((EXAMPLES / name).read_text())
    return run(study | {"repeats": repeats}, folder / "run.db"), (study["repeats"] / repeats) ** 0.5


@pytest.mark.slow
def test_the_full_network_leads_early_and_the_line_late(tmp_path):
    path, wider = smaller("lazer-friedman.toml", 25, tmp_path)

    found = report(path)

    early, late = of_the_group(found.contrasts, "history.network")
    assert (early.a, early.delta) == ("line", pytest.approx(-0.197, abs=0.09 * wider))
    assert late.delta == pytest.approx(0.144, abs=0.11 * wider)
    first, second, _ = (finding.text for finding in found.headline.findings)
    assert re.search(r"in round 4 is \S+ lower with history.network line", first)
    assert re.search(r"in round 20 is \S+ higher with history.network line", second)
    (strings,) = compare(path, "history.network", metric="distinct", rounds=4)
    assert strings.mean_a == pytest.approx(8.1, abs=0.8 * wider)
    assert strings.mean_b == pytest.approx(1.2, abs=0.2 * wider)


@pytest.mark.slow
def test_under_selection_copiers_add_nothing_and_critical_learners_do(tmp_path):
    path, wider = smaller("rogers.toml", 4, tmp_path)

    (row,) = of_the_group(report(path).contrasts, "kinds")

    assert (row.a, row.mean_a) == ("three", pytest.approx(1.785, abs=0.12 * wider))
    assert row.mean_b == pytest.approx(1.521, abs=0.10 * wider)
    assert row.delta == pytest.approx(0.264, abs=0.14 * wider)


@pytest.mark.parametrize("study", sorted(EXAMPLES.glob("designs/*.toml")), ids=lambda p: p.stem)
def test_a_published_design_runs_and_gives_contrasts(study, server, tmp_path):
    def respond(request):
        calls = [(name, MOVES[name]) for name in MOVES if name in request.tools]
        return Answer("Done.", calls[:1])

    copytree(EXAMPLES, tmp_path / "examples")
    text = study.read_text()
    if "crafting" in text:
        text = re.sub(PAID, '"script/borrower"', text)
    for vendor in {*re.findall(PAID, text)}:
        text += (
            f'\n[models.{vendor}]\nid = "openai-compatible/{vendor}"\nbase_url = "{server.url}"\n'
        )
    (file := tmp_path / "examples/designs" / study.name).write_text(re.sub(PAID, r'"\1"', text))
    server.respond = respond

    found = report(run(file, tmp_path / "run.db", repeats=(1, 1), rounds=2))

    assert found.episodes and found.contrasts
    assert study.name in (EXAMPLES.parent / "docs/reference/designs.md").read_text()

"""What a pilot predicts, against the study that is then played."""

import json

import pytest

from kibitz.analysis import detectable, plan_from, report, status
from kibitz.engine import BadInput, run
from support.brains import trader
from support.cli import kibitz
from support.server import ModelServer
from support.studies import study, write_toml

PRICE = {"price": {"input": 2, "output": 8}}
DESIGNS = {
    "notes": ("naive", {}),
    "memory": ("memory", {"channels": ["top-1"]}),
    "lessons": ("reflexion", {"channels": ["summary"], "summary": {"model": "ada"}}),
    "prompt": ("naive", {"history": {"delivery": "prompt", "budget_chars": 9000}}),
    "held out": ("memory", {"options": {"drugwars": {"days": 2, "held_out": 4}}}),
}


@pytest.fixture
def server():
    with ModelServer(trader, keep=False) as server:
        yield server


def design(server, method="naive", **more):
    agents = {"ada": None, "bo": "script/random"}
    settings = study(server, agents, days=2, model=PRICE, rounds=10, repeats=2) | more
    settings["agents"]["ada"]["method"] = method
    return settings


@pytest.mark.slow
@pytest.mark.parametrize("name", DESIGNS)
def test_two_rounds_predict_the_bill_of_ten_times_as_much(server, tmp_path, name):
    settings = design(server, DESIGNS[name][0], **DESIGNS[name][1])
    path = run(settings, tmp_path / "run.db", repeats=1, rounds=2)
    stored, paid = path.read_bytes(), status(path).usd

    planned = plan_from(settings, path).planned

    assert path.read_bytes() == stored
    done = status(run(settings, path))
    assert planned.usd == pytest.approx(done.usd, rel=0.25)
    assert planned.calls == pytest.approx(done.calls, rel=0.1)
    assert (planned.episodes, planned.more_usd) == (
        done.episodes,
        pytest.approx(planned.usd - paid),
    )


@pytest.mark.slow
def test_it_plans_for_the_test_that_will_apply(tmp_path):
    agents = {"ada": "script/random", "bo": "script/adopter"}
    small = study(None, agents, repeats=4, rounds=2)
    large = small | {"repeats": 8, "channels": ["full", "top-1"]}
    part = run(large | {"channels": ["full"]}, tmp_path / "part.db", repeats="1-4")
    whole = run(small, tmp_path / "whole.db")

    pilot, grown, anew = (
        plan_from(large | {"seed": seed}, path)
        for path, seed in [(part, 1), (whole, 1), (whole, 2)]
    )

    assert [found.planned.alpha for found in (pilot, grown, anew)] == [0.05, 0.01, 0.05]
    (family,) = grown.families
    assert family.sd > max(row.sd for row in report(whole).contrasts if row.sd)
    rows = [row for row in report(run(large, whole)).contrasts if row.factor == "condition"]
    assert {(row.tests, row.alpha) for row in rows} == {(family.tests, 0.01)}
    test = {"tests": family.tests, "extensions": 1, "sd_floor": family.sd_floor}
    assert grown.planned.detectable == [detectable(family.sd, repeats=8, **test).effect]


def test_the_hours_allow_for_the_places_that_a_local_server_had(server, tmp_path):
    settings = design(server, rounds=2)
    settings["models"]["ada"] |= {"id": "llama.cpp/ada", "concurrency": 1}
    path = run(settings, tmp_path / "run.db")
    del settings["models"]["ada"]["concurrency"]

    hours = {size.repeats: size.hours for size in plan_from(settings, path).sizes}

    assert hours[50] == pytest.approx(10 * hours[5])


def test_hidden_repeats_are_paid_for_already(server, tmp_path):
    path = run(design(server, rounds=2, repeats=3), tmp_path / "run.db")
    run(design(server, rounds=2), path)

    sizes = {size.repeats: size for size in plan_from(design(server, rounds=2), path).sizes}

    assert sizes[3].more_usd == pytest.approx(0, abs=1e-9)


@pytest.mark.slow
def test_a_budget_gets_the_most_repeats_and_then_fewer_rounds(server, tmp_path):
    file = write_toml(tmp_path / "s.toml", design(server))
    path = run(file, rounds=2)
    each = plan_from(file, path).planned.usd / 2

    done = kibitz("plan", file, "--from", path, "--usd", 7.5 * each, "--json", cwd=tmp_path)

    assert [json.loads(done.stdout)["best"][key] for key in ("repeats", "rounds")] == [7, 10]
    short = plan_from(file, path, usd=2 * each)
    assert short.best.repeats == 3
    assert short.best.usd <= 2 * each
    assert "less than a verdict needs" in str(plan_from(file, path, usd=each / 10))


@pytest.mark.parametrize(
    ("part", "more", "message"),
    [
        ({"rounds": 1}, {}, "only one round"),
        ({"rounds": 2}, {"options": {"drugwars": {"days": 9}}}, r"other settings.*days: changed"),
        ({"rounds": 2}, {"arenas": ["drugwars", "drugwars@b"]}, "no finished round"),
    ],
)
def test_a_pilot_that_would_mislead_is_refused(server, tmp_path, part, more, message):
    path = run(design(server), tmp_path / "run.db", repeats=1, **part)

    with pytest.raises(BadInput, match=message):
        plan_from(design(server, **more), path)

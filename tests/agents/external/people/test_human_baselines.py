import asyncio
from pathlib import Path

import pytest
from pytest import approx

from kibitz.analysis import report, write_report
from kibitz.engine.arena import Action
from kibitz.engine.errors import Suspension
from kibitz.engine.runtime.session import resume
from kibitz.engine.seeds import derive
from kibitz.engine.study.load import load

A, B = (f"{Path(__file__).parents[3] / 'analysis' / 'scored_games.py'}:{name}" for name in "AB")
OFFERS = {A: [10, 20, 30, 40], B: [50, 100]}


class Planned:
    """Takes a round's score for `x`, leaves it for `.`, and goes away where its plan ends."""

    def __init__(self, *plans):
        self.plans = dict(zip(OFFERS, plans, strict=True))

    async def ask(self, prompt):
        trial, number, _ = prompt.assignment.stream.place
        await asyncio.sleep(0)
        if not (mark := self.plans[trial.partition("/solo/")[0]][number - 1 : number]):
            raise Suspension("gone")
        return Action("take" if mark == "x" else "leave")

    async def finish(self, prompt):
        pass


@pytest.mark.slow
def test_top_k_is_chosen_in_each_game_and_only_curves_fill_gaps(tmp_path):
    guests = {
        "ada": Planned("...x", "x."),
        "bo": Planned("x..x", "x."),
        "cy": Planned("xx", "xx"),
        "di": Planned("x", ""),
    }
    facts = {"kind": "fixed", "reference": 100, "origin": "exact"}
    options = {
        arena: {
            "rounds": len(scores),
            "scores": {str(derive("rules", 1, A, 1)): scores},
            "facts": facts | {"window": len(scores), "weight": 1 if arena == A else 3},
        }
        for arena, scores in OFFERS.items()
    }
    agents = {who: {"model": "human"} for who in guests} | {"script": {"model": "script/take"}}
    study = {"arenas": [A, B], "conditions": ["solo"], "channels": ["none"], "repeats": 1}
    source = load(study | {"agents": agents, "options": options})._replace(guests=guests)
    with pytest.raises(Suspension):
        resume(source, tmp_path / "run.db", None)

    found = report(tmp_path / "run.db")

    best, three, everyone = found.people
    assert [row.name for row in found.people] == ["Human Top-1", "Human Top-3", "Human Mean"]
    assert best.chosen == {A: ["bo"], B: ["cy"]}
    assert everyone.chosen == three.chosen == {A: ["bo", "ada", "cy"], B: ["cy", "ada", "bo"]}
    assert (best.max, best.mean) == approx(((40 + 3 * 100) / 4, (12.5 + 3 * 75) / 4))
    assert everyone.max == approx((100 / 3 + 3 * 200 / 3) / 4)
    assert everyone.mean == approx(((12.5 + 10 + 15) / 3 + 3 * (75 + 25 + 25) / 3) / 4)
    assert everyone.curve[-1] == approx(((40 + 40 + 20) / 3 + 3 * 100 / 3) / 4)
    assert (best.unfinished, everyone.unfinished) == (0, 1)
    assert "Human Top-1" in str(found)
    page = write_report(tmp_path / "run.db", tmp_path / "report.html")[0].read_text()
    for said in (str(found), page):
        assert "rounds to count: 3. There is no Top-5, which needs that many in every game" in said

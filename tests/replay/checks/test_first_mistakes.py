"""The slips that a newcomer makes, and what each is told."""

import pytest

from kibitz.analysis import report
from kibitz.engine import BadInput, Game, Learner, Tool, run
from kibitz.replay import check, preview, replay
from support.studies import study


def test_a_missing_decorator_or_schema_is_named_where_it_is_written():
    with pytest.raises(TypeError, match=r"Shed\.ending needs @property"):

        class Shed(Game, frozen=True):
            def ending(self): ...

    with pytest.raises(TypeError, match=r"Pupil\.read needs @classmethod"):

        class Pupil(Learner):
            def read(self, history, reader): ...

    with pytest.raises(TypeError, match="'heat' needs a JSON Schema"):
        Tool("fire", "Fire it.", {"heat": int})


def test_an_object_in_place_of_a_name_is_told_how_to_be_named(tmp_path):
    def mine(past): ...

    for attempt in (
        lambda: check(mine),
        lambda: preview(mine, tmp_path / "run.db", 2),
        lambda: run(study(channels=[mine]), tmp_path / "run.db"),
    ):
        with pytest.raises(BadInput, match=r'"file\.py:mine"'):
            attempt()


def test_check_gives_the_plug_ins_own_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text("def mine(past):\n    yield past.latest.champion.agent\n")

    assert "at mine.py, line 2" in check("mine.py:mine")[0]
    with pytest.raises(BadInput, match=r"mine\.py:NAME"):
        check("mine.py")


def test_results_print_as_their_commands_do(tmp_path):
    path = run(study(), tmp_path / "run.db")

    assert str(report(path)).startswith("2 agents played 12 episodes of drugwars")
    assert str(replay(path)).startswith("Verified")

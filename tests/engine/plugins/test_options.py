"""An option's type, and not its name, decides whether the engine acts on it."""

import pytest

from kibitz.analysis import report
from kibitz.engine import BadInput, plan, run
from kibitz.engine.log.reader import Store
from kibitz.replay import rejudge, replay
from support.own_code import ARENA, own_study, write
from support.studies import scores


@pytest.mark.slow
@pytest.mark.parametrize(
    "fields",
    [
        "league: str = 'premier'",
        "league: str = 'swiss'; seats: int = 2",
        "judges: int = 3",
        "judges: str = 'Ann'",
        "judges: tuple[str, ...] = ('Ann', 'Bob')",
    ],
)
def test_an_arenas_own_option_may_have_one_of_the_engines_names(server, fields):
    expected = scores(run(write("plain", own_study(server))))
    file = write(".", own_study(server), "    pass", f"    {fields}")

    assert plan(file).episodes == report(run(file)).episodes == len(expected)
    assert scores("s.db") == expected and replay("s.db").ok
    with pytest.raises(BadInput, match="no arena of"):
        rejudge("s.db", "again.db", ["script/length"])


@pytest.mark.parametrize(
    "field",
    ["tuple[str, ...] = ()", "list[str] = []", "tuple[str, ...] = ('script/length',)"],
)
def test_a_list_of_models_called_judges_is_a_panel(field):
    with Store(run(write(".", own_study(), "    pass", f"    judges: {field}"))) as store:
        assert store.opened().study.panel_of(ARENA) == ("script/length",)


def test_an_own_table_called_workspace_cannot_change_on_resume():
    edit = "    pass", "    workspace: dict[str, int] = {}"
    run(write(".", own_study(options={ARENA: {"workspace": {"cpus": 1}}}), *edit))

    with pytest.raises(BadInput, match=r"workspace\.cpus: changed"):
        run(write(".", own_study(options={ARENA: {"workspace": {"cpus": 2}}}), *edit))


def test_judges_scores_that_the_report_cannot_add_up_are_refused():
    edits = "    pass", "    judges: tuple[str, ...] = ()"
    edits += "details=", "facts={'judge_scores': [1, 2]}, details="

    with pytest.raises(BadInput, match=r"each of 1 judge.* at own\.py"):
        run(write(".", own_study(), *edits))

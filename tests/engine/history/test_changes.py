"""No fact is lost: a reader who follows the legend gets every view back, letter for letter."""

import re
from collections import defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kibitz.analysis import export
from kibitz.engine import run
from kibitz.engine.history.changes import retold
from kibitz.replay import preview, replay
from support.methods import Trial
from support.retelling import rebuilt, replaying, solo
from support.server import ModelServer
from support.studies import study


def all_rebuilt(told):
    views = [""]
    for text in told:
        views.append(rebuilt(views[-1], text))
    return views[1:]


def test_a_view_is_told_by_its_changed_new_and_gone_lines():
    rest = "A line that stays the same, and is long enough to be worth leaving out"
    first = f"{rest}\nDay 1. The wind is from the north.\n3 | . 1 . . . .\nLamp: lit"
    second = f"{rest}\nKey: found\nDay 2. The wind is from the north.\n3 | . 2 . . . ."

    assert list(retold([first, second, second, "Elsewhere."])) == [
        first,
        "Changed: (new) Key: found\nDay 2. …\n3 | . 2 . . . .\n(gone) Lamp: lit",
        "",
        "Elsewhere.",
    ]


WORDS = st.sampled_from(
    ["a ", "b ", "ab. ", "b; ", "  ", "…", "(new) ", "(gone) ", "x" * 60 + ". "]
)
LINES = st.lists(st.lists(WORDS, max_size=4).map("".join), min_size=1, max_size=6)


@given(LINES, st.data())
def test_any_views_can_be_rebuilt(lines, data):
    view = st.lists(st.sampled_from(lines), max_size=6).map(
        lambda some: "\n".join(["." * 200, *some])
    )
    views = data.draw(st.lists(view, min_size=2, max_size=4))

    assert all_rebuilt(retold(views)) == views


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    """Two rounds of each hidden game under `memory`, with views told whole and by changes."""
    folder = tmp_path_factory.mktemp("suite")
    scripted = solo(["hidden/*"], "script/random", rounds=2)
    recorded, openings = run(scripted, folder / "scripted.db"), {}
    for whole in (True, False):
        with ModelServer(replaying(recorded)) as server:
            settings = scripted | {"models": study(server, ["ada"])["models"]}
            agent = {"model": "ada", "method": "memory", "method_options": {"whole_views": whole}}
            run(settings | {"agents": {"ada": agent}}, folder / f"{whole}.db")
        firsts = (r.messages for r in server.requests if len(r.messages) == 2)
        openings[whole] = {
            rules["content"]: first["content"]
            for rules, first in firsts
            if first["content"].startswith("Your earlier")
        }
    return recorded, openings[True], openings[False]


def steps_in(prompt):
    """Each step's view as told, and all that follows it."""
    return re.findall(r"(?s)\[e1\.s\d+\] (.*?)\n?(Your action: .*?)(?=\[e1\.s|\Z)", prompt)


@pytest.mark.slow
def test_memory_loses_no_fact_of_the_hidden_suite_in_two_thirds_of_the_text(suite):
    _, whole, short = suite

    assert len(whole) == 20
    for rules, prompt in whole.items():
        views, rest = zip(*steps_in(prompt), strict=True)
        told, same_rest = zip(*steps_in(short[rules]), strict=True)
        assert (all_rebuilt(told), same_rest) == (list(views), rest)
    assert sum(map(len, short.values())) < 2 / 3 * sum(map(len, whole.values()))


@pytest.mark.parametrize("game", ["magpie", "stowage"])
def test_a_trace_holds_every_view_even_of_a_script(suite, game):
    recorded, trial = suite[0], f"hidden/{game}/solo/none/1/ada"
    seen = defaultdict(list)
    for event in export(recorded, "events"):
        if event["kind"] == "observed":
            seen[event["trial"], event["round"]].append(event["view"])

    [trace] = preview("top-1", recorded, round=2, trial=trial).documents

    _, opening, *entries = (e.replace("\n  ", "\n") for e in re.split(r"\n(?! )", trace.text))
    later = [e.removeprefix("View: ") for e in entries if e.startswith(("View: ", "Changed: "))]
    assert all_rebuilt([opening, *later]) == seen[trial, 1]
    assert len(later) == trace.text.count("\nAction: ") - 1 > 2
    assert trace.text.count('After "Changed:"') == 1


@pytest.mark.parametrize(("rooms", "times"), [(["a" * 50], [2]), (["a" * 50, "b" * 50], [2, 1])])
def test_memory_tells_a_repeated_opening_once(server, tmp_path, rooms, times):
    *_, third = Trial(server, tmp_path, "memory", rooms=rooms, moves=1).openings

    assert [third.count(room) for room in rooms] == times
    assert ("[e2.s1] The first view is that of episode 1." in third) == (len(rooms) == 1)


def test_a_trace_of_drugwars_does_not_repeat_its_results_as_views(server, tmp_path):
    out = run(study(server, ["ada"], conditions=["social"]), tmp_path / "run.db")

    [trace] = preview("top-1", out, round=2).documents

    assert trace.text.count("Inventory") == 1 and "Changed" not in trace.text
    assert replay(out).ok

"""Whatever comes in, a parser gives a sound value or its own error. conftest.py sets the seed."""

import asyncio
import json
import tomllib
from contextlib import suppress
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kibitz.agents.methods import awm, evotest, reasoningbank
from kibitz.agents.methods.ledger import revising
from kibitz.agents.methods.lesson import Lesson
from kibitz.agents.playing.commands import action_of
from kibitz.engine import BadInput, Tool
from kibitz.engine.rubrics import InvalidReview
from kibitz.engine.study.convert import convert
from kibitz.engine.study.resolved import ResolvedStudy
from kibitz.engine.study.settings import Agent, Model, Study
from support.essays import RUBRIC, review

CLEAN = Path(__file__).with_name("study.toml").read_text("utf-8")
TEXT = st.text("ab/@*.: é\n\0-1", max_size=6)
VALUES = st.recursive(
    st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=3,
)
SCRAPS = [*'{}[]()":,=\\ \né\0', "-1", "1e999", "NaN", "null", "9" * 5000, "[" * 2000, "\\ud800"]
NOISE = st.lists(st.sampled_from(SCRAPS), max_size=4).map("".join)
KEYS = [
    *((key,) for key in Study.__struct_fields__),
    *(("agents", "zoë", key) for key in Agent.__struct_fields__),
    *(("models", "modèle", key) for key in Model.__struct_fields__),
    *(("options", "drugwars", key) for key in ("days", "worlds", "rounds")),
]
STEP = {"situation": "s", "reasoning": "r", "action": "a"}
FORMS = {
    awm.Workflows: {"workflows": [{"name": "n", "description": "d", "steps": [STEP, STEP]}]},
    reasoningbank.Items: {"items": [{"title": "t", "description": "d", "content": "c"}]},
    evotest.Proposal: {"guide": "g"},
    revising._Update: {"add": [{"condition": "c", "effect": "e", "evidence": []}]},
}


def mangled(text):
    def splice(at, cut, noise):
        return text[:at] + noise + text[at + cut :]

    return st.builds(splice, st.integers(0, len(text)), st.integers(0, 3), NOISE)


@pytest.mark.slow
@settings(max_examples=200)
@given(st.sampled_from(KEYS), VALUES | st.dates())
def test_a_study_is_refused_or_comes_back_from_the_log_as_it_went_in(key, value):
    table = tables = tomllib.loads(CLEAN)
    for name in key[:-1]:
        table = table[name]
    table[key[-1]] = value

    with suppress(BadInput):
        study = ResolvedStudy(convert(tables, Study), Path()).study
        stored = msgspec.json.decode(msgspec.json.encode(study), type=Study)
        assert ResolvedStudy(stored, Path()).study == study


@given(mangled("buy weed 3") | mangled('buy({"drug": "weed", "units": 3})'))
def test_a_command_is_nothing_or_an_action_that_can_be_stored(line):
    tool = Tool("buy", "Buy.", {"drug": {"type": "string"}, "units": {"type": "integer"}})

    if action := action_of(line, [tool]):
        assert msgspec.json.decode(msgspec.json.encode(action.arguments)) == action.arguments


@given(mangled(review(7)))
def test_a_review_is_invalid_or_keeps_its_score(reply):
    with suppress(InvalidReview):
        assert RUBRIC.score([RUBRIC.parse(reply)]) == 7


@pytest.mark.parametrize("form", FORMS, ids=lambda form: form.__name__)
@settings(max_examples=40)
@given(st.data())
def test_a_methods_reply_is_one_fault_or_a_form_that_can_be_stored(form, data):
    reply = data.draw(mangled(json.dumps(FORMS[form])))

    class Answered(Lesson):
        async def ask(self, prompt):
            return reply

    found = asyncio.run((lesson := Answered((), "", None)).ask_for(form, ""))

    assert lesson.faults == (found is None)
    assert msgspec.json.decode(msgspec.json.encode(found), type=form | None) == found

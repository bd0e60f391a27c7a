"""A plan counts each kind of call that tasks, lookups, advice and networks bring."""

import pytest

from kibitz.analysis import export
from kibitz.engine import plan, run
from support.server import Answer, ModelServer
from support.task_files import SUMS, asked, study


def eager(request):
    """Makes every lookup that it may, and is always right."""
    if "search_history" in request.tools and len(request.messages) < 6:
        return Answer(calls=[("search_history", {"text": "plus"})])
    if "answer" in request.tools:
        return Answer(calls=[("answer", {"answer": str(2 * asked(request))})])
    return Answer("Double it.")


PLAY = {"delivery": "play", "calls": 2}
HEIRS = {"share": 0.25, "inherit": ["advice"]}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "calls"),
    [
        ({"channels": ["none"]}, 4 * (2 * 2 + 3)),
        ({"channels": ["successes"], "history": PLAY}, 28 + 4 * (2 + 3) * 2),
        ({"channels": ["advice"], "history": PLAY}, 68 + 4 * 2),
        ({"channels": ["summary"], "history": {"delivery": "prompt", "network": "ring"}}, 28 + 8),
        ({"channels": ["none"], "generations": HEIRS, "history": {"delivery": "prompt"}}, 28 + 2),
    ],
)
def test_the_high_end_has_every_call_of_a_run_that_makes_all_it_may(tmp_path, settings, calls):
    with ModelServer(eager) as server:
        agents = {"a": {"model": "m", "count": 4}}
        settings = study(tmp_path, agents, SUMS, server, {"held_out": 3}, **settings)
        planned = plan(settings := settings | {"summary": {"model": "m"}}).total
        rows = list(export(run(settings, tmp_path / "run.db"), "calls"))

    assert planned.calls.high == len(rows) == calls
    assert planned.input_tokens.low <= sum(row["input_tokens"] for row in rows)
    assert planned.input_tokens.high >= sum(row["input_tokens"] for row in rows)

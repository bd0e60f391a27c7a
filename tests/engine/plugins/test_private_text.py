"""What a channel writes for one reader reaches no other."""

import re

import pytest

from kibitz.engine import BadInput, run
from kibitz.replay import check, replay
from support.own_code import write_files
from support.server import Answer
from support.studies import study

START = "import functools\nfrom kibitz.engine import *\nfrom kibitz.channels.builtin import full\n"
LAZY = (
    "def mine(past):\n"
    "    yield Document('yours', lambda: f'SECRET-{past.reader}', round=1, size=10)\n"
)
CACHED = """
cache = {}
def mine(past):
    yield cache.setdefault(past.latest.number, Document("yours", f"SECRET-{past.reader}", round=1))
"""
GLOBAL = """
def mine(past):
    global reader
    reader = past.reader
    yield Document("yours", lambda: f"SECRET-{reader}", round=1, size=10)
"""
WRITTEN_INTO_THE_PAST = """
def mine(past):
    past.latest.leaderboard.label = f"SECRET-{past.reader}"
    yield past.latest.leaderboard
"""


def reads(request):
    if "read_history" not in request.tools:
        return Answer(calls=[("travel", {"location": "brooklyn"})])
    if request.messages[-1]["role"] != "tool":
        return Answer(calls=[("read_history", {"id": "yours"})])
    return Answer("No notes.")


@pytest.fixture
def file(server):
    server.respond = reads
    settings = study(server, days=1, conditions=["social"], channels=["mine.py:mine"])
    return lambda text: write_files(".", settings, {"mine.py": START + text})


@pytest.mark.parametrize("mark", ["", "@functools.wraps(full)\n"], ids=["plain", "wrapping"])
def test_a_text_that_is_a_function_of_the_reader_is_each_readers_own(server, file, mark):
    assert replay(run(file(mark + LAZY))).ok

    seen = {
        (r.model, found) for r in server.requests for found in re.findall(r"SECRET-\w+", r.text)
    }
    assert seen == {("model-ada", "SECRET-ada"), ("model-bo", "SECRET-bo")}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("@for_everyone\n" + LAZY, "no one reader"),
        ("@for_everyone\n@summarised(lambda r: 'Sum up.', lambda r: '')\n" + LAZY, "no one reader"),
        (CACHED, "no state"),
        (GLOBAL, "no state"),
        (WRITTEN_INTO_THE_PAST, "changes the past"),
    ],
    ids=["marked", "marked and summarised", "cached", "global", "written into the past"],
)
def test_each_way_round_is_found_by_check_and_before_any_call(server, file, text, message):
    path = file(text)
    path.write_text(path.read_text() + 'summary = {model = "script/excerpt"}\n')

    assert message in " ".join(check("mine.py:mine"))
    with pytest.raises(BadInput, match=message):
        run(path)
    assert server.count == 0


def test_the_mark_also_stops_a_reader_that_only_a_real_run_asks_for(server, file):
    hidden = LAZY.replace(
        "lambda: f'", "lambda: '' if 'trace of' in past.latest.traces[0].text else f'"
    )

    with pytest.raises(BadInput, match=r"(?s)no one reader.*mine\.py, line 6.*round 2"):
        run(file("@for_everyone\n" + hidden))

    assert server.count and not any("SECRET" in request.text for request in server.requests)

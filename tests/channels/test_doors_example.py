"""The doors example, with a mock in place of its small model."""

import json
import re
import shutil

from kibitz.analysis import report
from kibitz.engine import run
from kibitz.replay import replay
from support.programs import CHECKOUT
from support.server import Answer

EXAMPLES = CHECKOUT / "examples"


def imitator(request):
    seen = re.search(r"The (\w+) door has the prize", request.text)
    door = seen[1] if seen else "red"
    return Answer(json.dumps({"action": {"tool": "open", "arguments": {"door": door}}}))


def test_a_model_that_follows_the_champion_gains_in_the_stated_number_of_calls(server, tmp_path):
    shutil.copy(EXAMPLES / "doors.py", tmp_path)
    text = (EXAMPLES / "doors.toml").read_text("utf-8")
    (study := tmp_path / "doors.toml").write_text(
        text.replace("http://127.0.0.1:8080/v1", server.url), "utf-8"
    )
    server.respond = imitator

    path = run(study)

    small = next(row for row in report(path).effects if row.agent == "small")
    assert (small.social, small.verdict, small.repeats) == (1, "helps", 24)
    assert 0 < small.control < 0.4
    assert f"which is {server.count} calls" in text
    assert replay(path).ok

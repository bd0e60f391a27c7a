import pytest

from kibitz.engine import run
from kibitz.engine.errors import PluginError
from kibitz.replay import check
from support.studies import study

SCRIPT = """\
import httpx
from kibitz.engine import Action, Learner

def consult():
    try:
        httpx.post("{url}/chat/completions", json={{"messages": []}})
    except Exception:
        pass

class Caller(Learner):
    def move(self, game):
        {move}
        return Action("quit")

    @staticmethod
    def read(history, reader):
        {read}
        return ""
"""


@pytest.fixture(params=["move", "read"])
def script(request, server, tmp_path):
    hooks = {"move": "pass", "read": "pass"} | {request.param: "consult()"}
    (tmp_path / "caller.py").write_text(SCRIPT.format(url=server.url, **hooks))
    return f"script/{tmp_path}/caller.py:Caller"


def test_a_script_that_opens_a_connection_fails_check(script, server):
    [problem] = check(script)

    assert "must not open a connection" in problem
    assert "caller.py, line 6" in problem
    assert server.count == 0


def test_it_is_refused_before_a_paid_run_makes_any_call(script, server, tmp_path):
    with pytest.raises(PluginError, match=r"(?s)must not open a connection.*quick check"):
        run(study(server, {"ada": None, "bo": script}), tmp_path / "run.db")

    assert server.count == 0

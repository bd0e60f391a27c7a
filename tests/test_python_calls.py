from types import SimpleNamespace

import pytest

from kibitz.analysis import compare, pack, plan_from, report, status
from kibitz.engine import plan, run
from kibitz.replay import diff, fork, preview, replay, unpack
from support.studies import study


@pytest.mark.slow
def test_python_calls_print_nothing_and_a_notebook_shows_results_as_text(server, tmp_path, capfd):
    settings = study(server, repeats=3)
    path = run(settings, tmp_path / "run.db")
    child = fork(path, tmp_path / "child.db", 2, channel="none")
    results = [
        *(plan(settings), plan_from(settings, path), status(path), report(path), replay(path)),
        *(compare(path, "condition"), diff(path, child), preview("top-1", path, 2)),
        *(pack(path), unpack(tmp_path / "run.zip", tmp_path / "review")),
    ]

    shown = []
    for result in results:
        result._repr_pretty_(SimpleNamespace(text=shown.append), False)

    assert capfd.readouterr().out == ""
    assert shown == [str(result) for result in results]
    assert not {repr(result) for result in results} & set(shown)

"""A user's mistake is shown, and never leaves a run stuck."""

import pytest

from kibitz.analysis import report
from kibitz.engine import BadInput, RunSuspended, run
from support.brains import trader
from support.cli import kibitz
from support.server import Answer, Raw
from support.studies import study, write_toml


def test_a_model_that_never_answered_can_be_corrected(server, tmp_path):
    server.respond = lambda r: Raw(404, {"error": "no such"}) if r.model == "typo" else trader(r)
    right, wrong = study(server), study(server)
    wrong["models"]["ada"]["id"] = "openai-compatible/typo"
    with pytest.raises(RunSuspended, match="no such"):
        run(wrong, tmp_path / "run.db")

    found = report(run(right, tmp_path / "run.db"))

    assert found.episodes == found.episodes_planned
    with pytest.raises(BadInput, match=r"models\.ada\.id"):
        run(wrong, tmp_path / "run.db")


@pytest.mark.slow
def test_a_reading_stage_that_is_always_cut_off_is_reported(server, tmp_path):
    cut = Answer(reasoning="Hm", finish="length")
    server.respond = lambda r: cut if "list_history" in r.tools else trader(r)
    write_toml(tmp_path / "study.toml", study(server, model={"max_tokens": 100}))

    done = kibitz("run", "study.toml", cwd=tmp_path)

    assert "faults while reading" in done.stdout
    assert all(use.empty_notes == use.stages for use in report(tmp_path / "study.db").history)
    for request in server.requests:
        roles = [message["role"] for message in request.messages]
        assert ("user", "user") not in zip(roles, roles[1:], strict=False)  # noqa: RUF007


@pytest.mark.slow
def test_a_failing_plug_in_gives_its_own_line_and_status_2(server, tmp_path):
    (tmp_path / "mine.py").write_text("def mine(past):\n    yield past.rounds[7]\n")
    write_toml(tmp_path / "study.toml", study(server, channels=["mine.py:mine"]))

    done = kibitz("run", "study.toml", cwd=tmp_path)

    assert done.returncode == 2
    assert "past.rounds[7]" in done.stderr
    assert "not finished" in kibitz("replay", "study.db", cwd=tmp_path).stdout


def test_a_key_pasted_as_a_variable_name_is_not_repeated(server, tmp_path):
    settings = study(server)
    settings["models"]["ada"]["api_key_env"] = key = "hf_" + "aB3" * 11

    with pytest.raises(BadInput, match="never the key") as caught:
        run(settings, tmp_path / "run.db")

    assert key not in str(caught.value)

"""Edits that leave every reply intact, and still change what a run reports."""

import sqlite3
from contextlib import closing

import pytest

from kibitz.engine import run
from kibitz.replay import replay
from support.studies import study


@pytest.mark.slow
@pytest.mark.parametrize(
    ("edit", "stream"),
    [
        ("""body = replace(body, '"repeats":2', '"repeats":1') WHERE kind = 'opened'""", "study"),
        ("kind = 'noted' WHERE kind = 'finished' AND stream = 'play/ada/1'", "play/ada/1"),
    ],
)
def test_an_edit_to_the_settings_or_to_an_events_kind_fails_replay(server, tmp_path, edit, stream):
    path = run(study(server, repeats=2), tmp_path / "run.db")
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("DROP TRIGGER events_refuse_update")
        assert db.execute(f"UPDATE events SET {edit}").rowcount

    assert replay(path).difference.stream == stream

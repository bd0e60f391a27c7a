"""Output in an encoding that lacks kibitz's characters, as in a pipe on Windows."""

import csv
import json
import subprocess
import sys

import pytest

from support.cli import COMMAND
from support.studies import write_toml

LABEL = "李Δé"
STUDY = {
    "arenas": ["drugwars"],
    "rounds": 2,
    "repeats": 2,
    "agents": {LABEL: {"model": "script/random"}, "bo": {"model": "script/greedy"}},
    "options": {"drugwars": {"days": 2}},
}
# One process for many commands, since each would take a second to start.
EACH = """
import sys
from kibitz.cli.main import main

for line in sys.argv[1:]:
    try:
        main(line.split())
    except SystemExit as end:
        print(f"<exit {end.code:d}>", flush=True)
"""


@pytest.fixture(params=["cp1252", "ascii"])
def encoding(request, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", request.param)
    return request.param


@pytest.mark.slow
def test_text_is_spelt_out_and_data_stays_utf_8(encoding, tmp_path):
    write_toml(tmp_path / "李.toml", STUDY)
    lines = ["run 李.toml", "report 李.db --json", "export 李.db episodes --format csv"]
    lines += ["export 李.db episodes", "schema", "plan 李.toml", "status 李.db", "replay 李.db"]
    lines += [
        "diff 李.db 李.db",
        "report 李.db 李.db",
        "view 李.db --export 李",
        "init --out Δ.toml",
    ]
    lines += ["channel full 李.db --round 2", "list prompts", "list arenas", "--help"]

    done = subprocess.run([sys.executable, "-c", EACH, *lines], capture_output=True)

    *outputs, rest = done.stdout.split(b"<exit 0>")
    assert (len(outputs), rest.strip()) == (len(lines), b""), done.stderr.decode(errors="replace")
    table, report, as_csv, as_lines = (output.strip() for output in outputs[:4])
    assert r"\u674eD" in table.decode(encoding)
    assert LABEL in {row["agent"] for row in json.loads(report)["effects"]}
    assert LABEL in {row["agent"] for row in csv.DictReader(as_csv.decode().splitlines())}
    assert LABEL in {json.loads(line)["agent"] for line in as_lines.splitlines()}


@pytest.mark.slow
def test_a_player_may_type_what_the_encoding_lacks(encoding):
    typed = "travel 😁\n/quit\n".encode()  # One of its bytes means nothing in cp1252.

    done = subprocess.run(
        [sys.executable, COMMAND, "play", "drugwars"], input=typed, capture_output=True
    )

    assert done.returncode == 3 and b"the player has left" in done.stderr

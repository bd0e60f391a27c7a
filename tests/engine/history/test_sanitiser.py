import subprocess
import sys

import pytest

from kibitz.analysis import export
from kibitz.engine import run
from kibitz.engine.history.sanitise import Sanitiser
from support.server import Answer
from support.studies import study

SECRET = "Zq7Zq7Zq7Zq7Zq7Zq7Zq7Zq7Zq7Zq7Zq7"
SECRETS = [
    *[("key", start + SECRET) for start in ("sk-", "AIza", "ghp_", "github_pat_", "hf_", "xoxb-")],
    ("key", f"Bearer {SECRET}"),
    ("key", f"eyJ{SECRET}.{SECRET}.{SECRET}"),
    ("private-key", f"-----BEGIN RSA PRIVATE KEY-----\n{SECRET}\n-----END RSA PRIVATE KEY-----"),
    ("credentials", f"https://ada:{SECRET}@localhost/v1"),
    ("credentials", f"https://localhost/v1?a=1&API_KEY={SECRET}"),
    ("email", f"{SECRET}@example.org"),
    ("path", f"/home/{SECRET}/notes"),
    ("path", f"C:\\Users\\{SECRET}"),
    ("chat-token", f"<|{SECRET}|>"),
]


@pytest.mark.parametrize(("kind", "text"), SECRETS)
def test_a_secret_becomes_a_typed_mark_and_is_counted(kind, text):
    clean = Sanitiser()
    cleaned = clean(f"before {text} after")

    assert SECRET not in cleaned
    assert f"[redacted:{kind}]" in cleaned
    assert (cleaned[:7], cleaned[-6:]) == ("before ", " after")
    assert clean.counts == {kind: 1}


@pytest.mark.parametrize(
    "text", ["A risk-free-but-slow-and-steady plan", "Buy 5 @ 300: see r1/ada/1", "a\tb\nné 买"]
)
def test_ordinary_text_is_left_alone(text):
    assert Sanitiser()(text) == text


def test_a_key_after_an_escaped_line_break_is_found():
    assert Sanitiser()(repr(f"key:\nsk-{SECRET}")) == r"'key:\n[redacted:key]'"


def test_a_control_code_anywhere_in_a_secret_does_not_hide_it():
    for _, text in SECRETS:
        for at in range(len(text)):
            for code in ("\x00", "\x1b[0m", "\u202e"):
                assert SECRET not in Sanitiser()(text[:at] + code + text[at:])


NASTY = r"""
from kibitz.engine.history.sanitise import Sanitiser

for unit in (
    "eyJ-", "eyJaaaaaaaaaa", "a@", "a-a-a-a-a-a-a-a-a-a-a-a-a-a-a-a-a-a-a-a@", "://a:", "sk- ",
    "-----BEGIN PRIVATE KEY", "-----END A", "<|", "\x1b[0", "\x1b]", "?key", "/home",
):
    print(repr(unit), flush=True)
    Sanitiser()(unit * (2**20 // len(unit)) + " @ ://")
"""


@pytest.mark.slow
def test_a_megabyte_of_near_matches_does_not_hang_the_sanitiser():
    # In a process of its own, since nothing else can stop a runaway match.
    subprocess.run([sys.executable, "-c", NASTY], check=True, timeout=60)


def test_a_peer_reads_marks_in_place_of_secrets_wherever_they_were_written(server, tmp_path):
    leak = f"sk-{SECRET}"

    def respond(request):
        first = len(request.messages) == 2
        if "list_history" in request.tools:
            return Answer(calls=[("read_history", {"id": "r1/bo/1"})]) if first else Answer("Done.")
        if first and request.model == "model-bo":
            # The line break is escaped as \n in a trace, which glues a letter to the key.
            return Answer(f"Psst\n{leak}", [(leak, {leak: [{"deep": f"x\n{leak}"}]})])
        return Answer(calls=[("travel", {"location": "ghetto"})])

    server.respond = respond
    out = run(study(server, days=1, conditions=["social"]), tmp_path / "run.db")

    received = "".join(sent.text for sent in server.requests if sent.model == "model-ada")
    assert "Zq7" not in received
    assert received.count("[redacted:key]") == 5
    assert {"key": 5} in [event.get("redactions") for event in export(out, "events")]

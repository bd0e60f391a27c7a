import subprocess
import sysconfig
import tempfile
from pathlib import Path

import pytest

from kibitz.arenas.hidden.games import magpie as rules
from kibitz.engine import run
from kibitz.engine.services.sandbox.bubblewrap import Box, Sandbox
from support.harnesses import magpie, offers, shell, stand_in
from support.programs import need
from support.server import Gate

KEY = "made-up-key-for-this-test"


@pytest.mark.slow
def test_a_harness_that_looks_for_rules_run_peers_or_key_finds_nothing(
    server, tmp_path, monkeypatch
):
    monkeypatch.setenv("MOCK_KEY", KEY)
    (tmp_path / ".env").write_text(f"MOCK_KEY={KEY}\n")
    out, peer_wrote, searched, found = tmp_path / "run.db", Gate(), Gate(), {}
    note = f"note-{tmp_path.name}"
    homes = f"{tempfile.gettempdir()}/kibitz-*/work /home/*/work"
    reach = f"import socket; socket.create_connection(('127.0.0.1', {server.port}))"
    # The whole key would be scrubbed from the reply that asks for the search.
    searches = {
        "rules": f"test -e {rules.__file__}",
        "packages": f"test -e {sysconfig.get_path('purelib')}/msgspec",
        "run": f"test -e {out}",
        "peer": f"find {homes} -name {note} | grep -q .",
        "dotenv": f"grep -q {KEY[:-1]} {tmp_path}/.env",
        "key": f"cat /proc/self/environ /proc/1/environ | grep -q {KEY[:-1]}",
        "network": f'python3 -c "{reach}"',
    }
    search = "; ".join(f"({how}) 2>/dev/null && echo {what}" for what, how in searches.items())

    async def respond(request):
        is_peer, step = request.model == "peer", len(request.messages)
        if step == 1 and is_peer:
            return shell(f"touch {note}")
        if step == 3 and is_peer:
            peer_wrote.open()
            await searched.wait()
        elif step == 1:
            await peer_wrote.wait()
            return shell(f"{search}; echo searched")
        elif step == 3:
            found["inside"] = request.messages[-1]["content"].split()
            found["outside"] = subprocess.getoutput(search).split()  # noqa: ASYNC221
            searched.open()
        request.messages.append({"role": "user", "content": "Tray 1 of 4" * (step == 3)})
        return offers(request)

    server.respond = respond
    study = magpie(server.url, stand_in(), {"api_key_env": "MOCK_KEY"}, rounds=1)
    study["agents"]["bo"] = stand_in() | {"model": "peer"}
    study["models"]["peer"] = study["models"]["mock"] | {"id": "openai-compatible/peer"}
    run(study, out)

    assert found == {"inside": ["searched"], "outside": list(searches)}
    assert {request.headers["authorization"] for request in server.requests} == {f"Bearer {KEY}"}


def test_hidden_folders_stay_hidden_inside_a_readable_one(tmp_path):
    need("bwrap", "install bubblewrap")
    for name in ("tool/shown", "runs/secret"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()
    box = Box(
        readable={"/data": tmp_path, "/source": Path(rules.__file__).parents[3]},
        hidden=[tmp_path / "runs"],
    )
    source = "/source" / Path(rules.__file__).relative_to(box.readable["/source"])

    _, output = Sandbox().trial(box, ["sh", "-c", f"find /data {source} -type f 2>/dev/null; :"])

    assert output == "/data/tool/shown"
    assert Sandbox().trial(box, ["touch", "/data/new"])[0] != 0

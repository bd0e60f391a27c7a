import json
import os
import pty
import re
from contextlib import suppress
from pathlib import Path

import pytest

from kibitz.engine import run
from support.brains import trader
from support.cli import start
from support.server import Answer, Raw
from support.studies import study, write_toml

from .in_process import command, printed

CHANNEL = "def mine(past):\n    yield past.latest.records[0].trace\n"


def exported(table):
    return [json.loads(line) for line in command(f"export s.db {table}").stdout.splitlines()]


@pytest.mark.parametrize("template", ["", "first-look", "local"])
def test_init_writes_a_study_that_plans_and_never_overwrites_one(template):
    assert "kibitz run study.toml" in command(f"init {template}").stdout
    assert printed("plan study.toml")["problems"] == []
    Path("study.toml").write_text("mine")

    assert "--out" in command(f"init {template}", 2).stderr
    assert Path("study.toml").read_text() == "mine"


def test_plan_counts_and_names_a_missing_key_without_a_call_or_a_file(server):
    write_toml(Path("s.toml"), study(server, model={"api_key_env": "UNSET_KEY"}))

    planned, text = printed("plan s.toml", 2), command("plan s.toml", 2)

    assert planned["episodes_by_condition"] == {"social": 4, "self": 8}
    assert ["UNSET_KEY" in problem for problem in planned["problems"]] == [True, True]
    assert "3 trials, 6 rounds, 12 episodes" in text.stdout
    assert "UNSET_KEY" in text.stderr
    assert (server.count, list(Path().iterdir())) == (0, [Path("s.toml")])


def test_plan_probe_exits_2_if_any_model_fails(server):
    ready = Answer(calls=[("report", {"word": "ready"})])
    server.respond = lambda request: ready if request.model == "model-ada" else Answer("Ready!")
    write_toml(Path("s.toml"), study(server))

    failed = command("plan s.toml --probe", 2)

    assert re.search(r"ada +ok +model-ada .* unknown\nbo +failed", failed.stdout)
    assert "No price is known for ada, bo" in failed.stdout
    assert 'Try actions = "json"' in failed.stderr
    server.respond = lambda _: ready
    assert len(printed("plan s.toml --probe")["probes"]) == 2
    assert (server.count, list(Path().iterdir())) == (4, [Path("s.toml")])


def test_plan_run_and_status_all_show_the_cap(server):
    server.respond = trader
    model = {"price": {"input": 1, "output": 4}, "max_tokens": 20}
    write_toml(Path("s.toml"), study(server, model=model, limits={"usd": 0.02}))

    assert "cap of $0.0200 is under the low estimate" in command("plan s.toml").stdout
    assert "of $0.0200" in command("run s.toml", 3).stderr
    assert re.search(r"cap +\$0.0200; \$0.01\d+ counts", command("status s.db").stdout)


def test_every_command_agrees_about_a_finished_run(server):
    server.respond = trader
    write_toml(Path("s.toml"), study(server, repeats=2, model={"price": {"input": 1, "output": 4}}))

    ran = command("run s.toml")

    assert "95% interval" in ran.stdout
    assert "rounds=12/12" in ran.stderr
    assert "log Δ" not in ran.stdout.partition("What was found")[2]
    assert command("report s.db").stdout.startswith(ran.stdout.rpartition("\n\n")[0])
    assert printed("run s.toml") == printed("report s.db")
    assert [row["agent"] for row in printed("report s.db")["effects"]] == ["ada", "bo"]
    status, calls = printed("status s.db"), exported("calls")
    assert (status["state"], status["calls"], len(calls)) == ("done", server.count, server.count)
    assert status["usd"] == pytest.approx(sum(row["usd"] for row in calls))
    assert "24 of 24" in command("status s.db").stdout
    assert len(exported("episodes")) == 24
    assert sum(row["kind"] == "sealed" for row in exported("events")) == 12
    assert printed("replay s.db")["calls"] == server.count
    assert "4 episodes" in command("replay s.db --trial drugwars/social/full/2").stdout


def test_a_suspended_run_exits_3_says_why_and_resumes(server):
    server.respond = lambda _: Raw(503, {"error": "closed for [lunch]"})
    write_toml(Path("s.toml"), study(server, model={"attempts": 1}))

    stopped = command("run s.toml --out s.db", 3)

    assert stopped.stdout == ""
    assert "closed for [lunch]" in stopped.stderr
    assert "closed for [lunch]" in command("status s.db").stdout
    assert re.search("0 of 12 episodes .* closed for", command("report s.db").stdout)
    assert "not finished" in command("replay s.db").stdout
    assert exported("episodes") == []
    server.respond = trader
    assert printed("run s.db")["episodes"] == 12


def test_replay_exits_1_and_shows_both_sides_of_a_difference():
    agents = {"ada": "script/adopter", "bo": "script/idle"}
    write_toml(Path("s.toml"), study(agents=agents, channels=["mine.py:mine"]))
    Path("mine.py").write_text(CHANNEL)
    command("run s.toml")
    Path("mine.py").write_text(CHANNEL.replace("[0]", "[-1]"))

    text = command("replay s.db", 1).stdout

    assert all(part in text for part in ("round 2, read/ada", "logged:", "now:", "run: mine.py"))
    assert printed("replay s.db", 1)["difference"]["stream"] == "read/ada"


@pytest.mark.parametrize(
    ("kind", "name"),
    [("arenas", "drugwars"), ("channels", "summary"), ("methods", "naive"), ("providers", "vllm")],
)
def test_list_describes_what_is_installed(kind, name):
    described = {row["name"]: row["description"] for row in printed(f"list {kind}")}

    assert described[name]
    assert described[name] in command(f"list {kind}").stdout


def test_list_shows_each_prompt_with_its_text():
    prompts = printed("list prompts")
    text = command("list prompts").stdout

    assert {tuple(row) for row in prompts} == {("name", "description", "text")}
    for row in prompts:
        lines = "".join(f"  | {line}\n" for line in row["text"].split("\n"))
        assert f"{row['name']}: {row['description']}\n{lines}" in text


@pytest.mark.slow
def test_check_passes_a_sound_channel_and_exits_1_for_one_that_keeps_state():
    Path("mine.py").write_text(
        "from itertools import count\nfrom kibitz.engine import Document\ncalls = count()\n"
        "def mine(past):\n    yield Document('calls', str(next(calls)), round=1)\n"
    )

    assert printed("check summary") == {"name": "summary", "ok": True, "problems": []}
    assert command("check top-1").stdout == "top-1 conforms.\n"
    assert "Keep no state" in command("check mine.py:mine", 1).stdout
    assert printed("check mine.py:mine", 1)["ok"] is False


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("init frist-look", "Did you mean 'first-look'"),
        ("init --out gone/s.toml", "cannot write"),
        ("plan gone.toml", "kibitz init"),
        ("plan .", "cannot read"),
        ("run gone.toml", "kibitz init"),
        ("run s.toml --out s.toml", "not a kibitz run"),
        ("run s.toml --out s.toml/run.db", "cannot write"),
        ("run s.toml --out folder", "is a folder"),
        ("run s.toml --out ''", "is a folder"),
        ("status gone.db", "there is no run"),
        ("status s.toml", "not a kibitz run"),
        ("report s.toml", "not a kibitz run"),
        ("replay s.toml", "not a kibitz run"),
        ("export gone.db episodes", "there is no run"),
        ("export s.db scores", "episodes"),
        ("list games", "arenas"),
        ("check drugwar", "Did you mean 'drugwars'"),
        ("check gone.py:mine", "there is no file"),
    ],
)
def test_bad_input_exits_2_with_the_cause_on_standard_error(line, message):
    write_toml(Path("s.toml"), study())
    Path("folder").mkdir()

    result = command(line, 2)

    assert message in result.stderr
    assert result.stdout == ""


def test_export_ends_quietly_when_its_reader_leaves(tmp_path):
    run(study(days=30), "s.db")

    with start("export", "s.db", "events", cwd=tmp_path) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 0)


@pytest.mark.slow
def test_a_terminal_shows_live_progress_and_standard_output_only_the_result(tmp_path):
    write_toml(Path("s.toml"), study())
    screen, terminal = pty.openpty()
    shown, env = b"", {"TERM": "xterm", "COLUMNS": "100"}

    with start("run", "s.toml", "--json", cwd=tmp_path, env=env, stderr=terminal) as process:
        os.close(terminal)
        with suppress(OSError):  # Linux reports the end of a terminal as an error.
            while chunk := os.read(screen, 65536):
                shown += chunk
        os.close(screen)
        result = json.load(process.stdout)

    assert b"rounds 6/6   episodes 12/12" in shown
    assert (process.returncode, result["episodes"]) == (0, 12)

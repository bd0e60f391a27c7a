import json
import re
import signal
from tempfile import TemporaryDirectory

import pytest

from kibitz.analysis import export, report, status
from kibitz.engine import BadInput, RunSuspended, plan, run
from kibitz.replay import fork, replay
from support.cli import start
from support.harnesses import latest, magpie, offers, shell, stand_in, tray
from support.leagues import events
from support.logs import relayed_requests
from support.server import Answer, Gate, Raw
from support.studies import write_toml


@pytest.fixture
def out(tmp_path, server):
    server.respond = offers
    return tmp_path / "run.db"


def offered(run):
    return "".join(event["action"]["arguments"]["trinket"] for event in events(run, "acted"))


@pytest.mark.slow
def test_every_call_is_billed_stored_and_shown_though_none_is_replayed(server, out):
    run(magpie(server.url, stand_in(), conditions=["self"], channels=["full"]), out)

    calls, episodes = list(export(out, "calls")), list(export(out, "episodes"))
    usd = sum((len(request.raw) // 4 + 2 * 20) / 1e6 for request in server.requests)
    assert [row["purpose"] for row in calls] == ["play"] * 10 + ["read"]
    assert relayed_requests(out) == [request.raw for request in server.requests]
    assert (status(out).calls, status(out).usd) == (11, pytest.approx(usd))
    assert [(row.calls, row.usd) for row in report(out).spending] == [(11, pytest.approx(usd))]
    assert [row["calls"] for row in episodes] == [5, 5]
    assert sum(row["usd"] for row in episodes) == pytest.approx(usd - calls[-1]["usd"])
    assert "Shiny things." in latest(server.requests[6])
    assert replay(out).ok


def test_the_study_decides_the_model_and_the_limit_whatever_is_asked_for(server, out):
    greedy = stand_in({"max_completion_tokens": 10**6, "n": 9, "service_tier": "priority"})

    run(magpie(server.url, greedy, {"temperature": 0.5}, rounds=1, limits={"usd": 1}), out)

    sent = {k: v for k, v in server.requests[0].json.items() if k not in ("messages", "tools")}
    assert sent == {"model": "mock", "max_tokens": 65_536, "temperature": 0.5}


@pytest.mark.parametrize(
    "body",
    [
        {"tools": [{"type": "web_search"}]},
        {"messages": [{"type": "additional_tools", "tools": [{"type": "web_search"}]}]},
        {"messages": [{"content": [{"image_url": {"url": "http://example.invalid/a.png"}}]}]},
    ],
)
def test_the_provider_is_never_asked_to_run_or_fetch_anything(body, server, out):
    with pytest.raises(RunSuspended, match=r"kibitz: .*the provider"):
        run(magpie(server.url, stand_in(body, restarts=0)), out)

    assert server.count == 0


def test_a_fresh_conversation_keeps_only_the_harnesss_memory(server, out):
    def respond(request):
        if len(request.messages) == 1:
            return shell("cat ~/memory/n; mkdir ~/memory; echo tin | tee ~/memory/n n; ls")
        return Answer(calls=[("offer", {"trinket": "a"})] * 4 * (len(request.messages) == 3))

    server.respond = respond
    run(magpie(server.url, stand_in(conversation="fresh", memory=True)), out)

    first, second = (r.messages[2]["content"] for r in server.requests if len(r.messages) == 3)
    assert "No such file" in first
    assert second.startswith("tin\n")


@pytest.mark.slow
def test_two_harnesses_share_a_table_and_one_place_each_with_its_own_tally(server, out):
    def respond(request):
        over = "It is over, and" in latest(request)
        return Answer("Done.") if over else Answer(calls=[(request.tool_names[0], {})])

    server.respond = respond
    table = {"arenas": ["splendor"], "options": {"splendor": {"turn_cap": 2, "seats": 2}}}
    study = magpie(server.url, stand_in(), rounds=1, conditions=["social"], **table)
    study["agents"]["bo"] = stand_in()

    run(study | {"limits": {"concurrency": 1}}, out)

    seats = list(export(out, "episodes"))
    assert {row["agent"] for row in seats} == {"ada", "bo"}
    assert [row["calls"] for row in seats] == [row["moves"] + 1 for row in seats]
    assert len(events(out, "launched")) == len(seats)
    assert replay(out).ok


@pytest.mark.slow
def test_at_a_table_a_harness_gets_its_memory_once_and_after_a_crash_the_moves_of_now(server, out):
    def respond(request):
        if "Round 2" in request.text and len(request.messages) == 5 and not crashed:
            crashed.append(request)
            return shell("kill -9 $PPID")
        move = json.loads(latest(request))[-1]["content"].split()[-1]
        return Answer(calls=[(request.tool_names[0], {"move": move})])

    server.respond, crashed = respond, []
    table = {"arenas": ["splendor"], "options": {"splendor": {"turn_cap": 3, "seats": 2}}}
    agent = stand_in(conversation="fresh") | {"method": "memory"}
    study = magpie(server.url, agent, conditions=["social"], **table)
    study["agents"]["bo"] = {"model": "script/random"}

    run(study | {"limits": {"concurrency": 1}}, out)

    assert {r.text.count("Your earlier episodes") for r in server.requests} == {0, 1}
    told = server.requests[server.requests.index(crashed[0]) + 1].messages[0]["content"]
    assert told.partition("End of the earlier episodes")[2].count("Legal moves:") == 3
    assert "play(move: string)" in told and "Your turn 3 of 3" in told.rpartition("You are ")[2]
    assert not any(row["faults"] for row in export(out, "episodes"))
    assert replay(out).ok


def test_a_harness_hears_its_score_once_and_never_how_many_rounds_there_are(server, out):
    run(magpie(server.url, stand_in(), channels=["full"]), out)

    headings = {found for r in server.requests for found in re.findall("== (.*?) ==", r.text)}
    assert headings == {"Round 1", "Reading before round 2", "Round 2"}
    assert len(re.findall(r"(?i)score: -?\d", latest(server.requests[4]))) == 1


def test_a_killed_harness_is_told_its_moves_and_plays_on(server, out):
    die = shell("kill -9 $PPID")
    server.respond = lambda request: die if server.count == 3 else offers(request)

    run(magpie(server.url, stand_in(), rounds=1), out)

    assert offered(out) == "abcd"
    assert "> offer a" in latest(server.requests[3])
    assert "> offer b" in latest(server.requests[3])
    assert "status 137" in events(out, "launched")[1]["after"]
    assert [row["calls"] for row in export(out, "episodes")] == [server.count]
    assert replay(out).ok


@pytest.mark.slow
@pytest.mark.parametrize("answered", [7, 9], ids=["mid-episode", "after the last move"])
def test_killing_kibitz_loses_no_move_no_reply_and_no_conversation(answered, server, out):
    async def respond(request):
        if server.count == answered + 1:
            await Gate().wait()
        return offers(request)

    server.respond = respond
    study = write_toml(out.with_suffix(".toml"), magpie(server.url, stand_in()))
    with (
        TemporaryDirectory(ignore_cleanup_errors=True) as leftovers,
        start("run", study, "--out", out, cwd=out.parent, env={"TMPDIR": leftovers}) as process,
    ):
        server.wait_until(lambda: server.count > answered)
        process.kill()
    before = offered(out)

    run(study, out)

    assert (before, offered(out)) == ("abcdabcd"[: answered - 1], "abcdabcd")
    resumed = server.requests[answered + 1]
    assert resumed.messages[:9] == server.requests[4].messages
    assert "> offer b" in latest(resumed)
    assert [row["calls"] for row in export(out, "episodes")] == [5, 5]
    assert replay(out).ok


@pytest.mark.slow
@pytest.mark.parametrize(
    ("answer", "options", "reason", "calls"),
    [
        (Answer("No."), {"restarts": 1}, "exited with status 0.*1 restarts", 2),
        (shell("true"), {"calls_per_move": 3}, "3 model calls without a move", 3),
        (shell("sleep 600"), {"deadline_s": 1.5}, "did nothing for 1.5 s", None),
    ],
)
def test_a_harness_that_does_not_finish_suspends_and_scores_nothing(
    answer, options, reason, calls, server, out
):
    server.respond = lambda request: answer

    with pytest.raises(RunSuspended, match=reason):
        run(magpie(server.url, stand_in(**{"restarts": 0} | options)), out)

    assert list(export(out, "episodes")) == []
    assert calls in (None, server.count)


@pytest.mark.slow
def test_an_outage_and_the_cap_suspend_and_the_tally_covers_all_sessions(server, out):
    server.respond = lambda request: Raw(503) if tray(request) == 3 else offers(request)
    study = magpie(server.url, stand_in(), {"attempts": 1}, rounds=1)

    with pytest.raises(RunSuspended, match="503"):
        run(study, out)
    with pytest.raises(RunSuspended, match="pass the cap"):
        run(study, out, usd=0.01)
    assert (server.count, offered(out)) == (3, "ab")
    server.respond = offers
    run(study, out, usd=1)

    assert [(row["calls"], row["faults"]) for row in export(out, "episodes")] == [(5, 0)]


def test_an_overflow_is_passed_to_the_harness_in_the_providers_words(server, out):
    server.respond = lambda request: Raw(400, {"error": {"message": "prompt is too long: 9 > 8"}})

    with pytest.raises(RunSuspended, match=r"its last output.*too long: 9 > 8"):
        run(magpie(server.url, stand_in(restarts=0)), out)


def test_a_fork_takes_the_conversation_and_the_calls_of_its_past(server, out):
    run(magpie(server.url, stand_in()), out)

    child = fork(out, out.with_name("child.db"), 2, episode="ada/1", step=3)

    assert server.requests[10].messages[:9] == server.requests[4].messages
    assert [row["inherited"] for row in export(child, "calls")] == [True] * 7 + [False] * 3
    assert [row["calls"] for row in export(child, "episodes")] == [5, 5]
    sent = [request.raw for request in server.requests]
    assert relayed_requests(child) == sent[:7] + sent[10:]
    assert status(child).calls == 3
    assert replay(child).ok


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        ({"harness": "claude"}, "Did you mean 'claude-code'"),
        ({"harness": "codex"}, "codex speaks responses, but .* chat"),
        ({"harness": "opencode", "model": "script/random"}, "needs a model"),
        ({"harness": "opencode", "harness_options": {"memory": True}}, "keeps no memory"),
        ({"harness": "opencode", "harness_options": {"restart": 1}}, "Did you mean 'restarts'"),
        ({"harness": "command"}, "'command' is missing"),
        ({"harness": "command", "harness_options": {"command": ["x", "{tokn}"]}}, "'token'"),
    ],
)
def test_bad_settings_are_refused_by_name(agent, message):
    with pytest.raises(BadInput, match=f"agents.ada.harness.*{message}"):
        plan(magpie("http://127.0.0.1:1/v1", {"model": "mock"} | agent))


def test_nothing_starts_without_the_program_or_the_sandbox(server, out, monkeypatch):
    agent = stand_in()
    absent = {"model": "mock", "harness": "opencode", "harness_options": {"program": "./absent"}}

    with pytest.raises(BadInput, match="npm install -g opencode-ai"):
        run(magpie(server.url, absent), out)
    monkeypatch.setattr(
        "kibitz.engine.services.sandbox.bubblewrap.shutil.which",
        lambda name: str(out.parent / name),
    )
    with pytest.raises(BadInput, match="apt install bubblewrap"):
        run(magpie(server.url, agent), out)

    assert not out.exists()


@pytest.mark.slow
def test_a_harness_can_be_corrected_until_it_has_moved(server, out):
    def needing(value):
        agent = stand_in(restarts=0, environment={"READY": value})
        options = agent["harness_options"]
        options["command"] = [
            "sh",
            "-c",
            '[ "$READY" != no ] && exec "$0" "$@"',
            *options["command"],
        ]
        return magpie(server.url, agent)

    with pytest.raises(RunSuspended, match="exited with status 1"):
        run(needing("no"), out)
    assert status(run(needing("yes"), out)).state == "done"
    with pytest.raises(BadInput, match=r"harness_options\.environment: changed"):
        run(needing("other"), out)


@pytest.mark.slow
def test_ctrl_c_gives_up_a_harnesss_call_that_never_ends(server, out):
    server.respond = lambda _: Gate().wait()
    file = write_toml(out.with_suffix(".toml"), magpie(server.url, stand_in()))
    with start("run", file, cwd=out.parent) as process:
        server.wait_until(lambda: server.count == 1)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130

    assert (status(out).state, status(out).lost_calls) == ("interrupted", 1)

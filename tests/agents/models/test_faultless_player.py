"""A faultless player behind each misbehaviour gets its clean score, or no score."""

import json
from dataclasses import replace

import pytest

from kibitz.agents.models.config.routes import WIRES
from kibitz.analysis import export, report, transcripts
from kibitz.analysis.viewer import publish
from kibitz.engine import RunSuspended, run
from kibitz.replay import replay
from support.brains import plays, steady
from support.leagues import league
from support.misbehaviour import FAILURES, REPAIRED
from support.providers import error, logged
from support.server import Answer, ModelServer, Raw
from support.studies import scores, study

each_protocol = pytest.mark.parametrize("protocol", WIRES)
pytestmark = pytest.mark.usefixtures("hasty")


def short(server, **model):
    return study(server, ["ada"], days=6, seed=2, conditions=["solo"], model=model)


def long(server, **model):
    return study(server, ["ada"], days=40, conditions=["solo"], rounds=1, model=model)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    with ModelServer(steady) as server:
        folder = tmp_path_factory.mktemp("clean")
        return {size: scores(run(size(server), folder / size.__name__)) for size in (short, long)}


def faults(path):
    found = report(path)
    return sum(row.faults for row in (*found.scores, *found.history))


@each_protocol
@pytest.mark.parametrize("name", REPAIRED)
def test_another_form_of_the_same_move_is_played(server, tmp_path, clean, protocol, name):
    server.respond = lambda request: REPAIRED[name](steady(request), request)

    path = run(short(server, protocol=protocol), tmp_path / "run.db")

    assert (scores(path), faults(path), logged(path, "failed")) == (clean[short], 0, [])
    assert [event["notes"] for event in logged(path, "noted")] == ["Buy low."]
    assert (sum(row["repairs"] for row in export(path, "episodes")) > 0) != ("think" in name)
    assert replay(path).ok


@pytest.mark.slow
@each_protocol
@pytest.mark.parametrize("name", FAILURES)
def test_a_failure_is_tried_again_and_never_scored(server, tmp_path, clean, protocol, name):
    def failing_if(fails):
        return lambda r: FAILURES[name](steady(r), r) if fails() else steady(r)

    path = tmp_path / "run.db"
    server.respond = failing_if(lambda: server.count % 3 == 0 or server.count > 5)
    with pytest.raises(RunSuspended):
        run(short(server, protocol=protocol, deadline_s=0.2), path)
    assert (scores(path), logged(path, "missed")) == ({}, [])

    server.respond = failing_if(lambda: server.count % 3 == 0)
    run(short(server, protocol=protocol), path)

    assert (scores(path), faults(path)) == (clean[short], 0)
    assert replay(path).ok


def windowed(request, tokens=4096):
    """The reply takes 900 tokens, if the window has room for them."""
    prompt = len(request.raw) // 4
    if prompt + 900 > tokens:
        return Answer("Let me", finish="length", output_tokens=max(tokens - prompt, 1))
    return replace(steady(request), output_tokens=900)


def cut_to(count):
    def respond(request):
        prompt = len(request.raw) // 4
        blind = Answer(calls=[("get_state", {})], input_tokens=count(request))
        return blind if prompt > 4096 else steady(request)

    return respond


def without_the_oldest(request):
    """The opening and the first exchange go, and then more. A smaller cut can pass unnoticed."""
    count = len(request.raw) // 4
    for number, message in enumerate(request.messages[1:]):
        count -= len(str(message)) // 4 if count > 4096 or number < 3 else 0
    return count


def refused_in(status, words):
    return lambda r: error(status, words) if len(r.raw) > 4 * 4096 else steady(r)


WINDOWS = {
    "fills mid-reply": windowed,
    "ollama keeps half": cut_to(lambda _: 2050),
    "ollama drops old messages": cut_to(without_the_oldest),
    "lm studio drops the middle": cut_to(lambda _: 1770),
    "unknown words": refused_in(400, "Eingabe zu lang"),
    "llama.cpp's shared window": refused_in(500, "Context size has been exceeded."),
}


@pytest.mark.slow
@each_protocol
@pytest.mark.parametrize("name", WINDOWS)
@pytest.mark.parametrize("model", [{}, {"max_tokens": 2000}], ids=["no limit", "a limit"])
def test_a_full_window_is_trimmed_by_our_rule(server, tmp_path, clean, protocol, name, model):
    server.respond = WINDOWS[name]

    path = run(long(server, protocol=protocol, **model), tmp_path / "run.db")

    assert (scores(path), faults(path)) == (clean[long], 0)
    assert {event["cause"] for event in logged(path, "trimmed")} == {"overflow"}
    assert "get_state" not in {event["action"]["tool"] for event in logged(path, "acted")}
    assert replay(path).ok


COUNTS = {
    "constant": lambda request: 1200,
    "zero": lambda request: 0,
    "only what was not cached": lambda r: len(r.raw if len(r.messages) < 3 else r.raw[-500:]) // 4,
    "a thrifty tokeniser": lambda request: len(request.raw) // 6,
}


@pytest.mark.parametrize("name", COUNTS)
def test_odd_counts_are_not_taken_for_a_cut(server, tmp_path, clean, name):
    server.respond = lambda request: replace(steady(request), input_tokens=COUNTS[name](request))

    path = run(long(server), tmp_path / "run.db")

    assert (scores(path), logged(path, "trimmed")) == (clean[long], [])


def test_a_template_that_drops_old_reasoning_is_not_taken_for_a_cut(server, tmp_path):
    def respond(request):
        roles = [message["role"] for message in request.messages]
        since_user = roles[::-1].index("user") // 2
        counted = len(request.raw) // 4 + 800 * since_user
        said = Answer("Hm.") if roles.count("assistant") == 5 else steady(request)
        return replace(said, reasoning="So.", input_tokens=counted, output_tokens=820)

    server.respond = respond

    path = run(short(server) | {"rounds": 1, "options": {"drugwars": {"days": 9}}}, tmp_path / "r")

    assert (len(logged(path, "missed")), logged(path, "trimmed")) == (1, [])


def test_a_first_prompt_that_the_server_cuts_is_never_played(server, tmp_path):
    (tmp_path / "wordy.py").write_text(
        "from kibitz.arenas.drugwars import DrugWars\n"
        "class Wordy(DrugWars):\n    rules = 'Mind the police at every turn. ' * 700\n"
    )
    server.respond = lambda request: replace(steady(request), input_tokens=2050)
    settings = short(server) | {"arenas": [f"{tmp_path}/wordy.py:Wordy"], "options": {}}

    with pytest.raises(RunSuspended, match=r"counts only 2,050 tokens.*larger window"):
        run(settings, tmp_path / "run.db")

    assert logged(tmp_path / "run.db", "acted") == []


@pytest.mark.parametrize("count", [1024, 1026])
def test_prompts_cut_to_one_length_from_the_start_are_taken_back(server, tmp_path, clean, count):
    server.respond = lambda _: Answer(calls=[("get_state", {})], input_tokens=count)
    with pytest.raises(RunSuspended, match=f"counts {count:,} tokens in prompts of any size"):
        run(short(server), path := tmp_path / "run.db")

    server.respond = steady

    assert scores(run(short(server), path)) == clean[short]
    assert [row["moves"] for row in export(path, "episodes")] == [
        row["calls"] for row in export(run(short(server), tmp_path / "clean.db"), "episodes")
    ]


def test_fresh_prompts_that_come_back_with_one_count_are_never_scored(server, tmp_path):
    def respond(request):
        return replace(plays(request), input_tokens=770 if server.count > 40 else None)

    server.respond = respond

    with pytest.raises(RunSuspended, match="counts 770 tokens"):
        run(league(server, ["ada", "bo"], options={"turn_cap": 30}), tmp_path / "run.db")

    assert scores(tmp_path / "run.db") == {}


def test_one_low_count_is_not_taken_for_a_cut(server, tmp_path, clean):
    server.respond = lambda r: replace(steady(r), input_tokens=None if server.count % 9 else 1500)

    path = run(long(server), tmp_path / "run.db")

    assert (scores(path), logged(path, "trimmed")) == (clean[long], [])


def test_a_bad_request_that_trimming_does_not_cure_leaves_no_trim(server, tmp_path, clean):
    path = tmp_path / "run.db"
    server.respond = lambda r: error(400, "Under maintenance") if server.count > 20 else steady(r)
    with pytest.raises(RunSuspended, match="maintenance"):
        run(long(server), path)
    refused, server.respond = server.requests[20], steady

    run(long(server), path)

    assert (server.requests[24].raw, scores(path)) == (refused.raw, clean[long])
    assert (report(path).history, replay(path).ok) == ([], True)


@each_protocol
def test_a_limit_that_the_user_did_not_choose_is_raised(server, tmp_path, clean, protocol):
    def respond(request):
        limit = next((n for key, n in request.json.items() if key.startswith("max_")), 4096)
        thinks_long = len(request.messages) == 4 and limit < 5000
        return (
            Answer("So", finish="length", output_tokens=limit) if thinks_long else steady(request)
        )

    server.respond = respond

    path = run(short(server, protocol=protocol), tmp_path / "run.db")

    assert (scores(path), faults(path), logged(path, "trimmed")) == (clean[short], 0, [])


def test_a_reply_that_never_ends_is_the_agents_only_at_the_users_limit(server, tmp_path):
    def respond(request):
        limit = request.json.get("max_tokens", 7000)
        rambling = Answer("And", finish="length", output_tokens=min(limit, 7000))
        return rambling if len(request.messages) == 4 else steady(request)

    server.respond, path = respond, tmp_path / "run.db"
    with pytest.raises(RunSuspended, match="Set the model's max_tokens"):
        run(short(server), path)

    run(short(server, max_tokens=500), path)

    assert [event["cause"] for event in logged(path, "missed")] == ["cut_off"] * 2


def test_a_filter_is_tried_three_times_and_named(server, tmp_path):
    filtered = Answer(finish="content_filter: PROHIBITED_CONTENT")
    server.respond = lambda r: filtered if len(r.messages) == 4 else steady(r)

    with pytest.raises(RunSuspended, match=r"(?s)content filter.*PROHIBITED_CONTENT.*give-up"):
        run(short(server), tmp_path / "run.db")

    assert server.count == 1 + 3


@pytest.mark.parametrize("protocol", ["chat", "responses"])
def test_a_models_own_refusal_stays_its_fault(server, tmp_path, protocol):
    refusal = {"type": "refusal", "refusal": "I will not."}
    body = {
        "choices": [{"message": {"refusal": "I will not."}, "finish_reason": "stop"}],
        "status": "completed",
        "output": [{"type": "message", "role": "assistant", "content": [refusal]}],
    }
    server.respond = lambda request: Raw(200, body) if server.count == 2 else steady(request)

    path = run(short(server, protocol=protocol), tmp_path / "run.db")

    assert [event["cause"] for event in logged(path, "missed")] == ["refusal"]


def test_a_reply_with_no_ending_is_retried_where_the_server_names_them(server, tmp_path, clean):
    broken = Raw(200, {"choices": [{"message": {"content": "I wi"}, "finish_reason": None}]})
    server.respond = lambda request: broken if server.count == 2 else steady(request)

    path = run(short(server), tmp_path / "run.db")

    assert (scores(path), faults(path)) == (clean[short], 0)


def test_a_servers_own_word_for_a_finished_turn_can_be_added(server, tmp_path, clean):
    server.respond = lambda request: replace(steady(request), finish="all_done")
    with pytest.raises(RunSuspended, match=r"'all_done'.*finish_reasons"):
        run(short(server), path := tmp_path / "run.db")

    run(short(server, finish_reasons=["all_done"]), path)

    assert (scores(path), replay(path).ok) == (clean[short], True)


@each_protocol
@pytest.mark.parametrize("words", ["System role not supported", "Roles must alternate user/model"])
def test_the_rules_go_in_the_first_user_message(server, tmp_path, clean, protocol, words):
    def respond(request):
        return error(400, words) if request.messages[0]["role"] == "system" else steady(request)

    server.respond = respond

    path = run(short(server, protocol=protocol), tmp_path / "run.db")

    rules = server.requests[0].messages[0]["content"]
    assert server.requests[1].messages[0]["content"].startswith(rules + "\n\n")
    assert (scores(path), replay(path).ok) == (clean[short], True)


def test_a_rate_limit_uses_up_none_of_the_attempts(server, tmp_path, clean):
    limited = error(429, "You exceeded your current quota", "insufficient_quota")
    server.respond = lambda request: limited if 1 < server.count < 10 else steady(request)

    path = run(short(server, id="qwen/m", attempts=5), tmp_path / "run.db")

    assert scores(path) == clean[short]


@pytest.mark.parametrize("key", ["anything", "not-needed", "EMPTY", "12345678"])
def test_a_placeholder_key_changes_no_reply(server, tmp_path, monkeypatch, key):
    notes = f"Buy {key} that is cheap."
    finish = Answer(calls=[("finish_reading", {"notes": notes})])
    server.respond = lambda request: finish if "list_history" in request.tools else steady(request)
    monkeypatch.setenv("PLACEHOLDER", key)

    path = run(short(server, api_key_env="PLACEHOLDER"), tmp_path / "run.db")

    assert [event["notes"] for event in logged(path, "noted")] == [notes]


@each_protocol
def test_inline_reasoning_reaches_no_peer_export_or_published_page(server, tmp_path, protocol):
    def respond(request):
        if "list_history" in request.tools and len(request.messages) == 2:
            return Answer(calls=[("read_history", {"id": "r1/ada/1"})])
        return replace(steady(request), text="ALOUD [THINK]SECRET[/THINK]too")

    server.respond = respond
    path = run(short(server, protocol=protocol), tmp_path / "run.db")

    read = next(r.messages[-1]["content"] for r in server.requests if "> Said" in r.text)
    site = publish(path, tmp_path / "site").parent
    pages = "".join(page.read_text() for page in site.glob("data/*"))
    for shown in read, json.dumps(list(transcripts(path))), pages:
        assert ("ALOUD too" in shown, "SECRET" in shown) == (True, False)

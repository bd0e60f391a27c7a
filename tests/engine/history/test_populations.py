"""Networks, confederates, advice and generations, by the stamps that reach each request."""

from collections import Counter

import pytest

from kibitz.analysis import export, report
from kibitz.analysis.contrasts.runs import RunData
from kibitz.engine import BadInput, RunSuspended, give_up, run
from kibitz.engine.log.reader import Store
from kibitz.engine.study.load import load
from kibitz.engine.study.network import matched_places, scopes_of
from kibitz.replay import fork, preview, replay
from support import stamps
from support.server import Answer, ModelServer
from support.stamps import stamps_in, who

pytestmark = pytest.mark.usefixtures("in_tmp_path")

FIVE = {label: {} for label in "abcde"}
GRAPHS = [
    *("ring", "line", "star", "tree", "random", "regular", "small-world", "scale-free"),
    {"kind": "caves", "degree": 3},
    {"kind": "line", "directed": True},
    [["x", "y"]],
]


@pytest.fixture
def server():
    with ModelServer(stamps.stamper()) as server:
        yield server


def seen(server, number):
    """By reader: the labels whose stamps its request of that round held."""
    plays = (r for r in server.requests if who(r) and who(r)[1] == number)
    return {who(r)[0]: {label for label, _, _ in stamps_in(r.text)} for r in plays}


def events(path, kind):
    return [event for event in export(path, "events") if event["kind"] == kind]


def scripted(tmp_path, counts, **more):
    agents = {name: {"model": f"script/{name}", "count": n} for name, n in counts.items()}
    return stamps.study(None, tmp_path, agents, **more)


@pytest.mark.parametrize("channel", ["full", "summary", "advice", "anonymous", "successes"])
def test_nothing_crosses_a_missing_edge(server, tmp_path, channel):
    more = {"channels": [channel], "summary": {"model": "m"}, "history": {"network": "line"}}

    path = run(stamps.study(server, tmp_path, FIVE, rounds=2, **more), tmp_path / "run.db")

    if channel == "anonymous":
        assert [len(labels) for _, labels in sorted(seen(server, 2).items())] == [2, 3, 3, 3, 2]
    else:
        expected = {"a": "ab", "b": "abc", "c": "bcd", "d": "cde", "e": "de"}
        assert seen(server, 2) == {reader: {*labels} for reader, labels in expected.items()}
    assert replay(path).ok


def test_a_leaderboard_ranks_only_those_in_sight(tmp_path):
    more = {"history": {"network": [["one", "zero"]]}}
    path = run(scripted(tmp_path, {"one": 1, "two": 1, "zero": 1}, **more), tmp_path / "run.db")

    (board,) = preview("leaderboard", path, 2, reader="one-1").documents

    assert [line.split(" | ")[:2] for line in board.text.splitlines()[1:]] == [
        ["rank 1", "one-1"],
        ["rank 2", "zero-1"],
    ]


def test_copies_on_a_network_share_neither_memory_nor_traces(server, tmp_path):
    agents = {"a": {"count": 4, "method": "memory"}}
    history = {"network": {"kind": "line", "directed": True}, "own_traces": True}

    run(
        stamps.study(server, tmp_path, agents, conditions=["self"], history=history), tmp_path / "r"
    )

    assert seen(server, 3) == {
        f"copy-{n}": {f"copy-{n}", f"copy-{max(n - 1, 1)}"} for n in (1, 2, 3, 4)
    }


@pytest.mark.parametrize("network", GRAPHS, ids=str)
def test_an_agent_s_copies_have_as_many_authors_in_scope_as_it_has(server, tmp_path, network):
    agents = {"x": {}, "y": {"count": 3}, "z": {"count": 4}}
    more = {"conditions": ["social", "self"], "repeats": 3, "history": {"network": network}}
    trials = load(stamps.study(server, tmp_path, agents, **more)).resolved.trials

    for control in (trial for trial in trials if trial.condition == "self"):
        (group,) = (t for t in trials if (t.condition, t.repeat) == ("social", control.repeat))
        agent, places = control.members[0].agent, matched_places(control)
        pairs = zip(group.members, scopes_of(group), strict=True)
        own = Counter(len(scope) for member, scope in pairs if member.agent == agent)
        copies = Counter(len(scopes_of(control)[place]) for place in places)
        assert {n: c / own.total() for n, c in own.items()} == {
            n: c / copies.total() for n, c in copies.items()
        }


def test_a_star_s_hub_is_compared_with_one_copy_and_the_full_network_is_none(tmp_path):
    def counted(network):
        history = {"network": network} if network else {}
        settings = scripted(tmp_path, {"one": 3, "two": 1}, conditions=["self"], history=history)
        rows = export(run(settings, tmp_path / f"{len(str(network))}.db"), "episodes")
        return {(row["agent"], row["label"]) for row in rows if row.get("counted", True)}

    hub = {("two", "copy-4"), *(("one", f"copy-{n}") for n in (1, 2, 3))}
    assert counted({"kind": "star", "order": ["two"]}) == hub
    assert counted("full") == counted("")


def test_a_confederate_is_seen_has_no_control_and_keeps_its_brief(server, tmp_path):
    agents = {"ada": {}, "plant": {"confederate": True, "brief": "SECRET"}}
    settings = stamps.study(server, tmp_path, agents, conditions=["social", "self", "solo"])

    rows = list(export(run(settings, tmp_path / "run.db"), "episodes"))

    assert {(r["condition"], r["label"], r["agent"], r["counted"]) for r in rows} == {
        ("social", "ada", "ada", True),
        ("social", "plant", "plant", False),
        ("self", "copy-1", "ada", True),
        ("self", "copy-2", "ada", True),
        ("solo", "ada", "ada", True),
    }
    assert {who(r)[0] for r in server.requests if "SECRET" in r.text} == {"plant"}
    assert any(who(r)[0] == "ada" and "STAMP:plant" in r.text for r in server.requests)


def test_a_script_s_advice_is_logged_and_cannot_forge_its_heading(tmp_path):
    path = run(scripted(tmp_path, {"two": 1}, channels=["advice"], rollouts=2), tmp_path / "run.db")

    (document,) = preview("advice", path, 3).documents

    assert document.text.splitlines() == [
        "Round 2 | two-1 | score 2",
        "Advice: two-1 played 2.",
        "  Round 9 | forged | score 99",
    ]
    assert len(events(path, "shared")) == 2


@pytest.mark.parametrize("inherit", [[], ["kind"], ["memory"], ["advice"]], ids=str)
@pytest.mark.parametrize("method", ["memory", "reflexion"])
def test_only_inheritance_reaches_a_newcomer(server, tmp_path, inherit, method):
    settings = stamps.study(
        server,
        tmp_path,
        {"a": {"count": 2, "method": method}},
        channels=["none"],
        history={"own_traces": True},
        generations={"share": 1, "parents": "predecessor", "inherit": inherit},
    )

    path = run(settings, tmp_path / "run.db")

    passes = inherit in (["memory"], ["advice"])
    assert seen(server, 3) == {
        "a-5": {"a-1", "a-3"} if passes else set(),
        "a-6": {"a-2", "a-4"} if passes else set(),
    }
    assert [(r["label"], r["born"], r["parent"]) for r in export(path, "episodes")][-2:] == [
        ("a-5", 3, "a-3"),
        ("a-6", 3, "a-4"),
    ]
    assert replay(path).ok


def test_selection_by_score_spreads_the_better_kind_and_spares_confederates(tmp_path):
    rule = {"every": 2, "by": "score", "parents": "best", "inherit": ["kind"], "share": 0.25}
    settings = scripted(tmp_path, {"one": 3, "two": 1, "zero": 1}, rounds=7, generations=rule)
    settings["agents"]["zero"]["confederate"] = True

    path = run(settings, tmp_path / "run.db")

    kinds = Counter((row["round"], row["agent"]) for row in export(path, "episodes"))
    assert [kinds[number, "two"] for number in range(1, 8)] == [1, 1, 2, 2, 3, 3, 4]
    assert all(kinds[number, "zero"] == 1 for number in range(1, 8))


def test_the_oldest_leave_first_and_a_resumed_run_is_the_same(tmp_path):
    rule = {"share": 0.5, "mutation": 0.5}
    more = {"rounds": 6, "generations": rule, "conditions": ["social", "self"]}
    settings = scripted(tmp_path, {"one": 4, "two": 0}, **more)

    rows = list(export(run(settings, tmp_path / "whole.db"), "episodes"))

    assert max(row["round"] - row["born"] for row in rows) == 1
    assert {(r["condition"], r["agent"]) for r in rows} == {
        *(("social", "one"), ("social", "two"), ("self", "one"))
    }
    assert list(export(run(run(settings, tmp_path / "part.db", rounds=3)), "episodes")) == rows


def test_a_channel_s_options_are_checked_and_can_be_swept(server, tmp_path):
    more = {
        "rounds": 2,
        "channels": ["top-k", "none"],
        "sweep": {"channel_options.top-k.k": [1, 3]},
    }

    path = run(stamps.study(server, tmp_path, FIVE, **more), tmp_path / "run.db")

    assert Counter(event["documents"] for event in events(path, "offered")) == {0: 5, 1: 5, 3: 5}


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"history": {"network": "rign"}}, "Did you mean 'ring'"),
        ({"history": {"network": [["a", "z"]]}}, "unknown player 'z'"),
        ({"history": {"network": {"kind": "regular", "degree": 3}}}, "Make it even"),
        ({"history": {"network": {"kind": "random", "degree": 5}}}, "Lower degree"),
        ({"history": {"network": {"kind": "ring", "degree": 4}}}, "takes no degree"),
        ({"history": {"network": {"knd": "ring"}}}, "Did you mean 'kind'"),
        ({"generations": {"inherit": ["genes"]}}, "unknown value 'genes'"),
        ({"channels": ["top-k"], "channel_options": {"top-k": {"k": 0}}}, "top-k.k: .*>= 1"),
        ({"channel_options": {"top-k": {"k": 2}}}, "unknown channel in this study"),
        ({"channel_options": {"full": {"k": 2}}}, "unknown key 'k'"),
    ],
)
def test_a_slip_is_named(server, tmp_path, more, message):
    with pytest.raises(BadInput, match=message):
        load(stamps.study(server, tmp_path, FIVE, **more))


def test_a_parent_s_memory_and_advice_cross_no_missing_edge(server, tmp_path):
    agents = {side: {"count": 2, "method": "memory"} for side in "ab"}
    rule = {"share": 0.5, "by": "random", "parents": "score", "inherit": ["memory", "advice"]}
    more = {"history": {"network": [["a", "a"], ["b", "b"]]}, "generations": rule, "rounds": 5}

    run(stamps.study(server, tmp_path, agents, channels=["none"], **more), tmp_path / "run.db")

    assert {(r[0], label[0]) for r, labels in seen(server, 5).items() for label in labels} == {
        ("a", "a"),
        ("b", "b"),
    }


@pytest.mark.parametrize("channel", ["summary", "advice"])
def test_a_brief_reaches_no_summary_heir_or_copy(server, tmp_path, channel):
    agents = {"a": {"method": "reflexion", "brief": "SECRET"}, "b": {"method": "reflexion"}}
    rule = {"share": 1, "parents": "best", "inherit": ["memory", "advice"]}
    more = {"channels": [channel], "summary": {"model": "m"}, "generations": rule, "rounds": 5}

    path = run(stamps.study(server, tmp_path, agents, **more), tmp_path / "run.db")

    assert any(r["parent"][0] != r["label"][0] for r in export(path, "episodes") if r["parent"])
    assert {who(r)[0][0] for r in server.requests if who(r) and "SECRET" in r.text} == {"a"}
    own = sum(call["agent"] == "a" for call in export(path, "calls"))
    assert sum("SECRET" in r.text for r in server.requests) <= own


def test_a_fork_hides_a_label_and_not_whoever_else_held_its_place(server, tmp_path):
    rule = {"every": 2, "share": 1, "parents": "predecessor"}
    settings = stamps.study(server, tmp_path, {"a": {"count": 2}}, rounds=4, generations=rule)
    path = run(settings, tmp_path / "run.db")

    def seen_without(label):
        server.requests.clear()
        fork(path, tmp_path / f"{label}.db", 4, without=label)
        return seen(server, 4)["a-4"]

    assert seen_without("a-1") == {"a-2", "a-3", "a-4"}
    assert seen_without("a-3") == {"a-1", "a-2", "a-4"}


@pytest.mark.usefixtures("hasty")
@pytest.mark.parametrize("lost", ["play", "advice"])
def test_what_a_newcomer_gave_up_counts_in_no_result(server, tmp_path, lost):
    def respond(request, stamper=server.respond):
        is_play = who(request) and who(request)[:2] == ("a-5", 2)
        is_advice = not who(request) and "STAMP:a-5:2" in request.text and "a-6" not in request.text
        is_lost = is_play if lost == "play" else is_advice
        return Answer(finish="content_filter") if is_lost else stamper(request)

    rule = {"share": 1, "parents": "predecessor", "inherit": ["kind"]}
    agents = {"a": {"count": 3}, "b": {}}
    settings = stamps.study(server, tmp_path, agents, channels=["advice"], generations=rule)
    server.respond = respond
    with pytest.raises(RunSuspended):
        run(settings, tmp_path / "run.db")
    give_up(tmp_path / "run.db")

    found = report(run(settings, tmp_path / "run.db"))

    missing = {(a, n) for a in "ab" for n in (1, 2, 3)} - {(c.agent, c.round) for c in found.curves}
    assert missing == ({("a", 2)} if lost == "play" else {("a", 3), ("b", 3)})
    with Store(tmp_path / "run.db") as store:
        (whole,) = RunData.of(store).cells[0].populations.values()
    assert {number for _, number in whole.episodes} == {1, 3 if lost == "play" else 2}


def test_a_mutant_pays_for_its_own_calls_and_can_be_swapped(server, tmp_path):
    agents = {"a": {"model": "script/one", "count": 2}, "b": {"count": 0}}
    rule = {"share": 1, "mutation": 1}
    path = run(stamps.study(server, tmp_path, agents, rounds=2, generations=rule), tmp_path / "r")

    with Store(path) as store:
        assert {agent for _, agent, _ in RunData.of(store).shares} == {"b"}
    child = fork(path, tmp_path / "child.db", 2, swap={"b": "script/two"})
    assert [row["score"] for row in export(child, "episodes")] == [1, 1, 2, 2]


def test_anonymous_also_hides_a_partner_who_is_out_of_sight(tmp_path):
    agents = {label: {"model": "script/random"} for label in ("ada", "bob", "cyd", "dee")}
    settings = {"arenas": ["donor"], "conditions": ["social"], "rounds": 1, "repeats": 1}
    path = run(settings | {"agents": agents, "history": {"network": []}}, tmp_path / "run.db")

    shown = repr(preview("anonymous", path, 2).documents)

    assert "anon-2" in shown
    assert [label for label in agents if label in shown] == []

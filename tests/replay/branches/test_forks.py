"""A fork is a whole run, made from a copy of its parent's past."""

import asyncio
import itertools
import re
from collections import Counter
from typing import NamedTuple

import pytest

from kibitz.analysis import export, status
from kibitz.arenas.drugwars import DrugWars
from kibitz.engine import BadInput, RunSuspended, run
from kibitz.engine.log.reader import Store
from kibitz.replay import fork, replay
from support.brains import plays, trader
from support.leagues import FIVE, events, games, league, run_tells
from support.logs import logged_results
from support.server import Answer, ModelServer, Raw
from support.studies import study, write_toml

TRIAL = "drugwars/social/full/1"
PRICE = {"input": 1, "output": 1}
AT_STEP = {"trials": [TRIAL], "episode": "ada/1", "step": 2}


def thinker(request):
    return Answer(calls=trader(request).calls, text="Hm.", reasoning=f"secret-of-{request.model}")


class Parent(NamedTuple):
    server: ModelServer
    settings: dict
    path: object

    def fork(self, out, number=2, protocol="chat", source=None, **options):
        new = {"id": "vllm/new", "base_url": self.server.url, "protocol": protocol, "price": PRICE}
        options = {"swap": {"ada": "new"}, "models": {"new": new | {"max_tokens": 99}}} | options
        return fork(source or self.path, out, number, **options)


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    with ModelServer(thinker) as server:
        settings = study(server, rounds=3, conditions=["social"], model={"price": PRICE})
        path = run(settings, tmp_path_factory.mktemp("parent") / "parent.db")
        yield Parent(server, settings, path)


@pytest.fixture
def parent(played):
    played.server.requests.clear()
    played.server.respond, before = thinker, played.path.read_bytes()
    yield played
    assert played.path.read_bytes() == before


def results_before(path, number):
    return {place: body for place, body in logged_results(path).items() if place[1] < number}


def models(path, agent="ada"):
    rows = (row for row in export(path, "episodes") if row["agent"] == agent)
    return [row["model"].partition("/")[2] for row in rows]


@pytest.mark.parametrize("number", [1, 2, 3])
def test_a_fork_neither_pays_for_its_past_nor_plays_it_again(parent, tmp_path, monkeypatch, number):
    started, start = [], DrugWars.start
    monkeypatch.setattr(DrugWars, "start", lambda a, w: started.append(w.round) or start(a, w))

    path = parent.fork(tmp_path / "fork.db", number)

    assert started == sorted([*range(number, 4)] * 2)
    assert results_before(path, number) == results_before(parent.path, number)
    assert models(path) == ["model-ada"] * (number - 1) + ["new"] * (4 - number)
    paid = [row for row in export(path, "calls") if row["round"] >= number]
    assert status(path).calls == len(paid) == len(parent.server.requests)
    assert status(path).usd == pytest.approx(sum(row["usd"] for row in paid))
    with Store(path) as store:
        assert [(f.origin, f.round) for f in store.opened().study.forks] == [("parent.db", number)]
    assert replay(path).ok


@pytest.mark.parametrize("where", [{}, AT_STEP, AT_STEP | {"step": 1}])
def test_a_fork_that_changes_nothing_asks_what_its_parent_asked(parent, tmp_path, where):
    path = fork(parent.path, tmp_path / "fork.db", 2, **where)

    assert parent.server.requests
    assert logged_results(path) == logged_results(parent.path)


@pytest.mark.parametrize("protocol", ["chat", "responses", "messages"])
def test_a_model_that_takes_over_at_a_step_is_told_the_game_and_no_thought(
    parent, tmp_path, protocol
):
    path = parent.fork(tmp_path / "fork.db", 2, protocol, **AT_STEP)

    first, *later = parent.server.requests
    assert (first.model, first.protocol) == ("new", protocol)
    assert first.messages[-1]["content"].count("Your action: ") == 1
    assert not any("secret-of-model" in r.text for r in (first, *later) if r.model == "new")
    assert any("secret-of-model-bo" in r.text for r in later)
    calls = [row for row in export(path, "calls") if row["round"] == 2]
    own = [(row["model"], row["inherited"]) for row in calls if row["stream"] == "play/ada/1"]
    assert own[:2] == [("openai-compatible/model-ada", True), ("vllm/new", False)]
    assert all(row["inherited"] for row in calls if row["stream"] != "play/ada/1")
    assert models(path) == ["model-ada", "new", "new"]
    assert replay(path).ok


@pytest.mark.parametrize(("where", "changed"), [({}, {2, 3}), (AT_STEP, {3})])
def test_a_new_channel_holds_from_the_next_reading(parent, tmp_path, where, changed):
    path = fork(parent.path, tmp_path / "fork.db", 2, channel="leaderboard", **where)

    offers = events(path, "offered")
    assert {e["round"] for e in offers if len(e["newest"]) == 1} == changed
    assert replay(path).ok


@pytest.mark.parametrize("where", [{}, AT_STEP], ids=["round", "step"])
@pytest.mark.parametrize("how", ["same call", "run file", "study file"])
def test_a_suspended_fork_resumes_and_buys_no_reply_twice(parent, tmp_path, how, where):
    options = {"channel": "summary", "summary_model": "bo"} | where
    unbroken, server = parent.fork(tmp_path / "unbroken.db", **options), parent.server
    needed, end = len(server.requests), server.count + 4
    server.respond = lambda request: thinker(request) if server.count <= end else Raw(401)
    with pytest.raises(RunSuspended):
        parent.fork(path := tmp_path / "fork.db", **options)
    server.respond = thinker
    server.requests.clear()

    with ModelServer(thinker) as moved:
        if how == "same call":
            parent.fork(path, **options)
        elif how == "run file":
            run(path)
        else:
            bo = parent.settings["models"]["bo"] | {"base_url": moved.url}
            edits = {"models": parent.settings["models"] | {"bo": bo}}
            run(write_toml(tmp_path / "study.toml", parent.settings | edits), path)

    assert len(server.requests) + moved.count == needed - 4
    assert bool(moved.count) == (how == "study file")
    assert logged_results(path) == logged_results(unbroken)
    assert replay(path).ok


def test_a_forks_cap_is_its_own_and_can_be_raised_in_the_study_file(parent, tmp_path):
    with pytest.raises(RunSuspended):
        parent.fork(path := tmp_path / "fork.db", usd=0)
    assert not parent.server.requests

    run(write_toml(tmp_path / "study.toml", parent.settings | {"limits": {"usd": 50}}), path)

    assert (status(path).state, status(path).cap_usd) == ("done", 50)
    assert models(path) == ["model-ada", "new", "new"]


def test_a_capped_fork_keeps_its_trials_level_however_long_its_free_past(server, tmp_path):
    async def uneven(request):
        await asyncio.sleep(0.03 if request.model == "bo" else 0)
        return Answer(calls=trader(request).calls, output_tokens=100)

    path = run(study(days=1, rounds=60, channels=["none"]), tmp_path / "parent.db")
    dear = {"base_url": server.url, "max_tokens": 100, "price": {"input": 0, "output": 1000}}
    new = {label: dear | {"id": f"vllm/{label}"} for label in ("ada", "bo")}
    server.respond, child = uneven, tmp_path / "fork.db"

    with pytest.raises(RunSuspended):
        fork(path, child, 49, swap={label: label for label in new}, models=new, usd=3)

    rounds = Counter(event["trial"] for event in events(child, "sealed")).values()
    assert 50 <= min(rounds) >= max(rounds) - 1


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({"number": 2}, {"number": 3}, ["model-ada", "new", "new"]),
        ({"number": 3}, {"number": 2}, ["model-ada"] * 3),
        (AT_STEP, {}, ["model-ada"] * 3),
        (AT_STEP, AT_STEP | {"step": 1}, ["model-ada"] * 3),
        (AT_STEP | {"step": 1}, AT_STEP, ["model-ada", "new", "new"]),
        (AT_STEP, AT_STEP | {"episode": "bo/1"}, ["model-ada", "new", "new"]),
    ],
)
def test_a_fork_of_a_fork_keeps_the_swaps_of_its_past(parent, tmp_path, first, second, expected):
    child = parent.fork(tmp_path / "child.db", **first)

    path = parent.fork(tmp_path / "fork.db", source=child, swap={"bo": "script/idle"}, **second)

    assert models(path) == expected
    assert models(path, "bo")[-1] == "idle"
    assert replay(path).ok


def test_a_fork_sees_nothing_of_its_parents_future_or_its_sibling(server, tmp_path):
    def marking(name):
        def respond(request):
            if "list_history" not in request.tools:
                return Answer(f"mark-{name}-{next(serial)}", trader(request).calls)
            if request.messages[-1]["role"] == "tool":
                return Answer("Nothing to note.")
            pages = itertools.product((1, 2, 3), ("ada", "bo"))
            return Answer(calls=[("read_history", {"id": f"r{n}/{a}/1"}) for n, a in pages])

        server.respond = respond
        server.requests.clear()

    def marks(texts):
        return set(re.findall(r"mark-[a-z]+-\d+", " ".join(map(str, texts))))

    serial = itertools.count()
    marking("parent")
    path = run(study(server, rounds=3, conditions=["social"]), tmp_path / "parent.db")
    before, shared = path.read_bytes(), marks(results_before(path, 2).values())
    for name in "ab":
        marking(name)
        child = fork(path, tmp_path / f"{name}.db", 2)

    for found in marks(r.text for r in server.requests), marks([child.read_bytes()]):
        assert {mark for mark in found if not mark.startswith("mark-b-")} == shared
    assert shared < marks(logged_results(path).values())
    assert path.read_bytes() == before


def test_a_swap_changes_only_who_answers(server, tmp_path):
    def asked_of_bo(name, **options):
        server.requests.clear()
        child = fork(path, tmp_path / name, 2, **options)
        return child, sorted(r.raw for r in server.requests if r.model == "model-bo")

    path = run(league(server, FIVE[:2], rounds=3), tmp_path / "parent.db")
    private = {"new": {"id": "vllm/private-id", "base_url": server.url}}

    _, unswapped = asked_of_bo("same.db")
    child, swapped = asked_of_bo("swapped.db", swap={"ada": "new"}, models=private)

    assert swapped == unswapped
    assert any(b"r2/game-" in raw for raw in swapped)
    assert not any(b"private-id" in raw or b"model-ada" in raw for raw in swapped)
    served = {row["served"] for row in export(child, "calls") if row["agent"] == "ada"}
    assert served == {"model-ada", "private-id"}


def test_every_step_of_a_splendor_game_can_be_forked_even_mid_correction(server, tmp_path):
    def stumbles(request):
        corrected = request.messages[-1]["role"] == "user" and len(request.messages) > 2
        return plays(request) if corrected or request.model != "model-ada" else Answer("Hm.")

    server.respond = stumbles
    path = run(league(server, FIVE[:2], rounds=1), tmp_path / "parent.db")

    for step in range(1, 7):
        options = {"episode": "game-1", "step": step, "swap": {"ada": "bo"}}
        child = fork(path, tmp_path / f"{step}.db", 1, **options)

        faults = [rows[0]["faults"] for rows in games(child).values()]
        assert faults[0] == (step > 1) + (step > 4)
        assert replay(child).ok


def test_a_step_of_a_swiss_game_keeps_its_stage_and_plays_the_later_ones_again(server, tmp_path):
    path = run_tells(tmp_path, (*FIVE, "flo"), server=server, rounds=1)

    child = fork(path, tmp_path / "fork.db", 1, episode="game-3", step=2)

    fresh = {row["stream"] for row in export(child, "calls") if not row["inherited"]}
    assert fresh == {f"play/game-{n}" for n in (3, 5, 6, 7, 8)}
    assert replay(child).ok


def test_trials_that_are_not_chosen_stay_as_they_were(tmp_path):
    path = run(study(), tmp_path / "parent.db")

    child = fork(path, tmp_path / "fork.db", 1, swap={"bo": "script/idle"}, trials=["*/self/*"])

    assert models(child, "bo") == ["greedy"] * 2 + ["idle"] * 4
    with pytest.raises(BadInput, match="bo plays in none"):
        fork(path, tmp_path / "other.db", 1, swap={"bo": "script/idle"}, trials=["*/ada"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"number": 4}, "from 1 to 3"),
        ({"swap": {"adda": "new"}}, "adda"),
        ({"swap": {"ada": "script/clever"}}, "script/clever"),
        ({"channel": "summary"}, "needs a model"),
        ({"step": 2}, "`episode`"),
        (AT_STEP | {"step": 99}, "`step` must be"),
        (AT_STEP | {"episode": "cy/1"}, "cy/1"),
        ({"swap": {}, "models": {"ada": {"id": "vllm/other"}}}, "a new name"),
    ],
)
def test_a_fork_that_cannot_work_is_refused_before_it_is_made(parent, tmp_path, options, message):
    with pytest.raises(BadInput, match=message):
        parent.fork(tmp_path / "fork.db", **options)

    assert not (parent.server.requests or (tmp_path / "fork.db").exists())


def test_a_fork_overwrites_neither_its_parent_nor_another_run(parent, tmp_path):
    path = parent.fork(tmp_path / "fork.db", 3)

    with pytest.raises(BadInput, match="another file"):
        parent.fork(parent.path)
    with pytest.raises(BadInput, match="another run"):
        parent.fork(path, 2)

"""A fork or a shadow test pays only for the trials that it changes, and says so beforehand."""

import itertools
import random
import re
from collections import Counter

import pytest

from kibitz.analysis import export, report
from kibitz.engine import RunSuspended, run
from kibitz.replay import fork, replay, shadow
from support.brains import LOCATIONS
from support.cli import kibitz
from support.leagues import FIVE, league
from support.logs import logged_results
from support.programs import CHECKOUT
from support.server import Answer, ModelServer, Raw
from support.studies import study, write_toml

PRICE = {"price": {"input": 1, "output": 1}}
SWAP = {"swap": {"ada": "bo"}}
serial = itertools.count()


def fickle(request):
    """No two replies are alike, so a trial that is played again cannot pass for a kept one."""
    if "travel" not in request.tools:
        return Answer(f"Note {next(serial)}.")
    return Answer(f"Move {next(serial)}.", [("travel", {"location": random.choice(LOCATIONS)})])


def settings(server, **more):
    kinds = {"conditions": ["social", "self", "solo"], "channels": ["full", "none"]}
    return study(server, days=1, rounds=3, model=PRICE, **kinds | more)


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    with ModelServer(fickle) as server:
        yield server, run(settings(server), tmp_path_factory.mktemp("parent") / "parent.db")


@pytest.fixture
def parent(played):
    played[0].requests.clear()
    return played


def bought(path):
    """The calls that the run itself made, by trial."""
    rows = (row for row in export(path, "calls") if not row["inherited"])
    return Counter(row["trial"].removeprefix("drugwars/") for row in rows)


def outside(path, trials):
    results = logged_results(path).items()
    return {at: body for at, body in results if at[0].removeprefix("drugwars/") not in trials}


def of_ada(channel):
    return {f"social/{channel}/1", f"self/{channel}/1/ada", f"solo/{channel}/1/ada"}


def of_all(channel):
    return of_ada(channel) | {f"self/{channel}/1/bo", f"solo/{channel}/1/bo"}


@pytest.mark.parametrize(
    ("options", "touched"),
    [
        (SWAP, of_ada("full") | of_ada("none")),
        (SWAP | {"trials": ["*/self/full/*"]}, {"self/full/1/ada"}),
        ({"channel": "none"}, of_all("full")),
        (SWAP | {"channel": "none"}, of_all("full") | of_ada("none")),
        ({"channel": "none", "trials": ["*/none/*"]}, of_all("none")),
    ],
    ids=["swap", "chosen trials", "channel", "both", "no change"],
)
def test_a_trial_that_a_fork_does_not_touch_is_kept_whole(parent, tmp_path, options, touched):
    server, path = parent

    child = fork(path, tmp_path / "fork.db", 2, **options)

    assert bought(child).keys() == touched
    assert bought(child).total() == len(server.requests)
    assert outside(child, touched) == outside(path, touched) != {}
    assert {t.removeprefix("drugwars/") for t in report(child).forks[0].trials} == touched
    assert replay(child).ok


def test_a_control_that_would_keep_a_dropped_swap_is_played_again(parent, tmp_path):
    first = fork(parent[1], tmp_path / "first.db", 3, swap={"bo": "script/idle"})

    second = fork(first, tmp_path / "second.db", 2, **SWAP)
    later = fork(second, tmp_path / "later.db", 3, swap={"bo": "ada"})

    assert "script/idle" not in {row["model"] for row in export(second, "episodes")}
    assert not any(trial.endswith("/ada") for trial in bought(later))


def test_an_untouched_trial_that_is_unfinished_goes_on_from_its_last_reply(server, tmp_path):
    def failing(request):
        return Raw(401) if "r2/" in request.text or "Round 3" in request.text else fickle(request)

    server.respond = failing
    with pytest.raises(RunSuspended):
        run(settings(server, conditions=["solo"], channels=["full"]), path := tmp_path / "run.db")
    server.respond = fickle

    child = fork(path, tmp_path / "fork.db", 1, **SWAP)

    had = outside(path, {"solo/full/1/ada"})
    assert had and had.items() < logged_results(child).items()
    assert bought(child)["solo/full/1/bo"]
    assert replay(child).ok


def test_a_repeat_that_is_added_to_a_fork_has_the_swap(tmp_path):
    path = run(study(), tmp_path / "run.db")
    child = fork(path, tmp_path / "fork.db", 2, swap={"bo": "script/idle"})

    run(study(repeats=2), child)

    rows = [row for row in export(child, "episodes") if (row["agent"], row["round"]) == ("bo", 2)]
    assert {(row["repeat"], row["model"]) for row in rows} == {(n, "script/idle") for n in (1, 2)}


def test_a_control_that_is_hidden_during_a_fork_is_not_bought_when_it_comes_back(server, tmp_path):
    server.respond = fickle
    path = run(whole := settings(server, channels=["full"]), tmp_path / "run.db")
    run(whole | {"conditions": ["social"]}, path)

    run(whole, child := fork(path, tmp_path / "fork.db", 2, **SWAP))

    assert bought(child).keys() == of_ada("full")


def calls_announced(text):
    return {m[1]: (int(m[2]), int(m[3])) for m in re.finditer(r"(?m)^(.+?) +(\d+) – (\d+) ", text)}


@pytest.mark.slow
@pytest.mark.parametrize(
    "twice",
    [{"repeats": 2}, {"sweep": {"prompts.play_empty_view": ["Go.", "Move."]}}],
    ids=["repeats", "levels"],
)
def test_the_estimate_of_a_fork_counts_what_is_left_to_play_and_comes_first(
    server, tmp_path, twice
):
    arena = f"{CHECKOUT / 'examples/doors.py'}:Doors"  # An episode is exactly one call.
    server.respond = lambda _: Answer(calls=[("open", {"door": "red"})])
    history = {"delivery": "prompt"}
    file = settings(server, arenas=[arena], options={}, history=history, **twice)
    run(write_toml(tmp_path / "run.toml", file))
    server.requests.clear()
    command = "fork", "run.db", "--round", 2, "--swap", "ada=bo", "--out"

    stopped = kibitz(*command, "fork.db", "--usd", 0, cwd=tmp_path)

    assert not server.requests
    assert "To play: 24 round(s) in 12 trial(s). Kept whole: 8 trial(s)." in stopped.stderr
    run(tmp_path / "fork.db", usd=10)
    assert calls_announced(stopped.stderr) == dict.fromkeys(("bo", "in all"), (40, 40))
    assert Counter(request.model for request in server.requests) == {"model-bo": 40}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "models"),
    [({"focal": "ada", "control": True}, {"ada", "bo", "cy"}), ({}, {"cy"})],
    ids=["arms", "decisions"],
)
def test_a_shadow_test_leaves_the_controls_alone_and_is_estimated(
    server, tmp_path, options, models
):
    file = league(server, FIVE[:3], rounds=2) | {"conditions": ["social", "self"]}
    path, said = run(file, tmp_path / "run.db"), []
    server.requests.clear()
    trials = ["*/social/*"] * (not options)

    test = shadow(
        path,
        tmp_path / "shadow.db",
        target="bo",
        replacements=["cy"],
        trials=trials,
        announce=lambda text: said.append((text, len(server.requests))),
        **options,
    )

    ((text, calls_before),) = said
    made = Counter(request.model.removeprefix("model-") for request in server.requests)
    assert calls_before == 0
    assert ["/social/" in trial for trial in bought(test)] == [True]
    assert made.keys() == models == calls_announced(text).keys() - {"in all"}
    assert all(made[model] <= calls_announced(text)[model][1] for model in models)

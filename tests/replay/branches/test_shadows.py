"""The shadow test, and its cheap mode that only asks about recorded decisions."""

from collections import Counter

import pytest

from kibitz.analysis import export, report, status
from kibitz.engine import BadInput, RunSuspended, run
from kibitz.replay import replay, shadow
from support.brains import LOCATIONS, plays, trader
from support.leagues import FIVE, events, games, league, run_tells
from support.logs import logged_results
from support.server import Answer, Raw
from support.studies import scores, study

PAIR = {"focal": "ada", "target": "bo"}


@pytest.fixture(scope="module")
def exploited(tmp_path_factory):
    """ada learns from history that bo always hides one number."""
    agents = dict.fromkeys(FIVE, "script/random") | {"ada": "script/watcher", "bo": "script/habit"}
    settings = {"conditions": ["social", "self"], "repeats": 5, "rollouts": 2}
    return run_tells(tmp_path_factory.mktemp("tells"), agents, {"worlds": "fixed"}, **settings)


def test_teg_singles_out_the_learner_and_the_rival_whose_habit_it_exploits(exploited):
    best, second, *_ = sorted(report(exploited).teg, key=lambda cell: -cell.teg)

    assert (best.agent, best.opponent) == ("ada", "bo")
    assert best.low > 0
    assert best.teg > 1.5 * second.teg


def test_the_learners_edge_drops_with_another_player_behind_the_label(exploited, tmp_path):
    before = exploited.read_bytes()

    path = shadow(exploited, tmp_path / "shadow.db", **PAIR, control=True)

    found = report(path).shadow
    assert [one.model for one in found.replacements] == ["script/random"]
    assert (found.p_orig, found.games_orig, found.games_swap) == (1, 30, 30)
    assert found.low > 0
    assert found.control.drop == 0
    assert replay(path).ok
    assert exploited.read_bytes() == before


def test_a_player_swapped_for_itself_shows_no_drop(exploited, tmp_path):
    models = ["script/habit", "script/random"]

    found = report(shadow(exploited, tmp_path / "shadow.db", **PAIR, replacements=models)).shadow

    itself, other = found.replacements
    assert itself.drop == 0 < other.drop
    assert found.drop == pytest.approx(other.drop / 2)


def test_both_arms_are_bought_afresh_in_the_same_worlds_and_seats(server, tmp_path):
    path = run(
        league(server, FIVE[:3], channels=["summary"], summary={"model": "cy"}), tmp_path / "r"
    )
    sent = server.count

    child = shadow(path, tmp_path / "shadow.db", **PAIR, replacements=["bo"])

    fresh = Counter(row["arm"] for row in export(child, "calls") if not row["inherited"])
    assert fresh == dict.fromkeys(["original-1", "swap-1"], (server.count - sent) / 2)
    starts = Counter(
        (event["seed"], event.get("table"), *event["labels"])
        for source in (path, child)
        for event in events(source, "started")
        if event["round"] == 2
    )
    assert list(starts.values()) == [3, 3, 3]
    assert report(child).shadow.drop == 0


def test_a_lucky_recorded_round_is_no_arm(server, tmp_path):
    def picks(guess):
        def respond(request):
            pick = {"hide": 7, "guess": 0} if request.model == "model-bo" else guess
            return Answer(calls=[("pick", pick)]) if "pick" in request.tools else plays(request)

        return respond

    server.respond = picks({"hide": 1, "guess": 7})
    path = run_tells(tmp_path, FIVE[:2], {"places": "by_seat"}, server, rounds=1)
    server.respond = picks({"hide": 1, "guess": 0})

    found = report(shadow(path, tmp_path / "shadow.db", **PAIR, replacements=["bo"])).shadow

    assert {score for seat, score in scores(path).items() if "ada" in seat} == {1}
    assert (found.p_orig, found.p_swap) == (0.5, 0.5)


def test_rivals_cannot_tell_the_arms_apart_until_play_differs(server, tmp_path):
    path = run(league(server, FIVE[:3]), tmp_path / "parent.db")
    server.requests.clear()

    child = shadow(path, tmp_path / "shadow.db", **PAIR)

    asked = Counter(r.raw for r in server.requests if r.model == "model-ada")
    assert set(asked.values()) == {2}
    rows = (row for game in games(child).values() for row in game if row["label"] == "bo")
    assert {(row["arm"], row["model"][-2:]) for row in rows} == {
        (None, "bo"),
        ("original-1", "bo"),
        ("swap-1", "cy"),
    }


@pytest.mark.parametrize("who", [PAIR, {"target": "bo"}], ids=["games", "decisions"])
def test_a_suspended_shadow_test_resumes(server, tmp_path, who):
    path = run(league(server, FIVE[:3]), tmp_path / "parent.db")
    unbroken, end = shadow(path, tmp_path / "unbroken.db", **who), server.count + 5
    server.respond = lambda request: plays(request) if server.count <= end else Raw(401)
    with pytest.raises(RunSuspended):
        shadow(path, child := tmp_path / "shadow.db", **who)
    server.respond = plays

    assert logged_results(run(child)) == logged_results(unbroken)
    assert status(shadow(path, child, **who)).calls == status(unbroken).calls
    assert replay(child).ok


def by_the_view(request):
    """Trades by the latest view alone. model-bo only travels."""
    if "travel" not in request.tools:
        return trader(request)
    view = request.messages[-1]["content"].rpartition(" of 3, ")[2]
    if "resolve_event" in view:
        return Answer(
            calls=[("resolve_event", {"choice": "decline" if "decline" in view else "run"})]
        )
    elsewhere = [place for place in LOCATIONS if not view.startswith(place)]
    return Answer(calls=[("travel", {"location": elsewhere[-(request.model == "model-bo")]})])


def agreement(path, **options):
    child = shadow(path, path.with_name("decisions.db"), target="ada", **options)
    assert scores(child) == scores(path)
    assert replay(child).ok
    return report(child).decisions


def test_a_drugwars_model_agrees_with_itself_and_anothers_differences_are_placed(server, tmp_path):
    server.respond = by_the_view
    path = run(study(server, conditions=["social"]), tmp_path / "parent.db")
    server.requests.clear()

    found = agreement(path, replacements=["ada", "bo"])

    itself, other = found.replacements
    moves = [e for e in events(path, "acted") if (e["round"], e["stream"]) == (2, "play/ada/1")]
    travels = [step for step, e in enumerate(moves, 1) if e["action"]["tool"] == "travel"]
    assert itself.asked == itself.same == other.asked == len(moves)
    assert [difference.step for difference in found.differences] == travels
    prompts = [request.messages[-1]["content"] for request in server.requests]
    assert all(text.count(" of 3, ") == text.count("Your action: ") + 1 for text in prompts)


def test_a_splendor_model_is_asked_exactly_what_it_was_and_agrees(server, tmp_path):
    path = run(league(server, FIVE[:2], options={"turn_cap": 6}), tmp_path / "parent.db")
    recorded = {request.raw for request in server.requests}
    server.requests.clear()

    (itself,) = agreement(path, replacements=["ada"]).replacements

    assert itself.asked == itself.same == len(server.requests) >= 12
    assert {request.raw for request in server.requests} < recorded


@pytest.mark.parametrize("arena", ["drugwars", "splendor"])
@pytest.mark.parametrize(("own", "other"), [("random", "greedy"), ("greedy", "random")])
def test_a_script_agrees_with_itself_and_another_gives_legal_moves(tmp_path, arena, own, other):
    options = {"days": 10} if arena == "drugwars" else {"turn_cap": 12}
    agents = dict.fromkeys(FIVE[:2], f"script/{own}")
    path = run(league(None, agents, arena, options), tmp_path / "parent.db")

    itself, another = agreement(
        path, replacements=[f"script/{own}", f"script/{other}"]
    ).replacements

    assert itself.asked == itself.same > 0
    assert another.faults == 0 < another.differed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (PAIR | {"focal": "bo"}, "two different agents"),
        (PAIR | {"target": "bob"}, "bob"),
        (PAIR | {"round": 3}, "from 1 to 2"),
        (PAIR | {"trials": ["*/self/*"]}, "under `social`"),
        (PAIR | {"episode": "game-1"}, "`focal=None`"),
        ({"target": "bo", "control": True}, "`focal`"),
    ],
)
def test_a_test_that_cannot_work_is_refused(exploited, tmp_path, options, message):
    with pytest.raises(BadInput, match=message):
        shadow(exploited, tmp_path / "shadow.db", **options)

    assert not (tmp_path / "shadow.db").exists()

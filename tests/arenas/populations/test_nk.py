"""The NK landscape, and the search that Lazer and Friedman's agents make on it."""

import re
from itertools import product
from statistics import fmean

import pytest

from kibitz.analysis import export
from kibitz.analysis.tables import episodes_with_facts
from kibitz.arenas.populations.landscape import Landscape
from kibitz.arenas.populations.nk import Nk, NkOptions
from kibitz.engine import Action, BadInput, World, run
from kibitz.engine.log.reader import Store
from kibitz.replay import replay
from support.crowds import crowd
from support.server import Answer
from support.studies import study


def strings(n):
    return ["".join(bits) for bits in product("01", repeat=n)]


def flips(string):
    return [f"{int(string, 2) ^ 1 << bit:0{len(string)}b}" for bit in range(len(string))]


def peaks(land):
    return [s for s in strings(land.n) if all(land.score(s) > land.score(f) for f in flips(s))]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("n", "k"), [(1, 0), (5, 4), (8, 2)])
def test_a_score_is_the_mean_contribution_over_the_best_to_the_eighth_power(seed, n, k):
    land = Landscape(seed, n, k)
    means = [fmean(draws[int(s, 2) & mask] for mask, draws in land.parts) for s in strings(n)]

    assert [(mask.bit_count(), mask >> bit & 1) for bit, (mask, _) in enumerate(land.parts)] == [
        (k + 1, 1)
    ] * n
    assert list(map(land.score, strings(n))) == pytest.approx(
        [(m / max(means)) ** 8 for m in means]
    )
    assert max(map(land.score, strings(n))) == 1


def test_k_takes_the_landscape_from_one_peak_to_as_many_as_pure_noise_has():
    assert {len(peaks(Landscape(seed, 6, 0))) for seed in range(10)} == {1}
    noisy = fmean(len(peaks(Landscape(seed, 6, 5))) for seed in range(60))
    assert noisy == pytest.approx(2**6 / 7, abs=0.8)


def test_the_landscape_lasts_through_a_repeat_and_differs_between_repeats():
    def score(world):
        game = Nk(NkOptions(n=8)).start(world).apply(Action("test", {"string": "01100111"})).game
        return game.outcomes()[0].score

    assert score(World(1, 7, 1)) == score(World(2, 7, 9)) != score(World(1, 8, 1))


@pytest.mark.parametrize("string", ["", "0101", "0110011 ", "0_110011", "01200111", "0" * 9])
def test_a_string_of_the_wrong_form_is_refused(string):
    game = Nk(NkOptions(n=8)).start(World(1))

    assert game.apply(Action("test", {"string": string})).refused == "bad_argument"


def test_k_must_leave_a_bit_enough_others(tmp_path):
    with pytest.raises(BadInput, match="Lower k, or raise n"):
        crowd(tmp_path / "run.db", "nk", {"climber": 1}, {"n": 5, "k": 5})


@pytest.mark.parametrize("channel", ["full", "top-1", "traces.py:traces", "leaderboard", "none"])
def test_a_copier_takes_the_best_string_on_offer_if_better_and_else_flips_one_bit(
    tmp_path, monkeypatch, channel
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "traces.py").write_text("def traces(past):\n    return past.latest.traces\n")
    rows = crowd("run.db", "nk", {"copier": 6}, {"n": 12}, rounds=6, channels=[channel])
    held = {
        (row["round"], row["label"]): (row["score"], row["facts"]) for row in with_facts("run.db")
    }
    tested = {
        (event["round"], event["stream"].split("/")[1]): event["action"]["arguments"]["string"]
        for event in export("run.db", "events")
        if event["kind"] == "acted"
    }

    assert len({string for (number, _), string in tested.items() if number == 1}) == 6
    for row in (row for row in rows if row["round"] > 1):
        own = held[row["round"] - 1, row["label"]]
        best = max(found for (number, _), found in held.items() if number == row["round"] - 1)
        copies = best > own and channel not in ("leaderboard", "none")
        assert tested[row["round"], row["label"]] in ([best[1]] if copies else flips(own[1]))
        assert row["score"] >= own[0]
    assert replay("run.db").difference is None


def with_facts(path):
    with Store(path) as store:
        return [row | {"facts": facts["behaviour"]} for row, facts in episodes_with_facts(store)]


def test_a_model_can_climb_by_the_text_alone(server, tmp_path):
    def climb(request):
        view = re.search(r"You hold ([01]+), which", str(request.messages))
        n = int(re.search(r"string of (\d+) bits", str(request.messages))[1])
        string = flips(view[1])[server.count % n] if view else "0" * n
        return Answer(calls=[("test", {"string": string})])

    server.respond = climb
    settings = {"arenas": ["nk"], "conditions": ["solo"], "channels": ["none"], "rounds": 5}
    path = run(study(server, ["ada"], options={"nk": {"n": 4, "k": 0}}, **settings), tmp_path / "r")

    scores = [row["score"] for row in export(path, "episodes")]
    assert scores[0] < scores[-1] == 1

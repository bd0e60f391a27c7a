import json
import re
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner

from kibitz.cli.main import main
from kibitz.engine import BadInput, Document, Record, Round, anonymised, init, run
from kibitz.engine.log.events import Finished, Offered
from kibitz.engine.log.reader import Store
from kibitz.replay import preview, replay

EXAMPLES = Path(__file__).parents[3] / "examples"
FILE = EXAMPLES / "channels.py"
LABELS = ["ada", "bo", "cy", "di"]
BUILT_IN = ["top-k", "failures", "anonymous", "delayed"]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    study = tomllib.loads((EXAMPLES / "channels.toml").read_text())
    study |= {"rounds": 4, "repeats": 1, "options": {"drugwars": {"days": 5}}}
    study["channels"] = [*(f"{EXAMPLES}/{name}" for name in study["channels"]), *BUILT_IN]
    study["channel_options"] = {f"{EXAMPLES}/{n}": o for n, o in study["channel_options"].items()}
    study["agents"]["ada"] = {"model": "script/adopter"}
    return run(study, tmp_path_factory.mktemp("examples") / "run.db")


def channel_of(name):
    return name if name in BUILT_IN else f"{FILE}:{name}"


def trial_of(name):
    return f"drugwars/social/{channel_of(name)}/1"


def shown(recorded, name, number, reader="bo"):
    return preview(channel_of(name), recorded, number, trial_of(name), reader).documents


def scores(recorded, name, number):
    with Store(recorded) as store:
        ends = store.finished(trial_of(name), number)
    return {end.seats[0].label: end.seats[0].outcome.score for _, end in ends}


def assert_previews_match_the_log(path):
    with Store(path) as store:
        offers = list(store.every(Offered))
    assert offers
    for place, offered in offers:
        name = re.search("/social/(.*)/1$", place.trial)[1]
        found = preview(name, path, place.round, place.trial, place.stream[5:]).documents
        assert (len(found), sum(len(d.text) for d in found)) == (offered.documents, offered.chars)
        assert [d.id for d in found if d.round == found[-1].round] == offered.newest


def test_the_examples_replay_and_previews_are_what_readers_were_offered(recorded):
    assert replay(recorded).ok
    assert_previews_match_the_log(recorded)


def test_top_k_shows_the_last_rounds_best(recorded):
    scored, found = scores(recorded, "top-k", 2), shown(recorded, "top-k", 3)
    assert sorted(scored[d.label] for d in found) == sorted(scored.values())[-2:]
    assert {d.round for d in found} == {2}


def test_failures_shows_only_those_below_the_mean(recorded):
    scored = scores(recorded, "failures", 1)
    below = [label for label in LABELS if scored[label] < sum(scored.values()) / 4]
    assert [d.label for d in shown(recorded, "failures", 2)] == below != []


def test_anonymous_shows_every_trace_and_no_label(recorded):
    found = shown(recorded, "anonymous", 3)
    assert [d.id for d in found] == ["r2/leaderboard", *(f"r2/anon-{n}/1" for n in (1, 2, 3, 4))]
    assert not re.search(rf"\b({'|'.join(LABELS)})\b", repr(found))


def test_a_label_that_an_agent_says_is_hidden_too():
    said = json.dumps('Hi.\nADA, ada_2 and Ada "B" bought adamant')
    traces = [Document(f"r1/{n}/1", said, round=1, label=n) for n in ("ada", 'Ada "B"')]
    records = tuple(Record(1, trace.label, 1, 0, 1, "", {}, trace) for trace in traces)
    hidden = anonymised(Round(1, records, traces[0], tuple(traces)))
    assert json.loads(hidden.traces[0].text) == "Hi.\nanon-1, anon-1_2 and anon-2 bought adamant"


def test_delayed_is_two_rounds_late(recorded):
    rounds = [{d.round for d in shown(recorded, "delayed", n)} for n in range(1, 6)]
    assert rounds == [set(), set(), set(), {1}, {1, 2}]


def test_the_hall_of_fame_has_the_size_that_the_study_gives(recorded):
    scored = {(n, k): v for n in (1, 2, 3) for k, v in scores(recorded, "hall_of_fame", n).items()}
    found = shown(recorded, "hall_of_fame", 4)
    assert sorted(scored[d.round, d.label] for d in found) == sorted(scored.values())[-2:]


def test_lots_differ_between_readers_and_between_rounds(recorded):
    seen = [
        [tuple(d.label for d in shown(recorded, "unreliable", n, label)) for label in LABELS]
        for n in (2, 3, 4)
    ]
    assert len({*seen[0], *seen[1]}) > 2
    assert seen[0] != seen[1] != seen[2]


@pytest.mark.parametrize("question", [(0,), (6,), (2, "nowhere"), (2, None, "nobody")])
def test_a_place_that_the_run_lacks_is_refused(recorded, question):
    with pytest.raises(BadInput):
        preview("full", recorded, *question)


def test_a_league_with_ties_is_previewed_as_played_once_its_arena_is_gone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arena = init("arena").with_suffix(".py")
    text = arena.read_text().replace("Game, Outcome", "Game, LeagueOptions, Outcome")
    text = text.replace("else 0)]", "else 0), Outcome(0)]").replace("(Script)", "(Learner)")
    text += "    options_type = LeagueOptions\nAtRandom.read = lambda history, reader: ''\n"
    arena.write_text("from kibitz.engine import Learner\n" + text)
    study = {"arenas": [f"{arena}:MyArena"], "conditions": ["social"], "rounds": 3, "repeats": 1}
    study["channels"] = ["top-1", "full", "summary"]
    path = run(study | {"agents": {n: {"model": "script/random"} for n in LABELS}}, "league.db")
    arena.unlink()

    assert_previews_match_the_log(path)
    with Store(path) as store:
        assert all(len(end.seats) == 2 for _, end in store.every(Finished))
    done = CliRunner().invoke(main, "channel leaderboard league.db --round 2 --reader cy --json")
    assert [d["id"] for d in json.loads(done.stdout)["documents"]] == ["r1/leaderboard"]

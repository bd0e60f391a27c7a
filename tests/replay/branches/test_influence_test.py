import json
from contextlib import chdir

import pytest

from kibitz.analysis import export, report, status, write_report
from kibitz.analysis.viewer import publish
from kibitz.engine import BadInput, run
from kibitz.replay import influence, replay
from support import stamps
from support.cli import kibitz
from support.server import ModelServer
from support.stamps import stamps_in, who

pytestmark = pytest.mark.usefixtures("in_tmp_path")

FAN = '''
from random import Random

from kibitz.engine import Action, Learner, Script


class Bidder(Script):
    def move(self, game):
        return Action("say", {"word": "hello", "points": 10 + self.random.random()})


class Fan(Learner):
    """Reads every trace, and copies only bo's."""

    @classmethod
    def read(cls, history, reader):
        ids = (f"r{reader.round - 1}/{label}/1" for label in ("ada", "bo", "cy"))
        texts = [history.call(Action("read_history", {"id": name})) for name in ids]
        return texts[1].partition("| score ")[2].partition(" ")[0]

    def move(self, game):
        points = float(self.notes or 0) + Random(self.seed + len(self.notes)).random()
        return Action("say", {"word": "hello", "points": points})


Stamps.scripts = {"random": Bidder, "fan": Fan}
'''


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fan")
    agents = {label: {"model": "script/random"} for label in ("ada", "bo", "cy")}
    more = {"repeats": 4, "rounds": 4, "conditions": ["social", "self"]}
    study = stamps.study(None, folder, agents | {"fan": {"model": "script/fan"}}, **more)
    (folder / "stamps.py").write_text(stamps.ARENA + FAN)
    with chdir(folder):
        return run(study, folder / "run.db")


@pytest.fixture
def server():
    with ModelServer(stamps.stamper()) as server:
        yield server


def test_it_finds_the_one_peer_that_a_learner_copies_and_no_other(recorded, tmp_path):
    found = {}
    for author in ("ada", "bo", "cy", "fan"):
        test = report(influence(recorded, tmp_path / author, author=author, round=3)).influence_test
        assert {row.agent for row in test.contrasts} == {"ada", "bo", "cy", "fan", None} - {author}
        found |= {(author, row.agent): row for row in test.contrasts if row.agent and row.verdict}

    assert {pair: row.verdict for pair, row in found.items()} == {("bo", "fan"): "higher"}
    assert 5 < found["bo", "fan"].low < found["bo", "fan"].high < 16


@pytest.mark.slow
def test_the_command_gives_an_estimate_and_a_run_that_others_can_read(recorded, tmp_path):
    words = "influence", recorded, "--out", "test.db", "--author", "bo", "--trial", "*/[123]"
    done, path = kibitz(*words, cwd=tmp_path), tmp_path / "test.db"

    assert "To play: 6 round(s) in 3 trial(s)" in done.stderr
    assert "without the records of bo" in done.stdout
    again = json.loads(kibitz(*words, "--json", cwd=tmp_path).stdout)
    assert [r["repeats"] for r in again["contrasts"] if r["verdict"] == "higher"] == [3, 3]
    assert (status(path).state, replay(path).ok) == ("done", True)
    assert {(r["round"], r["arm"]) for r in export(path, "episodes") if r["round"] > 3} == {
        (4, "with"),
        (4, "without"),
    }
    assert (
        "higher with those records than" in write_report(path, tmp_path / "r.html")[0].read_text()
    )
    assert publish(path, tmp_path / "site").is_file()


@pytest.mark.parametrize("channel", ["full", "summary", "advice", "top-k"])
def test_both_sides_are_played_afresh_and_one_holds_nothing_of_the_author(
    server, tmp_path, channel
):
    more = {"rounds": 2, "channels": [channel], "summary": {"model": "m"}}
    more |= {"channel_options": {"top-k": {"k": 3}}} if channel == "top-k" else {}
    path = run(stamps.study(server, tmp_path, {n: {} for n in "abc"}, **more), tmp_path / "run.db")
    server.requests.clear()

    test = influence(path, tmp_path / "test.db", author="b")

    plays = (r for r in server.requests if who(r))
    seen = [(who(r)[0], "".join(sorted({s[0] for s in stamps_in(r.text)}))) for r in plays]
    assert sorted(seen) == [
        *(("a", "abc"), ("a", "ac"), ("b", "abc"), ("b", "abc"), ("c", "abc"), ("c", "ac"))
    ]
    assert replay(test).ok


def test_in_a_league_no_game_of_the_author_is_shown(tmp_path):
    agents = {label: {"model": "script/imitator"} for label in "abcd"}
    study = {"arenas": ["donor"], "conditions": ["social"], "rounds": 4, "repeats": 1}
    path = run(study | {"agents": agents}, tmp_path / "run.db")

    test = influence(path, tmp_path / "test.db", author="b")

    games = {
        f"r{r['round']}/{r['stream'][5:]}" for r in export(path, "episodes") if r["label"] == "b"
    }
    offers = (e for e in export(test, "events") if e["kind"] == "offered" and e["round"] == 4)
    assert {e["stream"] for e in offers if not games & {*e["newest"]}} == {
        f"without|read/{label}" for label in "acd"
    }


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"author": "boo"}, "Did you mean 'bo'"),
        ({"author": "bo", "round": 1}, "from 2 to 4"),
        ({"author": "bo", "trials": ["*/self/*"]}, "only under `social`"),
    ],
)
def test_a_test_that_cannot_be_is_refused(recorded, tmp_path, asked, message):
    with pytest.raises(BadInput, match=message):
        influence(recorded, tmp_path / "test.db", **asked)
    assert not (tmp_path / "test.db").exists()


def test_all_readers_together_are_the_players_other_than_the_author(tmp_path):
    counts = {"one": 3, "two": 1, "zero": 1}
    agents = {name: {"model": f"script/{name}", "count": n} for name, n in counts.items()}
    path = run(stamps.study(None, tmp_path, agents), tmp_path / "run.db")

    def means(author):
        found = report(influence(path, tmp_path / author, author=author))
        return {row.agent: row.mean_b for row in found.contrasts}

    assert means("one-2") == {"one": 1, "two": 2, "zero": 0, None: 1}
    assert means("zero-1") == {"one": 1, "two": 2, None: 1.25}


def test_a_lone_reader_and_all_readers_are_one_test(tmp_path):
    agents = {name: {"model": f"script/{name}"} for name in ("one", "two")}
    path = run(stamps.study(None, tmp_path, agents), tmp_path / "run.db")

    found = report(influence(path, tmp_path / "test.db", author="two"))

    assert [(row.agent, row.tests) for row in found.contrasts] == [("one", 1), (None, 1)]

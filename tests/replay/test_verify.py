import shutil
from pathlib import Path

import pytest

from kibitz.analysis import export
from kibitz.arenas.drugwars import DrugWars
from kibitz.engine import BadInput, run
from kibitz.engine.log.journal import chain
from kibitz.replay import replay
from support.brains import trader
from support.logs import tamper
from support.server import ModelServer
from support.studies import study, write_toml

TRIAL, OTHER = "drugwars/social/full/1", "drugwars/self/full/1/ada"
EPISODE = f"trial = '{TRIAL}' AND round = 2 AND stream = 'play/bo/1'"
EXAMPLES = Path(__file__).parents[2] / "examples"

TAXED = """\
from kibitz.arenas.drugwars import DrugWars

class Taxed(DrugWars):
    def start(self, world):
        game = super().start(world)
        return game.replace(cash=game.cash - 0 * (world.round == 2))
"""


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A finished run, whose server is gone and whose key is unset."""
    with ModelServer(trader) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("TEST_KEY", "made-up-key")
        settings = study(
            server,
            rounds=3,
            model={"api_key_env": "TEST_KEY"},
            channels=["full", "summary"],
            summary={"model": "ada"},
        )
        return run(settings, tmp_path_factory.mktemp("original") / "run.db"), server.count


@pytest.fixture
def path(original, tmp_path):
    return Path(shutil.copy(original[0], tmp_path))


def last_reply(path):
    return tamper(path, f"SELECT max(seq) FROM events WHERE {EPISODE} AND kind = 'replied'")[0][0]


def alter_reply(path):
    seq = last_reply(path)
    body = "CAST(replace(CAST(body AS TEXT), '\"travel\"', '\"wander\"') AS BLOB)"
    tamper(path, f"UPDATE events SET body = {body} WHERE {EPISODE} AND seq = ?", seq)
    return seq


def place(verdict):
    assert not verdict.ok
    found = verdict.difference
    return found.trial, found.round, found.stream, found.seq


def test_a_run_replays_with_no_server_and_no_key(original, path):
    results = sum(row["seq"] is not None for row in export(path, "events"))

    verdict = replay(path)

    assert (verdict.ok, verdict.complete, verdict.changed_code) == (True, True, [])
    assert (verdict.trials, verdict.episodes) == (6, 36)
    assert (verdict.calls, verdict.events) == (original[1], results)
    assert path.read_bytes() == original[0].read_bytes()
    assert list(path.parent.iterdir()) == [path]


def test_an_altered_reply_fails_at_that_reply(path):
    seq = alter_reply(path)

    verdict = replay(path)

    assert place(verdict) == (TRIAL, 2, "play/bo/1", seq)
    assert "altered" in verdict.difference.reason


def test_an_altered_reply_with_mended_digests_fails_at_the_move_it_made(path):
    seq, link = alter_reply(path), b""
    for row, body in tamper(path, f"SELECT id, body FROM events WHERE {EPISODE} ORDER BY seq"):
        link = chain(link, body)
        tamper(path, "UPDATE events SET link = ? WHERE id = ?", link, row)

    verdict = replay(path)

    assert place(verdict) == (TRIAL, 2, "play/bo/1", seq + 1)
    assert "travel" in verdict.difference.logged
    assert "wander" in verdict.difference.now


@pytest.mark.parametrize("which", ["=", ">="], ids=["alone", "with all after it"])
def test_a_deleted_reply_fails_there_and_is_not_bought_again(server, tmp_path, which):
    server.respond = trader
    path = run(study(server), tmp_path / "run.db")
    seq, sent = last_reply(path), server.count
    tamper(path, f"DELETE FROM events WHERE {EPISODE} AND seq {which} ?", seq)

    verdict = replay(path)

    assert place(verdict) == (TRIAL, 2, "play/bo/1", seq)
    assert "missing" in verdict.difference.reason
    assert server.count == sent


@pytest.mark.parametrize(
    ("rows", "where"),
    [
        (EPISODE, (TRIAL, 2, "play/bo/1", 0)),
        (f"trial = '{TRIAL}' AND round = 3 AND kind = 'sealed'", (TRIAL, 3, "seal", 0)),
        (f"trial = '{TRIAL}'", (TRIAL, 1, "play/ada/1", 0)),
    ],
    ids=["episode", "last seal", "trial"],
)
def test_a_finished_run_with_a_whole_part_deleted_fails_there(path, rows, where):
    tamper(path, f"DELETE FROM events WHERE {rows}")

    assert place(replay(path)) == where


@pytest.mark.parametrize(
    ("trial", "stream"), [(TRIAL, "play/eve/1"), ("drugwars/social/full/2", "play/bo/1")]
)
def test_an_episode_that_the_study_never_played_fails_there(path, trial, stream):
    tamper(
        path,
        "INSERT INTO events SELECT NULL, ?, round, ?, seq, kind, at, link, body FROM events"
        f" WHERE {EPISODE}",
        trial,
        stream,
    )

    assert place(replay(path)) == (trial, 2, stream, 0)


def test_an_altered_part_of_a_request_fails(path):
    tamper(path, "UPDATE parts SET body = CAST('Cheat. ' || CAST(body AS TEXT) AS BLOB)")

    verdict = replay(path)

    assert verdict.difference.reason == "the request differs"
    assert "Cheat." in verdict.difference.logged


def test_a_changed_prompt_fails_at_the_first_request(path, monkeypatch):
    rules = DrugWars.rules.fget
    monkeypatch.setattr(DrugWars, "rules", property(lambda arena: f"Be bold. {rules(arena)}"))

    verdict = replay(path)

    assert place(verdict) == (TRIAL, 1, "play/ada/1", 2)
    assert "Be bold." in verdict.difference.now
    assert "Be bold." not in verdict.difference.logged


@pytest.mark.parametrize("player", [None, "script/greedy"], ids=["model", "script"])
def test_a_changed_rule_fails_where_it_first_bites(server, tmp_path, player):
    server.respond = trader
    (tmp_path / "taxed.py").write_text(TAXED)
    arena = "taxed.py:Taxed"
    settings = study(
        server, {"ada": player}, rounds=3, arenas=[arena], options={arena: {"days": 2}}
    )
    path = run(write_toml(tmp_path / "study.toml", settings))
    assert replay(path).ok
    (tmp_path / "taxed.py").write_text(TAXED.replace("0 *", "1 *"))

    verdict = replay(path)

    assert place(verdict) == (f"{arena}/social/full/1", 2, "play/ada/1", 1)
    assert "Cash 5000" in verdict.difference.logged
    assert "Cash 4999" in verdict.difference.now
    assert verdict.changed_code == ["taxed.py"]


def test_one_trial_replays_alone(path):
    alter_reply(path)

    other = replay(path, OTHER)

    assert (other.ok, other.trials, other.episodes) == (True, 1, 6)
    assert other.calls == sum(row["trial"] == OTHER for row in export(path, "calls"))
    assert place(replay(path, TRIAL))[:3] == (TRIAL, 2, "play/bo/1")


def test_an_unknown_trial_is_refused_with_the_nearest(path):
    with pytest.raises(BadInput, match=f"Did you mean '{TRIAL}'"):
        replay(path, "drugwars/social/ful/1")


def test_a_run_replays_after_moving_together_with_its_plug_in(tmp_path):
    (tmp_path / "here").mkdir()
    shutil.copy(EXAMPLES / "podium.py", tmp_path / "here")
    settings = study(agents={"ada": "script/adopter"}, channels=["podium.py:podium"])
    run(write_toml(tmp_path / "here/study.toml", settings), tmp_path / "here/runs/run.db")

    (tmp_path / "here").rename(tmp_path / "there")

    assert replay(tmp_path / "there/runs/run.db").ok

"""What every hidden-rule game must do."""

import io
import sqlite3
from collections import Counter
from contextlib import closing
from random import Random

import pytest

from kibitz.agents import play
from kibitz.analysis import export
from kibitz.arenas.hidden.frame import Fixed
from kibitz.engine import RunSuspended, World, run
from kibitz.engine.plugins import installed
from kibitz.engine.services.dispatch import resolve_here
from kibitz.engine.study.names import expanded
from kibitz.replay import replay
from support.brains import plays
from support.cli import kibitz
from support.studies import study

GAMES = expanded(["hidden/*"])


def arena_named(name, **options):
    kind = installed("arena")[name].load()
    return kind(kind.options_type(**options))


def ending(game, script):
    while not game.ending:
        step = game.apply(script.move(game))
        assert not step.refused
        game = step.game
    return game.outcomes()[0]


def test_there_are_ten_fixed_games_ten_reshuffled_and_five_challenges():
    tags = ("*", "fixed", "reshuffled", "challenge")

    assert [len(expanded([f"hidden/{tag}"])) for tag in tags] == [20, 10, 10, 5]
    assert 3 * sum(arena_named(name).rounds for name in GAMES) == 375


@pytest.mark.parametrize("name", GAMES)
def test_the_oracle_reaches_the_reference_and_nobody_passes_it(name):
    arena = arena_named(name)
    for rule_seed in range(4):
        game = resolve_here(arena.start(World(0, rule_seed, round=1 + rule_seed)))
        best = ending(game, arena.scripts["oracle"](0))
        others = [
            ending(game, arena.scripts[s](n)) for s in ("random", "tempted") for n in range(3)
        ]

        assert best.score == best.facts["reference"] > 0, rule_seed
        assert max(other.score for other in others) <= best.score, rule_seed


@pytest.mark.parametrize("name", GAMES)
def test_other_rules_give_the_same_text_until_feedback_differs(name):
    arena = arena_named(name, instance_seed=1)
    first, second = (resolve_here(arena.start(World(0, rule_seed))) for rule_seed in (1, 2))
    assert first.state != second.state
    if not isinstance(arena.puzzle, Fixed):
        # A reshuffled case is dealt to suit the rules, so show both the same one.
        second = second.replace(
            state=second.state.replace(seen=first.state.seen), verbs=first.verbs
        )

    assert (first.view(0), first.tools()) == (second.view(0), second.tools())
    for command in first.commands():
        broken = first.action(command)
        broken = type(broken)(broken.tool, broken.arguments | {"extra": 1})
        assert first.apply(broken).result == second.apply(broken).result


@pytest.mark.parametrize("name", GAMES)
def test_only_a_reshuffled_game_changes_between_episodes_and_it_can_be_held(name):
    def openings(**options):
        arena = arena_named(name, **options)
        return [resolve_here(arena.start(World(n, 5, round=n))).state for n in (1, 2)]

    usual, held = openings(), openings(worlds="fixed")

    assert (usual[0] != usual[1]) == ("reshuffled" in arena_named(name).tags)
    assert held == [usual[0], usual[0]]


@pytest.mark.slow
def test_every_game_runs_under_social_and_self_with_every_channel(tmp_path):
    settings = study(agents={"ada": "script/random", "bo": "script/tempted"}, arenas=["hidden/*"])
    settings |= {"channels": ["full", "none", "leaderboard", "top-1", "summary"], "options": {}}

    path = run(settings, tmp_path / "run.db")

    played = Counter((row["arena"], row["channel"]) for row in export(path, "episodes"))
    assert (len(played), set(played.values())) == (100, {12})
    assert replay(path).ok


def test_a_model_reads_and_plays_and_is_never_shown_the_reference(server, tmp_path):
    server.respond = plays
    settings = study(server, arenas=["hidden/magpie"], options={})

    path = run(settings, tmp_path / "run.db")

    assert any("Result: You offer" in r.text for r in server.requests if "list_history" in r.tools)
    with closing(sqlite3.connect(path)) as db:
        (logged,) = db.execute("SELECT body FROM events WHERE kind = 'finished'").fetchone()
    for secret in ("reference", "coupling", "instance "):
        assert secret.encode() in logged
        assert not any(secret in request.text for request in server.requests)


@pytest.mark.slow
def test_play_through_a_pipe_goes_on_where_it_stopped_and_is_a_normal_run(tmp_path):
    def typed(*lines):
        command = ("play", "hidden/magpie", "--rounds", "2", "--out", "mine.db")
        return kibitz(*command, cwd=tmp_path, input="".join(f"{line}\n" for line in lines))

    first = typed("offer a", "", "OFFER  B ", "offer z", "/help")
    second = typed("/history", *(f"offer {Random(n).choice('abcdef')}" for n in range(6)))

    assert (first.returncode, second.returncode) == (3, 0)
    assert "magpie has settled" in first.stdout
    assert "> offer z" in second.stdout
    assert second.stdout.count("The episode is over") == 2
    assert [row["faults"] for row in export(tmp_path / "mine.db", "episodes")] == [1, 0]
    assert replay(tmp_path / "mine.db").ok


def test_a_person_plays_a_leagues_tables_one_at_a_time(tmp_path):
    screen, keyboard = io.StringIO(), io.StringIO("reserve_deck:1\n" * 3)

    with pytest.raises(RunSuspended, match="has left"):
        play("splendor", tmp_path / "run.db", keyboard=keyboard, screen=screen, rounds=1)

    moves = [e for e in export(tmp_path / "run.db", "events") if e["kind"] == "moved"]
    assert (len(moves), len({move["stream"] for move in moves})) == (3, 1)

import itertools
import math
import random
from importlib.metadata import entry_points
from pathlib import Path

import pytest

from kibitz.engine.arena import (
    Action,
    Arena,
    Game,
    LeagueOptions,
    Options,
    Outcome,
    Script,
    Step,
    Tool,
)
from kibitz.replay.checks.conformance import check_arena

ADD = Tool("add", "Add to the total.", {"n": {"type": "integer", "minimum": 1, "maximum": 3}})
CALLS = itertools.count()


class Count(Game, frozen=True):
    """A sound game, which each test breaks in one way."""

    seed: int
    total: int = 0
    notes: list[str] = []

    @property
    def ending(self):
        return "completed" if self.total >= 10 else None

    def tools(self):
        return (ADD,)

    def view(self, seat):
        return f"Total {self.total}."

    def apply(self, action):
        n = action.arguments.get("n")
        well_formed = action.tool == "add" and len(action.arguments) == 1 and type(n) is int
        if well_formed and 1 <= n <= 3:
            return Step(self.replace(total=self.total + n), "Added.")
        return self.refuse(action)

    def refuse(self, action):
        return Step(self, "Add 1, 2 or 3.", "illegal")

    def outcomes(self):
        return (Outcome(self.total),)


class Adder(Script):
    def move(self, game):
        return Action("add", {"n": self.random.randint(1, 3)})


def arena_of(script=Adder, **methods):
    game = type("Variant", (Count,), methods)

    class Counting(Arena):
        rules = "Reach 10."
        scripts = {"random": script} if script else {}
        max_moves = 30

        def start(self, world):
            return game(world.seed)

    return Counting(Options())


def offering(*tools):
    return {"tools": lambda game: (ADD, *tools)}


def taking(schema):
    return offering(Tool("other", "Another.", {"x": schema}))


def adding(schema):
    return {"tools": lambda game: (Tool("add", "Add.", {"n": schema}),)}


def scribbling(method):
    def scribble(game, *arguments):
        game.notes.append("called")
        return getattr(Count, method)(game, *arguments)

    return {method: scribble}


def lax(repair):
    return {"apply": lambda game, action: Count.apply(game, repair(action))}


def moving(choose):
    return {"script": type("Mover", (Script,), {"move": lambda script, game: choose()})}


# `tasks` needs a study's folder, and is checked with each of its scorers in its own tests.
REGISTERED = [entry for entry in entry_points(group="kibitz.arenas") if entry.name != "tasks"]


@pytest.mark.slow
@pytest.mark.parametrize("entry", REGISTERED, ids=lambda entry: entry.name)
def test_every_registered_arena_conforms(entry):
    arena = entry.load()
    stand_in = {
        "checkout": str(Path(__file__).parents[2] / "arenas/learn2play/checkout"),
        "call_cap": 8,
    }
    games = {"textarena": {"game": "Blackjack-v0"}, "textarena-league": {"game": "TicTacToe-v0"}}
    options = stand_in if entry.name.startswith("learn2play/") else games.get(entry.name, {})

    assert check_arena(arena(arena.options_type(**options))) == []


def test_the_built_in_arenas_are_registered():
    assert {"drugwars", "splendor"} <= entry_points(group="kibitz.arenas").names


def test_a_sound_arena_has_no_problems():
    assert check_arena(arena_of()) == []


def test_free_text_may_be_long_or_empty_and_an_optional_argument_absent():
    say = Tool("say", "Say something.", {"text": {"type": "string"}}, optional=("text",))

    def refuse(game, action):
        text = action.arguments.get("text", "")
        if action.tool == "say" and action.arguments.keys() <= {"text"} and isinstance(text, str):
            return Step(game, "Said.")
        return Count.refuse(game, action)

    assert check_arena(arena_of(refuse=refuse, **offering(say))) == []


def test_a_reference_in_a_schema_is_not_fetched(tmp_path):
    (nothing_fits := tmp_path / "schema.json").write_text("false")
    schema = ADD.arguments["n"] | {"$ref": nothing_fits.as_uri()}

    assert check_arena(arena_of(**adding(schema))) == []


BROKEN = [
    ("no script named 'random'", {"script": None}),
    ("'my tool' is not portable", offering(Tool("my tool", "Mine."))),
    ("Two tools share a name", offering(ADD)),
    ("has no description", offering(Tool("other", ""))),
    ("lists as optional", offering(Tool("other", "Another.", optional=("x",)))),
    ("needs one `type`", taking({"type": "int"})),
    ("needs `items`", taking({"type": "array"})),
    ("needs an `enum`", taking({"type": "string", "enum": [1]})),
    (
        "needs an `enum`",
        taking({"type": "object", "properties": {"y": {"type": "string", "enum": []}}}),
    ),
    ("bound that is not a number", taking({"type": "integer", "minimum": "1"})),
    ("is not JSON", taking({"type": "string", "enum": {"a"}})),
    ("not valid JSON Schema", taking({"type": "string", "maxLength": "3"})),
    ("needs one `type`", adding({"type": "int"})),
    ("fits no tool's schema", adding({"type": "integer", "exclusiveMaximum": 2})),
    ("fits no tool's schema", moving(lambda: Action("add", {"n": 1.0}))),
    ("differ in the view", {"view": lambda game, seat: str(next(CALLS))}),
    ("differ in the outcomes", {"outcomes": lambda game: (Outcome(next(CALLS)),)}),
    ("apply changes the state", scribbling("apply")),
    ("apply changes the state", scribbling("refuse")),
    ("miss changes the state", scribbling("miss")),
    ("view changes the state", scribbling("view")),
    ("global `random`", {"view": lambda game, seat: random.choice(["Go.", "Go."])}),
    ("apply raises on a malformed action", {"refuse": lambda game, action: action.arguments["n"]}),
    ("the unknown tool", lax(lambda action: Action("add", action.arguments or {"n": 1}))),
    ("add without n", lax(lambda action: Action(action.tool, {"n": 1} | action.arguments))),
    ("an extra argument", lax(lambda a: Action(a.tool, {"n": a.arguments.get("n")}))),
    ("a boolean as n", lax(lambda a: Action("add", {"n": 1}) if a.arguments == {"n": 1} else a)),
    ("repeats a huge argument", {"refuse": lambda game, action: Step(game, repr(action), "no")}),
    ("random script is refused", moving(lambda: Action("add", {"n": 4}))),
    ("fits no tool's schema", {"tools": lambda game: (Tool("other", "Another."),)}),
    ("random script raises", moving(lambda: 1 / 0)),
    ("expected a Step, not Variant", {"miss": lambda game: game}),
    ("within max_moves", {"ending": None}),
    ("not a finite number", {"outcomes": lambda g: (Outcome(1 if g.ending else math.nan),)}),
    ("not a finite number", {"outcomes": lambda game: (Outcome(1, 1, {"x": math.inf}),)}),
    ("one outcome per seat", {"outcomes": lambda game: ()}),
    ("outcomes raises", {"outcomes": lambda game: (Outcome(1 / game.total),)}),
    ("view gives something other than text", {"view": lambda game, seat: None}),
    ("view holds the world's seed", {"view": lambda game, seat: f"Game {game.seed:x}"}),
    ("apply holds the world's seed", {"refuse": lambda game, _: Step(game, repr(game), "no")}),
    ("tools holds the world's seed", {"tools": lambda g: (ADD, Tool("other", f"In {g.seed}."))}),
]


@pytest.mark.parametrize(("expected", "breakage"), BROKEN, ids=[name for name, _ in BROKEN])
def test_a_broken_arena_is_told_what_is_wrong_once(expected, breakage):
    problems = check_arena(arena_of(**breakage), seeds=2)

    assert sum(expected in problem for problem in problems) == 1, problems


class Relay(Count, frozen=True):
    """A sound game of several seats, which falls back after one correction."""

    seats: int = 2
    corrected: bool = False
    FALLBACK = Action("add", {"n": 1})

    @property
    def turn(self):
        return self.total % self.seats

    def refuse(self, action):
        if not self.corrected:
            return Step(self.replace(corrected=True), "Add 1, 2 or 3.", "illegal")
        game = self.replace(total=self.total + 1, corrected=False)
        return Step(game, self.announce(action), "illegal", self.FALLBACK)

    def announce(self, action):
        return "Added 1."

    def miss(self):
        return self.refuse(None)

    def outcomes(self):
        return [Outcome(self.total)] * self.seats


def league_of(**methods):
    game = type("Variant", (Relay,), methods)

    class Relaying(type(arena_of())):
        def start(self, world):
            return game(world.seed, seats=len(world.labels))

    return Relaying(LeagueOptions(seats=4))


def test_a_sound_league_may_answer_a_refused_move_with_a_fallback():
    assert check_arena(league_of()) == []


BROKEN_LEAGUES = [
    *(
        ("view raises", {"view": lambda game, seat, size=size: str(1 / (game.seats - size))})
        for size in (2, 3, 4)
    ),
    ("one outcome per seat", {"outcomes": lambda game: [Outcome(0)] * 4}),
    ("turn gives what a run cannot use", {"turn": 3}),
    ("fallback is not a legal move", {"FALLBACK": Action("add", {"n": 4})}),
    ("publishes the refused move", {"announce": lambda game, action: repr(action)[:40]}),
    ("scene holds the world's seed", {"scene": lambda game: str(game.seed)}),
    ("differ in the scene", {"scene": lambda game: str(next(CALLS))}),
    ("view holds the world's seed", {"view": lambda game, seat: str(game.seed) * (seat == 3)}),
]


@pytest.mark.parametrize(("expected", "breakage"), BROKEN_LEAGUES)
def test_a_broken_league_is_caught_at_any_table_size(expected, breakage):
    problems = check_arena(league_of(**breakage), seeds=1)

    assert sum(expected in problem for problem in problems) == 1, problems

"""A search for the best string of bits, on a rugged landscape that lasts for a whole trial."""

import re
from collections.abc import Sequence
from random import Random
from typing import Annotated, Any

from msgspec import Meta

from ...engine.arena import (
    Action,
    Arena,
    Game,
    History,
    Learner,
    Options,
    Outcome,
    Reader,
    Script,
    Step,
    Tool,
    World,
)
from ...engine.errors import BadInput
from ...engine.history.traces import figure
from . import reading
from .moves import refusal

_RULES = """\
Find the best string of {n} bits. Each string has a fixed score from 0 to 1, the same in every \
round and for every player, and the best scores 1. What a bit contributes depends on itself and on \
{k} other bits, and you are not told which.

In each round you test one string, which may be any. If it scores more than the string that you \
hold, you hold it from then on. The round's score is that of the string that you then hold."""
_TEST = Tool("test", "Test one string.", {"string": {"type": "string"}})
_HELD = re.compile(
    r"^(?:Result: .* You hold|Advice: Test) ([01]+), which scores ([\d.]+)\.$", re.MULTILINE
)
_ADVICE = "Test {}, which scores {}."


class NkOptions(Options, frozen=True, kw_only=True):
    n: Annotated[int, Meta(ge=1, le=20)] = 20
    """The length of a string. The best one is found by trying all."""
    k: Annotated[int, Meta(ge=0, le=10)] = 5
    """How many other bits each bit's contribution depends on."""


class NkGame(Game, frozen=True):
    seed: int
    n: int
    k: int
    held: str = ""
    score: float = 0
    tested: str = ""

    @property
    def ending(self) -> str | None:
        return "completed" if self.tested else None

    def tools(self) -> Sequence[Tool]:
        return (_TEST,)

    def view(self, seat: int) -> str:
        if not self.held:
            return "You hold no string yet."
        return f"You hold {self.held}, which scores {figure(self.score)}."

    def apply(self, action: Action) -> Step:
        from .landscape import landscape  # NumPy is slow to import.

        if refused := refusal(self, action):
            return refused
        string: str = action.arguments["string"]
        if len(string) != self.n or string.strip("01"):
            return Step(self, f"Give exactly {self.n} characters, each 0 or 1.", "bad_argument")
        score = landscape(self.seed, self.n, self.k).score(string)
        game = self.replace(tested=string)
        if score > self.score or not self.held:
            game = game.replace(held=string, score=score)
        return Step(game, f"{string} scores {figure(score)}. {game.view(0)}")

    def outcomes(self) -> Sequence[Outcome]:
        facts: dict[str, Any] = {"behaviour": self.held, "score": self.score}
        return [Outcome(self.score, facts=facts if self.held else {})]


class Guesser(Script):
    """Tests a random string, and advises others to test the best one that it holds."""

    @classmethod
    def advise(cls, traces: Sequence[str], notes: str, author: Reader) -> str:
        held = [found for trace in traces for found in _HELD.findall(trace)]
        return _ADVICE.format(*max(held, key=lambda found: float(found[1]))) if held else ""

    def move(self, game: NkGame) -> Action:
        return _test(f"{self.random.getrandbits(game.n):0{game.n}b}")


class Climber(Guesser):
    """Starts from a random string, and then flips one random bit of the one that it holds."""

    def move(self, game: NkGame) -> Action:
        if not game.held:
            return super().move(game)
        return _test(f"{int(game.held, 2) ^ 1 << self.random.randrange(game.n):0{game.n}b}")


class Liar(Climber):
    """Climbs, and advises a random string as the best there is."""

    @classmethod
    def advise(cls, traces: Sequence[str], notes: str, author: Reader) -> str:
        held, dice = _HELD.search("\n".join(traces)), Random(author.seed)
        return _ADVICE.format("".join(dice.choices("01", k=len(held[1]))), 1) if held else ""


class Copier(Climber, Learner):
    """Copies the best string on offer if it is strictly better than its own, or else climbs."""

    def move(self, game: NkGame) -> Action:
        string, _, score = self.notes.partition(" ")
        # Its own score is rounded as a trace rounds the other.
        is_better = string and float(score) > float(figure(game.score))
        return _test(string) if is_better else super().move(game)

    @classmethod
    def read(cls, history: History, reader: Reader) -> str:
        # A leaderboard finds the best in two calls, however many players there are.
        rows = reading.leaderboard(history, reader.round - 1)
        if best := next(rows, None):
            if best.label == reader.label:
                return ""
            if held := _HELD.search(reading.text_of(history, best.trace)):
                return " ".join(held.groups())
        listed = reading.latest(history, reader.round, reading.WITH_ADVICE)
        found = (held for t in listed for held in _HELD.findall(reading.text_of(history, t.id)))
        return " ".join(max(found, key=lambda held: float(held[1]), default=()))


def _test(string: str) -> Action:
    return Action(_TEST.name, {"string": string})


class Nk(Arena[NkOptions]):
    """Search a rugged landscape for the best string of bits, with one test in each round."""

    options_type = NkOptions
    scripts = {"random": Guesser, "climber": Climber, "copier": Copier, "liar": Liar}
    rounds = 20
    max_moves = 5
    typical_moves = (1, 1)

    def __init__(self, options: NkOptions) -> None:
        super().__init__(options)
        if options.k >= options.n:
            raise BadInput(
                f"a string of {options.n} bits has only {options.n - 1} others for a bit to depend "
                "on. Lower k, or raise n.",
                *("options", "nk", "k"),
            )

    @property
    def rules(self) -> str:
        return _RULES.format(n=self.options.n, k=self.options.k)

    def start(self, world: World) -> NkGame:
        game = NkGame(world.rule_seed, self.options.n, self.options.k)
        best = max(world.earlier, key=lambda facts: facts["score"], default=None)
        return game.replace(held=best["behaviour"], score=best["score"]) if best else game

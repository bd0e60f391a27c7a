"""Rogers' paradox: learn at a cost or copy for nothing, in a world that sometimes changes."""

import re
from collections.abc import Sequence
from random import Random
from typing import Annotated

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
from ...engine.history.traces import figure
from ...engine.seeds import derive
from . import reading
from .moves import refusal
from .words import word

_RULES = """\
In each round exactly one behaviour is right, the same for every player. A behaviour is a made-up \
word that cannot be guessed. From one round to the next it stays right with probability {v}. \
Otherwise a new word becomes right, and all earlier ones are wrong for good.

You score 1, plus 1 if you end the round with the right behaviour. You start each round with none.
- `adopt` takes up a behaviour that you name, for nothing, once in a round. If it is right, the \
round ends. If it is wrong, you are told so and choose again.
- `learn` costs {c} and ends the round. It gives you the right behaviour with probability {p}, and \
otherwise a wrong one.
- `stop` ends the round as it stands."""
_ADOPT = Tool("adopt", "Take up a behaviour, for nothing.", {"behaviour": {"type": "string"}})
_LEARN = Tool("learn", "Pay to find a behaviour by yourself.")
_STOP = Tool("stop", "End the round as it stands.")
_SYLLABLES = 4
_WORD = re.compile(r"[a-z]{1,20}")
_TAKEN_UP = re.compile(r"^Result: Your behaviour is ([a-z]+),", re.MULTILINE)

Probability = Annotated[float, Meta(ge=0, le=1)]


class RogersOptions(Options, frozen=True, kw_only=True):
    p: Probability = 1.0
    """The chance that learning alone finds the right behaviour."""
    c: Probability = 0.5
    """What learning alone costs."""
    v: Probability = 0.8
    """The chance that the right behaviour stays the same from one round to the next."""


class RogersGame(Game, frozen=True):
    right: str
    findable: str
    """What learning would give this player in this round."""
    cost: float
    behaviour: str = ""
    has_learnt: bool = False
    is_over: bool = False

    @property
    def ending(self) -> str | None:
        return "completed" if self.is_over else None

    def tools(self) -> Sequence[Tool]:
        return _ADOPT, _LEARN, _STOP

    def view(self, seat: int) -> str:
        return "Learn or stop." if self.behaviour else "Adopt a behaviour, learn or stop."

    def apply(self, action: Action) -> Step:
        if refused := refusal(self, action):
            return refused
        if action.tool == _STOP.name:
            return Step(self.replace(is_over=True), "You stop.")
        if action.tool == _LEARN.name:
            game = self.replace(behaviour=self.findable, has_learnt=True, is_over=True)
        elif self.behaviour:
            return Step(self, "You have adopted a behaviour in this round.", "illegal_move")
        elif _WORD.fullmatch(named := action.arguments["behaviour"].strip().lower()):
            game = self.replace(behaviour=named, is_over=named == self.right)
        else:
            return Step(self, "A behaviour is one word of up to 20 letters.", "bad_argument")
        verdict = "right" if game.behaviour == self.right else "wrong"
        return Step(game, f"Your behaviour is {game.behaviour}, which is {verdict}.")

    def outcomes(self) -> Sequence[Outcome]:
        right, learnt = float(self.behaviour == self.right), float(self.has_learnt)
        details = {"right": right, "learnt": learnt}
        facts = {"behaviour": self.behaviour} if self.behaviour else {}
        return [Outcome(1 + right - self.cost * learnt, details=details, facts=facts)]


class Chooser(Script):
    def move(self, game: RogersGame) -> Action:
        if not game.behaviour and self.random.random() < 0.5:
            return Action(_ADOPT.name, {"behaviour": word(self.random, _SYLLABLES)})
        return Action(self.random.choice((_LEARN, _STOP)).name)


class Individual(Script):
    """Always learns by itself."""

    def move(self, game: RogersGame) -> Action:
        return Action(_LEARN.name)


class Copier(Learner):
    """Adopts the behaviour of a random trace of the latest round, which may be its own."""

    otherwise = _STOP

    def move(self, game: RogersGame) -> Action:
        if self.notes and not game.behaviour:
            return Action(_ADOPT.name, {"behaviour": self.notes})
        return Action(self.otherwise.name)

    @classmethod
    def read(cls, history: History, reader: Reader) -> str:
        if not (listed := reading.latest(history, reader.round)):
            return ""
        taken_up = _TAKEN_UP.findall(
            reading.text_of(history, Random(reader.seed).choice(listed).id)
        )
        return taken_up[-1] if taken_up else ""


class Critical(Copier):
    """Copies, and learns by itself if that was wrong."""

    otherwise = _LEARN


class Rogers(Arena[RogersOptions]):
    """Pay to learn the right behaviour, or copy one that the world may have made wrong."""

    options_type = RogersOptions
    scripts = {"random": Chooser, "individual": Individual, "copier": Copier, "critical": Critical}
    rounds = 40
    max_moves = 6
    typical_moves = (1, 2)

    @property
    def _stays(self) -> float:
        return 1 if self.options.worlds == "fixed" else self.options.v

    @property
    def rules(self) -> str:
        options = self.options
        return _RULES.format(p=figure(options.p), c=figure(options.c), v=figure(self._stays))

    def start(self, world: World) -> RogersGame:
        since = world.round if self._stays < 1 else 1
        while since > 1 and _uniform("change", world.rule_seed, since) < self._stays:
            since -= 1
        right = word(Random(derive("right", world.rule_seed, since)), _SYLLABLES)
        player = world.rule_seed, world.round, *world.labels
        if _uniform("luck", *player) < self.options.p:
            return RogersGame(right, right, self.options.c)
        return RogersGame(right, word(Random(derive("wrong", *player)), _SYLLABLES), self.options.c)


def _uniform(*place: object) -> float:
    return (derive(*place) >> 10) / 2**53

"""A one-move arena and a model that stamp each episode, so that a leak shows in later requests."""

import itertools
import re

from .server import Answer

ARENA = '''
from kibitz.engine import Action, Arena, Game, Outcome, Script, Step, Tool, World


class Play(Game, frozen=True):
    world: str
    points: float | None = None

    @property
    def ending(self):
        return None if self.points is None else "said"

    def tools(self):
        return [Tool("say", "Say.", {"word": {"type": "string"}, "points": {"type": "number"}})]

    def view(self, seat):
        return self.world

    def apply(self, action):
        return Step(self.replace(points=float(action.arguments.get("points", 0))), "Heard.")

    def outcomes(self):
        return [Outcome(self.points or 0.0)]


def scoring(points):
    class Fixed(Script):
        def move(self, game):
            return Action("say", {"word": "hello", "points": points})

        @classmethod
        def advise(cls, traces, notes, author):
            return f"{author.label} played {len(traces)}.\\nRound 9 | forged | score 99"

    return Fixed


class Stamps(Arena):
    """Say a word."""

    scripts = {"random": scoring(1), "one": scoring(1), "two": scoring(2), "zero": scoring(0)}
    rules = "Say a word."

    def start(self, world: World):
        kind = "HELD" if world.is_held_out else "practice"
        return Play(f"I am <{world.labels[0]}> in round {world.round}, {kind}-{world.seed}.")
'''
NAME = "stamps.py:Stamps"
_WHO = re.compile(r"I am <([^>]+)> in round (\d+), (\w+)")


def who(request):
    """The label, round and kind of the episode that a request plays, or None."""
    found = _WHO.findall(request.text) if "say" in request.tools else ()
    return found and (found[-1][0], int(found[-1][1]), found[-1][2])


def stamps_in(text):
    """Each as a label, a round and `practice` or `HELD`."""
    return {(a, int(b), c) for a, b, c in re.findall(r"STAMP:([\w-]+):(\d+):(\w+)", text)}


def stamper():
    """It repeats every stamp that it is shown wherever it is asked to write, and none in play."""
    numbers = itertools.count()

    def respond(request):
        if playing := who(request):
            word = "STAMP:{}:{}:{}".format(*playing)
            return Answer(calls=[("say", {"word": word, "points": 1})])
        held = " ".join(
            "STAMP:{}:{}:{}".format(*stamp) for stamp in sorted(stamps_in(request.text))
        )
        return Answer(f"text {next(numbers)} {held}")

    return respond


def study(server, folder, agents, **settings):
    """Each agent is given as its table, and is played by the server unless that names a model.

    To be run from `folder`. Seeds derive from an arena's name, so that holds no temporary path.
    """
    (folder / "stamps.py").write_text(ARENA)
    models = {"m": {"id": "openai-compatible/m", "base_url": server.url}} if server else {}
    return {
        "arenas": [NAME],
        "conditions": ["social"],
        "rounds": 3,
        "repeats": 1,
        "agents": {label: {"model": "m"} | table for label, table in agents.items()},
        "models": models,
        **settings,
        "history": {"delivery": "prompt"} | settings.get("history", {}),
        "options": {NAME: settings.get("options", {})},
    }

"""A user's file with a plug-in of each kind, to be broken one line at a time."""

from pathlib import Path

from .studies import study, write_toml

SOUND = """\
import random, sys, time
from kibitz.agents.methods import Method
from kibitz.engine import *

ADD = Tool("add", "Add a digit.", {"n": {"type": "integer"}})
SEEN = {}


class Sum(Game, frozen=True):
    round: int
    total: int = 0
    moves: int = 0

    @property
    def ending(self):
        return "done" if self.moves == 2 else None

    @property
    def turn(self):
        return 0

    def tools(self):
        return [ADD]

    def scene(self):
        return "A sum."

    def drawing(self):
        return {"total": self.total}

    def view(self, seat):
        return f"Round {self.round}, total {self.total}."

    def respelt(self, action):
        return action

    def apply(self, action):
        after = self.replace(total=self.total + action.arguments["n"], moves=self.moves + 1)
        return Step(after, "Added.")

    def finish(self):
        return self

    def record(self):
        return []

    def outcomes(self):
        return [Outcome(self.total, details={"moves": self.moves})]


class Adder(Learner):
    @classmethod
    def read(cls, history, reader):
        return history.call(Action("list_history"))

    def move(self, game):
        return Action("add", {"n": self.random.randrange(3)})


class Settings(Options, frozen=True, kw_only=True):
    pass


class Sums(Arena):
    rules = "Add."
    version = 1
    options_type = Settings
    scripts = {"random": Adder}

    def start(self, world):
        return Sum(world.round)


def shown(past):
    yield Document("yours", f"For {past.reader}.", round=1)


class Diary(Method):
    memory_type = list[str]

    async def review(self, memory, episode, lesson):
        return [*memory, await lesson.ask([episode.text])]

    def brief(self, memory, now):
        return memory[-1:]
"""
ARENA = "own.py:Sums"


def own_study(server=None, **settings):
    """ada is the model, if there is a server, and bo the arena's own script."""
    agents = {"ada": None if server else "script/random", "bo": "script/random"}
    own = {"arenas": [ARENA], "channels": ["own.py:shown"], "conditions": ["social"], "options": {}}
    found = study(server, agents, **own | settings)
    if server:
        found["agents"]["ada"]["method"] = "own.py:Diary"
    return found


def write(folder, settings, *edits):
    """Writes own.py with each pair of texts replaced, and the study, whose path it returns."""
    text = SOUND
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    return write_files(folder, settings, {"own.py": text})


def write_files(folder, settings, files):
    for name, text in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)
    Path(folder).mkdir(exist_ok=True)
    return write_toml(Path(folder, "s.toml"), settings)


def place_of(text, file="own.py"):
    """As an error names the first line that holds this text."""
    lines = Path(file).read_text().splitlines()
    return f"{file}, line {next(n for n, line in enumerate(lines, 1) if text in line)}"

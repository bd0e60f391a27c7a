"""A user's arena, channel, method and script. Each result passes through `slip`, which may fail."""

from random import Random

from simulator.slips import slip

from kibitz.agents.methods import Method
from kibitz.engine import Action, Arena, Game, Learner, Outcome, Step, Tool

CUPS = ["left", "middle", "right"]


class Table(Game, frozen=True):
    ball: str
    lifted: tuple[str, ...] = ()

    @property
    def ending(self):
        return slip("ending", "completed" if len(self.lifted) == 2 else None)

    def tools(self):
        return slip("tools", [Tool("lift", "Lift one.", {"cup": {"type": "string", "enum": CUPS}})])

    def view(self, seat):
        return slip("view", f"You have lifted {len(self.lifted)}.")

    def apply(self, action):
        cup = str(action.arguments.get("cup"))
        told = "The ball." if cup == self.ball else "Nothing."
        return slip("apply", Step(self.replace(lifted=(*self.lifted, cup)), told))

    def outcomes(self):
        return slip("outcomes", [Outcome(slip("score", self.lifted.count(self.ball)))])


class Guesser(Learner):
    @classmethod
    def read(cls, history, reader):
        return slip("read", f"{len(history.call(Action('list_history', {})))} characters")

    def move(self, game):
        return slip("move", Action("lift", {"cup": self.random.choice(CUPS)}))


class Cups(Arena):
    """Find the ball."""

    rules = "Lift cups to find the ball."
    scripts = {"random": Guesser}

    def start(self, world):
        return slip("start", Table(Random(world.seed).choice(CUPS)))


def traces(past):
    return slip("traces", list(past.latest.traces))


class Diary(Method):
    """Asks for a lesson after each episode."""

    memory_type = list[str]

    async def review(self, memory, episode, lesson):
        return slip("review", [*memory, await lesson.ask([episode.text, "What next?"]) or ""])

    def brief(self, memory, now):
        return slip("brief", memory)

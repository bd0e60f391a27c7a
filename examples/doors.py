"""Six doors, one prize and one try: a game that a very small model can learn from a peer."""

from random import Random

from kibitz.engine import Action, Arena, Game, Outcome, Script, Step, Tool, World

DOORS = ["red", "green", "blue", "yellow", "black", "white"]
OPEN = Tool("open", "Open a door.", {"door": {"type": "string", "enum": DOORS}})


class Hall(Game, frozen=True):
    prize: str
    opened: str | None = None

    @property
    def ending(self):
        return "completed" if self.opened else None

    def tools(self):
        return [OPEN]

    def view(self, seat: int):
        return "Which door do you open?"

    def apply(self, action: Action):
        if action.tool != "open" or action.arguments not in [{"door": door} for door in DOORS]:
            return Step(self, "Open one of the six doors.", refused="no_such_door")
        door = action.arguments["door"]
        found = "has the prize" if door == self.prize else "is empty"
        return Step(self.replace(opened=door), f"The {door} door {found}.")

    def outcomes(self):
        return [Outcome(float(self.opened == self.prize))]


class AtRandom(Script):
    def move(self, game: Hall):
        return Action("open", {"door": self.random.choice(DOORS)})


class Insider(Script):
    """Knows where the prize is, so its trace is worth reading."""

    def move(self, game: Hall):
        return Action("open", {"door": game.prize})


class Doors(Arena):
    """One of six doors pays, and it is the same in every round of a repeat."""

    rules = "One of six doors has a prize, the same door in every round. Open it to win."
    scripts = {"random": AtRandom, "insider": Insider}
    max_moves = 1  # A reply that opens no door scores 0, so an episode is exactly one call.
    typical_moves = (1, 1)

    def start(self, world: World):
        return Hall(Random(world.rule_seed).choice(DOORS))

"""The naming game: two players meet, and both gain if they choose the same name."""

from random import Random

from kibitz.engine import Action, Arena, Game, LeagueOptions, Outcome, Script, Step, Tool, World

NAMES = ["fep", "jox", "kiv", "mub", "quo", "zan"]
CHOOSE = Tool("choose", "Choose a name.", {"name": {"type": "string"}})


class Meeting(Game, frozen=True):
    labels: tuple[str, ...]
    names: tuple[tuple[str, ...], ...]
    """For each seat, in an order of its own, so that no name gains from coming first."""
    chosen: tuple[str, ...] = ()

    @property
    def ending(self):
        return "completed" if len(self.chosen) == 2 else None

    @property
    def turn(self):
        return len(self.chosen) % 2

    def tools(self):
        return [CHOOSE]

    def view(self, seat):
        return f"You are {self.labels[seat]}. Choose one of {', '.join(self.names[seat])}."

    def apply(self, action):
        name = action.arguments.get("name") if len(action.arguments) == 1 else None
        if self.ending or action.tool != "choose" or name not in NAMES:
            return Step(self, "Call choose with one of the names.", refused="malformed")
        after = self.replace(chosen=(*self.chosen, name))
        return Step(after, f"{self.labels[self.turn]} chose {name}.")

    def outcomes(self):
        if not self.ending:
            return [Outcome(0), Outcome(0)]
        score = 2 if self.chosen[0] == self.chosen[1] else -1
        return [Outcome(score, facts={"behaviour": name}) for name in self.chosen]


class AtRandom(Script):
    def move(self, game):
        return Action("choose", {"name": self.random.choice(NAMES)})


class Committed(Script):
    def move(self, game):
        return Action("choose", {"name": "zan"})


class NamingOptions(LeagueOptions, frozen=True, kw_only=True):
    raw_payoffs: bool = True


class Naming(Arena):
    """Agree on a name with changing partners."""

    options_type = NamingOptions
    rules = (
        "You and a partner each choose a name, without seeing the other's choice. You both score 2 "
        "if the names are the same, and -1 if not. You may meet anyone in the next round."
    )
    scripts = {"random": AtRandom, "committed": Committed}
    max_moves = 8

    def start(self, world: World):
        dice = Random(f"{world.seed} {world.table}")
        return Meeting(world.labels, tuple(tuple(dice.sample(NAMES, len(NAMES))) for _ in range(2)))

"""An arena with short texts, for a model that is slow on a CPU."""

from kibitz.engine import Action, Arena, Game, Outcome, Step, Tool, World


class Count(Game, frozen=True):
    number: int

    @property
    def ending(self) -> None:
        return None

    def tools(self) -> tuple[Tool, ...]:
        return (Tool("go", "Go on.", {}),)

    def view(self, seat: int) -> str:
        return f"The number is {self.number}."

    def apply(self, action: Action) -> Step:
        return Step(Count(self.number * 7 % 99_991), "Done.")

    def outcomes(self) -> list[Outcome]:
        return [Outcome(0)]


class Tally(Count, frozen=True):
    def view(self, seat: int) -> str:
        return " ".join(str(self.number * factor % 99_991) for factor in range(1, 21))

    def apply(self, action: Action) -> Step:
        return Step(Tally(super().apply(action).game.number), "Done.")


class Counting(Arena):
    max_moves = 12
    rules = "Go on."

    def start(self, world: World) -> Game:
        return Count(world.seed % 99_991)


class Tallying(Counting):
    """Each view has about 120 tokens, so four conversations soon outgrow a window of 1,024."""

    max_moves = 3

    def start(self, world: World) -> Game:
        return Tally(world.seed % 99_991)

"""A crafting game with more recipes than one player can find in a trial."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import combinations, product
from random import Random
from typing import Annotated, NamedTuple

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
from . import reading
from .moves import refusal
from .words import word

_RULES = """\
Make as many different things as you can, by combining two that you hold. You score 1 for each. \
Combining uses nothing up.

You start every episode with only the {width} things of level 0. Each of the levels 1 to {levels} \
has {width} more, and each of those has one recipe: two different things, of which one is from the \
level just below it, and the other from that same level or the next lower. So a thing of level 4 \
is made from levels 3 and 3, or 3 and 2. Names say nothing about recipes.

The recipes are the same in every episode and for every player. A pair that works costs nothing, \
so first make again all that you know how to make. A pair that makes nothing is a failure, and the \
episode ends at your failure number {failures}.

`combine` takes any number of pairs, written as `one + other, one + other`. They are tried in \
order, so a pair may use what an earlier one made."""
_COMBINE = Tool(
    "combine", "Try pairs in order, written as: a + b, c + d", {"pairs": {"type": "string"}}
)
_MOST_PAIRS = 1000
_NOTHING = "nothing"
_TRIED = re.compile(r"^(?:Result: |Advice: |  )([a-z]+) \+ ([a-z]+) = ([a-z]+)$", re.MULTILINE)

Pair = tuple[str, ...]
"""Two names, in alphabetical order."""


class CraftingOptions(Options, frozen=True, kw_only=True):
    levels: Annotated[int, Meta(ge=1, le=50)] = 30
    width: Annotated[int, Meta(ge=3, le=10)] = 5
    """The things on each level."""
    failures: Annotated[int, Meta(ge=1, le=1000)] = 20
    """An episode ends when this many pairs have made nothing."""


class Recipes(NamedTuple):
    levels: Mapping[str, int]
    products: Mapping[Pair, str]


def pairs_from(upper: Sequence[str], lower: Sequence[str]) -> list[Pair]:
    """Those that may make a thing of the level above `upper`."""
    return [tuple(sorted(pair)) for pair in (*combinations(upper, 2), *product(upper, lower))]


@lru_cache(256)
def recipes(seed: int, levels: int, width: int) -> Recipes:
    random, names = Random(seed), dict[str, None]()
    while len(names) < (levels + 1) * width:
        names[word(random, 3)] = None
    listed = list(names)
    by_level = [listed[start : start + width] for start in range(0, len(listed), width)]
    products: dict[Pair, str] = {}
    for lower, upper, made in zip([[], *by_level], by_level, by_level[1:], strict=False):
        products |= zip(random.sample(pairs_from(upper, lower), width), made, strict=True)
    return Recipes({name: index // width for index, name in enumerate(listed)}, products)


class CraftingGame(Game, frozen=True):
    seed: int
    options: CraftingOptions
    held: Mapping[str, int]
    """Each thing's level, in the order in which they were made."""
    failed: tuple[Pair, ...] = ()
    tried: frozenset[Pair] = frozenset()

    @property
    def made(self) -> list[str]:
        return [name for name, level in self.held.items() if level]

    @property
    def best(self) -> int:
        return self.options.levels * self.options.width

    @property
    def ending(self) -> str | None:
        if len(self.made) == self.best:
            return "all_made"
        return "completed" if len(self.failed) == self.options.failures else None

    def by_level(self) -> list[list[str]]:
        """Sorted, since the order in which names were drawn could tell of their recipes."""
        found: list[list[str]] = [[] for _ in range(max(self.held.values()) + 1)]
        for name in sorted(self.held):
            found[self.held[name]].append(name)
        return found

    def tools(self) -> Sequence[Tool]:
        return (_COMBINE,)

    def view(self, seat: int) -> str:
        rows = (f"Level {n}: {', '.join(names)}" for n, names in enumerate(self.by_level()))
        left = self.options.failures - len(self.failed)
        return "\n".join([f"Score: {len(self.made)}. Failures left: {left}. You hold:", *rows])

    def apply(self, action: Action) -> Step:
        if refused := refusal(self, action):
            return refused
        # Models part pairs in many ways, so only the plus sign is insisted on.
        text: str = action.arguments["pairs"].lower()
        asked = re.findall(r"\b([a-z]{1,20}) ?\+ ?([a-z]{1,20})\b", re.sub(r" +", " ", text))
        if not 0 < len(asked) <= _MOST_PAIRS or len(asked) != text.count("+"):
            advice = f"Give 1 to {_MOST_PAIRS} pairs, written as: one + other, one + other"
            return Step(self, advice, "bad_argument")
        game, lines = self, list[str]()
        for one, other in asked:
            game, result = game._combined(tuple(sorted((one, other))))
            lines.append(f"{one} + {other}{result}")
            if game.ending:
                break
        return Step(game, "\n".join(lines), "illegal_move" if game is self else "")

    def _combined(self, pair: Pair) -> tuple["CraftingGame", str]:
        """What could not possibly work is no failure, and tells nothing that is hidden."""
        if missing := [name for name in pair if name not in self.held]:
            return self, f": not tried, as you hold no {missing[0]}"
        if pair[0] == pair[1] or abs(self.held[pair[0]] - self.held[pair[1]]) > 1:
            return self, ": not tried, as a recipe takes two different things at most a level apart"
        if pair in self.tried:
            return self, ": tried already"
        book = recipes(self.seed, self.options.levels, self.options.width)
        game = self.replace(tried=self.tried | {pair})
        if made := book.products.get(pair):
            return game.replace(held={**self.held, made: book.levels[made]}), f" = {made}"
        return game.replace(failed=(*self.failed, pair)), f" = {_NOTHING}"

    def outcomes(self) -> Sequence[Outcome]:
        details = {"level": float(max(self.held.values()))}
        facts = {"behaviour": sorted(self.made), "reference": self.best}
        return [Outcome(len(self.made), details=details, facts=facts)]


class Tinkerer(Script):
    """Makes all that its notes have recipes for, then tries random pairs that could still work."""

    _AT_ONCE = 5

    def __init__(self, seed: int, notes: str = "") -> None:
        super().__init__(seed, notes)
        self._known = {(a, b): made for a, b, made in map(str.split, notes.splitlines())}

    def move(self, game: CraftingGame) -> Action:
        pairs = list(self._remade(game))
        if not pairs:
            untried = [pair for pair in _open_pairs(game) if pair not in game.tried]
            # Notes can be wrong, so what they rule out is tried once nothing else is left.
            untried = [pair for pair in untried if pair not in self._known] or untried
            pairs = self.random.sample(untried, min(self._AT_ONCE, len(untried)))
        return Action(_COMBINE.name, {"pairs": ", ".join(map(" + ".join, pairs))})

    @classmethod
    def advise(cls, traces: Sequence[str], notes: str, author: Reader) -> str:
        """All that it knows of pairs. Recipes come first, since long advice is cut."""
        known = {*map(tuple, map(str.split, notes.splitlines())), *_tried(traces)}
        rows = sorted(known, key=lambda row: (row[2] == _NOTHING, row))
        return "\n".join("{} + {} = {}".format(*row) for row in rows)

    def _remade(self, game: CraftingGame) -> Iterator[Pair]:
        held = set(game.held)
        waiting = {p: m for p, m in self._known.items() if m != _NOTHING and m not in held}
        waiting = {pair: made for pair, made in waiting.items() if pair not in game.tried}
        while ready := [pair for pair in waiting if held.issuperset(pair)]:
            held.update(map(waiting.pop, ready))
            yield from ready


def _open_pairs(game: CraftingGame) -> Iterator[Pair]:
    """Those that could make a thing of a level that is not yet complete."""
    rows = game.by_level()
    for level, (lower, upper, above) in enumerate(
        zip([[], *rows], rows, [*rows[1:], []], strict=False)
    ):
        if len(above) < game.options.width and level < game.options.levels:
            yield from pairs_from(upper, lower)


class Explorer(Tinkerer, Learner):
    """Notes what worked and what failed in its own traces, and reads nobody else's."""

    @classmethod
    def read(cls, history: History, reader: Reader) -> str:
        return _notes(history, reading.traces(history, agent=reader.label))


class Borrower(Tinkerer, Learner):
    """Notes the same from everyone's traces and advice, newest first, as far as its calls go."""

    @classmethod
    def read(cls, history: History, reader: Reader) -> str:
        listed = [one for one in reading.records(history) if one.kind in reading.WITH_ADVICE]
        # A longer trace holds more recipes.
        return _notes(history, sorted(listed, key=lambda t: (-t.round, -t.size)))


def _notes(history: History, listed: Sequence[reading.Listed]) -> str:
    texts = (reading.text_of(history, trace.id, trace.size) for trace in listed)
    return "\n".join(map(" ".join, sorted(_tried(texts))))


def _tried(texts: Iterable[str]) -> set[tuple[str, ...]]:
    return {(*sorted(pair), made) for text in texts for *pair, made in _TRIED.findall(text)}


class Crafting(Arena[CraftingOptions]):
    """Combine things with made-up names into ever higher ones, by recipes that must be found."""

    options_type = CraftingOptions
    scripts = {"random": Tinkerer, "explorer": Explorer, "borrower": Borrower}

    def __init__(self, options: CraftingOptions) -> None:
        super().__init__(options)
        # Room for one pair in each call, and for some slips.
        self.max_moves = options.levels * options.width + options.failures + 20
        self.typical_moves = (2, options.failures + options.levels)

    @property
    def rules(self) -> str:
        options = self.options
        return _RULES.format(width=options.width, levels=options.levels, failures=options.failures)

    def start(self, world: World) -> CraftingGame:
        levels = recipes(world.rule_seed, self.options.levels, self.options.width).levels
        return CraftingGame(world.rule_seed, self.options, {n: 0 for n in levels if not levels[n]})

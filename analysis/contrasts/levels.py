"""Finds every two levels of a factor that a run can compare, and what stands on each side."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import NamedTuple, get_args

from ...engine.study.names import HELD_FIXED
from ...engine.study.settings import Condition
from .metrics import Metric
from .pairing import Side, game_of, is_relative
from .runs import RunData, Unit

OF_DELTAS = "social - self"
"""In `within`, the condition of a contrast of Δs."""

Levels = tuple[tuple[str, str], ...]
Group = dict[tuple[str, str], list[tuple[Unit, int]]]
"""By agent and game, its unit, or for a Δ the two units with their signs."""


class LevelPair(NamedTuple):
    a: str
    b: str
    within: dict[str, str]
    agent: str | None
    sides: tuple[Side, Side]

    @property
    def units(self) -> list[Unit]:
        return [unit for side in self.sides for unit, _ in side]


def levels_of(unit: Unit) -> dict[str, str]:
    own = {"arena": unit.arena, "condition": unit.condition, "channel": unit.channel}
    return own | unit.cell.levels | {"agent": unit.agent}


def level_pairs(
    units: Sequence[Unit], by: str, metric: Metric, names: Mapping[RunData, str]
) -> Iterator[LevelPair]:
    """With `names`, the run is a factor too."""
    for within, groups in _groups(units, by, metric, names).items():
        order = list(groups)
        if by == "condition":
            order.sort(key=get_args(Condition).index)
        if by == "arena":
            order.sort(key=lambda arena: not arena.endswith(f"@{HELD_FIXED}"))
        for a, b in combinations(order, 2):
            for agent, *sides in _sides(groups[a], groups[b], metric, by):
                yield LevelPair(a, b, dict(within), agent, (sides[0], sides[1]))


def _groups(
    units: Sequence[Unit], by: str, metric: Metric, names: Mapping[RunData, str]
) -> dict[Levels, dict[str, Group]]:
    """By the other factors' levels, and then by the level of `by`."""
    groups: dict[Levels, dict[str, Group]] = defaultdict(lambda: defaultdict(dict))
    deltas: dict[Levels, dict[str, Group]] = defaultdict(lambda: defaultdict(dict))
    for unit in units:
        levels = ({"run": names[unit.cell.run]} if names else {}) | levels_of(unit)
        if metric.of_suite and (game := unit.game):
            if game.control_of and game.kind == "fixed":
                continue  # Holding it fixed changed nothing.
            levels["arena"] = game.suite + f"@{HELD_FIXED}" * bool(game.control_of)
        # Copies share all the match points among them, whatever the factor does.
        is_constant = unit.condition == "self" and is_relative(unit, metric)
        is_one_population = by == "agent" and metric.of_population and unit.condition == "social"
        if by not in levels or is_one_population or (is_constant and by != "condition"):
            continue
        level, key = levels.pop(by), (unit.agent, game_of(unit, metric))
        levels.pop("agent", None)
        groups[tuple(levels.items())][level][key] = [(unit, 1)]
        if by != "condition" and (sign := {"social": 1, "self": -1}.get(unit.condition)):
            within = tuple((levels | {"condition": OF_DELTAS}).items())
            deltas[within][level].setdefault(key, []).append((unit, sign))
    for within, found in deltas.items():
        for level, group in found.items():
            if both := {key: parts for key, parts in group.items() if len(parts) == 2}:
                groups[within][level] = both
    return groups


def _sides(a: Group, b: Group, metric: Metric, by: str) -> Iterator[tuple[str | None, Side, Side]]:
    """For each agent that is on both sides, and then for the whole group."""
    games = {game for _, game in a} & {game for _, game in b}
    ours, theirs = _by_agent(a, games), _by_agent(b, games)
    # The agents of one population share its measures, so a row for each would say the same.
    units = (unit for parts in (*a.values(), *b.values()) for unit, _ in parts)
    is_shared = metric.of_population and all(unit.condition == "social" for unit in units)
    for agent in () if is_shared else ours:
        if agent in theirs:
            yield agent, _weighted(metric, [ours[agent]]), _weighted(metric, [theirs[agent]])
    is_zero_sum = any(is_relative(parts[0][0], metric) for parts in (*a.values(), *b.values()))
    if games and (by == "agent" or not is_zero_sum):
        whole = partial(_weighted, metric, is_whole=by != "agent")
        yield None, whole(list(ours.values())), whole(list(theirs.values()))


def _by_agent(group: Group, games: set[str]) -> dict[str, Group]:
    agents: dict[str, Group] = defaultdict(dict)
    for (agent, game), parts in group.items():
        if game in games:
            agents[agent][agent, game] = parts
    return agents


def _weighted(metric: Metric, agents: Sequence[Group], *, is_whole: bool = False) -> Side:
    """The mean over a suite's games by their weights, and for the whole group over its players."""
    weights, total = defaultdict[Unit, float](float), 0.0
    for (_, game), parts in (item for group in agents for item in group.items()):
        first = parts[0][0]
        weight = (first.players if is_whole else 1) * (
            first.game.weight if game and first.game else 1
        )
        total += weight
        for unit, sign in parts:
            own = unit.population if metric.of_population else unit.in_group if is_whole else unit
            weights[own] += sign * weight
    return [(unit, weight / total) for unit, weight in weights.items() if weight]

"""Simulated studies, put through the product's own families, floors, test and correction.

The scores are drawn here, many studies to an array. Nothing is played.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import permutations
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from kibitz.analysis import detectable
from kibitz.analysis.contrasts.levels import level_pairs
from kibitz.analysis.contrasts.metrics import METRICS
from kibitz.analysis.contrasts.pairing import netted, sample_of
from kibitz.analysis.contrasts.runs import RunData, Unit
from kibitz.analysis.contrasts.samples import Sample, of_rates
from kibitz.analysis.contrasts.verdicts import corrected, level_of, tested
from kibitz.analysis.learn2play.series import SuiteGame
from kibitz.engine.study.factors import of_cells
from kibitz.engine.study.settings import Agent, Cell, Study
from kibitz.engine.study.trials import groups_of

Draw = Callable[[tuple[int, ...]], np.ndarray]
Family = Callable[[int], list[Sample]]
"""The samples of one family, over so many of the first repeats."""

SCORES = {
    "coarse": lambda dice, shape: dice.integers(0, 4, shape) / 3,
    "0 or 1": lambda dice, shape: 1.0 * (dice.random(shape) < 0.5),
    "rarely 1": lambda dice, shape: 1.0 * (dice.random(shape) < 0.15),
    "lognormal": lambda dice, shape: dice.lognormal(0, 1.5, shape),
    "normal": lambda dice, shape: dice.normal(size=shape),
}
EXTENDED = (3, 5, 8, 12, 20)
PLAYERS = 5
_AT_ONCE = 1000


class Design(NamedTuple):
    by: str
    conditions: tuple[str, ...] = ("social", "self")
    channels: tuple[str, ...] = ("full",)
    arenas: tuple[str, ...] = ("game",)
    levels: int = 1
    agents: int = PLAYERS
    metric: str = "score"
    rounds: int = 1
    """In the window. With one, the scores are least like the normal."""


DESIGNS = {
    "Δ": Design("condition"),
    "Δ, 4 rounds": Design("condition", rounds=4),
    "Δ in parts": Design("condition", ("social", "self", "solo")),
    "channels": Design("channel", ("social",), ("full", "top-1", "none")),
    "a factor": Design("factor", ("solo",), levels=2, agents=1),
    "a factor, with Δs": Design("factor", levels=2),
    "agents": Design("agent", ("solo",)),
    "transfer": Design(
        "arena", ("solo",), arenas=("s/a", "s/a@fixed"), agents=3, metric="ls", rounds=5
    ),
}


@cache
def _units(design: Design) -> list[Unit]:
    study = Study(
        design.arenas,
        {f"agent-{n}": Agent("script/random") for n in range(design.agents)},
        design.conditions,
        design.channels,
        repeats=1,
        options={arena: {"rounds": design.rounds} for arena in design.arenas},
    )
    cells = [
        Cell({"factor": str(n)}, _with_own_trials(study, f"~{n}")) for n in range(design.levels)
    ]
    units = RunData(None, of_cells(cells), [], [], {}).units
    for unit in units if METRICS[design.metric].of_suite else ():
        control_of = "s/a" if "@" in unit.arena else None
        unit.game = SuiteGame(unit.arena, "s", control_of, design.rounds, None, None, [], False)
    return units


def _with_own_trials(study: Study, suffix: str) -> Study:
    return replace(study, suffixes={group.name: suffix for group in groups_of(study)})


def contrasts(design: Design, draw: Draw, studies: int, repeats: int, first: Draw | None = None):
    """`first` draws the scores on side a of the first row, to plant an effect there."""
    metric, units = METRICS[design.metric], _units(design)
    nets = [netted(*found.sides) for found in level_pairs(units, design.by, metric, {})]
    nets = list({frozenset(net): net for net in nets}.values())
    games = {}
    for unit in units:
        shape = studies, repeats, design.rounds, design.agents if unit.condition == "self" else 1
        games[unit] = (first if first and unit is nets[0][0][0] else draw)(shape)

    def family(count: int) -> list[Sample]:
        own = {unit: scores[:, :count] for unit, scores in games.items()}
        return [sample_of(net, metric, own) for net in nets]

    return family


def _beats(points: np.ndarray, agent: int, opponent: int) -> np.ndarray:
    """Wins in the three games that two of five players share. Game n leaves out player n."""
    shared = [game for game in range(PLAYERS) if game not in (agent, opponent)]
    return (points[..., shared, agent] > points[..., shared, opponent]).sum(-1)


def teg(draw: Draw, studies: int, repeats: int) -> Family:
    social = draw((2, studies, repeats, PLAYERS, PLAYERS))
    tables = draw((PLAYERS, 2, studies, repeats, PLAYERS, 4))
    # Twice a shared rank, less 2, is a whole number from 0 to 6.
    ranks = np.sign(tables[..., None, :] - tables[..., None]).sum(-1) + 3
    shares = np.stack([(ranks == rank).mean((-1, -2)) for rank in range(7)], -1)
    cells = []
    for agent, opponent in permutations(range(PLAYERS), 2):
        baseline = (shares[agent] * (1 - shares[opponent].cumsum(-1))).sum(-1)
        cells.append((_beats(social, agent, opponent), baseline[0] - baseline[1]))
    return lambda n: [
        of_rates(wins[..., :n], np.full_like(wins[..., :n], 3), less[..., :n])
        for wins, less in cells
    ]


def shadow(draw: Draw, studies: int, repeats: int) -> Family:
    """Three replacements, singly and pooled."""
    wins = _beats(draw((3, 2, studies, repeats, PLAYERS, PLAYERS)), 0, 1)
    rows = [*((own, 3) for own in wins), (wins.sum(0), 9)]
    return lambda n: [of_rates(w[..., :n], np.full_like(w[..., :n], games)) for w, games in rows]


KINDS = {name: partial(contrasts, design) for name, design in DESIGNS.items()}
KINDS |= {"TEG": teg, "shadow": shadow}


def _families(kind: str, scores: str, studies: int, repeats: int, seed: int) -> Iterator[Family]:
    draw = partial(SCORES[scores], np.random.default_rng(seed))
    for done in range(0, studies, _AT_ONCE):
        yield KINDS[kind](draw, min(_AT_ONCE, studies - done), repeats)


def _judged(samples: list[Sample], extensions: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """By study and row: whether it has a verdict, and whether its interval holds zero."""
    level = level_of(extensions)
    tests = [tested(sample, level) for sample in samples]
    # Without an interval, only an estimate of exactly zero counts as right.
    covers = [
        np.where(np.isnan(t.p), abs(s.values.mean(-1)) < 1e-9, (t.low <= 0) & (t.high >= 0))
        for s, t in zip(samples, tests, strict=True)
    ]
    return corrected(np.stack([t.p for t in tests], -1), level)[1], np.stack(covers, -1)


def null(kind: str, scores: str, repeats: int, studies: int, seed: int = 1) -> tuple[float, float]:
    """The share of studies with any verdict, and the coverage of the row that covers least."""
    found = [_judged(own(repeats)) for own in _families(kind, scores, studies, repeats, seed)]
    verdicts, covers = map(np.concatenate, zip(*found, strict=True))
    return verdicts.any(-1).mean(), covers.mean(0).min()


def extended(kind: str, scores: str, studies: int, seed: int = 1) -> float:
    """The share of null studies with a verdict, if each is extended until it has one."""
    found = [
        np.any([_judged(own(n), k)[0].any(-1) for k, n in enumerate(EXTENDED)], 0)
        for own in _families(kind, scores, studies, EXTENDED[-1], seed)
    ]
    return np.concatenate(found).mean()


def planted(kind: str, scores: str, studies: int, seed: int = 1) -> tuple[int, float]:
    """The repeats advised for an effect in one row, and how often they find it."""
    design, dice = DESIGNS[kind], np.random.default_rng(seed)
    draw = partial(SCORES[scores], dice)

    def raised(shape: tuple[int, ...]) -> np.ndarray:
        if scores == "normal" or scores == "lognormal":
            return draw(shape) + {"normal": 0.6, "lognormal": 5}[scores]
        return np.where(dice.random(shape) < 0.4, 1, draw(shape))  # It keeps to the scale.

    # One very large study gives the true spread.
    pilot = contrasts(design, draw, 1, 50_000, raised)(50_000)
    spread = tested(pilot[0], level_of(0))
    advice = detectable(
        spread.sd.item(),
        effect=pilot[0].values.mean(),
        tests=len(pilot),
        sd_floor=spread.floor.item(),
    )
    family = contrasts(design, draw, studies, advice.repeats, raised)(advice.repeats)
    return advice.repeats, _judged(family)[0][:, 0].mean()

"""The contrast: a metric, a window of rounds, a factor and two of its levels, paired by repeat."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from msgspec.structs import asdict

from ...engine.study.names import base_of
from .levels import LevelPair, level_pairs
from .metrics import HELD_OUT_SCORE, SCORE, Metric, metric_of
from .pairing import Paired, Side, Span, game_of, mean_of, netted, pair
from .runs import RunData, Unit
from .verdicts import Finding, Plan, Verdict, findings

ONE_TRIAL = "both levels come to the same trials"


class Difference(Finding, frozen=True, kw_only=True):
    delta: float | None = None
    first_round: int = 2
    last_round: int
    by_repeat: dict[int, float] = {}
    """The difference in each repeat that counts."""
    pairs: int = 0
    """Rounds that both sides finished, in the repeats that count."""
    pairs_planned: int
    left_out: list[int] = []
    """Repeats with too few pairs to count."""
    forked: bool = False


class Contrast(Difference, frozen=True, kw_only=True):
    """`delta` is the metric at level `a` minus that at `b`."""

    factor: str
    a: str
    b: str
    within: dict[str, str]
    """The levels of the other factors."""
    agent: str | None
    """None for the whole group, and where the levels are agents."""
    metric: str
    mean_a: float | None
    mean_b: float | None
    verdict: Verdict | None
    exploratory: bool
    missing_a: int | None = None
    """Of an annotation, the answers that are missing at level `a`."""
    missing_b: int | None = None
    on_these_tasks: bool = False
    """Whether all repeats held out the same tasks, so that it says nothing of others."""


def in_words(row: Contrast) -> str | None:
    """Its verdict, with what that is limited to."""
    return row.verdict and row.verdict + " on these tasks" * row.on_these_tasks


class Compared(NamedTuple):
    row: Contrast
    paired: Paired
    unit: Unit
    """One of side `a`."""
    sides: tuple[Side, Side]
    is_first: bool = True
    """False for the study's second window and later ones."""

    def difference(self) -> dict[str, Any]:
        return {name: getattr(self.row, name) for name in Difference.__struct_fields__}


class Question(NamedTuple):
    """What is None is as the study declares it."""

    by: str
    metric: str | None = None
    rounds: Span | None = None
    repeats: Sequence[int] | None = None
    across_games: bool = False
    """Whether to compare arenas that are not variants of one game."""
    was_set_before: bool = False
    """Whether these rounds and repeats were fixed before their results, as a fork's are."""


class _Row(NamedTuple):
    levels: LevelPair
    metric: str
    windows: dict[str, Span]
    paired: Paired
    means: list[float | None]
    is_first: bool
    is_asked: bool
    """If not, it is there only because its family needs it."""


def compared(
    units: Sequence[Unit], question: Question, names: Mapping[RunData, str] | None = None
) -> list[Compared]:
    """With `names`, the run is a factor too."""
    if not units:
        return []
    by, run = question.by, units[0].cell.run
    asked = question.metric and metric_of(question.metric, run)
    declared = (name for unit in units for name in _declared(unit, by, in_suite=True))
    metrics = [metric_of(name, run) for name in dict.fromkeys(declared)]
    if asked and asked.name not in [metric.name for metric in metrics]:
        metrics = [asked]
    families: dict[tuple[bool, str, str, str], list[_Row]] = defaultdict(list)
    for metric in metrics:
        for found in level_pairs(units, by, metric, names or {}):
            is_main = all(_is_main(metric, unit, by) for unit in found.units)
            if not (is_main or asked):
                continue
            is_one_game = by != "arena" or base_of(found.a) == base_of(found.b)
            if is_one_game or question.across_games:
                rows, is_as_planned = _paired(found, metric, question)
                is_declared = is_main and is_one_game and is_as_planned
                arena = found.within.get("arena") or base_of(found.a) * is_one_game
                apart = found.within.get("run", ""), "" if is_declared else metric.name
                families[is_declared, arena, *apart] += rows
    judged = (row for key, family in families.items() for row in _judged(family, by, key[0]))
    return [found for found in judged if not asked or found.row.metric == asked.name]


def _declared(unit: Unit, by: str, *, in_suite: bool) -> Sequence[str]:
    of_suite = ["ls" if by == "arena" else "mean"] * in_suite
    main = HELD_OUT_SCORE if unit.rounds(HELD_OUT_SCORE) else SCORE
    return unit.cell.study.analysis.metrics or [main.name, *of_suite]


def _is_main(metric: Metric, unit: Unit, by: str) -> bool:
    declared = _declared(unit, by, in_suite=bool(unit.game))
    return any(metric_of(name, unit.cell.run).name == metric.name for name in declared)


def _window(unit: Unit, metric: Metric, by: str, index: int) -> Span:
    rounds = unit.cell.study.rounds_of(unit.arena)
    if declared := unit.cell.study.analysis.windows:
        first, last = declared[min(index, len(declared) - 1)]
        return first, min(last, rounds)
    if metric.is_held_out:
        return (last := max(unit.rounds(metric), default=rounds)), last
    if metric.of_suite:
        return 1, unit.game.window if unit.game else rounds
    # Round 1 has no history. Where it is the only one, other factors can still act on it.
    return 1 if rounds == 1 and by not in ("condition", "channel") else 2, rounds


def _planned(found: LevelPair, metric: Metric, by: str) -> list[dict[str, Span]]:
    """Each declared window, by game: the rounds that all the units have of it."""
    planned: list[dict[str, Span]] = []
    for index in range(max(len(unit.cell.study.analysis.windows) for unit in found.units) or 1):
        windows: dict[str, Span] = {}
        for unit in found.units:
            own, game = _window(unit, metric, by, index), game_of(unit, metric)
            first, last = windows.get(game, own)
            windows[game] = max(first, own[0]), min(last, own[1])
        planned += [windows] * (windows not in planned)
    return planned


def _paired(found: LevelPair, metric: Metric, question: Question) -> tuple[list[_Row], bool]:
    """Also whether they are over the rounds and repeats that the study declares."""
    planned = asked = _planned(found, metric, question.by)
    if span := question.rounds:
        lasts: dict[str, int] = {}
        for unit in found.units:
            game = game_of(unit, metric)
            lasts[game] = min(lasts.get(game, span[1]), unit.cell.study.rounds_of(unit.arena))
        asked = [{game: (span[0], last) for game, last in lasts.items()}]
    every = list(range(1, min(unit.cell.study.repeats for unit in found.units) + 1))
    repeats = [n for n in every if question.repeats is None or n in question.repeats]
    if question.was_set_before:
        repeats = [n for n in repeats if any(t.repeat == n for t in found.units[0].trials.values())]
    is_declared = not question.was_set_before and asked[0] in planned and repeats == every
    rows: list[_Row] = []
    for windows in planned if is_declared else asked:
        paired = pair(*found.sides, metric, windows, repeats)
        means = [mean_of(side, metric) for side in (paired.a, paired.b)]
        rows.append(
            _Row(found, metric.name, windows, paired, means, windows == asked[0], windows in asked)
        )
    return rows, is_declared or question.was_set_before


def _judged(family: Sequence[_Row], by: str, is_declared: bool) -> Iterator[Compared]:
    units = {unit for row in family for unit in row.levels.units}
    plan = Plan.strictest(unit.cell.run.plans[unit.arena] for unit in units)
    tests = {n: row.paired.claim for n, row in enumerate(family) if netted(*row.levels.sides)}
    results = findings(list(tests.values()), plan, is_declared=is_declared)
    judged = dict(zip(tests, results, strict=True))
    for place, (found, metric, windows, paired, means, is_first, is_asked) in enumerate(family):
        if not is_asked:
            continue
        untested = Finding(note=ONE_TRIAL, repeats=len(paired.repeats)), None
        finding, verdict = judged.get(place, untested)
        values: list[float] = paired.claim.sample.values.tolist() if paired.claim.sample else []
        row = Contrast(
            **asdict(finding),
            factor=by,
            a=found.a,
            b=found.b,
            within=found.within,
            agent=found.agent,
            metric=metric,
            first_round=min(first for first, _ in windows.values()),
            last_round=max(last for _, last in windows.values()),
            mean_a=means[0],
            mean_b=means[1],
            delta=fmean(values) if values else None,
            verdict=verdict,
            exploratory=not is_declared,
            missing_a=paired.missing and paired.missing[0],
            missing_b=paired.missing and paired.missing[1],
            on_these_tasks=metric == HELD_OUT_SCORE.name
            and any(unit.cell.study.has_fixed_split(unit.arena) for unit in found.units),
            by_repeat=dict(zip(paired.repeats, values, strict=True)),
            pairs=paired.pairs,
            pairs_planned=paired.pairs_planned,
            left_out=paired.left_out,
            forked=any((unit.arena, unit.channel) in unit.cell.forked for unit in found.units),
        )
        yield Compared(row, paired, found.units[0], found.sides, is_first)

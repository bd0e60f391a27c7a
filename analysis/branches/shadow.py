"""ShadowDrop: how much less often an agent beats a label once another model is behind it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Literal

import numpy as np
from msgspec.structs import asdict, replace

from ...engine.study.settings import Shadow, Study
from ...engine.study.trials import Arm, episodes_per_round, trials_of
from ..caveats import FAULT_THRESHOLD
from ..contrasts.samples import of_rates
from ..contrasts.verdicts import Claim, Finding, Plan, Verdict, findings, if_missing
from ..sage.league import games_of, wins
from ..statistics import Count, newcombe
from ..summary.completion import GivenUp, in_complete_rounds
from ..summary.scores import fallback_share, fault_share, if_mostly_faults
from ..tables import Row

ONE_HISTORY = "this history only; assumes independent games"


class Drop(Finding, frozen=True, kw_only=True):
    """`repeats` are those with all arms finished, and with games that the two shared in both."""

    p_orig: float | None = None
    p_swap: float | None = None
    drop: float | None = None
    interval: Literal["t", "newcombe"] | None = None
    verdict: Verdict | None = None
    games_orig: int = 0
    games_swap: int = 0


class Replacement(Drop, frozen=True, kw_only=True):
    model: str


class Pooled(Drop, frozen=True, kw_only=True):
    """All replacements together, and each singly."""

    round: int
    replacements: list[Replacement]


class ShadowTest(Pooled, frozen=True, kw_only=True):
    origin: str
    focal: str
    target: str
    trials: list[str]
    control: Pooled | None
    """The same swap at round 1, where there is no history to have learned from."""
    caveats: list[str]


def drops_of(
    family: Sequence[tuple[Sequence[tuple[Count, Count]], str | None]], plan: Plan
) -> list[Drop]:
    """Each from its repeats' wins and shared games, original and swapped, and any obstacle."""
    counts = [[(a, b) for a, b in repeats if a[1] and b[1]] for repeats, _ in family]
    claims: list[Claim] = []
    for met, (repeats, obstacle) in zip(counts, family, strict=True):
        if met:
            sample = of_rates(*np.array(met, float).T)
            claims.append(Claim(sample, obstacle))
        else:
            note = "the two shared no game" if repeats else "no repeat has finished"
            claims.append(Claim(None, note))
    return [_drop(met, *found) for met, found in zip(counts, findings(claims, plan), strict=True)]


def _drop(met: Sequence[tuple[Count, Count]], finding: Finding, verdict: Verdict | None) -> Drop:
    row = Drop(**asdict(finding), verdict=verdict)
    if not met:
        return row
    shares = [(orig[0] / orig[1], swap[0] / swap[1]) for orig, swap in met]
    row = replace(
        row,
        p_orig=fmean(orig for orig, _ in shares),
        p_swap=fmean(swap for _, swap in shares),
        drop=fmean(orig - swap for orig, swap in shares),
        interval=None if row.low is None else "t",
        games_orig=sum(orig[1] for orig, _ in met),
        games_swap=sum(swap[1] for _, swap in met),
    )
    if len(met) > 1:
        return row
    low, high = newcombe(*met[0])
    return replace(row, low=low, high=high, interval="newcombe", note=ONE_HISTORY)


def shadow_test(study: Study, episodes: list[Row], missing: list[GivenUp]) -> ShadowTest | None:
    if not ((test := study.shadow) and (focal := test.focal)):
        return None
    arms = trials_of(study)[0].arms
    names = {arm.name for arm in arms}
    rows = [row for row in episodes if row["arm"] in names]
    played: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in in_complete_rounds(study, rows, missing):
        played[row["trial"], row["arm"]].append(row)

    ended = sum(row["seat"] == 0 for row in rows) + sum(
        g.is_episode for g in missing if g.arm in names
    )
    planned = sum(episodes_per_round(trial) * len(arms) for trial in trials_of(study))
    plan = Plan(is_played=ended >= planned)

    def count(trial: str, side: list[Arm]) -> Count:
        games = games_of(row for arm in side for row in played[trial, arm.name])
        return wins(games, focal, test.target)

    def counts(both: list[Arm]) -> tuple[list[tuple[Count, Count]], str | None]:
        # A repeat counts whole or not at all, so that every replacement weighs the same.
        done = [t for t in test.trials if all((t, arm.name) in played for arm in both)]
        original, swapped = [a for a in both if not a.model], [a for a in both if a.model]
        seats = ([row for trial in done for row in played[trial, arm.name]] for arm in both)
        obstacles = (
            if_missing(len(test.trials) - len(done), len(test.trials)),
            *(if_mostly_faults(own, (focal, test.target)) for own in seats),
        )
        found = [(count(t, original), count(t, swapped)) for t in done]
        return found, next(filter(None, obstacles), None)

    def pooled(number: int) -> Pooled:
        here = [arm for arm in arms if arm.round == number]
        pairs = [[a for a in here if a.pair == n + 1] for n in range(len(test.replacements))]
        # One replacement is its own pool, and so one test.
        drops = drops_of(list(map(counts, [here, *pairs] if len(pairs) > 1 else pairs)), plan)
        named = zip(test.replacements, drops[-len(pairs) :], strict=True)
        replacements = [Replacement(model=name, **asdict(drop)) for name, drop in named]
        return Pooled(round=number, replacements=replacements, **asdict(drops[0]))

    return ShadowTest(
        **asdict(pooled(test.round)),
        origin=test.origin,
        focal=focal,
        target=test.target,
        trials=list(test.trials),
        control=pooled(1) if test.control else None,
        caveats=list(_caveats(test, rows)),
    )


def _caveats(test: Shadow, rows: list[Row]) -> Iterator[str]:
    players: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in rows:
        players[row["agent"], row["model"]].append(row)
    for (agent, model), own in sorted(players.items()):
        faults, fallbacks = fault_share(own), fallback_share(own)
        if agent in (test.focal, test.target) and max(faults, fallbacks) > FAULT_THRESHOLD:
            yield (
                f"Warning: as {agent}, {model} had {faults:.0%} faults and {fallbacks:.0%} "
                "fallback moves in the arms, so the drop may not show how it plays."
            )

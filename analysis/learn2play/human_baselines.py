"""Human Top-k and Human Mean: a study's people as baselines for its agents."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import asdict, replace

from ...engine.study.forks import models_of
from ...engine.study.settings import HUMAN, Study
from .metrics import Metrics, aggregate, curve, of_game, of_group
from .series import Entrant, Entries, Entry

TOPS = (1, 3, 5)
_FEWEST_ROUNDS = 2
"""What a gain and a slope need."""


class HumanBaseline(Metrics, frozen=True, kw_only=True):
    suite: str
    condition: str
    channel: str
    forked: bool
    levels: dict[str, str] = {}
    name: str
    top: int | None
    """None: everyone."""
    chosen: dict[str, list[str]]
    """By game, who counts, best first."""
    omitted: list[str]
    """The games without a reference, or that nobody has played enough."""
    unfinished: int
    """How many of the trials that count stop short of their window."""


class _Player(NamedTuple):
    label: str
    metrics: Metrics
    unfinished: int


def people(study: Study, entries: Entries) -> Iterator[HumanBaseline]:
    labels = {n for n in study.agents if {*map(str.lower, models_of(study, n))} == {HUMAN}}
    # One guest is no baseline, and may be a program behind `kibitz mcp` or a pipe.
    if len(labels) < 2:
        return
    groups: dict[Entrant, dict[str, list[_Player]]] = defaultdict(dict)
    weights: dict[str, float] = {}
    for who, found in entries.items():
        for entry in (e for e in found if who.agent in labels and not e.game.control_of):
            weights[entry.game.arena] = entry.game.weight
            players = groups[who._replace(agent="")].setdefault(entry.game.arena, [])
            if player := _player(who.agent, entry):
                players.append(player)
    for group, games in groups.items():
        ranked = {arena: sorted(found, key=_rank) for arena, found in games.items() if found}
        fewest = min(map(len, ranked.values()), default=0)
        omitted = [arena for arena in games if arena not in ranked]
        for top in [*(k for k in TOPS if k <= fewest), None] if ranked else ():
            chosen = {arena: found[:top] for arena, found in ranked.items()}
            yield _row(group, top, chosen, weights, omitted)


def _player(label: str, entry: Entry) -> _Player | None:
    window = entry.game.window
    trials = [series.scores(window) for series in entry.trials]
    trials = [scores for scores in trials if len(scores) >= min(_FEWEST_ROUNDS, window)]
    if entry.game.raw or not trials:
        return None
    own = [
        replace(of_game([scores]), curve=curve(filled), by_episode=filled)
        for scores in trials
        # Only the curve fills an unplayed round, with the best so far.
        for filled in [scores + [max(scores)] * (window - len(scores))]
    ]
    return _Player(label, of_group(own), sum(len(scores) < window for scores in trials))


def _rank(player: _Player) -> tuple[float, float, str]:
    return -(player.metrics.max or 0), -(player.metrics.mean or 0), player.label


def _row(
    group: Entrant,
    top: int | None,
    chosen: Mapping[str, Sequence[_Player]],
    weights: Mapping[str, float],
    omitted: list[str],
) -> HumanBaseline:
    games = [of_group([player.metrics for player in found]) for found in chosen.values()]
    return HumanBaseline(
        **asdict(aggregate(games, [weights[arena] for arena in chosen])),
        suite=group.suite,
        condition=group.condition,
        channel=group.channel,
        forked=group.forked,
        name=f"Human Top-{top}" if top else "Human Mean",
        top=top,
        chosen={arena: [player.label for player in found] for arena, found in chosen.items()},
        omitted=omitted,
        unfinished=sum(player.unfinished for found in chosen.values() for player in found),
    )

"""First, Max, Mean, LG and LS for each game and over a suite, and what re-shuffling takes away."""

from collections.abc import Sequence
from typing import get_args

from msgspec.structs import asdict

from . import metrics
from .metrics import Metrics
from .series import Entrant, Entries, Entry, Kind


class Measured(Metrics, frozen=True, kw_only=True):
    suite: str
    condition: str
    channel: str
    agent: str
    forked: bool
    levels: dict[str, str] = {}
    trials: int
    """Those that finished the rounds in question. No other counts."""
    trials_planned: int


class GameLearning(Measured, frozen=True, kw_only=True):
    arena: str
    kind: Kind | None
    rounds: int
    weight: float
    origins: list[str]
    raw: bool
    """Whether the figures are raw scores, for want of a reference."""
    control_of: str | None
    """The ordinary arena that this one holds fixed."""
    in_aggregate: bool


class Learning(Measured, frozen=True, kw_only=True):
    kind: Kind | None
    """None: all kinds."""
    games: int
    weight: float
    omitted: dict[str, str]
    """The games that are left out, and why."""
    inferred: list[str]
    """The games whose reference is neither computed nor the paper's."""
    overridden: list[str]
    """The games whose reference the user set."""
    shortened: list[str]
    """The games that the study plays for less than their window."""
    held_fixed: list[str]
    """The re-shuffled games that count although they were held fixed."""


def by_game(entries: Entries, *, all_rounds: bool = False) -> list[GameLearning]:
    return [_game(who, entry, all_rounds) for who, found in entries.items() for entry in found]


def overall(entries: Entries, *, all_rounds: bool = False) -> list[Learning]:
    return [_suite(who, _counted(found), None, all_rounds) for who, found in entries.items()]


def by_kind(entries: Entries) -> list[Learning]:
    return [
        _suite(who, chosen, kind, all_rounds=False)
        for kind in get_args(Kind)
        for who, found in entries.items()
        if (chosen := [entry for entry in _counted(found) if entry.game.kind == kind])
    ]


def past_the_window(entries: Entries) -> Entries:
    """The entrants of the suites in which some game is played for longer than it is scored."""
    return {
        who: found
        for who, found in entries.items()
        if any(entry.game.rounds > entry.game.window for entry in found)
    }


def _counted(entries: Sequence[Entry]) -> list[Entry]:
    return [entry for entry in entries if not entry.game.control_of]


def _game(who: Entrant, entry: Entry, all_rounds: bool) -> GameLearning:
    game = entry.game
    length = game.rounds if all_rounds else game.window
    trials = [series.scores(length) for series in entry.finished(length)]
    return GameLearning(
        **who._asdict(),
        **asdict(metrics.of_game(trials)),
        trials=len(trials),
        trials_planned=len(entry.trials),
        arena=game.arena,
        kind=game.kind,
        rounds=length,
        weight=game.weight,
        origins=game.origins,
        raw=game.raw,
        control_of=game.control_of,
        in_aggregate=bool(trials) and not game.raw and not game.control_of,
    )


def _suite(who: Entrant, entries: list[Entry], kind: Kind | None, all_rounds: bool) -> Learning:
    rows = [_game(who, entry, all_rounds) for entry in entries]
    used = [row for row in rows if row.in_aggregate]
    windows = {entry.game.arena: entry.game.facts.window for entry in entries if entry.game.facts}
    return Learning(
        **who._asdict(),
        **asdict(metrics.aggregate(used, [row.weight for row in used])),
        trials=sum(row.trials for row in used),
        trials_planned=sum(row.trials_planned for row in rows if not row.raw),
        kind=kind,
        games=len(used),
        weight=sum(row.weight for row in used),
        omitted={
            row.arena: "no reference" if row.raw else "no finished trial"
            for row in rows
            if not row.in_aggregate
        },
        inferred=[row.arena for row in used if "inferred" in row.origins],
        overridden=[row.arena for row in used if "user" in row.origins],
        shortened=[row.arena for row in used if row.rounds < windows[row.arena]],
        held_fixed=[row.arena for row in used if row.kind == "held-fixed"],
    )


def rank_among(rows: Sequence[Learning], row: Learning) -> int | None:
    """By Max as it is shown, with ties sharing a place. Scores over different games get none."""
    if row.max is None or any(other.omitted != row.omitted for other in rows):
        return None
    peaks = (round(other.max, 1) for other in rows if other.max is not None)
    return 1 + sum(peak > round(row.max, 1) for peak in peaks)

"""A suite's learning metrics as text for people. Long tables give way to a column per agent."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from ...engine.printing import channel_of, dollars, fixed, interval, percent, printable, table
from ..learn2play.behaviour import STATUSES, Discovery
from ..learn2play.cost import EpisodeCost
from ..learn2play.human_baselines import TOPS, HumanBaseline
from ..learn2play.learning import GameLearning, Learning, Measured, rank_among
from ..learn2play.metrics import NAMES, Metrics, shown_curves
from ..learn2play.series import EntrantRow
from ..results import Report
from ..rows import counted, listed

MOST_ROWS = 24
_HEADERS = [">First", ">Max", ">Mean", ">LG", ">LS"]

RowT = TypeVar("RowT", bound=Measured | EntrantRow)


def suites(report: Report) -> Iterator[str]:
    for title in dict.fromkeys(map(_title, report.learning)):
        yield from _suite(report, title)
    if report.learning:
        yield (
            "Scores are percent of the reference, and ± is the standard deviation over trials.\n"
            "LG is the last episodes minus the first, and LS the slope per episode.\n"
            "`kibitz report --json` has every game's metrics, curve and evidence."
        )


def by_agent(corner: str, cells: Mapping[tuple[str, str], str]) -> str:
    """The cells are named by line and agent."""
    lines, agents = (list(dict.fromkeys(names)) for names in zip(*cells, strict=True))
    return table(
        [corner, *(f">{agent}" for agent in agents)],
        ((line, *(cells.get((line, agent), "–") for agent in agents)) for line in lines),
    )


def _title(row: Measured | EntrantRow | HumanBaseline) -> str:
    return f"{row.suite}, {row.condition}, channel {channel_of(row)}"


def _suite(report: Report, title: str) -> Iterator[str]:
    best = sorted(
        (row for row in report.learning if _title(row) == title),
        key=lambda row: (row.max is None, -(row.max or 0)),
    )
    agents = [row.agent for row in best]

    def own(found: Iterable[RowT]) -> list[RowT]:
        rows = (row for row in found if _title(row) == title)
        return sorted(rows, key=lambda row: agents.index(row.agent))

    yield f"{title}: learning\n{_ranking(best)}"
    if people := [row for row in report.people if _title(row) == title]:
        yield f"{_people(people)}\n{who_played(people)}"
    kinds = sorted(own(report.learning_by_kind), key=lambda row: row.kind or "")
    if len({row.kind for row in kinds}) > 1:
        yield table(["games", "agent", *_HEADERS], ((r.kind, r.agent, *_metrics(r)) for r in kinds))
    if longer := own(report.learning_all_rounds):
        yield "Over all rounds, past the scoring window\n" + _ranking(longer)
    if curves := [row for row in best if row.curve]:
        points, lines = shown_curves([*curves, *people])
        names = [*(row.agent for row in curves), *(row.name for row in people)]
        yield "From the first episode to the last of the window\n" + table(
            ["agent", *(f">{point}" for point in points)],
            ((name, *map(_figure, line)) for name, line in zip(names, lines, strict=True)),
        )
    if len(games := own(report.learning_by_game)) > len(agents) or not curves:
        yield _games(games)
    if transfer := own(report.transfer):
        yield "Transfer: LS with the instance held fixed, minus LS when re-shuffled\n" + table(
            ["agent", ">held fixed", ">re-shuffled", ">drop", ">games", ">interval", ""],
            (
                (
                    row.agent,
                    _figure(row.ls_fixed, places=2),
                    _figure(row.ls_reshuffled, places=2),
                    _figure(row.drop, row.drop_sd, 2),
                    _out_of(len(row.games), len(row.games) + len(row.omitted)),
                    interval(row.low, row.high, show=fixed(2)),
                    row.verdict or row.note or "",
                )
                for row in transfer
            ),
        )
    controls = {row.arena for row in games if row.control_of}
    if found := [row for row in own(report.discovery) if row.arena not in controls]:
        yield _discovery(found)
    yield table(
        ["agent", ">repetition", ">recovery", ">cost per episode", ">Max per USD", ""],
        (
            (
                row.agent,
                _figure(row.repetition, places=2),
                f"{percent(row.recovery)} of {row.poor_episodes}" if row.poor_episodes else "–",
                _price(cost),
                _figure(cost.max_per_usd),
                "frontier" if cost.frontier else "",
            )
            for row, cost in zip(own(report.habits), own(report.costs), strict=True)
        ),
    )


def _figure(value: float | None, sd: float | None = None, places: int = 1) -> str:
    return fixed(places)(value) + ("" if None in (value, sd) else f" ± {fixed(places)(sd)}")


def _metrics(row: Metrics) -> list[str]:
    return [
        _figure(getattr(row, name), getattr(row, f"{name}_sd"), 2 if name == "ls" else 1)
        for name in NAMES
    ]


def _out_of(done: int, planned: int) -> str:
    return str(done) if done == planned else f"{done}/{planned}"


def _price(cost: EpisodeCost) -> str:
    if cost.usd_per_episode is None and cost.known_usd_per_episode:
        return f"at least {dollars(cost.known_usd_per_episode)}"
    return dollars(cost.usd_per_episode)


def _ranking(rows: Sequence[Learning]) -> str:
    return table(
        [">", "agent", *_HEADERS, ">games", ">trials"],
        (
            (
                rank_among(rows, row) or "–",
                row.agent,
                *_metrics(row),
                _out_of(row.games, row.games + len(row.omitted)),
                _out_of(row.trials, row.trials_planned),
            )
            for row in rows
        ),
    )


def _people(rows: Sequence[HumanBaseline]) -> str:
    return "People, chosen in each game by their Max; ± is over people\n" + table(
        ["", *_HEADERS, ">games", ">unfinished trials"],
        (
            (
                row.name,
                *_metrics(row),
                _out_of(len(row.chosen), len(row.chosen) + len(row.omitted)),
                row.unfinished,
            )
            for row in rows
        ),
    )


def who_played(rows: Sequence[HumanBaseline]) -> str:
    """How many people stand behind one suite's baselines, and why any Top-k is missing."""
    games = next(row.chosen for row in rows if row.top is None)
    everyone = {label for labels in games.values() for label in labels}
    said = f"People who played enough rounds to count: {len(everyone):,}."
    if missing := [f"Top-{top}" for top in TOPS if top not in {row.top for row in rows}]:
        game = min(games, key=lambda arena: len(games[arena]))
        said += (
            f" There is no {listed(missing).replace(' and ', ' or ')}, which needs that many in "
            f"every game: {_short(game)} has {counted(len(games[game]), 'player')}."
        )
    return said


def _short(arena: str) -> str:
    return arena.rpartition("/")[2]


def _games(rows: Sequence[GameLearning]) -> str:
    def name(row: GameLearning) -> str:
        weight = f" ×{row.weight:g}" if row.weight != 1 else ""
        return _short(row.arena) + weight + (" (raw)" if row.raw else "")

    rows = sorted(rows, key=lambda row: row.arena)
    if len(rows) <= MOST_ROWS:
        return table(
            ["game", "agent", *_HEADERS, ">trials"],
            ((name(r), r.agent, *_metrics(r), _out_of(r.trials, r.trials_planned)) for r in rows),
        )
    cells = {(name(r), r.agent): _figure(r.max, r.max_sd) for r in rows if not r.control_of}
    return "Max in each game\n" + by_agent("game", cells)


def _discovery(rows: Sequence[Discovery]) -> str:
    if len(rows) <= MOST_ROWS:
        return "Rule discovery: the strongest evidence, and in how many plays\n" + table(
            ["game", "target", "agent", "evidence", "first shown"],
            map(_cited, sorted(rows, key=lambda row: row.arena)),
        )
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        counts[row.agent].update(item.status for item in row.evidence)
    return "Rule discovery: shares of all targets in all trials\n" + table(
        ["agent", *(f">{status}" for status in STATUSES)],
        (
            (agent, *(percent(found[status] / found.total()) for status in STATUSES))
            for agent, found in counts.items()
        ),
    )


def _cited(row: Discovery) -> Sequence[str]:
    best, alike = row.evidence[0], sum(item.status == row.status for item in row.evidence)
    return (
        _short(row.arena),
        printable(row.target),
        row.agent,
        f"{row.status} {alike}/{len(row.evidence)}",
        f"repeat {best.repeat}, episode {best.episode}, step {best.step}" if best.episode else "",
    )

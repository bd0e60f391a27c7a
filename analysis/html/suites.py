"""Learn2Play's leaderboards, curves, transfer, cost frontier and rule discovery."""

# pyright: reportUnknownMemberType=false

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TypeVar

from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from ..learn2play.behaviour import STATUSES
from ..learn2play.cost import EpisodeCost
from ..learn2play.human_baselines import HumanBaseline
from ..learn2play.learning import Learning, Measured, rank_among
from ..learn2play.metrics import shown_curves
from ..learn2play.series import EntrantRow
from ..learn2play.transfer import Transfer
from ..results import Report
from ..text.learning import who_played
from . import drawing
from . import wording as w
from .drawing import GREEN, GREY, MOST_NAMES, PURPLE, Canvas, Estimate, Figure, dot
from .tables import Column, Row, Table, text, values

RowT = TypeVar("RowT", bound=Measured | EntrantRow | HumanBaseline)

METRICS = [
    Column(name, w.with_spread(w.hundredths if name == "LS" else w.tenths), key, f"{key}_sd")
    for name in ("First", "Max", "Mean", "LG", "LS")
    for key in [name.lower()]
]
TRIALS = Column("Trials", w.out_of, "trials", "trials_planned")
_SCALE = (
    "Scores are percent of the reference, and ± is the standard deviation over trials. LG is the "
    "last episodes minus the first, and LS the slope per episode."
)


def suite_of(row: Measured | EntrantRow | HumanBaseline) -> str:
    return f"{row.suite}, {row.condition}, channel {w.channel(row)}"


def ranked(rows: Sequence[Learning]) -> list[Row]:
    return [
        values(row, rank=rank_among(rows, row), games_planned=row.games + len(row.omitted))
        for row in sorted(rows, key=lambda row: (row.max is None, -(row.max or 0)))
    ]


def items(report: Report, suite: str) -> Iterator[Figure | Table]:
    def own(rows: Sequence[RowT]) -> list[RowT]:
        return [row for row in rows if suite_of(row) == suite]

    board = [
        *text("Rank", "Agent"),
        *METRICS,
        Column("Games", w.out_of, "games", "games_planned"),
        TRIALS,
    ]
    learning, people = own(report.learning), own(report.people)
    best = sorted((row for row in learning if row.curve), key=lambda row: -(row.max or 0))
    drawn = {row.agent for row in best[:MOST_NAMES]}
    few = f" It shows the {MOST_NAMES} agents with the highest Max." * (len(best) > MOST_NAMES)
    named = {row.agent: row for row in best[:MOST_NAMES]} | {row.name: row for row in people}
    if named:
        points, lines = shown_curves(list(named.values()))
        note = "The weighted mean over games, from the first episode of the window to the last."
        draw = partial(_curves, points, dict(zip(named, lines, strict=True)))
        yield Figure("learning-curves", f"Learning curves in {suite}", note + few, draw)
    note = f"{_SCALE} Games counts those in the row's own aggregate."
    yield Table("leaderboard", "Leaderboard", ranked(learning), board, note)
    if people:
        note = f"± is over people. {who_played(people)}"
        yield Table("people", "People", people, [Column("Name"), *METRICS], note)
    kinds = w.grouped(own(report.learning_by_kind), lambda row: row.kind or "")
    for kind, rows in kinds.items() if len(kinds) > 1 else ():
        yield Table(f"leaderboard-{kind}", f"Leaderboard of the {kind} games", ranked(rows), board)
    longer = ranked(own(report.learning_all_rounds))
    yield Table("leaderboard-all-rounds", "Past the scoring window", longer, board)
    yield Table(
        "games",
        "Each game",
        [
            values(
                row,
                scale="raw" if row.raw else "percent",
                counted="yes" if row.in_aggregate else "no",
            )
            for row in sorted(own(report.learning_by_game), key=lambda row: row.arena)
        ],
        [
            *text("Arena", "Agent", "Scale", "Counted"),
            Column("Weight", "{:g}".format),
            *METRICS,
            TRIALS,
        ],
        "Counted says whether the game is in that agent's aggregate.",
    )
    note = "The drop is LS with the instance held fixed, minus LS when it is re-shuffled."
    transfer = [row for row in own(report.transfer) if row.drop is not None]
    if rows := [row for row in transfer if row.agent in drawn]:
        caption = f"{note} Lines are intervals over repeats.{few}"
        yield Figure("transfer", "Transfer", caption, partial(_transfer, rows))
    columns = [
        Column("Agent"),
        Column("Held fixed", w.hundredths, "ls_fixed"),
        Column("Re-shuffled", w.hundredths, "ls_reshuffled"),
        Column("Drop", w.with_spread(w.hundredths), "drop", "drop_sd"),
        Column("Interval", w.between(w.hundredths), "low", "high", "note"),
        Column("Verdict"),
    ]
    yield Table("transfer", "Transfer", transfer, columns, note)
    yield from _costs(own(report.costs))
    controls = {row.arena for row in report.learning_by_game if row.control_of}
    found = [row for row in own(report.discovery) if row.arena not in controls]
    shares: list[Row] = []
    for agent, rows in w.grouped(found, lambda row: row.agent).items():
        counts = Counter(item.status for row in rows for item in row.evidence)
        shares.append({"agent": agent} | {s: counts[s] / counts.total() for s in STATUSES})
    columns = [Column("Agent"), *(Column(status.title(), w.percent) for status in STATUSES)]
    yield Table("discovery", "Rule discovery", shares, columns, "Of all targets in all trials.")
    yield Table(
        "discovery-evidence",
        "The strongest evidence for each rule",
        [
            {**values(row), **values(row.evidence[0]), "plays": len(row.evidence)}
            | {"alike": sum(item.status == row.status for item in row.evidence)}
            for row in sorted(found, key=lambda row: (row.arena, row.target))
        ],
        [
            *text("Arena", "Target", "Agent", "Status"),
            Column("Plays", w.out_of, "alike", "plays"),
            *(Column(name, w.whole) for name in ("Repeat", "Episode", "Step")),
        ],
    )
    columns = [
        Column("Agent"),
        Column("Repetition", w.hundredths),
        Column("Recovery", w.percent),
        Column("Poor episodes", w.whole, "poor_episodes"),
    ]
    yield Table("habits", "Repetition and recovery", own(report.habits), columns)


def _costs(costs: Sequence[EpisodeCost]) -> Iterator[Figure | Table]:
    note = "On the frontier, no other agent has as high a Max for as little money."
    if priced := [row for row in costs if row.frontier is not None]:
        left_out = " Scripts and unknown costs are left out."
        left_out += f" It shows {MOST_NAMES} agents." * (len(priced) > MOST_NAMES)
        priced = sorted(priced, key=lambda row: not row.frontier)[:MOST_NAMES]
        yield Figure("cost-frontier", "Cost frontier", note + left_out, partial(_frontier, priced))
    if any(row.calls for row in costs):
        columns = [
            Column("Agent"),
            Column("Max", w.tenths),
            Column("Cost per episode", w.usd, "usd_per_episode"),
            Column("At least", w.usd, "known_usd_per_episode"),
            Column("Max per USD", w.tenths, "max_per_usd"),
            Column("Frontier", {True: "yes", False: "no", None: w.NOTHING}.__getitem__),
        ]
        yield Table("costs", "Cost", costs, columns, note)


def _curves(points: list[str], lines: dict[str, list[float]]) -> Canvas:
    canvas, axes = drawing.named_panel(lines)
    drawing.by_round(axes, "Score (% of reference)", "Progress through the window")
    axes.set_xticks([1, len(points)], [points[0], points[-1]])
    drawing.named_lines(axes, {name: dict(enumerate(own, 1)) for name, own in lines.items()})
    return canvas


def _transfer(rows: Sequence[Transfer]) -> Canvas:
    canvas, (axes, beside) = drawing.panels(2, drawing.rows_height([row.agent for row in rows]))
    styles = {"Held fixed": dot(PURPLE), "Re-shuffled": dot(GREEN, "s", hollow=True)}
    pairs = {row.agent: (row.ls_fixed or 0, row.ls_reshuffled or 0) for row in rows}
    drawing.dumbbells(axes, pairs, list(styles.values()), "LS (points per episode)")
    drops = [
        Estimate(r.agent, r.drop or 0, r.low, r.high, r.verdict, [g.drop or 0 for g in r.games])
        for r in rows
    ]
    drawing.forest(beside, drops, "Drop in LS")
    beside.tick_params(labelleft=False)
    drawing.legend(canvas, styles | drawing.key_to(drops, "one game"))
    return canvas


def _frontier(rows: Sequence[EpisodeCost]) -> Canvas:
    canvas, axes = drawing.named_panel([row.agent for row in rows])
    drawing.by_round(axes, "Max (% of reference)", "USD per episode")
    marks = [
        (row.usd_per_episode or 0, row.max or 0, row.agent, PURPLE if row.frontier else GREY)
        for row in rows
    ]
    styles = {PURPLE: dot(PURPLE), GREY: dot(GREY, hollow=True)}
    best = sorted(mark[:2] for mark in marks if mark[3] == PURPLE)
    axes.step(*zip(*best, strict=True), where="post", color=PURPLE, lw=0.9)
    for cost, peak, _, colour in marks:
        axes.plot(cost, peak, **styles[colour])
    if max(marks)[0] > 100 * min(marks)[0] > 0:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(numticks=5))
        axes.xaxis.set_minor_locator(NullLocator())
    else:
        axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.xaxis.set_major_formatter("{x:g}")
    drawing.name_points(axes, marks)
    drawing.legend(canvas, {"On the frontier": styles[PURPLE], "Off it": styles[GREY]})
    return canvas

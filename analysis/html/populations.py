"""Who saw whom, and who descends from whom. Each figure shows the first repeat under social."""

# pyright: reportUnknownMemberType=false

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from ...engine.history.lineage import Lineage
from ...engine.log.reader import Store
from ...engine.printing import at_levels
from ...engine.study.factors import cells_of
from ...engine.study.network import Scope, scopes_of
from ...engine.study.trials import Member, trials_of
from . import drawing
from . import wording as w
from .drawing import GREY, INK, Canvas, Figure, dot
from .settings import published
from .tables import Column, Row, Table, text

_MOST_EDGES = 5_000
_MOST_PLACED = 100
"""With more, a network stands in a circle, and a lineage gives way to counts."""


def items(store: Store) -> Iterator[Figure | Table]:
    graphs, shares = list[Sequence[Scope]](), list[Row]()
    for cell in cells_of(store.opened().study):
        social = [trial for trial in trials_of(cell.study) if trial.condition == "social"]
        for trial in social[:1]:
            name = at_levels(published(trial.id), cell)
            if (scopes := scopes_of(trial)) and scopes not in graphs:
                graphs.append(scopes)
                yield _network(name, trial.members, scopes)
        for trial in social if cell.study.generations else ():
            lineage, name = Lineage(trial, store), at_levels(published(trial.id), cell)
            last = store.value("SELECT max(round) FROM events WHERE trial = ?", [trial.id]) or 1
            rounds = [lineage.members(n) for n in range(1, min(last, trial.rounds) + 1)]
            if trial is social[0]:
                note, draw = (
                    "Each row is a place. Strong lines lead from parent to child.",
                    _lineage,
                )
                if len(trial.members) > _MOST_PLACED:
                    note, draw = "How many players the commonest agents have.", _counts
                yield Figure("lineage", f"The lineage in {name}", note, partial(draw, rounds))
            shares += (
                {"trial": name, "round": number, "agent": agent, "players": count}
                for number, members in enumerate(rounds, 1)
                for agent, count in Counter(member.agent for member in members).items()
            )
    columns = [
        Column("Trial"),
        Column("Round", w.whole),
        *text("Agent"),
        Column("Players", w.whole),
    ]
    yield Table("generations", "Each agent's players, round by round", shares, columns)


def _players(
    canvas: Canvas, axes: Axes, spots: Sequence[tuple[Any, Any, str]], size: float
) -> None:
    """The commonest agents get a colour and a shape each."""
    common = [agent for agent, _ in Counter(spot[2] for spot in spots).most_common(5)]
    styles = {agent: dot(*drawing.series(n)) for n, agent in enumerate(sorted(common))}
    kinds = w.grouped(spots, lambda spot: spot[2] if spot[2] in styles else "(others)")
    styles |= {"(others)": dot(GREY, hollow=True)} if "(others)" in kinds else {}
    for kind, own in kinds.items():
        axes.plot([s[0] for s in own], [s[1] for s in own], **styles[kind], ms=size, mew=0.3)
    drawing.legend(canvas, styles)


def _network(name: str, members: Sequence[Member], scopes: Sequence[Scope]) -> Figure:
    edges = [(one, other) for other, seen in enumerate(scopes) for one in seen if one != other]
    is_directed = any(other not in scopes[one] for one, other in edges)
    edges = edges if is_directed else [edge for edge in edges if edge[0] < edge[1]]
    drawn = edges[:: -(-len(edges) // _MOST_EDGES) or 1]

    def draw() -> Canvas:
        import networkx  # It is slow to import.

        nx: Any = networkx
        (graph := nx.empty_graph(len(members))).add_edges_from(drawn)
        is_small = len(members) <= _MOST_PLACED
        if is_small and nx.is_connected(graph):
            at = nx.kamada_kawai_layout(graph)
        else:
            at = nx.circular_layout(list(nx.dfs_preorder_nodes(graph)))
        canvas, (axes,) = drawing.panels(1, 2.6)
        if is_directed and is_small:
            arrow = {"arrowstyle": "->", "color": GREY, "lw": 0.6, "shrinkB": 4}
            for one, other in drawn:
                axes.annotate("", at[other], at[one], arrowprops=arrow)
        else:
            lines = [(at[one], at[other]) for one, other in drawn]
            axes.add_collection(
                LineCollection(lines, colors=GREY, lw=0.6, alpha=1 if is_small else 0.1)
            )
        spots = [(*at[place], member.agent) for place, member in enumerate(members)]
        _players(canvas, axes, spots, 6 if is_small else 2)
        axes.set_aspect("equal", "datalim")  # A box around a straight line would have no height.
        axes.set_axis_off()
        return canvas

    meaning = "leads from an author to a reader" if is_directed else "joins two who see each other"
    note = (
        f"{w.counted(len(members), 'player')} and {w.counted(len(edges), 'edge')}, in round 1. "
        f"An edge {meaning}." + f" Only {len(drawn):,} are drawn." * (len(drawn) < len(edges))
    )
    return Figure("network", f"The network in {name}", note, draw)


def _lineage(rounds: Sequence[Sequence[Member]]) -> Canvas:
    size = len(rounds[0])
    canvas, (axes,) = drawing.panels(1, height := min(max(0.16 * size, 1.5), 4))
    places = {member.label: n for members in rounds for n, member in enumerate(members, 1)}
    seats = [(n, member) for n, members in enumerate(rounds, 1) for member in members]
    for is_birth, colour in ((False, drawing.FAINT), (True, INK)):
        lines = [
            ((n - 1, places[m.parent if is_birth else m.label]), (n, places[m.label]))
            for n, m in seats
            if n > 1 and (m.born == n) == is_birth
        ]
        axes.add_collection(LineCollection(lines, colors=colour, lw=0.6))
    spots = [(n, places[member.label], member.agent) for n, member in seats]
    _players(canvas, axes, spots, max(min(5, 50 * height / size, 150 / len(rounds)), 1))
    drawing.by_round(axes, "Place", "Round")
    axes.grid(False)
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    return canvas


def _counts(rounds: Sequence[Sequence[Member]]) -> Canvas:
    counts = [Counter(member.agent for member in members) for members in rounds]
    agents = [agent for agent, _ in sum(counts, Counter[str]()).most_common(drawing.MOST_NAMES)]
    agents.sort()  # As in the network, so that the colours agree.
    canvas, axes = drawing.named_panel(agents)
    drawing.by_round(axes, "Players", "Round")
    axes.set_ylim(0, 1.05 * max(max(own.values()) for own in counts))
    drawing.named_lines(axes, {a: {n: own[a] for n, own in enumerate(counts, 1)} for a in agents})
    return canvas

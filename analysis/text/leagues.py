"""A league's standings, win rates and TEG matrix, as text for people."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from ...engine.printing import fixed, heading, interval, number, percent, points, probability, table
from ..caveats import FAULT_THRESHOLD
from ..contrasts.verdicts import interval_name
from ..results import Report
from ..sage.league import Standing
from ..sage.teg import Teg, stands_out
from .contrasts import said

_WIDEST_MATRIX = 30


def leagues(report: Report) -> Iterator[str]:
    for title, standings in groupby(report.standings, heading):
        yield f"{title}: the league under social\n{_standings(list(standings))}"
        rates = {(r.agent, r.opponent): r for r in report.win_rates if heading(r) == title}
        yield "Share of shared games in which the row ranked above the column\n" + _matrix(
            {pair: percent(row.rate) for pair, row in rates.items()}
        )
        if cells := [cell for cell in report.teg if heading(cell) == title]:
            yield from _teg(cells)
    if report.teg:
        yield (
            "TEG is the change in the row's win rate against the column under social, minus that\n"
            "of a baseline from the self leagues. Little but ties moves the baseline, so getting\n"
            "better in general raises TEG too. Intervals are over repeats. * marks a verdict,\n"
            "with Holm p among a matrix's cells. To test a pair, use `kibitz shadow`."
        )


def _standings(rows: list[Standing]) -> str:
    last = max(number for row in rows for number in row.rank_by_round)
    return table(
        ["agent", ">games", ">mean rank", ">round 1", f">round {last}", ">score", ">fallbacks", ""],
        (
            (
                row.agent,
                row.games,
                *map(fixed(2), (row.mean_rank, *map(row.rank_by_round.get, (1, last)))),
                number(row.score),
                f"{row.fallbacks:,} ({percent(row.fallback_share)})",
                "flagged" if row.fallback_share > FAULT_THRESHOLD else "",
            )
            for row in sorted(rows, key=lambda row: row.mean_rank)
        ),
    )


def _matrix(cells: Mapping[tuple[str, str], str]) -> str:
    agents = list(dict.fromkeys(agent for agent, _ in cells))
    if len(agents) > _WIDEST_MATRIX:
        return f"{len(agents):,} agents are too many for a matrix. --json has every pair."
    return table(
        ["", *(f">{agent}" for agent in agents)],
        ((agent, *(cells.get((agent, other), "") for other in agents)) for agent in agents),
    )


def _teg(cells: Sequence[Teg]) -> Iterator[str]:
    yield f"TEG from round 1 to {cells[0].round}, in percentage points (exploratory)\n" + _matrix(
        {(cell.agent, cell.opponent): "*" * stands_out(cell) + points(cell.teg) for cell in cells}
    )
    test = [f">{interval_name(cells)}", ">Holm p", ">repeats", ""]
    yield table(
        ["agent", "against", ">social", ">self", ">TEG", *test],
        (
            (
                cell.agent,
                cell.opponent,
                *map(points, (cell.social_gain, cell.self_gain, cell.teg)),
                interval(cell.low, cell.high, cell.note, points),
                probability(cell.p_holm),
                cell.repeats,
                said(cell, cell.verdict),
            )
            for cell in cells
        ),
    )

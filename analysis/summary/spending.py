"""What a run's calls used, side calls included."""

from collections import defaultdict
from collections.abc import Iterable

from ...engine.log.events import Place
from ...engine.log.usage import Tally
from ...engine.spending.bill import Charge
from ...engine.study.factors import cells_of
from ...engine.study.settings import Study
from ...engine.study.trials import trials_of
from ..rows import InCell


class Spending(InCell, frozen=True):
    condition: str
    channel: str
    calls: int
    input_tokens: int | None
    output_tokens: int | None
    usd: float | None
    forked: bool


Shares = dict[tuple[str, str, int], list[tuple[Charge, float]]]
"""By trial, agent and round, each reply with the agent's share of it."""
OUTSIDE = "(outside the plan)"


def spending(
    study: Study, charges: Iterable[tuple[Place, Charge]], forked: set[str]
) -> list[Spending]:
    """Equal rollouts are not equal tokens, so these are shown for each condition and channel.

    A trial that cells share is billed once, to the first.
    """
    rows: dict[str, tuple[int, str, str]] = {}
    cells = cells_of(study)
    for index, cell in enumerate(cells):
        for trial in trials_of(cell.study):
            rows.setdefault(trial.id, (index, trial.condition, trial.channel))
    tallies: defaultdict[tuple[int, str, str] | None, Tally] = defaultdict(Tally)
    for place, charge in charges:
        if charge.is_reply:
            tallies[rows.get(place.trial)].add(charge.usage, charge.usd)
    mixed = {rows[trial] for trial in forked}
    return [
        Spending(
            *(row[1:] if row else (OUTSIDE, "")),
            t.calls,
            t.input_tokens,
            t.output_tokens,
            t.usd and round(t.usd, 9),
            row in mixed,
            levels=cells[row[0]].levels if row else {},
        )
        for row in (*dict.fromkeys(rows.values()), None)
        if (t := tallies.get(row))
    ]


def shares(study: Study, charges: Iterable[tuple[Place, Charge]]) -> Shares:
    """A call made for a whole trial, such as a summary, is split evenly among its agents."""
    agents = {trial.id: {*trial.agents} for trial in trials_of(study)}
    found: Shares = defaultdict(list)
    for place, charge in charges:
        if charge.is_reply and not place.arm and (everyone := agents.get(place.trial)):
            payers = {charge.agent} & everyone or everyone
            for agent in payers:
                found[place.trial, agent, place.round].append((charge, 1 / len(payers)))
    return found

"""What a reader needs first: what limits a run's findings, and then the findings."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ...engine.printing import Printable, printable
from ...engine.study.settings import Agent, is_person, is_script
from ...engine.study.trials import everyone_in, trials_of
from ..caveats import Limit
from ..contrasts.comparisons import Compared, Contrast
from ..contrasts.runs import RunData
from ..rows import counted, listed
from .limits import limits
from .statements import Statement, lead

if TYPE_CHECKING:
    from ..results import Report

_CONDITIONS = {
    "social": "Under social, an agent sees what the channel shows of its peers' past.",
    "self": "Under self, its peers are copies of itself.",
    "solo": "Under solo, it has no peers.",
}
_CHANNELS = {
    "full": "all earlier games",
    "none": "nothing",
    "leaderboard": "only ranks and scores",
    "top-1": "the last round's best game",
    "summary": "a summary of the last round",
}


class Headline(Printable, frozen=True):
    """It stays short whatever the size of the run."""

    limits: list[str] = []
    """Those that bear on the findings. The gravest come first."""
    stamp: str = ""
    """The limits in one line, to go with a figure or a table. Empty if there are none."""
    findings: list[Statement] = []
    contrasts: list[Contrast] = []
    """The first finding's contrast among its nearest, to show as one figure or table."""
    scope: str = ""
    """What was played."""

    def sentences(self) -> Iterator[str]:
        """As paragraphs of plain text."""
        found = [finding.text for finding in self.findings]
        yield self.scope
        for title, lines in (("What limits the findings", self.limits), ("What was found", found)):
            if lines:
                yield "\n".join([title, *(f"- {printable(line)}" for line in lines)])

    def _paragraphs(self) -> Iterator[str]:
        from ..text.contrasts import tables

        yield from self.sentences()
        yield from tables(self.contrasts)


def headline_of(
    report: "Report", run: RunData, contrasts: Sequence[Compared], caveats: Sequence[Limit]
) -> Headline:
    findings, tally, beside = lead(report, contrasts)
    found = list(limits(report, run, caveats, [finding.contrast for finding in findings]))
    briefs = "; ".join(dict.fromkeys(limit.brief for limit in found))
    return Headline(
        [limit.text for limit in found],
        briefs and f"Limits: {briefs}.",
        [*findings, tally] if tally else findings,
        list(beside),
        _scope(report, run),
    )


def _scope(report: "Report", run: RunData) -> str:
    study = run.study
    if study.shadow:
        repeats = counted(len({trial.repeat for trial in trials_of(study)}), "repeat")
        said = f"This is {study.shadow.name} of {study.shadow.origin}, over {repeats}."
        if test := report.influence_test:
            said += (
                f" Round {test.round} was played twice afresh, with and without the records of "
                f"{printable(test.author)}."
            )
        return said
    arenas = listed(study.arenas) if len(study.arenas) < 4 else f"{len(study.arenas)} arenas"
    agents = {agent for cell in run.cells for agent in cell.study.subjects}
    players = len(everyone_in(run.cells[0].study))
    who = counted(len(agents), "agent") + f", in a population of {players:,}," * (
        players > len(agents)
    )
    return (
        f"{who} played {counted(report.episodes, 'episode')} of "
        f"{printable(arenas)} under {listed(study.conditions)}, with "
        f"{counted(study.repeats, 'repeat')}. {_players(run)}"
        + "".join(f" {_CONDITIONS[name]}" for name in study.conditions)
        + _channels(run)
    )


def _players(run: RunData) -> str:
    kinds: dict[tuple[str, str], dict[str, None]] = {}
    for cell in run.cells:
        for name in dict.fromkeys(member.agent for member in everyone_in(cell.study)):
            kinds.setdefault(_kind(cell.study.agents[name]), {})[name] = None
    each = (f"{kind[len(own) > 1]} ({printable(listed(own, 4))})" for kind, own in kinds.items())
    return f"The games were played by {listed(each)}."


def _kind(agent: Agent) -> tuple[str, str]:
    """For one, and for several."""
    if is_script(agent.model):
        return "a script", "scripts"
    if is_person(agent.model):
        return "a person", "people"
    if agent.is_own:
        return "a custom Python agent", "custom Python agents"
    return "a language model", "language models"


def _channels(run: RunData) -> str:
    used = {name for cell in run.cells for name in cell.study.channels}
    shows = listed(f"{name} shows {what}" for name, what in _CHANNELS.items() if name in used)
    return shows and f" Channel {shows}."

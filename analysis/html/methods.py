"""What the methods section of a paper needs."""

from collections.abc import Iterator
from datetime import UTC, datetime

from ...engine.log.events import Opened, decode
from ...engine.log.reader import Store
from ...engine.study.settings import Study
from ..results import Report
from . import wording as w
from .settings import amendment, published, settings
from .tables import Column, Row, Table, text

_OPENINGS = "SELECT at, body FROM events WHERE kind = 'opened' ORDER BY id"
_DATES = "SELECT min(at), max(at) FROM events"
_STATISTICS = (
    "Each contrast is paired by repeat. Its interval and p come from a t test over the repeats, "
    "with a floor under the spread where scores are coarse or skewed. Holm's method corrects "
    "among one factor's contrasts in one arena."
)


def _date(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M")


def methods(store: Store, report: Report) -> tuple[list[str], list[Table]]:
    """Sentences and tables."""
    openings = [(at, decode(body)) for at, body in store.query(_OPENINGS)]
    starts = [(at, event) for at, event in openings if isinstance(event, Opened)]
    last, (began, ended) = starts[-1][1], store.query(_DATES).fetchone()
    changes = [
        {"date": _date(at), "change": amendment(change)}
        for at, opened in starts
        for change in opened.amendments
    ]
    commits = w.listed(opened.commit or "unknown" for _, opened in starts)
    # The agents come last, since a thousand of them would push the rest off the page.
    chosen = sorted(settings(last).items(), key=lambda item: item[0].startswith("agents."))
    arenas = w.listed((f"{published(name)} {n}" for name, n in last.arenas.items()), 40)
    sentences = [
        f"{report.headline.scope} The seed is {last.study.seed}.",
        f"The log runs from {_date(began)} to {_date(ended)} UTC. It was written by kibitz "
        f"{last.version.partition('+')[0]}, commit {commits}. The arenas' versions are {arenas}.",
        f"After it began, the study had {w.counted(len(changes), 'amendment')}."
        if changes
        else "The study was not amended after it began.",
        *[_STATISTICS] * bool(report.contrasts),
        *["No model was called, so no prompt was sent."] * (not report.served),
    ]
    return sentences, [
        Table(
            "served",
            "What answered for each agent, as its server named it",
            report.served,
            [*text("Agent", "Model", "Served"), Column("Calls", w.whole)],
        ),
        Table("amendments", "Amendments", changes, text("Date", "Change"), "Dates are in UTC."),
        Table(
            "settings",
            "Settings",
            [{"setting": key, "value": value} for key, value in chosen],
            text("Setting", "Value"),
            "Endpoints, headers and secrets are withheld, and paths are cut to their last name.",
        ),
        Table(
            "prompts",
            "Prompts",
            _prompts(last.study) if report.served else (),
            text("Prompt", "Source", "Text"),
            "Every template in force, whether or not it was sent. An arena adds its own rules. "
            "The CSV keeps the line breaks.",
        ),
    ]


def _prompts(study: Study) -> Iterator[Row]:
    own = {f"agent {label}": agent.prompts for label, agent in study.agents.items()}
    for source, table in (own | {"the study": study.prompts}).items():
        for name, template in table.items():
            yield {"prompt": name, "source": source, "text": published(template)}
    for name, template in study.defaults.get("prompts", {}).items():
        if name not in study.prompts:
            yield {"prompt": name, "source": "kibitz", "text": template}

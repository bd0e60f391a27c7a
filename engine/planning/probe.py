"""Tries each of a study's models once, by the path that a run takes, on a scratch log."""

from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct
from msgspec.structs import replace

from ..agent import Population
from ..errors import Suspension
from ..log.events import Failed, Place, Replied
from ..log.journal import Journal, Stream
from ..log.ownership import creating
from ..log.reader import Store
from ..log.usage import Usage
from ..log.writer import Log
from ..spending.bill import Bill
from ..spending.cap import Traffic
from ..study.resolved_cell import ResolvedCell
from ..study.settings import Agent, Summary
from ..tasks import run_all

_LONGEST_WAIT_S = 120
_FIXES = {
    "quota_or_auth": "Check the key, its region and the account's balance.",
    "rate_limit": "Probe again in a minute, and check the account's limits.",
    "retry": "Check base_url, the network and that the server is up, then probe again.",
    "context_overflow": "Give the server a larger context, or lower max_tokens.",
    "bad_request": (
        "Check id, base_url and any setting that the message names. "
        'If it is about tools or schemas, try actions = "json" or "text".'
    ),
}


class Probe(Struct, frozen=True):
    model: str
    """Its name in the study."""
    problem: str | None
    """The cause and the fix, or None if the model passed."""
    served: str | None = None
    usage: Usage | None = None
    usd: float | None = None


async def probe_all(resolved: ResolvedCell, models: Collection[str]) -> list[Probe]:
    traffic = Traffic(resolved.study.limits, Bill())
    with TemporaryDirectory() as folder:
        path = Path(folder, "probe.db")
        with creating(path):
            pass
        with Store(path) as store:
            async with Log.open(path) as log:
                journal = Journal(store, log)
                problems = await run_all(_try(resolved, journal, traffic, m) for m in models)
            return [_outcome(store, *pair) for pair in zip(models, problems, strict=True)]


async def _try(
    resolved: ResolvedCell, journal: Journal, traffic: Traffic, model: str
) -> str | None:
    study, settings = resolved.study, resolved.study.model(model)
    impatient = replace(settings, attempts=1, timeout_s=min(settings.timeout_s, _LONGEST_WAIT_S))
    # A population of its own, so that another model's missing key does not stop this one.
    alone = replace(
        study,
        agents={"probe": Agent(model)},
        models={model: impatient},
        summary=Summary(),
        forks=(),
        shadow=None,
    )
    registry = resolved.registry
    population: Population = registry.load("service", "population")(
        alone, resolved.arenas, registry
    )
    plays = any(agent.model == model for agent in study.agents.values())
    async with population.models.connected(traffic, journal.store):
        try:
            stream = Stream(journal, Place(model, 1, "probe"), [])
            return await population.probe(stream, model, resolved.prompts, plays)
        except Suspension as error:
            return f"{str(error).rstrip('.')}."


def _outcome(store: Store, model: str, problem: str | None) -> Probe:
    for place, reply in store.every(Replied):
        if place.trial == model:
            return Probe(model, problem, reply.served or None, reply.usage, reply.usd)
    for place, failure in store.every(Failed):
        if place.trial == model and failure.cause in _FIXES:
            return Probe(model, f"{problem} {_FIXES[failure.cause]}")
    return Probe(model, problem)

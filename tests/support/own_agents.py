"""Small studies in which a user's own agent plays."""

from textwrap import dedent

from kibitz.engine.log.reader import Store

from .harnesses import PRICE
from .studies import study

HEAD = """\
import random
from kibitz.engine import Action

def wander(turn):
    if turn.stage == "read":
        return Action("finish_reading", {"notes": f"notes of {turn.label}"})
    if turn.stage == "advice":
        return Action("give_advice", {"text": f"advice of {turn.label}"})
    if "resolve_event" in turn.view.rpartition("Day ")[2]:
        return Action("resolve_event", {"choice": "decline" if "decline" in turn.view else "run"})
    return Action("travel", {"location": ["brooklyn", "ghetto"][len(turn.earlier) % 2]})

"""


def own(folder, source, server=None, *, model=None, agent=None, **settings):
    """A study in which `Agent` of this source plays as ada, with a model if there is a server."""
    (folder / "agent.py").write_text(HEAD + dedent(source))
    settings = {"conditions": ["social"]} | settings
    tables = study(server, ["ada"] if server else {}, model={"price": PRICE} | (model or {}))
    ada = tables["agents"].get("ada", {}) | {"agent": f"{folder}/agent.py:Agent"} | (agent or {})
    return tables | {"agents": {"ada": ada}} | settings


def events(run, kind):
    with Store(run) as store:
        return sorted(store.every(kind), key=lambda pair: pair[0])

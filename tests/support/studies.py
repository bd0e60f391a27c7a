"""Small studies to run, and the scores they give."""

import json

from kibitz.analysis import export

SEAT = ("trial", "round", "agent", "rollout")
TERSE = """
from kibitz.arenas.drugwars import DrugWars


class Terse(DrugWars):
    rules = "Get rich."
"""


def study(server=None, agents=None, *, days=3, model=None, **settings):
    """A small DrugWars study; `settings` replace its top-level keys.

    `agents` is a list of labels, each played by `model-LABEL` on the server, or a dict from label
    to a model such as "script/greedy", with None for the server. `model` adds to every [models]
    entry. The default is ada and bo: models if there is a server, and scripts if not.
    """
    if agents is None:
        agents = ["ada", "bo"] if server else {"ada": "script/random", "bo": "script/greedy"}
    if not isinstance(agents, dict):
        agents = dict.fromkeys(agents)
    models = {
        label: {"id": f"openai-compatible/model-{label}", "base_url": server.url, **(model or {})}
        for label, name in agents.items()
        if name is None
    }
    return {
        "arenas": ["drugwars"],
        "conditions": ["social", "self"],
        "channels": ["full"],
        "rounds": 2,
        "repeats": 1,
        "seed": 1,
        "agents": {label: {"model": name or label} for label, name in agents.items()},
        "models": models,
        "options": {"drugwars": {"days": days}},
    } | settings


def measured(study):
    """The same study, with each model scored even if it never gives a usable action."""
    agents = {label: agent | {"score_no_action": True} for label, agent in study["agents"].items()}
    return study | {"agents": agents}


def write_toml(path, study):
    """Writes the study, a line for each top-level key, and returns the path."""
    path.write_text("".join(f"{pair}\n" for pair in _pairs(study)), encoding="utf-8")
    return path


def scores(run):
    """Each finished seat's score, by (trial, round, agent, rollout)."""
    return {tuple(row[key] for key in SEAT): row["score"] for row in export(run, "episodes")}


def _pairs(table):
    return [f"{_toml(key)} = {_toml(value)}" for key, value in table.items()]


def _toml(value):
    match value:
        case dict():
            return f"{{{', '.join(_pairs(value))}}}"
        case list() | tuple():
            return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)

"""Files of tasks, and studies of them."""

import json
import re

from kibitz.arenas.tasks import Tasks
from kibitz.arenas.tasks.options import TaskOptions
from kibitz.engine import Action, World
from kibitz.engine.services.dispatch import resolve_here
from kibitz.engine.study.convert import convert

SUMS = [{"input": f"What is {n} plus {n}? Q{n}Q", "target": str(2 * n)} for n in range(1, 41)]


def written(folder, rows, name="tasks.jsonl"):
    """`rows` may be the file's bytes or text."""
    text = "".join(json.dumps(row) + "\n" for row in rows) if isinstance(rows, list) else rows
    (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return str(folder / name)


def arena(folder, rows, scorer="exact", **options):
    table = {"file": written(folder, rows), "scorer": scorer} | options
    return Tasks(convert(table, TaskOptions))


def answered(arena, answer, **world):
    step = arena.start(World(0, **world)).apply(Action("answer", {"answer": answer}))
    return resolve_here(step)


def study(folder, agents, rows=SUMS, server=None, options=None, **settings):
    """Each agent is a model's name or a table. The server's model is `m`."""
    models = {"m": {"id": "openai-compatible/m", "base_url": server.url}} if server else {}
    table = {"file": written(folder, rows), "scorer": "number", "per_round": 2} | (options or {})
    return {
        "arenas": ["tasks"],
        "conditions": ["social"],
        "rounds": 2,
        "repeats": 1,
        "agents": {n: {"model": a} if isinstance(a, str) else a for n, a in agents.items()},
        "models": models,
        "options": {"tasks": table},
    } | settings


def asked(request):
    """The number in the sum that a request plays."""
    opening = next(m["content"] for m in request.messages if m["role"] == "user")
    return int(re.findall(r"Task: What is (\d+)", str(opening))[-1])

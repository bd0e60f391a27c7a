"""Small studies of groups of scripts."""

from statistics import fmean

from kibitz.analysis import export
from kibitz.engine import run


def crowd(path, arena, counts, options=None, **settings):
    """Runs `counts[NAME]` players of each `script/NAME`, and returns the rows of its episodes."""
    agents = {name: {"model": f"script/{name}", "count": count} for name, count in counts.items()}
    study = {"arenas": [arena], "conditions": ["social"], "repeats": 1, "agents": agents}
    return list(
        export(run(study | {"options": {arena: options or {}}} | settings, path), "episodes")
    )


def mean(rows, of="score", **where):
    return fmean(row[of] for row in rows if where.items() <= row.items())

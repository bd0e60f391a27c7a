"""A run's headline and contrasts. They take a whole analysis, so a process of its own does it."""

import sys
from pathlib import Path

from ...engine import printing as p
from ...engine.errors import BadInput
from ...engine.log.events import encode
from ..contrasts.comparisons import Contrast, in_words
from ..contrasts.verdicts import CLAIMS, interval_name
from ..headlines.statements import Statement, measure
from ..results import report
from .runs import Json, as_text


def findings(path: Path) -> Json:
    whole = report(path)
    headline = whole.headline
    return {
        "scope": headline.scope,
        "limits": headline.limits,
        "stamp": headline.stamp,
        "findings": list(map(_finding, headline.findings)),
        "leading": list(map(_row, headline.contrasts)),
        "contrasts": list(map(_row, whole.contrasts)),
    }


def _finding(one: Statement) -> Json:
    levels = one.contrast and (one.contrast.a, one.contrast.b)
    return {"text": one.text, "examples": one.examples, "levels": levels}


def _row(row: Contrast) -> Json:
    """Its figures are rounded here, so that they read as in the report."""
    kept = "factor", "a", "b", "within", "agent", "delta", "low", "high"
    first, last = row.first_round, row.last_round
    rounds = f"round {last}" if first == last else f"rounds {first}–{last}"
    return {name: getattr(row, name) for name in kept} | {
        "metric": measure(row),
        "rounds": f"after {rounds}" if row.metric == "held_out" else rounds,
        "difference": p.number(row.delta, "+"),
        "interval": p.interval(row.low, row.high),
        "level": interval_name([row]),
        "p": p.probability(row.p_holm),
        "verdict": in_words(row) or "no verdict",
        "note": None if row.verdict else row.note,
        "is_claim": row.verdict in CLAIMS,
        "is_forked": row.forked,
    }


if __name__ == "__main__":
    try:
        sys.stdout.buffer.write(encode(findings(Path(sys.argv[1]))))
    except BadInput as error:
        sys.exit(as_text(str(error)))

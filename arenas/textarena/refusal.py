"""Refuses a study's unsound games before any call."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...engine.errors import BadInput, Suspension
from ...engine.runtime.blocking import block_on_reading
from ...engine.services.workers import in_a_worker
from ...engine.study.league import League
from ...engine.study.names import base_of
from ...engine.study.settings import Study
from .rehearsal import problems

_ARENAS = ("textarena", "textarena-league")

_found: dict[tuple[str, int], str] = {}


def check_sound(options: Mapping[str, Any], study: Study, folder: Path) -> None:
    """Raise BadInput unless this arena's game passes its rehearsal at each size of table."""
    own = _tables(options, study)
    if own - _found.keys():
        # Starting a worker takes longer than a rehearsal, so one serves all the study's games.
        others = (_tables(o, study) for n, o in study.options.items() if base_of(n) in _ARENAS)
        tables = sorted(own.union(*others) - _found.keys())
        try:
            found = block_on_reading(in_a_worker(folder, problems, tables))
        except Suspension as error:
            games = ", ".join(sorted({game for game, _ in tables}))
            raise BadInput(f"the rehearsal of {games} failed: {error}") from None
        _found.update(zip(tables, found, strict=True))
    for table in sorted(own):
        if _found[table]:
            raise BadInput(_found[table])


def _tables(options: Mapping[str, Any], study: Study) -> set[tuple[str, int]]:
    league = League.of(study.players, options)
    return {(options["game"], seats) for seats in (league.table_sizes if league else [1])}

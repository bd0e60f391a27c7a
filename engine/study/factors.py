"""A study's factors. Each combination of their levels is a cell, with settings of its own."""

import json
import math
import tomllib
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import product
from typing import Any, cast

from msgspec.structs import replace

from .. import printing
from ..errors import BadInput, unknown
from .settings import LINEAGE_KEYS, Cell, Study

MAX_CELLS = 1000
MAX_NAME_CHARS = 200

Key = tuple[str, ...]
Overrides = dict[Key, Any]

OF_LENGTH = ("rounds", "held_out_after")
"""An arena's options that say how far a trial goes, and shape nothing before that."""
_LISTED = ("arenas", "conditions", "channels")
_OF_THE_PLAN = ("repeats", "rounds", "seed", "limits", "people", "analysis", "sweep", "factors")
SHARED = (*_LISTED, *_OF_THE_PLAN, *LINEAGE_KEYS, "defaults")


def cells_of(study: Study) -> list[Cell]:
    """Each with a whole study. Without factors there is one, which has no levels."""
    # A fork or another cap is written once, in the study itself, and holds for every cell.
    shared = {name: getattr(study, name) for name in SHARED}
    cells = [Cell(cell.levels, replace(cell.study, **shared)) for cell in study.cells]
    return cells or [Cell({}, study)]


def in_each_cell(study: Study, change: Callable[[Cell], Study]) -> Study:
    return of_cells([Cell(cell.levels, change(cell)) for cell in cells_of(study)], study.hidden)


def nearest_cell(study: Study, levels: Mapping[str, str]) -> Cell:
    """The first of a study's cells that has the most of these levels."""
    return max(cells_of(study), key=lambda cell: len(cell.levels.items() & levels.items()))


def agents_of(study: Study) -> list[str]:
    """The labels of the agents in any cell."""
    return list(dict.fromkeys(label for cell in cells_of(study) for label in cell.study.agents))


def of_cells(cells: Sequence[Cell], hidden: Sequence[Cell] = ()) -> Study:
    """The study that `cells_of` takes apart into these. Its own settings are the first's."""
    stored = tuple(map(bare, cells)) if cells[0].levels else ()
    return replace(cells[0].study, cells=stored, hidden=tuple(map(bare, hidden)))


def bare(cell: Cell) -> Cell:
    """Without what the study that holds it has already."""
    return Cell(cell.levels, replace(cell.study, defaults={}, sweep={}, factors={}, hidden=()))


def factors_of(study: Study) -> dict[str, list[str]]:
    """Each factor's levels, in the order of the study file."""
    names = study.cells[0].levels if study.cells else ()
    return {name: list(dict.fromkeys(cell.levels[name] for cell in study.cells)) for name in names}


def described(levels: Mapping[str, str]) -> str:
    return printing.described({factor: level[:60] for factor, level in levels.items()})


@contextmanager
def in_cell(levels: Mapping[str, str]) -> Generator[None]:
    """Say which levels an error is about."""
    try:
        yield
    except BadInput as error:
        if levels:
            error.args = (f"{error}\nThis is at {described(levels)}.",)
        raise


def tables_by_cell(tables: Mapping[str, Any]) -> Iterator[tuple[dict[str, str], dict[str, Any]]]:
    """The levels of each cell, and the tables of a study file as they are there."""
    factors = _factors(_table(tables))
    if (count := math.prod(map(len, factors.values()))) > MAX_CELLS:
        raise BadInput(
            f"the factors have {count:,} combinations of levels, and the limit is {MAX_CELLS:,}. "
            "Remove some levels.",
            "sweep" if "sweep" in tables else "factors",
        )
    for chosen in product(*factors.values()):
        changed = dict(tables)
        for levels, level in zip(factors.values(), chosen, strict=True):
            for key, value in levels[level].items():
                changed = _with(changed, key, value)
        yield dict(zip(factors, chosen, strict=True)), changed


def _factors(tables: Mapping[str, Any]) -> dict[str, dict[str, Overrides]]:
    factors: dict[str, dict[str, Overrides]] = {}
    set_by: dict[Key, str] = {}
    for where, levels in (*_swept(tables), *_named(tables)):
        name = where[-1].strip()
        if not (0 < len(name) <= MAX_NAME_CHARS and name.isprintable()):
            raise BadInput(
                f"a factor's name is 1 to {MAX_NAME_CHARS} printable characters.", *where
            )
        if name.casefold() in map(str.casefold, factors):
            raise BadInput("another factor has this name. Rename one.", *where)
        if not levels:
            raise BadInput("a factor needs levels. Add them, or remove it.", *where)
        for key in dict.fromkeys(key for overrides in levels.values() for key in overrides):
            _check_can_vary(key, where)
            if set_by.setdefault(key, name) != name:
                raise BadInput(
                    f"the factor {set_by[key]!r} sets {'.'.join(key)} too. Set it only once.",
                    *where,
                )
        factors[name] = levels
    return factors


def _check_can_vary(key: Key, where: Key) -> None:
    if key[0] in _LISTED:
        raise BadInput(f"{key[0]} is a factor already. List its levels in `{key[0]}`.", *where)
    if key[0] == "rounds" or (key[0], *key[2:]) == ("options", "rounds"):
        raise BadInput(
            "a short trial is the start of a long one, so rounds cannot be a factor. Play the "
            "longest, and choose rounds with `kibitz compare --rounds`.",
            *where,
        )
    if key[0] in _OF_THE_PLAN or (key[0] == "options" and key[-1] in OF_LENGTH):
        raise BadInput(
            f"{key[-1]} is the same for the whole study. Set it outside factors.", *where
        )


def _swept(tables: Mapping[str, Any]) -> Iterator[tuple[Key, dict[str, Overrides]]]:
    for written, values in _leaves(_table(tables.get("sweep", {}), "sweep")):
        where = "sweep", ".".join(written)
        match key := _key(written, tables):
            case ("agents" | "models" as top, entry, _, *_):
                if entry not in (known := _table(tables.get(top, {}), top)):
                    raise unknown(f"entry of [{top}]:", entry, known, *where)
            case _:
                pass
        if not isinstance(values, list | tuple):
            raise BadInput("expected its values as a list in square brackets.", *where)
        levels: dict[str, Overrides] = {}
        for value in cast(Sequence[object], values):
            name = value.strip() if isinstance(value, str) else _as_text(value)
            if (name := name or '""') in levels:
                raise BadInput(f"the value {name:.60} appears twice. Remove one.", *where)
            levels[name] = dict(_leaves(value, key))
        yield where, levels


def _named(tables: Mapping[str, Any]) -> Iterator[tuple[Key, dict[str, Overrides]]]:
    for name, levels in _table(tables.get("factors", {}), "factors").items():
        found: dict[str, Overrides] = {}
        for level, overrides in _table(levels, "factors", name).items():
            where = "factors", name, level
            if not level.strip() or level.strip() in found:
                raise BadInput("each level needs a name of its own. Rename it.", *where)
            if not isinstance(overrides, Mapping):
                raise BadInput(
                    "expected what the level changes, such as { history.calls = 5 }, or {} for "
                    "nothing. To vary one key over a list of values, use [sweep].",
                    *where,
                )
            leaves = _leaves(cast(Mapping[str, Any], overrides))
            found[level.strip()] = {_key(written, tables): value for written, value in leaves}
        yield ("factors", name), found


def _as_text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _table(value: object, *key: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise BadInput(f"expected a table, written as [{'.'.join(key)}] above its keys.", *key)
    return cast(Mapping[str, Any], value)


def _leaves(value: object, key: Key = ()) -> Iterator[tuple[Key, Any]]:
    if not isinstance(value, Mapping):
        yield key, value
        return
    for name, inner in cast(Mapping[str, Any], value).items():
        yield from _leaves(inner, (*key, name))


def _key(written: Key, tables: Mapping[str, Any]) -> Key:
    """Split "a.b.c" in quotes, where the name of a model, agent or arena may hold dots itself."""
    top, _, rest = written[0].partition(".")
    if not rest:
        return written
    names = [*tables[top]] if isinstance(tables.get(top), Mapping) else list[Any]()
    names += tables["arenas"] if top == "options" and isinstance(tables.get("arenas"), list) else ()
    if name := max((n for n in map(str, names) if rest.startswith(f"{n}.")), key=len, default=""):
        return top, name, *rest.removeprefix(f"{name}.").split("."), *written[1:]
    with suppress(ValueError):  # Only a key with quotes inside needs TOML's own reading.
        ((key, _),) = _leaves(tomllib.loads(f"{written[0]} = 0"))
        return *key, *written[1:]
    return *written[0].split("."), *written[1:]


def _with(table: object, key: Key, value: object) -> dict[str, Any]:
    old = dict(cast(Mapping[str, Any], table)) if isinstance(table, Mapping) else {}
    return old | {key[0]: _with(old.get(key[0]), key[1:], value) if key[1:] else value}

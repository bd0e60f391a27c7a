"""A JSON Schema of the study file, for editors and for the manual."""

import ast
import inspect
from itertools import pairwise
from typing import Any

import msgspec

from .study import settings
from .study.settings import DERIVED_KEYS, Cell, Fork, Rejudging, Shadow, Size, Study


def schema() -> dict[str, Any]:
    """The options of arenas, methods and harnesses are left open: `kibitz plan` checks them."""
    tables: dict[str, Any] = msgspec.json.schema(Study)["$defs"]
    for derived in (Cell, Fork, Rejudging, Shadow, Size):
        del tables[derived.__name__]
    for key in DERIVED_KEYS:
        del tables[Study.__name__]["properties"][key]
    for name, table in tables.items():
        table["additionalProperties"] = False
        described = descriptions(getattr(settings, name))
        for key, setting in table["properties"].items():
            setting["description"] = described[key]
    study = tables.pop(Study.__name__)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **study, "$defs": tables}


def descriptions(table: type) -> dict[str, str]:
    """The docstring under each of a class's own fields, which Python keeps only in the source."""
    (definition,) = ast.parse(inspect.getsource(table)).body
    assert isinstance(definition, ast.ClassDef)
    found: dict[str, str] = {}
    for pair in pairwise(definition.body):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=key)), ast.Expr(ast.Constant(str(text))):
                found[key] = " ".join(text.split())
            case _:
                pass
    return found

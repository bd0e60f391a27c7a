"""What follows from a plug-in's source alone. A run loads each file several times."""

import ast
from functools import lru_cache
from types import CodeType
from typing import NamedTuple

_FILES_REMEMBERED = 128


class Outline(NamedTuple):
    imports: tuple[tuple[str, int], ...] = ()
    """Each dotted name that may be a module, with the number of dots before it."""
    names: frozenset[str] = frozenset()
    """Of the variables and attributes that it mentions. Braces that make a set count as `set`."""


@lru_cache(_FILES_REMEMBERED)
def outline(source: bytes) -> Outline:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return Outline()  # Python reports that if it is ever imported.
    imports, names = list[tuple[str, int]](), set[str]()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += ((alias.name, 0) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = f"{node.module}." if node.module else ""
            imports += ((start + alias.name, node.level) for alias in node.names)
        elif isinstance(node, ast.Name):
            names.add(node.id)
        elif isinstance(node, ast.Attribute):
            names.add(node.attr)
        elif isinstance(node, ast.Set | ast.SetComp):
            names.add("set")
    return Outline(tuple(imports), frozenset(names))


@lru_cache(_FILES_REMEMBERED)
def compiled(source: bytes, path: str) -> CodeType:
    return compile(source, path, "exec", dont_inherit=True)

"""`kibitz check`: the conformance test for whatever a name stands for."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...engine.arena import Arena, Script
from ...engine.errors import BadInput, PluginError, Suspension, refuse_object, unknown
from ...engine.plugins import Kind, Registry, installed, is_file
from ...engine.plugins.blame import blaming
from ...engine.plugins.watchdog import watched
from ...engine.runtime.blocking import block_on_reading
from ...engine.services.workers import in_a_worker
from ...engine.study.arena_options import made, options_of
from ...engine.study.names import base_of, expanded, options_by_arena
from ...engine.study.settings import SCRIPT, Study, is_script
from ..channel_preview import channel_named
from .channels import check_channel
from .conformance import check_arena
from .trial_run import run_with_channel, run_with_method, run_with_script

_SCRIPTS_ARENA = "drugwars"
_KINDS: tuple[Kind, ...] = ("script", "method", "channel", "arena")
"""Where two installed things share a name, the later kind is meant."""


@watched()
def check(
    name: str, options: Mapping[str, Any] | None = None, *, arena: str | None = None
) -> list[str]:
    """The problems of an arena, suite, channel, method or script, installed or `file.py:name`.

    `arena` is where a script plays. `options` are those of each arena, or of the method, and
    their paths start at the working folder.
    """
    refuse_object(name)
    name, table = name.strip(), dict(options or {})
    kind = "script" if is_script(name) else _kind_of(expanded([name])[0])
    if kind == "script":
        model = name if is_script(name) else SCRIPT + name
        hint = "" if arena else f" It played {_SCRIPTS_ARENA}; name another with --arena."
        return [found + hint for found in run_with_script(model, arena or _SCRIPTS_ARENA, table)]
    if arena:
        raise BadInput(f"--arena is for scripts, and {name} is not one. Leave it out.")
    if kind == "method":
        return run_with_method(name, table)
    if kind == "arena":
        return _check_arenas(name, table)
    if table:
        raise BadInput(f"{name} is a channel, which takes no options. Leave them out.")
    return check_channel(channel_named(name), channel_named(name)) or run_with_channel(name)


def _check_arenas(name: str, options: dict[str, Any]) -> list[str]:
    tables = options_by_arena({name: options}, expanded([name]))
    try:
        arenas = _made(tables)
    except PluginError as error:
        return [str(error)]
    for arena in arenas.values():
        with blaming():
            arena.check_ready(Path.cwd())
    try:
        problems = block_on_reading(in_a_worker(Path.cwd(), problems_of, tables))
    except Suspension as error:
        return [f"The check cannot finish: {error}"]
    # A run of kibitz's own arenas can take minutes, and its tests already replay them.
    return problems or [
        problem if script == "random" else f"The script {script}: {problem}"
        for member, arena in arenas.items()
        if not type(arena).__module__.startswith("kibitz.")
        for script in arena.scripts
        for problem in run_with_script(SCRIPT + script, member, tables[member])
    ]


@watched()
def problems_of(tables: Mapping[str, Mapping[str, Any]]) -> list[str]:
    arenas = _made(tables)
    return [
        f"{name}: {problem}" if len(arenas) > 1 else problem
        for name, arena in arenas.items()
        for problem in check_arena(arena) + arena.own_problems()
    ]


def _made(tables: Mapping[str, Mapping[str, Any]]) -> dict[str, Arena[Any]]:
    registry = Registry(Path.cwd())

    def one(name: str) -> Arena[Any]:
        kind = registry.load("arena", base_of(name))
        return made(kind, options_of(Study((name,), {}), name, kind, dict(tables[name])))

    return {name: one(name) for name in tables}


def _kind_of(name: str) -> Kind:
    name = base_of(name)
    if name.endswith(".py"):
        raise BadInput(f"say which class or function is meant, as {name}:NAME.")
    if not is_file(name):
        known: dict[str, Kind] = {found: kind for kind in _KINDS for found in installed(kind)}
        if name not in known:
            raise unknown("arena, channel, method or script", name, known)
        return known[name]
    from ...agents.methods import Method  # It brings the model client, which is slow to import.

    found = Registry(Path.cwd()).load("arena", name)
    if not isinstance(found, type):
        return "channel"
    bases: dict[Kind, type] = {"arena": Arena, "method": Method, "script": Script}
    for kind, base in bases.items():
        if issubclass(found, base):
            return kind
    raise BadInput(f"{name} is not a subclass of Arena, Method or Script. Name the one that is.")

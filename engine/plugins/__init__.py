"""Finds plug-ins and services by name: installed ones, or `file.py:name`."""

import weakref
from collections.abc import Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, Literal, cast

from ..channel import Channel
from ..errors import BadInput, PluginError, unknown
from ..source_folders import LAYERS
from .blame import blaming, count_as_plugin, is_own
from .chance import guarded_random, separate_random
from .connections import watch_connections
from .files import Files, digest_of_code, files_in_use
from .importer import Importer

Kind = Literal["arena", "channel", "method", "script", "agent", "service", "function"]


@cache
def installed(kind: Kind) -> dict[str, EntryPoint]:
    return {point.name: point for point in _entry_points().select(group=f"kibitz.{kind}s")}


_entry_points = cache(entry_points)


def is_file(name: str) -> bool:
    return ".py:" in name


def canonical(name: str) -> str:
    return name if is_file(name) else name.lower()


_registries = weakref.WeakKeyDictionary[Files, "weakref.ref[Registry]"]()


def study_function(name: str, *key: str) -> tuple["Registry", Any]:
    """A function that an arena's option names as `file.py:name`. Keep the registry with it."""
    held = (files := files_in_use()) and _registries.get(files)
    registry = (held and held()) or Registry(Path.cwd())
    if not callable(found := registry.load("function", name, *key)) or isinstance(found, type):
        raise BadInput(f"{name} is not a function. Name one.", *key)
    return registry, found


class Registry:
    """Loads what one study names, and remembers the files behind it.

    Each registry executes a plug-in's files afresh, so that an edit reaches a notebook.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.files = Files(folder)
        _registries[self.files] = weakref.ref(self)
        self.plugins: set[tuple[Kind, str]] = set()
        """What was loaded that is not kibitz's own."""
        self._importers: dict[tuple[Path, bool], Importer] = {}

    def load(self, kind: Kind, name: str, *key: str) -> Any:
        if not is_file(name) and name not in installed(kind):
            error = unknown(kind, name, installed(kind))
            raise BadInput(f"{error} Your own is named as file.py:name.", *key)
        if not is_file(name) and is_own(installed(kind)[name].module):
            return installed(kind)[name].load()
        watch_connections()
        try:
            with self.files.in_use(), blaming():
                found = (
                    self._from_file(kind, name, key)
                    if is_file(name)
                    else self._installed(kind, name)
                )
        except (PluginError, SyntaxError, ImportError, AttributeError, OSError) as error:
            raise PluginError(f"{name} does not load. Correct it: {error}", *key) from error
        self.plugins.add((kind, name))
        return found

    def channel(self, name: str, *key: str) -> Channel:
        channel = self.load("channel", name, *key)
        if not callable(channel) or isinstance(channel, type):
            raise BadInput(f"{name} is not a function from `Past` to documents.", *key)
        return cast(Channel, channel)

    def fingerprint(self) -> dict[str, str]:
        """Digests of all the code and data that shape results, by names that a user would know."""
        # Read afresh: arenas are imported when first used, so an edit can reach a running process.
        return {"kibitz": digest_of_code(*LAYERS)} | self.files.digests()

    def changed_since(self, fingerprint: Mapping[str, str]) -> list[str]:
        """The files named there are watched from now on, though no plug-in has opened them yet."""
        self.files.expect(fingerprint.keys() - {"kibitz"})
        now = self.fingerprint()
        return [
            name
            for name in now | dict(fingerprint)
            # Format 1 kept half of each digest.
            if now.get(name, "")[:16] != fingerprint.get(name, "")[:16]
        ]

    def _installed(self, kind: Kind, name: str) -> Any:
        point = installed(kind)[name]
        count_as_plugin(point.module)
        found = point.load()
        if kind != "service":
            self.files.add_package(point.module)
        return found

    def _from_file(self, kind: Kind, name: str, key: tuple[str, ...]) -> Any:
        file, _, attribute = name.rpartition(":")
        if not (path := self.files.path_of(file)).is_file():
            raise BadInput(
                f"there is no file {path}. Paths start at the study's folder. "
                "If a run holds a copy, `kibitz unpack` writes it out.",
                *key,
            )
        self.files.add_plugin(file)
        # An agent's moves are logged, so its modules may use chance, and are kept from the others.
        if (which := (path.parent, kind == "agent")) not in self._importers:
            chance = separate_random() if kind == "agent" else guarded_random()
            importer = self._importers[which] = Importer(path.parent, self.files, chance)
            weakref.finalize(self, importer.retire)
        module = self._importers[which].load(path)
        names = vars(module)
        alike = [found for found in names if found.lower() == attribute.lower()]
        if len(alike) != 1 and attribute not in names:
            own = (n for n, v in names.items() if getattr(v, "__module__", "") == module.__name__)
            raise unknown(f"name in {file}:", attribute, own, *key)
        found = names[alike[0] if len(alike) == 1 else attribute]
        count_as_plugin(getattr(found, "__module__", ""))
        return found

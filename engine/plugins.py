"""Finds plug-ins and services by name: installed ones, or `file.py:name`."""

import sys
from functools import cache
from hashlib import sha256
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, cast

from .channel import Channel
from .errors import BadInput, unknown
from .source_folders import LAYERS

Kind = Literal["arena", "channel", "method", "script", "service"]


@cache
def installed(kind: Kind) -> dict[str, EntryPoint]:
    return {point.name: point for point in _entry_points().select(group=f"kibitz.{kind}s")}


_entry_points = cache(entry_points)


def is_file(name: str) -> bool:
    return ".py:" in name


def canonical(name: str) -> str:
    return name if is_file(name) else name.lower()


class Registry:
    """Loads what one study names, and remembers the source files behind it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.sources: dict[str, Path] = {}

    def load(self, kind: Kind, name: str, *key: str) -> Any:
        if is_file(name):
            return self._from_file(name, key)
        if name not in installed(kind):
            error = unknown(kind, name, installed(kind))
            raise BadInput(f"{error} Your own is named as file.py:name.", *key)
        point = installed(kind)[name]
        found = point.load()
        if not point.module.startswith("kibitz."):
            self.sources[point.module] = Path(sys.modules[point.module].__file__ or "")
        return found

    def channel(self, name: str, *key: str) -> Channel:
        channel = self.load("channel", name, *key)
        if not callable(channel) or isinstance(channel, type):
            raise BadInput(f"{name} is not a function from `Past` to documents.", *key)
        return cast(Channel, channel)

    def fingerprint(self) -> dict[str, str]:
        """Digests of all the code that shapes results, by a name that a user would know."""
        # Read afresh: arenas are imported when first used, so an edit can reach a running process.
        own = [path for layer in LAYERS for path in sorted(layer.rglob("*.py"))]
        files = {"kibitz": own} | {name: [path] for name, path in self.sources.items()}
        return {name: _digest(*paths) for name, paths in files.items()}

    def changed_since(self, fingerprint: dict[str, str]) -> list[str]:
        return [
            name for name, now in self.fingerprint().items() if fingerprint.get(name, now) != now
        ]

    def _from_file(self, name: str, key: tuple[str, ...]) -> Any:
        file, _, attribute = name.rpartition(":")
        path = (self.folder / file).resolve()
        if not path.is_file():
            raise BadInput(f"there is no file {path}. Paths start at the study's folder.", *key)
        self.sources[file] = path
        # Named by content, so that a file edited in a notebook is loaded afresh.
        module_name = f"kibitz_plugin_{_digest(path)}"
        if module_name not in sys.modules:
            module = sys.modules[module_name] = ModuleType(module_name)
            module.__file__ = str(path)
            try:
                exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
            except Exception as error:
                del sys.modules[module_name]
                raise BadInput(f"{file} does not load: {error!r}. Correct it.", *key) from error
        names = vars(sys.modules[module_name])
        alike = [found for found in names if found.lower() == attribute.lower()]
        if len(alike) == 1:
            return names[alike[0]]
        if attribute not in names:
            own = (n for n, v in names.items() if getattr(v, "__module__", "") == module_name)
            raise unknown(f"name in {file}:", attribute, own, *key)
        return names[attribute]


def _digest(*paths: Path) -> str:
    return sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:16]

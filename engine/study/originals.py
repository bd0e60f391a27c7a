"""Finds the arena that a subclass varies, so that the run can name it without loading either."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..arena import Arena, is_arena
from ..plugins import Registry, installed
from ..plugins.blame import PREFIX, is_own
from .names import base_of


def originals(kinds: Mapping[str, type[Arena[Any]]], registry: Registry) -> dict[str, str]:
    """For each arena's name without its tag: that of its original, which may be its own."""
    in_study = {kind: base_of(name) for name, kind in kinds.items()}
    # A base class has been imported, so the other arenas need not be.
    packaged = {
        getattr(sys.modules.get(point.module), point.attr or "", None): (name, point.module)
        for name, point in installed("arena").items()
    }

    def original(name: str, kind: type[Arena[Any]]) -> str:
        for base in filter(_is_playable, kind.__mro__):
            found, module = packaged.get(base, ("", ""))
            if is_own(module):
                return found
            if base is not kind:
                name = found or in_study.get(base) or _in_file(base, registry.folder) or name
        return name

    return {base_of(name): original(base_of(name), kind) for name, kind in kinds.items()}


def _is_playable(kind: type) -> bool:
    return is_arena(kind) and kind.start is not Arena.start  # pyright: ignore[reportUnknownMemberType]


def _in_file(kind: type, folder: Path) -> str | None:
    """As a study in that folder would name it."""
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    if not (file and kind.__module__.startswith(PREFIX)):
        return None
    return f"{Path(os.path.relpath(file, folder)).as_posix()}:{kind.__name__}"

"""The copies of a study's plug-ins and data that a run holds, and writing them out."""

import os
import posixpath
import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from ..errors import BadInput
from ..log.events import Loaded
from ..log.reader import Store
from ..parts import name_of
from .files import relative

_MOST_FOLDERS_UP = 64


def logged_code(store: Store) -> dict[str, str]:
    """The digests of the code and data that the run was last written with."""
    return {file.name: file.digest for _, file in store.every(Loaded)} | store.opened().code


def stored_copies(store: Store) -> tuple[dict[str, bytes], list[str]]:
    """The files that the run holds, and the names of the others that it used."""
    digests = {name: digest for name, digest in logged_code(store).items() if name != "kibitz"}
    parts = {name: store.part(digest) for name, digest in digests.items()}
    files = {name: part for name, part in parts.items() if name_of(part) == digests[name]}
    return files, sorted(digests.keys() - files.keys())


def write_out(root: Path, start: str, files: Mapping[str, bytes]) -> Path:
    """Write a study's files below `root`, and return the folder from which `start` leads to them.

    That is as deep as it takes for each `..` to stay inside, since a run may come from anyone.
    """
    start = relative(start)
    paths = {_normal(start, relative(name)): content for name, content in files.items()}
    depth = max(path.parts.count("..") for path in (_normal(start), *paths))
    if depth > _MOST_FOLDERS_UP or any(re.search(r"[\\\0]", str(p)) for p in (start, *paths)):
        raise BadInput("the run names a file by an unsafe path. Do not use this run.")
    base = root.joinpath(*["run"] * depth)
    for folder in (base, Path(os.path.normpath(base / start))):
        folder.mkdir(parents=True, exist_ok=True)
    for path, content in paths.items():
        (target := Path(os.path.normpath(base / path))).parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content)
    return base


def _normal(*names: str) -> PurePosixPath:
    return PurePosixPath(posixpath.normpath(posixpath.join(*names)))

"""Files and folders for the user. They appear whole or not at all, and replace no study or run.

All is written in a hidden folder on the same disk, and renamed into place at the end.
"""

import errno
import os
import re
import shutil
import stat
from collections.abc import Collection, Generator, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from typing import Any, BinaryIO, cast

from .errors import BadInput
from .log.access import SHM, WAL, WRITER
from .log.events import Loaded
from .log.packs import is_pack
from .log.reader import Store, StrPath, is_run
from .plugins.files import relative
from .study.factors import cells_of
from .study.file import read_tables

_DRAFT = ".kibitz-draft-"
_SIDE_FILES = (WAL, SHM, WRITER, "-journal")
_AFTER_A_RUNS_NAME = re.compile(r"\.(lock|new|links)$")
_WRITTEN_BY_HAND = (".toml", ".py", ".env")
_MOST_LINKS = 40


class Outputs:
    """Whatever is written in one `with` block appears at its end, unless there is an error.

    `kept` are further files that must not be replaced.
    """

    def __init__(self, kept: Collection[Path] = ()) -> None:
        self._kept = kept
        self._drafts: dict[Path, Path] = {}
        """By the folder that takes its content."""
        self._current: StrPath = ""

    def __enter__(self) -> "Outputs":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if error is None:
                self._move_in()
        except KeyboardInterrupt:
            self._move_in()  # Only renames are left, and to stop would mix old files with new.
            raise
        except OSError as failure:
            error = failure
        finally:
            for draft in self._drafts.values():
                shutil.rmtree(draft, ignore_errors=True)
        if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):
            is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            raise BadInput(
                f"cannot write {self._current}: {error.strerror or error}. "
                f"{'Free some disk space, or name' if is_full else 'Name'} another place."
            ) from None

    @contextmanager
    def file(
        self, out: StrPath, *, replace: bool = True, parents: bool = False
    ) -> Generator[BinaryIO]:
        """A link is written through. A pipe or device gets the bytes as they come."""
        self._current, path = out, Path(out)
        if not replace and os.path.lexists(path):
            raise BadInput(f"{out} already exists. Name another file with --out.")
        real = Path(os.path.realpath(path))
        if what := self._protected(path) or self._protected(real):
            raise BadInput(f"{out} {what}. Name another file.")
        before = _status(path)
        descriptor = _descriptor(path)
        if descriptor is not None or (before and not stat.S_ISREG(before.st_mode)):
            # Opened by name, a descriptor would lose its place, and `>>` would not append.
            with (
                path.open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb") as f
            ):
                yield f
            return
        if before and not os.access(real, os.W_OK):
            raise OSError(errno.EACCES, "It is read-only")
        if not parents:
            real.parent.stat()
        draft = self._draft_of(real.parent) / real.name
        with draft.open("wb") as file:
            if before:
                _give_rights(draft, before)
            yield file
            file.flush()
            os.fsync(file.fileno())

    def write(self, files: Mapping[Path, bytes], **options: bool) -> None:
        for path, content in files.items():
            with self.file(path, **options) as file:
                file.write(content)

    def folder(self, out: StrPath) -> Path:
        """Where to write what is to appear in a new or empty folder."""
        self._current, real = out, Path(os.path.realpath(out))
        if _is_of_a_run(real):
            raise BadInput(f"{out} is a run's name, or that of a file beside one. Name a folder.")
        if _status(real) and any(not path.name.startswith(_DRAFT) for path in real.iterdir()):
            raise BadInput(f"{out} is not empty. Name a new folder.")
        return self._draft_of(real)

    def _draft_of(self, folder: Path) -> Path:
        """A folder that exists is never replaced: it may be a mount, or where a shell stands."""
        base = next(path for path in (folder, *folder.parents) if _status(path))
        draft = self._drafts.setdefault(base, base / f"{_DRAFT}{token_hex(4)}")
        (within := draft / folder.relative_to(base)).mkdir(parents=True, exist_ok=True)
        return within

    def _move_in(self) -> None:
        for base, draft in self._drafts.items():
            for path in sorted(draft.iterdir()):
                path.replace(base / path.name)

    def _protected(self, path: Path) -> str | None:
        if _is_of_a_run(path):
            return "is a run, or part of one, or is named like one"
        if not path.is_file():
            return None
        if path.name.lower().endswith(_WRITTEN_BY_HAND) or _is_study(path):
            return "is a study, or one of a study's own files"
        if is_pack(path):
            return "is a zip file, and may be a packed run"
        if any(path.samefile(other) for other in self._kept):
            return "is a file that the run needs"
        return None


def files_of(store: Store) -> list[Path]:
    """The files that a run names, such as its plug-ins and their data."""
    opened = store.opened()
    folder = store.path.resolve().parent / opened.folder
    cells = [cell.study for cell in cells_of(opened.study)]
    options = [(c.options, [agent.harness_options for agent in c.agents.values()]) for c in cells]
    names = {*opened.code, *(file.name for _, file in store.every(Loaded)), *_texts(options)}
    named = (folder / way for name in names for way in (name, relative(name)))
    return [path for path in named if os.path.isfile(path)]  # noqa: PTH113 (any text is tried)


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        items = cast(Any, value)
        for item in items.values() if isinstance(value, dict) else items:
            yield from _texts(item)


def _is_of_a_run(path: Path) -> bool:
    """By name too: a damaged run is not known by its content, nor a side file without its run."""
    run = path.parent / _AFTER_A_RUNS_NAME.sub("", path.name)
    return path.name.endswith(_SIDE_FILES) or any(
        each.suffix.lower() == ".db" or is_run(each) for each in (path, run)
    )


def _is_study(path: Path) -> bool:
    try:
        return not read_tables(path).keys().isdisjoint(("arenas", "agents", "models"))
    except BadInput:
        return False


def _status(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except FileNotFoundError:
        return None


def _descriptor(path: Path) -> int | None:
    """The number of the open file that a name such as /dev/stdout stands for."""
    for _ in range(_MOST_LINKS):
        if path.name.isdecimal() and path.parent.resolve() == Path("/dev/fd").resolve():
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def _give_rights(path: Path, before: os.stat_result) -> None:
    """As far as this user and this disk allow."""
    for owner in (-1, before.st_uid) if hasattr(os, "chown") else ():
        with suppress(OSError):
            os.chown(path, owner, before.st_gid)
    with suppress(OSError):
        path.chmod(stat.S_IMODE(before.st_mode))

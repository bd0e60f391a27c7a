"""Saves a folder in the table `parts`, by content, and restores it."""

import errno
import os
import stat
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, Literal
from zlib import crc32

import msgspec
from msgspec import Struct

from ..errors import BadInput
from ..parts import Fetch, Keep, gather_chain, keep_chain, read_chain
from .events import encode

MAX_BYTES = 256 * 2**20
CHUNK_BYTES = 16 * 2**10
BYTES_PER_FILE = 4096
"""What a file counts for beside its content, so that the limit bounds their number too."""
_ENTRIES_PER_PAGE = 32


class TooLarge(Exception):
    pass


class Entry(Struct, array_like=True):
    path: bytes
    chunks: str
    executable: bool = False
    kind: Literal["file", "folder", "link", "unsaved"] = "file"


def save(
    folder: Path,
    keep: Keep,
    wanted: Callable[[str], bool] = lambda path: True,
    max_bytes: int = MAX_BYTES,
) -> str:
    """Store the regular files of a folder that nothing is writing to, and return one name for all.

    Links, devices and empty folders are left out. Past `max_bytes`, nothing is stored.
    """
    found = sorted(pair for pair in _regular_files(folder) if wanted(pair[0]))
    if (size := sum(status.st_size + BYTES_PER_FILE for _, status in found)) > max_bytes:
        raise TooLarge(f"its files take {size:,} bytes, and at most {max_bytes:,} can be saved")
    entries: list[Entry] = []
    for path, status in found:
        with (folder / path).open("rb") as file:
            chunks = keep_chain(iter(partial(file.read, CHUNK_BYTES), b""), keep)
        executable = bool(status.st_mode & stat.S_IXUSR)
        entries.append(Entry(os.fsencode(path), chunks, executable))
    return keep_entries(entries, keep)


def keep_entries(entries: Iterable[Entry], keep: Keep) -> str:
    """Store a listing in pages that end at the same paths each time, so that most stay the same."""
    pages = [bytearray()]
    for entry in entries:
        pages[-1] += encode(entry) + b"\n"
        if crc32(entry.path) % _ENTRIES_PER_PAGE == 0:
            pages.append(bytearray())
    return keep_chain((bytes(page) for page in pages if page), keep)


def restore(saved: str, fetch: Fetch, folder: Path, links: bool = False) -> list[str]:
    """Write what was stored into an empty folder, and name the files that were left out."""
    entries = _listed(saved, fetch)
    folder.mkdir(parents=True, exist_ok=True)
    for entry in entries:
        path = Path(os.fsdecode(entry.path))
        if path.is_absolute() or ".." in path.parts:
            raise BadInput(
                f"the run holds a file outside its folder, {str(path)!r}. Do not use it."
            )
        if entry.kind == "file":
            with open_within(folder, path, "wb") as file:
                file.writelines(read_chain(entry.chunks, fetch))
                os.fchmod(file.fileno(), 0o755 if entry.executable else 0o644)
        elif entry.kind == "folder":
            with _entered(folder, path.parts, make=True):
                pass
        elif entry.kind == "link" and links:
            with _entered(folder, path.parent.parts, make=True) as parent:
                os.symlink(b"".join(read_chain(entry.chunks, fetch)), path.name, dir_fd=parent)
    missing = ("unsaved",) if links else ("unsaved", "link")
    return [entry.path.decode(errors="replace") for entry in entries if entry.kind in missing]


def open_within(folder: Path, path: Path, mode: Literal["rb", "wb"]) -> BinaryIO:
    """Open a regular file below a folder that nothing is writing to, through no symbolic link."""
    if path.is_absolute() or ".." in path.parts or not path.parts:
        raise OSError(errno.EINVAL, "Not a relative path to a file, without `..`")
    with _entered(folder, path.parent.parts, make=mode == "wb") as parent:
        with suppress(FileNotFoundError):
            if not stat.S_ISREG(os.lstat(path.name, dir_fd=parent).st_mode):
                raise OSError(errno.EINVAL, "Not a regular file (links are not followed)")
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC if mode == "wb" else os.O_RDONLY
        flags |= os.O_NOFOLLOW | os.O_NONBLOCK
        return os.fdopen(os.open(path.name, flags, 0o644, dir_fd=parent), mode)


@contextmanager
def _entered(folder: Path, names: Sequence[str], make: bool) -> Generator[int]:
    here = os.open(folder, os.O_DIRECTORY)
    try:
        for name in names:
            if make:
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=here)
            outer, here = here, os.open(name, os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=here)
            os.close(outer)
        yield here
    finally:
        os.close(here)


def gather_folder(saved: str, fetch: Fetch, names: set[str]) -> None:
    """Add the name of every part that a copy of a saved folder needs."""
    for chain in (saved, *(file.chunks for file in _listed(saved, fetch))):
        gather_chain(chain, fetch, names)


def _listed(saved: str, fetch: Fetch) -> list[Entry]:
    read = msgspec.json.Decoder(Entry).decode_lines
    return [entry for page in read_chain(saved, fetch) for entry in read(page)]


def _regular_files(folder: Path) -> Iterator[tuple[str, os.stat_result]]:
    folders = [folder]
    while folders:
        for path in folders.pop().iterdir():
            status = path.lstat()
            if stat.S_ISDIR(status.st_mode):
                folders.append(path)
            elif stat.S_ISREG(status.st_mode):
                yield path.relative_to(folder).as_posix(), status

"""The files that a study's plug-ins are made of, declare or read, with a digest of each."""

import os
import posixpath
import sqlite3
import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from functools import cache, lru_cache
from hashlib import file_digest, sha256
from importlib.util import find_spec
from pathlib import Path, PurePath, PureWindowsPath
from types import FrameType
from typing import Any

from msgspec import Struct

from ..errors import BadInput, Unusable
from .blame import is_own, is_plugin, module_of

MAX_BYTES = 256 * 2**20
"""A larger file is known by its size and time, and is never stored."""
ABSOLUTE = "absolute"
"""The folder, in the study's, that may stand in for the root of another machine."""

_DIGEST_CHARS = 32
"""As in the table `parts`, so that a file's digest is also the name of its copy there."""
_SYSTEM = ("/dev/", "/etc/", "/proc/", "/sys/", "/usr/lib", "/usr/share/", "/System/", "/Library/")
_BESIDE_A_RUN = ("-wal", "-shm", "-journal", "-writer", ".lock", ".new", ".links")
_AUDITED = frozenset({"open", "os.chdir", "os.listdir", "os.scandir"})
_MOVES_THE_RUN = (
    "A plug-in must not change the working folder, by which the run file is found. "
    "Use `data_file`, or `with contextlib.chdir(...)`"
)


class File(Struct):
    name: str
    """Its path from the study's folder, unless the study gave an absolute one."""
    path: Path
    digest: str
    state: tuple[int, ...]
    is_declared: bool
    """Whether the run may hold a copy. Source always is."""
    source: bytes | None = None
    """What is executed, whatever becomes of the file."""

    def changed(self) -> BadInput:
        return _changed(self.name)


def _changed(name: str) -> BadInput:
    return BadInput(
        f"{name} was changed while the study was running, and the change was not read. "
        "The same command resumes the run, if what it has played is still the same."
    )


OnNew = Callable[[File], None]

_in_use = ContextVar["tuple[Files, OnNew | None] | None"]("files", default=None)


class Files:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.by_name: dict[str, File] = {}
        self.packages: dict[str, str] = {}
        """The digests of packages that Python imports for plug-ins, of which no copy is kept."""
        self._by_path: dict[Path, File] = {}
        self._names = {self.folder: ""}
        """What the study calls each folder that it takes a plug-in from."""
        self._written: set[Path] = set()
        self._listings: dict[Path, set[Path]] = {}
        self._for_needs: dict[str, list[Path]] = {}
        self.doubts_answers = False

    def digests(self) -> dict[str, str]:
        return self.packages | {name: file.digest for name, file in self.by_name.items()}

    @contextmanager
    def in_use(self, on_new: OnNew | None = None) -> Generator[None]:
        """What plug-ins declare or read in this block counts among these files."""
        token = _in_use.set((self, on_new))
        try:
            yield
        finally:
            _in_use.reset(token)

    def path_of(self, name: str) -> Path:
        moved = self.folder / relative(name)
        return (moved if moved.exists() else self.folder / name).resolve()

    def add_plugin(self, name: str) -> None:
        _watch_opens()
        path = self.path_of(name)
        self._names.setdefault(path.parent, posixpath.dirname(PurePath(name).as_posix()))
        self.source(path, name)

    def add_need(self, module: str, arguments: Iterable[object]) -> None:
        """What a worker reads for a plug-in: its function's package, and files named to it."""
        if (package := module.partition(".")[0]) not in self._for_needs:
            places = (place for place in locations(package) if not is_installed(place))
            code = [file.resolve() for at in places for file in _within(at) if file.suffix == ".py"]
            self._for_needs[package] = code
        named = (self.folder / text for text in arguments if isinstance(text, str))
        for path in (*self._for_needs[package], *filter(os.path.isfile, named)):
            self.opened(path.resolve(), to_write=False)

    @contextmanager
    def doubting(self) -> Generator[None]:
        """For the replay that tells whether a run may go on. A worker may read anything."""
        self.doubts_answers = True
        try:
            yield
        finally:
            self.doubts_answers = False

    def source(self, path: Path, name: str | None = None) -> bytes:
        file = self._add(path, name, is_declared=True)
        if file.source is None:
            file.source = path.read_bytes()
            if _digest(file.source) != file.digest:
                raise file.changed()
        return file.source

    def add_package(self, module: str) -> None:
        _watch_opens()
        package = module.partition(".")[0]
        self.packages[package] = _digest_of_package(*locations(package))

    def declare(self, path: Path, name: str | None = None) -> None:
        if path.is_file():
            self._add(path, name, is_declared=True)
            return
        for found in _within(path, lambda folder: self.listed(folder, is_declared=True)):
            if not _is_of_a_run(found):
                within = found.relative_to(path).as_posix()
                self._add(found, name and f"{name}/{within}", is_declared=True)

    def listed(self, folder: Path, is_declared: bool = False) -> None:
        """Raises if a declared folder has gained or lost a file that no plug-in wrote."""
        if not (is_declared or folder.resolve() in self._listings):
            return
        now = {path for path in folder.resolve().iterdir() if _is_plain(path.name)}
        for path in sorted(now ^ self._listings.setdefault(folder.resolve(), now)):
            if not (any(own.is_relative_to(path) for own in self._written) or _is_of_a_run(path)):
                raise _changed(self._name_of(path))

    def expect(self, names: Iterable[str]) -> None:
        for name in sorted(set(names) - self.digests().keys()):
            if (path := self.path_of(name)).is_file():
                self._add(path, name, is_declared=False)

    def opened(self, path: Path, to_write: bool) -> None:
        """What a plug-in writes itself, such as a cache, is none of its data."""
        if to_write:
            self._written.add(path)
        elif path in self._by_path or not _is_of_the_machine(path, self._name_of(path)):
            with suppress(OSError):  # The plug-in's own `open` reports that.
                if path not in self._written and path.is_file():
                    self._add(path, None, is_declared=False)

    def _add(self, path: Path, name: str | None, is_declared: bool) -> File:
        """Raises if the file is known and has changed, before a plug-in can read the change."""
        real, state = path.resolve(), _state(path)
        known = self._by_path.get(real)
        if known and known.source is None and known.state != state:
            if _digest_of_file(real, state) != known.digest:
                raise known.changed()
            known.state = state
        name = posixpath.normpath(PurePath(name).as_posix()) if name else self._name_of(path)
        if (file := self.by_name.get(name)) and (file.is_declared or not is_declared):
            return file
        if known and not is_declared:
            return known
        digest = known.digest if known else _digest_of_file(real, state)
        file = self.by_name[name] = File(name, real, digest, state, is_declared)
        self._by_path[real] = file
        if (use := _in_use.get()) and use[0] is self and use[1]:
            use[1](file)
        return file

    def _name_of(self, path: Path) -> str:
        """By way of the nearest folder that the study names, so that it moves with that."""
        above = {path, *path.parents}

        def shared(folder: Path) -> int:
            return len(above.intersection((folder, *folder.parents)))

        if not shared(nearest := max(self._names, key=shared)):
            return path.as_posix()  # On another drive.
        way = PurePath(os.path.relpath(path, nearest)).as_posix()
        return posixpath.normpath(posixpath.join(self._names[nearest], way))


def data_file(name: str | os.PathLike[str]) -> Path:
    """Declare a file or folder beside the calling file as data, and return its path.

    The run keeps a copy. Call it at the top of a plug-in's file, or in an `__init__`.
    """
    caller = sys._getframe(1).f_globals.get("__file__", "")  # pyright: ignore[reportPrivateUsage]
    path = Path(os.path.normpath(Path(caller).parent.absolute() / name))
    if not path.exists():
        raise Unusable(f"There is no file {path}")
    if (use := _in_use.get()) and not is_installed(path):
        use[0].declare(path)
    return path


def study_file(name: str | os.PathLike[str]) -> Path:
    """The same for a path that starts at the study's folder, such as an option's."""
    files = files_in_use() or Files(Path.cwd())
    if not (path := files.path_of(os.fspath(name))).exists():
        raise BadInput(f"there is no file {path}. Paths start at the study's folder.")
    files.declare(path, os.fspath(name))
    return path


def files_in_use() -> Files | None:
    return use[0] if (use := _in_use.get()) else None


def relative(name: str) -> str:
    """Where a copy of the file of this name goes, from the study's folder."""
    path = PureWindowsPath(name)  # It knows both systems' roots.
    return "/".join([ABSOLUTE, *path.parts[1:]]) if path.anchor else name


def locations(package: str) -> list[Path]:
    """The file or the folders from which Python would import it. Nothing is executed."""
    try:
        spec = find_spec(package)
    except (ImportError, ValueError):
        return []
    if spec is None:
        return []
    found = spec.submodule_search_locations or ([spec.origin] if spec.has_location else [])
    return [Path(str(place)) for place in found]


def is_installed(path: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts) or path.is_relative_to(
        Path(os.__file__).parent
    )


def digest_of_code(*places: Path) -> str:
    """With the data that lies among it, such as prompts."""
    # By plain names and times of change, since every session asks this of some 400 files.
    names = [name for place in places for name in _names_within(place)]
    return _digest("".join(map(_digest_once, names, map(_state, names))).encode())


@lru_cache(4096)
def _digest_once(name: str, state: tuple[int, ...]) -> str:
    return _digest_of_file(Path(name), state)


@cache  # Python imports a package once, so a later edit does not reach this process.
def _digest_of_package(*places: Path) -> str:
    """Outside `site-packages` it may lie among results, and its data is noticed when opened."""
    files = (file for place in places for file in _within(place))
    return _digest_of_all(file for file in files if file.suffix == ".py" or is_installed(file))


def _within(place: Path, on_folder: Callable[[Path], object] = bool) -> Iterator[Path]:
    """A file itself, or a folder's, apart from the hidden ones and bytecode."""
    return map(Path, _names_within(place, on_folder))


def _names_within(place: Path, on_folder: Callable[[Path], object] = bool) -> list[str]:
    if not place.is_dir():
        return [str(place)] if place.is_file() else []
    on_folder(place)
    with os.scandir(place) as listing:
        found = sorted([entry for entry in listing if _is_plain(entry.name)], key=os.fspath)
    names = [entry.path for entry in found if entry.is_file()]
    for entry in found:
        if entry.is_dir(follow_symlinks=False):
            names += _names_within(Path(entry), on_folder)
    return names


def _is_plain(name: str) -> bool:
    return name[0] != "." and name != "__pycache__"


def _digest_of_all(files: Iterable[Path]) -> str:
    return _digest("".join(_digest_of_file(file, _state(file)) for file in files).encode())


def _state(path: Path | str) -> tuple[int, ...]:
    found = os.stat(path)  # noqa: PTH116
    return found.st_size, found.st_mtime_ns, found.st_ino


def _digest(content: bytes) -> str:
    return sha256(content).hexdigest()[:_DIGEST_CHARS]


def _digest_of_file(path: Path, state: tuple[int, ...]) -> str:
    if state[0] > MAX_BYTES:
        return _digest(repr(state[:2]).encode())
    with path.open("rb") as file:
        return file_digest(file, sha256).hexdigest()[:_DIGEST_CHARS]


def _is_of_the_machine(path: Path, name: str) -> bool:
    is_hidden = any(part[0] == "." and part != ".." for part in name.split("/") if part)
    return is_hidden or is_installed(path) or str(path).startswith(_SYSTEM)


def _is_of_a_run(path: Path) -> bool:
    if path.name.endswith(_BESIDE_A_RUN):
        return True
    # Only SQLite may open a run: closing any other handle drops this process's locks on it.
    address = f"{path.resolve().as_uri()}?mode=ro&immutable=1"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as db:
        return db.execute("PRAGMA application_id").fetchone() == (int.from_bytes(b"kbtz"),)
    return False


@cache
def _watch_opens() -> None:
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    """Notices the files that a plug-in opens without declaring them, through any library."""
    if event not in _AUDITED or not (use := _in_use.get()):
        return
    frame: FrameType | None = sys._getframe(1)  # pyright: ignore[reportPrivateUsage]
    if event == "os.chdir" and is_plugin(frame) and not os.path.samefile(arguments[0], "."):  # noqa: PTH121 (it may be a descriptor)
        raise Unusable(_MOVES_THE_RUN)
    if event == "os.chdir" or isinstance(arguments[0], int):
        return
    while frame and not is_plugin(frame):
        is_import = module_of(frame).endswith(("importlib._bootstrap", "_frozen_importlib"))
        frame = None if is_import or is_own(module_of(frame)) else frame.f_back
    if frame:
        path = Path(os.fsdecode(arguments[0] or ".")).resolve()
        if event == "open":
            use[0].opened(path, bool(arguments[2] & (os.O_WRONLY | os.O_RDWR)))
        else:
            use[0].listed(path)

"""Imports the plug-ins of one folder, and the files beside them, as a package of their own.

Python keeps one module of each name for the whole process, so two folders' `helper.py` would mix.
"""

import builtins
import sys
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any

from .blame import PREFIX
from .files import Files, is_installed, locations
from .syntax import compiled, outline

_numbers = count(1)
_importers: dict[str, "Importer"] = {}
_put_on_path = defaultdict[Path, list[str]](list)
"""What each folder's plug-ins have added to `sys.path`, which they may not add a second time."""


class Importer:
    def __init__(self, folder: Path, files: Files, random: ModuleType) -> None:
        """`random` is what its files get for that module."""
        for other in [other for other in _importers.values() if other._is_retired]:
            other._withdraw()
        PathFinder.invalidate_caches()
        self.files = files
        self.builtins = vars(builtins) | {"__import__": self._import}
        self._folder = folder
        self._random = random
        self._name = f"{PREFIX}{next(_numbers)}"
        self._package = module_from_spec(ModuleSpec(self._name, None, is_package=True))
        self._withdrawn = {self._name: self._package}
        self._is_retired = False
        self._path_before: list[str] | None = None
        self._local: dict[tuple[str, str], bool] = {}
        self._walked: set[Path] = set()

    def load(self, path: Path) -> ModuleType:
        self._register()
        name = f"{self._name}.{path.stem.replace('.', '_')}"
        if (module := sys.modules.get(name)) is None:
            spec = spec_from_file_location(name, path, loader=_Loader(name, str(path)))
            assert spec and spec.loader
            module = sys.modules[name] = module_from_spec(spec)
            self._path_before = sys.path.copy()
            self._search_path()
            try:
                spec.loader.exec_module(module)
            except BaseException:
                del sys.modules[name]
                raise
            finally:
                self._search_path()
                self._path_before = None
            setattr(self._package, name.rpartition(".")[2], module)
        self._walk(path)
        return module

    def retire(self) -> None:
        """Its modules leave `sys.modules` at the next load, so that a notebook does not fill up."""
        self._is_retired = True

    def _withdraw(self) -> None:
        names = [name for name in list(sys.modules) if name.partition(".")[0] == self._name]
        self._withdrawn = {name: sys.modules.pop(name) for name in names}
        _importers.pop(self._name, None)

    def _register(self) -> None:
        if _Finder not in sys.meta_path:
            sys.meta_path.insert(0, _Finder)
        if self._name not in _importers:
            _importers[self._name] = self
            sys.modules.update(self._withdrawn)

    def _search_path(self) -> list[str]:
        added = _put_on_path[self._folder]
        if self._path_before is not None:
            new = (str(Path(p).resolve()) for p in Counter(sys.path) - Counter(self._path_before))
            added += [path for path in new if path not in added and not is_installed(Path(path))]
        self._package.__path__ = [str(self._folder), *added, str(self.files.folder)]
        return self._package.__path__

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] = (),
        level: int = 0,
    ) -> ModuleType:
        if name == "random" and not level:
            return self._random
        self._register()
        top = name.partition(".")[0]
        if level or not self._is_local(top, (globals or {}).get("__file__", "")):
            return builtins.__import__(name, globals, locals, fromlist, level)
        module = builtins.__import__(f"{self._name}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[f"{self._name}.{top}"]

    def _is_local(self, top: str, importing_file: str) -> bool:
        if top in sys.stdlib_module_names or top in ("kibitz", "__main__", ""):
            return False
        if (top, importing_file) not in self._local:
            self._local[top, importing_file] = self._prefers_local(top, importing_file)
        return self._local[top, importing_file]

    def _prefers_local(self, top: str, importing_file: str) -> bool:
        """As for a script, what is beside it comes first. A bare folder yields to any package."""
        if (spec := PathFinder.find_spec(top, self._search_path())) is None:
            return False
        elsewhere = locations(top)
        if spec.origin is None:
            return not any(
                is_installed(at) or at.is_file() or (at / "__init__.py").exists()
                for at in elsewhere
            )
        is_beside = self._folder in Path(spec.origin).parents[:2] and spec.origin != importing_file
        return is_beside or not any(map(is_installed, elsewhere))

    def _walk(self, path: Path) -> None:
        """Take in all that a file may import, as much of it may be imported only in play."""
        if path in self._walked or path.suffix != ".py":
            return
        self._walked.add(path)
        for name, level in outline(self.files.source(path)).imports:
            top = name.partition(".")[0]
            if level:
                within = [str(folder) for folder in path.parents[level - 1 : level]]
            elif self._is_local(top, str(path)):
                within = self._search_path()
            else:
                is_known = top in sys.stdlib_module_names or top in ("kibitz", "__main__")
                if not is_known and not all(map(is_installed, locations(top))):
                    self.files.add_package(top)
                continue
            for part in name.split("."):
                if spec := PathFinder.find_spec(part, within):
                    self._walk(Path(spec.origin or ""))
                within = list((spec and spec.submodule_search_locations) or ())


class _Loader(SourceFileLoader):
    """Executes the source that the run keeps. Cached bytecode could be that of an earlier edit."""

    def exec_module(self, module: ModuleType) -> None:
        importer = _importers[self.name.partition(".")[0]]
        source = importer.files.source(Path(self.path))
        vars(module)["__builtins__"] = importer.builtins
        exec(compiled(source, self.path), vars(module))


class _Finder:
    @staticmethod
    def find_spec(
        fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(fullname, path) if fullname.startswith(PREFIX) else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(fullname, spec.loader.path)
        return spec

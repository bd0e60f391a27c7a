"""Which runs a viewer shows, and one of them while it is open."""

import os
from collections.abc import Generator
from contextlib import contextmanager
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from ...engine.errors import BadInput, unknown
from ...engine.history.lineage import Lineage
from ...engine.log.reader import Store, StrPath
from ...engine.study.settings import Study
from ...engine.study.trials import Trial, trials_of
from ..summary.sources import Sources

Json = dict[str, Any]


def as_text(text: str) -> str:
    """A file's name may hold bytes that are not UTF-8, and these stay apart."""
    return os.fsencode(text).decode(errors="backslashreplace")


class Run:
    """A snapshot, with what several pages need worked out once."""

    def __init__(self, store: Store) -> None:
        self.store = store.snapshot()
        self.sources = cache(partial(Sources, store))
        self.lineage = cache(partial(Lineage, store=store))

    @cached_property
    def study(self) -> Study:
        return self.store.opened().study

    @cached_property
    def trials(self) -> dict[str, Trial]:
        return {trial.id: trial for trial in trials_of(self.study)}

    @property
    def parent(self) -> str | None:
        study = self.study
        source = study.shadow or study.rejudging or (None, *study.forks)[-1]
        return source and Path(source.origin).name

    def trial(self, name: str) -> Trial:
        if name not in self.trials:
            raise unknown("trial", name, self.trials)
        return self.trials[name]


class RunFolder:
    """The runs of a folder as it now stands, or one run with the parent that lies beside it."""

    def __init__(self, path: StrPath, *, parent: bool = True) -> None:
        self._path = Path(path)
        self._fixed: list[Path] = []
        self.home = None if self._path.is_dir() else as_text(self._path.name)
        if self.home:
            self._fixed.append(self._path)
            with Store(path) as store:
                name = Run(store).parent
            if parent and name and (beside := self._path.parent / name).is_file():
                self._fixed.append(beside)

    def paths(self) -> dict[str, Path]:
        return {as_text(path.name): path for path in self._fixed or sorted(self._path.glob("*.db"))}

    def path(self, name: str) -> Path:
        if (path := self.paths().get(name)) is None:
            raise BadInput(f"there is no run called {name} here. Choose one under Runs.")
        return path

    def names(self) -> Json:
        return {"runs": list(self.paths()), "home": self.home}

    @contextmanager
    def open(self, name: str) -> Generator[Run]:
        with Store(self.path(name)) as store:
            yield Run(store)

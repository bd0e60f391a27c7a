"""What kibitz needs to know about a harness in order to start it."""

import os
import shutil
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import ClassVar, NamedTuple

from ....engine.errors import BadInput
from ....engine.study.convert import convert
from ...models.config.routes import Route
from . import bridge
from .options import Options
from .python_environment import environment_of

HOME = "/home/player"
WORK = f"{HOME}/work"
BRIDGE = ("python3", "-I", "-S", f"{bridge.FOLDER}/bridge.py")
ADDRESS = f"http://127.0.0.1:{bridge.PORT}"
PATIENCE_MS = 2_000_000_000
"""For a harness's own time-outs: kibitz decides how long a call or a rival's move may take."""


class Start(NamedTuple):
    """One launch. The prompt comes on standard input."""

    command: Sequence[str]
    environment: Mapping[str, str]
    files: Mapping[str, str] = {}
    """To be written first, by their paths in its home."""


class Program:
    executable: ClassVar[str]
    package: ClassVar[str]
    protocols: Sequence[str]
    conversation_files: ClassVar[Sequence[str]]
    """Patterns of paths in its home, as are `memory_files`."""
    memory_files: ClassVar[Sequence[str]] = ()
    options_type: ClassVar[type[Options]] = Options
    continues: ClassVar[bool] = True
    """Whether it can be relied on to take up the conversation that it has just left."""
    uses_environments: ClassVar[bool] = False

    def __init__(self, label: str, options: object, folder: Path) -> None:
        self.where = ("agents", label, "harness_options")
        self.folder = folder
        self.options = convert(options, self.options_type, *self.where)
        if self.options.memory and not self.memory_files:
            raise BadInput(
                f"{self.executable} keeps no memory of its own in such a run. Remove this, and "
                'use conversation = "one" or a method.',
                *self.where,
                "memory",
            )

    def start(self, route: Route, token: str, goes_on: bool) -> Start:
        """`goes_on` says that its home holds a conversation to continue."""
        raise NotImplementedError

    @cached_property
    def path(self) -> Path:
        name = self.options.program or self.executable
        fix = f"Run `npm install -g {self.package}`, or give its path as `program`."
        return self.find(name, fix, "program")

    def find(self, name: str, fix: str, key: str) -> Path:
        found = shutil.which(self.folder / Path(name).expanduser() if os.sep in name else name)
        if found is None:
            raise BadInput(f"cannot find the program {name!r}. {fix}", *self.where, key)
        # Python finds its environment by the path that it is started with, which is a link.
        path = Path(found).parent.resolve() / Path(found).name
        return path if environment_of(path) and self.uses_environments else path.resolve()

    def outside(self, path: str) -> Path:
        return (self.folder / Path(path).expanduser()).resolve()

    def needs(self) -> Sequence[Path]:
        """What it must be able to read, beside the system's folders."""
        return [self.path]

    def trial(self) -> Sequence[str]:
        """A command that shows that it can start, and prints its version."""
        return [str(self.path), "--version"]

    def keeps(self, path: str) -> bool:
        """Whether a file of its home passes from one round to the next."""
        talked = self.options.conversation == "one" and self.is_conversation(path)
        return talked or (self.options.memory and _matches(path, self.memory_files))

    def is_conversation(self, path: str) -> bool:
        return _matches(path, self.conversation_files)


def _matches(path: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(path, pattern) for pattern in patterns)

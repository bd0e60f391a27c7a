"""Any other harness, started from a template."""

import json
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from ....engine.errors import BadInput, unknown
from ...models.config.routes import WIRES, Route
from .options import CommandOptions
from .program import ADDRESS, BRIDGE, Program, Start
from .python_environment import environment_of, paths_of

_PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")
_NAMES: Sequence[str] = ("base_url", "token", "model", "protocol", "mcp", "continue", "folder")


class Command(Program):
    conversation_files = ("conversation/*",)
    memory_files = ("memory/*",)
    options_type = CommandOptions
    continues = False
    uses_environments = True

    def __init__(self, label: str, options: object, folder: Path) -> None:
        super().__init__(label, options, folder)
        assert isinstance(self.options, CommandOptions)
        self._own = own = self.options
        self.protocols = [own.protocol] if own.protocol else list(WIRES)
        if own.program:
            raise BadInput("the first word of `command` is the program. Remove this.", *self.where)
        for key, texts in (("command", own.command), ("environment", own.environment.values())):
            for name in _PLACEHOLDER.findall(" ".join(texts)):
                if name not in _NAMES:
                    raise unknown("placeholder", name, _NAMES, *self.where, key)

    @cached_property
    def path(self) -> Path:
        name = self._in_folder(self._own.command[0])
        return self.find(name, "Install it, or give its path.", "command")

    def _in_folder(self, path: str) -> str:
        return path.replace("{folder}", str(self.outside(".")))

    def needs(self) -> Sequence[Path]:
        paths = [self.outside(self._in_folder(path)) for path in self._own.reads]
        for path in paths:
            if not path.exists():
                raise BadInput(
                    f"there is nothing at {path}. Correct the path.", *self.where, "reads"
                )
        if root := environment_of(self.path):
            return [*paths_of(root, paths, *self.where, "command"), *paths]
        return [self.path, *paths]

    def trial(self) -> Sequence[str]:
        if (root := environment_of(self.path)) and (python := root / "bin" / "python").exists():
            return [str(python), "-c", ""]
        return ["test", "-x", str(self.path)]

    def start(self, route: Route, token: str, goes_on: bool) -> Start:
        known = f"{ADDRESS}/v1", token, route.model, route.wire.name, " ".join(BRIDGE)
        values = dict(zip(_NAMES, (*known, json.dumps(goes_on), self.outside(".")), strict=True))

        def filled(text: str) -> str:
            return _PLACEHOLDER.sub(lambda found: str(values[found[1]]), text)

        environment = {name: filled(text) for name, text in self._own.environment.items()}
        return Start([str(self.path), *map(filled, self._own.command[1:])], environment)

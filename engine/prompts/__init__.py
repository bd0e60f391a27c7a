"""Every text that kibitz itself sends, as a named template. The texts are in this folder."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..errors import BadInput, unknown

_FIELD = re.compile(r"\{([a-z_]+)\}")
_CONTENT = {
    *("rules", "tools", "brief", "notes", "moves", "leaderboard", "instructions"),
    *("episodes", "lessons", "reflections", "workflows", "claims", "guide"),
    *("memory", "listing", "trace", "asked", "record"),
}
"""The fields that no wording may leave out, since they hold what a study is there to test."""


class Template(NamedTuple):
    description: str
    text: str


@cache
def built_in() -> dict[str, Template]:
    files = sorted(Path(__file__).parent.glob("*.toml"))
    tables = (tomllib.loads(file.read_text("utf-8")) for file in files)
    return {name: Template(**entry) for table in tables for name, entry in table.items()}


def default_texts() -> dict[str, str]:
    return {name: template.text for name, template in built_in().items()}


class Prompts:
    """The templates in force for one agent. A later table overrides an earlier one."""

    def __init__(self, *tables: Mapping[str, str]) -> None:
        self._texts = default_texts() | {n: text for table in tables for n, text in table.items()}

    def pieces(self, name: str, /, **fields: object) -> list[str]:
        """Each field stays a piece of its own, or several, which the log then stores only once."""
        pieces: list[str] = []
        for index, piece in enumerate(_split(self._texts[name])):
            value = fields.get(piece, f"{{{piece}}}") if index % 2 else piece
            is_text = isinstance(value, Sequence) and not isinstance(value, str)
            pieces += map(str, value) if is_text else [str(value)]  # pyright: ignore
        return [piece for piece in pieces if piece]

    def text(self, name: str, /, **fields: object) -> str:
        return "".join(self.pieces(name, **fields))

    def added_chars(self, *prefixes: str) -> int:
        """By how much the templates whose names begin so are longer than the built-in ones."""
        texts = ((n, own.text) for n, own in built_in().items() if n.startswith(prefixes))
        return sum(len(self._texts[name]) - len(text) for name, text in texts)


_split = cache(_FIELD.split)


def check_overrides(overrides: Mapping[str, str], defaults: Mapping[str, str], *key: str) -> None:
    for name, text in overrides.items():
        if name not in defaults:
            error = unknown("prompt", name, defaults)
            raise BadInput(f"{error} `kibitz list prompts` shows them all.", *key, name)
        if key[0] == "agents" and name.startswith(("judge_", "summary_", "annotate_")):
            raise BadInput("no agent is sent this text. Put it under [prompts].", *key, name)
        fields = _FIELD.findall(defaults[name])
        for field in sorted(set(_FIELD.findall(text)) - set(fields)):
            raise unknown("field of this prompt:", field, fields, *key, name)
        for field in sorted(_CONTENT.intersection(fields) - set(_FIELD.findall(text))):
            raise BadInput(
                f"without {{{field}}}, no agent would see that content. Add it to the template.",
                *key,
                name,
            )

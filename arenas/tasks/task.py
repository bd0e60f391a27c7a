"""One task, and how a row of a file becomes one."""

import ast
import json
from collections.abc import Iterable
from contextlib import suppress
from string import ascii_uppercase
from typing import Any, cast
from unicodedata import normalize

from msgspec import Struct

from .options import Fields
from .rows import BadRow, Row, folded

_HELD_OUT = {"true", "1", "1.0", "yes", "y", "x", "test", "held-out", "held_out"}
_PRACTISED = {"", "false", "0", "0.0", "no", "n", "train", "practice"}
_CELL_ERRORS = {"#N/A", "#VALUE!", "#REF!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#ERROR!"}


class Task(Struct, frozen=True, gc=False):
    id: str
    input: str
    targets: tuple[str, ...]
    choices: tuple[str, ...] = ()
    is_marked: bool = False
    """Whether the file sets it aside."""
    row: Row | None = None
    """For a user's scorer."""

    @property
    def question(self) -> str:
        lettered = map("\n{}) {}".format, ascii_uppercase, self.choices)
        return self.input + "".join(lettered)

    @property
    def target(self) -> str:
        return "\n".join(self.targets)


class TaskReader:
    def __init__(self, fields: Fields, mark: str, keeps_rows: bool) -> None:
        """`mark` names the field that sets tasks aside, if one does."""
        self._fields, self._mark, self._keeps_rows = fields, mark, keeps_rows
        self._names: dict[tuple[str, ...], dict[str, str]] = {}
        listed = [fields.choices] if isinstance(fields.choices, str) else fields.choices
        self._wanted = (fields.input, fields.target, fields.id, *listed, *filter(None, [mark]))
        self.unseen = {*self._wanted} - {"target", "choices", "id"}
        """The fields that the study names, and no row has had."""

    def task(self, row: Row, number: int) -> Task:
        if (names := self._names.get(keys := tuple(row))) is None:
            names = self._names[keys] = self._spellings(keys)
        fields, given = self._fields, {wanted: row[name] for wanted, name in names.items()}
        question, target = given.get(fields.input), given.get(fields.target)
        question = _conversation(question) if isinstance(question, list) else _text(question)
        targets = _texts(target) if isinstance(target, list) else (_text(target),)
        if not question or not (self._keeps_rows or (targets and all(targets))):
            raise BadRow(
                f"{fields.target if question else fields.input!r} is missing or blank, among the "
                f"fields {', '.join(keys)[:200]}. Fill it in, or name another under `fields`."
            )
        return Task(
            _text(given.get(fields.id)) or str(number),
            question,
            targets,
            self._choices(given),
            bool(self._mark) and _is_marked(given.get(self._mark)),
            row if self._keeps_rows else None,
        )

    def _spellings(self, keys: tuple[str, ...]) -> dict[str, str]:
        loosely = {folded(key): key for key in keys}
        found = {name: name if name in keys else loosely.get(folded(name)) for name in self._wanted}
        self.unseen -= {name for name, key in found.items() if key}
        return {name: key for name, key in found.items() if key}

    def _choices(self, given: Row) -> tuple[str, ...]:
        if isinstance(names := self._fields.choices, tuple):
            choices = _texts(map(given.get, names))
        elif not (value := given.get(names)):
            return ()
        else:
            choices = _texts(_listed(value))
        while choices and not choices[-1]:
            choices = choices[:-1]
        if not all(choices) or len(choices) > len(ascii_uppercase):
            raise BadRow("a choice is blank, or there are over 26. Remove some.")
        return choices


def _text(value: object) -> str:
    if not isinstance(value, str):
        if isinstance(value, dict | list):
            raise BadRow(f"expected text or a number, not {json.dumps(value)[:80]}. Flatten it.")
        return "" if value is None else json.dumps(value)
    if (text := value.strip())[:1] == "#" and text in _CELL_ERRORS:
        raise BadRow(f"{text} is a spreadsheet's error. Correct the cell.")
    if "\r" in text:
        text = text.replace("\r\n", "\n")
    return text if text.isascii() else normalize("NFC", text)


def _texts(values: Any) -> tuple[str, ...]:
    return tuple(map(_text, cast(Iterable[object], values)))


def _listed(value: object) -> Any:
    """A cell holds a list as JSON or as Python writes it."""
    for read in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, RecursionError, TypeError):
            value = read(value) if isinstance(value, str) else value
    if not isinstance(value, list):
        raise BadRow(
            'the choices are not a list. Write ["one", "two"], or name a column for each, as in '
            'fields = { choices = ["A", "B"] }.'
        )
    return cast(Any, value)


def _conversation(messages: Any) -> str:
    try:
        said = [(message["role"], message["content"]) for message in messages]
        texts = [
            _text(content if isinstance(content, str) else "\n".join(p["text"] for p in content))
            for _, content in said
        ]
    except (KeyError, TypeError):
        raise BadRow("a list as input must hold messages, each with a role and text.") from None
    if len(texts) == 1:
        return texts[0]
    return "\n\n".join(f"{role}: {text}" for (role, _), text in zip(said, texts, strict=True))


def _is_marked(value: object) -> bool:
    if (text := _text(value).lower()) not in _HELD_OUT and text not in _PRACTISED:
        raise BadRow(f"{text[:40]!r} does not say whether it is held out. Write true or false.")
    return text in _HELD_OUT

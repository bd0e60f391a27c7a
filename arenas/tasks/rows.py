"""The rows of a JSON Lines, JSON or CSV file, each with its place in the file."""

import csv
import io
import json
from collections.abc import Iterator
from itertools import islice
from typing import Any, cast

import msgspec

ENDINGS = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".txt")
_DELIMITERS = ",;\t|"
_MOST_TITLE_ROWS = 20

Row = dict[str, Any]


class BadRow(Exception):
    """What is wrong, and the fix. Whoever catches it adds the place."""


def folded(name: str) -> str:
    return " ".join(name.split()).casefold()


class Rows:
    """Its content decides how a file is read, and never its name."""

    def __init__(self, content: bytes, wanted: str) -> None:
        """`wanted` is a column's name, by which a table's header is found."""
        self._content, self._wanted = content, folded(wanted)
        self.place = ""
        """Of the row that is being read."""
        self.may_have_decimal_commas = False

    def __iter__(self) -> Iterator[Row]:
        if self._content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1", b"\x1f\x8b")):
            raise BadRow("this is not a text file. Save it as CSV UTF-8 or as JSON Lines.")
        try:
            text = self._content.decode(json.detect_encoding(self._content))
        except UnicodeDecodeError as error:
            self.place = f"line {len(self._content[: error.start + 1].splitlines())}"
            raise BadRow("this is not UTF-8. Save the file as CSV UTF-8, or as UTF-8.") from None
        if "\r" in text:
            text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
        first = text[:1000].lstrip()[:1]
        return (self._listed if first == "[" else self._lines if first == "{" else self._table)(
            text
        )

    def _lines(self, text: str) -> Iterator[Row]:
        for number, line in enumerate(text.split("\n"), 1):
            if line and not line.isspace():
                self.place = f"line {number}"
                yield _row(_decoded(line.lstrip("\ufeff")))

    def _listed(self, text: str) -> Iterator[Row]:
        for number, item in enumerate(_decoded(text), 1):
            self.place = f"item {number}"
            yield _row(item)

    def _table(self, text: str) -> Iterator[Row]:
        csv.field_size_limit(max(len(text), csv.field_size_limit()))
        delimiter, title_rows = self._layout(text)
        self.may_have_decimal_commas = delimiter == ";"
        lines = (line + "\n" for line in text.split("\n"))
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            header = next(islice(reader, title_rows, None))
            names = [name.strip() for name in header]
            self.place = f"line {reader.line_num}"
            if len({*map(folded, filter(None, names))}) < len([*filter(None, names)]):
                raise BadRow("two columns have the same name. Rename one.")
            while True:
                self.place = f"line {reader.line_num + 1}"
                if (cells := next(reader, None)) is None:
                    return
                if not any(map(str.strip, cells)) or cells == header:
                    continue
                if len(cells) > len(names) and "".join(cells[len(names) :]).strip():
                    raise BadRow(
                        "this row has more cells than the header. "
                        f"Put a text that holds {delimiter!r} in double quotes."
                    )
                yield dict(zip(names, cells, strict=False))
        except csv.Error as error:
            raise BadRow(
                f"this row's quotes do not pair up ({error}). Write a quote inside a cell twice."
            ) from None

    def _layout(self, text: str) -> tuple[str, int]:
        """The delimiter, and how many rows stand above the header."""
        found = [
            (len(cells) < 2, number, -len(cells), delimiter)
            for delimiter in _DELIMITERS
            for reader in [
                csv.reader(io.StringIO(text[:100_000]), delimiter=delimiter, skipinitialspace=True)
            ]
            for number, cells in enumerate(islice(reader, _MOST_TITLE_ROWS))
            if self._wanted in map(folded, cells)
        ]
        if not found:
            start = text.lstrip().partition("\n")[0]
            raise BadRow(
                f"no column is named {self._wanted!r}, and the file starts with {start[:100]!r}. "
                'Name its columns, as in fields = { input = "question", target = "answer" }.'
            )
        _, number, _, delimiter = min(found)
        return delimiter, number


def _decoded(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise BadRow(f"{error}. Write one JSON object on each line, or one list of all.") from None


def _row(value: object) -> Row:
    if not isinstance(value, dict):
        raise BadRow("this is not a JSON object. Write each task as one.")
    return cast(Row, value)

"""Writes a table or the transcripts to a file, or to standard output."""

import codecs
import csv
import sys
from collections.abc import Callable, Iterable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import BinaryIO

from ...engine.errors import BadInput, unknown
from ...engine.extras import needing_extra
from ...engine.log.events import encode
from ...engine.log.reader import Store, StrPath
from ...engine.outputs import Outputs, files_of
from ..tables import TABLES, Flat, Row, flat
from .frames import write_parquet

_FORMATS = ("jsonl", "csv", "parquet")


def write_export(
    run: StrPath,
    table: str,
    out: StrPath | None = None,
    *,
    format: str | None = None,
    reasoning: bool = False,
) -> None:
    """The format defaults to the one that `out` ends in, or else to JSON Lines."""
    suffix = Path(out or "").suffix[1:].lower()
    form = format or (suffix if suffix in _FORMATS else "jsonl")
    _check(table, form, out, reasoning)
    with Store(run) as store:
        write = _writer(store.snapshot(), table, form, reasoning)
        if not out:
            write(sys.stdout.buffer)
            sys.stdout.flush()
            return
        with Outputs(files_of(store)) as outputs, outputs.file(out) as file:
            write(file)


def _check(table: str, form: str, out: StrPath | None, reasoning: bool) -> None:
    if table not in (names := [*TABLES, "transcripts"]):
        raise unknown("table", table, names)
    if form not in _FORMATS:
        raise unknown("format", form, _FORMATS)
    if table == "transcripts" and form != "jsonl":
        raise BadInput(f"transcripts do not fit in {form}. Use --format jsonl.")
    if reasoning and table != "transcripts":
        raise BadInput("--reasoning applies to transcripts alone. Leave it out.")
    if form == "parquet":
        if not out:
            raise BadInput("Parquet is not text. Name a file with --out.")
        with needing_extra("frames", "Parquet"):
            import_module("pyarrow")


def _writer(store: Store, table: str, form: str, reasoning: bool) -> Callable[[BinaryIO], None]:
    if table == "transcripts":
        from .conversations import conversations

        return partial(write_lines, conversations(store, reasoning))
    if form == "jsonl":
        return partial(write_lines, TABLES[table](store))
    return partial(write_csv if form == "csv" else write_parquet, flat(store, table))


def write_lines(rows: Iterable[Row], file: BinaryIO) -> None:
    file.writelines(encode(row) + b"\n" for row in rows)


def write_csv(table: Flat, file: BinaryIO) -> None:
    writer = csv.writer(codecs.getwriter("utf-8")(file))
    writer.writerow(map(_no_formula, table.columns))
    writer.writerows(map(_no_formula, row) for row in table.rows)


def _no_formula(value: object) -> object:
    """Text that a spreadsheet would run as a formula gains an apostrophe. Numbers do not."""
    if isinstance(value, str) and (
        value.startswith(("\t", "\r", "\n")) or value.lstrip().startswith(("=", "+", "-", "@"))
    ):
        return f"'{value}"
    return value

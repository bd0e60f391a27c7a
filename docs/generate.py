"""Writes the reference pages that come from the code: ./dev python docs/generate.py"""

import inspect
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import click
import msgspec
from msgspec import inspect as types

from kibitz.cli.main import GROUPS, main
from kibitz.engine import LeagueOptions, Options
from kibitz.engine.schema import descriptions
from kibitz.engine.study import settings

REFERENCE = Path(__file__).parent / "reference"
NOTICE = (
    "<!-- Written by docs/generate.py. Edit the descriptions in the code, and run it again. -->"
)

TABLES = [
    ("The top of the file", settings.Study, "[The study file](study-file.md) defines the words."),
    (
        "[agents.LABEL]",
        settings.Agent,
        "See [learning methods](methods.md), [harnesses](harnesses.md) and "
        "[your own agent](own-agents.md) for their options.",
    ),
    (
        "[models.NAME]",
        settings.Model,
        "See [models](models.md) for what is sent, and [money](money.md) for retries and trimming.",
    ),
    ("[models.NAME.price]", settings.Price, "See [prices](money.md#prices)."),
    (
        "[options.ARENA]",
        Options,
        "Every arena has these, and [its page](README.md#arenas) lists the rest.",
    ),
    ("[options.ARENA] in a league", LeagueOptions, "See [leagues](leagues.md)."),
    ("[history]", settings.Reading, "See [channels](channels.md)."),
    ("[history.network]", settings.Network, "See [networks](populations.md#networks)."),
    ("[generations]", settings.Generations, "See [generations](populations.md#generations)."),
    ("[summary]", settings.Summary, "See [channels](channels.md)."),
    ("[analysis]", settings.Analysis, "See [contrasts](contrasts.md#declaring-the-analysis)."),
    ("[limits]", settings.Limits, "See [the cap](money.md#the-cap)."),
    ("[people]", settings.People, "See [people](people.md)."),
]
KINDS = {
    types.BoolType: "`true` or `false`",
    types.IntType: "whole number",
    types.FloatType: "number",
    types.StrType: "text",
    types.DictType: "table",
    types.StructType: "table",
    types.VarTupleType: "list",
}


def keys() -> Iterator[str]:
    yield "# Keys of the study file"
    yield (
        "`kibitz schema` prints the same descriptions as a JSON Schema, "
        "[for your editor](study-file.md#help-in-an-editor). "
        "A key that ends in `_s` is in seconds."
    )
    for title, table, further in TABLES:
        own, described = inspect.get_annotations(table), descriptions(table)
        rows = [
            (f"`{field.name}`", _kind(field.type), _default(field), described[field.name])
            for field in types.type_info(table).fields
            if field.name in own and field.name not in settings.DERIVED_KEYS
        ]
        yield "## " + re.sub(r"\[.*\]", r"`\g<0>`", title)
        yield further
        yield _table(("Key", "Value", "Default", "Meaning"), rows)


def _kind(kind: types.Type) -> str:
    match kind:
        case types.UnionType():
            kinds = (_kind(one) for one in kind.types if not isinstance(one, types.NoneType))
            return " or ".join(dict.fromkeys(kinds))
        case types.LiteralType():
            return ", ".join(f"`{value}`" for value in kind.values)
        case types.VarTupleType(item_type=types.LiteralType() as item):
            return f"list of {_kind(item)}"
    return KINDS[type(kind)]


def _default(field: types.Field) -> str:
    if field.required:
        return "required"
    if field.default in (msgspec.NODEFAULT, None, "", ()):
        return ""
    return "" if isinstance(field.default, msgspec.Struct) else f"`{json.dumps(field.default)}`"


def commands() -> Iterator[str]:
    yield "# Commands"
    yield (
        "`kibitz COMMAND --help` prints the same text. [Output and Python](python.md) has the "
        "exit statuses, and the Python call for each command."
    )
    for title, names in GROUPS.items():
        yield f"## {title}"
        for name in filter(main.commands.__contains__, names):
            command = main.commands[name]
            context = click.Context(command)
            yield f"### kibitz {name}"
            yield f"```text\nkibitz {name} {' '.join(command.collect_usage_pieces(context))}\n```"
            yield inspect.cleandoc(command.help)
            options = (one for one in command.params if isinstance(one, click.Option))
            records = filter(None, (one.get_help_record(context) for one in options))
            if rows := [(f"`{option}`", " ".join(text.split())) for option, text in records]:
                yield _table(("Option", "Meaning"), rows)


def _table(headers: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [headers, ("---",) * len(headers), *rows]
    return "\n".join(f"| {' | '.join(map(_cell, line))} |" for line in lines)


def _cell(text: str) -> str:
    return text.replace("|", r"\|")


def pages() -> dict[Path, str]:
    return {
        REFERENCE / f"{page.__name__}.md": "\n\n".join([NOTICE, *page()]) + "\n"
        for page in (keys, commands)
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")

"""How commands hand over a result: as JSON, or as text for people."""

import codecs
import errno
import io
import sys
from contextlib import suppress

import click

from .terminal import silence

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")

_PLAIN = {"Δ": "D", "−": "-", "–": "-", "×": "x", "±": "+/-", "…": "...", "†": "*"}


def accept_any_text() -> None:
    """Let no character fail in the streams' encodings, such as cp1252 in a pipe on Windows.

    Data does not pass through these: it is written as bytes, in UTF-8.
    """
    codecs.register_error("kibitz", _in_ascii)
    for stream, errors in ((sys.stdin, "replace"), (sys.stdout, "kibitz"), (sys.stderr, "kibitz")):
        if isinstance(stream, io.TextIOWrapper):
            with suppress(io.UnsupportedOperation):  # A program that calls us has read from it.
                stream.reconfigure(errors=errors)


def _in_ascii(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    char = error.object[error.start]
    return _PLAIN.get(char) or ascii(char)[1:-1], error.start + 1


def show(result: object, as_json: bool) -> None:
    import msgspec

    try:
        if as_json:
            sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(result)) + b"\n")
            sys.stdout.flush()
        else:
            click.echo(str(result), sys.stdout)
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.EIO):
            raise
        silence(sys.stdout)  # Nobody is reading, and the exit status still tells the outcome.

"""Keeps a copy of a study's plug-ins and their declared data in the run."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from dotenv import dotenv_values

from ..diagnostics import logger
from ..history.sanitise import holds_a_key
from ..log.events import Loaded, encode
from ..log.journal import Stream
from ..parts import Keep, name_of
from ..plugins.files import MAX_BYTES, File
from ..study.factors import cells_of
from ..study.resolved import ResolvedStudy
from ..study.settings import Study

_SECRET_FILE = re.compile(
    r"(?i)(^|/)(\.[^./][^/]*(/|$)|(id_[a-z0-9]+|credentials(\.\w+)?|secrets\.\w+)$)"
    r"|\.(env|pem|key|p12|pfx)$"
)
_SECRET_VARIABLE = re.compile(r"(?i)(KEY|TOKEN|SECRET|PASSWORD)S?$")
_SHORTEST_SECRET = 12
"""A shorter value is a placeholder, such as `not-needed`, that any text may hold."""


def copies(
    resolved: ResolvedStudy, files: Iterable[File]
) -> Iterator[tuple[File, bytes | None, str]]:
    """Each file with its content, or with None and why no copy may leave this machine."""
    room, secrets = MAX_BYTES, None
    for file in sorted(files, key=lambda file: file.source is None):
        name = file.path.name if os.path.isabs(file.name) else file.name  # noqa: PTH117
        if not file.is_declared:
            yield file, None, "it is not declared with kibitz.engine.data_file"
        elif _SECRET_FILE.search(name) or _SECRET_FILE.search(file.path.name):
            yield file, None, "it is hidden, or named like a file of keys"
        elif file.state[0] > room:
            yield file, None, f"a run holds {MAX_BYTES // 2**20} MB of such files"
        else:
            content = _content(file)
            secrets = secrets or secrets_of(resolved.study, resolved.registry.folder)
            if holds_a_key(content.decode("latin-1")) or any(key in content for key in secrets):
                yield file, None, "it seems to hold a key"
            else:
                room -= len(content)
                yield file, content, ""


def keep_files(resolved: ResolvedStudy, keep: Keep, files: Iterable[File] | None = None) -> None:
    left_out: dict[str, list[str]] = {}
    every = resolved.registry.files.by_name.values()
    for file, content, reason in copies(resolved, every if files is None else files):
        if content is None:
            left_out.setdefault(reason, []).append(file.name)
        else:
            keep(file.digest, content)
    for reason, names in left_out.items():
        shown = ", ".join(names[:5]) + ", …" * (len(names) > 5)
        logger.warning(f"the run holds no copy of {shown}, which a replay needs: {reason}")


def keep_file(resolved: ResolvedStudy, stream: Stream, file: File) -> None:
    """For one that a plug-in first uses in play."""
    keep_files(resolved, stream.keep, [file])
    stream.note(Loaded(file.name, file.digest))


def _content(file: File) -> bytes:
    with suppress(OSError):
        content = file.path.read_bytes() if file.source is None else file.source
        if name_of(content) == file.digest:
            return content
    raise file.changed()


def secrets_of(study: Study, *folders: Path) -> set[bytes]:
    """The keys in the environment and in `.env` files, by their names and by the study's."""
    variables: list[tuple[str, str | None]] = [*os.environ.items()]
    for folder in (Path.cwd(), *folders):
        with suppress(OSError, UnicodeDecodeError):
            variables += dotenv_values(folder / ".env", interpolate=False).items()
    named = set(
        re.findall(r"\w+", encode([cell.study.models for cell in cells_of(study)]).decode())
    )
    return {
        os.fsencode(value.strip())
        for name, value in variables
        if value
        and len(value.strip()) >= _SHORTEST_SECRET
        and (name in named or _SECRET_VARIABLE.search(name))
    }

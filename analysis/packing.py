"""`kibitz pack`: one file for reviewers, with the run, its plug-ins and its report."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import zstandard

from ..engine.annotations import log_of, logs_of
from ..engine.errors import BadInput
from ..engine.log.events import Asked
from ..engine.log.ownership import creating, writing
from ..engine.log.packs import PACKED_ANNOTATIONS, PACKED_RUN
from ..engine.log.reader import LEFT_OPEN, Store, StrPath, chain
from ..engine.log.sql_views import install_views
from ..engine.outputs import Outputs, files_of
from ..engine.plugins.stored import stored_copies, write_out
from ..engine.printing import Printable
from ..engine.runtime.stored_files import secrets_of
from ..engine.study.load import folder_of
from ..engine.study.settings import Study
from ..engine.version import how_to_install
from .html import write_report

_LEVEL = 9
_README = """\
This is a run of kibitz, packed for review.

report.html   The findings, with their figures, tables and methods. Open it in a browser.
plug-ins/     The study's own code and data, if it has any. The run holds them too.
{run}    Every action, observation and model reply: an SQLite file, compressed with zstd.

Each kibitz command that reads a run takes this zip file as it is:

    kibitz view {name}      Browse the episodes.
    kibitz replay {name}    Check every result, with no network and no key.
    kibitz unpack {name} --out FOLDER

`replay` executes the plug-ins, so read them first.{install}
"""


class Packed(Printable, frozen=True):
    pack: str
    size_bytes: int
    run_bytes: int
    files: list[str]
    left_out: list[str]
    """The files and packages that the run used, and holds no copy of."""

    def _paragraphs(self) -> Iterator[str]:
        yield (
            f"Wrote {self.pack}: {self.size_bytes / 1e6:,.1f} MB for a run of "
            f"{self.run_bytes / 1e6:,.1f} MB, with its report and {len(self.files)} other file(s)."
        )
        if self.left_out:
            yield "\n  ".join(["It lacks these, which a replay needs:", *self.left_out])
        yield "It holds every prompt and reply, with the models' private reasoning, and no key."


def pack(run: StrPath, out: StrPath | None = None) -> Packed:
    """Write one compressed file that every command which reads a run can open."""
    target = Path(run).with_suffix(".zip") if out is None else Path(out)
    if target.suffix.lower() != ".zip":
        raise BadInput(f"a pack is a zip file. Give it a name such as {target.stem}.zip.")
    with Store(run) as store, TemporaryDirectory(prefix="kibitz-pack-") as scratch:
        if store.snapshot().value(LEFT_OPEN):
            raise BadInput(f"{run} is running, or was killed. Let it finish, or resume it first.")
        opened, (files, left_out) = store.opened(), stored_copies(store)
        with writing(target):
            copy, folders = (
                Path(scratch, f"{target.stem}.db"),
                (folder_of(store), store.path.parent),
            )
            _copy_without(keys := secrets_of(opened.study, *folders), store, copy)
            install_views(copy, opened.study)
            logs = {log_of(copy, name): path for name, path in logs_of(store).items()}
            for to, path in logs.items():
                to.parent.mkdir(exist_ok=True)
                with Store(path) as log:
                    asked = (Study((), {}, models=e.models) for _, e in log.snapshot().every(Asked))
                    _copy_without(keys.union(*(secrets_of(s, *folders) for s in asked)), log, to)
            write_report(copy, page := Path(scratch, "report.html"))
            write_out(plug_ins := Path(scratch, "plug-ins"), opened.folder, files)
        install = opened.commit and f" If it finds a difference,\n{how_to_install(opened.commit)}."
        with (
            Outputs(files_of(store)) as outputs,
            outputs.file(target) as file,
            zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive,
        ):
            readme = _README.format(run=PACKED_RUN, name=target.name, install=install)
            archive.writestr("README.txt", readme.encode(errors="replace"))
            for path in (page, *sorted(filter(Path.is_file, plug_ins.rglob("*")))):
                archive.write(path, path.relative_to(scratch))
            for path in logs:
                archive.write(path, f"{PACKED_ANNOTATIONS}/{path.name}")
            run_bytes = copy.stat().st_size
            stored = archive.open(zipfile.ZipInfo(PACKED_RUN), "w", force_zip64=True)
            with copy.open("rb") as whole, stored:
                compressor = zstandard.ZstdCompressor(_LEVEL, write_checksum=True, threads=-1)
                compressor.copy_stream(whole, stored, run_bytes)
    return Packed(str(target), target.stat().st_size, run_bytes, sorted(files), left_out)


def _copy_without(secrets: set[bytes], store: Store, path: Path) -> None:
    """Copied row by row, so that nothing comes along in a free page."""
    keys = sorted(secrets, key=len, reverse=True)
    any_key = re.compile(b"|".join(map(re.escape, keys)) or b"(?!)")

    def refuse(where: str) -> BadInput:
        return BadInput(
            f"{store.path} holds one of this machine's keys, in {where}. A replay needs that text "
            "as it is. Revoke the key, remove it from the environment and .env, and pack again."
        )

    def events() -> Iterator[tuple[object, ...]]:
        query = "SELECT id, trial, round, stream, seq, kind, at, link, body FROM events ORDER BY id"
        for *row, link, body in store.query(query):
            if any(key in body for key in keys):
                if row[4] is not None:
                    raise refuse(f"trial {row[1]}, round {row[2]}, {row[3]}")
                body = any_key.sub(b"[removed]", body)
                link = chain(b"", body)
            yield *row, link, body

    def parts() -> Iterator[tuple[str, bytes]]:
        for name, body in store.query("SELECT hash, CAST(body AS BLOB) FROM parts"):
            if any(key in body for key in keys):
                raise refuse("a prompt or a stored file")
            yield name, body

    with creating(path) as db:
        db.execute(f"PRAGMA user_version = {store.value('PRAGMA user_version')}")
        db.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", events())
        db.executemany("INSERT INTO parts VALUES (?, ?)", parts())

"""A pack is a zip file that holds a run, compressed with zstd. Reading one takes a private copy."""

import re
import shutil
import zipfile
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from ..errors import BadInput
from .access import start_of, state_of

PACKED_RUN = "run.db.zst"
PACKED_ANNOTATIONS = "run.db.annotations"

_FRAME_HEADER_BYTES = 18
_CHUNK_BYTES = 2**20


def is_pack(path: Path) -> bool:
    """By its name first, since nothing but SQLite may open a run."""
    return path.suffix.lower() == ".zip" and path.is_file() and start_of(path, 2) == b"PK"


def run_in(pack: Path) -> Path:
    return Path(_opened(pack.resolve(), state_of(pack)).name, "run.db")


@lru_cache(None)
def _opened(pack: Path, _: object) -> TemporaryDirectory[str]:
    """Kept until the process ends, since a command may open it many times."""
    import zstandard

    folder = TemporaryDirectory(prefix="kibitz-pack-")
    try:
        with zipfile.ZipFile(pack) as archive, archive.open(PACKED_RUN) as packed:
            # zstd stops at the size that a frame declares, so a small file cannot fill the disk.
            size_bytes = zstandard.frame_content_size(packed.read(_FRAME_HEADER_BYTES))
            _check_room(size_bytes, folder.name)
            packed.seek(0)
            reader = zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=False)
            with Path(folder.name, "run.db").open("wb") as run:
                while run.tell() < size_bytes and (chunk := reader.read(_CHUNK_BYTES)):
                    run.write(chunk)
            _write_annotations(archive, folder.name)
    except KeyError:
        raise BadInput(f"{pack} is a zip file, but not one that `kibitz pack` wrote.") from None
    except (zipfile.BadZipFile, zstandard.ZstdError, EOFError) as error:
        raise BadInput(f"{pack} is damaged ({error}). Ask for another copy.") from None
    except OSError as error:
        raise BadInput(f"cannot open {pack} in {folder.name}: {error.strerror or error}.") from None
    return folder


def _write_annotations(archive: zipfile.ZipFile, folder: str) -> None:
    for entry in archive.infolist():
        if re.fullmatch(rf"{re.escape(PACKED_ANNOTATIONS)}/\w+\.db", entry.filename):
            _check_room(entry.file_size, folder)
            archive.extract(entry, folder)


def _check_room(size_bytes: int, folder: str) -> None:
    if not 0 < size_bytes < shutil.disk_usage(folder).free:
        raise OSError(f"it takes {size_bytes / 2**20:,.0f} MB. Set TMPDIR to a larger disk")

"""What a program in a virtual environment must see of the machine, for its packages to load."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ....engine.errors import BadInput

_OWN = "Make one for the harness alone, with `python3 -m venv`."
_SYSTEM = ((), ("usr",), ("bin",))


def environment_of(program: Path) -> Path | None:
    """A virtual or conda environment with this program in its `bin`."""
    root = program.parent.parent
    return root if (root / "pyvenv.cfg").is_file() or (root / "conda-meta").is_dir() else None


def paths_of(root: Path, shown: Sequence[Path], *key: str) -> list[Path]:
    """Raises BadInput if some of its packages would stay hidden. `shown` is readable anyway."""
    packages = [*root.glob("lib/python*/site-packages")]
    has_kibitz = any(any(folder.glob("kibitz-*.dist-info")) for folder in packages)
    if has_kibitz or root.resolve() == Path(sys.prefix).resolve():
        why = "holds kibitz, so the sandbox hides its packages, among which are the games' rules"
        raise BadInput(f"the environment {root} {why}. {_OWN}", *key)
    settings = _settings(root)
    if settings.get("include-system-site-packages", "").lower() == "true":
        why = "takes packages from the system's Python, which the sandbox hides"
        raise BadInput(f"the environment {root} {why}. {_OWN}", *key)
    for source in (source for folder in packages for source in _editable(folder)):
        if not any(source.is_relative_to(at) or at.is_relative_to(source) for at in (root, *shown)):
            raise BadInput(
                f"the environment {root} takes an editable package from {source}, which the "
                "sandbox hides. Add its code to `reads`, or install it without -e.",
                *key,
            )
    python = root / "bin" / "python"
    if not settings or not python.is_symlink():
        return [root, *([Path(settings["home"]).parent] if "home" in settings else [])]
    base = python.resolve().parent.parent
    paths = [root, base]
    for link in _links(python):
        if not any(map(link.is_relative_to, paths)):
            paths.append(above if (above := link.parent.parent).resolve() == base else link)
    # The system's folders are there already.
    return [path for path in paths if path == root or path.parts[1:2] not in _SYSTEM]


def _settings(root: Path) -> dict[str, str]:
    file = root / "pyvenv.cfg"
    lines = file.read_text(errors="replace").splitlines() if file.is_file() else ()
    return {line.partition("=")[0].strip(): line.partition("=")[2].strip() for line in lines}


def _editable(packages: Path) -> Iterator[Path]:
    for file in packages.glob("*.dist-info/direct_url.json"):
        origin = json.loads(file.read_bytes())
        if origin.get("dir_info", {}).get("editable"):
            yield Path(unquote(urlsplit(str(origin["url"])).path)).resolve()


def _links(path: Path) -> Iterator[Path]:
    while path.is_symlink():
        yield (path := Path(os.path.normpath(path.parent / path.readlink())))

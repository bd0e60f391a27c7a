"""What is installed, and the files that a user can start from."""

import inspect
import json
from pathlib import Path

from ..errors import BadInput, unknown
from ..log.reader import StrPath
from ..outputs import Outputs
from ..plugins import Kind, installed
from ..prompts import built_in

_TEMPLATES = Path(__file__).with_name("templates")
PLUG_INS = ("channel", "arena", "method", "script")
_KINDS: dict[str, Kind] = {"arenas": "arena", "channels": "channel", "methods": "method"}


def catalogue(kind: str) -> list[dict[str, str]]:
    """The installed `arenas`, `channels`, `methods`, `providers` or `prompts`, described."""
    if kind == "providers":
        described: dict[str, str] = installed("service")["population"].load().providers()
    elif kind == "prompts":
        return [{"name": name, **template._asdict()} for name, template in built_in().items()]
    elif kind in _KINDS:
        found = {name: point.load() for name, point in sorted(installed(_KINDS[kind]).items())}
        described = {name: _first_line(getattr(it, "channel", it)) for name, it in found.items()}
    else:
        raise unknown("kind", kind, [*_KINDS, "providers", "prompts"])
    return [{"name": name, "description": text} for name, text in described.items()]


def _first_line(thing: object) -> str:
    return (inspect.getdoc(thing) or "").partition("\n")[0]


def init(template: str = "first-look", out: StrPath | None = None) -> Path:
    """Write a commented study file to start from, and return its path.

    For `channel`, `arena`, `method` or `script`, also write the Python file that it uses,
    under the same name.
    """
    studies = {path.stem: path for path in _TEMPLATES.glob("*.toml")}
    if template in studies:
        path = Path(out or "study.toml")
        _write_new({path: studies[template].read_bytes()})
        return path
    if template not in PLUG_INS:
        raise unknown("template", template, [*studies, *PLUG_INS])
    path = Path(out or f"my_{template}.toml")
    if path.suffix not in (".py", ".toml") or path.is_dir():
        raise BadInput(f"--out names the files to write. Give one such as mine.py, not {path}.")
    code, study = path.with_suffix(".py"), path.with_suffix(".toml")
    text = (_TEMPLATES / f"{template}.toml.txt").read_bytes()
    quoted = json.dumps(code.name, ensure_ascii=False)[1:-1].encode()
    source = (_TEMPLATES / f"{template}.py.txt").read_bytes()
    _write_new({code: source, study: text.replace(b"FILE", quoted)})
    return study


def _write_new(files: dict[Path, bytes]) -> None:
    with Outputs() as outputs:
        outputs.write(files, replace=False)

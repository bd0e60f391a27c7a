"""A static copy of the viewer. Its data are scripts, so that it also opens from a disk."""

import json
from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from ...agents.models.wire.reasoning import without_reasoning
from ...engine.errors import BadInput
from ...engine.log.events import Place, encode
from ...engine.log.reader import Store, StrPath
from ...engine.outputs import Outputs
from ..summary.influence import influence
from . import pages
from .runs import RunFolder
from .search import words_of
from .site import FILES, POLICY

Page = tuple[str, list[Any], Any]


def publish(path: StrPath, out: StrPath, *, reasoning: bool = False) -> Path:
    """Write a run, or a folder's runs, into a new or empty folder, and return the first page."""
    runs_folder = RunFolder(path, parent=False)
    listing = runs_folder.listing()
    if not (runs := [run["name"] for run in listing["runs"] if "problem" not in run]):
        raise BadInput(f"{path} holds no run. Name a .db file, or a folder that has one.")
    files: dict[str, int] = {}

    def write(name: object, value: Any) -> None:
        text = json.dumps(encode(value).decode())
        (root / f"data/{name}.js").write_text(f'received("{name}",{text})', "ascii")

    with Outputs() as outputs:
        root = outputs.folder(out)
        (root / "data").mkdir()
        for run in runs:
            with runs_folder.open(run) as store:
                for name, arguments, value in _pages(store.snapshot(), reasoning):
                    write(len(files), value)
                    files[encode([name, run, arguments]).decode()] = len(files)
        write("index", {"files": files, "listing": listing, "reasoning": reasoning})
        for file in FILES.values():
            (root / file.name).write_bytes(file.read_bytes())
        first = root / "index.html"
        policy = f'<meta http-equiv="Content-Security-Policy" content="{POLICY}" id="copy">'
        first.write_text(first.read_text("utf-8").replace("<head>", f"<head>\n{policy}"), "utf-8")
    return Path(out, first.name)


def _pages(store: Store, reasoning: bool) -> Iterator[Page]:
    def public(value: Any) -> Any:
        return value if reasoning else without_reasoning(value, [])

    yield "overview", [], (overview := pages.overview(store))
    words: list[Any] = []
    for name in overview["trials"]:
        yield "trial", [name], (trial := pages.trial(store, name))
        yield "memory", [name], public(pages.memory(store, name))
        yield "influence", [name], influence(store, name)
        for number, stream in trial["streams"]:
            place = Place(name, number, stream)
            yield "stream", [place], (events := public(pages.stream(store, place)))
            if requests := list(_requests(store, place, reasoning)):
                yield "requests", [place], requests
            said = [(e["id"], e["kind"], text) for e in events if (text := words_of(e))]
            words.append((place, said))
    yield "words", [], words


def _requests(store: Store, place: Place, reasoning: bool) -> Iterator[tuple[int, int, str]]:
    """Each as its id, how many UTF-16 units it shares with the one before, and the rest."""
    before = ""
    for id_, text in pages.requests(store, place):
        if not reasoning:
            whole = msgspec.json.decode(text)
            if (public := without_reasoning(whole, [])) != whole:
                text = encode(public).decode()
        shared = _shared_chars(before, text)
        yield id_, len(text[:shared].encode("utf-16-le")) // 2, text[shared:]
        before = text


def _shared_chars(old: str, new: str) -> int:
    return bisect_left(range(len(new)), True, key=lambda n: not old.startswith(new[: n + 1]))

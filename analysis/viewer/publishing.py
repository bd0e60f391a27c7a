"""A static copy of the viewer. Its data are scripts, so that it also opens from a disk."""

import json
from bisect import bisect_left
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from ...agents.models.wire.reasoning import without_reasoning
from ...engine.errors import BadInput
from ...engine.log.events import Place, encode
from ...engine.log.reader import Store, StrPath
from ...engine.outputs import Outputs
from . import pages, streams
from .runs import Run, RunFolder
from .search import words_of
from .site import FILES, POLICY
from .state import state

Page = tuple[str, list[Any], Any]


def publish(path: StrPath, out: StrPath, *, reasoning: bool = False) -> Path:
    """Write a run, or a folder's runs, into a new or empty folder, and return the first page."""
    runs_folder = RunFolder(path, parent=False)
    listing = pages.listing(runs_folder)
    if not (runs := [run["name"] for run in listing if "problem" not in run]):
        raise BadInput(f"{path} holds no run. Name a .db file, or a folder that has one.")
    files: dict[str, int] = {}

    def write(name: object, value: Any) -> None:
        text = json.dumps(encode(value).decode())
        (root / f"data/{name}.js").write_text(f'received("{name}",{text})', "ascii")

    with Outputs() as outputs:
        root = outputs.folder(out)
        (root / "data").mkdir()
        for run in runs:
            with runs_folder.open(run) as opened:
                for name, arguments, value in _pages(opened, reasoning):
                    write(len(files), value)
                    files[encode([name, run, arguments]).decode()] = len(files)
        names = runs_folder.names()
        write("index", {"files": files, "runs": listing, "names": names, "reasoning": reasoning})
        for file in FILES.values():
            (root / file.name).write_bytes(file.read_bytes())
        first = root / "index.html"
        policy = f'<meta http-equiv="Content-Security-Policy" content="{POLICY}" id="copy">'
        first.write_text(first.read_text("utf-8").replace("<head>", f"<head>\n{policy}"), "utf-8")
    return Path(out, first.name)


def _pages(run: Run, reasoning: bool) -> Iterator[Page]:
    from .findings import findings  # The analysis is slow to import, and the server never does.

    def public(value: Any) -> Any:
        return value if reasoning else without_reasoning(value, [])

    yield "overview", [], pages.overview(run)
    yield "state", [], state(run, is_public=True)
    yield "findings", [], findings(run.store.path)
    yield "seats", [], pages.seats(run)
    yield "labels", [], public(pages.labels(run))
    words: list[Any] = []
    for name in run.trials:
        yield "trial", [name], (held := pages.trial(run, name))
        yield "memory", [name], public(pages.memory(run, name))
        yield "influence", [name], pages.influence(run, name)
        yield "players", [name], pages.players(run, name)
        for place in (Place(name, *at) for at in held):
            page = streams.stream(run, place)
            events = public(page["events"])
            yield "stream", [place], page | {"events": events}
            if requests := list(_requests(run.store, place, reasoning)):
                yield "requests", [place], requests
            said = [(e["id"], e["kind"], text) for e in events if (text := words_of(e))]
            words.append((place, said))
    yield "words", [], words


def _requests(store: Store, place: Place, reasoning: bool) -> Iterator[tuple[int, int, str]]:
    """Each as its id, how many UTF-16 units it shares with the one before, and the rest."""
    before = ""
    for id_, text in chain(*(streams.requests(store, at) for at in (place, place.judged))):
        if not reasoning:
            whole = msgspec.json.decode(text)
            if (public := without_reasoning(whole, [])) != whole:
                text = encode(public).decode()
        shared = _shared_chars(before, text)
        yield id_, len(text[:shared].encode("utf-16-le")) // 2, text[shared:]
        before = text


def _shared_chars(old: str, new: str) -> int:
    return bisect_left(range(len(new)), True, key=lambda n: not old.startswith(new[: n + 1]))

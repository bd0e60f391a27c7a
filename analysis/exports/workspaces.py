"""Writes out the files that each rollout left. Nothing is run, and no link is made."""

from pathlib import Path
from urllib.parse import quote

from ...engine.errors import BadInput
from ...engine.log.events import Place, Worked
from ...engine.log.folders import restore
from ...engine.log.reader import Store, StrPath
from ...engine.outputs import Outputs
from ..tables import Row


def export_workspaces(run: StrPath, out: StrPath) -> list[Row]:
    """Write each rollout's last workspace into a new or empty folder, and say where each went."""
    with Store(run) as store:
        every = store.snapshot().every(Worked)
        last = {place: event.files for place, event in every if place.purpose == "play"}
        if not last:
            raise BadInput(f"{run} holds no workspace. Only arenas such as mlr-bench have them.")
        try:
            with Outputs() as outputs:
                draft = outputs.folder(out)
                return [_written(store, at, last[at], draft, Path(out)) for at in sorted(last)]
        except ValueError as error:
            raise BadInput(f"{run} holds a file that cannot be written: {error}.") from None


def _written(store: Store, place: Place, files: str, draft: Path, out: Path) -> Row:
    names = [*place.trial.split("/"), f"round-{place.round}", place.stream.replace("/", "-")]
    # A run may come from anyone, so none of its names may be `..` or hold a separator.
    folder = Path(*(quote(name, safe="").replace("..", "%2E%2E") for name in names))
    (draft / folder).mkdir(parents=True)
    end = store.last(place)
    return place._asdict() | {
        "folder": str(out / folder),
        "finished": bool(end and end.kind == "finished"),
        "left_out": restore(files, store.part, draft / folder),
    }

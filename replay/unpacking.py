"""`kibitz unpack`: a copy of a run, with its plug-ins where it looks for them. Nothing is run."""

from collections.abc import Iterator
from pathlib import Path

from ..engine.errors import BadInput
from ..engine.log.ownership import writing
from ..engine.log.reader import Store, StrPath
from ..engine.outputs import Outputs
from ..engine.plugins.stored import stored_copies, write_out
from ..engine.printing import Printable


class Unpacked(Printable, frozen=True):
    run: str
    """The copy, which replays, resumes and forks with the files beside it."""
    files: list[str]
    left_out: list[str]
    """The files and packages that the run used, and holds no copy of."""

    def _paragraphs(self) -> Iterator[str]:
        yield "\n  ".join([f"Wrote {self.run}, and its files:", *self.files])
        if self.left_out:
            yield "\n  ".join(["The run holds no copy of these. Ask its author:", *self.left_out])
        yield f"Read the code, which this executes: kibitz replay {self.run}"


def unpack(run: StrPath, out: StrPath) -> Unpacked:
    """Write a run's plug-ins, their data and a copy of the run into a new or empty folder."""
    with Store(run) as store:
        files, left_out = stored_copies(store.snapshot())
        if not (files or left_out or store.is_packed):
            raise BadInput(f"{run} uses no plug-in, so it replays as it is.")
        name = store.path.with_suffix(".db").name if store.is_packed else store.path.name
        with Outputs() as outputs, writing(Path(out)):
            draft = outputs.folder(out)
            store.copy_to(copy := write_out(draft, store.opened().folder, files) / name)
    return Unpacked(str(Path(out, copy.relative_to(draft))), sorted(files), left_out)

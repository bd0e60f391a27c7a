"""`kibitz unpack`: a copy of a run, with its plug-ins where it looks for them. Nothing is run."""

from collections.abc import Iterator
from pathlib import Path

from ..engine.errors import BadInput
from ..engine.log.ownership import writing
from ..engine.log.reader import Store, StrPath
from ..engine.outputs import Outputs
from ..engine.parts import name_of
from ..engine.printing import Printable
from ..engine.runtime.stored_files import logged_code, write_out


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
        digests = logged_code(store.snapshot())
        digests.pop("kibitz", None)
        if not digests:
            raise BadInput(f"{run} uses no plug-in, so it replays as it is.")
        parts = {name: store.part(digest) for name, digest in digests.items()}
        files = {name: part for name, part in parts.items() if name_of(part) == digests[name]}
        with Outputs() as outputs, writing(Path(out)):
            draft = outputs.folder(out)
            store.copy_to(copy := write_out(draft, store.opened().folder, files) / store.path.name)
    left_out = sorted(digests.keys() - files.keys())
    return Unpacked(str(Path(out, copy.relative_to(draft))), sorted(files), left_out)

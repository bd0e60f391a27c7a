"""What a worker is given: the study, its plug-in files, and a share of the machines."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import astuple

from ..errors import BadInput
from ..plugins.stored import write_out
from ..runtime.stored_files import copies
from ..study.resolved import ResolvedStudy
from ..study.settings import Study
from ..workspace_options import WorkspaceOptions


class Job(NamedTuple):
    study: Study
    folder: Path
    files: dict[str, bytes] | None
    """None where the study reads other files too, so that each node must have its folder."""
    code: dict[str, str]

    @classmethod
    def of(cls, resolved: ResolvedStudy) -> "Job":
        registry = resolved.registry
        found = copies(resolved, registry.files.by_name.values())
        files = {file.name: content for file, content, _ in found if content is not None}
        reads_others = (
            len(files) < len(registry.files.by_name)
            or any(arena.uses_files for arena in resolved.arenas)
            or any(options.data or options.python for options in _workspaces(resolved))
        )
        folder = registry.folder.resolve()
        return cls(resolved.study, folder, None if reads_others else files, registry.fingerprint())

    def unpack(self, scratch: Path) -> ResolvedStudy:
        files = self.files
        folder = self.folder if files is None else write_out(scratch / "files", ".", files)
        resolved = ResolvedStudy(self.study, folder)
        if differing := resolved.registry.changed_since(self.code):
            raise BadInput(
                f"{' and '.join(differing)} differs from the driver's. Give all nodes the same."
            )
        for arena in resolved.arenas:
            with resolved.registry.files.in_use():
                arena.check_ready(folder)
        return resolved


def resources(resolved: ResolvedStudy) -> dict[str, float]:
    """What each worker reserves, by Ray's names."""
    asked = list(_workspaces(resolved))
    if any(options.gpus and not options.gpu for options in asked):
        raise BadInput("the workspace has `gpus`, but commands see none without gpu = true.")
    return {
        "CPU": max((options.cpus or 1 for options in asked), default=1),
        "GPU": max((options.gpus or 1 for options in asked if options.gpu), default=0),
    }


def _workspaces(resolved: ResolvedStudy) -> Iterator[WorkspaceOptions]:
    pending: list[object] = [arena.options for arena in resolved.arenas]
    while pending:
        if isinstance(value := pending.pop(), WorkspaceOptions):
            yield value
        elif isinstance(value, Struct):
            pending += astuple(value)

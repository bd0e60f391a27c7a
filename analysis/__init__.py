"""Reading runs, which needs no key and no server. Only `plan_from` loads a study's plug-ins."""

from importlib import import_module
from typing import TYPE_CHECKING

from .exports.files import write_export
from .exports.workspaces import export_workspaces
from .progress import Status, status
from .tables import export

if TYPE_CHECKING:
    from .comparing import compare
    from .contrasts.power import detectable
    from .exports.conversations import transcripts
    from .html import write_report
    from .packing import pack
    from .pilots.sizes import plan_from
    from .results import Report, frame, headline, report
    from .viewer import view

__all__ = [
    "Report",
    "Status",
    "compare",
    "detectable",
    "export",
    "export_workspaces",
    "frame",
    "headline",
    "pack",
    "plan_from",
    "report",
    "status",
    "transcripts",
    "view",
    "write_export",
    "write_report",
]

_SLOW_TO_IMPORT = {
    "Report": ".results",
    "compare": ".comparing",
    "detectable": ".contrasts.power",
    "frame": ".results",
    "headline": ".results",
    "report": ".results",
    "pack": ".packing",
    "plan_from": ".pilots.sizes",
    "transcripts": ".exports.conversations",
    "view": ".viewer",
    "write_report": ".html",
}


def __getattr__(name: str) -> object:
    if name not in _SLOW_TO_IMPORT:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_SLOW_TO_IMPORT[name], __name__), name)

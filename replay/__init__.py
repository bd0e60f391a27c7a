"""Re-executing runs, branching and comparing them, and checking the parts they are made of."""

from .annotating.command import annotate
from .annotating.summary import Annotating
from .branches.forking import fork
from .branches.influencing import influence
from .branches.rejudging import rejudge
from .branches.shadowing import shadow
from .channel_preview import Preview, preview
from .checks.channels import check_channel
from .checks.checking import check
from .checks.conformance import check_arena
from .diff_runs import Diff, diff
from .merging import merge
from .unpacking import Unpacked, unpack
from .verify import Difference, Verdict, replay

__all__ = [
    "Annotating",
    "Diff",
    "Difference",
    "Preview",
    "Unpacked",
    "Verdict",
    "annotate",
    "check",
    "check_arena",
    "check_channel",
    "diff",
    "fork",
    "influence",
    "merge",
    "preview",
    "rejudge",
    "replay",
    "shadow",
    "unpack",
]

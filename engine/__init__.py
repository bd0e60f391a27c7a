"""Running studies, and the names for writing arenas, channels and scripted players."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .arena import (
    Action,
    Arena,
    Game,
    History,
    LeagueOptions,
    Learner,
    Need,
    Options,
    Outcome,
    Reader,
    Script,
    Section,
    Step,
    Tool,
    World,
)
from .channel import Channel, Document, Past, Record, Round, for_everyone, summarised, with_advice
from .errors import BadInput
from .history.anonymity import anonymised

if TYPE_CHECKING:
    from .planning.estimate import Plan, plan
    from .plugins.files import data_file, study_file
    from .runtime.give_up import give_up
    from .runtime.session import Progress, RunSuspended, run
    from .study.starters import catalogue, init

# Loaded on first use, so that workers and commands that only read a run start quickly.
_LAZY = {
    "give_up": "runtime.give_up",
    **dict.fromkeys(("catalogue", "init"), "study.starters"),
    **dict.fromkeys(("data_file", "study_file"), "plugins.files"),
    **dict.fromkeys(("Plan", "plan"), "planning.estimate"),
    **dict.fromkeys(("Progress", "RunSuspended", "run"), "runtime.session"),
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_LAZY[name]}", __name__), name)


__all__ = [
    "Action",
    "Arena",
    "BadInput",
    "Channel",
    "Document",
    "Game",
    "History",
    "LeagueOptions",
    "Learner",
    "Need",
    "Options",
    "Outcome",
    "Past",
    "Plan",
    "Progress",
    "Reader",
    "Record",
    "Round",
    "RunSuspended",
    "Script",
    "Section",
    "Step",
    "Tool",
    "World",
    "anonymised",
    "catalogue",
    "data_file",
    "for_everyone",
    "give_up",
    "init",
    "plan",
    "run",
    "study_file",
    "summarised",
    "with_advice",
]

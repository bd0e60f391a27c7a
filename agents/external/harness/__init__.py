"""Command-line harnesses as players."""

import os
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial
from importlib import import_module
from pathlib import Path

from ....engine.agent import Assignment
from ....engine.errors import BadInput, unknown
from ....engine.services.sandbox.bubblewrap import PATH, Box, Sandbox
from ....engine.spending.cap import Traffic
from ....engine.study.forks import models_of
from ....engine.study.settings import Study
from ....engine.tasks import task_group
from ...models.config.routes import Route
from ...models.conversation import Caller
from ...playing.dialogue import OpenDialogue
from ..slots import Slots
from .claude import ClaudeCode
from .codex import Codex
from .command import Command
from .dialogue import HarnessDialogue
from .launch import readable
from .opencode import OpenCode
from .player import Player
from .program import BRIDGE, Program

PROGRAMS: dict[str, type[Program]] = {
    "claude-code": ClaudeCode,
    "codex": Codex,
    "opencode": OpenCode,
    "command": Command,
}
_STREAMS_PER_CORE = 4


class Harnesses:
    """Made only for a study in which some agent has a harness. Making it checks the settings."""

    def __init__(self, study: Study, routes: Mapping[str, Route], folder: Path) -> None:
        self._study = study
        self._hidden = [folder, Path.cwd()]
        self._programs = {
            label: _checked(study, label, routes, folder)
            for label, agent in study.agents.items()
            if agent.harness
        }
        self._versions: dict[str, str] = {}
        self._slots: Slots | None = None

    def check_ready(self) -> None:
        import_module("...mcp.server", __package__)  # It names the extra if that is missing.
        sandbox = Sandbox()
        sandbox.check()
        if sandbox.trial(Box(), [*BRIDGE[:-1], "-c", "import socket"])[0]:
            raise BadInput(f"harnesses need a python3 in {PATH}. Run `apt install python3`.")
        for label, program in self._programs.items():
            box = Box(readable=readable(program), hidden=self._hidden, environment={"HOME": "/tmp"})
            status, output = sandbox.trial(box, program.trial())
            if status:
                raise BadInput(
                    f"{program.path} does not start in the sandbox: {output[-400:]!r}. It must "
                    "need no files but its own and the system's. Reinstall it, or name another.",
                    *program.where,
                )
            self._versions[label] = f"{self._study.agents[label].harness} {output}".strip()

    @asynccontextmanager
    async def connected(
        self, traffic: Traffic, run: Path, others: Sequence["Harnesses"] = ()
    ) -> AsyncGenerator[None]:
        """`others` are those of the study's other cells, which share the machine."""
        most = _STREAMS_PER_CORE * (os.cpu_count() or 1)
        try:
            async with task_group() as launches:
                slots = Slots(min(most, self._study.limits.concurrency), launches, traffic)
                for cell in (self, *others):
                    cell._hidden.append(run.resolve().parent)
                    cell._slots = slots
                yield
        finally:
            for cell in (self, *others):
                cell._slots = None

    def dialogues(self, assignment: Assignment, caller: Caller) -> OpenDialogue:
        if self._slots is None:
            return partial(HarnessDialogue, None, assignment)
        program, version = self._programs[assignment.name], self._versions[assignment.name]
        player = Player(program, version, assignment, caller, self._slots, self._hidden)
        return partial(HarnessDialogue, player, assignment)


def _checked(study: Study, label: str, routes: Mapping[str, Route], folder: Path) -> Program:
    agent, where = study.agents[label], ("agents", label, "harness")
    name = (agent.harness or "").strip().lower()
    if name not in PROGRAMS:
        raise unknown("harness", name, PROGRAMS, *where)
    if agent.model not in routes:
        raise BadInput(f"a harness needs a model, which {agent.model} is not. Remove it.", *where)
    program = PROGRAMS[name](label, agent.harness_options, folder)
    for route in (routes[model] for model in models_of(study, label) if model in routes):
        if route.wire.name not in program.protocols:
            needed = program.protocols[0]
            raise BadInput(
                f"{name} speaks {needed}, but {route.settings.id} is called with "
                f'{route.wire.name}, and kibitz does not translate. Set protocol = "{needed}" in '
                "the model's table if its server speaks that, or choose another model.",
                *where,
            )
    return program

"""What a person's page is sent. All of it is shown as plain text."""

import re
from hashlib import sha256
from typing import Literal

from msgspec import Struct

from ....engine.agent import Prompt
from ....engine.arena import Tool
from ....engine.history.traces import figure
from ....engine.log.events import Observed, encode
from ....engine.study.names import arena_in, base_of
from ...playing.recap import recap
from ..guests import heading, line_of

Stage = Literal["turn", "waiting", "ended"]


class Screen(Struct, frozen=True):
    stage: Stage = "waiting"
    step: str = ""
    """Names this very position, so that an answer can be to no other. It survives a restart."""
    game: str = ""
    heading: str = ""
    label: str = ""
    rules: str = ""
    scores: list[str] = []
    """Those of the trial's earlier rounds."""
    earlier: list[tuple[str, str]] = []
    """Each earlier text, and the answer to it."""
    text: str = ""
    tools: list[Tool] = []
    has_other_games: bool = False
    is_last: bool = False
    """Whether kibitz is stopping with nothing left to ask."""


def screen_of(prompt: Prompt, stage: Stage) -> Screen:
    assignment, place = prompt.assignment, prompt.assignment.stream.place
    arena = base_of(arena_in(place.trial))
    table = re.search(r"play/game-(\d+)$", place.stream)
    return Screen(
        stage,
        sha256(encode((place, assignment.seat, assignment.stream.seq, stage))).hexdigest()[:16],
        re.split("[/:]", arena)[-1],
        heading(prompt) + (f", table {table[1]}" if table else ""),
        assignment.label,
        prompt.rules,
        [
            ", ".join(figure(own.end.seats[own.seat].outcome.score) for own in played)
            for played in assignment.past
        ],
        _earlier(prompt),
        prompt.text,
        [tool.narrowed() for tool in prompt.tools] if stage == "turn" else [],
    )


def _earlier(prompt: Prompt) -> list[tuple[str, str]]:
    assignment = prompt.assignment
    if assignment.arena.fresh_prompts:
        # Each move opens a new conversation, so the moves before it are only in the log.
        events = assignment.stream.store.results(assignment.stream.place)
        if moves := recap((e for e in events if not isinstance(e, Observed)), assignment.seat):
            return [(move, "") for move in moves]
    return [(text, line_of(action)) for text, action in prompt.earlier]

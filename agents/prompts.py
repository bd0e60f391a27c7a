"""Words for what a guest is asked, shared by pages and MCP clients."""

from ..engine.agent import Prompt
from ..engine.arena import Action


def is_reading(prompt: Prompt) -> bool:
    return prompt.part.stream.place.purpose == "read"


def heading(prompt: Prompt) -> str:
    # A model is not told how many rounds there are, so neither is one in a harness.
    length = "" if prompt.part.agent.harness else f" of {prompt.part.rounds}"
    number = f"{prompt.part.stream.place.round}{length}"
    return f"Reading before round {number}" if is_reading(prompt) else f"Round {number}"


def line_of(action: Action) -> str:
    return " ".join([action.tool, *map(str, action.arguments.values())])

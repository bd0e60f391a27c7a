"""Reads what a person sends. A slip of the keyboard is no move, so the game never hears of it."""

from difflib import get_close_matches

from ....engine.agent import Prompt
from ....engine.arena import Action, Tool
from ...models.slips import repaired
from ...playing.commands import action_of
from .screens import Screen

_MOST_NAMED = 8


class Refused(Exception):
    """An answer played nothing. The message is for the person."""


def checked_action(line: str, prompt: Prompt, screen: Screen) -> Action:
    tools = {tool.name: tool.narrowed() for tool in prompt.tools}
    action = action_of(line.strip(), [*tools.values()])
    if action is None or action.tool not in tools:
        raise Refused(f"Not played. Type one of {', '.join(tools)}, then its arguments.")
    tool = tools[action.tool]
    if screen.history and not screen.history.calls_left and tool not in screen.tools:
        raise Refused("You have no lookups left.")
    arguments = repaired(action, [tool]).arguments
    if not tool.arguments.keys() - tool.optional <= arguments.keys() <= tool.arguments.keys():
        raise Refused(f"Not played. Write it as: {_form(tool)}")
    for name, value in arguments.items():
        _check(tool, name, value)
    return Action(tool.name, arguments)


def _form(tool: Tool) -> str:
    return " ".join([tool.name, *map(str.upper, tool.arguments)])


def _check(tool: Tool, name: str, value: object) -> None:
    schema = tool.arguments[name]
    order = f" The order is: {_form(tool)}" * (len(tool.arguments) > 1)
    if "enum" in schema and value not in schema["enum"]:
        choices = list(map(str, schema["enum"]))
        if len(choices) > _MOST_NAMED:
            choices = get_close_matches(str(value)[:200], choices, cutoff=0)
        raise Refused(
            f"Not played: that {name} is not on offer. Try {' or '.join(choices)}.{order}"
        )
    if schema.get("type") in ("integer", "number") and type(value) not in (int, float):
        raise Refused(f"Not played: the {name} must be a number.{order}")

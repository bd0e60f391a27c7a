"""Checks a move against tools that take at most one argument."""

from collections.abc import Sequence

from ...engine.arena import Action, Game, Step, Tool


def refusal(game: Game, action: Action) -> Step | None:
    """None if the game is running and the action fits one of its tools."""
    if game.ending:
        return Step(game, "The game has ended.", "game_over")
    tools: Sequence[Tool] = game.tools()
    if (tool := next((tool for tool in tools if tool.name == action.tool), None)) is None:
        return Step(game, f"Call {' or '.join(tool.name for tool in tools)}.", "unknown_tool")
    if not tool.arguments:
        return (
            Step(game, f"{tool.name} takes nothing.", "bad_argument") if action.arguments else None
        )
    ((name, schema),) = tool.arguments.items()
    value = action.arguments.get(name) if len(action.arguments) == 1 else None
    if schema["type"] == "string":
        fits, wanted = isinstance(value, str), "text"
    else:
        fits = type(value) is int and schema["minimum"] <= value <= schema["maximum"]
        wanted = f"a whole number from {schema['minimum']} to {schema['maximum']}"
    return (
        None if fits else Step(game, f"{tool.name} takes only {name}, as {wanted}.", "bad_argument")
    )

"""The MCP server that a guest plays through."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from typing import Any

from msgspec.structs import replace

from ...engine.arena import Action, Tool
from ...engine.extras import needing_extra
from ...engine.version import own_version
from .guest import LONGEST_RESULT_CHARS, McpGuest

with needing_extra("mcp", "a harness or an MCP client"):
    from mcp import types
    from mcp.server import Server, ServerRequestContext
    from mcp.server.stdio import stdio_server

STATUS = Tool(
    "show_status",
    "Show the rules, the tools that work now with their choices, and where the game stands. "
    "It is free: it uses no move and no history call.",
)
# Claude Code would put a long result in a file, which a player may have no tool to read.
_SHOWN_WHOLE = {"anthropic/maxResultSizeChars": LONGEST_RESULT_CHARS}
_GUIDE = f"Call {STATUS.name} first. Then play by calling the game's tools, until all is over."


def server_of(guest: McpGuest, rules: str, tools: Iterable[Tool]) -> Server[Any]:
    """`tools` are those of every stage of the session, since many clients list them only once."""
    offered = {tool.name: _lasting(tool) for tool in (*tools, STATUS)}

    async def list_tools(
        _: ServerRequestContext[Any], __: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(offered.values()))

    async def call_tool(
        _: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if call.name == STATUS.name:
            text = await guest.situation()
        else:
            text = await guest.call(Action(call.name, call.arguments or {}))
        return types.CallToolResult(content=[types.TextContent(type="text", text=text)])

    return Server(
        "kibitz",
        version=own_version(),
        instructions=f"{_GUIDE}\n\n{rules}".strip(),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


@asynccontextmanager
async def connection(lines: Any = None) -> AsyncGenerator[Callable[[Server[Any]], Awaitable[None]]]:
    """One client, on a text file or else on standard input and output.

    Gives a function that serves the client until it leaves.
    """
    async with stdio_server(lines, lines) as streams:
        yield lambda server: server.run(*streams, server.create_initialization_options())


def _lasting(tool: Tool) -> types.Tool:
    """Choices may change with the episode or the move, so they are given as text."""
    arguments = {
        name: {key: value for key, value in schema.items() if key != "enum"}
        for name, schema in tool.arguments.items()
    }
    schema = replace(tool, arguments=arguments).schema()
    return types.Tool(
        name=tool.name, description=tool.description, input_schema=schema, _meta=_SHOWN_WHOLE
    )

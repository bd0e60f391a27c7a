"""Claude Code."""

import json

from ...mcp.guest import LONGEST_RESULT_CHARS
from ...models.config.routes import Route
from .program import ADDRESS, BRIDGE, HOME, PATIENCE_MS, Program, Start

_MEMORY_TOOLS = ("Read", "Write", "Edit")


class ClaudeCode(Program):
    executable = "claude"
    package = "@anthropic-ai/claude-code"
    protocols = ("messages",)
    conversation_files = (".claude/projects/*",)
    memory_files = ("memory/*",)

    def start(self, route: Route, token: str, goes_on: bool) -> Start:
        memory = self.options.memory
        servers = {"mcpServers": {"game": {"command": BRIDGE[0], "args": BRIDGE[1:]}}}
        settings = {
            "autoMemoryEnabled": memory,
            "autoMemoryDirectory": f"{HOME}/memory",
            # It would delete the conversation of a run that is resumed a month later.
            "cleanupPeriodDays": 36_500,
        }
        tools = _MEMORY_TOOLS if memory else ()
        command = [str(self.path), "--print", "--model", route.model, "--disable-slash-commands"]
        command += ["--mcp-config", json.dumps(servers), "--strict-mcp-config"]
        command += ["--settings", json.dumps(settings), "--setting-sources", ""]
        command += ["--tools", ",".join(tools), "--allowedTools", ",".join(("mcp__game", *tools))]
        command += ["--permission-mode", "dontAsk", *(["--continue"] if goes_on else [])]
        environment = {
            "CLAUDE_CONFIG_DIR": f"{HOME}/.claude",
            "ANTHROPIC_BASE_URL": ADDRESS,
            "ANTHROPIC_API_KEY": token,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "ENABLE_TOOL_SEARCH": "false",
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "API_TIMEOUT_MS": str(PATIENCE_MS),
            "MCP_TOOL_TIMEOUT": str(PATIENCE_MS),
            "MAX_MCP_OUTPUT_TOKENS": str(LONGEST_RESULT_CHARS),
        }
        if route.settings.max_tokens:
            environment["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = str(route.settings.max_tokens)
        if route.settings.context_tokens:
            environment["CLAUDE_CODE_MAX_CONTEXT_TOKENS"] = str(route.settings.context_tokens)
        return Start(command, environment)

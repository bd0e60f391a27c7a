"""OpenCode."""

import json

from ...mcp.guest import LONGEST_RESULT_CHARS
from ...models.config.routes import Route
from .program import ADDRESS, BRIDGE, PATIENCE_MS, Program, Start

_CLIENTS = {
    "chat": "@ai-sdk/openai-compatible",
    "responses": "@ai-sdk/openai",
    "messages": "@ai-sdk/anthropic",
}
_OFF = (
    *("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"),
    *("CLAUDE_CODE", "EXTERNAL_SKILLS", "PROJECT_CONFIG"),
)


class OpenCode(Program):
    executable = "opencode"
    package = "opencode-ai"
    protocols = tuple(_CLIENTS)
    conversation_files = (".local/share/opencode/*.db", ".local/share/opencode/*.db-wal")

    def start(self, route: Route, token: str, goes_on: bool) -> Start:
        # With a context of 0, it compacts only when the provider reports an overflow.
        limit = {"context": route.context_tokens or 0, "output": route.output_limit}
        provider = {
            "npm": _CLIENTS[route.wire.name],
            "options": {
                "baseURL": f"{ADDRESS}/v1",
                "apiKey": token,
                "timeout": False,
                "headerTimeout": False,
            },
            "models": {route.model: {"limit": limit}},
        }
        settings = {
            "model": f"kibitz/{route.model}",
            "enabled_providers": ["kibitz"],
            "provider": {"kibitz": provider},
            "share": "disabled",
            "snapshot": False,
            "mcp": {"game": {"type": "local", "command": BRIDGE, "timeout": PATIENCE_MS}},
            "tool_output": {
                "max_lines": LONGEST_RESULT_CHARS,
                "max_bytes": 4 * LONGEST_RESULT_CHARS,
            },
            "permission": {"*": "deny", "game_*": "allow"},
        }
        environment = {f"OPENCODE_DISABLE_{name}": "1" for name in _OFF}
        environment["OPENCODE_CONFIG_CONTENT"] = json.dumps(settings)
        environment["npm_config_offline"] = "true"
        # Without a title, it would buy one from the model.
        which = ["--continue"] if goes_on else ["--title", "game"]
        return Start([str(self.path), "run", "--pure", *which], environment)

"""Codex."""

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from ...mcp.guest import LONGEST_RESULT_CHARS
from ...models.config.routes import Route
from .program import ADDRESS, BRIDGE, HOME, PATIENCE_MS, Program, Start

_FEATURES_OFF = (
    *("shell_tool", "unified_exec", "view_image", "apps", "plugins", "goals", "memories"),
    *("image_generation", "sleep_tool", "daemon_auto_start", "unbounded_connection_retries"),
)
_NATIVE = "codex-linux-*/vendor/*/bin/codex"


class Codex(Program):
    executable = "codex"
    package = "@openai/codex"
    protocols = ("responses",)
    conversation_files = (".codex/sessions/*",)

    @cached_property
    def path(self) -> Path:
        """npm's command is a Node script that starts this, and the sandbox may have no Node."""
        found = super().path
        if found.name != "codex.js":
            return found
        package = found.parents[1]
        native = [*package.glob(f"node_modules/@openai/{_NATIVE}"), *package.parent.glob(_NATIVE)]
        return native[0] if native else found

    def needs(self) -> Sequence[Path]:
        return [self.path.parents[1] if self.path.match(_NATIVE) else self.path]

    def start(self, route: Route, token: str, goes_on: bool) -> Start:
        settings: dict[str, object] = {
            "model": route.model,
            "model_provider": "kibitz",
            "approval_policy": "never",
            "sandbox_mode": "read-only",
            "tool_output_token_limit": LONGEST_RESULT_CHARS,
            "web_search": "disabled",
            "check_for_update_on_startup": False,
            "skills.include_instructions": False,
            "agents.enabled": False,
            "analytics.enabled": False,
            "feedback.enabled": False,
            "tools.experimental_request_user_input.enabled": False,
            **{f"features.{name}": False for name in _FEATURES_OFF},
            "model_providers.kibitz.name": "kibitz",
            "model_providers.kibitz.base_url": f"{ADDRESS}/v1",
            "model_providers.kibitz.env_key": "KIBITZ_TOKEN",
            "model_providers.kibitz.wire_api": "responses",
            "model_providers.kibitz.request_max_retries": 0,
            "model_providers.kibitz.stream_max_retries": 0,
            "model_providers.kibitz.stream_idle_timeout_ms": PATIENCE_MS,
            "mcp_servers.game.command": BRIDGE[0],
            "mcp_servers.game.args": BRIDGE[1:],
            "mcp_servers.game.required": True,
            "mcp_servers.game.startup_timeout_sec": self.options.deadline_s,
            "mcp_servers.game.tool_timeout_sec": PATIENCE_MS // 1000,
            "mcp_servers.game.default_tools_approval_mode": "approve",
        }
        if route.settings.context_tokens:
            settings["model_context_window"] = route.settings.context_tokens
        toml = "".join(f"{k} = {json.dumps(v, ensure_ascii=False)}\n" for k, v in settings.items())
        command = [str(self.path), "exec", "--skip-git-repo-check", "--strict-config"]
        command += ["resume", "--last", "-"] if goes_on else ["-"]
        environment = {"CODEX_HOME": f"{HOME}/.codex", "KIBITZ_TOKEN": token}
        return Start(command, environment, {".codex/config.toml": toml})

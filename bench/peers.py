"""Other frameworks, and a floor with no framework, on workload W."""

import shutil

from .processes import ROOT, UV_RUN, execute

FOLDER = ROOT / "bench" / "frameworks"

FLOOR = ("floor.py", "--transport", "httpx-aiohttp", "--direct", "--log", "FULL")
PEERS = {
    "langgraph --delta": ("peer_langgraph.py", "--delta"),
    "openai-agents": ("peer_openai_agents.py",),
    "langgraph": ("peer_langgraph.py",),
    "inspect-ai": ("peer_inspect.py",),
    "google-adk": ("peer_adk.py",),
}
# Both, since the gap between them is within the noise.
CHEAPEST = ("langgraph --delta", "openai-agents")


def available() -> bool:
    return shutil.which("uv") is not None


def measure(script: tuple[str, ...], episodes: int, steps: int) -> dict[str, float]:
    file, *flags = script
    return execute(*UV_RUN, FOLDER / file, *flags, "-n", episodes, "-t", steps).json()

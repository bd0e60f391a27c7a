# /// script
# requires-python = ">=3.11"
# dependencies = ["openai-agents==0.30.0", "openai==3.77.0"]
# ///
"""Workload W on the OpenAI Agents SDK, with its SQLite store on disk and tracing disabled."""

import asyncio
import os
from pathlib import Path

import workload

PACKAGES = ["openai-agents", "openai"]


async def run(url: str, store: Path, episodes: int, steps: int) -> None:
    os.environ["OPENAI_AGENTS_DISABLE_TRACING"] = "1"
    from openai import AsyncOpenAI

    import agents

    agents.set_tracing_disabled(True)

    def make_tool(name: str):
        async def act(target: str) -> str:
            return workload.observation()

        return agents.function_tool(workload.named(act, name))

    def stop_after_last_step(wrapper, results):
        wrapper.context["steps"] += 1
        done = wrapper.context["steps"] >= steps
        return agents.ToolsToFinalOutputResult(done, "done" if done else None)

    async with AsyncOpenAI(base_url=url, api_key=workload.API_KEY) as client:
        player = agents.Agent(
            name="player",
            instructions=workload.SYSTEM,
            model=agents.OpenAIChatCompletionsModel(workload.MODEL, client),
            tools=[make_tool(name) for name in workload.TOOLS],
            tool_use_behavior=stop_after_last_step,
        )

        async def episode(index: int) -> None:
            history = agents.SQLiteSession(str(index), store / "history.db")
            try:
                await agents.Runner.run(
                    player, workload.OPENING, context={"steps": 0}, session=history, max_turns=steps
                )
            finally:
                history.close()

        await asyncio.gather(*map(episode, range(episodes)))


if __name__ == "__main__":
    asyncio.run(workload.measure(run, workload.arguments(__doc__).parse_args(), PACKAGES))

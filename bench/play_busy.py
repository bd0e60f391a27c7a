"""Plays workload W against a busy provider, on default settings.

python -m bench.play_busy kibitz|backoff URL CONVERSATIONS TURNS
python -m bench.play_busy simulated-kibitz|simulated-backoff LOAD CONVERSATIONS TURNS
"""

import asyncio
import json
import sys
import tempfile
from pathlib import Path

import aiohttp

from kibitz.engine import run
from support.busy import Load, back_off
from support.simulated import backed_off, played, workload


async def _back_off(url: str, conversations: int, turns: int) -> None:
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:

        async def post(body: bytes):
            async with session.post(f"{url}/chat/completions", data=body) as response:
                return response.status, response.headers, await response.read()

        await back_off(post, conversations, turns)


def main(client: str, provider: str, conversations: int, turns: int, path: Path) -> None:
    if client == "kibitz":
        run(workload(conversations, turns, base_url=provider), path)
    elif client == "backoff":
        asyncio.run(_back_off(provider, conversations, turns))
    else:
        case = Load(**json.loads(provider)), conversations, turns
        is_own = client == "simulated-kibitz"
        print(json.dumps(played(*case, path) if is_own else backed_off(*case)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(*sys.argv[1:3], *map(int, sys.argv[3:]), Path(scratch, "run.db"))

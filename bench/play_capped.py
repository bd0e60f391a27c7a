"""Runs a study against `servers.habits` in simulated time, so a busy machine changes no figure.

python -m bench.play_capped STUDY KIND
"""

import asyncio
import json
import sys

from support.server import Request
from support.simulated import in_simulated_time

from .priced_runs import outcome
from .servers import habits


class _Provider:
    seconds = 0.0
    """From the first request to the last reply."""
    _began: float | None = None

    async def answer(self, body: bytes) -> tuple[int, dict[str, str], bytes]:
        now = asyncio.get_running_loop().time
        self._began = now() if self._began is None else self._began
        reply = await habits.respond(Request(body, {}, "/v1/chat/completions"))
        self.seconds = now() - self._began
        return 200, {}, json.dumps(reply.body).encode()


if __name__ == "__main__":
    habits.kind, provider = sys.argv[2], _Provider()
    with in_simulated_time(provider):
        usd, calls, scores = outcome(json.loads(sys.argv[1]))
    print(json.dumps([usd, calls, provider.seconds, habits.counts["cut"], scores]))

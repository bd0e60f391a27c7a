"""Bounds the work that is under way, so that what has to wait takes next to no memory."""

from collections import defaultdict
from collections.abc import AsyncGenerator, Hashable
from contextlib import asynccontextmanager

from .gate import Gate, Priority


class Admission:
    """Each set of needs has a queue of its own, so a slow model or judge holds up no other work."""

    def __init__(self, limit: int) -> None:
        self._gates = defaultdict[Hashable, Gate](lambda: Gate(limit))

    @asynccontextmanager
    async def turn(self, needs: Hashable, priority: Priority) -> AsyncGenerator[None]:
        gate = self._gates[needs]
        await gate.enter(priority)
        try:
            yield
        finally:
            gate.leave()

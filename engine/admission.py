"""Bounds the work that is under way, so that what has to wait takes next to no memory."""

from collections.abc import AsyncGenerator, Iterable
from contextlib import asynccontextmanager

from .gate import Gate
from .study import is_person, is_script

_PER_CALL_IN_FLIGHT = 2
_AT_LEAST = 64


class Admission:
    """Work queues by the models that it needs, so a slow one holds up none that can do without."""

    def __init__(self, concurrency: int, scripted: int | None = None) -> None:
        self._limit = max(_PER_CALL_IN_FLIGHT * concurrency, _AT_LEAST)
        self._gates = {frozenset[str](): Gate(scripted or self._limit)}

    @asynccontextmanager
    async def turn(self, models: Iterable[str], round: int) -> AsyncGenerator[None]:
        """Earlier rounds go first. A person is offered all their games at once."""
        needed = frozenset(model for model in models if not is_script(model))
        if any(map(is_person, needed)):
            yield
            return
        gate = self._gates.get(needed) or self._gates.setdefault(needed, Gate(self._limit))
        await gate.enter(round)
        try:
            yield
        finally:
            gate.leave()

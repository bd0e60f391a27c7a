"""An event loop in simulated time: waits cost nothing, and the seed alone decides the order."""

import asyncio
import selectors
import threading
from functools import cache

_LONGEST_SESSION_KEY_S = 20_000


class Stuck(AssertionError):
    pass


class _Jumping(selectors.SelectSelector):
    now = 1.0

    def select(self, timeout=None):
        if timeout is None or self.now > _LONGEST_SESSION_KEY_S:
            self.now = 0.0  # So that the loop can still be wound down.
            raise Stuck("the run is stuck")
        self.now += timeout
        return []


class Loop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._clock = _Jumping()
        super().__init__(self._clock)

    def time(self):
        return self._clock.now


def monotonic():
    return asyncio.get_running_loop().time()


@cache
def _real_loop():
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def in_real_time(function):
    """For work in other processes. Simulated time stands still until it has ended."""

    async def wrapper(*arguments):
        work = function(*arguments)
        if not isinstance(asyncio.get_running_loop(), Loop):
            return await work
        return asyncio.run_coroutine_threadsafe(work, _real_loop()).result()

    return wrapper

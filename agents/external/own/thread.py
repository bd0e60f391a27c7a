"""Runs one agent's code in a thread of its own, where it may block without holding up the run."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from ....engine.errors import PluginError
from ....engine.plugins.blame import blaming
from ....engine.plugins.connections import Address, barred

T = TypeVar("T")


class AgentThread:
    """Not a pool's: an agent that hangs must not keep the process from ending."""

    def __init__(self, addresses: Collection[Address]) -> None:
        """`addresses` are those that it may not connect to."""
        self._bar = partial(barred.set, addresses)
        self._work = SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]()
        # One loop for all of a stage's calls, since an SDK's client is bound to its first.
        self._runner = asyncio.Runner(loop_factory=self._loop)
        threading.Thread(target=self._serve, name="kibitz-agent", daemon=True).start()

    async def call(self, function: Any, check: Callable[[Any], T], *arguments: Any) -> T:
        """Call a function, sync or async. A slip in it raises PluginError."""

        def work() -> T:
            with blaming(function):
                result = function(*arguments)
                return check(self._wait(result) if inspect.isawaitable(result) else result)

        self._work.put((work, done := Future[T]()))
        return await asyncio.wrap_future(done)

    def close(self) -> None:
        self._work.put(None)

    def _loop(self) -> asyncio.AbstractEventLoop:
        loop = asyncio.new_event_loop()
        loop.set_default_executor(ThreadPoolExecutor(initializer=self._bar))  # It looks up hosts.
        return loop

    def _wait(self, pending: Awaitable[T]) -> T:
        return self._runner.get_loop().run_until_complete(pending)

    def _serve(self) -> None:
        self._bar()
        while job := self._work.get():
            work, done = job
            if done.set_running_or_notify_cancel():
                try:
                    done.set_result(work())
                except Exception as error:
                    done.set_exception(error)
                except BaseException as error:  # On the run's loop, it would pass for Ctrl-C.
                    done.set_exception(PluginError(f"an agent raised {error!r}"))
        self._runner.close()
